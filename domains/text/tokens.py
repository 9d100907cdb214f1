"""From texts to padded rows of token numbers."""

from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from curricula import Settings
from domains.ragged import Ragged

PAD = -1
_BLOCK = 4096


class Tokens(Settings):
    tokenizer: str
    """As the `tokenizers` library saves it."""
    length: int
    """The most tokens that the network reads at once."""

    @cached_property
    def uncut(self) -> Tokenizer:
        tokenizer = Tokenizer.from_str(self.tokenizer)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    @cached_property
    def cutting(self) -> Tokenizer:
        tokenizer = deepcopy(self.uncut)
        tokenizer.enable_truncation(self.length)
        return tokenizer

    def encode(self, texts: Sequence[str]) -> tuple[Ragged, int]:
        """Each text's tokens, and how many texts were cut. A text with no token gets token 0."""
        blocks = (list(texts[start : start + _BLOCK]) for start in range(0, len(texts), _BLOCK))
        rows, cut = [], 0
        for encoding in chain.from_iterable(map(self.cutting.encode_batch_fast, blocks)):
            rows.append(np.array(encoding.ids or [0]))
            cut += bool(encoding.overflowing)
        return Ragged(rows), cut

    def tensor(self, texts: Sequence[str]) -> Tensor:
        return torch.from_numpy(self.encode(texts)[0].padded(np.arange(len(texts)), PAD))

    def notes(self, cut: int, split: str) -> list[str]:
        return [f"{cut:,} {split} texts are cut to {self.length} tokens (model.length)."] if cut else []
