"""`predict` reads a file as `fit` did, and stops where the file contradicts that."""

import ast
import datetime as dt
import pickle
import re
from pathlib import Path

import polars as pl
import pytest

import sapwood as sw
from sapwood._model.format.container import seal, unseal
from sapwood.cli.reading._spellings import choose_first_year


def table(low, high, separator="\t"):
    rows = [f"{cell}{separator}low" for cell in low] + [f"{cell}{separator}high" for cell in high]
    return "\n".join([f"x{separator}label", *rows])


def new(*cells):
    return "\n".join(["x\tother", *(f"{cell}\t0" for cell in cells)])


THOUSANDS = table(["300", "1.500"], ["200.000", "1.234.567"])
PERCENT = table(["5%", "10%"], ["30%", "40%"])
DAY_FIRST = table(["13/01/2024", "01/02/2024"], ["01/11/2024", "25/12/2024"])
YEAR_FIRST = table(["23/01/30", "23/12/28"], ["24/01/15", "24/02/03"])
BIRTHS = table(["1/31/40", "1/31/55", "1/31/65"], ["1/31/75", "1/31/88", "1/31/99"])


@pytest.mark.parametrize(
    ("text", "options", "cells", "expected"),
    [
        (THOUSANDS, "", ["250.000", "2,5", "1.000.000"], ["high", "low", "high"]),
        (THOUSANDS, "--decimal comma", ["250.000", "250"], ["high", "low"]),
        (table(["0.5", "2"], ["900", "1,234.5"]), "", ["1,500", "1.500"], ["high", "low"]),
        (table([1, 2], [900, 1000]), "--decimal comma", ["1.500", "1,500"], ["high", "low"]),
        (DAY_FIRST, "", ["02/12/2024", "12/02/2024", "2024-12-01"], ["high", "low", "high"]),
        (BIRTHS, "", ["2/1/45", "2/1/69", "2/1/05"], ["low", "low", "high"]),
        (BIRTHS, "--first-year 1970", ["2/1/10", "2/1/69"], ["high", "low"]),
        (table(["1940-01-31"], ["1980-01-31"]), "", ["1/31/45", "1/31/90"], ["low", "high"]),
        (YEAR_FIRST, "--date-order ymd", ["22/05/31", "25/01/02"], ["low", "high"]),
        (table(["30.01.23"], ["15.01.24"]), "", ["01.03.22", "01.03.25"], ["low", "high"]),
        (PERCENT, "", ["6%", "35 %"], ["low", "high"]),
        (
            table([1, 2], [8, 9, -200]),
            "--missing -200",
            ["-200", "-200.0", 0],
            ["high"] * 2 + ["low"],
        ),
        (table([1, 2], [8, 9, "x"]), "--missing x=x", ["x", 0], ["high", "low"]),
        (table(["NA", "NA"], ["EU", "US", ""]), "--not-missing NA", ["NA", "?"], ["low", "high"]),
    ],
)
def test_a_row_reads_as_in_training_alone_or_beside_others(
    train, score, text, options, cells, expected
):
    train(text, f"--target label {options}")
    assert score(new(*cells)) == expected
    assert [score(new(cell))[0] for cell in cells] == expected


@pytest.mark.parametrize(
    ("text", "cell", "message", "expected"),
    [
        (PERCENT, "35", r"'x', row 2: '35' has no unit.* '%'.* (--unit x=%)", "high"),
        (PERCENT, "0.35", r"no unit.* (--unit x=)\.", "high"),
        (table(["1 kg"], ["9 kg"]), "8 kilos", r"in 'kilos'.* 'kg'.* (--unit x=kilos)", "high"),
        (table([1], [9]), "8 kg", r"in 'kg'.* bare numbers.* (--unit x=kg)", "high"),
        (THOUSANDS, "0.5", r"contradicts --decimal comma.* (--decimal point)", "low"),
        (table([0.5], [9]), "8,5", r"contradicts --decimal point.* (--decimal comma)", "high"),
        (DAY_FIRST, "12/25/2024", r"contradicts --date-order dmy.* (--date-order mdy)", "high"),
        (
            table(["2023-01-30"], ["2024-01-15"]),
            "24/03/01",
            r"its year.* (--date-order ymd)",
            "high",
        ),
        (table([1], [900]), "1.500", r"two ways.* (--decimal comma)", "high"),
        (table([1], [9, 8]), "n.k.", r"is not a number.* (--missing x=n.k.)", "high"),
    ],
)
def test_a_contradiction_stops_with_an_option_that_works(
    train, score, text, cell, message, expected
):
    train(text)
    advice = re.search(message, score(new(cell), fails=True))[1]
    assert score(None, advice) == [expected]


def test_numbers_without_the_unit_of_training_are_refused_in_parquet_too(train, score):
    train(PERCENT)
    pl.DataFrame({"x": [5, 35]}).write_parquet("new.parquet")
    assert "has no unit" in score(None, name="new.parquet", fails=True)
    assert score(None, "--unit x=%", name="new.parquet") == ["low", "high"]


def test_a_zone_cannot_come_or_go(train, score):
    train(table(["2024-01-01T10:00Z"], ["2024-01-01T20:00Z"]))
    assert score(new("2024-01-01T20:00+09:00")) == ["low"]
    assert "row 2: '2024-01-01T20:00' has no time zone" in score(
        new("2024-01-01T20:00"), fails=True
    )


def test_an_option_takes_back_a_word_for_missing(train, score):
    train(table([1, 2], [8, 9, -200]), "--target label --missing -200")
    assert score(new(-200), "--not-missing -200") == ["low"]


def test_a_word_is_missing_in_one_column_and_a_category_in_another(train):
    text = "region,grade,label\nNA,NA,a\nEU,A,b\nNA,B,a\n"
    said = train(text, "--target label --missing NA --not-missing NA", fails=True)
    assert "both name 'NA'" in said
    train(text, "--target label --missing NA --not-missing region=NA --drop grade")
    assert sw.load("model")._model.schema.columns[0].categories == ("EU", "NA")
    train(text, "--target label --not-missing region=NA --drop region")
    assert sw.load("model")._model.schema.columns[0].categories == ("A", "B")


def test_the_century_is_stated(train):
    assert "years of two digits are read as 1927 to 2026" in train(BIRTHS)
    assert sw.load("model").predict({"x": [dt.date(1950, 1, 1), dt.date(1990, 1, 1)]}).tolist() == [
        "low",
        "high",
    ]


@pytest.mark.parametrize(
    "span", [(1940, 1999), (1925, 2005), (1995, 2005), (2024, 2024), (2024, 2055), (1901, 1990)]
)
def test_years_of_two_digits_stay_together(span):
    years = range(span[0], span[1] + 1)
    first = choose_first_year([year % 100 for year in years])
    assert first <= years[0] and years[-1] < first + 100


def test_a_model_from_python_follows_the_new_file(run, score):
    sw.DecisionTreeClassifier().fit({"x": [300.0, 2e5]}, ["low", "high"]).save("model")
    assert score(new("250.000")) == ["low"]
    assert score(new("250.000", "1.234.567")) == ["high", "high"]
    assert score(new("5%", "7%")) == ["low", "low"]


def test_the_record_is_kept_by_saving_and_pickling_but_not_by_a_refit(train, score):
    train(THOUSANDS)
    model = pickle.loads(pickle.dumps(sw.load("model")))
    model.save("model")
    assert score(new("250.000")) == ["high"]
    model.fit({"x": [300.0, 2e5]}, ["low", "high"]).save("model")
    assert score(new("250.000")) == ["low"]


def test_the_record_holds_no_name_or_value_of_a_column_that_was_left_out(train):
    train("x,diagnosis,label\n1,secret,a\n2,secret,b\n", "--target label --drop diagnosis")
    assert not re.search(b"diagnosis|secret", Path("model").read_bytes())


@pytest.mark.parametrize(
    ("old", "wrong"),
    [
        ("'comma'", "'dot'"),
        ("['columns', [0]]", "['columns', [1]]"),
        ("['width', 2]", "['width', 1]"),
        ("['has_header', True]", "['has_header', 'yes']"),
        ("'decimal'", "'radix'"),
    ],
)
def test_a_wrong_record_is_damage(train, score, old, wrong):
    train(THOUSANDS)
    with unseal(Path("model").read_bytes(), "model") as (document, arrays):
        text = repr(document["attributes"]["_reading"])
    assert old in text
    document["attributes"]["_reading"] = ast.literal_eval(text.replace(old, wrong))
    Path("model").write_bytes(seal(document, [bytes(arrays)]))
    assert "is damaged" in score(new(1), fails=True)
    with pytest.raises(ValueError, match="is damaged"):
        sw.load("model")


def test_a_comma_does_not_part_a_file_of_one_column(train, score):
    train(THOUSANDS)
    assert score("x\n250.000,5\n2,5\n") == ["high", "low"]


def test_a_json_number_among_text_is_no_count_of_thousands(train, score):
    train(THOUSANDS)
    lines = '{"x": 250.125}\n{"x": "250.375"}\n'
    assert score(lines, name="new.jsonl") == ["low", "high"]


def test_a_unit_that_training_did_not_settle_is_stated(run):
    sw.DecisionTreeClassifier().fit({"x": [5, 40]}, ["low", "high"]).save("model")
    Path("new.csv").write_text("x\n40%\n")
    assert "so 5% is 0.05" in run("predict model new.csv").err


def test_a_version_1_file_keeps_the_century_that_it_was_trained_by(run, score, monkeypatch):
    dates = {"x": [dt.date(year, 1, 1) for year in (1975, 1980, 2055)]}
    model = sw.DecisionTreeClassifier().fit(dates, ["early", "early", "late"])
    model.save("model")
    assert score(new("1/31/55")) == ["early"]
    with monkeypatch.context() as patch:
        patch.setattr("sapwood._model.format.container.VERSION", 1)
        model.save("model")
    assert score(None) == ["late"]
    assert score(None, "--first-year 1930") == ["early"]
