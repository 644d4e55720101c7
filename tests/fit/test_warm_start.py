"""A warm start ends where one fit does, or says why it cannot."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

import sapwood as sw
from sapwood._data.sampling import Sampling

from oracles.random_tables import tree_bytes

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(200, 3)).round(1).astype(np.float32), RNG.normal(size=200)
X[::7, 1] = np.nan
ORDER = RNG.permutation(200)
CHANGED = np.where(np.arange(200)[:, None] == 77, X + np.float32([0, 0, 0.01]), X)
COPIES = [lambda forest: forest, lambda forest: pickle.loads(pickle.dumps(forest))]


def forest(n_estimators=5, **parameters):
    return sw.RandomForestRegressor(n_estimators, warm_start=True, random_state=0, **parameters)


@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize("depth", [1, None])
@pytest.mark.parametrize("rows", [(X[ORDER], Y[ORDER]), (X[ORDER], Y), (X, Y[ORDER])])
def test_other_rows_are_refused_by_all_that_needs_the_bags(rows, depth, copy):
    first = copy(forest(max_depth=depth).fit(X, Y))
    with pytest.raises(ValueError, match="differ from those of training"):
        first.oob_permutation_importance(*rows)
    for option in {"oob_score": True}, {"quantiles": True}, {"ccp_alpha": "oob"}:
        with pytest.raises(ValueError, match="these rows, their order or their targets differ"):
            copy(forest(max_depth=depth).fit(X, Y)).set_params(n_estimators=9, **option).fit(*rows)
    assert not hasattr(first.set_params(n_estimators=9).fit(*rows), "estimators_samples_")


def test_one_changed_cell_or_other_weights_are_noticed():
    first = forest(oob_score=True).fit(X, Y).set_params(n_estimators=9)
    with pytest.raises(ValueError, match="these rows"):
        first.fit(CHANGED, Y)
    with pytest.raises(ValueError, match="the weights, groups"):
        first.fit(X, Y, np.arange(200) + 1)


@pytest.mark.parametrize("same", [np.asfortranarray(X, float), csr_array(X), X.tolist()])
def test_the_same_rows_are_known_in_any_container(same):
    warm = forest(oob_score=True).fit(X, Y).set_params(n_estimators=9).fit(same, Y)
    assert warm.oob_score_ == forest(9, oob_score=True).fit(X, Y).oob_score_


@pytest.mark.parametrize("depth", [1, None])
def test_the_same_rows_are_known_though_a_file_withholds_categories(depth, tmp_path):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({name: pd.Categorical(rng.integers(0, 90, 900)) for name in "ab"})
    y = frame["a"].isin([50, 70]) + rng.normal(0, 0.01, 900)
    forest(max_depth=depth, oob_score=True).fit(frame, y).save(tmp_path / "model")
    loaded = sw.load(tmp_path / "model")
    assert loaded.oob_permutation_importance(frame, y).importances_mean.argmax() == 0
    with pytest.raises(ValueError, match="differ from those of training"):
        loaded.oob_permutation_importance(frame[::-1], y)
    assert loaded.set_params(n_estimators=9).fit(frame, y).oob_score_ > 0.9


def test_out_of_bag_pruning_is_as_in_one_fit_or_refused():
    whole = forest(9, ccp_alpha="oob").fit(X, Y)
    last = forest().fit(X, Y).set_params(n_estimators=9, ccp_alpha="oob").fit(X, Y)
    assert tree_bytes(last) == tree_bytes(whole)
    with pytest.raises(ValueError, match="pruned already"):
        whole.set_params(n_estimators=12).fit(X, Y)
    with pytest.raises(ValueError, match="pruned already"):
        whole.set_params(ccp_alpha=0.0).fit(X, Y)
    whole.set_params(ccp_alpha=whole.ccp_alpha_).fit(X, Y)
    assert tree_bytes(whole) == tree_bytes(forest(12, ccp_alpha=whole.ccp_alpha_).fit(X, Y))


@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize(
    ("before", "after", "column"),
    [
        ({}, [1, 0, 0], "x0"),
        ({"criterion": "absolute_error"}, [1, 0, 0], "x0"),
        ({"monotonic_cst": [1, 0, 0]}, [-1, 0, 0], "x0"),
        ({"monotonic_cst": [1, 0, 0]}, [1, 0, -1], "x2"),
    ],
)
def test_a_constraint_that_the_kept_trees_lack_is_refused(copy, before, after, column):
    first = copy(forest(**before).fit(X, Y)).set_params(n_estimators=9, monotonic_cst=after)
    with pytest.raises(ValueError, match=f"'{column}'.*grown without it"):
        first.fit(X, Y)


@pytest.mark.parametrize("missing", ["learn", "fractional"])
@pytest.mark.parametrize("kind", [sw.RandomForestClassifier, sw.ExtraTreesRegressor])
def test_a_constraint_that_the_kept_trees_have_goes_on(kind, missing):
    settings = {"monotonic_cst": [1, -1, 0], "missing": missing, "random_state": 0}
    grown = kind(5, warm_start=True, **settings).fit(X, Y > 0).set_params(n_estimators=9)
    assert tree_bytes(grown.fit(X, Y > 0)) == tree_bytes(kind(9, **settings).fit(X, Y > 0))


def test_a_forest_without_a_digest_goes_on_drawing_evenly_and_still_notices_a_shuffle():
    """As one from format version 1, which drew rows whatever their weights."""
    old = forest(oob_score=True).fit(X, Y)
    old._bags = replace(old._bags, digest=None)
    with pytest.raises(ValueError, match="these rows"):
        old.set_params(n_estimators=9).fit(X[ORDER], Y[ORDER])
    old.fit(X, Y, np.arange(200) + 1)
    assert_array_equal(old.estimators_samples_, forest(9).fit(X, Y).estimators_samples_)


@pytest.mark.parametrize("replaces", [True, False])
def test_few_draws_from_many_rows_are_listed_as_they_are_counted(replaces):
    sampling = Sampling(1000, 60, replaces, np.empty(0, np.int32))
    for seed in range(50):
        assert_array_equal(
            np.bincount(sampling.list_drawn(seed), minlength=1000), sampling.draw(seed)
        )


def test_counts_that_a_file_merely_claims_cost_nothing(tmp_path):
    def claiming(**counts):
        model = forest().fit(X, Y)
        model._bags = replace(model._bags, sampling=replace(model._bags.sampling, **counts))
        model.save(tmp_path / "model")
        return sw.load(tmp_path / "model")

    assert np.shape(claiming(n_rows=2**32 - 1).estimators_samples_) == (5, 200)
    with pytest.raises(AttributeError, match="out of all proportion"):
        claiming(n_rows=2**32 - 1, n_draws=2**32 - 1).estimators_samples_  # noqa: B018
