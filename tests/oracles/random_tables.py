"""Seeded tables with all that makes a search for splits hard."""

from dataclasses import dataclass

import numpy as np

import sapwood as sw

CLASS_CRITERIA = ("gini", "entropy")
CRITERIA = (*CLASS_CRITERIA, "squared_error", "poisson", "absolute_error")


@dataclass
class Table:
    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    categorical: list
    criterion: str

    def fit(self, kind="DecisionTree", **parameters):
        """Fit the classifier or regressor whose name starts with `kind`."""
        task = "Classifier" if self.criterion in CLASS_CRITERIA else "Regressor"
        defaults = {"criterion": self.criterion, "categorical_features": self.categorical}
        estimator = getattr(sw, kind + task)(**defaults | {"random_state": 0} | parameters)
        return estimator.fit(self.X, self.y, self.weight)


def random_column(rng, n):
    return [
        rng.normal(size=n),
        rng.exponential(size=n) ** 3,
        rng.normal(size=n).round(1),
        rng.integers(rng.integers(1, 6), size=n) - 1.0,
        np.where(rng.random(n) < 0.7, 0, rng.normal(size=n)),
    ][rng.integers(5)]


def random_weights(rng, n):
    weight = [
        np.ones(n),
        rng.integers(4, size=n) * 1.0,
        rng.random(n),
        10 ** rng.uniform(-4, 4, n),
    ][rng.integers(4)]
    weight[0] = weight[0] or 1
    return weight


def random_target(rng, X, criterion, n_classes):
    ranks = np.nan_to_num(X).argsort(axis=0).argsort(axis=0) / len(X)
    signal = np.sin(ranks @ rng.normal(size=X.shape[1]) * 3)
    signal += rng.normal(size=len(X)) * rng.choice([0.05, 0.3, 2])
    if criterion in CLASS_CRITERIA:
        return signal.argsort().argsort() * n_classes // len(X)
    if criterion == "poisson":
        return rng.poisson(np.exp(signal.clip(-2, 2))) + (np.arange(len(X)) == 0.0)
    return signal.round(rng.choice([0, 1, 12]))


def random_table(
    rng, criterion, n_rows, n_numeric, categories=(), missing_share=0.0, n_outputs=1, n_classes=0
):
    """Columns of numbers, and then one of codes for each count in `categories`.

    About half of the columns have the share `missing` of their cells missing.
    """
    columns = [random_column(rng, n_rows) for _ in range(n_numeric)]
    X = np.column_stack(columns + [rng.integers(n, size=n_rows) * 1.0 for n in categories])
    X[(rng.random(X.shape) < missing_share) & (rng.random(X.shape[1]) < 0.6)] = np.nan
    n_classes = n_classes or rng.choice([2, 2, 3, 7])
    y = np.column_stack([random_target(rng, X, criterion, n_classes) for _ in range(n_outputs)])
    return Table(
        X.astype(rng.choice(["f4", "f8"])),
        y if n_outputs > 1 else y[:, 0],
        random_weights(rng, n_rows),
        list(range(n_numeric, X.shape[1])),
        criterion,
    )


def random_limits(rng):
    return [
        {},
        {},
        {"min_samples_leaf": int(rng.integers(2, 7))},
        {"min_weight_fraction_leaf": rng.uniform(0.01, 0.2)},
        {"min_samples_split": int(rng.integers(3, 12)), "max_depth": 5},
    ][rng.integers(5)]


def tree_bytes(estimator):
    """All that the estimator's trees hold."""
    return [[array.tobytes() for array in tree] for tree in estimator._fitted.trees]


def seeded(n_seeds):
    return (np.random.default_rng(seed) for seed in range(n_seeds))
