"""The pictures that the browser tests search, and what the tests do with the page."""

import base64
import io
from urllib.parse import parse_qs, urlsplit

import numpy as np
from PIL import Image
from skimage import data as samples

from tests import pictures

try:
    from playwright.sync_api import expect
except ImportError:  # the `browser` fixture skips the tests
    expect = None

MARKUP = "<img src=x onerror=alert(1)>"
MARKED_UP_NAME = f"{MARKUP} 'it' & \"co\" #1 100%.jpg"
MARKED_UP_LABEL = "<b>bold"
SIZE = (192, 144)
XMP = b"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xmp="http://ns.adobe.com/xap/1.0/"
 xmp:Rating="4"><dc:subject><rdf:Bag><rdf:li>Old lighthouse</rdf:li></rdf:Bag></dc:subject></rdf:Description>
</rdf:RDF></x:xmpmeta>"""
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


def write_photos(folder):
    """More than a page of pictures, among them a copy, a dated one, an upright one and a red one."""
    dated = Image.Exif()
    dated.get_ifd(0x8769)[0x9003] = "2021:06:15 10:30:00"
    dated[0x0110] = "Pinhole 3"
    red = io.BytesIO()
    Image.new("RGB", SIZE, "#c9302c").save(red, "PNG")
    files = {f"{'ab'[seed % 2]}/{seed}.jpg": pictures.picture(seed, SIZE) for seed in range(100)}
    files |= {
        f"{MARKED_UP_LABEL}/{MARKED_UP_NAME}": pictures.picture(200, SIZE),
        "c/original.jpg": pictures.encode(photo(), quality=92),
        "c/small.jpg": pictures.encode(photo((150, 100))),
        "c/dated.jpg": pictures.picture(201, SIZE, exif=dated, xmp=XMP),
        "c/upright.jpg": pictures.picture(202, (200, 500)),
        "c/red.png": red.getvalue(),
    }
    return pictures.write(folder, files)


def photo(size=(300, 200)):
    return np.asarray(Image.fromarray(samples.coffee()).resize(size))


def file(data, name="query.jpg"):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def asked(page):
    """The state in the URL."""
    return {name: value for name, [value] in parse_qs(urlsplit(page.evaluate("location.href")).query).items()}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def tile(page, image_id):
    return page.locator(f'.tile[data-id="{image_id}"]')


def open_detail(page, image_id):
    tile(page, image_id).get_by_label("Details").click()
    return page.get_by_role("dialog")


def shown_ids(page):
    return page.evaluate("[...grid.children].map((tile) => Number(tile.dataset.id))")


def scroll_to_the_end(page, count):
    page.wait_for_function("count => (scrollTo(0, 1e6), grid.children.length === count)", arg=count)


def on_picture(page, x, y):
    picture = page.locator(".cropper img")
    expect(picture).to_have_js_property("complete", True)
    box = picture.bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def drag(page, start, end):
    page.mouse.move(*on_picture(page, *start))
    page.mouse.down()
    page.mouse.move(*on_picture(page, *end), steps=2)
    page.mouse.up()


def expect_grid(page, images):
    """The grid comes to start with exactly these images, in order."""
    assert images
    page.wait_for_function(
        """ids => !grid.ariaBusy && ids.every((id, at) => grid.children[at]?.dataset.id == id)""",
        arg=[image["id"] for image in images],
    )


def hand_over(page, how, *files):
    """Drops or pastes files, with the event that the browser fires for it."""
    page.evaluate(
        """([how, files]) => {
            const data = new DataTransfer();
            for (const [name, text] of files)
                data.items.add(new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name));
            document.querySelector("header").dispatchEvent(
                how === "drop"
                    ? new DragEvent(how, { dataTransfer: data, bubbles: true, cancelable: true })
                    : new ClipboardEvent(how, { clipboardData: data, bubbles: true, cancelable: true }));
        }""",
        [how, [[each["name"], base64.b64encode(each["buffer"]).decode()] for each in files]],
    )
