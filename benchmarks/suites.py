"""What is measured, and the targets."""

from .cases import PREDICTING_PEERS, Case, Suite, Table
from .formats import WRITERS
from .interfaces import FOR_NUMBERS, JOBS, User
from .large_files import LargeFile
from .r_tables import FOR_TUNING, KEPT_OUT
from .stages import StagedFit

WORKLOADS = [
    "adult",
    "letter",
    "covertype",
    "fashion_mnist",
    "make_classification",
    "diamonds",
    "protein",
    "make_friedman1",
]
OTHER_TABLES = [
    "bank_marketing",
    "california_housing",
    "electricity",
    "fertility",
    "flights",
    "higgs_7500",
    "house_8l",
    "magic",
    "satellite",
    "shuttle",
]
SHAPES = [
    "100 classes",
    "30% missing values",
    "sorted",
    "skewed",
    "tied",
    "pure noise",
]
SHALLOW_TABLES = ["adult", "letter", "protein", "california_housing"]
SPARSE = "sparse 100,000 x 100,000"
SKLEARN = ("scikit-learn",)
IDLE = "A core idles, in % of the work, in each fit over 0.25 s"
SERIAL_TABLES = [
    (
        "serial_shares",
        "One core works alone, in % of the work",
        "%",
        "Reading includes encoding and the search for a leaked target, and growth its start and "
        "its last tree. Prediction is in % of its own work.",
    ),
    (
        "contention",
        "What threads contend for, in % of the work",
        "%",
        "The kernel's time is that of page faults and of the allocator's calls. CPU time over 100% "
        "goes to locks and to shared caches and memory.",
    ),
    (
        "speed_up",
        "An estimate of the most that many cores can gain over one",
        "×",
        "Not measured: it is Amdahl's law on the two tables above, with the trees grown in whole "
        "rounds, so that 100 trees cap 16 cores at 14.3× and 64 at 50×. Memory bandwidth, and "
        "ranking fewer columns than there are cores, can only lower it.",
    ),
]
SAVING = "Only sapwood reads its bytes back, and waits until they are on the disk."
THREADS = {"2 threads": {"threads": 2}, "1 thread": {"threads": 1}}


def cases(names, detail="", **settings):
    return [Case(name, detail, **settings) for name in names]


def option(names, detail, model="forest", **params):
    """Cases for one option, with few trees."""
    return cases(names, detail, model=model, trees=20, params=params)


def real_tables(tables, subject, more=()):
    return Suite(
        [*(Case(name, table.kind) for name, table in tables.items()), *more],
        [
            Table("fit", f"{subject}: fit", mean=4, each=2.5),
            Table("predict", f"{subject}: batch prediction", mean=5, each=3),
        ],
        peers=PREDICTING_PEERS,
    )


def shallow(depth, bound):
    return Suite(
        cases(SHALLOW_TABLES, params={"max_depth": depth}),
        [Table("predict", f"Batch prediction at depth {depth}", mean=bound)],
        peers=PREDICTING_PEERS,
    )


def interfaces(rows, title):
    return Suite(
        [
            Case("diamonds" if job in FOR_NUMBERS else "adult", job, job=job, rows=rows)
            for job in JOBS
        ],
        [Table("work", title, at_most=True, against=())],
        peers=(),
        variants={
            "array": {"form": "declared"},
            "frame": {"form": "frame"},
            "command line": {"form": "file"},
        },
        subject=User,
    )


def stump_command(ending):
    target = "label" if ending == "libsvm" else "target"  # That format names no column.
    return f"fit train.{ending} --target {target} --model cart --no-prune --set max_depth=1 -o m"


def fit_and_predict(subject):
    return [
        Table("fit", f"{subject}: fit", each=1),
        Table("predict", f"{subject}: batch prediction", each=1),
    ]


def parquet_suite(names):
    return Suite(cases(names), fit_and_predict("Your tables"))


def accuracy_suite(names, noise_categories):
    title = "Categories against ordinal codes, 5-fold accuracy or R²"
    noise = f", with a noise column of {noise_categories} categories" if noise_categories else ""
    return Suite(
        cases(names, form="frame", peer_form="codes", rows=5000, noise_categories=noise_categories),
        [Table("cross_validate", title + noise, unit="score")],
        peers=SKLEARN,
    )


BOTH_TASKS = ["magic", "california_housing"]

SUITES = {
    "forest": Suite(
        cases(WORKLOADS),
        [
            Table("fit", "Forest fit", mean=5, each=2),
            Table("predict", "Forest batch prediction", mean=5, each=3),
            Table("array_row", "One row as an array, 1 thread", mean=10),
            Table("memory", "Peak memory of a fit", "B", mean=0.5, at_most=True, against=SKLEARN),
            Table("saved_size", "Saved model", "B", mean=0.5, at_most=True, against=("ydf",)),
            Table("pickle_size", "Pickle", "B", mean=0.25, at_most=True, against=SKLEARN),
        ],
        peers=PREDICTING_PEERS,
    ),
    "kept-out": real_tables(KEPT_OUT, "Tables kept out of tuning"),
    "real": real_tables(FOR_TUNING, "Real tables", cases(["product of four normals"])),
    "depth-6": shallow(6, bound=3),
    "depth-10": shallow(10, bound=2),
    "shapes": Suite(
        cases(["4 numeric outputs", "4 class outputs"], trees=20, bound=4)
        + cases([SPARSE], trees=2, bound=4)
        + cases(BOTH_TASKS, "extra trees", model="extra", trees=20, bound=4)
        + cases(["20,000 columns"], trees=10, bound=2),
        fit_and_predict("Outputs, sparse input, extra trees and many columns"),
    ),
    "tall": Suite(
        cases(["5 million rows"], trees=4, bound=3),
        fit_and_predict("5 million rows"),
        peers=("intelex", "ydf"),  # scikit-learn takes minutes.
    ),
    "idle": Suite(
        cases(WORKLOADS)
        + cases(["adult", "bank_marketing", "diamonds"], "as a frame", form="frame")
        + cases(["diamonds"], "out-of-bag score", params={"oob_score": True})
        + cases(["diamonds"], "quantiles", params={"quantiles": True})
        + cases(["adult", "diamonds"], "tuned forest", model="tuned", form="frame")
        + cases(["covertype"], "one tree", model="tree")
        + cases([SPARSE], trees=2)
        + cases(["5 million rows"], trees=4),
        [Table("idle", IDLE, "%", each=2, at_most=True, against=())],
        peers=(),
    ),
    "serial": Suite(
        cases(["adult", "make_classification"])
        + cases(["adult"], "as a frame", form="frame")
        + cases(["diamonds"], "out-of-bag score", params={"oob_score": True})
        + cases(["adult"], "tuned forest", model="tuned", form="frame"),
        [
            Table(step, title, unit, by_key=True, note=note)
            for step, title, unit, note in SERIAL_TABLES
        ],
        peers=(),
        subject=StagedFit,
    ),
    "row": Suite(
        cases(["adult", "letter", "diamonds"], form="frame", peer_form="codes"),
        [
            Table("dict_row", "One row as a dict (peers: as an array), 1 thread", mean=3),
            Table("frame_row", "One row as a frame (peers: as an array), 1 thread", mean=3),
        ],
        peers=PREDICTING_PEERS,
    ),
    "tree": Suite(
        cases(WORKLOADS, model="tree", threads=1),
        [Table("fit", "Single tree fit", mean=5)],
        peers=SKLEARN,
    ),
    "tree-threads": Suite(
        cases(["covertype", "flights"], model="tree")
        + cases(["make_classification", "make_friedman1"], model="tree", rows=200_000),
        [Table("fit", "Single tree fit on two threads", mean=1.5)],
        peers=(),
        variants=THREADS,
        same_trees=True,
    ),
    "pruning": Suite(
        cases(["diamonds"], model="tree", threads=1),
        [Table("pruning_path", "Cost-complexity pruning path", each=30)],
        peers=SKLEARN,
    ),
    "small": Suite(
        cases(["iris", "wine", "breast_cancer_wisconsin"]),
        [Table("fit", "Forest fit on small data", mean=10, against=SKLEARN)],
    ),
    "text": Suite(
        cases(["adult", "bank_marketing", "diamonds"]),
        [
            Table("fit", "Text columns: fit", each=1.3, at_most=True, against=("codes",)),
            Table("predict", "Text columns: batch prediction", each=1.3, at_most=True),
        ],
        peers=(),
        variants={
            "text frame": {"form": "frame"},
            "codes": {"form": "declared"},
            "codes split as numbers": {},
        },
    ),
    "threads": Suite(
        cases(WORKLOADS),
        [Table("fit", "Forest fit on two threads", mean=1.85)],
        peers=(),
        variants=THREADS,
        same_trees=True,
    ),
    "gil": Suite(
        cases(["adult", "letter", "diamonds", "protein"], threads=1),
        [Table("gil", "Share of a fit that holds the GIL", "%", each=2, at_most=True, against=())],
        peers=(),
    ),
    "rows": Suite(
        cases(["make_classification", "make_friedman1"], trees=10),
        [
            Table("fit", "Ten times the rows: fit", each=15, at_most=True),
            Table("memory", "Ten times the rows: peak memory", "B", each=10, at_most=True),
        ],
        peers=(),
        variants={"500,000 rows": {"rows": 500_000}, "50,000 rows": {"rows": 50_000}},
    ),
    "c45": Suite(
        cases(["adult", "bank_marketing", "electricity"], model="c45", form="frame", threads=1),
        [Table("fit", "C4.5 fit", each=10)],
        peers=("j48",),
    ),
    "features": Suite(
        option(BOTH_TASKS, "random splitter", "tree", splitter="random")
        + option(["magic", "letter"], "entropy", criterion="entropy")
        + option(["california_housing"], "poisson", criterion="poisson")
        + option(["california_housing"], "absolute error", "tree", criterion="absolute_error")
        + option(BOTH_TASKS, "256 leaves, best first", max_leaf_nodes=256)
        + option(BOTH_TASKS, "depth 6", max_depth=6)
        + option(BOTH_TASKS, "leaves of 50 rows", min_samples_leaf=50)
        + option(BOTH_TASKS, "out-of-bag score", oob_score=True)
        + option(["california_housing"], "monotonic", monotonic_cst=[1, 0, 0, 0, 0, 0, 0, 0])
        + option(["magic"], "balanced subsample", class_weight="balanced_subsample")
        + cases(BOTH_TASKS, "fractional weights", trees=20, weighted=True),
        fit_and_predict("Options"),
        patience=60,
    ),
    "shap": Suite(
        option(["magic"], "depth 8", max_depth=8) + cases(["california_housing"], trees=4),
        [Table("shap", "SHAP values of 100 rows, 1 thread", each=2, against=("shap",))],
        peers=("shap", "ydf"),
    ),
    "quantiles": Suite(
        option(["california_housing"], "", quantiles=True)
        + option(["protein"], "leaves of 10 rows", quantiles=True, min_samples_leaf=10),
        [
            Table("fit", "Quantile forest: fit", each=1),
            Table("quantiles", "Quantile forest: three quantiles", each=1),
        ],
        peers=("quantile-forest",),
    ),
    "importances": Suite(
        cases(BOTH_TASKS, trees=20),
        [Table("importances", "Fit and permutation importances", each=1)],
    ),
    "files": Suite(
        cases(["adult", "california_housing"], trees=20),
        [
            Table("save", "Saving (scikit-learn and intelex: a pickle)", each=1, note=SAVING),
            Table("load", "Loading, and a first prediction", each=1),
        ],
    ),
    "onnx": Suite(
        cases(["adult"], form="frame", peer_form="codes", bound=5)
        + cases(["california_housing"], trees=20),
        [Table("to_onnx", "Export to ONNX (scikit-learn: by skl2onnx)", at_most=True, against=())],
        peers=SKLEARN,
        patience=120,
    ),
    "sql": Suite(
        cases(["adult"], form="frame", trees=20)
        + cases(["adult"], "C4.5", model="c45", form="frame")
        + option(["california_housing"], "depth 8", max_depth=8),
        [Table("to_sql", "Export to SQL", at_most=True, against=())],
        peers=(),
    ),
    "wide": Suite(
        cases(OTHER_TABLES + SHAPES, trees=10)
        + cases(["bank_marketing", "10,000 categories"], "as a frame", trees=10, form="frame"),
        fit_and_predict("Other tables and shapes"),
        patience=45,
    ),
    "large-files": Suite(
        cases(["1 GB of floats", "1 GB of mixed columns"]),
        [
            Table("read_time", "Reading a CSV file, CPU time", each=3, at_most=True),
            Table("stump_memory", "Peak memory of a stump from CSV", "B", each=2, at_most=True),
            Table(
                "predict_memory", "Peak memory of predict", "B", each=5e8, at_most=True, against=()
            ),
        ],
        peers=(),
        variants={"sapwood": {}, "polars.read_csv": {"params": {"reader": "polars"}}},
        subject=LargeFile,
    ),
    "commands": Suite(
        [
            Case("adult", line, form="frame", bound=bound)
            for line, bound in [
                ("--help", 0.3),
                ("compare train.csv --target target", 10),
                ("fit train.csv --target target -o forest", None),
                ("fit train.csv --target target --model cart -o tree", None),
                ("predict forest test.csv -o out.csv", None),
                ("predict forest ten_rows.csv -o out.csv", 0.5),
                ("splits train.csv --target target", None),
            ]
        ],
        [Table("command", "The command line", at_most=True, against=())],
        peers=(),
    ),
    "formats": Suite(
        [Case("adult", stump_command(ending), form="frame") for ending in WRITERS],
        [Table("command", "A stump from each format", at_most=True, against=())],
        peers=(),
    ),
    "interfaces-small": interfaces(1250, "Each job on 1,000 rows"),
    "interfaces": interfaces(None, "Each job on 40,000 rows"),
}
#: The suites that hold the main targets. The last takes as long as all the others.
HEADLINE = ["kept-out", "depth-6", "depth-10", "text", "shapes", "tall", "idle", "serial", "forest"]
