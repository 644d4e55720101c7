"""Fitted trees as text, rules and pictures. Renderers read the model only."""

from ._dot import export_graphviz
from ._plot import plot_tree
from ._svg import export_svg
from ._text import export_rules, export_text

__all__ = ["export_graphviz", "export_rules", "export_svg", "export_text", "plot_tree"]
