"""The schema and the target of a whole table, from a few passes over its partitions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from sapwood._data import targets
from sapwood._data.criteria import CRITERIA
from sapwood._data.schema import Column, Schema
from sapwood._data.schema.schema import name_columns, select_categorical
from sapwood._data.schema.series import Mask
from sapwood._data.targets import Target
from sapwood._fit.leak import find_target_in
from sapwood._model.model import Model
from sapwood._util.arrays import Floats
from sapwood._util.warn import warn

from .columns import Question, learn_column
from .table import Part, Table
from .tasks import fold


class Survey(NamedTuple):
    schema: Schema
    target: Target
    #: By column, what a value takes in a piece.
    cell_bytes: list[int]
    #: From a part to its rows' weights, but for any balancing of classes.
    weigh: Callable[[Part], Floats]


@dataclass(frozen=True)
class Outcomes:
    """What a look at y finds."""

    n_outputs: int
    classes: tuple[NDArray[Any], ...]
    #: What to say if y is still in X.
    leak: str
    #: The columns of X.
    labels: frozenset[str]

    def join(self, other: Outcomes) -> Outcomes:
        if odd := sorted(self.labels ^ other.labels):
            raise ValueError(f"Only some partitions of X have the column {odd[0]!r}.")
        pairs = zip(self.classes, other.classes, strict=True)
        classes = _find_classes([np.concatenate(pair) for pair in pairs])
        return Outcomes(self.n_outputs, classes, self.leak and other.leak, self.labels)


def survey_table(estimator: Any, table: Table, earlier: Model | None) -> Survey:
    """Trees that join an `earlier` model take its columns and classes, and add categories."""
    look_at_y = partial(_look_at_y, is_classifier(estimator) and not earlier)
    class_weight = getattr(estimator, "class_weight", None)
    weigh = partial(_weigh, None, [])
    if _has_zero(class_weight):  # Which rows count then depends on the classes.
        outcomes = fold(table.map(look_at_y, "survey"), Outcomes.join)
        weigh = _weigher(class_weight, _make_target(estimator, table, outcomes, earlier))
    rows = partial(_find_rows, weigh)

    features = estimator.categorical_features
    if earlier:
        bare, ways = earlier.schema, earlier.schema.find_growing(features)
    else:
        bare = read_header(table)
        chosen = select_categorical(features, bare.names)
        ways = {j: (j in chosen, bare.named) for j in range(len(bare.names))}
    learnt, outcomes = learn_columns(table, bare, ways, rows, look_at_y)
    if outcomes.leak:
        warn(outcomes.leak)
    schema = bare.extended({j: column for j, (column, _) in learnt.items()})
    cell_bytes = [learnt[j][1] if j in learnt else 8 for j in range(len(schema.columns))]
    target = _make_target(estimator, table, outcomes, earlier)
    return Survey(schema, target, cell_bytes, _weigher(class_weight, target))


def read_header(table: Table) -> Schema:
    """A schema that has only the columns' names."""
    names, named = table.map(_name_columns, "header")[0].compute(optimize_graph=False).value
    return Schema(tuple(map(Column, names)), named)


def learn_columns(
    table: Table,
    bare: Schema,
    ways: Mapping[int, tuple[bool, bool]],
    find_rows: Callable[[Part], Mask | None] | None = None,
    look_at_y: Callable[[Part], Any] | None = None,
) -> tuple[dict[int, tuple[Column, int]], Any]:
    """What `learn_column` returns for some columns, given its two flags for each; and the answer
    to `look_at_y`. Each pass puts the open questions of all columns."""
    learners = {j: learn_column(bare.names[j], *way) for j, way in ways.items()}
    questions = {j: next(learner) for j, learner in learners.items()}
    learnt, outcomes = {}, None
    while questions or look_at_y:
        ask = partial(_ask, bare, questions, find_rows, look_at_y)
        answers = fold(table.map(ask, "survey"), _join_answers)
        outcomes, look_at_y, questions = answers.pop("y", outcomes), None, {}
        for j, answer in answers.items():
            try:
                questions[j] = learners[j].send(answer)
            except StopIteration as end:
                learnt[j] = end.value
    return learnt, outcomes


def _name_columns(part: Part) -> tuple[list[str], bool]:
    return name_columns(part.frame)


def _ask(
    bare: Schema,
    questions: dict[int, Question],
    find_rows: Callable[[Part], Mask | None] | None,
    look_at_y: Callable[[Part], Any] | None,
    part: Part,
) -> dict[Any, Any]:
    answers: dict[Any, Any] = {"y": look_at_y(part)} if look_at_y else {}
    rows, sources = find_rows(part) if find_rows else None, bare.locate(part.frame)
    for j, ask in questions.items():
        answers[j] = ask(part.frame.series(sources[j], bare.names[j]), rows)
    return answers


def _join_answers(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
    return {key: answer.join(second[key]) for key, answer in first.items()}


def _look_at_y(has_classes: bool, part: Part) -> Outcomes:
    columns = targets.read_columns(part.y)
    classes = _find_classes(columns) if has_classes else ()
    labels = frozenset(map(str, part.frame.labels or ()))
    return Outcomes(len(columns), classes, find_target_in(part.X, part.y), labels)


def _find_classes(columns: list[NDArray[Any]]) -> tuple[NDArray[Any], ...]:
    classes = tuple(map(targets.find_labels, columns))
    targets.check_classes(classes, np.inf)  # Early, or the labels of a quantity would pile up.
    return classes


def _make_target(estimator: Any, table: Table, found: Outcomes, earlier: Model | None) -> Target:
    if earlier:
        return earlier.target
    targets.check_classes(found.classes, table.n_rows)
    return Target(CRITERIA[estimator.criterion].impurity, found.n_outputs, found.classes)


def _has_zero(class_weight: Any) -> bool:
    tables = class_weight if isinstance(class_weight, list | tuple) else [class_weight]
    return any(isinstance(table, Mapping) and 0 in table.values() for table in tables)


def _weigher(class_weight: Any, target: Target) -> partial[Floats]:
    factors = []
    for output, labels in enumerate(() if isinstance(class_weight, str | None) else target.classes):
        codes = np.full((len(labels), target.n_outputs), -1)
        codes[:, output] = np.arange(len(labels))
        factors.append(targets.class_factors(class_weight, target, codes))
    return partial(_weigh, target if factors else None, factors)


def _weigh(target: Target | None, factors: list[Floats], part: Part) -> Floats:
    """`factors` has the weights of each output's classes."""
    given = part.sample_weight
    weight = targets.check_weights(1.0 if given is None else given, part.size)
    if target:
        for own, codes in zip(factors, targets.encode_target(target, part.y).T, strict=True):
            weight *= own[codes]
    return weight


def _find_rows(weigh: Callable[[Part], Floats], part: Part) -> Mask | None:
    """Those that have weight; None if all do."""
    rows = weigh(part) > 0
    return None if rows.all() else rows
