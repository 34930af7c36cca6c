"""`lookalike serve --processes`, and searches that overlap."""

import re
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
import pytest

from benchmarks.processes import eventually, server
from benchmarks.reliability.crashes import survivors
from tests.pictures import picture, write


def workers(api):
    children = psutil.Process(api.process.pid).children()
    alive = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return [child for child in alive if "spawn_main" in " ".join(child.cmdline())]


def ask_alone(api, worker, method, path, **request):
    """Send a request while the other workers are paused, so that this one answers."""
    others = [other for other in workers(api) if other.pid != worker.pid]
    for other in others:
        other.suspend()
    try:
        return httpx2.request(method, f"{api.base_url}{path}", timeout=120, trust_env=False, **request)
    finally:
        for other in others:
            other.resume()


def test_workers_answer_alike_share_metrics_and_end_with_the_server(photos, tmp_path):
    with server(tmp_path / "data", photos, "--watch", "--processes", 2) as api:
        eventually(lambda: {job["state"] for job in api.get("/api/v1/jobs").json()["jobs"]} == {"done"})
        write(photos, {"new.jpg": 50})
        eventually(lambda: api.get("/api/v1/images").json()["total"] == 13)

        both = workers(api)
        upload = {"files": {"image": picture(50)}, "data": {"method": "fusion"}}
        first, second = (
            ask_alone(api, one, "POST", "/api/v1/search/upload", **upload).json() for one in both
        )
        assert first["results"] == second["results"] and first["results"][0]["path"] == "new.jpg"
        for worker in both:
            metrics = ask_alone(api, worker, "GET", "/metrics").text
            assert re.findall(r'seconds_count{.*search/upload",status="200"} (.*)', metrics) == ["2.0"]
            assert 'lookalike_images{collection="default",state="present"} 13.0' in metrics

        both[0].kill()
        now = eventually(lambda: len(found := workers(api)) == 2 and both[0] not in found and found)
        api.process.kill()
        assert not survivors(now, 60)
    assert "Traceback" not in api.log.read_text()


@pytest.mark.parametrize("database_url", [None], ids=["sqlite"])
def test_overlapping_searches_answer_as_single_ones_do(api, library, photos):
    large = {f"large/{seed}.jpg": picture(seed, (6000, 4000)) for seed in (70, 71)}
    library.index(write(photos, large))
    methods = [method.name for method in library.collections.methods() if method.enabled]
    questions = [(picture(seed, (600, 400)), method) for seed in (70, 71, 0) for method in methods]

    def ask(question):
        reply = api.post("/search/upload", files={"image": question[0]}, data={"method": question[1]})
        return reply.raise_for_status().json()["results"]

    with ThreadPoolExecutor(8) as pool:  # first, so that they also race to make the previews and the fits
        overlapping = list(pool.map(ask, questions * 2))
    assert overlapping == list(map(ask, questions)) * 2
    copies = [
        found[0] for (_, method), found in zip(questions, overlapping, strict=False) if method == "copy"
    ]
    assert [(found["path"], found["is_copy"]) for found in copies[:2]] == [(path, True) for path in large]
