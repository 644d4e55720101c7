"""The tuned forest's benchmark reports what follows from its measurements."""

import subprocess
import sys
from pathlib import Path

SCRIPT = """
from benchmarks.tuned.report import markdown

def result(losses, fit):
    return {"rows": {"squared error": losses}, "fit": fit}

print(markdown({
    "a": {"tuned": result([1, 1], 1), "default": result([3, 5], 1), "CatBoost": None},
    "b": {"tuned": result([63, 65], 8), "default": result([1, 1], 2), "CatBoost": None},
}))
"""


def test_ratios_are_geometric_means_and_a_clear_loss_is_counted():
    root = Path(__file__).parents[2]
    text = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=root, text=True)
    assert "| default |  |  | 2.000 (4.250; 1 of 2) | 2.000 (2.500; 0 of 2) |" in text
    assert "1 of 2 tables. The highest is +63.0 (b)" in text
