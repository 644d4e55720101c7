"""docs/parameters.md, made from the declarations in sapwood/_estimator/parameters.py."""

import re
import textwrap
from collections import defaultdict

from sklearn.base import is_classifier

import sapwood as sw

ESTIMATORS = [
    getattr(sw, name) for name in sw.__all__ if name.endswith(("Classifier", "Regressor"))
]

INTRODUCTION = """\
# Parameters

<!-- Generated from src/sapwood/_estimator/parameters.py. tests/project/test_docs.py says how. -->

These are the parameters of all the [estimators](api.md#estimators), in alphabetical order. In
Python, `help(sw.RandomForestClassifier)` lists those of one estimator. On the command line, set any
of them with `--set NAME=VALUE`.

Here *forests* are the random forests and extra trees, and *tuned forests* are named separately.
A *share* must be written as a float: `1.0` means all, and `1` means one.
"""


def _families():
    """The sets of estimators that have a name, the largest first."""
    tuned = {cls for cls in ESTIMATORS if cls.__name__.startswith("Tuned")}
    trees = {cls for cls in ESTIMATORS if hasattr(cls, "prune")}
    classifiers = {cls for cls in ESTIMATORS if is_classifier(cls())}
    kinds = {"single trees": trees, "forests": {*ESTIMATORS} - trees - tuned}
    families = {"all estimators": {*ESTIMATORS}, "all classifiers": classifiers} | kinds
    for name, members in kinds.items():
        families[f"classification {name.removeprefix('single ')}"] = members & classifiers
        families[f"regression {name.removeprefix('single ')}"] = members - classifiers
    return families | {"tuned forests": tuned}


def _in_words(estimators):
    left, names = set(estimators), []
    for name, members in _families().items():
        if members <= left:
            names.append(name)
            left -= members
    *others, last = names + sorted(f"`{cls.__name__}`" for cls in left)
    return f"{', '.join(others)} and {last}" if others else last


def _as_code(text):
    """Mark the Python values in a docstring's words."""
    value = r"(\w+=)?('\w+'(?!\w)|\b(None|True|False)\b)"
    return re.sub(value, lambda found: f"`{found[0]}`".replace("'", '"'), text)


def _default(value):
    return f"`{value:.3g}`" if value == 1 / 3 else f"`{value!r}`".replace("'", '"')


def _meaning(doc, values, estimators, name):
    by_default = defaultdict(list)
    for cls in estimators:
        by_default[_default(cls._parameters[name].default)].append(cls)
    usual, *others = sorted(by_default, key=lambda value: -len(_in_words(by_default[value])))
    defaults = [usual, *(f"{value} for {_in_words(by_default[value])}" for value in others)]
    lines = [
        f"**For {_in_words(estimators)}.** {_as_code(doc)}",
        "",
        f"- Values: {_as_code(values)}.",
        f"- Default: {'; '.join(defaults)}.",
    ]
    return "\n".join(
        textwrap.fill(line, 105, subsequent_indent="  " * line.startswith("-")) for line in lines
    )


def parameter_page():
    meanings = defaultdict(lambda: defaultdict(list))
    for cls in ESTIMATORS:
        for name, declared in cls._parameters.items():
            meanings[name][declared.doc, declared.words].append(cls)
    parts = [INTRODUCTION.rstrip()]
    for name in sorted(meanings):
        parts.append(f"## `{name}`")
        parts += [_meaning(*key, classes, name) for key, classes in meanings[name].items()]
    return "\n\n".join(parts) + "\n"
