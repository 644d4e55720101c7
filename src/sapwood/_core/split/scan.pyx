"""The table scan for any processor."""

from sapwood._core.util cimport vector

include "scan.pxi"


def vector_level():
    return vector.vector_level()
