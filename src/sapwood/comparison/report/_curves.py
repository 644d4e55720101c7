"""Charts of held-out scores. Each function gives none if the comparison has nothing for it."""

from __future__ import annotations

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from sapwood._util.arrays import Floats
from sapwood.comparison._metrics import METRICS
from sapwood.comparison._problem import Problem
from sapwood.comparison._sizes import Sizes
from sapwood.comparison._trial import Trial
from sapwood.export._cards import INK, MUTED, PALETTE
from sapwood.export._spelling import plain

from ._charts import FOREST, OTHER_FOREST, TREE, Axis, Chart, Key, figure

MAX_CURVE_POINTS = 200
#: A calibration chart has up to so many dots, each with about this many rows of a class or more.
MAX_BINS, ROWS_PER_BIN = 10, 15
_UNIT = np.array([0.0, 1.0])


def _better(metric: str) -> str:
    return "Higher is better." if METRICS[metric].sign > 0 else "Lower is better."


def by_size(sizes: Sizes, trials: list[Trial], first: Trial, metric: str) -> Element:
    """The tree's score against its leaves, with the forests as lines and `first` first."""
    others = [trial for trial in trials if trial.role == "forest" and trial is not first]
    forests = [first] * (first.role == "forest") + others
    lines = list(zip(forests, [FOREST, OTHER_FOREST, PALETTE[3]], strict=False))
    baseline, chosen = trials[0].scores[metric].mean, sizes.trial.scores[metric].mean
    leaves = np.array(list(sizes.curve), float)
    score = np.array([found.mean for found in sizes.curve.values()])
    levels = [trial.scores[metric].mean for trial, _ in lines]

    # A tree that has learnt noise can be far worse than the baseline, and would flatten the rest.
    lift = METRICS[metric].sign * (score - baseline)
    reach = max(lift.max(), *np.abs(np.subtract([chosen, *levels], baseline)))
    beyond = np.flatnonzero((lift < -reach) & (leaves > (sizes.trial.leaves or 1)))
    end = beyond[0] + 1 if len(beyond) else len(leaves)
    caption = f"Each size is scored on the same held-out rows as the table below. {_better(metric)}"
    if end < len(leaves):
        caption += f" Larger trees, of up to {leaves[-1]:,.0f} leaves, are left out."
    leaves, score = leaves[:end], score[:end]

    chart = Chart(
        Axis("leaves", np.append(leaves, 2), log=True),
        Axis(METRICS[metric].label, np.concatenate([score, levels, [baseline]])),
    )
    chart.guide(np.exp([chart.x.low, chart.x.high]), np.full(2, baseline))
    for (_, colour), level in zip(lines, levels, strict=True):
        chart.level(level, colour)
    chart.line(leaves, score, TREE)
    chart.dots(np.array([sizes.trial.leaves]), np.array([chosen]), INK, 5.0, 1)
    keys = [Key("One tree", TREE), Key(sizes.trial.name, INK, "dot")]
    keys += [Key(trial.name, colour, "dashed") for trial, colour in lines]
    return figure(
        "Score against leaves", chart.svg(), caption, [*keys, Key("Baseline", MUTED, "dotted")]
    )


def by_trees(trials: list[Trial], tree: Trial | None, metric: str) -> list[Element]:
    """A bagged forest's score against its number of trees, and the tree's as a line."""
    forest = next((trial for trial in trials if trial.growth), None)
    if forest is None:
        return []
    counts = np.array(list(forest.growth), float)
    mean, error = np.array(list(forest.growth.values())).T
    level = [tree.scores[metric].mean] if tree else []
    chart = Chart(
        Axis("trees", counts, log=True),
        Axis(METRICS[metric].label, np.concatenate([mean - error, mean + error, level])),
    )
    chart.band(counts, mean, error, OTHER_FOREST)
    chart.line(counts, mean, OTHER_FOREST)
    keys = [Key(forest.name, OTHER_FOREST)]
    if tree:
        chart.level(level[0], TREE)
        keys.append(Key(tree.name, TREE, "dashed"))
    caption = f"The forest as its trees are added, ± one standard error. {_better(metric)}"
    return [figure("Score against number of trees", chart.svg(), caption, keys)]


def probabilities(pair: list[Trial], problem: Problem) -> list[Element]:
    """How well a tree and a forest rank the rows, and whether their probabilities come true."""
    shown = [trial for trial in pair if "auc" in trial.scores]
    if not shown:
        return []
    figures = []
    if len(problem.classes) == 2:
        figures.append(_roc(shown, problem))
        figures += [_precision_recall(shown, problem)] if problem.has_rare_class else []
    return [*figures, _calibration(shown, problem)]


def _each(
    pair: list[Trial], problem: Problem
) -> Iterator[tuple[Trial, str, Floats, NDArray[np.bool_]]]:
    """Each trial with its colour, its probabilities, and whether what they foretell happened."""
    colours = [TREE, FOREST][-len(pair) :] if pair[0].role != "tree" else [TREE, FOREST]
    for trial, colour in zip(pair, colours, strict=False):
        assert trial.probability is not None
        foretold = problem.rarest if len(problem.classes) == 2 else trial.predicted
        yield trial, colour, trial.probability, problem.truth == foretold


def _caught(probability: Floats, happened: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """The positive and the negative rows at or above each threshold, from the highest down."""
    _, level = np.unique(-probability, return_inverse=True)
    hits, misses = (np.bincount(level, side).cumsum(dtype=float) for side in (happened, ~happened))
    way = hits / hits[-1] + misses / misses[-1]
    kept = np.unique(np.searchsorted(way, np.linspace(0, way[-1], MAX_CURVE_POINTS)))
    return hits[kept], misses[kept]


def _roc(pair: list[Trial], problem: Problem) -> Element:
    rare, other = (plain(problem.classes[k]) for k in (problem.rarest, 1 - problem.rarest))
    chart = Chart(Axis("false alarms", _UNIT, percent=True), Axis("caught", _UNIT, percent=True))
    chart.guide(_UNIT, _UNIT)
    keys = []
    for trial, colour, probability, happened in _each(pair, problem):
        hits, misses = _caught(probability, happened)
        chart.line(np.append(0, misses / misses[-1]), np.append(0, hits / hits[-1]), colour)
        keys.append(Key(f"{trial.name}, AUC {trial.scores['auc'].mean:.3f}", colour))
    caption = (
        f"As more rows are flagged: the share of the rows of class {rare} that are caught, against "
        f"the share of class {other} flagged in error. The dotted line is chance."
    )
    return figure("ROC curve", chart.svg(), caption, keys)


def _precision_recall(pair: list[Trial], problem: Problem) -> Element:
    lines, keys = [], []
    for trial, colour, probability, happened in _each(pair, problem):
        hits, misses = _caught(probability, happened)
        hits, misses = hits[hits > 0], misses[hits > 0]
        recall, precision = hits / hits[-1], hits / (hits + misses)
        lines.append((np.append(0, recall.repeat(2)[:-1]), precision.repeat(2), colour))
        score = trial.scores["average_precision"].mean
        keys.append(Key(f"{trial.name}, average precision {score:.3f}", colour))
    top = max(precision.max() for _, precision, _ in lines)
    chart = Chart(Axis("recall", _UNIT, percent=True), Axis("precision", _UNIT * top, percent=True))
    chart.guide(_UNIT, np.full(2, np.mean(problem.truth == problem.rarest)))
    for line in lines:
        chart.line(*line)
    caption = (
        f"Of the flagged rows, the share of class {plain(problem.classes[problem.rarest])} "
        "(precision), against the share of that class that is caught (recall). The dotted line is "
        "chance."
    )
    return figure("Precision and recall", chart.svg(), caption, keys)


def _calibration(pair: list[Trial], problem: Problem) -> Element:
    n_rows = len(np.unique(problem.folds.held_out)) * (1 - problem.class_shares.max())
    n_bins = int(np.clip(n_rows // ROWS_PER_BIN, 3, MAX_BINS))
    lines, keys = [], []
    for trial, colour, probability, happened in _each(pair, problem):
        edges = np.unique(np.quantile(probability, np.arange(1, n_bins) / n_bins))
        bins = np.unique(np.searchsorted(edges, probability), return_inverse=True)[1]
        said, seen = (np.bincount(bins, x) / np.bincount(bins) for x in (probability, happened))
        lines.append((said, seen, colour))
        keys.append(Key(trial.name, colour))
    values = np.concatenate([part for said, seen, _ in lines for part in (said, seen)])
    span = np.array([values.min(), values.max()])
    chart = Chart(Axis("predicted", span, percent=True), Axis("actual", span, percent=True))
    chart.guide(span, span)
    for said, seen, colour in lines:
        chart.line(said, seen, colour)
        chart.dots(said, seen, colour, 3.0, 1)
    is_pair = len(problem.classes) == 2
    event = f"class {plain(problem.classes[problem.rarest])}" if is_pair else "the predicted class"
    caption = (
        f"Rows in groups by their probability of {event}, and how often it came true. On the "
        "dotted line, a probability can be taken at its word."
    )
    return figure("Calibration", chart.svg(), caption, keys)
