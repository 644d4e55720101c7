"""The table of scores, for a terminal and as HTML."""

from __future__ import annotations

import math
from xml.etree.ElementTree import Element

from sapwood.export._markup import tag
from sapwood.export._spelling import counted, plain

from ._problem import Problem
from ._scores import Estimate
from ._trial import Trial
from ._verdict import METRICS, Verdict

ABSENT = "-"


def heading(problem: Problem) -> str:
    columns = counted(problem.n_columns, "column", "columns")
    task = f"{len(problem.classes)} classes" if len(problem.classes) else "regression"
    table = f"{len(problem.y):,} rows, {columns}, {task}"
    return f"{table}. Scores ± standard error, from {problem.method}."


def cells(trials: list[Trial]) -> list[list[str]]:
    """The header, and a row per model."""
    metrics = list(trials[0].scores)
    columns = [["model", *(plain(trial.name) for trial in trials)]]
    columns += [[METRICS[m], *_scores([t.scores.get(m) for t in trials], m)] for m in metrics]
    for title, sizes in (
        ("leaves", [t.leaves for t in trials]),
        ("depth", [t.depth for t in trials]),
    ):
        columns.append([title, *(ABSENT if size is None else f"{size:,.0f}" for size in sizes)])
    columns.append(["fit", *(_duration(trial.fit_seconds) for trial in trials)])
    columns.append(["predict", *(_duration(trial.predict_seconds) for trial in trials)])
    return [list(row) for row in zip(*columns, strict=True)]


def _scores(scores: list[Estimate | None], metric: str) -> list[str]:
    """One column, in one format. An error in the target's units gets 4 digits."""
    spec = "z.3f"
    if metric in ("rmse", "mae"):
        power = math.floor(math.log10(max(score.mean for score in scores if score)))
        spec = f",.{max(0, 3 - power)}f" if -4 <= power < 9 else ".2e"
    pairs = [score and [format(x, spec) for x in score] for score in scores]
    width = max(len(pair[1]) for pair in pairs if pair)
    return [f"{pair[0]} ± {pair[1]:>{width}}" if pair else ABSENT for pair in pairs]


def _duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{1000 * seconds:.0f} ms" if seconds >= 0.001 else "<1 ms"


def html_table(trials: list[Trial], verdict: Verdict) -> Element:
    """The table, with the two models of the verdict in bold."""
    header, *rows = cells(trials)
    names = verdict.model.name, verdict.against.name
    body = [
        tag(
            "tr",
            tag("th", name, scope="row"),
            *(tag("td", cell) for cell in figures),
            style=f"font-weight: {'bold' if trial.name in names else 'normal'}",
        )
        for trial, (name, *figures) in zip(trials, rows, strict=True)
    ]
    head = tag("tr", *(tag("th", title, scope="col") for title in header))
    return tag("table", tag("thead", head), tag("tbody", *body), class_="scores")
