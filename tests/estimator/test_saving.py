"""Whatever `fit` makes comes back whole from a file, a pickle or a copy."""

import copy
import datetime as dt
import enum
import io
import pickle
import pickletools
import random
import struct
import zlib
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from scipy.sparse import csr_array
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError

import sapwood as sw
from sapwood._model.recode import withhold

pytestmark = pytest.mark.filterwarnings("ignore:.*left out")

TREES = [sw.DecisionTreeClassifier, sw.DecisionTreeRegressor, sw.ID3Classifier, sw.C45Classifier]
FORESTS = [
    sw.RandomForestClassifier,
    sw.RandomForestRegressor,
    sw.ExtraTreesClassifier,
    sw.ExtraTreesRegressor,
]
OPTIONS = {
    "categorical_split": ["subset", "multiway", "one_vs_rest"],
    "missing": ["learn", "fractional", "blend"],
    "pruning": [None, "pre", "reduced_error", "pessimistic", "merge"],
    "max_leaf_nodes": [2, 9],
    "max_depth": [1, 4],
    "min_samples_leaf": [3, 0.1],
    "max_features": [1, 0.5],
    "splitter": ["random"],
    "class_weight": ["balanced", "balanced_subsample"],
    "bootstrap": [True, "balanced"],
    "max_samples": [0.7, 40],
    "oob_score": [True],
    "quantiles": [True],
    "subtree_raising": [False],
    "collapse": [False],
}


def make_table(rng, n=150):
    X = pd.DataFrame(
        {
            "number": rng.normal(size=n),
            "count": rng.integers(4, size=n),
            "few": rng.choice(["a", "b", "c", "西瓜"], n),
            "many": pd.Categorical(rng.permutation(n) % 70),
            "lone": np.where(rng.random(n) < 0.4, "only", None),
            "day": pd.to_datetime(18_000 + rng.integers(99, size=n), unit="D"),
            "flag": rng.random(n) < 0.5,
            "empty": np.nan,
        }
    )
    y = X.number + X.few.isin(["a", "c"]) + X.many.cat.codes % 2 + X.lone.isna() + rng.random(n)
    X[["number", "few"]] = X[["number", "few"]].mask(rng.random((n, 2)) < 0.15)
    return X, np.exp(y.to_numpy() / 3)


def random_case(cls, seed):
    """An estimator with some options, and the arguments of its fit. Not all go together."""
    pick, rng = random.Random(seed), np.random.default_rng(seed)
    model = cls(random_state=seed, **({"n_estimators": 3} if cls in FORESTS else {}))
    X, y = make_table(rng)
    if pick.random() < 0.25:
        y = np.column_stack([y, rng.permutation(y)])
    options = OPTIONS | {
        "ccp_alpha": [0.004, np.inf, *(["oob"] if cls in FORESTS else ["cv", "1se"])],
        "criterion": ["poisson", "absolute_error"],
        "monotonic_cst": [[1] + [0] * 7],
    }
    if is_classifier(model):
        options["criterion"] = ["gini", "entropy", "gain_ratio"]
        y = np.digitize(y, np.quantile(y, pick.choice([[0.5], [0.2, 0.5, 0.7]])))
        y = pick.choice([y, np.array(list("pqrs"))[y]])
    known = [name for name in options if name in model.get_params()]
    model.set_params(**{name: pick.choice(options[name]) for name in known if pick.random() < 0.3})
    if pick.random() < 0.3:
        X = rng.normal(size=X.shape) * (rng.random(X.shape) < 0.4)
        X = pick.choice([csr_array(X), X.astype(np.float32)])
    weights = [None, None, rng.integers(3, size=len(y)), rng.random(len(y)) * 1e-9]
    return model, X, y, pick.choice([*weights, np.exp(rng.normal(size=len(y)) * 8)])


@pytest.fixture
def reload(tmp_path):
    def save_and_load(model):
        model.save(tmp_path / "model.sapwood")
        return sw.load(tmp_path / "model.sapwood")

    return save_and_load


def repickle(model):
    return pickle.loads(pickle.dumps(model))


def bits(arrays):
    return [(array.dtype, array.shape, array.tobytes()) for array in arrays]


def assert_whole(found, model, X):
    assert type(found) is type(model)
    state = [
        {name: value for name, value in vars(one).items() if name not in ("_cache", "_model")}
        for one in (found, model)
    ]
    np.testing.assert_equal(*state)
    needed, expected = withhold(found._model), withhold(model._model)
    assert needed.schema == expected.schema
    np.testing.assert_equal(found.is_categorical_, model.is_categorical_)
    for ours, theirs in zip(needed.trees, expected.trees, strict=True):
        assert bits(ours) == bits(theirs)
    np.testing.assert_array_equal(found.predict(X), model.predict(X), strict=True)
    np.testing.assert_array_equal(found.apply(X), model.apply(X))
    if is_classifier(model):
        np.testing.assert_array_equal(*(np.hstack(m.predict_proba(X)) for m in (found, model)))


def extreme_weights(rng, n):
    return [
        0.5 ** np.arange(n),
        10 ** rng.uniform(-150, 150, n),
        np.where(rng.random(n) < 0.5, 1, 10 ** rng.uniform(6, 40)),
        np.where(np.arange(n) == 0, 1e300, 1e-300),
        np.full(n, 10.0 ** rng.choice([-320, -30, 12, 29, 308])),
    ][rng.integers(5)]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("cls", TREES + FORESTS)
def test_every_mix_of_options_survives_extreme_weights(cls, reload, seeds=range(100, 140)):
    n_fitted = 0
    for seed in seeds:
        model, X, y, _ = random_case(cls, seed)
        try:
            model.fit(X, y, extreme_weights(np.random.default_rng(seed), len(y)))
        except ValueError:
            continue
        n_fitted += 1
        print(seed, model)
        for duplicate in (reload, repickle):
            assert_whole(duplicate(model), model, X)
        values = np.hstack(model.predict_proba(X)) if is_classifier(model) else model.predict(X)
        low, high = (0, 1) if is_classifier(model) else (y.min(), y.max())
        assert low - 1e-9 <= values.min() and values.max() <= high + 1e-9
    assert n_fitted > len(seeds) / 3


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("cls", [sw.TunedForestClassifier, sw.TunedForestRegressor])
def test_a_tuned_forest_survives_extreme_weights(cls, reload, seeds=range(12)):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        X, y = make_table(rng)
        model = cls(effort=0.25, random_state=seed)
        y = np.digitize(y, np.quantile(y, [0.2, 0.7])) if is_classifier(model) else y
        model.fit(X, y, extreme_weights(rng, len(y)))
        found = reload(model)
        method = "predict_proba" if is_classifier(model) else "predict"
        assert np.isfinite(getattr(found, method)(X)).all()
        assert bits([getattr(found, method)(X)]) == bits([getattr(model, method)(X)])


@pytest.mark.parametrize("name", ["categorical_split", "missing", "splitter"])
def test_a_parameter_may_be_numpy_text(name, reload):
    """A grid search over an array of words passes them so."""
    X, y = make_table(np.random.default_rng(0))
    for word in OPTIONS[name]:
        plain, model = (
            sw.DecisionTreeClassifier(ccp_alpha=text("cv"), random_state=0, **{name: text(word)})
            for text in (str, np.str_)
        )
        found = reload(model.fit(X, y > 2))
        assert (found.predict_proba(X) == plain.fit(X, y > 2).predict_proba(X)).all()
        assert found.get_params() == plain.get_params()


def test_c45_counts_rows_whatever_their_weight(reload):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 2)), rng.random(20_000) < 0.5
    X[rng.random(20_000) < 0.01, 0] = np.nan
    tree = sw.C45Classifier(pruning=None, max_depth=3, class_weight={0: 1, 1: 1e6}).fit(X, y)
    assert reload(tree).tree_.n_node_samples[0] == 20_000


def test_a_model_that_would_not_load_replaces_no_file(tmp_path):
    tree, path = sw.DecisionTreeRegressor().fit([[0], [1]], [0, 1]), tmp_path / "model"
    tree.save(path)
    tree._model.trees[0].values[0] = np.inf
    for store in (lambda: tree.save(path), lambda: pickle.dumps(tree)):
        with pytest.raises(ValueError, match=r"Nothing was saved.*values is out of range"):
            store()
    assert sw.load(path).predict([[0]]) == 0


@pytest.mark.parametrize("cls", TREES + FORESTS)
def test_every_mix_of_options_comes_back_whole(cls, reload, seeds=range(40)):
    n_fitted = 0
    for seed in seeds:
        model, X, y, weight = random_case(cls, seed)
        try:
            model.fit(X, y, weight)
        except ValueError:
            continue
        n_fitted += 1
        print(seed, model)
        for original in [model, model[1]] if cls in FORESTS else [model]:
            for duplicate in (reload, repickle, copy.deepcopy):
                assert_whole(duplicate(original), original, X)
    assert n_fitted > len(seeds) / 3


@pytest.mark.parametrize("pruning", ["pre", "reduced_error", "pessimistic", "merge"])
@pytest.mark.parametrize("split", OPTIONS["categorical_split"])
def test_a_tree_can_be_pruned_before_or_after_saving(pruning, split, reload):
    X, y = make_table(np.random.default_rng(0), 400)
    y = y > np.median(y)
    tree = sw.ID3Classifier(categorical_split=split).fit(X[:300], y[:300])
    rows = slice(300) if pruning == "pessimistic" else slice(300, None)
    pruned = tree.prune(pruning, X[rows], y[rows], ccp_alpha=0.001)
    assert_whole(reload(pruned), pruned, X)
    assert_whole(reload(tree).prune(pruning, X[rows], y[rows], ccp_alpha=0.001), pruned, X)


@pytest.mark.parametrize("cls", TREES[:2])
def test_a_chain_of_5000_tests_comes_back(cls, reload):
    X = np.arange(5000.0)[:, None]
    tree = cls().fit(X, np.arange(5000) % 2)
    assert tree.get_depth() == 4999
    for duplicate in (reload, repickle, copy.deepcopy):
        assert_whole(duplicate(tree), tree, X)


@pytest.mark.parametrize("scale", [1e-99, 1e-40, 1e40, 1e99])
@pytest.mark.parametrize("criterion", ["squared_error", "absolute_error", "poisson"])
def test_extreme_numbers_come_back(criterion, scale, reload):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 2)) * scale**3, rng.random(40) * scale
    tree = sw.DecisionTreeRegressor(criterion=criterion, max_depth=3).fit(X, y)
    assert_whole(reload(tree), tree, X)


@pytest.mark.parametrize(
    "options", [{}, {"bootstrap": "balanced"}, {"bootstrap": False, "max_samples": 0.5}], ids=str
)
@pytest.mark.parametrize("lowest_weight", [0, 1])
def test_a_loaded_forest_knows_its_rows_and_grows_on(options, lowest_weight, reload):
    rng = np.random.default_rng(0)
    X, y = make_table(rng)
    rows = X, y > np.quantile(y, 0.7), rng.integers(lowest_weight, 3, len(y))
    forest = sw.RandomForestClassifier(4, oob_score=True, random_state=0, **options).fit(*rows)
    larger = clone(forest).set_params(n_estimators=7, warm_start=True).fit(*rows)
    for found in (reload(forest), repickle(forest)):
        assert bits(found.estimators_samples_) == bits(forest.estimators_samples_)
        np.testing.assert_equal(*(f.oob_permutation_importance(*rows) for f in (found, forest)))
        assert_whole(found.set_params(n_estimators=7, warm_start=True).fit(*rows), larger, X)


def test_a_forest_grown_on_changing_rows_stays_without_samples(reload):
    X, y = np.arange(20.0)[:, None], np.arange(20)
    forest = sw.RandomForestRegressor(2, warm_start=True).fit(X, y)
    forest.set_params(n_estimators=4).fit(X[:15], y[:15])
    for found in (reload(forest), repickle(forest)):
        assert_whole(found, forest, X)
        assert not hasattr(found, "estimators_samples_")


def test_a_refit_keeps_nothing_of_the_loaded_fit(reload):
    X, y = np.arange(20.0)[:, None], np.arange(20)
    found = reload(sw.RandomForestRegressor(9, oob_score=True, quantiles=True).fit(X, y))
    found.set_params(oob_score=False, quantiles=False).fit(X, y)
    assert not hasattr(found, "oob_score_")
    with pytest.raises(ValueError, match="quantiles=True"):
        found.predict_quantiles(X, 0.5)


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-3, 2**62]),
        np.array([True, False]),
        np.array([1.0, 2.0], np.float32),
        np.array(["", "西瓜"]),
        np.array(["a", "b"], object),
        np.array(["2020-01-01", "2021-01-01"], "M8[D]"),
        pd.Categorical(["b", "a"]),
        pd.array([1, 2], "Int64"),
        pd.array(["a", "b"], "string"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels, reload):
    tree = sw.DecisionTreeClassifier().fit([[0], [1]], labels)
    assert_whole(reload(tree), tree, [[0], [1]])


def test_columns_of_every_kind_are_read_the_same_after_loading(reload):
    rng = np.random.default_rng(0)
    steps = rng.integers(9, size=(5, 90))
    X = pd.DataFrame(
        {
            "zoned": pd.to_datetime(steps[0], unit="h", utc=True).tz_convert("Asia/Tokyo"),
            "span": pd.to_timedelta(steps[1], unit="ms"),
            "clock": [dt.time(hour) for hour in steps[2]],
            "huge": 2**62 + steps[3],
            "codes": pd.Categorical(steps[4] / 4),
        }
    )
    tree = sw.DecisionTreeRegressor().fit(X, steps.sum(axis=0))
    assert tree.feature_importances_.all()
    assert_whole(reload(tree), tree, X)


@pytest.mark.parametrize(
    "options",
    [
        {"categorical_features": pd.Index(["count"])},
        {"categorical_features": range(1, 2)},
        {"categorical_features": np.arange(8) == 1},
        {"monotonic_cst": {"number": np.int8(1)}},
        {"class_weight": {np.True_: np.float32(2)}},
        {"max_depth": np.int64(3), "ccp_alpha": np.float32(0.01)},
    ],
    ids=str,
)
def test_loaded_parameters_fit_the_same_tree(options, reload):
    X, y = make_table(np.random.default_rng(0))
    tree = sw.DecisionTreeClassifier(**options).fit(X, y > 2)
    refitted = clone(reload(tree)).fit(X, y > 2)
    assert bits(refitted._model.trees[0]) == bits(tree._model.trees[0])


@pytest.mark.parametrize("names", [None, ["x1", "x0", "a"], ["b", "", "x2"]])
def test_names_and_their_absence_are_kept(names, reload):
    X = pd.DataFrame(np.eye(3), columns=names)
    tree = sw.DecisionTreeRegressor().fit(X, [1, 2, 3])
    assert_whole(reload(tree), tree, X)


def test_an_unnamed_column_costs_a_few_bytes():
    tree = sw.DecisionTreeRegressor().fit(np.eye(2, 5000), [0, 1])
    assert len(pickle.dumps(tree)) < 4 * 5000


def worst_error(y, predicted):
    return np.abs(y - predicted).max()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("oob_score", worst_error),
        ("random_state", np.random.RandomState(0)),
        ("ccp_alpha", Fraction(1, 100)),
    ],
)
def test_only_a_pickle_keeps_a_parameter_that_is_an_object(name, value, reload):
    X, y = np.arange(20.0)[:, None], np.arange(20)
    forest = sw.RandomForestRegressor(5, **{name: value}).fit(X, y)
    with pytest.warns(UserWarning, match=f"{name} is saved as") as caught:
        found = reload(forest)
    assert caught[0].filename == __file__
    assert getattr(found, name) == getattr(sw.RandomForestRegressor(), name)
    assert bits([found.predict(X)]) == bits([forest.predict(X)])
    assert type(getattr(repickle(forest), name)) is type(value)


class Answer(enum.StrEnum):
    NO, YES = "no", "yes"


class Annotated(sw.DecisionTreeClassifier):
    pass


def test_only_a_pickle_keeps_own_classes_and_attributes(reload):
    tree = Annotated().fit([[0], [1]], np.array([Answer.NO, Answer.YES], object))
    tree.note = "mine"
    found = repickle(tree)
    assert (type(found), found.note) == (Annotated, "mine")
    assert found.predict([[1]])[0] is Answer.YES
    with pytest.raises(ValueError, match="class label that is a value of type Answer"):
        reload(tree)
    assert type(reload(tree.fit([[0], [1]], [0, 1]))) is sw.DecisionTreeClassifier


def test_a_pickle_names_no_class_but_the_estimator():
    X, y = make_table(np.random.default_rng(0))
    forest = sw.RandomForestRegressor(9, oob_score=True, quantiles=True).fit(X, y)
    forest.predict(X), forest.estimators_
    steps = pickletools.genops(io.BytesIO(pickle.dumps(forest, protocol=3)))
    named = [argument for step, argument, _ in steps if step.name == "GLOBAL"]
    assert named == ["sapwood.forest RandomForestRegressor"]


def test_a_parameter_that_a_pickle_lacks_gets_its_default():
    tree = sw.DecisionTreeRegressor(max_depth=2)
    del tree.min_gain
    assert repickle(tree).get_params() == sw.DecisionTreeRegressor(max_depth=2).get_params()


def test_saving_refuses_what_would_not_load(tmp_path):
    tree = sw.DecisionTreeRegressor()
    with pytest.raises(NotFittedError):
        tree.save(tmp_path / "model")
    with pytest.raises(ValueError, match="'max_depth' parameter"):
        tree.fit([[0], [1]], [0, 1]).set_params(max_depth=-1).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_cut_altered_newer_or_foreign_file_is_named_as_such(tmp_path):
    path = tmp_path / "model"
    sw.DecisionTreeRegressor().fit([[0], [1]], [0, 1]).save(path)
    data = path.read_bytes()

    def resealed(old, new):
        content = data[:-4].replace(old, new, 1)
        return content + struct.pack("<I", zlib.crc32(content))

    for content, message in [
        (b"", "not a sapwood model"),
        (pickle.dumps(1), "not a sapwood model"),
        (data[:12], "damaged: it is cut short"),
        (data[:-9], "damaged: its checksum is wrong"),
        (data.replace(b"learn", b"blend"), "damaged: its checksum is wrong"),
        (resealed(b"WOOD\2", b"WOOD\3"), "format version 3.*Upgrade sapwood"),
        (resealed(b'"DecisionTreeRegressor"', b'"C45Classifier"'.ljust(23)), "damaged"),
        (resealed(b'"DecisionTreeRegressor"', b'"os.system"'.ljust(23)), "names no estimator"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=f"model' .*{message}"):
            sw.load(path)


@pytest.mark.parametrize("name", ["RandomForestClassifier", "RandomForestRegressor"])
def test_a_pickle_is_under_a_quarter_of_scikit_learns(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 5)).astype(np.float32)
    y = X[:, 0] + rng.normal(size=3000)
    ours, theirs = (
        pickle.dumps(getattr(module, name)(5).fit(X, y > 0 if name.endswith("fier") else y))
        for module in (sw, sklearn.ensemble)
    )
    assert len(ours) < len(theirs) / 4
