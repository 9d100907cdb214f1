import pytest
import torch
from support import assert_same_weights, engine_for, gradients, predictions, random_episodes, write_omniglot
from torch.nn import functional

import stepladder
from curricula import Episodes, StepladderError
from domains.vision.models import Conv4, FeedForward, ResNet12
from learners import LocalMatching, ProtoNet, Supervised
from learners.functional.population import measure_population

SHAPE = (1, 24, 24)
LOCAL = Conv4(width=6, downsample="local")


def small(learner=None, norm="support", model=LOCAL):
    torch.manual_seed(0)
    episodes = random_episodes(SHAPE, shots=2)
    return engine_for(learner or LocalMatching(), model.build(SHAPE, 3).double(), episodes, norm), episodes


@pytest.mark.parametrize("model", [LOCAL, ResNet12(widths=(2, 2, 4, 4))], ids=["conv4", "resnet12"])
def test_the_logits_are_log_densities_of_local_features(model):
    engine, _ = small(LocalMatching(sharpness=7), "frozen", model)
    episodes = random_episodes((1, 32, 32), shots=2)
    support, query = (engine.model.body[:-1](side.inputs[0][1]).flatten(2).mT for side in episodes[:2])
    centre = support.mean((0, 1))
    expected = torch.zeros(6, 3, dtype=torch.float64)
    for row, positions in enumerate(query - centre):
        for label, known in enumerate((support - centre).reshape(3, -1, support.shape[-1])):
            cosines = functional.cosine_similarity(positions[:, None], known, dim=-1)
            expected[row, label] = (7 * cosines).exp().mean(1).log().mean()
    torch.testing.assert_close(predictions(engine, episodes)[1], expected)


@pytest.mark.parametrize("norm", ["support", "frozen", "population"])
@pytest.mark.parametrize("learner", [LocalMatching(), ProtoNet(), Supervised()], ids=lambda one: one.type_name)
def test_a_query_does_not_depend_on_the_other_queries(learner, norm):
    engine, episodes = small(learner, norm)
    engine.backward(episodes)
    fewer = episodes._replace(query=episodes.query.map(lambda tensor: tensor[:, :2]))
    torch.testing.assert_close(predictions(engine, episodes)[:, :2], predictions(engine, fewer))


def test_repeating_the_examples_of_one_class_changes_nothing():
    engine, (support, query, spec) = small()
    repeated = support.map(lambda tensor: tensor[:, [4, 0, 1, 2, 3, 0, 1, 5, 0, 1]])
    torch.testing.assert_close(*(predictions(engine, Episodes(side, query, spec)) for side in (support, repeated)))


def test_the_second_loss_adds_to_the_gradient_and_not_to_the_reported_loss():
    (plain, episodes), (joint, _) = (small(LocalMatching(classification_weight=weight)) for weight in (0, 1))
    torch.testing.assert_close(plain.backward(episodes), joint.backward(episodes))
    assert joint.learner.weight.grad.abs().min() > 0
    assert not torch.allclose(*(gradients(engine.model)["body.0.weight"] for engine in (plain, joint)))


def test_a_model_without_feature_maps_is_refused():
    engine, episodes = small(model=FeedForward(widths=(8,)))
    with pytest.raises(StepladderError, match="convolutional model"):
        engine.backward(episodes)


def test_population_statistics_are_those_of_the_given_inputs_and_training_ignores_them():
    (engine, episodes), (transductive, _) = small(norm="population"), small(norm="transductive")
    images = episodes.query.inputs[0].flatten(0, 1)
    measure_population(engine.network, [[3 * images]])
    measure_population(engine.network, [[images[:9]], [images[9:]]])
    torch.testing.assert_close(engine.model.body[1].running_mean, engine.model.body[0](images).mean((0, 2, 3)))
    torch.testing.assert_close(engine.backward(episodes), transductive.backward(episodes))


def test_a_run_goes_from_supervised_to_local_matching_and_is_tested_with_population_statistics(tmp_path):
    data = {"type": "omniglot", "path": str(write_omniglot(tmp_path / "data")), "split": [32, 8, 8], "augment": None}
    quick = [{"data": data}, "steps=6", "model.width=8", "episode.queries=2", "training_episode.ways=4"]
    quick += ["learner.classification_weight=0.5", "evaluation.also=null"]
    quick += ["evaluation.episodes=20", "evaluation.every=3", "optimizer.warmup=0"]
    stages = [{"name": "supervised", "learner": {"type": "supervised"}}, {"name": "matching"}]
    quick.append({"curriculum.learner.difficulty": {"type": "listed", "stages": stages}})
    result = stepladder.train("vision/omniglot-local", *quick, out=tmp_path / "a")
    assert result.protocol.norm == "population"
    assert result.metrics["accuracy"].mean > 0.5
    assert stepladder.evaluate(tmp_path / "a").metrics == result.metrics
    assert stepladder.load(tmp_path / "a").engine.model.body[1].running_mean.abs().min() > 0
    stepladder.train("vision/omniglot-local", *quick, "evaluation.every=2", out=tmp_path / "b")
    assert_same_weights(tmp_path / "a", tmp_path / "b")


def test_a_supervised_run_can_be_tested_by_local_matching_but_not_with_statistics_that_it_lacks(recipe, tmp_path):
    supervised = {"model": {"type": "conv4", "width": 4}, "learner": {"type": "supervised"}, "curriculum": None}
    stepladder.train(recipe, supervised, "steps=2", out=tmp_path)
    assert stepladder.evaluate(tmp_path, "learner.type=local_matching").metrics["accuracy"].mean > 0.5
    with pytest.raises(StepladderError, match="measured no such statistics"):
        stepladder.evaluate(tmp_path, "model.norm=population")
