from typing import Any

class TreeView:
    tree: Any
    def __init__(self, tree: Any, width: int, missing: str = "learn") -> None: ...
