"""What the scores come to: how small a tree is enough, and whether the forest is worth it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sapwood.export._spelling import counted

from ._metrics import METRICS, balanced_hits
from ._models import is_tuned
from ._problem import Problem
from ._scores import LEVEL, Gain, gain
from ._sizes import CLOSE, MAX_READABLE
from ._trial import Trial


class Verdict(NamedTuple):
    #: The forest and the best tree or, without such a pair, the best two models.
    model: Trial
    against: Trial
    gain: Gain
    #: The readable tree's gain over the baseline as a share of the forest's, if that is clear.
    share_of_gain: float | None
    sentences: list[str]


def versus(model: Trial, other: Trial, problem: Problem) -> Gain:
    """How much better `model` is, by the problem's metric."""
    metric, n_rarer = METRICS[problem.metric], None
    ours, theirs = model.terms, other.terms
    if problem.metric == "balanced_accuracy":
        ours, theirs = (balanced_hits(problem.truth, t.predicted) for t in (model, other))
    if metric.reads == "ranks":
        scored = problem.encode(problem.y[np.unique(problem.folds.held_out)])
        n_rarer = len(scored) - int(np.bincount(scored).max())
    found = gain(metric.sign * (ours - theirs), problem.folds, n_rarer)
    if metric.reads in ("labels", "ranks"):  # Two shares differ by at most 1.
        found = found._replace(low=max(found.low, -1.0), high=min(found.high, 1.0))
    return found


def rank(trials: list[Trial], metric: str) -> list[Trial]:
    """The best first; of equals, the smallest."""
    sign = METRICS[metric].sign
    return sorted(
        trials, key=lambda t: (-sign * float(f"{t.scores[metric].mean:.12g}"), t.leaves or 0)
    )


def choose_forest(trials: list[Trial], problem: Problem) -> Trial | None:
    """The tuned forest, unless there is none or another forest is clearly better."""
    forests = rank([trial for trial in trials if trial.role == "forest"], problem.metric)
    tuned = next((trial for trial in forests if is_tuned(trial.estimator)), None)
    if tuned is None or versus(forests[0], tuned, problem).is_win:
        return next(iter(forests), None)
    return tuned


def judge(trials: list[Trial], readable: Trial | None, problem: Problem) -> Verdict:
    """The first of the trials is the baseline. `readable` is among them."""
    baseline, ranked = trials[0], rank(trials[1:], problem.metric)
    forest = choose_forest(trials, problem)
    tree = next((trial for trial in ranked if trial.role == "tree"), None)
    if forest and tree:
        if readable and _stands_for(readable, tree, forest, problem):
            tree = readable
        model, against, subject = forest, tree, _name_forest(forest, trials)
        rival = f"the best tree{' of any size' if readable else ''} ({tree.name})"
        rival = "that tree" if tree is readable else rival
    else:
        model, against = [*ranked, baseline][:2]
        subject, rival = model.name, against.name

    found = versus(model, against, problem)
    sentence = f"{_upper(subject) if forest and tree else subject} "
    sentence += _difference(found, problem.metric, rival)
    lifts = [versus(trial, baseline, problem) for trial in (model, against)]
    if against is not baseline and not any(lift.is_win for lift in lifts):
        sentence += "; neither clearly beats the baseline"
    elif all(lift.is_win for lift in lifts) and (problem.has_rare_class or not found.is_clear):
        # Accuracy hides this for a rare class, and a tie could be one of two useless models.
        sentence += "; both clearly beat the baseline"
    sentences, share = [sentence + "."], None
    if readable:
        lift = versus(readable, baseline, problem)
        if forest and lifts[0].is_win:
            share = lift.mean / lifts[0].mean
        is_far = share is not None and share < CLOSE and versus(model, readable, problem).is_win
        sentences.insert(0, _enough(int(readable.leaves or 1), lift, share, is_far, subject))
    sentences += [problem.why_folds] * bool(problem.why_folds)
    return Verdict(model, against, found, share, sentences)


def _stands_for(readable: Trial, best: Trial, forest: Trial, problem: Problem) -> bool:
    """Whether the best tree is not clearly better, and would lead to the same conclusion."""
    ours, theirs = (versus(forest, tree, problem) for tree in (readable, best))
    agree = ours.is_win == theirs.is_win and ours.is_clear == theirs.is_clear
    return agree and not versus(best, readable, problem).is_win


def _name_forest(forest: Trial, trials: list[Trial]) -> str:
    if sum(is_tuned(trial.estimator) for trial in trials) == 1 and is_tuned(forest.estimator):
        return "the tuned forest"
    alone = sum(trial.role == "forest" for trial in trials) == 1
    return "the forest" if alone else f"the best forest ({forest.name})"


def _upper(text: str) -> str:
    return text[0].upper() + text[1:]


def _enough(leaves: int, lift: Gain, share: float | None, is_far: bool, forest: str) -> str:
    tree = f"A tree of {counted(leaves, 'leaf', 'leaves')}"
    if leaves == 1:
        return (
            f"No tree of up to {MAX_READABLE} leaves beats the baseline, so pruning leaves one "
            "leaf, which predicts the same for every row."
        )
    if lift.mean <= 0:
        return f"No tree of up to {MAX_READABLE} leaves beats the baseline: the best has {leaves}."
    if share is None:
        if lift.is_win:
            return f"{tree} clearly beats the baseline."
        return (
            f"No tree of up to {MAX_READABLE} leaves clearly beats the baseline: a tree of "
            f"{leaves} leaves is ahead of it, but within noise."
        )
    amount = "all" if share >= 0.995 else f"{share:.0%}"
    noise = "" if lift.is_win else ", though the tree's own gain is within noise"
    if is_far:
        return (
            f"No tree of a readable size, up to {MAX_READABLE} leaves, comes close to {forest}: a "
            f"tree of {leaves} leaves gets {amount} of its gain over the baseline{noise}."
        )
    owner = f"the gain of {forest}" if forest.endswith(")") else f"{forest}'s gain"
    return f"{tree} gets {amount} of {owner} over the baseline{noise}."


def _difference(found: Gain, metric: str, rival: str) -> str:
    """The gain and its interval keep their signs, which are those of `to_dict`."""
    name = METRICS[metric].label
    in_points = METRICS[metric].reads == "labels"
    scale, decimals, unit = (100, 1, "points of") if in_points else (1, 3, "in")
    ends = scale * abs(found.low), scale * abs(found.high)
    if not in_points and max(ends):  # Two or three digits, however small or large the unit.
        power = int(np.floor(np.log10(max(ends))))
        decimals = max(3, 1 - power) if power < 0 else max(0, 2 - power)
    # Show enough digits that a clear gain's interval does not seem to reach 0.
    while found.is_clear and min(ends) and not round(min(ends), decimals):
        decimals += 1
    size, low, high = (f"{scale * x:z,.{decimals}f}" for x in found[:3])
    is_rounding = decimals > 12 and metric not in ("rmse", "mae")
    if is_rounding or not round(scale * found.mean, decimals):
        return f"ties with {rival} in {name}, so any difference is within noise"
    amount = f"{size} {unit} {name} ({LEVEL:.0%} interval {low} to {high})"
    change = f"gains {amount} over {rival}"
    if found.mean < 0:
        change = f"loses to {rival}: it gains {amount}"
    return f"{change}, which is {'more than' if found.is_clear else 'within'} noise"
