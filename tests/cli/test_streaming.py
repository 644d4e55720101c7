"""Nothing depends on where a file is cut into blocks, and no failure leaves part of a result."""

import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import sapwood as sw
from sapwood.cli._arguments import build_parser
from sapwood.cli.reading import (
    _body,
    _delimited,
    _gathering,
    _inference,
    _parquet,
    _plain,
    training,
)
from sapwood.cli.reading.training import read_training

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits and signals")
SAPWOOD = [sys.executable, "-m", "sapwood"]
ROWS = [f"{i % 9}.5,{'uv'[i % 2]},2024-01-{i % 28 + 1:02}" for i in range(300)]


@pytest.fixture
def cut(monkeypatch):
    def cut(size):
        monkeypatch.setattr(_delimited, "BLOCK_SIZE", size)
        monkeypatch.setattr(_delimited, "BLOCK_SIZE_PER_COLUMN", 0)
        monkeypatch.setattr(_body, "TAIL_ROWS", 8)

    return cut


@pytest.fixture
def model(train):
    train("\n".join(["x,c,day,label", *(f"{row},{'ab'[i % 5 > 1]}" for i, row in enumerate(ROWS))]))


def with_rows(changes, end="\n"):
    rows = ["x,c,day", *ROWS]
    for number, row in changes.items():
        rows[number - 1] = row
    Path("new.csv").write_bytes(("\n".join(rows) + end).encode(errors="surrogateescape"))


def test_blocks_change_neither_results_nor_notes(run, model, cut):
    changes = {5: "1,w,01/02/2024", 40: "2,u", 41: "", 90: '3,"u\n\nv",', 150: '4, "=w" ,'}
    changes |= {151: '-,5" w,', 200: "5", 280: "1,u,13/02/2024,,"}
    with_rows(changes, end="\nTotal,,\n\nSource: us\n")
    command = "predict model new.csv --proba --keep c"
    whole = run(command)
    for note in "row 5: 'w' did not occur", "in 4 rows", "2 rows, first in row 40", "before 1 cell":
        assert whole.err.count(note) == 1
    assert pl.read_csv(io.StringIO(whole.out)).height == 299
    for size in 60, 333, 2000:
        cut(size)
        assert run(command) == whole


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,u,2024-01-01,,40", "Row 250 has more cells"),
        ("1,u,soon", "'day', row 250"),
        ("inf,u,", "'x', row 250"),
        ('1,"u"v,', "Row 250 opens a quotation mark"),
        ("1,\udcfc,", "Line 250 is not utf-8"),
    ],
)
@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_the_first_fault_is_told_and_no_file_is_left(run, model, cut, row, message, output):
    with_rows({250: row, 252: "3O,u,", 254: "1,u,,,,7"})
    Path(output).write_text("old")
    before = set(Path().iterdir())
    for size in 500, 10**6:
        cut(size)
        assert message in run(f"predict model new.csv -o {output}", fails=True).err
        assert set(Path().iterdir()) == before and Path(output).read_text() == "old"


def test_a_pipe_is_looked_ahead_in_too(run, cut, monkeypatch):
    sw.DecisionTreeClassifier().fit({"x": [300.0, 2e5]}, ["low", "high"]).save("model")
    cut(40)
    text = "x\n" + "250.000\n" * 50 + "1.234.567\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert run("predict model -").out.split()[1:] == ["high"] * 51


def test_parquet_is_read_and_written_in_parts(run, model, monkeypatch):
    pl.read_csv("train.csv", try_parse_dates=True).write_parquet("new.parquet")
    expected = pl.read_csv(io.StringIO(run("predict model train.csv --proba --keep x").out))
    monkeypatch.setattr(_parquet, "CELLS_PER_SHEET", 70)
    run("predict model new.parquet --proba --keep x -o out.parquet")
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)


COLUMNS = [
    ["1", "+20", "-3", "0", " 4 "],
    ["1.5", "2", "1e3", ".25", "7.", "1.50"],
    ["1,5", "2", "-0,25"],
    ["1.234", "12.500", "7"],
    ["2024-01-31", "1999-12-01", "9999-12-31"],
    ["2024-01-31 10:00:00", "2024-02-29 23:59:59.25"],
    ["2024-01-31T10:00Z", "2024-01-31T10:00-05:30"],
]
ODD = ["", "NA", "-", "nan", "-9", "007", "x", "0.5", "2,5", "1.234.567", str(2**63), "2024-03-01"]


@pytest.mark.parametrize("usual", COLUMNS, ids=lambda cells: cells[0])
def test_the_quick_reading_of_blocks_equals_the_grammar_on_the_whole(run, cut, monkeypatch, usual):
    options = build_parser().parse_args(["splits", "t.tsv", "--target=y", "--missing=-9"])
    random = np.random.default_rng(0)

    def outcome():
        try:
            table = read_training(options)
        except ValueError as error:
            return str(error)
        return table.X.dtypes[0].is_float(), table.X.rows(), table.reading

    for odd in ODD:
        cells = np.sort(random.choice(usual, 24)).tolist()
        cells[random.integers(24)] = odd
        Path("t.tsv").write_text("x\ty\n" + "".join(f"{cell}\ta\n" for cell in cells))
        cut(50)
        quick = outcome()
        cut(10**6)
        with monkeypatch.context() as patch:
            patch.setattr(_plain.PlainReader, "read", lambda *_: None)
            assert quick == outcome(), odd


def test_text_can_be_written_as_it_is(run, train):
    train("x,label\n1,+ve\n2,-ve\n")
    printed = run("predict model train.csv")
    assert printed.out.split()[1:] == ["'+ve", "'-ve"] and "before 2 cells" in printed.err
    assert run("predict model train.csv --verbatim") == ("prediction\n+ve\n-ve\n", "")


def test_predict_imports_only_what_it_needs(model):
    with_rows({})
    command = [sys.executable, "-X", "importtime", "-m", "sapwood", "predict", "model", "new.csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert len(done.stdout.split()) == 301 and "polars" in imported
    assert not imported & {"scipy", "sklearn", "pandas", "pyarrow", "joblib", "tqdm"}


@posix
@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("command", ["predict model train.csv", "fit --help"])
def test_a_write_that_is_cut_short_fails(model, command, unbuffered):
    script = "import resource, sys, sapwood.cli as c; "
    script += "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); sys.exit(c.main())"
    with open("out.csv", "wb") as out:
        done = subprocess.run(
            [sys.executable, "-B", "-c", script, *command.split()],
            stdout=out,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        )
    assert done.returncode == 1 and done.stderr.endswith(b"File too large\n")


def test_results_are_not_added_to_the_input(model):
    before = Path("train.csv").read_bytes()
    with open("train.csv", "ab") as out:
        done = subprocess.run([*SAPWOOD, "predict", "model", "train.csv"], stdout=out)
    assert done.returncode == 1 and Path("train.csv").read_bytes() == before


@posix
@pytest.mark.parametrize(
    ("number", "to_child", "status"),
    [("SIGABRT", True, 1), ("SIGKILL", True, 1), ("SIGTERM", False, -15), ("SIGINT", False, 130)],
)
def test_a_command_that_dies_leaves_no_draft(train, number, to_child, status):
    train("x,label\n1,a\n2,b\n")
    before, command = set(Path().iterdir()), [*SAPWOOD, "predict", "model", "-", "-o", "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        while not (drafts := set(Path().iterdir()) - before):
            assert parent.poll() is None
            time.sleep(0.01)
        child = int(drafts.pop().name.split("-")[1])
        os.kill(child if to_child else parent.pid, getattr(signal, number))
        said = parent.communicate(timeout=20)[1]
    assert parent.returncode == status and (b"Out of memory" in said) == to_child
    assert set(Path().iterdir()) == before


def test_the_floats_of_a_large_file_are_held_once(run, cut, monkeypatch):
    rows = [f"{i}.5,{i / 8},{'' if i % 7 else '0.25'}" for i in range(90)]
    Path("t.csv").write_text("\n".join(["a,y,b", *rows]))
    options = build_parser().parse_args(["splits", "t.csv", "--target=y"])
    expected = read_training(options).X.to_numpy()
    cut(200)
    monkeypatch.setattr(_gathering, "LARGE_ROWS", 50)
    np.testing.assert_array_equal(read_training(options).X.to_numpy(allow_copy=False), expected)


def test_long_columns_of_text_get_the_kinds_of_short_ones(run, monkeypatch):
    rows = [f"k{i},t{i % 1000},{i % 7}.5,{i % 2}" for i in range(4000)]
    Path("t.csv").write_text("\n".join(["key,town,x,y", *rows]))
    said = run("splits t.csv --target y").err
    assert "identifiers: key" in said and "category (1): town" in said
    for module in _inference, training:
        monkeypatch.setattr(module, "SURVEY_ROWS", 100)
    monkeypatch.setattr(_inference, "SAMPLE_CELLS", 50)
    assert run("splits t.csv --target y").err == said
