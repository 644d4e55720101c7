"""A saved model holds only the values that its tests need, and `warm_start` adds new ones."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sapwood as sw
from sapwood._model.format.container import seal, unseal

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "x": RANDOM.normal(size=600),
        "mail": [f"user{i % 150}@example.org" for i in range(600)],
        "born": pd.to_datetime(1_234_567_890 + np.zeros(600, int), unit="s"),
        "account": np.full(600, 2**60),
    }
)
IS_CHOSEN = np.isin(np.arange(600) % 150, [3, 77, 149])


def repickle(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("kind", [sw.DecisionTreeClassifier, sw.C45Classifier, sw.ID3Classifier])
def test_no_value_of_an_untested_column_is_saved(kind, tmp_path):
    stump = kind(max_depth=1).fit(X, X.x > 0)
    stump.save(tmp_path / "model")
    for data in (tmp_path / "model").read_bytes(), pickle.dumps(stump):
        assert not [text for text in (b"example", b"1234567890", b"%d" % 2**60) if text in data]
    loaded = sw.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(X), stump.predict_proba(X))
    assert_array_equal(loaded.is_categorical_, [False, True, False, False])
    assert sw.export_text(loaded) == sw.export_text(stump)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("split", ["subset", "one_vs_rest"])
def test_categories_that_go_with_the_unseen_are_not_saved(split):
    tree = sw.DecisionTreeClassifier(categorical_split=split).fit(X, IS_CHOSEN)
    assert pickle.dumps(tree).count(b"@example.org") == 3
    loaded = repickle(tree)
    assert_array_equal(loaded.predict(X), IS_CHOSEN)
    assert sw.export_text(loaded) == sw.export_text(tree)
    assert str(sw.export_rules(loaded)) == str(sw.export_rules(tree))
    with pytest.warns(sw.UnseenCategoryWarning, match="training had 'user3@"):
        loaded.predict(X.assign(mail=X.mail.str.upper()))


def make_batch(rng, n_categories, n_rows=400):
    codes = rng.integers(n_categories, size=(n_rows, 2))
    batch = pd.DataFrame(np.char.add("c", codes.astype(str)), columns=["g", "h"])
    batch = batch.assign(x=rng.normal(size=n_rows)).mask(rng.random((n_rows, 3)) < 0.1)
    return batch, (codes[:, 0] % 7 == 0) + batch.g.isna() + rng.random(n_rows)


@pytest.mark.filterwarnings("ignore::sapwood.UnseenCategoryWarning")
@pytest.mark.parametrize("seed", range(30))
def test_fewer_or_more_categories_change_no_tree(seed):
    rng = np.random.default_rng(seed)
    forest = sw.RandomForestRegressor(
        2,
        max_depth=int(rng.integers(1, 6)),
        categorical_split=str(rng.choice(["subset", "one_vs_rest"])),
        categorical_penalty=0,
        warm_start=True,
        random_state=seed,
    ).fit(*make_batch(rng, rng.choice([5, 60, 150])))
    later, y = make_batch(rng, 200)
    leaves, predicted = forest.apply(later), forest.predict(later)
    for model in repickle(forest), forest:
        assert_array_equal(model.predict(later), predicted)
        model.set_params(n_estimators=3).fit(later, y)
        assert_array_equal(model.apply(later)[:, :2], leaves)
        assert_array_equal(repickle(model).apply(later), model.apply(later))


def test_warm_start_learns_new_categories():
    forest = sw.RandomForestRegressor(1, bootstrap=False, warm_start=True)
    forest.fit({"g": list("aab"), "late": [None] * 3}, [0, 0, 1])
    batch = {"g": list("abccc"), "late": [0.5, 0.5, 0.5, 0.5, 2.5]}
    forest.set_params(n_estimators=2).fit(batch, [0, 1, 5, 5, 9])
    assert forest[0].predict(batch).tolist() == [0, 1, 0, 0, 0]
    assert forest[1].predict(batch).tolist() == [0, 1, 5, 5, 9]


@pytest.mark.parametrize("option", [{"missing": "fractional"}, {"categorical_split": "multiway"}])
def test_warm_start_refuses_categories_that_kept_trees_have_no_branch_for(option):
    forest = sw.RandomForestRegressor(1, bootstrap=False, warm_start=True, **option)
    forest.fit({"g": list("aab")}, [0, 0, 1]).set_params(n_estimators=2)
    with pytest.raises(ValueError, match=r"'g' has new categories, such as 'c'.* no branch"):
        forest.fit({"g": list("abc")}, [0, 1, 2])
    assert len(forest) == 1


def test_a_loaded_forest_grows_on_as_if_it_had_not_been_saved():
    table, y = X.assign(born=X.born + pd.to_timedelta(np.arange(600), "ns")), X.x + IS_CHOSEN
    settings = {"max_depth": 1, "max_features": 1, "warm_start": True, "random_state": 0}
    loaded = repickle(sw.RandomForestRegressor(1, **settings).fit(table, y))
    whole = sw.RandomForestRegressor(12, **settings).fit(table, y)
    loaded.set_params(n_estimators=12).fit(table, y)
    assert_array_equal(loaded.predict(table), whole.predict(table))


def test_forests_that_were_saved_apart_can_be_joined():
    table = X.assign(born=X.born + pd.to_timedelta(np.arange(600), "s"))
    targets = IS_CHOSEN, np.roll(IS_CHOSEN, 1), np.arange(600), X.x.to_numpy() + 1
    forests = [
        sw.RandomForestRegressor(2, max_depth=1, random_state=0).fit(table, y) for y in targets
    ]
    joined, *others = map(repickle, forests)
    for other in others:
        joined.estimators_ += other.estimators_
    assert_allclose(joined.predict(table), np.mean([f.predict(table) for f in forests], axis=0))


def test_a_file_that_tests_a_withheld_origin_is_refused(tmp_path):
    path = tmp_path / "model"
    sw.DecisionTreeRegressor().fit({"n": [2**60, 2**60 + 1]}, [0, 1]).save(path)
    with unseal(path.read_bytes(), "It") as (document, arrays):
        document["model"]["schema"]["columns"] = [{"name": "n", "kind": "number", "withheld": True}]
        path.write_bytes(seal(document, [arrays]))
    with pytest.raises(ValueError, match=r"damaged: .* withheld"):
        sw.load(path)
