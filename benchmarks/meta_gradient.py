"""How far a run's meta-gradient is from the plain gradient of its queries: `python benchmarks/meta_gradient.py RUN`."""

import sys
from dataclasses import replace
from statistics import median

import torch

import stepladder

STEPS = 30


def main(run: str) -> None:
    experiment, engine = stepladder.load(run)
    target, cosines = experiment.target, []
    unadapted = replace(target, scales={**target.scales, "inner_lr": 0.0})
    for step in range(STEPS):
        gradients = []
        for spec in (target, unadapted):
            engine.zero_grad()
            engine.backward(experiment.episodes(experiment.training_draw(spec, step)))
            gradients.append(torch.cat([one.grad.flatten() for one in engine.meta_parameters if one.grad is not None]))
        cosines.append(torch.cosine_similarity(*gradients, dim=0).item())
    print(f"The cosine is {median(cosines):.3f} in the median of {STEPS} steps, and at least {min(cosines):.3f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
