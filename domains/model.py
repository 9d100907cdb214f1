"""The interface of a model."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal, Self

from torch import Tensor, nn

from curricula import Component, StepladderError

Norm = Literal["support", "transductive", "frozen", "running"]
Predict = Callable[[Sequence[Tensor]], Tensor]


class Model(Component):
    """Builds a network, any `nn.Module`, from a row's inputs to its outputs."""

    kind = "model"

    norm: Norm = "support"
    """Where batch norm gets its statistics for queries. Only with `transductive` do queries affect each other."""

    @abstractmethod
    def build(self, shape: tuple[int, ...], outputs: int) -> nn.Module:
        """A fresh network for inputs [rows, *shape]."""

    def standalone(self) -> Self:
        """Settings that build the same network without a download, for weights that are at hand."""
        return self


def module_of(predict: Predict) -> nn.Module:
    """A fitted model as an ordinary module, for more than a forward pass."""
    if not hasattr(predict, "module"):
        raise StepladderError("learner.type: this learner cannot give its adapted model as a module.")
    module: nn.Module = predict.module()
    return module
