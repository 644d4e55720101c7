"""Model files and pickles. docs/model-format.md describes the bytes."""

from ._estimators import dumps, from_state, load, restore, to_state

__all__ = ["dumps", "from_state", "load", "restore", "to_state"]
