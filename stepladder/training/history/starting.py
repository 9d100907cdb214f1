"""Makes a folder ready for the trainer, whether its run is new, interrupted or to be extended."""

from curricula import StepladderError
from domains.capabilities import HasClasses
from domains.progress import note
from learners import Engine
from stepladder.artifacts.bundle import ModelBundle
from stepladder.artifacts.records import Execution, Manifest
from stepladder.artifacts.run_folder import RunFolder
from stepladder.artifacts.seen import Seen
from stepladder.artifacts.tensors import load_weights
from stepladder.training.experiment import Experiment
from stepladder.training.history.extending import obstacle_to_extending
from stepladder.training.history.fingerprints import fingerprint
from stepladder.training.history.leaks import check_unseen, seen_by, seen_in_training
from stepladder.training.history.transfer import start_from
from stepladder.training.protocols.further import check_further
from stepladder.training.resuming import Continuation
from stepladder.training.runtime.execution import plan_execution
from stepladder.training.unused_settings import refuse_unused


def start_or_resume(
    folder: RunFolder, going_on: Continuation, experiment: Experiment, engine: Engine
) -> tuple[Manifest, Seen]:
    """Write the run's records, in today's format and with today's paths. Nothing is written if anything is refused."""
    recipe, domain, workers = experiment.recipe, experiment.domain, experiment.workers
    if not going_on.manifest:
        refuse_unused(recipe, domain, engine)
    saved = going_on.manifest if going_on.planned_steps and folder.has("last") else None
    if saved:
        seen, bundle = seen_by(folder), None  # The saved bundle stays.
        if going_on.planned_steps != recipe.steps:
            _check_extension(folder, saved, going_on.planned_steps, experiment, engine)
        execution = _resumed_execution(saved.execution, experiment, engine)
    else:
        seen = seen_in_training(experiment)
        if recipe.start_from:
            seen |= start_from(RunFolder(recipe.start_from), experiment, engine)
        for teacher in experiment.teachers.runs:
            check_unseen(taught := seen_by(teacher), experiment, teacher)
            seen |= taught
        bundle = ModelBundle(codec=experiment.codec, model=recipe.model.standalone()) if experiment.codec else None
        execution = plan_execution(experiment, engine)
    experiment.compute.by_phase(engine)  # This tries each level on the model, and leaves the steps nothing to count.
    check_further(experiment, engine, experiment.head_shapes(), seen, folder)
    classes = (
        {split: list(domain.classes(split)) for split in experiment.splits} if isinstance(domain, HasClasses) else {}
    )
    manifest = Manifest(
        fingerprint=fingerprint(experiment),
        execution=execution,
        head_shapes=experiment.head_shapes(),
        classes=classes,
        pinned=going_on.pinned,
    )
    for rank, theirs in enumerate(fingerprints := workers.gather(manifest.fingerprint)):
        if differing := [name for name in theirs if theirs[name] != fingerprints[0].get(name)]:
            raise StepladderError(
                f"Workers 0 and {rank} disagree on the {differing[0]} fingerprint. "
                "Give every machine the same data, plug-ins and pretrained model."
            )
    folder.reopen()
    if not saved:
        folder.remove("last")  # A run of no steps has left nothing to go on from.
    folder.start(recipe, manifest, seen, bundle)
    workers.update_copies(folder)
    return manifest, seen


def _resumed_execution(saved: Execution, experiment: Experiment, engine: Engine) -> Execution:
    """The saved choices are those of rank zero. Each other worker makes its own, for its share and its hardware."""
    workers = experiment.workers
    return saved if saved.workers == workers.size and workers.is_rank_zero else plan_execution(experiment, engine)


def _check_extension(folder: RunFolder, saved: Manifest, planned: int, experiment: Experiment, engine: Engine) -> None:
    tensors, progress = folder.load("last")
    if saved.head_shapes != experiment.head_shapes():
        obstacle: str | None = "the curriculum"
    else:
        load_weights(engine, tensors)
        obstacle = obstacle_to_extending(experiment, engine, planned, progress.step)
    if obstacle:
        raise StepladderError(
            f"{folder.path} cannot be extended: steps was {planned}, and is now {experiment.recipe.steps}, but "
            f"{obstacle} is stretched over all the steps, so the longer run would have begun differently. "
            "Choose another --out."
        )
    if plan_execution(experiment, engine).parallel_passes.keys() != saved.execution.parallel_passes.keys():
        note("The run goes on uncompiled, as it began. A new run of this length would compile, and round differently.")
