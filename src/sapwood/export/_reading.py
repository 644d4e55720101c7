"""A fitted tree in the user's own terms: the one wording that text, rules and pictures share."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from math import inf
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sapwood._model.model import Model
from sapwood._model.nodes import expand
from sapwood._util.arrays import Floats

from . import _spelling as spell
from ._paths import WITHHELD, Condition, Step, anything, walk

#: One name each, or None for the model's own. scikit-learn also allows `class_names=True`.
Names = Iterable[object] | bool | None

SHARED_MISSING = {
    "fractional": "A missing value follows every branch, each by its share of the training rows.",
    "blend": "A missing value follows every branch, and the leaves that it reaches are blended.",
}


class Phrase(NamedTuple):
    """A condition in words. A picture shows the name once, above all branches."""

    name: str
    #: "<=", "in", "is"..., and what follows it.
    operator: str
    operand: str
    or_missing: bool = False

    def __str__(self) -> str:
        return f"{self.name} {self.operator} {self.operand}" + " or missing" * self.or_missing


def check_count(name: str, value: object, lowest: int = 0) -> None:
    if value is not None and not (isinstance(value, Integral) and int(value) >= lowest):
        raise ValueError(f"{name} must be a whole number of {lowest} or more, not {value!r}.")


class Reading:
    """The nodes of a fitted tree down to `max_depth`, and words for their tests and values."""

    def __init__(
        self,
        tree: Any,
        max_depth: int | None,
        feature_names: Names,
        class_names: Names,
        decimals: int | None,
        show_missing: bool,
    ) -> None:
        check_count("max_depth", max_depth)
        self.model = model = _model_of(tree)
        self.nodes = expand(model.trees[0], model.target)
        self.steps: list[Step] = list(walk(model, self.nodes, max_depth))
        self.decimals, self.show_missing = decimals, bool(show_missing)
        columns = [column.name for column in model.schema.columns]
        self.features = _names("feature_names", feature_names, columns)
        labels = model.target.classes
        given = class_names if len(labels) == 1 else None
        #: The class names of each output; empty for regression.
        self.classes = [_names("class_names", given, own) for own in labels]

    @property
    def notes(self) -> list[str]:
        """What holds for the whole tree, and so stands on no branch."""
        shared = self.show_missing and self.model.missing != "learn" and len(self.nodes) > 1
        return [SHARED_MISSING[self.model.missing]] if shared else []

    def shares(self, node: int) -> list[Floats]:
        """The class shares of each output."""
        return np.split(self.nodes.value[node], np.cumsum(list(map(len, self.classes)))[:-1])

    def prediction(self, node: int) -> str:
        if self.classes:
            pairs = zip(self.classes, self.shares(node), strict=True)
            return ", ".join(names[shares.argmax()] for names, shares in pairs)
        values = zip(self.nodes.value[node], self._spread, strict=True)
        return ", ".join(spell.quantity(x, self.decimals, spread) for x, spread in values)

    def phrase(self, condition: Condition, known: Condition | None = None) -> Phrase:
        """Words for a condition on rows that already meet `known`."""
        feature, low, high = condition.feature, condition.low, condition.high
        name = self.features[feature]
        known = known or anything(self.model, feature)
        or_missing = condition.missing and self.show_missing
        if low >= high or condition.categories == frozenset():
            return Phrase(name, "is", "missing")
        if condition.categories is not None and known.categories is not None:
            if len(condition.categories) == 1 or condition.categories != known.categories:
                return Phrase(name, *self._categories(condition, known), or_missing)
        elif low > -inf and high < inf:
            between = f"{self._cut(feature, low)} < {name}"
            return Phrase(between, "<=", self._cut(feature, high), or_missing)
        elif low > -inf:
            return Phrase(name, ">", self._cut(feature, low), or_missing)
        elif high < inf:
            return Phrase(name, "<=", self._cut(feature, high), or_missing)
        return Phrase(name, "is", "not missing")

    def _categories(self, condition: Condition, known: Condition) -> tuple[str, str]:
        """Name the categories that pass or, where that is much shorter, those that do not."""
        assert condition.categories is not None and known.categories is not None
        n_passing = len(condition.categories)
        n_failing = len(known.categories) - n_passing
        negated = n_failing < n_passing and (n_failing == 1 or n_passing > 4) and n_passing > 1
        if WITHHELD in known.categories:
            negated = WITHHELD in condition.categories
        codes = sorted(known.categories - condition.categories if negated else condition.categories)
        column = self.model.schema.columns[condition.feature]
        names = [spell.category(column.format(code)) for code in codes]
        if len(names) == 1:
            return "!=" if negated else "=", names[0]
        return "not in" if negated else "in", "{" + ", ".join(names) + "}"

    def _cut(self, feature: int, x: float) -> str:
        column = self.model.schema.columns[feature]
        if not column.is_plain:
            return column.format(x)
        return spell.threshold(x, self._room.get((feature, x), inf), self.decimals)

    @cached_property
    def _room(self) -> dict[tuple[int, float], float]:
        """How near to each threshold the next one on a path through it lies."""
        room: dict[tuple[int, float], float] = {}
        for test, known in (step.branch for step in self.steps if step.branch):
            joined = known & test
            if joined.low < joined.high:
                for key in (test.feature, joined.low), (test.feature, joined.high):
                    room[key] = min(room.get(key, inf), joined.high - joined.low)
        return room

    @cached_property
    def _spread(self) -> Floats:
        return np.asarray(np.ptp(self.nodes.value, axis=0))


def _model_of(tree: Any) -> Model:
    check_is_fitted(tree)
    model = getattr(tree, "_model", None)
    if not isinstance(model, Model):
        raise TypeError(f"Expected a fitted sapwood tree, not {type(tree).__module__}'s {tree!r}.")
    if len(model.trees) > 1:
        raise TypeError(
            f"This {type(tree).__name__} holds {len(model.trees)} trees. "
            "Pass one of them, such as forest.estimators_[0]."
        )
    return model


def _names(parameter: str, given: Names, own: Iterable[object]) -> list[str]:
    names = list(map(spell.plain, own))
    if given is None or isinstance(given, bool):
        return names
    chosen = [spell.plain(name) for name in ([given] if isinstance(given, str) else given)]
    if len(chosen) != len(names):
        raise ValueError(f"{parameter} must hold {len(names)} names, not {len(chosen)}.")
    return chosen
