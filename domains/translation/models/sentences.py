"""Sentences as words, each with its aligned vector and with the parts for which fine-tuning learns increments."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from curricula.randomness import Indices
from domains.ragged import Ragged
from domains.text.tokens import PAD
from domains.translation.model import Sentences
from domains.translation.models.alignment import Vectors


def parts_of(word: str, affixes: int) -> list[str]:
    """The word, and then its beginnings and endings. A hyphen marks those, since it is never part of a longer word."""
    return [word, *(part for size in range(1, affixes + 1) for part in (f"{word[:size]}-", f"-{word[-size:]}"))]


class WordSentences(Sentences):
    def __init__(
        self,
        sentences: Sequence[Sequence[str]],
        words: Sequence[str],
        queries: Vectors,
        nearest: Indices,
        most_own: int,
        affixes: int,
    ) -> None:
        self._queries, self._nearest, self._most_own = queries, nearest, most_own
        numbers = {word: number for number, word in enumerate(words)}
        self._sentences = Ragged([[numbers[word] for word in sentence] for sentence in sentences])
        self.lengths = self._sentences.sizes
        # The words come first, so each has the same number as a part.
        self._parts_of_word = np.array(
            [[numbers.setdefault(part, len(numbers)) for part in parts_of(word, affixes)] for word in words]
        )
        self._numbers, self._parts = numbers, list(numbers)

    def own_words(self, items: Indices) -> Sequence[str]:
        words = self._sentences.padded(items, PAD)
        distinct, counts = np.unique(self._parts_of_word[words[words != PAD]], return_counts=True)
        commonest = distinct[np.argsort(-counts, kind="stable")[: self._most_own]]
        return [self._parts[number] for number in commonest.tolist()]

    def inputs(self, items: Indices, known: Sequence[str]) -> tuple[Tensor, ...]:
        words = self._sentences.padded(items, PAD)
        rows = np.zeros(len(self._parts) + 1, np.int64)  # The last takes the known parts that these words lack.
        rows[[self._numbers.get(part, -1) for part in known]] = np.arange(1, len(known) + 1)
        inputs = words, self._queries[words], self._nearest[words], rows[self._parts_of_word[words]]
        return tuple(map(torch.from_numpy, inputs))
