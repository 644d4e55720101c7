"""Which build of the table scan this processor runs. All grow the same trees."""

import os
from importlib import import_module
from importlib.util import find_spec

from .scan import vector_level

#: Those that it can run, the fastest last.
BUILDS = [
    name
    for name in ["scan", "scan_avx2", "scan_avx512"][: 1 + vector_level()]
    if find_spec(f"{__package__}.{name}")
]
CHOSEN = BUILDS[0 if os.environ.get("SAPWOOD_PORTABLE") else -1]


def table_scan() -> type:
    """The class of the chosen build."""
    return import_module(f"{__package__}.{CHOSEN}").TableScan  # type: ignore[no-any-return]
