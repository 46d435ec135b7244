"""Drives the collector's page in headless Chromium."""

import contextlib
import os
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from support.tools import tool, wait_for

QUIET = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
QUIET += " disable-sync disable-dev-shm-usage no-proxy-server hide-scrollbars"

ROWS = """return [...document.querySelectorAll("#functions tbody tr")].map((row) => [
    row.querySelector(".name").ariaLabel, ...[...row.cells].slice(1).map((cell) => Number(cell.dataset.value))])"""


@contextlib.contextmanager
def running_browser(folder):
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = tool("chromium")
    for flag in QUIET.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_argument(f"--user-data-dir={folder / 'chromium'}")
    options.add_experimental_option("prefs", {"download.default_directory": str(folder)})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=webdriver.chrome.service.Service(tool("chromedriver")), options=options) as driver:
        page = Page(driver, folder)
        page.resize(1280, 800)
        yield page


class Page:
    """Each action returns once the page has drawn its outcome."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.script = driver, downloads, driver.execute_script

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def settle(self):
        wait_for(lambda: self.script("return document.body.ariaBusy") == "false", "the page", interval=0.01)

    def leave(self):
        """Before a server stops: the browser may still be fetching the icon, and would log the failure."""
        self.driver.get("about:blank")

    def open(self, url, **view):
        self.leave()
        self.driver.get(f"{url}/#{urlencode(view)}" if view else url)
        self.settle()

    @property
    def view(self):
        return dict(parse_qsl(urlsplit(self.driver.current_url).fragment, keep_blank_values=True))

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", selector)

    def frame(self, name):
        return self.find(f'.frame[aria-label^="{name}, "]')

    def hover(self, element):
        from selenium.webdriver import ActionChains

        ActionChains(self.driver, duration=0).move_to_element(element).perform()

    def click(self, target):
        (self.find(target) if isinstance(target, str) else target).click()
        self.settle()

    def choose(self, menu, value):
        self.click(f'[id="{menu}"] option[value="{value}"]')

    def type(self, box, text):
        self.find(f"#{box}").send_keys(text)
        wait_for(lambda: self.view.get(box) == text, f"{box} to apply", interval=0.02)
        self.settle()

    def press(self, *keys):
        """Takes characters, and names such as "ARROW_DOWN"."""
        from selenium.webdriver import ActionChains, Keys

        for key in keys:
            ActionChains(self.driver).send_keys(getattr(Keys, key, key)).perform()
            self.settle()

    def rows(self):
        """The whole table, in its order: {function: (self, total)}, or in a comparison their changes."""
        self.script('for (let more; (more = document.getElementById("more")); ) more.click()')
        return {name: tuple(amounts) for name, *amounts in self.script(ROWS)}

    def faults(self):
        """Exceptions and blocked loads since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]
