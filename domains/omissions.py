"""Nothing is left out of the data without a count and a reason."""

from collections import Counter


class Omissions:
    def __init__(self) -> None:
        self.counts = Counter[str]()
        self._first: dict[str, str] = {}

    def add(self, reason: str, place: str, count: int = 1) -> None:
        """`reason` follows the count, as in "3 rows with no label"."""
        self.counts[reason] += count
        self._first.setdefault(reason, place)

    def notes(self) -> list[str]:
        return [
            f"Left out: {count:,} {reason} (first: {self._first[reason]})." for reason, count in self.counts.items()
        ]
