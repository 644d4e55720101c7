"""results.md: a section for each suite, which says what it measured and is rewritten alone."""

import re

from .report import TARGET_COLUMNS, grid, tables_and_targets

HEAD = """\
# Benchmark results

`python -m benchmarks SUITE --write` writes this file, and replaces only that suite's section. Each
section gives its command, machine and versions. [Performance](../docs/performance.md) sums them up.

## Method

- A ratio is a peer's time over sapwood's, from one run. In tables of an upper bound, such as
  memory, it is sapwood's figure over the other's.
- Rows are shuffled and split 80:20. Unless a case names a frame, every library gets one float32
  matrix with ordinal codes. What a library does to convert it counts in its time.
- Each library runs in a process of its own, is warmed up on 300 rows, and takes turns with the
  others. A time is the median of up to 9 runs; after a second spent on a step, it is not repeated.
  A peer that takes over 2.5 times as long as the fastest peer at its first turn has no more turns.
  Each turn follows a rest of 15 ms, in which the last library's threads stop spinning.
  Reading a large file is timed five times, as the kernel's part of it varies by half.
- Batch prediction is timed from the second call on, so an engine that is built at first use is not
  counted there. It is counted in loading.
- Peak memory is the rise in resident memory during the first fit, on Linux.
- "intelex" is scikit-learn-intelex at its default 256 bins. Where it would hand the work to
  scikit-learn, the table says "not offered". It takes no NaN, so in the suites `real` and
  `kept-out` a missing number is replaced, for all, by one below the rest of its column.
- "snapml" is Snap ML with `compress_trees=True`, its fastest prediction on a CPU.
- ydf grows to full depth, with leaves of one row, as many candidate features as the others,
  averaged probabilities and no out-of-bag evaluation.
- The tables of `kept-out` were chosen by their kind before anything was timed on them, and no code
  was tuned on them, with one exception. `days_ill` showed that prediction was slow where most rows
  end in a leaf near the root, and that was mended. Their fits are untouched by this.
- The GIL is sampled with py-spy, which needs the right to trace a process."""


def read_sections(path):
    text = path.read_text(encoding="utf-8") if path.exists() else ""
    _, *parts = re.split(r"^## Suite `(.+)`$", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], map(str.strip, parts[1::2]), strict=True))


def describe(run, command, tables):
    """A suite's section, from its tables in a run."""
    sections, targets = tables_and_targets([run | {"tables": tables}])
    source = f"Measured on sapwood {run['sapwood']}, by `{command}`."
    parts = [f"{source}\n{run['hardware']}. {run['versions']}."]
    if targets:
        parts.append(grid(TARGET_COLUMNS, targets))
    return "\n\n".join(parts + sections)


def summarise(sections):
    """The targets of all sections in one table, each with the version that it was measured on."""
    lines = []
    for name, text in sections.items():
        version = re.match(r"Measured on sapwood (.+?), by", text)[1]
        for target in re.findall(r"^\| (.+ \| (?:met|\*\*missed\*\*)) \|$", text, re.MULTILINE):
            lines.append([f"[{name}](#suite-{name})", target, version])
    return grid(["suite", *TARGET_COLUMNS, "sapwood"], lines)


def write_section(path, name, text, order):
    """`order` has the names of all suites. The section of one that is gone is dropped."""
    sections = read_sections(path) | {name: text}
    sections = {name: sections[name] for name in order if name in sections}
    parts = [HEAD, "## Targets", summarise(sections)]
    parts += [f"## Suite `{name}`\n\n{text}" for name, text in sections.items()]
    path.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
