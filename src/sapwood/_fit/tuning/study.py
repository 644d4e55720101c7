"""The table that is tuned on, and its judges: the rows by which candidates are scored."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sapwood._data.folds import deal
from sapwood._data.rows import Rows
from sapwood._fit.bagging import Bagging
from sapwood._fit.growth import TreeBuilder
from sapwood._fit.inputs import Training
from sapwood._model.model import Model, Tree
from sapwood._util.arrays import Floats, Ints

#: Boosting is tried from this many independent rows, and up to this many classes.
FEWEST_ROWS, MOST_CLASSES = 40, 32
N_FOLDS = 4
#: Folds are held out in turn until they have about this many rows. A few weights need no more.
ENOUGH_JUDGES = 2000
#: Many classes take many rounds of boosting, so their time is better spent on rounds than on folds.
ENOUGH_FOR_MANY_CLASSES = 800
#: The judges times the classes are no more than this, to bound the memory.
MOST_VALUES = 2_000_000


class Study:
    """Row numbers count the rows that have weight, as the ranked table does."""

    def __init__(
        self, training: Training, bagging: Bagging, builder: TreeBuilder, seed: int
    ) -> None:
        """`training` has the rows' whole weights, and `builder` what `bagging` leaves of them."""
        self.schema, self.target, rows = training.schema, training.target, training.rows
        self.bagging, self.builder, self.seed = bagging, builder, seed
        if not isinstance(builder.kept, slice):
            rows = rows.take(builder.kept)
        self.matrix, self.weight = rows.matrix, rows.weight / rows.weight.mean()
        self.n_rows, self.n_features = rows.matrix.shape
        self.categorical_share = float(np.mean(self.schema.n_categories > 0))
        self.groups = np.arange(self.n_rows) if rows.groups is None else rows.groups

        #: Class numbers; or targets less `centre`, in units of `unit`.
        self.y = np.ascontiguousarray(rows.y[:, 0])
        self.centre, self.unit = 0.0, 1.0
        if not self.target.classes:
            self.centre = float(np.average(self.y, weights=self.weight))
            spread = np.average((self.y - self.centre) ** 2, weights=self.weight)
            self.unit = float(np.sqrt(spread)) or 1.0
            self.y = (self.y - self.centre) / self.unit
        self.baseline = self.predict_blindly(self.weight)

        self.size = self.count_independent(np.arange(self.n_rows))
        suits = not self.target.classes or 1 < self.target.width <= MOST_CLASSES
        self.can_boost = suits and self.size >= FEWEST_ROWS
        self.fold, self.n_held_folds = self._deal_folds(), self._count_held_folds()
        self.judges = self._choose_judges()
        self.judged = Rows(self.matrix, self.y[:, None], self.weight).take(self.judges)
        #: By judge, what a perfect model would predict.
        self.truth: Floats = self.judged.y
        if self.target.classes:
            self.truth = (self.truth == np.arange(self.target.width)).astype(float)

    def random(self, *purpose: int) -> np.random.Generator:
        """A stream that is the same whatever else is drawn, and on whichever thread."""
        return np.random.default_rng([self.seed, *purpose])

    def predict_blindly(self, weight: Floats) -> Floats:
        """The prediction without any feature. Each class is given half a row, so none has 0."""
        if not self.target.classes:
            return np.array([np.average(self.y, weights=weight)])
        amounts = np.bincount(self.y, weight, self.target.width) + 0.5
        shares: Floats = amounts / amounts.sum()
        return shares

    def count_independent(self, rows: NDArray[np.intp]) -> float:
        """How many independent rows of equal weight these are worth, by Kish's formula.

        A group is worth between one row and all of its own, so the geometric mean is taken.
        """
        by_row = self.weight[rows]
        by_group = np.bincount(self.groups[rows], by_row)
        return float(by_row.sum() ** 2 / np.sqrt((by_row**2).sum()) / np.sqrt((by_group**2).sum()))

    def model(self, trees: list[Tree]) -> Model:
        return Model(self.schema, self.target, tuple(trees), "learn")

    def squared_error(self, predicted: Floats) -> float:
        """The judges' Brier score, or their mean squared error in units of `unit`."""
        errors = ((predicted - self.truth) ** 2).sum(axis=1)
        return float(np.average(errors, weights=self.judged.weight))

    def _deal_folds(self) -> Ints:
        """Each row's fold. A group stays whole, and counts as of its first row's class."""
        _, first, member_of = np.unique(self.groups, return_index=True, return_inverse=True)
        strata = self.y[first] if self.target.classes else np.zeros(len(first), np.int64)
        shuffled = self.random(0).permutation(len(first))
        return deal(shuffled, strata, np.arange(len(first)) % N_FOLDS)[member_of]

    def _count_held_folds(self) -> int:
        """Where nearly all rows are of one class, it is the others that must be enough."""
        if not self.can_boost:
            return N_FOLDS  # Out of bag, every row is a judge at no cost.
        telling = min(1.0, 5 * (1 - self.baseline.max())) if self.target.classes else 1.0
        enough = ENOUGH_FOR_MANY_CLASSES if self.target.width > 2 else ENOUGH_JUDGES
        return int(np.clip(round(N_FOLDS * enough / max(self.size * telling, 1)), 1, N_FOLDS))

    def _choose_judges(self) -> NDArray[np.intp]:
        held = np.flatnonzero(self.fold < self.n_held_folds)
        most = max(MOST_VALUES // self.target.width, ENOUGH_JUDGES)
        return np.sort(self.random(1).permutation(held)[:most])
