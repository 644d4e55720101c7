"""`C45Classifier` grows the tree that a plain statement of release 8's rules grows."""

import numpy as np
import pytest
from scipy.stats import entropy

import sapwood as sw
from sapwood._data.rows import Rows
from sapwood._model.nodes import expand

from oracles import naive_pruning as naive

N_CLASSES, EPSILON = 3, 1e-6
#: Of each column; 0 for a number. The last has too many to count in a small table's average gain.
N_CATEGORIES = [0, 0, 0, 2, 4, 20]


def draw_table(seed, n):
    rng = np.random.default_rng(seed)
    numbers = rng.integers([4, 30, 1000], size=(n, 3))
    X = np.c_[numbers, *(rng.permutation(n) % k for k in N_CATEGORIES[3:])].astype(float)
    signal = X[:, 0] / 2 + X[:, 1] / 15 + X[:, 2] * X[:, 3] / 700 + (X[:, 4] == 1)
    y = np.digitize(signal + rng.normal(0, 0.4, n), [1.8, 2.8])
    X[:, :5][rng.random((n, 5)) < 0.1 * (seed % 3)] = np.nan
    return X, y


def best_split(x, n_categories, y, weight, mdl):
    """The gain, test and branches of one feature, or None."""
    known = ~np.isnan(x) & (weight > 0)

    def gain(branches):
        counts = np.array([np.bincount(y[b], weight[b], N_CLASSES) for b in branches])
        apart = sum(row.sum() * entropy(row, base=2) for row in counts if row.any())
        return (counts.sum() * entropy(counts.sum(axis=0), base=2) - apart) / weight.sum()

    def allowed(branches, least):
        return sum(weight[b].sum() > least - EPSILON for b in branches) >= 2

    if n_categories:
        branches = [x == category for category in range(n_categories)]
        return (gain(branches), ("category",), branches) if allowed(branches, 2) else None
    least = np.clip(0.1 * weight[known].sum() / N_CLASSES, 2, 25) if mdl else 2
    values = np.unique(x[known])
    cuts = [c for c in (values[1:] + values[:-1]) / 2 if allowed([x <= c, x > c], least)]
    best = None
    for cut in cuts:
        found = gain(branches := [x <= cut, x > cut])
        if best is None or found > best[0] + EPSILON:
            best = found, ("<=", cut), branches
    if best and mdl:
        charged = best[0] - np.log2(len(cuts)) / weight.sum()
        return (charged, *best[1:]) if charged > EPSILON else None
    return best


def grow(X, y, weight, mdl, inherited=None):
    total, counts = weight.sum(), np.bincount(y, weight, N_CLASSES)
    node = naive.Node(-1, (), 0, [], total, total, 0.0, counts / total if total else inherited)
    if total < 4 - EPSILON or total - counts.max() < EPSILON:
        return node
    found = {j: best_split(X[:, j], k, y, weight, mdl) for j, k in enumerate(N_CATEGORIES)}
    found = {j: split for j, split in found.items() if split}
    averaged = [split[0] for j, split in found.items() if N_CATEGORIES[j] < 0.3 * len(y)]
    best_ratio, parts = 0, []
    for j, (gain, test, branches) in found.items() if averaged else ():
        sizes, is_missing = (
            np.array([weight[b].sum() for b in branches]),
            weight * np.isnan(X[:, j]),
        )
        ratio = gain / entropy([*sizes, is_missing.sum()], base=2)
        if gain >= np.mean(averaged) - 0.001 and ratio > best_ratio + EPSILON:
            best_ratio, node.feature, node.test = ratio, j, test
            parts = weight * np.array(branches) + np.outer(sizes / sizes.sum(), is_missing)
    node.children = [grow(X, y, part, mdl, node.value) for part in parts]
    return node


@pytest.mark.parametrize(("seed", "n"), [(0, 60), (1, 60), (2, 60), (3, 300), (4, 200), (5, 150)])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"subtree_raising": False},
        {"pruning": None},
        {"pruning": None, "collapse": False, "mdl_correction": False},
    ],
    ids=["default", "no_raising", "unpruned", "textbook"],
)
def test_c45_follows_its_rules(seed, n, settings):
    X, y = draw_table(seed, n)
    tree = sw.C45Classifier(categorical_features=[3, 4, 5], **settings).fit(X, y)
    target, weight = tree._model.target, np.ones(n)
    root = grow(X, y, weight, tree.mdl_correction)
    if tree.collapse:
        naive.collapse(root, target)
    if tree.pruning:
        rows = Rows(X, y[:, None], weight)
        naive.pessimistic(root, rows, target, "fractional", 0.25, tree.subtree_raising)
    assert root.children
    assert naive.link(expand(tree._model.trees[0], target)).shape() == root.shape()
    expected = [naive.predict(root, x, "fractional") for x in X]
    np.testing.assert_allclose(tree.predict_proba(X), expected, atol=1e-12)
