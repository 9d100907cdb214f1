"""Opens what a predictor is made from: a recipe's pretrained model, a finished run, or another predictor."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from curricula import StepladderError
from curricula.errors import suggest
from domains import Codec
from domains.few_shot.backbone import BackboneModel
from domains.few_shot.codec import FewShotCodec
from domains.tables import is_table_file
from learners import Engine, Learner, Network, ProtoNet, Ridge
from stepladder.artifacts.bundle import LearnerBlock, ModelBundle
from stepladder.artifacts.records import Calibration, HeadShapes
from stepladder.artifacts.run_folder import RunFolder
from stepladder.artifacts.tensors import load_weights, weights_of
from stepladder.config.loading import RecipeSource, load_recipe
from stepladder.config.overlays import Layer, Override, override_layer, validate
from stepladder.config.recipe import Recipe
from stepladder.config.registry import recipe_names
from stepladder.prediction.predictor import Predictor, is_predictor, restore_if_missing
from stepladder.training.history.published import best_weights

NO_INNER_LOOP = (Ridge, ProtoNet)
"""The learners that leave the network as it is, and build a head from its features."""

_COLUMNS = {"text": "column", "image": "column", "label": "label", "parent": "parent", "merge_labels": "merge_labels"}


@dataclass(frozen=True)
class Source:
    bundle: ModelBundle
    head_shapes: HeadShapes
    learner: Learner
    origin: Engine | Predictor
    """An engine holds the whole network. A predictor's has lost its head, and it knows its earlier examples."""
    calibration: Calibration = field(default_factory=Calibration)
    encoding: str | None = None
    is_recipe: bool = False


def open_source(source: RecipeSource, overrides: Sequence[Override]) -> Source:
    """A folder is a predictor or a run. Anything else is a recipe."""
    if isinstance(source, str | Path):
        restore_if_missing(folder := Path(source).expanduser())
        if is_predictor(folder):
            return _from_predictor(folder, overrides)
        if RunFolder(folder).started:
            return _from_run(RunFolder(folder), overrides)
        is_examples = is_table_file(folder) and folder.suffix != ".json"
        if str(source) not in (names := recipe_names()) and (is_examples or not folder.is_file()):
            raise StepladderError(
                f"{source} is not a run, a predictor or a recipe. To start from a pretrained model, give text/table or "
                f"vision/folder. {suggest(source, names)}".strip()
            )
    return _from_recipe(load_recipe(source, *overrides), overrides)


def _from_recipe(recipe: Recipe, overrides: Sequence[Override]) -> Source:
    if recipe.data.type_name not in ("table", "folder") or recipe.start_from:
        raise StepladderError(
            "This recipe has to be trained first, and its run can then be adapted. "
            "To use a pretrained model as it is, give text/table or vision/folder."
        )
    if not (isinstance(recipe.model, BackboneModel) and recipe.model.weights_revision()):
        raise StepladderError("model: without training, a predictor needs a pretrained model.")
    if type(recipe.learner) not in NO_INNER_LOOP:
        raise StepladderError(f"learner.type: {recipe.learner.type_name} needs training. Use ridge, or train a run.")
    # To ask for no training is to ask for what happens.
    given = {key: value for key, value in override_layer(overrides).tree.items() if (key, value) != ("steps", 0)}
    model = recipe.model.all_frozen()
    idle = {"dropout", "hidden", "norm", *([] if model == recipe.model else ["layers", "frozen"])}
    allowed = {"data": {*_COLUMNS, "type", "size", "encoding"}, "model": {*dict(model), "type"} - idle}
    _refuse_idle(given, allowed, recipe.learner)
    codec, shapes = _pretrained_codec(recipe, model), HeadShapes(settings=[{"ways": 2}], objectives=[], class_count=0)
    with torch.random.fork_rng(devices=[]):
        engine = Engine(recipe.learner, Network(codec.network(model, shapes.specs()), None, model.norm), codec.loss)
    bundle = ModelBundle(codec=codec, model=model.standalone())
    return Source(bundle, shapes, recipe.learner, engine, encoding=dict(recipe.data)["encoding"], is_recipe=True)


def _from_run(folder: RunFolder, overrides: Sequence[Override]) -> Source:
    shapes, recipe = folder.manifest().head_shapes, load_recipe(folder.recipe())
    if not folder.finished:
        raise StepladderError(f"{folder.path} has not finished. Run its train command again first.")
    if not (bundle := folder.bundle()):
        raise StepladderError(f"A run on {recipe.data.type_name} data cannot read new inputs.")
    bundle, learner, encoding = _overridden(bundle, recipe.learner, overrides)
    same_type = type(learner) is type(recipe.learner)
    if not (same_type or (type(learner) in NO_INNER_LOOP and isinstance(bundle.codec, FewShotCodec))):
        raise StepladderError("learner.type: only a few-shot classifier's can be changed, to ridge or protonet.")
    codec, model = bundle.codec, bundle.model
    with torch.random.fork_rng(devices=[]):
        network = Network(codec.network(model, shapes.specs()), None, model.norm)
        engine = Engine(learner, network, codec.loss, shapes.class_count)
    engine.seed = recipe.seed
    # A learner may have parameters that only training uses, and an engine without example inputs lacks those.
    saved = best_weights(folder, wanted := weights_of(engine))
    load_weights(engine, {name: saved[name] for name in saved if name in wanted or name.startswith("model.")})
    calibration = folder.calibration() if learner == recipe.learner else Calibration()
    return Source(bundle, shapes, learner, engine, calibration, encoding)


def _from_predictor(folder: Path, overrides: Sequence[Override]) -> Source:
    predictor = Predictor.load(folder)
    if not (growth := predictor.config.growth):
        raise StepladderError(
            f"{folder} cannot take more examples, since it was not made by the ridge or protonet learner on features "
            "that stay fixed, or was made by an earlier version. Adapt its run to all the examples at once."
        )
    bundle = ModelBundle(codec=predictor.config.codec, model=predictor.config.model)
    bundle, learner, encoding = _overridden(bundle, growth.learner, overrides)
    if type(learner) is not type(growth.learner):
        raise StepladderError("learner.type: a predictor keeps its learner. Adapt its recipe or its run again.")
    calibration = growth.calibration if learner == growth.learner else Calibration()
    return Source(bundle, predictor.config.head_shapes, learner, predictor, calibration, encoding)


def _overridden(
    bundle: ModelBundle, learner: Learner, overrides: Sequence[Override]
) -> tuple[ModelBundle, Learner, str | None]:
    """The bundle with other columns, the learner with other settings, and the encoding of the examples."""
    layer, codec = override_layer(overrides), bundle.codec
    saved = Layer("the saved learner", LearnerBlock(learner=learner).model_dump())
    changes = layer._replace(tree={key: value for key, value in layer.tree.items() if key == "learner"})
    learner = validate(LearnerBlock, [saved, changes]).learner
    columns = set(_COLUMNS) - {"text" if codec.input_kind == "file" else "image"}
    _refuse_idle(layer.tree, {"data": {*columns, "encoding"}} if isinstance(codec, FewShotCodec) else {}, learner)
    if data := layer.tree.get("data") or {}:
        changed = {_COLUMNS[name]: value for name, value in data.items() if name in _COLUMNS}
        codec = validate(type(codec), [Layer("override", dict(codec) | changed)])
    return bundle.model_copy(update={"codec": codec}), learner, data.get("encoding")


def _refuse_idle(given: Mapping[str, Any], allowed: Mapping[str, Collection[str]], learner: Learner) -> None:
    idle = {*learner.unused(), *learner.unused_in_testing(), *learner.training_only}
    allowed = {**allowed, "learner": {*dict(learner), "type"} - idle}
    for block, settings in given.items():
        for name in settings if isinstance(settings, Mapping) else [None]:
            if name not in allowed.get(block, ()):
                key = block if name is None else f"{block}.{name}"
                advice = "Give the examples right after the source." if key == "data.path" else "Leave it out."
                raise StepladderError(f"override: {key} would have no effect, since adapt trains nothing. {advice}")


def _pretrained_codec(recipe: Recipe, model: BackboneModel) -> Codec:
    data = dict(recipe.data)
    columns = {field: data[name] for name, field in _COLUMNS.items() if name in data}
    if recipe.data.type_name == "table":
        from domains.text.few_shot import Texts
        from domains.text.model import text_model

        return Texts(tokens=text_model(model).tokens(list, None), **columns)
    from domains.vision.backbones import ImageBackbone
    from domains.vision.codec import ImageCodec
    from domains.vision.datasets.folder import form_expected_by

    if not isinstance(model, ImageBackbone):
        raise StepladderError(f"model.type: {model.type_name} cannot read images. Use huggingface or torchvision.")
    form = {"size": data["size"]} if data["size"] else form_expected_by(model, None)
    return ImageCodec.model_validate({"mode": "RGB", **columns, **form})
