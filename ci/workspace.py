"""What the checks in check.py share: their folders, environments, builds and runs of the tests."""

import os
import shutil
import sys
from functools import cached_property

from environment import FOR_TESTS, PROJECT, ROOT, Environment, run

BUILD_REQUIREMENTS = PROJECT["build-system"]["requires"]
DEPENDENCIES = PROJECT["project"]["dependencies"]
#: What a build for another processor or system must pass: exact splits, prediction, saved models.
PORT_TESTS = [
    "tests/core",
    "tests/model/test_prediction.py",
    "tests/model/test_following_sketches.py",
    "tests/model/test_model_format.py",
    "tests/estimator/test_earlier_releases.py",
]


def cached(compiler):
    """The command of a compiler, behind ccache if that is installed."""
    return f"ccache {compiler}" if shutil.which("ccache") else str(compiler)


def require(*paths):
    """Stop unless each is a program or a file."""
    if absent := [str(path) for path in paths if not (shutil.which(path) or os.path.exists(path))]:
        sys.exit(f"Not found: {', '.join(absent)}. See 'Before a release' in docs/development.md.")


def write_script(path, command):
    """Write a program that runs `command`, in which "$@" stands for its arguments."""
    path.write_text(f"#!/usr/bin/env bash\nset -o pipefail\n{command}\n")
    path.chmod(0o755)
    return path


class Workspace:
    """`folder` goes when the check ends. `cache` keeps what is downloaded, for the next one."""

    def __init__(self, folder, cache, pytest_arguments):
        self.folder, self.cache, self.pytest_arguments = folder, cache, pytest_arguments

    @cached_property
    def uv(self):
        """Unlike pip, uv installs for other platforms, and from its cache in about a second."""
        installer = Environment(self.cache / "installer")
        if not (installer.scripts / "uv").exists():
            installer.install("uv>=0.9")
        return installer.scripts / "uv"

    def install(self, *arguments):
        """Install the newest versions that the arguments allow, and remove every other package."""
        options = ["--quiet", "--upgrade", "--exact"]
        run(self.uv, "pip", "install", *options, "--cache-dir", self.cache / "uv", *arguments)

    def environment(self, name, requirements, python=sys.executable):
        environment = Environment(self.cache / name, python)
        self.install("--python", environment.scripts / "python", "pip", *requirements)
        return environment

    @cached_property
    def native(self):
        """All that a build and the tests need on this machine, but not sapwood."""
        return self.environment("native", BUILD_REQUIREMENTS + DEPENDENCIES + FOR_TESTS)

    def build(self, name, *options, **variables):
        """Build the package, and return the folder to import it from. Options go to build_ext."""
        print(f"Building: {name}", file=sys.stderr)
        folder = self.folder / name
        folder.mkdir()
        commands = ["egg_info", "--egg-base", folder, "build_py", "--build-lib", folder]
        commands += ["build_ext", "--build-lib", folder, "--build-temp", f"{folder}-objects"]
        variables["CCACHE_BASEDIR"] = str(ROOT)
        self.native.run("python", "setup.py", "--quiet", *commands, *options, cwd=ROOT, **variables)
        # Under emulation, each process would take many seconds over this.
        self.native.run("python", "-m", "compileall", "-q", folder)
        return folder

    def pytest(self, tests):
        """Python's arguments to run `tests` on every core, unless the user has named others."""
        options = ["-q", "-n", "auto", "--dist", "worksteal", "-p", "no:cacheprovider"]
        paths = f"testpaths={' '.join(tests)}"
        return ["-m", "pytest", *options, "-o", paths, *self.pytest_arguments]

    @cached_property
    def usual_trees(self):
        """The arguments with which Python checks a build's trees against the usual build's."""
        script, trees = ROOT / "ci/same_trees.py", self.folder / "trees.npz"
        self.native.run("python", script, "write", trees, PYTHONPATH=str(self.build("usual")))
        return [script, "compare", trees]
