"""`lookalike serve` and `demo` as real processes."""

import shutil
import subprocess

from benchmarks.processes import eventually, run, run_json, server
from tests.needs import need
from tests.pictures import picture, write


def paths(api):
    return {image["path"] for image in api.get("/api/v1/images").json()["images"]}


def test_serve_indexes_in_the_background_and_follows_changes(photos, tmp_path):
    need(shutil.which("curl"), "curl")
    with server(photos / "data", photos, "--watch") as api:
        eventually(lambda: len(paths(api)) == 12)
        curl = ["curl", "-sS", "--noproxy", "*", "-F", f"image=@{photos}/b/1.jpg", "-F", "method=two-phase"]
        assert '"path":"b/1.jpg"' in subprocess.check_output(
            [*curl, f"{api.base_url}/api/v1/search/upload"], text=True
        )
        write(photos, {"new/x.jpg": 50})
        (photos / "a/0.jpg").unlink()
        eventually(lambda: "new/x.jpg" in (now := paths(api)) and "a/0.jpg" not in now)
        api.get("/%1b[31m%0aforged")
        busy = run(tmp_path / "other", "serve", "--port", api.base_url.port, status=1)
        assert "--port" in busy.stderr
    log = api.log.read_text()
    assert "POST /api/v1/search/upload 200" in log and "\x1b" not in log and "Traceback" not in log


def test_watching_also_rescans_where_no_event_comes(photos, tmp_path):
    elsewhere = tmp_path / "elsewhere.jpg"
    elsewhere.hardlink_to(photos / "a/0.jpg")  # a write through this name tells the watched folder nothing
    with server(tmp_path / "data", photos, "--watch", rescan_seconds=1) as api:
        eventually(lambda: len(api.get("/api/v1/jobs").json()["jobs"]) > 1 and len(paths(api)) == 12)
        elsewhere.write_bytes(picture(70, (33, 44)))
        eventually(lambda: api.get("/api/v1/images/1").json()["width"] == 33)


def test_a_job_resumes_after_a_shutdown_and_can_be_cancelled(tmp_path):
    folder = write(tmp_path / "photos", {f"{seed}.jpg": seed for seed in range(1200)})
    with server(tmp_path / "data", folder, workers=1) as api:
        eventually(lambda: api.get("/api/v1/jobs/1").json()["stage"] == "describing")
        waiting = api.post("/api/v1/jobs", json={"collection": "second", "folder": str(folder)}).json()
        assert api.delete(f"/api/v1/jobs/{waiting['id']}").json()["state"] == "cancelled"
    assert run_json(tmp_path / "data", "status")["images"] < 1200
    with server(tmp_path / "data") as api:
        eventually(lambda: api.get("/api/v1/jobs/1").json()["state"] == "done")
        assert [info["images"] for info in api.get("/api/v1/collections").json()["collections"]] == [1200, 0]


def test_the_demo_keeps_apart_from_the_users_index(tmp_path):
    with server(tmp_path, command="demo") as api:
        [first] = api.get("/api/v1/images", params={"limit": 1}).json()["images"]
        assert (
            api.get(f"/api/v1/images/{first['id']}/similar").json()["results"][0]["label"] == first["label"]
        )
        assert "Lookalike" in api.get("/").text
    assert run_json(tmp_path, "status")["images"] == 0
