"""Weka and R's rpart as Debian installs them. Where one is absent, the test is skipped."""

import json
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import arff
import numpy as np
import pytest
from pandas.api.types import is_numeric_dtype

HERE = Path(__file__).parent
WEKA = Path("/usr/share/java/weka.jar")
RPART = Path("/usr/lib/R/library/rpart")


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options).splitlines()


def as_arff(table):
    attributes = [
        (name, "NUMERIC" if is_numeric_dtype(column) else sorted(column.dropna().unique()))
        for name, column in table.items()
    ]
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    return arff.dumps({"relation": "table", "attributes": attributes, "data": rows})


def run_weka(tables):
    """What Weka.java prints for each pair of a frame and its classes."""
    if not (WEKA.exists() and shutil.which("javac")):
        pytest.skip("needs Debian's weka and a JDK: see ci/install_debian_packages.sh")
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.arff") for number in range(len(tables))]
        for path, (X, y) in zip(paths, tables, strict=True):
            path.write_text(as_arff(X.assign(target=y)), encoding="utf-8")
        return list(map(json.loads, output_of("java", "-cp", WEKA, HERE / "Weka.java", *paths)))


def run_rpart(jobs):
    """Each row's leaf, for each job: X, y, weights, and then the settings that rpart.R reads."""
    if not (RPART.exists() and shutil.which("Rscript")):
        pytest.skip("needs Debian's r-cran-rpart: see ci/install_debian_packages.sh")
    with TemporaryDirectory() as folder:
        lines = []
        for number, (X, y, weight, *settings) in enumerate(jobs):
            path = Path(folder, f"{number}.csv")
            X.assign(weight=weight, target=y).to_csv(path, index=False)
            lines.append("\t".join(map(str, [path, *settings])) + "\n")
        printed = output_of("Rscript", "--vanilla", HERE / "rpart.R", input="".join(lines))
    return [np.array(line.split(), np.int64) for line in printed]
