"""A recipe with its data opened: the pieces that every command starts from."""

from functools import cached_property
from hashlib import sha256

import torch
from torch import Tensor

from curricula import Episodes, EpisodeSpec, Infeasible, Phase, Scheduler, StepladderError
from curricula.phases import objectives_in_use
from curricula.randomness import key
from domains import Codec, Domain, Draw, Split
from learners import Engine, Network
from stepladder.hardware import choose_device
from stepladder.kit import Kit
from stepladder.recipe import Recipe
from stepladder.records import Blueprint
from stepladder.team import ALONE, Team


def open_domain(recipe: Recipe, codec: Codec | None = None) -> Domain:
    domain = recipe.data.open(recipe.episode)
    if domain.episodic != recipe.learner.episodic:
        raise StepladderError(
            f"learner.type: {recipe.data.type_name} data "
            + ("comes in episodes, and direct cannot adapt to them." if domain.episodic else "needs direct.")
        )
    domain.device = choose_device(recipe.hardware)
    domain.bind(recipe.model, codec)
    return domain


class Experiment:
    def __init__(self, recipe: Recipe, codec: Codec | None = None, team: Team = ALONE) -> None:
        self.recipe, self.team, self.device = recipe, team, choose_device(recipe.hardware)
        self.domain = open_domain(recipe, codec)
        self.scheduler = Scheduler(recipe.curriculum, self.domain.catalog(), max(recipe.steps, 1), recipe.seed)
        self.target = self.scheduler.target
        self.seen: list[Split] = ["train", "val"] if recipe.steps else []
        """The splits that shape the trained weights."""
        self.splits = list(dict.fromkeys([*self.seen, recipe.evaluation.split]))

    def check(self, *splits: Split) -> "Experiment":
        """Make sure that the data can serve these splits, or else all that a run reads."""
        for split in splits or self.splits:
            if split == "train":
                self.scheduler.check(lambda spec: self.domain.check("train", spec))
                continue
            try:
                self.domain.check(split, self.target)
            except Infeasible as error:
                if not self.domain.episodic:
                    raise
                raise Infeasible(f"episode: {error} Lower the episode's settings.") from None
        self.episode_count(self.recipe.evaluation.split)
        if self.team.size > 1 and not self.domain.episodic:
            raise StepladderError("Data with no episodes trains on one worker, since a step's examples share a pass.")
        if self.team.size > self.recipe.tasks_per_step:
            raise StepladderError(f"tasks_per_step: {self.team.size} workers need at least one task each.")
        return self

    def episode_count(self, split: Split) -> int:
        """Of a final score."""
        wanted, size = self.recipe.evaluation.episodes, self.domain.size(split)
        if wanted != "all":
            return min(wanted, size or wanted)
        if size is None:
            raise StepladderError("evaluation.episodes: this data's episodes are endless. Give a number.")
        return size

    def examples(self, phase: Phase) -> float:
        """How many a phase consumes: an expectation, where its levels are drawn."""
        return self.recipe.tasks_per_step * sum(steps * self.domain.examples(spec) for spec, steps in phase.specs)

    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for split in self.splits for note in self.domain.notes(split)))

    def training_draw(self, spec: EpisodeSpec, step: int = 0, tasks: int | None = None) -> Draw:
        """This worker's share of a step, or else the step's first tasks."""
        width = self.recipe.tasks_per_step
        return Draw("train", spec, self.recipe.seed, step, range(tasks) if tasks else self.team.share(width), width)

    def evaluation_draw(self, split: Split, slots: range) -> Draw:
        return Draw(split, self.target, self.recipe.evaluation.seed, 0, slots)

    def episodes(self, draw: Draw) -> Episodes[Tensor]:
        episodes = self.domain.episodes(draw)
        return episodes if self.device == "cpu" else episodes.map(lambda part: part.to(self.device, non_blocking=True))

    @cached_property
    def sample(self) -> Episodes[Tensor]:
        """One held-out episode, for its shapes."""
        return self.episodes(self.evaluation_draw(self.recipe.evaluation.split, range(1)))

    def blueprint(self) -> Blueprint:
        specs = [self.target, *self.scheduler.specs.values()]
        settings = {tuple(spec.settings.items()): None for spec in specs}
        objectives, count = objectives_in_use(self.scheduler), self.domain.class_count()
        return Blueprint(settings=list(map(dict, settings)), objectives=objectives, class_count=count)

    def build_engine(self, blueprint: Blueprint | None = None) -> Engine:
        recipe, blueprint = self.recipe, blueprint or self.blueprint()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(key(recipe.seed, "initial weights"))
            model = self.domain.build_model(recipe.model, blueprint.specs()).to(self.device)
            network = Network(model, self.sample.support.inputs if self.domain.episodic else None, recipe.model.norm)
            engine = Engine(recipe.learner, network, self.domain.loss, blueprint.class_count).to(self.device)
        engine.memory = recipe.hardware.memory and recipe.hardware.memory * 2**30
        engine.in_bfloat16 = recipe.hardware.precision == "bfloat16"
        return engine

    def kit(self) -> Kit | None:
        codec = self.domain.codec
        return Kit(codec=codec, model=self.recipe.model.standalone()) if codec else None

    def fingerprint(self) -> dict[str, str]:
        return {split: self.domain.fingerprint(split) for split in self.splits} | {"levels": self._levels_digest()}

    def _levels_digest(self) -> str:
        """Levels can change with the recipe unchanged: through a plug-in's code, or a table of statistics."""
        digest = sha256()
        for level in (level for levels in self.scheduler.levels.values() for level in levels):
            groups = level.grouping and (level.grouping.mode, level.grouping.groups)
            parts = (
                level.name,
                level.settings,
                level.scales,
                sorted(level.tasks or ()),
                groups,
                level.objectives,
            )
            digest.update(repr(parts).encode())
        return digest.hexdigest()[:16]
