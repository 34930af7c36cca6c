"""Schemathesis against the server's own OpenAPI document."""

import re
import subprocess
import sys
from pathlib import Path

from benchmarks.processes import run, server

CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)
LAST = "^DELETE |/rename$"
# Schemathesis itself crashes on some of the invalid forms that it draws at random for this route.
CONFIG = """
[[operations]]
include-name = "POST /api/v1/classify"
phases.fuzzing.generation.mode = "positive"
"""


def conformance(folder: Path, work: Path, examples: int, phases: str = "examples,coverage,fuzzing") -> str:
    """Deleting and renaming come last, so that the other routes meet images that exist."""
    run(work / "conformance", "index", folder)
    (work / "schemathesis.toml").write_text(CONFIG)
    options = [f"--checks={','.join(CHECKS)}", f"--max-examples={examples}", f"--phases={phases}", "--seed=1"]
    options.append("--request-timeout=120")  # the first searches may compile kernels
    cases = 0
    with server(work / "conformance") as api:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.base_url}/openapi.json", *options]
        for selection in ("--exclude-name-regex", "--include-name-regex"):
            done = subprocess.run([*command, selection, LAST], cwd=work, capture_output=True, text=True)
            generated = re.search(r"(\d+) generated", done.stdout)
            assert done.returncode == 0 and generated, done.stdout[-6000:] + done.stderr[-2000:]
            cases += int(generated[1])
    return f"{cases:,} generated requests: no 500 and no undocumented reply"
