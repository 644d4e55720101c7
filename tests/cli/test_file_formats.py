"""Each format gives the table that it holds, through `fit` and then `predict`."""

import bz2
import datetime as dt
import gzip
import lzma
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import sapwood as sw
from sapwood.cli._arguments import build_parser
from sapwood.cli.reading.training import read_training

CSV = "size,town,label\n1.5,New York,a\n2,Zürich,b\n,Zürich,c\n-7,Oslo,a\n"
ROWS = [(1.5, "New York"), (2, "Zürich"), (None, "Zürich"), (-7, "Oslo")]
ARFF = """\
% A comment, with 100% of a line.
@RELATION 'some towns'
@ATTRIBUTE\tsize INTEGER
@attribute 'town' {'New York', Zürich,Oslo} % another
@attribute label{a,b,c}

@DATA
1.5,'New York',a
2, "Zürich", b
% and another
?,Zürich,c
{0 -7, 1 Oslo}
"""
JSON = """\
{"size": 1.5, "town": "New York", "label": "a"}
{"town": "Zürich", "size": 2, "label": "b"}

{"town": "Z\\u00fcrich", "label": "c"}
{"size": -7, "town": "Oslo", "label": "a"}
"""
ALIGNED = (
    ' size  town       label\n  1.5  "New York" a\n    2\tZürich     b \n   NA  Zürich c\n-7 Oslo a'
)
FROM_R = '"size" "town" "label"\n"1" 1.5 "New York" "a"\n"2" 2 "Zürich" "b"\n'
FROM_R += '"3" NA "Zürich" "c"\n"9" -7 "Oslo" "a"\n'
FILES = {
    "t.csv.gz": gzip.compress(CSV.encode(), mtime=0),
    "t.CSV.BZ2": bz2.compress(CSV.encode()),
    "t.xz": lzma.compress(CSV.encode()),
    "t.arff": ARFF,
    "windows.arff": "\ufeff" + ARFF.replace("\n", "\r\n"),
    "t.arff.gz": gzip.compress(ARFF.encode(), mtime=0),
    "t.jsonl": JSON,
    "nan.ndjson": JSON.replace('{"town": "Z\\', '{"size": NaN, "town": "Z\\'),
    "aligned.txt": ALIGNED,
    "r.txt": FROM_R,
    "r.csv": re.sub(" (?!Y)", ",", FROM_R),
    "r.tsv": re.sub(" (?!Y)", "\t", FROM_R).replace('"', ""),
}
IRIS = "5.1,3.5,setosa\n4.9,3.0,setosa\n7.0,3.2,versicolor\n6.4,3.2,versicolor\n\n"


def save(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)


def read(name, *options):
    return read_training(build_parser().parse_args(["splits", name, "--target", "label", *options]))


@pytest.mark.parametrize("name", FILES)
def test_a_format_holds_the_same_table(train, score, name):
    save(name, FILES[name])
    assert read(name).X.rows() == ROWS
    train(None, name=name)
    assert score(None, name=name) == score(CSV) == list("abca")


def test_a_zip_file_of_one_table(run):
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in "data/t.csv", "__MACOSX/data/._t.csv", "README.txt":
            archive.writestr(name, CSV if name == "data/t.csv" else "notes")
    assert read("t.zip").X.rows() == ROWS
    with zipfile.ZipFile("t.zip", "a") as archive:
        archive.writestr("u.csv", CSV)
    with pytest.raises(ValueError, match=r"one table, but has data/t\.csv, u\.csv"):
        read("t.zip")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.dta", b"\x72\x02\x01\0", "a Stata file.*read_stata"),
        ("t.sav", b"", "an SPSS file.*read_spss"),
        ("t.csv", b"$FL2@(#) SPSS", "an SPSS file"),
        ("t.sas7bdat", b"", "a SAS file.*read_sas"),
        ("t.json", b"[]", r"JSON.*\.jsonl"),
        ("t.csv", gzip.compress(b"a", mtime=0), r"gzip data.*\.gz"),
        ("t.txt", ARFF, r"is ARFF.*\.arff"),
        ("a1a", "-1 3:1 11:1\n", r"libsvm.*\.libsvm"),
        ("t.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:-12], "cannot be unpacked"),
        ("t.zip", CSV, "cannot be unpacked"),
        ("t.arff", ARFF + "1,Oslo,a,7\n", "line 13"),
        ("t.arff", ARFF + "1,Oslo,a,7%\n", "line 13"),
        ("t.arff", ARFF + "1,Rome,a\n", "Rome.*line 13"),
        ("t.jsonl", JSON + '{"size": 1, "to', "Line 6 is not one JSON object"),
        ("t.svm", "1 a:b\n", "cannot be read as libsvm"),
        ("t.txt", ALIGNED + "\n3     a", "Row 6 has fewer cells"),
        ("t.csv", "x,label\n2,5,a\n3,5,b\n", "Row 2 has more cells"),
    ],
)
def test_what_cannot_be_read_is_named(run, name, content, message):
    save(name, content)
    with pytest.raises(ValueError, match=message):
        read(name)


def test_arff_keeps_its_declared_types(train, score):
    names = ["code {1,2,10}", 'day date "dd/MM/yyyy"', "note string", "n numeric"]
    head = "\n".join(["@relation r", *(f"@attribute {name}" for name in names), "@data\n"])
    said = train(head + "1,01/02/2024,'a, b',0\n10,02/01/2024,NA,1\n" * 3, "", name="t.arff")
    assert "regression of 'n'" in said and "category (2): code, note" in said
    train(None, "--drop code --drop note", name="t.arff")
    assert score("day\n2024-02-01\n2024-01-02\n") == ["0.0", "1.0"]


def test_json_may_nest_and_leave_out_what_is_missing(train, score):
    rows = ['{"a": {"b": 1}, "c": 0, "label": "x"}', '{"a": {}, "c": 0, "label": "y"}']
    assert "number (2): a.b, c" in train("\n".join(rows), name="t.jsonl")
    assert score('{"c": 0}', name="new.jsonl") == ["y"]
    assert "no column 'a.b'" in score('{"d": 0}', name="new.jsonl", fails=True)


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_counts_features_as_in_training(train, score, zero_based):
    random = np.random.default_rng(0)
    X, y = (
        random.random((40, 5)).round(2) * (random.random((40, 5)) < 0.5),
        np.arange(40) % 2 * 2 - 1,
    )
    dump_svmlight_file(X, y, "t.svm", zero_based=zero_based)
    train(None, "", name="t.svm")
    expected = sw.DecisionTreeClassifier().fit(X, y).predict(X)
    assert (sw.load("model").predict(load_svmlight_file("t.svm")[0]) == expected).all()
    lines = Path("t.svm").read_text().splitlines()[:12]
    assert [int(score(f"{line} 99:1", name="new.svm")[0]) for line in lines] == list(expected[:12])


@pytest.mark.parametrize("target", ["", "--target species", "--target setosa"])
def test_a_first_row_of_data_is_not_taken_for_names(train, target):
    assert re.search("Row 1 looks like data.*--no-header", train(IRIS, target, fails=True))


@pytest.mark.parametrize("header", ["2019,2020,2021", "400.5,401,label", "0,1,2"])
def test_names_may_be_numbers(train, header):
    said = train(f"{header}\n1.5,2,0\n3,4.5,1\n", f"--target {header.split(',')[-1]}")
    assert "from 2 rows" in said


def test_a_file_without_a_header(train, score):
    assert "from 4 rows" in train(IRIS, "--no-header --target 3")
    assert score(IRIS) == ["setosa"] * 2 + ["versicolor"] * 2
    assert score("5,3\n7,3\n") == score("length,width\n5,3\n7,3\n") == ["setosa", "versicolor"]
    assert "has 4 columns" in score("1,2,3,4\n", fails=True)
    train("p,x,s\ne,x,y\ne,b,y\np,x,s\n", "--no-header --target 1 --drop 2")
    assert score("x,s\nb,y\n") == score("s\ny\n") == ["p", "e"]


def test_columns_without_names_for_a_model_that_has_them(train, score):
    train(CSV)
    assert "--no-header" in score("2,Zürich\n-7,Oslo\n", fails=True)
    assert score(None, "--no-header") == ["b", "a"]


def test_rows_without_a_header_for_a_model_trained_on_an_array(run, score):
    sw.DecisionTreeClassifier().fit([[1, 0], [2, 0], [3, 0]], list("abc")).save("model")
    for header in "", "x0,x1\n", "u,v\n":
        assert score(f"{header}1,0\n2,0\n3,0\n") == list("abc")
    assert score(",x1,x0\n0,0,1\n1,0,3\n") == score(",u,v\n0,1,0\n1,3,0\n") == ["a", "c"]
    assert "--header" in score("0,1\n3,0\n", fails=True)
    assert (score(None, "--header"), score(None, "--no-header")) == (["c"], ["a", "c"])


def test_a_workbook_with_merged_cells_and_a_hidden_sheet(run):
    book = openpyxl.Workbook()
    for row in ["x", "label"], [1, "a"], [2, "b"]:
        book.active.append(row)
    sheet = book.create_sheet("Shown")
    for row in ["A title"], ["x", "z", "label"], ["north", 1, "a"], [None, 2], ["south", 3, "b"]:
        sheet.append(row)
    for cells in "A1:C1", "A3:A4", "C3:C4":
        sheet.merge_cells(cells)
    book.active.sheet_state, book.active = "hidden", 1
    book.save("t.xlsx")
    table = read("t.xlsx")
    assert table.X.rows() == [("north", 1), ("north", 2), ("south", 3)]
    assert table.y.to_list() == ["a", "a", "b"]
    assert read("t.xlsx", "--sheet", "Sheet").X.rows() == [(1,), (2,)]


@pytest.mark.parametrize("names", [None, ["shop", "week"]])
def test_the_index_of_a_pandas_frame_is_no_feature(run, names):
    index = pd.MultiIndex.from_arrays([[5, 5, 7], [1, 2, 1]], names=names)
    pd.DataFrame({"x": [1, 2, 3], "label": list("aab")}, index).to_parquet("t.parquet")
    assert read("t.parquet").X.columns == ["x"]
    if names:
        assert read("t.parquet", "--type", "week=number").X.columns == ["x", "week"]


def test_periods_and_offsets_from_pandas(train, score):
    frequencies = ["M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-WED", "D", "h"]
    frame = pd.DataFrame({f: pd.period_range("1969-11-05", periods=3, freq=f) for f in frequencies})
    zone = dt.timezone(dt.timedelta(hours=5, minutes=30))
    frame["zoned"] = pd.date_range("2024-01-01", periods=3, tz=zone)
    frame.assign(label=list("abc")).to_parquet("t.parquet")
    X = read("t.parquet").X
    for name in frequencies:
        assert X[name].cast(pl.Datetime).to_list() == frame[name].dt.start_time.tolist(), name
    assert X["zoned"].to_list() == frame["zoned"].tolist()
    train(None, name="t.parquet")
    assert score(None, "--keep zoned --keep M", name="t.parquet") == list("abc")


@pytest.mark.parametrize("dtype", [pl.UInt8, pl.UInt32, pl.UInt64, pl.Int128])
def test_parquet_may_hold_any_type_of_integer(train, score, dtype):
    pl.DataFrame({"x": [3, 200], "label": [0, 1]}).cast(dtype).write_parquet("t.parquet")
    train(None, name="t.parquet")
    assert score(None, name="t.parquet") == score("x\n3\n200\n") == ["0", "1"]


def test_missing_values_at_the_end_of_each_row_shift_no_column(train, score):
    train("7,1,3,a\n9,2,3,b\n8,3,3,c\n", "--no-header --target last --drop 1")
    assert score("7,1,\n9,2,\n") == score("7,1,\n9,2,3\n") == ["a", "b"]
    train("a,1,3,\nb,2,3,\n", "--no-header --target 1")
    assert score("a,1,3,\nb,2,3,\n") == score("1,3,\n2,3,\n") == score("1,\n2,\n") == ["a", "b"]
    assert "of 'column 2'" in train("1,a,\n2,b,\n", "--no-header --target last")
    late = "1,a,\n" * 300 + "2,b,c\n"
    assert "'column 3' is empty in the first" in train(
        late, "--no-header --target last", fails=True
    )


@pytest.mark.parametrize("first", ["2001,2002", "NA,NA", "?,"])
def test_an_odd_first_row_gets_its_prediction(run, score, first):
    sw.DecisionTreeClassifier().fit([[1, 0], [2, 0], [3, 0]], list("abc")).save("model")
    assert score(f"{first}\n1,0\n2,0\n")[1:] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("3O,0\n2,0\n", "Row 1 is the header.*--no-header"),
        (",\n2,0\n", "later ones move up"),
        ("x0,x1\n,\n2,0\n", "later ones move up"),
    ],
)
def test_a_first_row_is_not_lost_in_silence(run, text, note):
    sw.DecisionTreeClassifier().fit([[1, 0], [2, 0]], list("ab")).save("model")
    save("new.csv", text)
    assert re.search(note, run("predict model new.csv").err)


def test_aligned_columns_may_end_in_a_tab_and_a_name(run):
    save("t.data", '18.0   8   307.0\t"ford torino"\n15.0   4   ?\t"ford torino"\n')
    table = read("t.data", "--no-header", "--target", "1")
    assert table.X.rows() == [(8, 307, "ford torino"), (4, None, "ford torino")]


def test_merged_cells_in_opendocument(run):
    def cell(text, more=""):
        return f'<table:table-cell office:value-type="string" office:string-value="{text}" {more}/>'

    def row(*cells, n=1):
        return (
            f'<table:table-row table:number-rows-repeated="{n}">{"".join(cells)}</table:table-row>'
        )

    covered, down = "<table:covered-table-cell/>", 'table:number-rows-spanned="2"'
    across, twice = 'table:number-columns-spanned="2"', 'table:number-columns-repeated="2"'
    sheets = {
        "Notes": row(cell("note", 'table:number-rows-spanned="9"')),
        "Data": row("<table:table-cell/>", n=2)
        + row(*map(cell, ["x", "z", "label"]))
        + row(cell("u", twice), cell("a", down))
        + row(cell("v"), "<table:table-cell/>", covered)
        + row(cell("w", across), covered, cell("b"), n=2),
    }
    tables = "".join(f'<table:table table:name="{k}">{v}</table:table>' for k, v in sheets.items())
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table")
    )
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    with zipfile.ZipFile("t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content {spaces}>{body}</office:document-content>"
        )
    table = read("t.ods")
    assert table.X.rows() == [("u", "u"), ("v", None), ("w", "w"), ("w", "w")]
    assert table.y.to_list() == list("aabb")


@pytest.mark.parametrize(
    ("pattern", "cell", "expected"),
    [
        ("", "2024-01-15T13:00:00", (2024, 1, 15, 13)),
        ("yy/MM/dd", "24/01/15", (2024, 1, 15)),
        ('"M/d/yy" % US', "1/2/45", (1945, 1, 2)),
        ("\"yyyy-MM-dd'T'HH:mm\"", "2024-01-15T13:00", (2024, 1, 15, 13)),
        ("'dd.MM.yyyy hh:mm a'", "'15.01.2024 01:00 PM'", (2024, 1, 15, 13)),
        ("yyyy-MM", "2024-03", (2024, 3, 1)),
    ],
)
def test_arff_dates_follow_their_pattern(run, pattern, cell, expected):
    head = f"@relation r\n@attribute day date {pattern}\n@attribute label {{a,b}}\n@data\n"
    save("t.arff", f"{head}{cell},a\n?,b\n")
    assert read("t.arff").X["day"].to_list() == [dt.datetime(*expected), None]
    save("t.arff", f"{head}{cell},a\nsoon,b\n")
    with pytest.raises(ValueError, match="olumn 'day'"):
        read("t.arff")


def test_arff_row_numbers_are_no_feature(run):
    head = "@relation r\n@attribute n numeric\n@attribute x real\n@attribute label {a,b}\n@data\n"
    save("t.arff", head + "".join(f"{i},{i + 0.5},{'ab'[i > 5]}\n" for i in range(12)))
    assert read("t.arff").X.columns == ["x"]
    assert read("t.arff", "--type", "n=number").X.columns == ["n", "x"]


def test_libsvm_is_not_shifted_by_a_guess(train, score):
    train("u,v,w,label\n1,0,0,a\n0,1,0,b\n0,0,1,c\n")
    assert "--first-index 0" in score("0 1:1\n", name="new.svm", fails=True)
    assert [score(None, f"--first-index {i}", "new.svm") for i in (0, 1)] == [["b"], ["a"]]
    assert score("0 0:1\n0 1:1\n", name="new.svm") == ["a", "b"]
    assert score("0 1:1\n0 3:1\n", name="new.svm") == ["a", "c"]


def test_a_second_header_is_no_row_of_data(train, score):
    text = "x,label\nu,a\nx,b\n"
    assert "Row 4 repeats the header" in train(text + text, fails=True)
    assert "from 2 rows" in train(text)
    assert "Row 4 repeats the header" in score(text + text, fails=True)
