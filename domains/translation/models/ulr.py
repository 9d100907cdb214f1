"""The settings of the universal Transformer, and the way from sentences to its inputs."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from torch import Tensor, nn
from torch.nn import functional

from curricula import StepladderError
from curricula.randomness import Indices
from domains.storage.cache import cached_array
from domains.text.tokens import Tokens
from domains.translation.model import Sentences, Translator, Vocabulary
from domains.translation.models.alignment import Alignment
from domains.translation.models.lexicon import Lexicon
from domains.translation.models.network import UniversalTransformer
from domains.translation.models.search import END
from domains.translation.models.sentences import WordSentences
from domains.translation.models.transformer import Stack
from domains.translation.words import words_of

_END, _LONGEST, _KEYS = "</s>", 512, "keys.npy"


class UlrTransformer(Translator, name="ulr_transformer"):
    """The Transformer of Gu et al. (2018), which embeds a word of any language as a mixture of English words.

    Its parts are `lexicon`, which never adapts, `increment`, which never meta-learns, `encoder` and `decoder`.
    """

    vectors: Alignment = Alignment()
    """Where the aligned word vectors come from."""
    universal: int = Field(5000, ge=1, le=1_000_000)
    """How many of the most frequent English words every word is expressed in."""
    nearest: int = Field(16, ge=0)
    """How many of those a word attends to, chosen by the aligned vectors alone. With 0, all of them."""
    temperature: PositiveFloat = 0.05
    """The temperature of that attention."""
    learn_keys: bool = False
    """Whether the English words' aligned vectors are meta-learned too."""
    projection: bool = False
    """Whether a learned linear map of a word's aligned vector is added to its mixture of English words."""
    own_words: int = Field(8192, ge=1, le=1_000_000)
    """How many of a fine-tuning set's most frequent words and affixes get an increment."""
    affixes: int = Field(0, ge=0, le=16)
    """A word's beginnings and endings of up to so many letters get increments too, which other words share."""
    subwords: int = Field(4000, ge=257, le=1_000_000)
    """The size of the English output vocabulary."""
    width: int = Field(192, ge=1, le=8192)
    """The size of the embeddings, and of the states between layers."""
    layers: int = Field(2, ge=1, le=100)
    """How many layers the encoder has, and the decoder too."""
    heads: PositiveInt = 4
    """How many attention heads a layer has."""
    inner: int = Field(512, ge=1, le=65_536)
    """The width inside a feed-forward block."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """The dropout rate in the Transformer's layers."""
    smoothing: float = Field(0.1, ge=0, lt=1)
    """Label smoothing."""

    _saved_keys: Tensor | None = None

    @model_validator(mode="after")
    def _check_width(self) -> Self:
        if self.width % 2 or self.width % self.heads:
            raise ValueError("width should be even, and a multiple of heads")
        return self

    def vocabulary(self, english: Callable[[], Sequence[str]]) -> Vocabulary:
        texts = sorted(set(english()))
        counts = Counter(word for text in texts for word in words_of(text))
        return Vocabulary(
            tokens=Tokens(tokenizer=_subwords(texts, self.subwords), length=_LONGEST),
            universal=tuple(word for word, _ in counts.most_common(self.universal)),
        )

    def weights_revision(self) -> str | None:
        return None if self.vectors.files else self.vectors.version(self.vectors.english)

    def pinned(self, revision: str) -> Self:
        return self.model_copy(update={"vectors": self.vectors.pinned(revision)})

    def on_device(self, device: str) -> Self:
        return self.model_copy(update={"vectors": self.vectors.on_device(device)})

    def file_contents(self, language: str) -> list[str]:
        return [self.vectors.contents(name) for name in (language, self.vectors.english) if self.vectors.files]

    def check_script(self, vocabulary: Vocabulary, texts: Sequence[str], what: str, keep: bool) -> list[str]:
        return self.vectors.check_script(texts, what, keep)

    def sentences(self, vocabulary: Vocabulary, language: str, texts: Sequence[str], keep: bool) -> Sentences:
        cut = [words_of(text) or ["."] for text in texts]
        words = sorted({word for sentence in cut for word in sentence})
        queries = self.vectors.vectors(language, words, keep)

        def nearest() -> Indices:
            keys = self._keys(vocabulary)
            if keys.shape[1] != queries.shape[1]:
                raise StepladderError(f"model.vectors: {language}'s have another size than the English ones.")
            blocks = torch.tensor(queries).float().split(4096)
            return torch.cat([(block @ keys.T).topk(min(self.nearest, len(keys))).indices for block in blocks]).numpy()

        def kept() -> Indices:
            versions = [self.vectors.cache_key(name) for name in (language, self.vectors.english)]
            return cached_array("word-vectors", (versions, self.nearest, vocabulary.universal, words), nearest)

        return WordSentences(cut, words, queries, kept() if keep else nearest(), self.own_words, self.affixes)

    def network(self, vocabulary: Vocabulary) -> UniversalTransformer:
        words, size = self._keys(vocabulary).shape
        lexicon = Lexicon(words, size, self.width, self.temperature, self.learn_keys, self.projection)
        encoder, decoder = (
            Stack(self.layers, self.width, self.heads, self.inner, self.dropout, decodes) for decodes in (False, True)
        )
        outputs = vocabulary.tokens.uncut.get_vocab_size()
        return UniversalTransformer(lexicon, encoder, decoder, self.own_words, outputs, self.smoothing)

    def pretrain(self, network: nn.Module, vocabulary: Vocabulary) -> None:
        """Both English tables start from the aligned vectors, so a word and its translation start out alike."""
        tokenizer, keys = vocabulary.tokens.uncut, self._keys(vocabulary)
        pieces = tokenizer.decode_batch([[number] for number in range(tokenizer.get_vocab_size())])
        outputs = self.vectors.vectors(self.vectors.english, [piece.strip().lower() for piece in pieces])
        centre = keys.mean(0)
        axes = torch.linalg.svd(keys - centre, full_matrices=False).Vh[: self.width]
        with torch.no_grad():
            network.get_parameter("lexicon.keys").copy_(keys)
            for name, vectors in {"lexicon.universal": keys, "decoder.words": torch.tensor(outputs).float()}.items():
                start = functional.normalize((vectors - centre) @ axes.T) * vectors.any(1, keepdim=True)
                # What is left of the random start tells apart the forms of one word.
                network.get_parameter(name).mul_(0.45)[:, : len(axes)] += 0.9 * start

    def bundle(self, vocabulary: Vocabulary, language: str, folder: Path) -> None:
        np.save(folder / _KEYS, self._keys(vocabulary).numpy())
        self.vectors.bundle(language, folder)

    def bundled(self, folder: Path) -> Self:
        bundled = self.model_copy(update={"vectors": self.vectors.bundled(folder)})
        bundled._saved_keys = torch.from_numpy(np.load(folder / _KEYS))
        return bundled

    def _keys(self, vocabulary: Vocabulary) -> Tensor:
        if self._saved_keys is not None:
            return self._saved_keys
        return torch.tensor(self.vectors.vectors(self.vectors.english, vocabulary.universal)).float()


def _subwords(texts: Sequence[str], size: int) -> str:
    """Byte-level BPE, which can spell anything and gives the text back as it was."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(), decoders.ByteLevel()
    tokenizer.post_processor = processors.TemplateProcessing(f"$A {_END}", special_tokens=[(_END, END)])
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size, special_tokens=[_END], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(texts, trainer)
    return str(tokenizer.to_str())
