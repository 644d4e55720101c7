"""The steps of a forest's fit, once its rows are read and its bagging is planned."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from sapwood._data.rows import Rows
from sapwood._data.sampling import Bags
from sapwood._model.digest import digest_rows
from sapwood._model.model import Model, Tree
from sapwood._util.threads import count_threads

from .backends import grow_forest
from .bagging import Bagging
from .growth import TreeBuilder
from .inputs import Training
from .out_of_bag import prune_out_of_bag, score_out_of_bag
from .quantiles import StandIns, fit_quantiles, grow_stand_ins
from .warm_start import check_kept_order


class Grown(NamedTuple):
    """All that needs the ranked table, which can then be freed."""

    model: Model
    #: None if the trees come from different rows.
    bags: Bags | None
    stand_ins: StandIns | None
    max_features: int


def add_trees(
    forest: Any,
    make_builder: Callable[[Training], TreeBuilder],
    training: Training,
    bagging: Bagging,
    kept: tuple[Tree, ...],
    bags: Bags | None,
    seed: int,
    seeds: list[int],
) -> Grown:
    """Grow the trees that follow the `kept` ones, whose bags are `bags`. `seeds` is for all."""
    if (forest.oob_score or forest.ccp_alpha == "oob") and bagging.sampling.takes_all:
        raise ValueError(
            "Out of bag estimation needs rows that a tree leaves out. Set bootstrap=True, or "
            "max_samples under the number of rows."
        )
    training = replace(training, rows=bagging.weigh(training.rows))
    builder = make_builder(training)
    if builder.monotone is not None:
        check_kept_order(kept, training, builder.monotone)
    seeds = bagging.sampling.in_turns(seeds)[len(kept) :]
    trees = grow_forest(builder, seeds, bagging, forest.n_jobs, bool(forest.verbose))
    stand_ins = None
    if getattr(forest, "quantiles", False) and bagging.sampling.takes_all:
        stand_ins = grow_stand_ins(builder, training, forest.n_estimators, seed, forest.n_jobs)
    return Grown(
        Model(training.schema, training.target, (*kept, *trees), forest.missing),
        replace(bags, seeds=(*bags.seeds, *seeds)) if bags else None,
        stand_ins,
        builder.settings["max_features"],
    )


def finish_forest(
    forest: Any, grown: Grown, rows: Rows, bagging: Bagging, ccp_metric: str
) -> tuple[Model, dict[str, Any]]:
    """The final model and its fitted attributes, with all that the out-of-bag rows decide."""
    model, bags, n_jobs = grown.model, grown.bags, forest.n_jobs
    fitted = {"_bags": bags, "ccp_alpha_": forest.ccp_alpha, "max_features_": grown.max_features}
    if bags is None:
        return model, fitted
    if forest.ccp_alpha == "oob":
        model, fitted["ccp_alpha_"] = prune_out_of_bag(model, rows, bags, ccp_metric, n_jobs)
    if forest.oob_score:
        fitted |= score_out_of_bag(model, rows, bags, forest.oob_score, n_jobs)
    if getattr(forest, "quantiles", False):
        fitted["_quantile_store"] = fit_quantiles(
            model, rows, bagging, bags, count_threads(n_jobs), stand_ins=grown.stand_ins
        )
    if bags.digest is not None:
        digest = digest_rows(model, rows, bags.sampling.has_weight, n_jobs)
        fitted["_bags"] = replace(bags, digest=digest)
    return model, fitted
