"""The report and the SVG picture, as Chromium shows them."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, make_friedman1

import sapwood as sw

HOSTILE = [
    "<script>document.title = 'run'</script>",
    '"><img src=pixel.png>',
    "</style></title></svg>&amp;",
]

# Each piece of visible text, and each card of a tree, with its box on the screen.
MEASURE = """() => {
    const box = (r) => [r.left, r.top, r.right, r.bottom];
    const walker = document.createTreeWalker(document.documentElement, NodeFilter.SHOW_TEXT);
    const range = document.createRange(), texts = [];
    while (walker.nextNode()) {
        range.selectNodeContents(walker.currentNode);
        if (!walker.currentNode.parentElement.checkVisibility()) continue;
        const svg = walker.currentNode.parentElement.closest("svg");
        for (const r of range.getClientRects())
            texts.push([walker.currentNode.data, box(r), svg && box(svg.getBoundingClientRect())]);
    }
    const cards = [...document.querySelectorAll("rect[stroke]")]
        .filter((card) => card.closest("svg").checkVisibility());
    return [texts, cards.map((card) => box(card.getBoundingClientRect()))];
}"""

# The height in pixels of the smallest letters in any picture.
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("svg text")]
    .filter((text) => text.closest("svg").checkVisibility())
    .map((text) => parseFloat(getComputedStyle(text).fontSize)
        * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)))"""


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if program is None:
        pytest.skip("Chromium is not on the PATH")
    variables = os.environ | {"LD_PRELOAD": ""}  # Chromium hangs with AddressSanitizer loaded.
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, env=variables)


@pytest.fixture
def visit(browser):
    """Opens a file, and checks that it asks for nothing else and raises no complaint."""
    context = browser.new_context(offline=True)

    def open_file(path, width=1200):
        page, requests, complaints = context.new_page(), [], []
        page.set_viewport_size({"width": width, "height": 900})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(path.as_uri())
        assert requests == [path.as_uri()]
        assert complaints == []
        return page

    yield open_file
    context.close()


def overlap(a, b):
    """Which boxes of a reach more than a pixel into which of b."""
    a, b = a[:, None], b[None]
    return (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]) > 1).all(-1)


def inside(a, b):
    return ((a[..., :2] >= b[..., :2] - 1) & (a[..., 2:] <= b[..., 2:] + 1)).all(-1)


def faults(page):
    """The texts that overlap another, cross the edge of a card or leave their picture."""
    texts, cards = page.evaluate(MEASURE)
    assert len(texts) > 10
    boxes, cards = np.array([box for _, box, _ in texts]), np.reshape(cards, (-1, 4))
    frames = np.array([frame or box for _, box, frame in texts])
    assert overlap(cards, cards).sum() == len(cards)
    bad = (overlap(boxes, boxes).sum(axis=1) > 1) | ~inside(boxes, frames)
    bad |= (overlap(boxes, cards) & ~inside(boxes[:, None], cards[None])).any(axis=1)
    return [texts[i][0] for i in np.flatnonzero(bad)]


def hostile_table():
    random = np.random.default_rng(0)
    category, x = random.integers(0, 3, 200), random.normal(size=200)
    X = pd.DataFrame({HOSTILE[0]: np.array(HOSTILE)[category], "含糖率" * 6: x, "W" * 90: x**2})
    return X, pd.Series(np.array(HOSTILE)[(category + (x > 0.5)) % 3], name=HOSTILE[2])


def loans():
    random = np.random.default_rng(0)
    days, grade = random.integers(0, 2000, 4000), random.choice(["A", "B", None], 4000)
    joined = pd.Timestamp("2015-01-01") + pd.to_timedelta(days, "D")
    X = pd.DataFrame({"joined": joined, "grade": grade, "x": random.random(4000)})
    risk = np.where(days > 1200, np.where(grade == "B", 0.45, 0.1), 0.01)
    return X, pd.Series(np.where(random.random(4000) < risk, "bad", "good"))


def prices():
    X, y = make_friedman1(300, random_state=0)
    return X, y * 1e6


@pytest.mark.parametrize(
    "table", [hostile_table, prices, loans, lambda: load_digits(return_X_y=True)]
)
def test_the_report_is_whole_and_no_labels_overlap(visit, tmp_path, table):
    result = sw.compare(*table(), cv=2)
    result.save_report(tmp_path / "report.html")
    for width in 1200, 400:
        page = visit(tmp_path / "report.html", width)
        assert faults(page) == []
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.locator(".picture:visible, .outline:visible").count() == 1
        assert page.evaluate(SMALLEST_TEXT) >= 9.9
    assert " ".join(page.locator(".verdict p").all_inner_texts()) == result.verdict
    assert page.locator(".scores tbody tr").count() == len(result.to_dict()["models"])
    assert page.locator(".importances tr").count() >= 3
    readable = result.to_dict()["readable"]
    assert page.locator(".outline .leaf").count() == readable["leaves"]
    assert page.locator(".leaves tbody tr").count() == readable["leaves"]
    assert page.locator("h2").first.inner_text() == readable["name"]


def test_a_rare_class_is_shown_by_its_real_rate(visit, tmp_path):
    X, y = loans()
    result = sw.compare(X, y, cv=2)
    result.save_report(tmp_path / "report.html")
    page, leaf = visit(tmp_path / "report.html"), result.readable_tree.apply(X)
    rates = (y == "bad").groupby(leaf).mean().sort_values(ascending=False)
    cells = page.locator(".leaves tbody td:last-child")
    shown = [float(text.removesuffix("% bad")) / 100 for text in cells.all_inner_texts()]
    assert shown == pytest.approx(list(rates), abs=1e-3)
    shades = cells.evaluate_all("all => all.map(cell => cell.style.background)")
    blues = [int(shade[:-1].split(",")[2]) for shade in shades]
    assert blues == sorted(set(blues))

    titles = page.locator("h3").all_inner_texts()
    assert {"ROC curve", "Precision and recall", "Calibration", "joined", "grade"} <= set(titles)
    assert page.locator(".scores td:nth-child(2) b").all_inner_texts() == [
        min(text.split()[0] for text in page.locator(".scores td:nth-child(2)").all_inner_texts())
    ]
    conditions = page.locator(".leaves th div").all_inner_texts()
    assert {text.split()[0] for text in conditions if "missing" in text} == {"grade"}


def test_hostile_names_stay_text(visit, tmp_path):
    models = {HOSTILE[0]: sw.ID3Classifier(), HOSTILE[1]: sw.RandomForestClassifier(5)}
    result = sw.compare(*hostile_table(), estimators=models, cv=2)
    result.save_report(tmp_path / "report.html")
    (tmp_path / "cell.html").write_text("<meta charset=utf-8>" + result._repr_html_(), "utf-8")
    for name in "cell.html", "report.html":
        page = visit(tmp_path / name)
        assert page.locator("script, img").count() == 0
        assert page.locator(".scores tbody th").all_inner_texts() == ["Baseline", *models]
    assert page.title() == f"Predicting {HOSTILE[2]}"
    assert HOSTILE[0] in page.locator(".importances th").all_inner_texts()


def test_the_confusion_matrix_counts_each_row_once_by_its_true_class(visit, tmp_path):
    y = ["a"] * 30 + ["b"] * 10
    sw.compare([[0]] * 40, y, estimators=[sw.C45Classifier()]).save_report(tmp_path / "report.html")
    cells = visit(tmp_path / "report.html").locator(".confusion").last.locator("tbody td")
    assert cells.all_inner_texts() == ["30", "·", "100%", "10", "·", "0%"]


@pytest.mark.parametrize("estimator", [sw.DecisionTreeClassifier, sw.ID3Classifier])
def test_no_labels_overlap_in_a_whole_ragged_tree(visit, tmp_path, estimator):
    X, y = hostile_table()
    tree = estimator().fit(X, y.sample(frac=1, random_state=0))
    svg = sw.export_svg(tree, max_depth=None, impurity=True)
    (tmp_path / "tree.svg").write_text(svg, "utf-8")
    page = visit(tmp_path / "tree.svg")
    assert page.locator("rect[stroke]").count() > 100
    assert faults(page) == []


def test_the_check_for_overlaps_finds_them(visit, tmp_path):
    svg = sw.export_svg(sw.ID3Classifier().fit(*hostile_table()))
    (tmp_path / "tree.svg").write_text(svg.replace('font-size="12"', 'font-size="18"'), "utf-8")
    assert faults(visit(tmp_path / "tree.svg"))
