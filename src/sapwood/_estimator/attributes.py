"""The fitted attributes that are stored beside the model, as plain data that is checked."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Bunch

from sapwood._data.sampling import LEAST_ODDS, Bags, Sampling
from sapwood._explain.quantiles import is_sound
from sapwood._fit import summary
from sapwood._model.format import reading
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
    plain = {
        "n_rows": int(sampling.n_rows),
        "n_draws": int(sampling.n_draws),
        "replace": sampling.replace,
        "strata": sampling.stratum + 1,  # from 0, so that it is stored in a byte
        "seeds": np.array(bags.seeds, np.uint64),
    }
    if sampling.group.size:
        plain["groups"] = sampling.group + 1
    if sampling.odds.size:
        plain["odds"], codes = np.unique(sampling.odds, return_inverse=True)
        plain["odds_codes"] = codes.astype(np.int32)
    if bags.digest is not None:
        plain["digest"] = bags.digest.to_bytes(8, "little")
    return plain


def _bags_from_plain(plain: dict[str, Any]) -> Bags:
    sampling = Sampling(plain["n_rows"], plain["n_draws"], plain["replace"], plain["strata"] - 1)
    if "groups" in plain:
        sampling = replace(sampling, group=plain["groups"] - 1)
    if "odds" in plain:
        sampling = replace(sampling, odds=plain["odds"][plain["odds_codes"]])
    digest = int.from_bytes(plain["digest"], "little") if "digest" in plain else None
    return Bags(sampling, tuple(plain["seeds"].tolist()), digest)


def _bags_fit(plain: Any, model: Model) -> bool:
    """A draw needs units in every stratum and, without replacement, enough of them."""
    n_rows, n_draws, replaces = plain["n_rows"], plain["n_draws"], plain["replace"]
    strata, seeds, digest = plain["strata"], plain["seeds"], plain.get("digest", bytes(8))
    if not (
        all(type(count) is int and 0 < count < 2**32 for count in (n_rows, n_draws))
        and type(replaces) is bool
        and (seeds.dtype, seeds.shape) == (np.uint64, (len(model.trees),))
        and (type(digest), len(digest)) == (bytes, 8)
        and ("groups" not in plain or _are_codes(plain["groups"], n_rows, n_rows))
    ):
        return False
    n_units = int(plain["groups"].max()) if "groups" in plain else n_rows
    if not _are_codes(strata, n_units if strata.size else 0, n_units):
        return False
    if "odds" in plain:
        odds, codes = plain["odds"], plain["odds_codes"]
        if (odds.dtype, odds.ndim) != (float, 1) or not _are_codes(codes, n_units, len(odds) - 1):
            return False
        drawable = odds[codes[strata > 0] if strata.size else codes]
        if not ((drawable >= LEAST_ODDS) & (drawable <= 1)).all():
            return False
    smallest = np.bincount(strata, minlength=2)[1:].min() if strata.size else n_units
    return bool(smallest >= (1 if replaces else n_draws))


def _are_codes(codes: Any, length: int, highest: int) -> bool:
    is_list = (codes.dtype, codes.shape) == (np.int32, (length,))
    return bool(is_list and ((codes >= 0) & (codes <= highest)).all())


_FLOAT = Attribute(lambda value, model: type(value) is float, float)
_FLOATS = Attribute(lambda value, model: isinstance(value, np.ndarray) and value.dtype == float)

# Any of these may also be None.
_ATTRIBUTES = {
    "ccp_alpha_": _FLOAT,
    "ccp_cv_": Attribute(lambda value, model: isinstance(value, Bunch)),
    "max_features_": Attribute(lambda value, model: type(value) is int, int),
    "rows_per_sample_": Attribute(lambda value, model: type(value) is int and value > 0, int),
    "oob_score_": _FLOAT,
    "oob_decision_function_": _FLOATS,
    "oob_prediction_": _FLOATS,
    "tuning_": Attribute(lambda value, model: isinstance(value, Bunch)),
    "_importances": Attribute(
        lambda value, model: (
            _FLOATS.fits(value, model) and value.shape == (len(model.schema.columns),)
        )
    ),
    "_bags": Attribute(_bags_fit, _bags_to_plain, _bags_from_plain),
    "_reading": Attribute(
        lambda plain, model: reading.fits(plain, len(model.schema.columns)),
        reading.write_reading,
        reading.read_reading,
    ),
    "_quantile_store": Attribute(lambda value, model: is_sound(model, value)),
    "_summary": Attribute(
        summary.is_sound, summary.Summary._asdict, lambda plain: summary.Summary(**plain)
    ),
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
