"""Linear layers on oneDNN's product, which these tests force on any processor."""

import pytest
import torch
from torch import nn
from torch.nn import functional

import stepladder
from learners import Route
from learners.engine.cost import shape_name
from learners.engine.onednn import onednn_linear, onednn_pays
from learners.torch_internals import watching_kernels
from stepladder.training.experiment import Experiment

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")


@pytest.mark.parametrize(
    ("features", "width", "pays"),
    [
        (["avx512_f", "sse4a"], 256, True),
        (["avx512_f", "sse4a"], 8, False),
        (["avx512_f"], 256, False),
        ([], 256, False),
    ],
)
def test_the_choice_follows_from_the_processor_and_the_model(monkeypatch, features, width, pays):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(features, True), raising=False)
    assert onednn_pays(nn.Sequential(nn.Linear(width, width))) == pays


@pytest.mark.parametrize("view", [lambda wide: wide[:, :160].contiguous(), lambda wide: wide[:, ::2]])
def test_two_derivatives_equal_those_of_the_default_product(view):
    torch.manual_seed(0)
    operands = [torch.randn(*shape, requires_grad=True) for shape in [(3, 50, 160), (130, 320), (130,)]]
    rows, weight, bias = operands

    def derivatives():
        loss = (functional.linear(rows, view(weight), bias) / 12).tanh().square().sum()
        first = torch.autograd.grad(loss, operands, create_graph=True)
        return *first, *torch.autograd.grad(sum(part.square().sum() for part in first), operands)

    kernels = []
    with watching_kernels(lambda name, *_: kernels.append(name)), onednn_linear(True):
        found = derivatives()
    assert "onednn_linear" in kernels
    assert not {"mm", "addmm"} & set(kernels)
    torch.testing.assert_close(found, derivatives(), rtol=1e-3, atol=1e-4)


def test_vmap_keeps_the_default_product():
    rows, weights = torch.randn(2, 200, 128), torch.randn(2, 128, 128)
    with onednn_linear(True):
        torch.testing.assert_close(torch.vmap(functional.linear)(rows, weights), rows @ weights.mT)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_meta_gradient_and_its_count_of_operations_stay_the_same(compiled):
    settings = {"model.widths": [256], "tasks_per_step": 32, "curriculum": None, "hardware.device": "cpu"}
    experiment = Experiment(stepladder.load_recipe("vision/glyphs", "model.type=ffn", settings))
    engine, episodes = experiment.build_engine(), experiment.episodes(experiment.training_draw(experiment.target))

    def outcome():
        engine.backward(episodes)
        return engine.flops(episodes), [parameter.grad for parameter in engine.meta_parameters]

    usual = outcome()
    engine.routes = {shape_name(episodes.spec, engine.method, engine.method): Route(64, compiled)}
    engine.on_onednn = True
    torch.testing.assert_close(outcome(), usual, rtol=1e-3, atol=1e-4)
