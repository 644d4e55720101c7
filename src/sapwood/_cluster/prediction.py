"""Predictions and scores for a Dask collection, partition by partition."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sapwood._data.ranks import refuse_infinity
from sapwood._data.schema.frames import ArrayFrame, PandasFrame
from sapwood._data.targets import (
    check_weights,
    decide,
    encode_target,
    find_right_rows,
    split_outputs,
)
from sapwood._explain.quantiles import predict_quantiles
from sapwood._model.model import Model
from sapwood._model.prediction import Predictor
from sapwood._util.arrays import Floats

from .table import Part, Table, in_whole_rows
from .tasks import Parcel, fold, forwarding_warnings, send


class Served(Parcel[tuple[Model, Any]]):
    """A model and its store of quantiles, on a worker. Each task uses one thread."""

    @property
    def model(self) -> Model:
        return self.value[0]

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self.model)

    def labels(self, X: Any) -> NDArray[Any]:
        return decide(self.model.target, self.predictor.values(X, 1))

    def shares(self, X: Any, output: int, log: bool) -> Floats:
        shares = split_outputs(self.model.target, self.predictor.values(X, 1))[output]
        with np.errstate(divide="ignore"):
            return np.log(shares) if log else shares

    def quantiles(self, X: Any, q: Any) -> Floats:
        matrix = self.model.encode(X)
        refuse_infinity(matrix, self.model.schema)
        return predict_quantiles(self.model, self.value[1], matrix, q, 1)


def serve(model: Model, store: Any = None) -> Any:
    """The model as one value of the graph: a future, or without a client a delayed one."""
    served = Served((model, store))
    try:
        client = distributed.get_client()
    except ValueError:
        return dask.delayed(served)
    return send(client, served)


def predict(model: Model, X: Any) -> Any:
    example = decide(model.target, np.zeros((0, model.target.width)))
    names = "prediction" if example.ndim == 1 else range(example.shape[1])
    return _map(model, X, serve(model), Served.labels, example, names)


def predict_shares(model: Model, X: Any, log: bool) -> list[Any]:
    """For each output."""
    served = serve(model)
    return [
        _map(model, X, served, partial(Served.shares, output=i, log=log), np.empty((0, len(c))), c)
        for i, c in enumerate(model.target.classes)
    ]


def predict_levels(model: Model, store: Any, X: Any, q: Any) -> Any:
    example = predict_quantiles(model, store, np.zeros((1, len(model.schema.columns))), q, 1)[:0]
    if example.ndim > 2 and hasattr(X, "columns"):
        raise ValueError(
            "Quantiles of several outputs have three axes, which a Dask data frame cannot hold. "
            "Call predict_quantiles in X.map_partitions."
        )
    compute = partial(Served.quantiles, q=q)
    return _map(model, X, serve(model, store), compute, example, np.ravel(q))


def _map(
    model: Model, X: Any, served: Any, compute: Callable[..., Any], example: Any, names: Any
) -> Any:
    """A collection of X's kind, partitions and index. `example` is the result for no rows, and
    `names` the name of a series or the columns of a frame."""
    if not (isinstance(X, da.Array | dd.DataFrame) and X.ndim == 2):
        raise ValueError(f"X must be a Dask data frame or a Dask array of 2 axes, not {X!r}.")
    labels = (label for classes in model.target.classes for label in classes)
    is_text = example.dtype.kind in "OUT" and all(isinstance(label, str) for label in labels)
    # Dask cannot write a column to Parquet that it knows only as objects.
    dtype = pd.StringDtype("pyarrow") if is_text else example.dtype
    run = partial(_compute, compute, example, names, dtype)
    if hasattr(X, "columns"):
        model.schema.locate(PandasFrame(X._meta))  # Refuses wrong columns before any work.
        return X.map_partitions(run, served, meta=run(X._meta, None), enforce_metadata=False)
    X = in_whole_rows(X)
    if not np.isnan(X.shape[1]):
        model.schema.locate(ArrayFrame(np.empty((0, X.shape[1]))))
    axes = dict(zip("bc", example.shape[1:], strict=False))
    return da.blockwise(
        run, ["i", *axes], X, "ij", served, None, new_axes=axes, concatenate=True, meta=example
    )


def _compute(
    compute: Callable[..., Any], example: Any, names: Any, dtype: Any, X: Any, served: Any
) -> Any:
    with forwarding_warnings():
        found = compute(served, X) if X.shape[0] else example
    if not hasattr(X, "columns"):
        return found
    if found.ndim == 1:
        return pd.Series(found, X.index, dtype, names)
    return pd.DataFrame(found, X.index, names, dtype)


@dataclass(frozen=True)
class Sums:
    """Weighted, and for each output."""

    weight: float
    errors: Floats
    #: For numbers: their mean, and their squares about it.
    mean: Floats
    squares: Floats

    def join(self, other: Sums) -> Sums:
        weight, step = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight if weight else 0.0
        squares = self.squares + other.squares + step**2 * self.weight * share
        return Sums(weight, self.errors + other.errors, self.mean + step * share, squares)


def score(model: Model, X: Any, y: Any, sample_weight: Any) -> float:
    """The accuracy, or R² averaged over the outputs."""
    table = Table(X, y, sample_weight=sample_weight)
    sums = fold(table.map(_sum_up, "score", serve(model)), Sums.join)
    if not sums.weight:
        raise ValueError("Every row has a weight of zero. At least one must be above zero.")
    if model.target.classes:
        return float(1 - sums.errors[0] / sums.weight)
    # As in scikit-learn, a constant target scores 1 if it is predicted, and otherwise 0.
    unexplained = (sums.errors > 0).astype(float)
    np.divide(sums.errors, sums.squares, out=unexplained, where=sums.squares > 0)
    return float(1 - unexplained.mean())


def _sum_up(part: Part, served: Served) -> Sums:
    given, predicted = part.sample_weight, served.labels(part.X)
    weight = check_weights(1.0 if given is None else given, part.size)
    total = float(weight.sum())
    if served.model.target.classes:
        is_wrong = ~find_right_rows(part.y, predicted)
        return Sums(total, weight @ is_wrong[:, None], np.zeros(1), np.zeros(1))
    truth = encode_target(served.model.target, part.y)
    mean = truth[0] + weight @ (truth - truth[0]) / (total or 1.0)  # exact for a constant
    errors = weight @ (truth - predicted.reshape(truth.shape)) ** 2
    return Sums(total, errors, mean, weight @ (truth - mean) ** 2)
