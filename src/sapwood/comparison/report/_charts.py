"""Small SVG charts for the report."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from sapwood._util.arrays import Floats
from sapwood.export._cards import MUTED, PALETTE
from sapwood.export._markup import canvas, polyline, tag

WIDTH, HEIGHT = 420, 280
TOP, RIGHT, BOTTOM = 12, 20, 46
LETTER = 8  # the width of a digit
GRID = "#e4e8ed"
FOREST, TREE, OTHER_FOREST = PALETTE[0], PALETTE[5], PALETTE[2]


class Key(NamedTuple):
    """An entry of a legend."""

    text: str
    colour: str
    #: A style of CSS border, or "dot".
    mark: str = "solid"


def figure(
    title: str | None, content: Element, caption: str, keys: Sequence[Key] = (), wide: bool = False
) -> Element:
    marks = [
        tag("span", tag("i", class_=key.mark, style=f"color: {key.colour}"), key.text)
        for key in keys
    ]
    return tag(
        "figure",
        *[tag("h3", title)] if title else [],
        tag("div", content, class_="scroll"),
        *[tag("p", *marks, class_="legend")] if marks else [],
        *[tag("figcaption", caption, class_="note")] if caption else [],
        class_="wide" if wide else "half",
    )


class Axis:
    """Maps values to pixels, and picks round values to mark."""

    def __init__(
        self, title: str, values: Floats, log: bool = False, percent: bool = False
    ) -> None:
        self.title, self.log = title, log
        low, high = float(np.min(values)), float(np.max(values))
        if log:
            self.low, self.high = math.log(low) - 0.1, math.log(high) + 0.1
            steps = (1, 2, 5) if high <= 500 * low else (1,)
            marks = [step * 10**power for power in range(10) for step in steps]
            self.ticks = {float(x): f"{x:,}" for x in marks if low <= x <= high}
            return
        margin = (high - low) / 20 or abs(high) / 20 or 1
        self.low, self.high = low - margin, high + margin
        rough = (self.high - self.low) / 6
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * k for k in (1, 2, 5, 10) if unit * k >= rough)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        decimals = max(0, -math.floor(math.log10(step)))
        digits = math.floor(math.log10(max(-self.low, self.high) / unit))
        spec = f",.{decimals}f" if 1e-6 < step < 1e9 else f".{digits + 1}g"
        spec = f".{max(decimals - 2, 0)}%" if percent else spec
        self.ticks = {i * step: format(i * step, spec) if i else "0" for i in multiples}

    def place(self, values: Floats | float, start: float, end: float) -> Any:
        position = np.log(values) if self.log else np.asarray(values)
        return start + (position - self.low) / (self.high - self.low) * (end - start)


class Chart:
    """A pair of axes to draw on. The page explains the marks, so no label can cover one."""

    def __init__(self, x: Axis, y: Axis) -> None:
        self.x, self.y = x, y
        self.left = 30 + LETTER * max(map(len, y.ticks.values()), default=1)
        self.marks: list[Element] = []

    def line(self, x: Floats, y: Floats, colour: str) -> None:
        self.marks.append(polyline(self._points(x, y), colour, stroke_width=2))

    def guide(self, x: Floats, y: Floats) -> None:
        """A dotted line for what chance or the baseline would give."""
        self.marks.append(polyline(self._points(x, y), MUTED, stroke_dasharray="2 3"))

    def band(self, x: Floats, y: Floats, error: Floats, colour: str) -> None:
        edge = self._points(x, y + error) + self._points(x, y - error)[::-1]
        shape = polyline(edge, "none", fill_opacity="0.14")
        shape.set("fill", colour)
        self.marks.append(shape)

    def level(self, y: float, colour: str) -> None:
        """A dashed line across the chart."""
        self.marks.append(self._across(y, colour, stroke_width=2, stroke_dasharray="6 4"))

    def dots(self, x: Floats, y: Floats, colour: str, radius: float, opacity: float) -> None:
        circles = (tag("circle", cx=cx, cy=cy, r=radius) for cx, cy in self._points(x, y))
        self.marks.append(tag("g", *circles, fill=colour, fill_opacity=str(opacity)))

    def svg(self) -> Element:
        floor, middle = HEIGHT - BOTTOM, (TOP + HEIGHT - BOTTOM) / 2
        grid, texts = [], []
        for value, text in self.y.ticks.items():
            grid.append(self._across(value, GRID))
            y = self.y.place(value, floor, TOP) + 4
            texts.append(tag("text", text, x=self.left - 6, y=y, text_anchor="end"))
        taken = 0.0
        for value, text in self.x.ticks.items():
            x, half = self.x.place(value, self.left, WIDTH - RIGHT), LETTER * len(text) / 2 + 3
            if taken <= x - half and x + half <= WIDTH:
                grid.append(polyline([(x, TOP), (x, floor)], GRID))
                texts.append(tag("text", text, x=x, y=floor + 20))
                taken = x + half
        texts.append(tag("text", self.x.title, x=(self.left + WIDTH - RIGHT) / 2, y=HEIGHT - 6))
        texts.append(tag("text", self.y.title, transform=f"translate(13 {middle}) rotate(-90)"))
        labels = tag("g", *texts, fill=MUTED, text_anchor="middle", font_size=13)
        title = f"{self.y.title} against {self.x.title}"
        return canvas(title, WIDTH, HEIGHT, *grid, *self.marks, labels)

    def _points(self, x: Floats, y: Floats) -> list[tuple[float, float]]:
        across = self.x.place(x, self.left, WIDTH - RIGHT)
        return list(zip(across, self.y.place(y, HEIGHT - BOTTOM, TOP), strict=True))

    def _across(self, value: float, colour: str, **attributes: object) -> Element:
        y = self.y.place(value, HEIGHT - BOTTOM, TOP)
        return polyline([(self.left, y), (WIDTH - RIGHT, y)], colour, **attributes)
