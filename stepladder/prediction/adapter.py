"""Makes predictors from a run, which needs none of its data."""

from pathlib import Path
from typing import Any

import torch

from curricula import Episodes, EpisodeSpec, StepladderError
from domains.codec import Names
from domains.model import module_of
from domains.omissions import Omissions
from learners import Engine, Network, ProtoNet
from stepladder.loading import load_recipe
from stepladder.prediction.predictor import Card, Predictor
from stepladder.run_folder import RunFolder
from stepladder.tensors import load_weights
from stepladder.terminal import note


class Adapter:
    """A run's best checkpoint, loaded once for any number of support sets."""

    def __init__(self, run: str | Path) -> None:
        folder = RunFolder(run)
        self._blueprint, self._recipe = folder.manifest().blueprint, load_recipe(folder.recipe())
        if not folder.finished:
            raise StepladderError(f"{folder.path} has not finished. Run its train command again first.")
        if not (kit := folder.kit()):
            raise StepladderError(f"A run on {self._recipe.data.type_name} data cannot read new inputs.")
        self._kit, self._calibration = kit, folder.calibration()
        codec, model = self._kit.codec, self._kit.model
        with torch.random.fork_rng(devices=[]):
            network = Network(codec.network(model, self._blueprint.specs()), None, model.norm)
            self._engine = Engine(self._recipe.learner, network, codec.loss, self._blueprint.class_count)
        load_weights(self._engine, folder.load("best")[0])

    def adapt(
        self, support: Any = None, column: str | None = None, label: str | None = None, language: str | None = None
    ) -> Predictor:
        """`support` is a file, a folder, or lists of inputs by label. A run with no inner loop takes none."""
        kit, learner = self._kit, self._recipe.learner
        if support is None:
            if learner.episodic:
                raise StepladderError("This run needs a few labelled examples first: stepladder adapt RUN SUPPORT.")
            card = Card(**dict(kit), blueprint=self._blueprint, temperature=self._calibration.temperature(1))
            return Predictor(card, self._engine.model)

        support, omissions = Path(support).expanduser() if isinstance(support, str | Path) else support, Omissions()
        taught = kit.codec.teach(kit.model, self._engine.model, support, Names(column, label, language), omissions)
        for line in omissions.notes():
            note(line)
        # A head of fixed width knows only the number of classes that it was tested with.
        ways = taught.settings.get("ways")
        by_centroid = not learner.any_ways and ways not in (None, self._recipe.episode.ways)
        examples = taught.examples.map(lambda tensor: tensor[None])
        episodes = Episodes(examples, examples.map(lambda tensor: tensor[:, :0]), EpisodeSpec(taught.settings))
        engine = self._engine.independent(ProtoNet() if by_centroid else None)
        ((fitted, _),) = engine.adapt(episodes, lambda _, candidate: taught.judge(candidate))

        sized = self._blueprint.model_copy(update={"settings": [dict(taught.settings)]})
        card = Card(
            codec=taught.codec,
            model=kit.model,
            blueprint=sized if by_centroid or learner.any_ways else self._blueprint,
            temperature=self._calibration.temperature(taught.settings.get("shots", 1), by_centroid),
        )
        return Predictor(card, module_of(fitted))
