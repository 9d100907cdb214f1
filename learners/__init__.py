"""How to learn from an episode: the inner loop, the MAML family and the fast layers beneath them."""

from learners.adapted import Adapted
from learners.direct import Direct
from learners.engine import Engine, Route
from learners.learn2learn_backend import Learn2Learn
from learners.learner import Learner, Lesson, Outcome
from learners.maml import Anil, FirstOrderMaml, Maml, MetaSgd, Multitask
from learners.maml_plus_plus import MamlPlusPlus
from learners.network import Network
from learners.prototypes import ProtoMaml, ProtoNet, Supervised
from learners.reptile import Reptile

__all__ = [
    "Adapted",
    "Anil",
    "Direct",
    "Engine",
    "FirstOrderMaml",
    "Learn2Learn",
    "Learner",
    "Lesson",
    "Maml",
    "MamlPlusPlus",
    "MetaSgd",
    "Multitask",
    "Network",
    "Outcome",
    "ProtoMaml",
    "ProtoNet",
    "Reptile",
    "Route",
    "Supervised",
]
