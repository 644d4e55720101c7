"""SQL and ONNX, run in the real engines, give what `predict` gives."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import sapwood as sw
from sapwood._model.calibration import Calibration

from oracles.engines import ENGINES, check_export
from oracles.mixed_frames import START, make_table

pytestmark = pytest.mark.filterwarnings("ignore:.*unseen")
engines = pytest.mark.parametrize("engine", ENGINES)


def on_thresholds(model, X):
    """Rows that hold a threshold, or the next value above it, and that reach its node."""
    tree = model.estimators_[0] if hasattr(model, "estimators_") else model
    table, paths, rows = (
        pd.DataFrame(sw.export_table(tree), dtype=object),
        tree.decision_path(X),
        [],
    )
    for node in table[table.operator == "<="].head(25).itertuples():
        column, row = X[node.feature], X.iloc[paths[:, node.parent].nonzero()[0][:1]]
        if column.dtype.kind in "mM":
            cut = (pd.Timedelta if column.dtype.kind == "m" else pd.Timestamp)(node.threshold)
            values = [cut.floor("us") + pd.Timedelta(step, "us") for step in (0, 1)]
        elif column.dtype.kind == "i":
            values = [int(node.threshold // 1) + step for step in (0, 1)]
        else:
            values = [node.threshold, np.nextafter(node.threshold, np.inf)]
        rows += [row.assign(**{node.feature: value}).astype(X.dtypes) for value in values]
    return rows


FOREST = {"n_estimators": 4}
MODELS = {
    "tree": (sw.DecisionTreeClassifier, {}),
    "one against the rest": (sw.DecisionTreeRegressor, {"categorical_split": "one_vs_rest"}),
    "multiway": (sw.DecisionTreeClassifier, {"categorical_split": "multiway"}),
    "ID3": (sw.ID3Classifier, {"max_depth": 2}),
    "C4.5": (sw.C45Classifier, {"pruning": None, "mdl_correction": False, "max_depth": 4}),
    "forest": (sw.RandomForestClassifier, FOREST),
    "regression forest": (sw.RandomForestRegressor, FOREST),
    "random cuts": (sw.ExtraTreesClassifier, FOREST),
    "fractional": (sw.ExtraTreesRegressor, FOREST | {"missing": "fractional", "max_depth": 4}),
    "tuned": (sw.TunedForestClassifier, {"effort": 0.1}),
    "tuned regression": (sw.TunedForestRegressor, {"effort": 0.1}),
    "median": (sw.DecisionTreeRegressor, {"criterion": "absolute_error", "max_depth": 5}),
    "one leaf": (sw.DecisionTreeClassifier, {"ccp_alpha": 9.0}),
}


def fit(name, seed, n_outputs=1):
    X, y = make_table(seed, 250)
    cls, parameters = MODELS[name]
    if "Classifier" in cls.__name__:
        y = np.array(["it's", "b\\", '"c"'])[np.digitize(y, np.quantile(y, [0.3, 0.7]))]
    y = y if n_outputs == 1 else np.column_stack([y, np.roll(y, 1)])
    model = cls(**parameters, categorical_features=["code", "step"], random_state=seed)
    return model.fit(X, y), X


@pytest.fixture(scope="module", params=MODELS)
def fitted(request):
    model, X = fit(request.param, list(MODELS).index(request.param))
    assert (len(model._fitted.trees[0].nodes) > 6) == (request.param != "one leaf")
    return model, pd.concat([X, make_table(100, 150)[0], *on_thresholds(model, X)])


@engines
def test_every_kind_of_model_and_column(fitted, engine):
    check_export(*fitted, engine)


@engines
@pytest.mark.parametrize("n_classes", [None, 2, 3])
def test_a_tuned_forests_boosted_trees(n_classes, engine):
    X, y = make_table(0, 250)
    cls = sw.TunedForestClassifier if n_classes else sw.TunedForestRegressor
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y + 1e9
    model = cls(n_estimators=40, random_state=0).fit(X, y)
    assert pd.DataFrame(model.tuning_).groupby("method")["n_trees"].sum()["boosting"] > 0
    check_export(model, pd.concat([X, make_table(100, 150)[0]]), engine)


@engines
@pytest.mark.parametrize("name", ["tree", "forest", "regression forest"])
def test_several_outputs(name, engine):
    check_export(*fit(name, 0, n_outputs=2), engine)


@engines
def test_a_loaded_model_that_withholds_categories(engine, tmp_path):
    X = make_table(0, 2000)[0][["many", "day"]]
    sw.DecisionTreeClassifier().fit(X, X.many.isin(["v3", "v80"])).save(tmp_path / "tree")
    check_export(sw.load(tmp_path / "tree"), X, engine)


@engines
@pytest.mark.parametrize("name", ["forest", "regression forest"])
def test_a_calibration_with_extreme_scores(name, engine):
    model, X = fit(name, 0)
    is_forest = name == "forest"
    calibration = Calibration(
        900.0, (0.1, -0.4, 0.2)[: 3 if is_forest else 1], 0.01 if is_forest else None
    )
    model._set_fit(replace(model._fitted, calibration=calibration))
    check_export(model, X, engine)


@engines
@pytest.mark.parametrize("labels", [[3, -7], [False, True], [1.0, 2.0], ["only"] * 2])
def test_labels_keep_their_type(labels, engine):
    X = pd.DataFrame({"x": [0.0, 1.0]})
    check_export(sw.DecisionTreeClassifier().fit(X, labels), X, engine)


@engines
def test_a_tree_5000_deep(engine):
    X = pd.DataFrame({"x": np.arange(5000.0)})
    check_export(sw.DecisionTreeRegressor().fit(X, X.x % 2), X[::97], engine)


@engines
def test_many_trees_and_many_classes(engine):
    X = pd.DataFrame({"x": np.arange(300.0)})
    check_export(sw.RandomForestRegressor(1100, max_depth=1).fit(X, -X.x), X[::30], engine)
    check_export(sw.RandomForestClassifier(3, max_depth=2).fit(X, X.x // 2), X[::30], engine)


@engines
def test_thresholds_of_any_size_are_read_back_exactly(engine):
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000) * 10.0 ** rng.choice([-300, -20, -3, 0, 0, 3, 20, 300], 3000)
    tree = sw.DecisionTreeRegressor().fit(pd.DataFrame({"x": x}), x.argsort().argsort())
    cuts = tree.tree_.threshold[tree.tree_.feature == 0]
    check_export(tree, pd.DataFrame({"x": np.append(cuts, np.nextafter(cuts, np.inf))}), engine)


@pytest.mark.parametrize("engine", ["onnx", "duckdb"])
def test_nanoseconds(engine):
    X = pd.DataFrame({"t": START.astype("M8[ns]") + np.arange(40).astype("m8[ns]")})
    options = {"time_unit": "ns"} if engine == "onnx" else {}
    check_export(sw.DecisionTreeRegressor().fit(X, np.arange(40)), X, engine, **options)


@engines
@pytest.mark.parametrize("name", ["titanic", "credit_g", "adult"])
def test_real_tables(name, engine, read_table):
    X, y = (part[:3000] for part in read_table(name))
    X = X.astype({c: object for c in X if X[c].dtype == "category"})
    for model in sw.RandomForestClassifier(5, random_state=0), sw.C45Classifier():
        check_export(model.fit(X[::2], y[::2]), X[:600], engine)
