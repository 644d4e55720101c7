"""The words that suites.py is written in."""

from dataclasses import dataclass, field

PEERS = ("scikit-learn", "intelex", "ydf")
#: Snap ML fits slowly, but predicts fast.
PREDICTING_PEERS = (*PEERS, "snapml")


@dataclass(frozen=True)
class Case:
    """A model and the data that it is fitted on."""

    data: str
    #: What sets the case apart from others on the same data.
    detail: str = ""
    #: "forest", "extra", "tuned", "tree" or "c45".
    model: str = "forest"
    #: Parameters, by scikit-learn's names.
    params: dict = field(default_factory=dict)
    trees: int = 100
    threads: int = 2
    #: How many rows to generate, or to keep at most. The split comes after.
    rows: int | None = None
    #: "codes": a float32 matrix, with a number for each category. "declared": the same, with those
    #: columns named as categorical. "frame": a pandas frame with text columns. "file": that frame
    #: as a CSV file, for the command line.
    form: str = "codes"
    #: The form that the peers are given, if it is another.
    peer_form: str | None = None
    noise_categories: int = 0
    weighted: bool = False
    #: One of `interfaces.JOBS`, for a suite whose subject is a `User`.
    job: str | None = None
    #: A bound for this case alone, in the first table of its suite.
    bound: float | None = None

    @property
    def name(self):
        return ", ".join(filter(None, [self.data, self.detail]))


@dataclass(frozen=True)
class Table:
    """One thing that is measured on each case of a suite, and its target.

    A case's figure is the best other column over the first, so that more is better. With
    `at_most` it is the inverse, and with no columns to be `against` it is the value itself.
    """

    #: The method of a library that gives the value.
    step: str
    title: str
    unit: str = "s"
    #: Bounds on the geometric mean of the figures, and on each of them.
    mean: float | None = None
    each: float | None = None
    at_most: bool = False
    #: The columns that the target is about. By default, all.
    against: tuple[str, ...] | None = None
    #: Whether the step gives a dict of sapwood's figures, whose keys are then the columns.
    by_key: bool = False
    #: What a reader must know of it.
    note: str = ""


@dataclass(frozen=True)
class Suite:
    cases: list[Case]
    tables: list[Table]
    peers: tuple[str, ...] = PEERS
    #: For sapwood against itself: the name of each column, and how it changes the case.
    variants: dict[str, dict] = field(default_factory=lambda: {"sapwood": {}})
    #: Whether the variants must grow the same trees.
    same_trees: bool = False
    #: The class that has sapwood's steps, if it is not the usual one.
    subject: type | None = None
    #: Seconds after which a peer's step is stopped.
    patience: float | None = None
