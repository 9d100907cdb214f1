"""Runs a learner on a model: splits a step's tasks into passes, and compiles the shapes it is told to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import torch
from torch import Tensor, nn

from curricula import Episodes, EpisodeSpec, StepladderError
from learners.balance import is_uneven
from learners.base import Learner, Lesson, Loss, Microbatch, Outcome, Predict
from learners.engine.compiled import CompiledPasses
from learners.engine.cost import StepCost, shape_name
from learners.engine.flops import count_flops
from learners.engine.onednn import onednn_linear
from learners.engine.stages import Stage, set_up_stages, stage_name
from learners.functional.layers.factored import Weights
from learners.functional.network import Network, input_of, run_plainly
from learners.functional.probe import keeping_random_state
from learners.torch_internals import can_trace


class Route(NamedTuple):
    """How the steps of one shape run."""

    tasks_per_pass: int
    compiled: bool = False
    parallel_passes: int = 1
    """How many compiled passes run at a time. The threads are divided among them."""


class Engine(nn.Module):
    """Holds all that is trained: the model, and the learner's own parameters.

    `criterion` maps outputs and targets [tasks, rows, ...] to each task's loss, and `classes` is the number of
    training classes. `stages` are the learners that levels train with instead, by the `stage_name` of their specs.
    Evaluation always uses `learner`.

        engine = Engine(Maml(), Network(model, episodes.support.inputs), criterion)
        engine.backward(episodes)  # now an optimiser over engine.meta_parameters can step
        for predict, chunk in engine.adapt(episodes):
            predict(chunk.query.inputs)  # [tasks in the chunk, rows, ...]
    """

    def __init__(
        self,
        learner: Learner,
        network: Network,
        criterion: Loss,
        classes: int = 1,
        stages: Mapping[str, Learner] | None = None,
    ) -> None:
        super().__init__()
        self.method, self.network, self.criterion = learner, network, criterion
        self._stages = set_up_stages({"": learner, **(stages or {})}, network, classes)
        states = [stage.state for stage in self._stages.values()]
        self.model, self.learner, self.stages = network.model, states[0], nn.ModuleList(states[1:])
        own = {id(tensor): tensor for stage in self._stages.values() for tensor in stage.own.values()}
        self._tensors = [*network.parameters.values(), *own.values()]
        self._let_learn(*self._stages.values())
        self.meta_parameters = [tensor for tensor in self._tensors if tensor.requires_grad]
        """All that the outer loop changes, under any of the learners."""
        self.published = frozenset[str]()
        """The names of the parameters that stay as a pretrained model's publisher has them."""
        self.routes: Mapping[str, Route] = {}
        """How each shape of step runs, by its `cost.shape_name`, where that has been decided already."""
        self.threads: int | None = None
        """The threads that parallel passes divide. Only if it is given does the engine set PyTorch's threads."""
        self.seed = 0
        """The run's seed, which orders the batches of fine-tuning."""
        self.memory: float | None = None
        """The bytes that the tasks under way should fit in."""
        self.in_bfloat16 = False
        """Whether the products and convolutions of training run in it."""
        self.on_onednn = False
        """Whether the large linear layers of training use oneDNN's product."""
        self.by_objective: dict[str, float] = {}
        """Each objective's unweighted loss in the latest `backward`, where the learner gives those."""
        self._compiled: CompiledPasses | None = None
        self._rehearsed: set[Learner] = set()
        self._seeds = torch.Generator().manual_seed(0)  # for steps that bring none

    @property
    def running_statistics(self) -> list[Tensor]:
        """The batch-norm buffers that training changes."""
        norms = self.network.norms if self.network.norm == "running" else []
        return [buffer for module in norms for buffer in module.buffers(recurse=False) if buffer.is_floating_point()]

    def backward(
        self,
        episodes: Episodes[Tensor],
        progress: float = 0.0,
        shares: Tensor | None = None,
        seeds: Tensor | None = None,
    ) -> Tensor:
        """Leave the meta-gradient in each parameter's `grad`, and return each task's loss.

        `progress` is the share of training that is done. `shares` [tasks] weight the tasks, which by default count
        equally. `seeds` [tasks] decide each task's dropout.
        """
        learner, route, passes = self._training(episodes, progress, shares, seeds)
        self._use_threads(route.parallel_passes)
        self.by_objective = {}
        for parameter in self.meta_parameters:
            parameter.grad = None
        if not (route.compiled and can_trace()):
            return torch.cat([self._accumulate(learner, work) for work in passes])
        if self._compiled is None:
            self._compiled = CompiledPasses(self._outcome, self._accumulate, self._tensors)
        losses, gradients = self._compiled(learner, passes, route.parallel_passes)
        self.by_objective = {}  # of a rehearsal
        learning = [parameter for parameter in self.meta_parameters if parameter.requires_grad]
        for parameter, gradient in zip(learning, gradients, strict=True):
            # Fused optimisers need the parameter's own layout.
            parameter.grad = None if gradient is None else torch.empty_like(parameter).copy_(gradient)
        return losses

    def losses(self, episodes: Episodes[Tensor], progress: float = 0.0, seeds: Tensor | None = None) -> Tensor:
        """Each task's training loss, without the meta-gradient."""
        learner, route, passes = self._training(episodes, progress, None, seeds)
        self._use_threads(route.parallel_passes)
        return torch.cat([self._outcome(learner, self._tensors, work).loss.detach() for work in passes])

    def flops(self, episodes: Episodes[Tensor], progress: float = 0.0, backward: bool = True) -> int:
        """The floating-point operations of `backward` on these episodes, or else of `losses`. Nothing changes."""
        twin = copy(self)
        twin.by_objective, twin.in_bfloat16, twin.on_onednn = {}, False, False
        seeds = torch.zeros(len(episodes.support.targets), dtype=torch.long)
        learner, _, passes = twin._training(episodes, progress, None, seeds)
        self.network.train(False)  # which runs the same products, and leaves running statistics alone
        run = partial(twin._accumulate, learner) if backward else partial(twin._outcome, learner, self._tensors)
        with ExitStack() as stack, torch.enable_grad():
            for parameter in self.meta_parameters:
                stack.callback(setattr, parameter, "grad", parameter.grad)
                parameter.grad = None
            if learner not in self._rehearsed:  # Its first pass may probe the model, which no step repeats.
                twin._outcome(learner, self._tensors, passes[0])
                self._rehearsed.add(learner)
            return sum(count_flops(partial(run, work)) for work in passes)

    def outputs(self, inputs: Sequence[Tensor]) -> Tensor:
        """What the model gives [tasks, rows, ...] with no adaptation, in eval mode."""
        self._eval_mode(inputs)
        if self.method.episodic:
            return self.network(self._shared_weights, inputs).outputs
        return run_plainly(self.model, inputs)

    def features(self, inputs: Sequence[Tensor]) -> Tensor:
        """What the model's head receives [tasks, rows, width] with no adaptation, in eval mode."""
        self._eval_mode(inputs)
        if not self.network.has_linear_head:
            raise StepladderError("This model gives no features: it has no head that takes one vector for each item.")
        if self.method.episodic:
            return self.network.features(self._shared_weights, inputs).outputs
        return run_plainly(partial(input_of, self.model.get_submodule(self.network.head), self.model), inputs)

    def adapt(
        self,
        episodes: Episodes[Tensor],
        dev_score: Callable[[Episodes[Tensor], Predict], float | None] = lambda *_: None,
    ) -> Iterator[tuple[Predict, Episodes[Tensor]]]:
        """Fit the model to the support sets, for evaluation. It yields each fitted model with its episodes.

        A support set may have any number of rows of each class. All classes then count equally.
        """
        self._eval_mode(episodes.support.inputs)
        stage, tensors = self._stages[""], [tensor.detach() for tensor in self._tensors]
        scalars = self._scalars(self.method, episodes, 1.0, training=False)
        for _, chunk in _chunks(episodes, self.cost(self.method, episodes, training=False).tasks_per_pass()):
            lesson = self._lesson(stage, tensors, chunk, scalars)
            lesson = replace(lesson, dev_score=partial(dev_score, chunk), uneven=is_uneven(chunk), seed=self.seed)
            with torch.enable_grad():
                predict = self.method.adapt(lesson)
            yield predict, chunk

    def cost(self, learner: Learner, episodes: Episodes[Tensor], training: bool = True) -> StepCost:
        """What these episodes cost, from which follows how to run them."""
        return StepCost(self.network, learner, episodes, training, self.memory)

    def independent(self, method: Learner | None = None) -> "Engine":
        """The same weights, perhaps under another learner, with no query able to affect another."""
        twin = copy(self)
        twin.method, twin.network, twin._compiled = method or self.method, copy(self.network), None
        if twin.network.norm == "transductive":
            twin.network.norm = "support"
        return twin

    def head_only(self) -> "Engine | None":
        """An engine that evaluates in the same way on `features`, if those are the same in every episode."""
        network = self.network
        rows_apart = network.probe.stackable or getattr(self.model, "keeps_rows_apart", False)
        fixed = rows_apart and (not network.norms or network.norm in ("frozen", "population"))
        if not (fixed and self.method.needs_only_features() and network.has_linear_head and network.ends_in_head):
            return None
        head = deepcopy(self.model.get_submodule(network.head))
        with torch.no_grad(), keeping_random_state(network.example[0].device):
            example = self.features([tensor[None] for tensor in network.example])
            return Engine(self.method, Network(nn.Sequential(head), [example]), self.criterion)

    @property
    def _shared_weights(self) -> Weights:
        return {name: parameter.detach()[None] for name, parameter in self.network.parameters.items()}

    def _eval_mode(self, inputs: Sequence[Tensor]) -> None:
        """Get ready for passes outside training, which use all the threads."""
        self.network.keep_example(inputs)
        self.network.train(False)
        self._use_threads(1)

    def _training(
        self, episodes: Episodes[Tensor], progress: float, shares: Tensor | None, seeds: Tensor | None
    ) -> tuple[Learner, Route, list[Microbatch]]:
        self.network.train(True)
        stage = self._stage(episodes.spec)
        if len(self._stages) > 1:
            self._let_learn(stage)
        configured = stage.learner if episodes.spec.learner else self.method
        learner, scalars = configured.at(progress), self._scalars(configured, episodes, progress)
        tasks = len(episodes.support.targets)
        shares = scalars.new_full([tasks], 1 / tasks) if shares is None else shares.to(scalars)
        seeds = torch.randint(2**32, [tasks], generator=self._seeds) if seeds is None else seeds
        seeds = seeds.to(scalars.device, non_blocking=True)
        route = self.routes.get(shape_name(episodes.spec, learner, configured))
        route = route or Route(self.cost(learner, episodes).tasks_per_pass())
        chunks = _chunks(episodes, route.tasks_per_pass)
        return learner, route, [Microbatch(chunk, scalars, shares[part], seeds[part]) for part, chunk in chunks]

    def _accumulate(self, learner: Learner, work: Microbatch) -> Tensor:
        outcome = self._outcome(learner, self._tensors, work)
        if not outcome.objective.requires_grad:
            raise StepladderError(f"learner.learn: {learner.type_name} gives none of these parameters a gradient.")
        try:
            # Unlike autograd.grad, this reaches the node by which an operation refuses a second derivative.
            (outcome.objective * work.shares).sum().backward()
        except RuntimeError as error:
            if not any(words in str(error) for words in ("once_differentiable", "derivative for")):
                raise
            raise StepladderError(
                f"The model has no second derivative: {error}. Replace that layer, or use learner.type=fomaml."
            ) from None
        for name, losses in (outcome.by_objective or {}).items():
            self.by_objective[name] = self.by_objective.get(name, 0.0) + float(losses @ work.shares)
        return outcome.loss.detach()

    def _outcome(self, learner: Learner, tensors: Sequence[Tensor], work: Microbatch) -> Outcome:
        lower = partial(torch.autocast, work.scalars.device.type, torch.bfloat16, cache_enabled=False)
        with lower() if self.in_bfloat16 else onednn_linear(self.on_onednn), self.network.seeded(work.seeds):
            return learner.train(self._lesson(self._stage(work.episodes.spec), tensors, work.episodes, work.scalars))

    def _stage(self, spec: EpisodeSpec) -> Stage:
        if (name := stage_name(spec)) not in self._stages:
            raise StepladderError(f"A level asks for {name}, which is not among the engine's stages.")
        return self._stages[name]

    def _let_learn(self, *stages: Stage) -> None:
        """A parameter that does not learn gets no gradient, so it costs less and the optimiser leaves it alone."""
        for name, parameter in self.network.parameters.items():
            parameter.requires_grad_(any(name in stage.learning for stage in stages))

    def _lesson(self, stage: Stage, tensors: Sequence[Tensor], episodes: Episodes[Tensor], scalars: Tensor) -> Lesson:
        """`tensors` stand in for the engine's own."""
        given = dict(zip(map(id, self._tensors), tensors, strict=True))
        return Lesson(
            self.network,
            weights={name: given[id(tensor)][None] for name, tensor in self.network.parameters.items()},
            own={name: given[id(tensor)] for name, tensor in stage.own.items()},
            state=stage.state,
            episodes=episodes,
            criterion=self.criterion,
            inner_lr=scalars[0],
            progress=scalars[1],
        )

    def _scalars(self, learner: Learner, episodes: Episodes[Tensor], progress: float, training: bool = True) -> Tensor:
        rate = (learner.inner_rate(training) or 0.0) * episodes.spec.scale("inner_lr")
        like = self._tensors[0] if self._tensors else torch.empty(0)
        return torch.tensor([rate, progress], dtype=like.dtype).to(like.device, non_blocking=True)

    def _use_threads(self, parallel: int) -> None:
        """The number stays set between steps, or PyTorch's idle threads would spin on the other passes' cores."""
        if self.threads and torch.get_num_threads() != self.threads // parallel:
            torch.set_num_threads(self.threads // parallel)


def _chunks(episodes: Episodes[Tensor], size: int) -> Iterator[tuple[slice, Episodes[Tensor]]]:
    tasks = len(episodes.support.targets)
    for start in range(0, tasks, size):
        part = slice(start, start + size)
        yield part, episodes if size >= tasks else episodes.map(itemgetter(part))
