"""Training a run, and opening one again."""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from curricula import StepladderError
from domains.domain import Measure
from learners import Engine
from stepladder.evaluator import protocol, score_episodes, summarise
from stepladder.execution import apply_execution, plan_execution
from stepladder.experiment import Experiment
from stepladder.files import exclusive
from stepladder.hardware import choose_device, torch_settings
from stepladder.loading import RecipeSource, load_recipe
from stepladder.overlays import Override, override_layer
from stepladder.prediction.calibration import calibrate
from stepladder.recipe import Recipe
from stepladder.records import Execution, Manifest, Progress, Result
from stepladder.run_folder import RunFolder
from stepladder.team import Team, join_team
from stepladder.tensorboard_log import summary_writer
from stepladder.tensors import load_weights
from stepladder.terminal import note
from stepladder.trainer import Trainer
from stepladder.transfer import check_unseen, start_from

_TEST_TIME_BLOCKS = ("data", "episode", "evaluation", "hardware", "learner", "model")


class Trained(NamedTuple):
    """A run's best checkpoint. `engine.model` is the meta-learned start."""

    experiment: Experiment
    engine: Engine


def train(recipe: RecipeSource, *overrides: Override, out: str | Path, variant: str | None = None) -> Result:
    """Train, test the best checkpoint, and write the report. Calling it again resumes."""
    resolved = load_recipe(recipe, *overrides, variant=variant)
    team = join_team(choose_device(resolved.hardware))
    folder = RunFolder(out, writable=team.leads)
    folder.check_recipe(resolved)
    if resolved.tensorboard:
        summary_writer()
    resuming = folder.has("last")
    experiment = Experiment(resolved, folder.codec() if resuming else None, team).check()
    engine = experiment.build_engine()
    if resolved.start_from and not resuming:
        start_from(RunFolder(resolved.start_from), experiment, engine)
    with exclusive(folder.path) if team.leads else nullcontext():
        check_folder(folder, resolved, experiment)
        team.wait()
        if not folder.finished:
            execution = (
                _resume(folder, experiment, engine) if folder.has("last") else _start(folder, experiment, engine)
            )
            _check_shared(folder, team)
            for line in experiment.notes():
                note(line)
            apply_execution(execution, engine)
            with torch_settings(execution.threads, experiment.device):
                Trainer(experiment, engine).run(folder)
                _finish(folder, experiment, engine)
        return folder.result()


def evaluate(run: str | Path, *overrides: Override) -> Result:
    """Test a run's best checkpoint again, perhaps at other ways, shots or data. The run is not changed."""
    folder, (experiment, engine) = RunFolder(run), load(run, *overrides)
    threads = experiment.recipe.hardware.threads
    with torch_settings(threads, experiment.device):
        return _result(folder, experiment, engine, _final_scores(experiment, engine))


def load(run: str | Path, *overrides: Override) -> Trained:
    """Open a run's best checkpoint."""
    folder = RunFolder(run)
    manifest, saved = folder.manifest(), folder.recipe()
    if fixed := [key for key in override_layer(overrides).tree if key not in _TEST_TIME_BLOCKS]:
        raise StepladderError(f"override: {fixed[0]}: a trained run takes only {', '.join(_TEST_TIME_BLOCKS)}.")
    recipe = load_recipe(saved | {"curriculum": None, "weighting": None, "optimizer": None}, *overrides)
    experiment = Experiment(recipe, folder.codec()).check(recipe.evaluation.split)
    check_unseen(folder, experiment, recipe.evaluation.split)
    ways = experiment.target.settings.get("ways", 0)
    if not recipe.learner.any_ways and ways > (most := manifest.blueprint.ways):
        raise StepladderError(
            f"episode.ways: this run's head has {most} outputs, too few for {ways} ways. "
            "Add learner.type=proto_maml, which builds a head of any width from the support set."
        )
    engine = experiment.build_engine(manifest.blueprint)
    load_weights(engine, folder.load("best")[0])
    return Trained(experiment, engine)


def check_folder(folder: RunFolder, recipe: Recipe, experiment: Experiment) -> None:
    """Refuse a folder whose run has another recipe, or other data than the experiment's."""
    folder.check_recipe(recipe)
    if not folder.started:
        return
    saved, current = folder.manifest().fingerprint, experiment.fingerprint()
    if changed := [part for part in saved if saved[part] != current.get(part)]:
        what = "The curriculum's levels have" if changed == ["levels"] else f"The {changed[0]} data has"
        raise StepladderError(f"{what} changed since {folder.path} was started. Choose another --out.")


def _check_shared(folder: RunFolder, team: Team) -> None:
    team.wait()
    if not all(team.gather(folder.started)):
        raise StepladderError(f"Not every worker can see {folder.path}. Put --out on a file system that they share.")


def _start(folder: RunFolder, experiment: Experiment, engine: Engine) -> Execution:
    manifest = Manifest(
        fingerprint=experiment.fingerprint(),
        execution=plan_execution(experiment, engine),
        blueprint=experiment.blueprint(),
        classes={split: list(experiment.domain.classes(split)) for split in experiment.splits},
    )
    folder.start(experiment.recipe, manifest, experiment.kit())
    return manifest.execution


def _resume(folder: RunFolder, experiment: Experiment, engine: Engine) -> Execution:
    """The saved choices are the leader's. Each other worker makes its own, for its share and its hardware."""
    manifest = folder.manifest()
    if manifest.execution.workers != experiment.team.size or not experiment.team.leads:
        manifest.execution = plan_execution(experiment, engine)
        folder.write_manifest(manifest)
    return manifest.execution


def _finish(folder: RunFolder, experiment: Experiment, engine: Engine) -> None:
    from stepladder.report.pages import run_page  # matplotlib is slow to import

    experiment.team.wait()
    load_weights(engine, folder.load("best")[0])
    scores = _final_scores(experiment, engine)
    if experiment.team.leads:
        result = _result(folder, experiment, engine, scores)
        values = {name: measure.values.tolist() for name, measure in scores.items()}
        folder.finish(result, values, calibrate(experiment, engine), run_page(experiment, result, folder.log()))
    experiment.team.wait()


def _final_scores(experiment: Experiment, engine: Engine) -> dict[str, Measure]:
    split = experiment.recipe.evaluation.split
    return score_episodes(experiment, engine, split, experiment.episode_count(split))


def _result(folder: RunFolder, experiment: Experiment, engine: Engine, scores: Mapping[str, Measure]) -> Result:
    manifest, split = folder.manifest(), experiment.recipe.evaluation.split
    progress: Progress = folder.load("last")[1]
    return Result(
        metrics=summarise(scores),
        metric=experiment.domain.metric,
        protocol=protocol(experiment, engine),
        notes=experiment.notes(),
        steps=progress.step,
        best_step=folder.load("best")[1].step,
        examples_seen=progress.examples,
        train_seconds=progress.seconds,
        data_fingerprint=manifest.fingerprint | {split: experiment.domain.fingerprint(split)},
        execution=manifest.execution,
    )
