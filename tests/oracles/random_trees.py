"""Random models with every kind of test, empty branches and any node order, and naive readers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sapwood._data.schema import Schema
from sapwood._data.targets import Target
from sapwood._model.model import (
    CATEGORY_BITS,
    CATEGORY_LIST,
    KIND_SHIFT,
    LISTS,
    MISSING_SHIFT,
    MULTIWAY,
    THRESHOLD,
    Model,
)
from sapwood._model.node_values import Values
from sapwood._model.nodes import Nodes, compact, expand

from oracles.naive_pruning import link

N_CATEGORIES = [0, 0, 4, 7, 70]
TARGETS = {
    "regression": Target("squared_error", 1),
    "two outputs": Target("poisson", 2),
    "classes": Target("gini", 1, (np.array(["a", "b", "c"]),)),
    "two labels": Target("entropy", 2, (np.arange(2), np.arange(3))),
}


def random_matrix(rng, n_rows, missing_share=0.2):
    columns = [rng.integers(n or 5, size=n_rows) / (1 if n else 2) for n in N_CATEGORIES]
    matrix = np.column_stack(columns)
    return np.where(rng.random(matrix.shape) < missing_share, np.nan, matrix)


def random_model(rng, target, missing="learn", n_trees=2, n_splits=12):
    cycle = np.arange(280)
    columns = {
        f"f{j}": pd.Categorical(cycle % n) if n else cycle for j, n in enumerate(N_CATEGORIES)
    }
    schema, _ = Schema.learn(pd.DataFrame(columns))
    trees = tuple(random_tree(rng, target, n_splits) for _ in range(n_trees))
    return Model(schema, target, trees, missing)


def random_tree(rng, target, n_splits):
    rule, test, first_child, weight, categories = [0], [0], [-1], [1.0], []
    for _ in range(n_splits):
        node = rng.choice(np.flatnonzero((np.array(first_child) < 0) & (np.array(weight) > 0)))
        feature, missing_branch = int(rng.integers(len(N_CATEGORIES))), int(rng.integers(2))
        kind = [THRESHOLD, THRESHOLD, MULTIWAY, CATEGORY_BITS, CATEGORY_LIST][feature]
        weights = list(rng.uniform(0.5, 9, 2))
        if kind == THRESHOLD:
            rule[node] = int(rng.choice([0, 0.25, 0.7, 1.5, np.inf]).view(np.uint64))
        elif kind == MULTIWAY:
            rule[node], weights = missing_branch << 32 | 4, [*weights, 0.0, rng.uniform(1, 2)]
            missing_branch = 0
        elif kind == CATEGORY_BITS:
            rule[node] = int(rng.integers(1, 127))
        elif rng.random() < 0.5:  # a branch for each of 5 categories, and a rest leaf
            rule[node], weights = len(categories) << 32 | 6, [*rng.uniform(0.5, 9, 5), 0.0]
            categories += [missing_branch, 65, *sorted(rng.choice(70, 5, replace=False))]
            kind, missing_branch = MULTIWAY, LISTS >> MISSING_SHIFT
        else:
            rule[node] = 30 << 32 | len(categories)
            categories += sorted(rng.choice(70, 30, replace=False))
        test[node], first_child[node] = (
            feature | kind << KIND_SHIFT | missing_branch << MISSING_SHIFT,
            len(rule),
        )
        rule, test = rule + [0] * len(weights), test + [0] * len(weights)
        first_child, weight = first_child + [-1] * len(weights), weight + weights

    n = len(rule)
    if target.classes:
        counts = [rng.multinomial(2, np.ones(len(c)) / len(c), n) for c in target.classes]
        value = np.hstack(counts) / 2
    else:
        value = rng.uniform(1, 9, (n, target.width))
    links = np.array(rule, np.uint64), np.array(test, np.uint32), np.array(first_child)
    weight = np.array(weight)
    values = Values.of(value, target)
    nodes = Nodes(*links, np.uint32(categories), weight, np.ceil(weight), rng.random(n), values)
    nodes = expand(compact(nodes, target), target)
    inherited = np.where(nodes.weight[:, None] > 0, nodes.value, nodes.value[nodes.parent])
    return compact(replace(nodes, values=Values.of(inherited, target)), target)


def roots(model):
    return [link(expand(tree, model.target)) for tree in model.trees]


def reach(node, x, missing):
    """The row's share in each leaf that it reaches, and the total weight that these return."""
    if not node.children:
        return {node: 1.0}, node.weight
    branch = node.branch(x, missing)
    if branch is not None:
        return reach(node.children[branch], x, missing)
    found, totals = zip(*(reach(child, x, missing) for child in node.children), strict=True)
    totals = np.array(totals)
    blends = missing == "blend" and totals.any()
    pull = totals**2 / totals.sum() if blends else np.array([c.weight for c in node.children])
    shares = {
        leaf: share * own / pull.sum()
        for leaves, own in zip(found, pull, strict=True)
        for leaf, share in leaves.items()
    }
    return shares, pull.sum() if blends else 0.0


def predict(root, matrix, missing):
    reached = (reach(root, x, missing)[0] for x in matrix)
    return np.array([sum(leaf.value * share for leaf, share in row.items()) for row in reached])
