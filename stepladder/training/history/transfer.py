"""Reusing what a run has learned, without testing it on what it has seen."""

from torch import nn

from curricula import StepladderError
from domains.capabilities import CachesFeatures
from learners import Engine
from stepladder.artifacts.run_folder import RunFolder
from stepladder.artifacts.seen import Seen
from stepladder.artifacts.tensors import load_weights, weights_of
from stepladder.training.experiment import Experiment
from stepladder.training.history.leaks import check_unseen, seen_by
from stepladder.training.history.published import best_weights

_BODY = "model.body."


def start_from(source: RunFolder, experiment: Experiment, engine: Engine) -> Seen:
    """Give the model the body of the source's best checkpoint, but not its heads. Return what that has seen."""
    try:
        check_unseen(seen := seen_by(source), experiment, source)
        if not source.finished:
            raise StepladderError(f"{source.path} has not finished training.")
        if isinstance(experiment.domain, CachesFeatures) and experiment.domain.encoded_once:
            raise StepladderError("Cached features come from the model as published. Let all of its layers learn.")
        if not isinstance(body := getattr(engine.model, "body", None), nn.Module):
            raise StepladderError("This model has no part named body.")
        ours, theirs = (codec and codec.vocabulary() for codec in (experiment.codec, source.codec()))
        if ours != theirs:
            raise StepladderError(f"{source.path} has another vocabulary. Give both runs the same pretrained encoder.")
        tensors = best_weights(source, (_BODY + name for name in weights_of(body)))
        load_weights(body, {name.removeprefix(_BODY): tensors[name] for name in tensors if name.startswith(_BODY)})
    except StepladderError as error:
        raise StepladderError(f"start_from: {error}") from None
    return seen
