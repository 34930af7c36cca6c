"""The demo's pictures: views cut from the photos that ship inside scikit-image and scikit-learn."""

import random
from importlib.resources import files
from pathlib import Path

from lookalike_indexer import imaging

VIEWS = 9
SIDE = 480
SHAPES = (4 / 3, 3 / 2, 1, 3 / 4)

# Label, package, file. Each is in its package's wheel, so nothing is downloaded.
PHOTOS = (
    ("astronaut", "skimage", "data/astronaut.png"),
    ("cat", "skimage", "data/chelsea.png"),
    ("coffee", "skimage", "data/coffee.png"),
    ("rocket", "skimage", "data/rocket.jpg"),
    ("motorcycle", "skimage", "data/motorcycle_left.png"),
    ("galaxies", "skimage", "data/hubble_deep_field.jpg"),
    ("tissue", "skimage", "data/ihc.png"),
    ("coins", "skimage", "data/coins.png"),
    ("brick", "skimage", "data/brick.png"),
    ("grass", "skimage", "data/grass.png"),
    ("gravel", "skimage", "data/gravel.png"),
    ("temple", "sklearn", "datasets/images/china.jpg"),
    ("flower", "sklearn", "datasets/images/flower.jpg"),
)


def write_pictures(folder: Path) -> Path:
    """A sub-folder for each photo, with the whole, its views, and a small copy for `duplicates` to find."""
    for number, (label, package, name) in enumerate(PHOTOS):
        place = folder / label
        last = place / f"{label}.jpg"
        if last.exists():
            continue
        place.mkdir(parents=True, exist_ok=True)
        data = files(package).joinpath(name).read_bytes()
        whole = imaging.decode(data, side=2 * SIDE)
        chance = random.Random(label)
        for view in range(1, VIEWS + 1):
            crop = _view(whole.width / whole.height, chance)
            (place / f"{label}-{view}.jpg").write_bytes(
                imaging.encode_jpeg(imaging.decode(data, crop=crop, side=SIDE).pixels)
            )
        if number % 3 == 1:
            (place / f"{label}-small.jpg").write_bytes(imaging.preview(data, SIDE // 2))
        last.write_bytes(imaging.encode_jpeg(whole.pixels))
    return folder


def _view(aspect: float, chance: random.Random) -> tuple[float, float, float, float]:
    """Left, top, right and bottom, in fractions."""
    shape, scale = chance.choice(SHAPES) / aspect, chance.uniform(0.5, 0.85)
    width, height = scale * min(1, shape), scale * min(1, 1 / shape)
    left, top = chance.uniform(0, 1 - width), chance.uniform(0, 1 - height)
    return left, top, left + width, top + height
