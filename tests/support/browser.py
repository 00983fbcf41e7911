"""Headless Chromium, logged in to a real Airflow's UI."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, FrameLocator, expect, sync_playwright

from tests.support.backend import unavailable

PATIENCE_MILLISECONDS = 60_000
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def chromium() -> Iterator[Browser]:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        unavailable("needs Chromium on PATH")
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=_QUIET) as it,
    ):
        yield it


class AirflowUi:
    """Notes what the Schedule tab's frame asks for, and what the browser refuses it."""

    def __init__(self, browser: Browser, url: str) -> None:
        self.url = url
        self.requests: list[str] = []
        self.complaints: list[str] = []
        context = browser.new_context(viewport={"width": 1600, "height": 1000}, color_scheme="light")
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        self.page = context.new_page()
        self.page.on("request", lambda sent: sent.frame.parent_frame and self.requests.append(sent.url))
        self.page.on("console", self._note)
        self.page.on("pageerror", self._note_error)

    def log_in(self, username: str, password: str) -> None:
        self.page.goto(f"{self.url}/auth/login")
        self.page.locator("input[name=username]").fill(username)
        self.page.locator("input[name=password]").fill(password)
        self.page.keyboard.press("Enter")
        self.page.wait_for_url(lambda url: "/auth/" not in url, wait_until="commit")

    def open_tab(self, dag_id: str) -> FrameLocator:
        self.page.goto(f"{self.url}/dags/{dag_id}/details")
        self.page.locator("a[href$='/plugin/timetables-schedule']").click()
        return self.page.frame_locator("iframe[title=Schedule]")

    def _note(self, message) -> None:
        if message.type == "error" and "/timetables/dags/" in message.location["url"]:
            self.complaints.append(message.text)

    def _note_error(self, error) -> None:
        if "/timetables/dags/" in (error.stack or ""):
            self.complaints.append(error.stack)
