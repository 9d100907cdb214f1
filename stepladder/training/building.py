"""Opens a recipe's data, and builds its model."""

from collections.abc import Mapping

import torch
from torch import Tensor

from curricula import Episodes, StepladderError
from curricula.randomness import key
from domains import Codec, Domain
from domains.capabilities import DependsOnModel
from domains.few_shot.backbone import BackboneModel
from learners import Engine, Learner, Network
from stepladder.artifacts.records import HeadShapes
from stepladder.config.recipe import Recipe
from stepladder.training.runtime.hardware import choose_device


def open_domain(recipe: Recipe, codec: Codec | None = None) -> Domain:
    """Open a recipe's data for its model and device. A trained run passes the codec that it saved."""
    domain = recipe.data.open(recipe.episode)
    if domain.episodic != recipe.learner.episodic:
        raise StepladderError(f"learner.type: {misfit(recipe, domain)}")
    domain.device, domain.keeps_published_weights = choose_device(recipe.hardware), not recipe.start_from
    if isinstance(domain, DependsOnModel):
        domain.bind(recipe.model, codec)
    return domain


def misfit(recipe: Recipe, domain: Domain) -> str:
    """Why the data refuses a learner of the other kind."""
    reason = "comes in episodes, and direct cannot adapt to them." if domain.episodic else "needs direct."
    return f"{recipe.data.type_name} data {reason}"


def build_engine(
    recipe: Recipe,
    domain: Domain,
    head_shapes: HeadShapes,
    example: Episodes[Tensor] | None,
    stages: Mapping[str, Learner] | None = None,
) -> Engine:
    """A model with its initial weights under the recipe's learner. Data with episodes needs one as an `example`."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(key(recipe.seed, "initial weights"))
        model = domain.build_model(recipe.model, head_shapes.specs()).to(domain.device)
        network = Network(model, example.support.inputs if example else None, recipe.model.norm)
        engine = Engine(recipe.learner, network, domain.loss, head_shapes.class_count, stages).to(domain.device)
    if isinstance(recipe.model, BackboneModel) and recipe.model.is_downloadable() and not recipe.start_from:
        engine.published = frozenset(f"model.{name}" for name in network.parameters.keys() - set(network.trainable))
    engine.seed = recipe.seed
    engine.memory = recipe.hardware.memory and recipe.hardware.memory * 2**30
    engine.in_bfloat16 = recipe.hardware.precision == "bfloat16"
    return engine
