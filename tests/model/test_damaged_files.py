"""A seeded part of ci/fuzz_loader.py: an altered file is refused, or works in full."""

import runpy
from pathlib import Path

import pytest


@pytest.mark.parametrize(("version", "n_files"), [(1, 300), (2, 600)])
def test_altered_files_are_refused_or_work(tmp_path, version, n_files):
    script = runpy.run_path(str(Path(__file__).parents[2] / "ci/fuzz_loader.py"))
    outcomes = script["fuzz"](range(n_files), tmp_path, version)
    assert outcomes["refused"] > n_files / 2
    assert outcomes["worked"] > n_files / 10
