"""A file as people save it gives the same table as a clean one, or a message that says why not."""

import datetime as dt
import re
import shlex

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from sapwood._data.schema import Schema
from sapwood._model.format.reading import Reading
from sapwood.cli._arguments import build_parser
from sapwood.cli.reading.scoring import read_batches
from sapwood.cli.reading.training import read_training

CLEAN = """\
amount,count,city,joined,member,label
1234.5,12,Zürich,2024-01-15,true,yes
-20.25,1500,"Paris, FR",2024-02-03,false,no
,7,None,2023-12-25,true,None
0.75,25000,,2024-03-04,false,no
"""
DAYS = [(2024, 1, 15), (2024, 2, 3), (2023, 12, 25), (2024, 3, 4)]
TABLE = pl.DataFrame(
    {
        "amount": [1234.5, -20.25, None, 0.75],
        "count": [12, 1500, 7, 25000],
        "city": ["Zürich", "Paris, FR", "None", None],
        "joined": [dt.datetime(*day) for day in DAYS],
        "member": [True, False, True, False],
        "label": ["yes", "no", "None", "no"],
    }
)
SEMICOLONS = re.sub(",(?! )", ";", CLEAN).replace('"', "")


def dates(layout):
    return re.sub(r"\d{4}-\d\d-\d\d", lambda m: f"{dt.date.fromisoformat(m[0]):{layout}}", CLEAN)


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": "\n\n" + CLEAN.replace("yes\n", "yes\n\n  \n,,,,,\n") + "\n\n",
    "title": "Sales, by town\nExported,today\n\n" + CLEAN,
    "title that names the target": "Target,label,,,,\n" + CLEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "totals": CLEAN + "Total,26519,,,,4\n",
    "footnotes": CLEAN + "\nSource: the shop\n\n* rounded,,,,,\n",
    "totals and a footnote": CLEAN + "Total,26519,,,,4\n,,,,,\nSource: the shop\n",
    "spaces": re.sub(",(?! )", " , ", CLEAN),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "tabs": SEMICOLONS.replace(";", "\t"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace("1234.5", "1 234,5")
    .replace(".", ",")
    .replace("1500", "1.500")
    .replace("25000", "25.000"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("1500", '"1,500"'),
    "accounting": CLEAN.replace("-20.25", "($20.25)")
    .replace("1234", "$1234")
    .replace("0.7", "$0.7"),
    "typographic": CLEAN.replace("-20", "−２０"),
    "spelt missing values": CLEAN.replace("\n,7", "\n#DIV/0!,7").replace(",,", ",N/A,"),
    "None among numbers": CLEAN.replace("\n,7", "\nNone,7"),
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    "capital booleans": CLEAN.replace("true", "TRUE"),
    "rows without a target": CLEAN + "see the notes\n1,2,Oslo,2024-01-01,true,NA\n",
    **{f: dates(f) for f in ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%b-%y", '"%B %d, %Y"']},
}


@pytest.fixture
def read(tmp_path):
    """Save some text, or take a path, and read it as `sapwood splits` does."""

    def read(content, *options):
        path = tmp_path / "table.csv" if isinstance(content, str | bytes) else content
        if path is not content:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        arguments = ["splits", str(path), "--target", "label", *options]
        table = read_training(build_parser().parse_args(arguments))
        return table.X.cast({pl.Int8: int, pl.Int16: int, pl.Int32: int}).with_columns(table.y)

    return read


def column(*cells, separator=";"):
    """A file with one column, x, beside the target."""
    rows = [f"{cell}{separator}{'ab'[i % 2]}" for i, cell in enumerate(cells)]
    return "\n".join([f"x{separator}label", *rows])


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_the_way_of_saving_changes_nothing(read, text):
    assert_frame_equal(read(text), TABLE, check_exact=True)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "gb18030"])
def test_another_encoding_must_be_named(read, encoding):
    with pytest.raises(ValueError, match=r"Line \d is not utf-8 .* --encoding"):
        read(CLEAN.encode(encoding))
    assert_frame_equal(read(CLEAN.encode(encoding), "--encoding", encoding), TABLE)


def test_a_workbook(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["A cover page"])
    sheet = book.create_sheet("Data")
    for row in [["A title"], [], TABLE.columns, *TABLE.rows()]:
        sheet.append([None, *row])
    book.save(tmp_path / "book.XLSX")
    assert_frame_equal(read(tmp_path / "book.XLSX"), TABLE, check_exact=True)
    with pytest.raises(ValueError, match=r"no sheet 'Date'. It has Sheet, Data"):
        read(tmp_path / "book.XLSX", "--sheet", "Date")
    sheet["C5"] = "about 3"
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(ValueError, match="'count', row 5: 'about 3'"):
        read(tmp_path / "book.xlsx")


def test_a_number_in_a_workbook_has_one_reading_but_text_may_have_two(read, tmp_path):
    book = openpyxl.Workbook()
    for row in ["x", "y", "label"], [1.234, "2,5", "a"], [2.345, "3", "b"]:
        book.active.append(row)
    book.save(path := tmp_path / "book.xlsx")
    for options in [], ["--decimal", "comma"]:
        assert read(path, *options).rows() == [(1.234, 2.5, "a"), (2.345, 3, "b")]
    book.active["A2"], book.active["A3"] = "1.234", "7"
    book.save(path)
    assert read(path)["x"].to_list() == [1234, 7]


def test_parquet_keeps_its_own_types(read, tmp_path):
    table = TABLE.with_columns(city=pl.Series(["1", "NA", "1", "2"]))
    table.write_parquet(path := tmp_path / "table.parquet")
    assert_frame_equal(read(path), table)
    changed = read(path, "--type", "city=number", "--type", "count=category", "--missing=-20.25")
    assert changed["city"].to_list() == [1, None, 1, 2]
    assert changed["count"].to_list() == ["12", "1500", "7", "25000"]
    assert changed["amount"].to_list() == [1234.5, None, None, 0.75]


YMD = ["--date-order", "ymd"]
UTC_NOON = dt.datetime(2024, 1, 1, 12, tzinfo=dt.UTC)


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["007", "012", "120"], [], ["007", "012", "120"]),
        (["007", "012", "120"], ["--type", "x=number"], [7, 12, 120]),
        (["2", "3", "4", "5more"] * 2, [], ["2", "3", "4", "5more"] * 2),
        (["10-14", "0-4", "5-9"], [], ["10-14", "0-4", "5-9"]),
        (["1st", "2nd", "2nd"], [], ["1st", "2nd", "2nd"]),
        (['5" pipe', "rod", '"a ""b"""'], [], ['5" pipe', "rod", 'a "b"']),
        (['"two\nlines"', "one"], [], ["two\nlines", "one"]),
        (["NA", "EU", "none", "-"], [], [None, "EU", "none", "-"]),
        (["NA", "EU"], ["--not-missing", "NA"], ["NA", "EU"]),
        (["1", "-999", "-999.0"], ["--missing=-999"], [1, None, None]),
        ([2**63 + 1, 2**63 + 2], [], [2**63 + 1, 2**63 + 2]),
        (["1.234", "5"], ["--decimal", "comma"], [1234, 5]),
        (["1.234", "5"], ["--decimal", "point"], [1.234, 5]),
        (["0.123", "1.234"], [], [0.123, 1.234]),
        (["12 kg", "1,5 kg"], [], [12, 1.5]),
        (["7%", "12.5%"], [], [0.07, 0.125]),
        (["1/2/2024"] * 2, ["--date-order", "dmy"], [dt.datetime(2024, 2, 1)] * 2),
        (["31/01/24", "15/02/24"], [], [dt.datetime(2024, 1, 31), dt.datetime(2024, 2, 15)]),
        (["24/01/15", "99/2/3"], YMD, [dt.datetime(2024, 1, 15), dt.datetime(1999, 2, 3)]),
        (["24-01-15", "24-02-03"], YMD, [dt.datetime(2024, 1, 15), dt.datetime(2024, 2, 3)]),
        (["24.01.15 10:30"] * 2, YMD, [dt.datetime(2024, 1, 15, 10, 30)] * 2),
        (["2024年1月5日", "9999-12-31"], [], [dt.datetime(2024, 1, 5), dt.datetime(9999, 12, 31)]),
        (["2024-01-01T12:00Z", "2024-01-01 06:30:00-05:30"], [], [UTC_NOON] * 2),
        (["12:05 AM", "1:00:01.5 pm"], [], [dt.time(0, 5), dt.time(13, 0, 1, 500_000)]),
        (["25:00", "-0:01:30"], [], [dt.timedelta(hours=25), dt.timedelta(seconds=-90)]),
    ],
)
def test_cells(read, cells, options, expected):
    assert read(column(*cells), *options)["x"].to_list() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (column(1, 2, "3O", 4), r"'x', row 4: '3O' .* --missing 3O.* --type x=category"),
        (column(*range(30), *["<1"] * 9), r"row 32: '<1' \(and 8 more cells\)"),
        ("Title\n\n" + column(1, 2, "two", 4), "row 6: 'two'"),
        (column("1.5", "2.5", "3,5"), "row 4: '3,5'"),
        (column("1 kg", "2 kg", "3 kg", "4"), "row 5: '4'"),
        (column(5, "1.234"), r"row 3: '1.234' can be read in two ways.* --decimal"),
        (column(5, '"1,234"', separator=","), r"row 3: '1,234' can be read in two ways"),
        (column("1/1/2024", "1/2/2024"), r"row 3: '1/2/2024' .* --date-order"),
        (column("24/01/15", "24/01/16"), "row 2: '24/01/15' may begin with its year.* ymd"),
        (column("23.12.01", "24.01.01"), "may begin with its year"),
        (column("85/03/12", "62/11/12"), "may begin with its year"),
        (column("2024-01-01", "2024-02-30", "2024-03-01"), "row 3: '2024-02-30'"),
        (column(1, 20, "03"), "row 4: '03' may be a code"),
        (column(1, "inf"), "row 3: 'inf' is infinite"),
        (column(1, "2,5", separator=","), "Row 3 has more cells than the header"),
        (column(*[1] * 300, "2,5", separator=","), "Row 302 has more cells than the header"),
        (column(1, '"2', 3), "Row 3 opens a quotation mark"),
        (column(*[1] * 300, "1,a,", separator=","), "Row 302 has more cells"),
        ("x,x,label\n1,2,a", "Two columns are named 'x'"),
        ("x,lable\n1,a", "no column 'label' .* Did you mean 'lable'"),
        ("x,label\n1,\n2,", "'label' has no values"),
        ("x,label\n", "no rows"),
        ("label\na\nb", "no column besides"),
        (" \n", "empty"),
        ("", "empty"),
    ],
)
def test_doubt_is_refused_with_its_place(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_what_was_inferred_is_said(read, capsys):
    rows = [f"id{i},{i % 7}.5,{'ab'[i % 2]},,x,{i % 3 if i else ''}" for i in range(30)]
    table = read("\n".join(["key,size,kind,void,note,label", *rows]), "--drop", "NOTE")
    assert table.columns == ["size", "kind", "label"]
    said = capsys.readouterr().err
    for part in "Left out 1 row", "classification of 'label' into 3", "number (1): size":
        assert part in said
    for part in "category (1): kind", "empty: void", "identifiers: key":
        assert part in said


def test_prediction_reads_with_the_types_of_the_model(tmp_path, capsys):
    trained = {"code": ["007", "7", "NA"], "grade": [1, 2.5, 3], "size": [1.0, 2.0, 3.0]}
    schema, _ = Schema.learn(trained, ["grade"])
    path = tmp_path / "new.csv"
    path.write_text("Size,grade,code\n010,1.0,007\n-,2.50,7\n1,x,NA\n2,,07\n")
    options = build_parser().parse_args(["predict", "model", str(path)])
    with read_batches(options, schema, Reading()) as batches:
        (X,) = (batch.X for batch in batches)
    encoded = pl.DataFrame(schema.encode(X), orient="row").fill_nan(None)
    assert encoded.rows() == [(0, 0, 10), (1, 1, None), (2, None, 1), (None, None, 2)]
    assert "'code', row 5: '07' did not occur" in capsys.readouterr().err


TICKETS = [*range(17000, 17075), *(f"{prefix} {n}" for prefix in ("PC", "A/5") for n in range(12))]


@pytest.mark.parametrize(
    "cells",
    [
        TICKETS * 2,
        [*range(17000, 17300), *(f"C{n}" for n in range(5000, 5025))] * 2,
        [0, 1, 2] * 20 + ["3+"] * 4,
        [0, 1, 2] * 20 + ["3+"],
        [1, 2, 3] * 20 + ["none given"] * 3,
    ],
    ids=["tickets", "few invoices", "3+", "one 3+", "a repeated word"],
)
def test_codes_are_not_slips(read, cells):
    assert read(column(*cells))["x"].to_list() == list(map(str, cells))


@pytest.mark.parametrize(
    "strays",
    [
        ["3O"],
        ["3O", "l9", "forty"],
        ["3O"] * 5,
        ["-5 y"],
        [f"{n} years" for n in range(25)],
        [f"<{n}" for n in range(25)],
    ],
)
@pytest.mark.parametrize("ages", [range(18, 80), [20, 30, 40] * 90])
def test_the_first_advice_on_a_slip_works(read, strays, ages):
    text = column(*ages, *strays)
    with pytest.raises(ValueError, match="cannot be read as a number") as caught:
        read(text)
    advice = shlex.split(re.search(r" with (--.*?), or ", str(caught.value))[1])
    assert read(text, *advice).height == len(ages) + len(strays)


def test_short_rows_are_counted_and_the_first_is_named(read, capsys):
    table = read("label,x,z\na,1,\nb,2\na,3,4\nb,4")
    assert table["z"].to_list() == [None, None, 4, None]
    assert "Too few cells in 2 rows, first in row 3" in capsys.readouterr().err
