"""The slow checks before a release, for Linux on x86-64.

wheel       sdist, manylinux wheel from it, then the main job and the tests with no compiler
lowest      the tests at the lowest declared version of each dependency
git         pip install git+file://... of the last commit, then the main job
compilers   gcc, clang and a build without vectors: no warnings, and the same trees
sanitizers  the core's tests under AddressSanitizer and UndefinedBehaviorSanitizer, bounds checked
aarch64     a build for ARM, under QEMU: NEON, the same trees, exactness, prediction, saved models
windows     a build for Windows with clang-cl, under Wine: the same, and the command line

Arguments that this script does not know go to pytest. Paths among them replace the check's own.
"""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from functools import partial
from pathlib import Path

from aarch64 import check_aarch64
from environment import FOR_TESTS, ROOT, Environment
from windows import check_windows
from workspace import BUILD_REQUIREMENTS, DEPENDENCIES, Workspace, cached, require

#: The tests that reach compiled code.
CORE_TESTS = ["tests/core", "tests/model", "tests/fit", "tests/explain", "tests/estimator"]


def unpack_sdist(work):
    """Build the sdist. Returns the environment that did, the archive, and its unpacked folder."""
    builder = work.environment("builder", ["build", "auditwheel", "patchelf", "abi3audit"])
    builder.run("python", "-m", "build", "--quiet", "--sdist", "--outdir", work.folder, ROOT)
    (archive,) = work.folder.glob("*.tar.gz")
    shutil.unpack_archive(archive, work.folder)
    return builder, archive, work.folder / archive.name.removesuffix(".tar.gz")


def run_sdist_tests(work, environment, source):
    """The sdist's sources go first, so that only the installed package is left."""
    shutil.rmtree(source / "src", ignore_errors=True)
    environment.run("python", *work.pytest(["tests"]), cwd=source)


def check_wheel(work, pythons):
    builder, archive, source = unpack_sdist(work)
    build = ["python", "-m", "build", "--quiet", "--wheel", "--outdir", work.folder, source]
    builder.run(*build, SAPWOOD_ABI3="1")
    repaired = work.folder / "repaired"
    builder.run("auditwheel", "repair", "--wheel-dir", repaired, *work.folder.glob("*.whl"))
    (wheel,) = repaired.glob("*.whl")
    builder.run("abi3audit", "--strict", wheel)

    # liac-arff is one file of Python, and has no wheel.
    binary = ["--only-binary", ":all:", "--no-binary", "liac-arff", wheel]
    for number, python in enumerate(pythons):
        user = Environment(work.folder / f"user{number}", python)
        user.variables["PATH"] = str(user.scripts)
        user.run("python", "--version")
        user.install("--no-compile", *binary)
        user.run("sapwood", "compare", cwd=work.folder)
        (package,) = user.folder.glob("lib/*/site-packages/sapwood")
        stubs = [ROOT / "src/sapwood/py.typed", *ROOT.glob("src/sapwood/**/*.pyi")]
        for stub in stubs:
            if not (package / stub.relative_to(ROOT / "src/sapwood")).exists():
                sys.exit(f"The wheel lacks {stub.name}.")
        user.install("--no-compile", *binary, *FOR_TESTS)
        run_sdist_tests(work, user, source)

    (ROOT / "dist").mkdir(exist_ok=True)
    for product in archive, wheel:
        print("Wrote", shutil.copy(product, ROOT / "dist"))


def check_lowest(work):
    _, _, source = unpack_sdist(work)
    declared = BUILD_REQUIREMENTS + DEPENDENCIES + FOR_TESTS
    user = work.environment("lowest", [requirement.replace(">=", "==") for requirement in declared])
    user.install("--no-build-isolation", "--no-deps", source)
    run_sdist_tests(work, user, source)


def check_git(work):
    user = Environment(work.folder / "user")
    user.install("--no-compile", f"git+{ROOT.as_uri()}")
    user.run("sapwood", "compare", cwd=work.folder)


def check_compilers(work):
    require("gcc", "clang")
    # Setting CFLAGS replaces the flags that Python was built with.
    flags = f"{sysconfig.get_config_var('CFLAGS')} -Wall -Wextra -Wvla -Werror"
    builds = {
        "gcc": {"CC": cached("gcc"), "CFLAGS": flags},
        "clang": {"CC": cached("clang"), "CFLAGS": flags},
        # This is the code that Microsoft's compiler gets.
        "gcc-without-vectors": {"CC": cached("gcc"), "CFLAGS": f"{flags} -DSAPWOOD_NO_VECTORS"},
    }
    for name, variables in builds.items():
        work.native.run("python", *work.usual_trees, PYTHONPATH=str(work.build(name, **variables)))


def check_sanitizers(work):
    sanitize = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
    # Python's flags are left out: one of them defines signed overflow, which would hide it.
    flags = {"CFLAGS": f"{sanitize} -fno-omit-frame-pointer", "LDFLAGS": sanitize}
    package = work.build("sanitizers", CC=cached("gcc"), SAPWOOD_BOUNDSCHECK="1", **flags)
    # Python is not instrumented, so the runtime is preloaded. It needs the C++ library at its
    # start, to pass on the exceptions that other packages throw.
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so.6")
    ]
    work.native.run(
        "python",
        *work.pytest(CORE_TESTS),
        "--capture=sys",  # Or the report of a fault is lost with the process.
        cwd=ROOT,
        PYTHONPATH=str(package),
        LD_PRELOAD=" ".join(libraries),
        PYTHONMALLOC="malloc",
        ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1",
        UBSAN_OPTIONS="print_stacktrace=1",
    )


CHECKS = {
    "wheel": check_wheel,
    "lowest": check_lowest,
    "git": check_git,
    "compilers": check_compilers,
    "sanitizers": check_sanitizers,
    "aarch64": check_aarch64,
    "windows": check_windows,
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("check", choices=CHECKS)
    parser.add_argument(
        "--python",
        action="append",
        help="for `wheel`: an interpreter to test on; give it again for more (default: this one)",
    )
    parser.add_argument(
        "--cache",
        type=Path,
        default=ROOT / "build/checks",
        help="where downloads and environments are kept (default: build/checks)",
    )
    options, pytest_arguments = parser.parse_known_args()
    check = CHECKS[options.check]
    if check is check_wheel:
        check = partial(check, pythons=options.python or [sys.executable])
    elif options.python:
        parser.error("Only `wheel` takes --python. Run this script with the interpreter to test.")
    if os.environ.get("SAPWOOD_DATA"):  # The tests may run in another folder.
        os.environ["SAPWOOD_DATA"] = os.path.abspath(os.environ["SAPWOOD_DATA"])
    os.environ.setdefault("CC", cached("gcc"))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Libraries are compiled when first imported.
    # With these, ccache knows a source file again in another folder.
    os.environ |= {"CCACHE_NOHASHDIR": "1", "CCACHE_BASEDIR": tempfile.gettempdir()}
    with tempfile.TemporaryDirectory(prefix="sapwood-") as folder:
        check(Workspace(Path(folder), options.cache.resolve(), pytest_arguments))


if __name__ == "__main__":
    main()
