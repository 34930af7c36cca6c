"""Files past each limit, and many huge ones at once, against a server with 2 GB to allocate."""

import io
import json
import struct
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import psutil
from PIL import Image

from benchmarks.processes import server

MEMORY_CAP = 2 * 2**30


def gradient(megapixels: float, format: str) -> bytes:
    side = round(1000 * megapixels**0.5)
    data = io.BytesIO()
    Image.radial_gradient("L").resize((side, side)).convert("RGB").save(data, format, compress_level=1)
    return data.getvalue()


def claiming(side: int) -> bytes:
    """A PNG whose header says that it is this many pixels a side."""
    png = gradient(0.01, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


def limits(work: Path, uploads: int, megapixels: float) -> str:
    small, huge = gradient(0.01, "JPEG"), gradient(megapixels, "PNG")
    past: dict[str, dict[str, Any]] = {
        "LOOKALIKE_MAX_UPLOAD_MB": {"files": {"image": small + bytes(101 * 2**20)}},
        "LOOKALIKE_MAX_MEGAPIXELS": {"files": {"image": claiming(18_000)}},
        "LOOKALIKE_MAX_METADATA_KB": {
            "files": {"image": small},
            "data": {"metadata": json.dumps({"a": "x" * 2**16})},
        },
    }
    with server(work / "limits") as api, ThreadPoolExecutor(uploads) as pool:
        process = psutil.Process(api.process.pid)
        api.post("/api/v1/images", files={"image": small}).raise_for_status()
        process.rlimit(psutil.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        slowest = 0.0
        for setting, request in past.items():
            reply = api.post("/api/v1/images", **request)
            assert reply.status_code == 413 and setting in reply.json()["detail"], reply.text
            slowest = max(slowest, reply.elapsed.total_seconds())
        sent = [pool.submit(api.post, "/api/v1/search/upload", files={"image": huge}) for _ in range(uploads)]
        peak = 0
        while not all(reply.done() for reply in sent):
            peak = max(peak, process.memory_info().rss)
            api.get("/healthz").raise_for_status()
            time.sleep(0.05)
        assert [reply.result().status_code for reply in sent] == [200] * uploads
    return (
        f"each refused within {slowest:.2f} s; {uploads} uploads of {megapixels:g} megapixels all answered, "
        f"peak {peak / 2**20:,.0f} MB"
    )
