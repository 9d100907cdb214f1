"""Few-shot classification of the items of an inventory."""

from dataclasses import replace
from functools import cache
from statistics import fmean

from curricula import Catalog
from domains.classification import Classification
from domains.domain import Split
from domains.inventory import Inventory
from domains.sampling import ClassIndex


class Inventoried(Classification):
    def __init__(self, inventory: Inventory) -> None:
        Classification.__init__(self, inventory.episode)
        self.inventory, self.entries, self._index = inventory, cache(inventory.entries), cache(inventory.index)

    def index(self, split: Split) -> ClassIndex:
        return self._index(split)

    def item_id(self, split: Split, item: int) -> str:
        return self.entries(split)[item].place

    def fingerprint(self, split: Split) -> str:
        return self.inventory.fingerprint(split)

    def notes(self, split: Split) -> list[str]:
        return self.inventory.notes()

    def catalog(self) -> Catalog:
        catalog, languages = super().catalog(), self.inventory.languages
        if not any(languages):
            return catalog
        resources = {name: fmean(languages[e.language] for e in self.inventory.classes[name]) for name in catalog.tasks}
        return replace(catalog, statistics={**catalog.statistics, "language": resources})
