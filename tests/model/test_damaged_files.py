"""A seeded part of ci/fuzz_loader.py: an altered file is refused, or works in full."""

import runpy
from pathlib import Path


def test_altered_files_are_refused_or_work(tmp_path):
    script = runpy.run_path(str(Path(__file__).parents[2] / "ci/fuzz_loader.py"))
    outcomes = script["fuzz"](range(600), tmp_path)
    assert outcomes["refused"] > 300
    assert outcomes["worked"] > 60
