"""A tree in Graphviz's DOT language."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress
from os import PathLike
from typing import Any, TextIO

from sapwood._util.files import write_atomically

from ._cards import Deck, Style, wrap
from ._reading import Names, Reading, ShowMissing, check_count
from ._spelling import plain

# Graphviz reads both backslash escapes and HTML entities in a quoted string.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
TOOLTIP_LINES = 30  # Graphviz refuses a string of more than 16 KB.


def export_graphviz(
    decision_tree: Any,
    out_file: str | PathLike[str] | TextIO | None = None,
    *,
    max_depth: int | None = None,
    feature_names: Names = None,
    class_names: Names = None,
    label: str = "all",
    filled: bool = False,
    leaves_parallel: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rotate: bool = False,
    rounded: bool = False,
    special_characters: bool = False,
    precision: int | None = None,
    fontname: str = "helvetica",
    fill_colors: Sequence[Any] | None = None,
    show_missing: ShowMissing = True,
) -> str | None:
    """Write a fitted tree in the DOT language. Most parameters are those of `plot_tree`.

    Parameters
    ----------
    out_file : path or open text file, optional
        Where to write. Without it, the text is returned.
    leaves_parallel : bool
        Put all leaves in the bottom row.
    rotate : bool
        Grow from left to right.
    special_characters : bool
        Write ≤ and ≠ for <= and !=.
    fontname : str
        The font of all text.
    """
    check_count("precision", precision)
    reading = Reading(decision_tree, feature_names, class_names, precision, show_missing)
    style = Style(
        label,
        filled,
        impurity,
        node_ids,
        proportion,
        fill_colors,
        amounts=True,
        signs=special_characters,
    )
    deck = Deck(reading, style)
    cards = deck.cards(max_depth)
    font = f"fontname={_quote([plain(fontname)])}"
    notes = deck.notes(cards)
    caption = _quote([" ", *notes] if notes else [])
    lines = [
        f"graph [{font}, rankdir={'LR' if rotate else 'TB'}, ordering=out, label={caption}]",
        f"node [{font}, shape=box]",
        f"edge [{font}]",
    ]
    for card in cards:
        looks = ",".join(compress(["filled", "rounded", "dashed"], [filled, rounded, card.cut]))
        text = _quote(line.text for line in card.lines)
        lines.append(f'{card.node} [label={text}, style="{looks}", fillcolor="{card.fill}"]')
        if card.branch:
            text = _quote(f" {line.text} " for line in card.branch)
            if "…" in text:
                text += f", labeltooltip={_quote(wrap(card.tooltip, 80, TOOLTIP_LINES))}"
            lines.append(f"{cards[card.parent].node} -> {card.node} [label={text}]")
    if leaves_parallel:
        ends = (str(card.node) for card in cards if card.cut or reading.nodes.is_leaf[card.node])
        lines.append("{rank=same; " + "; ".join(ends) + "}")
    dot = "digraph Tree {\n" + "".join(f"{line} ;\n" for line in lines) + "}\n"

    if out_file is None:
        return dot
    if isinstance(out_file, str | PathLike):
        write_atomically(out_file, dot.encode())
    else:
        out_file.write(dot)
    return None


def _quote(lines: Iterable[str]) -> str:
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'
