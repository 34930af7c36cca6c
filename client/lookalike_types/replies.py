"""What the library answers with. The API and `--json` print exactly these."""

from functools import cache
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, TypeAdapter, model_validator

from lookalike_types.options import Role, State
from lookalike_types.reports import FailedFile, ImportReport, IndexReport, JobKind, JobState

API_PREFIX = "/api/v1"
MatchKind = Literal["copy", "object", "similar"]
Corners = list[list[float]]  # four of [x, y], in fractions of the upright picture


class Reply(BaseModel):
    model_config = ConfigDict(
        use_attribute_docstrings=True, defer_build=True, json_schema_serialization_defaults_required=True
    )


class Twin(Reply):
    """The other file of a shot that the camera wrote both as RAW and as JPEG."""

    id: int
    path: str
    media_type: str
    size: int
    file_url: str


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
    """As the camera recorded it, with no time zone. Null for a `search` key."""
    keywords: list[str]
    """Like `taken_at`, `rating` and `camera`, from the file and its sidecars. Empty for a `search` key."""
    rating: int | None
    """From 0 to 5 stars, or -1 for rejected. Null for a `search` key."""
    camera: str | None
    """Null for a `search` key."""
    twin: Twin | None
    """The RAW file of this JPEG, or the JPEG of this RAW file. Null for a `search` key."""
    content_hash: str
    """The SHA-256 of the file, in hex."""
    state: State
    revision: int
    """Rises whenever the image changes. An edit takes it as `if_revision`."""
    thumbnail_url: str
    """For a `search` key it is signed, and works with no key until it expires."""
    file_url: str
    """Empty for a `search` key."""


class Added(NamedTuple):
    image: ImageInfo
    is_new: bool


class ImagePage(Reply):
    images: list[ImageInfo]
    total: int
    warnings: list[str] = []


class Result(ImageInfo):
    score: float
    """From 0 to 1. It orders the list, and never rises down it."""
    similarity: float
    """From 0 to 1: this pair's own number, the same in every list and in a comparison."""
    match: MatchKind = "similar"
    """`copy` is the same picture and `object` the same thing, both verified. `similar` only looks alike."""
    region: Corners | None = None
    """For a verified match, its four corners in this image: [x, y] in fractions."""
    query_region: Corners | None = None
    """The same four corners in the query picture."""
    is_copy: bool | None = None
    """The verdict of the `copy` method; null with other methods, or where it could not be checked."""
    explain: dict[str, Any] | None = None


class SearchReply(Reply):
    method: str
    took_ms: float
    next_offset: int | None
    """Null on the last page."""
    results: list[Result]
    coverage: float | None = None
    """The share of the collection searched, while some images still lack this method's vectors."""
    ranking_version: str
    """Pages of one search join up, with no repeat or gap, while this stays the same."""
    warnings: list[str] = []
    """What was legal and probably not meant, such as a metadata key that no image has."""
    explain: dict[str, Any] | None = None


class SearchFailure(Reply):
    """Stands in a batch for a search that was refused, such as one by a damaged picture."""

    status: int
    code: str
    detail: str


class BatchReply(Reply):
    replies: list[SearchReply | SearchFailure]
    """In the order of the queries."""


class Affected(Reply):
    count: int
    """How many images the filter passed."""
    warnings: list[str] = []


class Classification(Reply):
    label: str | None
    """Null when no labelled image is near."""
    confidence: float
    """About the chance that the label is right, as calibrated on the collection's own labels."""
    near: float
    """The similarity that the label's nearest image had to reach."""
    method: str
    results: list[Result]
    """The nearest labelled images."""
    warnings: list[str] = []


class Comparison(Reply):
    scores: dict[str, float]
    """By method, the `similarity` that the second picture has in a search by the first."""
    similarity: float | None
    """That of `auto`."""
    match: MatchKind
    region: Corners | None = None
    """For a verified match, its four corners in the second picture."""
    query_region: Corners | None = None
    """The same four corners in the first."""
    is_copy: bool | None
    identical: bool
    """The files are the same, byte for byte."""


class ClusterInfo(Reply):
    id: str
    """The filter `cluster` and the option `parent` take it, until the clusters are fitted anew."""
    count: int
    label: str | None
    """The label of more than half of its images, judged by a sample."""
    has_children: bool
    covers: list[ImageInfo]
    """Up to four typical images."""


class Clusters(Reply):
    method: str
    methods: list[str]
    """All that can cluster this collection."""
    parent: str | None
    images: int
    clusters: list[ClusterInfo]
    """The largest first."""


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
    near: float
    """The least `similarity` of a plausible match."""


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
    """Null for a refresh of all the collection's folders. For an import, where its paths start from."""
    state: JobState
    stage: str | None = None
    done: int = 0
    total: int | None = None
    report: IndexReport | ImportReport = IndexReport()
    """The counts and the failures so far. An import has the second kind."""
    error: str | None = None
    error_code: str | None = None
    """The `code` that the same error has in a problem document."""

    @model_validator(mode="before")
    @classmethod
    def _report_by_kind(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("kind") == "import":
            return values | {"report": _import_report().validate_python(values.get("report", {}))}
        return values


@cache
def _import_report() -> TypeAdapter[ImportReport]:
    return TypeAdapter(ImportReport)


class DuplicateFile(ImageInfo):
    reason: str
    """For the first, why it is the best; for another, why it is not."""
    frames: int
    """Its pages or frames."""
    modified_at: str | None
    """The file's own time, in UTC. Null for an upload."""


class DuplicateGroup(Reply):
    images: list[DuplicateFile]
    """The best copy first."""
    identical: bool
    edited: bool
    """Some are edits of the first, and not mere copies."""
    reason: str
    """Why the first is the best."""
    reclaimable_bytes: int
    """What removing the spare copies would free. Links and edits count for nothing."""


class UncheckedFile(ImageInfo):
    reason: str


class Duplicates(Reply):
    groups: list[DuplicateGroup]
    """Those that would save most come first."""
    total: int
    reclaimable_bytes: int
    """Over all the groups, and the forgotten copies that are still on the disk."""
    forgotten_bytes: int = 0
    """The part of that which is in forgotten files. They are in no group, and `dedupe` leaves them."""
    next_offset: int | None
    unchecked: list[UncheckedFile] = []
    """The first hundred files that were left out because they have gone, changed or cannot be read."""
    unchecked_total: int = 0
    warnings: list[str] = []
    dismissed: int = 0
    """How many times images have been marked as not duplicates."""
    held: int = 0
    """How many of the collection's pictures `dedupe` has moved and could put back."""
    can_dedupe: bool = False
    """Whether this server may move files."""
    job: JobInfo | None = None
    """With `wait` false: the search goes on in this job, and the rest is empty. Ask again when it ends."""


class MovedFile(Reply):
    id: int
    path: str
    """Its own place, in full."""
    size: int
    held_at: str
    sidecars: list[str]
    keeper_id: int | None = None
    keeper: str | None = None
    """The copy that is kept. Null in an undo."""


class LeftFile(Reply):
    id: int
    path: str
    reason: str


class DedupeReport(Reply):
    done: bool = False
    """False for a plan that was not carried out."""
    files: list[MovedFile]
    """The pictures that moved, or that would."""
    left: list[LeftFile] = []
    """Copies that are left alone on purpose."""
    failed: list[LeftFile] = []
    """Pictures that were to move, and are still where they were."""
    holding_folder: str | None = None
    warnings: list[str] = []

    @property
    def bytes(self) -> int:
        return sum(file.size for file in self.files)


class Changes(Reply):
    version: str
    """Differs whenever the collection's images, settings or failures do, or the names of the collections."""
    jobs: list[JobInfo]
    """The collection's unfinished jobs and its latest finished one of each kind, the newest first."""


class KeyInfo(Reply):
    name: str
    role: Role
    collection: str | None
    """Null for a key that is for every collection."""
    created_at: str
