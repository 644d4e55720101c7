"""Properties of every estimator, under options drawn so that each pair of them occurs."""

from itertools import combinations

import numpy as np
import pytest
from sklearn.base import clone, is_classifier

import sapwood as sw

from oracles.random_tables import CRITERIA, random_table

TREES = ["DecisionTreeClassifier", "DecisionTreeRegressor", "ID3Classifier", "C45Classifier"]
FORESTS = [a + b for a in ("RandomForest", "ExtraTrees") for b in ("Classifier", "Regressor")]
OPTIONS = {
    "estimator": TREES + FORESTS,
    "criterion": [0, 1, 2],
    "categorical_split": ["subset", "multiway", "one_vs_rest"],
    "missing": ["learn", "fractional", "blend"],
    "pruning": [None, "pre", "reduced_error", "pessimistic", "merge"],
    "max_depth": [None, 4],
    "max_features": [None, 2],
    "max_leaf_nodes": [None, 12],
    "min_samples_leaf": [1, 3],
    "min_weight_fraction_leaf": [0.0, 0.04],
    "categorical_penalty": [0.0, 1.0],
    "ccp_alpha": [0.0, 0.0037],
    "splitter": ["best", "random"],
    "class_weight": [None, "balanced"],
    "target": ["one", "monotonic", "several"],
}


def cover_pairs():
    """Greedily, few choices of all options in which every two values meet."""
    rng, chosen = np.random.default_rng(0), []
    values = [(name, value) for name in OPTIONS for value in OPTIONS[name]]
    unmet = {(a, b) for a, b in combinations(values, 2) if a[0] != b[0]}
    while unmet:
        draws = [[(k, v[rng.integers(len(v))]) for k, v in OPTIONS.items()] for _ in range(30)]
        best = max(draws, key=lambda draw: len(unmet.intersection(combinations(draw, 2))))
        if unmet.intersection(combinations(best, 2)):
            unmet.difference_update(combinations(best, 2))
            chosen.append(dict(best))
    return chosen


CHOICES = cover_pairs()


class Case:
    def __init__(self, seed):
        options, self.rng = dict(CHOICES[seed % len(CHOICES)]), np.random.default_rng(seed)
        estimator, target = getattr(sw, options.pop("estimator"))(), options.pop("target")
        classifies = is_classifier(estimator)
        criteria = ("gini", "entropy", "gain_ratio") if classifies else CRITERIA[2:]
        options["criterion"] = criteria[options["criterion"]]
        if not classifies and options["pruning"] == "pessimistic":
            options["pruning"] = None
        if target == "monotonic":
            options["monotonic_cst"] = [1, 0, -1, 0, 0]
            options["missing"] = options["missing"].replace("blend", "fractional")  # refused
        table = random_table(
            self.rng,
            "gini" if classifies else options["criterion"],
            160,
            3,
            [3, 7],
            missing_share=0.15,
            n_outputs=1 + (target == "several"),
            n_classes=2 if target == "monotonic" else 0,
        )
        self.X, self.y = table.X[:110].astype(float), table.y[:110]
        self.X_val, self.y_val = table.X[110:].astype(float), table.y[110:]
        self.weight = self.rng.integers(1, 5, 110) * 1.0
        options |= {"n_estimators": 2, "bootstrap": False, "random_state": seed}
        known = {name: options[name] for name in estimator.get_params().keys() & options.keys()}
        self.estimator = estimator.set_params(categorical_features=[3, 4], **known)

    def fit(self, X=None, y=None, weight=None, X_val=None, y_val=None):
        """With the case's own data in place of what is not given."""
        names = ("X", "y", "weight", "X_val", "y_val")
        given = zip(names, (X, y, weight, X_val, y_val), strict=True)
        X, y, weight, X_val, y_val = (getattr(self, k) if v is None else v for k, v in given)
        if self.estimator.pruning not in ("pre", "reduced_error"):
            X_val = y_val = None
        return clone(self.estimator).fit(X, y, weight, X_val=X_val, y_val=y_val)

    def assert_same_partition(self, other, X=None):
        expected = self.fit().apply(self.X)
        np.testing.assert_array_equal(other.apply(self.X if X is None else X), expected)


@pytest.fixture(params=range(len(CHOICES)))
def case(request):
    return Case(request.param)


def test_the_order_of_rows_does_not_matter(case):
    order = case.rng.permutation(len(case.y))
    case.assert_same_partition(case.fit(case.X[order], case.y[order], case.weight[order]))


def test_the_scale_of_weights_does_not_matter(case):
    if isinstance(case.estimator, sw.C45Classifier) or case.estimator.pruning == "pessimistic":
        case.weight /= 10  # Weights that average over 1 are counts of rows to these.
    case.assert_same_partition(case.fit(weight=case.weight * 1.37e-5))


def test_the_units_and_names_of_targets_do_not_matter(case):
    if is_classifier(case.estimator):
        y, y_val = (np.array(list("abcdefg"))[y] for y in (case.y, case.y_val))
    else:
        case.estimator.set_params(ccp_alpha=0.0, merge_threshold=0.0)  # These have its units.
        offset = 0 if case.estimator.criterion == "poisson" else 3e-5
        y, y_val = case.y * 1.3e-6 + offset, case.y_val * 1.3e-6 + offset
    case.assert_same_partition(case.fit(y=y, y_val=y_val))


def test_increasing_maps_of_features_do_not_matter(case):
    """Only a linear map keeps a random cut, or the side of rows that did not place a cut."""
    estimator, X, X_val = case.estimator, case.X.copy(), case.X_val.copy()
    is_random = getattr(estimator, "splitter", None) == "random" or "Extra" in repr(estimator)
    is_linear = is_random or estimator.pruning in ("pre", "reduced_error", "pessimistic")
    for numbers in (X[:, :3], X_val[:, :3]):
        numbers[:] = numbers * 2.0**-30 if is_linear else np.arcsinh(numbers * 50) - 20
    case.assert_same_partition(case.fit(X, X_val=X_val), X)


def test_whole_weights_are_repeated_rows(case):
    estimator = case.estimator.set_params(categorical_penalty=0.0)  # It counts distinct rows.
    if not isinstance(estimator, sw.C45Classifier):
        estimator.set_params(min_samples_leaf=1, missing="learn")  # A leaf has a whole row.
    rows = np.arange(len(case.y)).repeat(case.weight.astype(int))
    case.assert_same_partition(case.fit(case.X[rows], case.y[rows], np.ones(len(rows))))


def test_rows_without_weight_leave_no_trace(case):
    X, y = np.vstack([case.X_val * [3, 3, 3, 1, 2], case.X]), np.concatenate([case.y_val, case.y])
    case.assert_same_partition(case.fit(X, y, np.append(np.zeros(50), case.weight)))


def test_predictions_are_probabilities_or_lie_among_the_targets(case):
    model = case.fit()
    if is_classifier(model):
        outputs = model.predict_proba(case.X_val)
        for shares in outputs if isinstance(outputs, list) else [outputs]:
            np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-12)
            assert shares.min() >= 0
    else:
        predicted = model.predict(case.X_val)
        assert case.y.min() - 1e-9 <= predicted.min() <= predicted.max() <= case.y.max() + 1e-9
    assert round(model.feature_importances_.sum(), 9) in (0, 1)


def test_a_pruned_tree_is_never_larger(case):
    pruned = case.fit()
    case.estimator.set_params(pruning=None, ccp_alpha=0.0)
    trees = (getattr(model, "estimators_", [model]) for model in (pruned, case.fit()))
    for small, full in zip(*trees, strict=True):
        assert small.get_n_leaves() <= full.get_n_leaves()
        assert small.get_depth() <= full.get_depth()
