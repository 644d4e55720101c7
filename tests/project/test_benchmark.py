"""The benchmark runs, and its ratios and verdicts follow from what it measured."""

import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest


def benchmark(*arguments):
    command = [sys.executable, "-X", "utf8", "-m", "benchmarks", *map(str, arguments)]
    return subprocess.check_output(command, cwd=Path(__file__).parents[2], encoding="utf-8")


def test_a_folder_of_tables_is_timed_and_scored(tmp_path):
    rng = np.random.default_rng(0)
    colour = rng.choice(["red", "green", "blue"], 500)
    table = {"size": rng.random(500), "colour": colour, "kind": np.where(colour == "red", "a", "b")}
    pd.DataFrame(table).to_parquet(tmp_path / "toys.parquet")
    results = tmp_path / "results.json"
    benchmark(
        "parquet", "--data", tmp_path, "--quick", "--json", results, "--peers", "scikit-learn"
    )
    fit, predict = (table["rows"]["toys"] for table in json.loads(results.read_bytes())["tables"])
    assert fit["scores"] == pytest.approx({"sapwood": 1, "scikit-learn": 1}, abs=0.02)
    assert set(fit["values"]) == set(predict["values"]) == {"sapwood", "scikit-learn"}


def test_targets_are_judged_against_the_fastest_peer_in_the_latest_run(tmp_path):
    columns = ["sapwood", "scikit-learn", "intelex"]

    def write_run(name, **times):
        rows = {
            case: {"values": dict(zip(columns, values, strict=True)), "failures": {}}
            | {"trees": 100, "bound": None}
            for case, values in times.items()
        }
        tables = [
            {"title": title, "columns": columns, "setting": "", "rows": rows}
            | {"table": {"step": "fit", "title": title, "mean": 3, "each": 2}}
            for title in ("Forest fit", "Forest batch prediction")
        ]
        run = dict.fromkeys(["command", "sapwood", "hardware", "versions"], "")
        run |= {"reduced": False, "tables": tables}
        (tmp_path / name).write_text(json.dumps(run))
        return tmp_path / name

    first = write_run("first.json", a=[1, 32, 16], b=[1, 50, 50])
    second = write_run("second.json", b=[2, 2, 8])
    text = benchmark("--render", first, second, "--chart", tmp_path / "chart.svg")
    assert "| Forest fit | geometric mean of 2 at least 3.00× | 4.00× | met |" in text
    assert "| Forest fit | each at least 2.00× | 1.00× (b) | **missed** |" in text
    assert "32.0" in ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()


def test_a_suite_rewrites_only_its_own_section_of_the_results(tmp_path):
    results = tmp_path / "results.md"
    kept = "Measured on sapwood 0.0.9, by `hand`.\n\n| Old fit | each 9× | 8× | **missed** |"
    stale = "Measured on sapwood 0.0.8, by `hand`.\n\n| Stale fit | each 1× | 2× | met |"
    results.write_text(
        f"## Suite `small`\n\n{stale}\n\n## Suite `forest`\n\n{kept}\n", encoding="utf-8"
    )
    benchmark("small", "--write", results, "--peers")
    text = results.read_text(encoding="utf-8")
    assert f"## Suite `forest`\n\n{kept}\n\n## Suite `small`" in text
    assert "| [forest](#suite-forest) | Old fit | each 9× | 8× | **missed** | 0.0.9 |" in text
    assert "Stale" not in text
    assert "by `python -m benchmarks small --peers`" in text
    assert "| iris | " in text

    with pytest.raises(subprocess.CalledProcessError):
        benchmark("small", "--write", results, "--quick")
    assert results.read_text(encoding="utf-8") == text


def test_the_bound_for_many_cores_is_amdahls_law_with_whole_rounds_of_trees(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.stages import bound

    shares = {"serial": 0.04, "gil": 0, "chains": 0, "growth": 0, "n_trees": 100}
    assert bound(64, **shares) == pytest.approx(18.18, abs=0.01)
    assert bound(64, **shares | {"serial": 0, "growth": 1}) == pytest.approx(50)
    assert bound(64, **shares | {"gil": 0.1}) == pytest.approx(10)
    assert bound(64, **shares | {"chains": 0.46}) == pytest.approx(2)


def test_each_stage_of_a_fit_is_found_and_timed(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks import cases, data, stages

    case = cases.Case("iris", trees=30, params={"oob_score": True})
    shares = stages.StagedFit(case, data.prepare(case, None, None)).serial_shares()
    assert {"reading", "ranking", "growth", "out of bag", "digest"} < shares.keys()
    assert shares["whole fit"] > 50  # So small a fit has one thread.
