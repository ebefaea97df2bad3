"""The HTML report, in a real Chromium. TACHO_SCREENSHOTS names a folder for pictures of it."""
import base64
import json
import os
import shutil
from pathlib import Path

import pytest
import training
from harness import DATA, real_trace, tacho
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

MS = 1_000_000
SECTIONS = ["verdict", "steps", "overview", "ranks", "stragglers", "kernels", "counters",
            "inventory"]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in ["--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                 "--window-size=1280,1100", "--disable-background-networking",
                 "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def show(*target):
        page = tmp_path / "report.html"
        tacho("report", *target, "-o", page)
        assert page.stat().st_size < 5_000_000
        browser.get(page.as_uri())
        assert [s.get_attribute("id") for s in browser.find_elements(By.TAG_NAME, "section")] == (
            SECTIONS)
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []
        return browser

    yield show
    assert [line for line in browser.get_log("browser") if line["level"] == "SEVERE"] == []


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    work = training.simulate(8, 300, {(1, 40, "embedding"): 45 * MS, (6, 150, "gap"): 80 * MS,
                                      (2, 231, training.COPY): 25 * MS}, slowdown={5: 1.12})
    power = [{"ph": "C", "name": "power", "pid": 0, "ts": 100_000 * i,
              "args": {"watts": 600 + i % 7}} for i in range(38)]
    return training.write_files(tmp_path_factory.mktemp("jobs") / "run-17", work, power)


def find(page, selector):
    return page.find_element(By.CSS_SELECTOR, selector)


def column(page, table, number):
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map((cell) => cell.textContent)",
        f'table[aria-label="{table}"] tr:not([hidden]) td:nth-child({number})')


def colours_in(page, selector):
    return page.execute_script("""
        const canvas = document.querySelector(arguments[0]);
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return new Set(new Uint32Array(data.buffer)).size""", selector)


def test_it_shows_the_slow_steps_and_the_straggler_in_light_and_dark(show, job):
    page = show(job)
    assert find(page, "#verdict h2").text == "Verdict: pass"
    assert "wait for rank 5" in find(page, ".headlines").text
    assert column(page, "Slow steps", 1) == ["40", "150", "231"]
    assert column(page, "Slow steps", 4) == ["1", "6", "2"]
    assert column(page, "Stragglers", 1) == ["5"]
    backgrounds = set()
    for _ in range(2):
        for drawn in ("steps", "overview", "ranks", "stragglers", "counters"):
            assert colours_in(page, f"#{drawn} canvas") > 20, drawn
        backgrounds.add(find(page, "body").value_of_css_property("background-color"))
        if folder := os.environ.get("TACHO_SCREENSHOTS"):
            theme = find(page, "html").get_attribute("data-theme")
            height = find(page, "#ranks").location["y"] - 8 if theme == "light" else 2600
            shot = page.execute_cdp_cmd("Page.captureScreenshot", {
                "captureBeyondViewport": True,
                "clip": {"x": 0, "y": 0, "width": 1265, "height": height, "scale": 1}})
            Path(folder, f"report-{theme}.png").write_bytes(base64.b64decode(shot["data"]))
        find(page, "#theme").send_keys(Keys.ENTER)
    assert len(backgrounds) == 2


def test_it_zooms_sorts_and_opens_by_keyboard(show, job):
    page = show(job)
    shown = find(page, "#overview .range")
    whole = shown.text
    find(page, "#overview canvas").send_keys("+", "+")
    middle = shown.text
    find(page, "#overview canvas").send_keys(Keys.ARROW_RIGHT)
    assert len({whole, middle, shown.text}) == 3
    find(page, "#overview canvas").send_keys("0")
    assert shown.text == whole
    find(page, '[aria-label="Show step 150 in the overview"]').send_keys(Keys.ENTER)
    assert page.switch_to.active_element == find(page, "#overview canvas") and shown.text != whole

    assert column(page, "Kernels", 1)[0] == "gemm"
    by_name = find(page, 'table[aria-label="Kernels"] th button')
    by_name.send_keys(Keys.ENTER)
    assert column(page, "Kernels", 1)[0] == "adam"
    by_name.send_keys(Keys.SPACE)
    assert column(page, "Kernels", 1)[0] == "softmax"

    find(page, "#inventory summary").send_keys(Keys.ENTER)
    page.implicitly_wait(10)
    assert "rank-0.json" in find(page, "#inventory table").text


def test_hostile_names_stay_text(show, tmp_path):
    names = ["</script><img src=x onerror=document.title='run'>", "<!--<script>", "REPORT_DATA",
             "\u2028${x}`"]
    work = [[(name, step * MS + 1000 * i, 900 - i + (5 * MS if (step, i) == (19, 3) else 0))
             for step in range(20) for i, name in enumerate(names)]]
    counter = {"ph": "C", "name": names[0], "pid": 0, "ts": 5, "args": {names[1]: 1}}
    page = show(training.write_files(tmp_path / "<img src=y>", work, [counter]))
    assert sorted(column(page, "Kernels", 1)) == sorted(names)
    assert page.find_elements(By.TAG_NAME, "img") == [] and "<img src=y>" in page.title


@pytest.mark.parametrize("target, section, words", [
    (["recordings/ddp-slow-rank"], "stragglers", "load_batch"),
    (["recordings/ddp-balanced"], "ranks", "No device work"),
    (["recordings/ddp-balanced", "--from", "1h"], "overview", "no events"),
    (["recordings/jax-sharded"], "kernels", "train.py:9"),
    (["recordings/quoted-name.json.gz"], "verdict", "repaired-input"),
    (["samples/benchmarks"], "kernels", "Speedup")])
def test_it_makes_sense_of_jobs_with_no_device(show, target, section, words):
    assert words in find(show(DATA / target[0], *target[1:]), f"#{section}").text


def test_it_draws_a_real_job(show):
    page = show(real_trace("nvidia-2-ranks"))
    assert column(page, "Ranks", 5) == ["675 ms", "651 ms"]
    assert colours_in(page, "#overview canvas") > 20


def test_a_job_with_too_much_of_everything_still_fits_and_says_what_it_left_out(show, tmp_path):
    folder = tmp_path / "wide"
    folder.mkdir()
    devices = [{"id": i, "name": "<" * 60} | {f"property {n}": n for n in range(30)}
               for i in range(8)]
    for rank in range(300):
        events = [{"ph": "X", "cat": "kernel", "name": "<" * 5000 + str(rank), "pid": 0, "tid": 7,
                   "ts": 1000 * i, "dur": 500} for i in range(3)]
        (folder / f"rank-{rank}.json").write_text(
            json.dumps({"deviceProperties": devices, "traceEvents": events}))
    page = show(folder)
    assert "of devices" in find(page, "#verdict .warning").text
    assert len(column(page, "Ranks", 1)) == 300


def test_it_does_not_replace_a_trace(tmp_path):
    assert ".html" in tacho("report", tmp_path, "-o", tmp_path / "rank-0.json", status=2).stderr
