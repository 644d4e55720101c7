"""A Model to and from its part of the document."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sapwood._data.criteria import CRITERIA
from sapwood._data.schema import Schema
from sapwood._data.schema.column import QUANTITIES
from sapwood._data.targets import Target
from sapwood._model.calibration import Calibration
from sapwood._model.model import FEATURE_MASK, Model, Tree
from sapwood._model.recode import withhold

from .container import read_file, require, unseal, version_of
from .reading import FIRST_YEAR, Reading, Spelling, fits, read_reading
from .trees import LARGEST, pack, unpack
from .values import Reader, Writer


def open_model(path: str, with_quantiles: bool = False) -> tuple[Model, Reading, Any]:
    """What prediction needs of a model file, without the estimator around it.

    The last is the store of quantiles, unchecked, if it is asked for and the file has one.
    """
    data = read_file(path)
    with unseal(data, repr(path)) as (document, arrays):
        reader, attributes = Reader(arrays), document["attributes"]
        model, store = read_model(document["model"], reader), None
        if with_quantiles:  # Arrays can be read only in their order.
            store = {k: reader.decode(v) for k, v in attributes.items()}.get("_quantile_store")
        if version_of(data) == 1:  # Its training file can have been read by no other century.
            spellings = dict.fromkeys(
                range(len(model.schema.columns)), Spelling(first_year=FIRST_YEAR)
            )
            return model, Reading(spellings), store
        if (plain := reader.decode(attributes.get("_reading"))) is None:
            return model, Reading(), store
        require(fits(plain, len(model.schema.columns)), "its attribute '_reading' is wrong")
        return model, read_reading(plain), store


def write_model(model: Model, writer: Writer) -> dict[str, Any]:
    model = withhold(model)
    scoring = [tree for tree in model.trees if model.target.classes and not tree.holds_shares]
    document = {
        "schema": model.schema.to_json(),
        "missing": model.missing,
        "impurity": model.target.impurity,
        "n_outputs": model.target.n_outputs,
        "classes": writer.encode(list(model.target.classes)),
        "trees": _write_trees(model.trees[: len(model.trees) - len(scoring)], writer),
    }
    if scoring:
        document["score_trees"] = _write_trees(scoring, writer)
    if model.calibration:
        document["calibration"] = model.calibration._asdict()
    return document


def _write_trees(trees: Sequence[Tree], writer: Writer) -> list[dict[str, Any]]:
    return [
        {name: writer.encode(column) for name, column in group.items()} for group in pack(trees)
    ]


def read_model(document: dict[str, Any], reader: Reader) -> Model:
    schema = Schema.from_json(document["schema"])
    missing = document["missing"]
    require(missing in ("learn", "fractional", "blend"), "its rule for missing values is unknown")
    classes = tuple(reader.decode(document["classes"]))
    target = Target(document["impurity"], document["n_outputs"], classes)
    _check_target(target)
    trees = _read_trees(document["trees"], reader, schema, target)
    require(trees, "it has no trees")
    calibration = None
    if "calibration" in document:
        calibration = _read_calibration(document["calibration"], target)
    if "score_trees" in document:
        require(calibration and target.classes, "it has scores that nothing turns into classes")
        trees += _read_trees(document["score_trees"], reader, schema, target.as_regression())
    _check_times(schema, trees)
    model = Model(schema, target, trees, missing, calibration)
    for j, column in schema.special.items():
        if column.empty or (column.withheld and not column.categories):
            require(
                not model.is_tested(j), "a column is tested, though it was empty or is withheld"
            )
    return model


def _read_trees(
    groups: list[dict[str, Any]], reader: Reader, schema: Schema, target: Target
) -> tuple[Tree, ...]:
    n_categories = np.ascontiguousarray(schema.n_categories, np.int32)
    decoded = ({name: reader.decode(column) for name, column in group.items()} for group in groups)
    return tuple(tree for group in decoded for tree in unpack(group, target, n_categories))


def _read_calibration(plain: dict[str, Any], target: Target) -> Calibration:
    scale, offsets, floor = plain["scale"], tuple(plain["offsets"]), plain["floor"]
    require(
        all(type(number) is float and abs(number) <= LARGEST for number in (scale, *offsets))
        and scale > 0
        and (target.n_outputs, len(offsets)) == (1, target.width)
        and (0 <= floor <= 1 / target.width if target.classes else floor is None),
        "its calibration is out of range",
    )
    return Calibration(scale, offsets, floor)


def _check_times(schema: Schema, trees: tuple[Tree, ...]) -> None:
    """Thresholds on dates and times must be within 2**64 seconds, so that they can be printed."""
    times = {kind for kind, quantity in QUANTITIES.items() if quantity != "number"}
    is_time = np.zeros(len(schema.columns), bool)
    is_time[[j for j, column in schema.special.items() if column.kind in times]] = True
    for tree in trees if is_time.any() else ():
        # A leaf's rule reads as NaN, and passes.
        cuts = np.abs(tree.nodes["rule"].view(float)[is_time[tree.nodes["test"] & FEATURE_MASK]])
        require(not ((cuts > 2**64 * 1e9) & (cuts < np.inf)).any(), "a time is out of range")


def _check_target(target: Target) -> None:
    require(type(target.n_outputs) is int and target.n_outputs > 0, "it has no outputs")
    if target.classes:
        require(len(target.classes) == target.n_outputs, "an output has no classes")
    known = {c.impurity for c in CRITERIA.values() if c.classifies == bool(target.classes)}
    require(target.impurity in known, "its impurity is unknown")
    for labels in target.classes:
        sound = isinstance(labels, np.ndarray) and labels.ndim == 1 and labels.size
        require(sound and len(set(labels.tolist())) == len(labels), "its classes are not labels")
