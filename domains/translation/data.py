"""The `data` block of a translation recipe."""

from collections import defaultdict
from typing import TYPE_CHECKING, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from curricula import StepladderError, UserPath
from curricula.errors import suggest
from domains.domain import Data, EpisodeSettings
from domains.folders import default_folder
from domains.omissions import Omissions
from domains.translation.corpora import Corpus, Pair

if TYPE_CHECKING:
    from domains.translation.domain import Translation


class Parallel(Data, name="parallel"):
    """Sentence pairs into English. Tokens are counted on the English side, as words and punctuation marks."""

    path: UserPath | None = None
    """The folder in which the corpora's files are looked for. By default $STEPLADDER_DATA."""
    corpora: tuple[Corpus, ...] = Field(min_length=1)
    targets: tuple[str, ...] = Field(min_length=1)
    """The low-resource languages, which are never in meta-training."""
    validation: str | None = None
    """The target whose development set chooses the checkpoint. By default the first."""
    tested: tuple[str, ...] | None = Field(None, min_length=1)
    """The targets to test, if not all."""
    sources: tuple[str, ...] | None = Field(None, min_length=1)
    """The languages of meta-training. By default all that are not targets."""
    sizes: dict[str, PositiveInt] = Field(default_factory=dict)
    """The most pairs to use of a source, to give the sources a profile from rich to poor."""
    tiers: dict[str, PositiveInt] = Field(default_factory=dict)
    """Each source's resource level, with 1 the richest, for `resource_level` with `by: tier`."""
    temperature: PositiveFloat | None = None
    """Draw sources in proportion to size^(1/temperature), instead of uniformly."""
    tokens: PositiveInt = 16_000
    """The size of a fine-tuning set."""
    token_limits: dict[str, PositiveInt] = Field(default_factory=dict)
    """A smaller size for targets that have too few."""
    subsets: int = Field(5, ge=2)
    """How many fine-tuning sets each target is tested with."""
    dev_size: PositiveInt = 200
    test_size: PositiveInt = 500
    longest: PositiveInt = 40
    """Pairs with more tokens on a side are not trained on. Development and test sets keep theirs."""
    beams: PositiveInt = 4
    split_seed: int = 0

    @model_validator(mode="after")
    def _check_languages(self) -> Self:
        known = {language for corpus in self.corpora for language in corpus.languages}
        sources, targets = known - set(self.targets), known & set(self.targets)
        for setting, named, allowed in [
            ("targets", self.targets, known),
            ("validation", [self.validation or self.targets[0]], targets),
            ("tested", self.tested, targets),
            ("token_limits", self.token_limits, targets),
            *((setting, getattr(self, setting), sources) for setting in ("sources", "sizes", "tiers")),
        ]:
            if strays := set(named or ()) - allowed:
                raise ValueError(f"{setting} cannot name {min(strays)!r}. {suggest(min(strays), allowed)[:-1]}")
        if self.tiers and (untiered := set(self.source_languages) - set(self.tiers)):
            raise ValueError(f"tiers leaves out {min(untiered)!r}")
        return self

    @property
    def source_languages(self) -> list[str]:
        known = {language for corpus in self.corpora for language in corpus.languages}
        return sorted(set(self.sources or known) - set(self.targets))

    def open(self, episode: EpisodeSettings) -> "Translation":
        from domains.translation.domain import Translation

        root, omissions = self.path or default_folder(""), Omissions()
        if self.path and not root.is_dir():
            raise StepladderError(f"data.path: there is no folder {root}.")
        pairs = defaultdict[str, list[Pair]](list)
        for corpus in self.corpora:
            for language in sorted(set(corpus.languages) & {*self.source_languages, *self.targets}):
                pairs[language] += corpus.pairs(language, root, omissions)
        distinct = {language: list(dict.fromkeys(pairs[language])) for language in sorted(pairs)}
        for language, kept in distinct.items():
            if repeats := len(pairs[language]) - len(kept):
                omissions.add("repeated pairs", language, repeats)
        return Translation(self, episode, distinct, omissions)
