"""An ONNX graph under construction."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

ML = "ai.onnx.ml"


class Graph:
    def __init__(self, prefix: str) -> None:
        """All names that the graph makes up start with `prefix`."""
        self.prefix = prefix
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        #: The version of each set of operators in use.
        self.opsets = {"": 14}

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """Apply an operator to names and constants, and return the name of its result."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        name = f"{self.prefix}{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output or name], name, **attributes))
        return output or name

    def add_ml(self, operator: str, source: str, **attributes: Any) -> str:
        """Like `add`. An array becomes a tensor if its attribute's name says so, or else a list."""
        self.opsets[ML] = 3
        result = self.add(operator, source, domain=ML)
        for name, value in attributes.items():
            if name.endswith("_tensor"):
                value = numpy_helper.from_array(value)
            if not isinstance(value, np.ndarray):
                self.nodes[-1].attribute.append(helper.make_attribute(name, value))
                continue
            # make_attribute would check the type of each of a million items.
            field = {"i": "ints", "f": "floats", "S": "strings"}[value.dtype.kind]
            attribute = self.nodes[-1].attribute.add(name=name, type=field.upper())
            getattr(attribute, field).extend(value.tolist())
        return result

    def cast(self, source: str, dtype: Any, output: str = "") -> str:
        return self.add("Cast", source, to=tensor_type(dtype), output=output)

    def constant(self, value: Any) -> str:
        name = f"{self.prefix}constant_{len(self.constants)}"
        array = np.asarray(value)
        array = array.astype(np.int64) if array.dtype.kind in "iu" else array
        self.constants.append(numpy_helper.from_array(array, name))
        return name


def tensor_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
