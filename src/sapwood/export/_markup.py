"""SVG and HTML built as elements, so that the serialiser escapes all text."""

from __future__ import annotations

from xml.etree.ElementTree import Element

from ._spelling import plain

FONTS = "Arial, Helvetica, 'Liberation Sans', sans-serif"


def tag(name: str, /, *content: Element | str, **attributes: object) -> Element:
    """An element. In an attribute's name, `_` stands for `-` and is dropped at the end."""
    element = Element(name)
    for key, value in attributes.items():
        text = f"{value:.1f}" if isinstance(value, float) else plain(value)
        element.set(key.rstrip("_").replace("_", "-"), text)
    for item in content:
        if not isinstance(item, str):
            element.append(item)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + plain(item)
        else:
            element.text = (element.text or "") + plain(item)
    return element


def canvas(title: str, width: float, height: float, *content: Element) -> Element:
    """The root of an SVG picture."""
    return tag(
        "svg",
        *content,
        xmlns="http://www.w3.org/2000/svg",
        width=float(width),
        height=float(height),
        viewBox=f"0 0 {width:.1f} {height:.1f}",
        font_family=FONTS,
        font_size=12,
        role="img",
        aria_label=title,
    )


def polyline(points: list[tuple[float, float]], colour: str, **attributes: object) -> Element:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return tag("polyline", points=path, fill="none", stroke=colour, **attributes)
