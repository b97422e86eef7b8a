import shutil
from pathlib import Path

import pytest

from jaxpump.report.page import fit_page


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        path = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(path).exists():
            pytest.skip("needs Chromium: install it, or run `playwright install chromium`")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def model(invent):
    return invent(classes=20, sources=6, channels=8, files=800, simulated=True)


@pytest.fixture(scope="module")
def file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    path.write_text(fit_page(model), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def page(browser, file):
    page, events = browser.new_page(), []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(file.as_uri())
    assert events == [file.as_uri()]
    return page


def test_the_largest_page_stays_small(file):
    assert file.stat().st_size < 1_500_000


def test_names_stay_text(page, model):
    assert page.locator("script, img, b:text('$0$'):not(:has(bdi))").count() == 0
    cells = page.locator("#diagnoses tbody tr").first.locator("td").all_inner_texts()
    assert cells == ["<img src=x>0.csv", model.classes[0], "90\xa0%", "0.25", "≠ new"]
    drawn = page.locator("#signals svg").first.locator("text").all_text_contents()
    assert set(model.classes) <= set(drawn)


def test_the_filters_narrow_a_long_table(page):
    for choice, count in (("Uncertain (200)", 200), ("Unlike the known", 1), ("All", 800)):
        page.get_by_role("radio", name=choice).check()
        assert page.locator("#diagnoses tbody tr:visible").count() == count


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_fits_the_screen_and_keeps_its_banner(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.locator("#settings").scroll_into_view_if_needed()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".simulated").bounding_box()["y"] == 0
    assert page.locator("#features svg").bounding_box()["width"] > 280
