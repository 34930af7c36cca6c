"""Clients that search, add and forget at once, while an indexer writes to the same database."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import psutil

from benchmarks.processes import Server, server, start

SETTLING_SECONDS = 30  # a shorter trial ends while the server is still loading what it needs
METHODS = ("fusion", "fusion", "two-phase", "colors")


class Client:
    def __init__(self, number: int, address: httpx2.URL, pictures: list[bytes], forgotten: set[int]) -> None:
        self.kept: dict[int, str] = {}
        self.statuses: Counter[int] = Counter()
        self._number, self._pictures, self._forgotten = number, pictures, forgotten
        self._chance = random.Random(number)
        self._http = httpx2.Client(base_url=f"{address}/api/v1", timeout=120, trust_env=False, verify=False)

    def work(self, until: float) -> None:
        with self._http:
            while time.monotonic() < until:
                self._chance.choice([self._search, self._search, self._add, self._forget])()

    def _search(self) -> None:
        forgotten = self._forgotten.copy()  # before the search began
        options = {"method": self._chance.choice(METHODS), "limit": "50"}
        reply = self._checked(
            self._http.post("/search/upload", files={"image": self._picture()}, data=options)
        )
        assert not forgotten & {result["id"] for result in reply.json()["results"]}, (
            "a forgotten image came back"
        )

    def _add(self) -> None:
        name = f"{self._number}-{self.statuses.total()}"
        reply = self._http.post("/images", files={"image": self._picture()}, data={"external_id": name})
        self.kept[self._checked(reply).json()["id"]] = name

    def _forget(self) -> None:
        if self.kept:
            image_id = self._chance.choice(list(self.kept))
            self._checked(self._http.get(f"/images/{image_id}/thumbnail"))
            self._checked(self._http.delete(f"/images/{image_id}"))
            del self.kept[image_id]
            self._forgotten.add(image_id)

    def _picture(self) -> bytes:
        return self._chance.choice(self._pictures)

    def _checked(self, reply: httpx2.Response) -> httpx2.Response:
        self.statuses[reply.status_code] += 1
        assert reply.is_success, reply.text
        return reply


def churn(folder: Path, work: Path, clients: int, seconds: float, database_url: str | None = None) -> str:
    files = sorted(folder.rglob("*.jpg"))
    pictures = [path.read_bytes() for path in files[:40]]
    forgotten: set[int] = set()
    with server(work / "churn", database_url=database_url) as api, ThreadPoolExecutor(clients) as pool:
        indexers = [
            start(work / "churn", "index", folder, "--workers", 1, database_url=database_url)
            for _ in range(2)
        ]
        crowd = [Client(number, api.base_url, pictures, forgotten) for number in range(clients)]
        running = [pool.submit(client.work, time.monotonic() + seconds) for client in crowd]
        memory = []
        for _ in range(6):
            time.sleep(seconds / 6)
            memory.append(round(psutil.Process(api.process.pid).memory_info().rss / 2**20))
        complaints = [indexer.communicate()[1] for indexer in indexers]
        assert [indexer.returncode for indexer in indexers] == [0, 0], complaints
        for client in running:
            client.result()
        uploads = _listed(api, '{"folder": null}')
        assert uploads == {image_id: name for client in crowd for image_id, name in client.kept.items()}
        assert len(_listed(api, '{"folder": {"exists": true}}')) == len(files)
    assert seconds < SETTLING_SECONDS or memory[-1] < 1.25 * memory[2], f"memory keeps growing: {memory}"
    requests = sum(client.statuses.total() for client in crowd)
    return (
        f"{requests:,} requests, {len(forgotten):,} forgotten, none failed or lost; server memory {memory} MB"
    )


def _listed(api: Server, condition: str) -> dict[int, str]:
    found: dict[int, str] = {}
    while page := api.get(
        "/api/v1/images", params={"filter": condition, "limit": 1000, "offset": len(found)}
    ).json()["images"]:
        found |= {image["id"]: image["external_id"] for image in page}
    return found
