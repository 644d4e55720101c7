"""A random forest on a cluster: of the whole table if that fits in a worker, or of samples."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from typing import Any

from sapwood._core.util.stop import Stop
from sapwood._data.sampling import Bags
from sapwood._fit.bagging import plan_bagging
from sapwood._fit.forest import Growth, end_growth, finish_forest, make_builder, plan_growth
from sapwood._fit.inputs import Training
from sapwood._fit.settings import count_features
from sapwood._model.digest import TREES_FOR_CATEGORIES
from sapwood._model.model import Model, Tree
from sapwood._model.recode import recode
from sapwood._util.arrays import Floats
from sapwood._util.progress import progress
from sapwood._util.threads import even_slices

from .job import Job, check_balance, in_sample
from .pieces import Assembly, Piece
from .samples import MOST_DEALS, Deals, count_draws, plan_sample_bagging
from .tasks import Parcel, call, collect, running, shared

#: Small batches keep unequal machines busy, and little is lost with a worker.
BATCHES_PER_THREAD = 4
#: A batch has one tree, or as many as have this many rows. That bounds its memory.
ROWS_PER_BATCH = 200_000

Fit = tuple[Model, dict[str, Any]]
Gathered = Parcel[tuple[Training, Floats | None]]


def fit_forest(
    job: Job, earlier: Model | None, bags: Bags | None, seed: int, seeds: list[int], verbose: bool
) -> Fit:
    """The model and its fitted attributes. `seeds` is for all trees, the `earlier` ones too."""
    earlier = recode(earlier, job.assembly.schema) if earlier else None
    if job.n_samples == 1:
        model, fitted = _fit_whole(job, earlier, bags, seed, seeds, verbose)
    else:
        model, fitted = _fit_samples(job, earlier.trees if earlier else (), seeds, verbose)
    return model, fitted | {"rows_per_sample_": job.rows_per_sample}


def _fit_whole(
    job: Job, earlier: Model | None, bags: Bags | None, seed: int, seeds: list[int], verbose: bool
) -> Fit:
    """The steps of a local fit, each as a task. Dask copies the ranked table to other workers."""
    forest, kept = job.assembly.estimator, earlier.trees if earlier else ()
    gathered = call(shared(partial(_gather, job.assembly, seed)), *job.pieces, name="gather")
    growth = call(shared(partial(_plan, forest, earlier, bags, seeds)), gathered, name="rank")
    batches = _batches(job, growth, len(seeds) - len(kept), 1)
    needs_all_trees = bool(_ask_out_of_bag(forest))
    with running(job.client, [gathered, growth, *batches]) as (gathered, growth, *batches):
        if needs_all_trees:
            _check_room(job, kept, batches[0].result().value if batches else [], len(seeds))
        model = _collect(job, kept, batches, verbose, release=not needs_all_trees)
        if needs_all_trees:
            finish = partial(_finish, forest, seed, kept, None)
        else:  # All that is left is the digest.
            first, batches = model.trees[:TREES_FOR_CATEGORIES], []
            finish = partial(_finish, forest, seed, first, model.tested)
        task = call(shared(finish), gathered, growth, *batches, name="finish")
        with running(job.client, [task]) as (finished,):
            pruned, fitted = finished.result().value
    return pruned or model, fitted


def _check_room(job: Job, kept: Sequence[Tree], first: list[Tree], n_trees: int) -> None:
    """Refuse a forest that would kill the worker that gathers it. Its `first` new trees stand for
    the others, so the user need not wait for those."""
    old, new = (sum(array.nbytes for tree in trees for array in tree) for trees in (kept, first))
    n_bytes = old + new / max(len(first), 1) * (n_trees - len(kept))
    if n_bytes > job.room_for_trees:
        raise ValueError(
            f"{_ask_out_of_bag(job.assembly.estimator)} needs all trees on one worker. They would "
            f"take about {n_bytes / 1e6:,.0f} MB, and the smallest worker has room for "
            f"{job.room_for_trees / 1e6:,.0f} MB. Do without it, raise min_samples_leaf, or grow "
            f"fewer trees. To try anyway, set rows_per_sample={job.n_rows}."
        )


def _gather(assembly: Assembly, seed: int, *pieces: Parcel[Piece]) -> Gathered:
    return Parcel(assembly.assemble((piece.value for piece in pieces), seed))


def _plan(
    forest: Any, earlier: Model | None, bags: Bags | None, seeds: list[int], gathered: Gathered
) -> Parcel[Growth]:
    return Parcel(plan_growth(forest, *gathered.value, earlier, bags, seeds))


def _finish(
    forest: Any,
    seed: int,
    first: tuple[Tree, ...],
    tested: Any,
    gathered: Gathered,
    growth: Parcel[Growth],
    *batches: Parcel[list[Tree]],
) -> Parcel[tuple[Model | None, dict[str, Any]]]:
    """The model, unless the client has it already, and the fitted attributes."""
    training, trees = gathered.value[0], chain(first, *(batch.value for batch in batches))
    grown = end_growth(forest, growth.value, training, trees, seed)
    model, fitted = finish_forest(forest, grown, training.rows, tested)
    return Parcel((None if model is grown.model else model, fitted))


def _fit_samples(job: Job, kept: tuple[Tree, ...], seeds: list[int], verbose: bool) -> Fit:
    forest, seeds, trees = job.assembly.estimator, seeds[len(kept) :], []
    _check_samples(job, len(seeds), bool(kept))
    if seeds:
        deals = Deals(seeds[0], min(len(seeds) // job.n_samples, MOST_DEALS), job.n_samples)
        job.check_weights(deals)
        job.announce()
        checked = kept if forest.monotonic_cst is not None else ()
        shares = [seeds[share] for share in even_slices(len(seeds), len(deals))]
        plan = partial(_plan_sample, job.assembly, deals, checked, shares)
        for growth, share in zip(deals.map(job.pieces, plan), shares, strict=True):
            trees += _batches(job, growth, len(share), len(deals))
    with running(job.client, trees) as batches:
        model = _collect(job, kept, batches, verbose, release=True)
    max_features = count_features(forest.max_features, len(model.schema.columns))
    return model, {"_bags": None, "ccp_alpha_": forest.ccp_alpha, "max_features_": max_features}


def _check_samples(job: Job, n_trees: int, is_warm: bool) -> None:
    forest = job.assembly.estimator
    if asked := _ask_out_of_bag(forest):
        raise job.refusal(
            f"{asked} needs all rows and all trees on one worker",
            "Do without it and judge the forest on held-out rows",
        )
    if structure := job.assembly.structure:
        raise job.refusal(
            f"those are drawn row by row, so no tree can draw by {structure}", "Leave that out"
        )
    if 0 < n_trees < job.n_samples:
        raise job.refusal(
            f"each needs a tree, or some rows would serve none, but this fit grows {n_trees}",
            f"{'Add' if is_warm else 'Set n_estimators to'} {job.n_samples} or more",
        )
    draws = count_draws(forest.max_samples, job.n_rows) or 0
    if draws > job.rows_per_sample and forest.bootstrap != "balanced":
        raise job.refusal(f"max_samples={forest.max_samples!r} asks for {draws:,}", "Lower that")


def _ask_out_of_bag(forest: Any) -> str:
    """A parameter that needs out-of-bag rows, if there is one."""
    if forest.ccp_alpha == "oob":
        return "ccp_alpha='oob'"
    return next((name for name in ("oob_score", "quantiles") if getattr(forest, name, False)), "")


def _plan_sample(
    assembly: Assembly,
    deals: Deals,
    kept: tuple[Tree, ...],
    shares: list[list[int]],
    sample: int,
    pieces: Iterable[Piece],
) -> Parcel[Growth]:
    """`shares` holds the seeds of each sample's trees."""
    forest, seeds = assembly.estimator, shares[sample]
    with in_sample():
        training, sample_weight = assembly.assemble(pieces, deals.seed_of(sample))
    check_balance(forest, training)
    rows = training.rows
    if forest.bootstrap == "balanced":
        bagging = plan_bagging(forest, rows, training.target, sample_weight)
        seeds = bagging.sampling.in_turns(seeds)
    else:
        bagging = plan_sample_bagging(forest, rows, sample_weight, deals, sample, len(seeds))
        seeds = bagging.place(seeds)
    return Parcel(Growth(make_builder(forest, training, bagging, kept), bagging, seeds, None))


def _batches(job: Job, growth: Any, n_trees: int, n_groups: int) -> list[Any]:
    """The tasks that grow one of `n_groups` groups of trees."""
    for_memory = -(-n_trees * job.rows_per_sample // ROWS_PER_BATCH)
    n_batches = max(BATCHES_PER_THREAD * job.n_threads // n_groups, for_memory)
    parts = even_slices(n_trees, n_batches) if n_trees else []
    return [call(_grow, growth, part.start, part.stop, name="grow") for part in parts]


def _grow(parcel: Parcel[Growth], start: int, stop: int) -> Parcel[list[Tree]]:
    growth = parcel.value
    builder = growth.builder.varied()  # A copy, so that its grower's memory goes with the task.
    return Parcel(builder.grow_drawn(growth.bagging, growth.seeds[start:stop], Stop()))


def _collect(
    job: Job, kept: Sequence[Tree], batches: list[Any], verbose: bool, release: bool
) -> Model:
    with progress(verbose, "Growing", len(batches), "batches") as advance:
        trees = chain(kept, *collect(batches, advance, release))
    assembly = job.assembly
    return Model(assembly.schema, assembly.target, tuple(trees), assembly.estimator.missing)
