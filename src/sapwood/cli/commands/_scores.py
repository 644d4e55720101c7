"""The columns that `sapwood predict` can write, and what it refuses to."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from sapwood._data.targets import decide, name_classes, split_outputs
from sapwood._model.model import Model
from sapwood._model.prediction import Predictor
from sapwood._util.arrays import Floats, Ints
from sapwood._util.threads import count_threads
from sapwood.cli._console import say
from sapwood.cli.reading._sheet import as_text
from sapwood.cli.reading.scoring import Batch

#: A batch is cut into steps whose results have about so many cells.
CELLS_PER_STEP = 2**21


class Scores:
    """What the options ask for. Its imports are late, so that each costs only those who use it."""

    def __init__(self, options: Namespace, model: Model, store: Any) -> None:
        """`store` is what the file holds for quantiles."""
        self.options, self.model, self.store = options, model, store
        self.predictor = Predictor(model)
        # Counting threads imports joblib.
        self.n_threads = count_threads(options.jobs) if options.interval or options.reasons else 1
        target, name = model.target, options.model
        for flag in "proba", "threshold":
            if getattr(options, flag) and not target.classes:
                raise ValueError(f"--{flag} needs classes, but {name} predicts a quantity.")
        for flag in "threshold", "reasons":
            if getattr(options, flag) and target.n_outputs > 1:
                raise ValueError(f"--{flag} needs one output, but {name} has {target.n_outputs}.")
        if options.interval:
            self._check_store()
        self.flagged = self._find_class(options.threshold[0]) if options.threshold else None
        self.marks = (
            [f"_{k + 1}" for k in range(target.n_outputs)] if target.n_outputs > 1 else [""]
        )
        #: How many numbers a row takes while it is scored.
        self.cells_per_row = target.width * (len(model.schema.columns) if options.reasons else 1)

    def tables(self, batch: Batch) -> Iterator[pl.DataFrame]:
        """The columns that are kept and the results, a step at a time."""
        rows_per_step = CELLS_PER_STEP // self.cells_per_row + 1
        for start in range(0, batch.X.shape[0], rows_per_step):
            rows = slice(start, start + rows_per_step)
            cells = {j: column[rows] for j, column in batch.cells.items()}
            results = list(self.columns(batch.X[rows], cells))
            if taken := [column.name for column in results if column.name in batch.kept]:
                raise ValueError(
                    f"--keep {taken[0]} has the name of a column of results. Rename it."
                )
            yield pl.DataFrame([*batch.kept[rows], *results])

    def columns(self, X: Any, cells: dict[int, pl.Series]) -> Iterator[pl.Series]:
        """`cells` holds each feature as the file spelt it, unless X is sparse."""
        target, matrix = self.model.target, self.model.encode(X)
        values = self.predictor.mean(matrix, self.options.jobs)
        if self.flagged is None:
            chosen, predictions = values.argmax(axis=1), decide(target, values)
        else:
            chosen = self._choose(values, self.flagged)
            predictions = name_classes(target, [chosen])
        for mark, own in zip(self.marks, predictions.reshape(len(values), -1).T, strict=True):
            yield pl.Series(f"prediction{mark}", own.tolist() if own.dtype == object else own)
        if self.options.proba:
            yield from self._probabilities(values)
        if self.options.interval:
            yield from self._interval(matrix)
        if self.options.reasons:
            yield from self._reasons(matrix, chosen, cells)

    def _check_store(self) -> None:
        from sapwood._explain.quantiles import is_sound

        name = self.options.model
        if self.model.target.classes:
            raise ValueError(f"--interval needs a quantity, but {name} has classes. Use --proba.")
        if self.store is None:
            raise ValueError(
                f"--interval needs a forest that keeps its training targets, and {name} does not. "
                "Fit a forest with --set quantiles=true."
            )
        if not is_sound(self.model, self.store):
            raise ValueError(f"{name!r} is damaged: its quantiles do not fit its trees.")

    def _find_class(self, label: str | None) -> int:
        labels = self.model.target.classes[0]
        names = list(map(str, labels.tolist()))
        if label is None and len(names) == 2:
            say(f"The threshold is for the class {names[1]!r}. For the other, write CLASS=SHARE.")
            return 1
        for fold in str, str.lower:
            matches = [
                k for k, name in enumerate(names) if label is not None and fold(name) == fold(label)
            ]
            if len(matches) == 1:
                return matches[0]
        raise ValueError(
            f"--threshold needs one of the classes, as in {names[-1]}={self.options.threshold[1]}. "
            f"They are {', '.join(map(repr, names[:10]))}{'...' * (len(names) > 10)}."
        )

    def _choose(self, shares: Floats, flagged: int) -> Ints:
        """That class from the threshold on, and under it the likeliest of the others."""
        others = shares.copy()
        others[:, flagged] = -1
        reaches = shares[:, flagged] >= self.options.threshold[1]
        return np.where(reaches, flagged, others.argmax(axis=1))

    def _probabilities(self, values: Floats) -> Iterator[pl.Series]:
        target = self.model.target
        shares = split_outputs(target, values)
        for mark, classes, table in zip(self.marks, target.classes, shares, strict=True):
            for label, own in zip(classes.tolist(), table.T, strict=True):
                yield pl.Series(f"probability{mark}_{label}", own)

    def _interval(self, matrix: Any) -> Iterator[pl.Series]:
        from sapwood._explain.quantiles import predict_quantiles

        tail = round((1 - self.options.interval) / 2, 15)
        ends = predict_quantiles(self.model, self.store, matrix, [tail, 1 - tail], self.n_threads)
        by_output = ends.reshape(len(ends), -1, 2).transpose(1, 2, 0)
        for mark, (lower, upper) in zip(self.marks, by_output, strict=True):
            yield pl.Series(f"lower{mark}", lower)
            yield pl.Series(f"upper{mark}", upper)

    def _reasons(
        self, matrix: Any, chosen: Ints, cells: dict[int, pl.Series]
    ) -> Iterator[pl.Series]:
        """The features with the largest SHAP values for the prediction, or the predicted class."""
        from sapwood._explain.shap import shap_values

        rows = np.arange(len(chosen))
        parts = shap_values(self.model, matrix, self.n_threads)[rows, :, chosen]
        order = np.argsort(-np.abs(parts), axis=1, kind="stable")[:, : self.options.reasons]
        names = pl.Series(self.model.schema.names)
        words = ("for", "against") if self.model.target.classes else ("up", "down")
        absent = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        used = np.unique(order)
        texts = [as_text(cells[j]) if j in cells else absent for j in used.tolist() if cells]
        for k, features in enumerate(order.T, 1):
            part = parts[rows, features]
            if cells:
                value = pl.concat(texts).gather(used.searchsorted(features) * len(rows) + rows)
            else:
                value = as_text(pl.Series(np.ravel(matrix[rows, features])))
            direction = pl.Series(np.where(part > 0, *words))
            counts = pl.Series(part != 0)
            for suffix, text in ("", names[features]), ("_value", value), ("_direction", direction):
                yield text.zip_with(counts, absent).alias(f"reason_{k}{suffix}")
            yield pl.Series(f"reason_{k}_shap", part)
