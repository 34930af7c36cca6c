"""Every setting. Each is also a `LOOKALIKE_*` environment variable."""

import json
import os
from pathlib import Path
from typing import Annotated, Any, TypedDict, Unpack

from platformdirs import user_data_path
from pydantic import BeforeValidator, Field
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from lookalike_types.errors import LimitExceeded
from lookalike_types.validation import validated

MEGABYTE = 2**20


def _split(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _count_values(value: Any) -> int:
    parts = value.values() if isinstance(value, dict) else value
    return sum(map(_count_values, parts)) if isinstance(value, dict | list) else 1


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOOKALIKE_", env_ignore_empty=True, allow_inf_nan=False)

    data: Path = Field(default_factory=lambda: user_data_path("lookalike", appauthor=False))
    database_url: str | None = Field(default=None, repr=False)

    api_key: str | None = Field(default=None, repr=False, min_length=1)
    read_only_key: str | None = Field(default=None, repr=False, min_length=1)
    signed_url_seconds: int = Field(default=3600, ge=1, le=366 * 24 * 3600)
    allowed_hosts: CommaList = []
    cors_origins: CommaList = []
    allowed_folders: CommaList = []
    fetch_hosts: CommaList = []
    fetch_seconds: float = Field(default=30, gt=0)
    allow_dedupe: bool = False
    holding_folder: Path | None = None
    page_collection: str | None = None

    max_upload_mb: float = Field(default=100, gt=0)
    max_megapixels: float = Field(default=300, gt=0)
    max_metadata_kb: float = Field(default=64, gt=0)
    max_metadata_values: int = Field(default=1000, ge=1)
    threads: int = Field(default_factory=lambda: min(32, (os.cpu_count() or 1) + 4), ge=1)
    max_waiting: int = Field(default=256, ge=0)

    workers: int | None = Field(default=None, ge=1)
    follow_links: bool = False
    rescan_seconds: float = Field(default=900, gt=0)

    @property
    def max_upload_bytes(self) -> int:
        return int(self.max_upload_mb * MEGABYTE)

    @property
    def max_pixels(self) -> int:
        return int(self.max_megapixels * 1e6)

    def check_metadata(self, metadata: dict[str, Any] | None) -> None:
        """Refuse an image's metadata if it is too long, or has too many values: each is an indexed row."""
        text = json.dumps(metadata, ensure_ascii=False, separators=(",", ":"))
        if len(text.encode()) > self.max_metadata_kb * 1024:
            raise LimitExceeded(
                f"The metadata is over {self.max_metadata_kb:g} KB. "
                "Shorten it, or raise LOOKALIKE_MAX_METADATA_KB."
            )
        if _count_values(metadata) > self.max_metadata_values:
            raise LimitExceeded(
                f"The metadata has over {self.max_metadata_values} values, counting each item of a list. "
                "Store a long list as one text, or raise LOOKALIKE_MAX_METADATA_VALUES."
            )

    def check_upload_size(self, size: float) -> None:
        if size > self.max_upload_bytes:
            raise LimitExceeded(
                f"The upload is over {self.max_upload_mb:g} MB. "
                "Send a smaller one, or raise LOOKALIKE_MAX_UPLOAD_MB."
            )


class SettingOptions(TypedDict, total=False):
    """The fields of `Settings` as keywords of `Library`, for editors and type checkers."""

    database_url: str | None
    api_key: str | None
    read_only_key: str | None
    signed_url_seconds: int
    allowed_hosts: list[str]
    cors_origins: list[str]
    allowed_folders: list[str]
    fetch_hosts: list[str]
    fetch_seconds: float
    allow_dedupe: bool
    holding_folder: str | Path | None
    page_collection: str | None
    max_upload_mb: float
    max_megapixels: float
    max_metadata_kb: float
    max_metadata_values: int
    threads: int
    max_waiting: int
    workers: int | None
    follow_links: bool
    rescan_seconds: float


def load_settings(data: str | os.PathLike[str] | None = None, **given: Unpack[SettingOptions]) -> Settings:
    """Check the given settings, and take the rest from the environment."""
    return validated(Settings, given if data is None else {**given, "data": data})
