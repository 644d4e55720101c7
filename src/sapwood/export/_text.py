"""A tree as an indented outline, and as if-then rules."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _spelling as spell
from ._reading import Names, Reading, ShowMissing, check_count


def export_text(
    decision_tree: Any,
    *,
    feature_names: Names = None,
    class_names: Names = None,
    max_depth: int | None = 10,
    spacing: int = 3,
    decimals: int | None = None,
    show_weights: bool = False,
    show_missing: ShowMissing = True,
) -> str:
    """Write a fitted tree as an indented outline, in scikit-learn's layout.

    Parameters
    ----------
    decision_tree : fitted tree estimator
    feature_names, class_names : sequence of str, optional
        Names to use in place of the model's own, in the order of its columns and `classes_`.
    max_depth : int or None
        The tests of nodes down to this depth are shown; the root has depth 0. None shows all.
    spacing : int
        The indentation of each level.
    decimals : int, optional
        Decimals of each number, which gets more where it would be lost or misplace a row.
        By default, as many as it needs.
    show_weights : bool
        Show the training weight of each class in a leaf.
    show_missing : bool or "all"
        Say where missing values and unseen categories go: on the branches of the features that had
        missing values in training, and in a closing line for the rest. "all" says it at every test.
    """
    check_count("max_depth", max_depth)
    check_count("spacing", spacing, 1)
    check_count("decimals", decimals)
    depth = None if max_depth is None else max_depth + 1
    reading = Reading(decision_tree, feature_names, class_names, decimals, show_missing)
    nodes, steps = reading.nodes, reading.steps(depth)
    deepest = nodes.depth.copy()
    for node in range(len(nodes) - 1, 0, -1):
        deepest[nodes.parent[node]] = max(deepest[nodes.parent[node]], deepest[node])

    def line(indent: int, text: str) -> str:
        return ("|" + " " * spacing) * indent + "|" + "-" * spacing + " " + text

    lines = []
    for step in steps:
        if step.branch:
            phrase = reading.phrase(*step.branch)
            is_narrow = phrase.operator in ("<", ">")
            aligned = phrase._replace(operator=phrase.operator + " " * is_narrow)
            lines.append(line(step.depth - 1, str(aligned)))
        if nodes.is_leaf[step.node]:
            lines.append(line(step.depth, _leaf(reading, step.node, show_weights)))
        elif step.depth == depth:
            height = deepest[step.node] - step.depth + 1
            lines.append(line(step.depth, f"truncated branch of depth {height}"))
    return "\n".join([*lines, *reading.notes(steps), ""])


def _leaf(reading: Reading, node: int, show_weights: bool) -> str:
    weight, prediction = reading.nodes.weight[node], reading.prediction(node)
    text = f"class: {prediction}" if reading.classes else f"value: [{prediction}]"
    if show_weights and reading.classes:
        lists = (
            ", ".join(spell.quantity(x, reading.decimals, 5) for x in shares * weight)
            for shares in reading.by_output(reading.nodes.value[node])
        )
        text = f"weights: [{'], ['.join(lists)}] {text}"
    return text if weight else f"{text} (no training rows)"


def export_rules(
    decision_tree: Any,
    *,
    feature_names: Names = None,
    class_names: Names = None,
    decimals: int | None = None,
    show_missing: ShowMissing = True,
) -> str:
    """Write a fitted tree as one if-then rule per leaf, a rule to a line.

    The conditions on one feature are joined. A rule's support is the training rows that it covers,
    and its confidence the share of them that it gets right. A regression rule has the
    spread of its rows in place of a confidence. The parameters are those of `export_text`.
    """
    check_count("decimals", decimals)
    reading = Reading(decision_tree, feature_names, class_names, decimals, show_missing)
    lines, steps = [], reading.steps(None)
    for step in steps:
        if reading.nodes.is_leaf[step.node]:
            phrases = [reading.phrase(condition) for condition in step.path.values()]
            parts = [f"({p})" if p.or_missing and len(phrases) > 1 else str(p) for p in phrases]
            premise = f"if {' and '.join(parts)} then" if parts else "always"
            evidence = _evidence(reading, step.node)
            lines.append(f"{premise} {reading.prediction(step.node)}  [{evidence}]")
    return "\n".join([*lines, *reading.notes(steps), ""])


def _evidence(reading: Reading, node: int) -> str:
    nodes, impurity = reading.nodes, reading.model.target.impurity
    if not nodes.weight[node]:
        return "support 0, no training rows"
    rows = nodes.rows[node]
    support = f"support {spell.count(rows)} ({spell.percent(rows / nodes.rows[0])})"
    if reading.unit == "weight":
        support = f"weighted {support}"
    if reading.classes:
        return f"{support}, {_confidence(reading, node)}"
    spread = nodes.impurity[node]
    if impurity == "squared_error":
        impurity, spread = "standard deviation", np.sqrt(spread)
    return f"{support}, {reading.labelled(impurity)} {spell.quantity(spread, reading.decimals)}"


def _confidence(reading: Reading, node: int) -> str:
    values = reading.by_output(reading.nodes.value[node])
    by_weight = ", ".join(spell.percent(shares.max()) for shares in values)
    if reading.table.class_rows is None:
        return f"weighted confidence {by_weight}"
    pairs = zip(values, reading.by_output(reading.class_amounts(node)), strict=True)
    real = ", ".join(
        spell.percent(rows[shares.argmax()] / (rows.sum() or 1)) for shares, rows in pairs
    )
    return f"confidence {real}" + f", weighted {by_weight}" * reading.table.weighted
