"""The textbook figures of each feature's best split, read from a stump that the engine grows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import inf
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse
from scipy.stats import entropy
from sklearn.base import clone

from sapwood._core.util.stop import Stop
from sapwood._data.criteria import criterion_names
from sapwood._data.ranks import refuse_infinity
from sapwood._data.schema import Column, Schema
from sapwood._data.targets import Target, read_columns
from sapwood._estimator.parameters import check_parameters
from sapwood._fit.inputs import Training, read_training
from sapwood._fit.pruning import split_gains
from sapwood._model.model import MULTIWAY, THRESHOLD
from sapwood._model.node_values import class_impurity
from sapwood._model.nodes import Nodes, expand
from sapwood._util.arrays import Floats
from sapwood.export import _spelling as spell
from sapwood.export import _thresholds as thresholds
from sapwood.export._conditions import Cut
from sapwood.export._grid import align
from sapwood.tree import (
    BaseTree,
    C45Classifier,
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ID3Classifier,
)

from ._problem import infer_task
from ._working import Visit, explain_leaf, explain_winner, visit_nodes

Split = tuple[str | None, float | str | list[Any] | None]


class FeatureScore(NamedTuple):
    """One feature's best split. A feature that cannot split gains 0."""

    #: The split in words, or None if there is none.
    split: str | None
    #: The threshold of a number, or the categories that a two-way split sets apart. Else None.
    cut: float | str | list[Any] | None
    #: The fall in entropy (in regression, in the criterion) on the known rows, times `known_share`.
    gain: float
    #: The entropy of the branches' shares, with the rows that have a missing value as one more
    #: branch.
    split_information: float
    #: The next three are None in regression. The last two are of the known rows.
    gain_ratio: float | None
    conditional_entropy: float | None
    gini_index: float | None
    #: The share of the weight where the feature has a value.
    known_share: float


@dataclass(frozen=True, repr=False)
class SplitScores:
    """What `split_scores` returns. It prints as a table."""

    criterion: str
    #: Of all the rows, by the criterion.
    impurity: float
    #: None in regression.
    entropy: float | None
    gini: float | None
    features: dict[str, FeatureScore]
    #: Whether the rows were given unequal weights, by which they then count in every figure.
    weighted: bool
    #: The feature that a textbook tree tests here, or None for a leaf; and why, in words.
    winner: str | None
    reason: str
    #: The tests on the way to this node, and the weight of the rows that reach it.
    path: list[str]
    weight: float
    #: With `all_nodes`, the nodes below the root, each before its children.
    nodes: list[SplitScores]

    def to_dict(self) -> dict[str, Any]:
        """Every figure, in types that JSON holds."""
        features = {name: row._asdict() for name, row in self.features.items()}
        return vars(self) | {"features": features, "nodes": [node.to_dict() for node in self.nodes]}

    def __repr__(self) -> str:
        if not self.nodes:
            return self._working()
        blocks = []
        for node in [self, *self.nodes]:
            rows = spell.counted(node.weight, "row", "rows")
            rows = f"weight {spell.count(node.weight)}" if self.weighted else rows
            title = f"== {' and '.join(node.path) or 'the root'} ({rows})"
            blocks.append(f"{title}\n{node._working() if node.features else node.reason}")
        return "\n\n".join(blocks)

    def _working(self) -> str:
        if self.entropy is None:
            heading = f"{self.criterion.replace('_', ' ')} {spell.quantity(self.impurity)}"
            shown = {"gain": "gain", "known": "known_share"}
        else:
            heading = f"entropy {self.entropy:.3f}, Gini {self.gini:.3f}"
            shown = {"gain": "gain", "split info": "split_information", "gain ratio": "gain_ratio"}
            shown |= {"Gini index": "gini_index", "known": "known_share"}
        rows = [["feature", "split", *shown]]
        for name, score in self.features.items():
            figures = [f"{getattr(score, field):.3f}" for field in shown.values()]
            if self.entropy is None:
                figures[0] = spell.quantity(score.gain)  # It has the scale of the target.
            marked = spell.plain(name) + " *" * (name == self.winner)
            rows.append([marked, score.split or "none", *figures])
        return "\n".join(
            [
                "weighted " * self.weighted + heading,
                "",
                *align(rows, n_left=2),
                "",
                "* " * bool(self.winner) + self.reason,
            ]
        )


def split_scores(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    criterion: str | None = None,
    categorical_split: str = "multiway",
    categorical_features: Any = "from_dtype",
    all_nodes: bool = False,
) -> SplitScores:
    """The gain, gain ratio and Gini index of each feature's best split of these rows.

    `criterion` picks the cut of a number and the categories of a two-way `categorical_split`; a
    regression criterion, such as "squared_error", takes y as numbers. By default it is that or
    "entropy", by the task that `compare` would infer. There is no least size of a branch and no
    MDL correction. The winner is the feature that ID3, the classroom C4.5 or CART tests, by the
    criterion. `all_nodes` gives the same working at every node of that tree.
    """
    if criterion is None:
        criterion = "squared_error" if _is_quantity(y) else "entropy"
    is_regression = criterion in criterion_names(classifies=False)
    stump = (DecisionTreeRegressor if is_regression else DecisionTreeClassifier)(
        criterion=criterion,
        categorical_split=categorical_split,
        categorical_features=categorical_features,
        max_depth=1,
    )
    check_parameters(stump)
    training = read_training(stump, X, y, sample_weight, (None, None), 0)
    refuse_infinity(training.rows.matrix, training.schema)
    tree = _textbook_tree(stump).set_params(max_depth=None if all_nodes else 1)
    tree._grow(training, 0, lambda _: None)
    visits = visit_nodes(tree, training.rows, None if all_nodes else 0)
    root, *below = (_work_out(visit, stump, training) for visit in visits)
    return replace(root, nodes=below)


def _textbook_tree(stump: BaseTree) -> BaseTree:
    """The tree whose choices the figures explain. Rows without a value take every branch."""
    shape: dict[str, Any] = {"categorical_split": stump.categorical_split}
    if stump.criterion == "gain_ratio":
        return C45Classifier.textbook(**shape)
    if stump.criterion in ("entropy", "log_loss"):
        return ID3Classifier(**shape)
    tree: BaseTree = clone(stump).set_params(missing="fractional")
    return tree


def _work_out(visit: Visit, stump: BaseTree, whole: Training) -> SplitScores:
    rows, target, criterion = visit.rows, whole.target, stump.criterion
    place: dict[str, Any] = {"path": visit.path, "weight": float(rows.weight.sum()), "nodes": []}
    place["weighted"] = bool(np.ptp(whole.rows.weight[whole.rows.weight > 0]))
    if visit.path and (not len(rows.y) or (rows.y == rows.y[0]).all()):
        zero = 0.0 if target.classes else None
        return SplitScores(
            criterion, 0.0, zero, zero, {}, winner=None, reason=explain_leaf(visit, {}), **place
        )

    training = replace(whole, rows=rows)
    matrix = rows.matrix.tocsc() if issparse(rows.matrix) else rows.matrix
    root = _grow(stump, training, Column("constant"), np.zeros((matrix.shape[0], 1)))
    features = {}
    for j, column in enumerate(training.schema.columns):
        cells = matrix[:, [j]].toarray() if issparse(matrix) else matrix[:, [j]]
        weight = rows.weight * ~np.isnan(cells[:, 0])
        known = replace(training, rows=replace(rows, weight=weight))
        nodes = _grow(stump, known, column, cells) if weight.any() else root
        split = _describe(nodes, column, cells[weight > 0])
        features[column.name] = _score(nodes, target, split, weight.sum() / root.weight[0])
    by_entropy, by_gini = (_leaf_impurity(root, target, name) for name in ("entropy", "gini"))
    if visit.winner is None:
        reason = explain_leaf(visit, features)
    else:
        reason = explain_winner(visit.winner, features, criterion)
    impurity = float(root.impurity[0])
    return SplitScores(
        criterion,
        impurity,
        by_entropy,
        by_gini,
        features,
        winner=visit.winner,
        reason=reason,
        **place,
    )


def _is_quantity(y: Any) -> bool:
    columns = read_columns(y)
    first = y if len(columns) == 1 else columns[0]
    return infer_task(first) == "regression"


def _grow(stump: BaseTree, training: Training, column: Column, cells: Floats) -> Nodes:
    alone = Training(
        Schema((column,), named=True), training.target, replace(training.rows, matrix=cells), None
    )
    return expand(stump._tree_builder(alone).grow(0, Stop()), training.target)


def _leaf_impurity(nodes: Nodes, target: Target, impurity: str) -> float | None:
    if not target.classes:
        return None
    each = class_impurity(nodes.values, replace(target, impurity=impurity))
    return float(np.average(each, weights=nodes.weight * nodes.is_leaf))


def _score(nodes: Nodes, target: Target, split: Split, known_share: float) -> FeatureScore:
    known_share = 1.0 if known_share > 1 - 1e-12 else float(known_share)
    if target.classes:
        bits = class_impurity(nodes.values, replace(target, impurity="entropy"))
        nodes = replace(nodes, impurity=bits)
    gain = known_share * max(float(split_gains(nodes)[0] / nodes.weight[0]), 0.0)
    shares = known_share * nodes.weight[nodes.is_leaf] / nodes.weight[0]
    information = float(entropy([*shares, 1 - known_share], base=2))
    return FeatureScore(
        *split,
        gain=gain,
        split_information=information,
        gain_ratio=gain / (information or inf) if target.classes else None,
        conditional_entropy=_leaf_impurity(nodes, target, "entropy"),
        gini_index=_leaf_impurity(nodes, target, "gini"),
        known_share=known_share,
    )


def _describe(nodes: Nodes, column: Column, cells: Floats) -> Split:
    if nodes.is_leaf[0]:
        return None, None
    if nodes.kind[0] == MULTIWAY:
        return f"{nodes.n_branches[0]} branches", None
    if nodes.kind[0] == THRESHOLD:
        x, values = float(nodes.threshold[0]), cells.astype(np.float64)
        cut = Cut(x, (x - values[values <= x].max()) / 2)
        if column.kind == "boolean":
            return "= False", thresholds.intended(cut)
        text = thresholds.write(column, cut)
        return f"<= {text}", thresholds.intended(cut) if column.is_plain else text
    categories = [column.categories[code] for code in nodes.listed_categories(0)]
    names = ", ".join(map(spell.category, categories))
    return f"= {names}" if len(categories) == 1 else f"in {{{names}}}", categories
