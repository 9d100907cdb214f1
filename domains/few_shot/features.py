"""The features of held-out items, computed once for an evaluation that shows each item many times."""

from collections.abc import Callable
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from curricula.randomness import Indices


class RememberedFeatures:
    """Gives the features [..., width] of numbered rows [...]. `encode` is asked for each row once, in batches."""

    def __init__(self, encode: Callable[[Indices], Tensor], batch: int) -> None:
        self._encode, self._batch, self._known = encode, batch, dict[int, Tensor]()

    def __getitem__(self, rows: Indices) -> Tensor:
        wanted = rows.ravel().tolist()
        for batch in batched(sorted(set(wanted) - self._known.keys()), self._batch):
            self._known.update(zip(batch, self._encode(np.array(batch)), strict=True))
        return torch.unflatten(torch.stack([self._known[row] for row in wanted]), 0, rows.shape)
