"""The table scan for any processor."""

include "_scan.pxi"
