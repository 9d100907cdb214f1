"""The one interface of a backbone, for images and for text, and the few-shot network on top of it."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from curricula.randomness import Indices
from domains.model import Model
from domains.progress import tracked
from domains.storage.cache import cached_array

Vectors = NDArray[np.float32]

_FEATURE_LENGTH = 2.0  # Squared distances then go as 8 times the cosine, which did best on validation.
_FINE_TUNING_LR = 0.00001  # A pretrained network that learns as a whole forgets what it knew at higher rates.


class Backbone(nn.Module):
    """From preprocessed inputs [rows, ...] to pooled features [rows, features].

    Calling it equals `trainable_features(frozen_features(inputs))`, where nothing in the first part learns.
    """

    features: int

    def frozen_features(self, inputs: Tensor) -> Tensor:
        """[rows, features] if nothing learns, and the inputs if all does. In between, states padded with NaN."""
        return inputs

    def trainable_features(self, frozen: Tensor) -> Tensor:
        features: Tensor = self(frozen)
        return features


class BackboneModel(Model):
    """A pretrained backbone, which knows its preprocessing, its pooling and which of its layers learn.

    >>> Encoder(name="sentence-transformers/all-MiniLM-L6-v2").features(["Where is my card?"]).shape  # doctest: +SKIP
    torch.Size([1, 384])
    """

    block: ClassVar[int]
    """How many items pass through the frozen part at once."""

    @abstractmethod
    def preprocess(self, raw: Sequence[Any]) -> Tensor:
        """From texts or PIL images to the backbone's inputs [rows, ...]."""

    @abstractmethod
    def backbone(self) -> Backbone:
        """The network, with its published weights."""

    @property
    @abstractmethod
    def encoded_once(self) -> bool:
        """Whether the backbone has a frozen part, whose output for each item is cached."""

    @abstractmethod
    def all_frozen(self) -> Self:
        """The same backbone with no layer that learns."""

    @abstractmethod
    def cache_key(self) -> object:
        """Everything about the model that the frozen part's output depends on."""

    def suggested_lr(self) -> float:
        return super().suggested_lr() if self.encoded_once else _FINE_TUNING_LR

    def features(self, raw: Sequence[Any]) -> Tensor:
        """The published model's features [rows, features] of texts or PIL images."""
        with torch.no_grad():
            features: Tensor = self._published("cpu")(self.preprocess(raw))
        return features

    def cached_features(self, inputs: Callable[[Indices], Tensor], count: int, items: object, device: str) -> Vectors:
        """The frozen part's output for `count` items: a row for each item or, below layers that learn, for each token.

        `inputs` gives the preprocessed items of these numbers, and `repr(items)` changes whenever they might.
        """

        @torch.no_grad()
        def compute() -> Vectors:
            backbone, parts = self._published(device), []
            blocks = np.array_split(np.arange(count), -(-count // self.block))
            for numbers in tracked(blocks, "Encoding", len(blocks)):
                part = backbone.frozen_features(inputs(numbers).to(device)).cpu()
                parts.append(part if part.ndim == 2 else part[~part[..., 0].isnan()])
            return torch.cat(parts).numpy()

        return cached_array("features", (self.cache_key(), items), compute)

    def _published(self, device: str) -> Backbone:
        with torch.random.fork_rng(devices=[]):  # or a run's weights would depend on what was cached
            return self.backbone().eval().to(device)


class Projected(nn.Module):
    """A backbone's trainable part, a projection and a head. The projection starts as the identity."""

    keeps_rows_apart = True
    """Rows meet only in batch norm. The engine cannot find that out for itself in a Transformer."""

    def __init__(self, body: Backbone, outputs: int) -> None:
        super().__init__()
        self.body, self.projection = body, nn.Linear(body.features, body.features)
        self.head = nn.Linear(body.features, outputs)
        nn.init.eye_(self.projection.weight)
        for zeros in (self.projection.bias, self.head.weight, self.head.bias):
            nn.init.zeros_(zeros)

    def forward(self, frozen: Tensor) -> Tensor:
        """Logits [rows, outputs] from the output of the backbone's frozen part."""
        return self.classify(self.body.trainable_features(frozen))

    def classify(self, features: Tensor) -> Tensor:
        logits: Tensor = self.head(_FEATURE_LENGTH * _unit(self.projection(_unit(features))))
        return logits


def run_frozen_part(network: nn.Module, inputs: Tensor) -> Tensor:
    """Preprocessed inputs as the network takes them, which is after its backbone's frozen part if it has one."""
    with torch.no_grad():
        return network.body.frozen_features(inputs) if isinstance(network, Projected) else inputs


def logits_of(network: nn.Module, inputs: Tensor) -> Tensor:
    """The same as `network(run_frozen_part(network, inputs))`, in one pass that keeps no states."""
    logits: Tensor = network.classify(network.body(inputs)) if isinstance(network, Projected) else network(inputs)
    return logits


def _unit(vectors: Tensor) -> Tensor:
    """Scales to length 1, in operations that the engine can see to treat each row alone."""
    return vectors * (vectors.square().sum(-1, keepdim=True) + 1e-12).rsqrt()
