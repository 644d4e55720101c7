"""Tables as a newcomer has them give a sound model under the defaults, or say why not."""

import io
import pickle
import threading
from contextlib import redirect_stderr

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.tree
from numpy.testing import assert_array_equal

import sapwood as sw
from sapwood._util.progress import progress
from sapwood.comparison import infer_task

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RANDOM = np.random.default_rng(0)
SIZE = RANDOM.normal(size=600).round(2)
DAYS = pd.Series(pd.date_range("2024-01-01", periods=300).repeat(2))


def test_a_tuned_tree_is_not_misled_by_a_column_of_names():
    random = np.random.default_rng(1)
    X = pd.DataFrame({"name": [f"n{i}" for i in random.integers(500, size=600)], "size": SIZE})
    y = SIZE + random.normal(0, 0.3, 600)

    def fit(**settings):
        return sw.DecisionTreeRegressor(random_state=0, **settings).fit(X[:400], y[:400])

    tuned, unguarded = fit(ccp_alpha="cv"), fit(ccp_alpha="cv", categorical_penalty=0)
    assert tuned.score(X[400:], y[400:]) > 0.8 > unguarded.score(X[400:], y[400:]) + 0.1
    untuned = [sw.export_text(fit(categorical_penalty=value)) for value in ("auto", 0, 1)]
    assert untuned[0] == untuned[1] != untuned[2]
    path = tuned.cost_complexity_pruning_path(X[:400], y[:400])
    assert_array_equal(path.ccp_alphas, tuned.ccp_cv_.alphas)


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, lambda X: X.astype(object)])
def test_an_array_of_numbers_as_text_is_read_as_scikit_learn_reads_it(form):
    X = np.column_stack([SIZE, np.where(np.arange(600) % 7, np.arange(600) % 9, np.nan)])
    y, text = SIZE + np.nan_to_num(X[:, 1]), X.astype(str)
    tree = sw.DecisionTreeRegressor(max_depth=5).fit(form(text[:400]), y[:400])
    expected = sw.DecisionTreeRegressor(max_depth=5).fit(X[:400], y[:400]).predict(X[400:])
    assert_array_equal(tree.predict(form(text[400:])), expected)
    assert_array_equal(tree.predict(form(text[406:407])), expected[6:7])


def test_codes_stay_categories():
    rows = [["007", "1", "a"], ["7", "2", "1"]]
    assert sw.ID3Classifier().fit(rows, [0, 1]).is_categorical_.tolist() == [True, False, True]
    assert sw.ID3Classifier(categorical_features=[1]).fit(rows, [0, 1]).is_categorical_.all()
    codes = {"zip": [str(10_000 + i % 50) for i in range(600)]}
    assert sw.ID3Classifier().fit(codes, SIZE > 0).is_categorical_.all()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("layout", ["%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ"])
def test_iso_dates_as_text_are_dates(frame, layout):
    X = frame({"day": [None, *DAYS.dt.strftime(layout)]})
    y = [False, *(DAYS > "2024-05-01")]
    tree = sw.DecisionTreeClassifier().fit(X, y)
    assert "day <= 2024-05-01" in sw.export_text(tree)
    clock = "T00:00Z" if layout.endswith("Z") else ""
    assert tree.predict({"day": [f"2020-01-01{clock}", f"2030-01-01{clock}"]}).tolist() == [0, 1]
    assert sw.ID3Classifier(categorical_features=["day"]).fit(X, y).is_categorical_.all()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["?", *SIZE[1:].astype(str)], r"a category: it holds numbers, but also the text '\?'"),
        ([" ", *map(str, range(599))], "left out: it holds numbers, but also the text ' '"),
        (SIZE.astype(str), "a category: it holds numbers as text"),
        (DAYS.dt.strftime("%d/%m/%Y"), "a category: it holds dates"),
        (DAYS.dt.strftime("%b %d %Y"), "a category: it holds dates"),
        (["never", *DAYS[1:].dt.strftime("%Y-%m-%d")], "a category: it holds dates"),
    ],
)
def test_quantities_do_not_become_categories_silently(cells, message):
    X = pd.DataFrame({"a": cells, "b": SIZE})
    with pytest.warns(UserWarning, match=f"'a' .*{message}") as caught:
        sw.compare(X, SIZE > 0, cv=2, estimators=[sw.DecisionTreeClassifier(max_depth=1)])
    assert len(caught) == 1
    sw.DecisionTreeClassifier(max_depth=1, categorical_features=["a"]).fit(X, SIZE > 0)


def test_one_word_among_true_numbers_is_named():
    with pytest.warns(UserWarning, match="'a' .* also the text 'n.a.'"):
        sw.DecisionTreeRegressor(max_depth=1).fit({"a": ["n.a.", *SIZE[1:]]}, SIZE)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_target_that_is_still_in_the_table_is_named(frame):
    table = frame({"size": SIZE, "kind": np.where(SIZE > 0, "a", "b")})
    with pytest.warns(UserWarning, match="X holds the target 'kind'"):
        sw.RandomForestClassifier(2).fit(table, table["kind"])
    with pytest.raises(ValueError, match="X holds the target 'size'"):
        sw.compare(table, table["size"])
    with pytest.raises(ValueError, match="Take the column 'kind' out of X"):
        sw.C45Classifier().fit(table, "kind")
    sw.DecisionTreeRegressor().fit(table[:-1], table["size"][1:])  # The next row's is no leak.


@pytest.mark.parametrize(
    ("values", "task"),
    [
        (range(1970, 1983), "regression"),
        ([*range(12), 15, 31], "regression"),
        (range(1, 20), "classification"),
        ([200, 404, 500], "classification"),
    ],
)
def test_years_and_scattered_counts_are_quantities(values, task):
    y = np.resize(list(values), 600)
    assert infer_task(y) == task
    assert (sw.split_scores(SIZE[:, None], y).entropy is None) == (task == "regression")


@pytest.mark.parametrize("index", [{"Unnamed: 0": range(0, 1200, 2)}, {"no": range(1, 601)}])
def test_compare_warns_of_a_saved_index(index):
    X, y = pd.DataFrame({**index, "size": SIZE}), np.arange(600) < 300
    with pytest.warns(UserWarning, match=f"'{X.columns[0]}' numbers the rows") as caught:
        sw.compare(X, y, cv=2, estimators=[sw.ID3Classifier(), sw.C45Classifier()])
    assert len(caught) == 1


def test_a_gain_in_accuracy_stays_within_100_points():
    verdicts = [
        sw.compare(SIZE[k : k + 8, None], [0, 1] * 4, cv=2, metric="accuracy").to_dict()["verdict"]
        for k in range(4)
    ]
    assert max(abs(end) for verdict in verdicts for end in verdict["interval"]) == 1


@pytest.mark.parametrize("name", ["ExtraTreeClassifier", "ExtraTreeRegressor"])
def test_single_extra_trees(name, tmp_path):
    tree, peer = getattr(sw.tree, name)(random_state=0), getattr(sklearn.tree, name)()
    assert (tree.splitter, tree.max_features) == (peer.splitter, peer.max_features)
    X, y = SIZE.reshape(-1, 4), np.arange(150) % 2
    tree.fit(X[:100], y[:100]).save(tmp_path / "model")
    for copy in sw.load(tmp_path / "model"), pickle.loads(pickle.dumps(tree)):
        assert copy.get_params() == tree.get_params()
        assert_array_equal(copy.predict(X), tree.predict(X))


def test_a_tree_shows_progress_only_if_verbose(capsys):
    for verbose in 0, 1:
        sw.DecisionTreeRegressor(ccp_alpha="cv", verbose=verbose).fit(SIZE[:, None], SIZE)
        assert ("0/6" in capsys.readouterr().err) == verbose


def test_a_bar_is_redrawn_during_a_long_step(monkeypatch):
    monkeypatch.setattr("sapwood._util.progress.REDRAW", 0.001)
    redrawn = threading.Event()

    class Screen(io.StringIO):
        def write(self, text):
            if self.getvalue().count("0/1") > 2:
                redrawn.set()
            return super().write(text)

    with redirect_stderr(Screen()), progress(True, "Growing", 1, "trees"):
        assert redrawn.wait(60)
