"""What a run writes down about itself."""

from importlib.metadata import version
from platform import python_version
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from curricula import EpisodeSpec
from curricula.pacings.base import State

VERSION = "0.2.0"  # not from the installed metadata, which a run from source lacks
FORMAT = 2


class Versioned(BaseModel):
    """What every record says of itself."""

    format: int


class Score(BaseModel):
    """A metric's mean over `n` episodes or examples."""

    model_config = ConfigDict(ser_json_inf_nan="strings")  # The error of an adaptation that diverged is not finite.

    mean: float
    ci95: float
    """Half the width of the 95% interval. `Result.intervals_cover` says what it allows for."""
    n: int


class EvaluationProtocol(BaseModel):
    """What has to agree before two scores can be compared."""

    split: str
    episodes: int
    seed: int
    episode: dict[str, int]
    vary_from: dict[str, int] = Field(default_factory=dict)
    """The fewest ways or shots, where each episode draws its own number uniformly, up to that of `episode`."""
    within_parent: bool = False
    """Whether all classes of an episode have one parent, such as an alphabet."""
    norm: str
    """`support`, `transductive`, `frozen`, `population`, `running`, or `none` for a model with no batch norm."""
    checkpoint: str = "best on validation"

    @property
    def sizes(self) -> str:
        """The size of the task, such as "5-way 1-shot"."""
        if "ways" in self.episode:
            return f"{self._count('ways')}-way {self._count('shots')}-shot{' within-parent' * self.within_parent}"
        return ", ".join(f"{name} {value}" for name, value in self.episode.items()) or f"{self.episodes:,} examples"

    @property
    def brief(self) -> str:
        """What has to stand beside a score, such as "5-way 1-shot, transductive"."""
        if self.norm == "transductive":
            return f"{self.sizes}, transductive"
        return f"{self.sizes}, independent queries" if self.episode else self.sizes

    def __str__(self) -> str:
        parts = [f"{name} {self._count(name)}" for name in self.episode]
        sizes = ", ".join(parts + ["all classes of one parent"] * self.within_parent)
        what = f"episodes ({sizes})" if sizes else "examples"
        return f"{self.episodes:,} {self.split} {what}, batch norm: {self.norm}"

    def _count(self, name: str) -> str:
        most = self.episode[name]
        return f"{fewest}–{most}" if (fewest := self.vary_from.get(name, most)) < most else str(most)


class Execution(BaseModel):
    """How steps are computed. It is decided once, so that a resumed run gives the same bits."""

    device: str
    threads: int
    tasks_per_pass: dict[str, int]
    """By shape of step."""
    parallel_passes: dict[str, int] = Field(default_factory=dict)
    """For each shape that is compiled, the passes that run side by side."""
    workers: int = 1
    onednn: bool = False
    """Whether large linear layers train on oneDNN's product."""


class HeadShapes(BaseModel):
    """What the trained tensors' shapes depend on, beside the recipe's model and learner."""

    settings: list[dict[str, int]]
    objectives: list[str]
    class_count: int

    @property
    def ways(self) -> int:
        """The width of a few-shot head."""
        return max(settings.get("ways", 0) for settings in self.settings)

    def specs(self) -> list[EpisodeSpec]:
        return [EpisodeSpec(settings, objectives=dict.fromkeys(self.objectives, 1.0)) for settings in self.settings]


class Manifest(BaseModel):
    """`run.json`: what is fixed before step 0."""

    format: int = FORMAT
    fingerprint: dict[str, str]
    """Digests of each split that the run reads, of the levels, and of a pretrained model."""
    execution: Execution
    head_shapes: HeadShapes
    classes: dict[str, list[str]]
    """The classes of each split that the run reads, in few-shot classification."""
    pinned: dict[str, Any] = Field(default_factory=dict)
    """The settings that the run has fixed itself, such as a model's revision, with the values that were asked for."""


class Calibration(BaseModel):
    """`calibration.json`: by shots, the temperatures for a predictor's probabilities."""

    format: int = FORMAT
    learner: dict[int, float] = Field(default_factory=dict)
    centroid: dict[int, float] = Field(default_factory=dict)

    def temperature(self, shots: int, by_centroid: bool = False) -> float:
        """The noise in a centroid falls as 1 / shots, so that is the scale to interpolate on."""
        known = self.centroid if by_centroid else self.learner
        counts = sorted(known, reverse=True)
        return float(np.interp(1 / shots, [1 / n for n in counts], [known[n] for n in counts])) if known else 1.0


class LogEntry(BaseModel):
    """A line of `log.jsonl`, written at each validation."""

    step: int
    examples: int
    flops: int = 0
    """The floating-point operations of training so far. A run that began in format 1 has 0."""
    curriculum_flops: int = 0
    """The part of them that teachers and looks at the model took."""
    seconds: float
    loss: float | None
    """The mean training loss since the last record. There is none at step 0."""
    levels: dict[str, dict[str, int]]
    """By axis, the steps spent on each level since the last record."""
    val: dict[str, Score]


class Progress(BaseModel):
    """The part of a checkpoint that is not tensors."""

    step: int = 0
    examples: int = 0
    flops: int = 0
    curriculum_flops: int = 0
    seconds: float = 0.0
    loss_sum: float = 0.0
    levels: dict[str, dict[str, int]] = Field(default_factory=dict)
    scheduler: dict[str, State] = Field(default_factory=dict)
    weighting: State = Field(default_factory=dict)
    log: list[LogEntry] = Field(default_factory=list)

    @property
    def logged_step(self) -> int:
        return self.log[-1].step if self.log else 0


class FurtherTest(BaseModel):
    """How one of the tests of `evaluation.also` was run. Its scores are among the result's own `metrics`."""

    overrides: dict[str, Any]
    metric: str
    """A key of `metrics`, such as `hiragana/accuracy`."""
    leading_metric: str
    """The key to read first: `metric` or, if that is transductive, its batch-independent twin."""
    higher_is_better: bool
    protocol: EvaluationProtocol
    intervals_cover: str


class Result(BaseModel):
    """`result.json`."""

    format: int = FORMAT
    metrics: dict[str, Score]
    metric: str
    """The one that chose the checkpoint."""
    leading_metric: str
    """The one to read first: `metric` or, if that is transductive, its batch-independent twin."""
    higher_is_better: bool = True
    """Whether that holds for these two. It does not for an error, such as a mean squared error."""
    protocol: EvaluationProtocol
    intervals_cover: str = "the choice of episodes"
    """What varies within each `ci95`, in words."""
    notes: list[str] = Field(default_factory=list)
    """What was left out of the data and why, and anything else that bears on the scores."""
    also: dict[str, FurtherTest] = Field(default_factory=dict)
    """The further tests, by name."""
    steps: int
    best_step: int
    examples_seen: int
    flops: int = 0
    """The floating-point operations of training, without validation. A run that began in format 1 has 0."""
    curriculum_flops: int = 0
    """The part of them that teachers and looks at the model took."""
    train_seconds: float
    """Training steps and their compilation, without validation."""
    data_fingerprint: dict[str, str]
    execution: Execution
    versions: dict[str, Any] = Field(
        default_factory=lambda: (
            {"python": python_version(), "stepladder": VERSION} | {name: version(name) for name in ("torch", "numpy")}
        )
    )

    def caption(self, metric: str) -> str:
        """How one of the scores was measured, such as "test, 5-way 1-shot, transductive"."""
        test: FurtherTest | Result = self.also.get(metric.rpartition("/")[0], self)
        protocol = test.protocol
        if protocol.norm == "transductive" and metric != test.metric:
            protocol = protocol.model_copy(update={"norm": "support"})
        return f"{protocol.split}, {protocol.brief}"
