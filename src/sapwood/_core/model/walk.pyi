from sapwood._core.model.cells import MatrixView
from sapwood._core.util.stop import Stop

class Walker:
    def __init__(self, matrix: MatrixView, stop: Stop) -> None: ...
