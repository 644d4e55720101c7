"""The fitted attributes that are stored beside the model, as plain data that is checked."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Bunch

from sapwood._data.sampling import Bags, Sampling
from sapwood._explain.quantiles import is_sound
from sapwood._model.format.container import require
from sapwood._model.format.values import Reader, Writer
from sapwood._model.model import Model


class Attribute(NamedTuple):
    #: Whether plain data from a file is something that the rest of the package can trust.
    fits: Callable[[Any, Model], bool]
    to_plain: Callable[[Any], Any] = lambda value: value
    from_plain: Callable[[Any], Any] = lambda value: value


def _bags_to_plain(bags: Bags) -> dict[str, Any]:
    sampling = bags.sampling
    return {
        "n_rows": int(sampling.n_rows),
        "n_draws": int(sampling.n_draws),
        "replace": sampling.replace,
        "strata": sampling.stratum + 1,  # from 0, so that it is stored in a byte
        "seeds": np.array(bags.seeds, np.uint64),
    }


def _bags_from_plain(plain: dict[str, Any]) -> Bags:
    sampling = Sampling(plain["n_rows"], plain["n_draws"], plain["replace"], plain["strata"] - 1)
    return Bags(sampling, tuple(plain["seeds"].tolist()))


def _bags_fit(plain: Any, model: Model) -> bool:
    """`draw_rows` needs rows in every stratum and, without replacement, enough of them."""
    n_rows, n_draws, replace = plain["n_rows"], plain["n_draws"], plain["replace"]
    strata, seeds = plain["strata"], plain["seeds"]
    if not (
        all(type(count) is int and 0 < count < 2**32 for count in (n_rows, n_draws))
        and type(replace) is bool
        and (seeds.dtype, seeds.shape) == (np.uint64, (len(model.trees),))
        and strata.dtype == np.int32
        and strata.shape in ((0,), (n_rows,))
        and ((strata >= 0) & (strata <= n_rows)).all()
    ):
        return False
    smallest = np.bincount(strata, minlength=2)[1:].min() if strata.size else n_rows
    return bool(smallest >= (1 if replace else n_draws))


_FLOAT = Attribute(lambda value, model: type(value) is float, float)
_FLOATS = Attribute(lambda value, model: isinstance(value, np.ndarray) and value.dtype == float)

# Any of these may also be None.
_ATTRIBUTES = {
    "ccp_alpha_": _FLOAT,
    "ccp_cv_": Attribute(lambda value, model: isinstance(value, Bunch)),
    "max_features_": Attribute(lambda value, model: type(value) is int, int),
    "oob_score_": _FLOAT,
    "oob_decision_function_": _FLOATS,
    "oob_prediction_": _FLOATS,
    "_bags": Attribute(_bags_fit, _bags_to_plain, _bags_from_plain),
    "_quantile_store": Attribute(lambda value, model: is_sound(model, value)),
}


def is_saved(name: str) -> bool:
    return name in _ATTRIBUTES


def write_attributes(estimator: Any, writer: Writer) -> dict[str, Any]:
    return {
        name: None if value is None else writer.encode(_ATTRIBUTES[name].to_plain(value))
        for name, value in vars(estimator).items()
        if is_saved(name)
    }


def read_attributes(document: dict[str, Any], reader: Reader, model: Model) -> dict[str, Any]:
    attributes = {}
    for name, value in document.items():
        require(is_saved(name), f"its attribute {name!r} is unknown")
        if (value := reader.decode(value)) is not None:
            require(_ATTRIBUTES[name].fits(value, model), f"its attribute {name!r} is wrong")
            value = _ATTRIBUTES[name].from_plain(value)
        attributes[name] = value
    return attributes
