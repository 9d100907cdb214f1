"""The built-in difficulty proxies."""

from curricula.difficulties.episode_size import SupportSize, Ways
from curricula.difficulties.objectives import Objectives
from curricula.difficulties.ranking import Column, InputLength, ResourceLevel
from curricula.difficulties.relatedness import ClassSimilarity, LabelGranularity

__all__ = [
    "ClassSimilarity",
    "Column",
    "InputLength",
    "LabelGranularity",
    "Objectives",
    "ResourceLevel",
    "SupportSize",
    "Ways",
]
