from sapwood._core.model.view import TreeView
from sapwood._core.util.stop import Stop
from sapwood._util.arrays import Floats

def measure(tree: TreeView, n_features: int) -> tuple[int, int]: ...

class Explainer:
    def __init__(
        self, tree: TreeView, depth: int, points: Floats, weights: Floats, spreads_missing: bool
    ) -> None: ...
    def add(self, x: Floats, out: Floats, stop: Stop) -> None: ...
