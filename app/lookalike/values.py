"""Checked types for what users hand in, so that either database can store it."""

import json
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints

MAX_JSON_DEPTH = 32


def _storable_text(text: str) -> str:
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
    else:
        json.dumps(value, allow_nan=False)
    return value


Text = Annotated[str, StringConstraints(max_length=512), AfterValidator(_storable_text)]
JsonObject = Annotated[dict[str, Any], AfterValidator(_storable_json)]
ImageId = Annotated[int, Field(ge=0, lt=2**53)]
CollectionName = Annotated[str, StringConstraints(pattern=r"^\w[\w .-]*$", max_length=64)]
