"""The estimators stand in for scikit-learn's, in its checks, its tools and users' code."""

import inspect
import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.feature_selection import RFE
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import validate_data

import sapwood as sw

PAIRS = [
    (getattr(ours, name), getattr(theirs, name))
    for ours, theirs, stems in [
        (sw.tree, tree, ["DecisionTree"]),
        (sw.forest, ensemble, ["RandomForest", "ExtraTrees"]),
    ]
    for name in [stem + task for stem in stems for task in ("Classifier", "Regressor")]
]
CLASSES = [ours for ours, _ in PAIRS] + [sw.ID3Classifier, sw.C45Classifier]
IRIS = load_iris(return_X_y=True, as_frame=True)


def small(cls, **parameters):
    few = {"n_estimators": 10} if "n_estimators" in cls().get_params() else {}
    return cls(**few | parameters)


@pytest.fixture
def signal():
    """The target follows the first of four columns."""
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(300, 4))
    return X, 10 * X[:, 0] + rng.normal(0, 0.1, 300)


def expected_failures(estimator):
    reason = "A bootstrap draws as many rows as there are, so repeating rows changes the draws."
    kinds = ["dense", "sparse"] if getattr(estimator, "bootstrap", False) else []
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in kinds}


@parametrize_with_checks(list(map(small, CLASSES)), expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("ours", "theirs"), PAIRS)
def test_parameters_and_defaults_carry_over(ours, theirs):
    own = inspect.signature(ours).parameters
    for name, wanted in inspect.signature(theirs).parameters.items():
        default = "from_dtype" if name == "categorical_features" else wanted.default
        assert (own[name].default, own[name].kind) == (default, wanted.kind)
    assert all(f"\n{name} : " in ours.__doc__ for name in own)


@pytest.mark.parametrize(("ours", "theirs"), PAIRS)
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_methods_and_attributes_carry_over(ours, theirs, n_outputs):
    X, y = IRIS
    y = y if n_outputs == 1 else np.c_[y > 0, y > 1] * 1
    bagged = {"n_estimators": 30, "bootstrap": True, "oob_score": True}
    parameters = bagged if issubclass(theirs, ensemble.BaseEnsemble) else {}
    own, peer = (cls(random_state=0, **parameters).fit(X, y) for cls in (ours, theirs))
    assert own.__sklearn_tags__() == peer.__sklearn_tags__()
    undocumented = {"estimator", "estimator_params", "class_weight"}
    for name in {n for n in dir(peer) if n[0] != "_" and hasattr(peer, n)} - undocumented:
        found, wanted = getattr(own, name), getattr(peer, name)
        if inspect.ismethod(wanted):
            arguments = list(inspect.signature(wanted).parameters)
            assert list(inspect.signature(found).parameters)[: len(arguments)] == arguments
        elif isinstance(wanted, np.ndarray):
            assert np.shape(found) == wanted.shape, name
    for method in ("predict", "predict_proba", "apply"):
        if hasattr(peer, method):
            assert np.shape(getattr(own, method)(X)) == np.shape(getattr(peer, method)(X))


def test_tree_arrays_equal_scikit_learns(signal):
    X, y = signal[0].astype(np.float32), signal[1]
    weight = np.random.default_rng(1).uniform(1, 2, len(y))
    own, peer = (
        module.DecisionTreeRegressor(max_depth=3).fit(X, y, weight) for module in (sw, tree)
    )

    def in_preorder(arrays, node=0):
        children = arrays.children_left[node], arrays.children_right[node]
        return [node, *(n for c in children if c != -1 for n in in_preorder(arrays, c))]

    order = in_preorder(own.tree_)
    names = "feature threshold impurity value n_node_samples weighted_n_node_samples"
    for name in names.split():
        assert_allclose(getattr(own.tree_, name)[order], getattr(peer.tree_, name), rtol=1e-6)
        assert not getattr(own.tree_, name).flags.writeable
    assert_array_equal(own.tree_.compute_node_depths()[order], peer.tree_.compute_node_depths())
    for normalize in (True, False):
        assert_allclose(*(m.tree_.compute_feature_importances(normalize) for m in (own, peer)))
    assert_array_equal(own.decision_path(X).toarray()[:, order], peer.decision_path(X).toarray())
    assert_array_equal(own.apply(X), np.take(order, peer.apply(X)))
    assert (own.get_depth(), own.get_n_leaves()) == (peer.get_depth(), peer.get_n_leaves())


@pytest.mark.parametrize("cls", CLASSES)
def test_grid_search_over_a_pipeline(cls, signal):
    X, y = signal
    pipeline = make_pipeline(StandardScaler(), small(cls, random_state=0))
    depth = f"{cls.__name__.lower()}__max_depth"
    search = GridSearchCV(pipeline, {depth: [1, 8]}, cv=3)
    search.fit(X, np.digitize(y, [3.3, 6.6]) if is_classifier(cls()) else y)
    assert search.best_params_ == {depth: 8}
    assert search.best_score_ > 0.85
    assert cls.__name__ in estimator_html_repr(search)


def test_calibration_takes_text_columns():
    X = IRIS[0].assign(size=np.where(IRIS[0].iloc[:, 2] > 4, "long", "short"))
    model = CalibratedClassifierCV(small(sw.RandomForestClassifier, random_state=0), cv=3)
    assert model.fit(X, IRIS[1]).score(X, IRIS[1]) > 0.95


def test_boosted_stumps_equal_scikit_learns(signal):
    X = signal[0].astype(np.float32)
    y = X.sum(axis=1) > 2
    own, peer = (
        ensemble.AdaBoostClassifier(module.DecisionTreeClassifier(max_depth=1), n_estimators=15)
        for module in (sw, tree)
    )
    assert_allclose(own.fit(X, y).estimator_weights_, peer.fit(X, y).estimator_weights_)


def test_inspection_finds_the_signal(signal):
    X, y = signal
    forest = small(sw.RandomForestRegressor, random_state=0)
    assert RFE(forest, n_features_to_select=1).fit(X, y).support_.tolist() == [1, 0, 0, 0]
    falls = permutation_importance(forest.fit(X, y), X, y, random_state=0).importances_mean
    assert falls[0] > 100 * falls[1:].max()
    curve = partial_dependence(forest, X, [0], grid_resolution=5)
    assert_allclose(curve["average"][0], 10 * curve["grid_values"][0], atol=0.3)


@pytest.mark.filterwarnings("ignore:.*IterativeImputer")
def test_imputation_recovers_a_column(signal):
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    table = np.column_stack(signal)
    table[:30, -1] = np.nan
    imputer = IterativeImputer(small(sw.ExtraTreesRegressor, random_state=0), max_iter=2)
    assert_allclose(imputer.fit_transform(table)[:30, -1], signal[1][:30], atol=0.5)


@pytest.mark.parametrize("cls", [sw.DecisionTreeRegressor, sw.RandomForestRegressor])
def test_weights_are_routed(cls, signal):
    X, y = signal
    with sklearn.config_context(enable_metadata_routing=True):
        model = small(cls).set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        weights = {"sample_weight": (y < 5) * 1.0}
        result = cross_validate(model, X, y, params=weights, return_estimator=True, cv=2)
    assert all(fitted.predict(X).max() < 5 for fitted in result["estimator"])
    assert "check_input" not in str(model.get_metadata_routing())


class Shallow(sw.RandomForestClassifier):
    """A subclass as scikit-learn's guide has users write it."""

    def __init__(self, depth=1):
        super().__init__(5, max_depth=depth, random_state=0)
        self.depth = depth

    def fit(self, X, y):
        validate_data(self, X, y)
        self.note_ = "kept"
        return super().fit(X, y)


def test_a_subclass_with_its_own_parameters():
    X, y = IRIS
    model = pickle.loads(pickle.dumps(clone(Shallow(2)).fit(X, y)))
    assert (repr(model), model.note_) == ("Shallow(depth=2)", "kept")
    assert {member.get_depth() for member in model} == {2}
    assert list(model.feature_names_in_) == list(X)
    model.fit(X.to_numpy()[:, :2], y)
    assert model.n_features_in_ == 2
    assert not hasattr(model, "feature_names_in_")


def test_a_notebook_shows_a_fitted_tree_as_its_picture():
    model = sw.DecisionTreeClassifier(max_depth=2)
    assert "max_depth" in model._repr_mimebundle_()["text/html"]
    assert model.fit(*IRIS)._repr_mimebundle_()["text/html"] == sw.export_svg(model)
    with sklearn.config_context(display="text"):
        assert model._repr_mimebundle_() == {"text/plain": "DecisionTreeClassifier(max_depth=2)"}
    forest = small(sw.RandomForestClassifier).fit(*IRIS)
    assert "n_estimators" in forest._repr_mimebundle_()["text/html"]
