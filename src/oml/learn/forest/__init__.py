"""A random forest classifier over binned rows. `docs/forest.md` describes the method."""

from oml.learn.forest.grower import grow_forest
from oml.learn.forest.levels import Blocks, grow_forest_by_levels
from oml.learn.forest.model import SHARE_SCALE, Forest, Leaf, Split
from oml.learn.forest.predictor import Predictor
from oml.learn.forest.rows import TrainingRows
from oml.learn.forest.settings import ForestSettings

__all__ = [
    "SHARE_SCALE",
    "Blocks",
    "Forest",
    "ForestSettings",
    "Leaf",
    "Predictor",
    "Split",
    "TrainingRows",
    "grow_forest",
    "grow_forest_by_levels",
]
