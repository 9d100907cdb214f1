"""Spares a network most of a batch's padding, without changing what the batch holds."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

_MOST_TOKENS = 4096  # in a group, which bounds the memory of a large batch
_WORTH_A_PASS = 192  # padded tokens that a further group has to save, on a CPU


def by_length(run: Callable[[Tensor], Tensor], padded: Tensor, lengths: Tensor) -> Tensor:
    """`run(padded)`, from groups of rows of similar length. Both sides are [rows, length, ...]."""
    lengths, order = lengths.cpu().sort(descending=True, stable=True)
    parts, start = [], 0
    while start < len(order):
        longest = max(1, int(lengths[start]))
        rest = lengths[start : start + max(1, _MOST_TOKENS // longest)]
        saved = (longest - rest) * torch.arange(len(rest), 0, -1)
        count = int(saved.argmax()) if saved.max() > _WORTH_A_PASS and not padded.is_cuda else len(rest)
        outputs = run(padded[order[start : start + count], :longest])
        parts.append(functional.pad(outputs, (0, 0, 0, padded.shape[1] - longest)))
        start += count
    return torch.cat(parts)[order.argsort()]
