"""The searches beside the textbook one: the table scan, categories, medians and sparse columns."""
