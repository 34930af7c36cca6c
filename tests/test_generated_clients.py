"""Clients made from the OpenAPI document, called as their users would call them."""

import os
import subprocess
from pathlib import Path

import pytest

from benchmarks.processes import server
from tests.needs import need
from tests.pictures import picture

PYTHON_PROGRAM = """
import io, sys
from generated import AuthenticatedClient
from generated.api.images import add_image, get_image, original, thumbnail
from generated.api.lists import export_list, start_import
from generated.api.search import search, search_by_upload
from generated.models import ImportReport, JsonSearch, ListUpload, Problem, Upload, UploadSearch
from generated.types import File

client = AuthenticatedClient(sys.argv[1], token="secret", httpx_args={"trust_env": False})
photo = lambda: File(open("photo.jpg", "rb"), "photo.jpg")
image = add_image.sync(client=client, body=Upload(image=photo(), label="cat"))
reply = search_by_upload.sync(client=client, body=UploadSearch(image=photo(), min_score=None, explain=True))
assert image.id in [result.id for result in reply.results], reply
assert search.sync(client=client, body=JsonSearch(like=[image.id], min_score=None)).results
assert original.sync(image.id, client=client).payload.read() == photo().payload.read()
assert thumbnail.sync(image.id, client=client, size=32).payload.read(2) == b"\\xff\\xd8"
listed = export_list.sync(client=client).encode()
job = start_import.sync(client=client, body=ListUpload(file=File(io.BytesIO(listed), "list.csv")))
assert isinstance(job.report, ImportReport), job
assert isinstance(problem := get_image.sync(999, client=client), Problem) and problem.code == "not_found"
"""

TYPESCRIPT_PROGRAM = """
import createClient from "openapi-fetch";
import type { paths } from "./api.js";

function bodySerializer(body: object) {
  const form = new FormData();
  for (const [name, value] of Object.entries(body)) form.append(name, value);
  return form;
}

export async function run(baseUrl: string, image: File) {
  const client = createClient<paths>({ baseUrl, headers: { Authorization: "Bearer secret" } });
  const added = await client.POST("/api/v1/images", { body: { image, label: "dog" }, bodySerializer });
  const id: number = added.data!.id;
  const found = await client.POST("/api/v1/search/upload", { body: { image, limit: 1 }, bodySerializer });
  const more = await client.POST("/api/v1/search", { body: { like: [id], colors: null } });
  const file = await client.GET("/api/v1/images/{id}/file", { params: { path: { id } }, parseAs: "blob" });
  // @ts-expect-error: the types still say something
  const wrong = await client.POST("/api/v1/search", { body: { limit: "five" } });
  return [found.data!.results[0].label, more.data!.results.length > 0, file.data!.size, wrong.error!.code];
}
"""

NODE_MAIN = """
import { readFileSync } from "node:fs";
import { run } from "./program.js";
console.log((await run(process.argv[2], new File([readFileSync("photo.jpg")], "photo.jpg"))).join(" "));
"""


@pytest.fixture(scope="module")
def tools():
    need(os.environ.get("TEST_GENERATORS"), "the client generators that .ci/generators installs")
    return Path(os.environ["TEST_GENERATORS"])


@pytest.fixture(scope="module")
def api(tools, tmp_path_factory):
    with server(tmp_path_factory.mktemp("data"), api_key="secret") as client:
        client.headers["Authorization"] = "Bearer secret"
        client.post("/api/v1/images", files={"image": picture(0)})
        yield client


@pytest.fixture
def run(api, tmp_path):
    def run(*command):
        done = subprocess.run(list(map(str, command)), cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    (tmp_path / "openapi.json").write_bytes(api.get("/openapi.json").content)
    return run


def test_openapi_python_client(tools, api, run, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(picture(1))
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    python = tools / "python/bin/python"
    options = "--path openapi.json --config config.json --meta none --output-path generated --fail-on-warning"
    run(python, "-m", "openapi_python_client", "generate", *options.split())
    run(python, "-c", PYTHON_PROGRAM, api.base_url)


def test_openapi_typescript(tools, api, run, tmp_path):
    (tmp_path / "photo.jpg").write_bytes(picture(2))
    (tmp_path / "node_modules").symlink_to(tools / "node_modules")
    files = {"package.json": '{"type": "module"}', "program.ts": TYPESCRIPT_PROGRAM, "main.js": NODE_MAIN}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    run("node_modules/.bin/openapi-typescript", "openapi.json", "--output", "api.d.ts")
    options = "--strict --skipLibCheck --target es2022 --module nodenext"
    run("node_modules/.bin/tsc", *options.split(), "program.ts")
    assert run("node", "main.js", api.base_url) == f"dog true {len(picture(2))} invalid_request\n"
