"""Model files and pickles. docs/model-format.md describes the bytes."""

from ._attributes import is_saved
from ._estimators import dumps, from_state, load, to_state

__all__ = ["dumps", "from_state", "is_saved", "load", "to_state"]
