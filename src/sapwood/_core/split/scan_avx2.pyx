"""The table scan for processors with AVX2."""

include "scan.pxi"
