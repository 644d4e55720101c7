"""A forest that tunes itself. search.py has the outline, and docs/tuning.md the reasons."""

from .search import Wishes, tune
from .study import Study

__all__ = ["Study", "Wishes", "tune"]
