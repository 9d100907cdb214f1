"""How long training waits for the compiler, with a cold cache: `python benchmarks/compiling.py RECIPE [OVERRIDE...]`.

First the shapes are compiled in turn, as they would be with no second process. Then the recipe really trains, until its
last shape is ready. Each side has a new process and an empty cache. Needs the real data.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from tempfile import TemporaryDirectory
from time import perf_counter
from unittest.mock import patch

import stepladder
from learners.engine import compiled
from learners.engine.compiler import compile_function
from stepladder.training.experiment import Experiment
from stepladder.training.runtime.ahead import compile_shapes
from stepladder.training.runtime.execution import plan_execution


def waits(ahead: bool, arguments: list[str]) -> list[float]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{scratch}/cache"
        stepladder.keep_freed_memory()
        experiment, seconds = Experiment(stepladder.load_recipe(*arguments)), []
        execution = plan_execution(experiment, experiment.build_engine())

        def timed(*given: object) -> object:
            began, function = perf_counter(), compile_function(*given)
            seconds.append(perf_counter() - began)
            if len(seconds) == len(execution.parallel_passes):
                raise KeyboardInterrupt
            return function

        with patch.object(compiled, "compile_function", timed), suppress(KeyboardInterrupt):
            if ahead:
                stepladder.train(*arguments, out=f"{scratch}/run")
            else:
                compile_shapes(experiment, execution, list(execution.parallel_passes))
        return seconds


if __name__ == "__main__":
    print("| Compiled | Seconds for each shape | In all |\n|---|---|---|")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for title, ahead in {"In turn": False, "Ahead": True}.items():
            found = pool.submit(waits, ahead, sys.argv[1:]).result()
            print(f"| {title} | {', '.join(f'{each:.0f}' for each in found)} | {sum(found):.0f} |", flush=True)
