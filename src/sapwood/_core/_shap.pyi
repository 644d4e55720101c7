from .._nodes import Floats
from ._view import TreeView
from ._watch import Stop

def measure(tree: TreeView, n_features: int) -> tuple[int, int]: ...

class Explainer:
    def __init__(
        self, tree: TreeView, depth: int, points: Floats, weights: Floats, gaps_spread: bool
    ) -> None: ...
    def add(self, x: Floats, out: Floats, stop: Stop) -> None: ...
