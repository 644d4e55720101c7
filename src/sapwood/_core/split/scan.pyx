"""The table scan for any processor."""

include "scan.pxi"
