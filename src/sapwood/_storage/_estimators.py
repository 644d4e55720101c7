"""A fitted estimator to and from a file's bytes or a pickle's state."""

from __future__ import annotations

import importlib
import inspect
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ._attributes import check_attribute, is_saved
from ._container import MAGIC, require, seal, unseal
from ._models import read_model, write_model
from ._values import Reader, UnstorableError, Writer

# The only classes that a file can name, with their modules. These import this package, so they
# are looked up late.
_MODULES = {
    "DecisionTreeClassifier": "tree",
    "DecisionTreeRegressor": "tree",
    "ID3Classifier": "tree",
    "C45Classifier": "tree",
    "RandomForestClassifier": "forest",
    "RandomForestRegressor": "forest",
    "ExtraTreesClassifier": "forest",
    "ExtraTreesRegressor": "forest",
}


def _named_class(name: str) -> Any:
    require(name in _MODULES, "it names no estimator of sapwood")
    return getattr(importlib.import_module(f"sapwood.{_MODULES[name]}"), name)


def _defaults(cls: Any) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(cls).parameters.items()}


def dumps(estimator: Any) -> bytes:
    """The model file of a fitted estimator. A subclass is saved as the class that it extends."""
    own = (c for c in type(estimator).__mro__ if c.__module__.startswith("sapwood."))
    cls = next(c for c in own if c.__name__ in _MODULES)
    writer = Writer()
    try:
        model = write_model(estimator._model, writer)
    except UnstorableError as error:
        raise ValueError(
            f"A model file cannot hold a class label that is {error}. Use text, numbers or dates "
            "as labels, or store the model with pickle."
        ) from None
    parameters = {
        name: _storable(name, getattr(estimator, name, default), default)
        for name, default in _defaults(cls).items()
    }
    attributes = {name: value for name, value in vars(estimator).items() if is_saved(name)}
    document = {
        "estimator": cls.__name__,
        "model": model,
        "parameters": {name: writer.encode(value) for name, value in parameters.items()},
        "attributes": {name: writer.encode(value) for name, value in attributes.items()},
    }
    return seal(document, writer.chunks)


def _storable(name: str, value: Any, default: Any) -> Any:
    if isinstance(value, range | set) or hasattr(value, "to_numpy"):
        value = np.asarray(list(value)).tolist()
    try:
        Writer().encode(value)
    except UnstorableError as error:
        warnings.warn(
            f"A model file cannot hold {error}, so {name} is saved as {default!r}. Predictions "
            "are the same. pickle keeps such parameters.",
            stacklevel=4,
        )
        return default
    return value


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file that `save` wrote, and return the fitted estimator.

    No code in the file is run. A file that is damaged, or from a newer format, raises ValueError.
    """
    with Path(path).open("rb") as file:
        is_model = file.peek(len(MAGIC)).startswith(MAGIC[:1])
        data = file.read() if is_model else b""
    return _read(data, repr(os.fspath(path)))


def restore(estimator: Any, data: bytes) -> None:
    """Fill an instance that `__new__` made from the bytes of a model file."""
    saved = _read(data, "The data")
    if not isinstance(estimator, type(saved)):
        raise ValueError(f"The data holds a {type(saved).__name__}, not this kind of estimator.")
    vars(estimator).update(vars(saved))


def _read(data: bytes, source: str) -> Any:
    with unseal(data, source) as (document, arrays):
        reader = Reader(arrays)
        cls = _named_class(document["estimator"])
        model = read_model(document["model"], reader)
        parameters, attributes = (
            {name: reader.decode(value) for name, value in document[part].items()}
            for part in ("parameters", "attributes")
        )
        require(not reader.unread, "it has bytes that belong to nothing")
        estimator = cls(**parameters)
        for name, value in attributes.items():
            check_attribute(name, value, model)
        vars(estimator).update(attributes, _model=model)
    return estimator


def to_state(estimator: Any) -> dict[str, Any]:
    """What pickle stores: the attributes as they are, with the model as the bytes of a file."""
    state = {name: value for name, value in vars(estimator).items() if name != "_cache"}
    if "_model" in state:
        writer = Writer(objects=[])
        document = {"model": write_model(state["_model"], writer)}
        state["_model"] = seal(document, writer.chunks), writer.objects
    return state


def from_state(estimator: Any, state: dict[str, Any]) -> None:
    """The inverse of `to_state`. A parameter that is newer than the pickle gets its default."""
    defaults = _defaults(type(estimator))
    state = {k: v for k, v in defaults.items() if v is not inspect.Parameter.empty} | state
    if "_model" in state:
        data, objects = state["_model"]
        with unseal(data, "The pickled model") as (document, arrays):
            state["_model"] = read_model(document["model"], Reader(arrays, objects))
    vars(estimator).update(state)
