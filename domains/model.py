"""The interface of a model."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Literal, Self

from torch import Tensor, nn

from curricula import Component, StepladderError

Norm = Literal["support", "transductive", "frozen", "population", "running"]
Predict = Callable[[Sequence[Tensor]], Tensor]


class Model(Component):
    """Builds a network, any `nn.Module`, from a row's inputs to its outputs."""

    kind = "model"
    training_only: ClassVar[tuple[str, ...]] = ()
    """The settings that cannot be changed when a trained run is tested again."""

    norm: Norm = "support"
    """Where batch norm gets its statistics for queries. Only with `transductive` do queries affect each other."""

    @abstractmethod
    def build(self, shape: tuple[int, ...], outputs: int) -> nn.Module:
        """A fresh network for inputs [rows, *shape]."""

    def standalone(self) -> Self:
        """Settings that build the same network without a download, for weights that are at hand."""
        return self

    def weights_revision(self) -> str | None:
        """Which pretrained weights the model reads, if any: a hub's commit, or a digest of a folder's contents."""
        return None

    def is_downloadable(self) -> bool:
        """Whether its pretrained weights can be fetched again, unlike those of a folder that may be deleted."""
        return bool(self.weights_revision())

    def pinned(self, revision: str) -> Self:
        """Settings that read exactly the weights that `weights_revision` once named, or else raise an error."""
        return self

    def suggested_lr(self) -> float:
        """The learning rate of Adam that `optimizer.lr: auto` stands for."""
        return 0.0002

    def refuse(self, *names: str, because: str) -> None:
        """Raise an error if the recipe changes one of these settings, which cannot apply."""
        if changed := self.changed(*names):
            raise StepladderError(f"model.{changed[0]} has no effect here, because {because}. Leave it out.")


def module_of(predict: Predict) -> nn.Module:
    """A fitted model as an ordinary module, for more than a forward pass."""
    if not hasattr(predict, "module"):
        raise StepladderError("learner.type: this learner cannot give its adapted model as a module.")
    module: nn.Module = predict.module()
    return module
