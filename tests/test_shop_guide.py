"""The shop guide's examples, in order, through the commands and a real server."""

import csv
import json
import re
import shlex
import shutil
import subprocess

import numpy as np
from typer.testing import CliRunner

from lookalike import Library
from lookalike.cli import app
from tests.needs import need
from tests.picture_host import picture_host
from tests.pictures import picture, write
from tests.test_client import serving
from tests.test_installed import examples

GUIDE = "docs/guides/shop.md"


def test_the_shop_guide(tmp_path, monkeypatch, inline_workers, capsys):
    need(shutil.which("curl"), "curl")
    [products] = examples(GUIDE, "csv")
    photos = {row["image"]: picture(seed) for seed, row in enumerate(csv.DictReader(products.splitlines()))}
    files = photos | {"products.csv": products.encode(), "customer.jpg": picture(2, quality=60)}
    monkeypatch.chdir(write(tmp_path, files))
    monkeypatch.setenv("LOOKALIKE_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "*")
    lines = [line for block in examples(GUIDE, "sh") for line in block.splitlines()]
    printed = []
    for line in lines:
        if line.startswith("lookalike") and not line.startswith("lookalike serve"):
            done = CliRunner().invoke(app, words := shlex.split(line)[1:])
            assert done.exit_code == 0, done.output
            printed.append(done.stdout)
            if words[0] == "keys":
                monkeypatch.setenv(f"{words[2].upper().replace('-', '_')}_KEY", done.stdout.strip())
    assert printed[1].startswith("5 added") and "5 unchanged" in printed[3]
    assert re.findall(r"\d+-front", printed[2]) == ["00151-front", "00152-front"]
    assert np.load("catalogue.npz")["ids"].tolist() == [1, 2, 3, 4, 5]

    with (
        picture_host() as host,
        Library(fetch_hosts=host.name) as library,
        serving(library, "main key") as url,
    ):
        host.files |= photos
        online = (
            products.replace("photos/", f"{host.url}/photos/")
            + f"00154-front,00154,{host.url}/9.jpg,Bowl,5,true\n"
        )
        write(tmp_path, {"products-online.csv": online.encode()})
        names = {}
        for code in examples(GUIDE, "python"):
            exec(code.replace("http://127.0.0.1:8000", url), names)
        names["shop"].close()
        [curl] = (line.replace("http://127.0.0.1:8000", url) for line in lines if line.startswith("curl"))
        reply = json.loads(subprocess.check_output(["sh", "-c", f"{curl} --silent --fail"]))
    assert reply["results"][0]["metadata"]["name"] == "Blue mug"
    output = capsys.readouterr().out.splitlines()
    assert output[0].startswith(f"Blue mug {url}/api/v1/images/3/thumbnail?signature=")
    assert output[3:6] == ["['Blue mug']", "00150 ['00151']", "00151 ['00150']"]
    assert output[-1] == "1 added, 0 failed"
