"""The peak memory of training on miniImageNet, beside learn2learn's: `python benchmarks/memory.py`. Needs Linux.

Each contender has a new process. The figure is its peak resident size over three steps, compilation included.
"""

import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from steps import open_case, our_step, rival_step


def peak_megabytes(case: str, contender: str) -> float:
    step = our_step(open_case(case)) if contender == "Stepladder" else rival_step(case, contender)
    for _ in range(3):
        step()
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    print("| Case | learn2learn, MB | Stepladder, MB | Ratio |\n|---|---|---|---|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for case in ("mini-k1", "mini-k5"):
            theirs, ours = pool.map(peak_megabytes, [case] * 2, ["learn2learn", "Stepladder"])
            print(f"| {case} | {theirs:,.0f} | {ours:,.0f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
