"""Build for Windows with clang-cl, as the release does, and run that build under Wine.

setup.py drives the compiler as it does on Windows. Microsoft's headers and linker are not to be had
on Linux, so Wine's headers and LLVM's linker stand in. The C library that runs is Microsoft's.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from environment import ROOT, run
from workspace import DEPENDENCIES, PORT_TESTS, cached, require, write_script

PYTHON_VERSION = "3.11"
HEADERS = Path("/usr/include/wine/wine")
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu/wine/x86_64-windows")
#: Paths, encodings, line ends and temporary files are Windows' own.
TESTS = [*PORT_TESTS, "tests/util"]
TESTS += [f"tests/cli/test_{name}.py" for name in ("command_line", "file_formats", "streaming")]
PRINT_BUILDS = "from sapwood._core.builds import BUILDS; print(BUILDS)"


def install_python(work):
    """conda-forge's Python for Windows, with PyPI's wheels for Windows."""
    python, draft = work.cache / "windows-python", work.folder / "python"
    if not python.exists():
        require("micromamba")
        options = ["--quiet", "--yes", "--root-prefix", work.cache / "conda", "--prefix", draft]
        source = ["--override-channels", "--channel", "conda-forge", "--platform", "win-64"]
        run("micromamba", "create", *options, *source, f"python={PYTHON_VERSION}")
        shutil.rmtree(draft / "lib", ignore_errors=True)  # It holds pip, and would hide Lib.
        # Rust's libraries take random bytes from a DLL that Wine 8 lacks. This one forwards them.
        dll = ["/dll", "/noentry", "/machine:x64", f"/out:{draft}/bcryptprimitives.dll"]
        exports = work.folder / "random.def"
        exports.write_text("EXPORTS\nProcessPrng=advapi32.SystemFunction036\n")
        run("lld-link", *dll, f"/def:{exports}", LIBRARIES / "libkernel32.a")
        shutil.move(draft, python)
    platform = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", PYTHON_VERSION]
    target = ["--python", sys.executable, "--target", python / "Lib/site-packages"]
    for_tests = ["pytest", "pytest-xdist", "pandas", "pyarrow", "openpyxl", "xlsxwriter"]
    work.install(*target, *platform, *DEPENDENCIES, *for_tests, "matplotlib")
    return python


def build(work, python):
    tools = work.folder / "tools"
    tools.mkdir()
    # Under this name clang takes the options of Microsoft's compiler.
    (tools / "clang-cl").symlink_to(shutil.which("clang"))
    # Microsoft's start-up code is not here either. It guards the stack, and defines a mark that
    # all code with floats refers to.
    options = f"/GS- /Zl -imsvc{HEADERS}/msvcrt -imsvc{HEADERS}/windows"
    arguments = '"${@#/Tc}"'  # ccache does not know a source file with /Tc before its name.
    clang_cl = f"{cached(shlex.quote(str(tools / 'clang-cl')))} {options} {arguments}"
    (tools / "mark.c").write_text("int _fltused;\n")
    run(tools / "clang-cl", "/c", "/Zl", "mark.c", cwd=tools)
    inputs = [tools / "mark.obj", LIBRARIES / "libucrtbase.a", LIBRARIES / "libntdll.a"]
    linker = f'lld-link "$@" /noentry /manifest:no {shlex.join(map(str, inputs))}'
    write_script(tools / "link.exe", linker)
    package = work.build(
        "windows",
        "--compiler=msvc",
        f"--include-dirs={python}/include",
        f"--library-dirs={python}/libs",
        CC=str(write_script(tools / "run-clang-cl", clang_cl)),
        PATH=f"{tools}:{os.environ['PATH']}",
        CCACHE_COMPILERTYPE="clang-cl",
        DISTUTILS_USE_SDK="1",
        SAPWOOD_ABI3="1",
        _PYTHON_HOST_PLATFORM="win-amd64",
    )
    for module in package.rglob("*.abi3.so"):
        module.rename(module.with_name(module.name.replace(".abi3.so", ".pyd")))
    return package


def check_windows(work):
    require("clang", "lld-link", "wine", HEADERS, LIBRARIES)
    python = install_python(work)
    package = build(work, python)
    variables = os.environ | {
        "PYTHONPATH": f"Z:{package}",
        "WINEPREFIX": str(work.cache / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "ucrtbase=n,b;mscoree,mshtml=",
    }
    run("wine", "winecfg", "-v", "win10", env=variables)
    # Under Wine, Python does not start if its output is a file.
    piped = f'wine {shlex.quote(str(python / "python.exe"))} "$@" </dev/null 2>&1 | cat'
    wine = write_script(work.folder / "run-python", piped)
    run(wine, *work.usual_trees, env=variables)

    found = subprocess.check_output([wine, "-c", PRINT_BUILDS], text=True, env=variables)
    on_linux = [work.native.scripts / "python", "-c", PRINT_BUILDS]
    if found != subprocess.check_output(on_linux, text=True, cwd=work.folder / "usual"):
        sys.exit(f"Windows finds other vector builds than Linux does on this processor: {found}")
    run(wine, *work.pytest(TESTS), cwd=ROOT, env=variables)
