"""Encoded rows on their way between workers, and the training rows that they add up to."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._data.groups import read_groups, read_keys
from sapwood._data.ranks import check_size, refuse_infinity
from sapwood._data.rows import Rows
from sapwood._data.schema import Schema
from sapwood._data.schema.cells import TICKS
from sapwood._data.schema.series import Numbers, Series
from sapwood._data.targets import Target, check_weights, encode_target
from sapwood._data.times import read_time, time_blocks
from sapwood._fit.inputs import Training, add_validation, weigh_training
from sapwood._util.arrays import Floats, Ints

from .table import Part

_NARROW_TYPES = [np.dtype(name) for name in ("float64", "float32", "int16", "int8")]


@dataclass(frozen=True)
class Piece:
    """Some rows of one partition, in their order."""

    #: The position of the partition's first row in the table.
    start: int
    #: Columns by their positions, in the narrowest type that holds them exactly. Trees depend only
    #: on the values.
    blocks: list[tuple[Ints, NDArray[Any]]]
    y: NDArray[Any]
    sample_weight: Floats | None
    #: Of `groups` or `time`.
    keys: NDArray[Any] | None

    def take(self, rows: Ints) -> Piece:
        weight, keys = (None if x is None else x[rows] for x in (self.sample_weight, self.keys))
        blocks = [(columns, block[rows]) for columns, block in self.blocks]
        return Piece(self.start, blocks, self.y[rows], weight, keys)


def narrowest(matrix: NDArray[Any]) -> list[np.dtype[Any]]:
    """For each column, the smallest of a few types that holds its values."""
    found, columns = np.zeros(matrix.shape[1], int), np.arange(matrix.shape[1])
    for dtype in _NARROW_TYPES[1:]:
        for rows in slice(16), slice(None):  # The first rows rule out most of the others.
            block = matrix[rows][:, columns]
            with np.errstate(invalid="ignore", over="ignore"):
                fits = block.astype(dtype) == block
            if dtype.kind == "f":
                fits |= block != block
            columns = columns[fits.all(axis=0)]
        found[columns] += 1
    return [_NARROW_TYPES[i] for i in found]


def encode_part(
    schema: Schema, target: Target, check: Callable[[NDArray[Any]], None] | None, part: Part
) -> Piece:
    """`check` is given the encoded y."""
    matrix = schema.encode(part.frame, lambda _: False)  # Only rows without weight are unseen.
    refuse_infinity(matrix, schema)
    y = encode_target(target, part.y)
    if check:
        check(y)
    if target.classes and (y < 0).any():
        raise ValueError(
            "y has other classes when it is read again. Fix its seed, or persist() it."
        )
    types, blocks = np.array([dtype.char for dtype in narrowest(matrix)]), []
    for char in np.unique(types):
        columns = np.flatnonzero(types == char)
        blocks.append((columns, matrix[:, columns].astype(char, copy=False)))
    weight = None if part.sample_weight is None else check_weights(part.sample_weight, part.size)
    keys = None
    for name, given in ("groups", part.groups), ("time", part.time):
        if given is not None:
            keys = _as_array(read_keys(part.X, given, name))
    return Piece(part.start, blocks, y, weight, keys)


def _as_array(keys: Series) -> NDArray[Any]:
    """Keys in a form that means the same in every partition."""
    if isinstance(keys, Numbers) and not keys.find_missing().any():
        if keys.kind == "number":
            return keys.values
        (unit,) = (unit for unit, tick in TICKS.items() if tick == keys.tick)
        return keys.values.view(f"m8[{unit}]")  # Only their order and equality count.
    labels = keys.as_labels("")
    return np.fromiter(labels.cells, object).take(labels.codes)


@dataclass(frozen=True)
class Assembly:
    """What it takes to turn pieces into training rows."""

    estimator: Any
    schema: Schema
    target: Target
    #: "groups" or "time", if the pieces have keys.
    structure: str | None
    validation: tuple[Any, Any]

    def assemble(self, pieces: Iterable[Piece], seed: int) -> tuple[Training, Floats | None]:
        """The rows in the order of the table, and their `sample_weight`."""
        pieces = sorted(pieces, key=lambda piece: piece.start)
        y = np.concatenate([piece.y for piece in pieces])
        shape = len(y), len(self.schema.columns)
        check_size(shape)
        types = {block.dtype for piece in pieces for _, block in piece.blocks}
        matrix, start = np.empty(shape, np.result_type(np.float32, *types), order="F"), 0
        for piece in pieces:
            for columns, block in piece.blocks:
                matrix[start : start + len(block), columns] = block
            start += len(piece.y)
        weights = [piece.sample_weight for piece in pieces if piece.sample_weight is not None]
        sample_weight, groups, time = np.concatenate(weights) if weights else None, None, None
        if self.structure:
            keys = np.concatenate([piece.keys for piece in pieces if piece.keys is not None])
            time = read_time(None, keys if self.structure == "time" else None)
            groups = read_groups(None, keys)[1] if time is None else time_blocks(time)
        weight = weigh_training(self.estimator, self.target, y, sample_weight)
        training = Training(self.schema, self.target, Rows(matrix, y, weight, groups, time), None)
        return add_validation(self.estimator, training, *self.validation, seed), sample_weight
