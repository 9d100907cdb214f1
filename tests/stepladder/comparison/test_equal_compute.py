"""Arms that are held at a share of the recipe's compute, and how much sooner the recipe is."""

import numpy as np
import pytest
import yaml
from manual import FILES

import stepladder
from stepladder.artifacts.comparison import Comparison, CurvePoint, Speedup
from stepladder.artifacts.run_folder import RunFolder
from stepladder.comparison.analysis.curves import cost_to_reach, speedup
from stepladder.comparison.budgets import Budgeted
from stepladder.comparison.statistics import mean_ratio, paired_difference
from stepladder.comparison.suite import load_suite
from stepladder.report.comparisons.sentences import finding
from stepladder.training.experiment import Experiment

LONGER = {"steps": 40, "evaluation.every": 10, "optimizer": {"warmup": 8, "schedule": "cosine", "average": 0.5}}


@pytest.fixture(scope="module")
def held(recipe, tmp_path_factory):
    folder, against = tmp_path_factory.mktemp("held"), ["equal-compute", "single-levels", "recipe@1/2", "deep@1"]
    deep = "variants.deep={learner.inner_steps: 2}"
    return folder, stepladder.compare(recipe, LONGER, deep, against=against, seeds=2, jobs=1, out=folder)


def runs_of(folder, prefix):
    return [RunFolder(path) for path in sorted(folder.glob(f"{prefix}*/seed-*"))]


def test_held_arms_cost_their_share_with_their_schedules_stretched(held):
    folder, found = held
    shares = {arm.name: arm.cost.flops / found.arm("recipe").cost.flops for arm in found.arms}
    whole = dict.fromkeys(["recipe", "equal-compute", "deep@1", "only 3-shot", "only 2-shot"], 1)
    assert shares == pytest.approx(whole | {"recipe@1/2": 0.5}, abs=0.03)
    assert {len(curve) for arm in found.arms for curve in arm.curves} == {4}
    baseline = stepladder.load_recipe(runs_of(folder, "equal-compute")[0].recipe())
    assert (baseline.steps > 60, baseline.curriculum, baseline.optimizer.schedule) == (True, {}, "cosine")
    assert baseline.optimizer.warmup == round(baseline.steps / 5)
    assert baseline.optimizer.average**baseline.steps == pytest.approx(0.5**40)
    assert {level for entry in runs_of(folder, "only-2-shot")[0].log() for level in entry.levels["support"]} == {
        "2-shot"
    }


def test_a_shorter_recipe_meets_the_baseline_and_the_best_level_is_chosen_on_validation(held):
    folder, found = held
    half, baseline = ([run.scores()["accuracy"] for run in runs_of(folder, arm)] for arm in ("recipe-1-2", "equal-c"))
    (mean, width), _ = paired_difference(half, baseline)
    (shortcut,) = found.shortcuts
    assert (shortcut.arm, shortcut.against) == ("recipe@1/2", "equal-compute")
    assert (shortcut.effect.difference, shortcut.effect.high) == pytest.approx((mean, mean + width))

    levels = {name: found.arm(name).curves for name in ("only 3-shot", "only 2-shot", "equal-compute")}
    best = {name: np.mean([max(point.score for point in curve) for curve in curves]) for name, curves in levels.items()}
    assert best[found.best_level.against] == pytest.approx(max(best.values()))


def test_an_adaptive_recipe_sets_the_budget_by_what_it_really_cost(recipe, tmp_path):
    stuck = {"curriculum.support.pacing": {"type": "plateau", "window": 1000}, "steps": 24}
    found = stepladder.compare(recipe, stuck, against=["equal-compute"], seeds=1, jobs=1, out=tmp_path)
    planned = sum(phase["flops"] for phase in stepladder.plan(recipe, stuck))
    assert found.primary.cost.flops == pytest.approx(found.arm("recipe").cost.flops, rel=0.02)
    assert found.primary.cost.flops > 1.2 * planned


def test_the_baseline_is_given_what_the_difficulty_cost(recipe, tmp_path):
    own_loss = {"curriculum": {"support": None, "items": {"difficulty": {"type": "own_loss"}, "refresh": 4}}}
    found = stepladder.compare(recipe, own_loss, against=["equal-compute"], seeds=1, jobs=1, out=tmp_path)
    ours, theirs = (arm.cost for arm in found.arms)
    assert theirs.curriculum_flops == 0 < ours.curriculum_flops
    assert theirs.steps == pytest.approx(12 * ours.flops / (ours.flops - ours.curriculum_flops), abs=1)
    assert "Of which the difficulty" in (tmp_path / "results.md").read_text()


def test_a_grid_gives_every_trial_the_same_compute_and_the_baseline_as_many(recipe, tmp_path):
    grid = {"curriculum.support.difficulty.multiplier": [2, 3, 4]}
    entry = {"recipe": str(recipe), "overrides": {"steps": 30}, "grid": grid, "against": ["equal-compute"], "seeds": 1}
    (tmp_path / "suite.yaml").write_text(yaml.safe_dump({"comparisons": {"one": entry}}))
    (found,) = stepladder.bench(tmp_path / "suite.yaml", out=tmp_path / "out", jobs=1)
    trials = [RunFolder(path) for path in sorted(tmp_path.glob("out/one/_tuning/*/*"))]
    costs = [run.result().flops for run in trials] + [arm.cost.flops for arm in found.arms]
    assert costs == pytest.approx(8 * [costs[-1]], rel=0.04)
    scores = {run.recipe()["optimizer"]["lr"]: run.result().metrics["accuracy"].mean for run in trials[:3]}
    assert (sorted(scores), found.trials) == ([0.005, 0.01, 0.02], 3)
    chosen = RunFolder(tmp_path / "out/one/equal-compute/seed-0").recipe()["optimizer"]["lr"]
    assert scores[chosen] == max(scores.values())


def curve(*scores):
    return [CurvePoint(steps=n, flops=10 * n, seconds=n, score=score) for n, score in enumerate(scores, start=1)]


def test_the_cost_of_a_score_lies_between_two_validations():
    assert cost_to_reach(curve(0.2, 0.6, 0.1, 0.9), 0.5, True).flops == pytest.approx(17.5)
    assert cost_to_reach(curve(0.6, 0.2), 0.5, False).flops == pytest.approx(12.5)
    assert cost_to_reach([CurvePoint(score=0.9), *curve(0.7, 0.8)], 0.5, True).flops == 10
    assert cost_to_reach(curve(0.2, 0.4), 0.5, True) is None


def test_a_baseline_that_ran_on_does_not_make_its_equal_look_fast():
    flat = curve(0.5, 0.8, 0.8, 0.8, 0.8, 0.8)
    assert speedup([flat], [flat], True).flops.mean == 1


def test_a_seed_that_never_arrives_leaves_no_ratio():
    baseline, fast, stuck = curve(0.2, 0.4, 0.6, 0.8), curve(0.4, 0.8), curve(0.4, 0.7)
    assert speedup([fast, fast], 2 * [baseline], True).flops.mean == pytest.approx(2)
    assert speedup([fast, stuck], 2 * [baseline], True) == Speedup(reached=1)


@pytest.mark.parametrize("scores", [(0.8,), (0.8, 0.8), (0.9, 0.7, 0.8)])
def test_a_baseline_that_had_arrived_by_its_first_validation_leaves_no_ratio(scores):
    assert speedup([curve(0.9, 0.9)], [curve(*scores)], True) == Speedup(reached=1)


def test_the_interval_of_a_ratio_covers_the_truth():
    costs = np.random.default_rng(0).lognormal([np.log(3), 0], 0.3, (1000, 3, 2))
    assert 0.93 < np.mean([(ratio := mean_ratio(seeds)).low < 3 < ratio.high for seeds in costs]) < 0.97


@pytest.mark.parametrize(
    ("effect", "changes", "sentence"),
    [
        (
            (0.031, 0.012, 0.05, "better"),
            {"speedup": {"reached": 2, "flops": {"mean": 2.1, "low": 1.6, "high": 2.8}}},
            "At equal compute, the recipe leads the baseline by 3.1 points of accuracy (95% interval: 1.2 to 5.0), "
            "and reaches the baseline's final validation score 2.10 times as fast (1.60 to 2.80)",
        ),
        ((-0.03, -0.05, -0.01, "worse"), {"speedup": {"reached": 0}}, "by 3.0 points of accuracy (95% interval: 1.0 "),
        ((-0.03, -0.05, -0.01, "worse"), {"speedup": {"reached": 0}}, "and never reaches"),
        ((-0.03, -0.05, -0.01, "worse"), {}, "trails the baseline"),
        ((0.01, -0.01, 0.03, "no detectable difference"), {}, "does not differ detectably from the baseline (+1.0 "),
        ((0.01, 0, 0.02, "no verdict"), {"speedup": {"reached": 1}}, "in only 1 of 2 seeds"),
        ((0.01, 0, 0.02, "no verdict"), {"cost": {"flops": 50}}, "With 200% of the baseline's compute"),
    ],
)
def test_the_finding_says_what_was_measured(held, effect, changes, sentence):
    ours, theirs = (arm.model_dump() | {"cost": {"flops": 100}} for arm in held[1].arms[:2])
    theirs["effect"] = dict(zip(["difference", "low", "high", "verdict"], effect, strict=True), primary=True)
    assert sentence in finding(Comparison(**held[1].model_dump() | {"arms": [ours, theirs | changes]}))


def test_a_budget_between_two_looks_at_the_model_gets_the_nearer_length(recipe):
    own_loss = {"support": None, "items": {"difficulty": {"type": "own_loss"}, "refresh": 8}}
    budgeted = Budgeted(Experiment(stepladder.load_recipe(recipe, {"steps": 32, "curriculum": own_loss})))
    before, after = budgeted.planned_flops(16), budgeted.planned_flops(17)
    assert budgeted.planned_flops(budgeted.within(budgeted.planned_flops(20)).steps) == budgeted.planned_flops(20)
    assert before <= budgeted.planned_flops(budgeted.within((before + after) / 2).steps) <= after


def test_the_tutorials_suite_is_valid(tmp_path):
    (path := tmp_path / "tuned.yaml").write_text(FILES["tuned.yaml"])
    entry = load_suite(path)[0].comparisons["noisy"]
    tuned = stepladder.load_recipe(entry.recipe, {key: values[-1] for key, values in entry.grid.items()})
    assert tuned.curriculum["clean"].difficulty.first == 0.55
