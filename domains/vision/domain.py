"""Few-shot classification of images, wherever they come from: an episode is gathered from their pixels by index."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from io import BytesIO
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from curricula import Catalog, Episodes, EpisodeSpec, Examples, StepladderError, UserPath
from curricula.randomness import Indices
from domains.codec import Codec
from domains.domain import Data, Draw, EpisodeSettings, Split
from domains.few_shot.backbone import BackboneModel, Vectors
from domains.few_shot.classification import Classification
from domains.few_shot.features import RememberedFeatures
from domains.few_shot.sampling import ClassIndex
from domains.few_shot.teacher import PretrainedTeacher, own_backbone
from domains.model import Model
from domains.supervised.statistics import Statistics
from domains.tables import Encoding
from domains.tables.statistics import class_statistics
from domains.vision.augmentation import Augmentation
from domains.vision.backbones import HuggingFace
from domains.vision.codec import ImageCodec, as_inputs
from domains.vision.decoding import Pixels
from domains.vision.models import FeedForward
from domains.vision.resolution import check_size, resized
from domains.vision.store import FileListing, ImageStore, Listing

_BATCH = 16  # Larger batches of images no longer fit in the processor's cache.

Listings = Callable[[Split], Listing | FileListing]
_Columns = Callable[[Sequence[str]], Mapping[str, Callable[[], dict[str, float]]]]


class ImageSettings(Data):
    """The settings that every image data set has."""

    rotations: bool | Literal["training"] = False
    """Turn each class of an episode by a random multiple of 90°, which makes four classes of one. With `training`,
    validation and test images stay upright. The turned images are held in memory."""
    augment: Augmentation | None = None
    """Random distortions of the training images."""


class ImageData(ImageSettings):
    """A data set of images whose splits are fixed. A subclass only lists the images."""

    lists_in_tables: ClassVar[bool] = False
    """Whether `find` reads tables, to which `encoding` then applies too."""

    statistics: UserPath | None = None
    """A table with a `class` column and numeric columns, for the `column` difficulty."""
    encoding: Encoding | None = None
    """The encoding of tables, such as `cp1254`. By default it is UTF-8 if that fits, and otherwise a guess."""

    @abstractmethod
    def find(self) -> Listings:
        """Locate the data. The function that it returns must not read a split that it is not asked for."""

    def codec(self) -> ImageCodec | None:
        """How a new image file becomes an input like these, for predictors."""
        return None

    def open(self, episode: EpisodeSettings) -> "ImageDomain":
        if self.encoding and not (self.statistics or self.lists_in_tables):
            raise StepladderError("data.encoding: this data reads no table. Leave it out.")
        listings = self.find()
        columns = partial(class_statistics, self.statistics, encoding=self.encoding) if self.statistics else None
        return self.domain_type()(episode, self, lambda split: _in_order(listings(split)), self.codec(), columns)

    def domain_type(self) -> type["ImageDomain"]:
        """The class that serves the images."""
        return ImageDomain


class ImageDomain(Classification):
    """Turns the item numbers of an episode into images, or into a frozen backbone's features of them."""

    always_encodes: ClassVar[bool] = False
    """Whether a pretrained backbone's features are computed, for the baseline, even if episodes do not hold them."""

    def __init__(
        self,
        episode: EpisodeSettings,
        settings: ImageSettings,
        listings: Listings,
        codec: ImageCodec | None,
        columns: _Columns | None = None,
    ) -> None:
        Classification.__init__(self, episode)
        self.settings, self.codec, self._listings, self._columns = settings, codec, listings, columns
        self.store: Callable[[Split], ImageStore] = cache(lambda split: ImageStore(self.listing(split)))
        self._turns = 4 if settings.rotations else 1
        self._all_images = cache(self._load_images)
        # The fingerprint needs every image, so it names one that cannot be read before any training.
        self._read_all = cache(self.fingerprint)
        self._check_size = cache(lambda size: check_size(self._trial_network(), self.input_shape()[0], size))
        self._model: Model | None = None

    def bind(self, model: Model, saved: Codec | None) -> None:
        self._model = model
        if isinstance(model, BackboneModel) and (
            model.encoded_once or (self.always_encodes and model.weights_revision())
        ):
            self.encoded_once = model.encoded_once
            self._all_features = cache(partial(self._load_features, model.all_frozen(), self._turns))
            self.frozen = lambda split: self._all_features(split)[:: self._turns]
        if self.encoded_once and self.settings.augment:
            raise StepladderError(
                "model.frozen sees each image once, so it cannot distort them. "
                "Remove data.augment, or set model.frozen=false."
            )

    def listing(self, split: Split) -> Listing | FileListing:
        """The split's images. It is asked for once, after `bind`."""
        return self._listings(split)

    def check(self, split: Split, spec: EpisodeSpec) -> None:
        super().check(split, spec)
        self._read_all(split)
        if "size" in spec.inputs:
            self._check_size(int(spec.inputs["size"]))
        if "augment" in spec.inputs and self.settings.augment:
            self.settings.augment.check(spec.inputs["augment"])

    def index(self, split: Split) -> ClassIndex:
        return self.store(split).index

    def item_id(self, split: Split, item: int) -> str:
        return self.store(split).ids[item]

    def fingerprint(self, split: Split) -> str:
        return self.store(split).decoded.fingerprint

    def item_digests(self, split: Split) -> list[str]:
        return self.store(split).read_digests() if self.encoded_once else self.store(split).decoded.digests

    def input_shape(self) -> tuple[int, ...]:
        if self.codec:
            return len(self.codec.mode), self.codec.size, self.codec.size
        _, height, width, channels = self.store("train").decoded.pixels.shape
        return channels, height, width

    def catalog(self) -> Catalog:
        catalog, mean_images = super().catalog(), cache(self._mean_images)

        def brightness() -> dict[str, float]:
            return dict(zip(catalog.tasks, mean_images().mean(axis=1).tolist(), strict=True))

        columns = self._columns(catalog.tasks) if self._columns else {}
        statistics = {**catalog.statistics, "brightness": brightness, **columns}
        return replace(catalog, statistics=statistics, embed=catalog.embed or mean_images, inputs=self._changeable())

    def item_statistics(self) -> Statistics:
        def brightness() -> Vectors:
            classes = self.index("train").items_of_class
            return np.concatenate([self._pixels("train", items).mean(axis=(1, 2, 3)) for items in classes]) / 255

        return {"brightness": brightness}

    def training_examples(self, items: Indices) -> Examples[Tensor]:
        classes = torch.from_numpy(self.index("train").class_of_item[items])[None]
        return Examples(
            (self._rows_as_inputs("train", items[None] * self._turns, None),), classes, classes * self._turns
        )

    def pretrained_teacher(self, name: str | None) -> PretrainedTeacher:
        if name is None:
            own, cached = own_backbone(self._model), self.frozen
            features = partial(cached, "train") if cached else partial(self._load_features, own, 1, "train")
            return PretrainedTeacher(
                own, lambda items: as_inputs(self._pixels("train", items)), features, self.encoded_once
            )
        model, store = HuggingFace(name=name, frozen=True), self.store("train")
        preprocessing = model.preprocessing()
        assert preprocessing

        def inputs(items: Indices) -> Tensor:
            images = (
                Image.fromarray(pixels.squeeze(-1) if pixels.shape[-1] == 1 else pixels)
                for pixels in self._pixels("train", items)
            )
            return as_inputs(np.stack([preprocessing.apply(image.convert("RGB")) for image in images]))

        source = store.version, preprocessing
        return PretrainedTeacher(
            model, inputs, partial(model.cached_features, inputs, len(store.ids), source, self.device)
        )

    def episodes(self, draw: Draw) -> Episodes[Tensor]:
        support, query, spec = plain = super().episodes(draw)
        if draw.split != "train" or not (augmentation := self.settings.augment):
            return plain
        return Episodes(augmentation.apply(support, draw, "support"), augmentation.apply(query, draw, "query"), spec)

    def inputs(self, draw: Draw, items: Indices) -> tuple[Tensor]:
        size = int(draw.spec.inputs.get("size", 0)) or None
        return (self._rows_as_inputs(draw.split, self._turned(draw, items), size),)

    def frozen_inputs(self, draw: Draw, items: Indices) -> Vectors:
        return self._all_features(draw.split)[self._turned(draw, items)]

    def feature_episodes(
        self, split: Split, encode: Callable[[Sequence[Tensor]], Tensor]
    ) -> Callable[[Draw], Episodes[Tensor]]:
        features = RememberedFeatures(lambda rows: encode([self._rows_as_inputs(split, rows[None], None)])[0], _BATCH)
        return lambda draw: self._episodes(draw, lambda draw, items: (features[self._turned(draw, items)],))

    def class_count(self) -> int:
        return super().class_count() * self._turns

    def global_classes(self, draw: Draw, items: Indices) -> Indices:
        return self._turned(draw, super().global_classes(draw, items))

    def describe(self, draw: Draw) -> list[dict[str, Any]]:
        episodes = super().describe(draw)
        if self.settings.rotations:
            for episode, turns in zip(episodes, self._quarter_turns(draw), strict=True):
                episode["rotations"] = (90 * turns).tolist()
        return episodes

    def picture(self, draw: Draw) -> bytes:
        """A row for each class: its support images, a gap, and its queries."""
        from torchvision.utils import make_grid

        def shown(items: Indices) -> Tensor:
            rows = self._turned(draw, items)[0, :, :10]
            return torch.unflatten(as_inputs(self._turned_pixels(draw.split, rows.ravel())), 0, rows.shape)

        left, right = map(shown, self.picks(draw)[1:])
        cells = torch.cat([left, torch.ones_like(left[:, :1]), right], dim=1)
        grid = make_grid(cells.flatten(0, 1), nrow=cells.shape[1], pad_value=1)
        image = Image.fromarray(grid.mul(255).byte().movedim(0, -1).numpy())
        image.thumbnail((900, 900))
        image.save(png := BytesIO(), "PNG")
        return png.getvalue()

    def _changeable(self) -> dict[str, float]:
        """What a level may change. Cached features are of whole images, and a fully connected layer needs them too."""
        inputs, augment = dict[str, float](), self.settings.augment
        if self._model and not self.encoded_once and not isinstance(self._model, FeedForward):
            _, height, width = self.input_shape()
            inputs |= {"size": height} if height == width else {}
        return inputs | ({"augment": 1.0} if augment and augment != Augmentation() else {})

    def _trial_network(self) -> nn.Module:
        assert self._model
        with torch.random.fork_rng(devices=[]):
            return self._model.build(self.input_shape(), self.episode.ways)

    def _rows_as_inputs(self, split: Split, rows: Indices, size: int | None) -> Tensor:
        if self.encoded_once:
            return torch.from_numpy(self._all_features(split)[rows])
        images = self._all_images(split, size)
        chosen = images.index_select(0, torch.from_numpy(rows.ravel()).to(images.device, non_blocking=True))
        return as_inputs(torch.unflatten(chosen, 0, rows.shape))

    def _turned(self, draw: Draw, numbers: Indices) -> Indices:
        """With rotations, each item or class [tasks, ways, count] has four rows in a run, one for each angle."""
        return numbers * 4 + self._quarter_turns(draw)[..., None] if self.settings.rotations else numbers

    def _quarter_turns(self, draw: Draw) -> Indices:
        """How often each class [tasks, ways] of the draw is turned by 90°, counter-clockwise."""
        angles = 1 if self.settings.rotations == "training" and draw.split != "train" else 4
        return (angles * draw.uniforms("turns", draw.spec.settings["ways"])).astype(np.int64)

    def _pixels(self, split: Split, items: Indices) -> Pixels:
        # A frozen backbone sees each image once, so keeping the pixels would only fill the disk.
        return self.store(split).read(items) if self.encoded_once else self.store(split).decoded.pixels[items]

    def _turned_pixels(self, split: Split, rows: Indices) -> Pixels:
        items, turns = np.divmod(rows, self._turns)
        return np.stack(list(map(np.rot90, self._pixels(split, items), turns)))

    def _load_images(self, split: Split, size: int | None) -> Tensor:
        """All that an episode can show, [rows, height, width, channels]: on the GPU, if it leaves the model room."""
        pixels = self.store(split).decoded.pixels
        pixels = resized(pixels, size) if size else pixels
        if self.settings.rotations:
            if pixels.shape[1] != pixels.shape[2]:
                raise StepladderError(f"data.rotations needs square images, not {pixels.shape[2]} × {pixels.shape[1]}.")
            pixels = np.stack([np.rot90(pixels, turn, axes=(1, 2)) for turn in range(4)], axis=1)
        images = torch.from_numpy(pixels).contiguous().flatten(0, -4)
        fits = self.device == "cuda" and images.nbytes < torch.cuda.get_device_properties().total_memory / 8
        return images.to(self.device) if fits else images

    def _load_features(self, model: BackboneModel, turns: int, split: Split) -> Vectors:
        """The pretrained backbone's features [rows, features] of each image, at so many angles."""
        store = self.store(split)
        return model.cached_features(
            lambda rows: as_inputs(self._turned_pixels(split, rows * (self._turns // turns))),
            len(store.ids) * turns,
            (store.version, turns),
            self.device,
        )

    def _mean_images(self) -> Vectors:
        """Each training class's mean image, flattened, from 0 to 1."""
        classes = self.index("train").items_of_class
        means = [self._pixels("train", items).mean(axis=0, dtype=np.float32).ravel() for items in classes]
        return np.asarray(np.stack(means) / 255, dtype=np.float32)


def _in_order(listing: Listing | FileListing) -> Listing | FileListing:
    """Sorted by name, so that the order in which files are found changes nothing."""
    return replace(listing, items={name: sorted(listing.items[name]) for name in sorted(listing.items)})
