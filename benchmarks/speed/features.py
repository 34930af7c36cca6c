"""Each feature through Python, HTTP and the command line."""

import base64
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.common import bare_decode
from benchmarks.crops import photos
from benchmarks.processes import run
from benchmarks.speed.timing import Connection, Request, median, ms, request, timed
from lookalike import Library
from lookalike_types.replies import SearchReply

HEADER = ("Feature", "Floor", "Python", "HTTP", "Command", "Own photo first")
SMALL = "small JPEG"
BATCH = 50
CROP = {"x": 0.1, "y": 0.1, "width": 0.8, "height": 0.8}
QUERIES: dict[str, dict[str, Any]] = {
    "`crop`": {"crop": CROP},
    "`filter`": {"filter": {"width": {"gte": 256}}},
    "`group_by`": {"group_by": "label"},
    "`verified`": {"verified": True},
    "`explain`": {"explain": True},
    "`limit` 1,000": {"limit": 1000},
    "with `like` and `unlike`": {"like": [991, 992], "unlike": [993, 994]},
}

Row = tuple[str, str, str, str, str, str]


@dataclass
class Bench:
    """Times are medians in milliseconds. The floor is a bare decode of the same pictures."""

    library: Library
    http: Connection
    kinds: dict[str, list[Path]]

    def searches(self, methods: Sequence[str]) -> Iterator[Row]:
        for method in methods:
            yield self._search(f"`{method}`", SMALL, {"method": method})

    def everything(self) -> Iterator[Row]:
        library, small = self.library, self.kinds[SMALL]
        yield from self.searches(["auto", "object", "fusion", "two-phase", "copy", "colors"])
        yield from (self._search(kind, kind, {}) for kind in self.kinds if kind != SMALL)
        yield from (self._search(name, SMALL, options) for name, options in QUERIES.items())
        yield self._asked("by `like` alone", lambda number: {"like": [number]}, ["--like", "7"])
        yield self._asked(
            "by `like_filter`", lambda n: {"like_filter": {"id": n}}, ["--like-filter", '{"id": 7}']
        )
        yield self._batch()
        yield self._asked(
            "by `colors`", lambda number: {"colors": [{"hex": f"#c0{number:02}2b"}]}, ["--color", "#c0392b"]
        )
        classifying = [request("POST", "/classify", image=path.read_bytes()) for path in small]
        yield self._row("classify", small, library.classify, classifying, ["classify", small[0]])
        comparing = [request("POST", "/compare", {"second_id": 7}, first=path.read_bytes()) for path in small]
        yield self._row(
            "compare", small, partial(library.compare, second=7), comparing, ["compare", small[0], 7]
        )
        yield self._plain("list 100", lambda _: library.images.list(offset=500), "/images", {"offset": 500})
        named = {"name": {"contains": "77"}}
        yield self._plain(
            "list by name",
            lambda _: library.images.list(filter=named),
            "/images",
            {"filter": named},
            ["list", "--filter", json.dumps(named)],
        )
        yield self._plain("clusters", lambda _: library.clusters(), "/clusters", {})
        yield from self._lists()
        yield self._plain("status", lambda _: library.status(), "/collections", {}, ["status"])
        yield from self._thumbnails()
        yield from (self._adding(kind) for kind in self.kinds)
        yield self._duplicates()
        yield (
            "re-index, nothing changed",
            "",
            ms(median(lambda _: library.index(), range(3))),
            "",
            self._command("index"),
            "",
        )

    def by_words(self) -> Row:
        """Each phrase is new, since a process remembers the last ones."""
        return self._asked("by `text`", lambda number: {"text": f"bus number {number}"}, ["--text", "a bus"])

    def _asked(self, name: str, options: Callable[[int], dict[str, Any]], flags: list[str]) -> Row:
        python = median(lambda number: self.library.search(**options(number)), range(1, 100))
        http = median(
            self.http.ask, [request("POST", "/search", options(number)) for number in range(1, 100)]
        )
        return name, "", ms(python), ms(http), self._command("search", *flags), ""

    def _search(self, name: str, kind: str, options: dict[str, Any]) -> Row:
        def search(path: Path) -> SearchReply:
            return self.library.search(path, **options)

        paths = self.kinds[kind]
        sent = [request("POST", "/search/upload", options, image=path.read_bytes()) for path in paths]
        row = self._row(name, paths, search, sent, ["search", paths[0], *_flags(options)])
        if kind != SMALL:
            return row
        replies = (search(path).results for path in paths[:50])
        firsts = [int(Path(found[0].path).stem) % len(photos()) if found else None for found in replies]
        return *row[:5], f"{sum(found == number for number, found in enumerate(firsts)) / len(firsts):.2f}"

    def _row(
        self,
        name: str,
        paths: list[Path],
        call: Callable[[Path], object],
        sent: list[Request],
        command: list[Any],
    ) -> Row:
        call(paths[-1])
        self.http.ask(sent[-1])
        return (
            name,
            _floor(paths),
            ms(median(call, paths)),
            ms(median(self.http.ask, sent)),
            self._command(*command),
            "",
        )

    def _plain(
        self,
        name: str,
        call: Callable[[int], object],
        path: str,
        options: dict[str, Any],
        command: Sequence[str] = (),
    ) -> Row:
        http = median(self.http.ask, [request("GET", path, options)] * 100)
        return (
            name,
            "",
            ms(median(call, range(100))),
            ms(http),
            self._command(*command) if command else "",
            "",
        )

    def _batch(self) -> Row:
        paths = self.kinds[SMALL][:BATCH]
        queries = [{"image_base64": base64.b64encode(path.read_bytes()).decode()} for path in paths]
        http = timed(partial(self.http.ask, request("POST", "/search/batch", {"queries": queries})))
        python = timed(partial(self.library.search_many, paths))
        return f"a batch of {BATCH}", "", ms(python), ms(http), self._command("search", *paths), ""

    def _lists(self) -> Iterator[Row]:
        """The whole collection as a CSV file, out and in again."""
        file = self.library.settings.data / "list.csv"
        python = timed(partial(self.library.export, file))
        http = timed(partial(self.http.ask, request("GET", "/export")))
        yield "export", "", ms(python), ms(http), self._command("export", file.with_stem("again")), ""
        self.library.import_list(file)
        python = timed(partial(self.library.import_list, file))
        yield "import, nothing changed", "", ms(python), "", self._command("import", file), ""

    def _thumbnails(self) -> Iterator[Row]:
        shutil.rmtree(self.library.settings.data / "cache/previews", ignore_errors=True)
        sent = [request("GET", f"/images/{image_id}/thumbnail") for image_id in range(101, 201)]
        for name, floor in (("thumbnail, first time", _floor(self.kinds[SMALL])), ("thumbnail, again", "")):
            python = median(self.library.images.thumbnail, range(1, 101), budget=60)
            yield name, floor, ms(python), ms(median(self.http.ask, sent, budget=60)), "", ""

    def _adding(self, kind: str) -> Row:
        paths, added = self.kinds[kind][:40], []
        python = median(lambda path: added.append(self.library.images.add(path).id), paths)
        while added:
            self.library.images.forget(added.pop())
        sent = [request("POST", "/images", image=path.read_bytes()) for path in paths]
        http = median(lambda one: added.append(json.loads(self.http.ask(one))["id"]), sent)
        for image_id in added:
            self.library.images.forget(image_id)
        return f"add, {kind}", _floor(paths), ms(python), ms(http), "", ""

    def _duplicates(self) -> Row:
        self.library.duplicates()  # stores its verdicts; benchmarks.duplicates times a first search
        self.library.images.update(1, label=None)  # so that it is not answered from memory
        http = timed(lambda: self.http.ask(request("GET", "/duplicates")))
        return "duplicates", "", ms(timed(self.library.duplicates)), ms(http), self._command("duplicates"), ""

    def _command(self, *arguments: object) -> str:
        return ms(timed(lambda: run(self.library.settings.data, *arguments)))


def _floor(paths: list[Path]) -> str:
    return ms(median(partial(bare_decode, draft=True), paths * 3))


def _flags(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        for one in value if isinstance(value, list) else [value]:
            yield f"--{name.replace('_', '-')}"
            if one is not True:
                yield one if isinstance(one, str) else json.dumps(one)
