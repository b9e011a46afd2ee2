"""The HTML page, in a real browser."""

import os
import shutil
from contextlib import contextmanager
from datetime import timedelta

import pytest
from playwright.sync_api import sync_playwright

from spark_updates.report.blocks import Charts, Headline
from tests.builders import NEW_KERNEL, OLD_KERNEL, boots, daily, driver, kernel, read, steady, upgrade, utc
from tests.report.sketches import dropping, rendered

HOSTILE = "</title></svg><script>document.title='run'</script><img src=x onerror=alert(1)>"
LETTER_BOXES = "all => all.map(text => text.getBBox()).map(({x, y, width, height}) => ({x, y, width, height}))"
SIDES = (("x", "width"), ("y", "height"))


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("there is no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def report(cli):
    log = upgrade("2026-07-02 06:00", "gawk", "1", "2") + driver("2026-07-03 18:00") + kernel("2026-07-08 18:00")
    started = boots(
        ("2026-07-01 01:00", OLD_KERNEL), ("2026-07-05 20:00", OLD_KERNEL), ("2026-07-09 07:00", NEW_KERNEL)
    )
    runs = daily(steady(107, 5) + steady(60, 7), model=[HOSTILE] * 12)
    cli.text("blame", cli.file("all.log", log + started), cli.file("runs.csv", runs), "-o", "report.html")
    return cli.folder / "report.html"


@contextmanager
def opened(browser, path, **settings):
    """Fails if the page complains, or asks for anything."""
    page = browser.new_page(**settings)
    complaints, requests = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert (complaints, requests) == ([], [path.as_uri()])


def test_it_reads_without_scripts_and_hostile_text_stays_text(browser, report):
    with opened(browser, report, java_script_enabled=False) as page:
        assert "<script>" in page.inner_text("h1") and " is 44% slower" in page.inner_text("h1")
        assert page.inner_text("figure h3").startswith(HOSTILE)
        assert [page.locator(part).count() for part in ("img", "script", "#entries > li:visible")] == [0, 1, 6]
        assert not page.is_visible("#filter")


def test_the_chart_puts_activation_inside_the_drops_window(browser, report):
    with opened(browser, report) as page:
        runs = [dot.bounding_box() for dot in page.locator(".plot .run").all()]
        window = page.locator(".plot .window").bounding_box()
        wait = page.locator(".wide g", has_text="NVIDIA driver").locator(".wait").bounding_box()
        assert len(runs) == 12 and runs[4]["y"] + 50 < runs[5]["y"]
        assert runs[4]["x"] < window["x"] < wait["x"] + wait["width"] < window["x"] + window["width"] < runs[6]["x"]
        assert runs[2]["x"] < wait["x"] < runs[3]["x"]


def test_the_filter_works_by_keyboard(browser, report):
    with opened(browser, report) as page:
        shown = page.locator("#entries > li:visible")
        page.focus("[type=search]")
        page.keyboard.type("GAWK")
        assert shown.count() == 1 and "gawk 1 -> 2" in shown.inner_text()
        for key in ("Control+A", "Backspace", "Enter", "Tab", "Space"):
            page.keyboard.press(key)
        assert [entry.get_attribute("class") for entry in shown.all()] == ["boot", "boot", "low", "boot"]
        assert page.inner_text("#filter output") == "4 of 6 shown"


def test_it_fits_a_phone_in_the_dark_and_prints_light(browser, report):
    background = "getComputedStyle(document.body).backgroundColor"
    with opened(browser, report, viewport={"width": 360, "height": 700}, color_scheme="dark") as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate(background) == "rgb(20, 23, 28)"
        assert page.is_visible(".narrow") and not page.is_visible(".plot > .wide")
        page.emulate_media(media="print")
        assert page.evaluate(background) == "rgb(255, 255, 255)" and not page.is_visible("#filter")


def test_two_undated_runs_are_drawn_by_order(browser, cli):
    track, drop = dropping([100.0, 50.0], 1)
    with opened(browser, cli.file("page.html", rendered("html", [Charts([track], [drop])]))) as page:
        assert page.locator(".tick").all_text_contents() == ["run 1", "run 2"]
        assert page.text_content(".drop") == "50% slower"


def test_five_years_and_many_runs_stay_small(browser, cli):
    start = utc("2021-11-01 06:00")
    days = [f"{start + timedelta(days=number):%F %R}" for number in range(1826)]
    log = "".join(
        "".join(upgrade(day, f"libexample{n}", f"1.{number}-1ubuntu1", f"1.{number}-1ubuntu2") for n in range(10))
        + (kernel(day, 1000 + number, 1020 + number) if number % 20 == 0 else "")
        for number, day in enumerate(days)
    )
    times = [start + timedelta(minutes=26 * number) for number in range(100_000)]
    track, drop = dropping(steady(100, 70_000) + steady(70, 30_000), 70_000, times=times)
    html = rendered("html", [Headline("Slower."), Charts([track], [drop])], evidence=read(log))
    assert len(html.encode()) < 2_000_000
    with opened(browser, cli.file("page.html", html)) as page:
        assert page.inner_text("#filter output") == "1918 of 1918 shown"
        labels = page.locator(".wide g text").evaluate_all(LETTER_BOXES)
        assert labels and not any(_overlap(one, other) for one in labels for other in labels if one is not other)


def _overlap(one, other):
    return all(one[at] < other[at] + other[size] and other[at] < one[at] + one[size] for at, size in SIDES)
