"""Searches that another process takes over give the same answers, whatever becomes of it."""

from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.processes import eventually, run, server
from benchmarks.reliability.crashes import survivors
from tests.needs import need
from tests.pictures import picture


def test_relief_answers_alike_sees_writes_and_is_replaced_when_it_dies(photos, tmp_path):
    need(hasattr(psutil.Process, "io_counters"), "counts of what a process writes")
    run(tmp_path / "data", "index", photos)
    with server(tmp_path / "data", relief_processes=1) as api, ThreadPoolExecutor(6) as pool:

        def ask(data):
            reply = api.post("/api/v1/search/upload", files={"image": data}).json()
            return reply.get("results") or reply["code"]

        def relief():
            children = psutil.Process(api.process.pid).children()
            return next((child for child in children if child.status() != psutil.STATUS_ZOMBIE), None)

        def crowd_agrees_and_reaches(process):
            expected = list(map(ask, questions))
            written = process.io_counters().write_chars
            assert list(pool.map(ask, questions * 10)) == expected * 10
            return process.io_counters().write_chars > written + 10_000  # its answers

        questions = [picture(0), picture(11), b"junk"]
        first = eventually(relief)
        eventually(lambda: crowd_agrees_and_reaches(first))
        api.delete("/api/v1/images/1")
        api.post("/api/v1/images", files={"image": picture(11, quality=50)})
        eventually(lambda: crowd_agrees_and_reaches(first))
        first.kill()
        assert list(pool.map(ask, questions * 10)) == list(map(ask, questions)) * 10
        second = eventually(lambda: list(pool.map(ask, questions * 4)) and relief())
        eventually(lambda: crowd_agrees_and_reaches(second))
        api.process.kill()
        assert second.pid != first.pid and not survivors([second], 20)
