"""Memory, sorting, random numbers, vectors, and stopping on Ctrl-C."""
