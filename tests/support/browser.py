"""Drives the collector's page in headless Chromium, or with PODPROF_BROWSER=firefox in Firefox."""

import contextlib
import os
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from support.network import is_sealed
from support.tools import tool, wait_for

QUIET = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
QUIET += " disable-sync disable-dev-shm-usage no-proxy-server hide-scrollbars"

IS_FIREFOX = os.environ.get("PODPROF_BROWSER") == "firefox"

ROWS = """const [table, keys] = arguments;
return [...document.querySelectorAll(`${table} tbody tr`)].map((row) => [
    row.querySelector(".name").ariaLabel ?? row.querySelector(".name").title,
    ...keys.map((key) => Number(row.querySelector(`[data-key=${key}]`).dataset.value))])"""
IS_BUSY = "return new Promise((done) => setTimeout(() => done(document.body.ariaBusy)))"  # after a link's event


def start_chromium(webdriver, folder):
    options = webdriver.ChromeOptions()
    options.binary_location = tool("chromium")
    for flag in QUIET.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    options.add_argument(f"--user-data-dir={folder / 'chromium'}")
    options.add_experimental_option("prefs", {"download.default_directory": str(folder)})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=webdriver.chrome.service.Service(tool("chromedriver")), options=options)


def start_firefox(webdriver, folder):
    assert is_sealed(), "Firefox calls its maker, so it runs only with no route out: make firefox"
    options = webdriver.FirefoxOptions()
    options.binary_location = tool("firefox-esr")
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(folder))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    service = webdriver.firefox.service.Service(tool("geckodriver", "geckodriver"), log_path=str(folder / "gecko.log"))
    return webdriver.Firefox(service=service, options=options)


@contextlib.contextmanager
def running_browser(folder):
    start = start_firefox if IS_FIREFOX else start_chromium
    with start(pytest.importorskip("selenium.webdriver"), folder) as driver:
        page = Page(driver, folder)
        page.resize(1280, 800)
        yield page


class Page:
    """Each action returns once the page has drawn its outcome."""

    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.script = driver, downloads, driver.execute_script

    def resize(self, width, height):
        if IS_FIREFOX:
            self.driver.set_window_size(width, height + 85)
            return
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)

    def settle(self):
        wait_for(lambda: self.script(IS_BUSY) == "false", "the page", interval=0.01)

    def leave(self):
        """Before a server stops: the browser may still be fetching the icon, and would log the failure."""
        self.driver.get("about:blank")

    def open(self, url, **view):
        self.leave()
        self.driver.get(f"{url}/#{urlencode(view)}" if view else url)
        self.settle()

    def back(self):
        address = self.driver.current_url
        self.driver.back()
        wait_for(lambda: self.driver.current_url != address, "the earlier address", interval=0.01)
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

    def values(self, selector):
        """The exact amounts that these cells, bars or dots stand for."""
        listing = "return [...document.querySelectorAll(arguments[0])].map((e) => Number(e.dataset.value))"
        return self.script(listing, selector)

    def frame(self, name):
        return self.find(f'.frame[aria-label^="{name}, "]')

    def hover(self, element):
        from selenium.webdriver import ActionChains

        ActionChains(self.driver, duration=0).move_to_element(element).perform()

    def drag(self, start, end, shift=False):
        """From the middle of one element to that of another."""
        from selenium.webdriver import ActionChains, Keys

        actions = ActionChains(self.driver, duration=0)
        if shift:
            actions.key_down(Keys.SHIFT)
        actions.click_and_hold(start).release(end).key_up(Keys.SHIFT).perform()
        self.settle()

    def click(self, target):
        (self.find(target) if isinstance(target, str) else target).click()
        self.settle()

    def choose(self, menu, value):
        self.click(f'[id="{menu}"] option[value="{value}"]')

    def type(self, box, text):
        self.find(f"#{box}").send_keys(text)
        wait_for(lambda: self.view.get(box) == text, f"{box} to apply", interval=0.02)
        self.settle()

    def press(self, *keys, shift=False):
        """Takes characters, and names such as "ARROW_DOWN"."""
        from selenium.webdriver import ActionChains, Keys

        for key in keys:
            actions = ActionChains(self.driver)
            if shift:
                actions.key_down(Keys.SHIFT)
            actions.send_keys(getattr(Keys, key, key)).key_up(Keys.SHIFT).perform()
            self.settle()

    def rows(self, table="#functions", keys=("self", "total")):
        """The whole table, in its order: {function: (self, total)}, or in a comparison their changes."""
        while self.texts(f"{table} + .more"):
            self.click(f"{table} + .more")
        return {name: tuple(amounts) for name, *amounts in self.script(ROWS, table, keys)}

    def download(self, name):
        saved = self.downloads / name
        saved.unlink(missing_ok=True)
        self.click("#download")
        wait_for(lambda: saved.exists() and saved.stat().st_size, "the download")
        return saved

    def faults(self):
        """Exceptions and blocked loads since the last call. Firefox's driver does not report them."""
        entries = [] if IS_FIREFOX else self.driver.get_log("browser")
        return [entry["message"] for entry in entries if entry["level"] == "SEVERE"]
