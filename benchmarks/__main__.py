"""Run sapwood beside its peers, and print the results as Markdown."""

import argparse
import json
import os
import platform
import re
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from importlib import metadata, util
from pathlib import Path

from . import data, results_file, runner
from .chart import chart
from .libraries import LIBRARIES
from .report import markdown, quantity
from .suites import HEADLINE, SUITES, accuracy_suite, parquet_suite

PACKAGES = [
    "numpy",
    "scikit-learn",
    "scikit-learn-intelex",
    "ydf",
    "snapml",
    "shap",
    "quantile-forest",
]
QUICK_ROWS, QUICK_TREES = 2000, 10
RESULTS = Path(__file__).with_name("results.md")


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "suites",
        nargs="*",
        default=["forest"],
        metavar="SUITE",
        help=f"forest (the default), or any of: {', '.join(SUITES)}; all, for all of those; "
        f"headline, for {', '.join(HEADLINE)}; "
        "accuracy and accuracy-noise, the scores on each table of --data; "
        "parquet, the times on each Parquet table of --data",
    )
    add(
        "--data",
        type=Path,
        default=os.environ.get("SAPWOOD_DATA") or None,
        help="a folder of tables with the target last (default: SAPWOOD_DATA); "
        "without one, only the generated and installed data are used",
    )
    add("--only", default="", metavar="REGEX", help="run the cases whose name matches")
    add("--peers", nargs="*", choices=list(LIBRARIES)[1:], help="run no other peers than these")
    add("--quick", action="store_true", help=f"at most {QUICK_ROWS} rows and {QUICK_TREES} trees")
    add("--trees", type=int, help="at most this many trees")
    add("--json", type=Path, help="write the results here, after each case")
    add(
        "--write",
        type=Path,
        nargs="?",
        const=RESULTS,
        metavar="MARKDOWN",
        help="replace each suite's section of this file, once it has run (default: results.md)",
    )
    add("--render", type=Path, nargs="+", metavar="JSON", help="run nothing; print these results")
    add("--chart", type=Path, metavar="SVG", help="draw the forest suite here")
    return parser, parser.parse_args()


def command_line(suites, options):
    command = ["python", "-m", "benchmarks", *suites]  # Without this machine's paths.
    command += ["--only", options.only] if options.only else []
    command += ["--trees", str(options.trees)] if options.trees else []
    command += ["--quick"] if options.quick else []
    command += ["--peers", *options.peers] if options.peers is not None else []
    return shlex.join(command)


def sapwood_version():
    """With the commit, if the package is imported from a clone."""
    folder = Path(util.find_spec("sapwood").origin).parent
    command = ["git", "log", "-1", "--format=%h", "--", "."]
    version = metadata.version("sapwood")
    with suppress(OSError, subprocess.CalledProcessError):
        commit = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
        version += f" at {commit.stdout.strip()}" if commit.stdout else ""
    return version


def describe_run(options):
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    installed = {package.name.replace("_", "-"): package for package in metadata.distributions()}
    versions = [f"{name} {installed[name].version}" for name in PACKAGES if name in installed]
    processor = model[1] if model else platform.processor()
    return {
        "command": command_line(options.suites, options),
        "sapwood": sapwood_version(),
        "hardware": f"{processor}, {os.cpu_count()} cores, {platform.system()}",
        "versions": ", ".join([f"Python {platform.python_version()}", *versions]),
        "reduced": bool(options.quick or options.trees),
        "tables": [],
    }


def describe_table(suite, table, peers):
    threads = {
        changes.get("threads", suite.cases[0].threads) for changes in suite.variants.values()
    }
    setting = [f"Threads: {threads.pop()}."] if len(threads) == 1 else []
    if "1 thread" in table.title:
        setting = []
    if table.against:
        setting.append(f"The target is against {' and '.join(table.against)}.")
    return {
        "title": table.title,
        "table": asdict(table),
        "columns": [*suite.variants, *peers],
        "setting": " ".join(setting),
        "rows": {},
    }


def run_suite(suite, options, run):
    """Add the suite's tables to the run, and return them."""
    peers = [peer for peer in suite.peers if options.peers is None or peer in options.peers]
    most_rows = QUICK_ROWS if options.quick else None
    prepare = partial(data.prepare, most_rows=most_rows, folder=options.data)
    most_trees = options.trees or (QUICK_TREES if options.quick else sys.maxsize)
    rounds = 1 if options.quick else runner.ROUNDS
    tables = []
    for case in suite.cases:
        if not re.search(options.only, case.name):
            continue
        case, start = replace(case, trees=min(case.trees, most_trees)), time.perf_counter()
        try:
            data.load(case.data, case.rows, most_rows, options.data)
        except FileNotFoundError as error:
            print(f"Skipped {case.name}: {error}", file=sys.stderr)
            continue
        results = runner.measure(suite, case, peers, prepare, rounds)
        if not tables:
            tables = [describe_table(suite, table, peers) for table in suite.tables]
            run["tables"] += tables
        trees = {"tree": 1, "c45": 1, "tuned": "–"}.get(case.model, case.trees)
        for table, result in zip(tables, results, strict=True):
            bound = case.bound if table is tables[0] else None
            table["rows"][case.name] = result | {"trees": trees, "bound": bound}
        if options.json:
            options.json.write_text(json.dumps(run, indent=1))
        show_progress(suite.tables[0], case, results, time.perf_counter() - start)
    return tables


def show_progress(table, case, results, elapsed):
    show = "{:.4f}".format if table.unit == "score" else partial(quantity, unit=table.unit)
    news = {name: show(value) for name, value in results[0]["values"].items()}
    line = ", ".join(f"{name} {text}" for name, text in (news | results[-1]["failures"]).items())
    print(f"[{elapsed:.0f} s] {table.title}, {case.name}: {line}", file=sys.stderr)


def main():
    parser, options = parse_arguments()
    if options.render:
        runs = [json.loads(path.read_bytes()) for path in options.render]
    else:
        tables = data.find_tables(options.data)
        suites = SUITES | {
            "accuracy": accuracy_suite(tables, noise_categories=0),
            "accuracy-noise": accuracy_suite(tables, noise_categories=500),
            "parquet": parquet_suite(n for n, path in tables.items() if path.suffix == ".parquet"),
        }
        groups = {"all": SUITES, "headline": HEADLINE}
        names = [name for word in options.suites for name in groups.get(word, [word])]
        if unknown := set(names) - set(suites):
            parser.error(f"no suite {min(unknown)!r}; choose from {', '.join(groups | suites)}")
        if options.write and (options.only or options.quick or options.trees):
            parser.error("--write needs whole suites: leave out --only, --quick and --trees")
        runner.import_once(LIBRARIES if options.peers is None else ["sapwood", *options.peers])
        runs = [describe_run(options)]
        for name in names:
            measured = run_suite(suites[name], options, runs[0])
            if measured and options.write:
                text = results_file.describe(runs[0], command_line([name], options), measured)
                results_file.write_section(options.write, name, text, suites)
        if not runs[0]["tables"]:
            parser.error("no case was run; check --data and --only")
    print(markdown(runs), end="")
    if options.chart:
        options.chart.write_text(chart(runs), encoding="utf-8")


if __name__ == "__main__":
    main()
