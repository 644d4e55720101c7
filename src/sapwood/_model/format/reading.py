"""How the command line read a training file, so that it can read later files alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sapwood._data.schema.spelling import Spelling as Spelling

#: Unless something shows otherwise, a year of two digits is one of the hundred from this.
FIRST_YEAR = 1970


@dataclass(frozen=True)
class Reading:
    #: By the position of a column in the model.
    spellings: Mapping[int, Spelling] = field(default_factory=dict)
    has_header: bool = True
    #: The file's number of columns, and where the target and each column of the model stood.
    width: int = 0
    target_place: int = 0
    places: tuple[int, ...] = ()
    #: Whether a libsvm file counted its features from 0 or from 1.
    first_index: int | None = None


def write_reading(reading: Reading) -> dict[str, Any]:
    """Columns that are spelt alike share an entry, as tables can be very wide."""
    groups = defaultdict(list)
    for position, spelling in reading.spellings.items():
        groups[spelling].append(position)
    spellings = [
        {k: v for k, v in spelling._asdict().items() if v != Spelling._field_defaults[k]}
        | {"columns": positions}
        for spelling, positions in groups.items()
    ]
    return vars(reading) | {"spellings": spellings}


def read_reading(plain: Any) -> Reading:
    """The inverse of `write_reading`, for what `fits` the model."""
    spellings = {j: _spelling_of(group) for group in plain["spellings"] for j in group["columns"]}
    return Reading(**plain | {"spellings": spellings})


def fits(plain: Any, n_columns: int) -> bool:
    """Whether plain data from a file is a Reading for a model of so many columns."""
    reading = read_reading(plain)
    places = (*reading.places, reading.target_place) if reading.places else ()
    return (
        all(map(_is_sound, reading.spellings.values()))
        and _are_below(reading.spellings, n_columns)
        and type(reading.has_header) is bool
        and type(reading.width) is type(reading.target_place) is int
        and len(set(places)) == len(places) in (0, n_columns + 1)
        and _are_below(places, reading.width)
        and (reading.first_index is None or _are_below([reading.first_index], 2))
    )


def _spelling_of(group: dict[str, Any]) -> Spelling:
    return Spelling(**{key: value for key, value in group.items() if key != "columns"})


def _is_sound(spelling: Spelling) -> bool:
    return (
        spelling.decimal in (None, "point", "comma")
        and spelling.date_order in (None, "dmy", "mdy", "ymd")
        and (spelling.first_year is None or _are_below([spelling.first_year], 9901))
        and (spelling.unit is None or type(spelling.unit) is str)
        and type(spelling.unit_is_optional) is type(spelling.trimmed) is bool
        and type(spelling.thousands) is bool
        and type(spelling.missing) is type(spelling.not_missing) is tuple
        and all(type(word) is str for word in spelling.missing + spelling.not_missing)
    )


def _are_below(numbers: Any, limit: int) -> bool:
    return all(type(number) is int and 0 <= number < limit for number in numbers)
