"""Parquet files as X and y on a cluster: what `read_training` gives for their rows in one file.

Each slice is read as that file would be. What depends on all rows comes from a first pass.
"""

from __future__ import annotations

from argparse import Namespace
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from sapwood._cluster import Partitioned
from sapwood._cluster.survey import learn_columns
from sapwood._cluster.table import Table
from sapwood._cluster.tasks import Parcel, call, fold, shared
from sapwood._data.schema import Column, Schema
from sapwood._data.targets import MAX_CLASSES
from sapwood._util.warn import warnings_to
from sapwood.cli._console import option
from sapwood.cli.reading._columns import kind_of
from sapwood.cli.reading.folders import Slice
from sapwood.cli.reading.training import (
    Trainer,
    TrainingFile,
    as_classes,
    has_numbered_classes,
    text_as_codes,
    usable_names,
)
from sapwood.comparison._columns import FEWEST_NUMBERED_ROWS

from ._remarks import Remarks, remarking

#: With this many rows, the task no longer depends on their number.
ROWS_TO_GUESS = 100


@dataclass(frozen=True)
class Facts:
    """Of one slice, or of several in a row."""

    #: The rows of each that have a target.
    sizes: list[int]
    #: Distinct targets, up to more than a classifier takes.
    labels: pl.Series
    #: The columns that number the rows.
    counters: frozenset[str]
    #: The kind of each column that has a value, and those of them that may be identifiers.
    kinds: dict[str, str]
    texts: frozenset[str]
    remarks: Remarks

    def join(self, other: Facts) -> Facts:
        for name, kind in other.kinds.items():
            if self.kinds.get(name, kind) != kind:
                raise ValueError(
                    f"Column {name!r} is a {self.kinds[name]} in some files, and a {kind} in "
                    f"others. Say which it is with {option('type', f'{name}={kind}')}."
                )
        frames = [labels.to_frame() for labels in (self.labels, other.labels) if len(labels)]
        labels = pl.concat(frames, how="vertical_relaxed").to_series() if frames else self.labels
        return Facts(
            self.sizes + other.sizes,
            _distinct(labels),
            self.counters & other.counters,
            other.kinds | self.kinds,
            self.texts | other.texts,
            self.remarks.join(other.remarks),
        )


def read_on_cluster(options: Namespace, slices: list[Slice]) -> TrainingFile:
    """X, y and the keys are `Partitioned`. Only the table's first row is read here."""
    first = replace(slices[0], n_rows=1)
    trainer, examine = (
        Trainer(options, None, iter([first.read()])),
        shared(partial(_examine, options)),
    )
    facts = fold([call(examine, Parcel(part), name="examine") for part in slices], Facts.join)
    n_rows = sum(facts.sizes)
    trainer.choose_task(facts.labels.gather(_stand_in(len(facts.labels), n_rows)))
    n_read = sum(part.n_rows for part in slices)
    counters = facts.counters if n_read >= FEWEST_NUMBERED_ROWS else ()
    left_out = trainer.leave_out([name for name in trainer.names if name in counters])
    trainer.say_left_out(n_read - n_rows)
    facts.remarks.say()
    labels, is_numbered = facts.labels, None
    if trainer.task == "classification":
        is_numbered = has_numbered_classes(labels)
        labels = as_classes(labels, is_numbered)
    task = trainer.say_task(labels, n_rows)

    read = shared(partial(_read, options, is_numbered))
    parts = [call(read, Parcel(part), name="read") for part in slices]

    def select(names: str | list[str], kinds: dict[str, str] | None) -> Partitioned:
        take = shared(partial(_select, names, kinds))
        return Partitioned([call(take, part, name="select") for part in parts], facts.sizes)

    kinds = {name: facts.kinds.get(name, "empty") for name in trainer.names if name != trainer.key}
    declared = [name for name in kinds if trainer.kinds.get(name) == "category"]
    if texts := [name for name in kinds if name in facts.texts and name not in declared]:
        table, bare = Table(select(texts, None), None), Schema(tuple(map(Column, texts)), True)
        with warnings_to(lambda *_: None):
            learnt, _ = learn_columns(table, bare, dict.fromkeys(range(len(texts)), (False, True)))
        kinds |= {column.name: column.kind for column, _ in learnt.values()}
    names = usable_names(kinds)
    trainer.say_unused(left_out)
    return TrainingFile(
        select(names, kinds),
        trainer.target,
        select(trainer.target, {}),
        task,
        [name for name in declared if name in names],
        trainer.record(trainer.sheet.cells[names]),
        {keyword: select(name, None) for keyword, name in trainer.structure.items()},
    )


def _stand_in(n_labels: int, n_rows: int) -> Any:
    """Positions among the labels, for a short column that has the task of the whole."""
    return np.arange(max(n_labels, min(n_rows, ROWS_TO_GUESS))) % max(n_labels, 1)


def _distinct(labels: pl.Series) -> pl.Series:
    return labels.unique(maintain_order=True).head(MAX_CLASSES + 1)


def _read_values(trainer: Trainer) -> tuple[pl.Series, list[pl.Series]]:
    y = trainer.keep_known(trainer.read_outcomes())
    return y, trainer.read_columns()


def _examine(options: Namespace, parcel: Parcel[Slice]) -> Parcel[Facts]:
    part = parcel.value
    with remarking(part) as remarks:
        trainer = Trainer(options, None, iter([part.read()]))
        counters = frozenset(n for n in trainer.names if trainer.numbers_rows(n, part.position, 1))
        y, columns = _read_values(trainer)
        remarks.note(trainer.spellings)
    filled = [c for c in columns if c.count()]
    kinds = {c.name: kind_of(c.dtype) for c in [*filled, y] if len(y)}
    texts = frozenset(c.name for c in filled if c.dtype == pl.String)
    return Parcel(Facts([len(y)], _distinct(y), counters, kinds, texts, remarks))


def _read(
    options: Namespace, is_numbered: bool | None, parcel: Parcel[Slice]
) -> Parcel[pl.DataFrame]:
    """The target and the other columns. `is_numbered` is for classes."""
    with remarking(parcel.value):
        y, columns = _read_values(Trainer(options, None, iter([parcel.value.read()])))
    return Parcel(
        pl.DataFrame([y if is_numbered is None else as_classes(y, is_numbered), *columns])
    )


def _select(
    names: str | list[str], kinds: dict[str, str] | None, table: Parcel[pl.DataFrame]
) -> Any:
    """Without `kinds`, all text stays text."""
    chosen = table.value[[names] if isinstance(names, str) else names]
    chosen = chosen if kinds is None else text_as_codes(chosen, kinds)
    return chosen.to_series() if isinstance(names, str) else chosen
