"""The manual's examples run and print what it shows, its links lead somewhere, and its page of
parameters is current.

A `python` block is run, and a `text` block right after it holds what it prints. A `console` block
holds commands after `$ `, each with its output. The examples of a page share their names, and start
in an empty folder. Where output depends on the machine, as times and the digits of a tuned forest
do, the fence says `text varies` or `console varies`, and all but the numbers is checked. With
`console stdout`, standard error is not shown.

With SAPWOOD_REWRITE_DOCS=1, these tests write the present output and parameters into the pages.
"""

import io
import os
import re
import shlex
import warnings
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
from parameter_page import parameter_page

from sapwood.cli import main

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
REWRITE = os.environ.get("SAPWOOD_REWRITE_DOCS") == "1"
ADVICE = "If the change is meant, run this test with SAPWOOD_REWRITE_DOCS=1, and read the diff."
BLOCK = re.compile(r"^```(\w*)([\w ]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@contextmanager
def terminal(with_stderr=True):
    """Both streams and the warnings for users, in the order in which a terminal shows them."""
    screen = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True)

    def show(message, category, *_):
        if issubclass(category, UserWarning):
            print(f"{category.__name__}: {message}")

    notes = screen if with_stderr else io.StringIO()
    with redirect_stdout(screen), redirect_stderr(notes), warnings.catch_warnings():
        warnings.showwarning = show
        yield screen.buffer


def run_python(block, page, namespace):
    # Blank lines in front give a traceback the line numbers of the page.
    source = "\n" * block.string.count("\n", 0, block.start(3)) + block[3]
    with terminal() as shown:
        exec(compile(source, page, "exec"), namespace)
        return shown.getvalue().decode()


def run_commands(block):
    with terminal("stdout" not in block[2]) as shown:
        for line in re.findall(r"^\$ (.*)", block[3], re.MULTILINE):
            print(f"$ {line}")
            match shlex.split(line):
                case ["sapwood", *arguments]:
                    main(arguments)
                case ["head", count, name]:
                    print(*Path(name).read_text("utf-8").splitlines()[: -int(count)], sep="\n")
                case _:
                    pytest.fail(f"This test cannot run {line!r}.")
        return shown.getvalue().decode()


def outputs(page, text):
    """Run the examples. Give each block that shows output, and what it should hold."""
    namespace, printed, end = {"__name__": "__main__"}, None, 0
    for block in BLOCK.finditer(text):
        if block[1] == "text" and printed is not None and text[end : block.start()].isspace():
            yield block, printed
        elif block[1] == "console":
            yield block, run_commands(block)
        printed = run_python(block, page, namespace) if block[1] == "python" else None
        end = block.end()


def without_numbers(output):
    """Also without the units of times, and the padding that follows the numbers' widths."""
    output = re.sub(r"<?-?\d[\d,.]*(e[-+]?\d+)?( m?s\b)?", "0", output)
    return re.sub(r"([- ])\1+", r"\1", output)


@every_page
def test_examples_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    text = page.read_text("utf-8")
    assert 2 * len(BLOCK.findall(text)) == text.count("```"), "an example is not fenced properly"
    for block, output in reversed(list(outputs(page, text))):
        output = "".join(f"{line.rstrip()}\n" for line in output.rstrip().splitlines())
        if REWRITE:
            text = text[: block.start(3)] + output + text[block.end(3) :]
            page.write_text(text, "utf-8")
        elif "varies" in block[2]:
            assert without_numbers(output) == without_numbers(block[3]), ADVICE
        else:
            assert output == block[3], ADVICE


def test_the_page_of_parameters_is_current():
    page = ROOT / "docs/parameters.md"
    if REWRITE:
        page.write_text(parameter_page(), "utf-8")
    assert page.read_text("utf-8") == parameter_page(), ADVICE


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@every_page
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = (page.parent / path).resolve() if path else page
        if target.name in ("LICENSE", "CHANGELOG.md"):  # The tests of a wheel run without these.
            continue
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
