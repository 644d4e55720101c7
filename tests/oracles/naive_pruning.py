"""Each pruning rule as its textbook states it, on linked nodes, with no thought for speed."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from sapwood._model.model import MULTIWAY, THRESHOLD


@dataclass(eq=False)
class Node:
    feature: int
    test: tuple
    missing_branch: int
    children: list
    weight: float
    rows: float
    impurity: float
    value: np.ndarray

    def walk(self):
        """Children first."""
        for child in self.children:
            yield from child.walk()
        yield self

    def leaves(self):
        return [node for node in self.walk() if not node.children]

    def shape(self):
        if not self.children:
            return ()
        return (self.feature, self.test, [child.shape() for child in self.children])

    def branch(self, x, missing):
        """None where the row takes every branch."""
        cell = x[self.feature]
        if np.isnan(cell):
            return self.missing_branch if missing == "learn" else None
        if self.test[0] == "category":
            return int(cell)
        if self.test[0] == "category or rest":
            return [*self.test[1], cell].index(cell)
        return int(cell > self.test[1] if self.test[0] == "<=" else cell not in self.test[1])


def link(nodes, i=0):
    if nodes.is_leaf[i]:
        test = ()
    elif nodes.kind[i] == THRESHOLD:
        test = ("<=", nodes.threshold[i])
    elif nodes.has_rest_leaf[i]:
        test = ("category or rest", nodes.listed_categories(i))
    else:
        test = ("category",) if nodes.kind[i] == MULTIWAY else ("in", nodes.listed_categories(i))
    children = [link(nodes, child) for child in nodes.children(i)]
    statistics = nodes.weight[i], nodes.rows[i], nodes.impurity[i], nodes.value[i]
    return Node(nodes.feature[i], test, nodes.missing_branch[i], children, *statistics)


def predict(node, x, missing):
    if not node.children:
        return node.value
    branch = node.branch(x, missing)
    if branch is not None:
        return predict(node.children[branch], x, missing)
    return sum(child.weight / node.weight * predict(child, x, missing) for child in node.children)


def by_output(values, target):
    return np.split(values, np.cumsum([len(labels) for labels in target.classes])[:-1], axis=-1)


def row_losses(predictions, y, target, metric="accuracy"):
    if target.classes and metric == "brier":
        errors = [
            np.sum((part - (truth[:, None] == range(part.shape[1]))) ** 2, axis=1)
            / (2 if part.shape[1] == 2 else 1)
            for part, truth in zip(by_output(predictions, target), y.T, strict=True)
        ]
        return np.mean(errors, axis=0)
    if target.classes:
        chosen = [part.round(12).argmax(axis=1) for part in by_output(predictions, target)]
        return (np.column_stack(chosen) != y).mean(axis=1)
    return (np.abs(predictions - y) ** (1 if target.impurity == "absolute_error" else 2)).mean(1)


def losses(root, rows, target, missing, metric="accuracy"):
    predictions = np.array([predict(root, x, missing) for x in rows.matrix])
    return row_losses(predictions, rows.y, target, metric)


def reduced_error(root, rows, target, missing):
    best = rows.weight @ losses(root, rows, target, missing)
    for node in [node for node in root.walk() if node.children]:
        children, node.children = node.children, []
        loss = rows.weight @ losses(root, rows, target, missing)
        if loss < best - 1e-9:
            best = loss
        else:
            node.children = children
    return root


def pre_prune(root, rows, target, missing):
    grown = {node: node.children for node in root.walk()}
    for node in grown:
        node.children = []

    def grow(node):
        before = rows.weight @ losses(root, rows, target, missing)
        node.children = grown[node]
        if rows.weight @ losses(root, rows, target, missing) >= before - 1e-9:
            node.children = []
        for child in node.children:
            grow(child)

    grow(root)
    return root


def cost_complexity(node, alpha, total=None):
    """Keep a split only if its best subtree costs less than a leaf."""
    total = total or node.weight
    for child in node.children:
        cost_complexity(child, alpha, total)
    as_tree = sum(leaf.weight * leaf.impurity / total + alpha for leaf in node.leaves())
    if alpha > 0 and node.weight * node.impurity / total + alpha <= as_tree * (1 + 1e-12):
        node.children = []
    return node


def merge(node, threshold):
    for child in node.children:
        merge(child, threshold)
    if node.children and not any(child.children for child in node.children):
        apart = sum(child.weight / node.weight * child.impurity for child in node.children)
        if node.impurity - apart < threshold:
            node.children = []
    return node


def collapse(node, target):
    def errors(n):
        return n.weight * np.mean([1 - part.max() for part in by_output(n.value, target)])

    if sum(map(errors, node.leaves())) >= errors(node) - 0.001:
        node.children = []
    for child in node.children:
        collapse(child, target)
    return node


def estimated_errors(n, errors, confidence):
    if n < 1e-6:
        return 0.0
    if errors < 1:
        none = n * (1 - confidence ** (1 / n))
        return none + errors * (estimated_errors(n, 1, confidence) - none)
    if errors + 0.5 >= n:
        return max(n, errors)
    z, f = norm.ppf(1 - confidence), (errors + 0.5) / n
    root = np.sqrt(f / n - f * f / n + z * z / (4 * n * n))
    return n * (f + z * z / (2 * n) + z * root) / (1 + z * z / n)


def pessimistic(root, rows, target, missing, confidence, raising):
    """Every set of rows is a weight for each training row."""
    one_hot = np.hstack([np.eye(len(c))[y] for c, y in zip(target.classes, rows.y.T, strict=True)])

    def send(node, weight):
        branches = [node.branch(x, missing) for x in rows.matrix]
        known = [weight * [b == i for b in branches] for i in range(len(node.children))]
        is_missing = weight * [b is None for b in branches]
        return [part + is_missing * part.sum() / (np.sum(known) or 1) for part in known]

    def as_leaf(weight):
        n, counts = weight.sum(), by_output(weight @ one_hot, target)
        return np.mean([estimated_errors(n, n - part.max(), confidence) for part in counts])

    def as_tree(node, weight):
        if not node.children:
            return as_leaf(weight)
        return sum(map(as_tree, node.children, send(node, weight)))

    def prune(node, weight, inherited):
        node.weight = weight.sum()
        node.rows = np.sum(weight[rows.weight > 0] / rows.weight[rows.weight > 0])
        node.value = weight @ one_hot / node.weight if node.weight else inherited
        if not node.children:
            return
        for child, part in zip(node.children, send(node, weight), strict=True):
            prune(child, part, node.value)
        largest = max(reversed(node.children), key=lambda child: round(child.weight, 6))
        tree, branch = as_tree(node, weight), as_tree(largest, weight) if raising else np.inf
        if as_leaf(weight) <= min(tree, branch) + 0.1:
            node.children = []
        elif branch <= tree + 0.1:
            node.feature, node.test = largest.feature, largest.test
            node.missing_branch, node.children = largest.missing_branch, largest.children
            prune(node, weight, inherited)
        elif (
            raising
            and not (missing == "learn" and np.isnan(rows.matrix[weight > 0, node.feature]).any())
            and node.children[node.missing_branch].weight < largest.weight - 1e-6
        ):
            node.missing_branch = node.children.index(largest)

    prune(root, rows.weight, None)
    return root
