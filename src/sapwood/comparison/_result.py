"""What `compare` returns."""

from __future__ import annotations

import os
from copy import deepcopy
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import tostring

from sapwood._util.files import write_atomically
from sapwood.export._grid import align
from sapwood.export._markup import tag
from sapwood.export._spelling import plain
from sapwood.tree import BaseTree

from ._details import Details, gather
from ._problem import Problem
from ._sizes import Sizes
from ._summary import cells, heading, html_table, shown_metrics
from ._trial import Trial
from ._verdict import judge
from .report._page import Findings, write_page


class Comparison:
    """The held-out scores of several models. Print it, or call `to_dict` or `save_report`."""

    def __init__(
        self, problem: Problem, trials: list[Trial], sizes: Sizes | None, options: dict[str, str]
    ) -> None:
        self._problem, self._trials, self._sizes, self._options = problem, trials, sizes, options
        self._verdict = judge(trials, sizes.trial if sizes else None, problem)
        self._details: Details | None = None

    @property
    def verdict(self) -> str:
        """How small a tree is enough, and whether the forest's gain is more than noise."""
        return plain(" ".join(self._verdict.sentences))

    @property
    def readable_tree(self) -> BaseTree | None:
        """The tree that the verdict leads with, fitted on all rows. None unless one of the models
        is a CART tree that chooses its own `ccp_alpha`."""
        return deepcopy(self._sizes.tree) if self._sizes else None

    def __repr__(self) -> str:
        table = align(cells(self._trials, shown_metrics(self._trials, self._problem)))
        sentences = map(plain, self._verdict.sentences)
        return "\n".join([heading(self._problem), "", *table, "", *sentences])

    def _repr_html_(self) -> str:
        table = html_table(self._trials, shown_metrics(self._trials, self._problem))
        block = tag("div", tag("p", heading(self._problem)), table, tag("p", self.verdict))
        return tostring(block, encoding="unicode", method="html")

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain data that is valid JSON. What does not apply is None."""
        problem, verdict = self._problem, self._verdict
        metrics = problem.metrics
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
            "validation": problem.folds.method,
            "folds": problem.folds.kind,
            "folds_by": problem.folds.structure.column,
            "n_folds": len(problem.folds.parts),
            "dropped": dict(problem.dropped),
            "notes": list(problem.notes),
            "models": models,
            "readable": self._readable(),
            "verdict": {
                "sentence": self.verdict,
                "metric": problem.metric,
                "model": verdict.model.name,
                "against": verdict.against.name,
                "gain": verdict.gain.mean,
                "interval": [verdict.gain.low, verdict.gain.high],
                "p_value": verdict.gain.p_value,
                "more_than_noise": verdict.gain.is_clear,
            },
        }

    def _readable(self) -> dict[str, Any] | None:
        if self._sizes is None:
            return None
        trial, tree = self._sizes.trial, self._sizes.tree
        return {
            "name": trial.name,
            "leaves": tree.get_n_leaves(),
            "share_of_gain": self._verdict.share_of_gain,
            "score": trial.scores[self._problem.metric].mean,
            "parameters": dict(self._sizes.parameters),
            "curve": [{"leaves": n, **score._asdict()} for n, score in self._sizes.curve.items()],
        }

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page that holds all it shows.

        Unless `compare` was given `details=True`, the first call fits forests on the table as it
        was compared.
        """
        details = self._gather_details()
        findings = Findings(
            self._problem, self._trials, self._sizes, self._verdict, details, self._options
        )
        write_atomically(path, write_page(findings).encode())

    def _record(self, notes: list[str], dropped: dict[str, str], options: dict[str, str]) -> None:
        """Add what happened to the table before `compare` saw it."""
        problem = self._problem
        together = tuple(dict.fromkeys([*notes, *problem.notes]))
        self._problem = replace(problem, notes=together, dropped=dropped | problem.dropped)
        self._options = options | self._options

    def _gather_details(self) -> Details:
        if self._details is None:
            self._details = gather(self._trials, self._sizes, self._problem)
            self._problem = replace(self._problem, X=None)
        return self._details
