"""Forests on a local Dask cluster of worker processes with memory limits."""
