"""The graph around the trees: read the inputs, average, calibrate, choose the class."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, ValueInfoProto, helper

from sapwood._data.targets import Target
from sapwood._model.model import Model

from .._portable import (
    input_names,
    plain_labels,
    portable_model,
    spelling_of,
    tested_features,
    with_class_names,
)
from ._graph import Graph, tensor_type
from ._inputs import describe, encode, input_type, respell
from ._shared import sum_shared
from ._trees import sum_trees

OUTPUTS = ("prediction", "probabilities")
#: A protocol buffer holds 2 GB, and a node of a tree takes about 50 bytes.
MOST_NODES = 2**31 // 60


def convert(
    estimator: Any,
    feature_names: Iterable[object] | None,
    class_names: Iterable[object] | None,
    time_unit: str,
) -> ModelProto:
    if time_unit not in ("s", "ms", "us", "ns"):
        raise ValueError(f"time_unit must be 's', 'ms', 'us' or 'ns', not {time_unit!r}.")
    model = with_class_names(portable_model(estimator, "ONNX"), class_names)
    names, columns = input_names(model, feature_names), model.schema.columns
    prefix = "sapwood/"
    while any(name.startswith(prefix) for name in names):
        prefix = "_" + prefix
    graph = Graph(prefix)
    sources: dict[int, str] | str
    if model.schema.named or feature_names is not None:
        sources = named = {j: names[j] for j in needed_features(model)}
        for name in named.values():
            if name in ("", *OUTPUTS):
                raise ValueError(
                    f"An ONNX input cannot be named {name!r}. Rename it with feature_names."
                )
        inputs = [
            _tensor(name, input_type(columns[j]), [1], describe(columns[j], time_unit))
            for j, name in named.items()
        ]
    else:
        dtype = array_type(model)
        sources = split_array(graph, model, "X", dtype)
        inputs = [_tensor("X", dtype, [len(columns)])]
    add_predictions(graph, model, sources, time_unit, *OUTPUTS)

    target = model.target
    shape = [] if target.n_outputs == 1 else [target.n_outputs]
    outputs = [_tensor("prediction", label_type(target), shape)]
    if target.classes:
        outputs.append(_tensor("probabilities", np.float64, [target.width]))
    opsets = [helper.make_opsetid(*pair) for pair in graph.opsets.items()]
    return helper.make_model(
        helper.make_graph(graph.nodes, type(estimator).__name__, inputs, outputs, graph.constants),
        opset_imports=opsets,
        ir_version=helper.find_min_ir_version_for(opsets),
        producer_name="sapwood",
    )


def needed_features(model: Model) -> list[int]:
    """A model that tests nothing still needs one column, to count the rows."""
    kinds = [column.kind != "ignored" for column in model.schema.columns]
    return tested_features(model) or [int(np.argmax(kinds))]


def array_type(model: Model) -> Any:
    """The one type that holds all columns. Numbers can be read from text."""
    types = {input_type(model.schema.columns[j]) for j in needed_features(model)}
    if np.int64 in types and len(types) > 1:
        raise ValueError(
            "One input cannot hold times or very large integers beside other columns. Give "
            "feature_names, for an input of its own for each column."
        )
    return object if object in types else types.pop()


def split_array(graph: Graph, model: Model, array: str, dtype: Any) -> dict[int, str] | str:
    """Each needed column of an array, in its `input_type`; or the array, if trees can read it."""
    columns, features = model.schema.columns, needed_features(model)
    is_plain = all(columns[j].is_plain for j in features) and not model.schema.spellings
    if dtype is np.float64 and is_plain:
        return array
    sources = {j: graph.add("Gather", array, [j], axis=1) for j in features}
    return {
        j: x if input_type(columns[j]) is dtype else graph.cast(x, input_type(columns[j]))
        for j, x in sources.items()
    }


def add_predictions(
    graph: Graph,
    model: Model,
    sources: Mapping[int, str] | str,
    time_unit: str,
    prediction: str,
    probabilities: str,
) -> None:
    """Compute the two named outputs from the needed columns, or from an encoded matrix."""
    n_nodes = sum(len(tree.nodes) for tree in model.trees)
    if n_nodes > MOST_NODES:
        raise ValueError(
            f"This model has {n_nodes:,} nodes, and the 2 GB of an ONNX file hold {MOST_NODES:,}. "
            f"Fit with max_leaf_nodes={MOST_NODES // (2 * len(model.trees))}."
        )
    if isinstance(sources, str):
        matrix, position = sources, {j: j for j in tested_features(model)}
    else:
        columns = [
            _read_column(graph, model, j, source, time_unit)
            if model.is_tested(j)
            else graph.add("Expand", 0.0, graph.add("Shape", source))
            for j, source in sources.items()
        ]
        matrix = graph.add("Concat", *columns, axis=1)
        position = {j: i for i, j in enumerate(sources)}
    total = (sum_trees if model.missing == "learn" else sum_shared)(graph, model, matrix, position)
    values = _calibrate(graph, model, graph.add("Div", total, float(len(model.trees))))
    target = model.target
    if target.classes:
        graph.add("Identity", values, output=probabilities)
        values = _choose_classes(graph, target, values)
    if target.n_outputs == 1:
        graph.add("Squeeze", values, [1], output=prediction)
    else:
        graph.add("Identity", values, output=prediction)


def _read_column(graph: Graph, model: Model, feature: int, source: str, time_unit: str) -> str:
    column = model.schema.columns[feature]
    source = respell(graph, column, spelling_of(model, feature), source, time_unit)
    return encode(graph, column, source, time_unit)


def label_type(target: Target) -> Any:
    return _labels(target).dtype if target.classes else np.float64


def _labels(target: Target) -> NDArray[Any]:
    """The classes of each output in turn; as text if their types differ."""
    labels = list(map(plain_labels, target.classes))
    if len({own.dtype for own in labels}) > 1:
        labels = [own.astype(str).astype(object) for own in labels]
    return np.concatenate(labels)


def _calibrate(graph: Graph, model: Model, mean: str) -> str:
    if not (calibration := model.calibration):
        return mean
    score = graph.add("Add", calibration.offsets, graph.add("Mul", float(calibration.scale), mean))
    if calibration.floor is None:
        return score
    rest = 1.0 - model.target.width * calibration.floor
    shares = graph.add("Mul", rest, graph.add("Softmax", score, axis=1))
    return graph.add("Add", float(calibration.floor), shares)


def _choose_classes(graph: Graph, target: Target, shares: str) -> str:
    chosen, start = [], 0
    for labels in target.classes:
        own = graph.add("Slice", shares, [start], [start + len(labels)], [1])
        chosen.append(graph.add("Add", graph.add("ArgMax", own, axis=1), start))
        start += len(labels)
    return graph.add("Gather", _labels(target), graph.add("Concat", *chosen, axis=1))


def _tensor(name: str, dtype: Any, shape: list[int], about: str = "") -> ValueInfoProto:
    return helper.make_tensor_value_info(name, tensor_type(dtype), ["rows", *shape], about)
