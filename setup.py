"""Compile the Cython core. Everything else about the package is in pyproject.toml."""

import os
import platform
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

CORE = Path("src/sapwood/_core")
MSVC = sys.platform == "win32"

# Fused multiply-adds round differently, and every build must grow the same trees.
FLAGS = ["/O2", "/fp:precise"] if MSVC else ["-O3", "-g1", "-ffp-contract=off", "-fno-math-errno"]

# The table scan is compiled once more for each of these, and chosen at run time.
VECTOR_FLAGS = {
    "_scan_avx2": ["-mavx2", "-mbmi2"],
    "_scan_avx512": ["-mavx512f", "-mavx512vl", "-mavx512dq", "-mavx512bw", "-mbmi2"],
}
HAS_X86_VECTORS = not MSVC and platform.machine() == "x86_64"

extensions = [
    Extension(
        f"sapwood._core.{source.stem}",
        [source.as_posix()],
        include_dirs=[CORE.as_posix()],
        depends=[header.as_posix() for header in CORE.glob("*.h")],
        extra_compile_args=FLAGS + VECTOR_FLAGS.get(source.stem, []),
    )
    for source in sorted(CORE.glob("*.pyx"))
    if HAS_X86_VECTORS or source.stem not in VECTOR_FLAGS
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": "SAPWOOD_BOUNDSCHECK" in os.environ,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    )
)
