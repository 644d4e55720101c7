"""`prune` gives the tree that a new fit would, and leaves the first as it was."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import NotFittedError

import sapwood as sw

X, y = make_classification(400, 6, flip_y=0.3, random_state=0)
TRAINING, VALIDATION = (X[:250], y[:250]), (X[250:], y[250:])


@pytest.mark.parametrize(
    "model",
    [
        sw.DecisionTreeClassifier(),
        sw.ID3Classifier(),
        sw.C45Classifier(pruning=None, mdl_correction=False),
    ],
)
@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({"ccp_alpha": 0.02}, ()),
        ({"pruning": "merge", "merge_threshold": 0.7}, ()),
        ({"pruning": "pre"}, VALIDATION),
        ({"pruning": "reduced_error", "ccp_alpha": 0.005}, VALIDATION),
        ({"pruning": "pessimistic", "confidence": 0.01}, TRAINING),
        ({"pruning": "pessimistic", "confidence": 0.01, "subtree_raising": False}, ()),
    ],
)
def test_a_pruned_copy_equals_a_refit(model, options, rows):
    full = clone(model).fit(*TRAINING)
    before = sw.export_text(full)
    pruned = full.prune(**options, **dict(zip("Xy", rows, strict=False)))
    validation = {"X_val": rows[0], "y_val": rows[1]} if rows is VALIDATION else {}
    refit = clone(pruned).fit(*TRAINING, **validation)
    assert pruned.get_params() == full.get_params() | options
    assert sw.export_text(pruned) == sw.export_text(refit)
    assert pruned.get_n_leaves() < full.get_n_leaves()
    assert sw.export_text(full) == before


def test_c45_scales_small_weights_as_in_fit():
    weight = np.full(250, 1 / 256)
    full = sw.C45Classifier(pruning=None, mdl_correction=False).fit(*TRAINING, weight)
    wanted = sw.C45Classifier(mdl_correction=False).fit(*TRAINING)
    assert sw.export_text(full.prune("pessimistic", *TRAINING, weight)) == sw.export_text(wanted)


def test_a_lower_alpha_does_not_grow_the_tree_back():
    tree = sw.DecisionTreeRegressor(ccp_alpha=0.01).fit(*TRAINING)
    again = tree.prune(ccp_alpha=0.001)
    assert (again.ccp_alpha_, again.get_n_leaves()) == (0.01, tree.get_n_leaves())


def test_refusals():
    with pytest.raises(NotFittedError):
        sw.DecisionTreeClassifier().prune(ccp_alpha=0.1)
    tree = sw.DecisionTreeClassifier().fit(*TRAINING)
    for options, message in [
        ({"pruning": "pre"}, "needs validation rows"),
        ({"pruning": "pessimistic"}, "needs the training X and y"),
        ({"pruning": "shears"}, "'pruning' parameter"),
        ({"ccp_alpha": "cv"}, "needs a new fit"),
        ({"ccp_alpha": -1}, "'ccp_alpha' parameter"),
    ]:
        with pytest.raises(ValueError, match=message):
            tree.prune(**options)
    with pytest.raises(TypeError, match="max_depth"):
        tree.prune(max_depth=2)
