"""Learners whose head is built from the support set, so any number of classes and uneven shots work."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from learners.adapted import Adapted
from learners.factored import Weights
from learners.learner import Learner, Lesson, Outcome, Predict
from learners.maml import Maml
from learners.network import Network

_COSINE_SCALE = 16


def nearest_centroid(lesson: Lesson, rescale: bool = False) -> Adapted:
    """The model with a head whose logits are −‖x − c‖² up to a constant, for each class's centroid c."""
    network, support = lesson.network, lesson.episodes.support
    features, statistics = network.features(lesson.weights, support.inputs)
    labels = torch.arange(lesson.episodes.spec.settings["ways"], device=features.device)
    members = (labels[:, None] == support.targets[:, None]).to(features.dtype)
    centroids = members @ features / members.sum(-1, keepdim=True)
    if rescale:
        centroids = functional.normalize(centroids, dim=-1) * features.norm(dim=-1).mean(-1)[:, None, None]
    head = {f"{network.head}.weight": 2 * centroids, f"{network.head}.bias": -centroids.square().sum(-1)}
    return Adapted(network, lesson.weights | head, support.inputs, statistics)


class ProtoNet(Learner, name="protonet"):
    """A baseline with no inner loop: the nearest class centroid (Snell et al., 2017)."""

    any_ways = True

    cosine: bool = False
    """Give all centroids one length. A mean of many shots is shorter, and so nearer to everything, than one of few."""

    def adapt(self, lesson: Lesson, training: bool = False) -> Predict:
        return nearest_centroid(lesson, self.cosine)


class ProtoMaml(Maml, name="proto_maml"):
    """MAML from a head of class centroids (Triantafillou et al., 2020)."""

    any_ways = True

    inner_lr: float = Field(0.01, gt=0)

    def start(self, lesson: Lesson) -> Weights:
        return nearest_centroid(lesson).weights


class Supervised(Learner, name="supervised"):
    """A baseline with no meta-learning: one cosine classifier over all training classes."""

    any_ways = True

    test: Literal["centroid", "fine_tune"] = "centroid"
    """How it meets new classes: by the cosine with their centroids, or by fine-tuning a head made of those."""
    test_steps: int = Field(10, ge=1)
    """Steps of fine-tuning."""
    test_inner_lr: float = Field(0.01, gt=0)
    """The rate of fine-tuning."""

    def setup(self, network: Network, classes: int) -> nn.Module:
        head = network.parameters[f"{network.head}.weight"]
        return nn.Linear(head.shape[1], classes, bias=False).to(head)

    def footprint(self, network: Network, rows: int, training: bool) -> int:
        return 0 if training else self._at_test().footprint(network, rows, training)

    def inner_rate(self, training: bool = True) -> float | None:
        return None if training else self._at_test().inner_rate()

    def train(self, lesson: Lesson) -> Outcome:
        network, (support, query, _) = lesson.network, lesson.episodes
        inputs = [torch.cat(sides, dim=1) for sides in zip(support.inputs, query.inputs, strict=True)]
        features = network.features(lesson.weights, inputs).outputs
        # After a ReLU all features point much the same way, and that drowns what tells the classes apart.
        directions = functional.normalize(features - features.mean(1, keepdim=True), dim=-1)
        logits = _COSINE_SCALE * directions @ functional.normalize(lesson.own["weight"], dim=-1).T
        classes = torch.cat([support.classes, query.classes], dim=1)
        losses: Tensor = functional.cross_entropy(logits.flatten(0, 1), classes.flatten(), reduction="none")
        loss = losses.view_as(classes).mean(1)
        return Outcome(loss, loss)

    def adapt(self, lesson: Lesson, training: bool = False) -> Predict:
        return self._at_test().adapt(lesson)

    def _at_test(self) -> Learner:
        if self.test == "centroid":
            return ProtoNet(cosine=True)
        return ProtoMaml(inner_lr=self.test_inner_lr, inner_steps=self.test_steps)
