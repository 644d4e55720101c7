"""compare scores models on the same held-out rows, and judges the difference soundly."""

import json
import pickle
import re
from decimal import Decimal
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.ensemble
import sklearn.tree
from scipy import sparse, stats
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import load_wine, make_classification, make_friedman1
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

import sapwood as sw
from sapwood.comparison import compare, infer_task
from sapwood.comparison._metrics import METRICS, Predictions
from sapwood.comparison._scores import clustered_mean

FOLDS = KFold(5, shuffle=True, random_state=0)


def pair(kind="Classifier"):
    return {
        "tree": getattr(sw, f"DecisionTree{kind}")(min_samples_leaf=3),
        "forest": getattr(sw, f"RandomForest{kind}")(n_estimators=20, random_state=0),
    }


def by_name(result):
    return {model["name"]: model for model in result.to_dict()["models"]}


def scores(result):
    return [model["scores"] for model in result.to_dict()["models"]]


class Spy(RegressorMixin, BaseEstimator):
    """Notes the rows that it sees, by their first column."""

    seen: ClassVar = []

    def fit(self, X, y):
        self.rows_ = set(X[:, 0])
        return self

    def predict(self, X):
        self.seen.append((self.rows_, set(X[:, 0])))
        return np.zeros(len(X))


def test_class_scores_are_those_of_scikit_learn():
    X, y = load_wine(return_X_y=True)
    found = by_name(compare(X, y, estimators=pair(), cv=FOLDS))
    tests = [test for _, test in FOLDS.split(X)]
    for name, model in pair().items():
        shares = cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba")
        expected = {
            "accuracy": metrics.accuracy_score(y, shares.argmax(axis=1)),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, shares.argmax(axis=1)),
            "log_loss": metrics.log_loss(y, shares),
            "brier": metrics.brier_score_loss(y, shares),
            "auc": np.average(
                [metrics.roc_auc_score(y[b], shares[b], multi_class="ovr") for b in tests],
                weights=list(map(len, tests)),
            ),
        }
        assert {m: s["mean"] for m, s in found[name]["scores"].items()} == pytest.approx(expected)
    trees = [pair()["tree"].fit(X[train], y[train]) for train, _ in FOLDS.split(X)]
    assert found["tree"]["leaves"] == np.mean([tree.get_n_leaves() for tree in trees])
    assert found["tree"]["depth"] == np.mean([tree.get_depth() for tree in trees])


@pytest.mark.parametrize("rare", [0, 1])
def test_scores_of_two_classes_are_those_of_scikit_learn(rare):
    X, y = make_classification(400, weights=[0.85], flip_y=0.1, random_state=0)
    y, train, test = 1 * (y == rare), np.arange(200), np.arange(200, 400)
    found = by_name(compare(X, y, estimators=pair(), cv=[(train, test)]))
    for name, model in pair().items():
        truth, share = (
            y[test] == rare,
            model.fit(X[train], y[train]).predict_proba(X[test])[:, rare],
        )
        for metric, expected in {
            "brier": metrics.brier_score_loss(truth, share),
            "auc": metrics.roc_auc_score(truth, share),
            "average_precision": metrics.average_precision_score(truth, share),
        }.items():
            assert found[name]["scores"][metric]["mean"] == pytest.approx(expected, abs=1e-3)


def test_regression_scores_are_those_of_scikit_learn():
    X, y = make_friedman1(203, random_state=0)
    found = by_name(compare(X, y, estimators=pair("Regressor"), cv=FOLDS))
    for name, model in pair("Regressor").items():
        predicted = cross_val_predict(model, X, y, cv=FOLDS)
        expected = {
            "r2": metrics.r2_score(y, predicted),
            "rmse": metrics.root_mean_squared_error(y, predicted),
            "mae": metrics.mean_absolute_error(y, predicted),
        }
        assert {m: s["mean"] for m, s in found[name]["scores"].items()} == pytest.approx(expected)


def test_folds_are_judged_by_the_corrected_resampled_t_test():
    X, y = make_classification(300, random_state=0, flip_y=0.2)
    tree, forest = (cross_val_score(model, X, y, cv=FOLDS) for model in pair().values())
    t = stats.ttest_rel(forest, tree).statistic * np.sqrt((1 / 5) / (1 / 5 + 1 / 4))
    verdict = compare(X, y, estimators=pair(), cv=FOLDS, metric="accuracy").to_dict()["verdict"]
    assert verdict["gain"] == pytest.approx(np.mean(forest - tree))
    assert verdict["p_value"] == pytest.approx(2 * stats.t.sf(abs(t), 4))


def test_a_hold_out_is_judged_by_paired_rows():
    X, y = make_classification(600, random_state=0, flip_y=0.2)
    train, test = np.arange(300), np.arange(300, 600)
    tree, forest = (
        (model.fit(X[train], y[train]).predict_proba(X[test])[:, 1] - y[test]) ** 2
        for model in pair().values()
    )
    expected = stats.ttest_rel(tree, forest)
    verdict = compare(X, y, estimators=pair(), cv=[(train, test)]).to_dict()["verdict"]
    assert verdict["p_value"] == pytest.approx(expected.pvalue)
    assert verdict["interval"] == pytest.approx(list(expected.confidence_interval()))


@pytest.mark.parametrize("metric", METRICS)
def test_a_standard_error_is_the_spread_over_fresh_samples(metric):
    random, found = np.random.default_rng(0), []
    for _ in range(600):
        x = random.normal(size=500)
        guess = x + random.normal(size=500) / 2
        share, fold = stats.norm.cdf(2 * guess - 2), np.zeros(500, int)
        said = Predictions(1 * (x > 1), 1 * (guess > 1), np.column_stack([1 - share, share]), fold)
        if METRICS[metric].reads == "values":
            said = Predictions(x, guess, None, fold)
        found.append(clustered_mean(METRICS[metric].terms(said), np.arange(500)))
    means, errors = np.transpose(found)
    assert errors.mean() == pytest.approx(means.std(), rel=0.1)


def test_equally_good_models_are_seldom_told_apart():
    random, clear = np.random.default_rng(0), 0
    rivals = [sw.DecisionTreeClassifier(max_features=1, random_state=seed) for seed in (0, 1)]
    for _ in range(40):
        X = random.normal(size=(80, 4))
        result = compare(X, X.sum(axis=1) > 0, estimators=rivals)
        clear += result.to_dict()["verdict"]["more_than_noise"]
    assert clear <= 5


def test_folds_that_lack_a_class_do_not_move_the_auc():
    rng = np.random.default_rng(0)
    y = np.isin(np.arange(200), [0, 1, 2, 3, 4, 50, 51])
    X, model = (y + rng.normal(size=200))[:, None], sw.DecisionTreeClassifier(max_depth=2)
    tests = np.split(np.arange(200), 4)
    folds = [(np.setdiff1d(np.arange(200), test), test) for test in tests]
    baseline, tree = compare(X, y, estimators=[model], cv=folds).to_dict()["models"]
    expected = [
        metrics.roc_auc_score(y[b], model.fit(X[a], y[a]).predict_proba(X[b])[:, 1])
        for a, b in folds[:2]
    ]
    assert baseline["scores"]["auc"]["mean"] == pytest.approx(0.5)
    assert tree["scores"]["auc"]["mean"] == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("cv", [5, [(np.arange(1, 400), np.r_[0, 400:600])]])
@pytest.mark.parametrize("metric", ["balanced_accuracy", "auc"])
def test_two_lucky_rows_of_a_rare_class_are_no_clear_gain(cv, metric):
    y = np.isin(np.arange(600), [0, 1])
    rivals = [sw.DecisionTreeClassifier(), sw.DecisionTreeClassifier(min_samples_leaf=400)]
    verdict = compare(y[:, None], y, estimators=rivals, cv=cv, metric=metric).to_dict()["verdict"]
    assert (verdict["metric"], verdict["gain"]) == (metric, pytest.approx(0.5, abs=0.45))
    assert not verdict["more_than_noise"]


def test_the_sentence_follows_the_evidence():
    X, y = make_friedman1(500, random_state=0)
    pattern = r"The forest gains 0\.\d+ in R2 \(95% interval .*\) over the best tree \(tree\), "
    verdict = compare(X, y, estimators=pair("Regressor"), cv=5).verdict
    assert re.fullmatch(pattern + "which is more than noise.", verdict)

    stumps = sw.RandomForestRegressor(5, max_depth=1, random_state=0)
    lost = compare(X, y, estimators=[stumps, pair("Regressor")["tree"]]).to_dict()["verdict"]
    assert lost["sentence"].startswith("The forest loses")
    figures = list(map(float, re.findall(r"-?0\.\d+", lost["sentence"])))
    assert figures == pytest.approx([lost["gain"], *lost["interval"]], abs=1e-3)
    assert "ties with" in compare(X[:, :1].round(), X[:, 0] > 0.5, estimators=pair(), cv=5).verdict
    noise = np.random.default_rng(0).integers(0, 2, 500)
    verdict = compare(X, noise, estimators=pair(), cv=5).verdict
    assert verdict.endswith("; neither clearly beats the baseline.")
    assert "Brier score" in compare(X, y > 22, estimators=pair(), cv=5).verdict
    blunt = [RidgeClassifier(), pair()["tree"]]
    assert "balanced accuracy" in compare(X, y > 22, estimators=blunt, cv=5).verdict


@pytest.mark.parametrize(
    ("n", "cv", "n_folds", "times_scored"),
    [
        (4, None, 4, 1),
        (50, None, 15, 3),
        (2001, None, 5, 1),
        (20004, None, 1, 0.25),
        (50, 7, 7, 1),
        (50, 0.2, 1, 0.2),
    ],
)
def test_all_models_get_the_same_folds_and_never_score_their_training_rows(
    n, cv, n_folds, times_scored
):
    Spy.seen.clear()
    compare(np.arange(n)[:, None], np.arange(n), estimators=[Spy(), Spy()], cv=cv)
    assert Spy.seen[:n_folds] == Spy.seen[n_folds:]
    assert all(not train & test and len(train | test) == n for train, test in Spy.seen)
    assert sum(len(test) for _, test in Spy.seen) == 2 * n * times_scored


def test_folds_are_stratified():
    y = np.repeat([0, 1, 2], [70, 20, 10])
    baseline = scores(compare(np.zeros((100, 1)), y, estimators=[pair()["tree"]]))[0]
    assert baseline["accuracy"] == pytest.approx({"mean": 0.7, "std_error": 0})


def test_every_kind_of_table_and_any_number_of_threads_give_the_same_scores():
    X, y = make_classification(60, 4, random_state=0)
    columns = dict(zip("abcd", X.T, strict=True))
    expected = scores(compare(X, y, cv=2, n_jobs=1))
    for table, target in [
        (X.tolist(), y.tolist()),
        (sparse.coo_array(X), y[:, None]),
        (pd.DataFrame(X, index=range(60, 0, -1)), pd.Series(y, range(60, 0, -1), "Int64")),
        (pl.DataFrame(columns), pl.Series(y).cast(pl.String)),
        (pa.table(columns), pa.chunked_array([y])),
    ]:
        assert scores(compare(table, target, cv=2, n_jobs=2)) == expected
    assert scores(compare(X, y, cv=2, random_state=1)) != expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "y",
    [list("aaaaaaabbbbbbc"), list("ab"), [0.5, 1.5, 4.0], [0.0] * 13 + [0.5], [True, False] * 3],
)
def test_tiny_tables_and_rare_classes_go_all_the_way(y, tmp_path):
    X = pd.DataFrame({"x": 2 * np.arange(len(y)), "g": (["u", "v", None] * 5)[: len(y)]})
    result = compare(X, y, cv=min(5, len(y)))
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    names = [model["name"] for model in data["models"]]
    classic = ["ID3", "C4.5"] if data["task"] == "classification" else []
    trees = ["Full CART", "Pruned CART", data["readable"]["name"]]
    assert names == ["Baseline", *classic, *trees, "Random forest", "Tuned forest"]
    result.save_report(tmp_path / "report.html")
    assert not re.search(r"\b(nan|inf)\b", (tmp_path / "report.html").read_text("utf-8"))


def test_other_libraries_estimators_take_part(tmp_path):
    X, y = load_wine(return_X_y=True)
    estimators = {
        "岭": RidgeClassifier(),
        "piped": make_pipeline(sklearn.tree.DecisionTreeClassifier(max_depth=1)),
        "Baseline": sklearn.ensemble.RandomForestClassifier(3, max_depth=1, random_state=0),
    }
    result = compare(X, y, estimators=estimators, cv=3)
    assert [(m["name"], m["role"], m["leaves"]) for m in result.to_dict()["models"]] == [
        ("Baseline", "baseline", None),
        ("岭", "other", None),
        ("piped", "tree", 2),
        ("Baseline 2", "forest", 6),
    ]
    assert by_name(result)["岭"]["scores"]["log_loss"] is None
    assert not hasattr(estimators["岭"], "coef_")
    table = str(result).splitlines()[2:8]
    assert len({len(line.replace("岭", "..")) for line in table}) == 1
    result.save_report(tmp_path / "report.html")
    assert "Decision tree" not in (tmp_path / "report.html").read_text("utf-8")


def test_boosted_trees_are_not_called_a_forest():
    rivals = [sklearn.ensemble.AdaBoostClassifier(n_estimators=3), pair()["tree"]]
    result = compare(*load_wine(return_X_y=True), estimators=rivals, cv=2)
    assert "forest" not in result.verdict
    assert by_name(result)["AdaBoostClassifier"]["leaves"] == 6


def test_an_error_names_the_model_that_raised_it():
    X = pd.DataFrame({"g": ["u", "v"] * 5})
    with pytest.raises(ValueError, match="the model 'ridge'"):
        compare(X, X.g == "u", estimators={"tree": pair()["tree"], "ridge": RidgeClassifier()})


def test_a_splitter_deals_the_rows_of_a_dict_of_columns():
    X, y = make_friedman1(40, 5, random_state=0)
    tables = X, dict(zip("abcde", X.T, strict=True))
    array, columns = (compare(table, y, estimators=pair("Regressor"), cv=FOLDS) for table in tables)
    assert scores(array) == scores(columns)


def test_the_curve_of_the_forest_is_that_of_smaller_forests():
    X, y = make_friedman1(100, random_state=0)
    forests = [sw.RandomForestRegressor(n, random_state=0) for n in (1, 4, 20)]
    *smaller, largest = compare(X, y, estimators=forests, cv=3)._trials[1:]
    for trial in [*smaller, largest]:
        assert largest.growth[trial.estimator.n_estimators] == pytest.approx(trial.scores["r2"])


def test_the_report_gives_importances_as_a_fall_in_r2_whatever_the_unit(tmp_path):
    x = np.random.default_rng(0).normal(size=(400, 1))
    compare(x, 1e6 * x[:, 0], cv=2).save_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    fall = re.search(r'class="importances".*?<td>(\S+) ±', page)[1]
    # Shuffling the only column takes R2 from 1 to -1.
    assert float(fall) == pytest.approx(2, abs=0.1)


def test_details_only_moves_the_work(tmp_path, capsys):
    X, y = load_wine(return_X_y=True)
    pages = []
    for details in False, True:
        result = compare(X, y, cv=2, details=details, verbose=details)
        assert ("fit" in capsys.readouterr().err) == details
        pickle.loads(pickle.dumps(result)).save_report(tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text("utf-8")
        pages.append(re.sub(r"<td>[^<]* m?s</td>", "", page))
    assert pages[0] == pages[1]


def test_a_column_that_is_left_out_is_reported_once():
    X = pd.DataFrame({"id": [f"row {i}" for i in range(203)], "x": range(203)})
    with pytest.warns(UserWarning, match="'id'") as caught:
        compare(X, X.x > 100, cv=3, details=True)
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (["a", "b", "c"], "classification"),
        ([0.0, 1.0], "classification"),
        (np.arange(100) % 10, "classification"),
        (pd.Series(range(50), dtype="category"), "classification"),
        (np.arange(1000) % 30, "regression"),
        ([3, 10, 25, 31, 40], "regression"),
        ([0.5, 1.5] * 9, "regression"),
        (np.array([0.5, 2, Decimal("1.5")], object), "regression"),
    ],
)
def test_the_task_is_inferred(y, task):
    assert infer_task(y) == task


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [1] * 30}, "two different values"),
        ({"y": [0, 1] * 14}, "28"),
        ({"y": ["a", "b"] * 14 + ["a", None]}, "row 29"),
        ({"y": [0.5] * 29 + [np.inf]}, "row 29"),
        ({"y": np.eye(30, 2)}, "one target"),
        ({"y": [f"{i} kg" for i in range(30)]}, "30 different values"),
        ({"y": ["a", "b"] * 15, "task": "regression"}, "numbers"),
        ({"X": [[1.0]] * 29 + [[np.inf]]}, "row 29"),
        ({"y": "price"}, "column 'price'"),
        ({"task": "clustering"}, "task must be"),
        ({"cv": 1}, "cv must be"),
        ({"cv": 31}, "cv must be"),
        ({"cv": 0.01}, "cv must leave"),
        ({"cv": [(np.arange(20), np.arange(19, 30))]}, "trains on row 19"),
        ({"metric": "r2"}, "For 2 classes, metric must be"),
        ({"metric": "auc", "estimators": [RidgeClassifier()]}, "no predict_proba"),
        ({"groups": [1, 2]}, "groups has 2 rows"),
        ({"groups": [1] * 30}, "one group"),
        ({"time": [1] * 30}, "same time"),
        ({"time": "day"}, "no column names"),
        ({"time": range(30), "groups": range(30)}, "not both"),
        ({"groups": np.arange(30) % 7, "cv": KFold().split(range(30))}, "group that it trains on"),
        ({"time": range(30), "cv": KFold()}, "later than"),
        ({"estimators": []}, "empty"),
        ({"estimators": [RidgeClassifier(), LinearRegression()]}, "'LinearRegression'"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        compare(**{"X": np.arange(30)[:, None], "y": [0, 1] * 15} | change)


def test_the_top_level_name_is_the_function():
    assert sw.compare is compare
