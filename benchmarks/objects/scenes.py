"""Pictures placed inside other pictures, and different pictures dressed alike."""

import string
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from benchmarks import edits

Random = np.random.Generator


def words(random: Random, count: int) -> str:
    letters = list(string.ascii_lowercase)
    return " ".join("".join(random.choice(letters, random.integers(2, 9))) for _ in range(count))


def chat(picture: Image.Image, random: Random) -> Image.Image:
    """A phone's screenshot of a conversation, with the picture as one of its messages."""
    dark = random.random() < 0.4
    paper, bubble, ink = ("#0b141a", "#202c33", "#e9edef") if dark else ("#efe7dd", "white", "#111b21")
    screen = Image.new("RGB", (1080, 2340), paper)
    draw, font = ImageDraw.Draw(screen), ImageFont.load_default(42)
    picture = ImageOps.contain(picture, (int(random.integers(480, 760)), 800))
    top, place = 280, random.integers(1, 5)
    for message in range(12):
        text = "\n".join(words(random, int(random.integers(2, 6))) for _ in range(random.integers(1, 4)))
        size = picture.size if message == place else draw.multiline_textbbox((0, 0), text, font)[2:]
        left = 40 if random.random() < 0.5 else int(990 - size[0])
        draw.rounded_rectangle((left, top, left + size[0] + 50, top + size[1] + 50), 28, bubble)
        if message == place:
            screen.paste(picture, (left + 25, top + 25))
        else:
            draw.multiline_text((left + 25, top + 20), text, ink, font)
        top += int(size[1]) + 75
    draw.rectangle((0, 0, 1080, 230), "#075e54")
    draw.text((190, 130), words(random, 2), "white", font)
    draw.circle((110, 155), 50, "#cfd8dc")
    draw.rounded_rectangle((30, 2190, 900, 2310), 60, bubble)
    return screen


def collage(tiles: Sequence[Image.Image]) -> Image.Image:
    """Three by three, each picture trimmed to its cell."""
    sheet = Image.new("RGB", (1240, 940), "white")
    for place, tile in enumerate(tiles):
        sheet.paste(ImageOps.fit(tile, (400, 300)), (10 + place % 3 * 410, 10 + place // 3 * 310))
    return sheet


def cut(picture: Image.Image, share: float, random: Random) -> Image.Image:
    left, top = random.uniform(0, 1 - share, 2)
    return edits.crop(left, top, left + share, top + share)(picture)


def with_logo(picture: Image.Image) -> Image.Image:
    picture = picture.copy()
    draw, unit = ImageDraw.Draw(picture), max(picture.size) / 100
    draw.rounded_rectangle((4 * unit, 4 * unit, 46 * unit, 22 * unit), 3 * unit, "#c8102e", "white", 2)
    draw.regular_polygon((12 * unit, 13 * unit, 6 * unit), 5, fill="gold")
    draw.text((19 * unit, 6 * unit), "Brand\n& Sons", "white", ImageFont.load_default(6.5 * unit))
    return picture


def in_frame(picture: Image.Image) -> Image.Image:
    """A wide frame, carved with the same ornament whatever it holds."""
    frame, random = Image.new("RGB", (560, 430), "#8a6a24"), np.random.default_rng(0)
    for x, y, radius, shade in random.integers([0, 0, 3, 40], [560, 430, 13, 230], (1500, 4)).tolist():
        ImageDraw.Draw(frame).circle((x, y), radius, (shade, shade * 4 // 5, shade // 3))
    frame.paste(ImageOps.fit(picture, (400, 270)), (80, 80))
    return frame


def on_page(_: Image.Image, random: Random) -> Image.Image:
    """Another letter under the same letterhead."""
    page = Image.new("RGB", (850, 1100), "white")
    draw = ImageDraw.Draw(page)
    draw.text((70, 60), "Brand & Sons, Purveyors", "navy", ImageFont.load_default(52))
    lines = "\n".join(words(random, 9) for _ in range(24))
    draw.multiline_text((70, 190), lines, "black", ImageFont.load_default(24), spacing=10)
    return page


# Two different pictures that pass through one of these are not the same thing.
DRESSINGS: dict[str, Callable[[Image.Image, Random], Image.Image]] = {
    "A logo": lambda picture, _: with_logo(picture),
    "Lettering": lambda picture, _: edits.lettering(0.12, 0.5, 0.88)(picture),
    "A caption and a border": lambda picture, _: edits.border(24, "black")(edits.caption(picture)),
    "A carved frame": lambda picture, _: in_frame(picture),
    "A web page": lambda picture, _: edits.screenshot(ImageOps.fit(picture, (384, 256))),
    "One conversation": lambda picture, _: chat(ImageOps.fit(picture, (384, 256)), np.random.default_rng(0)),
    "A chat program": chat,
    "A letterhead": on_page,
}
