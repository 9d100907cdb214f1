"""Completes a run's weights with those of its frozen backbone, which checkpoints leave to their publisher."""

from collections.abc import Iterable

import torch
from torch import Tensor

from stepladder.artifacts.run_folder import RunFolder
from stepladder.config.loading import load_recipe
from stepladder.training.history.fingerprints import with_revision


def best_weights(run: RunFolder, wanted: Iterable[str]) -> dict[str, Tensor]:
    """The run's best checkpoint. The backbone is read only if that lacks some of the wanted names."""
    if (saved := run.load("best")[0]).keys() >= set(wanted):
        return saved
    manifest, codec = run.manifest(), run.codec()
    if not codec or not (revision := manifest.fingerprint.get("model")):
        return saved
    with torch.random.fork_rng(devices=[]):
        network = codec.network(with_revision(load_recipe(run.recipe()), revision).model, manifest.head_shapes.specs())
    return {name: weight for name, weight in network.named_parameters("model") if not weight.requires_grad} | saved
