"""The steps of a forest's fit, once its rows are read and its bagging is planned."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from sapwood._data.rows import Rows
from sapwood._data.sampling import Bags
from sapwood._model.digest import digest_rows
from sapwood._model.model import Model, Tree
from sapwood._util.threads import count_threads

from .bagging import Bagging, plan_bagging
from .growth import TreeBuilder
from .inputs import Training
from .out_of_bag import prune_out_of_bag, score_out_of_bag
from .quantiles import StandIns, fit_quantiles, grow_stand_ins
from .warm_start import check_kept_order, resume_bagging


class Growth(NamedTuple):
    """The trees that are to be grown."""

    builder: TreeBuilder
    bagging: Bagging
    seeds: list[int]
    #: Of the kept trees and these. None if they come from different rows.
    bags: Bags | None


class Grown(NamedTuple):
    """All that needs the ranked table, which can then be freed."""

    model: Model
    bagging: Bagging
    bags: Bags | None
    stand_ins: StandIns | None
    max_features: int


def plan_growth(
    forest: Any,
    training: Training,
    sample_weight: Any,
    earlier: Model | None,
    bags: Bags | None,
    seeds: list[int],
) -> Growth:
    """Rank the table, for the trees that follow those of an `earlier` model, whose bags are `bags`.

    That model has the schema of `training`. `seeds` is for all trees.
    """
    bagging = plan_bagging(forest, training.rows, training.target, sample_weight)
    if earlier:
        bagging, bags = resume_bagging(forest, earlier, bags, bagging, training.rows)
    else:
        bags = Bags(bagging.sampling, (), digest=0)  # A digest needs the trees.
    if (forest.oob_score or forest.ccp_alpha == "oob") and bagging.sampling.takes_all:
        raise ValueError(
            "Out of bag estimation needs rows that a tree leaves out. Set bootstrap=True, or "
            "max_samples under the number of rows."
        )
    kept = earlier.trees if earlier else ()
    builder = make_builder(forest, training, bagging, kept)
    seeds = bagging.sampling.in_turns(seeds)[len(kept) :]
    bags = replace(bags, seeds=(*bags.seeds, *seeds)) if bags else None
    return Growth(builder, bagging, seeds, bags)


def make_builder(
    forest: Any, training: Training, bagging: Bagging, kept: tuple[Tree, ...]
) -> TreeBuilder:
    """The builder of trees that may join the `kept` ones."""
    training = replace(training, rows=bagging.weigh(training.rows))
    random_cuts = forest._splitter == "random"
    builder: TreeBuilder = forest._tree_builder(training, shuffle=True, random_cuts=random_cuts)
    if builder.monotone is not None:
        check_kept_order(kept, training, builder.monotone)
    return builder


def end_growth(
    forest: Any, growth: Growth, training: Training, trees: Iterable[Tree], seed: int
) -> Grown:
    """`trees` are all those of the forest, the kept ones first."""
    builder, bagging, stand_ins = growth.builder, growth.bagging, None
    if getattr(forest, "quantiles", False) and bagging.sampling.takes_all:
        training = replace(training, rows=bagging.weigh(training.rows))
        stand_ins = grow_stand_ins(builder, training, forest.n_estimators, seed, forest.n_jobs)
    model = Model(training.schema, training.target, tuple(trees), forest.missing)
    return Grown(model, bagging, growth.bags, stand_ins, builder.settings["max_features"])


def finish_forest(
    forest: Any, grown: Grown, rows: Rows, tested: Any = None
) -> tuple[Model, dict[str, Any]]:
    """The final model and its fitted attributes, with all that the out-of-bag rows decide.

    `tested` is as for `digest_rows`.
    """
    model, bagging, bags, n_jobs = grown.model, grown.bagging, grown.bags, forest.n_jobs
    fitted = {"_bags": bags, "ccp_alpha_": forest.ccp_alpha, "max_features_": grown.max_features}
    if bags is None:
        return model, fitted
    if forest.ccp_alpha == "oob":
        model, fitted["ccp_alpha_"] = prune_out_of_bag(
            model, rows, bags, forest._ccp_metric, n_jobs
        )
    if forest.oob_score:
        fitted |= score_out_of_bag(model, rows, bags, forest.oob_score, n_jobs)
    if getattr(forest, "quantiles", False):
        fitted["_quantile_store"] = fit_quantiles(
            model, rows, bagging, bags, count_threads(n_jobs), stand_ins=grown.stand_ins
        )
    if bags.digest is not None:
        digest = digest_rows(model, rows, bags.sampling.has_weight, n_jobs, tested)
        fitted["_bags"] = replace(bags, digest=digest)
    return model, fitted
