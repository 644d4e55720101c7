"""The README's chart: each library's speed at fitting and predicting, with scikit-learn as 1."""

from html import escape

from .report import merge

PANELS = ["Forest fit", "Forest batch prediction"]
BASE = "scikit-learn"
COLOURS = {
    "sapwood": "#1b7f4b",
    "intelex": "#4c78a8",
    "snapml": "#9d6fb0",
    "ydf": "#e0a030",
    BASE: "#999999",
}
LABELS = {"intelex": "scikit-learn-intelex", "snapml": "Snap ML"}
LEFT, TOP, PANEL, BAR, MISSING = 150, 76, 340, 11, 12


def text(x, y, words, style=""):
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def bar(x, y, width, name):
    size = f'width="{width:.1f}" height="{BAR - 1}"'
    return f'<rect x="{x}" y="{y}" {size} fill="{COLOURS[name]}"/>'


def chart(runs):
    """An SVG, from runs that hold the `forest` suite with scikit-learn among the peers."""
    tables = merge(runs)
    fits = tables.get(PANELS[0], {"rows": {}})["rows"]
    cases = [case for case, row in fits.items() if BASE in row["values"]]
    if not cases:
        raise SystemExit(f"The chart needs results of the forest suite with {BASE}.")
    names = [name for name in COLOURS if any(name in fits[case]["values"] for case in cases)]
    step = len(names) * BAR + MISSING
    width, height = LEFT + len(PANELS) * PANEL, TOP + len(cases) * step

    shapes = [f'<rect width="{width}" height="{height}" fill="white"/>']
    for i, name in enumerate(names):
        x = LEFT + 140 * i
        shapes += [bar(x, 14, BAR, name), text(x + 16, 23, LABELS.get(name, name))]
    for i, case in enumerate(cases):
        shapes.append(text(LEFT - 10, TOP + (i + 0.5) * step - 2, case, 'text-anchor="end"'))
    for panel, title in enumerate(PANELS):
        x, rows = LEFT + panel * PANEL, tables[title]["rows"]
        shapes.append(text(x, 48, title, 'font-weight="bold" font-size="14"'))
        shapes.append(text(x, 65, f"times as fast as {BASE}", 'fill="#555"'))
        speeds = {
            (i, names.index(name)): rows[case]["values"][BASE] / seconds
            for i, case in enumerate(cases)
            for name, seconds in rows[case]["values"].items()
        }
        scale = (PANEL - 55) / max(speeds.values())
        for (i, j), speed in speeds.items():
            y = TOP + i * step + j * BAR
            shapes.append(bar(x, y, scale * speed, names[j]))
            shapes.append(text(x + scale * speed + 4, y + 9, f"{speed:.1f}", 'font-size="10"'))
    frame = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    font = 'font-family="Helvetica, Arial, sans-serif" font-size="12"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} {font}>'
    return "\n".join([opening, *shapes, "</svg>\n"])
