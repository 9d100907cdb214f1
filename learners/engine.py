"""Runs a learner on a model: splits a step's tasks into chunks, and compiles the shapes it is told to."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import islice
from operator import itemgetter

import torch
from torch import Tensor, nn

from curricula import Episodes, StepladderError
from learners.allocator import keep_freed_memory
from learners.compiler import Flat, compile_function
from learners.cost import chunk_size, shape_name
from learners.learner import Learner, Lesson, Loss, Predict, matching
from learners.network import Network


class Engine(nn.Module):
    """Holds all that is trained: the model, and the learner's own parameters."""

    def __init__(self, learner: Learner, network: Network, criterion: Loss, classes: int = 1) -> None:
        super().__init__()
        keep_freed_memory()
        if network.norms and network.norm not in learner.norms:
            raise StepladderError(f"model.norm: {learner.type_name} needs {' or '.join(learner.norms)}.")
        self.method, self.network, self.criterion = learner, network, criterion
        self.model, self.learner = network.model, learner.setup(network, classes)
        in_model = set(map(id, network.parameters.values()))
        self._own = {name: value for name, value in self.learner.named_parameters() if id(value) not in in_model}
        learning = matching(network.learnable, learner.learn, "learn") if network.learnable else []
        for name, parameter in network.parameters.items():
            parameter.requires_grad_(name in learning)
        self._tensors = [*network.parameters.values(), *self._own.values()]
        self.meta_parameters = [tensor for tensor in self._tensors if tensor.requires_grad]
        self.compiled_shapes: Collection[str] = ()
        """The shapes to compile, as `cost.shape_name` gives them."""
        self.tasks_per_pass: Mapping[str, int] = {}
        """By shape, where that has been decided already."""
        self.by_objective: dict[str, float] = {}
        """Each objective's unweighted loss in the latest `backward`, where the learner gives those."""
        self._compiled: dict[Hashable, Flat] = {}

    def backward(self, episodes: Episodes[Tensor], progress: float = 0.0, shares: Tensor | None = None) -> Tensor:
        """Leave the meta-gradient in each parameter's `grad`, and return each task's loss.

        `shares` weight the tasks; by default they count equally.
        """
        self.network.train(True)
        learner, scalars = self.method.at(progress), self._scalars(episodes, progress)
        tasks = len(episodes.support.targets)
        shares = scalars.new_full([tasks], 1 / tasks) if shares is None else shares.to(scalars)
        shape = shape_name(episodes.spec, learner, self.method)
        accumulate = self._accumulate_compiled if shape in self.compiled_shapes else self._accumulate
        for parameter in self.meta_parameters:
            parameter.grad = None
        self.by_objective = {}
        chunks = self._chunks(episodes, training=True, size=self.tasks_per_pass.get(shape))
        return torch.cat([accumulate(learner, chunk, scalars, shares[part]) for part, chunk in chunks])

    def losses(self, episodes: Episodes[Tensor], progress: float = 0.0) -> Tensor:
        """Each task's training loss, without the meta-gradient."""
        self.network.train(True)
        learner, scalars = self.method.at(progress), self._scalars(episodes, progress)
        chunks = self._chunks(episodes, training=True)
        return torch.cat(
            [learner.train(self._lesson(self._tensors, chunk, scalars)).loss.detach() for _, chunk in chunks]
        )

    def adapt(
        self, episodes: Episodes[Tensor], judge: Callable[[Episodes[Tensor], Predict], float | None] = lambda *_: None
    ) -> Iterator[tuple[Predict, Episodes[Tensor]]]:
        """For evaluation: each chunk of the episodes, with the model fitted to its support sets."""
        self.network.train(False)
        tensors, scalars = [tensor.detach() for tensor in self._tensors], self._scalars(episodes, 1.0, training=False)
        for _, chunk in self._chunks(episodes, training=False):
            lesson = replace(self._lesson(tensors, chunk, scalars), judge=partial(judge, chunk))
            with torch.enable_grad():
                predict = self.method.adapt(lesson)
            yield predict, chunk

    def independent(self, method: Learner | None = None) -> "Engine":
        """The same weights, perhaps under another learner, with no query able to affect another."""
        twin = copy(self)
        twin.method, twin.network = method or self.method, copy(self.network)
        if twin.network.norm == "transductive":
            twin.network.norm = "support"
        return twin

    def _accumulate(self, learner: Learner, chunk: Episodes[Tensor], scalars: Tensor, shares: Tensor) -> Tensor:
        outcome = learner.train(self._lesson(self._tensors, chunk, scalars))
        try:
            # Unlike autograd.grad, this reaches the node by which an operation refuses a second derivative.
            (outcome.objective * shares).sum().backward()
        except RuntimeError as error:
            if not any(words in str(error) for words in ("once_differentiable", "derivative for")):
                raise
            raise StepladderError(
                f"The model has no second derivative: {error}. Replace that layer, or use learner.type=fomaml."
            ) from None
        for name, losses in (outcome.by_objective or {}).items():
            self.by_objective[name] = self.by_objective.get(name, 0.0) + float(losses @ shares)
        return outcome.loss.detach()

    def _accumulate_compiled(
        self, learner: Learner, chunk: Episodes[Tensor], scalars: Tensor, shares: Tensor
    ) -> Tensor:
        data = [tensor for side in chunk[:2] for tensor in (*side.inputs, side.targets, side.classes)]
        arguments = [scalars, shares, *self._tensors, *data]
        layouts = [(tensor.shape, tensor.stride()) for tensor in data]
        key = (learner, *chunk.spec.settings.items(), *chunk.spec.objectives.items(), *layouts)
        if key not in self._compiled:
            self._rehearse(learner, chunk, scalars, shares)
            self._compiled[key] = compile_function(partial(self._traceable, learner, chunk), arguments)
        loss, *gradients = self._compiled[key](*arguments)
        for parameter, gradient in zip(self.meta_parameters, gradients, strict=True):
            if gradient is None:
                continue
            if parameter.grad is None:
                parameter.grad = torch.empty_like(parameter).copy_(gradient)  # fused optimisers need its layout
            else:
                parameter.grad += gradient
        assert loss is not None
        return loss

    def _rehearse(self, learner: Learner, chunk: Episodes[Tensor], scalars: Tensor, shares: Tensor) -> None:
        """A real pass meets the errors that a trace would miss, and fills caches with real tensors."""
        self._accumulate(learner, chunk, scalars, shares)
        self.zero_grad()

    def _traceable(self, learner: Learner, like: Episodes[Tensor], *arguments: Tensor) -> list[Tensor | None]:
        scalars, shares, *rest = arguments
        flat = iter(rest)
        tensors = list(islice(flat, len(self._tensors)))
        chunk = like.map(lambda _: next(flat))
        outcome = learner.train(self._lesson(tensors, chunk, scalars))
        learning = [tensor for tensor in tensors if tensor.requires_grad]
        return [
            outcome.loss,
            *torch.autograd.grad((outcome.objective * shares).sum(), learning, allow_unused=True),
        ]

    def _lesson(self, tensors: Sequence[Tensor], episodes: Episodes[Tensor], scalars: Tensor) -> Lesson:
        flat = iter(tensors)
        return Lesson(
            self.network,
            weights={name: next(flat)[None] for name in self.network.parameters},
            own={name: next(flat) for name in self._own},
            state=self.learner,
            episodes=episodes,
            criterion=self.criterion,
            inner_lr=scalars[0],
            progress=scalars[1],
        )

    def _scalars(self, episodes: Episodes[Tensor], progress: float, training: bool = True) -> Tensor:
        rate = (self.method.inner_rate(training) or 0.0) * episodes.spec.scale("inner_lr")
        return (self._tensors[0] if self._tensors else torch.empty(0)).new_tensor([rate, progress])

    def _chunks(
        self, episodes: Episodes[Tensor], training: bool, size: int | None = None
    ) -> Iterator[tuple[slice, Episodes[Tensor]]]:
        tasks = len(episodes.support.targets)
        size = size or chunk_size(self.network, self.method, episodes, training)
        for start in range(0, tasks, size):
            part = slice(start, start + size)
            yield part, episodes if size == tasks else episodes.map(itemgetter(part))
