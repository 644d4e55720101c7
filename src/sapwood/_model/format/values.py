"""Python values as JSON that keeps their types. Arrays go beside it, as bytes.

What JSON has no type for becomes an object with one key, which names the type.
"""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .container import require

_DTYPE = re.compile(r"[<|](b1|[iu][1248]|f[248]|[US][1-9]\d{0,7}|[Mm]8\[\w{1,8}\])", re.ASCII)

# Each tag's type, and how a value goes to JSON and back. A subclass comes before its base.
_SCALARS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
    "timedelta": (
        dt.timedelta,
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: dt.timedelta(*parts),
    ),
}


def _bunch() -> Any:
    """Imported late, so that reading a model does not wait for scikit-learn."""
    from sklearn.utils import Bunch

    return Bunch


class UnstorableError(TypeError):
    """A value that only a pickle can hold."""


class Writer:
    """Encodes values, and collects their arrays' bytes in `chunks`.

    Values of other types go to `objects`, for pickle to store, if that is given.
    """

    def __init__(self, objects: list[Any] | None = None) -> None:
        self.chunks: list[bytes] = []
        self.objects = objects

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self.encode(item) for item in value]
        if kind is tuple:
            return {"tuple": self.encode(list(value))}
        if kind is dict or (isinstance(value, dict) and kind is _bunch()):
            pairs = [self.encode(list(pair)) for pair in value.items()]
            return {"dict" if kind is dict else "bunch": pairs}
        if isinstance(value, np.ndarray | np.generic):
            if _DTYPE.fullmatch(np.asarray(value).dtype.str.replace(">", "<")):
                tag = "array" if isinstance(value, np.ndarray) else "scalar"
                return {tag: self._array(np.asarray(value))}
            if value.ndim == 1 and value.dtype.kind in "OT":
                tag = "objects" if value.dtype.kind == "O" else "strings"
                return {tag: self.encode(value.tolist())}
        for tag, (base, write, _) in _SCALARS.items():
            if kind is base:
                return {tag: write(value)}
        if self.objects is None:
            raise UnstorableError(f"a value of type {kind.__name__}")
        self.objects.append(value)
        return {"pickled": len(self.objects) - 1}

    def _array(self, array: NDArray[Any]) -> list[Any]:
        array = array.astype(array.dtype.newbyteorder("<"), copy=False)
        stored = _narrowed(array)
        self.chunks.append(stored.tobytes())
        return [array.dtype.str, stored.dtype.str, list(array.shape)]


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    """The array in the smallest type from which the same bits come back."""
    if array.dtype.kind not in "iuf" or not array.size:
        return array
    bits = f"u{array.itemsize}"
    top = array.max()
    types = [np.min_scalar_type(int(top))] if 0 <= float(top) < 2**32 else []
    if array.dtype.kind == "f":
        types.append(np.dtype("<f4"))
    for dtype in types:
        if dtype.itemsize >= array.itemsize:
            break
        # A few items are enough to turn most types down.
        for part in (array.ravel()[:64], array):
            with np.errstate(all="ignore"):
                narrow = part.astype(dtype)
            if (narrow.astype(array.dtype).view(bits) != part.view(bits)).any():
                break
        else:
            return narrow
    return array


class Reader:
    """Decodes values in the order that they were written.

    Each byte of `data` is read once, so memory follows the size of the file.
    """

    def __init__(self, data: memoryview, objects: Sequence[Any] = ()) -> None:
        self.unread = data
        self.objects = objects

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        require(len(value) == 1, "a value has no single type")
        ((tag, content),) = value.items()
        match tag:
            case "array":
                return self._array(*content)
            case "scalar":
                return self._array(*content).reshape(())[()]
            case "tuple":
                return tuple(self.decode(content))
            case "dict":
                return dict(self.decode(content))
            case "bunch":
                return _bunch()(**dict(self.decode(content)))
            case "objects":
                return np.fromiter(self.decode(content), object)
            case "strings":
                return np.array([str(item) for item in content], np.dtypes.StringDType())
            case "pickled":
                return self.objects[content]
        return _SCALARS[tag][2](content)

    def _array(self, held: str, stored: str, shape: list[int]) -> NDArray[Any]:
        require(_DTYPE.fullmatch(held) and _DTYPE.fullmatch(stored), "an array has an unknown type")
        dtype, stored_dtype = np.dtype(held), np.dtype(stored)
        widens = dtype.kind in "iuf" and stored_dtype.kind in "u" + dtype.kind
        require(held == stored or widens, "an array is stored as a type that does not fit it")
        sound = len(shape) <= 8 and all(type(n) is int and n >= 0 for n in shape)
        require(sound, "an array has a wrong shape")
        size = math.prod(shape) * stored_dtype.itemsize
        require(size <= len(self.unread), "an array is longer than the file")
        raw, self.unread = self.unread[:size], self.unread[size:]
        if dtype.kind == "U":
            require(np.frombuffer(raw, "<u4").max(initial=0) <= 0x10FFFF, "a label is not text")
        array = np.frombuffer(raw, np.uint8 if dtype.kind == "b" else stored_dtype)
        with np.errstate(all="ignore"):
            return array.reshape(shape).astype(dtype)
