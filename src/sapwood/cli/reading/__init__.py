"""A file as a table: `training` gives X and y, and `scoring` gives batches for a saved model.

Below them, `_files` picks a reader, which turns a `_source` into sheets: rows of cells under a
`_header`. `_spellings` says what a cell's text can mean, `_plain` reads the usual column quickly,
and `_inference` finds the kind of any other.
"""
