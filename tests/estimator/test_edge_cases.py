"""Inputs that tree libraries are known to get wrong, in every estimator that they apply to."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import sapwood as sw

Y6 = np.array([0, 0, 0, 1, 1, 1])
CLASSIFIERS = [
    sw.DecisionTreeClassifier,
    sw.ID3Classifier,
    sw.C45Classifier,
    sw.RandomForestClassifier,
    sw.ExtraTreesClassifier,
]
REGRESSORS = [sw.DecisionTreeRegressor, sw.RandomForestRegressor, sw.ExtraTreesRegressor]
ALL = CLASSIFIERS + REGRESSORS
BEST_CUTS = [cls for cls in ALL if "Extra" not in cls.__name__]
FORESTS = [cls for cls in ALL if hasattr(cls(), "n_estimators")]


def column(x):
    return np.array(x, float)[:, None]


def plain(cls, **parameters):
    """An estimator whose trees are grown in full, on all rows."""
    if cls in FORESTS:
        parameters = {"n_estimators": 3, "bootstrap": False} | parameters
    if cls is sw.C45Classifier:
        whole = {"min_samples_leaf": 1, "pruning": None, "mdl_correction": False, "collapse": False}
        parameters = whole | parameters
    return cls(**{"random_state": 0} | parameters)


def trees_of(estimator):
    return getattr(estimator, "estimators_", [estimator])


def leaf_counts(estimator):
    return {tree.get_n_leaves() for tree in trees_of(estimator)}


CLOSE_VALUES = {
    "tiny": column(np.arange(1, 7) * 1e-9),
    "large": column(1_700_000_000 + np.arange(6)),
    "large integers": 1_700_000_000 + np.arange(6)[:, None],
    "seconds": pd.DataFrame({"x": pd.date_range("2024-05-01", periods=6, freq="s")}),
    "neighbouring floats": column(1 + np.arange(6) * 2.0**-52),
    "neighbouring float32": (1 + np.arange(6)[:, None] * 2.0**-23).astype("f4"),
    "subnormal": column(np.arange(6) * 5e-324),
    "largest": column(np.array([-1.7, -1.6, -1.5, 1.5, 1.6, 1.7]) * 1e308),
}


@pytest.mark.parametrize("cls", ALL)
def test_close_values_are_not_merged(cls):
    for name, X in CLOSE_VALUES.items():
        model = plain(cls).fit(X, Y6)
        assert model.predict(X).tolist() == Y6.tolist(), name
        assert cls not in BEST_CUTS or leaf_counts(model) == {2}, name


@pytest.mark.parametrize("cls", ALL)
def test_the_two_zeros_are_one_value(cls):
    assert leaf_counts(plain(cls).fit(column([-0.0] * 3 + [0.0] * 3), Y6)) == {1}


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("cls", ALL)
def test_prediction_agrees_with_the_stored_cut(cls, dtype):
    for tree in trees_of(plain(cls).fit(column([0.2, 0.4]).astype(dtype), [0, 1])):
        cut = tree.tree_.threshold[0]
        assert tree.predict(column([cut, np.nextafter(cut, 1)])).tolist() == [0, 1]


@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
@pytest.mark.parametrize("cls", REGRESSORS[:2])
def test_the_scale_and_offset_of_the_target_do_not_matter(cls, criterion):
    # Poisson deviance may not predict 0, and does depend on the offset.
    start, offset = (1, 1e4) if criterion == "poisson" else (0, 1e8)
    for y in (offset + Y6, *((start + Y6) * scale for scale in (1e-9, 1e90, 1e-90))):
        model = plain(cls, criterion=criterion).fit(column(range(6)), y)
        assert leaf_counts(model) == {2}, y
        np.testing.assert_allclose(model.predict(column(range(6))), y, rtol=1e-15)


@pytest.mark.parametrize("cls", ALL)
def test_a_pure_node_is_not_split(cls):
    y = np.full(10, 7 if cls in CLASSIFIERS else 1234.56)
    for weight in (None, np.linspace(0.1, 0.7, 10)):
        model = plain(cls).fit(column(range(10)), y, weight)
        assert leaf_counts(model) == {1}
        assert trees_of(model)[0].predict([[3]]) == y[0]


@pytest.mark.parametrize("cls", ALL)
def test_the_scale_of_weights_does_not_move_a_tied_cut(cls):
    X, y = column(range(5)), [0, 1, 1, 1, 0]
    cuts = {
        trees_of(plain(cls, max_depth=1).fit(X, y, weight))[0].tree_.threshold[0]
        for weight in (None, *(np.full(5, w) for w in (0.1, 0.7, 1e-200, 1e200)))
    }
    assert len(cuts) == 1
    assert cls not in BEST_CUTS or cuts == {0.5}


@pytest.mark.parametrize("weight", [1, 0.1])
def test_one_odd_row_among_millions_is_cut_at(weight):
    """If every cut tied, rows would be split off one by one. The others stand for 3,000 each."""
    y = np.arange(1000) == 490
    tree = sw.DecisionTreeClassifier().fit(column(range(1000)), y, weight * np.where(y, 1, 3000))
    assert (tree.tree_.threshold[0], tree.get_n_leaves()) == (490.5, 3)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_rounding_settles_no_tie_over_many_outputs(criterion):
    half = np.random.default_rng(0).integers(0, 2, (12, 1000))
    y, stump = np.c_[half, half[::-1]], sw.DecisionTreeClassifier(criterion=criterion, max_depth=1)
    for weight in np.linspace(0.1, 3, 12):
        assert stump.fit(column(range(12)), y, np.full(12, weight)).tree_.threshold[0] < 6


@pytest.mark.parametrize("least", [1e-200, 5e-324])
@pytest.mark.parametrize(
    ("cls", "criterion"),
    [(sw.DecisionTreeClassifier, name) for name in ("gini", "entropy", "gain_ratio")]
    + [(sw.DecisionTreeRegressor, name) for name in ("squared_error", "absolute_error")],
)
def test_rows_whose_weights_have_no_square_are_split_as_well_as_any(cls, criterion, least):
    """Such weights come from kernels and decays, as exp(-x)."""
    X, y = column(range(22)), np.repeat([2, 3, 0, 1], [1, 1, 12, 8])
    weight = np.where(y > 1, 1, least)
    tree = cls(criterion=criterion).fit(X, y, weight)
    assert tree.get_n_leaves() == 4
    assert tree.predict(X).tolist() == y.tolist()

    X[5] = np.nan
    shared = cls(criterion=criterion, missing="fractional").fit(X, y, weight)
    assert shared.tree_.n_node_samples[0] == 22


@pytest.mark.parametrize(
    "class_weight", ["balanced", [{0: 0.5, 1: 0.5}] * 4000], ids=["all", "each"]
)
def test_class_weights_over_many_outputs_neither_overflow_nor_vanish(class_weight):
    """Each of four kinds of row is in the rarer class equally often, so all weigh the same."""
    kind = np.arange(40) // 10
    tree = sw.DecisionTreeClassifier(class_weight=class_weight)
    tree.fit(column(range(40)), kind[:, None] == np.arange(4000) % 4)
    assert sorted(tree.tree_.threshold[tree.tree_.feature == 0]) == [9.5, 19.5, 29.5]


@pytest.mark.parametrize("cls", ALL)
def test_only_forests_break_ties_at_random(cls):
    for X, y in [([[0, 0], [1, 1]], [0, 1]), (np.arange(6).repeat(2).reshape(6, 2), Y6)]:
        models = [plain(cls, max_features=None, random_state=seed).fit(X, y) for seed in range(8)]
        roots = {tree.tree_.feature[0] for model in models for tree in trees_of(model)}
        assert roots == ({0, 1} if cls in FORESTS else {0})


@pytest.mark.parametrize("cls", ALL)
def test_one_value_and_missing_values_can_be_split(cls):
    for X in (column([5] * 3 + [np.nan] * 3), pd.DataFrame({"g": ["a"] * 3 + [None] * 3})):
        model = plain(cls, missing="learn", categorical_split="subset").fit(X, Y6)
        assert leaf_counts(model) == {2}
        assert model.predict(X).tolist() == Y6.tolist()


@pytest.mark.parametrize("export", ["export_text", "export_rules", "export_graphviz"])
def test_exports_speak_in_the_terms_of_the_table(export):
    def show(x):
        tree = sw.DecisionTreeClassifier().fit(pd.DataFrame({"x": x}), Y6)
        return str(getattr(sw, export)(tree))

    text = show([1, 2, 3, np.nan, np.nan, np.nan])
    assert "missing" in text
    assert "inf" not in text
    assert "pear" in show(["pear"] * 3 + ["quince"] * 3)
    assert "2024-05-0" in show(pd.date_range("2024-05-01", periods=6))


@pytest.mark.parametrize("cls", ALL)
def test_an_unseen_category_is_a_missing_value(cls):
    model = plain(cls).fit(pd.DataFrame({"g": list("aabb")}), [0, 0, 1, 1])
    answer = getattr(model, "predict_proba", model.predict)
    unseen, missing = answer(pd.DataFrame({"g": ["z", None]}))
    np.testing.assert_array_equal(unseen, missing)
    assert np.all((unseen >= 0) & (unseen <= 1))
    assert not is_classifier(model) or unseen.sum() == pytest.approx(1)


@pytest.mark.parametrize("cls", REGRESSORS[1:])
def test_rows_never_out_of_bag_are_not_scored(cls):
    forest = cls(3, bootstrap=True, oob_score=True, random_state=0)
    forest.fit(column(range(20)), 1000 + np.arange(20))
    always_drawn = set.intersection(*map(set, forest.estimators_samples_))
    assert always_drawn == set(np.flatnonzero(np.isnan(forest.oob_prediction_))) != set()
    assert forest.oob_score_ > 0.8


@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample"])
@pytest.mark.parametrize("cls", CLASSIFIERS[3:])
def test_class_weights_leave_every_row_an_out_of_bag_estimate(cls, class_weight):
    y = np.arange(1000) >= 970
    forest = cls(bootstrap=True, class_weight=class_weight, oob_score=True, random_state=0)
    shares = forest.fit(column(range(1000)), y).oob_decision_function_
    assert np.isfinite(shares).all()
    assert shares[y].argmax(axis=1).mean() > 0.9


@pytest.mark.parametrize(
    ("x", "y", "alphas", "n_leaves"),
    [
        (range(4), [0, 1, 10, 11], [0, 0.125, 25], [4, 2, 1]),
        ([0, 0, 1, 1, 2, 2], [0, 0.1, 0, 0.1, 0, 0.1], [0], None),
    ],
)
def test_the_pruning_path_has_each_alpha_once(x, y, alphas, n_leaves):
    path = sw.DecisionTreeRegressor().cost_complexity_pruning_path(column(x), y)
    assert path.ccp_alphas.tolist() == pytest.approx(alphas, abs=0)
    trees = [sw.DecisionTreeRegressor(ccp_alpha=a).fit(column(x), y) for a in path.ccp_alphas]
    errors = [np.mean((tree.predict(column(x)) - y) ** 2) for tree in trees]
    assert errors == pytest.approx(path.impurities)
    assert n_leaves in (None, [tree.get_n_leaves() for tree in trees])


def test_deep_trees_need_no_deep_stack(tmp_path):
    X, y = column(range(5000)), np.arange(5000) % 2
    tree = sw.DecisionTreeClassifier().fit(X, y)
    assert tree.get_depth() == 4999
    tree.save(tmp_path / "deep")
    for copy in (tree, pickle.loads(pickle.dumps(tree)), sw.load(tmp_path / "deep")):
        assert (copy.predict(X) == y).all()
    for pruning in ("pre", "reduced_error", "pessimistic", "merge"):
        assert tree.prune(pruning, X, y).get_n_leaves() <= 5000
    assert tree.prune(ccp_alpha=0.01).get_n_leaves() == 1
    assert tree.decision_path(X[-3:]).sum(axis=1).max() == 5000
    for export in (sw.export_text, sw.export_rules, sw.export_graphviz):
        assert "0.5" in str(export(tree))
    assert "<svg" in tree._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("cls", ALL)
def test_an_identifier_is_left_out(cls):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 4)), columns=list("abcd"))
    y = 1 * (X.a + X.b + rng.normal(size=400) > 0)
    named = X.assign(customer=[f"c{i}" for i in range(400)])
    with pytest.warns(UserWarning, match="customer"):
        model = plain(cls).fit(named[:300], y[:300])
    without = plain(cls).fit(X[:300], y[:300])
    np.testing.assert_array_equal(model.predict(named[300:]), without.predict(X[300:]))
