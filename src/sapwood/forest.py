"""Random forests and extremely randomised trees."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import is_classifier
from sklearn.utils import Bunch

from ._cluster import is_spread
from ._data.sampling import Bags
from ._estimator.base import Classifier, Estimator, QuantileRegressor
from ._estimator.parameters import (
    ClusterParameters,
    ForestParameters,
    check_parameters,
    with_parameters,
)
from ._estimator.saving import storable
from ._estimator.tree_arrays import forest_paths
from ._explain import importance
from ._fit.backends import grow_forest
from ._fit.forest import end_growth, finish_forest, plan_growth
from ._fit.inputs import read_rows, read_training
from ._fit.warm_start import check_kept_trees
from ._model.model import Model
from ._model.recode import join_schemas, recode
from ._util.threads import count_threads
from .tree import BaseTree, DecisionTreeClassifier, DecisionTreeRegressor
from .tuned_forest import TunedForestClassifier, TunedForestRegressor

__all__ = [
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "TunedForestClassifier",
    "TunedForestRegressor",
]

#: `estimators_samples_` believes no larger count.
MOST_DRAWS_PER_ROW = 100


@with_parameters
class BaseForest(ClusterParameters, ForestParameters, Estimator):
    """What all forests do."""

    _splitter: ClassVar[str] = "best"

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        time: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Grow the trees.

        X is an array, a sparse matrix or a data frame, and may have missing values. Rows are drawn
        by their weights. `groups` holds a key for each row, or names the column of X that does,
        which is then no feature: a tree draws whole groups. With `time`, the rows' dates or the
        name of their column, it draws whole spans of time. `X_val` and `y_val` are the validation
        rows of pruning="pre" and "reduced_error".

        X may also be a Dask data frame or array. It then stays on the cluster of the active client,
        and `rows_per_sample_` tells how many rows a tree could draw from.
        """
        check_parameters(self)
        earlier = self._fitted if self.warm_start and self.__sklearn_is_fitted__() else None
        check_kept_trees(self, earlier, vars(self).get("ccp_alpha_"))
        seed, *seeds = self._draw_seeds(1 + self.n_estimators)
        bags = vars(self).get("_bags") if earlier else None
        if is_spread(X):
            from ._cluster.forest import fit_forest
            from ._cluster.job import start_job

            given = {"sample_weight": sample_weight, "groups": groups, "time": time}
            with start_job(self, X, y, **given, validation=(X_val, y_val), earlier=earlier) as job:
                model, fitted = fit_forest(job, earlier, bags, seed, seeds, bool(self.verbose))
            self._set_fit(model, **fitted)
            return self
        training = read_training(
            self, X, y, sample_weight, (X_val, y_val), seed, earlier, groups, time
        )
        earlier = recode(earlier, training.schema) if earlier else None
        growth = plan_growth(self, training, sample_weight, earlier, bags, seeds)
        trees = grow_forest(
            growth.builder, growth.seeds, growth.bagging, self.n_jobs, bool(self.verbose)
        )
        kept = earlier.trees if earlier else ()
        grown = end_growth(self, growth, training, (*kept, *trees), seed)
        del growth  # Its ranked table is freed before the out-of-bag work.
        model, fitted = finish_forest(self, grown, training.rows)
        self._set_fit(model, **fitted)
        return self

    @property
    def _known_bags(self) -> Bags:
        self._fitted  # noqa: B018
        bags: Bags | None = vars(self).get("_bags")
        if bags is None:
            raise AttributeError(
                "The rows that each tree drew are not known, as the trees grew on samples of a "
                "Dask collection, warm_start met other rows, or estimators_ was replaced."
            )
        return bags

    def oob_permutation_importance(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        random_state: int = 0,
        *,
        metric: str = "brier",
    ) -> Bunch:
        """How much each tree's out-of-bag loss rises when a feature is shuffled.

        Pass the rows that `fit` was given, in their order. The result has `importances_mean` and
        its standard error over the trees, `importances_se`. For classes, `metric` is "brier" or
        "accuracy"; numbers are judged by squared error.
        """
        model, bags = self._fitted, self._known_bags
        rows = read_rows(self, model.schema, model.target, X, y, sample_weight)
        n_threads = count_threads(self.n_jobs)
        return importance.oob_permutation_importance(
            model, rows, bags, random_state, n_threads, metric
        )

    def apply(self, X: Any) -> NDArray[np.intp]:
        """The leaf that each row reaches in each tree, of shape (rows, trees)."""
        return self._leaves(X)

    def decision_path(self, X: Any) -> tuple[csr_matrix, NDArray[np.intp]]:
        """The trees' decision paths side by side, and the column at which each starts."""
        return forest_paths(self._fitted, self._leaves(X), count_threads(self.n_jobs))

    @property
    def estimator_(self) -> BaseTree:
        """An unfitted tree with the forest's parameters."""
        self._fitted  # noqa: B018
        tree = DecisionTreeClassifier() if is_classifier(self) else DecisionTreeRegressor()
        shared = {name: getattr(self, name) for name in tree.get_params() if hasattr(self, name)}
        own = {"splitter": self._splitter, "ccp_alpha": vars(self).get("ccp_alpha_", 0.0)}
        return tree.set_params(**shared | own | {"n_jobs": None, "verbose": 0})  # type: ignore[no-any-return]

    @property
    def estimators_(self) -> tuple[BaseTree, ...]:
        """The trees, as estimators that share the forest's arrays. Assign to choose other trees."""
        model, cache = self._fitted, self.__dict__.setdefault("_cache", {})
        if "estimators" not in cache:
            template = self.estimator_
            make = partial(type(template), **template.get_params())
            members = tuple(make() for _ in model.trees)
            for member, tree in zip(members, model.trees, strict=True):
                member._set_fit(replace(model, trees=(tree,)), **self._choices)
            cache["estimators"] = members
        return cache["estimators"]  # type: ignore[no-any-return]

    @estimators_.setter
    def estimators_(self, members: Iterable[BaseTree]) -> None:
        own, models = self._fitted, [member._fitted for member in members]
        schema = join_schemas([own, *models])
        if not (models and schema) or any(_terms(model) != _terms(own) for model in models):
            raise ValueError(
                "estimators_ must be one or more trees with the forest's columns, categories, "
                "classes, criterion and rule for missing values."
            )
        trees = tuple(tree for model in models for tree in recode(model, schema).trees)
        self._set_fit(replace(own, schema=schema, trees=trees), _bags=None, **self._choices)

    @property
    def estimators_samples_(self) -> list[NDArray[np.intp]]:
        """The rows that each tree drew, in ascending order and with repeats."""
        bags, trees = self._known_bags, self._fitted.trees
        # A count in a file costs its maker nothing, so the trees must bear it out.
        n_rows = max(bags.sampling.n_listed, trees[0].leaf_rows.sum(dtype=float))
        if bags.sampling.n_draws > MOST_DRAWS_PER_ROW * max(n_rows, 1000):
            raise AttributeError(
                f"The rows that each tree drew are not listed, as {bags.sampling.n_draws} draws "
                f"are out of all proportion to the {n_rows:.0f} rows of the forest."
            )
        return [bags.sampling.list_drawn(seed) for seed in bags.seeds]

    def __len__(self) -> int:
        return len(self._fitted.trees)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[BaseTree]:
        return iter(self.estimators_)


def _terms(model: Model) -> tuple[Any, ...]:
    """What trees must agree on to be in one forest, beside their schema."""
    classes = [labels.tolist() for labels in model.target.classes]
    return model.missing, model.target.impurity, model.target.n_outputs, classes


@with_parameters
class ForestClassifier(Classifier, BaseForest):
    """A forest that averages its trees' class shares."""

    max_features: int | float | str | None = "sqrt"
    categorical_penalty: float | str = 1.0


@with_parameters
class ForestRegressor(QuantileRegressor, BaseForest):
    """A forest that averages its trees' predictions."""

    max_features: int | float | str | None = 1.0
    categorical_penalty: float | str = 1.0


@storable
@with_parameters
class RandomForestClassifier(ForestClassifier):
    """A random forest of classification trees with exact splits."""


@storable
@with_parameters
class RandomForestRegressor(ForestRegressor):
    """A random forest of regression trees with exact splits."""


@storable
@with_parameters
class ExtraTreesClassifier(ForestClassifier):
    """Extremely randomised classification trees: each feature offers one random cut."""

    bootstrap: bool | str = False
    _splitter: ClassVar[str] = "random"


@storable
@with_parameters
class ExtraTreesRegressor(ForestRegressor):
    """Extremely randomised regression trees: each feature offers one random cut."""

    bootstrap: bool | str = False
    _splitter: ClassVar[str] = "random"
