"""The training state as named tensors. A tied weight appears once, so loading keeps it tied."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from curricula import StepladderError
from curricula.catalog import Numbers, Question
from learners import Engine

# The prefixes of a checkpoint's other tensors.
_OPTIMIZER, EMA, _OBSERVATIONS = "optimizer.", "average.", "observations."
_STAGES = "stages."  # the parameters of the levels' learners, which an engine without the curriculum lacks


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    return dict(module.named_parameters()) | dict(module.named_buffers())


def own_weights(engine: Engine) -> dict[str, Tensor]:
    """What a checkpoint holds: all but the published weights, which the run names by their revision."""
    return {name: tensor for name, tensor in weights_of(engine).items() if name not in engine.published}


def plain(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}


def load_weights(module: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """An engine has its published weights already, so those may be absent."""
    absent = module.published - tensors.keys() if isinstance(module, Engine) else ()
    current = {name: tensor for name, tensor in weights_of(module).items() if name not in absent}
    others = _OPTIMIZER, EMA, _OBSERVATIONS, _STAGES
    saved = {name: tensor for name, tensor in tensors.items() if name in current or not name.startswith(others)}
    for name in current | saved:
        old, new = (list(side[name].shape) if name in side else "absent" for side in (saved, current))
        if old != new:
            raise StepladderError(
                f"The saved weights do not fit this model, learner or input size: {name} was {old}, and is {new}."
            )
    with torch.no_grad():
        for name, tensor in current.items():
            tensor.copy_(saved[name])


def state_of(optimizers: Sequence[torch.optim.Optimizer]) -> dict[str, Tensor]:
    """The states of optimisers over the same parameters, whose numbers run on from one to the next."""
    return {
        f"{_OPTIMIZER}{place * _size(optimizer) + number}.{name}": value
        for place, optimizer in enumerate(optimizers)
        for number, state in optimizer.state_dict()["state"].items()
        for name, value in state.items()
        if value is not None
    }


def load_state(optimizers: Sequence[torch.optim.Optimizer], tensors: Mapping[str, Tensor]) -> None:
    states = [defaultdict[int, dict[str, Tensor]](dict) for _ in optimizers]
    for key, tensor in tensors.items():
        if key.startswith(_OPTIMIZER):
            _, number, name = key.split(".")
            place, parameter = divmod(int(number), _size(optimizers[0]))
            states[place][parameter][name] = tensor
    for optimizer, state in zip(optimizers, states, strict=True):
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def observations_as_tensors(observations: Mapping[str, Mapping[Question, Numbers]]) -> dict[str, Tensor]:
    return {
        f"{_OBSERVATIONS}{axis}.{question}": torch.tensor(answer)
        for axis, answers in observations.items()
        for question, answer in answers.items()
    }


def observations_in(tensors: Mapping[str, Tensor]) -> dict[str, dict[Question, Numbers]]:
    observations = defaultdict[str, dict[Question, Numbers]](dict)
    for key, tensor in tensors.items():
        if key.startswith(_OBSERVATIONS):
            axis, _, question = key.removeprefix(_OBSERVATIONS).rpartition(".")
            observations[axis][cast(Question, question)] = tensor.numpy()
    return observations


def _size(optimizer: torch.optim.Optimizer) -> int:
    return sum(len(group["params"]) for group in optimizer.param_groups)
