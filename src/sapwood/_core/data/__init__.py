"""Ranking columns, numbering categories and drawing rows."""
