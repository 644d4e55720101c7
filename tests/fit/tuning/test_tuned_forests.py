"""Tuned forests are more accurate than plain ones, safe on awkward tables, and ordinary models."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import expit, softmax
from sklearn.base import is_classifier
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import log_loss, mean_squared_error, recall_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import sapwood as sw
from sapwood.cli import main

BOTH = [sw.TunedForestClassifier, sw.TunedForestRegressor]
PLAIN = dict(zip(BOTH, [sw.RandomForestClassifier, sw.RandomForestRegressor], strict=True))


def table(cls, n_rows=600, seed=0):
    """A frame with a category and missing values. `a` raises the target, and `noise` is noise."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "noise"])
    X["colour"] = rng.choice(["red", "green", "blue"], n_rows)
    signal = 2 * X["a"] + np.sin(2 * X["b"]) + (X["colour"] == "red")
    X.loc[rng.random(n_rows) < 0.1, "b"] = np.nan
    y = signal.to_numpy() + rng.logistic(size=n_rows)
    return X, y > 0.3 if is_classifier(cls()) else y


def values(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X)


def loss(model, X, y):
    if is_classifier(model):
        return log_loss(y, model.predict_proba(X), labels=model.classes_)
    return mean_squared_error(y, model.predict(X))


@pytest.fixture(scope="module", params=BOTH)
def fitted(request):
    X, y = table(request.param)
    return request.param(random_state=0).fit(X, y), X, y


@parametrize_with_checks(
    [cls(effort=0.2) for cls in BOTH],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "Rows are drawn at random."
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_comes_near_the_least_error_that_a_known_function_allows():
    X, y = make_friedman1(6000, noise=1, random_state=0)
    models = sw.TunedForestRegressor(random_state=0), sw.RandomForestRegressor(random_state=0)
    tuned, plain = (loss(m.fit(X[:2000], y[:2000]), X[2000:], y[2000:]) for m in models)
    assert tuned < 1.8 < 3 < plain  # The noise alone gives 1.


def test_probabilities_are_near_the_true_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 6))
    chance = expit(X[:, 0] + X[:, 1] - 2)
    y = rng.random(6000) < chance
    errors = [
        np.abs(cls(random_state=0).fit(X[:3000], y[:3000]).predict_proba(X)[:, 1] - chance)[3000:]
        for cls in (sw.TunedForestClassifier, sw.RandomForestClassifier)
    ]
    assert errors[0].mean() < min(0.035, 0.6 * errors[1].mean())


@pytest.mark.parametrize("n_classes", [5, 40])
def test_many_classes_gain_too(n_classes):
    X, y = make_classification(3000, n_informative=12, n_classes=n_classes, random_state=0)
    models = sw.TunedForestClassifier(random_state=0), sw.RandomForestClassifier(random_state=0)
    tuned, plain = (loss(m.fit(X[:1500], y[:1500]), X[1500:], y[1500:]) for m in models)
    assert tuned < 0.9 * plain


@pytest.mark.parametrize("n_rows", [50, 1000])
@pytest.mark.parametrize("cls", BOTH)
def test_on_pure_noise_it_stays_near_the_baseline(cls, n_rows):
    X, y = table(cls, n_rows + 2000)
    y = np.random.default_rng(1).permutation(y)
    baseline = log_loss(y, np.full(len(y), y.mean())) if y.dtype == bool else y.var()
    found = [
        loss(cls(random_state=0).fit(X[i : i + n_rows], y[i : i + n_rows]), X[-1500:], y[-1500:])
        for i in range(0, 500, 100)
    ]
    assert np.mean(found) < (1.12 if n_rows == 50 else 1.03) * baseline


@pytest.mark.parametrize("cls", BOTH)
def test_on_50_rows_it_is_no_worse_than_the_plain_forest(cls):
    X, y = table(cls, 2000)
    tuned, plain = (
        np.mean(
            [
                loss(kind(random_state=0).fit(X[i : i + 50], y[i : i + 50]), X[500:], y[500:])
                for i in range(0, 500, 50)
            ]
        )
        for kind in (cls, PLAIN[cls])
    )
    assert tuned < 1.03 * plain


def test_a_class_of_two_rows_does_no_harm_and_nothing_is_certain():
    X = np.arange(300.0)[:, None]
    y = np.r_[np.zeros(149), np.ones(149), 2, 2]
    model = sw.TunedForestClassifier(random_state=0).fit(X, y)
    shares = model.predict_proba(X).astype(np.float32)
    assert_array_equal(model.predict(X[:290]), y[:290])
    assert 0 < shares.min() < shares.max() < 1
    assert shares[-1, 2] > 10 * shares[0, 2]


@pytest.mark.parametrize("n_rows", [1, 2, 5, 45])
def test_tiny_tables_and_constant_targets_fit(n_rows):
    X = np.arange(n_rows)[:, None]
    assert_allclose(sw.TunedForestRegressor().fit(X, np.full(n_rows, 7.5)).predict(X), 7.5)
    model = sw.TunedForestClassifier(monotonic_cst=[1]).fit(X, ["a"] * n_rows)
    assert (model.predict(X) == "a").all()


@pytest.mark.parametrize("cls", BOTH)
def test_groups_keep_it_from_learning_the_customers(cls):
    X, y = table(cls, 2150)
    customer = np.repeat(np.arange(150), 8)
    seen = X.iloc[customer].assign(customer=customer)
    grouped = cls(random_state=0).fit(seen, y[customer], groups="customer")
    ungrouped = cls(random_state=0).fit(X.iloc[customer], y[customer])
    single = cls(random_state=0).fit(X[:150], y[:150])
    found, fooled, ideal = (loss(m, X[150:], y[150:]) for m in (grouped, ungrouped, single))
    assert found < min(1.1 * ideal, fooled)
    assert min(grouped.tuning_.selection_loss) > 5 * min(ungrouped.tuning_.selection_loss)


@pytest.mark.parametrize("cls", BOTH)
def test_rows_of_weight_0_and_the_scale_of_weights_change_nothing(cls):
    X, y = table(cls)
    weight = np.r_[np.random.default_rng(0).integers(1, 4, 500), np.zeros(100)]
    whole = cls(random_state=0).fit(X, y, weight * 2.0**40)
    part = cls(random_state=0).fit(X[:500], y[:500], weight[:500])
    assert_allclose(values(whole, X), values(part, X))


def test_weights_decide_between_rows_that_disagree():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    y = np.arange(2000) % 2
    weight = np.where((y == 1) == (X[:, 0] > 0), 9, 1)
    at = [[-1, 0], [1, 0]]
    for cls in BOTH:
        found = values(cls(random_state=0).fit(X, y, weight), at).reshape(2, -1)[:, -1]
        assert_allclose(found, [0.1, 0.9], atol=0.07)


def test_balanced_class_weights_raise_recall():
    X, y = make_classification(6000, weights=[0.93], class_sep=0.5, random_state=0)
    plain, balanced = (
        recall_score(y[3000:], model.fit(X[:3000], y[:3000]).predict(X[3000:]))
        for weight in (None, "balanced")
        for model in [sw.TunedForestClassifier(class_weight=weight, random_state=0)]
    )
    assert balanced > plain + 0.25


@pytest.mark.parametrize("cls", BOTH)
def test_monotonic_constraints_hold_even_against_the_data(cls):
    X, y = table(cls)
    model = cls(monotonic_cst={"a": 1, "b": -1}, random_state=0).fit(X, y)
    assert sum(model.tuning_.n_trees[-2:]) > 0
    for name, sign in [("a", 1), ("b", -1)]:
        curves = [values(model, X[:100].assign(**{name: x})) for x in np.linspace(-3, 3, 40)]
        rises = sign * np.diff(np.reshape(curves, (40, 100, -1))[..., -1], axis=0)
        assert rises.min() >= -1e-12
    plain = PLAIN[cls](monotonic_cst=model.monotonic_cst, random_state=0).fit(X, y)
    assert loss(model, *table(cls, seed=1)) < loss(plain, *table(cls, seed=1))


@pytest.mark.parametrize(("scale", "offset"), [(1e-60, 0), (1e60, 0), (1, 1e9)])
def test_the_targets_scale_and_offset_do_not_matter(scale, offset):
    (X, y), (new, truth) = (table(sw.TunedForestRegressor, seed=seed) for seed in (0, 1))
    model = pickle.loads(
        pickle.dumps(sw.TunedForestRegressor(random_state=0).fit(X, y * scale + offset))
    )
    usual = loss(sw.TunedForestRegressor(random_state=0).fit(X, y), new, truth)
    found = mean_squared_error(truth, (model.predict(new) - offset) / scale)
    assert found == pytest.approx(usual, rel=0.03)


def test_any_number_of_threads_gives_the_same_bits(fitted, monkeypatch):
    monkeypatch.setattr("sapwood._fit.tuning.boosting.ROWS_WORTH_THREADS", 0)
    monkeypatch.setattr("sapwood._fit.growth.CELLS_WORTH_SHARING", 0)
    model, X, y = fitted
    for n_jobs in (2, 5):
        other = type(model)(random_state=0, n_jobs=n_jobs).fit(X, y)
        assert_array_equal(values(other, X), values(model, X))
        assert other.tuning_ == model.tuning_


def test_it_saves_and_loads_whole(fitted, tmp_path):
    model, X, _ = fitted
    model.save(tmp_path / "model")
    for copy in (sw.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(values(copy, X), values(model, X))
        assert_array_equal(copy.feature_importances_, model.feature_importances_)
        assert (type(copy), copy.tuning_) == (type(model), model.tuning_)


def test_shap_values_and_the_trees_add_up_to_the_score(fitted):
    model, X = fitted[0], fitted[1][:30]
    score = model.expected_value_ + model.shap_values(X).sum(axis=1)
    link = (lambda score: softmax(score, axis=1)) if is_classifier(model) else np.asarray
    assert_allclose(link(score), values(model, X), atol=2e-7)
    assert_allclose(sum(tree.predict(X) for tree in model.estimators_), score, atol=1e-9)
    assert "if" in sw.export_rules(model.estimators_[-1]).lower()


@pytest.mark.parametrize("n_columns", [1, 10])
def test_a_90_percent_interval_covers_90_percent_after_loading_too(n_columns):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(7000, n_columns))
    y = 5 * X[:, 0] + rng.exponential(0.2 + X[:, 0])
    model = sw.TunedForestRegressor(quantiles=True, random_state=0).fit(X[:3000], y[:3000])
    low, high = pickle.loads(pickle.dumps(model)).predict_quantiles(X[3000:], [0.05, 0.95]).T
    assert 0.87 < np.mean((low <= y[3000:]) & (y[3000:] <= high)) < 0.93
    assert (high - low)[X[3000:, 0] > 0.8].mean() > 1.5 * (high - low)[X[3000:, 0] < 0.2].mean()


def test_a_target_without_noise_is_learnt_almost_exactly():
    X = np.random.default_rng(0).normal(size=(6000, 6))
    y = (X[:, 0] > 0) * 1.0
    model = sw.TunedForestRegressor(random_state=0).fit(X[:3000], y[:3000])
    assert model.score(X[3000:], y[3000:]) > 0.998


def test_with_time_a_drift_is_not_taken_for_skill():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": np.arange(2000), "x": rng.normal(size=2000)})
    y = rng.normal(size=2000).cumsum()
    shuffled, in_time = (
        min(sw.TunedForestRegressor(random_state=0).fit(X, y, time=time).tuning_.selection_loss)
        for time in (None, "day")
    )
    assert in_time > 1.5 * shuffled


def test_importances_find_the_signal(fitted):
    a, b, noise, _ = shares = fitted[0].feature_importances_
    assert shares.sum() == pytest.approx(1)
    assert a > 0.5 > b > noise


def test_the_report_accounts_for_every_tree(fitted):
    model, X, _ = fitted
    report = pd.DataFrame(model.tuning_)
    assert report["n_trees"].sum() == model.apply(X).shape[1]
    paths, starts = model.decision_path(X[:1])
    assert paths.toarray()[0, starts[:-1] + model.apply(X[:1])[0]].all()
    assert set(report["method"]) == {"bagging", "boosting"}
    assert ((report["weight"] > 0) == (report["n_trees"] > 0)).all()
    new, truth = table(type(model), 4000, seed=1)
    errors = values(model, new).reshape(4000, -1)[:, -1] - truth
    held_out = np.mean(errors**2) * (1 + is_classifier(model))  # A Brier score counts both classes.
    assert report["selection_loss"].min() == pytest.approx(held_out, rel=0.2)


@pytest.mark.parametrize("n_estimators", [1, 3, 30, 700])
@pytest.mark.parametrize("cls", BOTH)
def test_what_the_user_sets_is_kept(cls, n_estimators):
    given = {"splitter": "random", "max_features": 3, "min_samples_leaf": 25}
    model = cls(n_estimators=n_estimators, max_depth=2, **given).fit(*table(cls))
    assert {name: set(model.tuning_[name]) for name in given} == {k: {v} for k, v in given.items()}
    assert len(model.estimators_) == n_estimators
    for tree in model.estimators_:
        assert tree.get_depth() <= 2
        assert tree.tree_.n_node_samples.min() >= 25


@pytest.mark.parametrize("groups", [None, np.arange(1000) % 2], ids=["rows", "two groups"])
def test_a_limit_that_only_all_the_rows_can_meet_does_not_mislead_the_trials(groups):
    """A boosted tree sees about 500 of these rows, but 375 or 250 if some are held out."""
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(3000, 5))
        truth = 2 * X[:, 0] + X[:, 1]
        y = truth[:1000] + rng.normal(size=1000)
        near, clear = (
            loss(model.fit(X[:1000], y, groups=groups), X[1000:], truth[1000:])
            for rows in (390, 200)
            for model in [sw.TunedForestRegressor(min_samples_split=rows, random_state=0)]
        )
        assert near < 1.5 * clear


@pytest.mark.parametrize("cls", BOTH)
def test_effort_sets_the_size_and_the_default_is_within_twice_a_plain_forests(cls):
    X, y = table(cls, 1500)
    low, usual = (len(pickle.dumps(cls(effort=e, random_state=0).fit(X, y))) for e in (0.2, 1))
    assert low < 0.6 * usual
    assert usual < 2 * len(pickle.dumps(PLAIN[cls](random_state=0).fit(X, y)))


def test_a_sparse_matrix_is_learnt_from():
    rng = np.random.default_rng(0)
    X = rng.random((1500, 60)) * (rng.random((1500, 60)) < 0.04)
    y = X[:, :10].sum(axis=1)
    model = sw.TunedForestRegressor(random_state=0).fit(csr_array(X[:1000]), y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.9


def test_several_outputs_are_refused_with_a_way_out():
    with pytest.raises(ValueError, match="MultiOutputRegressor"):
        sw.TunedForestRegressor().fit(np.eye(5), np.eye(5))


def test_verbose_shows_progress(capsys):
    sw.TunedForestRegressor(verbose=1).fit(np.eye(5), range(5))
    assert "Weighing" in capsys.readouterr().err


def test_the_command_line_fits_one_and_predicts_as_it_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = table(sw.TunedForestClassifier)
    X.assign(y=np.where(y, "high", "low")).to_parquet("rows.parquet")
    main(["fit", "rows.parquet", "--target", "y", "--model", "tuned-forest", "-o", "m.sapwood"])
    main(["predict", "m.sapwood", "rows.parquet", "--proba", "-o", "out.parquet"])
    model = sw.load("m.sapwood")
    assert type(model) is sw.TunedForestClassifier
    assert_allclose(pd.read_parquet("out.parquet").iloc[:, -2:], model.predict_proba(X))


def test_show_says_what_the_values_of_a_tree_are(fitted, tmp_path, capsys):
    model = fitted[0]
    model.save(tmp_path / "model")
    main(["show", str(tmp_path / "model"), "--tree", "2"])
    printed = capsys.readouterr()
    assert printed.out.strip() == sw.export_text(model.estimators_[1]).strip()
    assert ("log odds" if is_classifier(model) else "add up to the prediction") in printed.err
