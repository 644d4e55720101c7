"""The walk down sketches for processors with AVX2."""

include "sketch_walk.pxi"
