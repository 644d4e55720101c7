"""Draw report.png, the README's picture: two parts of the report of `sapwood compare`.

Run `python docs/draw_report.py`. It needs the `test` dependency group, Pillow and Chromium. The
table is the Wisconsin breast cancer data of Wolberg, Street and Mangasarian, which comes with
scikit-learn.
"""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from sapwood.cli import main

#: The verdict with its chart, and the tree.
PARTS = [".lead", "section figure >> nth=0"]
MARGIN = 36


def photograph(report: Path) -> list[Image.Image]:
    with sync_playwright() as playwright:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 560, "height": 900}, device_scale_factor=1.5)
        page.goto(report.as_uri())
        return [Image.open(io.BytesIO(page.locator(part).screenshot())) for part in PARTS]


def side_by_side(parts: list[Image.Image]) -> Image.Image:
    width = sum(part.width + MARGIN for part in parts) + MARGIN
    height = max(part.height for part in parts) + 2 * MARGIN
    picture, left = Image.new("RGB", (width, height), "white"), MARGIN
    for part in parts:
        picture.paste(part, (left, MARGIN))
        left += part.width + MARGIN
    return picture


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.html")
        if status := main(["compare", "--report", str(report)]):
            raise SystemExit(status)
        picture = side_by_side(photograph(report))
    small = picture.quantize(128, Image.Quantize.FASTOCTREE)
    small.save(Path(__file__).with_name("report.png"), optimize=True)
