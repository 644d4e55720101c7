"""A fitted estimator to and from a file's bytes or a pickle's state."""

from __future__ import annotations

import inspect
import os
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from sklearn.base import is_classifier

from sapwood._model.format.container import read_file, require, seal, unseal
from sapwood._model.format.models import read_model, write_model
from sapwood._model.format.values import Reader, UnstorableError, Writer
from sapwood._util.warn import warn

from .attributes import is_saved, read_attributes, write_attributes
from .parameters import check_parameters

Class = TypeVar("Class", bound=type)

#: The only classes that a file can name.
_CLASSES: dict[str, Any] = {}
#: Bytes are read back before they are handed out, so that what is saved always loads.
_UNSAVED = "Nothing was saved, as the model in memory"


def storable(cls: Class) -> Class:
    """Let model files name this estimator."""
    _CLASSES[cls.__name__] = cls
    return cls


def _defaults(cls: Any) -> dict[str, Any]:
    return {name: p.default for name, p in inspect.signature(cls).parameters.items()}


def dumps(estimator: Any) -> bytes:
    """The model file of a fitted estimator. A subclass is saved as the class that it extends."""
    cls = next(c for c in type(estimator).__mro__ if c in _CLASSES.values())
    writer = Writer()
    try:
        fit = _write_fit(estimator, writer)
    except UnstorableError as error:
        raise ValueError(
            f"A model file cannot hold a class label that is {error}. Use text, numbers or dates "
            "as labels, or store the model with pickle."
        ) from None
    parameters = {}
    for name, default in _defaults(cls).items():
        parameters[name] = _plain_or_default(name, getattr(estimator, name, default), default)
    check_parameters(cls(**parameters))
    encoded = {name: writer.encode(value) for name, value in parameters.items()}
    data = seal({"estimator": cls.__name__, **fit, "parameters": encoded}, writer.chunks)
    _loads(data, _UNSAVED)
    return data


def _write_fit(estimator: Any, writer: Writer) -> dict[str, Any]:
    model = write_model(estimator._model, writer)
    return {"model": model, "attributes": write_attributes(estimator, writer)}


def _read_fit(document: dict[str, Any], reader: Reader) -> dict[str, Any]:
    model = read_model(document["model"], reader)
    attributes = read_attributes(document["attributes"], reader, model)
    if reading := attributes.get("_reading"):
        model = replace(model, schema=replace(model.schema, spellings=reading.spellings))
    return {"_model": model} | attributes


def _plain_or_default(name: str, value: Any, default: Any) -> Any:
    if isinstance(value, range | set) or hasattr(value, "to_numpy"):
        value = np.asarray(list(value)).tolist()
    try:
        Writer().encode(value)
    except UnstorableError as error:
        warn(
            f"A model file cannot hold {error}, so {name} is saved as {default!r}. Predictions "
            "are the same. pickle keeps such parameters."
        )
        return default
    return value


def load(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator in a model file, if it is of a class that is `storable`."""
    return _loads(read_file(path), repr(os.fspath(path)))


def _loads(data: bytes, source: str) -> Any:
    with unseal(data, source) as (document, arrays):
        reader = Reader(arrays)
        require(document["estimator"] in _CLASSES, "it names no estimator of sapwood")
        cls = _CLASSES[document["estimator"]]
        fit = _read_fit(document, reader)
        estimator = cls(**{name: reader.decode(v) for name, v in document["parameters"].items()})
        require(not reader.unread, "it has bytes that belong to nothing")
        check_parameters(estimator)
        model = fit["_model"]
        suits = is_classifier(estimator) == bool(model.target.classes) and (
            len(model.trees) == 1 or hasattr(estimator, "n_estimators")
        )
        require(suits, f"its trees are not those of a {cls.__name__}")
        vars(estimator).update(fit)
    return estimator


def to_state(estimator: Any) -> dict[str, Any]:
    """What pickle stores: what `fit` made as versioned bytes, and other attributes as they are."""
    state = {name: value for name, value in vars(estimator).items() if name != "_cache"}
    if "_model" not in state:
        return state
    writer = Writer(objects=[])
    data = seal(_write_fit(estimator, writer), writer.chunks)
    _unpickle_fit(data, writer.objects, _UNSAVED)
    state["_model"] = data, writer.objects
    return {name: value for name, value in state.items() if not is_saved(name)}


def from_state(estimator: Any, state: dict[str, Any]) -> None:
    """The inverse of `to_state`. A parameter that is newer than the pickle gets its default."""
    defaults = _defaults(type(estimator))
    state = {k: v for k, v in defaults.items() if v is not inspect.Parameter.empty} | state
    if "_model" in state:
        data, objects = state["_model"]
        state |= _unpickle_fit(data, objects, "The pickled model")
    vars(estimator).update(state)


def _unpickle_fit(data: bytes, objects: Any, source: str) -> dict[str, Any]:
    with unseal(data, source) as (document, arrays):
        return _read_fit(document, Reader(arrays, objects))
