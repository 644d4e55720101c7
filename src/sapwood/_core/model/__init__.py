"""A fitted tree: its nodes, and the ways of rows through them."""
