"""The interfaces of a domain, and of the data that opens one."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from curricula import Catalog, Component, Episodes, EpisodeSpec, Settings
from curricula.randomness import uniforms
from domains.codec import Codec
from domains.model import Model, Predict

Split = Literal["train", "val", "test"]


class EpisodeSettings(Settings):
    """The episodes of validation and testing, and of training wherever no level says otherwise."""

    ways: int = Field(5, ge=2)
    shots: int = Field(1, ge=1)
    """Support examples of each class or, in translation, tokens of a support batch."""
    queries: int = Field(1, ge=1)
    """Query examples of each class, or tokens."""
    oversample: bool = False
    """In training, repeat the items of a class that is too small. Support and query never share one."""
    fit: bool = False
    """With your own data, lower the ways and the queries as far as its classes require."""


@dataclass(frozen=True)
class Draw:
    """Which episodes to make: some slots of a step. Evaluation is one long step."""

    split: Split
    spec: EpisodeSpec
    seed: int
    step: int
    slots: range
    width: int = 0
    """How many slots a whole training step has."""

    def uniforms(self, stream: str, *shape: int) -> NDArray[np.float64]:
        """Numbers in [0, 1) of shape [slots, *shape]: the only source of randomness that a domain needs."""
        return uniforms(self.seed, f"{self.split}/{stream}", self.step, self.slots, *shape)


class Measure(NamedTuple):
    values: NDArray[np.float64]
    """One for each episode. Their mean is the score."""
    ci95: float | None = None
    """If it does not follow from the spread of the values."""


class Domain(ABC):
    """Opened data: turns specs into episodes, and judges predictions."""

    metric: str
    """The score that chooses the best checkpoint. Higher is better."""
    episodic: ClassVar[bool] = True
    """Whether there are support sets to adapt to."""
    unit: ClassVar[str] = "classes"
    """What `classes` lists."""
    block: ClassVar[int | None] = None
    """How many episodes to evaluate at once, if not as many as make a few megabytes."""
    codec: Codec | None = None
    device = "cpu"
    """Where the episodes will go. A domain may keep its data there, and run its frozen backbone there."""
    encoded_once = False
    """Whether episodes hold a pretrained backbone's cached features instead of raw inputs."""

    def bind(self, model: Model, saved: Codec | None) -> None:  # noqa: B027
        """Called first, for inputs that depend on the model, as tokens do. A trained run brings its codec."""

    @abstractmethod
    def catalog(self) -> Catalog: ...

    @abstractmethod
    def check(self, split: Split, spec: EpisodeSpec) -> None:
        """Raise Infeasible, with the numbers, unless every episode of this spec can be drawn."""

    @abstractmethod
    def episodes(self, draw: Draw) -> Episodes[Tensor]: ...

    @abstractmethod
    def describe(self, draw: Draw) -> list[dict[str, Any]]:
        """The same episodes by name, as plain data."""

    @abstractmethod
    def examples(self, spec: EpisodeSpec) -> int:
        """How many examples one episode consumes."""

    @abstractmethod
    def build_model(self, model: Model, specs: Collection[EpisodeSpec]) -> nn.Module:
        """A network that can serve all of these specs."""

    @abstractmethod
    def loss(self, outputs: Tensor, targets: Tensor, spec: EpisodeSpec) -> Tensor:
        """From outputs and targets [tasks, rows, ...] to each task's loss [tasks]."""

    @abstractmethod
    def score(self, predict: Predict, episodes: Episodes[Tensor]) -> dict[str, Tensor]:
        """Each metric's value [tasks] for an adapted model, or the counts from which `measures` gets them."""

    def references(self, draw: Draw) -> dict[str, Tensor]:
        """The scores [tasks] of simple rivals on the same episodes."""
        return {}

    def measures(self, scores: Mapping[str, NDArray[np.float64]]) -> dict[str, Measure]:
        """From the scores of all episodes, joined on their first axis."""
        return {name: Measure(values) for name, values in scores.items()}

    @abstractmethod
    def classes(self, split: Split) -> Sequence[str]:
        """What this split holds that no other may."""

    @abstractmethod
    def fingerprint(self, split: Split) -> str:
        """Changes when the content of the split does, and only then."""

    def judge(self, episodes: Episodes[Tensor], predict: Predict) -> float | None:
        """A model's score on a task's development data, if it has any, so that fine-tuning knows when to stop."""
        return None

    def size(self, split: Split) -> int | None:
        """How many episodes a held-out split has, unless they are endless."""
        return None

    def class_sizes(self, split: Split) -> Mapping[str, int]:
        """The items of each class or language, for `inspect`."""
        return {}

    def notes(self, split: Split) -> list[str]:
        """What a reader of results must know, such as how many items were left out and why."""
        return []

    def class_count(self) -> int:
        """The bound of `Examples.classes` in training episodes."""
        return len(self.classes("train"))

    def picture(self, draw: Draw) -> bytes | None:
        """A PNG of the first episode, for reports."""
        return None


class Data(Component):
    """A recipe's `data` block: where the examples are, and how to split them."""

    kind = "data"

    @abstractmethod
    def open(self, episode: EpisodeSettings) -> Domain: ...
