"""compare says how small a tree is enough."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict

import sapwood as sw

FOLDS = KFold(3, shuffle=True, random_state=0)


def models(kind="Regressor"):
    return {
        "tree": getattr(sw, f"DecisionTree{kind}")(ccp_alpha="cv", random_state=0),
        "forest": getattr(sw, f"RandomForest{kind}")(30, random_state=0),
    }


def test_each_size_scores_as_a_tree_grown_to_that_size():
    X, y = make_friedman1(400, random_state=0)
    curve = sw.compare(X, y, estimators=models(), cv=FOLDS).to_dict()["readable"]["curve"]
    assert [point["leaves"] for point in curve[:16]] == list(range(1, 17))
    assert curve[-1]["leaves"] == 267
    for point in curve[1:]:
        tree = sw.DecisionTreeRegressor(max_leaf_nodes=point["leaves"])
        assert point["mean"] == pytest.approx(r2_score(y, cross_val_predict(tree, X, y, cv=FOLDS)))


def test_four_steps_need_four_leaves():
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 4))
    y = 2 * (X[:, 0] > 0) + 2 * (X[:, 1] > 0) + random.normal(size=900) / 3
    result = sw.compare(X, y, cv=FOLDS)
    data = result.to_dict()
    r2 = {model["name"]: model["scores"]["r2"]["mean"] for model in data["models"]}
    share = (r2["Tree of 4 leaves"] - r2["Baseline"]) / (r2["Tuned forest"] - r2["Baseline"])
    assert data["readable"]["leaves"] == result.readable_tree.get_n_leaves() == 4
    assert data["readable"]["score"] == r2["Tree of 4 leaves"]
    assert data["readable"]["share_of_gain"] == pytest.approx(share)
    assert result.verdict.startswith("A tree of 4 leaves gets ")
    again = sw.DecisionTreeRegressor(**data["readable"]["parameters"]).fit(X, y)
    np.testing.assert_array_equal(again.predict(X), result.readable_tree.predict(X))


def test_a_smooth_sum_has_no_readable_tree():
    X = np.random.default_rng(0).normal(size=(900, 8))
    result = sw.compare(X, X.sum(axis=1), estimators=models(), cv=FOLDS)
    assert result.verdict.startswith("No tree of a readable size, up to 16 leaves, comes close")
    assert result.to_dict()["readable"]["share_of_gain"] < 0.6


def test_noise_gives_one_leaf_and_says_so(tmp_path):
    random = np.random.default_rng(0)
    result = sw.compare(random.random((600, 4)), random.random(600), estimators=models(), cv=FOLDS)
    readable = result.to_dict()["readable"]
    assert (readable["leaves"], readable["share_of_gain"]) == (1, None)
    assert "one leaf" in result.verdict
    result.save_report(tmp_path / "report.html")


@pytest.mark.parametrize("metric", [None, "auc", "average_precision", "log_loss"])
def test_a_rare_class_is_judged_by_its_probabilities(metric):
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 4))
    y = random.random(5000) < np.where(X[:, 0] > 0.7, 0.18, 0.02)
    result = sw.compare(X, y, estimators=models("Classifier"), metric=metric)
    assert result.to_dict()["verdict"]["metric"] == (metric or "brier")
    assert "neither" not in result.verdict
    assert result.readable_tree.tree_.feature[0] == 0
    assert result.readable_tree.get_n_leaves() <= 4


def test_accuracy_prunes_the_usual_tree_by_errors():
    for metric, expected in ("accuracy", "accuracy"), ("auc", "brier"), (None, "brier"):
        usual = sw.comparison.usual_models("classification", metric=metric)
        assert usual["Pruned CART"].ccp_metric == expected


def test_without_a_tree_that_prunes_itself_there_is_none():
    result = sw.compare(*make_friedman1(50), estimators=[sw.DecisionTreeRegressor()], cv=2)
    assert result.to_dict()["readable"] is result.readable_tree is None


def test_where_no_small_tree_beats_the_recent_mean_the_best_of_them_is_shown():
    day = np.arange(2000.0)
    y = 50 * np.sin(day / 20) * (day < 1000) + day / 100
    result = sw.compare(day[:, None], y, estimators=models(), time=day, cv=0.1)
    readable = result.to_dict()["readable"]
    assert result.verdict.startswith("No tree of up to 16 leaves beats the baseline: the best has")
    assert readable["score"] == max(point["mean"] for point in readable["curve"][:16])
