"""What the exports that run outside Python share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sapwood._data.schema import Column
from sapwood._data.schema.spelling import Spelling
from sapwood._model.model import Model

from ._nodes import model_of


def portable_model(estimator: Any, language: str) -> Model:
    model = model_of(estimator)
    if model.missing == "blend":
        raise ValueError(
            f"missing='blend' cannot be written in {language}, as a branch's share then depends on "
            "the leaves below it. Fit with missing='fractional', which grows the same trees."
        )
    return model


def input_names(model: Model, feature_names: Iterable[object] | None) -> list[str]:
    if feature_names is None:
        return model.schema.names
    names = [feature_names] if isinstance(feature_names, str) else list(map(str, feature_names))
    if len(names) != len(model.schema.columns):
        raise ValueError(
            f"feature_names must hold {len(model.schema.columns)} names, not {len(names)}."
        )
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"feature_names holds {name!r} {count} times.")
    return names


def tested_features(model: Model) -> list[int]:
    return [j for j in range(len(model.schema.columns)) if model.is_tested(j)]


def spelling_of(model: Model, feature: int) -> Spelling:
    """How the file spelt a column, if the model is from `sapwood fit`."""
    spelling = model.schema.spelling(feature)
    if spelling.has_bare_percent:
        raise ValueError(
            f"Column {model.schema.names[feature]!r} was read with --unit, so that 5 means 5%, "
            "and an export cannot convert that exactly. Fit on it as bare numbers, without --unit."
        )
    return spelling


def spellings(column: Column, language: str) -> list[list[Any]]:
    """The values that count as each category: all text, all whole numbers or all floats.

    A fraction matches both as a float32 and as the decimal that it stands for.
    """
    if column.holds_text:
        return [[category] for category in column.categories]
    if any(isinstance(category, str) for category in column.categories):
        raise ValueError(
            f"The categories of column {column.name!r} mix text and numbers, but a column in "
            f"{language} has one type. Fit on that column as text."
        )
    if all(isinstance(category, int) for category in column.categories):
        return [[int(category)] for category in column.categories]
    with np.errstate(over="ignore"):
        forms = [
            {x, float(np.float32(x)), float(str(np.float32(x)))}
            for x in map(float, column.categories)
        ]
    return [
        sorted(x for x in near if column.encode_cell(x) == code) for code, near in enumerate(forms)
    ]


def with_class_names(model: Model, class_names: Iterable[object] | None) -> Model:
    if class_names is None:
        return model
    names, classes = [str(name) for name in class_names], model.target.classes
    if len(classes) != 1 or len(set(names)) != len(names) or len(names) != len(classes[0]):
        raise ValueError("class_names must hold another name for each class of a single output.")
    return replace(model, target=replace(model.target, classes=(np.array(names, object),)))


def plain_labels(labels: NDArray[Any]) -> NDArray[Any]:
    """Class labels as booleans, int64 or float64 where they are such, and otherwise as text."""
    if labels.dtype.kind in "bf" or (labels.dtype.kind in "iu" and labels.max() < 2**63):
        return labels.astype({"b": np.bool_, "f": np.float64}.get(labels.dtype.kind, np.int64))
    return np.array([str(label) for label in labels], object)
