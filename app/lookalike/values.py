"""Checked types for what users hand in, so that either database can store it."""

import math
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, ValidationError

from lookalike_indexer.errors import InvalidRequest

MAX_JSON_DEPTH = 32

Model = TypeVar("Model", bound=BaseModel)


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
    elif not (value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))):
        raise ValueError(f"{value!r} is not a JSON value")
    return value


Text = Annotated[str, StringConstraints(max_length=512), AfterValidator(_storable_text)]
JsonObject = Annotated[dict[str, Any], AfterValidator(_storable_json)]
ImageId = Annotated[int, Field(ge=0, lt=2**53)]
CollectionName = Annotated[str, StringConstraints(pattern=r"^\w[\w .-]*$", max_length=64)]


def checked(model: type[Model], **values: Any) -> Model:
    try:
        return model(**values)
    except ValidationError as error:
        raise InvalidRequest(explain(error.errors())) from None


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's findings as sentences that name each option."""
    sentences = []
    for error in errors:
        place = ".".join(map(str, error["loc"]))
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            message = "there is no such option here; check its spelling, and whether it belongs in the body"
        sentences.append(f"{place}: {message}" if place else message)
    return "; ".join(sentences[:10]).encode(errors="backslashreplace").decode() + "."
