"""A fitted tree in the user's own terms: the one wording that text, rules and pictures share."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from math import inf
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np

from sapwood._data.targets import split_outputs
from sapwood._util.arrays import Floats

from . import _spelling as spell
from . import _thresholds as thresholds
from ._conditions import Categories, Condition, Cut
from ._nodes import NodeTable, anything
from ._paths import Step, walk

#: One name each, or None for the model's own. scikit-learn also allows `class_names=True`.
Names = Iterable[object] | bool | None
ShowMissing = bool | Literal["all"]

SHARED_MISSING = {
    "fractional": "A missing value follows every branch, each by its share of the training {}.",
    "blend": "A missing value follows every branch, and the leaves that it reaches are blended.",
}
UNMARKED = (
    'Where no branch says "or missing", a missing value takes the one with most training rows, or '
    "the first in a tie."
)
UNSEEN = "A category unseen in training counts as missing."
ROUNDED = "Thresholds are rounded down, so a row just above one may take the other branch."
#: A longer list of categories is named by what it lacks, even if that takes more words.
LONGEST_LIST = 30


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
    """The nodes of a fitted tree, and words for their tests and values."""

    def __init__(
        self,
        tree: Any,
        feature_names: Names,
        class_names: Names,
        decimals: int | None,
        show_missing: ShowMissing,
    ) -> None:
        if isinstance(show_missing, str) and show_missing != "all":
            raise ValueError(f"show_missing must be True, False or 'all', not {show_missing!r}.")
        self.table = NodeTable.of(tree)
        self.model = model = self.table.model
        self.nodes = self.table.nodes
        self.decimals, self.show_missing = decimals, show_missing
        self._cuts: dict[tuple[int, Cut], tuple[str, str]] = {}
        #: What `nodes.rows` counts. Under format version 1, C4.5 counted weights there.
        self.unit = "rows"
        is_old_c45 = hasattr(tree, "mdl_correction") and not self.table.summary
        if is_old_c45 and self.table.weighted and np.allclose(self.nodes.rows, self.nodes.weight):
            self.unit = "weight"
        columns = [column.name for column in model.schema.columns]
        self.features = _names("feature_names", feature_names, columns)
        labels = model.target.classes
        given = class_names if len(labels) == 1 else None
        #: The class names of each output; empty for regression.
        self.classes = [_names("class_names", given, own) for own in labels]

    def steps(self, max_depth: int | None) -> list[Step]:
        check_count("max_depth", max_depth)
        return list(walk(self.table, max_depth))

    def notes(self, steps: list[Step]) -> list[str]:
        """What holds for all of these steps, and so stands on no branch."""
        tests = [step.branch[0] for step in steps if step.branch]
        features, said = {test.feature for test in tests}, []
        if self.show_missing and features:
            if self.model.missing != "learn":
                unit = "weight" if self.table.weighted else "rows"
                said.append(SHARED_MISSING[self.model.missing].format(unit))
            elif features - self._marked:
                said.append(UNMARKED)
            if any(self.model.schema.columns[j].kind == "category" for j in features):
                said.append(UNSEEN)
        notes = [" ".join(said)] if said else []
        may_misplace = self.decimals is not None and not self.table.summary
        if may_misplace and any(map(self._is_rounded, tests)):
            notes.append(ROUNDED)
        return notes

    def by_output(self, values: Floats) -> list[Floats]:
        """A number for each class, as those of each output."""
        return split_outputs(self.model.target, values)

    def class_amounts(self, node: int) -> Floats:
        """The rows of each class or, if the tree does not know them, its weight."""
        rows, nodes = self.table.class_rows, self.nodes
        amounts: Floats = nodes.value[node] * nodes.weight[node] if rows is None else rows[node]
        return amounts

    def prediction(self, node: int) -> str:
        if self.classes:
            pairs = zip(self.classes, self.by_output(self.nodes.value[node]), strict=True)
            return ", ".join(names[shares.argmax()] for names, shares in pairs)
        values = zip(self.nodes.value[node], self._spread, strict=True)
        return ", ".join(spell.quantity(x, self.decimals, spread) for x, spread in values)

    def labelled(self, name: str) -> str:
        """The name of a figure in which rows count by their weight."""
        return f"weighted {name}" if self.table.weighted else name

    def phrase(self, test: Condition, known: Condition | None = None) -> Phrase:
        """Words for a test of rows that already meet `known`."""
        feature, low, high = test.feature, test.low, test.high
        name = self.features[feature]
        known = known or anything(self.model, feature)
        joined = known & test
        or_missing = joined.missing and feature in self._marked
        # The categories that a saved model withholds go with unseen ones: only "not" covers them.
        is_open = self.model.schema.columns[feature].withheld and known.missing
        if joined.missing and joined.is_empty and not is_open:
            return Phrase(name, "is", "missing")
        if test.categories is None and test.is_empty:  # No row can come here.
            return Phrase(name, "in", "{}")
        if joined.categories is not None and known.categories is not None:
            passing, failing = joined.categories, known.categories & ~joined.categories
            stray = self.model.missing != "learn" or (known.missing and not joined.missing)
            negated = joined.missing if is_open else _negates(passing.size, failing.size, stray)
            if failing.size or (not negated and (passing.size == 1 or is_open)):
                words = self._list(feature, failing if negated else passing, negated, stray)
                return Phrase(name, *words, or_missing)
        elif high.value < inf:
            if low.value > -inf:
                sign, text = self._cut(feature, low)
                name = f"{text} {'<' if sign == '<=' else '<='} {name}"
            return Phrase(name, *self._cut(feature, high), or_missing)
        elif low.value > -inf:
            sign, text = self._cut(feature, low)
            return Phrase(name, ">" if sign == "<=" else ">=", text, or_missing)
        return Phrase(name, "is", "anything" if joined.missing else "not missing")

    def _list(
        self, feature: int, categories: Categories, negated: bool, stray: bool
    ) -> tuple[str, str]:
        column = self.model.schema.columns[feature]
        names = [spell.category(column.format(code)) for code in categories.members()]
        if negated and stray:
            return "not in", "{" + ", ".join(names) + "} nor unseen"
        if len(names) == 1:
            return "!=" if negated else "=", names[0]
        return "not in" if negated else "in", "{" + ", ".join(names) + "}"

    def _cut(self, feature: int, cut: Cut) -> tuple[str, str]:
        """The sign and the threshold of the test that the left branch passes."""
        if (feature, cut) not in self._cuts:
            column = self.model.schema.columns[feature]
            if above := thresholds.first_above(column, cut, self.decimals):
                self._cuts[feature, cut] = "<", above
            else:
                self._cuts[feature, cut] = "<=", thresholds.write(column, cut, self.decimals)
        return self._cuts[feature, cut]

    def _is_rounded(self, test: Condition) -> bool:
        if abs(test.high.value) == inf or not self.model.schema.columns[test.feature].is_plain:
            return False
        sign, text = self._cut(test.feature, test.high)
        return sign == "<=" and float(text) != thresholds.intended(test.high)

    @cached_property
    def _marked(self) -> set[int]:
        """The features whose branches say "or missing": all but those that UNMARKED is true of."""
        nodes, table = self.nodes, self.table
        if not self.show_missing or self.model.missing != "learn":
            return set()
        inner = np.flatnonzero(~nodes.is_leaf)
        tested = set(nodes.feature[inner].tolist())
        if self.show_missing == "all":
            return tested
        order = 1 + np.lexsort((-nodes.rows[1:], nodes.parent[1:]))
        largest = order[np.searchsorted(nodes.parent[order], inner)]
        elsewhere = inner[largest != nodes.first_child[inner] + table.missing_branch[inner]]
        return set(filter(table.had_missing, tested)) | set(nodes.feature[elsewhere].tolist())

    @cached_property
    def _spread(self) -> Floats:
        return np.asarray(np.ptp(self.nodes.value, axis=0))


def _negates(n_passing: int, n_failing: int, stray: bool) -> bool:
    """Whether to name the categories that fail a test, because that is much shorter.

    "not in" takes in unseen categories, so it needs more words if they `stray` to another branch.
    """
    if stray:
        return n_passing > max(LONGEST_LIST, 2 * n_failing)
    return n_passing > max(n_failing, 1) and (n_failing == 1 or n_passing > 4)


def _names(parameter: str, given: Names, own: Iterable[object]) -> list[str]:
    names = list(map(spell.plain, own))
    if given is None or isinstance(given, bool):
        return names
    chosen = [spell.plain(name) for name in ([given] if isinstance(given, str) else given)]
    if len(chosen) != len(names):
        raise ValueError(f"{parameter} must hold {len(names)} names, not {len(chosen)}.")
    return chosen
