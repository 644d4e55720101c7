"""The tree that the report speaks of: a picture, an outline for narrow screens, and its leaves."""

from __future__ import annotations

from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from sapwood.comparison._sizes import MAX_READABLE
from sapwood.export._cards import Card, Deck, Style
from sapwood.export._markup import tag
from sapwood.export._reading import Reading
from sapwood.export._spelling import count, counted, percent, quantity
from sapwood.export._svg import draw_tree

from ._charts import figure

STYLE = Style(by_rate=True)
#: The width of the page's text, and the margins beside it on a narrow screen.
PAGE, MARGINS = 1072, 48
#: A picture is not shown smaller than this, at which its text is 10 pixels high.
LEAST_SCALE = 10 / 12
MAX_LISTED_LEAVES = 200


def show_tree(tree: Any) -> tuple[list[Element], str]:
    """The parts of the section, and the CSS that chooses between picture and outline."""
    deck, n_leaves = Deck(Reading(tree, None, None, None, True), STYLE), tree.get_n_leaves()
    caption = f"Fitted on all rows, it has {counted(n_leaves, 'leaf', 'leaves')}."
    if n_leaves > 1:
        caption += " Start at the top and follow the branch that holds for a row."
    if deck.rarer is not None:
        rarer = deck.reading.classes[0][deck.rarer]
        caption += f" The darker a box, the more of its rows are of class {rarer}."
    leaves = [_leaves(deck)] if n_leaves <= MAX_LISTED_LEAVES else []
    if n_leaves > MAX_READABLE:
        picture = draw_tree(tree, "auto", STYLE, (PAGE, 1400))
        folded = [tag("details", tag("summary", "All its leaves"), table) for table in leaves]
        return [figure(None, picture, caption, wide=True), *folded], ""

    picture = draw_tree(tree, None, STYLE, (PAGE, 1400))
    views, css = [_outline(deck)], ""
    if (needed := float(picture.attrib["width"]) * LEAST_SCALE) <= PAGE:
        is_cut = any(line.text.endswith("…") for card in deck.cards(None) for line in card.branch)
        note = tag("p", "A list that ends in … is given in full below.", class_="note")
        views.append(tag("div", picture, *[note] * is_cut, class_="picture"))
        css = (
            f"@media (min-width: {needed + MARGINS:.0f}px) "
            "{ .picture { display: block; } .outline { display: none; } }"
        )
    return [figure(None, tag("div", *views), caption, wide=True), *leaves], css


def _outline(deck: Deck) -> Element:
    """The tree as nested lists, which wrap to any width."""
    cards = deck.cards(None)
    items = [tag("li", _outline_box(card, deck)) for card in cards]
    for card, item in zip(cards[1:], items[1:], strict=True):
        if len(items[card.parent]) == 1:
            items[card.parent].append(tag("ul"))
        items[card.parent][1].append(item)
    notes = (tag("p", note, class_="note") for note in deck.notes(cards))
    return tag("div", tag("ul", items[0]), *notes, class_="outline")


def _outline_box(card: Card, deck: Deck) -> Element:
    test = card.tooltip or "All"
    rows = counted(deck.nodes.rows[card.node], "row", "rows")
    if not deck.nodes.is_leaf[card.node]:
        return tag("div", test, " ", tag("span", f"· {rows}", class_="note"), class_="test")
    outcome = tag("b", _outcome(deck, card.node))
    facts = tag("span", outcome, " ", tag("span", f"· {rows}", class_="note"))
    return tag("div", tag("span", test), facts, class_="leaf", style=f"background: {card.fill}")


def _outcome(deck: Deck, node: int) -> str:
    """A leaf's real rate of the rarer or the predicted class, or its value."""
    reading = deck.reading
    if not reading.classes:
        return reading.prediction(node)
    k = int(deck.nodes.value[node].argmax()) if deck.rarer is None else deck.rarer
    return f"{percent(deck.shares(node)[k])} {reading.classes[0][k]}"


def _leaves(deck: Deck) -> Element:
    """A row for each leaf: the highest rate or value first, or class by class."""
    reading, nodes = deck.reading, deck.nodes
    cards = [
        card for card in deck.cards(None) if nodes.is_leaf[card.node] and nodes.rows[card.node]
    ]
    if reading.classes and deck.rarer is None:
        cards.sort(key=lambda card: (nodes.value[card.node].argmax(), -nodes.rows[card.node]))
    else:
        cards.sort(key=lambda card: -deck.shade[card.node])
    has_spread = reading.model.target.impurity == "squared_error"
    titles = ["rows", "real rate" if reading.classes else "prediction", *["spread"] * has_spread]
    body = []
    for card in cards:
        assert card.step is not None
        node, phrases = card.node, map(reading.phrase, card.step.path.values())
        conditions = [tag("div", text) for text in list(map(str, phrases)) or ["all rows"]]
        share = tag("span", f"({percent(nodes.rows[node] / nodes.rows[0])})", class_="note")
        cells = [
            tag("th", *conditions, scope="row"),
            tag("td", count(nodes.rows[node]), " ", share),
            tag("td", _outcome(deck, node), style=f"background: {card.fill}"),
            *[tag("td", quantity(np.sqrt(nodes.impurity[node])))] * has_spread,
        ]
        body.append(tag("tr", *cells))
    head = tag("tr", *(tag("th", title, scope="col") for title in ["conditions", *titles]))
    caption = (
        "A row belongs to the leaf whose conditions it all meets. These figures are of the rows "
        "that the tree was fitted on, so new rows will differ less from leaf to leaf."
        + " The spread is a standard deviation."
        * has_spread
    )
    table = tag("table", tag("thead", head), tag("tbody", *body), class_="leaves")
    return figure("Its leaves", table, caption, wide=True)
