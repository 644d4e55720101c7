"""Any table as a matrix of floats, and the schema that repeats the encoding.

`cells` reads one value, `series` one column and `frames` a whole input. `column` and `schema`
hold what was learnt from the training table.
"""

from .column import Column
from .schema import Matrix, Schema

__all__ = ["Column", "Matrix", "Schema"]
