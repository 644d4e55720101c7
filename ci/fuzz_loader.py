"""Load altered model files. Each must be refused with a ValueError, or work in full.

    python ci/fuzz_loader.py [--format 2] [--files 100000] [--first 0]

The originals are the format's files in tests/saved_models and, for the newest, models fitted now.
File number i is the same in every run, so `--first i --files 1` repeats a failure. Most files get
a valid checksum, so that the checks behind it are what is tested.
"""

from __future__ import annotations

import argparse
import faulthandler
import json
import math
import pickle
import random
import runpy
import struct
import tempfile
import traceback
import tracemalloc
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

import sapwood as sw
from sapwood._model.format.container import VERSION
from sapwood.export import export_svg

TESTS = Path(__file__).parents[1] / "tests"
HEAD = struct.Struct("<8sIQ")
SECONDS_A_FILE = 60
BYTES_TO_LOAD = 2**21
BYTES_TO_USE = 2**26
MOST_DRAWS = 2**16

NUMBERS = [0, 1, 2, 3, -1, 63, 64, 255, 2**16, 2**28, 2**31, 2**32 - 1, 2**32, 2**63, 10**30]
FLOATS = [0.0, -0.0, 0.5, -1.0, 1e-320, 1e19, 1e308, -1e308, math.inf, -math.inf, math.nan]
WORDS = ["", "category", "date", "duration", "ignored", "blend", "learn", "poisson", "entropy"]
WORDS += ["<f8", "|u1", "<u4", "<U9", "|O", "|b1", "<M8[s]", "\ud800", "predict", "__class__"]
WORDS += ["DecisionTreeRegressor", "RandomForestClassifier", "C45Classifier", "os.system"]
OTHERS = [None, True, [], {}, [[]], {"tuple": []}, {"pickled": 0}, {"float": "nan"}]


def fit_models() -> tuple[pd.DataFrame, list[tuple[object, np.ndarray]]]:
    """A table, and small models that between them use every part of the format."""
    rng = np.random.default_rng(0)
    n = 160
    X = pd.DataFrame(
        {
            "number": rng.normal(size=n),
            "few": rng.choice(list("abcde"), n),
            "many": pd.Categorical(rng.permutation(n) % 70),
            "day": pd.to_datetime(18_000 + rng.integers(99, size=n), unit="D"),
            "flag": rng.random(n) < 0.5,
        }
    )
    y = np.exp(X.number / 2 + X.few.isin(["a", "c"]) + X.many.cat.codes % 2 + X.flag).to_numpy()
    y = y + X.day.dt.month.to_numpy()
    labels = np.array(["low", "mid", "high"])[np.digitize(y, np.quantile(y, [0.3, 0.7]))]
    X[["number", "few"]] = X[["number", "few"]].mask(rng.random((n, 2)) < 0.1)
    small = {"max_depth": 3, "random_state": 0}
    bagged = {"n_estimators": 3, "oob_score": True, **small}
    cases = [
        (sw.DecisionTreeClassifier(ccp_alpha="cv", class_weight={"low": 1.5}, **small), labels),
        (sw.DecisionTreeClassifier(**small), np.column_stack([y > 4, y > 8]).astype(int)),
        (sw.DecisionTreeRegressor(max_leaf_nodes=12, criterion="poisson"), y),
        (sw.DecisionTreeRegressor(criterion="absolute_error", **small), y),
        (sw.ID3Classifier(max_depth=2), labels.astype(object)),
        (sw.C45Classifier(missing="blend"), labels),
        (sw.RandomForestClassifier(bootstrap="balanced", **bagged), labels),
        (sw.RandomForestRegressor(quantiles=True, missing="fractional", **bagged), y),
        (sw.ExtraTreesClassifier(2, max_samples=0.7, **small), y > 5),
        (sw.ExtraTreesRegressor(2, quantiles=True, **small), np.column_stack([y, -y])),
        (sw.DecisionTreeClassifier(categorical_split="multiway", max_features=1, **small), labels),
        (sw.TunedForestClassifier(n_estimators=12, max_depth=1, random_state=0), y > 5),
        (sw.TunedForestRegressor(n_estimators=6, quantiles=True, **small), y),
    ]
    with warnings.catch_warnings(action="ignore"):
        fitted = [(model.fit(X, target), target) for model, target in cases]
        for options in {}, {"bootstrap": False, "max_samples": 0.5}:
            forest = sw.RandomForestRegressor(**bagged, **options)
            fitted.append((forest.fit(X, y, y, groups=np.arange(n) // 3), y))
        return X, fitted


def slots(document: object) -> list[tuple[dict | list, object]]:
    """Every place in the document, as a container and a key, in the order of the text."""
    if not isinstance(document, dict | list):
        return []
    keys = document if isinstance(document, dict) else range(len(document))
    return [slot for key in keys for slot in [(document, key), *slots(document[key])]]


def alter_document(rng: random.Random, document: dict) -> None:
    # A part is chosen first, or long lists of categories would get most of the changes.
    parts = [document, document["model"], document["model"]["trees"], document["attributes"]]
    places = slots(rng.choice([*parts, document["parameters"]])) or slots(document)
    container, key = rng.choice(places)
    value, action = container[key], rng.random()
    if action < 0.1:
        del container[key]
    elif action < 0.2:
        other, other_key = rng.choice(places)
        container[key] = json.loads(json.dumps(other[other_key]))
    elif action < 0.25 and isinstance(container, dict):
        container[rng.choice([*WORDS, *map(str, container)])] = container.pop(key)
    elif action < 0.7 and isinstance(value, str):
        container[key] = rng.choice(WORDS)
    elif action < 0.7 and isinstance(value, int):
        container[key] = rng.choice([value - 1, value + 1, rng.choice(NUMBERS)])
    else:
        container[key] = rng.choice(rng.choice([NUMBERS, FLOATS, WORDS, OTHERS]))


def alter_array(rng: random.Random, document: dict, body: bytes) -> bytes:
    """Change an item of one array, which is widened so that it can take any value."""
    specs = [box[key] for box, key in slots(document) if key in ("array", "scalar")]
    arrays, offset = [], 0
    for _, stored, shape in specs:
        arrays.append(np.frombuffer(body, stored, math.prod(shape), offset))
        offset += arrays[-1].nbytes
    i = rng.choice([i for i, a in enumerate(arrays) if a.size and a.dtype.kind in "iuf"])
    array = arrays[i] = arrays[i].astype(specs[i][0])
    specs[i][1] = specs[i][0]
    here, there, action = rng.randrange(array.size), rng.randrange(array.size), rng.random()
    if action < 0.3:
        array[[here, there]] = array[[there, here]]
    elif action < 0.6:
        array.view(np.uint8)[rng.randrange(array.nbytes)] ^= 1 << rng.randrange(8)
    else:
        extreme = rng.choice(FLOATS if array.dtype.kind == "f" else NUMBERS[:-1])
        with np.errstate(all="ignore"):
            array[here if action < 0.9 else slice(None)] = np.array(extreme).astype(array.dtype)
    return b"".join(a.tobytes() for a in arrays)


def alter_bytes(rng: random.Random, data: bytes) -> bytes:
    at, n = rng.randrange(len(data)), rng.choice([1, 1, 4, 50])
    middle, rest = rng.choice(
        [(rng.randbytes(n), n), (rng.randbytes(n), 0), (b"", n), (b"", 10**9)]
    )
    return data[:at] + middle + data[at + rest :]


def alter(rng: random.Random, data: bytes) -> bytes:
    action = rng.random()
    if action < 0.05:
        return alter_bytes(rng, data)
    if action < 0.15:
        content = alter_bytes(rng, data[:-4])
    else:
        magic, version, length = HEAD.unpack_from(data)
        document = json.loads(data[HEAD.size :][:length])
        body = data[HEAD.size + length : -4]
        for _ in range(rng.choice([1, 1, 2, 3]) if action < 0.65 else 0):
            body = alter_array(rng, document, body)
        if action >= 0.6:
            alter_document(rng, document)
        text = json.dumps(document).encode()
        content = HEAD.pack(magic, version, len(text)) + text + body
    return content + struct.pack("<I", zlib.crc32(content))


def exercise(model: object, X: pd.DataFrame, y: np.ndarray) -> None:
    """Call all that reads a fitted model. What takes rows may refuse them, as columns change."""
    pickle.loads(pickle.dumps(model))
    assert len(model.feature_importances_) == model.n_features_in_
    expected = model.expected_value_
    assert np.isfinite(np.hstack(expected) if isinstance(expected, list) else expected).all()
    for tree in model.estimators_ if hasattr(model, "n_estimators") else [model]:
        tree.get_depth(), tree.get_n_leaves()
        for export in (
            sw.export_table,
            sw.export_text,
            sw.export_rules,
            sw.export_graphviz,
            export_svg,
        ):
            export(tree)
    with_rows = {
        "predict": [X[:20]],
        "predict_proba": [X[:20]],
        "apply": [X[:20]],
        "decision_path": [X[:20]],
        "shap_values": [X[:4]],
        "predict_quantiles": [X[:20], [0, 0.5, 1]],
    }
    # A forest may truly have drawn billions of rows, and repeating its draws then costs as much.
    bags = getattr(model, "_bags", None)
    if bags and bags.sampling.n_draws <= MOST_DRAWS:
        assert len(model.estimators_samples_) == len(model.estimators_)
        with_rows["oob_permutation_importance"] = [X, y]
    for name, arguments in with_rows.items():
        try:
            getattr(model, name, lambda *_: None)(*arguments)
        except ValueError as error:
            if not raised_by_sapwood(error):
                raise


def raised_by_sapwood(error: Exception) -> bool:
    """Whether the error is one of our own messages, and not a library tripping over the model."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    return Path(sw.__file__).parent in Path(last.filename).parents and "raise" in last.line


def find_originals(version: int, path: Path) -> list[tuple[bytes, pd.DataFrame, np.ndarray]]:
    """Files in a version of the format, each with rows to try it on."""
    rows_of = runpy.run_path(str(TESTS / "estimator/test_earlier_releases.py"))["training_rows"]
    pinned = sorted(TESTS.glob(f"saved_models/version-{version}/*.sapwood"))
    for file in pinned:
        sw.load(file)  # What the first load imports must not count against an altered file.
    originals = [(file.read_bytes(), *rows_of(file.stem)) for file in pinned]
    if version == VERSION:
        X, models = fit_models()
        for model, y in models:
            model.save(path)
            originals.append((path.read_bytes(), X, y))
    assert {HEAD.unpack_from(data)[1] for data, _, _ in originals} == {version}
    return originals


def fuzz(numbers: range, folder: Path, version: int, watch: bool = False) -> Counter:
    """Count the files that were refused and that worked; raise at the first that did neither."""
    path, outcomes = folder / "model.sapwood", Counter()
    originals = find_originals(version, path)
    for number in tqdm(numbers, disable=None if watch else True):
        rng = random.Random(number)
        data, X, y = rng.choice(originals)
        path.write_bytes(alter(rng, data))
        try:
            with limits() if watch else nullcontext():
                outcomes[try_file(path, X, y)] += 1
        except Exception as error:
            error.add_note(f"This was file number {number}.")
            raise
    return outcomes


@contextmanager
def limits() -> Iterator[None]:
    """End a block that hangs, and fail one that raises the peak of memory by much. For Linux."""
    import resource

    faulthandler.dump_traceback_later(SECONDS_A_FILE, exit=True)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    yield
    rise = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    assert rise < BYTES_TO_USE, f"the peak of memory rose by {rise} bytes"


def try_file(path: Path, X: pd.DataFrame, y: np.ndarray) -> str:
    tracemalloc.start()
    try:
        model = sw.load(path)
    except ValueError:
        return "refused"
    finally:
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < BYTES_TO_LOAD, f"loading allocated {peak} bytes"
    with warnings.catch_warnings(action="ignore"):
        exercise(model, X, y)
    return "worked"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--format", type=int, choices=range(1, VERSION + 1), default=VERSION)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0)
    options = parser.parse_args()
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as folder:
        numbers = range(options.first, options.first + options.files)
        counts = fuzz(numbers, Path(folder), options.format, watch=True)
    print(f"{counts['refused']} files were refused and {counts['worked']} worked.")
