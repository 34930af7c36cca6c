"""A filter's first use: the time to find the images that it allows, in a catalog of rows without pictures."""

import statistics
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.crops import A_FOLDER, crop_path
from benchmarks.scale.derived import label, open_catalog
from benchmarks.speed.timing import ms, timed
from lookalike.search.index.allowed import FilterCache
from lookalike_indexer.catalog import collections, contents, filters, images
from lookalike_indexer.catalog.database import Database
from lookalike_indexer.content import Content, content_hash
from lookalike_indexer.imaging import Facts

HEADER = ("Filter", "Keeps", "ms")
BATCH = 20_000


def rows(work: Path, count: int) -> Iterator[tuple[str, str, str]]:
    tenth = [label(number) for number in range(0, count, 10 * A_FOLDER)]
    specs: dict[str, dict[str, Any]] = {
        "One label": {"label": label(0)},
        "A tenth of the labels": {"label": {"in": tenth}},
        "All but those": {"label": {"not_in": tenth}},
        "One metadata value": {"metadata.shelf": 3},
        "Taken in one year": {"taken_at": "2015"},
        "A whole name": {"name": crop_path(Path(), 77).name},
        "Part of a name": {"name": {"contains": "0077"}},
        "A least width": {"width": {"gte": 5000}},
        "An orientation": {"orientation": "portrait"},
        "The usual orientation": {"orientation": "landscape"},
        "A file type": {"media_type": "image/png"},
    }
    (work / "rows").mkdir()
    with open_catalog(work / "rows") as database:
        for start in range(0, count, BATCH):
            _add(database, range(start, min(start + BATCH, count)))
        with database.read() as db:
            [collection] = collections.every(db)
        for name, spec in specs.items():
            wanted = filters.parse(spec)
            assert wanted
            first_uses = [partial(FilterCache(database).allowed, collection, wanted) for _ in range(5)]
            seconds = statistics.median(map(timed, first_uses))
            yield name, f"{first_uses[0]().by_id[1:].sum() / count:.1%}", ms(seconds)


def _add(database: Database, numbers: range) -> None:
    """Add images as a camera fills a library: a fifth upright, a hundredth panoramas, over 16 years."""
    chance = np.random.default_rng(numbers.start)
    shapes = chance.choice([(4000, 3000), (3000, 4000), (9000, 3000)], len(numbers), p=(0.79, 0.2, 0.01))
    days = chance.uniform(0, 16 * 365, len(numbers)).tolist()
    names = [bytes(crop_path(Path(), number)) for number in numbers]
    found = [
        Content(
            content_hash(name), 1, width, height, "image/jpeg", Facts(datetime(2010, 1, 1) + timedelta(day))
        )
        for name, (width, height), day in zip(names, shapes.tolist(), days, strict=True)
    ]
    with database.write() as db:
        ids = contents.store(db, found)
        added = [
            {
                "content_id": ids[content.hash],
                "path": name,
                "folder_label": label(number),
                "metadata": {"shelf": number % 12},
            }
            for content, name, number in zip(found, names, numbers, strict=True)
        ]
        images.add_many(db, collections.ensure(db, "default").id, added)
