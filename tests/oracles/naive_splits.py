"""The best split by trying every one, and a check of each node of a fitted tree against that.

Nothing here is shared with the engine: each branch's cost is summed from its own rows.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.sparse import issparse
from scipy.special import xlogy

from sapwood._model.model import MULTIWAY, THRESHOLD
from sapwood._model.nodes import expand


@dataclass(frozen=True)
class Entries:
    """The rows in a node, with the weight and the share of itself that each has there."""

    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    share: np.ndarray

    def scaled(self, factor):
        kept = factor > 0
        weight, share = self.weight * factor, self.share * factor
        return Entries(self.X[kept], self.y[kept], weight[kept], share[kept])


def costs(impurity, y, weights):
    """Weight times impurity, averaged over outputs, for each row of `weights`."""
    total = np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    cost = 0
    for column in y.T:
        if impurity in ("gini", "entropy"):
            counts = weights @ (column[:, None] == np.unique(column))
            shares = counts / total
            terms = counts * (1 - shares) if impurity == "gini" else -xlogy(counts, shares)
            cost += terms.sum(axis=1) / (1 if impurity == "gini" else np.log(2))
        elif impurity == "absolute_error":
            cost += (weights @ abs(column[:, None] - column)).min(axis=1)
        elif impurity == "poisson":
            amount = weights @ column
            cost += weights @ xlogy(column, column) - xlogy(amount, amount / total[:, 0])
        else:
            centred = column - column[0]
            cost += (weights * (centred - weights @ centred[:, None] / total) ** 2).sum(axis=1)
    return cost / y.shape[1]


def typed_slack(a, b):
    """Between short decimals, a threshold moves by their rounding; test_thresholds.py says how."""
    size = max(abs(a), abs(b))
    if all(x in (float(f"{x:.6g}"), float(np.float32(f"{x:.5g}"))) for x in (a, b)):
        return 2.0**-23 * size
    return 2.0**-52 * size * all(x == float(f"{x:.14g}") for x in (a, b))


def weighted_median(column, weight):
    """Midway between the least and the greatest value that minimise the absolute error."""
    error = weight @ abs(column[:, None] - column)
    best = column[error <= error.min() * (1 + 1e-13)]
    return (best.min() + best.max()) / 2


def branches_taken(nodes, node, x):
    """The branch of each value at a node, with missing values in its missing value branch."""
    if nodes.kind[node] == THRESHOLD:
        branch = x > nodes.threshold[node]
    elif nodes.has_rest_leaf[node]:
        branch = [[*nodes.listed_categories(node), value].index(value) for value in x.tolist()]
    elif nodes.kind[node] == MULTIWAY:
        branch = np.nan_to_num(x)
    else:
        branch = ~np.isin(x, nodes.listed_categories(node))
    return np.where(np.isnan(x), nodes.missing_branch[node], branch).astype(int)


class Oracle:
    """What a fitted estimator's parameters allow, and what each allowed split gains."""

    def __init__(self, estimator, X, y, weight=None):
        self.estimator, self.model = estimator, estimator._fitted
        self.impurity, self.classes = self.model.target.impurity, self.model.target.classes
        matrix = self.model.schema.encode(X)
        matrix = (matrix.toarray() if issparse(matrix) else matrix).astype(float)
        y = np.reshape(y, (len(matrix), -1))
        ones = np.ones(len(y))
        self.rows = Entries(matrix, y, ones if weight is None else weight, ones)

    def candidates(self, x, feature):
        """One row for each split, with the branch of each value."""
        is_missing, values = np.isnan(x), np.unique(x[~np.isnan(x)])
        category = np.minimum(np.searchsorted(values, x), len(values) - 1)
        shape, n = self.estimator.categorical_split, len(values)
        if not n:
            return np.empty((0, len(x)), int)
        if not self.model.schema.n_categories[feature]:
            by_category = np.arange(n) > np.arange(n)[:, None]
        elif shape == "multiway":
            by_category = np.arange(n)[None]
        elif shape == "one_vs_rest":
            by_category = ~np.eye(n, dtype=bool)
        else:
            by_category = np.array([(0, *rest) for rest in product((0, 1), repeat=n - 1)])
        sides = range(max(by_category.max(), 1) + 1 if is_missing.any() else 1)
        if shape == "multiway" and self.model.schema.n_categories[feature]:
            sides = sides[:n]
        return np.vstack([np.where(is_missing, side, by_category[:, category]) for side in sides])

    def gains(self, entries, splits):
        """The fall in cost for each split, or -inf if a limit forbids it."""
        gain = costs(self.impurity, entries.y, entries.weight[None]) + np.zeros(len(splits))
        n_branches, allowed = np.zeros(len(splits)), np.ones(len(splits), bool)
        least_weight = self.estimator.min_weight_fraction_leaf * self.root_weight
        for branch in np.unique(splits):
            taken = splits == branch
            weights = taken * entries.weight
            gain -= costs(self.impurity, entries.y, weights)
            fits = taken @ entries.share >= self.estimator.min_samples_leaf - 1e-9
            fits &= weights.sum(axis=1) >= least_weight * (1 - 1e-11)
            if self.impurity == "poisson":
                fits &= (weights @ entries.y > 0).all(axis=1)
            n_branches += taken.any(axis=1)
            allowed &= fits | ~taken.any(axis=1)
        return np.where(allowed & (n_branches > 1), gain, -np.inf)

    def deciding(self, entries, feature):
        """The entries on which a split of this feature is scored."""
        if self.model.missing == "learn":
            return entries
        return entries.scaled(~np.isnan(entries.X[:, feature]))

    def best_gain(self, entries, feature):
        entries = self.deciding(entries, feature)
        splits = self.candidates(entries.X[:, feature], feature)
        return self.gains(entries, splits).max() if len(splits) else -np.inf

    def gain_of(self, nodes, node, entries):
        entries = self.deciding(entries, nodes.feature[node])
        branch = branches_taken(nodes, node, entries.X[:, nodes.feature[node]])
        return self.gains(entries, branch[None])[0]

    def value(self, entries):
        weight, columns = entries.weight, entries.y.T
        if self.classes:
            marks = [c[:, None] == labels for c, labels in zip(columns, self.classes, strict=True)]
            return weight @ np.hstack(marks) / weight.sum()
        if self.impurity == "absolute_error":
            return [weighted_median(column, weight) for column in columns]
        return weight @ entries.y / weight.sum()

    def walk(self, tree=0):
        """Yield `nodes, node, entries` for each node that training rows reach."""
        root = self.rows
        if hasattr(self.estimator, "estimators_samples_"):
            draws = np.bincount(self.estimator.estimators_samples_[tree], minlength=len(root.y))
            # Unequal weights are spent on the draws, if there are any.
            is_spent = self.estimator.bootstrap and np.ptp(root.weight[root.weight > 0]) > 0
            root = replace(root, weight=draws * (1.0 if is_spent else root.weight))
        self.root_weight = root.weight.sum()
        nodes = expand(self.model.trees[tree], self.model.target)
        waiting = [(0, root.scaled(root.weight > 0))]
        while waiting:
            node, entries = waiting.pop()
            yield nodes, node, entries
            x = entries.X[:, nodes.feature[node]]
            shared = np.isnan(x) & (self.model.missing != "learn")
            for branch, child in enumerate(nodes.children(node)):
                taken = (branches_taken(nodes, node, x) == branch) & ~shared
                share = entries.weight[taken].sum() / entries.weight[~shared].sum()
                if taken.any():
                    waiting.append((child, entries.scaled(taken + shared * share)))
                else:
                    assert nodes.kind[node] == MULTIWAY
                    assert nodes.weight[child] == 0

    def slack(self, entries):
        """What rounding can do to a gain."""
        if self.classes:
            return 1e-10 * entries.weight.sum()
        if self.impurity == "poisson":
            return 1e-10 * (entries.weight @ entries.y).sum()
        return 1e-9 * costs(self.impurity, entries.y, entries.weight[None])[0]

    def may_split(self, nodes, node, entries):
        deep = nodes.depth[node] >= (self.estimator.max_depth or np.inf)
        few = entries.share.sum() <= self.estimator.min_samples_split - 1 + 1e-9
        return not (deep or few or (entries.y == entries.y[0]).all())

    def check_statistics(self, nodes, node, entries):
        weight = entries.weight.sum()
        cost = costs(self.impurity, entries.y, entries.weight[None])[0]
        assert abs(nodes.weight[node] - weight) <= 1e-9 * weight
        assert abs(nodes.rows[node] - entries.share.sum()) <= 1e-5 * len(entries.y)
        assert abs(nodes.impurity[node] * weight - cost) <= self.slack(entries) + 1e-12 * weight
        assert abs(nodes.value[node] - self.value(entries)).max() <= 1e-9, f"value of {node}"

    def check_cut(self, nodes, node, entries):
        """A threshold is midway between neighbours, and unseen missing values take the heavier
        branch."""
        x, threshold = entries.X[:, nodes.feature[node]], nodes.threshold[node]
        if np.isfinite(threshold):
            a, b = x[x <= threshold].max(), x[x > threshold].min()
            slack = typed_slack(a, b)
            assert abs(threshold - (a / 2 + b / 2)) <= slack
        if not np.isnan(x).any():
            weights = nodes.weight[list(nodes.children(node))]
            assert weights[nodes.missing_branch[node]] >= weights.max() * (1 - 1e-9)

    def check_tree(self, tree=0):
        """Assert that every node is as exhaustive search has it. Return the number of splits."""
        for nodes, node, entries in self.walk(tree):
            self.check_statistics(nodes, node, entries)
            if not self.may_split(nodes, node, entries):
                assert nodes.is_leaf[node]
                continue
            best = max(self.best_gain(entries, j) for j in range(entries.X.shape[1]))
            if nodes.is_leaf[node]:
                assert best == -np.inf, f"leaf {node} could be split"
                continue
            gain = self.gain_of(nodes, node, entries)
            assert gain > -np.inf, f"node {node} breaks a limit"
            assert gain >= best - self.slack(entries), f"node {node} gains {gain}, not {best}"
            self.check_cut(nodes, node, entries)
        return np.count_nonzero(~nodes.is_leaf)
