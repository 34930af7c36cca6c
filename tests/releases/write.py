"""Write the archive that tests/test_upgrade.py opens. Run it with the release's own Python:

    RELEASE/.venv/bin/python tests/releases/write.py COMMIT.zip POSTGRESQL_URL

The URL names an empty database, and `pg_dump` must be on the path. The archive holds the photos, the
data folder, a backup, a dump of the same index in PostgreSQL, and what the release answered from each.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from lookalike import Library

MODIFIED = 1_700_000_000
METHODS = ("two-phase", "fusion", "texture")


def picture(seed, format="JPEG"):
    coarse = np.random.default_rng(seed).integers(0, 256, (5, 6, 3), np.uint8)
    data = io.BytesIO()
    Image.fromarray(coarse).resize((96, 72), Image.Resampling.BICUBIC).save(data, format)
    return data.getvalue()


def write_photos(folder):
    names = ["cats/0.jpg", "cats/1.jpg", "cats/forgotten.jpg", "café/2.jpg", "café/gone.jpg", "private/3.jpg"]
    files = {name: picture(seed) for seed, name in enumerate(names)}
    for name, data in (files | {"cats/twin.jpg": picture(0), "broken.jpg": b"not a picture"}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
        os.utime(folder / name, (MODIFIED, MODIFIED))


def fill(library, photos):
    write_photos(photos)
    library.index(photos, excludes=["private"], with_methods=["texture"], workers=1)
    ids = {image.path: image.id for image in library.images.list().images}
    library.images.update(
        ids["cats/0.jpg"], label="Tom", external_id="00150", metadata={"a": {"b": [1, "x"]}}
    )
    library.images.update(ids["café/gone.jpg"], label="away", metadata={"kept": True})
    library.images.forget(ids["cats/forgotten.jpg"])
    (photos / "café/gone.jpg").unlink()
    library.index(workers=1)
    library.collections.update(clusters=2)
    library.images.add(picture(10), name="long-list.jpg", metadata={"sizes": list(range(5000))})
    for seed in (11, 12, 13):
        metadata = {"price": seed + 0.5, "in_stock": seed != 12, "name": "Théière ☕"}
        options = {"external_id": f"A-{seed}", "label": "teapots", "metadata": metadata}
        added = library.images.add(picture(seed, "PNG"), name=f"{seed}.png", collection="My shop", **options)
    library.images.forget(added.id)
    library.collections.update("My shop", default_method="two-phase")
    library.jobs.cancel(library.jobs.submit(photos).id)
    library.jobs.submit(retry_failed=True)


def answers(library):
    found = {}
    for info in library.collections.list():
        name = info.name
        images = [
            image
            for state in ("present", "missing", "forgotten")
            for image in library.images.list(collection=name, state=state).images
        ]
        library.images.thumbnail(images[0].id)
        found[name] = {
            "status": info.model_dump(exclude={"methods", "default_method"}),
            "images": [image.model_dump(exclude={"thumbnail_url", "file_url"}) for image in images],
            "failures": [failure.path for failure in library.collections.failures(name).failures],
            "jobs": [job.model_dump(include={"id", "folder", "state"}) for job in library.jobs.list(name)],
            "rankings": {
                method: library.ranked_ids(like=[images[0].id], collection=name, method=method)
                for method in METHODS
                if method in info.methods
            },
        }
    return found


def main(archive, url):
    with tempfile.TemporaryDirectory(prefix="lookalike-release-") as scratch:
        root = Path(scratch).resolve()
        recorded = {"photos": str(root / "photos"), "modified": MODIFIED}
        with Library(root / "data") as library:
            fill(library, root / "photos")
            recorded["sqlite"] = answers(library)
            library.back_up(root / "backup.db")
        with Library(root / "unused", database_url=url) as library:
            fill(library, root / "photos")
            recorded["postgresql"] = answers(library)
        shutil.rmtree(root / "unused")
        dump = ["pg_dump", "--inserts", "--no-owner", "--no-comments", "--file", root / "postgresql.sql", url]
        subprocess.run(dump, check=True)
        (root / "answers.json").write_text(json.dumps(recorded))
        shutil.make_archive(archive.removesuffix(".zip"), "zip", root)


if __name__ == "__main__":
    main(*sys.argv[1:])
