from copy import deepcopy

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from learners.muon import orthogonalised
from stepladder.config.optimizers import AdamW, Muon


@given(st.integers(1, 8), st.integers(24, 40), st.booleans(), st.sampled_from([1e-6, 1.0, 1e6]))
def test_singular_values_come_near_one_and_the_vectors_stay(rows, columns, tall, scale):
    matrices = scale * torch.randn(2, rows, columns, generator=torch.Generator().manual_seed(rows), dtype=torch.float64)
    matrices = matrices.mT if tall else matrices
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    values = left.mT @ orthogonalised(matrices) @ right.mT
    diagonal = values.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(values, diagonal.diag_embed())
    assert 0.6 < diagonal.min() <= diagonal.max() < 1.25


def test_a_zero_gradient_gives_no_step():
    assert not orthogonalised(torch.zeros(1, 3, 4)).any()


def test_hidden_layers_step_as_in_pytorchs_muon_and_the_rest_as_in_adamw():
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Embedding(5, 6), nn.Linear(6, 20), nn.Linear(20, 3))
    theirs, settings = deepcopy(ours), {"lr": 0.01, "weight_decay": 0.1}
    hidden = theirs[1].weight
    optimizers = [
        Muon(**settings).build(ours, list(ours.parameters())),
        AdamW(**settings).build(theirs, [parameter for parameter in theirs.parameters() if parameter is not hidden]),
        torch.optim.Muon([hidden], **settings, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        for pair in zip(ours.parameters(), theirs.parameters(), strict=True):
            gradient = torch.randn_like(pair[0])
            pair[0].grad, pair[1].grad = gradient, gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=5e-4)  # Theirs is in bfloat16.
