"""How good a model is, and whom to contact."""

from oml.evaluation.calls import evaluate
from oml.evaluation.comparing import compare
from oml.evaluation.comparison import Comparison
from oml.evaluation.models import evaluate_model
from oml.evaluation.report import Report

__all__ = ["Comparison", "Report", "compare", "evaluate", "evaluate_model"]
