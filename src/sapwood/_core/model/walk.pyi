from sapwood._data.schema import Matrix

class Walker:
    def __init__(self, matrix: Matrix, missing: str) -> None: ...
