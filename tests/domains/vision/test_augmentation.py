from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_weights

import stepladder
from curricula import EpisodeSpec, Examples, StepladderError
from domains import Draw
from domains.vision.augmentation import Augmentation
from stepladder.training.experiment import Experiment

AUGMENT = "data.augment={shift: 0.2, stretch: 0.2, turn: 20, mirror: true}"


def distorted(image, copies=200, seed=0, **settings):
    labels = torch.zeros(1, copies, dtype=torch.long)
    examples = Examples((image.expand(1, copies, *image.shape).clone(),), labels, labels)
    draw = Draw("train", EpisodeSpec({}), seed, 0, range(1))
    return Augmentation(**settings).apply(examples, draw, "support").inputs[0][0]


def dot_offsets(**settings):
    """Where a dot goes that starts 10 pixels right of the middle of 41: pixels across and down from the middle."""
    image = torch.zeros(1, 41, 41)
    image[0, 19:22, 29:32] = 1
    ink, places = distorted(image, **settings)[:, 0], torch.arange(41.0) - 20
    return [ink.sum(axis) @ places / ink.sum((1, 2)) for axis in (1, 2)]


@given(st.integers(1, 3), st.integers(2, 12), st.integers(2, 12), st.integers(0, 99))
def test_a_mirror_alone_flips_about_half_and_changes_nothing_else(channels, height, width, seed):
    image = torch.rand(channels, height, width, generator=torch.Generator().manual_seed(seed))
    images = distorted(image, seed=seed, mirror=True)
    kept, flipped = (torch.isclose(images, like, atol=1e-5).flatten(1).all(1) for like in (image, image.flip(-1)))
    assert (kept ^ flipped).all()
    assert 60 < flipped.sum() < 140


def test_each_amount_is_in_its_stated_unit():
    across, down = dot_offsets(shift=0.1)
    assert [(across - 10).abs().max(), down.abs().max()] == pytest.approx([4.1, 4.1], abs=0.15)
    across, down = dot_offsets(turn=30)
    assert torch.atan2(down, across).rad2deg().aminmax() == pytest.approx((-30, 30), abs=1.5)
    across, down = dot_offsets(stretch=0.2)
    assert across.aminmax() == pytest.approx((10 / 1.2, 10 / 0.8), abs=0.3)
    assert down.abs().max() < 1e-4


def test_only_training_is_distorted_and_workers_agree_on_it(recipe):
    plain, augmented = (Experiment(stepladder.load_recipe(recipe, *changes)) for changes in ([], [AUGMENT]))
    for split in ("val", "test"):
        draw = plain.evaluation_draw(split, range(3))
        torch.testing.assert_close(augmented.episodes(draw)[:2], plain.episodes(draw)[:2], rtol=0, atol=0)
    draw = plain.training_draw(plain.target, step=3)
    whole, share = (augmented.episodes(part).query.inputs[0] for part in (draw, replace(draw, slots=range(2, 4))))
    assert not torch.allclose(whole, plain.episodes(draw).query.inputs[0], atol=0.1)
    torch.testing.assert_close(share, whole[2:])


def test_a_class_cannot_be_told_by_its_distortion(recipe, monkeypatch):
    experiment, pattern = Experiment(stepladder.load_recipe(recipe, AUGMENT)), torch.rand(1, 16, 16)
    monkeypatch.setattr(experiment.domain, "inputs", lambda _, items: (pattern.repeat(*items.shape, 1, 1, 1),))
    support, query, _ = experiment.episodes(experiment.training_draw(experiment.target))
    images = torch.cat([*support.inputs, *query.inputs]).flatten(0, 1)
    assert len(images.unique(dim=0)) == len(images)


def test_mirrored_classes_face_the_same_way_in_the_support_and_the_query_set(recipe):
    plain, mirrored = (
        Experiment(stepladder.load_recipe(recipe, *way)) for way in ([], ["data.augment.mirror=classes"])
    )
    draw = plain.training_draw(plain.scheduler.spec(0))
    before, after = (
        torch.cat([side.inputs[0].unflatten(1, (3, -1)) for side in experiment.episodes(draw)[:2]], dim=2)
        for experiment in (plain, mirrored)
    )
    kept, flipped = (torch.isclose(after, like, atol=1e-5).flatten(2).all(2) for like in (before, before.flip(-1)))
    assert (kept ^ flipped).all()
    assert kept.any()
    assert flipped.any()


def test_a_users_folder_trains_with_it_unless_the_backbone_is_frozen(toy_omniglot, tmp_path, cli):
    folder = ["vision/folder", f"data.path={toy_omniglot}", "data.size=16", "steps=3", "evaluation.episodes=10"]
    for name, changes in [("plain", []), ("augmented", [AUGMENT])]:
        cli("train", *folder, "model={type: conv4, width: 4}", *changes, "--out", tmp_path / name)
    with pytest.raises(AssertionError, match="not equal"):
        assert_same_weights(tmp_path / "plain", tmp_path / "augmented")
    with pytest.raises(StepladderError, match=r"Remove data\.augment"):
        stepladder.plan(*folder, AUGMENT)


def test_colour_scales_brightness_and_saturation_by_up_to_its_share():
    images = distorted(torch.tensor([0.5, 0.4, 0.3])[:, None, None].expand(3, 4, 4), colour=0.25)
    brightness = images.mean((1, 2, 3)) / 0.4
    assert [brightness.min(), brightness.max()] == pytest.approx([0.75, 1.25], abs=0.02)
    redness = (images[:, 0] - images[:, 2]).mean((1, 2)) / 0.2 / brightness  # by saturation and by contrast
    assert 0.75**2 <= redness.min() < 0.75 < 1.25 < redness.max() <= 1.25**2
