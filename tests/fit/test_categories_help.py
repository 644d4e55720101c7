"""By default, a forest gains from categories, and is not misled by columns of many categories."""

import numpy as np
import pytest
import sklearn.ensemble

import sapwood as sw

N_TRAIN = 1200
TASKS = [
    ("RandomForestClassifier", {}),
    ("RandomForestClassifier", {"criterion": "entropy"}),
    ("RandomForestRegressor", {}),
]


def scorer(name, parameters, n_categories, effect):
    """A function from a library to its held-out score. The last column has categories."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(6000, 3)), rng.integers(n_categories, size=6000)])
    y = X[:, 0] + X[:, 1] * X[:, 2] + effect * rng.normal(size=n_categories)[X[:, 3].astype(int)]
    y += rng.normal(size=6000) / 2
    y = y > 0 if name.endswith("Classifier") else y

    def score(library, **options):
        forest = getattr(library, name)(40, random_state=0, **parameters, **options)
        return forest.fit(X[:N_TRAIN], y[:N_TRAIN]).score(X[N_TRAIN:], y[N_TRAIN:])

    return score


@pytest.mark.parametrize(("name", "parameters"), TASKS)
def test_a_noise_column_of_500_categories_does_no_more_harm_than_its_codes(name, parameters):
    score = scorer(name, parameters, 500, effect=0)
    guarded = score(sw, categorical_features=[3])
    assert guarded > score(sklearn.ensemble) - 0.01
    assert guarded > score(sw, categorical_features=[3], categorical_penalty=0) + 0.03


@pytest.mark.parametrize("n_categories", [30, 150])
@pytest.mark.parametrize(("name", "parameters"), TASKS)
def test_categories_that_matter_score_better_than_their_codes(name, parameters, n_categories):
    score = scorer(name, parameters, n_categories, effect=1.5)
    assert score(sw, categorical_features=[3]) > score(sklearn.ensemble) + 0.02
