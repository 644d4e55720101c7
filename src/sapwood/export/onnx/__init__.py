"""A tree or a forest as an ONNX model. The onnx package is imported on first use."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onnx import ModelProto


def export_onnx(
    model: Any,
    *,
    feature_names: Iterable[object] | None = None,
    class_names: Iterable[object] | None = None,
    time_unit: str = "us",
) -> ModelProto:
    """Convert a fitted tree or forest to an ONNX model, which predicts as it does, in float64.

    The outputs are `prediction` and, for a classifier, `probabilities`. A model that was trained on
    named columns has an input of shape (rows, 1) for each that it tests. One that was trained on an
    array has the one input `X`. Each input's `doc_string` says what it takes:

    - numbers and booleans are float64, with NaN for a missing value;
    - text is strings, and any that is no category counts as missing;
    - times and very large integers are int64, with the least int64 for a missing value, as in NaT.

    Parameters
    ----------
    model : fitted tree or forest
    feature_names : sequence of str, optional
        Names for the inputs, in the order of the model's columns.
    class_names : sequence of str, optional
        What `prediction` calls the classes, in the order of `classes_`.
    time_unit : "s", "ms", "us" or "ns"
        What the integers of a time count: since 1970 in UTC, since midnight, or as a duration.
    """
    if not find_spec("onnx"):
        raise ImportError("export_onnx needs onnx: pip install 'sapwood[onnx]'.")
    from ._model import convert

    return convert(model, feature_names, class_names, time_unit)


class Skl2onnxHooks:
    """skl2onnx asks a model that it does not know for these, so users need register nothing."""

    def onnx_parser(self) -> Any:
        from . import _skl2onnx

        _skl2onnx.register(type(self))
        return partial(_skl2onnx.declare_outputs, self)

    def onnx_shape_calculator(self) -> Any:
        from ._skl2onnx import set_shapes

        return set_shapes

    def onnx_converter(self) -> Any:
        from ._skl2onnx import convert

        return convert
