"""What to practise next: difficulties, pacings and the scheduler that joins them. Needs no torch."""

from curricula.adaptive import LearningProgress, Plateau
from curricula.component import Component, Settings, UserPath
from curricula.difficulties import (
    ClassSimilarity,
    Column,
    InputLength,
    LabelGranularity,
    Objectives,
    ResourceLevel,
    SupportSize,
    Ways,
)
from curricula.difficulty import Difficulty, check_difficulty, ranked_levels
from curricula.episodes import Episodes, Examples
from curricula.errors import Infeasible, StepladderError
from curricula.level import Catalog, EpisodeSpec, Grouping, Level
from curricula.pacing import (
    AdaptivePacing,
    Competence,
    Constant,
    FixedPacing,
    Geometric,
    Linear,
    Pacing,
    Root,
    Stages,
    Uniform,
)
from curricula.phases import Phase, phases
from curricula.scheduler import Axis, Scheduler
from curricula.weighting import UniformDifficulty, Weighting

__all__ = [
    "AdaptivePacing",
    "Axis",
    "Catalog",
    "ClassSimilarity",
    "Column",
    "Competence",
    "Component",
    "Constant",
    "Difficulty",
    "EpisodeSpec",
    "Episodes",
    "Examples",
    "FixedPacing",
    "Geometric",
    "Grouping",
    "Infeasible",
    "InputLength",
    "LabelGranularity",
    "LearningProgress",
    "Level",
    "Linear",
    "Objectives",
    "Pacing",
    "Phase",
    "Plateau",
    "ResourceLevel",
    "Root",
    "Scheduler",
    "Settings",
    "Stages",
    "StepladderError",
    "SupportSize",
    "Uniform",
    "UniformDifficulty",
    "UserPath",
    "Ways",
    "Weighting",
    "check_difficulty",
    "phases",
    "ranked_levels",
]
