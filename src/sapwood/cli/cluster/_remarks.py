"""What reading a slice has to say, and how the slices are held to one way of writing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from sapwood._model.format.reading import Spelling
from sapwood.cli._console import held_back, say
from sapwood.cli.reading.folders import Slice, naming

#: What a slice finds out for itself where text is read as numbers or dates.
CONVENTIONS = ("decimal", "date_order", "first_year", "unit")


@dataclass
class Remarks:
    lines: list[str] = field(default_factory=list)
    #: By column and convention.
    choices: dict[tuple[str, str], object] = field(default_factory=dict)

    def note(self, spellings: Mapping[str, Spelling]) -> None:
        for name, spelling in spellings.items():
            for convention in CONVENTIONS:
                if (choice := getattr(spelling, convention)) is not None:
                    self.choices[name, convention] = choice

    def join(self, other: Remarks) -> Remarks:
        for (name, convention), choice in other.choices.items():
            if (first := self.choices.get((name, convention), choice)) != choice:
                raise ValueError(
                    f"Column {name!r} seems to have --{convention.replace('_', '-')} {first} in "
                    f"some rows, and {choice} in others. Pass that option, or correct the files."
                )
        return Remarks(list(dict.fromkeys(self.lines + other.lines)), self.choices | other.choices)

    def say(self) -> None:
        for line in self.lines:
            say(line)


@contextmanager
def remarking(part: Slice) -> Iterator[Remarks]:
    """For the reading of a slice on a worker, whose standard error nobody sees."""
    with naming(part.path), held_back() as lines:
        yield Remarks(lines)
