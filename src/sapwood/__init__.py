"""Decision trees and random forests with exact splits at histogram speed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._split_scores import SplitScores, split_scores
    from ._storage import load
    from .comparison import Comparison, compare
    from .forest import (
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from .render import export_graphviz, export_rules, export_svg, export_text, plot_tree
    from .tree import (
        C45Classifier,
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        ExtraTreeClassifier,
        ExtraTreeRegressor,
        ID3Classifier,
    )

__all__ = [
    "C45Classifier",
    "Comparison",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "ID3Classifier",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "SplitScores",
    "compare",
    "export_graphviz",
    "export_rules",
    "export_svg",
    "export_text",
    "load",
    "plot_tree",
    "split_scores",
]

_MODULES = ("tree", "forest", "render", "_storage", "_split_scores", "comparison")


def __getattr__(name: str) -> Any:
    """Import on first use, so that `sapwood --help` does not wait for scikit-learn."""
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{module}"), name, None):
            globals()[name] = found
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
