"""The kind and the spelling of a column of a training file. What is in doubt is said or refused."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from sapwood._data.schema.grammar import FEW_VALUES, STRAY_SHARE
from sapwood._model.format.reading import Spelling
from sapwood.cli._console import counted, listed, option, say

from . import _columns as columns
from ._sheet import Sheet, as_text, stripped
from ._spellings import choose_first_year, seems_year_first, short_years, unit_of

#: Of a longer column, about so many cells say which kinds are worth a look.
SAMPLE_CELLS = 10_000
#: Other columns show a convention by so many first rows.
SURVEY_ROWS = 100_000
#: So many distinct cells can each be named in an option.
FEW_STRAYS = 5

#: A number but for a letter that looks like a digit, a sign or a mark: 3O, l2, 1..5 or 3,5.
_MISTYPED = r"^[-+]?[\d.,' OolI]*\d[\d.,' OolI]*$"
#: The open end of a scale: 3+, <1 or 5 or more.
_BOUND = r"(?i)^([<>≤≥]=? ?\d+|\d+ ?(\+|(or )?(more|less|over|plus)))$"
#: Letters and digits that are no amount with a unit: PC 17599 or C536379, but not 12 kg or 1.5M.
_CODE, _AMOUNT = r"\pL.*\d|\d.*\pL", r"^\W*\d[\d.,' ]*( \pL|°?\pL{2,}|°\pL|[kKMB])\W*$"

Read = tuple[pl.Series, Spelling]


class ColumnGuesser:
    def __init__(self, sheet: Sheet, marks: Collection[str]) -> None:
        """`marks` are the decimal marks of columns that have been read already."""
        self.sheet, self._marks = sheet, marks
        self._conventions: dict[str, str | None] = {}

    def read(self, name: str, kind: str | None, spelling: Spelling) -> Read:
        """A column as `kind` or, if that is None, as what it seems to be."""
        if kind is None and self._is_identifier(name, spelling):
            return self.sheet.cells[name], spelling
        cells = self.sheet.column(name)
        own = None if self.sheet.is_spelt(name) else columns.kind_of(cells.dtype)
        if (kind or own) == "category":
            return self._category(cells, spelling)
        values = columns.without_missing(cells, spelling)
        if own is None and kind is None:
            values, spelling = self._infer(values, spelling)
        elif kind is not None and kind != own:
            values, spelling = self._force(as_text(values), kind, spelling)
        if fault := columns.refuse_infinite(self.sheet, values):
            raise fault
        return values, spelling

    def _is_identifier(self, name: str, spelling: Spelling) -> bool:
        """Whether a column is sure to be left out as an identifier, and so needs no tidying."""
        text = self.sheet.cells[name]
        if not (self.sheet.is_spelt(name) and is_plainly_identifier(text)):
            return False
        return not _likely_kinds(stripped(text.gather_every(len(text) // SAMPLE_CELLS)), spelling)

    def convention(self, kind: str) -> str | None:
        """The one that the columns of the file show, if they agree."""
        if kind not in self._conventions:
            survey = columns.Survey(kind, self._marks if kind == "number" else ())
            survey.add(replace(self.sheet, cells=self.sheet.cells.head(SURVEY_ROWS)))
            self._conventions[kind] = survey.convention()
        return self._conventions[kind]

    def _category(self, cells: pl.Series, spelling: Spelling) -> Read:
        text = columns.category_text(cells, spelling)
        if self.sheet.traits.typed:
            return text, spelling
        distinct = text.unique().drop_nulls().sort()
        if spelt := distinct.filter(distinct.is_in(columns.usual_missing(spelling))).to_list():
            say(
                f"Column {cells.name!r}: {listed(list(map(repr, spelt)))} counts as missing. "
                f"If it is a category, pass {option('not-missing', f'{cells.name}={spelt[0]}')}."
            )
            text = text.replace(spelt, None)
        categories = distinct.str.normalize("NFC")
        if not categories.equals(distinct):
            text = text.str.normalize("NFC")
        categories = categories.unique(maintain_order=True)
        folded = categories.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
        if (alike := folded.is_duplicated()).any():
            first, second = categories.filter(folded == folded.filter(alike)[0])[:2]
            say(
                f"Column {cells.name!r}: {first!r} and {second!r} are kept as different categories."
            )
        return text, spelling

    def _force(self, text: pl.Series, kind: str, spelling: Spelling) -> Read:
        attempt = _Attempt(self.sheet, text, columns.quantities(text, spelling), kind, spelling)
        if attempt.strays.len():
            raise self._refuse(attempt, is_forced=True)
        return self._settle(attempt)

    def _infer(self, text: pl.Series, spelling: Spelling) -> Read:
        if not (kinds := _likely_kinds(text, spelling)):
            return self._category(text, spelling)
        distinct, attempts = columns.quantities(text, spelling), []
        for kind in kinds:
            attempts.append(attempt := _Attempt(self.sheet, text, distinct, kind, spelling))
            if not attempt.strays.len():
                if kind == "number" and self._are_padded(text, distinct):
                    return self._category(text, spelling)
                return self._settle(attempt)
        best = min(attempts, key=lambda attempt: attempt.n_strays)
        if 2 * best.n_strays < (n_cells := _count(text, distinct)):
            if best.has_slips(n_cells):
                raise self._refuse(best, is_forced=False)
            _, cell = self.sheet.point_at(text, text == best.strays[0])
            say(f"{cell} is not a {best.kind} and looks meant, so the column is a category.")
        return self._category(text, spelling)

    def _are_padded(self, text: pl.Series, distinct: pl.Series) -> bool:
        """Whether the digits are names, such as 007, and not amounts."""
        padded = text.str.contains(r"^0\d+$")
        if not (padded.any() and distinct.str.contains(r"^\d+$").all()):
            return False
        (_, cell), override = (
            self.sheet.point_at(text, padded),
            option("type", f"{text.name}=number"),
        )
        if distinct.str.len_chars().n_unique() > 1 and padded.sum() == 1:
            keep = option("type", f"{text.name}=category")
            raise ValueError(f"{cell} may be a code or a number. Pass {keep} or {override}.")
        say(f"{cell} has a leading zero, so the column is a category. If not, pass {override}.")
        return True

    def _settle(self, attempt: _Attempt) -> Read:
        """Where the readings differ, follow the other columns of the file, or ask."""
        text, kind, spelling, found = attempt.text, attempt.kind, attempt.spelling, attempt.found
        choice = next(iter(found)) if len(found) == 1 else None
        if (cell := columns.first_in_doubt(attempt.distinct, found)) is not None:
            choice = self.convention(kind)
            if choice is None and not columns.is_fraction_by_default(cell, kind, self.sheet):
                raise columns.refuse_doubt(self.sheet, text, cell, kind)
            choice = choice or "point"
        if kind == "number" and spelling.unit:
            columns.say_unit(text.name, spelling.unit)
        if attempt.has_short_years:
            columns.say_century(text.name, spelling)
        spelling = columns.with_convention(spelling, kind, choice)
        values = columns.spread(
            text, attempt.distinct, found.get(choice, next(iter(found.values())))
        )
        return columns.without_missing(values, spelling) if kind == "number" else values, spelling

    def _refuse(self, attempt: _Attempt, is_forced: bool) -> ValueError:
        text, strays, kind = attempt.text, attempt.strays, attempt.kind
        _, cell = self.sheet.point_at(text, text == strays[0])
        n_more = attempt.n_strays - 1
        if 2 * n_more >= text.count():
            return ValueError(f"{cell} is not a {kind}, nor are most cells.")
        ways = []
        if len(strays) <= FEW_STRAYS:
            words = [f"{text.name}={s}" if self._occurs_beside(s, text.name) else s for s in strays]
            ways.append(
                f"read {'these' if n_more else 'it'} as missing with "
                + " ".join(option("missing", word) for word in words)
            )
        if not is_forced:
            ways.append(f"keep the column as text with {option('type', f'{text.name}=category')}")
        elif not ways:
            ways.append(f"leave the column out with {option('drop', text.name)}")
        more = f" (and {counted(n_more, 'more cell')})" if n_more else ""
        return ValueError(
            f"{cell}{more} cannot be read as a {kind} like the rest. "
            f"You can {', or '.join(ways)}, or correct the file."
        )

    def _occurs_beside(self, cell: str, name: str) -> bool:
        """Whether --missing with this word could touch another column."""
        others = self.sheet.cells.drop(name).select(pl.col(pl.String))
        is_number = (
            pl.Series([cell.replace(",", ".")]).cast(pl.Float64, strict=False)[0] is not None
        )
        return is_number or any((column == cell).any() for column in others)


class _Attempt:
    """A column read as one kind, under each convention that explains the most cells."""

    def __init__(
        self, sheet: Sheet, text: pl.Series, distinct: pl.Series, kind: str, spelling: Spelling
    ) -> None:
        years = short_years(distinct, spelling.date_order) if kind == "date" else []
        if years and spelling.date_order is None and seems_year_first(distinct):
            raise columns.refuse_year_first(sheet, text, distinct[0])
        if years and spelling.first_year is None:
            spelling = spelling._replace(first_year=choose_first_year(years))
        if kind == "number" and spelling.unit is None:
            spelling = spelling._replace(unit=unit_of(_sample(text, spelling)))
        found = columns.readings(distinct, kind, spelling, sheet)
        fewest = min(values.null_count() for values in found.values())
        self.found = {choice: v for choice, v in found.items() if v.null_count() == fewest}
        self.text, self.distinct, self.kind, self.spelling = text, distinct, kind, spelling
        self.has_short_years = bool(years)
        #: The distinct cells that are not of the kind, and how many cells those are.
        self.strays = distinct.filter(next(iter(self.found.values())).is_null())
        self.n_strays = _count(text, self.strays)

    def has_slips(self, n_cells: int) -> bool:
        """Whether the strays are mistakes, and not the codes or classes of a category."""
        strays = self.strays
        is_rare = self.n_strays <= max(1, STRAY_SHARE * n_cells)
        is_scale = len(self.distinct) - len(strays) <= FEW_VALUES
        if self.kind != "number":
            return is_rare or not is_scale
        is_mistyped = strays.str.contains(_MISTYPED)
        is_code = strays.str.contains(_CODE) & ~strays.str.contains(_AMOUNT) & ~is_mistyped
        n_codes = int(is_code.sum())
        if 2 * n_codes > len(strays) and n_codes > (FEW_VALUES if is_rare else 2):
            return False
        if not (is_scale and is_rare):
            return not is_scale
        are_ends = len(strays) <= 2 and strays.str.contains(_BOUND).all()
        is_meant = are_ends or self.n_strays >= 3 * len(strays)
        return bool(is_mistyped.any() or self.spelling.unit or not is_meant)


def is_plainly_identifier(text: pl.Series) -> bool:
    """Whether a long column has nearly no repeats, which spares a table of all its values."""
    is_varied = text.count() > SURVEY_ROWS and text.head(1000).n_unique() > 900
    return is_varied and distinct_share(text) > 0.97


def distinct_share(text: pl.Series) -> float:
    """To within about a hundredth."""
    return float(text.to_frame().select(pl.first().approx_n_unique()).item() / text.count())


def _likely_kinds(text: pl.Series, spelling: Spelling) -> list[str]:
    sample, signs = _sample(text, spelling), columns.SIGNS.items()
    return [kind for kind, sign in signs if 2 * sample.str.contains(sign).sum() > len(sample)]


def _sample(text: pl.Series, spelling: Spelling) -> pl.Series:
    """Cells from all parts of a column, without missing values."""
    sample = text.drop_nulls().gather_every(text.count() // SAMPLE_CELLS + 1)
    return sample.filter(sample.is_in(columns.quantities(sample, spelling).implode()))


def _count(text: pl.Series, among: pl.Series) -> int:
    return int(text.is_in(among.implode()).sum()) if among.len() else 0
