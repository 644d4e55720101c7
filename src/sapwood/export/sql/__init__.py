"""A tree or a forest as one SELECT statement."""

from ._select import export_sql

__all__ = ["export_sql"]
