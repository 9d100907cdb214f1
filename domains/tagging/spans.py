"""Between tags, one for each word, and the spans that they mark."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

OUTSIDE = "O"


class Span(NamedTuple):
    start: int
    stop: int
    kind: str


def spans_of(tags: Sequence[str]) -> list[Span]:
    """Reads IOB1 and IOB2 alike: a span starts at B, or at an I that continues none of its kind.

    >>> spans_of(["I-x", "I-x", "B-x", "O", "I-y"])
    [Span(start=0, stop=2, kind='x'), Span(start=2, stop=3, kind='x'), Span(start=4, stop=5, kind='y')]
    """
    spans: list[Span] = []
    for place, tag in enumerate(tags):
        mark, _, kind = tag.partition("-")
        if mark == "I" and spans and spans[-1][1:] == (place, kind):
            spans[-1] = spans[-1]._replace(stop=place + 1)
        elif tag != OUTSIDE:
            spans.append(Span(place, place + 1, kind))
    return spans


def tags_of(spans: Iterable[Span], words: int) -> tuple[str, ...]:
    """In IOB2."""
    tags = [OUTSIDE] * words
    for start, stop, kind in spans:
        tags[start:stop] = [f"B-{kind}"] + [f"I-{kind}"] * (stop - start - 1)
    return tuple(tags)


def overlapping(found: Sequence[Span], wanted: Sequence[Span]) -> int:
    """How many wanted spans share half their words or more with a found one, and that one half of its own."""
    unused = set(found)
    for span in wanted:
        for other in sorted(unused):
            shared = min(span.stop, other.stop) - max(span.start, other.start)
            if span.kind == other.kind and 2 * shared >= max(span.stop - span.start, other.stop - other.start):
                unused.remove(other)
                break
    return len(found) - len(unused)
