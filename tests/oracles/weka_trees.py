"""How sapwood's trees are compared with Weka's."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

import sapwood as sw
from sapwood._model.nodes import expand

J48_MODES = {"default": {}, "no_raising": {"subtree_raising": False}, "unpruned": {"pruning": None}}


def join_close_values(column):
    """J48 makes no cut between values up to 1e-5 apart."""
    values, place = np.unique(column, return_inverse=True)
    first = np.append(True, values[:-1] + 1e-5 < values[1:])
    return values[first][np.cumsum(first) - 1][place]


def id3_features(lines):
    """The feature that Weka tests after each path of categories."""
    features, path = {}, []
    for line in lines:
        depth = line.count("|  ")
        feature, category = line[3 * depth :].split(": ")[0].split(" = ")
        features[tuple(path[:depth])] = feature
        path[depth:] = [category]
    return features


def check_id3(X, y, lines):
    """ID3 tests the features of the tree that Weka printed as `lines`, or ones that tie."""
    features = id3_features(lines)
    model = sw.ID3Classifier().fit(X, y)._model
    nodes = expand(model.trees[0], model.target)

    def disorder(feature, rows):
        counts = pd.crosstab(X[feature][rows], y[rows])
        return np.average(entropy(counts, axis=1), weights=counts.sum(axis=1))

    pending, n_equal = [(0, (), np.ones(len(y), bool))], 0
    while pending:
        node, path, rows = pending.pop()
        assert nodes.is_leaf[node] == (path not in features)
        if nodes.is_leaf[node]:
            continue
        column = model.schema.columns[nodes.feature[node]]
        if column.name != features[path]:
            assert disorder(column.name, rows) == pytest.approx(disorder(features[path], rows))
            continue
        n_equal += 1
        for child, category in zip(nodes.children(node), column.categories, strict=True):
            pending.append((child, (*path, category), rows & (X[column.name] == category)))
    assert n_equal >= 0.8 * len(features)
