"""The table of a tree's nodes, in the user's own values."""

from __future__ import annotations

from math import inf
from typing import Any

import numpy as np

from sapwood._data.schema import Column
from sapwood._data.targets import decide

from . import _thresholds as thresholds
from ._conditions import Condition
from ._nodes import class_columns, output_columns
from ._reading import Reading

_OF_A_BRANCH = ("feature", "operator", "threshold", "categories", "missing_share", "condition")


def export_table(decision_tree: Any) -> dict[str, list[Any]]:
    """A row for each node of a fitted tree, as a dict of columns that any data frame takes.

    Rows are in the order of the node numbers that `apply` gives. Each describes the branch that
    leads to its node, so these columns are None at the root:

    - `parent`, and `feature`, the column that the parent tests;
    - `operator`: "<=" or ">" with a `threshold`, "in" or "not in" with `categories`, "is missing"
      or "is not missing";
    - `missing_share`: how much of a missing value or an unseen category takes the branch;
    - `condition`: all that in words.

    The others are `node`, `depth`, `is_leaf`, `rows`, `weight`, `impurity`, `prediction` and, for
    each class, `proba_<class>` and `rows_<class>`.
    """
    reading = Reading(decision_tree, None, None, None, "all")
    table, nodes, target = reading.table, reading.nodes, reading.model.target
    branches: list[tuple[Any, ...]] = [(None,) * len(_OF_A_BRANCH)] * len(nodes)
    for step in reading.steps(None):
        if step.branch:
            test = step.branch[0]
            column = reading.model.schema.columns[test.feature]
            share = float(
                test.missing if reading.model.missing == "learn" else table.share[step.node]
            )
            words = str(reading.phrase(*step.branch))
            branches[step.node] = (column.name, *_test(column, test), share, words)
    columns: dict[str, list[Any]] = {
        "node": list(range(len(nodes))),
        "parent": [None, *nodes.parent[1:].tolist()],
        "depth": nodes.depth.tolist(),
        "is_leaf": nodes.is_leaf.tolist(),
    }
    columns |= zip(_OF_A_BRANCH, map(list, zip(*branches, strict=True)), strict=True)
    columns |= {name: getattr(nodes, name).tolist() for name in ("rows", "weight", "impurity")}
    predictions = decide(target, nodes.value).reshape(len(nodes), -1)
    columns |= zip(output_columns(target), predictions.T.tolist(), strict=True)
    if target.classes:
        rows = np.full(nodes.value.shape, None) if table.class_rows is None else table.class_rows
        columns |= zip(class_columns(target, "proba"), nodes.value.T.tolist(), strict=True)
        columns |= zip(class_columns(target, "rows"), rows.T.tolist(), strict=True)
    return columns


def _test(column: Column, test: Condition) -> tuple[str, Any, list[Any] | None]:
    """An operator, and its threshold or categories."""
    if test.categories is not None:
        values = column.categories or (False, True)
        listed = [values[code] for code in sorted(test.categories.codes)]
        return "not in" if test.categories.inverted else "in", None, listed
    if test.is_empty:
        return "is missing", None, None
    if test.high.value < inf:
        return "<=", thresholds.exact(column, test.high.value), None
    if test.low.value > -inf:
        return ">", thresholds.exact(column, test.low.value), None
    return "is not missing", None, None
