"""A tree as an SVG picture, with no drawing library."""

from __future__ import annotations

from typing import Any
from xml.etree.ElementTree import Element, tostring

from ._cards import PAPER, RULE, Style
from ._layout import FONT_SIZE, Box, Depth, Label, Scene, compose
from ._markup import canvas, polyline, tag
from ._reading import Names, ShowMissing
from ._spelling import is_wide

ROOM = (1400, 1400)


def export_svg(
    decision_tree: Any,
    *,
    max_depth: Depth = "auto",
    feature_names: Names = None,
    class_names: Names = None,
    impurity: bool = False,
    node_ids: bool = False,
    proportion: bool = False,
    precision: int | None = None,
    show_missing: ShowMissing = True,
) -> str:
    """Draw a fitted tree as SVG, to save as a file or to put in a page.

    Under `max_depth="auto"` the picture shows as many levels as fit on a wide screen, and says so
    if that is not all. The other parameters are those of `plot_tree`.
    """
    style = Style(impurity=impurity, node_ids=node_ids, proportion=proportion)
    scene = compose(
        decision_tree,
        max_depth,
        feature_names,
        class_names,
        precision,
        show_missing,
        style,
        _estimate_width,
        ROOM,
    )
    return tostring(_picture(scene), encoding="unicode")


def draw_tree(tree: Any, max_depth: Depth, style: Style, room: tuple[float, float]) -> Element:
    """The picture as an element of a page, which has this much room for it."""
    return _picture(compose(tree, max_depth, None, None, None, True, style, _estimate_width, room))


def _picture(scene: Scene) -> Element:
    return canvas(
        "Decision tree",
        scene.width,
        scene.height,
        tag("rect", width="100%", height="100%", fill=PAPER),
        *(polyline(wire, RULE) for wire in scene.wires),
        *map(_box, scene.boxes),
        *map(_label, scene.labels),
    )


def _box(box: Box) -> Element:
    rect = tag("rect", x=box.x, y=box.y, width=box.width, height=box.height, fill=box.fill)
    if box.outline != "none":
        rect.attrib |= {"stroke": RULE, "rx": "5"}
    if box.outline == "dashed":
        rect.set("stroke-dasharray", "4 3")
    return rect


def _label(label: Label) -> Element:
    text = tag("text", label.line.text, x=label.x, y=label.baseline, fill=label.line.ink)
    if label.centred:
        text.set("text-anchor", "middle")
    if label.line.bold:
        text.set("font-weight", "bold")
    if label.tooltip:
        text.append(tag("title", label.tooltip))
    return text


def _estimate_width(text: str, bold: bool) -> float:
    """The viewer picks the font, so this leaves room for a wide one, such as DejaVu Sans."""
    return sum(map(_ems, text)) * FONT_SIZE * (1.14 if bold else 1.0)


def _ems(character: str) -> float:
    if character in " .,:;!'|()[]/\\-fijlrtI":
        return 0.35
    if is_wide(character) or character in "MWmw@%…" or character > "\u036f":
        return 1.02
    if character in "<=>+#&~^":
        return 0.84
    return 0.76 if character.isupper() or not character.isascii() else 0.63
