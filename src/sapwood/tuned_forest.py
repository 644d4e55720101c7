"""Forests that tune themselves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.exceptions import DataConversionWarning

from ._cluster import is_spread
from ._estimator.base import Classifier, Estimator, QuantileRegressor
from ._estimator.parameters import (
    ClusterParameters,
    TuningParameters,
    check_parameters,
    with_parameters,
)
from ._estimator.saving import storable
from ._estimator.tree_arrays import forest_paths
from ._fit.bagging import plan_bagging
from ._fit.inputs import Training, read_training
from ._fit.quantiles import fit_quantiles
from ._fit.tuning import Study, Wishes, tune
from ._model.model import Model
from ._model.node_values import Values
from ._model.nodes import compact, expand
from ._util.arrays import Floats
from ._util.threads import count_threads
from ._util.warn import warn
from .tree import DecisionTreeRegressor

__all__ = ["TunedForestClassifier", "TunedForestRegressor"]

#: Each parameter that is tuned if it is "auto", and its name among the core's settings.
TUNED = {
    "splitter": "random_cuts",
    "max_features": "max_features",
    "min_samples_leaf": "min_leaf_size",
}


@with_parameters
class BaseTunedForest(ClusterParameters, TuningParameters, Estimator):
    """What both tuned forests do."""

    #: Not parameters here: boosted trees fit gradients, for which these would mean something else.
    _fixed: ClassVar[tuple[str, ...]] = (
        *("criterion", "min_impurity_decrease", "min_gain"),
        *("categorical_split", "missing", "pruning", "validation_fraction", "merge_threshold"),
    )
    bootstrap, max_samples, ccp_alpha = True, None, 0.0
    categorical_penalty: float | str = 1.0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = False
        return tags

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, time: Any = None
    ) -> Self:
        """Try the candidates, and grow the best mix of them.

        X is an array, a sparse matrix or a data frame, and may have missing values. If rows belong
        together, as one customer's do, `groups` must hold a key for each row, or name the column of
        X that does. Otherwise the forest is tuned to recognise the customers that it has seen.
        Likewise `time`, the rows' dates or the name of their column, holds out whole spans of time.

        X may also be a Dask data frame or array, which stays on the cluster of the active client.
        """
        check_parameters(self)
        (seed,) = self._draw_seeds(1)
        if is_spread(X):
            from ._cluster.job import start_job
            from ._cluster.tuned import fit_tuned

            with start_job(
                self, X, y, sample_weight=sample_weight, groups=groups, time=time
            ) as job:
                _check_one_output(self, job.assembly.target.n_outputs, y)
                model, fitted = fit_tuned(job, seed, bool(self.verbose))
        else:
            training = read_training(
                self, X, y, sample_weight, (None, None), seed, None, groups, time
            )
            _check_one_output(self, training.target.n_outputs, y)
            model, fitted = self._tune(training, sample_weight, seed)
        self._set_fit(model, **fitted)
        return self

    def _tune(
        self, training: Training, sample_weight: Any, seed: int
    ) -> tuple[Model, dict[str, Any]]:
        """The model and its fitted attributes."""
        bagging = plan_bagging(self, training.rows, training.target, sample_weight)
        tuned = [name for name in TUNED if getattr(self, name) == "auto"]
        # Each candidate has its own values for these, so any will do to rank the table.
        untuned = clone(self).set_params(**dict.fromkeys(tuned, 1))
        builder = untuned._tree_builder(
            replace(training, rows=bagging.weigh(training.rows)),
            shuffle=True,
            random_cuts=self.splitter == "random",
        )
        wishes = Wishes(
            [setting for name, setting in TUNED.items() if name not in tuned],
            float(self.effort),
            None if isinstance(self.n_estimators, str) else int(self.n_estimators),
            getattr(self, "quantiles", False),
        )
        study, n_threads = Study(training, bagging, builder, seed), count_threads(self.n_jobs)
        found = tune(study, wishes, n_threads, bool(self.verbose))
        fitted = {"tuning_": found.report, "_importances": found.importances}
        if wishes.quantiles:
            fitted["_quantile_store"] = fit_quantiles(
                found.model, training.rows, bagging, found.bags, n_threads, len(found.bags.seeds)
            )
        return found.model, fitted

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The leaf that each row reaches in each tree, of shape (rows, trees)."""
        return self._leaves(X)

    def decision_path(self, X: Any) -> tuple[csr_matrix, NDArray[np.intp]]:
        """The trees' decision paths side by side, and the column at which each starts."""
        return forest_paths(self._fitted, self._leaves(X), count_threads(self.n_jobs))

    @property
    def feature_importances_(self) -> Floats:
        """Each feature's share of the gain in each part of the model, by the part's weight."""
        stored = vars(self).get("_importances")
        return super().feature_importances_ if stored is None else np.array(stored)

    @property
    def estimators_(self) -> Sequence[DecisionTreeRegressor]:
        """The trees, as regressors whose predictions add up to the score: the prediction, or the
        log odds of each class. Those that were bagged come first."""
        return Terms(self._fitted)


def _check_one_output(estimator: Estimator, n_outputs: int, y: Any) -> None:
    if n_outputs > 1:
        raise ValueError(
            f"{type(estimator).__name__} tunes itself for one output, and y has {n_outputs}. Fit "
            "one for each, as scikit-learn's MultiOutputClassifier and MultiOutputRegressor do."
        )
    if (getattr(y, "ndim", 1) if is_spread(y) else np.asarray(y).ndim) > 1:
        warn(
            "A column-vector y was passed when a 1d array was expected. It is read as one.",
            DataConversionWarning,
        )


class Terms(Sequence[DecisionTreeRegressor]):
    """Each tree with its part of the calibration in its values. One is made when it is asked for,
    as it holds a value for every class in every leaf."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __len__(self) -> int:
        return len(self._model.trees)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(len(self))[index]]
        model, target = self._model, self._model.target.as_regression()
        nodes = expand(model.trees[index], model.target)
        score = model.calibration.score(nodes.value) if model.calibration else nodes.value
        values = Values.of(score / len(self), target)
        nodes = replace(nodes, values=values, impurity=np.zeros(len(nodes)), additive=True)
        term = DecisionTreeRegressor()
        term._set_fit(Model(model.schema, target, (compact(nodes, target),), model.missing))
        return term


@storable
@with_parameters
class TunedForestClassifier(Classifier, BaseTunedForest):
    """Bagged and boosted trees, chosen, mixed and calibrated on rows that they had not seen.

    `tuning_` lists what was tried and kept. With `expected_value_`, a row's SHAP values add up to
    a score for each class, whose softmax is `predict_proba`.
    """

    _fixed = (*BaseTunedForest._fixed, "ccp_metric", "confidence", "subtree_raising")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = False
        return tags


@storable
@with_parameters
class TunedForestRegressor(QuantileRegressor, BaseTunedForest):
    """Bagged and boosted trees, chosen and mixed on rows that they had not seen.

    `tuning_` lists what was tried and kept. Quantiles come from the bagged trees alone.
    """
