"""What all estimators do with a fitted model: predict, explain, save."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from sapwood._data.ranks import refuse_infinity
from sapwood._data.schema import Matrix
from sapwood._data.targets import (
    find_right_rows,
    read_columns,
    read_numbers,
    read_weights,
    split_outputs,
)
from sapwood._explain import importance, quantiles, shap
from sapwood._explain.partial_dependence import partial_dependence
from sapwood._fit.growth import TreeBuilder
from sapwood._fit.inputs import Training
from sapwood._fit.pruning import Pruning
from sapwood._fit.settings import growth_settings, read_monotone
from sapwood._model.model import Model
from sapwood._model.prediction import Predictor
from sapwood._util.arrays import Floats, is_dask
from sapwood._util.files import write_atomically
from sapwood._util.seeds import draw_seeds
from sapwood._util.threads import count_threads
from sapwood.export.onnx import Skl2onnxHooks

from . import saving
from .attributes import is_saved
from .parameters import ClassParameters, GrowthParameters, QuantileParameters, with_parameters
from .snapshot import on_snapshots

Value = TypeVar("Value")


def _assignable(read: Callable[[Any], Any]) -> Any:
    """A property that scikit-learn's `validate_data` may set, as subclasses have it do."""
    name = read.__name__
    return property(
        lambda self: vars(self)[name] if name in vars(self) else read(self),
        lambda self, value: vars(self).update({name: value}),
        lambda self: vars(self).pop(name, None),
    )


@on_snapshots
@with_parameters
class Estimator(MultiOutputMixin, Skl2onnxHooks, GrowthParameters):
    """One or more trees. `fit` sets every fitted attribute in one last step, or none."""

    __metadata_request__predict: ClassVar = {"check_input": UNUSED}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.partition(".")[0] == "sapwood":  # A user's method may well call `fit`.
            on_snapshots(cls)

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return saving.to_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        saving.from_state(self, state)

    @property
    def _fitted(self) -> Model:
        try:
            return vars(self)["_model"]  # type: ignore[no-any-return]
        except KeyError:
            name = type(self).__name__
            raise NotFittedError(f"This {name} is not fitted yet. Call `fit` first.") from None

    def _set_fit(self, model: Model, **attributes: Any) -> None:
        """Replace an earlier fit."""
        kept = {
            name: value
            for name, value in vars(self).copy().items()
            if not (is_saved(name) or name in ("n_features_in_", "feature_names_in_"))
        }
        if model.schema.spellings is not None and "_reading" in vars(self):  # A warm start.
            kept["_reading"] = vars(self)["_reading"]
        self.__dict__ = kept | attributes | {"_model": model, "_cache": {}}

    def _cached(self, make: Callable[[Model], Value]) -> Value:
        """`make(model)`, which is called once for each fit."""
        model, cache = self._fitted, self.__dict__.setdefault("_cache", {})
        if make not in cache:
            cache[make] = make(model)
        return cache[make]  # type: ignore[no-any-return]

    @property
    def _choices(self) -> dict[str, Any]:
        """The fitted attributes that a model made from this one's trees takes over."""
        names = "ccp_alpha_", "max_features_", "_reading"
        return {k: v for k, v in vars(self).items() if k in names}

    def _draw_seeds(self, count: int) -> list[int]:
        return draw_seeds(self.random_state, count)

    @property
    def _penalty(self) -> float:
        """Pruning cannot undo a root that won by noise, so a tuned tree must avoid one."""
        if not isinstance(self.categorical_penalty, str):
            return self.categorical_penalty
        return float(isinstance(self.ccp_alpha, str) and self.categorical_split == "subset")

    @property
    def _ccp_metric(self) -> str:
        """Regressors have no choice, and their losses ignore it."""
        return getattr(self, "ccp_metric", "brier")

    def _tree_builder(self, training: Training, **rules: bool) -> TreeBuilder:
        schema, target, rows = training.schema, training.target, training.rows
        n_rows = int(np.count_nonzero(rows.weight))
        settings = growth_settings(
            self, target, n_rows, len(schema.columns), category_penalty=self._penalty, **rules
        )
        return TreeBuilder(
            schema,
            target,
            rows,
            settings,
            read_monotone(self, schema, target),
            Pruning.of(self, target, training.validation),
            count_threads(self.n_jobs),
        )

    def _encode(self, X: Any) -> Matrix:
        """X for the code that does not look for infinity itself."""
        matrix = self._fitted.encode(X)
        refuse_infinity(matrix, self._fitted.schema)
        return matrix

    def _mean(self, X: Any) -> Floats:
        return self._cached(Predictor).values(X, self.n_jobs)

    def _leaves(self, X: Any) -> NDArray[np.intp]:
        predictor = self._cached(Predictor)
        return predictor.leaves(predictor.model.encode(X), self.n_jobs)

    def _by_output(self, values: Floats) -> Any:
        """Values, along the last axis, in the shape that users expect."""
        raise NotImplementedError

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """The class or number for each row of X: a table, or one row as a dict.

        `check_input` is accepted as in scikit-learn. Input is always checked. For a Dask data frame
        or array, this and the other predict methods return a lazy one.
        """
        if is_dask(X):
            return _on_dask().predict(self._fitted, X)  # type: ignore[no-any-return]
        return self._cached(Predictor).decisions(X, self.n_jobs)

    def shap_values(self, X: Any) -> Any:
        """Each feature's part in each prediction, by exact path-dependent TreeSHAP.

        The shape is (rows, features), with a last axis for classes or for several outputs. With
        `expected_value_`, a row's values add up to its prediction or its probabilities.
        """
        values = shap.shap_values(self._fitted, self._encode(X), count_threads(self.n_jobs))
        return self._by_output(values)

    def partial_dependence(
        self, X: Any, feature: str | int, *, grid_resolution: int = 20, max_rows: int | None = 2000
    ) -> Bunch:
        """The mean prediction for the rows of X, with one column set to each of a `grid` of values.

        `feature` is a column's name or index. The grid holds values that X has: up to
        `grid_resolution` quantiles or common categories, and last None if some are missing.
        `labels` has them as text, and `average` the mean prediction or probabilities for each. It
        is taken over a fixed random `max_rows` of the rows.
        """
        predictor = self._cached(Predictor)
        schema = predictor.model.schema
        predict = partial(predictor.mean, n_jobs=self.n_jobs)
        found = partial_dependence(
            schema, schema.encode(X), feature, predict, grid_resolution, max_rows
        )
        found.average = self._by_output(found.average)
        return found

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file for `sapwood.load`. If that fails, an older file is left whole."""
        self._fitted  # noqa: B018
        write_atomically(path, saving.dumps(self))

    @property
    def expected_value_(self) -> Any:
        """The prediction when no feature is known, which `shap_values` start from."""
        return self._by_output(self._cached(shap.expected_value).copy())

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the fall in impurity."""
        return self._cached(importance.impurity_importances).copy()

    @_assignable
    def n_features_in_(self) -> int:
        return len(self._fitted.schema.columns)

    @_assignable
    def feature_names_in_(self) -> NDArray[np.object_]:
        if not self._fitted.schema.named:
            raise AttributeError("The training table had no column names.")
        return np.array(self._fitted.schema.names, object)

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """Which features are categories, or None if none is."""
        mask = np.array([column.has_categories for column in self._fitted.schema.columns])
        return mask if mask.any() else None

    @property
    def n_outputs_(self) -> int:
        return self._fitted.target.n_outputs


@with_parameters
class Classifier(ClassifierMixin, ClassParameters, Estimator):
    """An estimator of classes. With several outputs, what is per class comes as a list."""

    __metadata_request__predict_proba: ClassVar = {"check_input": UNUSED}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _by_output(self, values: Floats) -> Any:
        return _unwrap(split_outputs(self._fitted.target, values))

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """The probability of each of `classes_` for each row of X."""
        if is_dask(X):
            return _unwrap(_on_dask().predict_shares(self._fitted, X, log=False))
        return self._by_output(self._mean(X))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        if is_dask(X):
            return _unwrap(_on_dask().predict_shares(self._fitted, X, log=True))
        with np.errstate(divide="ignore"):
            return self._by_output(np.log(self._mean(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose classes are all predicted right. y is read as `fit` reads it."""
        if is_dask(X):
            return float(_on_dask().score(self._fitted, X, y, sample_weight))
        is_right = find_right_rows(y, self.predict(X))
        return float(np.average(is_right, weights=read_weights(sample_weight, len(is_right))))

    @property
    def classes_(self) -> Any:
        return _unwrap(list(self._fitted.target.classes))

    @property
    def n_classes_(self) -> Any:
        return _unwrap([len(labels) for labels in self._fitted.target.classes])


@with_parameters
class Regressor(RegressorMixin, Estimator):
    """An estimator of numbers."""

    def _by_output(self, values: Floats) -> Any:
        return values[..., 0][()] if values.shape[-1] == 1 else values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the outputs. y is read as `fit` reads it."""
        if is_dask(X):
            return float(_on_dask().score(self._fitted, X, y, sample_weight))
        predicted, truth = self.predict(X), read_numbers(read_columns(y))
        weight = None if sample_weight is None else read_weights(sample_weight, len(truth))
        return float(r2_score(truth, predicted, sample_weight=weight))


@with_parameters
class QuantileRegressor(QuantileParameters, Regressor):
    """A regression forest that can keep its training targets."""

    def predict_quantiles(self, X: Any, q: ArrayLike) -> Floats:
        """Quantiles of the target for each row, with one column for each `q`.

        The forest must have been fitted with `quantiles=True`.
        """
        model, store = self._fitted, vars(self).get("_quantile_store")
        if store is None:
            raise ValueError(
                "predict_quantiles needs a forest fitted with quantiles=True, whose estimators_ "
                "were not replaced since."
            )
        if is_dask(X):
            return _on_dask().predict_levels(model, store, X, q)  # type: ignore[no-any-return]
        n_threads = count_threads(self.n_jobs)
        return quantiles.predict_quantiles(model, store, self._encode(X), q, n_threads)


def _on_dask() -> Any:
    """Imported late, as Dask is optional."""
    from sapwood._cluster import prediction

    return prediction


def _unwrap(per_output: list[Any]) -> Any:
    return per_output[0] if len(per_output) == 1 else per_output
