"""A fitted model as plain arrays, its predictions, and its bytes in a file."""
