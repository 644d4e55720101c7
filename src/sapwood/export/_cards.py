"""What a picture says about each node, whatever it is drawn with."""

from __future__ import annotations

import colorsys
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sapwood._util.arrays import Floats

from . import _spelling as spell
from ._paths import Step
from ._reading import Reading

INK, MUTED, RULE, PAPER = "#1c2430", "#566170", "#9aa4b1", "#ffffff"
# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#c9bb1c")
SIGNS = {"<=": "≤", ">=": "≥", "!=": "≠"}

LINE_LENGTH = 24  # in Latin letters
MAX_LINES = 4  # of a name or a list of categories
MAX_CLASSES = 3


class Line(NamedTuple):
    text: str
    ink: str = INK
    bold: bool = False
    #: The colour of a key before the text.
    swatch: str = ""


class Card(NamedTuple):
    #: -1 for a card that stands for several branches.
    node: int
    step: Step | None
    #: The position of the parent's card in the list; -1 at the root.
    parent: int
    depth: int
    #: The test that leads here, perhaps shortened, and the same in full.
    branch: list[Line]
    tooltip: str
    lines: list[Line]
    #: The colour and share of each class.
    bar: list[tuple[str, float]]
    fill: str
    #: Whether the picture leaves out what lies below.
    cut: bool


@dataclass(frozen=True)
class Style:
    """The options of scikit-learn's pictures."""

    label: str = "all"
    filled: bool = True
    impurity: bool = False
    node_ids: bool = False
    proportion: bool = False
    fill_colors: Sequence[Any] | None = None
    #: Whether to give the rows of each class beside its share, unless `proportion` is set.
    amounts: bool = False
    #: Whether to write ≤ for <=.
    signs: bool = True
    #: Whether two classes are shown by the rate of the rarer, and not by which one leads.
    by_rate: bool = False

    def __post_init__(self) -> None:
        if self.label not in ("all", "root", "none"):
            raise ValueError(f"label must be 'all', 'root' or 'none', not {self.label!r}.")


class Deck:
    """Makes the cards of one tree."""

    def __init__(self, reading: Reading, style: Style) -> None:
        self.reading, self.style, self.nodes = reading, style, reading.nodes
        self.has_classes = len(reading.classes) == 1
        self.colours = class_colours(len(reading.classes[0]) if self.has_classes else 1, style)
        self.n_leaves = self.nodes.subtree_sums(self.nodes.is_leaf)
        single = reading.model.target.n_outputs == 1
        shade = self.nodes.value[:, 0] if single else -self.nodes.impurity
        self.shade = (shade - shade.min()) / (np.ptp(shade) or 1)
        #: The class whose rate is shown, if one is.
        self.rarer: int | None = None
        if style.by_rate and self.has_classes and len(reading.classes[0]) == 2:
            self.rarer = int(self.shares(0)[1] <= self.shares(0)[0])
            self.colours = [PALETTE[5] if k == self.rarer else PALETTE[0] for k in (0, 1)]
            rate = np.array([self.shares(node)[self.rarer] for node in range(len(self.nodes))])
            self.shade = rate / (rate.max() or 1)

    def cards(self, max_depth: int | None) -> list[Card]:
        """A card per node down to `max_depth`, each before its children's."""
        steps = self.reading.steps(max_depth)
        position = {-1: -1} | {step.node: i for i, step in enumerate(steps)}
        return [
            self._card(step, position[self.nodes.parent[step.node]], max_depth) for step in steps
        ]

    def largest_branches(self, n: int) -> list[Card]:
        """The root, the `n` of its branches that hold most rows, and one card for the others."""
        nodes, root = self.nodes, self._card(self._first_level[0], -1, 1)
        steps = self._first_level[1:]
        order = np.argsort(-nodes.rows[nodes.children(0)], kind="stable")
        kept = [self._card(steps[i], 0, 1) for i in np.sort(order[:n])]
        rest = nodes.first_child[0] + order[n:]
        lines = [
            Line(f"{len(rest)} more branches", bold=True),
            Line(f"{self.reading.unit} = {self._rows(nodes.rows[rest].sum())}", MUTED),
            Line(f"... {self.n_leaves[rest].sum():.0f} leaves", MUTED),
        ]
        return [root, *kept, Card(-1, None, 0, 1, [], "", lines, [], PAPER, cut=True)]

    def notes(self, cards: list[Card]) -> list[str]:
        notes = self.reading.notes([card.step for card in cards if card.step])
        if not any(card.cut for card in cards):
            return notes
        shown, depth = max(card.depth for card in cards), self.nodes.depth.max()
        cuts = [f"at depth {shown} of {depth}"] * int(shown < depth)
        if cards[-1].node < 0:
            cuts.append(f"to the {len(cards) - 2} largest of {self.nodes.n_children[0]} branches")
        cut = f"Cut {' and '.join(cuts)}. The whole tree has {self.n_leaves[0]:.0f} leaves."
        return [cut, *notes]

    @cached_property
    def _first_level(self) -> list[Step]:
        return self.reading.steps(1)

    def _card(self, step: Step, parent: int, max_depth: int | None) -> Card:
        reading, node = self.reading, step.node
        branch, tooltip = [], ""
        if step.branch:
            phrase = reading.phrase(*step.branch)
            sign = SIGNS.get(phrase.operator) if self.style.signs else None
            branch = [Line(text) for text in wrap(f"{sign or phrase.operator} {phrase.operand}")]
            branch += [Line("or missing", MUTED)] * phrase.or_missing
            tooltip = str(phrase)

        is_leaf = self.nodes.is_leaf[node]
        cut = not is_leaf and step.depth == max_depth
        if (is_leaf or cut) and self.rarer is not None:
            name = wrap(reading.classes[0][self.rarer], max_lines=1)[0]
            title = [f"{spell.percent(self.shares(node)[self.rarer])} {name}"]
        elif is_leaf or cut:
            title = wrap(reading.prediction(node))
        else:
            title = wrap(reading.features[self.nodes.feature[node]] + "?")
        lines = [Line(text, bold=True) for text in title]
        lines += self._statistics(node, with_value=not (is_leaf or cut or self.has_classes))
        bar = []
        if self.has_classes and self.nodes.weight[node]:
            lines += self._classes(node)
            shares = self.shares(node)
            bar = [(self.colours[i], float(shares[i])) for i in np.flatnonzero(shares)]
        if cut:
            lines.append(Line(f"... {self.n_leaves[node]:.0f} leaves", MUTED))
        fill = self._fill(node)
        return Card(node, step, parent, step.depth, branch, tooltip, lines, bar, fill, cut)

    def _statistics(self, node: int, with_value: bool) -> list[Line]:
        reading, nodes, style = self.reading, self.nodes, self.style
        facts = {"node": f"#{node}"} if style.node_ids else {}
        if style.impurity and nodes.weight[node]:
            impurity = spell.quantity(nodes.impurity[node], reading.decimals)
            facts[reading.labelled(reading.model.target.impurity)] = impurity
        facts[reading.unit] = self._rows(nodes.rows[node])
        if with_value:
            facts[reading.labelled("value")] = reading.prediction(node)
        labelled = style.label == "all" or (style.label == "root" and node == 0)
        texts = [f"{name} = {fact}" if labelled else fact for name, fact in facts.items()]
        return [Line(part, MUTED) for text in texts for part in wrap(text, 30)]

    def _rows(self, rows: float) -> str:
        share = rows / self.nodes.rows[0]
        return spell.percent(share) if self.style.proportion else spell.count(rows)

    def shares(self, node: int) -> Floats:
        """Of each class among the node's rows."""
        amounts = self.reading.class_amounts(node)
        return amounts / (amounts.sum() or 1)

    def _classes(self, node: int) -> list[Line]:
        """The most common classes, each with its share; and how weights change the leading one."""
        table, shares = self.reading.table, self.shares(node)
        order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        if self.rarer is not None:
            order = np.arange(2)
        total = self.reading.class_amounts(node).sum()

        def amount(share: float) -> str:
            percent = spell.percent(share)
            if self.style.proportion or not self.style.amounts:
                return percent
            return f"{spell.count(share * total)} ({percent})"

        lines = [Line("by weight", MUTED)] * (table.class_rows is None)
        for i in order[:MAX_CLASSES]:
            name = wrap(self.reading.classes[0][i], max_lines=1)[0]
            lines.append(Line(f"{name}: {amount(shares[i])}", swatch=self.colours[i]))
        if len(rest := order[MAX_CLASSES:]):
            others = spell.counted(len(rest), "other", "others")
            lines.append(Line(f"{others}: {amount(shares[rest].sum())}", MUTED))
        if table.weighted and table.class_rows is not None and len(order) > 1:
            name = wrap(self.reading.prediction(node), max_lines=1)[0]
            share = spell.percent(self.nodes.value[node].max())
            lines.append(Line(f"weighted: {share} {name}", MUTED))
        return lines

    def _fill(self, node: int) -> str:
        if not (self.style.filled and self.nodes.weight[node]):
            return PAPER
        if not self.has_classes:
            return tint(self.colours[0], 0.4 * self.shade[node])
        if self.rarer is not None:
            return tint(self.colours[self.rarer], 0.4 * self.shade[node])
        shares = self.nodes.value[node]
        second, first = np.sort([0, *shares])[-2:]
        return tint(self.colours[shares.argmax()], 0.3 * (first - second))


def class_colours(n_colours: int, style: Style) -> list[str]:
    if style.fill_colors is None or not style.filled:
        hues = (0.618 * i % 1 for i in range(n_colours - len(PALETTE)))
        return [*PALETTE, *(_hex(colorsys.hls_to_rgb(hue, 0.4, 0.45)) for hue in hues)]
    if len(style.fill_colors) != n_colours:
        raise ValueError(
            f"fill_colors must hold {n_colours} colours, not {len(style.fill_colors)}."
        )
    from matplotlib.colors import to_hex

    return [to_hex(colour) for colour in style.fill_colors]


def tint(colour: str, strength: float) -> str:
    """A colour thinned with white."""
    return _hex([1 - strength * (1 - channel / 255) for channel in bytes.fromhex(colour[1:])])


def _hex(channels: Sequence[float]) -> str:
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def wrap(text: str, length: int = LINE_LENGTH, max_lines: int = MAX_LINES) -> list[str]:
    """Break text into lines, after a space where there is one. An ellipsis marks what is left."""
    lines: list[str] = []
    while text and len(lines) < max_lines:
        columns = np.cumsum([1 + spell.is_wide(character) for character in text[: length + 1]])
        end = int(np.searchsorted(columns, length, side="right"))
        if end < len(text) and max_lines > 1:
            head = text[: end + 1]
            if gap := re.match(r".+, ", head) or re.match(r".{8,}[ _-](?!$)|.{8,} ", head):
                end = gap.end()
        lines.append(text[:end].rstrip())
        text = text[end:]
    if text:
        lines[-1] += "…"
    return lines or [""]
