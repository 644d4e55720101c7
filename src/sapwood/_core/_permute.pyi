from .._nodes import Floats, Ints
from ._reach import Walker
from ._view import TreeView
from ._watch import Stop

def add_losses(
    walker: Walker,
    tree: TreeView,
    rows: Ints,
    donors: Ints,
    y: Floats,
    weight: Floats,
    n_classes: Ints,
    rises: Floats,
    stop: Stop,
) -> None: ...
