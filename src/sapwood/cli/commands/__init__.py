"""A module for each command, with a function `run`. Only the one that is asked for is imported."""
