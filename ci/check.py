"""The slow checks before a release, for Linux. Each builds in a temporary folder.

wheel       sdist, manylinux wheel from it, then the main job and the tests with no compiler
lowest      the tests at the lowest declared version of each dependency
git         pip install git+file://... of the last commit, then the main job
compilers   gcc and clang, with warnings as errors
sanitizers  the tests under AddressSanitizer and UndefinedBehaviorSanitizer, with bounds checks

Arguments that this script does not know go to pytest.
"""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from environment import EXTRAS, GROUPS, PROJECT, ROOT, Environment

BUILD_REQUIREMENTS = PROJECT["build-system"]["requires"]
# Setting CFLAGS replaces the flags that Python was built with.
CFLAGS = sysconfig.get_config_var("CFLAGS")


def unpack_sdist(work, *tools):
    """Build the sdist. Returns the environment that did, the archive, and its unpacked folder."""
    builder = Environment(work / "builder")
    builder.install("build", *tools)
    builder.run("python", "-m", "build", "--quiet", "--sdist", "--outdir", work, ROOT)
    (archive,) = work.glob("*.tar.gz")
    shutil.unpack_archive(archive, work)
    return builder, archive, work / archive.name.removesuffix(".tar.gz")


def run_tests(environment, source, arguments, **variables):
    """Run the sdist's tests. Its sources go first, so that only the installed package is left."""
    shutil.rmtree(source / "src", ignore_errors=True)
    environment.run("python", "-m", "pytest", *arguments, cwd=source, **variables)


def check_wheel(work, options):
    builder, archive, source = unpack_sdist(work, "auditwheel", "patchelf", "abi3audit")
    build = ["python", "-m", "build", "--quiet", "--wheel", "--outdir", work, source]
    builder.run(*build, SAPWOOD_ABI3="1")
    builder.run("auditwheel", "repair", "--wheel-dir", work / "repaired", *work.glob("*.whl"))
    (wheel,) = work.glob("repaired/*.whl")
    builder.run("abi3audit", "--strict", wheel)

    for number, python in enumerate(options.python or [sys.executable]):
        user = Environment(work / f"user{number}", python)
        user.variables["PATH"] = str(user.scripts)
        user.run("python", "--version")
        # liac-arff is one file of Python, and has no wheel.
        user.install("--only-binary", ":all:", "--no-binary", "liac-arff", wheel)
        user.run("sapwood", "compare", cwd=work)
        (package,) = user.folder.glob("lib/*/site-packages/sapwood")
        stubs = [ROOT / "src/sapwood/py.typed", *ROOT.glob("src/sapwood/**/*.pyi")]
        for stub in stubs:
            if not (package / stub.relative_to(ROOT / "src/sapwood")).exists():
                sys.exit(f"The wheel lacks {stub.name}.")
        user.install("--only-binary", ":all:", *GROUPS["test"], *EXTRAS)
        run_tests(user, source, options.pytest)

    (ROOT / "dist").mkdir(exist_ok=True)
    for product in archive, wheel:
        print("Wrote", shutil.copy(product, ROOT / "dist"))


def check_lowest(work, options):
    _, _, source = unpack_sdist(work)
    declared = BUILD_REQUIREMENTS + PROJECT["project"]["dependencies"] + EXTRAS + GROUPS["test"]
    user = Environment(work / "user", *options.python[:1])
    user.install(*(requirement.replace(">=", "==") for requirement in declared))
    user.install("--no-build-isolation", "--no-deps", source)
    run_tests(user, source, options.pytest)


def check_git(work, options):
    user = Environment(work / "user", *options.python[:1])
    user.install(f"git+{ROOT.as_uri()}")
    user.run("sapwood", "compare", cwd=work)


def check_compilers(work, options):
    builder, _, source = unpack_sdist(work, *BUILD_REQUIREMENTS)
    flags = f"{CFLAGS} -Wall -Wextra -Wvla -Werror"
    for compiler in "gcc", "clang":
        build = ["python", "setup.py", "--quiet", "build_ext", "--force"]
        builder.run(*build, cwd=source, CC=compiler, CFLAGS=flags)
        print(f"{compiler} gave no warning.")


def check_sanitizers(work, options):
    _, _, source = unpack_sdist(work)
    sanitize = "-fsanitize=address,undefined -fno-sanitize-recover=all"
    user = Environment(work / "user", *options.python[:1])
    # Python's flags are left out: one of them defines signed overflow, which would hide it.
    flags = {"CFLAGS": f"{sanitize} -fno-omit-frame-pointer", "LDFLAGS": sanitize}
    user.install(source, *GROUPS["test"], *EXTRAS, CC="gcc", SAPWOOD_BOUNDSCHECK="1", **flags)
    # Python is not instrumented, so the runtime is preloaded. It needs the C++ library at its
    # start, to pass on the exceptions that other packages throw.
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so.6")
    ]
    run_tests(
        user,
        source,
        ["--capture=sys", *options.pytest],  # Or the report of a fault is lost with the process.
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
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("check", choices=CHECKS)
    parser.add_argument(
        "--python",
        action="append",
        default=[],
        help="the interpreter to test on; `wheel` takes several (default: this one)",
    )
    options, options.pytest = parser.parse_known_args()
    if os.environ.get("SAPWOOD_DATA"):  # The tests run in another folder.
        os.environ["SAPWOOD_DATA"] = os.path.abspath(os.environ["SAPWOOD_DATA"])
    with tempfile.TemporaryDirectory(prefix="sapwood-") as folder:
        CHECKS[options.check](Path(folder), options)
