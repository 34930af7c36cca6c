"""Edits that people make to a picture before it turns up again."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

Edit = Callable[[Image.Image], Image.Image]


def encoded(image: Image.Image, quality: int = 90) -> bytes:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()


def chain(*edits: Edit) -> Edit:
    def apply(image: Image.Image) -> Image.Image:
        for edit in edits:
            image = edit(image)
        return image

    return apply


def recompress(quality: int) -> Edit:
    return lambda image: Image.open(io.BytesIO(encoded(image, quality)))


def scale(across: float, down: float) -> Edit:
    return lambda image: image.resize((round(image.width * across), round(image.height * down)))


def crop(left: float, top: float, right: float, bottom: float) -> Edit:
    return lambda image: image.crop(
        (left * image.width, top * image.height, right * image.width, bottom * image.height)
    )


def rotate(degrees: float, expand: bool = False, fill: str = "black") -> Edit:
    return lambda image: image.rotate(degrees, Image.Resampling.BICUBIC, expand, fillcolor=fill)


def border(width: int, color: str) -> Edit:
    return lambda image: ImageOps.expand(image, width, color)


def shift_hue(degrees: float) -> Edit:
    def apply(image: Image.Image) -> Image.Image:
        hue, saturation, value = image.convert("HSV").split()
        hue = hue.point([round(level + degrees * 256 / 360) % 256 for level in range(256)])
        return Image.merge("HSV", (hue, saturation, value)).convert("RGB")

    return apply


def grey(image: Image.Image) -> Image.Image:
    return image.convert("L").convert("RGB")


def caption(image: Image.Image) -> Image.Image:
    image = image.copy()
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0.88 * image.height, image.width, image.height), "white")
    font = ImageFont.load_default(image.height * 0.06)
    draw.text((image.width / 2, 0.94 * image.height), "Seen on my holiday", "black", font, "mm")
    return image


def lettering(*heights: float) -> Edit:
    def apply(image: Image.Image) -> Image.Image:
        image = image.copy()
        font = ImageFont.load_default(image.width / 9)
        for height in heights:
            place = image.width / 2, height * image.height
            ImageDraw.Draw(image).text(
                place, "NOT FOR SALE", "white", font, "mm", stroke_width=2, stroke_fill="black"
            )
        return image

    return apply


def sticker(image: Image.Image) -> Image.Image:
    image = image.copy()
    centre, radius = (0.58 * image.width, 0.42 * image.height), min(image.size) / 5
    ImageDraw.Draw(image).circle(centre, radius, "gold", "black", 3)
    return image


def noise(image: Image.Image) -> Image.Image:
    noisy = np.random.default_rng(0).normal(np.asarray(image), 20)
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))


def screenshot(image: Image.Image) -> Image.Image:
    """The picture on a web page, with a title bar and text beside and below it."""
    page = Image.new("RGB", (image.width + 330, image.height + 220), "#f4f4f4")
    draw = ImageDraw.Draw(page)
    draw.rectangle((0, 0, page.width, 44), "#24466b")
    font = ImageFont.load_default(15)
    draw.text((16, 12), "Picture of the day", "white", font)
    draw.text((image.width + 70, 90), "Comments and other things\n" * 9, "black", font)
    draw.text((40, image.height + 110), "Posted some time ago by somebody else\n" * 2, "black", font)
    page.paste(image, (40, 85))
    return page


TEN_EDITS: dict[str, Edit] = {
    "Half size": scale(0.5, 0.5),
    "JPEG quality 20": recompress(20),
    "25% brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.25),
    "Greyscale": grey,
    "Mirrored": ImageOps.mirror,
    "Turned 90°": rotate(90, expand=True),
    "10% cut from each side": crop(0.1, 0.1, 0.9, 0.9),
    "25% cut from each side": crop(0.25, 0.25, 0.75, 0.75),
    "Caption bar": caption,
    "Black 24 px border": border(24, "black"),
}

FURTHER_EDITS: dict[str, Edit] = {
    "Off-centre crop, 70% a side": crop(0.27, 0.02, 0.97, 0.72),
    "Left half": crop(0, 0, 0.5, 1),
    "Bottom right quarter": crop(0.5, 0.5, 1, 1),
    "Corner crop, 60% a side, grey": chain(crop(0, 0.4, 0.6, 1), grey),
    "Rotated 4°": rotate(4),
    "Rotated 11° and cropped": chain(rotate(-11), crop(0.12, 0.12, 0.88, 0.88)),
    "Rotated 33° on white": rotate(33, expand=True, fill="white"),
    "Mirrored, cropped, grey": chain(ImageOps.mirror, crop(0.05, 0.2, 0.8, 0.95), grey),
    "Turned, cropped, framed, quality 30": chain(
        rotate(270, expand=True), crop(0.1, 0, 0.95, 0.8), border(30, "white"), recompress(30)
    ),
    "Lettering at top and bottom": lettering(0.12, 0.88),
    "Lettering across the middle": lettering(0.5),
    "Sticker": sticker,
    "Blur, radius 4": lambda image: image.filter(ImageFilter.GaussianBlur(4)),
    "Noise, sigma 20": noise,
    "Hue shifted 120°": shift_hue(120),
    "Contrast 1.8": lambda image: ImageEnhance.Contrast(image).enhance(1.8),
    "Gamma 2.2": lambda image: image.point([round(255 * (level / 255) ** 2.2) for level in range(256)] * 3),
    "Negative": ImageOps.invert,
    "Stretched 1.6 times": scale(1.6, 1),
    "Screenshot of a page": screenshot,
    "Thumbnail, an eighth the size": scale(1 / 8, 1 / 8),
}
