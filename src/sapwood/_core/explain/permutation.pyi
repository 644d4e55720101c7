from sapwood._core.model.view import TreeView
from sapwood._core.model.walk import Walker
from sapwood._core.util.stop import Stop
from sapwood._util.arrays import Floats, Ints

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
