"""The public model classes."""

from oml.algo.model import load_model
from oml.algo.rf import rf

__all__ = ["load_model", "rf"]
