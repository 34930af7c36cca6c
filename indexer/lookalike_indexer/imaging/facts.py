"""What cameras and photo managers have recorded about a picture: its date, keywords, rating and camera."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import IntEnum
from xml.etree import ElementTree

from PIL.ExifTags import Base

from lookalike_indexer.imaging.tags import Tags, as_bytes

MAX_KEYWORDS = 200
MAX_TEXT = 200  # characters in a keyword or a camera's name
MAX_XMP_BYTES = 8 << 20

# Year, month and day, then perhaps a time. A zone that follows is dropped: dates are kept in local time.
_DATE = re.compile(r"\s*(\d{4})(?:\D?(\d\d)(?:\D?(\d\d)(?:[T ](\d\d)\D?(\d\d)(?:[:.]?(\d\d))?)?)?)?")
_IPTC_KEYWORDS, _IPTC_DATE, _IPTC_TIME = (2, 25), (2, 55), (2, 60)

_XMP = "{http://ns.adobe.com/xap/1.0/}"
_EXIF = "{http://ns.adobe.com/exif/1.0/}"
_TIFF = "{http://ns.adobe.com/tiff/1.0/}"
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_DATE_CREATED = "{http://ns.adobe.com/photoshop/1.0/}DateCreated"
_SUBJECT = "{http://purl.org/dc/elements/1.1/}subject"
# Properties that hold paths of keywords, such as Places|France|Paris, and what separates their steps.
_HIERARCHIES = {
    "{http://ns.adobe.com/lightroom/1.0/}hierarchicalSubject": "|",
    "{http://www.digikam.org/ns/1.0/}TagsList": "/",
}


class DateSource(IntEnum):
    """What a date records. A higher one is a better answer to when the picture was taken."""

    NONE = 0
    SAVED = 1  # by whichever editor came last
    DIGITIZED = 2
    TAKEN_UTC = 3  # not in local time
    TAKEN = 4


@dataclass(frozen=True)
class Facts:
    taken_at: datetime | None = None  # with no time zone
    date_source: int = DateSource.NONE
    keywords: tuple[str, ...] = ()
    rating: int | None = None  # 0 to 5 stars, or -1 for rejected
    camera: str | None = None

    def updated_by(self, later: "Facts") -> "Facts":
        """These facts with a later record's laid over them. Keywords join, and the better date stays."""
        dated = later if later.taken_at and later.date_source >= self.date_source else self
        return Facts(
            dated.taken_at,
            dated.date_source,
            _keywords([*self.keywords, *later.keywords]),
            self.rating if later.rating is None else later.rating,
            later.camera or self.camera,
        )


def facts_of(tags: Tags) -> Facts:
    """The facts inside a file. XMP comes last, since that is where photo managers write corrections."""
    facts = _from_iptc(tags).updated_by(_from_exif(tags)) if tags.exif or tags.iptc else Facts()
    return facts.updated_by(_from_xmp(tags.xmp)) if tags.xmp else facts


def read_sidecar(data: bytes) -> Facts:
    """The facts in an XMP sidecar or in one of Google Takeout's. A file that is neither has none."""
    return _from_xmp(data).updated_by(_from_takeout(data))


def _from_exif(tags: Tags) -> Facts:
    def text(tag: int) -> str:
        return as_bytes(tags.exif.get(tag)).decode(errors="replace")

    date = _best_date(
        (text(Base.DateTimeOriginal), DateSource.TAKEN),
        (text(Base.DateTimeDigitized), DateSource.DIGITIZED),
        (text(Base.DateTime), DateSource.SAVED),
    )
    keywords = as_bytes(tags.exif.get(Base.XPKeywords)).decode("utf-16-le", "ignore").split(";")
    camera = _camera(text(Base.Make), text(Base.Model))
    return Facts(*date, _keywords(keywords), _rating(tags.exif.get(Base.Rating)), camera)


def _from_iptc(tags: Tags) -> Facts:
    def texts(key: tuple[int, int]) -> list[str]:
        values = tags.iptc.get(key) or []
        return [_iptc_text(value) for value in (values if isinstance(values, list) else [values]) if value]

    created = " ".join(texts(_IPTC_DATE)[:1] + texts(_IPTC_TIME)[:1])
    return Facts(*_best_date((created, DateSource.TAKEN)), _keywords(texts(_IPTC_KEYWORDS)))


def _iptc_text(value: bytes) -> str:
    try:
        return value.decode()
    except UnicodeDecodeError:  # IPTC's own default, which older programs still write
        return value.decode("cp1252", "replace")


def _from_xmp(packet: bytes) -> Facts:
    properties = _xmp_properties(packet)

    def text(name: str) -> str:
        return next(iter(properties.get(name, ())), "")

    date = _best_date(
        (text(f"{_EXIF}DateTimeOriginal"), DateSource.TAKEN),
        (text(_DATE_CREATED), DateSource.TAKEN),
        (text(f"{_EXIF}DateTimeDigitized"), DateSource.DIGITIZED),
        (text(f"{_XMP}CreateDate"), DateSource.DIGITIZED),
        (text(f"{_XMP}ModifyDate"), DateSource.SAVED),
    )
    steps = [
        step
        for name, separator in _HIERARCHIES.items()
        for path in properties.get(name, ())
        if not path.startswith("darktable|")  # its internal tags, such as darktable|exported
        for step in path.split(separator)
    ]
    keywords = _keywords([*properties.get(_SUBJECT, ()), *steps])
    camera = _camera(text(f"{_TIFF}Make"), text(f"{_TIFF}Model"))
    return Facts(*date, keywords, _rating(text(f"{_XMP}Rating")), camera)


def _xmp_properties(packet: bytes) -> dict[str, list[str]]:
    """The picture's own properties, by qualified name. Those of its history and ingredients lie deeper."""
    if len(packet) > MAX_XMP_BYTES or b"<!DOCTYPE" in packet:
        return {}
    try:
        root = ElementTree.fromstring(packet.strip(b"\0 \r\n\t") if packet[:2] != b"\xff\xfe" else packet)
    except (ElementTree.ParseError, ValueError, LookupError):
        return {}
    properties: dict[str, list[str]] = {}
    for description in next(root.iter(f"{_RDF}RDF"), root):
        properties |= {name: [value] for name, value in description.attrib.items()}
        for element in description:
            items = element.findall(f"*/{_RDF}li") or [element]
            properties[element.tag] = [item.text or "" for item in items]
    return properties


def _from_takeout(data: bytes) -> Facts:
    facts = Facts()
    with suppress(ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        record = json.loads(data)
        tags = record.get("tags")  # another program's file may hold one text here
        people = [person["name"] for person in record.get("people", ())]
        facts = Facts(keywords=_keywords([*tags, *people] if isinstance(tags, list) else people))
        if seconds := int(record["photoTakenTime"]["timestamp"]):
            taken_at = datetime(1970, 1, 1) + timedelta(seconds=seconds)  # Windows has no times before 1970
            facts = Facts(taken_at, DateSource.TAKEN_UTC, facts.keywords)
    return facts


def _best_date(*candidates: tuple[str, DateSource]) -> tuple[datetime | None, DateSource]:
    """The first candidate that holds a date, and its source."""
    for text, source in candidates:
        if found := _DATE.match(text):
            year, month, day, *time = found.groups()
            with suppress(ValueError):
                hour, minute, second = (int(part or 0) for part in time)
                return datetime(int(year), int(month or 1), int(day or 1), hour, minute, second), source
    return None, DateSource.NONE


def _keywords(texts: Iterable[str]) -> tuple[str, ...]:
    """Clean the keywords and drop repeats in any letter case, keeping the first spelling."""
    distinct: dict[str, str] = {}
    for keyword in filter(None, map(_clean, texts)):
        distinct.setdefault(keyword.casefold(), keyword)
        if len(distinct) == MAX_KEYWORDS:
            break
    return tuple(distinct.values())


def _rating(value: object) -> int | None:
    with suppress(ValueError, OverflowError):
        if isinstance(value, str | int) and -1 <= (stars := round(float(value))) <= 5:
            return stars
    return None


def _camera(make: str, model: str) -> str | None:
    """Make and model, without the make twice: many models begin with it."""
    make, model = _clean(make), _clean(model)
    has_make = make and model.casefold().startswith(make.split()[0].casefold())
    return _clean(model if has_make else f"{make} {model}") or None


def _clean(text: str) -> str:
    """Text that either database can store, on one line."""
    text = text.partition("\0")[0][:MAX_TEXT]
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())
