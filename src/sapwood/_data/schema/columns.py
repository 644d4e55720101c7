"""The columns of a table that may have millions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from .column import Column


def default_names(count: int) -> list[str]:
    return [f"x{j}" for j in range(count)]


class Columns(Sequence[Column]):
    """A column of bare numbers has only its name to tell. So the others are listed, and the whole
    sequence is made when it is first read, which fitting and predicting an array never do."""

    def __init__(self, count: int, names: list[str] | None, special: dict[int, Column]) -> None:
        """Without `names`, those are x0, x1..."""
        self._count, self._names = count, names
        #: By position, in order: all that are not bare numbers.
        self.special = {j: special[j] for j in sorted(special) if not special[j].is_bare}

    @classmethod
    def of(cls, columns: Sequence[Column]) -> Columns:
        if isinstance(columns, Columns):
            return columns
        return cls(len(columns), [column.name for column in columns], dict(enumerate(columns)))

    @cached_property
    def names(self) -> list[str]:
        return self._names or default_names(self._count)

    @cached_property
    def _all(self) -> tuple[Column, ...]:
        return tuple(self.special.get(j) or Column(name) for j, name in enumerate(self.names))

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        return self._all[index]

    def __iter__(self) -> Iterator[Column]:
        return iter(self._all)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._all == tuple(other)

    def __hash__(self) -> int:
        return hash(self._all)
