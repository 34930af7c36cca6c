"""The page in a real browser: from choosing a picture to its first result's thumbnail, drawn."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.processes import QUIET_BROWSER
from benchmarks.speed.timing import ms, timed

DRAWN = "() => document.querySelector('#grid .tile img')?.naturalWidth > 0"
COVER_DRAWN = "() => document.querySelector('.cover img')?.naturalWidth > 0"
RESULT_DRAWN = "() => document.querySelector('#grid .tile:has(.badge) img')?.naturalWidth > 0"


def page_times(address: str, kinds: dict[str, list[Path]]) -> Iterator[tuple[str, str]]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_BROWSER)
        page = browser.new_page()

        def load(url: str) -> None:
            page.goto(address + url, wait_until="commit")
            page.wait_for_function(DRAWN)

        def explore() -> None:
            page.goto(f"{address}/?view=explore", wait_until="commit")
            page.wait_for_function(COVER_DRAWN)

        def pick(path: Path) -> None:
            page.set_input_files("#picker", path)
            page.wait_for_function(RESULT_DRAWN)

        load("/")
        yield "open a search by its URL", ms(min(timed(lambda: load("/?like=7")) for _ in range(3)))
        yield "open Explore", ms(min(timed(explore) for _ in range(3)))
        for kind, paths in kinds.items():
            times = []
            for path in paths[:3]:
                load("/")
                page.wait_for_load_state("networkidle")
                times.append(timed(partial(pick, path)))
            yield f"pick a {kind}", ms(sorted(times)[1])
        browser.close()
