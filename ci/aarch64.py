"""Build for 64-bit ARM with Debian's cross-compiler, and run that build under QEMU."""

import re
import shlex
import shutil
import subprocess
import sys

from environment import ROOT, run
from workspace import DEPENDENCIES, PORT_TESTS, cached, require, write_script

COMPILER, DISASSEMBLER = "aarch64-linux-gnu-gcc", "aarch64-linux-gnu-objdump"
#: The scan must divide and compare pairs of doubles, and compare four keys, at once.
NEON = [r"fdiv\s+v\d+\.2d", r"fcmgt\s+v\d+\.2d", r"cmgt\s+v\d+\.4s"]
FUSED = r"\b(fn?madd|fn?msub|fml[as])\s"


def unpack_python(work):
    """Debian's Python for ARM, in a folder. apt keeps its lists apart, so root is not needed."""
    system, apt = work.cache / "aarch64-system", work.folder / "apt"
    if not system.exists():
        (apt / "lists/partial").mkdir(parents=True)
        (apt / "archives/partial").mkdir(parents=True)
        settings = ["APT::Architecture=arm64", "APT::Architectures=arm64", "APT::Sandbox::User="]
        settings += [f"Dir::State={apt}", f"Dir::Cache={apt}", "Dir::State::status=/dev/null"]
        apt_get = ["apt-get", "-qq", *(word for setting in settings for word in ("-o", setting))]
        run(*apt_get, "update")
        packages = ["python3", "libpython3-dev", "libstdc++6"]
        run(*apt_get, "install", "--download-only", "--no-install-recommends", *packages)
        for package in apt.glob("archives/*.deb"):
            run("dpkg-deb", "--extract", package, apt / "system")
        shutil.move(apt / "system", system)
    return system


def check_instructions(package):
    listings = {
        module.name: subprocess.check_output([DISASSEMBLER, "-d", module], text=True)
        for module in package.rglob("*.so")
    }
    for pattern in NEON:
        if not re.search(pattern, listings["scan.abi3.so"]):
            sys.exit(f"The scan has no instruction like {pattern}.")
    if fused := [name for name, listing in listings.items() if re.search(FUSED, listing)]:
        sys.exit(f"These have fused multiply-adds, which round differently: {', '.join(fused)}.")
    print("The scan uses NEON, and no module has a fused multiply-add.")


def check_aarch64(work):
    require(COMPILER, DISASSEMBLER, "qemu-aarch64")
    system, libraries = unpack_python(work), work.cache / "aarch64-libraries"
    interpreter = (system / "usr/bin/python3").resolve()
    version = interpreter.name.removeprefix("python")
    platform = ["--python-platform", "aarch64-manylinux_2_28", "--python-version", version]
    requirements = [*DEPENDENCIES, "pytest", "pytest-xdist", "pandas", "pyarrow"]
    target = ["--python", sys.executable, "--target", libraries, "--compile-bytecode"]
    work.install(*target, *platform, *requirements)

    package = work.build(
        "aarch64",
        f"--include-dirs={system}/usr/include/{interpreter.name}:{system}/usr/include",
        CC=cached(COMPILER),
        LDSHARED=f"{COMPILER} -shared",
        SAPWOOD_ABI3="1",
        _PYTHON_HOST_PLATFORM="linux-aarch64",
    )
    check_instructions(package)

    # Python takes the script for itself, so the processes that it starts are emulated too.
    # The Cortex-A72 has nothing later than the first version of the architecture.
    variables = [f"PYTHONHOME={system}/usr", f"PYTHONPATH={package}:{libraries}"]
    qemu = shlex.join(
        ["exec", "env", *variables, "qemu-aarch64", "-cpu", "cortex-a72", "-L", str(system)]
    )
    program = shlex.quote(str(interpreter))
    python = write_script(work.folder / "python", f'{qemu} -0 "$0" {program} "$@"')
    run(python, *work.usual_trees)
    run(python, *work.pytest(PORT_TESTS), cwd=ROOT)
