from sapwood._model.model import Tree

class TreeView:
    def __init__(self, tree: Tree, width: int) -> None: ...
