"""The options of every call, each declared once. `validation` says how a declaration is read."""

import math
from typing import Annotated, Any, Literal, NotRequired

from typing_extensions import TypedDict

from lookalike_types.pictures import PictureSource
from lookalike_types.validation import Option

DEFAULT_COLLECTION = "default"
MAX_LIMIT = 1000
MAX_EXAMPLES = 100
MAX_VECTORS = 10_000  # in one HTTP reply
MAX_BATCH = 100  # searches in one HTTP request
MAX_JSON_DEPTH = 32

State = Literal["present", "missing", "forgotten"]
Role = Literal["search", "read", "write"]  # each may do all that those before it may


def _storable_text(text: str) -> str:
    """Refuse text that SQLite or PostgreSQL cannot store."""
    if "\x00" in text:
        raise ValueError("text cannot contain the NUL character")
    text.encode()  # a lone surrogate raises here
    return text


def _storable_json(value: Any, depth: int = 0) -> Any:
    if depth > MAX_JSON_DEPTH:
        raise ValueError(f"JSON can be nested at most {MAX_JSON_DEPTH} deep")
    if isinstance(value, str):
        _storable_text(value)
    elif isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _storable_json(part, depth + 1)
    elif not (value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))):
        raise ValueError(f"{value!r} is not a JSON value")
    return value


def _collection_name(name: str) -> str:
    """Refuse a name that could not be one step of a URL, or be printed on one line."""
    if "/" in name or "\\" in name:
        raise ValueError("a collection's name cannot contain / or \\. Use a hyphen instead")
    if name[0] == "." or name[0].isspace():
        raise ValueError("a collection's name cannot begin with a dot or a space")
    # Emoji and some scripts need the two zero-width joiners.
    if not all(letter.isprintable() or letter in "\u200c\u200d" for letter in name):
        raise ValueError("a collection's name cannot contain invisible or control characters")
    return name


Text = Annotated[str, Option(max_length=512, check=_storable_text)]
Name = Annotated[str, Option(min_length=1, max_length=512, check=_storable_text)]
JsonObject = Annotated[dict[str, Any], Option(check=_storable_json)]
ImageId = Annotated[int, Option(ge=0, lt=2**53)]
CollectionName = Annotated[str, Option(min_length=1, max_length=64, check=_collection_name)]
Filter = Annotated[JsonObject | None, Option('Conditions on the images, such as {"label": "buses"}.')]


class Crop(TypedDict):
    """A region, in fractions of the upright picture."""

    x: Annotated[float, Option(ge=0, lt=1)]
    y: Annotated[float, Option(ge=0, lt=1)]
    width: Annotated[float, Option(gt=0, le=1)]
    height: Annotated[float, Option(gt=0, le=1)]


def _inside_the_picture(crop: Crop) -> Crop:
    if max(crop["x"] + crop["width"], crop["y"] + crop["height"]) > 1.001:  # room for rounded fractions
        raise ValueError("the crop leaves the picture: x + width and y + height must be at most 1")
    return crop


class Color(TypedDict):
    hex: Annotated[str, Option(pattern=r"^#?([0-9a-fA-F]{3}){1,2}$")]
    weight: NotRequired[
        Annotated[float, Option("Relative to the other colours; 1 if left out.", gt=0, le=1e6)]
    ]


class InCollection(TypedDict, total=False):
    collection: Annotated[CollectionName, Option("The collection to use.", default=DEFAULT_COLLECTION)]


class ClusterOptions(InCollection, total=False):
    method: Annotated[
        Text | None,
        Option("Whose clusters. By default `dino`'s or `siglip`'s if indexed, or else `fusion`'s."),
    ]
    parent: Annotated[Text | None, Option("The id of a cluster, for the finer ones within it.")]
    filter: Filter


class TwoPhaseOptions(TypedDict, total=False):
    """The options of the method `two-phase`."""

    threshold: Annotated[
        float | None, Option("`two-phase`: keep the images whose histogram is within this distance.", ge=0)
    ]
    candidates: Annotated[
        int | None, Option("`two-phase`: without a threshold, keep this many (200).", ge=1, le=10_000)
    ]
    metric: Annotated[
        Literal["euclidean", "cityblock"] | None, Option("`two-phase`: the distance of phase two.")
    ]


class ColorsOptions(TypedDict, total=False):
    """The options of the method `colors`."""

    colors: Annotated[list[Color] | None, Option("Colours to look for.", min_length=1, max_length=16)]


class SiglipOptions(TypedDict, total=False):
    """The options of the method `siglip`."""

    text: Annotated[Name | None, Option("Words, for a collection indexed with `siglip`.")]


class CommonSearchOptions(InCollection, total=False):
    """The options that every method takes."""

    method: Annotated[
        Text | None, Option("By default the collection's, or else one that takes the other options given.")
    ]
    like: Annotated[
        list[ImageId],
        Option("Ids of images to find more of. They are left out.", default=[], max_length=MAX_EXAMPLES),
    ]
    like_filter: Annotated[
        JsonObject | None, Option("Find more like the images that this filter passes. They are left out.")
    ]
    unlike: Annotated[
        list[ImageId], Option("Ids of images to find less of.", default=[], max_length=MAX_EXAMPLES)
    ]
    image_url: Annotated[
        str | None,
        Option("A picture's address, on a host in LOOKALIKE_FETCH_HOSTS.", min_length=1, max_length=8192),
    ]
    crop: Annotated[
        Crop | None,
        Option("Search by this region of the picture or of the first `like`.", check=_inside_the_picture),
    ]
    filter: Filter
    group_by: Annotated[Text | None, Option("`label` or `metadata.KEY`: the best image of each group.")]
    limit: Annotated[int, Option("How many results.", default=20, ge=1, le=MAX_LIMIT)]
    offset: Annotated[int, Option("How many results to skip first.", default=0, ge=0, le=1_000_000)]
    min_score: Annotated[float | None, Option("The least `similarity`, from 0 to 1.", ge=0, le=1)]
    verified: Annotated[
        bool,
        Option("Only copies and the same object, so that no result means it is not here.", default=False),
    ]
    explain: Annotated[bool, Option("Say why each result matched.", default=False)]
    exact: Annotated[bool, Option("Scan every vector, not only the nearest cells.", default=False)]


class SearchOptions(CommonSearchOptions, ColorsOptions, SiglipOptions, TwoPhaseOptions, total=False):
    """What a search asks, apart from an uploaded picture."""


class ClassifyOptions(SearchOptions, total=False):
    """A search among labelled images, whose results vote."""

    limit: Annotated[int, Option("How many neighbours vote.", default=5, ge=1, le=MAX_LIMIT)]


class BatchQuery(SearchOptions, total=False):
    """One search of a batch. Its options override those of the batch."""

    picture: PictureSource


class Page(InCollection, total=False):
    limit: Annotated[int, Option("How many to list.", default=100, ge=1, le=MAX_LIMIT)]
    offset: Annotated[int, Option("How many to skip first.", default=0, ge=0, lt=2**53)]


class Listing(Page, total=False):
    filter: Filter
    external_id: Annotated[Text | None, Option("Only the image with this id of yours.")]
    state: Annotated[State, Option("Which images to list.", default="present")]
    merge_twins: Annotated[bool, Option("List a RAW file and its JPEG twin as one image.", default=False)]


class DuplicateScope(InCollection, total=False):
    """Where duplicates are sought, and what counts as one."""

    level: Annotated[
        Literal["identical", "same", "edited"],
        Option("Equal bytes; also resized, recompressed or turned; or also edited.", default="same"),
    ]
    filter: Filter
    against: Annotated[
        CollectionName | None, Option("Only the groups that also have an image of this other collection.")
    ]


class DuplicateOptions(DuplicateScope, total=False):
    limit: Annotated[int | None, Option("How many groups. None lists all.", default=100, ge=1, le=MAX_LIMIT)]
    offset: Annotated[int, Option("How many groups to skip first.", default=0, ge=0, lt=2**53)]
    wait: Annotated[
        bool, Option("If false, a long search becomes a job, which the reply names.", default=True)
    ]


class Dismissal(TypedDict):
    ids: Annotated[list[ImageId], Option("Images that are not duplicates.", min_length=2, max_length=10_000)]


class DismissalUndo(TypedDict):
    ids: Annotated[
        list[ImageId] | None, Option("Images whose dismissals go. Null takes back all.", max_length=10_000)
    ]


class UndoOptions(InCollection, total=False):
    only: Annotated[list[ImageId] | None, Option("Move no images but these.", max_length=10_000)]
    dry_run: Annotated[bool, Option("Show the plan, and move nothing.", default=False)]


class DedupeChoices(UndoOptions, total=False):
    """Which spare copies to move."""

    level: Annotated[
        Literal["identical", "same"],
        Option("Equal bytes; or also resized, recompressed or turned.", default="same"),
    ]
    filter: Filter
    prefer: Annotated[
        list[ImageId],
        Option("Ids of images to keep in place of their groups' best.", default=[], max_length=10_000),
    ]


class DedupeOptions(DedupeChoices, total=False):
    """The choices, with the folders that only the operator may name."""

    keep: Annotated[list[str], Option("Folders that are never touched.", default=[])]
    to: Annotated[str | None, Option("Where the holding folder goes. By default, beside the data folder.")]


class ImageChanges(TypedDict, total=False):
    """What a user can set on an image. A field left out stays as it is; null clears it."""

    label: Annotated[Name | None, Option("Overrides the folder's label.")]
    external_id: Annotated[Name | None, Option("Your own id. An upload replaces the one that has it.")]
    metadata: Annotated[JsonObject | None, Option("Any JSON object. It replaces the earlier one whole.")]


class ImageEdit(ImageChanges, total=False):
    """An edit of one image. A field left out stays as it is; null clears it."""

    if_revision: Annotated[
        int | None,
        Option("The image's `revision` when you read it. If it has changed since, nothing is saved.", ge=0),
    ]


class NewImage(InCollection, ImageChanges, total=False):
    """What is stored with an uploaded picture."""


class Selection(InCollection, total=False):
    """The images that a filter passes."""

    filter: Filter
    dry_run: Annotated[bool, Option("Only count the images.", default=False)]


class BulkEdit(Selection, total=False):
    """An edit of every image that a filter passes. A field left out stays as it is."""

    label: Annotated[Name | None, Option("Overrides the folder's label; null brings that back.")]
    metadata: Annotated[
        JsonObject | None, Option("Merged into each image's own metadata. A key set to null is removed.")
    ]


class CollectionChanges(TypedDict, total=False):
    """A collection's settings. A field left out stays as it is; null brings back its default."""

    default_method: Annotated[Text | None, Option("The method of searches that name none.")]
    clusters: Annotated[int | None, Option("The k of `two-phase`.", ge=1, le=1000)]


class IndexOptions(InCollection, total=False):
    labels: Annotated[
        Text | None,
        Option("How pictures get labels: `folders` (at first), `wang` or `none`. The folder remembers it."),
    ]
    with_methods: Annotated[
        list[Text], Option("Also index for an optional method, such as `texture`.", default=[], max_length=10)
    ]
    without_methods: Annotated[
        list[Text],
        Option("Stop indexing for an optional method, such as `object`.", default=[], max_length=10),
    ]
    excludes: Annotated[
        list[Name] | None,
        Option("Globs of names or paths to leave out. The folder remembers them.", max_length=100),
    ]
    retry_failed: Annotated[bool, Option("Try failed files again although unchanged.", default=False)]
    reread: Annotated[
        bool, Option("Read every file, even if its size and time are as before.", default=False)
    ]
    include_forgotten: Annotated[bool, Option("Bring back forgotten files.", default=False)]


class NewKey(TypedDict):
    name: Annotated[CollectionName, Option("Your name for the key.")]
    role: Annotated[Role, Option("What it may do.")]
    collection: Annotated[CollectionName | None, Option("The one collection that it is for.")]


class ImportOptions(InCollection, total=False):
    """How a list of pictures is read. Columns' names match in any letter case."""

    image_column: Annotated[
        Name | None, Option("The column of paths or addresses. By default `image`, or one like it.")
    ]
    id_column: Annotated[Name | None, Option("The column that becomes each image's `external_id`.")]
    label_column: Annotated[Name | None, Option("The column that becomes its label. By default `label`.")]
    images: Annotated[
        str | None,
        Option(
            "The folder that relative paths start from. By default the list's own.",
            min_length=1,
            max_length=4096,
            pattern=r"^[^\x00]+$",
        ),
    ]
    sync: Annotated[
        bool, Option("Remove what earlier imports brought and this list has dropped.", default=False)
    ]
    force: Annotated[bool, Option("Sync even if that removes most of the imported images.", default=False)]
    dry_run: Annotated[bool, Option("Only count what would change.", default=False)]
    reread: Annotated[
        bool, Option("Fetch or read every picture again, to find those replaced in place.", default=False)
    ]
    skip_columns: Annotated[list[Name], Option("Columns to leave out.", default=[], max_length=500)]
    text_columns: Annotated[list[Name], Option("Columns to keep as text.", default=[], max_length=100)]
    number_columns: Annotated[list[Name], Option("Columns to read as numbers.", default=[], max_length=100)]
    decimal: Annotated[Literal[".", ","] | None, Option("The decimal mark, where the list leaves it open.")]
    encoding: Annotated[Name | None, Option("The text's encoding, such as cp1251.")]
    sheet: Annotated[Name | None, Option("The sheet of a workbook. By default the first with pictures.")]


ListFormat = Literal["csv", "jsonl"]
LIST_FORMATS: dict[str, ListFormat] = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl"}


class FilteredImages(InCollection, total=False):
    """The present images that a filter passes, or all."""

    filter: Filter


class ListOptions(FilteredImages, total=False):
    format: Annotated[ListFormat, Option("CSV or JSON Lines.", default="csv")]


class VectorOptions(FilteredImages, total=False):
    after: Annotated[ImageId, Option("Only images with a higher id than this.", default=0)]
    limit: Annotated[int | None, Option("At most this many, with the lowest ids.", ge=1)]


class ExportOptions(FilteredImages, total=False):
    vectors: Annotated[Text | None, Option("Also write this method's vectors, to an .npz file.")]
    pictures: Annotated[
        bool, Option("Write out imported pictures too, not their paths and addresses.", default=False)
    ]
