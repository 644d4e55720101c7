"""Which build of the vector code this processor runs. All give the same bits.

A module `name` is compiled once more for each instruction set, as `name_avx2` and so on.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from .split.scan import vector_level

#: The suffixes of those that it can run, the fastest last.
BUILDS = [
    suffix
    for suffix in ["", "_avx2", "_avx512"][: 1 + vector_level()]
    if find_spec(f"{__package__}.split.scan{suffix}")
]
CHOSEN = BUILDS[0 if os.environ.get("SAPWOOD_PORTABLE") else -1]


def chosen_build(name: str) -> ModuleType:
    """The chosen build of a module of the core, such as "split.scan"."""
    return import_module(f"{__package__}.{name}{CHOSEN}")
