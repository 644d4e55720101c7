"""Results as Markdown. A ratio is always taken within one row, which comes from one run."""

import statistics

from .cases import Table

UNITS = {
    "s": [(1, "s"), (1e-3, "ms"), (1e-6, "µs")],
    "B": [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")],
    "%": [(1, "%")],
    "×": [(1, "×")],
}
TARGET_COLUMNS = ["measure", "target", "reached", ""]


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def quantity(value, unit):
    size, name = next((pair for pair in UNITS[unit] if value >= pair[0]), UNITS[unit][-1])
    return f"{number(value / size)} {name}".replace(" ×", "×")


def geometric_mean(values):
    return statistics.geometric_mean(values) if all(values) else 0.0


def merge(runs):
    """The tables of several runs. A later run's row takes the place of an earlier one's."""
    tables = {}
    for run in runs:
        for table in run["tables"]:
            rows = tables.get(table["title"], {"rows": {}})["rows"]
            tables[table["title"]] = table | {"rows": rows | table["rows"]}
    return tables


def ratio(table, row, subject, others):
    """The subject beside the best of `others`, or None if either was not measured."""
    values = row["values"]
    best = min((values[name] for name in others if name in values), default=None)
    if not best or not values.get(subject):
        return None
    return values[subject] / best if table.at_most else best / values[subject]


def meets(table, figure, bound):
    return figure <= bound if table.at_most else figure >= bound


def verdict(met):
    return "met" if met else "**missed**"


def grid(header, lines):
    rows = [header, ["---"] * len(header), *lines]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)


def cell(table, row, subject, name):
    if name not in row["values"]:
        return row["failures"].get(name, "").replace("|", "/")
    text = quantity(row["values"][name], table.unit)
    if name != subject and (figure := ratio(table, row, subject, [name])):
        text += f" ({number(figure)}×)"
    return text


def ratio_section(table, columns, rows):
    """The table, and a line for each of its targets: the target, the figure, and if it is met."""
    subject, *others = [name for name in columns if name == columns[0] or used(rows, name)]
    against = others if table.against is None else table.against
    alone = table.against is not None and not table.against
    figures = {
        case: row["values"].get(subject) if alone else ratio(table, row, subject, against)
        for case, row in rows.items()
    }
    figures = {case: figure for case, figure in figures.items() if figure is not None}

    def show(figure):
        return quantity(figure, table.unit) if alone else f"{number(figure)}×"

    side = "at most" if table.at_most else "at least"
    targets = failed(rows, subject)
    mean = geometric_mean(figures.values()) if figures else None
    if figures and table.mean:
        target = f"geometric mean of {len(figures)} {side} {show(table.mean)}"
        targets.append((target, show(mean), meets(table, mean, table.mean)))
    if figures and table.each:
        worst = (max if table.at_most else min)(figures, key=figures.get)
        reached = f"{show(figures[worst])} ({worst})"
        met = meets(table, figures[worst], table.each)
        targets.append((f"each {side} {show(table.each)}", reached, met))
    for case, figure in figures.items():
        if bound := rows[case]["bound"]:
            met = meets(table, figure, bound)
            targets.append((f"{case}: {side} {show(bound)}", show(figure), met))

    def figure_cell(case):
        if case not in figures:
            return ""
        lost = table.each and not meets(table, figures[case], table.each)
        return f"**{show(figures[case])}**" if lost else show(figures[case])

    def scores_cell(row):
        scores = row.get("scores", {})
        return " / ".join(f"{scores[n]:.4f}" if n in scores else "–" for n in [subject, *others])

    def mean_cell(name):
        ratios = [ratio(table, row, subject, [name]) for row in rows.values()]
        return f"{number(geometric_mean(ratios))}×" if all(ratios) else ""

    # Each column is a heading, a cell for each case, and a cell for the last line.
    parts = [["case", *rows, "geometric mean"]]
    if len({row["trees"] for row in rows.values()}) > 1:
        parts.append(["trees", *(row["trees"] for row in rows.values()), ""])
    for name in [subject, *others]:
        cells = [cell(table, row, subject, name) for row in rows.values()]
        parts.append([name, *cells, mean_cell(name) if name != subject else ""])
    if figures and len(against) > 1:
        parts.append(["against the best", *map(figure_cell, rows), show(mean)])
    if any(row.get("scores") for row in rows.values()):
        parts.append(["held-out scores, in that order", *map(scores_cell, rows.values()), ""])
    header, *lines = zip(*parts, strict=True)
    return grid(header, lines if others and len(rows) > 1 else lines[:-1]), targets


def keyed_section(table, columns, rows):
    """Figures of sapwood alone, without a target."""
    keys = []
    for row in rows.values():  # A key that only some rows have goes before its follower there.
        place = len(keys)
        for key in reversed(row["values"]):
            if key not in keys:
                keys.insert(place, key)
            place = keys.index(key)
    lines = [
        [
            case,
            *(quantity(row["values"][k], table.unit) if k in row["values"] else "" for k in keys),
        ]
        for case, row in rows.items()
    ]
    return grid(["case", *keys], lines), failed(rows, columns[0])


def failed(rows, subject):
    return [
        (f"{case}: works", row["failures"][subject], False)
        for case, row in rows.items()
        if subject in row["failures"]
    ]


def used(rows, name):
    return any(name in row["values"] for row in rows.values())


def score_section(table, columns, rows):
    """The same for scores. A loss of over two standard errors counts as more than noise."""
    lines, differences, errors, losses, targets = [], [], [], [], []
    for case, row in rows.items():
        if "error" not in row:
            targets.append((f"{case}: both scored", "; ".join(row["failures"].values()), False))
            continue
        ours, theirs = (row["values"][name] for name in columns)
        differences.append(ours - theirs)
        errors.append(row["error"])
        change = f"{ours - theirs:+.4f} ± {row['error']:.4f}"
        if ours - theirs < -2 * row["error"]:
            losses.append(case)
            change = f"**{change}**"
        lines.append([case, f"{ours:.4f}", f"{theirs:.4f}", change])
    if differences:
        mean, error = statistics.fmean(differences), sum(e * e for e in errors) ** 0.5 / len(errors)
        reached = f"{mean:+.4f} ± {error:.4f}"
        targets.append((f"mean difference of {len(errors)} at least 0", reached, mean >= 0))
        targets.append(("none worse by 2 standard errors", ", ".join(losses) or "none", not losses))
    return grid(["table", *columns, "difference ± standard error"], lines), targets


def tables_and_targets(runs):
    """The text of each table, and a line for each target."""
    summary, sections = [], []
    for title, saved in merge(runs).items():
        table, rows = Table(**saved["table"]), saved["rows"]
        section = score_section if table.unit == "score" else ratio_section
        section = keyed_section if table.by_key else section
        text, targets = section(table, saved["columns"], rows)
        trees = {row["trees"] for row in rows.values()}
        facts = [f"Trees: {trees.pop()}." if len(trees) == 1 else "", saved["setting"], table.note]
        parts = [f"### {title}", " ".join(filter(None, facts)), text]
        sections.append("\n\n".join(filter(None, parts)))
        summary += [[title, target, reached, verdict(met)] for target, reached, met in targets]
    return sections, summary


def markdown(runs):
    sections, summary = tables_and_targets(runs)
    parts = ["## Targets", grid(TARGET_COLUMNS, summary)]
    if any(run["reduced"] for run in runs):
        parts = ["The data or forests were cut down, so the targets are not judged."]
    parts += ["## Results", *sections, "## Runs"]
    parts += dict.fromkeys(
        f"sapwood {run['sapwood']}. {run['hardware']}. {run['versions']}." for run in runs
    )
    parts.append("\n".join(f"- `{run['command']}`" for run in runs))
    return "\n\n".join(parts) + "\n"
