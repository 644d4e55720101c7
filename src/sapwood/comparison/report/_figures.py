"""The figures of the report. Each function gives none if the comparison has nothing for it."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import numpy as np

from sapwood._util.arrays import Floats, Ints
from sapwood.comparison._details import Details
from sapwood.comparison._problem import Problem
from sapwood.comparison._trial import Trial
from sapwood.comparison._verdict import METRICS, Verdict
from sapwood.export._cards import INK, MUTED, PALETTE, tint, wrap
from sapwood.export._markup import tag
from sapwood.export._spelling import counted, percent, plain

from ._charts import Axis, Chart

FOREST, TREE = PALETTE[0], PALETTE[5]
MAX_COLUMNS = 15
MAX_CLASSES = 20
MAX_POINTS = 1500


def figure(title: str | None, content: Element, caption: str, wide: bool = False) -> Element:
    return tag(
        "figure",
        *[tag("h3", title)] if title else [],
        tag("div", content, class_="scroll"),
        tag("figcaption", caption, class_="note"),
        class_="wide" if wide else "half",
    )


def growth(trials: list[Trial], verdict: Verdict) -> list[Element]:
    """The forest's held-out score against its number of trees, and the best tree's as a line."""
    metric = verdict.metric
    forest = next((trial for trial in [verdict.model, *trials] if trial.growth), None)
    if forest is None:
        return []
    tree = next((trial for trial in [verdict.against, *trials] if trial.role == "tree"), None)
    counts = np.array(list(forest.growth), float)
    mean, error = np.array([scores[metric] for scores in forest.growth.values()]).T
    level = [tree.scores[metric].mean] if tree else []
    chart = Chart(
        Axis("trees", counts, log=True),
        Axis(METRICS[metric], np.concatenate([mean - error, mean + error, level])),
    )
    chart.band(counts, mean, error, FOREST)
    chart.line(counts, mean, FOREST)
    caption = f"The solid line is {forest.name} as its trees are added, ± one standard error."
    if tree:
        chart.level(level[0], TREE)
        caption += f" The dashed line is the single tree, {tree.name}."
    return [figure("Score against number of trees", chart.svg(), caption)]


def pruning(details: Details, problem: Problem) -> list[Element]:
    """The cross-validated loss of each size of tree, and the one that was chosen."""
    curve = getattr(details.tree, "ccp_cv_", None)
    if details.tree is None or curve is None:
        return []
    alpha = details.tree.ccp_alpha_
    chosen = int(np.abs(curve.alphas - alpha).argmin())
    # A long path is thinned to steps that the eye can tell apart.
    _, steps = np.unique(np.round(60 * np.log(curve.n_leaves)), return_index=True)
    shown = np.union1d(steps, [chosen])
    leaves, loss, error = curve.n_leaves[shown], curve.mean_loss[shown], curve.std_error[shown]
    if len(problem.classes):
        name = "error rate"
    elif details.tree._model.target.criterion.is_absolute:
        name = "MAE"
    else:
        name, loss = "RMSE", np.sqrt(loss)
        error = error / (2 * np.where(loss > 0, loss, 1))
    chart = Chart(
        Axis("leaves", leaves, log=True), Axis(name, np.append(loss - error, loss + error))
    )
    chart.band(leaves, loss, error, TREE)
    chart.line(leaves, loss, TREE)
    chart.dots(leaves[shown == chosen], loss[shown == chosen], INK, 5.0, 1)
    size = counted(curve.n_leaves[chosen], "leaf", "leaves")
    caption = (
        f"The cross-validated {name} of {details.tree_name} at each size, ± one standard error. "
        f"The dot is the chosen tree: alpha = {alpha:.3g}, with {size}."
    )
    return [figure("Pruning curve", chart.svg(), caption)]


def importances(details: Details, problem: Problem) -> list[Element]:
    if not details.importances:
        return []
    shown = details.importances[:MAX_COLUMNS]
    top = max(abs(found.mean) for _, found in shown) or 1.0
    spec = "z.3f" if top >= 0.1 else "z.4f"
    rows = []
    for name, (mean, error) in shown:
        bar = tag("div", style=f"width: {max(mean, 0) / top:.1%}; background: {FOREST}")
        text = f"{mean:{spec}} ± {error:{spec}}" if np.isfinite(error) else f"{mean:{spec}}"
        cells = tag("th", name, scope="row"), tag("td", bar, class_="bar"), tag("td", text)
        rows.append(tag("tr", *cells))
    score = METRICS["accuracy" if len(problem.classes) else "r2"]
    caption = (
        f"How much the {score} of the forest's trees falls when a column is "
        "shuffled, on rows that they were not trained on, ± one standard error."
    )
    if len(shown) < len(details.importances):
        caption += f" These are the first {len(shown)} of {len(details.importances)} columns."
    if details.left_out:
        caption += f" Left out as identifiers: {', '.join(details.left_out)}."
    return [figure(None, tag("table", *rows, class_="importances"), caption, wide=True)]


def confusion(trials: list[Trial], problem: Problem) -> list[Element]:
    """A matrix per model. Beyond MAX_CLASSES, the rarest classes share a row and a column."""
    rows, first = np.unique(problem.held_out, return_index=True)
    truth = problem.encode(problem.y[rows])
    common = np.argsort(-np.bincount(truth, minlength=len(problem.classes)), kind="stable")
    kept = np.sort(common[:MAX_CLASSES])
    names = [plain(name) for name in problem.classes[kept]]
    names += [f"{len(common) - len(kept)} others"] * (len(common) > len(kept))
    place = np.full(len(common), len(kept))
    place[kept] = np.arange(len(kept))

    figures = []
    for trial in trials:
        counts = np.zeros((len(names), len(names)), np.int64)
        np.add.at(counts, (place[truth], place[trial.predicted[first]]), 1)
        caption = (
            f"Each of the {len(rows):,} held-out rows once, by its true class (down) and its "
            "predicted class (across). Shading and the last column are shares of the true class."
        )
        if len(rows) < len(problem.held_out):
            caption += " A row counts by its first prediction; the scores above use all repeats."
        right = np.bincount(place[truth], trial.predicted[first] == truth, len(names))
        table = _matrix(names, counts, right.astype(float))
        figures.append(figure(trial.name, table, caption, wide=len(names) > 6))
    return figures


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
    rows, first = np.unique(problem.held_out, return_index=True)
    sample = np.random.default_rng(0).permutation(first)[:MAX_POINTS]
    predicted = np.array([trial.predicted[sample] for trial in trials])
    errors = problem.encode(problem.y[problem.held_out[sample]]) - predicted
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
