"""What the library answers with. The API and `--json` print exactly these."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from lookalike_types.options import Role, State
from lookalike_types.reports import FailedFile, IndexReport, JobKind, JobState

API_PREFIX = "/api/v1"


class Reply(BaseModel):
    model_config = ConfigDict(
        use_attribute_docstrings=True, defer_build=True, json_schema_serialization_defaults_required=True
    )


class ImageInfo(Reply):
    id: int
    collection: str
    path: str
    """Within its folder; for an upload, the file's name. Empty for a `search` key."""
    folder: str | None
    """Null for an upload, and for a `search` key."""
    label: str | None
    external_id: str | None
    metadata: dict[str, Any]
    width: int
    height: int
    size: int
    """In bytes."""
    media_type: str
    taken_at: str | None
    """As the camera recorded it, with no time zone."""
    state: State
    revision: int
    """Rises whenever the image changes. An edit takes it as `if_revision`."""
    thumbnail_url: str
    """For a `search` key it is signed, and works with no key until it expires."""
    file_url: str
    """Empty for a `search` key."""


class ImagePage(Reply):
    images: list[ImageInfo]
    total: int


class Result(ImageInfo):
    score: float
    """From 0 to 1. Higher is more alike, and it never rises down the list."""
    is_copy: bool | None = None
    """The verdict of the `copy` method; null with other methods, or when the pixels cannot be had."""
    explain: dict[str, Any] | None = None


class SearchReply(Reply):
    method: str
    took_ms: float
    next_offset: int | None
    """Null on the last page."""
    results: list[Result]
    coverage: float | None = None
    """The share of the collection searched, while some images still lack this method's vectors."""
    explain: dict[str, Any] | None = None


class Classification(Reply):
    label: str | None
    """Null when no labelled image is near."""
    confidence: float
    """The label's share of the vote."""
    method: str
    results: list[Result]
    """The nearest labelled images."""


class Comparison(Reply):
    scores: dict[str, float]
    """What each method would score the second picture in a search by the first."""
    is_copy: bool | None
    identical: bool
    """The files are the same, byte for byte."""


class DuplicateGroup(Reply):
    images: list[ImageInfo]
    """The best copy first."""
    identical: bool
    reclaimable_bytes: int
    """What keeping only the first would save."""


class Duplicates(Reply):
    groups: list[DuplicateGroup]
    """Those that would save most come first."""
    total: int
    reclaimable_bytes: int
    next_offset: int | None


class Swatch(Reply):
    hex: str
    weight: float


class Features(Reply):
    histogram: dict[str, float]
    color_moments: dict[str, float]
    glcm: dict[str, float]


class Palette(Reply):
    colors: list[Swatch]


class FolderInfo(Reply):
    path: str
    labels: str
    excludes: list[str]
    images: int


class MethodInfo(Reply):
    name: str
    summary: str
    accepts: list[str]
    """The options that only this method takes."""
    enabled: bool


class CollectionInfo(Reply):
    name: str
    images: int
    missing: int
    forgotten: int
    failed: int
    labels: dict[str, int]
    folders: list[FolderInfo]
    methods: list[str]
    default_method: str
    clusters: int | None
    coverage: dict[str, float]
    """By method, for those whose vectors some images still lack."""


class FailurePage(Reply):
    failures: list[FailedFile]
    total: int


class JobInfo(Reply):
    id: int
    kind: JobKind
    collection: str
    folder: str | None
    """Null for a refresh of all the collection's folders."""
    state: JobState
    stage: str | None = None
    done: int = 0
    total: int | None = None
    report: IndexReport = IndexReport()
    """The counts and the failures so far."""
    error: str | None = None


class Changes(Reply):
    version: str
    """Differs whenever the collection's images, settings or failures do, or the names of the collections."""
    jobs: list[JobInfo]
    """The collection's unfinished jobs and its latest finished one, the newest first."""


class KeyInfo(Reply):
    name: str
    role: Role
    collection: str | None
    """Null for a key that is for every collection."""
    created_at: str
