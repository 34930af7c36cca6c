"""What the texture experiment finds. `evaluate-textures --json` prints exactly this."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class Finding(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Rate(Finding):
    mean: float
    """Tiles labelled correctly, in %, over the splits."""
    spread: float
    """The standard deviation between splits, in points."""


class Cell(Rate):
    family: str
    treatment: str
    features: int
    paper: float
    """The paper's figure, on its 30 VisTex textures."""


class BandsAgainstRatios(Finding):
    """The paper's claim that two ratios match or beat three bands."""

    family: str
    three_bands: Rate
    two_ratios: Rate
    verdict: Literal["beat", "match", "trail"]
    """What the ratios do. They match when the gap is within the spread of the gaps between splits."""


class FloatsAgainstBytes(Finding):
    """The paper's claim that ratios do better as floats than as bytes, tried on R/G & R/B."""

    family: str
    byte_range: str
    """What 0 to 255 spans: each tile's own range, or the full range of a ratio."""
    floats: Rate
    bytes: Rate
    verdict: Literal["beat", "match", "trail"]
    """What the floats do."""


class Confusion(Finding):
    actual: str
    predicted: str
    share: float
    """Of the actual class's tested tiles, in %."""


class Skipped(Finding):
    path: str
    reason: str


class TextureReport(Finding):
    classes: int
    photos: int
    tiles: int
    tile_side: int
    splits: int
    split_by: Literal["tile", "photo"]
    cells: list[Cell]
    bands_against_ratios: list[BandsAgainstRatios]
    floats_against_bytes: list[FloatsAgainstBytes]
    best: Cell
    confused: list[Confusion]
    """The best cell's commonest mistakes."""
    untested: list[str]
    """Classes with a single photo or tile, which can only be trained on."""
    skipped: list[Skipped]
