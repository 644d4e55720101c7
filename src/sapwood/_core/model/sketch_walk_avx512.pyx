"""The walk down sketches for processors with AVX-512."""

include "sketch_walk.pxi"
