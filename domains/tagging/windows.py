"""A text of any length as overlapping windows that an encoder can read."""

import re
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from curricula.randomness import Indices
from domains.text.tokens import PAD


class Windows(NamedTuple):
    tokens: Indices  # [windows, length]
    places: Indices  # [words, 2]: the window and position of its first token, chosen for context on both sides


def word_bounds(text: str) -> list[tuple[int, int]]:
    return [word.span() for word in re.finditer(r"\S+", text)]


def cut_into_windows(tokenizer: Tokenizer, length: int, text: str) -> Windows:
    encoding = tokenizer.encode(text)
    own = np.flatnonzero(np.array([sequence == 0 for sequence in encoding.sequence_ids]))
    first, last = (own[0], own[-1] + 1) if len(own) else (0, 0)
    before, body, after = encoding.ids[:first], encoding.ids[first:last] or [0], encoding.ids[last:]
    room = length - len(before) - len(after)
    overlap = room // 8
    starts = range(0, max(1, len(body) - overlap), room - overlap)
    tokens = np.full((len(starts), min(length, len(before) + len(body) + len(after))), PAD)
    for row, start in zip(tokens, starts, strict=True):
        window = before + body[start : start + room] + after
        row[: len(window)] = window

    # A word that yields no token borrows its neighbour's.
    ends = [end for _, end in encoding.offsets[first:last]]
    firsts = np.searchsorted(ends, [start for start, _ in word_bounds(text)], side="right").clip(max=len(body) - 1)
    chosen = ((firsts - overlap // 2) // starts.step).clip(0, len(starts) - 1)
    return Windows(tokens, np.stack([chosen, len(before) + firsts - chosen * starts.step], axis=1))
