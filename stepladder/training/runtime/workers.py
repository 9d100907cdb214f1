"""The workers of one run, as `torchrun` starts them. Without it, there is one worker, and nothing is sent."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import count as count_up
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.distributed.rendezvous import rendezvous

from curricula import StepladderError
from stepladder.artifacts.files import exclusive
from stepladder.artifacts.run_folder import RunFolder
from stepladder.config.recipe import Hardware
from stepladder.training.runtime.hardware import choose_device

_GROUPS = count_up()


class WorkerLost(StepladderError):
    """Another worker has died or stopped answering."""


@dataclass(frozen=True)
class WorkerGroup:
    rank: int = 0
    size: int = 1

    @property
    def is_rank_zero(self) -> bool:
        """Whether this is the one worker that writes."""
        return self.rank == 0

    def share(self, count: int) -> range:
        """This worker's part of `range(count)`. Parts differ in size by at most one."""
        return range(-(-count * self.rank // self.size), -(-count * (self.rank + 1) // self.size))

    def gather[Part](self, part: Part) -> list[Part]:
        """Every worker's part, in order. It returns when all have called it."""
        parts = [part] * self.size
        if self.size > 1:
            with _talking():
                distributed.all_gather_object(parts, part)
        return parts

    @contextmanager
    def folder(self, path: str | Path) -> Iterator[RunFolder]:
        """Rank zero locks the run's folder. The others may be on machines that cannot see it, so each gets a copy."""
        with ExitStack() as stack:
            if self.is_rank_zero:
                stack.enter_context(exclusive((folder := RunFolder(path)).path))
            else:
                folder = RunFolder(stack.enter_context(TemporaryDirectory(prefix="stepladder-")), writable=False)
            self.update_copies(folder)
            yield folder

    def update_copies(self, folder: RunFolder) -> None:
        """Give every worker's folder what that of rank zero holds now."""
        if self.size > 1:
            message = [folder.contents() if self.is_rank_zero else {}]
            with _talking():
                distributed.broadcast_object_list(message, 0)
            if not self.is_rank_zero:
                folder.receive(message[0])

    def total(self, values: Tensor) -> Tensor:
        if self.size > 1:
            with _talking():
                distributed.all_reduce(values)
        return values

    def join(self, own: Tensor, count: int) -> Tensor:
        """All of `count` values, from each worker's `share` of them."""
        if self.size == 1:
            return own
        share = self.share(count)
        return self.total(nn.functional.pad(own, (share.start, count - share.stop)))

    def add_gradients(self, parameters: Sequence[Tensor]) -> None:
        """A parameter that no worker used keeps no gradient, so the optimiser skips it as it would alone."""
        if self.size == 1:
            return
        parts = [torch.zeros_like(one) if one.grad is None else one.grad for one in parameters]
        parts.append(parts[0].new_tensor([one.grad is not None for one in parameters]))
        flat = self.total(torch.cat([part.flatten() for part in parts]))
        *sums, used = flat.split([part.numel() for part in parts])
        for parameter, part, total, uses in zip(parameters, parts, sums, used.tolist(), strict=False):
            parameter.grad = part.copy_(total.view(part.shape)) if uses else None


ALONE = WorkerGroup()


@contextmanager
def join_workers(hardware: Hardware) -> Iterator[WorkerGroup]:
    """Join the other workers for one run. A process group that the caller has made is used, and left as it is."""
    if not distributed.is_torchelastic_launched():
        yield ALONE
        return
    with ExitStack() as cleanup:
        if on_gpu := choose_device(hardware) == "cuda":
            if (place := distributed.get_node_local_rank()) >= (gpus := torch.cuda.device_count()):
                raise StepladderError(
                    f"Each worker needs a GPU, and this machine has {gpus}. Start fewer, or set hardware.device=cpu."
                )
            cleanup.enter_context(torch.cuda.device(place))
        if not distributed.is_initialized():
            store, rank, size = _rendezvous()
            # Each group has keys of its own, or it would read the addresses of the one before.
            store = distributed.PrefixStore(f"stepladder/{next(_GROUPS)}", store)  # type: ignore[attr-defined]
            distributed.init_process_group("nccl" if on_gpu else "gloo", store=store, rank=rank, world_size=size)
            cleanup.callback(distributed.destroy_process_group)
        yield WorkerGroup(distributed.get_rank(), distributed.get_world_size())


@cache
def _rendezvous() -> Any:
    """The store through which workers find each other, this worker's rank, and their number."""
    return next(rendezvous("env://"))


@contextmanager
def _talking() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise WorkerLost("Another worker has stopped. The same command resumes, on any number of workers.") from error
