"""Compile the Cython core. Everything else about the package is in pyproject.toml.

SAPWOOD_ABI3=1 builds for the stable ABI, so that one wheel serves Python 3.11 and later.
SAPWOOD_BOUNDSCHECK=1 checks every index into a memoryview.
CC=clang-cl gives a build for Windows the vector code, which Microsoft's compiler cannot compile.
"""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

CORE = Path("src/sapwood/_core")
ABI3 = os.environ.get("SAPWOOD_ABI3") == "1"
BOUNDSCHECK = os.environ.get("SAPWOOD_BOUNDSCHECK") == "1"

# What counts is the processor that we build for. On macOS that can be another than ours, or two.
TARGET = (sys.platform == "darwin" and os.environ.get("ARCHFLAGS")) or sysconfig.get_platform()
WINDOWS = TARGET.startswith("win")
CLANG_CL = WINDOWS and "clang-cl" in os.environ.get("CC", "")
MSVC = WINDOWS and not CLANG_CL
HAS_X86_VECTORS = not MSVC and ("x86_64" in TARGET or "amd64" in TARGET) and "arm64" not in TARGET

# Fused multiply-adds round differently, and every build must grow the same trees.
if MSVC:
    FLAGS = ["/O2", "/fp:precise"]
elif CLANG_CL:
    FLAGS = ["/clang:-O3", "/clang:-ffp-contract=off", "/clang:-fno-math-errno", "-Wno-unused"]
else:
    # A build that looks for faults need not be fast, and with sanitizers -O3 is slow to compile.
    FLAGS = ["-O1" if BOUNDSCHECK else "-O3", "-g1", "-ffp-contract=off", "-fno-math-errno"]

# Flags by the last word of a module's name. _core/builds.py chooses among the builds at run time.
VECTOR_FLAGS = {
    "avx2": ["-mavx2", "-mbmi2"],
    "avx512": ["-mavx512f", "-mavx512vl", "-mavx512dq", "-mavx512bw", "-mbmi2"],
}


class BuildWithClangCl(build_ext):
    """On Windows setuptools ignores CC. clang-cl takes the options of Microsoft's compiler."""

    def build_extensions(self):
        if not self.compiler.initialized:
            self.compiler.initialize()
        self.compiler.cc = os.environ["CC"]
        # Optimising at link time needs objects from Microsoft's compiler.
        self.compiler.compile_options = [o for o in self.compiler.compile_options if o != "/GL"]
        super().build_extensions()


extensions = [
    Extension(
        ".".join(source.with_suffix("").parts[1:]),
        [source.as_posix()],
        include_dirs=[CORE.as_posix()],
        depends=[header.as_posix() for header in CORE.rglob("*.h")],
        extra_compile_args=FLAGS + VECTOR_FLAGS.get(source.stem.split("_")[-1], []),
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if ABI3 else [],
        py_limited_api=ABI3,
    )
    for source in sorted(CORE.rglob("*.pyx"))
    if HAS_X86_VECTORS or source.stem.split("_")[-1] not in VECTOR_FLAGS
]

if __name__ == "__main__":  # Cython's worker processes may import this file.
    jobs = min(os.cpu_count() or 1, 8)
    setup(
        ext_modules=cythonize(
            extensions,
            nthreads=jobs,
            build_dir="build/cython-boundscheck" if BOUNDSCHECK else "build/cython",
            include_path=["src"],
            compiler_directives={
                "language_level": 3,
                "boundscheck": BOUNDSCHECK,
                "show_performance_hints": not BOUNDSCHECK,
                "wraparound": False,
                "initializedcheck": False,
                "cdivision": True,
                "cpow": True,  # Or a root is a complex number, which on Windows is a struct.
                "auto_pickle": False,
            },
        ),
        cmdclass={"build_ext": BuildWithClangCl} if CLANG_CL else {},
        options={
            "build_ext": {"parallel": jobs},
            "bdist_wheel": {"py_limited_api": "cp311"} if ABI3 else {},
        },
    )
