"""`sapwood show`: a saved tree as text, rules or a picture."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import sapwood
from sapwood.cli._console import say
from sapwood.cli._output import check_output, suffix_of, write_text
from sapwood.export import export_graphviz, export_rules, export_svg, export_text


def run(options: Namespace) -> None:
    suffixes = ("", ".txt") if options.rules else ("", ".txt", ".svg", ".dot", ".gv")
    check_output(options.output, [options.model], suffixes)
    if options.rules and options.max_depth is not None:
        raise ValueError("--rules lists every leaf, so it takes no --max-depth.")
    model = sapwood.load(options.model)
    trees = getattr(model, "estimators_", [model])
    number = 1 if options.tree is None else options.tree
    if not 1 <= number <= len(trees):
        raise ValueError(f"--tree must be from 1 to {len(trees)}, not {number}.")
    if len(trees) > 1 and options.tree is None:
        say(
            f"This is tree 1 of the forest's {len(trees):,}; choose with --tree. For one tree that "
            "stands for the whole table, fit with --model cart."
        )
    if hasattr(model, "tuning_"):
        say(_explain_values(model))
    exports: dict[str, Any] = {".svg": export_svg, ".dot": export_graphviz, ".gv": export_graphviz}
    export = export_rules if options.rules else exports.get(suffix_of(options.output), export_text)
    depth = options.max_depth
    limit: dict[str, Any] = (
        {} if depth is None else {"max_depth": None if depth == "all" else depth}
    )
    write_text(export(trees[number - 1], **limit), options.output)


def _explain_values(model: Any) -> str:
    """A tuned forest's trees would otherwise seem to predict numbers near 0."""
    total = "the prediction"
    if hasattr(model, "classes_"):
        total = "a score in log odds for each class, in sorted order"
    return f"A tuned forest's values are not predictions. Over all trees they add up to {total}."
