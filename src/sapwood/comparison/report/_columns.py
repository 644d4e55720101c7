"""Which columns matter, and how the leading ones move the prediction."""

from __future__ import annotations

from xml.etree.ElementTree import Element

import numpy as np
from sklearn.utils import Bunch

from sapwood._data.schema import Column
from sapwood._util.arrays import Floats
from sapwood.comparison._details import Details, Effect
from sapwood.comparison._problem import Problem
from sapwood.export._cards import Style, class_colours
from sapwood.export._markup import tag
from sapwood.export._spelling import plain, quantity

from ._charts import FOREST, TREE, Axis, Chart, Key, figure

MAX_COLUMNS, MAX_CATEGORIES = 15, 10
#: Of many classes, the effect on so many is drawn: those that the column moves most.
MAX_CLASSES = 3


def _bar(share: float, colour: str) -> Element:
    return tag("div", style=f"width: {max(share, 0):.1%}; background: {colour}")


def importances(details: Details, problem: Problem) -> list[Element]:
    if not details.importances:
        return []
    shown = details.importances[:MAX_COLUMNS]
    top = max(abs(found.mean) for _, found in shown) or 1.0
    spec = "z.3f" if top >= 0.1 else "z.4f"
    rows = []
    for name, (mean, error) in shown:
        text = f"{mean:{spec}} ± {error:{spec}}" if np.isfinite(error) else f"{mean:{spec}}"
        bar = tag("td", _bar(mean / top, FOREST), class_="bar")
        rows.append(tag("tr", tag("th", name, scope="row"), bar, tag("td", text)))
    change = "R2 falls"
    if problem.metric == "accuracy":
        change = "accuracy falls"
    elif len(problem.classes):
        change = "Brier score rises beyond chance, as a share of the baseline's,"
    caption = (
        f"For the trees of {details.importances_of}: how much the {change} when a column is "
        "shuffled, on rows that they were not trained on, ± one standard error."
    )
    if len(shown) < len(details.importances):
        caption += f" These are the first {len(shown)} of {len(details.importances)} columns."
    return [figure(None, tag("table", *rows, class_="importances"), caption, wide=True)]


def effects(details: Details, problem: Problem) -> list[Element]:
    if not details.effects:
        return []
    what = "the prediction"
    if len(problem.classes) == 2:
        what = f"the probability of class {plain(problem.classes[problem.rarest])}"
    elif len(problem.classes):
        what = f"the {MAX_CLASSES} probabilities that it moves most in {details.effects_of}"
    lead = (
        f"The effect of each leading column on {what}: the mean over the rows, with the column set "
        "to each value in turn (partial dependence). It shows what the models learnt, not a cause."
    )
    figures = [_effect(effect, details, problem) for effect in details.effects]
    return [tag("p", lead, class_="wide note"), *figures]


def _series(effect: Effect, details: Details, problem: Problem) -> list[tuple[Key, Floats]]:
    average = effect.forest.average
    if len(problem.classes) > 2:
        moved = np.sort(np.argsort(-np.ptp(average, axis=0), kind="stable")[:MAX_CLASSES])
        colours = class_colours(len(problem.classes), Style())
        return [(Key(plain(problem.classes[k]), colours[k]), average[:, k]) for k in moved]

    def line(found: Bunch) -> Floats:
        return np.asarray(
            found.average[:, problem.rarest] if len(problem.classes) else found.average
        )

    series = [(Key(details.effects_of, FOREST), line(effect.forest))]
    if effect.tree is not None and details.trial is not None:
        series.append((Key(details.trial.name, TREE), line(effect.tree)))
    return series


def _effect(effect: Effect, details: Details, problem: Problem) -> Element:
    series, column, x = _series(effect, details, problem), effect.column, effect.forest.positions
    keys, values = [key for key, _ in series], np.array([line for _, line in series])
    known, is_share = ~np.isnan(x), bool(len(problem.classes))
    if column.kind in ("category", "boolean") or known.sum() < 3:
        return _by_category(effect, keys, values, is_share)

    title = "probability" if is_share else "prediction"
    chart = Chart(_axis(column, x[known]), Axis(title, values[:, known], percent=is_share))
    for key, line in series[::-1]:
        chart.line(x[known], line[known], key.colour)
    if_missing = ", ".join(f"{_write(line[-1], is_share)} for {key.text}" for key, line in series)
    caption = "" if known.all() else f"Where it is missing: {if_missing}."
    return figure(column.name, chart.svg(), caption, keys)


def _by_category(effect: Effect, keys: list[Key], values: Floats, is_share: bool) -> Element:
    """Bars, from the highest of the first series down. Of many, those at either end."""
    order, caption, half = np.argsort(-values[0], kind="stable"), "", MAX_CATEGORIES // 2
    if len(order) > MAX_CATEGORIES:
        tried, n = (
            np.count_nonzero(~np.isnan(effect.forest.positions)),
            len(effect.column.categories),
        )
        among = f"the {tried} commonest of " if tried < n else ""
        caption = f"The {half} highest and the {half} lowest of {among}{n:,} categories."
        order = np.append(order[:half], order[-half:])
    low = min(values.min(), 0)
    lengths, rows = (values - low) / (values.max() - low or 1), []
    for i in order:
        bars = (_bar(length, key.colour) for length, key in zip(lengths[:, i], keys, strict=True))
        texts = (tag("div", _write(value, is_share)) for value in values[:, i])
        name = tag("th", effect.forest.labels[i], scope="row")
        rows.append(tag("tr", name, tag("td", *bars, class_="bar"), tag("td", *texts)))
    return figure(effect.column.name, tag("table", *rows, class_="effect"), caption, keys)


def _write(value: float, is_share: bool) -> str:
    return f"{value:.1%}" if is_share else quantity(value)


def _axis(column: Column, x: Floats) -> Axis:
    """Dates and the like are marked at values that rows have."""
    axis = Axis("", x)
    if not column.is_plain:
        marks = x[np.searchsorted(x, np.linspace(x[0], x[-1], 9)[1::3]).clip(max=len(x) - 1)]
        # Over a month or more, the day says enough. Times count nanoseconds.
        length = len("2024-01-31") if column.kind == "datetime" and np.ptp(x) > 2.6e15 else None
        axis.ticks = {float(mark): column.format(mark, 0)[:length] for mark in marks}
    return axis
