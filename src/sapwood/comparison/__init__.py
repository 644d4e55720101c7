"""One tree against a forest: the same folds, a test of the difference, and a report."""

from ._columns import is_row_number
from ._compare import compare
from ._models import usual_models
from ._problem import infer_task
from ._result import Comparison
from ._split_scores import SplitScores, split_scores

__all__ = [
    "Comparison",
    "SplitScores",
    "compare",
    "infer_task",
    "is_row_number",
    "split_scores",
    "usual_models",
]
