"""Fitted models as tables, text, rules, pictures, SQL and ONNX, all from one table of nodes."""

from ._dot import export_graphviz
from ._plot import plot_tree
from ._svg import export_svg
from ._table import export_table
from ._text import export_rules, export_text
from .onnx import export_onnx
from .sql import export_sql

__all__ = [
    "export_graphviz",
    "export_onnx",
    "export_rules",
    "export_sql",
    "export_svg",
    "export_table",
    "export_text",
    "plot_tree",
]
