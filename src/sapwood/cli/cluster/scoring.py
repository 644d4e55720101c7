"""A model's results for Parquet files, worked out on a cluster and handed on in order."""

from __future__ import annotations

import copy
from argparse import Namespace
from collections import deque
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

import polars as pl

from sapwood._cluster.tasks import Parcel, send
from sapwood._model.format.reading import Reading
from sapwood._model.model import Model
from sapwood.cli._output import suffix_of
from sapwood.cli.commands._scores import Scores
from sapwood.cli.reading.folders import Slice
from sapwood.cli.reading.scoring import Unseen, read_sheet

from ._remarks import Remarks, remarking

#: So many slices for each thread are worked on ahead of the writing. That bounds the memory.
SLICES_AHEAD = 2


class _Scoring(Parcel[tuple[Namespace, Model, Reading, Any]]):
    @cached_property
    def scores(self) -> Scores:
        options, model, _, store = self.value
        return Scores(options, model, store)


def score_on_cluster(
    client: Any, scores: Scores, reading: Reading, slices: list[Slice]
) -> Iterator[tuple[list[pl.DataFrame], float]]:
    """For each slice, its results and the share that is then done. What there is to say of them
    all is said after the last."""
    options = copy.copy(scores.options)
    options.jobs = 1  # Dask runs a task on each thread.
    scoring = send(client, _Scoring((options, scores.model, reading, scores.store)))
    tasks = (client.submit(_score, scoring, Parcel(part), pure=False) for part in slices)
    ahead = deque(islice(tasks, SLICES_AHEAD * sum(client.nthreads().values()) + 1))
    remarks, unseen = Remarks(), dict[str, Unseen]()
    first_types: Mapping[str, Any] = {}
    for n_done, part in enumerate(slices, 1):
        tables, own, found = ahead.popleft().result().value
        first_types = first_types or tables[0].schema
        if suffix_of(options.output) == ".parquet":
            _check_types(slices[0], first_types, part, tables[0].schema)
        ahead.extend(islice(tasks, 1))
        remarks = remarks.join(own)
        unseen |= {name: unseen[name].join(u) if name in unseen else u for name, u in found.items()}
        yield tables, n_done / len(slices)
    remarks.say()
    for column in unseen.values():
        column.say()


def _check_types(
    first: Slice, first_types: Mapping[str, Any], part: Slice, types: Mapping[str, Any]
) -> None:
    for name, dtype in types.items():
        if dtype != first_types[name]:
            raise ValueError(
                f"--keep {name} is {first_types[name]} in {first.path} and {dtype} in {part.path}, "
                "and no one type of Parquet holds both. Write a .csv file, or correct the files."
            )


def _score(scoring: _Scoring, parcel: Parcel[Slice]) -> Parcel[Any]:
    (options, model, reading, _), part = scoring.value, parcel.value
    with remarking(part) as remarks:
        batch, spellings, unseen = read_sheet(options, model.schema, reading, part.read())
        remarks.note(spellings)
        tables = list(scoring.scores.tables(batch))
    unseen = {name: u._replace(first=f"{part.path}: {u.first}") for name, u in unseen.items()}
    return Parcel((tables, remarks, unseen))
