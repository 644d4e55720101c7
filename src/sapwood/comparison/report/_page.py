"""The report as one HTML page, with no script and nothing to fetch."""

from __future__ import annotations

from importlib.resources import files
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, tostring

from sklearn.base import clone

from sapwood._estimator.base import Estimator
from sapwood.comparison._details import Details
from sapwood.comparison._metrics import METRICS
from sapwood.comparison._problem import Problem
from sapwood.comparison._sizes import Sizes
from sapwood.comparison._summary import heading, html_table, shown_metrics
from sapwood.comparison._trial import Trial
from sapwood.comparison._verdict import Verdict
from sapwood.export._markup import tag

from . import _columns, _curves, _errors
from ._charts import figure
from ._tree import show_tree

POLICY = "default-src 'none'; style-src 'unsafe-inline'"
#: What each score means, for a reader who did not choose it.
MEANINGS = {
    "brier": "the mean squared error of the probabilities; lower is better",
    "auc": "how often a row of a class is ranked above a row outside it; chance gives 0.5",
    "average_precision": "how often a flagged row is of the rarer class; chance gives its share",
    "log_loss": "the mean surprise at the true class, huge for a sure error; lower is better",
    "accuracy": "the share of rows whose likeliest class is the true one",
    "balanced_accuracy": "accuracy with all classes counting equally",
    "r2": "the share of the variation that is explained; 1 is perfect",
    "rmse": "the root of the mean squared error; lower is better",
    "mae": "the mean size of an error; lower is better",
}


class Findings(NamedTuple):
    problem: Problem
    trials: list[Trial]
    sizes: Sizes | None
    verdict: Verdict
    details: Details
    options: dict[str, str]


def write_page(findings: Findings) -> str:
    problem, trials, sizes, verdict, details, _ = findings
    title = f"Predicting {problem.target or 'the target'}"
    tree_parts, tree_css = show_tree(details.tree) if details.tree is not None else ([], "")
    style = tag("style")
    style.text = files(__package__).joinpath("report.css").read_text(encoding="utf-8") + tree_css
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        style,
    )
    # Every figure shows the tree that is drawn, beside the model that the verdict sets it against.
    rival = verdict.against if verdict.model is details.trial else verdict.model
    pair = [details.trial or verdict.against, rival]
    errors = _errors.confusion if len(problem.classes) else _errors.residuals
    sentences = tag("div", *(tag("p", text) for text in verdict.sentences), class_="verdict half")
    by_size = [_curves.by_size(sizes, trials, verdict.model, problem.metric)] if sizes else []
    sections = {
        details.trial.name if details.trial else "": tree_parts,
        "Scores on held-out rows": _scores(trials, problem),
        "How good the probabilities are": _curves.probabilities(pair, problem),
        "What matters": _columns.importances(details, problem) + _columns.effects(details, problem),
        "Where the models go wrong": errors(pair, problem),
        "How this was made": _record(findings)
        + _curves.by_trees(trials, details.trial, problem.metric),
    }
    body = tag(
        "body",
        tag("h1", title),
        tag("p", heading(problem), class_="note"),
        tag("div", sentences, *by_size, class_="row lead"),
        *(_section(name, parts) for name, parts in sections.items() if parts),
        tag("footer", _method(problem, verdict), class_="note"),
    )
    page = tag("html", head, body, lang="en")
    return "<!DOCTYPE html>\n" + tostring(page, encoding="unicode", method="html") + "\n"


def _section(title: str, parts: list[Element]) -> Element:
    return tag("section", tag("h2", title), tag("div", *parts, class_="row"))


def _scores(trials: list[Trial], problem: Problem) -> list[Element]:
    metrics = shown_metrics(trials, problem)
    caption = (
        "Bold marks the best of each score. The baseline ignores the columns. Sizes and times are "
        "those of one fit; a forest has the leaves of all its trees."
    )
    meanings = (tag("li", tag("b", METRICS[m].label), f": {MEANINGS[m]}.") for m in metrics)
    table = figure(None, html_table(trials, metrics), caption, wide=True)
    table.append(tag("ul", *meanings, class_="note"))
    return [table]


def _record(findings: Findings) -> list[Element]:
    """All that it takes to judge or repeat the run."""
    problem = findings.problem
    lists = {
        "Notes": list(problem.notes),
        "Columns left out": [f"{name}: {reason}" for name, reason in problem.dropped.items()]
        or ["None."],
        "Options": [f"{name}: {value}" for name, value in findings.options.items()],
        "Models": [f"{trial.name}: {_describe(trial.estimator)}" for trial in findings.trials[1:]],
    }
    parts = []
    for title, items in lists.items():
        if items:
            parts += [tag("h3", title), tag("ul", *(tag("li", item) for item in items))]
    return [tag("div", *parts, class_="record half")]


def _describe(estimator: Any) -> str:
    """Its class and parameters, without the list of categories that `compare` gave it."""
    if isinstance(estimator, Estimator):
        estimator = clone(estimator).set_params(categorical_features="from_dtype", n_jobs=None)
    return " ".join(repr(estimator).split())


def _method(problem: Problem, verdict: Verdict) -> str:
    test = "a paired t-test over the folds, corrected for the training rows that they share"
    if len(problem.folds.parts) == 1:
        unit = {"groups": "groups", "time": "spans of time"}.get(problem.folds.kind, "rows")
        test = f"a paired t-test over the held-out {unit}"
    p_value = verdict.gain.p_value
    return (
        "Made by sapwood. Every model is scored on the same rows, which took no part in fitting "
        f"it. The difference in {METRICS[problem.metric].label} between {verdict.model.name} and "
        f"{verdict.against.name} is judged by {test} "
        f"({'p < 0.001' if p_value < 0.001 else f'p = {p_value:.3f}'})."
    )
