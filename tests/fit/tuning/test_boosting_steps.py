"""The compiled steps of boosting, against the formulas written out in numpy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from sapwood._core.grow.boosting import Booster

N_ROWS, N_NODES = 200, 6


@pytest.mark.parametrize("width", [1, 2, 5])
def test_steps_scores_and_losses_follow_newtons_method(width):
    rng = np.random.default_rng(0)
    y = rng.integers(width, size=N_ROWS, dtype=np.int32) if width > 1 else rng.normal(size=N_ROWS)
    truth = np.eye(width)[y] if width > 1 else y[:, None]
    weight, score = rng.integers(3, size=N_ROWS).astype(float), np.zeros((N_ROWS, width))
    link = (lambda score: softmax(score, axis=1)) if width > 1 else np.array
    booster = Booster(y, weight, link(score)[0], 0)
    for _ in range(4):
        node, fitted = rng.integers(N_NODES, size=N_ROWS), link(score)
        member = np.eye(N_NODES)[node].T * weight
        curvature = fitted * (1 - fitted) if width > 1 else np.ones_like(fitted)
        wanted = member @ (truth - fitted) / (member @ curvature + 1) * (1 - 1 / width or 1)
        steps, weights = booster.newton_steps(node, N_NODES)
        assert_allclose(steps, wanted)
        assert_allclose(weights, member.sum(axis=1))
        booster.advance(node, steps)
        score += steps[node]
        assert_allclose(booster.fitted, link(score))
    losses = -np.log(link(score)) * truth if width > 1 else (truth - score) ** 2
    assert booster.loss(np.arange(N_ROWS), weight) == pytest.approx(weight @ losses.sum(axis=1))


def test_a_tree_gets_its_share_of_the_rows_that_have_weight_and_never_none():
    weight = (np.arange(4000) % 2).astype(float)
    booster = Booster(np.ones(4000), weight, np.zeros(1), 0)
    response, mass = np.empty((4000, 1)), np.empty(4000)
    booster.pose(0.5, response, mass)
    assert not mass[::2].any()
    assert mass[1::2].mean() == pytest.approx(0.5, abs=0.05)
    booster.pose(0.0, response, mass)
    assert mass.any()
