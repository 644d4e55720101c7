"""The table of scores, for a terminal and as HTML."""

from __future__ import annotations

import math
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from sapwood.export._markup import tag
from sapwood.export._spelling import counted, percent, plain

from ._metrics import METRICS
from ._problem import Problem
from ._scores import Estimate
from ._trial import Trial

ABSENT = "-"


def heading(problem: Problem) -> str:
    columns = counted(problem.n_columns, "column", "columns")
    task = f"{len(problem.classes)} classes" if len(problem.classes) else "regression"
    if problem.has_rare_class:
        name = plain(problem.classes[problem.rarest])
        task += f" ({percent(problem.class_shares.min())} are {name})"
    table = f"{len(problem.y):,} rows, {columns}, {task}"
    return f"{table}. Scores ± standard error, from {plain(problem.folds.method)}."


def shown_metrics(trials: list[Trial], problem: Problem) -> list[str]:
    """The one that is judged by, and then those that say most."""
    usual = problem.metrics
    if len(problem.classes):
        usual = ["brier", "auc", *["average_precision"] * problem.has_rare_class, "accuracy"]
    return [m for m in dict.fromkeys([problem.metric, *usual]) if m in trials[0].scores]


def cells(trials: list[Trial], metrics: list[str]) -> list[list[str]]:
    """The header, and a row per model."""
    columns = [["model", *(plain(trial.name) for trial in trials)]]
    for metric in metrics:
        pairs = format_scores([trial.scores.get(metric) for trial in trials], metric)
        width = max(len(pair[1]) for pair in pairs if pair)
        figures = [f"{pair[0]} ± {pair[1]:>{width}}" if pair else ABSENT for pair in pairs]
        columns.append([METRICS[metric].label, *figures])
    for title, sizes in (
        ("leaves", [t.leaves for t in trials]),
        ("depth", [t.depth for t in trials]),
    ):
        columns.append([title, *(ABSENT if size is None else f"{size:,.0f}" for size in sizes)])
    columns.append(["fit", *(_duration(trial.fit_seconds) for trial in trials)])
    columns.append(["predict", *(_duration(trial.predict_seconds) for trial in trials)])
    return [list(row) for row in zip(*columns, strict=True)]


def format_scores(scores: Sequence[Estimate | None], metric: str) -> list[tuple[str, str] | None]:
    """Each score and its standard error, all in one format. An error in the target's units gets
    4 digits, and the small Brier scores of a rare class get 3."""
    spec, top = "z.3f", max((score.mean for score in scores if score), default=0)
    if metric in ("rmse", "mae") and top > 0:
        power = math.floor(math.log10(top))
        spec = f",.{max(0, 3 - power)}f" if -4 <= power < 9 else ".2e"
    elif metric == "brier" and top > 0:
        spec = f".{min(max(3, 2 - math.floor(math.log10(top / 2))), 8)}f"
    return [
        None if score is None else (format(score.mean, spec), format(score.std_error, spec))
        for score in scores
    ]


def _duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.1f} s"
    return f"{1000 * seconds:.0f} ms" if seconds >= 0.001 else "<1 ms"


def html_table(trials: list[Trial], metrics: list[str]) -> Element:
    """The table, with the best of each score in bold."""
    header, *rows = cells(trials, metrics)
    bold = set()
    for j, metric in enumerate(metrics):
        scored = [i for i, trial in enumerate(trials) if metric in trial.scores]
        best = max(scored, key=lambda i: METRICS[metric].sign * trials[i].scores[metric].mean)
        figures = [row[1 + j].split(" ±")[0] for row in rows]
        bold |= {(i, j) for i, figure in enumerate(figures) if figure == figures[best]}
    body = [
        tag(
            "tr",
            tag("th", name, scope="row"),
            *(_html_cell(text, (i, j) in bold) for j, text in enumerate(figures)),
        )
        for i, (name, *figures) in enumerate(rows)
    ]
    head = tag("tr", *(tag("th", title, scope="col") for title in header))
    return tag("table", tag("thead", head), tag("tbody", *body), class_="scores")


def _html_cell(text: str, is_best: bool) -> Element:
    figure, sign, error = text.partition(" ±")
    spread = [tag("span", sign + error, class_="error")] if sign else []
    return tag("td", tag("b", figure) if is_best else figure, *spread)
