"""Write docs/report.png from the tutorial's release decision: `python scripts/screenshot.py`."""

import re
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import recsandbox

DOCS = Path(__file__).parents[1] / "docs"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        config = Path(scratch) / "release.yaml"
        config.write_text(
            re.search(r"# release.yaml\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.DOTALL)[1]
        )
        recsandbox.World().save(Path(scratch) / "shop")
        report = recsandbox.run(config, Path(scratch) / "run").report
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 900})
        page.goto(report.as_uri())
        bottom = page.locator(".summary").bounding_box()
        page.screenshot(
            path=DOCS / "report.png",
            clip={"x": 0, "y": 0, "width": 1200, "height": bottom["y"] + bottom["height"] + 12},
        )
