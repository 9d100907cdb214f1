"""Times the translator beside a plain `nn.Transformer` of the same size: `python benchmarks/translation.py [RUN]`.

Training is joint, on the run's own batches. The plain loop has an ordinary source embedding, pads each batch to its
longest sentence and gets tensors that are in memory. Decoding is greedy, on a development set, in batches of 128.
The plain decoder has no cache and is untrained, so it stops each batch where the run's longest translation ends.
"""

import sys
from itertools import cycle

import numpy as np
import torch
from timing import milliseconds
from torch import Tensor, nn

import stepladder
from domains.text.tokens import PAD
from domains.translation.models.transformer import sinusoids
from stepladder.training.experiment import Experiment
from stepladder.training.runtime.allocator import keep_freed_memory
from stepladder.training.trainer import Trainer


class Plain(nn.Module):
    def __init__(self, size, vocabulary: int) -> None:
        super().__init__()
        self.source, self.target = nn.Embedding(size.universal, size.width), nn.Embedding(vocabulary, size.width)
        self.core = nn.Transformer(
            size.width, size.heads, size.layers, size.layers, size.inner, size.dropout, batch_first=True
        )
        for table in (self.source, self.target):
            nn.init.normal_(table.weight, std=size.width**-0.5)

    def encode(self, source: Tensor) -> Tensor:
        return self.core.encoder(self.embed(self.source, source), src_key_padding_mask=source == PAD)

    def decode(self, before: Tensor, memory: Tensor, source: Tensor) -> Tensor:
        mask = self.core.generate_square_subsequent_mask(before.shape[1])
        return self.core.decoder(self.embed(self.target, before), memory, mask, memory_key_padding_mask=source == PAD)

    def embed(self, table: nn.Embedding, tokens: Tensor) -> Tensor:
        return table(tokens.clamp(min=0)) + sinusoids(torch.arange(tokens.shape[1]), table.embedding_dim)


def time_training(experiment: Experiment, plain: Plain) -> list[float]:
    recipe, optimizer = experiment.recipe, torch.optim.AdamW(plain.parameters())
    steps = [experiment.episodes(experiment.training_draw(experiment.target, step)) for step in range(32)]
    batches = cycle(steps)

    def plain_step() -> None:
        optimizer.zero_grad()
        for side in next(batches)[:2]:
            source, target = side.inputs[0][0].clamp(max=recipe.model.universal - 1), side.targets[0]
            states = plain.decode(nn.functional.pad(target[:, :-1], (1, 0)), plain.encode(source), source)
            logits = (states @ plain.target.weight.T).flatten(0, 1)
            nn.functional.cross_entropy(logits, target.flatten(), ignore_index=PAD, label_smoothing=0.1).backward()
        nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
        optimizer.step()

    for language in experiment.scheduler.catalog.tasks:
        experiment.domain.sentences(language)
    times = milliseconds({"ours": Trainer(experiment, experiment.build_engine()).step, "plain": plain_step}, seconds=1)
    return [1000 * experiment.domain.examples(experiment.target) / time for time in times.values()]


def time_decoding(run: str, plain: Plain) -> list[float]:
    experiment, engine = stepladder.load(run, "evaluation.split=val")
    domain, (language,) = experiment.domain, experiment.domain.sampler.tasks("val")
    items, sentences = np.array(domain.languages[language].parts["dev"]), domain.sentences(language)
    batches = [sentences.inputs(items[start : start + 128], ()) for start in range(0, len(items), 128)]
    lengths = [1 + max(map(len, engine.model.eval().translate(batch, 1))) for batch in batches]

    def plain_decoding() -> None:
        for (words, *_), length in zip(batches, lengths, strict=True):
            source = words.clamp(max=experiment.recipe.model.universal - 1)
            memory, tokens = plain.eval().encode(source), source.new_zeros(len(source), 1)
            for _ in range(length):
                logits = plain.decode(tokens, memory, source)[:, -1] @ plain.target.weight.T
                tokens = torch.cat([tokens, logits.argmax(1, keepdim=True)], dim=1)

    ours = lambda: domain.codec.translate(engine.model, sentences, items, (), beams=1)  # noqa: E731
    with torch.no_grad():
        return [1000 * len(items) / time for time in milliseconds({"ours": ours, "plain": plain_decoding}, 3).values()]


def main(run: str | None = None) -> None:
    """Without a trained run, only training is timed, at the size of `translation/meta-nmt`."""
    keep_freed_memory()
    source = f"{run}/recipe.yaml" if run else "translation/meta-nmt"
    recipe = stepladder.load_recipe(source, "curriculum=null", "learner.type=multitask", "tasks_per_step=1")
    experiment = Experiment(recipe)
    plain = Plain(recipe.model, experiment.domain.codec.english.tokens.uncut.get_vocab_size())
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads\n")
    print("| A second | Stepladder | `nn.Transformer` | Ratio |\n|---|---|---|---|")
    rates = {"Training tokens": time_training(experiment, plain)}
    rates |= {"Decoded sentences": time_decoding(run, plain)} if run else {}
    for name, (ours, theirs) in rates.items():
        print(f"| {name} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.1f}× |")


if __name__ == "__main__":
    main(*sys.argv[1:])
