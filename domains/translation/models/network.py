"""The Transformer of Gu et al. (2018), with the universal lexicon as its source embedding."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from domains.text.tokens import PAD
from domains.translation.model import TranslationNetwork
from domains.translation.models.lexicon import Lexicon
from domains.translation.models.packing import Layout, pack, unpacked
from domains.translation.models.search import END, beam_search
from domains.translation.models.transformer import KeysValues, Stack, sinusoids


class UniversalTransformer(TranslationNetwork):
    """A source is each word's number, aligned vector and nearest words, and its rows in `increment` (0 for none)."""

    inner_only = ("increment.",)
    outer_only = ("lexicon.",)

    def __init__(
        self, lexicon: Lexicon, encoder: Stack, decoder: Stack, own_words: int, vocabulary: int, smoothing: float
    ) -> None:
        super().__init__()
        self.width, self.smoothing = lexicon.universal.shape[1], smoothing
        self.lexicon, self.encoder = lexicon, encoder
        self.increment = nn.Embedding(own_words + 1, self.width, padding_idx=0)
        nn.init.zeros_(self.increment.weight)
        self.decoder: Any = decoder
        self.decoder.words = nn.Parameter(torch.randn(vocabulary, self.width) / self.width**0.5)

    def forward(self, words: Tensor, queries: Tensor, nearest: Tensor, own: Tensor, target: Tensor) -> Tensor:
        real = target != PAD
        sources, targets = pack(words != PAD, real)
        memories = self.encode((words, queries, nearest, own), sources)
        before = functional.pad(target[:, :-1], (1, 0), value=END)[real]
        states = targets.spread(self.embed(before, targets.positions))
        earlier, source_mask = targets.may_see(targets).tril(), targets.may_see(sources)
        for layer, memory in zip(self.decoder.layers, memories, strict=True):
            states, _ = layer(states, earlier, (memory, source_mask))
        losses = self._losses(states[targets.slots], target[real])
        return losses.new_zeros(real.shape).index_put((real,), losses)

    def translate(self, source: Sequence[Tensor], beams: int) -> list[list[int]]:
        real = source[0] != PAD
        layout = unpacked(real)
        decoding = _Cached(self, self.encode(source, layout), layout.sentences[:, None, None] >= 0)
        return beam_search(decoding, 3 * real.sum(1) + 10, beams)

    def encode(self, source: Sequence[Tensor], layout: Layout) -> list[KeysValues]:
        """The source as each decoder layer attends to it."""
        real = (source[0] != PAD).nonzero(as_tuple=True)
        *described, own = (tensor[real] for tensor in source)
        words = self.lexicon(*described) + self.increment(own).sum(1) / own.shape[1] ** 0.5
        states, mask = layout.spread(self._placed(words, layout.positions)), layout.may_see(layout)
        for layer in self.encoder.layers:
            states, _ = layer(states, mask)
        states = self.encoder.norm(states)
        return [layer.source.remember(states) for layer in self.decoder.layers]

    def embed(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return self._placed(functional.embedding(tokens, self.decoder.words), positions)

    def logits(self, states: Tensor) -> Tensor:
        return functional.linear(self.decoder.norm(states), self.decoder.words)

    def _losses(self, states: Tensor, wanted: Tensor) -> Tensor:
        """Cross-entropy with label smoothing. The mean logit is that of the mean word, which spares a large sum."""
        normed, words = self.decoder.norm(states), self.decoder.words
        plain = functional.cross_entropy(functional.linear(normed, words), wanted, reduction="none")
        margins: Tensor = (normed * (functional.embedding(wanted, words) - words.mean(0))).sum(1)
        return plain + self.smoothing * margins

    def _placed(self, words: Tensor, positions: Tensor) -> Tensor:
        placed: Tensor = words * self.width**0.5 + sinusoids(positions, self.width)
        return placed


class _Cached:
    def __init__(self, network: UniversalTransformer, memories: list[KeysValues], mask: Tensor) -> None:
        self.network, self.memories, self.mask = network, memories, mask
        self.past: list[KeysValues] = []

    def advance(self, tokens: Tensor) -> Tensor:
        position = tokens.new_tensor(self.past[0].shape[3] if self.past else 0)
        states, seen = self.network.embed(tokens.reshape(-1, 1), position), []
        for number, layer in enumerate(self.network.decoder.layers):
            past = self.past[number] if self.past else None
            states, remembered = layer(states, None, (self.memories[number], self.mask), past)
            seen.append(remembered)
        self.past = seen
        return self.network.logits(states).view(*tokens.shape, -1)

    def keep(self, sentences: Tensor, beams: Tensor) -> None:
        hypotheses = (sentences[:, None] * (len(self.past[0]) // len(self.mask)) + beams).flatten()
        self.past = [past.index_select(0, hypotheses) for past in self.past]
        if len(sentences) < len(self.mask):
            self.memories, self.mask = [memory[sentences] for memory in self.memories], self.mask[sentences]
