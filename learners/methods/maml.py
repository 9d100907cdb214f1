"""MAML (Finn et al., 2017), with the hooks that its variants override."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from typing import ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from curricula import StepladderError
from learners.adapted import Adapted
from learners.base import Learner, Lesson, Patterns, Predict, matching
from learners.fine_tuning import FineTuning
from learners.functional.layers.factored import Factored, Weights, dense, pays_to_factor
from learners.functional.network import Network
from learners.inner_loop import MOST_STEPS, MOST_TEST_STEPS, InnerLoop, StepLoss


class GradientBased(Learner):
    """A learner that takes gradient steps on the support set."""

    training_only = (*Learner.training_only, "first_order")

    inner_lr: float = Field(0.4, gt=0)
    """The learning rate of the inner loop."""
    inner_steps: int = Field(1, ge=1, le=MOST_STEPS)
    """How many gradient steps the inner loop takes."""
    first_order: bool = False
    """Whether the meta-gradient leaves out the second derivative."""
    test_steps: int | None = Field(None, ge=0, le=MOST_TEST_STEPS)
    """How many inner steps validation and testing take. By default it is `inner_steps`."""

    def steps(self, training: bool) -> int:
        return self.inner_steps if training or self.test_steps is None else self.test_steps

    def inner_rate(self, training: bool = True) -> float:
        return self.inner_lr

    def depth(self, training: bool) -> int:
        return 1 + self.inner_steps if training and not self.first_order else 1

    def unused_in_training(self) -> list[str]:
        return ["test_steps"]

    def unused_in_testing(self) -> dict[str, str]:
        return {} if self.test_steps is None else {"inner_steps": "testing uses learner.test_steps."}


class Maml(GradientBased, name="maml"):
    """Learns an initialisation from which a few gradient steps fit a new task (Finn et al., 2017)."""

    norms = (*Learner.norms, "population")
    low_rank: ClassVar[bool] = True
    """Whether an SGD step only scales the gradient, which keeps a linear layer's update low in rank."""

    inner_optimizer: Literal["sgd", "adam"] = "sgd"
    """The optimiser of the inner loop. Adam starts afresh for each task."""
    adapt_only: Patterns = ("*",)
    """Patterns for the parameters that the inner loop changes."""
    zero_head: bool = False
    """Whether each task's head starts from zero, so that the order of its classes cannot matter (Ye and Chao, 2022)."""
    proximal: float = Field(0.0, ge=0)
    """λ in a penalty of λ/2 ‖w − w₀‖². It needs two inner steps or more, in training or in testing."""
    test_inner_lr: float | None = Field(None, gt=0)
    """The inner learning rate of validation and testing. By default it is `inner_lr`."""
    fine_tuning: FineTuning | None = None
    """Makes validation and testing take their steps on mini-batches of a large support set."""

    def setup(self, network: Network, classes: int) -> nn.Module:
        self.adapting(network)  # a pattern that matches nothing fails here, before any work
        return nn.Module()

    def footprint(self, network: Network, rows: int, training: bool) -> int:
        names = self.adapting(network)
        return sum(
            network.parameters[name].numel() for name in names if not self._factors(network, name, rows, training)
        )

    def inner_rate(self, training: bool = True) -> float:
        return self.inner_lr if training else self.test_inner_lr or self.inner_lr

    def unused(self) -> dict[str, str]:
        return _proximal_unused(max(self.inner_steps, self.steps(False)))

    def unused_in_training(self) -> list[str]:
        return [*super().unused_in_training(), "test_inner_lr", "fine_tuning", *_proximal_unused(self.inner_steps)]

    def unused_in_testing(self) -> dict[str, str]:
        unused = super().unused_in_testing() | _proximal_unused(self.steps(False))
        if self.test_inner_lr:
            unused["inner_lr"] = "testing uses learner.test_inner_lr."
        if self.test_steps == 0:
            inner_loop = ("inner_lr", "test_inner_lr", "inner_optimizer", "adapt_only", "fine_tuning")
            unused |= dict.fromkeys(inner_loop, "learner.test_steps is 0.")
        return unused

    def adapt(self, lesson: Lesson, training: bool = False) -> Predict:
        start, steps = self.start(lesson), self.steps(training)
        if not training and (tuning := self.fine_tuning):
            path = self.trajectory(
                lesson, start, False, lambda weights, step: lesson.loss_at(weights, tuning.batch_at(lesson, step))
            )
            fits = (self.fitted(lesson, weights, step) for step, weights in enumerate(chain([start], path), start=-1))
            return tuning.best(fits, steps, lesson.dev_score)
        last = deque(self.trajectory(lesson, start, training), maxlen=1)
        return self.fitted(lesson, last[0] if last else start, steps - 1)

    def trajectory(
        self, lesson: Lesson, start: Weights, training: bool, loss: StepLoss | None = None
    ) -> Iterator[Weights]:
        """The weights after each inner step. By default the steps minimise `support_loss`."""
        names = self.adapting(lesson.network)
        loop = InnerLoop(
            names,
            loss=loss or self.support_loss(lesson, start),
            rate=partial(self.rate, lesson),
            second_order=training and not self.first_order,
            optimizer=self.inner_optimizer,
            proximal=self.proximal,
        )
        return islice(loop.descend(start | self._for_each_task(lesson, start, names, training)), self.steps(training))

    def fitted(self, lesson: Lesson, weights: Weights, step: int) -> Adapted:
        """The model after this inner step."""
        return lesson.adapted(self.at_step(lesson, weights, step))

    # What follows is there for variants to override.

    def adapting(self, network: Network) -> list[str]:
        """The names of the parameters that the inner loop changes."""
        names = matching(network.adaptable, self.adapt_only, "adapt_only")
        if self.zero_head and network.example and f"{network.head}.weight" not in names:
            raise StepladderError("learner.zero_head: the head would stay zero. Add it to learner.adapt_only.")
        return names

    def start(self, lesson: Lesson) -> Weights:
        """The weights that the inner loop starts from."""
        if not self.zero_head:
            return lesson.weights
        head = (dense(lesson.weights[f"{lesson.network.head}.{part}"]) for part in ("weight", "bias"))
        return lesson.with_head(*map(torch.zeros_like, head))

    def rate(self, lesson: Lesson, name: str, step: int) -> Tensor:
        """The learning rate of one parameter at one inner step."""
        return lesson.inner_lr

    def at_step(self, lesson: Lesson, weights: Weights, step: int) -> Weights:
        """The weights that the model runs on at an inner step, given those that the loop holds."""
        return weights

    def support_loss(self, lesson: Lesson, start: Weights) -> StepLoss:
        """What the inner loop minimises: a function from the weights and the step to each task's loss."""
        return lambda weights, step: lesson.loss_at(self.at_step(lesson, weights, step), lesson.episodes.support)

    def _for_each_task(self, lesson: Lesson, start: Weights, names: list[str], training: bool) -> Weights:
        tasks, rows = lesson.episodes.support.targets.shape[:2]
        weights: Weights = {}
        for name in names:
            weight = dense(start[name])
            if not weight.requires_grad:
                weight = weight.detach().requires_grad_()
            if len(weight) == 1 and self._factors(lesson.network, name, rows, training):
                weights[name] = Factored(weight.squeeze(0))
                continue
            if lesson.network.probe.stackable and weight.ndim == 5:  # A kernel's gradient has its channels last.
                weight = weight.movedim(2, -1).contiguous().movedim(-1, 2)
            weights[name] = weight.expand(tasks, *weight.shape[1:])
        return weights

    def _factors(self, network: Network, name: str, rows: int, training: bool) -> bool:
        plain = self.low_rank and self.inner_optimizer == "sgd" and not self.proximal
        linear = network.probe.stackable and name in network.probe.matrices
        return plain and linear and pays_to_factor(network.parameters[name], rows * self.steps(training))


def _proximal_unused(steps: int) -> dict[str, str]:
    return {"proximal": "the penalty is zero until a second inner step."} if steps < 2 else {}
