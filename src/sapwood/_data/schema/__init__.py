"""Any table as a matrix of floats, and the schema that repeats the encoding.

`cells` reads one value, `libraries` one column as one of the two `series`, and `frames` a whole
input. `column`, `columns` and `schema` hold what was learnt from the training table, and `assembly`
puts the encoded columns together. `spelling` holds new cells to the reading of a training file.
"""

from .assembly import Matrix
from .column import Column
from .schema import Schema
from .unseen import UnseenCategoryWarning

__all__ = ["Column", "Matrix", "Schema", "UnseenCategoryWarning"]
