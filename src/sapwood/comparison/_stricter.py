"""Whether shuffled folds flatter the models: a forest is scored on them and on stricter ones."""

from __future__ import annotations

from collections.abc import Callable
from shlex import quote
from typing import Any, NamedTuple

import numpy as np

from sapwood._util.arrays import Floats

from ._folds import Structure
from ._metrics import METRICS
from ._problem import Problem
from ._scores import Estimate, clustered_mean
from ._summary import format_scores
from ._trial import Trial, run_trial

#: Stricter folds are clearly worse if the loss rises by so many standard errors, and by this share
#: of the lesser of the loss itself and the forest's gain over the baseline.
MIN_ERRORS, MIN_RISE = 2.5, 0.1
#: A table of few groups is noisy, so a rise of this share of the loss needs only so many.
LARGE_RISE, MIN_ERRORS_IF_LARGE = 0.5, 1.65


class Finding(NamedTuple):
    structure: Structure
    #: The rise in loss as a share of the least that matters; 0 if it may be noise.
    severity: float
    sentence: str

    @property
    def is_clear(self) -> bool:
        return self.severity >= 1


def check_suspects(
    shuffled: Problem, stricter: list[Problem], make_forest: Callable[[Problem], Any]
) -> list[Finding]:
    """A finding for each of the stricter problems, the most severe first."""

    def run(problem: Problem) -> Trial:
        return run_trial("Random forest", make_forest(problem), problem, lambda: None)

    usual, findings = run(shuffled), []
    for problem in stricter:
        strict = run(problem)
        losses = _by_row(usual, shuffled), _by_row(strict, problem)
        finding = Finding(problem.folds.structure, _severity(*losses, problem), "")
        metric = problem.metric
        scores = [trial.scores[metric] for trial in (usual, strict)]
        if not finding.is_clear:
            # Show what decided. R2 is lower on later rows merely because they vary less.
            metric, power = ("brier", 1) if len(problem.classes) else ("rmse", 0.5)
            both = ~np.isnan(losses[0] + losses[1])
            scores = [Estimate(float(loss[both].mean() ** power), 0.0) for loss in losses]
        sentence = _describe(finding, metric, format_scores(scores, metric))
        findings.append(finding._replace(sentence=sentence))
    return sorted(findings, key=lambda finding: -finding.severity)


def _by_row(trial: Trial, problem: Problem) -> Floats:
    """Each row's mean loss; NaN if it was never held out."""
    rows, n = problem.folds.held_out, len(problem.y)
    counts = np.bincount(rows, minlength=n)
    return np.bincount(rows, trial.losses, n) / np.where(counts, counts, np.nan)


def _severity(usual: Floats, strict: Floats, problem: Problem) -> float:
    """Judged on the rows that both kinds of fold scored."""
    rows = np.flatnonzero(~np.isnan(usual + strict))
    if len(rows) < 2:
        return 0.0
    clusters = np.unique(problem.folds.structure.clusters(rows), return_inverse=True)[1]
    rise = clustered_mean((strict - usual)[rows], clusters)
    loss, blind = usual[rows].mean(), problem.baseline_loss
    errors = MIN_ERRORS_IF_LARGE if rise.mean > LARGE_RISE * loss else MIN_ERRORS
    if rise.mean <= errors * rise.std_error:
        return 0.0
    # Where next to nothing is at stake, a rise must still be 0.5% of the baseline's loss.
    return float(rise.mean / (MIN_RISE * max(min(loss, blind - loss), 0.05 * blind)))


def _describe(finding: Finding, metric: str, figures: list[tuple[str, str] | None]) -> str:
    column = str(finding.structure.column)
    if finding.structure.time is None:
        cause, rows, keyword, flag = (
            f"Rows repeat by {column!r}",
            "new values of it",
            "groups",
            "group",
        )
    else:
        cause, rows, keyword, flag = (
            f"The rows are in order of {column!r}",
            "later rows",
            "time",
            "time",
        )
    usual, strict = (pair[0] if pair else "unknown" for pair in figures)
    scores = f"a random forest's {METRICS[metric].label} is {usual} on shuffled folds"
    option = f"{keyword}={column!r} (--{flag} {quote(column)})"
    if not finding.is_clear:
        return (
            f"{cause}, but {scores} and {strict} on {rows}, which is not clearly worse, so the "
            f"folds are shuffled; {option} asks for the stricter ones."
        )
    return (
        f"{cause}, and {scores} but {strict} on {rows}, so all scores are for {rows}: "
        f"{option} settles that, and {keyword}=False (--shuffle) shuffles anyway."
    )
