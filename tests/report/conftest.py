import base64
import html
import json
import os
import re
import shutil
import subprocess

import pytest

import veilmine as vm

FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1200,900"),
)


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    webdriver = pytest.importorskip("selenium.webdriver")
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in (*FLAGS, *as_root, f"--user-data-dir={tmp_path_factory.mktemp('chromium')}"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


class Page:
    """A local file, open in the browser."""

    def __init__(self, browser, path):
        browser.get(path.resolve().as_uri())
        self.browser, self.run = browser, browser.execute_script

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.run(script, selector)

    def rows(self, section):
        """The cells of each row that is shown: a tuple of items, or a figure without its note."""
        script = """return [...document.querySelectorAll(arguments[0])].map(row =>
            [...row.cells].map(c => c.querySelector(".item")
                ? [...c.querySelectorAll(".item")].map(item => item.textContent)
                : c.firstChild?.textContent))"""
        rows = self.run(script, f"#{section} tbody tr")
        return [[tuple(c) if isinstance(c, list) else c for c in row] for row in rows]

    def type(self, name, text):
        """Replace what one filter of the rules holds."""
        box = self.find(f"#rules [name='{name}']")
        box.send_keys("\ue009a\ue000", text or "\ue003")

    def printed(self):
        """The text of each sheet, in words with single spaces."""
        if not shutil.which("pdftotext"):
            pytest.skip("needs pdftotext, from poppler")
        document = base64.b64decode(self.browser.execute_cdp_cmd("Page.printToPDF", {})["data"])
        text = subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=document).decode()
        return [" ".join(sheet.split()) for sheet in text.split("\f")[:-1]]

    def emulate(self, *, width=1200, theme="light"):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        features = [{"name": "prefers-color-scheme", "value": theme}]
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        self.browser.execute_async_script("requestAnimationFrame(arguments[0])")


@pytest.fixture
def visit(chromium):
    """Open a page. No page may log an error, break its own policy or load anything."""
    yield lambda path: Page(chromium, path)
    chromium.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    chromium.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})
    assert chromium.get_log("browser") == []
    assert chromium.execute_script("return performance.getEntriesByType('resource').length") == 0


@pytest.fixture
def report(visit, tmp_path):
    """Write a report, and open it."""

    def opened(source, **options):
        vm.write_report(source, tmp_path / "report.html", **options)
        return visit(tmp_path / "report.html")

    return opened


class Written(str):
    """A page's HTML, for tests that need no browser."""

    def rows(self, name):
        """A table's rows as dicts, with sides as tuples of items."""
        data = json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', self)[1])
        sets = [tuple(data["items"][item] for item in items) for items in data["sets"]]
        columns = {key: [sets[at] for at in own] for key, own in data[name]["sides"].items()}
        columns |= data[name]["figures"]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def text(self, start="<body>", end="<footer>"):
        """The words from one piece of markup to the next."""
        part = self.partition(start)[2].partition(end)[0]
        return html.unescape(re.sub(r"<[^>]*>", "", part))

    def section(self, name):
        return self.text(f'<section id="{name}">', "</section>")


@pytest.fixture
def written(tmp_path):
    def page(source, **options):
        vm.write_report(source, tmp_path / "r.html", **options)
        return Written((tmp_path / "r.html").read_text("utf-8"))

    return page
