"""The two steps with which C4.5 simplifies a grown tree. Both read weights as counts of rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from sapwood._core.model.view import TreeView
from sapwood._core.prune.pessimistic import ErrorBasedPruner, find_reachable
from sapwood._data.rows import Rows
from sapwood._data.targets import Target
from sapwood._model.node_values import Values, class_impurity
from sapwood._model.nodes import Nodes
from sapwood._model.outline import Outline
from sapwood._util.arrays import Floats, Ints

from .context import Context, leaves_of, require_known_classes


def _class_starts(target: Target) -> Ints:
    """Where each output's classes start in a value, then where the last ends."""
    return np.cumsum([0, *map(len, target.classes)], dtype=np.int64)


def _row_weight(nodes: Nodes) -> float:
    """The weight that counts as one row: 1, or the mean weight if that is less.

    So whole weights stand for repeated rows, and weights that sum to 1 do not prune everything.
    """
    mean = float(nodes.weight[0] / nodes.rows[0])
    return mean if mean < 1 - 1e-6 else 1.0  # `rows` has single precision


def collapse(nodes: Nodes, target: Target) -> Nodes:
    """Make a leaf of each subtree that saves no training errors."""
    shares = nodes.values
    output = np.repeat(np.arange(target.n_outputs), np.diff(_class_starts(target)))
    most = np.zeros(len(nodes) * target.n_outputs)
    np.maximum.at(most, shares.row * target.n_outputs + output[shares.column], shares.numbers)
    errors = nodes.weight * (1 - most.reshape(len(nodes), -1).mean(axis=1))
    return nodes.cut(
        nodes.subtree_sums(errors * nodes.is_leaf) >= errors - 1e-3 * _row_weight(nodes)
    )


def pessimistic(nodes: Nodes, context: Context, confidence: float, subtree_raising: bool) -> Nodes:
    """Prune by an upper confidence limit on each leaf's training errors.

    With `subtree_raising`, a node's largest branch may take its place, and all statistics are
    counted afresh from the rows. A tree with monotonic bounds is never raised: it would break them.
    """
    target, unit = context.target, _row_weight(nodes)
    if not (subtree_raising and nodes.additive):
        no_rows = Rows(np.empty((0, 0)), np.empty((0, target.n_outputs), np.int32), np.empty(0))
        view, *_ = _prune(nodes, replace(context, rows=no_rows), confidence, unit)
        return nodes.cut(leaves_of(view))
    assert context.rows is not None
    is_known = (context.rows.y >= 0).all(axis=1)
    training = replace(context.rows, weight=context.rows.weight * is_known / unit)
    require_known_classes(training, target)
    return _prune_and_raise(nodes, replace(context, rows=training), confidence, unit)


def _prune(
    nodes: Nodes, context: Context, confidence: float, unit: float
) -> tuple[TreeView, Floats, Floats, dict[int, NDArray[np.uint64]]]:
    """The pruned view. If there are rows, it raises, and the rest is as in ErrorBasedPruner."""
    training, start, view = context.rows, _class_starts(context.target), nodes.view(context.missing)
    assert training is not None
    labels = np.ascontiguousarray(training.y + start[:-1], np.int64)
    counts, rows = np.zeros((len(nodes) if len(labels) else 0, start[-1])), np.zeros(len(nodes))
    walker, z = context.walker(training), float(ndtri(1 - confidence))
    pruner = ErrorBasedPruner(
        walker, view, labels, training.weight, start, counts, rows, unit, confidence, z
    )
    pruner.prune()
    return view, counts, rows, pruner.strays


def _prune_and_raise(nodes: Nodes, context: Context, confidence: float, unit: float) -> Nodes:
    view, counts, rows, strays = _prune(nodes, context, confidence, unit)
    target, kept = context.target, find_reachable(view)
    packed, counts, number = view.tree.nodes[kept], counts[kept], np.cumsum(kept) - 1
    child = np.where(leaves_of(view)[kept], -1, number[packed["child"]])
    links = packed["rule"].copy(), packed["test"].copy(), child, view.tree.categories
    weight = counts.sum(axis=1) / target.n_outputs
    counts /= np.where(weight > 0, weight, 1.0)[:, None]
    # A leaf without rows predicts as its parent.
    source = np.where(weight > 0, np.arange(len(weight)), Outline(*links).parent)
    values = Values.of(counts, target).take(source)
    pruned = Nodes(*links, weight * unit, rows[kept], class_impurity(values, target), values)
    strays = {number[leaf]: codes for leaf, codes in strays.items() if kept[leaf]}
    if not strays:
        return pruned
    # The rules have settled on these tests for these rows, so another pass only counts the leaves.
    return _prune_and_raise(_list_strays(pruned, strays), context, confidence, unit)


def _list_strays(nodes: Nodes, strays: dict[int, NDArray[np.uint64]]) -> Nodes:
    """Give each category that has reached a rest leaf its own branch: a copy of that leaf."""
    n_copies = np.ones(len(nodes), np.int64)
    n_copies[list(strays)] += [len(codes) for codes in strays.values()]
    source, number = np.repeat(np.arange(len(nodes)), n_copies), np.cumsum(n_copies) - n_copies
    rule, lists = nodes.rule.copy(), nodes.categories.tolist()
    for leaf, codes in strays.items():
        node = nodes.parent[leaf]
        listed = np.append(nodes.listed_categories(node), codes.astype(np.int64))
        order, children = np.argsort(listed), source[number[nodes.first_child[node]] :]
        children[: len(order)] = children[order]
        rule[node] = len(lists) << 32 | len(listed) + 1
        missing_branch = np.argsort(order)[nodes.missing_branch[node]]
        lists += [missing_branch, nodes.n_branches[node] - len(listed), *listed[order]]
    child = np.where(nodes.is_leaf, -1, number[nodes.first_child])[source]
    return replace(nodes, rule=rule, categories=np.array(lists, np.uint32)).take(source, child)
