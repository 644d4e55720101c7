"""With missing="blend", pruning scores each candidate tree by what `predict` would say."""

from dataclasses import replace

import numpy as np
import pytest

import sapwood as sw
from sapwood._data.rows import Rows
from sapwood._fit.pruning import RULES, choose_alpha_cv, cost_complexity
from sapwood._fit.pruning.alpha_search import alpha_grid
from sapwood._fit.pruning.context import Context
from sapwood._model.nodes import compact, expand
from sapwood._model.prediction import Predictor

from oracles import naive_pruning as naive


def draw_table(seed, n, classes):
    """Sparse enough for empty branches, with forks within forks, and weights far apart."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=n).round(1), rng.integers([3, 6, 9], size=(n, 3))]
    y = X[:, :1] + X[:, 1:2] + X[:, 2:3] % 2 + rng.normal(size=(n, 1))
    X[rng.random(X.shape) < 0.25] = np.nan
    y = np.digitize(y, [1, 2.5]).astype(np.int32) if classes else y
    return Rows(X, y, rng.choice([0, 1, 1, 1, 300], n) * rng.uniform(1, 2, n))


def grow(rows, split, classes):
    kind = sw.DecisionTreeClassifier if classes else sw.DecisionTreeRegressor
    tree = kind(missing="blend", categorical_split=split, categorical_features=[1, 2, 3])
    model = tree.set_params(max_depth=4).fit(rows.matrix, rows.y, rows.weight)._model
    return model, expand(model.trees[0], model.target)


def losses(model, nodes, rows):
    pruned = replace(model, trees=(compact(nodes, model.target),))
    predictions = Predictor(pruned).mean(model.schema.encode(rows.matrix), None)
    return naive.row_losses(predictions, rows.y, model.target)


def prune_by_predicting(model, nodes, rows, rule):
    def before_children(node):
        return [node, *(n for child in nodes.children(node) for n in before_children(child))]

    def after_children(node):
        return [*(n for child in nodes.children(node) for n in after_children(child)), node]

    is_cut = np.full(len(nodes), rule == "pre")
    for node in before_children(0) if rule == "pre" else after_children(0):
        before = rows.weight @ losses(model, nodes.cut(is_cut), rows)
        is_cut[node] ^= True
        if rows.weight @ losses(model, nodes.cut(is_cut), rows) >= before * (1 - 1e-13):
            is_cut[node] ^= True
    return nodes.cut(is_cut)


EVERY_TREE = pytest.mark.parametrize(
    ("split", "classes"), [(s, c) for s in ("multiway", "subset") for c in (True, False)]
)


@EVERY_TREE
@pytest.mark.parametrize("rule", ["pre", "reduced_error"])
def test_validation_rules(split, classes, rule):
    n_unlike_fractional = 0
    for seed in range(16):
        model, nodes = grow(draw_table(seed, 70, classes), split, classes)
        rows = draw_table(seed + 100, 60, classes)
        encoded = replace(rows, matrix=model.schema.encode(rows.matrix))
        blend, fractional = (
            naive.link(RULES[rule].cut(nodes, Context(model.target, missing, encoded))).shape()
            for missing in ("blend", "fractional")
        )
        assert blend == naive.link(prune_by_predicting(model, nodes, rows, rule)).shape()
        n_unlike_fractional += blend != fractional
    assert n_unlike_fractional


@EVERY_TREE
def test_the_curve_of_cross_validation(split, classes):
    rows, folds = draw_table(0, 150, classes), []
    model, nodes = grow(rows, split, classes)

    def grow_fold(index, stop):
        held = np.setdiff1d(np.flatnonzero(rows.weight), index)
        weight = rows.weight * np.isin(np.arange(150), index)
        folds.append((held, *grow(replace(rows, weight=weight), split, classes)))
        return folds[-1][2]

    arguments = nodes, rows, model.target, "blend", grow_fold
    _, curve = choose_alpha_cv(*arguments, "cv", 0, 1, "accuracy")
    trials = [*np.sqrt(curve.alphas[:-1] * curve.alphas[1:]), 1e9]
    for trial, found in zip(trials, curve.mean_loss, strict=True):
        loss = np.zeros(150)
        for held, model, tree in folds:
            loss[held] = losses(model, cost_complexity(tree, trial), rows.take(held))
        assert found == pytest.approx(np.average(loss, weights=rows.weight))


@pytest.mark.parametrize("seed", range(3))
def test_a_forest_takes_the_alpha_with_the_best_out_of_bag_score(seed):
    rows = draw_table(seed, 200, False)

    def fit(alpha):
        forest = sw.RandomForestRegressor(20, missing="blend", oob_score=True, random_state=0)
        return forest.set_params(ccp_alpha=alpha).fit(rows.matrix, rows.y[:, 0])

    best = max(fit(alpha).oob_score_ for alpha in alpha_grid(fit(0.0)._model))
    assert fit("oob").oob_score_ == pytest.approx(best)
