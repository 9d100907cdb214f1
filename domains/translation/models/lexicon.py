"""The Universal Lexical Representation (Gu et al., 2018)."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Lexicon(nn.Module):
    """A word is Σ αᵢ universalᵢ, where α = softmax(query · A · keyᵢ / τ) over English words i.

    With `projection`, a linear map of the query is added.
    """

    def __init__(
        self, words: int, size: int, width: int, temperature: float, learn_keys: bool, projection: bool
    ) -> None:
        super().__init__()
        self.temperature = temperature
        self.keys = nn.Parameter(torch.zeros(words, size), requires_grad=learn_keys)
        self.transform = nn.Parameter(torch.eye(size))
        self.universal = nn.Parameter(torch.randn(words, width) / width**0.5)
        self.projection = nn.Linear(size, width, bias=False) if projection else None

    def attention(self, queries: Tensor, nearest: Tensor) -> Tensor:
        """[tokens, candidates]: over each token's `nearest` English words or, with none given, over all."""
        moved = queries.to(self.transform) @ self.transform / self.temperature
        if not nearest.shape[1]:
            return (moved @ self.keys.T).softmax(-1)
        return (moved[:, None] @ functional.embedding(nearest, self.keys).mT)[:, 0].softmax(-1)

    def forward(self, words: Tensor, queries: Tensor, nearest: Tensor) -> Tensor:
        """[tokens, width]. Tokens with the same number in `words` are mixed once."""
        distinct, places = words.unique(return_inverse=True)
        tokens = torch.arange(len(words), device=words.device)
        first = torch.empty_like(distinct).scatter_reduce(0, places, tokens, "amin", include_self=False)
        embedded = self._mixture(queries[first], nearest[first])
        if self.projection:
            embedded = embedded + self.projection(queries[first].to(self.transform))
        return functional.embedding(places, embedded)

    def _mixture(self, queries: Tensor, nearest: Tensor) -> Tensor:
        weights = self.attention(queries, nearest)
        if not nearest.shape[1]:
            return weights @ self.universal
        return (weights[:, None] @ functional.embedding(nearest, self.universal))[:, 0]
