"""Cards placed as a tidy tree, and reduced to shapes that any canvas can draw.

Lengths are in pixels at a font of FONT_SIZE, and y points down. A branch's label stands right above
its card, in the same column, so labels cannot overlap unless columns do.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from sapwood._util.arrays import Floats

from ._cards import MUTED, Card, Deck, Line, Style, wrap
from ._reading import Names, Reading, ShowMissing, check_count

FONT_SIZE = 12
LEADING = 16
PADDING = 8
SWATCH = 12  # the room of a class's key
BAR = 5
GAP = 10  # between columns
NARROWEST = 2 * PADDING + GAP  # a card without text
DROP = 12  # from a card to the rail above its children, and from there to their labels
AUTO_DEPTH, AUTO_BRANCHES = 12, 40  # the most that max_depth="auto" draws

Depth = int | Literal["auto"] | None
#: The width of a text, and whether it is bold.
Measure = Callable[[str, bool], float]


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str
    #: Only cards have an outline.
    outline: Literal["none", "solid", "dashed"] = "none"


class Label(NamedTuple):
    x: float
    baseline: float
    line: Line
    centred: bool = True
    tooltip: str = ""


class Scene(NamedTuple):
    width: float
    height: float
    wires: list[list[tuple[float, float]]]
    boxes: list[Box]
    labels: list[Label]


def compose(
    tree: Any,
    max_depth: Depth,
    feature_names: Names,
    class_names: Names,
    precision: int | None,
    show_missing: ShowMissing,
    style: Style,
    measure: Measure,
    room: tuple[float, float],
) -> Scene:
    """Lay a tree out. Under `max_depth="auto"`, as many levels as fit in `room`.

    If even the first level is too wide, only the root's largest branches are drawn.
    """
    check_count("precision", precision)
    reading = Reading(tree, feature_names, class_names, precision, show_missing)
    deck = Deck(reading, style)
    if max_depth != "auto":
        return _scene(deck, deck.cards(max_depth), measure)
    n_branches = int(reading.nodes.n_children[0])
    may_fit = n_branches * NARROWEST <= room[0] or n_branches < 4
    scene = _scene(deck, deck.cards(1) if may_fit else deck.largest_branches(2), measure)
    if scene.width > room[0] or not may_fit:
        for n in range(min(n_branches - 2, AUTO_BRANCHES), 1, -1):
            scene = _scene(deck, deck.largest_branches(n), measure)
            if scene.width <= room[0]:
                break
        return scene
    for depth in range(2, min(AUTO_DEPTH, int(reading.nodes.depth.max())) + 1):
        if np.count_nonzero(reading.nodes.depth == depth) * NARROWEST > room[0]:
            break
        deeper = _scene(deck, deck.cards(depth), measure)
        if deeper.width > room[0] or deeper.height > room[1]:
            break
        scene = deeper
    return scene


def _scene(deck: Deck, cards: list[Card], measure: Measure) -> Scene:
    def widest(lines: list[Line]) -> float:
        return max((measure(x.text, x.bold) + SWATCH * bool(x.swatch) for x in lines), default=0)

    depth = np.array([card.depth for card in cards])
    width = np.array([widest(card.lines) + 2 * PADDING for card in cards])
    height = [LEADING * len(c.lines) + PADDING + 2.0 * BAR * bool(c.bar) for c in cards]
    column = np.maximum(width, [widest(card.branch) + PADDING for card in cards])
    x = _centres(cards, column)
    x += GAP - (x - column / 2).min()

    label_height, card_height = np.zeros((2, depth.max() + 1))
    np.maximum.at(label_height, depth, [LEADING * len(card.branch) + 4 for card in cards])
    np.maximum.at(card_height, depth, height)
    row_end = np.cumsum(label_height + card_height + 2 * DROP)
    top = (row_end - card_height - 2 * DROP)[depth]

    right = (x + column / 2).max() + GAP
    notes = [part for note in deck.notes(cards) for part in wrap(note, max(56, int(right / 8)), 8)]
    scene = Scene(
        width=max(right, widest(list(map(Line, notes))) + 2 * GAP),
        height=row_end[-1] - DROP + LEADING * len(notes),
        wires=[],
        boxes=[],
        labels=[
            Label(GAP, row_end[-1] + LEADING * i - 4, Line(note, MUTED), centred=False)
            for i, note in enumerate(notes)
        ],
    )
    for i, card in enumerate(cards):
        outline: Literal["solid", "dashed"] = "dashed" if card.cut else "solid"
        _draw(
            scene, card, Box(x[i] - width[i] / 2, top[i], width[i], height[i], card.fill, outline)
        )
        if (parent := card.parent) >= 0:
            rail = row_end[card.depth - 1] - DROP
            start = x[parent], top[parent] + height[parent]
            end = x[i], top[i] - LEADING * len(card.branch) - 4
            scene.wires.append([start, (x[parent], rail), (x[i], rail), end])
    return scene


def _centres(cards: list[Card], widths: Floats) -> Floats:
    """Push each subtree against its elder siblings' outline, and centre their parent above."""
    children: list[list[int]] = [[] for _ in cards]
    for i, card in enumerate(cards[1:], 1):
        children[card.parent].append(i)
    x = np.zeros(len(cards))
    # Per subtree, the left and right edge at each level, from the centre of its root.
    outlines: dict[int, Floats] = {}
    for i in reversed(range(len(cards))):
        below = np.empty((0, 2))
        for child in children[i]:
            outline = outlines.pop(child)
            if shared := min(len(below), len(outline)):
                x[child] = (below[:shared, 1] - outline[:shared, 0]).max() + GAP
            outline += x[child]
            outline[:shared, 0] = below[:shared, 0]
            below = np.concatenate([outline, below[len(outline) :]])
        middle = x[children[i][-1]] / 2 if children[i] else 0
        x[children[i]] -= middle
        outlines[i] = np.concatenate([[[-widths[i] / 2, widths[i] / 2]], below - middle])
    for i, card in enumerate(cards[1:], 1):
        x[i] += x[card.parent]
    return x


def _draw(scene: Scene, card: Card, box: Box) -> None:
    centre, left = box.x + box.width / 2, box.x + PADDING
    for i, line in enumerate(card.branch, 1 - len(card.branch)):
        scene.labels.append(Label(centre, box.y + LEADING * i - 6, line, tooltip=card.tooltip))
    scene.boxes.append(box)
    for i, line in enumerate(card.lines, 1):
        baseline = box.y + LEADING * i
        if line.swatch:
            scene.boxes.append(Box(left, baseline - 8, 8, 8, line.swatch))
            scene.labels.append(Label(left + SWATCH, baseline, line, centred=False))
        else:
            scene.labels.append(Label(centre, baseline, line))
    for colour, share in card.bar:
        length = share * (box.width - 2 * PADDING)
        scene.boxes.append(Box(left, box.y + box.height - BAR - 6, length, BAR, colour))
        left += length
