"""Each pruning rule gives the tree that its naive statement gives, on every kind of tree."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import brier_score_loss

import sapwood as sw
from sapwood._data.folds import cross_validation_folds
from sapwood._data.rows import Rows
from sapwood._fit import pruning as _pruning
from sapwood._fit.pruning.alpha_search import alpha_grid
from sapwood._fit.pruning.c45 import collapse, pessimistic
from sapwood._fit.pruning.context import Context
from sapwood._model.nodes import compact, expand

from oracles import naive_pruning as naive

SHAPES = [
    ("subset", "learn"),
    ("multiway", "learn"),
    ("one_vs_rest", "fractional"),
    ("multiway", "fractional"),
]
CLASSES = [("gini", 1), ("entropy", 2)]
NUMBERS = [("squared_error", 1), ("squared_error", 2)]


def draw_table(seed, n, criterion, n_outputs):
    """Ties, missing values, categories, label noise, and weights that include 0."""
    rng = np.random.default_rng(seed)
    cells = np.c_[rng.normal(size=(n, 2)).round(1), rng.integers(4, size=(n, 2))]
    y = cells[:, :1] + (cells[:, 2:3] == 1) + 0.6 * rng.normal(size=(n, n_outputs))
    if not criterion.endswith("error"):
        y = np.digitize(y, [0, 1]).astype(np.int32)
    cells[rng.random(cells.shape) < 0.12] = np.nan
    return cells, y, rng.choice([0.0, 1.0, 1.0, 2.5], n)


def nodes_of(tree):
    return expand(tree._model.trees[0], tree._model.target)


def shape_of(tree):
    return naive.link(nodes_of(tree)).shape()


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
@pytest.mark.parametrize("rule", ["pre", "reduced_error"])
def test_validation_rules(case, rule):
    grown = Grown(*case)
    arguments = grown.target, grown.missing
    pruned = _pruning.RULES[rule].cut(grown.nodes, Context(*arguments, grown.validation))
    naively = naive.pre_prune if rule == "pre" else naive.reduced_error
    expected = naively(grown.link(), grown.validation, *arguments)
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
    pruned = collapse(grown.nodes, grown.target)
    assert naive.link(pruned).shape() == naive.collapse(grown.link(), grown.target).shape()


@every_tree(CLASSES)
@pytest.mark.parametrize("confidence", [0.25, 0.05])
def test_pessimistic(case, confidence):
    shapes = []
    for seed, raising in [(0, False), (0, True), (1, False), (1, True)]:
        grown = Grown(*case, seed)
        arguments = grown.target, grown.missing
        nodes = pessimistic(grown.nodes, Context(*arguments, grown.training), confidence, raising)
        pruned = naive.link(expand(compact(nodes, grown.target), grown.target))
        expected = naive.pessimistic(grown.link(), grown.training, *arguments, confidence, raising)
        assert pruned.shape() == expected.shape()
        for ours, theirs in zip(pruned.walk(), expected.walk(), strict=True):
            assert (ours.weight, ours.rows) == pytest.approx((theirs.weight, theirs.rows))
            np.testing.assert_allclose(ours.value, theirs.value, atol=1e-12)
            assert not ours.children or ours.missing_branch == theirs.missing_branch
        shapes.append(pruned.shape())
    assert shapes[0] != grown.link().shape()


@pytest.mark.parametrize("missing", ["learn", "fractional"])
@pytest.mark.parametrize("split", ["subset", "multiway"])
def test_raising_where_only_some_tests_meet_missing_values(split, missing):
    n_raised = 0
    for seed in range(4):
        X, y, weight = draw_table(seed, 200, "gini", 1)
        X[:, [0, 2, 3]] = np.nan_to_num(X[:, [0, 2, 3]])
        tree = sw.DecisionTreeClassifier(
            categorical_features=[2, 3], categorical_split=split, missing=missing
        ).fit(X, y, weight)
        pruned = tree.prune("pessimistic", X, y, weight)
        assert shape_of(pruned) == prune_naively("pessimistic", tree, Rows(X, y, weight)).shape()
        n_raised += shape_of(pruned) != shape_of(tree.prune("pessimistic", subtree_raising=False))
    assert n_raised


def prune_naively(method, tree, rows):
    root, task = naive.link(nodes_of(tree)), (tree._model.target, tree.missing)
    rules = {
        "pre": lambda: naive.pre_prune(root, rows, *task),
        "reduced_error": lambda: naive.reduced_error(root, rows, *task),
        "pessimistic": lambda: naive.pessimistic(root, rows, *task, 0.25, True),
        "merge": lambda: naive.merge(root, 0.2113),
        None: lambda: naive.cost_complexity(root, 0.0107),
    }
    return rules[method]()


METHODS = {"pre": {}, "reduced_error": {}, "pessimistic": {}}
METHODS |= {"merge": {"merge_threshold": 0.2113}, None: {"ccp_alpha": 0.0107}}
EVERY_METHOD = pytest.mark.parametrize(
    ("method", "criterion"),
    [(method, "gini") for method in METHODS]
    + [(method, "squared_error") for method in METHODS if method != "pessimistic"],
)


def validation_for(method, X, y):
    return {"X_val": X, "y_val": y} if method in _pruning.BY_VALIDATION else {}


@EVERY_METHOD
@pytest.mark.parametrize("shape", SHAPES[::3], ids="-".join)
def test_pruning_a_fitted_tree_equals_pruning_in_fit(shape, method, criterion):
    grown = Grown(*shape, criterion, 1)
    tree, held_out = grown.fit(), validation_for(method, grown.X_val, grown.validation.y)
    rows = Rows(grown.X_val, grown.validation.y, np.ones(50)) if held_out else grown.training
    pruned = tree.prune(method, rows.matrix, rows.y, rows.weight, **METHODS[method])
    refit = grown.make(pruning=method, **METHODS[method])
    refit.fit(grown.X, grown.y, grown.weight, **held_out)
    assert shape_of(pruned) == shape_of(refit) == prune_naively(method, tree, rows).shape()
    np.testing.assert_array_equal(pruned.predict(grown.X_val), refit.predict(grown.X_val))
    assert pruned.get_params() == refit.get_params()
    assert shape_of(tree) == grown.link().shape() != shape_of(pruned)


@EVERY_METHOD
@pytest.mark.parametrize("shape", SHAPES[::3], ids="-".join)
def test_each_tree_of_a_forest_is_pruned_on_its_own(shape, method, criterion):
    X, y, _ = draw_table(0, 120, criterion, 1)
    X_val, y_val, _ = draw_table(1, 40, criterion, 1)
    kind = sw.RandomForestClassifier if criterion == "gini" else sw.RandomForestRegressor
    settings = {"categorical_split": shape[0], "missing": shape[1], "max_depth": 5}
    settings |= {"categorical_features": [2, 3], "random_state": 0}
    full, held_out = kind(3, **settings).fit(X, y), validation_for(method, X_val, y_val)
    pruned = kind(3, pruning=method, n_jobs=2, **settings, **METHODS[method]).fit(X, y, **held_out)
    for tree, ours, drawn in zip(full, pruned, full.estimators_samples_, strict=True):
        rows = Rows(X, y, np.bincount(drawn, minlength=120).astype(float))
        rows = Rows(X_val, y_val, np.ones(40)) if held_out else rows
        assert shape_of(ours) == prune_naively(method, tree, rows).shape()
    assert list(map(shape_of, pruned)) != list(map(shape_of, full))


@pytest.mark.parametrize("method", ["pre", "reduced_error"])
@pytest.mark.parametrize("share", [0.2, 0.5])
def test_a_stratified_share_is_held_out(method, share):
    X, y = np.arange(200)[:, None], np.arange(200) < 30
    tree = sw.DecisionTreeClassifier(pruning=method, validation_fraction=share).fit(X, y)
    nodes = nodes_of(tree)
    assert nodes.weight[0] * nodes.value[0] == pytest.approx(np.array([170, 30]) * (1 - share))
    assert tree.get_n_leaves() == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["reduced_error"], "needs validation rows"),
        (["pessimistic"], "needs the training X and y"),
        (["pessimistic", [[0], [1]], ["c", "d"]], "no class that the tree knows"),
        (["pre", [[0], [1]], ["c", "d"]], "no class that the tree knows"),
        (["reduced_error", [[0], [1]], [0, 1]], "classes are of another type"),
        (["shears"], "'pruning'"),
    ],
)
def test_prune_names_what_it_lacks(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        sw.DecisionTreeClassifier().fit([[0], [1]], ["a", "b"]).prune(*arguments)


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
@pytest.mark.parametrize("metric", ["brier", "accuracy"])
def test_cross_validation_equals_a_prediction_per_alpha(case, metric):
    grown = Grown(*case)
    rows, trees = grown.training, []

    def grow(index, stop):
        tree = grown.make().fit(grown.X[index], grown.y[index], sample_weight=grown.weight[index])
        trees.append((nodes_of(tree), np.setdiff1d(np.flatnonzero(rows.weight), index)))
        return trees[-1][0]

    def choose(rule, n_threads):
        arguments = grown.nodes, rows, grown.target, grown.missing, grow
        return _pruning.choose_alpha_cv(*arguments, rule, 0, n_threads, metric)

    best, curve = choose("cv", 1)
    assert sorted(np.concatenate([held for _, held in trees])) == list(np.flatnonzero(rows.weight))
    trials = [*np.sqrt(curve.alphas[:-1] * curve.alphas[1:]), 1e9]
    for step in range(0, len(trials), 3):
        loss = np.zeros(len(rows.y))
        for nodes, held in trees:
            root = naive.cost_complexity(naive.link(nodes), trials[step])
            loss[held] = naive.losses(root, rows.take(held), grown.target, grown.missing, metric)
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


def test_a_rare_class_keeps_its_splits_unless_errors_are_counted():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3))
    y = rng.random(4000) < np.where(X[:, 0] > 0.5, 0.15, 0.02)
    tree = sw.DecisionTreeClassifier(ccp_alpha="cv", random_state=0).fit(X, y)
    assert (tree.tree_.feature[0], tree.tree_.threshold[0]) == (0, pytest.approx(0.5, abs=0.1))
    assert tree.set_params(ccp_metric="accuracy").fit(X, y).get_n_leaves() == 1


def test_folds_are_stratified():
    grown = Grown("subset", "learn", "gini", 1)

    def deal_folds(rows, target, seed):
        fold = np.full(len(rows.y), -1)
        for number, (_, test) in enumerate(cross_validation_folds(rows, target, seed)):
            fold[test] = number
        return fold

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

    def loss(forest):
        if criterion == "gini":
            return brier_score_loss(y[:, 0], forest.oob_decision_function_)
        return -forest.oob_score_

    chosen = fit("oob")
    assert loss(chosen) == pytest.approx(min(loss(fit(alpha)) for alpha in grid))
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


@pytest.mark.parametrize("rule", ["pre", "reduced_error", "pessimistic", None])
def test_a_tree_5000_deep_is_pruned(rule):
    X, y = np.arange(5000.0)[:, None], np.arange(5000, dtype=np.int32) % 2
    tree = sw.DecisionTreeClassifier().fit(X, y)
    assert tree.get_depth() == 4999
    assert tree.prune(rule, X, 1 - y, ccp_alpha=0 if rule else 0.001).tree_.node_count < 10


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_cross_validation_does_not_depend_on_the_targets_scale(scale):
    X, y, _ = draw_table(0, 200, "squared_error", 1)
    tree = sw.DecisionTreeRegressor(ccp_alpha="1se", random_state=0)
    plain, scaled = (tree.fit(X, y * factor).ccp_cv_ for factor in (1, scale))
    for figure in ("alphas", "mean_loss", "std_error"):
        np.testing.assert_allclose(scaled[figure] / scale**2, plain[figure])
