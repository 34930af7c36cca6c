"""Photos with planted copies, and pictures that only look alike.

A file is named `PICTURE~KIND.EXT`. Files of one PICTURE are copies, and its KIND `original` is the best.
"""

import io
import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

pillow_heif.register_heif_opener()

Saved = tuple[str, bytes]  # a suffix and the file
Copier = Callable[[Image.Image, random.Random], Saved]
KERNELS = (Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.BILINEAR)
TURNS = (Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_270)


def saved(image: Image.Image, suffix: str = "jpg", **options: Any) -> Saved:
    file = io.BytesIO()
    quick = {"png": {"compress_level": 1}, "webp": {"method": 0}}.get(suffix, {})
    image.save(file, Image.registered_extensions()[f".{suffix}"], **quick, **options)
    return suffix, file.getvalue()


def scaled(image: Image.Image, factor: float, kernel: Image.Resampling = KERNELS[0]) -> Image.Image:
    return image.resize((round(image.width * factor), round(image.height * factor)), kernel)


def _jpeg(image: Image.Image, source: Image.Image, chance: random.Random, low: int, high: int) -> Saved:
    """Half of the copies keep the original's EXIF, as editors do and messengers do not."""
    exif = source.info.get("exif", b"") if chance.random() < 0.5 else b""
    profile = source.info.get("icc_profile")
    return saved(image, quality=chance.randint(low, high), exif=exif, icc_profile=profile)


def _resized(low: float, high: float, kernels: Sequence[Image.Resampling] = KERNELS) -> Copier:
    return lambda image, chance: _jpeg(
        scaled(image, chance.uniform(low, high), chance.choice(kernels)), image, chance, 70, 92
    )


USUAL: dict[str, Copier] = {
    "resized": _resized(0.35, 0.8),
    "thumbnail": _resized(0.1, 0.3),
    "recompressed": lambda image, chance: _jpeg(image, image, chance, 40, 80),
    "webp": lambda image, chance: saved(image, "webp", quality=chance.randint(65, 90)),
    "turned": lambda image, chance: _jpeg(image.transpose(chance.choice(TURNS)), image, chance, 85, 95),
}
UNUSUAL: dict[str, Copier] = {
    "fatter": lambda image, chance: _jpeg(image, image, chance, 92, 100),
    "png": lambda image, _: saved(image, "png"),
    "enlarged": _resized(1.2, 1.7),
    "poor": lambda image, chance: _jpeg(image, image, chance, 15, 30),
    "sharpened": lambda image, chance: _jpeg(
        scaled(image, chance.uniform(0.3, 0.6)).filter(ImageFilter.UnsharpMask(1, 50)), image, chance, 75, 90
    ),
    "unfiltered": _resized(0.3, 0.7, [Image.Resampling.NEAREST]),
}


def copies(photo: Path, kinds: dict[str, Copier], chance: random.Random) -> Iterator[tuple[str, Saved]]:
    name = photo.stem.replace("~", "")
    yield f"{name}~original", ("jpg", photo.read_bytes())
    with Image.open(photo) as opened:
        image = ImageOps.exif_transpose(opened).convert("RGB")
    for kind, copier in kinds.items():
        yield f"{name}~{kind}", copier(image, chance)


def screenshot(chance: random.Random, size: tuple[int, int] = (1920, 1080), rows: int = 30) -> Image.Image:
    """A spreadsheet whose every cell is random."""
    image = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(14)
    draw.rectangle((0, 0, size[0], 120), "#2b579a")
    for row in range(rows):
        draw.line((0, 160 + row * 24, size[0], 160 + row * 24), "#cccccc")
        for left in range(20, size[0] - 200, 130):
            draw.text((left, 164 + row * 24), f"{chance.uniform(1000, 9999):.2f}", "black", font)
    return image


def invoice(number: int, size: tuple[int, int], type_size: int) -> Image.Image:
    """The same page for every number."""
    image = Image.new("RGB", size, "white")
    draw, font, words = ImageDraw.Draw(image), ImageFont.load_default(type_size), random.Random(0)
    draw.text((size[0] // 10, size[1] // 14), "INVOICE", "navy", ImageFont.load_default(3 * type_size))
    draw.text((size[0] * 0.7, size[1] // 12), f"No. {number}", "black", font)
    for top in range(size[1] // 5, size[1] * 4 // 5, 2 * type_size):
        draw.text((size[0] // 10, top), "".join(words.choices("etaoinshrdlu  ", k=48)), "black", font)
        draw.text((size[0] * 0.8, top), f"{words.uniform(10, 999):.2f}", "black", font)
    return image


def exposure(scene: Image.Image, chance: random.Random, *, eyes_shut: bool, grain: float) -> Image.Image:
    """The scene from a tripod, with fresh grain and a face that is a thirtieth of its width."""
    shot = scene.copy()
    draw, unit = ImageDraw.Draw(shot), scene.width / 3000

    def box(*sides: float) -> list[float]:
        return [side * unit + (scene.width, scene.height)[axis % 2] / 2 for axis, side in enumerate(sides)]

    draw.ellipse(box(0, 0, 100, 130), "#c99a78")
    for left in (20, 62):
        if eyes_shut:
            draw.line(box(left, 50, left + 18, 50), "#503020", 2)
        else:
            draw.ellipse(box(left, 44, left + 18, 55), "#f0f0f0")
            draw.ellipse(box(left + 4, 44, left + 14, 55), "#302010")
    noise = np.random.default_rng(chance.getrandbits(32)).standard_normal((*shot.size[::-1], 1), np.float32)
    return Image.fromarray((np.asarray(shot) + grain * noise).round().clip(0, 255).astype(np.uint8))


def shot_at(second: int) -> bytes:
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = f"2021:05:06 07:08:{second:02}"
    return exif.tobytes()


def look_alikes(photos: Sequence[Path], chance: random.Random) -> Iterator[tuple[str, Saved]]:
    """Hard negatives. Each document also has a copy, which must find its own original among the others."""
    for suffix in ("png", "jpg"):
        for number in range(6):
            sheet = screenshot(chance)
            yield f"sheet-{suffix}-{number}~original", saved(sheet, suffix, quality=90)
            yield f"sheet-{suffix}-{number}~document", saved(scaled(sheet, 0.6), quality=85)
    for name, size, type_size, suffix in (
        ("scan", (2480, 3508), 36, "jpg"),
        ("export", (1240, 1754), 18, "png"),
        ("small-print", (1240, 1754), 13, "jpg"),
    ):
        first = 10 * chance.randrange(1000, 9999)
        for number in range(first, first + 10):
            page = invoice(number, size, type_size)
            yield f"{name}-{number}~original", saved(page, suffix, quality=88)
            if number % 3 == 0:
                yield f"{name}-{number}~document", saved(page, quality=chance.randint(55, 75))
            elif number % 3 == 1:
                yield f"{name}-{number}~document", saved(scaled(page, chance.uniform(0.5, 0.8)), quality=85)

    for number, photo in enumerate(chance.sample(photos, 6)):
        with Image.open(photo) as opened:
            whole = opened.convert("RGB")
        scene = scaled(whole, 2000 / max(whole.size)).crop((3, 5, 1100, 1000))
        name = f"burst-{number}"
        for shot in range(3):  # a blink alone, grain alone, or the clock alone tells them apart
            shut, grain, exif = [
                (shot == 1, 2 * (shot == 2), b""),
                (False, 3, b""),
                (False, 0, shot_at(shot)),
            ][number % 3]
            frame = exposure(scene, chance, eyes_shut=shut, grain=grain)
            if number % 3 or shot < 2:
                yield f"{name}-{shot}~original", saved(frame, quality=92 - shot, exif=exif)

        scene = ImageOps.mirror(scene)
        name = f"edit-{number}"
        signed, dotted = scene.copy(), scene.copy()
        ink = "black" if np.asarray(scene)[940:970, 900:1080].mean() > 128 else "white"
        ImageDraw.Draw(signed).text((900, 945), "(c) A. Name", ink, ImageFont.load_default(16))
        ImageDraw.Draw(dotted).ellipse((500, 500, 530, 530), "#ff00c0")
        for edit, edited in {
            "none": scene,
            "signed": signed,
            "dotted": dotted,
            "lighter": scene.point([min(255, level + 12) for level in range(256)] * 3),
            "trimmed": scene.crop((8, 7, 1089, 988)),
        }.items():
            yield f"{name}-{edit}~original", saved(edited, quality=chance.randint(75, 92))

    stills = []
    for photo in chance.sample(photos, 5):
        with Image.open(photo) as opened:
            stills.append(ImageOps.flip(opened.convert("RGB").resize((400, 300))))
    for first, suffix in enumerate(("gif", "webp", "tif")):
        for name, last in (("a", stills[3]), ("b", stills[4])):
            frames = [stills[first - 1], last]
            yield (
                f"pages-{suffix}-{name}~original",
                saved(stills[first], suffix, save_all=True, append_images=frames),
            )


def write(folder: Path, files: Iterator[tuple[str, Saved]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (suffix, data) in files:
        (folder / f"{name}.{suffix}").write_bytes(data)
