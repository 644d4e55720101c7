"""`sapwood predict`: a saved model applied to a file, a batch at a time.

It starts quickly because it needs no estimator, and so no scikit-learn. Keep such imports out.
"""

from __future__ import annotations

import sys
from argparse import Namespace

import polars as pl

from sapwood._model.format.models import open_model
from sapwood._util.progress import progress
from sapwood.cli._console import counted, say
from sapwood.cli._output import check_output
from sapwood.cli._table_output import TABLE_SUFFIXES, open_table_output
from sapwood.cli.reading.scoring import read_batches

from ._scores import Scores

#: A batch is cut into steps whose results have about so many cells.
CELLS_PER_STEP = 2**21


def run(options: Namespace) -> None:
    check_output(options.output, [options.file, options.model], TABLE_SUFFIXES)
    model, reading, store = open_model(options.model, with_quantiles=bool(options.interval))
    scores = Scores(options, model, store)
    rows_per_step, n_rows, percent = CELLS_PER_STEP // scores.cells_per_row + 1, 0, 0
    with (
        read_batches(options, model.schema, reading) as batches,
        open_table_output(options.output, options.verbatim) as write,
        progress(sys.stderr.isatty(), "Predicting", 100, "%") as advance,
    ):
        for batch in batches:
            for start in range(0, batch.X.shape[0], rows_per_step):
                rows = slice(start, start + rows_per_step)
                cells = {j: column[rows] for j, column in batch.cells.items()}
                write(_join(batch.kept[rows], list(scores.columns(batch.X[rows], cells))))
            n_rows += batch.X.shape[0]
            advance(int(100 * batch.done) - percent)
            percent = int(100 * batch.done)
    if options.output is not None:
        say(f"Wrote {options.output}: {counted(n_rows, 'row')}.")


def _join(kept: pl.DataFrame, results: list[pl.Series]) -> pl.DataFrame:
    if taken := [column.name for column in results if column.name in kept]:
        raise ValueError(f"--keep {taken[0]} has the name of a column of results. Rename it.")
    return pl.DataFrame([*kept, *results])
