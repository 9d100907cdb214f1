import errno
import json
import os
import random
import re
import shutil
import signal
import subprocess

import numpy as np
import psutil
import pytest
import torch
from PIL import Image
from support import COMMAND, assert_same_weights, snapshot, start, wait_for
from torch import nn

import stepladder
from domains import Model
from learners.engine.compiler import can_compile
from stepladder.artifacts.run_folder import RunFolder
from stepladder.training.experiment import Experiment
from stepladder.training.runtime.ahead import compiling_ahead
from stepladder.training.runtime.execution import apply_execution, plan_execution
from stepladder.training.runtime.hardware import torch_settings
from stepladder.training.trainer import Trainer

TWO_AXES = (
    "curriculum.support.pacing={type: plateau, window: 2, patience: 1, tolerance: 0.5}",
    "curriculum.ways={difficulty: {type: ways}, pacing: {type: uniform}}",
)
SIZES_AND_LOSSES = (
    "data.size=20",
    "model={type: conv4, width: 4}",
    "curriculum.size.difficulty={type: resolution, sizes: [16, 20]}",
    "curriculum.items={difficulty: {type: own_loss, first: 0.75, count: 2}, refresh: 7}",
)


@pytest.fixture(scope="module")
def run(recipe, tmp_path_factory):
    stepladder.train(recipe, out=(folder := tmp_path_factory.mktemp("run")))
    return folder


def test_a_run_folder_keeps_the_public_contract(run):
    assert {"recipe.yaml", "log.jsonl", "best.safetensors", "last.safetensors", "report.html"} <= {
        p.name for p in run.iterdir()
    }
    result = json.loads((run / "result.json").read_text())
    assert (result["format"], result["steps"], result["examples_seen"]) == (2, 12, 504)
    assert set(result["metrics"]["accuracy"]) == {"mean", "ci95", "n"}
    assert (result["metrics"]["accuracy"]["n"], result["protocol"]["split"], result["protocol"]["norm"]) == (
        20,
        "test",
        "support",
    )
    assert result["train_seconds"] > 0
    assert torch.__version__.startswith(result["versions"]["torch"])
    assert [record.levels["support"] for record in RunFolder(run).log()] == [
        {"3-shot": 3, "2-shot": 1},
        {"2-shot": 2, "1-shot": 2},
        {"1-shot": 4},
    ]
    report = (run / "report.html").read_text()
    assert report.count("<svg") == 2
    assert "data:image/png" in report


def test_the_best_checkpoint_is_the_one_tested(recipe, tmp_path):
    result = stepladder.train(recipe, "evaluation={every: 1, split: val}", "optimizer.lr=0.3", out=tmp_path)
    scores = [record.val["accuracy"].mean for record in RunFolder(tmp_path).log()]
    assert result.metrics["accuracy"].mean == max(scores) > scores[-1]
    assert result.best_step == 1 + scores.index(max(scores))
    assert "test" not in result.data_fingerprint


class Dropping(Model, name="test_dropping"):
    def build(self, shape, outputs):
        first, second = nn.Linear(16, 16), nn.Linear(16, 16)
        second.weight = first.weight
        return nn.Sequential(nn.Flatten(), nn.Linear(256, 16), first, nn.Dropout(), second, nn.Linear(16, outputs))


def interrupt_after(monkeypatch, *steps):
    step = Trainer.step

    def interrupted_step(trainer):
        step(trainer)
        if trainer.progress.step in steps:
            raise KeyboardInterrupt

    monkeypatch.setattr(Trainer, "step", interrupted_step)


SETUPS = {
    "plain": (),
    "two axes, one adaptive": TWO_AXES,
    "learning progress": ("curriculum.support.pacing={type: learning_progress, window: 1}",),
    "dropout and tied weights": ("model.type=test_dropping", "optimizer={type: sgd, momentum: 0.9, schedule: cosine}"),
    "muon": ("optimizer.type=muon", "model={type: conv4, width: [2, 4, 4, 8], last_relu: false}"),
    "averaged": ("optimizer.average=0.8",),
    "weighting": ("weighting={type: uniform_difficulty, warmup: 2}", "learner.type=maml_plus_plus"),
}


@pytest.mark.parametrize("overrides", SETUPS.values(), ids=SETUPS)
def test_neither_validation_nor_interruption_changes_the_weights(recipe, tmp_path, monkeypatch, overrides):
    stepladder.train(recipe, *overrides, "evaluation.every=100", out=tmp_path / "rarely")
    interrupt_after(monkeypatch, 1, 3, 4, 5, 9)
    for attempt in range(5):
        torch.manual_seed(attempt)
        with pytest.raises(KeyboardInterrupt):
            stepladder.train(recipe, *overrides, "evaluation.every=2", out=tmp_path / "often")
    stepladder.train(recipe, *overrides, "evaluation.every=2", out=tmp_path / "often")
    assert_same_weights(tmp_path / "rarely", tmp_path / "often")
    log = RunFolder(tmp_path / "often").log()
    assert [record.step for record in log] == [2, 4, 6, 8, 10, 12]
    assert len({level for record in log for level in record.levels["support"]}) == 3


def test_the_average_is_what_is_tested_and_training_does_not_feel_it(recipe, tmp_path):
    def weight(name, checkpoint, *overrides):
        stepladder.train(recipe, "curriculum=null", *overrides, out=tmp_path / name)
        return next(tensor for tensor in RunFolder(tmp_path / name).load(checkpoint)[0].values() if tensor.ndim == 2)

    start, first, second = (weight(str(steps), "best", f"steps={steps}") for steps in range(3))
    averaged = "steps=2", "optimizer.average=0.5"
    torch.testing.assert_close(weight("averaged", "best", *averaged), start / 4 + first / 4 + second / 2)
    plain, beside = (RunFolder(tmp_path / name).load("last")[0] for name in ("2", "averaged"))
    assert all(torch.equal(plain[name], beside[name]) for name in plain)


def test_the_seed_and_the_weighting_matter(recipe, run, tmp_path):
    for name, override in [("seed", "seed=1"), ("weighting", "weighting={type: uniform_difficulty, warmup: 2}")]:
        stepladder.train(recipe, override, out=tmp_path / name)
        with pytest.raises(AssertionError):
            assert_same_weights(run, tmp_path / name)


def test_signals_and_a_second_process(recipe, tmp_path, cli):
    arguments = "train", recipe, *TWO_AXES, *SIZES_AND_LOSSES, "steps=120", "evaluation.every=10", "--out"
    cli(*arguments, tmp_path / "whole")
    broken = RunFolder(tmp_path / "broken")
    for number, status in [(signal.SIGINT, 130), (signal.SIGKILL, -9), (signal.SIGTERM, 130)]:
        before = len(broken.log()) if broken.has("last") else 0
        process = start(*arguments, broken.path)
        wait_for(lambda before=before: broken.has("last") and len(broken.log()) > before, process)
        process.send_signal(signal.SIGSTOP)
        assert "Another process" in cli(*arguments, broken.path, status=2).err
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == status
    assert "Resuming" in cli(*arguments, broken.path).err
    for checkpoint in ("last", "best"):
        assert_same_weights(tmp_path / "whole", broken.path, checkpoint)
    assert [(r.step, r.flops, r.loss, r.val) for r in broken.log()] == [
        (r.step, r.flops, r.loss, r.val) for r in RunFolder(tmp_path / "whole").log()
    ]


def test_a_finished_run_is_not_repeated_and_a_changed_recipe_is_refused(recipe, run, cli):
    before = snapshot(run)
    assert "batch norm: support" in cli("train", recipe, "--out", run).out
    assert (
        "optimizer.lr was 0.01, and is now 0.02"
        in cli("train", recipe, "optimizer.lr=0.02", "--out", run, status=2).err
    )
    assert snapshot(run) == before


def test_changed_data_is_refused_but_touched_data_is_not(recipe, toy_omniglot, tmp_path, cli):
    data = shutil.copytree(toy_omniglot, tmp_path / "data")
    command = "train", recipe, f"data.path={data}", "--out", tmp_path / "run"
    cli(*command)
    before, image = snapshot(tmp_path / "run"), next(data.rglob("*.png"))
    image.touch()
    cli(*command)
    Image.new("L", (16, 16)).save(image)
    assert "data has changed" in cli(*command, status=2).err
    assert snapshot(tmp_path / "run") == before


def test_other_files_are_not_overwritten(recipe, tmp_path, cli):
    (tmp_path / "report.html").write_text("mine")
    assert "is not a run" in cli("train", recipe, "--out", tmp_path, status=2).err
    assert "as a folder" in cli("train", recipe, "--out", tmp_path / "report.html", status=2).err
    assert "not a run folder" in cli("evaluate", tmp_path, status=2).err
    assert (tmp_path / "report.html").read_text() == "mine"
    (tmp_path / "report.html").unlink()
    mine = shutil.copy(recipe, tmp_path / "recipe.yaml")
    assert "holds recipe.yaml" in cli("train", mine, "--out", tmp_path, status=2).err


def test_a_non_finite_loss_keeps_the_last_good_checkpoint(recipe, tmp_path, cli):
    diverging = "optimizer={type: sgd, lr: 1e12}", "model.norm=frozen", "evaluation.every=1"
    assert "non-finite" in cli("train", recipe, *diverging, "--out", tmp_path, status=2).err
    tensors, progress = RunFolder(tmp_path).load("last")
    assert progress.step >= 1
    assert all(tensor.isfinite().all() for tensor in tensors.values())


def test_a_full_disk_keeps_the_last_good_checkpoint(recipe, run, tmp_path, cli, monkeypatch):
    def fsync(descriptor):
        if RunFolder(tmp_path).has("last") and (tmp_path / ".last.safetensors.partial").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert "No space left" in cli("train", recipe, "--out", tmp_path, status=2).err
    assert RunFolder(tmp_path).load("last")[1].step == 4
    assert not list(tmp_path.glob("*.partial"))
    cli("train", recipe, "--out", tmp_path)
    assert_same_weights(run, tmp_path)
    assert_same_weights(run, tmp_path, "best")


def test_evaluate_repeats_the_score_or_changes_the_protocol_and_leaves_the_run_alone(run, cli):
    before = snapshot(run)
    assert stepladder.evaluate(run).metrics == RunFolder(run).result().metrics
    other = json.loads(cli("evaluate", run, "episode={ways: 2, shots: 4}", "model.norm=transductive", "--json").out)
    assert other["protocol"]["episode"] == {"ways": 2, "shots": 4, "queries": 1}
    assert other["protocol"]["norm"] == "transductive"
    assert snapshot(run) == before


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.split_seed=1", "would leak"),
        ("episode.ways=4", "head has 3 outputs"),
        ("data.size=20", "do not fit"),
        ("evaluation.val_episodes=5", "acts only in training"),
        ("hardware.precision=bfloat16", "acts only in training"),
        ("episode.oversample=true", "acts only in training"),
        ("steps=5", "a trained run takes only"),
    ],
)
def test_evaluate_refuses_what_would_be_wrong(run, cli, override, message):
    assert message in cli("evaluate", run, override, status=2).err


def test_a_maml_run_meets_more_ways_through_a_prototype_head(run):
    assert stepladder.evaluate(run, "episode.ways=8", "learner.type=proto_maml").metrics["accuracy"].mean > 0.25


def test_a_run_of_a_later_format_says_so(run, tmp_path, cli):
    copy = shutil.copytree(run, tmp_path / "run")
    (copy / "run.json").write_text('{"format": 99}')
    assert "Upgrade" in cli("evaluate", copy, status=2).err


@pytest.mark.parametrize("learner", sorted(set(stepladder.list()["learner"]) - {"direct", "learn2learn"}))
def test_every_learner_trains_under_several_axes_and_reloads(recipe, tmp_path, learner):
    labels = "curriculum.labels.difficulty.type=label_granularity"
    model = "model={type: conv4, width: 8}"
    result = stepladder.train(recipe, f"learner.type={learner}", model, labels, *TWO_AXES, out=tmp_path)
    assert stepladder.evaluate(tmp_path).metrics == result.metrics
    if stepladder.load(tmp_path).experiment.recipe.learner.any_ways:
        assert stepladder.evaluate(tmp_path, "episode={ways: 8, shots: 3}").metrics["accuracy"].mean > 0.3


@pytest.mark.parametrize(
    "model",
    [
        "{type: resnet12, widths: [4, 4, 8, 8]}",
        "{type: torchvision, name: resnet18}",
        "{type: torchvision, name: mobilenet_v3_small}",
        "{type: huggingface, name: FOLDER}",
    ],
)
def test_backbones_train_and_reload(recipe, tmp_path, model):
    if "FOLDER" in model:
        transformers = pytest.importorskip("transformers")
        sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
        transformers.ViTModel(transformers.ViTConfig(image_size=32, patch_size=8, **sizes)).save_pretrained(
            tmp_path / "vit"
        )
        transformers.ViTImageProcessor().save_pretrained(tmp_path / "vit")
    quick = "steps=1", "tasks_per_step=1", "data.size=32", "evaluation.episodes=2", "learner.inner_lr=0.001"
    result = stepladder.train(recipe, f"model={model.replace('FOLDER', str(tmp_path / 'vit'))}", *quick, out=tmp_path)
    assert stepladder.evaluate(tmp_path).metrics == result.metrics


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU needs no compiler")
def test_without_a_compiler_the_run_is_uncompiled(recipe, run, tmp_path):
    command = [*COMMAND, "train", recipe, "hardware.compile=true", "--out", tmp_path]
    done = subprocess.run(command, env=os.environ | {"CXX": "no-such-compiler"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "uncompiled" in done.stderr
    assert_same_weights(run, tmp_path)


def test_a_compiled_run_resumes_exactly_and_agrees_with_an_uncompiled_one(recipe, tmp_path, monkeypatch):
    if not can_compile():
        pytest.skip("needs a C++ compiler")
    small = "curriculum=null", "model.widths=[16]"
    assert stepladder.train(recipe, *small, "hardware.compile=true", out=tmp_path / "whole").execution.parallel_passes
    stepladder.train(recipe, *small, out=tmp_path / "uncompiled")
    torch.testing.assert_close(
        *(RunFolder(tmp_path / name).load("last")[0] for name in ("whole", "uncompiled")), rtol=0, atol=1e-4
    )
    interrupt_after(monkeypatch, 5)
    with pytest.raises(KeyboardInterrupt):
        stepladder.train(recipe, *small, "hardware.compile=true", out=tmp_path / "broken")
    stepladder.train(recipe, *small, "hardware.compile=true", out=tmp_path / "broken")
    assert_same_weights(tmp_path / "whole", tmp_path / "broken")


@pytest.mark.skipif(torch.cuda.is_available() or not can_compile(), reason="only a CPU's steps need the compiler")
def test_a_second_process_compiles_the_next_level(recipe, tmp_path, monkeypatch):
    settings = {"model.widths": [7], "learner.type": "protonet", "hardware": {"compile": True, "threads": 2}}
    experiment = Experiment(stepladder.load_recipe(recipe, settings, "curriculum.support.difficulty.multiplier=2"))
    engine, others = experiment.build_engine(), set(psutil.Process().children())
    apply_execution(execution := plan_execution(experiment, engine), engine)
    with compiling_ahead(experiment, execution, step=experiment.recipe.steps - 1):
        assert set(psutil.Process().children()) == others  # No level is left.
    monkeypatch.setattr(os, "setpriority", lambda *_: None, raising=False)  # Other tests leave no idle time.
    with compiling_ahead(experiment, execution, step=0):
        (helper,) = set(psutil.Process().children()) - others
        assert helper.wait(200) == 0
    monkeypatch.setattr("torch._inductor.graph.GraphLowering.run", lambda *_: pytest.fail("It was not cached."))
    with torch_settings(execution.threads, "cpu"):
        assert engine.backward(experiment.episodes(experiment.training_draw(experiment.target))).isfinite().all()


def test_a_short_run_is_not_compiled(run):
    assert RunFolder(run).result().execution.parallel_passes == {}


def test_tensorboard_gets_the_log(recipe, tmp_path):
    accumulator = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    stepladder.train(recipe, "tensorboard=true", out=tmp_path)
    events = accumulator.EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("train/loss")
    assert [event.value for event in events] == pytest.approx([record.loss for record in RunFolder(tmp_path).log()])


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("model", ["ffn", "conv4"])
def test_cuda_is_used_when_present(recipe, tmp_path, model):
    assert (
        stepladder.train(recipe, "hardware.device=auto", f"model.type={model}", out=tmp_path).execution.device == "cuda"
    )


def test_the_papers_recipe_learns_real_omniglot(real_data, tmp_path):
    real_data("omniglot")
    result = stepladder.train("vision/omniglot-ffn", "steps=300", out=tmp_path)
    assert result.protocol.norm == "transductive"
    assert 0.7 < result.metrics["accuracy"].mean < 0.9


def test_a_transductive_score_follows_the_independent_one_everywhere(recipe, tmp_path, cli):
    out, err = vars(cli("train", recipe, "model.norm=transductive", "--out", tmp_path)).values()
    folder = RunFolder(tmp_path)
    result, report = folder.result(), (tmp_path / "report.html").read_text()
    assert (result.metric, result.leading_metric) == ("accuracy", "accuracy_independent")
    assert list(result.metrics) == list(folder.scores()) == ["accuracy_independent", "accuracy"]
    assert result.metrics["accuracy_independent"] != result.metrics["accuracy"]
    assert stepladder.evaluate(tmp_path, "model.norm=support").metrics == {
        "accuracy": result.metrics["accuracy_independent"]
    }
    assert result.best_step == max(folder.log(), key=lambda entry: entry.val["accuracy"].mean).step
    first, second, *_, last = out.splitlines()
    assert re.fullmatch(r"accuracy_independent \S+ ± \S+ \(test, 3-way 1-shot, independent queries\)", first)
    assert re.fullmatch(r"accuracy \S+ ± \S+ \(test, 3-way 1-shot, transductive\)", second)
    assert "these 8 classes and their 64 items" in last
    assert re.search(r"val accuracy_independent \S+ transductive accuracy \S+ \(3-way 1-shot\)", err)
    assert report.index("3-way 1-shot, independent queries") < report.index("3-way 1-shot, transductive")


def test_calls_from_python_leave_the_process_alone(recipe, tmp_path):
    def state():
        seeds = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return seeds, handlers, torch.get_num_threads(), torch.backends.cudnn.deterministic

    before = state()
    settings = "model.type=test_dropping", "curriculum=null", f"hardware.threads={torch.get_num_threads() + 1}"
    for steps in (1, 2):
        stepladder.train(recipe, *settings, f"steps={steps}", out=tmp_path)
    stepladder.evaluate(tmp_path)
    stepladder.load(tmp_path)
    assert state() == before


def test_a_step_that_cannot_fit_in_memory_is_refused_before_it_is_made(recipe, tmp_path, cli):
    large = "tasks_per_step=4096", "data.size=128"
    assert "would take 4.5 GiB" in cli("train", recipe, *large, "--out", tmp_path, status=2).err
