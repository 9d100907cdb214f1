"""What every model of translation provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from torch import Tensor, nn

from curricula import Settings, StepladderError
from curricula.randomness import Indices
from domains.model import Model
from domains.text.tokens import Tokens


class Vocabulary(Settings):
    tokens: Tokens
    """Of the English output."""
    universal: tuple[str, ...] = ()
    """The English words in terms of which every language's words are embedded."""


class Sentences(ABC):
    """A language's sentences, ready to become a network's inputs."""

    lengths: Indices

    @abstractmethod
    def inputs(self, items: Indices, known: Sequence[str]) -> tuple[Tensor, ...]:
        """[rows, length, ...] each, with −1 as the first one's padding. `known` is from `own_words`."""

    def own_words(self, items: Indices) -> Sequence[str]:
        """The words for which fine-tuning on these sentences learns something of their own."""
        return ()


class TranslationNetwork(nn.Module):
    """Called with a source's inputs and the target's tokens, it gives each target token's loss [rows, length]."""

    @abstractmethod
    def translate(self, source: Sequence[Tensor], beams: int) -> list[list[int]]: ...


class Translator(Model):
    @abstractmethod
    def vocabulary(self, english: Callable[[], Sequence[str]]) -> Vocabulary:
        """`english` gives the training text."""

    @abstractmethod
    def sentences(self, vocabulary: Vocabulary, language: str, texts: Sequence[str], keep: bool) -> Sentences:
        """`keep` says whether the work is worth caching on disk."""

    @abstractmethod
    def network(self, vocabulary: Vocabulary) -> TranslationNetwork: ...

    def pretrain(self, network: nn.Module, vocabulary: Vocabulary) -> None:
        """Fill in what is known before the first step."""

    def bundle(self, vocabulary: Vocabulary, language: str, folder: Path) -> None:
        """Write what a predictor needs to read new sentences."""

    def bundled(self, folder: Path) -> Self:
        return self

    def build(self, shape: tuple[int, ...], outputs: int) -> nn.Module:
        raise StepladderError(f"model.type: {self.type_name} is for translation data only.")
