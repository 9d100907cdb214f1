"""One run on several workers through torchrun, and many runs on a Ray cluster."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from types import SimpleNamespace

import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from support import assert_same_weights, wait_for

import stepladder
from stepladder.artifacts.run_folder import RunFolder
from stepladder.training.experiment import Experiment
from stepladder.training.runtime.workers import WorkerGroup

# Under plain SGD, equal weights mean equal gradients at every step. Five tasks do not divide evenly.
UNEVEN = [
    "tasks_per_step=5",
    "optimizer={type: sgd, lr: 0.002}",
    "learner.inner_lr=0.02",
    "curriculum.support.pacing={type: plateau, window: 2, patience: 1}",
    "weighting={type: uniform_difficulty, warmup: 2}",
    "evaluation.episodes=21",
    "data.size=20",
    "model={type: conv4, width: 4}",
    "curriculum.size.difficulty={type: resolution, sizes: [16, 20]}",
    "curriculum.items={difficulty: {type: own_loss, first: 0.75, count: 2}, refresh: 2}",
    "curriculum.classes={difficulty: {type: confusable_classes, count: 2}, refresh: 3}",
]


@pytest.fixture(scope="module")
def recipe(recipe):
    """Two workers would need two GPUs."""
    (path := recipe.with_name("on-cpu.yaml")).write_text(f"extends: {recipe.name}\nhardware: {{device: cpu}}")
    return path


def torchrun(*arguments, workers=2):
    launcher = ["-m", "torch.distributed.run", f"--nproc-per-node={workers}", "--standalone", "--local-addr=127.0.0.1"]
    command = [sys.executable, *launcher, "-m", "stepladder", "train", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def assert_same_run(ours, theirs):
    torch.testing.assert_close(*(load_file(run / "last.safetensors") for run in (ours, theirs)), rtol=1e-4, atol=1e-6)
    logs = [RunFolder(run).log() for run in (ours, theirs)]
    counts = [[(line.examples, line.flops, line.levels) for line in log] for log in logs]
    assert counts[0] == counts[1]
    assert [line.loss for line in logs[0]] == pytest.approx([line.loss for line in logs[1]], rel=1e-4)
    assert RunFolder(ours).scores() == RunFolder(theirs).scores()


@given(st.integers(0, 100), st.integers(1, 9))
def test_shares_cover_everything_once_and_evenly(count, size):
    shares = [WorkerGroup(rank, size).share(count) for rank in range(size)]
    assert [slot for share in shares for slot in share] == list(range(count))
    assert len(shares[0]) == max(map(len, shares)) <= min(map(len, shares)) + 1


def test_two_workers_give_one_workers_run(recipe, tmp_path):
    process = torchrun(recipe, *UNEVEN, "--out", tmp_path / "two")
    stepladder.train(recipe, *UNEVEN, out=tmp_path / "one")
    out, err = process.communicate(timeout=200)
    assert process.returncode == 0, err
    assert out.count("accuracy") == 1
    assert RunFolder(tmp_path / "two").result().execution.workers == 2
    assert_same_run(tmp_path / "two", tmp_path / "one")


def test_a_dead_worker_stops_the_run_which_then_resumes_on_one(recipe, tmp_path):
    settings = ["steps=400", "optimizer={type: sgd, lr: 0.0001}", "evaluation.every=100"]
    process, folder = torchrun(recipe, *settings, "--out", tmp_path / "cut"), RunFolder(tmp_path / "cut")
    wait_for(lambda: folder.has("last"), process)
    next(child for child in psutil.Process(process.pid).children() if child.environ()["RANK"] == "1").kill()
    process.communicate(timeout=25)
    assert process.returncode != 0
    assert 100 <= folder.load("last")[1].step < 400

    assert stepladder.train(recipe, *settings, out=folder.path).execution.workers == 1
    stepladder.train(recipe, *settings, out=tmp_path / "whole")
    assert_same_run(folder.path, tmp_path / "whole")


def on_two_machines(recipe, folders, *arguments):
    """Each launcher has a working folder of its own, so the two see different files under the same relative paths."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = ["--nnodes=2", "--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]
    launchers = []
    for rank, folder in enumerate(folders):
        folder.mkdir(exist_ok=True)
        launcher = [sys.executable, "-m", "torch.distributed.run", *meeting, f"--node-rank={rank}"]
        command = [*launcher, "-m", "stepladder", "train", str(recipe), *arguments, "--out", "run"]
        launchers.append(subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
    return [(launcher.communicate(timeout=200)[0].decode(), launcher.returncode) for launcher in launchers]


def test_machines_with_no_shared_folder_extend_a_run(recipe, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    settings = ["curriculum=null", "optimizer={type: sgd, lr: 0.002, momentum: 0.9}", "evaluation.every=4"]
    stepladder.train(recipe, *settings, "steps=4", out=first / "run")
    for said, status in on_two_machines(recipe, [first, second], *settings, "steps=8"):
        assert status == 0, said
    assert not list(second.iterdir())
    stepladder.train(recipe, *settings, "steps=8", out=tmp_path / "whole")
    assert_same_run(first / "run", tmp_path / "whole")


def test_workers_with_different_data_are_refused(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(WorkerGroup, "gather", lambda _, own: [own, own | {"train": "other"}])
    with pytest.raises(stepladder.StepladderError, match="Workers 0 and 1 disagree on the train fingerprint"):
        stepladder.train(recipe, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_more_workers_than_tasks_are_refused(recipe):
    with pytest.raises(stepladder.StepladderError, match="5 workers need at least one task each"):
        Experiment(stepladder.load_recipe(recipe), workers=WorkerGroup(0, 5)).check()


@pytest.fixture
def cluster(monkeypatch):
    ray = pytest.importorskip("ray")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    limits = {"num_cpus": 2, "num_gpus": 0, "object_store_memory": 2**27}
    yield ray.init("local", include_dashboard=False, _node_ip_address="127.0.0.1", **limits).address_info["address"]
    ray.shutdown()


def test_a_comparison_on_ray_survives_a_killed_worker(recipe, cluster, tmp_path):
    settings, run = ["steps=600", "evaluation.every=100"], tmp_path / "ray" / "recipe" / "seed-0"
    with ThreadPoolExecutor() as pool:
        options = {"out": tmp_path / "ray", "seeds": 1, "against": ["baseline"], "ray": cluster}
        comparing = pool.submit(stepladder.compare, recipe, *settings, **options)
        wait_for(lambda: RunFolder(run).has("last") or comparing.done())
        (worker,) = [child for child in psutil.Process().children(recursive=True) if holds(child, run / ".lock")]
        os.kill(worker.pid, signal.SIGKILL)
        assert not RunFolder(run).finished
        assert not comparing.result().failures
    stepladder.train(recipe, *settings, out=tmp_path / "here")
    assert_same_weights(run, tmp_path / "here")


def test_a_ray_worker_that_cannot_see_the_folder_sends_its_run_back(recipe, cluster, tmp_path, monkeypatch):
    unseen = SimpleNamespace(name=str(tmp_path / "absent"))
    monkeypatch.setattr("stepladder.comparison.launch.cluster.NamedTemporaryFile", lambda **_: nullcontext(unseen))
    found = stepladder.compare(recipe, out=tmp_path / "ray", seeds=1, against=["baseline"], ray=cluster)
    assert not found.failures
    stepladder.train(recipe, out=tmp_path / "here")
    assert_same_weights(tmp_path / "ray" / "recipe" / "seed-0", tmp_path / "here")


def holds(process, path):
    try:
        return any(file.path == str(path) for file in process.open_files())
    except psutil.Error:
        return False


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_each_worker_takes_a_gpu_of_its_own(recipe, tmp_path):
    arguments, gpus = [recipe, *UNEVEN, "hardware.device=cuda"], torch.cuda.device_count()
    crowd = torchrun(*arguments, "--out", tmp_path / "crowd", workers=gpus + 1)
    assert "Each worker needs a GPU" in crowd.communicate()[1]
    torchrun(*arguments, "--out", tmp_path / "workers", workers=gpus).communicate()
    stepladder.train(*arguments, out=tmp_path / "alone")
    assert_same_run(tmp_path / "workers", tmp_path / "alone")
