"""Single trees: CART, ID3 and C4.5, as presets of one engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn import get_config
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.metadata_routing import UNUSED

from ._core.util.stop import Stop
from ._data.criteria import CRITERIA
from ._data.folds import N_FOLDS
from ._data.ranks import rank_table
from ._data.rows import Rows
from ._estimator.base import Classifier, Estimator, Regressor
from ._estimator.parameters import C45Parameters, TreeParameters, check_parameters, with_parameters
from ._estimator.saving import storable
from ._estimator.tree_arrays import TreeArrays
from ._fit.inputs import Training, read_rows, read_training
from ._fit.pruning import (
    BY_VALIDATION,
    RULES,
    Pruning,
    choose_alpha_cv,
    cost_complexity,
    pruning_path,
)
from ._fit.summary import summarise
from ._model.model import Model
from ._model.nodes import Nodes, compact, expand
from ._util.arrays import Ints
from ._util.progress import progress
from ._util.threads import count_threads
from ._util.warn import warn
from .export import export_graphviz, export_svg, export_text, plot_tree

__all__ = [
    "C45Classifier",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ID3Classifier",
    "export_graphviz",
    "export_text",
    "plot_tree",
]


@with_parameters
class BaseTree(TreeParameters, Estimator):
    """What all single trees do."""

    __metadata_request__fit: ClassVar = {"check_input": UNUSED}

    def _rules(self) -> dict[str, bool]:
        return {"random_cuts": True, "shuffle": True} if self.splitter == "random" else {}

    def _rescale(self, rows: Rows) -> Rows:
        return rows

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        groups: Any = None,
        time: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Grow and prune the tree.

        X is an array, a sparse matrix or a data frame, and may have missing values. `X_val` and
        `y_val` are the validation rows of pruning="pre" and "reduced_error". `check_input` is
        accepted as in scikit-learn; input is always checked.

        `groups` and `time` each hold a value for every row, or name the column of X that does. The
        rows that are held out to prune by are then whole groups, or later ones. A column that
        `groups` names is no feature.
        """
        check_parameters(self)
        n_trees = 1 + N_FOLDS * isinstance(self.ccp_alpha, str)
        with progress(bool(self.verbose), "Growing", n_trees, "trees") as advance:
            (seed,) = self._draw_seeds(1)
            training = read_training(
                self, X, y, sample_weight, (X_val, y_val), seed, None, groups, time
            )
            self._grow(training, seed, advance)
        is_pruned = self.pruning is not None or isinstance(self.ccp_alpha, str)
        if is_pruned and self.get_n_leaves() == 1 and self.tree_.impurity[0] > 0:
            warn(
                "The pruned tree is one leaf, and predicts the same for every row: no split was "
                "found to be worth keeping."
            )
        return self

    def _grow(self, training: Training, seed: int, advance: Callable[[int], object]) -> None:
        n_threads = count_threads(self.n_jobs)
        training = replace(training, rows=self._rescale(training.rows))
        builder, target = self._tree_builder(training, **self._rules()), training.target
        tree = builder.grow_together(seed, n_threads)
        advance(1)
        fitted = {"ccp_alpha_": self.ccp_alpha, "max_features_": builder.settings["max_features"]}

        def grow_fold(rows: Ints, stop: Stop) -> Nodes:
            draws = np.bincount(rows, minlength=len(training.rows.y)).astype(np.uint32)
            grown = builder.grow(seed, stop, draws)
            advance(1)
            return expand(grown, target)

        if isinstance(self.ccp_alpha, str):
            nodes = expand(tree, target)
            alpha, curve = choose_alpha_cv(
                nodes,
                training.rows,
                target,
                self.missing,
                grow_fold,
                self.ccp_alpha,
                seed,
                n_threads,
                self._ccp_metric,
            )
            tree = compact(cost_complexity(nodes, alpha), target)
            fitted |= {"ccp_alpha_": alpha, "ccp_cv_": curve}
        model = Model(training.schema, target, (tree,), self.missing)
        at_midpoints = self.splitter == "best" and not builder.pruning.raising
        summary = summarise(model, training.rows, builder.table, at_midpoints)
        self._set_fit(model, **fitted, _summary=summary)

    def prune(
        self,
        pruning: str | None = None,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        ccp_alpha: float = 0.0,
        **parameters: Any,
    ) -> Self:
        """A pruned copy of this fitted tree, without a refit.

        For "pre" and "reduced_error", X and y are the validation rows. For "pessimistic" they are
        the training rows, which only subtree raising needs. `parameters` may set `confidence`,
        `subtree_raising` and `merge_threshold`.
        """
        model = self._fitted
        for name in parameters.keys() - {
            name for rule in RULES.values() for name in rule.parameters
        }:
            raise TypeError(f"prune() got an unexpected keyword argument {name!r}")
        if isinstance(ccp_alpha, str):
            raise ValueError(f"ccp_alpha={ccp_alpha!r} needs a new fit. Give prune() a number.")
        pruned: Self = clone(self).set_params(pruning=pruning, ccp_alpha=ccp_alpha, **parameters)
        check_parameters(pruned)
        rows = None
        if X is not None:
            rows = self._rescale(read_rows(self, model.schema, model.target, X, y, sample_weight))
        plan = replace(Pruning.of(pruned, model.target, rows), collapses=False)
        if rows is None and pruning in BY_VALIDATION:
            raise ValueError(f"prune({pruning!r}) needs validation rows X and y.")
        if rows is None and plan.raising:
            raise ValueError(
                "Subtree raising needs the training X and y, or subtree_raising=False."
            )
        alpha = max(ccp_alpha, vars(self).get("ccp_alpha_", 0.0))
        pruned.set_params(pruning=pruning or self.pruning, ccp_alpha=alpha)
        tree = plan.apply(model.trees[0], rows)
        smaller, summary = replace(model, trees=(tree,)), vars(self).get("_summary")
        if plan.raising and rows is not None:
            table = rank_table(rows.matrix[np.flatnonzero(rows.weight)], model.schema, 1)
            summary = summarise(smaller, rows, table, at_midpoints=False)
        elif summary:
            summary = summary.after_cut(*(expand(t, model.target) for t in (model.trees[0], tree)))
        pruned._set_fit(smaller, **self._choices | {"ccp_alpha_": alpha}, _summary=summary)
        return pruned

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which a tree on these rows changes, and its leaves' `impurities`."""
        unpruned = clone(self).set_params(ccp_alpha=0.0, categorical_penalty=self._penalty)
        model = unpruned.fit(X, y, sample_weight)._fitted
        alphas, impurities = pruning_path(expand(model.trees[0], model.target))
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """The leaf that each row reaches. A missing value that follows every branch takes the
        heaviest."""
        return self._leaves(X)[:, 0]

    def decision_path(self, X: Any, check_input: bool = True) -> csr_matrix:
        """For each row, 1 at every node on the way to the leaf of `apply`."""
        return self.tree_.paths_to(self.apply(X))

    def get_depth(self) -> int:
        """The most tests on a path."""
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves, with those that no training row reached."""
        return len(self._fitted.trees[0].leaf_weight)

    @property
    def tree_(self) -> TreeArrays:
        """The nodes as read-only arrays, under scikit-learn's names."""
        return self._cached(TreeArrays)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """A notebook shows a fitted tree as its picture."""
        if not self.__sklearn_is_fitted__() or get_config()["display"] == "text":
            return super()._repr_mimebundle_(**options)  # type: ignore[no-any-return]
        return {"text/plain": repr(self), "text/html": export_svg(self)}


@storable
@with_parameters
class DecisionTreeClassifier(Classifier, BaseTree):
    """A CART classification tree with exact splits."""


@storable
@with_parameters
class DecisionTreeRegressor(Regressor, BaseTree):
    """A CART regression tree with exact splits."""


@with_parameters
class ExtraTreeClassifier(DecisionTreeClassifier):
    """A classification tree in which each drawn feature offers one random cut."""

    splitter: str = "random"
    max_features: int | float | str | None = "sqrt"


@with_parameters
class ExtraTreeRegressor(DecisionTreeRegressor):
    """A regression tree in which each drawn feature offers one random cut."""

    splitter: str = "random"
    max_features: int | float | str | None = 1.0


@storable
@with_parameters
class ID3Classifier(Classifier, BaseTree):
    """Quinlan's ID3: information gain, and a branch for each category."""

    criterion: str = "entropy"
    categorical_split: str = "multiway"
    missing: str = "fractional"
    min_gain: float = 1e-6


@storable
@with_parameters
class C45Classifier(C45Parameters, Classifier, BaseTree):
    """Quinlan's C4.5, release 8: gain ratio, fractional rows and pessimistic pruning.

    Weights count as rows. If they average under 1, they are first scaled to average 1.
    """

    criterion: str = "gain_ratio"
    categorical_split: str = "multiway"
    missing: str = "fractional"
    min_samples_leaf: int | float = 2
    pruning: str | None = "pessimistic"

    @classmethod
    def textbook(cls, **parameters: Any) -> Self:
        """C4.5 as it is taught: the best gain ratio of the features with at least average gain.

        There is no MDL correction, least size of a leaf, collapse, pruning or other rule of release
        8, unless `parameters` ask for one.
        """
        plain = {"mdl_correction": False, "min_samples_leaf": 1, "collapse": False, "pruning": None}
        return cls(release_8=False, min_gain=1e-6).set_params(**plain | parameters)  # type: ignore[no-any-return]

    def _rules(self) -> dict[str, bool]:
        in_bits = CRITERIA[self.criterion].impurity == "entropy"
        rules = {"c45": bool(self.release_8), "mdl_correction": self.mdl_correction and in_bits}
        return super()._rules() | rules

    def _rescale(self, rows: Rows) -> Rows:
        mean = rows.weight.sum() / np.count_nonzero(rows.weight)
        return replace(rows, weight=rows.weight / min(mean, 1.0))
