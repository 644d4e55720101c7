"""Each pruning rule gives the tree that its naive statement gives, on every kind of tree."""

import naive_pruning as naive
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import sapwood as sw
from sapwood import _pruning
from sapwood._model import Rows
from sapwood._nodes import compact, expand
from sapwood._pruning._alpha_search import alpha_grid, deal_folds

SHAPES = [
    ("subset", "learn"),
    ("multiway", "learn"),
    ("one_vs_rest", "fractional"),
    ("multiway", "fractional"),
]
CLASSES = [("gini", 1), ("entropy", 2)]
NUMBERS = [("squared_error", 1), ("squared_error", 2)]


def draw_table(seed, n, criterion, n_outputs):
    """Ties, gaps, categories, label noise, and weights that include 0."""
    rng = np.random.default_rng(seed)
    cells = np.c_[rng.normal(size=(n, 2)).round(1), rng.integers(4, size=(n, 2))]
    y = cells[:, :1] + (cells[:, 2:3] == 1) + 0.6 * rng.normal(size=(n, n_outputs))
    if not criterion.endswith("error"):
        y = np.digitize(y, [0, 1]).astype(np.int32)
    cells[rng.random(cells.shape) < 0.12] = np.nan
    return cells, y, rng.choice([0.0, 1.0, 1.0, 2.5], n)


def nodes_of(tree):
    return expand(tree._model.trees[0], tree._model.target)


class Grown:
    """An unpruned tree, with its training rows and some others."""

    def __init__(self, split, missing, criterion, n_outputs, seed=0):
        self.missing = missing
        kind = sw.DecisionTreeRegressor if "error" in criterion else sw.DecisionTreeClassifier
        settings = {"categorical_split": split, "missing": missing, "criterion": criterion}
        self.make = lambda **more: kind(
            max_depth=5, categorical_features=[2, 3], **settings, **more
        )
        self.X, self.y, self.weight = draw_table(seed, 120, criterion, n_outputs)
        self.X_val, y_val, weight_val = draw_table(seed + 1000, 50, criterion, n_outputs)
        tree = self.fit()
        self.nodes, self.target = nodes_of(tree), tree._model.target
        encode = tree._model.schema.encode
        self.training = Rows(encode(self.X), self.y, self.weight)
        self.validation = Rows(encode(self.X_val), y_val, weight_val)

    def fit(self, **more):
        return self.make(**more).fit(self.X, self.y, sample_weight=self.weight)

    def link(self):
        return naive.link(self.nodes)


def every_tree(targets):
    cases = [(*shape, *target) for shape in SHAPES for target in targets]
    if NUMBERS[0] in targets:
        cases.append(("subset", "learn", "absolute_error", 1))
    return pytest.mark.parametrize("case", cases, ids=lambda case: "-".join(map(str, case)))


@every_tree(CLASSES + NUMBERS)
@pytest.mark.parametrize("rule", ["pre_prune", "reduced_error"])
def test_validation_rules(case, rule):
    grown = Grown(*case)
    arguments = grown.target, grown.missing
    pruned = getattr(_pruning, rule)(grown.nodes, *arguments, grown.validation)
    expected = getattr(naive, rule)(grown.link(), grown.validation, *arguments)
    assert naive.link(pruned).shape() == expected.shape()
    assert len(pruned) < len(grown.nodes)


@every_tree(CLASSES + NUMBERS)
def test_merging(case):
    grown = Grown(*case)
    for threshold in (0, 0.0517, 0.2113, 9):
        pruned = grown.fit(pruning="merge", merge_threshold=threshold)
        expected = naive.merge(grown.link(), threshold or -1)
        assert naive.link(nodes_of(pruned)).shape() == expected.shape()
    assert pruned.get_n_leaves() == 1


@every_tree(CLASSES)
def test_collapse(case):
    grown = Grown(*case)
    pruned = _pruning.collapse(grown.nodes, grown.target)
    assert naive.link(pruned).shape() == naive.collapse(grown.link(), grown.target).shape()


@every_tree(CLASSES)
@pytest.mark.parametrize("confidence", [0.25, 0.05])
def test_pessimistic(case, confidence):
    shapes = []
    for seed, raising in [(0, False), (0, True), (1, False), (1, True)]:
        grown = Grown(*case, seed)
        arguments = grown.target, grown.missing
        nodes = _pruning.pessimistic(grown.nodes, *arguments, grown.training, confidence, raising)
        pruned = naive.link(expand(compact(nodes, grown.target), grown.target))
        expected = naive.pessimistic(grown.link(), grown.training, *arguments, confidence, raising)
        assert pruned.shape() == expected.shape()
        for ours, theirs in zip(pruned.walk(), expected.walk(), strict=True):
            assert (ours.weight, ours.rows) == pytest.approx((theirs.weight, theirs.rows))
            np.testing.assert_allclose(ours.value, theirs.value, atol=1e-12)
            assert not ours.children or ours.gap_branch == theirs.gap_branch
        shapes.append(pruned.shape())
    assert shapes[0] != grown.link().shape()


def test_a_branch_is_raised_and_takes_in_its_siblings_rows():
    # The first test sets three rows apart, two of which the second would get right as well.
    counts = {("odd", "u", 0): 3, ("usual", "u", 0): 8, ("usual", "u", 1): 7, ("usual", "v", 1): 4}
    table = pd.DataFrame([row for row, n in counts.items() for _ in range(n)], columns=[*"aby"])
    X, y = table[["a", "b"]], table.y
    raised = sw.C45Classifier().fit(X, y)
    assert raised.get_n_leaves() <= sw.C45Classifier(subtree_raising=False).fit(X, y).get_n_leaves()


@every_tree(CLASSES + NUMBERS)
def test_each_step_of_the_path_is_the_best_subtree(case):
    grown = Grown(*case)
    path = grown.make().cost_complexity_pruning_path(grown.X, grown.y, grown.weight)
    assert path.ccp_alphas[0] == 0
    sizes = []
    for alpha, impurity in zip(path.ccp_alphas, path.impurities, strict=True):
        pruned = naive.link(nodes_of(grown.fit(ccp_alpha=alpha)))
        assert pruned.shape() == naive.cost_complexity(grown.link(), alpha).shape()
        cost = sum(leaf.weight * leaf.impurity for leaf in pruned.leaves())
        assert cost / pruned.weight == pytest.approx(impurity)
        sizes.append(len(pruned.leaves()))
        if len(sizes) > 2:
            assert len(naive.cost_complexity(grown.link(), alpha * 0.999999).leaves()) == sizes[-2]
    assert sizes == sorted(set(sizes), reverse=True)
    assert sizes[-1] == 1


@every_tree(CLASSES[:1] + NUMBERS[1:])
def test_cross_validation_equals_a_prediction_per_alpha(case):
    grown = Grown(*case)
    rows, trees = grown.training, []

    def grow(index, stop):
        tree = grown.make().fit(grown.X[index], grown.y[index], sample_weight=grown.weight[index])
        trees.append((nodes_of(tree), np.setdiff1d(np.flatnonzero(rows.weight), index)))
        return trees[-1][0]

    def choose(rule, n_threads):
        arguments = grown.nodes, rows, grown.target, grown.missing, grow
        return _pruning.choose_alpha_cv(*arguments, rule, 0, n_threads)

    best, curve = choose("cv", 1)
    assert sorted(np.concatenate([held for _, held in trees])) == list(np.flatnonzero(rows.weight))
    trials = [*np.sqrt(curve.alphas[:-1] * curve.alphas[1:]), 1e9]
    for step in range(0, len(trials), 3):
        loss = np.zeros(len(rows.y))
        for nodes, held in trees:
            root = naive.cost_complexity(naive.link(nodes), trials[step])
            loss[held] = naive.losses(root, rows.take(held), grown.target, grown.missing)
        mean = np.average(loss, weights=rows.weight)
        variance = np.average((loss - mean) ** 2, weights=rows.weight)
        n = rows.weight.sum() ** 2 / np.sum(rows.weight**2)
        assert curve.mean_loss[step] == pytest.approx(mean)
        assert curve.std_error[step] == pytest.approx(np.sqrt(variance / n))
        assert curve.n_leaves[step] == grown.fit(ccp_alpha=curve.alphas[step]).get_n_leaves()

    at = list(curve.alphas).index(best)
    assert curve.mean_loss[at] == pytest.approx(curve.mean_loss.min())
    assert (curve.mean_loss[at + 1 :] > curve.mean_loss[at]).all()
    within = curve.mean_loss <= curve.mean_loss[at] + curve.std_error[at]
    assert choose("1se", 2)[0] == curve.alphas[within].max()


def test_folds_are_stratified():
    grown = Grown("subset", "learn", "gini", 1)
    fold = deal_folds(grown.training, grown.target, 3)
    table = pd.crosstab(fold[fold >= 0], grown.y[fold >= 0, 0])
    assert len(table) == 5
    assert (table.max() - table.min() <= 1).all()
    assert (fold != deal_folds(grown.training, grown.target, 4)).any()


@pytest.mark.parametrize("n", [1, 2, 3, 6])
@pytest.mark.parametrize("kind", [sw.DecisionTreeClassifier, sw.DecisionTreeRegressor])
def test_cross_validation_on_a_tiny_table(kind, n):
    X, y = np.arange(n)[:, None], np.arange(n) // 2
    alpha = kind(ccp_alpha="1se", random_state=0).fit(X, y).ccp_alpha_
    assert alpha in kind().cost_complexity_pruning_path(X, y).ccp_alphas


@pytest.mark.parametrize("missing", ["learn", "fractional"])
@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
def test_a_forest_takes_the_alpha_with_the_best_out_of_bag_score(criterion, missing):
    X, y, _ = draw_table(0, 300, criterion, 1)
    kind = sw.RandomForestClassifier if criterion == "gini" else sw.RandomForestRegressor

    def fit(alpha, n_jobs=1):
        settings = {"missing": missing, "random_state": 0, "oob_score": True, "n_jobs": n_jobs}
        return kind(20, ccp_alpha=alpha, **settings).fit(X, y[:, 0])

    grid = alpha_grid(fit(0.0)._model)
    assert grid[0] == 0
    assert len(grid) > 8
    chosen = fit("oob")
    assert chosen.oob_score_ == pytest.approx(max(fit(alpha).oob_score_ for alpha in grid))
    assert chosen.ccp_alpha_ == fit("oob", 2).ccp_alpha_ > 0


@pytest.mark.parametrize("pruning", ["pre", "reduced_error", "pessimistic"])
@pytest.mark.parametrize(
    "form", [sparse.csr_array, np.asfortranarray, lambda X: sparse.csc_array(X, dtype=np.float32)]
)
def test_the_form_of_the_matrix_changes_nothing(pruning, form):
    rng = np.random.default_rng(0)
    X = rng.integers(-3, 4, (400, 5)) * (rng.random((400, 5)) < 0.5).astype(float)
    y = X[:, 0] + X[:, 4] + rng.normal(size=400) > 0

    def fit(form):
        held_out = {"X_val": form(X[300:]), "y_val": y[300:]} if pruning != "pessimistic" else {}
        return sw.DecisionTreeClassifier(pruning=pruning).fit(form(X[:300]), y[:300], **held_out)

    assert fit(np.array).get_n_leaves() > 1
    np.testing.assert_array_equal(fit(form).predict_proba(X), fit(np.array).predict_proba(X))


def test_c45_reads_whole_weights_as_rows_and_scales_small_ones_up():
    X, y, _ = draw_table(0, 200, "gini", 1)
    y, repeats = y[:, 0], np.random.default_rng(0).integers(1, 4, 200)

    def proba(index, weight):
        tree = sw.DecisionTreeClassifier(pruning="pessimistic", missing="fractional", max_depth=4)
        return tree.fit(X[index], y[index], sample_weight=weight).predict_proba(X)

    rows = np.arange(200)
    np.testing.assert_allclose(proba(rows, repeats), proba(rows.repeat(repeats), None))
    np.testing.assert_allclose(proba(rows, np.full(200, 1 / 200)), proba(rows, None))


@pytest.mark.parametrize("rule", ["pre_prune", "reduced_error", "pessimistic", "cost_complexity"])
def test_a_tree_5000_deep_is_pruned(rule):
    X, y = np.arange(5000.0)[:, None], np.arange(5000, dtype=np.int32) % 2
    tree = sw.DecisionTreeClassifier().fit(X, y)
    assert tree.get_depth() == 4999
    rows = tree._model.target, "learn", Rows(X, 1 - y[:, None], np.ones(5000))
    arguments = {"cost_complexity": (0.001,), "pessimistic": (*rows, 0.25, True)}.get(rule, rows)
    assert len(getattr(_pruning, rule)(nodes_of(tree), *arguments)) < 10


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_cross_validation_does_not_depend_on_the_targets_scale(scale):
    X, y, _ = draw_table(0, 200, "squared_error", 1)
    tree = sw.DecisionTreeRegressor(ccp_alpha="1se", random_state=0)
    plain, scaled = (tree.fit(X, y * factor).ccp_cv_ for factor in (1, scale))
    for figure in ("alphas", "mean_loss", "std_error"):
        np.testing.assert_allclose(scaled[figure] / scale**2, plain[figure])
