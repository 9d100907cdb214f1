"""What an episode is made of. Each domain has its readers, models, loss and metrics."""

from domains.classification import Classification
from domains.codec import Codec
from domains.domain import Data, Domain, Draw, EpisodeSettings, Split
from domains.model import Model
from domains.sampling import ClassIndex

__all__ = ["ClassIndex", "Classification", "Codec", "Data", "Domain", "Draw", "EpisodeSettings", "Model", "Split"]
