"""The first five minutes: the demo from an empty folder, and its report in a real browser."""

import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

SCREENS = {"phone": (375, 740), "laptop": (1280, 720)}


def test_the_demo_shows_the_point_and_a_second_run_does_nothing(project):
    first = project.selftrain("run", cold=True)
    assert "device" in first.stderr
    helps, does_not, report = first.stdout.strip().split("\n\n")
    assert "helped with clustered inputs" in helps and "no clear difference with unclustered" in helps
    assert "results/demo/cube.nc" in does_not and report == "Report: results/report.html"
    assert all(len(lines.split()) <= 70 for lines in (helps, does_not))
    gain = pd.read_csv(project.results / "clusters/tuned_gain.csv")
    assert ((gain.ci_low > 0) == (gain.inputs == "mixture")).all()
    error = project.cube("demo").error.sel(N=300).median(["M", "lam", "delta_tilde", "trial"])
    assert error.sel(init="tensor") < error.sel(init="random")
    for name in ("clusters", "demo"):
        assert 1 <= len(list(project.results.glob(f"{name}/figures/*.pdf"))) <= 5

    def state():
        return {path: path.stat().st_mtime_ns for path in project.results.rglob("*")}

    before = state()
    assert "Nothing to be done" in project.selftrain("run").stdout
    assert state() == before

    read_in_a_browser(project.results / "report.html")


def read_in_a_browser(report):
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    if not chromium:
        assert not os.environ.get("CI"), "CI installs Chromium."
        pytest.skip("All but the browser's part has passed, which needs Chromium.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for width, height in SCREENS.values():
            page = browser.new_page(viewport={"width": width, "height": height}, offline=True)
            requests, complaints = [], []
            page.on("request", lambda request, seen=requests: seen.append(request.url))
            page.on("console", lambda message, seen=complaints: seen.append(message.text))
            page.goto(report.as_uri())
            check_first_screen(page, width, height)
            check_unfolded(page, width)
            assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
            assert not complaints
        browser.close()


def check_first_screen(page, width, height):
    headline, figure = (page.locator(part).first.bounding_box() for part in (".headline", "img"))
    assert headline["y"] < figure["y"] and figure["y"] + figure["height"] <= height
    assert figure["x"] + figure["width"] <= width
    for article in page.locator("article").all():
        assert article.locator("img:visible").count() == 1
        assert article.locator(".findings li:visible").count() <= 3
        assert not article.locator("table:visible").count()
    explained = {term.lower() for term in page.locator("dfn:visible").all_inner_texts()}
    assert explained >= {"m", "n", "excess risk", "tuned", "clustered inputs", "relative error"}


def check_unfolded(page, width):
    for fold in page.locator("summary").all():
        fold.click()
    assert page.locator("table:visible").count() == page.locator("table").count() > 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
