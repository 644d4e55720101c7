"""The commands and their options."""

from __future__ import annotations

import argparse
import ast
from typing import Any, NoReturn

from ._console import say

#: Each model's classifier and regressor.
MODELS = {
    "forest": ("RandomForestClassifier", "RandomForestRegressor"),
    "tuned-forest": ("TunedForestClassifier", "TunedForestRegressor"),
    "extra-trees": ("ExtraTreesClassifier", "ExtraTreesRegressor"),
    "cart": ("DecisionTreeClassifier", "DecisionTreeRegressor"),
    "c45": ("C45Classifier", None),
    "id3": ("ID3Classifier", None),
}
TYPES = ("number", "category", "boolean", "date", "time", "duration")
_FILE = "a CSV, Parquet, xlsx, ARFF, JSON lines or libsvm file, or - for CSV on standard input"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"sapwood: error: {message}. See '{self.prog} --help'.")
        self.exit(2)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print("sapwood", version("sapwood"))
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="sapwood", description="Decision trees and random forests for tables.")
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )

    compare = command("compare", "score small trees and forests on the same held-out rows")
    compare.add_argument("file", nargs="?", metavar="FILE", help=f"{_FILE} (default: an example)")
    _add_comparing(compare)
    _add_fitting(compare)
    _add_training(compare)

    fit = command("fit", "train a model and save it")
    fit.add_argument("file", metavar="FILE", help=_FILE)
    fit.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")
    fit.add_argument("--model", choices=MODELS, help="(default: forest)")
    fit.add_argument(
        "--textbook",
        action="store_true",
        help="grow the unpruned tree of the textbooks (default: --model c45)",
    )
    fit.add_argument("--no-prune", action="store_true", help="keep a single tree at full size")
    _add_scheduler(fit, "grow a forest")
    _add_fitting(fit)
    _add_training(fit)

    predict = command("predict", "apply a saved model to the rows of a file")
    _add_model(predict)
    predict.add_argument("file", metavar="FILE", help=_FILE)
    predict.add_argument("-o", "--output", metavar="OUT", help="a .csv, .tsv or .parquet file")
    predict.add_argument("--proba", action="store_true", help="add each class's probability")
    predict.add_argument(
        "--threshold",
        type=_threshold,
        metavar="[CLASS=]SHARE",
        help="predict this class (or the second of two) if its probability is at least SHARE",
    )
    predict.add_argument(
        "--interval",
        type=_share,
        metavar="SHARE",
        help="add a prediction interval with this coverage, such as 0.9",
    )
    predict.add_argument(
        "--reasons", type=_count, metavar="N", help="add the N columns with the largest SHAP values"
    )
    _add_repeated(predict, "--keep", "COLUMN", "copy this column to the output")
    predict.add_argument(
        "--verbatim",
        action="store_true",
        help="do not escape text that spreadsheets take for a formula, such as =1",
    )
    _add_scheduler(predict, "predict")
    _add_jobs(predict)
    predict.add_argument(
        "--first-index", type=int, choices=(0, 1), help="the number of libsvm's first feature"
    )
    _add_reading(predict)

    show = command("show", "print or draw a saved tree")
    _add_model(show)
    show.add_argument("-o", "--output", metavar="OUT", help="a .svg, .dot or .txt file")
    show.add_argument("--rules", action="store_true", help="one if-then rule per leaf")
    show.add_argument("--max-depth", type=_depth, metavar="N", help="the depth to show, or 'all'")
    show.add_argument("--tree", type=int, metavar="N", help="which tree of a forest, from 1")

    export = command("export", "write a saved model as SQL or ONNX")
    _add_model(export)
    export.add_argument("-o", "--output", metavar="OUT", help="a .sql or .onnx file")
    export.add_argument(
        "--dialect",
        choices=("sqlite", "duckdb", "postgresql"),
        help="the database (default: sqlite)",
    )
    export.add_argument(
        "--table", metavar="[SCHEMA.]NAME", help="the table to select from (default: data)"
    )
    _add_repeated(export, "--keep", "COLUMN", "copy this column to the result of SQL")
    _add_repeated(export, "--rename", "OLD=NEW", "give a column another name", _renaming)
    _add_repeated(export, "--rename-class", "OLD=NEW", "give a class another name", _renaming)
    export.add_argument(
        "--time-unit",
        choices=("s", "ms", "us", "ns"),
        help="the unit of times in ONNX (default: us)",
    )

    splits = command("splits", "score each column as a split, and say which wins")
    splits.add_argument("file", metavar="FILE", help=_FILE)
    splits.add_argument("--criterion", choices=("entropy", "gain_ratio", "gini", "squared_error"))
    splits.add_argument(
        "--categorical-split",
        choices=("multiway", "one_vs_rest", "subset"),
        help="how to split a column of categories",
    )
    splits.add_argument("--all-nodes", action="store_true", help="show the working at every node")
    _add_json(splits)
    _add_training(splits)
    return parser


def arguments_for_fit(arguments: list[str], *without: str) -> list[str]:
    """Those of a `compare` command that mean the same to `fit`, whatever its model.

    `without` names more options to leave out.
    """
    parser = _Parser(add_help=False)
    _add_comparing(parser)
    _add_structure(parser)
    for flag in "--set", *without:
        parser.add_argument(flag, action="append")
    return parser.parse_known_args(arguments[arguments.index("compare") + 1 :])[1]


def _add_comparing(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--report", metavar="PAGE", help="also write a self-contained HTML page")
    parser.add_argument(
        "--metric", metavar="NAME", help="such as auc, accuracy or mae (default: brier or r2)"
    )
    parser.add_argument(
        "--cv",
        type=_folds,
        metavar="N",
        help="the number of folds, or a share of the rows to hold out",
    )
    parser.add_argument(
        "--shuffle",
        action="store_true",
        help="use random folds, even if rows repeat a key or are in date order",
    )
    _add_json(parser)


def _add_structure(parser: argparse.ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--group",
        metavar="COLUMN",
        help="keep rows together that share this key, such as a customer",
    )
    either.add_argument(
        "--time", metavar="COLUMN", help="hold out the latest rows by this date or number"
    )


def _add_repeated(parser: Any, flag: str, metavar: str, summary: str, read: Any = str) -> None:
    summary += "; may be repeated"
    parser.add_argument(flag, action="append", default=[], type=read, metavar=metavar, help=summary)


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from 'sapwood fit' or model.save")


def _add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def _add_scheduler(parser: argparse.ArgumentParser, work: str) -> None:
    summary = f"{work} on this Dask cluster; FILE may be a folder or a pattern of Parquet files"
    parser.add_argument("--scheduler", metavar="ADDRESS", help=summary)


def _add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=int, default=-1, metavar="N", help="threads (default: all)")


def _add_fitting(parser: argparse.ArgumentParser) -> None:
    _add_repeated(parser, "--set", "NAME=VALUE", "set an estimator parameter", _setting)
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="the random seed (default: 0)"
    )
    _add_structure(parser)
    _add_jobs(parser)


def _add_training(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("columns")
    group.add_argument("--target", metavar="COLUMN", help="the column to predict")
    group.add_argument("--task", choices=("classification", "regression"), help="(default: infer)")
    _add_repeated(group, "--type", "COLUMN=TYPE", f"one of {', '.join(TYPES)}", _column_type)
    _add_repeated(group, "--drop", "COLUMN", "leave this column out")
    _add_reading(parser)


def _add_reading(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the file")
    group.add_argument("--encoding", default="utf-8", help="such as cp1252, gb18030 or utf-16")
    group.add_argument(
        "--separator", type=_separator, metavar="CHAR", help="a character, 'tab' or 'whitespace'"
    )
    group.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns"
    )
    group.add_argument("--sheet", metavar="NAME", help="which sheet of a workbook")
    group.add_argument("--decimal", choices=("point", "comma"), help="how to read 1.234 and 1,234")
    group.add_argument(
        "--date-order", choices=("dmy", "mdy", "ymd"), help="how to read 01/02/2024 or 24/01/15"
    )
    group.add_argument(
        "--first-year", type=_year, metavar="YEAR", help="with 1930, 1/31/29 is in 2029"
    )
    _add_repeated(group, "--unit", "COLUMN=UNIT", "the unit of its numbers, such as %%", _unit)
    _add_repeated(group, "--missing", "[COLUMN=]TEXT", "read this as a missing value")
    _add_repeated(group, "--not-missing", "[COLUMN=]TEXT", "read this as a value, such as NA")


def _value(text: str) -> Any:
    """A Python literal, true, false or none in any case, or else the text itself."""
    keywords = {"true": True, "false": False, "none": None, "null": None}
    try:
        return keywords[text.lower()] if text.lower() in keywords else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def _setting(text: str) -> tuple[str, Any]:
    name, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, such as max_depth=4, not {text!r}")
    return name.strip().replace("-", "_"), _value(value.strip())


def _column_type(text: str) -> tuple[str, str]:
    name, sign, kind = text.rpartition("=")
    if not sign or kind not in TYPES:
        raise argparse.ArgumentTypeError(
            f"write COLUMN=TYPE with one of {', '.join(TYPES)}, not {text!r}"
        )
    return name, kind


def _unit(text: str) -> tuple[str, str]:
    name, sign, unit = text.rpartition("=")
    if not sign:
        raise argparse.ArgumentTypeError(f"write COLUMN=UNIT, such as weight=kg, not {text!r}")
    return name, unit.strip()


def _renaming(text: str) -> tuple[str, str]:
    old, sign, new = text.rpartition("=")
    if not (sign and new):
        raise argparse.ArgumentTypeError(f"write OLD=NEW, such as 'Age (y)=age', not {text!r}")
    return old, new


def _year(text: str) -> int:
    if not (text.isdecimal() and 1000 <= int(text) <= 9900):
        raise argparse.ArgumentTypeError(f"give a year such as 1930, not {text!r}")
    return int(text)


def _separator(text: str) -> str:
    """A space stands for any run of spaces and tabs."""
    text = {"tab": "\t", r"\t": "\t", "whitespace": " ", "space": " "}.get(text, text)
    if len(text) != 1 or not text.isascii() or text in '"\r\n':
        raise argparse.ArgumentTypeError(
            f"give one ASCII character, 'tab' or 'whitespace', not {text!r}"
        )
    return text


def _folds(text: str) -> float:
    if type(value := _value(text)) not in (int, float):
        raise argparse.ArgumentTypeError(f"give folds or a share, such as 5 or 0.25, not {text!r}")
    return value  # type: ignore[no-any-return]


def _share(text: str) -> float:
    if type(value := _value(text)) is not float or not 0 < value < 1:
        raise argparse.ArgumentTypeError(f"give a share between 0 and 1, not {text!r}")
    return value


def _threshold(text: str) -> tuple[str | None, float]:
    label, sign, share = text.rpartition("=")
    return label if sign else None, _share(share)


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"give a whole number from 1, not {text!r}")
    return int(text)


def _depth(text: str) -> int | str:
    if text != "all" and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"give a whole number or 'all', not {text!r}")
    return text if text == "all" else int(text)
