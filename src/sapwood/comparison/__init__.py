"""One tree against a forest: the same folds, a test of the difference, and a report."""

from ._compare import compare, usual_models
from ._problem import infer_task
from ._result import Comparison

__all__ = ["Comparison", "compare", "infer_task", "usual_models"]
