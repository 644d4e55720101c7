"""The walk down sketches for any processor."""

include "sketch_walk.pxi"
