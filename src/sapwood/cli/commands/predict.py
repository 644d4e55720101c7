"""`sapwood predict`: a saved model applied to a file, a batch at a time.

It starts quickly because it needs no estimator, and so no scikit-learn. Keep such imports out.
"""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import polars as pl

from sapwood._data.targets import Target, decide, split_outputs
from sapwood._model.format.models import open_model
from sapwood._model.prediction import Predictor
from sapwood._util.arrays import Floats
from sapwood._util.progress import progress
from sapwood.cli._console import counted, say
from sapwood.cli._output import check_output
from sapwood.cli._table_output import TABLE_SUFFIXES, open_table_output
from sapwood.cli.reading.scoring import read_batches

#: A batch is cut into steps whose results have about so many cells.
CELLS_PER_STEP = 2**21


class Step(NamedTuple):
    """Some rows, and what the model makes of them."""

    target: Target
    X: Any
    #: The shares of the classes, or the predicted quantities.
    values: Floats


#: Gives some columns of the output.
Columns = Callable[[Step], Iterator[pl.Series]]


def run(options: Namespace) -> None:
    check_output(options.output, [options.file, options.model], TABLE_SUFFIXES)
    model, reading = open_model(options.model)
    predictor, makers = Predictor(model), _choose_columns(options, model.target)
    rows_per_step, n_rows, percent = CELLS_PER_STEP // model.target.width + 1, 0, 0
    with (
        read_batches(options, model.schema, reading) as batches,
        open_table_output(options.output, options.verbatim) as write,
        progress(sys.stderr.isatty(), "Predicting", 100, "%") as advance,
    ):
        for batch in batches:
            for start in range(0, batch.X.shape[0], rows_per_step):
                rows = slice(start, start + rows_per_step)
                X = batch.X[rows]
                step = Step(model.target, X, predictor.values(X, options.jobs))
                write(_join(batch.kept[rows], [column for make in makers for column in make(step)]))
            n_rows += batch.X.shape[0]
            advance(int(100 * batch.done) - percent)
            percent = int(100 * batch.done)
    if options.output is not None:
        say(f"Wrote {options.output}: {counted(n_rows, 'row')}.")


def _choose_columns(options: Namespace, target: Target) -> list[Columns]:
    """What the options ask for, in order. What the model cannot give is refused here."""
    makers: list[Columns] = [_predictions]
    if options.proba:
        if not target.classes:
            raise ValueError(f"--proba needs classes, but {options.model} predicts a quantity.")
        makers.append(_probabilities)
    return makers


def _predictions(step: Step) -> Iterator[pl.Series]:
    outputs = decide(step.target, step.values).reshape(len(step.values), -1).T
    for mark, values in zip(_marks(step.target), outputs, strict=True):
        yield pl.Series(f"prediction{mark}", values.tolist() if values.dtype == object else values)


def _probabilities(step: Step) -> Iterator[pl.Series]:
    shares = split_outputs(step.target, step.values)
    for mark, classes, table in zip(_marks(step.target), step.target.classes, shares, strict=True):
        for label, values in zip(classes.tolist(), table.T, strict=True):
            yield pl.Series(f"probability{mark}_{label}", values)


def _marks(target: Target) -> list[str]:
    """What tells the columns of several outputs apart."""
    return [f"_{k + 1}" for k in range(target.n_outputs)] if target.n_outputs > 1 else [""]


def _join(kept: pl.DataFrame, results: list[pl.Series]) -> pl.DataFrame:
    if taken := [column.name for column in results if column.name in kept]:
        raise ValueError(f"--keep {taken[0]} has the name of a column of results. Rename it.")
    return pl.DataFrame([*kept, *results])
