"""Naive statements of the algorithms, and the seeded tables and trees to try them on."""
