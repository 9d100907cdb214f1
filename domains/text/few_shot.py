"""Few-shot text classification."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, cached_property
from statistics import fmean

import torch
from torch import Tensor, nn

from curricula import Catalog, Episodes, EpisodeSpec
from curricula.randomness import Indices
from domains.codec import Codec, ReadOptions, Support
from domains.domain import Draw, Split
from domains.few_shot.backbone import Projected, Vectors
from domains.few_shot.codec import FewShotCodec
from domains.few_shot.features import RememberedFeatures
from domains.few_shot.items import LabelledItem
from domains.few_shot.teacher import PretrainedTeacher
from domains.few_shot.user_dataset import LabelColumns, UserDataset
from domains.few_shot.user_domain import UserDataDomain
from domains.model import Model
from domains.omissions import Omissions
from domains.splits import SPLITS
from domains.supervised.statistics import Statistics, text_statistics
from domains.text.codec import SplitTexts, TextCodec
from domains.text.encoder import Encoder
from domains.text.features import frozen_part, text_teacher
from domains.text.model import text_model
from domains.text.tokens import PAD

_BATCH = 256


class Texts(TextCodec, FewShotCodec, name="texts"):
    """Classifies texts by a few examples of each class."""

    def network(self, model: Model, specs: Collection[EpisodeSpec]) -> nn.Module:
        return Projected(text_model(model).body(self.tokens), max(spec.settings["ways"] for spec in specs))

    def encode(self, values: Sequence[str]) -> Tensor:
        return self.tokens.tensor(values)

    def labelled_items(self, support: Support, options: ReadOptions, omissions: Omissions) -> list[LabelledItem]:
        items = list(super().labelled_items(support, options, omissions))
        self.tokens.check_readable([item.value for item in items], "the examples")
        return items


class FewShotText(UserDataDomain):
    codec: Texts

    def __init__(self, dataset: UserDataset, column: str, columns: LabelColumns) -> None:
        super().__init__(dataset)
        self._columns = {"column": column, **columns.model_dump(include={"label", "parent", "merge_labels"})}
        self._frozen_part = cache(self._run_frozen_part)

    def bind(self, model: Model, saved: Codec | None) -> None:
        known = saved.tokens if isinstance(saved, Texts) else None
        self._model, self._fresh = text_model(model), not known
        model.refuse("hidden", "dropout", because="a few-shot model has no hidden layers")
        self.codec = Texts(tokens=self._model.tokens(lambda: self._texts("train"), known), **self._columns)
        self._splits = SplitTexts(self.codec.tokens, self._texts, trained=bool(known))
        if isinstance(model, Encoder):
            self.frozen, self.encoded_once = lambda split: self._frozen_part(split, 0, None), model.encoded_once

    def catalog(self) -> Catalog:
        catalog, classes = super().catalog(), self.dataset.classes
        lengths = {name: fmean(len(entry.value) for entry in classes[name]) for name in catalog.tasks}
        statistics = {**catalog.statistics, "length": lengths}
        return replace(catalog, statistics=statistics, inputs={"length": self.codec.tokens.length})

    def item_statistics(self) -> Statistics:
        return text_statistics(lambda: [self._texts("train")]) | super().item_statistics()

    def pretrained_teacher(self, name: str | None) -> PretrainedTeacher:
        return text_teacher(self._model, name, self._texts("train"), self.device)

    def check(self, split: Split, spec: EpisodeSpec) -> None:
        self._splits.check(split)
        self._splits.length_of(spec)
        super().check(split, spec)

    def notes(self, split: Split) -> list[str]:
        return [*super().notes(split), *self._splits.notes(split)]

    def inputs(self, draw: Draw, items: Indices) -> tuple[Tensor]:
        length = self._splits.length_of(draw.spec)
        tokens, layers = self._splits.tokens(draw.split, length), self._layers_above_cache
        if layers is None:
            return (torch.from_numpy(tokens.padded(items, PAD)),)
        if layers == 0:
            return (torch.from_numpy(self._frozen_part(draw.split, 0, length)[items]),)
        places = tokens.places(items)
        states = torch.from_numpy(self._frozen_part(draw.split, layers, length)[places])
        return (states.masked_fill_(torch.from_numpy(places < 0)[..., None], torch.nan),)

    def feature_episodes(
        self, split: Split, encode: Callable[[Sequence[Tensor]], Tensor]
    ) -> Callable[[Draw], Episodes[Tensor]]:
        whole = Draw(split, EpisodeSpec({}), 0, 0, range(1))
        features = RememberedFeatures(lambda items: encode(self.inputs(whole, items[None]))[0], _BATCH)
        return lambda draw: self._episodes(draw, lambda _, items: (features[items],))

    def input_shape(self) -> tuple[int, ...]:
        return (self.codec.tokens.length,)

    def build_model(self, model: Model, specs: Collection[EpisodeSpec]) -> nn.Module:
        network = self.codec.network(model, specs)
        if self._fresh:
            self._model.pretrain(network.get_submodule("body"), self.codec.tokens, self._texts("train"))
        return network

    def _texts(self, split: Split) -> list[str]:
        return [entry.value for entry in self.entries(split)]

    @cached_property
    def _layers_above_cache(self) -> int | None:
        """How many layers run on top of what is cached, or None if episodes hold tokens."""
        if not isinstance(model := self._model, Encoder):
            return None
        # The states of an episode would be padded to its longest text, which for many windows is too much memory.
        sizes = (self._splits.tokens(split).sizes.max(initial=0) for split in SPLITS)
        cached = model.layers == 0 or (model.has_states_to_cache() and max(sizes) <= self.codec.tokens.length)
        return model.layers if cached else None

    def _run_frozen_part(self, split: Split, layers: int, length: int | None) -> Vectors:
        model = self._model.model_copy(update={"layers": layers})
        assert isinstance(model, Encoder)
        return frozen_part(model, self._splits, split, length, self.device)
