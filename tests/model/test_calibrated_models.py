"""A model with a calibration, and with trees of scores beside those of class shares."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from sapwood._explain.shap import expected_value, shap_values
from sapwood._model.calibration import Calibration
from sapwood._model.format.container import seal, unseal
from sapwood._model.format.models import read_model, write_model
from sapwood._model.format.values import Reader, Writer
from sapwood._model.prediction import Predictor

from oracles.random_trees import TARGETS, predict, random_matrix, random_model, random_tree, roots

MATRIX = random_matrix(np.random.default_rng(1), 40)


def calibrated(kind):
    rng, target = np.random.default_rng(0), TARGETS[kind]
    model = random_model(rng, target)
    scoring = tuple(random_tree(rng, target.as_regression(), 9) for _ in range(3))
    offsets = tuple(rng.normal(size=target.width).tolist())
    calibration = Calibration(2.5, offsets, 0.01 if target.classes else None)
    return replace(model, trees=model.trees + scoring, calibration=calibration)


def naive_score(model):
    mean = np.mean([predict(root, MATRIX, "learn") for root in roots(model)], axis=0)
    return model.calibration.offsets + 2.5 * mean


def reloaded(model, alter=lambda document: None):
    writer = Writer()
    document = write_model(model, writer)
    alter(document)
    with unseal(seal(document, writer.chunks), "It") as (document, arrays):
        return read_model(document, Reader(arrays))


@pytest.mark.parametrize("kind", ["regression", "classes"])
def test_prediction_and_shap_values_follow_the_formula(kind):
    model = calibrated(kind)
    score = naive_score(model)
    wanted = 0.01 + 0.97 * softmax(score, axis=1) if kind == "classes" else score
    assert_allclose(Predictor(model).mean(MATRIX, 1), wanted)
    assert_allclose(expected_value(model) + shap_values(model, MATRIX, 1).sum(axis=1), score)


def test_a_row_gets_the_same_bits_alone_as_in_a_batch():
    calibration = Calibration(3.0, (0.0,) * 20, 1e-7)
    means = np.random.default_rng(0).normal(size=(30, 20))
    alone = [calibration.predict(row[None])[0] for row in means]
    assert_array_equal(calibration.predict(means), alone)


@pytest.mark.parametrize("kind", ["regression", "classes"])
def test_it_comes_back_from_its_bytes(kind):
    model = calibrated(kind)
    found = reloaded(model)
    assert found.calibration == model.calibration
    for ours, theirs in zip(found.trees, model.trees, strict=True):
        assert_array_equal(ours.values, theirs.values)


@pytest.mark.parametrize(
    "change",
    [{"scale": 0.0}, {"scale": np.nan}, {"offsets": [0.0]}, {"floor": 0.5}, {"floor": None}],
    ids=str,
)
def test_a_wrong_calibration_is_refused(change):
    with pytest.raises(ValueError, match="It is damaged"):
        reloaded(calibrated("classes"), lambda document: document["calibration"].update(change))


def test_scores_without_a_calibration_are_refused():
    with pytest.raises(ValueError, match="scores that nothing turns into classes"):
        reloaded(calibrated("classes"), lambda document: document.pop("calibration"))
