"""A textbook tree's working: which rows reach each node, and why its split won."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from sapwood._data.rows import Rows
from sapwood._model.model import THRESHOLD
from sapwood._model.nodes import Nodes
from sapwood._util.arrays import Ints
from sapwood.export import _spelling as spell
from sapwood.export._reading import Reading

if TYPE_CHECKING:
    from ._split_scores import FeatureScore

#: Figures this close, as a share of their size, are tied.
TIE = 1e-9


class Visit(NamedTuple):
    #: The tests on the way to the node, in words.
    path: list[str]
    #: A row that lacks a value on the way has part of its weight.
    rows: Rows
    #: The feature that the tree tests there; None at a leaf.
    winner: str | None
    prediction: str


def visit_nodes(tree: Any, rows: Rows, max_depth: int | None) -> Iterator[Visit]:
    """The nodes of a tree that was grown on `rows` with missing="fractional", each before its
    children."""
    reading = Reading(tree, None, None, None, False)
    nodes, names = reading.nodes, reading.model.schema.names
    waiting, path = {0: rows.take(np.flatnonzero(rows.weight))}, [""]
    for step in reading.steps(max_depth):
        node, here = step.node, waiting.pop(step.node)
        if step.branch:
            path[step.depth :] = [str(reading.phrase(*step.branch))]
        winner = None if nodes.is_leaf[node] else names[nodes.feature[node]]
        yield Visit(path[1:], here, winner, reading.prediction(node))
        if winner is not None and step.depth != max_depth:
            waiting |= _share_out(nodes, node, here)


def _share_out(nodes: Nodes, node: int, rows: Rows) -> dict[int, Rows]:
    """The rows of each child."""
    cells = rows.matrix[:, [nodes.feature[node]]]
    cells = (cells.toarray() if issparse(cells) else cells)[:, 0].astype(np.float64)
    is_missing, branch = np.isnan(cells), _branches(nodes, node, cells)
    found = {}
    for number, child in enumerate(nodes.children(node)):
        share = np.where(is_missing, nodes.weight[child] / nodes.weight[node], branch == number)
        part = rows.take(np.flatnonzero(share))
        found[child] = Rows(part.matrix, part.y, part.weight * share[share > 0])
    return found


def _branches(nodes: Nodes, node: int, cells: Any) -> Ints:
    if nodes.kind[node] == THRESHOLD:
        return np.asarray(cells > nodes.threshold[node], np.int64)
    lists = nodes.branch_categories(node)
    branch_of = {code: number for number, codes in enumerate(lists) for code in codes or ()}
    return np.array([branch_of.get(cell, len(lists) - 1) for cell in cells.tolist()], np.int64)


def explain_leaf(visit: Visit, features: Mapping[str, FeatureScore]) -> str:
    if not len(visit.rows.y):
        cause = "no rows come here, so it follows its parent"
    elif (visit.rows.y == visit.rows.y[0]).all():
        cause = "all its rows agree"
    elif any(score.gain > 1e-6 for score in features.values()):
        cause = "each split that gains leaves too little of a row in one branch"
    else:
        cause = "no split gains anything"
    return f"A leaf, which predicts {visit.prediction}: {cause}."


def explain_winner(winner: str, features: Mapping[str, FeatureScore], criterion: str) -> str:
    """The engine chose the winner. This finds the figure that shows why."""
    able = {name: score for name, score in features.items() if score.split}
    figures, claim, aside = {name: score.gain for name, score in able.items()}, "highest gain", ""
    if winner not in able:
        return f"{spell.plain(winner)} wins, though it gains nothing: no split does."
    if criterion == "gini":
        if any(score.known_share < 1 for score in able.values()):
            return f"{spell.plain(winner)} wins: it lowers Gini most, times its known share."
        figures = {name: -(score.gini_index or 0.0) for name, score in able.items()}
        claim = "lowest Gini index"
    elif criterion == "gain_ratio":
        average = float(np.mean(list(figures.values())))
        ratios = {name: score.gain_ratio or 0.0 for name, score in able.items()}
        figures = {name: ratios[name] for name, gain in figures.items() if gain >= average - TIE}
        claim = f"highest gain ratio of those with at least the average gain of {average:.3f}"
        if (greedy := max(ratios, key=ratios.__getitem__)) not in figures:
            aside = f" {spell.plain(greedy)} has a higher ratio, but too little gain."

    best = max(figures.values())
    tied = [name for name, figure in figures.items() if figure >= best - TIE * abs(best)]
    if winner not in tied:
        return (
            f"{spell.plain(winner)} wins, of the splits that leave enough of a row in each branch."
        )
    amount = spell.quantity(best) if able[winner].gini_index is None else f"{abs(best):.3f}"
    sentence = f"{spell.plain(winner)} wins with {amount}, the {claim}."
    if others := [spell.plain(name) for name in tied if name != winner]:
        order = ", and comes first" if tied[0] == winner else ""
        sentence += f" It ties with {', '.join(others)}{order}."
    return sentence + aside
