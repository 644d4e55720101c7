"""A frame as a file, in each format that the command line reads."""

import pandas as pd
from sklearn.datasets import dump_svmlight_file


def coded(frame):
    """The frame with a number for each category, and the count of them in each such column."""
    frame, counts = frame.copy(), {}
    for name in frame.select_dtypes(exclude="number"):
        codes, categories = pd.factorize(frame[name], sort=True)
        frame[name] = pd.Series(codes, frame.index, "Int64").where(codes >= 0)
        counts[name] = len(categories)
    return frame, counts


def write_arff(frame, path):
    frame, counts = coded(frame)
    with open(path, "w") as file:
        print("@relation table", file=file)
        for name in frame:
            labels = ",".join(map(str, range(counts.get(name, 0))))
            print(f"@attribute {name}", f"{{{labels}}}" if labels else "numeric", file=file)
        print("@data", file=file)
        frame.to_csv(file, header=False, index=False, na_rep="?")


def write_libsvm(frame, path):
    cells = coded(frame)[0].fillna(-1).to_numpy(float)
    dump_svmlight_file(cells[:, :-1], cells[:, -1], path)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "arff": write_arff,
    "libsvm": write_libsvm,
}


def write_table(frame, path):
    """The target is the last column. The ending of `path` picks the format."""
    WRITERS[path.partition(".")[2]](frame, path)
