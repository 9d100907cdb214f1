"""Times contenders side by side. They take turns, and each figure is the median over the turns."""

from collections.abc import Callable
from statistics import median
from time import perf_counter

import torch


def wait_for_gpu() -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def milliseconds(contenders: dict[str, Callable[[], object]], turns: int = 7, seconds: float = 0.4) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for step in contenders.values():
        step()  # compiles, or fills a cache
    for _ in range(turns):
        for name, step in contenders.items():
            began, count = perf_counter(), 0
            while perf_counter() - began < seconds:
                step()
                count += 1
            wait_for_gpu()
            times[name].append(1000 * (perf_counter() - began) / count)
    return {name: median(values) for name, values in times.items()}
