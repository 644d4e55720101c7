"""The same trees over fewer or more categories, with the same predictions.

A category that a schema lacks counts as a missing value. So one that goes the way of a missing
value at every test can be taken out, and a new one can be put in if it is sent that way.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from sapwood._data.schema import Column, Schema
from sapwood._util.arrays import Ints

from .model import (
    CATEGORY_BITS,
    CATEGORY_LIST,
    FEATURE_MASK,
    KIND_SHIFT,
    MISSING_SHIFT,
    THRESHOLD,
    Model,
    Tree,
)
from .outline import Outline

#: A tested column keeps this many categories that only printing needs: `plan = basic` reads
#: better than `plan not in {pro, team}`.
MAX_SPARE_CATEGORIES = 20


def withhold(model: Model) -> Model:
    """`model` without the values of training that its tests do not need."""
    if not any(column.categories or column.origin for column in model.schema.special.values()):
        return model
    spare = _find_spare_categories(model)
    columns = list(model.schema.columns)
    for j, column in enumerate(columns):
        if (column.categories or column.origin) and not model.is_tested(j):
            columns[j] = replace(column, categories=(), origin=0, withheld=True)
        elif j in spare:
            needed = tuple(column.categories[code] for code in np.flatnonzero(~spare[j]))
            columns[j] = replace(column, categories=needed, withheld=True)
    return recode(model, replace(model.schema, columns=tuple(columns)))


def join_schemas(models: Sequence[Model]) -> Schema | None:
    """The schema that the models shared before any was saved; None if they shared none."""
    schemas = list({id(model.schema): model.schema for model in models}.values())
    if len({(schema.named, len(schema.columns)) for schema in schemas}) > 1:
        return None
    columns = []
    for versions in zip(*(schema.columns for schema in schemas), strict=True):
        whole = reduce(Column.join, versions)
        if not all(column.is_part_of(whole) for column in versions):
            return None
        columns.append(whole)
    return replace(schemas[0], columns=tuple(columns))


def recode(model: Model, schema: Schema) -> Model:
    """`model` in the codes of `schema`, whose further categories go where missing values do."""
    changes = {}
    for j, (old, new) in enumerate(zip(model.schema.columns, schema.columns, strict=True)):
        if old.categories != new.categories and model.is_tested(j):
            code_of = {category: code for code, category in enumerate(new.categories)}
            codes = np.array([code_of.get(category, -1) for category in old.categories])
            added = np.setdiff1d(np.arange(len(new.categories)), codes)
            if added.size and not _has_one_way_for_missing(model, j):
                raise ValueError(
                    f"Column {old.name!r} has new categories, such as "
                    f"{new.categories[added[0]]!r}, and the trees that warm_start keeps have no "
                    "branch for them. That takes missing='learn' and splits in two. Fit afresh on "
                    "all rows, or write the new categories as missing values."
                )
            changes[j] = codes, added
    trees = tuple(_recode_tree(tree, changes) for tree in model.trees) if changes else model.trees
    return replace(model, schema=schema, trees=trees)


def _has_one_way_for_missing(model: Model, feature: int) -> bool:
    """Whether a list of categories can say what happens to a missing value of this feature."""
    if model.missing != "learn":
        return False
    for tree in model.trees:
        tests = tree.nodes["test"]
        kinds = tests[tests & FEATURE_MASK == feature] >> KIND_SHIFT & 3
        if not np.isin(kinds, (THRESHOLD, CATEGORY_BITS, CATEGORY_LIST)).all():
            return False
    return True


class _Subsets:
    """A tree's two-way tests of categories. Test `owner[i]` sends `code[i]` down branch 0."""

    def __init__(self, tree: Tree) -> None:
        kind = tree.nodes["test"] >> KIND_SHIFT & 3
        self.at = np.flatnonzero((kind == CATEGORY_BITS) | (kind == CATEGORY_LIST))
        test, rule = tree.nodes["test"][self.at], tree.nodes["rule"][self.at]
        self.feature = test & FEATURE_MASK
        self.lists_missing = test >> MISSING_SHIFT & 1 == 0

        is_list = kind[self.at] == CATEGORY_LIST
        bits = np.unpackbits((rule * ~is_list).astype("<u8").view(np.uint8), bitorder="little")
        bit_owner, bit_code = np.divmod(np.flatnonzero(bits.view(bool)), 64)
        size = (rule >> 32).astype(np.int64) * is_list
        shift = (rule & 0xFFFFFFFF).astype(np.int64) - (size.cumsum() - size)
        list_owner = np.repeat(np.arange(len(size)), size)
        list_code = tree.categories[np.arange(len(list_owner)) + shift[list_owner]]
        self.owner: Ints = np.concatenate([bit_owner, list_owner])
        self.code: Ints = np.concatenate([bit_code, list_code])


def _find_spare_categories(model: Model) -> dict[int, NDArray[np.bool_]]:
    """By feature, the categories that no test tells from a missing value, where they are many."""
    columns = model.schema.columns
    most_kept = [0 if column.withheld else MAX_SPARE_CATEGORIES for column in columns]
    spare = {
        j: np.ones(len(column.categories), bool)
        for j, column in enumerate(columns)
        if len(column.categories) > most_kept[j] and model.is_tested(j)
    }
    for tree in model.trees:
        if not spare or model.missing != "learn":
            return {}
        tests = _Subsets(tree)
        features, lists_missing = tests.feature[tests.owner], tests.lists_missing[tests.owner]
        for j, mask in spare.items():
            mask[tests.code[(features == j) & ~lists_missing]] = False
            listed = np.bincount(tests.code[(features == j) & lists_missing], minlength=len(mask))
            mask &= listed == np.count_nonzero((tests.feature == j) & tests.lists_missing)
        spare = {j: mask for j, mask in spare.items() if mask.sum() > most_kept[j]}
    return {j: m for j, m in spare.items() if not m.all() and _has_one_way_for_missing(model, j)}


def _recode_tree(tree: Tree, changes: dict[int, tuple[Ints, Ints]]) -> Tree:
    """`changes` holds, by feature, the new code of each old one or -1, and the added codes."""
    tests = _Subsets(tree)
    if not np.isin(tests.feature, list(changes)).any():
        return tree
    features = tests.feature[tests.owner]
    owners, codes = [tests.owner], [tests.code.copy()]
    for j, (new_code, added) in changes.items():
        codes[0][features == j] = new_code[tests.code[features == j]]
        takers = np.flatnonzero((tests.feature == j) & tests.lists_missing)
        owners.append(np.repeat(takers, len(added)))
        codes.append(np.tile(added, len(takers)))
    owner, code = np.concatenate(owners), np.concatenate(codes)
    owner, code = np.divmod(np.sort((owner << 32 | code)[code >= 0]), 2**32)

    is_list = np.zeros(len(tests.at), bool)
    is_list[owner[code >= 64]] = True
    in_list = is_list[owner]
    size = np.bincount(owner[in_list], minlength=len(is_list)).astype(np.uint64)
    # Multiway tests may point into the old lists.
    kept = tree.categories if Outline.of(tree).has_rest_leaf.any() else tree.categories[:0]
    rule = (size << 32 | len(kept) + size.cumsum() - size) * is_list
    np.bitwise_or.at(rule, owner[~in_list], np.uint64(1) << code[~in_list].astype(np.uint64))
    kind = np.where(is_list, CATEGORY_LIST, CATEGORY_BITS).astype(np.uint32)

    nodes = tree.nodes.copy()
    nodes["rule"][tests.at] = rule
    nodes["test"][tests.at] &= ~np.uint32(3 << KIND_SHIFT)
    nodes["test"][tests.at] |= kind << KIND_SHIFT
    return tree._replace(nodes=nodes, categories=np.append(kept, code[in_list]).astype(np.uint32))
