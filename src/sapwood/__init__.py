"""Decision trees and random forests with exact splits at histogram speed."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import os

    from ._data.schema import UnseenCategoryWarning
    from .comparison import Comparison, SplitScores, compare, split_scores
    from .export import (
        export_graphviz,
        export_onnx,
        export_rules,
        export_sql,
        export_svg,
        export_table,
        export_text,
        plot_tree,
    )
    from .forest import (
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        RandomForestClassifier,
        RandomForestRegressor,
        TunedForestClassifier,
        TunedForestRegressor,
    )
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
    "TunedForestClassifier",
    "TunedForestRegressor",
    "UnseenCategoryWarning",
    "compare",
    "export_graphviz",
    "export_onnx",
    "export_rules",
    "export_sql",
    "export_svg",
    "export_table",
    "export_text",
    "load",
    "plot_tree",
    "split_scores",
]

_MODULES = ("tree", "forest", "export", "comparison")


def load(path: "str | os.PathLike[str]") -> Any:
    """Open a file that `save` wrote, and return the fitted estimator.

    No code in the file is run. A file that is damaged, or from a newer format, raises ValueError.
    """
    from . import forest  # noqa: F401  (It and the trees declare the classes that a file can name.)
    from ._estimator import saving

    return saving.load(path)


def __getattr__(name: str) -> Any:
    """Import on first use, so that `sapwood --help` does not wait for scikit-learn."""
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name == "UnseenCategoryWarning":
        return import_module(f"{__name__}._data.schema").UnseenCategoryWarning
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{module}"), name, None):
            globals()[name] = found
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
