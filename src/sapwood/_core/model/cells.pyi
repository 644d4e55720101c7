from typing import Any

class MatrixView:
    def __init__(self, matrix: Any) -> None: ...
