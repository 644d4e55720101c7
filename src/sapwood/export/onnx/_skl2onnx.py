"""sapwood's estimators as steps of a pipeline that skl2onnx converts."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import helper
from skl2onnx import update_registered_converter
from skl2onnx.common import data_types

from .._portable import portable_model
from ._graph import Graph
from ._inputs import input_type
from ._model import add_predictions, label_type, needed_features, split_array

_TENSOR_TYPES = {
    "b": data_types.BooleanTensorType,
    "i": data_types.Int64TensorType,
    "f": data_types.DoubleTensorType,
    "O": data_types.StringTensorType,
}


def register(cls: type) -> None:
    """Probabilities are always a tensor, so the only `zipmap` is False."""
    update_registered_converter(
        cls,
        f"Sapwood{cls.__name__}",
        set_shapes,
        convert,
        parser=_parse,
        options={"zipmap": [False]},
    )


def _parse(scope: Any, estimator: Any, inputs: list[Any], custom_parsers: Any = None) -> list[Any]:
    operator = scope.declare_local_operator(f"Sapwood{type(estimator).__name__}", estimator)
    operator.inputs = inputs
    operator.outputs.extend(declare_outputs(estimator, scope, inputs))
    return list(operator.outputs)


def declare_outputs(estimator: Any, scope: Any, inputs: list[Any]) -> list[Any]:
    names = ["label", "probabilities"] if estimator._fitted.target.classes else ["variable"]
    return [scope.declare_local_variable(name, data_types.DoubleTensorType()) for name in names]


def set_shapes(operator: Any) -> None:
    """As skl2onnx has it, numbers come out in the precision that they go in, and as a column."""
    target = operator.raw_operator._fitted.target
    floats = data_types.FloatTensorType if _is_single(operator) else data_types.DoubleTensorType
    operator.outputs[-1].type = floats([None, target.width])
    if target.classes:
        shape = [None] if target.n_outputs == 1 else [None, target.n_outputs]
        operator.outputs[0].type = _TENSOR_TYPES[label_type(target).kind](shape)


def convert(scope: Any, operator: Any, container: Any) -> None:
    model = portable_model(operator.raw_operator, "ONNX")
    graph = Graph(scope.get_unique_variable_name("sapwood") + "_")
    columns, given = model.schema.columns, operator.inputs
    sources: dict[int, str] | str
    if len(given) == 1 and given[0].type.shape[1:] in ([], [None], [len(columns)]):
        array, dtype = given[0].onnx_name, _numpy_type(given[0])
        if dtype is np.float32:
            array, dtype = graph.cast(array, np.float64), np.float64
        sources = split_array(graph, model, array, dtype)
    else:
        sources = {}
        for j in needed_features(model):
            variable = _find(given, model.schema.names, j)
            same = _numpy_type(variable) is input_type(columns[j])
            name = variable.onnx_name
            sources[j] = name if same else graph.cast(name, input_type(columns[j]))
    prediction, values = graph.prefix + "prediction", graph.prefix + "values"
    add_predictions(graph, model, sources, "us", prediction, values)
    if model.target.classes:
        graph.add("Identity", prediction, output=operator.outputs[0].onnx_name)
    else:
        graph.add("Reshape", prediction, [-1, model.target.width], output=values)
    floats = np.float32 if _is_single(operator) else np.float64
    graph.cast(values, floats, output=operator.outputs[-1].onnx_name)

    for constant in graph.constants:
        # Of a tensor, skl2onnx copies only the raw bytes, which text does not have.
        content = list(constant.string_data) or constant
        container.add_initializer(constant.name, constant.data_type, list(constant.dims), content)
    for node in graph.nodes:
        container.add_node(
            node.op_type,
            list(node.input),
            list(node.output),
            op_domain=node.domain,
            op_version=graph.opsets[node.domain],
            name=node.name,
            **{a.name: helper.get_attribute_value(a) for a in node.attribute},
        )


def _find(given: list[Any], names: list[str], j: int) -> Any:
    by_name = {variable.raw_name: variable for variable in given}
    if names[j] not in by_name:
        raise ValueError(
            f"The model needs one input of {len(names)} columns, or one named {names[j]!r}. It "
            f"gets {', '.join(map(repr, by_name))}."
        )
    return by_name[names[j]]


def _numpy_type(variable: Any) -> Any:
    dtype = helper.tensor_dtype_to_np_dtype(variable.type.to_onnx_type().tensor_type.elem_type)
    return object if dtype.kind == "O" else dtype.type


def _is_single(operator: Any) -> bool:
    return any(_numpy_type(variable) is np.float32 for variable in operator.inputs)
