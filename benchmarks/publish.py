"""Writes docs/results.md and its plot from the summaries in benchmarks/results: `python benchmarks/publish.py`.

Any paths after it are first added to the summaries: folders of a `bench` or a run, or files from `evaluate --json`.
"""

import json
import sys
from pathlib import Path
from statistics import fmean

import matplotlib
from jinja2 import StrictUndefined, Template

from stepladder.artifacts.comparison import Arm, Comparison, Effect
from stepladder.artifacts.migrations import migrate
from stepladder.artifacts.records import Result
from stepladder.report.charts import forest

HERE = Path(__file__).parent
COMPARISONS, RUNS, DOCS = HERE / "results/comparisons", HERE / "results/scores", HERE.parent / "docs"
NOT_RUN = "not run"


def read_result(path: Path) -> Result:
    tree = json.loads(path.read_text())
    return Result.model_validate(migrate("result.json", tree, tree["format"]))


def add(path: Path) -> None:
    if (summary := path / "comparison.json").exists():
        for found in map(Comparison.model_validate, json.loads(summary.read_text())):
            if found.failures:
                sys.exit(f"{found.name} has failed runs.")
            (COMPARISONS / f"{found.name}.json").write_text(found.model_dump_json() + "\n")
    else:
        result = read_result(path / "result.json" if path.is_dir() else path)
        (RUNS / f"{path.stem}.json").write_text(result.model_dump_json(exclude={"notes"}) + "\n")  # they name files


class Figures:
    """The cells of the page. Shares are in percent."""

    def __init__(self) -> None:
        self.comparisons = {
            path.stem: Comparison.model_validate_json(path.read_text()) for path in sorted(COMPARISONS.glob("*.json"))
        }
        self.runs = {path.stem: read_result(path) for path in sorted(RUNS.glob("*.json"))}

    def arm(self, comparison: str, name: str = "recipe", metric: str | None = None) -> str:
        """With no metric named, the comparison's own, with its interval."""
        if not (found := self._with_arm(comparison, name)):
            return NOT_RUN
        arm = found.arm(name)
        return _shown(metric, arm.metrics[metric]) if metric else _shown(found.metric, arm.mean, arm.ci95)

    def gain(self, comparison: str, over: str = "baseline") -> str:
        if not (found := self._with_arm(comparison, over)):
            return NOT_RUN
        return _difference(found.metric, found.arm(over).effect)

    def verdict(self, comparison: str, arm: str = "equal-compute", is_curriculum: bool = False) -> str:
        """A curriculum's gain and its verdict. The curriculum is the recipe, unless this arm `is_curriculum`."""
        found = self.comparisons[comparison]
        effect = found.arm(arm).effect
        if is_curriculum:
            verdict = {"better": "worse", "worse": "better"}.get(effect.verdict, effect.verdict)
            turned = {"difference": -effect.difference, "low": -effect.high, "high": -effect.low, "verdict": verdict}
            effect = effect.model_copy(update=turned)
        return _verdict(found.metric, effect)

    def further(self, comparison: str, test: str, arm: str = "recipe") -> str:
        """An arm's score on a further test set."""
        score = self.comparisons[comparison].arm(arm).also[test]
        return _shown(test, score.mean, score.ci95)

    def further_verdict(self, comparison: str, test: str) -> str:
        return _verdict(test, self.comparisons[comparison].arm("equal-compute").also[test].effect)

    def arms(self, comparison: str) -> list[Arm]:
        return self.comparisons[comparison].arms

    def sooner(self, comparison: str, clock: str) -> str:
        """How many times as fast the recipe reached the baseline's final validation score, in `flops` or `seconds`."""
        ratio = getattr(self.comparisons[comparison].primary.speedup, clock)
        return f"{ratio.mean:.1f} times as fast ({ratio.low:.1f} to {ratio.high:.1f})"

    def shortcut(self, comparison: str, name: str) -> str:
        """The lead over the baseline of the recipe at a share of its compute."""
        (effect,) = [one.effect for one in self.comparisons[comparison].shortcuts if one.arm == name]
        return _difference(self.comparisons[comparison].metric, effect)

    def over_best_level(self, comparison: str) -> str:
        found = self.comparisons[comparison]
        return _difference(found.metric, found.best_level.effect)

    def budget(self, comparison: str) -> str:
        if not (found := self.comparisons.get(comparison)):
            return ""
        return f"{found.seeds} × {found.arms[0].cost.steps:,.0f}"

    def size(self, comparison: str) -> str:
        found = self.comparisons.get(comparison)
        return f"{found.arms[0].protocol.episodes:,}" if found else ""

    def run(self, name: str, metric: str | None = None) -> str:
        if not (result := self.runs.get(name)):
            return NOT_RUN
        score = result.metrics[metric := metric or result.metric]
        return _shown(metric, score.mean, score.ci95)

    def mean_of_splits(self, data: str, metric: str) -> str:
        return _shown(metric, fmean(self.runs[f"{data}-{split}"].metrics[metric].mean for split in range(1, 6)))

    def minutes(self, name: str) -> str:
        return f"{self.runs[name].train_seconds / 60:.0f}" if name in self.runs else ""

    def _with_arm(self, comparison: str, name: str) -> Comparison | None:
        found = self.comparisons.get(comparison)
        return found if found and name in [arm.name for arm in found.arms] else None


def _scale(metric: str) -> int:
    return 1 if metric.startswith(("bleu", "chrf")) else 100


def _difference(metric: str, effect: Effect) -> str:
    scale = _scale(metric)
    return f"{scale * effect.difference:+.1f} ({scale * effect.low:+.1f} to {scale * effect.high:+.1f})"


def _verdict(metric: str, effect: Effect) -> str:
    return f"**{effect.verdict}**, {_difference(metric, effect)}"


def _shown(metric: str, *numbers: float) -> str:
    return " ± ".join(f"{_scale(metric) * number:.1f}" for number in numbers)


def page() -> str:
    text = (HERE / "results/page.md.jinja").read_text("utf-8")
    return Template(text, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True).render(the=Figures())


def main(*paths: str) -> None:
    for path in paths:
        add(Path(path))
    (DOCS / "results.md").write_text(page(), "utf-8")
    at_equal_compute = [one for one in Figures().comparisons.values() if one.best_level]
    with matplotlib.rc_context({"svg.hashsalt": "stepladder"}):  # or every drawing would get new ids
        (DOCS / "effects.svg").write_text(forest(at_equal_compute), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
