"""Run sapwood from a clone. What a command needs is first installed into .venv.

python ci/run.py compare [ARGUMENTS]   or any other sapwood command
python ci/run.py test [ARGUMENTS]      the tests; the arguments go to pytest
python ci/run.py lint                  the linters, the type checker and the order of imports
python ci/run.py bench [ARGUMENTS]     the benchmark
"""

import hashlib
import sys

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("sapwood needs Python 3.11 or later.")

from environment import FOR_TESTS, GROUPS, ROOT, Environment

CORE = ROOT / "src/sapwood/_core"
REQUIREMENTS = {"test": FOR_TESTS, "lint": FOR_TESTS + GROUPS["lint"], "bench": GROUPS["bench"]}


def core_files(*suffixes):
    return sorted(path for path in CORE.rglob("*") if path.suffix in suffixes)


def install_if_changed(environment, name, arguments, files):
    """Install, unless that has been done while `files` were as they are now."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files))
    stamp = environment.folder / f"{name}.installed"
    if not stamp.exists() or stamp.read_text() != digest.hexdigest():
        environment.install(*arguments)
        stamp.write_text(digest.hexdigest())


def main(command=None, *arguments):
    if command in (None, "-h", "--help"):
        print(__doc__)
        return
    environment = Environment(ROOT / ".venv")
    settings = [ROOT / "pyproject.toml", ROOT / "setup.py"]
    sources = core_files(".pyx", ".pxd", ".pxi", ".h")
    install_if_changed(environment, "sapwood", ["--editable", ROOT], settings + sources)
    if command in REQUIREMENTS:
        install_if_changed(environment, command, REQUIREMENTS[command], settings)

    if command == "test":
        environment.run("pytest", *arguments, cwd=ROOT)
    elif command == "lint":
        environment.run("ruff", "check", cwd=ROOT)
        environment.run("ruff", "format", "--check", cwd=ROOT)
        environment.run("cython-lint", *core_files(".pyx", ".pxd", ".pxi"), cwd=ROOT)
        environment.run("mypy", cwd=ROOT)
        environment.run("lint-imports", "--no-cache", cwd=ROOT)
    elif command == "bench":
        environment.run("python", "-m", "benchmarks", *arguments, PYTHONPATH=str(ROOT))
    else:
        environment.run("sapwood", command, *arguments)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
