"""The files and pickles of every format version open, and answer as they did when saved.

Run as a script, this adds the set of the current version to tests/saved_models/.
"""

import json
import pickle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import sapwood as sw
from sapwood._model.format.container import VERSION
from sapwood.cli import main

SAVED = Path(__file__).parents[1] / "saved_models"
FOREST = {"n_estimators": 3, "max_depth": 4, "random_state": 0}
PARAMETERS = {
    "DecisionTreeClassifier": {"ccp_alpha": "cv", "class_weight": {"low": 1.5}, "random_state": 0},
    "DecisionTreeRegressor": {"criterion": "absolute_error", "max_leaf_nodes": 12},
    "ID3Classifier": {"max_depth": 2},
    "C45Classifier": {},
    "RandomForestClassifier": {"bootstrap": "balanced", "oob_score": True, **FOREST},
    "RandomForestRegressor": {"quantiles": True, "oob_score": True, **FOREST},
    "ExtraTreesClassifier": {"max_samples": 0.7, "missing": "blend", **FOREST},
    "ExtraTreesRegressor": {"criterion": "poisson", "missing": "fractional", **FOREST},
    "TunedForestClassifier": {"n_estimators": 30, "max_depth": 3, "random_state": 0},
    "TunedForestRegressor": {"quantiles": True, **FOREST, "n_estimators": 30, "max_depth": 3},
    "RandomForestRegressor-groups": {"oob_score": True, "quantiles": True, **FOREST},
    "ExtraTreesClassifier-weights": {"bootstrap": True, "class_weight": {"low": 3}, **FOREST},
    "DecisionTreeClassifier-rest": {
        "categorical_split": "multiway",
        "max_features": 1,
        "max_depth": 4,
        "random_state": 0,
    },
}
#: Each format version pins this many of the models above.
PINNED = {1: 8, 2: 13}
CASES = [(v, name) for v in range(1, VERSION + 1) for name in list(PARAMETERS)[: PINNED[v]]]


def make_table(start, stop):
    """Made by arithmetic on whole numbers, so that no library's generator can change it."""
    i = np.arange(start, stop)
    number, few, many, day = i * 37 % 101 / 10, i * i % 11 % 4, i * 29 % 71, i * 13 % 59
    X = pd.DataFrame(
        {
            "number": np.where(i % 9 == 0, np.nan, number),
            "few": np.where(i % 13 == 0, None, np.array(["a", "b", "c", "西瓜"])[few]),
            "many": pd.Categorical(many),
            "day": pd.to_datetime(18_000 + day, unit="D"),
            "flag": i % 3 == 0,
        }
    )
    return X, number + 3 * (few % 2) + 2 * (many % 3 == 0) + day / 12 + 2 * (i % 3 == 0)


def class_of(name):
    return getattr(sw, name.partition("-")[0])


def training_rows(name):
    X, y = make_table(0, 300)
    if "Classifier" in name:
        return X, np.array(["low", "mid", "high"])[np.digitize(y, [8, 12])]
    return X, np.column_stack([y, y % 5]) if name == "ExtraTreesRegressor" else y


def answers(model):
    X, _ = make_table(290, 320)
    found = {"predict": model.predict(X), "apply": model.apply(X)}
    if is_classifier(model):
        found["predict_proba"] = model.predict_proba(X)
    if getattr(model, "quantiles", False):
        found["predict_quantiles"] = model.predict_quantiles(X, [0.1, 0.9])
    if hasattr(type(model), "estimators_samples_"):
        found["samples"] = [rows[::10] for rows in model.estimators_samples_]
    for name in ("ccp_alpha_", "oob_score_", "feature_names_in_"):
        found[name] = getattr(model, name, None)
    return {name: np.asarray(value).tolist() for name, value in found.items()}


@pytest.mark.parametrize("suffix", [".sapwood", ".pickle"])
@pytest.mark.parametrize(("version", "name"), CASES)
def test_a_saved_model_answers_as_it_did(version, name, suffix):
    path = SAVED / f"version-{version}" / f"{name}{suffix}"
    model = sw.load(path) if suffix == ".sapwood" else pickle.loads(path.read_bytes())
    assert type(model) is class_of(name)
    assert model.get_params().items() >= PARAMETERS[name].items()
    expected = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    if name == "TunedForestClassifier":  # The last bit of exp() differs between processors.
        expected["predict_proba"] = [pytest.approx(row, 1e-14) for row in expected["predict_proba"]]
    assert answers(model) == expected


@pytest.mark.parametrize("version", range(2, VERSION + 1))
def test_a_saved_model_reads_files_as_it_did(version, tmp_path, capsys):
    """Alone, these rows could as well be of 1.25 and 1.75, and of the 3rd and 10th of January."""
    (tmp_path / "new.csv").write_text("price;day\n1.250;01/03/2024\n1.750;01/10/2024\n")
    model = SAVED / f"version-{version}" / "command-line.sapwood"
    assert not main(["predict", str(model), str(tmp_path / "new.csv")])
    assert [row.rpartition(";")[2] for row in capsys.readouterr().out.split()[1:]] == ["1", "3"]


def save_from_a_file(path):
    rows = [
        f"{price};{day}/{month:02}/2024;{(price != '900,5') + (month > 6) * 2}"
        for price in ("900,5", "1.100,5")
        for month in range(1, 13)
        for day in (14, 25)
    ]
    with TemporaryDirectory() as folder:
        (table := Path(folder, "train.csv")).write_text("\n".join(["price;day;label", *rows]))
        main(["fit", str(table), "--target=label", "--model=cart", "--no-prune", f"-o{path}"])


if __name__ == "__main__":
    folder = SAVED / f"version-{VERSION}"
    folder.mkdir(parents=True)
    save_from_a_file(folder / "command-line.sapwood")
    for name, parameters in PARAMETERS.items():
        model = class_of(name)(**parameters)
        X, y = training_rows(name)
        options = {"groups": np.arange(len(y)) // 3, "sample_weight": y} if "groups" in name else {}
        model.fit(X, y, **options)
        model.save(folder / f"{name}.sapwood")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=5))
        (folder / f"{name}.json").write_text(json.dumps(answers(model)) + "\n", encoding="utf-8")
