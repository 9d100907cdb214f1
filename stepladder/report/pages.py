"""The HTML reports. Each is one file, with no script and nothing to fetch."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from stepladder import yaml_files
from stepladder.comparison.arms import RECIPE
from stepladder.comparison.findings import Comparison, finished_runs
from stepladder.comparison.study import Study
from stepladder.experiment import Experiment
from stepladder.planning import describe_phases
from stepladder.records import Result
from stepladder.report import charts
from stepladder.report.results import tables_of
from stepladder.report.schedule import schedule_table

_TEMPLATES = Environment(loader=PackageLoader("stepladder.report"), autoescape=True, undefined=StrictUndefined)


def run_page(experiment: Experiment, result: Result, log: charts.Log) -> str:
    details = _details(experiment, result, {RECIPE: [log]})
    return _TEMPLATES.get_template("run.html").render(title="Training run", result=result, details=details)


def comparison_page(title: str, studies: Sequence[Study], comparisons: Sequence[Comparison]) -> str:
    sections = []
    for study, comparison in zip(studies, comparisons, strict=True):
        runs, details = finished_runs(study), None
        if comparison.arms and RECIPE in runs:
            logs = {arm: [run.log() for run in seeds] for arm, seeds in runs.items()}
            details = _details(study.experiments[RECIPE], runs[RECIPE][0].result(), logs)
        sections.append({"comparison": comparison, "tables": list(tables_of(comparison)), "details": details})
    effects = any(arm.effect for comparison in comparisons for arm in comparison.arms)
    forest = charts.forest(comparisons) if effects else None
    return _TEMPLATES.get_template("comparison.html").render(title=title, forest=forest, sections=sections)


def _details(experiment: Experiment, result: Result, logs: Mapping[str, Sequence[charts.Log]]) -> dict[str, Any]:
    trained = {arm: seeds for arm, seeds in logs.items() if all(seeds)}
    return {
        "training": _training(experiment, result.metric, trained) if RECIPE in trained else None,
        "result": result,
        "recipe": yaml_files.dump(experiment.recipe.tree()),
    }


def _training(experiment: Experiment, metric: str, logs: Mapping[str, Sequence[charts.Log]]) -> dict[str, Any]:
    scheduler, phases = experiment.scheduler, describe_phases(experiment)
    levels = {
        axis: [level.name for level in scheduler.levels[axis]]
        for axis, settings in scheduler.axes.items()
        if not settings.joint
    }
    stages = [phase["start"] for phase in phases[1:]] if len(phases) <= 30 else []
    picture = experiment.domain.picture(experiment.training_draw(scheduler.spec(0), tasks=1))
    return {
        "curves": charts.curves(logs, metric, stages),
        "mix": charts.level_mix(levels, logs[RECIPE]) if levels else None,
        "schedule": schedule_table(phases),
        "picture": picture and b64encode(picture).decode(),
    }
