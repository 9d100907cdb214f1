"""Times whole training steps beside learn2learn, higher and a plain vmap loop: `python benchmarks/steps.py [CASE...]`.

Stepladder's step includes scheduling, sampling, rotation and the optimiser. All train the same network in float32.
The rivals have a process of their own, where the settings that Stepladder makes for its process do not reach them.
The share of the peak is the step's products and convolutions, against a large matrix product. Needs the real data.
"""

import argparse
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache, partial
from multiprocessing import get_context
from statistics import median

import torch
import user_models  # noqa: F401
from peers import Peers, Step
from timing import milliseconds, wait_for_gpu
from torch.nn.attention import SDPBackend, sdpa_kernel

from stepladder import load_recipe
from stepladder.config.recipe import Hardware
from stepladder.training.experiment import Experiment
from stepladder.training.runtime.allocator import keep_freed_memory
from stepladder.training.runtime.execution import apply_execution, plan_execution
from stepladder.training.runtime.hardware import choose_device, torch_settings
from stepladder.training.trainer import Trainer

FFN, CNN, MINI = "vision/omniglot-ffn", "vision/omniglot-cnn", "vision/mini-imagenet-1shot"
FIVE_SHOT, FIVE_STEPS = "episode={shots: 5, queries: 5}", "learner={inner_steps: 5, inner_lr: 0.1}"
CASES = {
    "ffn-k1": [FFN],
    "ffn-k5": [FFN, FIVE_SHOT],
    "cnn-k1": [CNN],
    "cnn-k5": [CNN, FIVE_SHOT],
    "mini-k1": [MINI, "tasks_per_step=4"],
    "mini-k5": [MINI, "tasks_per_step=4", FIVE_SHOT],
    "ffn-k25": [FFN, "episode={shots: 25, queries: 25, oversample: true}"],
    "mini-k25": [MINI, "tasks_per_step=2", "episode={shots: 25, queries: 5}"],
    "ffn-20-way": [FFN, "episode.ways=20"],
    "cnn-20-way": [CNN, "tasks_per_step=8", "episode.ways=20"],
    "ffn-5-steps": [FFN, FIVE_STEPS],
    "ffn-meta-sgd": [FFN, "learner={type: meta_sgd}"],
    "cnn-fomaml-5-steps": [CNN, "tasks_per_step=8", "learner={type: fomaml, inner_steps: 5}"],
    "cnn-anil-5-steps": [CNN, "learner={type: anil}"],
    "resnet12": [CNN, "tasks_per_step=4", "model={type: resnet12, widths: [32, 64, 128, 256], norm: transductive}"],
    **{
        f"user-{body}": [FFN, "tasks_per_step=16", f"model={{type: user, body: {body}}}", "learner.inner_lr=0.05"]
        for body in ("mlp", "lenet", "transformer", "lstm")
    },
}
RATIOS = ["× learn2learn", "× fastest", "Uncompiled, × fastest", "% of peak"]
RIVALS, THREADS = ["learn2learn", "higher", "vmap"], torch.get_num_threads()


def open_case(case: str, *overrides: str) -> Experiment:
    return Experiment(load_recipe(*CASES[case], "curriculum=null", f"hardware.threads={THREADS}", *overrides))


def our_step(experiment: Experiment) -> Step:
    keep_freed_memory()  # as the command line does
    engine = experiment.build_engine()
    apply_execution(plan_execution(experiment, engine), engine)
    return Trainer(experiment, engine).step


@lru_cache(maxsize=len(RIVALS))
def rival_step(case: str, name: str) -> Step | None:
    return getattr(Peers(open_case(case)), name)()


def runs(case: str, name: str) -> bool:
    return rival_step(case, name) is not None


def run_rival(case: str, name: str) -> None:
    with sdpa_kernel(SDPBackend.MATH):  # the fused kernels have no second derivative
        rival_step(case, name)()
    wait_for_gpu()


def flops(experiment: Experiment) -> int:
    return experiment.build_engine().flops(experiment.episodes(experiment.training_draw(experiment.target)))


def one_run(cases: list[str], peak: float) -> Iterator[tuple[str, dict[str, float]]]:
    """Each case's row of the table. Every contender is built anew."""
    with ProcessPoolExecutor(1, get_context("spawn")) as apart:

        def elsewhere(case: str, name: str) -> None:
            apart.submit(run_rival, case, name).result()

        for case in cases:
            rivals = {
                name: partial(elsewhere, case, name) for name in RIVALS if apart.submit(runs, case, name).result()
            }
            eager = our_step(experiment := open_case(case, "hardware.compile=false"))
            row = milliseconds(rivals | {"Uncompiled": eager, "Stepladder": our_step(open_case(case))}, 2, 0.3)
            ours, fastest = row["Stepladder"], min(row[name] for name in rivals)
            ratios = row["learn2learn"] / ours, fastest / ours, fastest / row["Uncompiled"]
            yield case, row | dict(zip(RATIOS, [*ratios, 100 * flops(experiment) / ours / peak], strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"any of {', '.join(CASES)}")
    parser.add_argument("--runs", type=int, default=3, help="each figure is the median of so many runs")
    parser.add_argument("--bfloat16", action="store_true", help="time that beside float32 instead")
    arguments, square = parser.parse_args(), torch.rand(2048, 2048, device=open_case("ffn-k1").device)
    peak = 2 * 2048**3 / milliseconds({"": lambda: square @ square}, 3)[""]
    print(f"torch {torch.__version__}, {THREADS} threads, peak {peak / 1e6:.0f} GFLOP/s, milliseconds a step\n")
    if arguments.bfloat16:
        print("| Case | float32 | bfloat16 |\n|---|---|---|")
        for case in arguments.cases:
            steps = {name: our_step(open_case(case, f"hardware.precision={name}")) for name in ("float32", "bfloat16")}
            print("| {} | {:.1f} | {:.1f} |".format(case, *milliseconds(steps, 5).values()), flush=True)
        return
    columns, rows = [*RIVALS, "Uncompiled", "Stepladder", *RATIOS], {case: [] for case in arguments.cases}
    for _ in range(arguments.runs):
        for case, row in one_run(arguments.cases, peak):
            rows[case].append(row)
            print(case, *(f"{figure:.1f}" for figure in row.values()), file=sys.stderr, flush=True)
    print("| Case |", " | ".join(columns), "|\n" + "|---" * (1 + len(columns)) + "|")
    for case, found in rows.items():
        cells = (f"{median(row[name] for row in found):.1f}" if name in found[0] else "" for name in columns)
        print(f"| {case} | {' | '.join(cells)} |")


if __name__ == "__main__":
    with torch_settings(THREADS, choose_device(Hardware())):
        main()
