"""The index follows its folder through random adds, edits, moves, swaps, copies and deletes."""

import itertools
import os
import random

import pytest

from tests.pictures import picture, write

PATHS = [f"{folder}{name}.jpg" for folder in ("", "a/", "a/b/", "a-b/", "a.b/") for name in ("x", "y", "X")]


class Interrupted(Exception):
    pass


def stop_after(calls):
    counter = itertools.count()

    def on_progress(_):
        if next(counter) == calls:
            raise Interrupted

    return on_progress


@pytest.mark.parametrize("seed", range(4))
def test_the_index_follows_the_folder(library, tmp_path, seed):
    chance, new_seeds, clock = random.Random(seed), itertools.count(1), itertools.count(1)
    folder = write(tmp_path / "photos", {"keep/keep.jpg": 0})
    files, known = {"keep/keep.jpg": 0}, {}  # path -> seed; path -> (seed, id) after the last run
    for _ in range(12):
        for _ in range(chance.randint(1, 5)):
            one, other = chance.sample(PATHS, 2)
            action = chance.choice(["write", "write", "move", "swap", "copy", "delete"])
            if action == "write":
                files[one] = next(new_seeds)
            elif action == "swap" and {one, other} <= files.keys():
                files[one], files[other] = files[other], files[one]
            elif one in files and action in ("move", "copy"):
                files[other] = files.pop(one) if action == "move" else files[one]
            else:
                files.pop(one, None)
        for path in PATHS:
            if path not in files:
                (folder / path).unlink(missing_ok=True)
            elif known.get(path, [None])[0] != files[path]:
                os.utime(write(folder, {path: files[path]}) / path, ns=(0, next(clock)))
        try:
            library.index(folder, on_progress=stop_after(chance.randrange(20)))
        except Interrupted:
            library.index()

        found = {image.path: image.id for image in library.images.list().images}
        assert found.keys() == files.keys()
        assert sorted(library.ranked_ids(picture(0))) == sorted(found.values())
        for path, content in files.items():
            assert library.images.file(found[path]) == picture(content)
            was_at = [old for old, (had, _) in known.items() if had == content]
            if path in was_at:
                assert found[path] == known[path][1]
            elif (
                len(was_at) == 1
                and list(files.values()).count(content) == 1
                and library.status().missing == 0
            ):
                assert found[path] == known[was_at[0]][1]
        known = {path: (content, found[path]) for path, content in files.items()}
        library.collections.purge(include_empty=True)
