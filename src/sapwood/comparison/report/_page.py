"""The report as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from sapwood.comparison._details import Details
from sapwood.comparison._problem import Problem
from sapwood.comparison._summary import heading, html_table
from sapwood.comparison._trial import Trial
from sapwood.comparison._verdict import METRICS, Verdict
from sapwood.export._markup import tag
from sapwood.export._spelling import counted
from sapwood.export._svg import draw_tree
from sapwood.export._text import export_rules

from . import _figures as figures

POLICY = "default-src 'none'; style-src 'unsafe-inline'"
MAX_RULES = 200
TREE_ROOM = (1400, 1400)


def write_page(problem: Problem, trials: list[Trial], verdict: Verdict, details: Details) -> str:
    title = f"Predicting {problem.target or 'the target'}"
    style = tag("style")
    style.text = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        style,
    )
    pair = [verdict.against, verdict.model]
    curves = [*figures.growth(trials, verdict), *figures.pruning(details, problem)]
    errors = figures.confusion if len(problem.classes) else figures.residuals
    body = tag(
        "body",
        tag("h1", title),
        tag("p", heading(problem), class_="note"),
        tag("p", verdict.sentence, class_="verdict"),
        _section("Scores on held-out rows", _scores(trials, verdict)),
        *[_section("How large a model it takes", curves)] * bool(curves),
        *[_section("What matters", figures.importances(details, problem))]
        * bool(details.importances),
        _section("Where the models go wrong", errors(pair, problem)),
        *_tree(details),
        tag("footer", _method(problem, verdict), class_="note"),
    )
    page = tag("html", head, body, lang="en")
    return "<!DOCTYPE html>\n" + tostring(page, encoding="unicode", method="html") + "\n"


def _section(title: str, parts: list[Element]) -> Element:
    return tag("section", tag("h2", title), tag("div", *parts, class_="row"))


def _scores(trials: list[Trial], verdict: Verdict) -> list[Element]:
    caption = (
        "The baseline ignores the columns. Sizes and times are those of one fit; a forest has the "
        "leaves of all its trees. "
        + ("Lower is better for RMSE and MAE." if "rmse" in trials[0].scores else "")
        + ("Lower is better for log loss." if "log_loss" in trials[0].scores else "")
    )
    return [figures.figure(None, html_table(trials, verdict), caption, wide=True)]


def _tree(details: Details) -> list[Element]:
    if details.tree is None:
        return []
    n_leaves = details.tree.get_n_leaves()
    caption = (
        f"Fitted on all rows, it has {counted(n_leaves, 'leaf', 'leaves')}. Start at the top and "
        "follow the branch that holds for a row. A box without a question gives the prediction."
    )
    parts = [
        figures.figure(
            None, draw_tree(details.tree, details.has_missing, TREE_ROOM), caption, wide=True
        )
    ]
    if n_leaves <= MAX_RULES:
        text = export_rules(details.tree, show_missing=details.has_missing)
        rules = (tag("li", rule) for rule in text.splitlines())
        parts.append(tag("details", tag("summary", "The same tree as rules"), tag("ul", *rules)))
    return [_section(f"The tree: {details.tree_name}", parts)]


def _method(problem: Problem, verdict: Verdict) -> str:
    test = (
        "a paired t-test over the held-out rows"
        if len(problem.folds) == 1
        else "a paired t-test over the folds, corrected for the training rows that they share"
    )
    p_value = verdict.gain.p_value
    return (
        "Made by sapwood. Every model is scored on the same rows, which took no part in fitting "
        f"it. The difference in {METRICS[verdict.metric]} is judged by {test} "
        f"({'p < 0.001' if p_value < 0.001 else f'p = {p_value:.3f}'})."
    )
