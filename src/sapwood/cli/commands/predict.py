"""`sapwood predict`: a saved model applied to a file, a batch at a time.

It starts quickly because it needs no estimator, and so no scikit-learn. Keep such imports out.
"""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import polars as pl

from sapwood._model.format.models import open_model
from sapwood._model.format.reading import Reading
from sapwood._util.progress import progress
from sapwood.cli._console import counted, say
from sapwood.cli._output import check_output
from sapwood.cli._table_output import TABLE_SUFFIXES, open_table_output
from sapwood.cli.cluster import connect
from sapwood.cli.reading.folders import Slice, list_slices
from sapwood.cli.reading.scoring import read_batches

from ._scores import Scores

#: Tables of results, each run of them with the share of the input that is then done.
Results = Iterator[tuple[Iterable[pl.DataFrame], float]]


def run(options: Namespace) -> None:
    slices = list_slices(options.file) if options.scheduler else []
    inputs = {options.file, options.model, *(str(part.path) for part in slices)}
    check_output(options.output, inputs, TABLE_SUFFIXES)
    model, reading, store = open_model(options.model, with_quantiles=bool(options.interval))
    scores, n_rows, percent = Scores(options, model, store), 0, 0
    with (
        _score(scores, reading, slices) as results,
        open_table_output(options.output, options.verbatim) as write,
        progress(sys.stderr.isatty(), "Predicting", 100, "%") as advance,
    ):
        for tables, done in results:
            for table in tables:
                write(table)
                n_rows += table.height
            advance(int(100 * done) - percent)
            percent = int(100 * done)
    if options.output is not None:
        say(f"Wrote {options.output}: {counted(n_rows, 'row')}.")


@contextmanager
def _score(scores: Scores, reading: Reading, slices: list[Slice]) -> Iterator[Results]:
    """On the cluster if there are `slices`, and otherwise here."""
    if not slices:
        with read_batches(scores.options, scores.model.schema, reading) as batches:
            yield ((scores.tables(batch), batch.done) for batch in batches)
        return
    with connect(scores.options.scheduler) as client:
        from sapwood.cli.cluster.scoring import score_on_cluster

        yield score_on_cluster(client, scores, reading, slices)
