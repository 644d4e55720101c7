"""Virtual environments for the scripts in this folder, from the standard library alone."""

import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
GROUPS = PROJECT["dependency-groups"]
EXTRAS = [name for names in PROJECT["project"]["optional-dependencies"].values() for name in names]
#: What the tests need besides the package. pip reads groups itself only from version 25.1.
FOR_TESTS = GROUPS["test"] + EXTRAS


def run(*command, **options):
    """Run a command. If it fails, so does the script, with the same status."""
    status = subprocess.run([str(word) for word in command], check=False, **options).returncode
    if status:
        sys.exit(status)


class Environment:
    """A virtual environment in `folder`, made on first use."""

    def __init__(self, folder, python=sys.executable):
        self.folder = folder
        self.scripts = folder / ("Scripts" if os.name == "nt" else "bin")
        #: The environment variables of its commands, as if it were activated.
        self.variables = {name: text for name, text in os.environ.items() if name != "PYTHONPATH"}
        self.variables["PATH"] = os.pathsep.join([str(self.scripts), os.environ.get("PATH", "")])
        if not any(self.scripts.glob("pip*")):
            run(python, "-m", "venv", folder)

    def run(self, program, *arguments, cwd=None, stdout=None, **variables):
        """Run one of the environment's programs, with these further environment variables."""
        env = self.variables | variables
        run(self.scripts / program, *arguments, cwd=cwd, stdout=stdout, env=env)

    def install(self, *arguments, **variables):
        command = ["pip", "install", "--quiet", *map(str, arguments)]
        print(shlex.join(command), file=sys.stderr)
        self.run("python", "-m", *command, stdout=sys.stderr, **variables)
