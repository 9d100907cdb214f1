"""Compiles a run's later shapes of step in a second process, on time that the processor would leave idle.

That process only fills PyTorch's cache, so the run has the same weights whether it succeeds, fails or comes late.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from stepladder.artifacts.records import Execution
from stepladder.config import registry
from stepladder.config.loading import load_recipe
from stepladder.training.experiment import Experiment
from stepladder.training.runtime.execution import apply_execution, step_shapes
from stepladder.training.runtime.hardware import torch_settings


@contextmanager
def compiling_ahead(experiment: Experiment, execution: Execution, step: int) -> Iterator[None]:
    """Within this context, the shapes that follow that of this step are being compiled."""
    recipe = experiment.recipe
    has_room = execution.device == "cpu" and execution.threads > 1 and execution.workers == 1
    loadable = all(map(registry.is_loadable, recipe.components()))
    later = list(step_shapes(experiment, since=step))[1:] if has_room and loadable and execution.parallel_passes else []
    if not (names := [name for name in later if name in execution.parallel_passes]):
        yield
        return
    job = [list(map(str, registry.PLUGIN_FILES)), recipe.tree(), execution.model_dump(), names]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-P", "-m", __name__], **pipes) as helper:  # type: ignore[call-overload]
        try:
            if hasattr(os, "setpriority"):
                os.setpriority(os.PRIO_PROCESS, helper.pid, 19)
            with helper.stdin as sending:
                sending.write(json.dumps(job).encode())
            yield
        finally:
            helper.kill()


def compile_shapes(experiment: Experiment, execution: Execution, names: list[str]) -> None:
    """Take a step of each of these shapes, on an engine that is then thrown away."""
    engine, shapes = experiment.build_engine(), step_shapes(experiment)
    apply_execution(execution, engine)
    with torch_settings(execution.threads, execution.device):
        for spec, _, progress, _ in map(shapes.__getitem__, names):
            engine.backward(experiment.episodes(experiment.training_draw(spec)), progress)


if __name__ == "__main__":
    plugins, tree, planned, wanted = json.load(sys.stdin)
    registry.load_plugins(plugins)
    compile_shapes(Experiment(load_recipe(tree)), Execution(**planned), wanted)
