"""One model's held-out losses and costs on one table."""

import pickle
import time

import numpy as np

from .models import MODELS, TooSlow, prepare
from .tables import held_out_folds


def row_losses(y, predicted):
    if y.dtype.kind != "i":
        return {"squared error": (predicted - y) ** 2}
    truth = np.eye(predicted.shape[1])[y]
    return {
        "log loss": -np.log(np.maximum((predicted * truth).sum(axis=1), 1e-15)),
        "Brier score": ((predicted - truth) ** 2).sum(axis=1),
    }


def predict(model, X, y):
    """For classes, a column for each class of `y`, though training may have lacked one."""
    if y.dtype.kind != "i":
        return model.predict(X)
    shares = np.zeros((len(X), y.max() + 1))
    shares[:, model.classes_] = model.predict_proba(X)
    return shares


def cpu_seconds(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def measure(library, X, y):
    """The loss of each held-out row, and mean costs. None if the library takes too long."""
    X, truth, predicted, costs = prepare(library, X), [], [], []
    for held in held_out_folds(y):
        try:
            model, seconds = cpu_seconds(MODELS[library], X[~held], y[~held])
        except TooSlow:
            return None
        truth.append(y[held])
        predicted.append(predict(model, X[held], y))
        cost = {"fit": seconds}
        if library in ("tuned", "default"):
            cost["predict"] = min(cpu_seconds(predict, model, X[held], y)[1] for _ in range(5))
            cost["size"] = len(pickle.dumps(model))
        costs.append(cost)
    losses = row_losses(np.concatenate(truth), np.concatenate(predicted))
    return {name: float(np.mean([cost[name] for cost in costs])) for name in costs[0]} | {
        "rows": {name: rows.tolist() for name, rows in losses.items()}
    }
