"""Rules for how to run a step. They look at shapes, never at a clock, so a run always makes the same choice."""

from math import inf

import torch
from torch import Tensor

from curricula import Episodes, EpisodeSpec
from learners.base import Learner
from learners.engine.stages import stage_name
from learners.functional.network import Network

_CACHED_NUMBERS = 3 * 2**19  # the activations and adapted weights of a pass that stay in a processor's cache
# Uncompiled, each layer of each pass costs so much Python that fewer and larger passes win, and more so in deep models.
_UNCOMPILED_NUMBERS, _DEEP_NUMBERS, _DEEP_TENSORS = 2**23, 3 * 2**23, 32
_CPU_MEMORY = 4 * 2**30
_BYTES_A_NUMBER = 32  # with its gradient and what the layers around it keep, for each level of depth
# Rough figures for two cores: what compiling costs, and what it saves on each step.
COMPILE_SECONDS, _SAVED_A_STEP, _SAVED_A_NUMBER = 35.0, 8e-3, 4e-9
_RECORD_SECONDS, _WORTH_A_GRAPH = 4.0, 150  # a GPU's graph saves about 30 ms on each step


def shape_name(spec: EpisodeSpec, learner: Learner, configured: Learner) -> str:
    """Steps with the same name do the same computation. `learner` is `configured.at(progress)`."""
    changed = {} if learner is configured else {k: v for k, v in learner if v != getattr(configured, k)}
    sizes = {name: value for name, value in spec.inputs.items() if name != "augment"}
    parts = [f"{name}={value}" for name, value in {**spec.settings, **sizes, **changed}.items()]
    return " ".join([*parts, stage_name(spec)] if spec.learner else parts)


class StepCost:
    """What some episodes cost under a learner. `memory` is in bytes: by default half of a GPU's, or 4 GiB."""

    def __init__(
        self, network: Network, learner: Learner, episodes: Episodes[Tensor], training: bool, memory: float | None
    ) -> None:
        targets = episodes.support.targets
        (self.tasks, rows), self.on_gpu = targets.shape[:2], targets.is_cuda
        activations = (rows + episodes.query.targets.shape[1]) * network.probe.activations
        if episodes.spec.inputs and network.example:  # The probe saw inputs of full size.
            activations = activations * episodes.query.inputs[0].shape[2:].numel() // network.example[0].numel()
        self.numbers = max(1, activations + learner.footprint(network, rows, training))
        self._uncompiled_numbers = _DEEP_NUMBERS if len(network.parameters) > _DEEP_TENSORS else _UNCOMPILED_NUMBERS
        self.shares_passes = network.shares_passes and learner.batches_tasks
        self.compiles = self.shares_passes and not network.recurrent  # whose unrolled steps would take too long
        memory = memory or (torch.cuda.get_device_properties().total_memory / 2 if self.on_gpu else _CPU_MEMORY)
        self.in_memory = max(1, int(memory / (self.numbers * _BYTES_A_NUMBER * learner.depth(training))))
        """How many tasks may be under way at once."""

    def parallel_passes(self, threads: int) -> int:
        """How many compiled passes run side by side. The number divides the number of threads."""
        return 1 if self.on_gpu else _largest_divisor(threads, min(self.tasks, self.in_memory))

    def tasks_per_pass(self, parallel: int | None = None) -> int:
        """The size of a micro-batch: uncompiled, or compiled with so many `parallel` passes.

        It divides the number of tasks, so that all passes have one shape.
        """
        if not self.shares_passes:
            return 1
        cached = inf if self.on_gpu else (_CACHED_NUMBERS if parallel else self._uncompiled_numbers) / self.numbers
        parallel = parallel or 1
        return _largest_divisor(self.tasks, min(cached, self.in_memory / parallel, self.tasks / parallel))

    def compile_seconds(self) -> float:
        """Roughly how long it takes to compile this shape of step or, on a GPU, to record it."""
        return _RECORD_SECONDS if self.on_gpu else COMPILE_SECONDS

    def pays_to_compile(self, repeats: int) -> bool:
        """Whether so many steps earn the time back. Inner steps raise cost and saving alike, so they drop out."""
        if self.on_gpu:
            return repeats > _WORTH_A_GRAPH
        return repeats * (_SAVED_A_STEP + self.tasks * self.numbers * _SAVED_A_NUMBER) > COMPILE_SECONDS


def _largest_divisor(number: int, most: float) -> int:
    return next(size for size in range(max(1, int(most)), 0, -1) if number % size == 0)
