"""What `compare` returns."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import tostring

from sapwood._util.files import write_atomically
from sapwood.export._grid import align
from sapwood.export._markup import tag
from sapwood.export._spelling import plain

from ._details import Details, gather
from ._problem import Problem
from ._summary import cells, heading, html_table
from ._trial import Trial
from ._verdict import judge
from .report._page import write_page


class Comparison:
    """The held-out scores of several models. Print it, or call `to_dict` or `save_report`."""

    def __init__(self, problem: Problem, trials: list[Trial]) -> None:
        self._problem, self._trials = problem, trials
        self._verdict = judge(trials, problem)
        self._details: Details | None = None

    @property
    def verdict(self) -> str:
        """How much the forest gains over the best tree, and whether that is more than noise."""
        return plain(self._verdict.sentence)

    def __repr__(self) -> str:
        table = align(cells(self._trials))
        return "\n".join([heading(self._problem), "", *table, "", self.verdict])

    def _repr_html_(self) -> str:
        table = html_table(self._trials, self._verdict)
        block = tag("div", tag("p", heading(self._problem)), table, tag("p", self.verdict))
        return tostring(block, encoding="unicode", method="html")

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain data that is valid JSON. What does not apply is None."""
        problem, verdict = self._problem, self._verdict
        metrics = self._trials[0].scores
        models = [
            {
                "name": trial.name,
                "role": trial.role,
                "scores": {m: s._asdict() if (s := trial.scores.get(m)) else None for m in metrics},
                "leaves": trial.leaves,
                "depth": trial.depth,
                "fit_seconds": trial.fit_seconds,
                "predict_seconds": trial.predict_seconds,
            }
            for trial in self._trials
        ]
        return {
            "task": "classification" if len(problem.classes) else "regression",
            "target": problem.target,
            "n_rows": len(problem.y),
            "n_columns": problem.n_columns,
            "classes": list(map(str, problem.classes)) or None,
            "validation": problem.method,
            "n_folds": len(problem.folds),
            "models": models,
            "verdict": {
                "sentence": self.verdict,
                "metric": verdict.metric,
                "model": verdict.model.name,
                "against": verdict.against.name,
                "gain": verdict.gain.mean,
                "interval": [verdict.gain.low, verdict.gain.high],
                "p_value": verdict.gain.p_value,
                "more_than_noise": verdict.gain.is_clear,
            },
        }

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page that holds all it shows.

        Unless `compare` was given `details=True`, the first call fits a tree and a forest on the
        table as it was compared.
        """
        page = write_page(self._problem, self._trials, self._verdict, self._gather_details())
        write_atomically(path, page.encode())

    def _gather_details(self) -> Details:
        if self._details is None:
            self._details = gather(self._trials, self._problem, self._verdict.metric)
            self._problem = replace(self._problem, X=None)
        return self._details
