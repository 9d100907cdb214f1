"""Training a run, and opening one again."""

from pathlib import Path
from typing import NamedTuple

from domains.capabilities import Measure
from domains.progress import note
from learners import Engine
from stepladder.artifacts.records import Manifest, Result
from stepladder.artifacts.run_folder import RunFolder
from stepladder.artifacts.seen import Seen
from stepladder.artifacts.tensors import load_weights
from stepladder.config.loading import RecipeSource, load_recipe
from stepladder.config.overlays import Override
from stepladder.training.calibration import calibrate
from stepladder.training.evaluator import interval_scope, leading_metric, protocol, score_episodes
from stepladder.training.experiment import Experiment
from stepladder.training.history.fingerprints import (
    changed_splits,
    data_fingerprint,
    further_fingerprint,
    with_revision,
)
from stepladder.training.history.leaks import check_unseen, notes_on_overlap, seen_by
from stepladder.training.history.retesting import engine_for_testing, recipes_for_testing
from stepladder.training.history.starting import start_or_resume
from stepladder.training.intervals import summarise
from stepladder.training.protocols.further import FurtherScores, check_further, score_further
from stepladder.training.resuming import check_unchanged, continuation
from stepladder.training.runtime.ahead import compiling_ahead
from stepladder.training.runtime.execution import apply_execution
from stepladder.training.runtime.hardware import torch_settings
from stepladder.training.runtime.workers import join_workers
from stepladder.training.trainer import Trainer


class Trained(NamedTuple):
    """A run's best checkpoint. `engine.model` is the meta-learned initialisation."""

    experiment: Experiment
    engine: Engine


class _Run(NamedTuple):
    """A run's folder with its records, which are read once."""

    folder: RunFolder
    manifest: Manifest
    seen: Seen


def train(recipe: RecipeSource, *overrides: Override, out: str | Path, variant: str | None = None) -> Result:
    """Train a recipe into the folder `out`, test the best checkpoint, and write the report.

    `recipe` is a built-in name, a YAML file or a mapping. The same call resumes an interrupted run, and returns the
    result of a finished one. With more `steps` it extends the run, unless a schedule is stretched over the steps.

    Example:
        result = stepladder.train("vision/glyphs", "steps=50", {"episode.shots": 5}, out="runs/glyphs")
        print(result.metrics[result.leading_metric], result.protocol)
    """
    asked = load_recipe(_in_todays_format(recipe), *overrides, variant=variant)
    with join_workers(asked.hardware) as workers, workers.folder(out) as folder:
        going_on = continuation(folder, asked)
        going_on.recipe.check_extras()
        codec = folder.codec() if folder.has("last") and going_on.planned_steps else None
        experiment = Experiment(going_on.recipe, codec, workers).check()
        if going_on.manifest:
            check_unchanged(folder, going_on.manifest, experiment)
        if folder.finished and going_on.planned_steps == asked.steps:
            return folder.result()
        engine = experiment.build_engine()
        run = _Run(folder, *start_or_resume(folder, going_on, experiment, engine))
        for line in experiment.notes():
            note(line)
        apply_execution(execution := run.manifest.execution, engine)
        with torch_settings(execution.threads, experiment.device):
            with compiling_ahead(experiment, execution, folder.progress("last").step if folder.has("last") else 0):
                Trainer(experiment, engine).run(folder)
            _finish(run, Trained(experiment, engine))
        return folder.result()


def evaluate(run: str | Path, *overrides: Override) -> Result:
    """Test a run's best checkpoint again, perhaps at other ways or shots, or on other data. The run is not changed.

    Data that the run has trained or validated on is refused, and so is an override that acts only in training.

    Example:
        stepladder.evaluate("runs/glyphs", "episode.shots=5").metrics["accuracy"]
    """
    opened, trained = _open(RunFolder(run), overrides)
    experiment, split = trained.experiment, trained.experiment.recipe.evaluation.split
    with torch_settings(experiment.recipe.hardware.threads, experiment.device):
        experiment.check_further()
        check_further(*trained, opened.manifest.head_shapes, opened.seen, opened.folder)
        result = _result(opened, trained, *_final_scores(opened, trained))
    if changed_splits(experiment.domain, opened.manifest.fingerprint, among=[split]):
        result.notes.append(f"This is not the {split} data that the run was started with.")
    return result


def load(run: str | Path, *overrides: Override) -> Trained:
    """Open a run's best checkpoint. It takes the overrides that `evaluate` takes.

    Example:
        experiment, engine = stepladder.load("runs/glyphs")
        adapted, episode = next(engine.adapt(experiment.sample))
        adapted(episode.query.inputs)  # logits [1, ways * queries, ways]
    """
    return _open(RunFolder(run), overrides)[1]


def _in_todays_format(recipe: RecipeSource) -> RecipeSource:
    """A run's own `recipe.yaml` is one of its records, and is read as they are."""
    if not (isinstance(recipe, str | Path) and Path(recipe).name == "recipe.yaml"):
        return recipe
    folder = RunFolder(Path(recipe).parent)
    return folder.recipe() if folder.started else recipe


def _open(folder: RunFolder, overrides: tuple[Override, ...]) -> tuple[_Run, Trained]:
    manifest, (own, recipe) = folder.manifest(), recipes_for_testing(folder, overrides)
    recipe = with_revision(recipe, manifest.fingerprint.get("model"))
    experiment = Experiment(recipe, folder.codec()).check(recipe.evaluation.split)
    run = _Run(folder, manifest, seen_by(folder))
    check_unseen(run.seen, experiment, folder)
    return run, Trained(experiment, engine_for_testing(own, experiment, manifest.head_shapes, folder.load("best")[0]))


def _finish(run: _Run, trained: Trained) -> None:
    from stepladder.report.pages import run_page  # matplotlib is slow to import

    folder, (experiment, engine) = run.folder, trained
    experiment.workers.update_copies(folder)
    load_weights(engine, folder.load("best")[0])
    scores, further = _final_scores(run, trained)
    if experiment.workers.is_rank_zero:
        result = _result(run, trained, scores, further)
        values = {name: measure.values.tolist() for name, measure in (scores | further.measures).items()}
        folder.finish(result, values, calibrate(experiment, engine), run_page(experiment, result, folder.log()))
    experiment.workers.update_copies(folder)


def _final_scores(run: _Run, trained: Trained) -> tuple[dict[str, Measure], FurtherScores]:
    split = trained.experiment.recipe.evaluation.split
    scores = score_episodes(*trained, split, trained.experiment.episode_count(split))
    return scores, score_further(*trained, run.manifest.head_shapes, run.seen)


def _result(run: _Run, trained: Trained, scores: dict[str, Measure], further: FurtherScores) -> Result:
    experiment, last = trained.experiment, run.folder.progress("last")
    domain, split = experiment.domain, experiment.recipe.evaluation.split
    return Result(
        metrics=summarise(scores | further.measures),
        metric=domain.metric,
        leading_metric=leading_metric(*trained),
        higher_is_better=domain.higher_is_better,
        protocol=protocol(*trained, split, experiment.episode_count(split)),
        intervals_cover=interval_scope(experiment, split),
        notes=[*experiment.notes(), *notes_on_overlap(run.seen, domain, split), *further.notes],
        also=further.tests,
        steps=last.step,
        best_step=run.folder.progress("best").step,
        examples_seen=last.examples,
        flops=last.flops,
        curriculum_flops=last.curriculum_flops,
        train_seconds=last.seconds,
        data_fingerprint=run.manifest.fingerprint | data_fingerprint(domain, [split]) | further_fingerprint(experiment),
        execution=run.manifest.execution,
    )
