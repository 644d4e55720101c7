"""Fixtures that run commands in a folder of their own."""

import csv
import io
import shlex
from pathlib import Path

import pytest

from sapwood.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command, fails=False):
        try:
            status = main(shlex.split(command) if isinstance(command, str) else command)
        except SystemExit as stop:
            status = stop.code
        printed = capsys.readouterr()
        assert bool(status) == fails, printed.err
        return printed

    return run


@pytest.fixture
def train(run):
    """Save a text, if one is given, and fit a full tree on it as "model". Return what was said."""

    def train(text, options="--target label", name="train.csv", fails=False):
        if text is not None:
            Path(name).write_text(text, "utf-8")
        return run(f"fit {name} --model cart --no-prune -o model {options}", fails).err

    return train


@pytest.fixture
def score(run):
    """The predictions of "model" for a text, or the error if it `fails`."""

    def score(text, options="", name="new.csv", fails=False):
        if text is not None:
            Path(name).write_text(text, "utf-8")
        printed = run(f"predict model {name} {options}", fails)
        if fails:
            return printed.err.splitlines()[-1]
        return [row["prediction"] for row in csv.DictReader(io.StringIO(printed.out))]

    return score
