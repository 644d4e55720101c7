"""The table scan for processors with AVX-512."""

include "scan.pxi"
