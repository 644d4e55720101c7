"""Every estimator parameter, with its default, its check and its documentation.

An estimator inherits the groups that apply to it, and may declare a parameter again to change the
default. The docstrings and docs/parameters.md are both made from these declarations.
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
        "The measure of impurity that a split should lower. 'friedman_mse' chooses the same "
        "splits as 'squared_error'.",
    )
    max_depth: int | None = parameter(
        None, [whole(1), NONE], "The greatest depth of a tree. None sets no limit."
    )
    min_samples_split: int | float = parameter(
        2,
        [whole(2), number("(0, 1]", "a share")],
        "The fewest rows that a node needs in order to be split, as a count or as a share of all "
        "rows.",
    )
    min_samples_leaf: int | float = parameter(
        1,
        [whole(1), number("(0, 1)", "a share")],
        "The fewest rows that a leaf may have, as a count or as a share of all rows. The empty "
        "branches of a multiway split are exempt. C4.5 requires it of only two branches, and "
        "counts weight instead of rows.",
    )
    min_weight_fraction_leaf: float = parameter(
        0.0,
        [number("[0, 0.5]")],
        "The smallest share of the total weight that a leaf may have. The empty branches of a "
        "multiway split are exempt.",
    )
    max_features: int | float | str | None = parameter(
        None,
        [whole(1), number("(0, 1]", "a share"), one_of("sqrt", "log2", None)],
        "How many features are drawn at random for each split. None uses all of them. Features "
        "that are constant in the node do not count.",
    )
    max_leaf_nodes: int | None = parameter(
        None,
        [whole(2), NONE],
        "The most leaves that a tree may have. The splits that gain most are made first.",
    )
    min_impurity_decrease: float = parameter(
        0.0,
        [SIZE],
        "A node is split only if the decrease in impurity, multiplied by the node's share of the "
        "total weight, is at least this.",
    )
    min_gain: float = parameter(
        0.0,
        [SIZE],
        "A node is split only if its impurity decreases by at least this much, whatever its size.",
    )
    categorical_features: ArrayLike | None = parameter(
        "from_dtype",
        [one_of("from_dtype", None), LIST],
        "Further columns to treat as categories, such as numeric codes, given as names, positions "
        "or a boolean mask. Text and category columns are always treated as categories.",
    )
    categorical_split: str = parameter(
        "subset",
        [one_of("subset", "multiway", "one_vs_rest")],
        "How a column of categories is split. 'subset' divides the categories into two sets, "
        "'multiway' gives each its own branch, and 'one_vs_rest' separates one from all the "
        "others.",
    )
    categorical_penalty: float | str = parameter(
        "auto",
        [SIZE, one_of("auto")],
        "Keeps columns with many categories from winning a split by chance. The gain that is "
        "expected by chance is multiplied by this and subtracted from the gain of a categorical "
        "split. 'auto' is 1 for subset splits when `ccp_alpha` is chosen on held-out rows, and 0 "
        "otherwise.",
    )
    missing: str = parameter(
        "learn",
        [one_of("learn", "fractional", "blend")],
        "Where a row with a missing value goes at a split. 'learn' sends it down the branch that "
        "scores best. 'fractional' sends it down every branch, in proportion to the branches' "
        "weights. 'blend' trains like 'fractional', but mixes the branches' class counts when it "
        "predicts.",
    )
    monotonic_cst: ArrayLike | None = parameter(
        None,
        [LIST, DICT, NONE],
        "Monotonic constraints, as a list with an item for each feature or as a dict by name. 1 "
        "means that the prediction may only rise with the feature, -1 that it may only fall, and "
        "0 leaves it free. With two classes, the constraint is on the probability of the second.",
    )
    pruning: str | None = parameter(
        None,
        [one_of(None, *RULES)],
        "The method by which each tree is pruned after it is grown, and before `ccp_alpha` is "
        "applied. 'pre' and 'reduced_error' use validation rows, 'pessimistic' is the method of "
        "C4.5, and 'merge' joins similar leaves.",
    )
    validation_fraction: float = parameter(
        1 / 3,
        [number("(0, 1)")],
        "The share of the rows that is held out for pruning='pre' and 'reduced_error', unless "
        "`fit` is given `X_val` and `y_val`.",
    )
    merge_threshold: float = parameter(
        0.1,
        [SIZE],
        "With pruning='merge', sibling leaves are joined if that raises their impurity by less "
        "than this.",
    )
    n_jobs: int | None = parameter(
        None,
        [Form("an integer but 0", lambda value: isinstance(value, Integral) and value != 0), NONE],
        "The number of threads, as in joblib: -1 uses all cores. It never changes the result.",
    )
    verbose: int = parameter(0, [whole(0), FLAG], "Whether `fit` shows a progress bar.")
    random_state: int | np.random.RandomState | None = parameter(
        None,
        [whole(0, 2**32 - 1), SEED, NONE],
        "The seed of every random choice. Give an integer to get the same model each time.",
    )


@with_parameters
class ClassParameters:
    """The parameters of classifiers."""

    criterion: str = parameter(
        "gini",
        [one_of(*criterion_names(classifies=True))],
        "The measure of impurity that a split should lower. 'log_loss' is the same as 'entropy'. "
        "'gain_ratio' is the rule of C4.5: among the features with at least average information "
        "gain, it takes the one with the highest ratio of gain to split information.",
    )
    class_weight: Mapping[Any, float] | list[Mapping[Any, float]] | str | None = parameter(
        None,
        [DICT, LIST, one_of("balanced", "balanced_subsample", None)],
        "A dict with a weight for each class, or a list of such dicts for several outputs. "
        "'balanced' gives every class the same total weight, and 'balanced_subsample' does so "
        "within the rows that each tree drew.",
    )
    ccp_metric: str = parameter(
        "brier",
        [one_of(*CLASS_LOSSES)],
        "The score by which `ccp_alpha` is chosen on held-out rows: the Brier score of the "
        "probabilities, or the accuracy of the labels. Accuracy tends to prune away the splits "
        "that find a rare class.",
    )
    confidence: float = parameter(
        0.25,
        [number("(0, 0.5]")],
        "The confidence factor of pruning='pessimistic'. A lower value prunes more.",
    )
    subtree_raising: bool = parameter(
        True, [FLAG], "Whether pruning='pessimistic' may replace a node by its largest branch."
    )


@with_parameters
class TreeParameters:
    """The parameters of single trees."""

    splitter: str = parameter(
        "best",
        [one_of("best", "random")],
        "'best' tries every threshold of a feature, and 'random' tries one that is drawn at "
        "random.",
    )
    ccp_alpha: float | str = parameter(
        0.0,
        [number("[0, inf]"), one_of("cv", "1se")],
        "The cost of each leaf in cost-complexity pruning: a higher value prunes more. 'cv' "
        "chooses it by cross-validation, and '1se' takes the highest value that scores within one "
        "standard error of the best.",
    )


@with_parameters
class C45Parameters:
    """The steps of C4.5 release 8 that the textbook algorithm lacks."""

    mdl_correction: bool = parameter(
        True,
        [FLAG],
        "Whether the gain of a numeric split is reduced by the bits that it takes to name its "
        "threshold, and very small branches of such a split are ruled out.",
    )
    collapse: bool = parameter(
        True,
        [FLAG],
        "Whether a subtree that makes no fewer training errors than a leaf is replaced by that "
        "leaf.",
    )
    release_8: bool = parameter(
        True,
        [FLAG],
        "Whether to follow the details of Quinlan's program: sizes count weight instead of rows, "
        "a gain within 0.001 of the average counts as reaching it, and columns with very many "
        "categories are left out of that average.",
    )


@with_parameters
class ForestParameters:
    """The parameters of forests."""

    n_estimators: int = parameter(100, [whole(1)], "The number of trees.", kw_only=False)
    bootstrap: bool | str = parameter(
        True,
        [FLAG, one_of("balanced")],
        "Whether each tree draws its rows with replacement. With 'balanced', it draws as many "
        "rows from every class as the smallest class has.",
    )
    max_samples: int | float | None = parameter(
        None,
        [whole(1), number("(0, inf)", "a share"), NONE],
        "How many rows each tree draws, as a count or as a share of all rows. With "
        "bootstrap=False they are drawn without replacement. With bootstrap='balanced' it can "
        "only lower the number.",
    )
    oob_score: bool | str | Callable[..., float] = parameter(
        False,
        [FLAG, Form("a function", callable), SCORER],
        "Whether to predict each training row with the trees that did not draw it, and keep the "
        "score as `oob_score_`. True gives accuracy or R². You can also pass a scorer, its name, "
        "or a function `metric(y, pred)`, which gets probabilities if it calls its second "
        "argument y_score or y_proba.",
    )
    ccp_alpha: float | str = parameter(
        0.0,
        [number("[0, inf]"), one_of("oob")],
        "The cost of each leaf in cost-complexity pruning: a higher value prunes more. 'oob' "
        "chooses the value with the lowest out-of-bag loss.",
    )
    warm_start: bool = parameter(
        False,
        [FLAG],
        "Whether `fit` keeps the trees of the last fit and adds to them, up to `n_estimators`.",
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
        False,
        [FLAG],
        "Whether to prepare for `predict_quantiles`. The training targets are then kept in the "
        "model and in its file.",
    )


AUTO = one_of("auto")


@with_parameters
class TuningParameters:
    """The parameters of tuned forests."""

    effort: float = parameter(
        1.0,
        [number("(0, 100]")],
        "Trades time for accuracy. The time to fit, the time to predict and the size of the model "
        "all grow with it.",
    )
    n_estimators: int | str = parameter(
        "auto",
        [whole(1), AUTO],
        "The number of trees to keep, counting both bagged and boosted ones. 'auto' chooses it "
        "within the limits that `effort` sets.",
    )
    splitter: str = parameter(
        "auto",
        [one_of("best", "random"), AUTO],
        "'best' tries every threshold of a feature, 'random' tries one that is drawn at random, "
        "and 'auto' tunes the choice.",
    )
    max_features: int | float | str | None = parameter(
        "auto",
        [*GrowthParameters._parameters["max_features"].forms, AUTO],
        "How many features are drawn at random for each split. 'auto' tunes it.",
    )
    min_samples_leaf: Any = parameter(
        "auto",
        [*GrowthParameters._parameters["min_samples_leaf"].forms, AUTO],
        "The fewest rows that a leaf may have. 'auto' tunes it.",
    )
