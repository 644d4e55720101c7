"""Refusing a model that a database would not take, with the setting that would fit."""

from __future__ import annotations

from sapwood._model.model import Model

from ._dialects import Dialect


def check_size(model: Model, sql: Dialect, n_columns: int) -> None:
    """It counts only leaves, so it answers before any text is made."""
    if n_columns > sql.max_columns:
        raise ValueError(
            f"The statement needs {n_columns:,} columns, and {sql.title} takes "
            f"{sql.max_columns:,}. Fit on fewer columns or classes, or use export_onnx."
        )
    leaves = [len(tree.leaf_weight) for tree in model.trees]
    # Each number of a value has a CASE of its own. Shared missing values add a sum over the leaves.
    per_leaf = model.target.width * (1 if model.missing == "learn" else 8)
    room = sql.max_branches // per_leaf
    if sum(leaves) <= room:
        return
    settings = []
    if model.calibration:
        settings.append("a lower effort or n_estimators")
    else:
        if (each := room // len(leaves)) > 1:
            settings.append(f"max_leaf_nodes={each}")
        if n_trees := int(0.95 * room) // max(leaves):
            settings.append(f"n_estimators={n_trees}")
    raise ValueError(
        f"This model has {sum(leaves):,} leaves, and {sql.title} can take {room:,} of its kind in "
        f"one statement. Fit with {' or '.join(settings) or 'fewer trees'}, or use export_onnx."
    )


def check_nesting(nesting: int, sql: Dialect) -> None:
    if nesting > sql.max_nesting:
        raise ValueError(
            f"A tree of this model nests {nesting} CASE expressions, and {sql.title} can parse "
            f"{sql.max_nesting}. Fit with max_leaf_nodes={2 ** (sql.max_nesting + 1) - 1}, or use "
            "export_onnx."
        )
