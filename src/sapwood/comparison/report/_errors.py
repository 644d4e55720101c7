"""Where the models go wrong: confusion matrices and residuals."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import numpy as np

from sapwood._util.arrays import Floats, Ints
from sapwood.comparison._problem import Problem
from sapwood.comparison._trial import Trial
from sapwood.export._cards import MUTED, tint, wrap
from sapwood.export._markup import tag
from sapwood.export._spelling import percent, plain

from ._charts import FOREST, TREE, Axis, Chart, figure

MAX_CLASSES = 20
#: A matrix of more classes takes the whole width, and its main errors are also put in words.
WIDE_ABOVE = 6
MAX_POINTS = 1500


def confusion(trials: list[Trial], problem: Problem) -> list[Element]:
    """A matrix per model. Beyond MAX_CLASSES, the rarest classes share a row and a column."""
    rows, first = np.unique(problem.folds.held_out, return_index=True)
    truth = problem.encode(problem.y[rows])
    common = np.argsort(-np.bincount(truth, minlength=len(problem.classes)), kind="stable")
    kept = np.sort(common[:MAX_CLASSES])
    names = [plain(name) for name in problem.classes[kept]]
    names += [f"{len(common) - len(kept)} others"] * (len(common) > len(kept))
    place = np.full(len(common), len(kept))
    place[kept] = np.arange(len(kept))

    figures = []
    for trial in trials:
        predicted, rule = _decide(trial, problem)
        counts = np.zeros((len(names), len(names)), np.int64)
        np.add.at(counts, (place[truth], place[predicted[first]]), 1)
        caption = (
            f"Each of the {len(rows):,} held-out rows once, by its true class (down) and its "
            "predicted class (across). Shading and the last column are shares of the true class."
            + rule
        )
        if len(rows) < len(problem.folds.held_out):
            caption += " A row counts by its first prediction; the scores above use all repeats."
        right = np.bincount(place[truth], predicted[first] == truth, len(names))
        if len(names) > WIDE_ABOVE:
            caption = _commonest_errors(names, counts) + caption
        table = _matrix(names, counts, right.astype(float))
        figures.append(figure(trial.name, table, caption, wide=len(names) > WIDE_ABOVE))
    return figures


def _decide(trial: Trial, problem: Problem) -> tuple[Ints, str]:
    """A rare class is seldom the likelier one, so it is named where it is likelier than usual."""
    if not problem.has_rare_class or trial.probability is None:
        return trial.predicted, ""
    rare, share = problem.rarest, float(problem.class_shares.min())
    rule = (
        f" Here a row is called {plain(problem.classes[rare])} if its probability is above "
        f"{percent(share)}, that class's share of all rows; accuracy above uses 50%."
    )
    return np.where(trial.probability > share, rare, 1 - rare), rule


def _commonest_errors(names: list[str], counts: Ints) -> str:
    wrong = counts * (1 - np.eye(len(names), dtype=np.int64))
    worst = np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:3], wrong.shape)
    errors = [
        f"{names[i]} taken for {names[j]} ({wrong[i, j]:,})"
        for i, j in zip(*worst, strict=True)
        if wrong[i, j]
    ]
    return f"The commonest errors: {'; '.join(errors)}. " if errors else ""


def _matrix(names: list[str], counts: Ints, right: Floats) -> Element:
    def header(name: str, scope: str) -> Element:
        return tag("th", tag("span", wrap(name, 28, 1)[0]), scope=scope, title=name)

    head = tag("tr", tag("td"), *(header(name, "col") for name in names), header("right", "col"))
    body = []
    for i, (name, row) in enumerate(zip(names, counts, strict=True)):
        cells = []
        for j, count in enumerate(row):
            shade = tint(FOREST if i == j else TREE, 0.5 * count / max(row.sum(), 1))
            cells.append(tag("td", f"{count:,}" if count else "·", style=f"background: {shade}"))
        recall = percent(right[i] / row.sum()) if row.any() else "-"
        body.append(tag("tr", header(name, "row"), *cells, tag("td", recall, class_="note")))
    crowded = sum(map(len, names)) > 4 * len(names) + 32
    kind = "confusion" + " upright" * crowded
    return tag("table", tag("thead", head), tag("tbody", *body), class_=kind)


def residuals(trials: list[Trial], problem: Problem) -> list[Element]:
    """A scatter per model, on the same axes."""
    rows, first = np.unique(problem.folds.held_out, return_index=True)
    sample = np.random.default_rng(0).permutation(first)[:MAX_POINTS]
    predicted = np.array([trial.predicted[sample] for trial in trials])
    errors = problem.truth[sample] - predicted
    axes = Axis("predicted", predicted), Axis("actual minus predicted", np.append(errors, 0))
    which = f"{len(sample):,} of the {len(rows):,}" if len(sample) < len(rows) else "the"
    figures = []
    for trial, x, y in zip(trials, predicted, errors, strict=True):
        chart = Chart(*axes)
        chart.dots(x, y, TREE if trial.role == "tree" else FOREST, 2.5, 0.35)
        chart.level(0, MUTED)
        caption = f"Residuals of {which} held-out rows. Above the line, the prediction is too low."
        figures.append(figure(trial.name, chart.svg(), caption))
    return figures
