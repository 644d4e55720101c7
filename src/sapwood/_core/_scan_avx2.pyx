"""The table scan for processors with AVX2."""

include "_scan.pxi"
