"""From sentences of a new language to English."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from curricula import EpisodeSpec, Examples, StepladderError
from curricula.randomness import Indices
from domains.codec import Answer, Codec, ReadOptions, Support, SupportSet
from domains.model import Model, Predict, module_of
from domains.omissions import Omissions
from domains.progress import note
from domains.storage.digests import bare_words
from domains.tables import as_text, has_header, is_table_file, read_table
from domains.text.tokens import PAD
from domains.translation.corpora import Pair, read_tab_file, whole_pairs
from domains.translation.holdout import hold_out
from domains.translation.model import Sentences, TranslationNetwork, Translator, Vocabulary, encode_whole
from domains.translation.scoring import corpus_bleu
from domains.translation.words import words_of

_DECODING_BATCH, _MOST_WORDS = 128, 400
_FEWEST_DEV, _MOST_DEV = 10, 200


def translator(model: Model) -> Translator:
    """The model, if it is one of translation."""
    if not isinstance(model, Translator):
        raise StepladderError(f"model.type: {model.type_name} cannot translate. Use ulr_transformer or seq2seq.")
    return model


class TranslationCodec(Codec, name="translation"):
    """Translates texts with a run's network, and fine-tunes it on pairs of a new language."""

    needs_calibration = False
    empty_answer: ClassVar[Answer] = {"translation": ""}

    english: Vocabulary
    beams: int
    language: str = ""
    """The language that a predictor was adapted to, if it was named."""
    own_words: tuple[str, ...] = ()
    """The words and affixes of that language that have an increment."""
    column: str = "source"

    def network(self, model: Model, specs: Collection[EpisodeSpec]) -> nn.Module:
        return translator(model).network(self.english)

    def loss(self, outputs: Tensor, targets: Tensor, spec: EpisodeSpec) -> Tensor:
        return outputs.sum((1, 2)) / (targets != PAD).sum((1, 2))

    def prepare(self, model: Model, value: str) -> str:
        self._check_length(model, value)
        translator(model).check_script(self.english, [value], "these texts", keep=False)
        return value

    def answers(self, model: Model, network: nn.Module, values: Sequence[str], temperature: float) -> list[Answer]:
        sentences = self._sentences(model, network, values)
        found = self.translate(network, sentences, np.arange(len(values)), self.own_words, self.beams)
        return [{"translation": text} for text in found]

    def encode_support(
        self, model: Model, network: nn.Module, support: Support, options: ReadOptions, omissions: Omissions
    ) -> SupportSet:
        """A tenth of the pairs, but at most 200, is held out to say when fine-tuning should stop."""
        pairs = sorted(set(self._pairs(support, options, omissions)))
        self._check(model, pairs)
        codec = self.model_copy(update={"language": options.language or "", "column": options.column or self.column})
        held_out = min(_MOST_DEV, len({bare_words(pair.english) for pair in pairs}) // 10)
        parts = hold_out({"": {"train": pairs}}, [""], {"dev": held_out if held_out >= _FEWEST_DEV else 0}, 0)[""].parts
        train, dev = np.array(parts["train"]), np.array(parts["dev"])
        if not len(train):
            raise StepladderError("Every pair shares a side with those held out. Give pairs of different sentences.")
        if repeats := len(pairs) - len(train) - len(dev):
            omissions.add("pairs that share a side with a held-out pair", "the support set", repeats)
        sentences = codec._sentences(model, network, [pair.source for pair in pairs])
        known = tuple(sentences.own_words(train))
        target = torch.from_numpy(
            encode_whole(self.english.tokens, [pair.english for pair in pairs]).padded(train, PAD)
        )

        def dev_score(fitted: Predict) -> float | None:
            if not len(dev):
                return None
            found = self.translate(module_of(fitted), sentences, dev, known, beams=1)
            return corpus_bleu(found, [pairs[item].english for item in dev])

        examples = Examples((*sentences.inputs(train, known), target), target, torch.from_numpy(train))
        return SupportSet(codec.model_copy(update={"own_words": known}), examples, {}, dev_score)

    def translate(
        self, network: nn.Module, sentences: Sentences, items: Indices, known: Sequence[str], beams: int
    ) -> list[str]:
        """Translate these of the sentences. `known` are the words for which the network has an increment."""
        assert isinstance(network, TranslationNetwork)
        order, device = np.argsort(sentences.lengths[items], kind="stable"), next(network.parameters()).device
        found: list[list[int]] = []
        with torch.no_grad():
            for start in range(0, len(order), _DECODING_BATCH):
                inputs = sentences.inputs(items[order[start : start + _DECODING_BATCH]], known)
                found += network.translate([tensor.to(device) for tensor in inputs], beams)
        texts = self.english.tokens.uncut.decode_batch(found)
        return [" ".join(texts[place].split()) for place in np.argsort(order)]

    def bundle(self, model: Model, folder: Path) -> None:
        translator(model).bundle(self.english, self.language, folder)

    def bundled(self, model: Model, folder: Path) -> Model:
        return translator(model).bundled(folder)

    def _sentences(self, model: Model, network: nn.Module, texts: Sequence[str]) -> Sentences:
        placed = translator(model).on_device(str(next(network.parameters()).device))
        return placed.sentences(self.english, self.language, texts, keep=False)

    def _pairs(self, support: Support, options: ReadOptions, omissions: Omissions) -> list[Pair]:
        if isinstance(support, Mapping):
            given = (
                (repr(english), Pair(as_text(source), as_text(english)))
                for english, sources in support.items()
                for source in (sources if np.iterable(sources) and not isinstance(sources, str) else [sources])
            )
            return whole_pairs(given, omissions)
        label, columns = options.label, (options.column or self.column, options.label or "english")
        if isinstance(support, Path):
            tabbed = not is_table_file(support) or ".tsv" in support.name.lower()
            if label in ("1", "2") or (tabbed and not (label or has_header(support, columns, options.encoding))):
                return read_tab_file(support, label == "1", omissions, options.encoding)
        rows = read_table(support, columns, options.encoding)
        return whole_pairs(((row.place, Pair(*map(row.get, columns))) for row in rows), omissions)

    def _check_length(self, model: Model, text: str) -> None:
        if (count := len(words_of(text))) > _MOST_WORDS:
            raise StepladderError(f"{text[:40]!r}… has {count:,} tokens. A sentence may have {_MOST_WORDS}.")
        translator(model).check_lengths(self.english, [text])

    def _check(self, model: Model, pairs: Sequence[Pair]) -> None:
        if not pairs:
            raise StepladderError("The support set has no pairs.")
        for text in chain(*pairs):
            self._check_length(model, text)
        sources = [pair.source for pair in pairs]
        for line in translator(model).check_script(self.english, sources, "the source sentences", keep=False):
            note(line)
        english = {word for word in self.english.universal if word.isalpha()}
        sides = [sum(word in english for text in side for word in words_of(text)) for side in zip(*pairs, strict=True)]
        if sides[0] > sides[1]:
            raise StepladderError(
                "The source side looks more English than the other. Name the English column: --label 1."
            )
