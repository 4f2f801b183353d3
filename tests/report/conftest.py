import os
import shutil

import pytest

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
        """The cells of each row that is shown; a cell of items is a tuple."""
        script = """return [...document.querySelectorAll(arguments[0])].map(row =>
            [...row.cells].map(c => c.children.length
                ? [...c.children].map(item => item.textContent) : c.textContent))"""
        rows = self.run(script, f"#{section} tbody tr")
        return [[tuple(c) if isinstance(c, list) else c for c in row] for row in rows]


@pytest.fixture
def visit(chromium):
    """Open a page. No page may log an error, break its own policy or load anything."""
    yield lambda path: Page(chromium, path)
    assert chromium.get_log("browser") == []
    assert chromium.execute_script("return performance.getEntriesByType('resource').length") == 0
