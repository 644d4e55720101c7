"""One tree as a CASE expression."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._nodes import NodeTable
from .._paths import walk
from ._dialects import Dialect, chain
from ._inputs import Input


class TreeWriter:
    """Writes any value of a tree's leaves. The tests are spelt once, for all values.

    A CASE takes any number of WHENs, so one branch of each node goes on in its parent's CASE, and
    only the others nest. With the bushiest branch as that one, a tree nests as deep as its Strahler
    number, which is under log2 of its leaves however deep it is.
    """

    def __init__(self, table: NodeTable, inputs: Mapping[int, Input], dialect: Dialect) -> None:
        self.table, self.inputs, self.dialect = table, inputs, dialect
        nodes = table.nodes
        #: For each inner node: each WHEN with its child, and the child that is left.
        self.cases: dict[int, tuple[list[tuple[str, int]], int]] = {}
        nesting = [0] * len(nodes)
        for node in np.flatnonzero(~nodes.is_leaf)[::-1].tolist():
            branches = dict(zip(nodes.children(node), table.branches(node), strict=True))
            last = max(
                branches,
                key=lambda child: (
                    nesting[child],
                    (listed := branches[child].categories) is not None and listed.size > 30,
                    branches[child].missing,
                    child,
                ),
            )
            column = inputs[branches.pop(last).feature]
            test = column.test if table.model.missing == "learn" else column.test_known
            self.cases[node] = [(test(branch), child) for child, branch in branches.items()], last
            nesting[node] = max(nesting[last], 1 + max(nesting[child] for child in branches))
        self.nesting = nesting[0]

    def write(self, values: NDArray[Any], spell: Callable[[Any], str], indent: str) -> str:
        """The one of `values`, an item per node, at the leaf that a row reaches."""
        own = values.tolist()
        is_constant = self.table.nodes.is_leaf.tolist()
        for node, (whens, last) in self.cases.items():  # Children come before their parents.
            own[node] = own[last]
            is_constant[node] = is_constant[last] and all(
                is_constant[child] and own[child] == own[last] for _, child in whens
            )

        def expression(node: int, indent: str) -> str:
            if is_constant[node]:
                return spell(own[node])
            lines, inner = ["CASE"], indent + "  "
            while not is_constant[node]:
                whens, node = self.cases[node]
                lines += [f"WHEN {test} THEN {expression(child, inner)}" for test, child in whens]
            return f"\n{inner}".join([*lines, f"ELSE {spell(own[node])}"]) + f"\n{indent}END"

        return expression(0, indent)

    def write_shared(self, values: NDArray[Any], spell: Callable[[Any], str], indent: str) -> str:
        """`write` for a tree in which a missing value takes every branch.

        Such a row gets the sum over all leaves of their value times a factor for each feature on
        their path: 1 or 0 by the test, or the branches' shares where the feature is missing.
        """
        whole = self.write(values, spell, indent + "  ")
        terms = [
            " * ".join([spell(values[leaf]), *factors])
            for leaf, factors in self._factors
            if values[leaf]
        ]
        if not (terms and self.cases):
            return whole
        features = np.unique(self.table.nodes.feature[list(self.cases)]).tolist()
        is_missing = chain([f"{self.inputs[j].name} IS NULL" for j in features], " OR ")
        shared = self.dialect.total(terms, indent + "    ")
        return (
            f"CASE\n{indent}  WHEN {is_missing} THEN {shared}\n{indent}  ELSE {whole}\n{indent}END"
        )

    @cached_property
    def _factors(self) -> list[tuple[int, list[str]]]:
        nodes, found = self.table.nodes, []
        shares: dict[int, dict[int, float]] = {0: {}}
        for step in walk(self.table, None):
            if step.branch:
                above, j = shares[int(nodes.parent[step.node])], step.branch[0].feature
                shares[step.node] = above | {j: above.get(j, 1.0) * self.table.share[step.node]}
            if nodes.is_leaf[step.node]:
                factors = [
                    f"CASE WHEN {self.inputs[j].name} IS NULL "
                    f"THEN {self.dialect.number(shares[step.node][j])} "
                    f"WHEN {self.inputs[j].test_known(condition)} THEN 1 ELSE 0 END"
                    for j, condition in step.path.items()
                ]
                found.append((step.node, factors))
        return found
