"""Every estimator parameter, with its default, its check and its documentation.

An estimator inherits the groups that apply to it, and may declare a parameter again to change the
default.
"""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import field, make_dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer_names

from sapwood._data.criteria import CLASS_LOSSES, criterion_names
from sapwood._fit.pruning import RULES

Class = TypeVar("Class", bound=type)


class Form(NamedTuple):
    """One kind of value that a parameter takes."""

    words: str
    fits: Callable[[Any], bool]


def one_of(*choices: str | None) -> Form:
    return Form(
        ", ".join(map(repr, choices)),
        lambda value: isinstance(value, str | None) and value in choices,
    )


def whole(lowest: int, highest: float = np.inf) -> Form:
    words = f"an integer from {lowest}" + (f" to {highest}" if highest < np.inf else "")
    return Form(
        words, lambda value: isinstance(value, Integral) and lowest <= int(value) <= highest
    )


def number(interval: str, words: str = "a number") -> Form:
    """`interval` is as in mathematics, such as "(0, 1]"."""
    low, high = map(float, interval[1:-1].split(","))

    def fits(value: Any) -> bool:
        if not isinstance(value, Real) or (words == "a share" and isinstance(value, Integral)):
            return False
        ends = [low] * (interval[0] == "[") + [high] * (interval[-1] == "]")
        return low < float(value) < high or float(value) in ends

    return Form(f"{words} in {interval}", fits)


NONE = one_of(None)
FLAG = Form("True, False", lambda value: isinstance(value, Integral | np.bool_) and value in (0, 1))
SIZE = number("[0, inf)")
LIST = Form("a list", lambda value: np.iterable(value) and not isinstance(value, str | Mapping))
DICT = Form("a dict", lambda value: isinstance(value, Mapping))
SCORER = Form(
    "a scorer's name such as 'roc_auc'",
    lambda value: isinstance(value, str) and value in get_scorer_names(),
)
SEED = Form("a RandomState", lambda value: isinstance(value, np.random.RandomState))


class Parameter(NamedTuple):
    default: Any
    forms: list[Form]
    doc: str
    kw_only: bool

    @property
    def words(self) -> str:
        return ", ".join(form.words for form in self.forms)


def parameter(default: Any, forms: list[Form], doc: str, *, kw_only: bool = True) -> Any:
    return Parameter(default, forms, doc, kw_only)


def check_parameters(estimator: Any) -> None:
    for name, declared in estimator._parameters.items():
        value = getattr(estimator, name)
        if value is not declared.default and not any(form.fits(value) for form in declared.forms):
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} must be one of: "
                f"{declared.words}. Got {value!r}."
            )


def _inherit(cls: type) -> dict[str, Parameter]:
    """Each parameter as the nearest class declares it, with positional ones first."""
    found: dict[str, Parameter] = {}
    for base in reversed(cls.__mro__):
        for name, value in vars(base).get("_declared", {}).items():
            is_new = isinstance(value, Parameter)
            found[name] = value if is_new else found[name]._replace(default=value)
    for name in getattr(cls, "_fixed", ()):  # These stay as attributes, at their defaults.
        del found[name]
    return dict(sorted(found.items(), key=lambda item: item[1].kw_only))


@dataclass_transform(kw_only_default=True, eq_default=False)
def with_parameters(cls: Class) -> Class:
    """Give a class the `__init__` of its parameters, and list them in its docstring.

    The class must not become a dataclass itself. Dask, for one, hashes a dataclass by its fields,
    and would take two fitted models with equal parameters for the same.
    """
    made: Any = cls
    own = [name for name in inspect.get_annotations(cls) if not name.startswith("_")]
    made._declared = {name: vars(cls)[name] for name in own}
    made._parameters = _inherit(cls)
    fields, lines = [], [inspect.cleandoc(cls.__doc__ or ""), "", "Parameters", "----------"]
    for name, declared in made._parameters.items():
        setattr(cls, name, declared.default)
        fields.append((name, Any, field(default=declared.default, kw_only=declared.kw_only)))
        lines.append(f"{name} : {declared.words}, default={declared.default!r}")
        lines.append(textwrap.indent(textwrap.fill(declared.doc, 84), "    "))
    made.__init__ = vars(make_dataclass(cls.__name__, fields, repr=False, eq=False))["__init__"]
    cls.__doc__ = "\n".join(lines)
    return cls


@with_parameters
class GrowthParameters(BaseEstimator):
    """The parameters of all estimators."""

    criterion: str = parameter(
        "squared_error",
        [one_of(*criterion_names(classifies=False))],
        "What a split lowers. 'friedman_mse' chooses the same splits as 'squared_error'.",
    )
    max_depth: int | None = parameter(None, [whole(1), NONE], "The most tests on a path.")
    min_samples_split: int | float = parameter(
        2,
        [whole(2), number("(0, 1]", "a share")],
        "The fewest rows in a node that is split, as a count or a share of all rows.",
    )
    min_samples_leaf: int | float = parameter(
        1,
        [whole(1), number("(0, 1)", "a share")],
        "The fewest rows in a branch that has any. C4.5 asks it of two branches, by weight.",
    )
    min_weight_fraction_leaf: float = parameter(
        0.0, [number("[0, 0.5]")], "The least share of all weight in a branch that has any."
    )
    max_features: int | float | str | None = parameter(
        None,
        [whole(1), number("(0, 1]", "a share"), one_of("sqrt", "log2", None)],
        "How many features are drawn for each split. Those constant in the node do not count.",
    )
    max_leaf_nodes: int | None = parameter(
        None, [whole(2), NONE], "Grow the best split first, up to this many leaves."
    )
    min_impurity_decrease: float = parameter(
        0.0, [SIZE], "The least fall in impurity, times the node's share of all weight."
    )
    min_gain: float = parameter(0.0, [SIZE], "The least fall in impurity within the node.")
    categorical_features: ArrayLike | None = parameter(
        "from_dtype",
        [one_of("from_dtype", None), LIST],
        "The names, positions or mask of columns to read as categories. Text and category "
        "columns always are.",
    )
    categorical_split: str = parameter(
        "subset",
        [one_of("subset", "multiway", "one_vs_rest")],
        "Split a column's categories into two sets, into a branch each, or into one and the rest.",
    )
    categorical_penalty: float | str = parameter(
        "auto",
        [SIZE, one_of("auto")],
        "When features compete, take this many times the gain expected by chance from a "
        "categorical split, so that columns of many categories do not win by noise. 'auto' is 1 "
        "for subset splits whose ccp_alpha is chosen on held-out rows, and otherwise 0.",
    )
    missing: str = parameter(
        "learn",
        [one_of("learn", "fractional", "blend")],
        "'learn' sends missing values down the branch that scores best. 'fractional' sends them "
        "down all, by the branches' weights. 'blend' trains so too, and predicts by the branches' "
        "counts.",
    )
    monotonic_cst: ArrayLike | None = parameter(
        None,
        [LIST, DICT, NONE],
        "For each feature, or by name: 1 if the prediction may only rise with it, -1 if it may "
        "only fall, else 0. For two classes, the prediction is the second's probability.",
    )
    pruning: str | None = parameter(
        None,
        [one_of(None, *RULES)],
        "How each grown tree is cut back, before `ccp_alpha` acts.",
    )
    validation_fraction: float = parameter(
        1 / 3,
        [number("(0, 1)")],
        "The share of rows held out for 'pre' and 'reduced_error' if `fit` gets no `X_val`.",
    )
    merge_threshold: float = parameter(
        0.1, [SIZE], "'merge' joins sibling leaves if their impurity rises by less than this."
    )
    n_jobs: int | None = parameter(
        None,
        [Form("an integer but 0", lambda value: isinstance(value, Integral) and value != 0), NONE],
        "How many threads to use, as in joblib; -1 for all cores. It never changes the result.",
    )
    verbose: int = parameter(0, [whole(0), FLAG], "Whether `fit` shows a progress bar.")
    random_state: int | np.random.RandomState | None = parameter(
        None, [whole(0, 2**32 - 1), SEED, NONE], "Fixes every random draw."
    )


@with_parameters
class ClassParameters:
    """The parameters of classifiers."""

    criterion: str = parameter(
        "gini",
        [one_of(*criterion_names(classifies=True))],
        "What a split lowers. 'log_loss' is 'entropy'. 'gain_ratio' takes, of the features with "
        "at least average gain in entropy, that with the best ratio to the split's own entropy.",
    )
    class_weight: Mapping[Any, float] | list[Mapping[Any, float]] | str | None = parameter(
        None,
        [DICT, LIST, one_of("balanced", "balanced_subsample", None)],
        "Weights by class, or a list of those by output. 'balanced' gives all classes one total "
        "weight; 'balanced_subsample' does so within each tree's rows.",
    )
    ccp_metric: str = parameter(
        "brier",
        [one_of(*CLASS_LOSSES)],
        "What `ccp_alpha` is chosen by on held-out rows: the Brier score of the probabilities, or "
        "the accuracy of the labels, which sees nothing in a leaf where a rare class is likelier.",
    )
    confidence: float = parameter(
        0.25, [number("(0, 0.5]")], "The level of 'pessimistic' pruning. Lower prunes more."
    )
    subtree_raising: bool = parameter(
        True, [FLAG], "Whether 'pessimistic' pruning may put a node's largest branch in its place."
    )


@with_parameters
class TreeParameters:
    """The parameters of single trees."""

    splitter: str = parameter(
        "best", [one_of("best", "random")], "Try every cut of a feature, or one at random."
    )
    ccp_alpha: float | str = parameter(
        0.0,
        [number("[0, inf]"), one_of("cv", "1se")],
        "The price of a leaf in cost-complexity pruning. 'cv' takes the best in cross-validation, "
        "and '1se' the highest within a standard error of that.",
    )


@with_parameters
class C45Parameters:
    """The steps of C4.5 release 8 that the textbook algorithm lacks."""

    mdl_correction: bool = parameter(
        True,
        [FLAG],
        "Charge a numeric cut the bits that it takes to name it, and keep it off the extremes.",
    )
    collapse: bool = parameter(
        True, [FLAG], "Make a leaf of each subtree that saves no training errors."
    )
    release_8: bool = parameter(
        True,
        [FLAG],
        "Keep the program's fine print: sizes count weight, gains within 0.001 of the average "
        "reach it, and columns of very many categories are left out of that average.",
    )


@with_parameters
class ForestParameters:
    """The parameters of forests."""

    n_estimators: int = parameter(100, [whole(1)], "The number of trees.", kw_only=False)
    bootstrap: bool | str = parameter(
        True,
        [FLAG, one_of("balanced")],
        "Whether each tree's rows are drawn with replacement. 'balanced' draws from every class "
        "as many as the smallest has.",
    )
    max_samples: int | float | None = parameter(
        None,
        [whole(1), number("(0, inf)", "a share"), NONE],
        "How many rows each tree draws, as a count or a share. With bootstrap=False they are "
        "drawn without replacement. With 'balanced' it can only lower the number.",
    )
    oob_score: bool | str | Callable[..., float] = parameter(
        False,
        [FLAG, Form("a function", callable), SCORER],
        "Score each row with the trees that did not draw it: by `score`, by a scorer, or by "
        "`metric(y, pred)`. A metric that calls `pred` y_score or y_proba gets probabilities.",
    )
    ccp_alpha: float | str = parameter(
        0.0,
        [number("[0, inf]"), one_of("oob")],
        "The price of a leaf in cost-complexity pruning. 'oob' takes the best out of bag.",
    )
    warm_start: bool = parameter(
        False, [FLAG], "Whether `fit` keeps the trees that it has, and adds to them."
    )


@with_parameters
class ClusterParameters:
    """The parameters of all forests, tuned or not, for tables that are Dask collections."""

    rows_per_sample: int | str = parameter(
        "auto",
        [whole(1), one_of("auto")],
        "For a Dask collection: the most rows that a tree grows on. A longer table is dealt into "
        "random samples. 'auto' takes as many as fit in a worker. Other tables ignore it.",
    )


@with_parameters
class QuantileParameters:
    """The parameters of regression forests."""

    quantiles: bool = parameter(
        False, [FLAG], "Keep the training targets, and calibrate `predict_quantiles` out of bag."
    )


AUTO = one_of("auto")


@with_parameters
class TuningParameters:
    """The parameters of tuned forests."""

    effort: float = parameter(
        1.0,
        [number("(0, 100]")],
        "Trades time for accuracy. The time to fit and to predict, and the model's size, all go "
        "about by it.",
    )
    n_estimators: int | str = parameter(
        "auto", [whole(1), AUTO], "The number of trees that are kept, bagged and boosted together."
    )
    splitter: str = parameter(
        "auto",
        [one_of("best", "random"), AUTO],
        "Try every cut of a feature, or one at random. 'auto' tunes it.",
    )
    max_features: int | float | str | None = parameter(
        "auto",
        [*GrowthParameters._parameters["max_features"].forms, AUTO],
        "How many features are drawn for each split. 'auto' tunes it.",
    )
    min_samples_leaf: Any = parameter(
        "auto",
        [*GrowthParameters._parameters["min_samples_leaf"].forms, AUTO],
        "The fewest rows in a leaf. 'auto' tunes it.",
    )
