"""Tables as lines of text."""

from __future__ import annotations

from ._spelling import is_wide


def align(rows: list[list[str]], n_left: int = 1) -> list[str]:
    """A heading, a rule and the other rows. Columns after the first `n_left` are set right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def pad(j: int, cell: str) -> str:
        room = " " * (widths[j] - _width(cell))
        return cell + room if j < n_left else room + cell

    ruled = [rows[0], ["-" * n for n in widths], *rows[1:]]
    return ["  ".join(pad(j, cell) for j, cell in enumerate(row)).rstrip() for row in ruled]


def _width(text: str) -> int:
    return len(text) + sum(map(is_wide, text))
