"""The one query type, whichever interface it arrives through."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from lookalike.values import CollectionName, ImageId, JsonObject, Text

MAX_LIMIT = 1000
MAX_EXAMPLES = 100


class Options(BaseModel):
    """An unknown option is an error, never ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Defaulted(Options):
    """Null stands for an option left out, as many clients send it."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {
            name: value for name, value in given.items() if value is not None or name not in cls.model_fields
        }


class Crop(Options):
    """A region, in fractions of the upright picture."""

    x: float = Field(ge=0, lt=1)
    y: float = Field(ge=0, lt=1)
    width: float = Field(gt=0, le=1)
    height: float = Field(gt=0, le=1)

    @model_validator(mode="after")
    def _inside_the_picture(self) -> Self:
        if max(self.x + self.width, self.y + self.height) > 1.001:  # room for rounded fractions
            raise ValueError("the crop leaves the picture: x + width and y + height must be at most 1")
        return self

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        return self.x, self.y, min(self.x + self.width, 1.0), min(self.y + self.height, 1.0)


class Color(Options):
    hex: Annotated[str, StringConstraints(pattern=r"^#?([0-9a-fA-F]{3}){1,2}$")]
    weight: float = Field(default=1.0, gt=0, le=1e6)


class PlainOptions(Defaulted):
    """The options that are one value each, and so read alike in JSON, a form and a URL."""

    method: Text | None = None
    """By default the collection's; `text` and `colors` choose one that can answer them."""
    limit: int = Field(default=20, ge=1, le=MAX_LIMIT)
    offset: int = Field(default=0, ge=0, le=1_000_000)
    min_score: float | None = Field(default=None, ge=0, le=1)
    group_by: Text | None = None
    """`label` or `metadata.KEY`: the best image of each group but the query's own."""
    explain: bool = False
    exact: bool = False
    """Scan every vector instead of the nearest cells."""
    threshold: float | None = Field(default=None, ge=0)
    """`two-phase`: phase one keeps the images whose histogram is within this distance."""
    candidates: int | None = Field(default=None, ge=1, le=10_000)
    """`two-phase`: without a threshold, phase one keeps this many (200)."""
    metric: Literal["euclidean", "cityblock"] | None = None
    """`two-phase`: the distance of phase two."""


class Query(PlainOptions):
    """What is asked, apart from an uploaded picture."""

    collection: CollectionName = "default"
    crop: Crop | None = None
    """Search by this region of the picture, or of the first `like` image when there is no picture."""
    filter: JsonObject | None = None
    """Conditions on the images, applied before candidates are cut."""
    like: list[ImageId] = Field(default=[], max_length=MAX_EXAMPLES)
    """Indexed images to find more of. They are left out of the results."""
    unlike: list[ImageId] = Field(default=[], max_length=MAX_EXAMPLES)
    """Indexed images to find less of."""
    colors: Annotated[list[Color], Field(min_length=1, max_length=16)] | None = None
    """A weighted palette."""
    text: Annotated[Text, Field(min_length=1)] | None = None
    """Words, for a collection indexed with `siglip`."""
