"""Jobs on a Ray cluster. A job whose worker dies starts again on another.

A worker that can see the run's folder trains in it. Any other trains in a copy, and sends that back.
"""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any

from curricula import StepladderError
from curricula.extras import require
from stepladder.artifacts.run_folder import RunFolder
from stepladder.comparison.launch.worker import Job, Outcome, run_job_in_own_process

_RETRIES = 3


def on_cluster(jobs: Mapping[Path, Job], address: str, most: int | None) -> Iterator[Outcome]:
    """Run the jobs, `most` at a time or as many as fit, and yield each one's outcome as it ends."""
    require("ray")
    import ray

    with ExitStack() as stack:
        if not ray.is_initialized():
            try:
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
            except (ConnectionError, ValueError) as error:
                raise StepladderError(f"--ray: cannot reach a cluster at {address}: {error}") from None
            stack.callback(ray.shutdown)  # which also ends the jobs under way
        remote = ray.remote(
            num_cpus=1,
            num_gpus=min(1, ray.cluster_resources().get("GPU", 0)),
            max_retries=_RETRIES,
            max_calls=1,  # a fresh process has no plug-in or setting of an earlier job
            runtime_env={"env_vars": forwarded_variables()},
        )(_run_anywhere)
        (out := Path(os.path.commonpath([path.absolute().parent for path in jobs]))).mkdir(parents=True, exist_ok=True)
        marker = stack.enter_context(NamedTemporaryFile(prefix=".shared-", dir=out))
        waiting, running = list(jobs), dict[Any, Path]()
        while waiting or running:
            while waiting and len(running) < (most or len(jobs)):
                path = waiting.pop(0)
                running[remote.remote(jobs[path], marker.name, RunFolder(path).contents())] = path
            (done,), _ = ray.wait(list(running))
            path = running.pop(done)
            try:
                cause, copy = ray.get(done)
            except ray.exceptions.RayError as error:
                cause, copy = " ".join(str(error).split()), {}
            if copy:
                RunFolder(path).receive(copy)
            yield path, cause


def _run_anywhere(job: Job, marker: str, contents: Mapping[str, bytes]) -> tuple[str | None, dict[str, bytes]]:
    """The cause of any failure and, if this machine cannot see the `marker` above the runs, the run's files."""
    if os.path.exists(marker):  # noqa: PTH110, as Python 3.12's `Path.exists` raises on a folder that may not be read
        return run_job_in_own_process(job), {}
    with TemporaryDirectory(prefix="stepladder-") as scratch:
        (folder := RunFolder(scratch)).receive(contents)
        return run_job_in_own_process(job._replace(out=scratch)), folder.contents()


def forwarded_variables() -> dict[str, str]:
    """Stepladder's environment variables, and Hugging Face's, such as its token, but not its local folders."""
    return {
        name: value
        for name, value in os.environ.items()
        if name.startswith("STEPLADDER_")
        or (name.startswith(("HF_", "HUGGING_FACE_HUB_")) and not name.endswith(("_HOME", "_CACHE", "_PATH")))
    }
