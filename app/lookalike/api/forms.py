"""Options as forms and URLs carry them: a structured one is a JSON string."""

from collections import Counter
from typing import Annotated, Any

from fastapi import Query as InUrl
from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic_core import from_json
from starlette.datastructures import UploadFile

from lookalike import restrictions
from lookalike_types.errors import InvalidRequest
from lookalike_types.options import CollectionName
from lookalike_types.validation import fields_of, model_of


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class JsonText:
    """Marks a field that a form or a URL carries as a JSON string."""


def form_of(declaration: type) -> Any:
    """The model of these options for a form or a URL."""
    as_text: dict[str, Any] = {
        name: (Annotated[str | None, JsonText], Field(None, description=f"{field.help} As a JSON string."))
        for name, field in fields_of(declaration).items()
        if field.is_structured
    }
    return create_model(f"{declaration.__name__}Form", __base__=model_of(declaration), **as_text)


class Where(Options):
    collection: CollectionName | None = None


class Nothing(Options):
    """For a route with no options, so that a stray one is an error there too."""


InCollection = Annotated[Where, InUrl()]
NoOptions = Annotated[Nothing, InUrl()]


async def each_once(request: Request) -> None:
    """Of a repeated field FastAPI keeps the last, which would silently drop a picture or an option."""
    is_form = request.headers.get("content-type", "").lower().startswith("multipart/")
    for fields in (request.query_params, await request.form()) if is_form else (request.query_params,):
        counts = Counter(name for name, _ in fields.multi_items())
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise InvalidRequest(
                f"`{repeated[0]}` is given more than once. Send one picture a request, and a list as JSON."
            )


def given(options: BaseModel, where: Where | None = None) -> dict[str, Any]:
    """Return what the caller gave, apart from files, as the library takes it.

    The collection may also be named in the URL, or by a key that is for one collection.
    """
    values = {}
    for name, field in type(options).model_fields.items():
        value = getattr(options, name)
        if value is None or name not in options.model_fields_set or isinstance(value, UploadFile):
            continue
        values[name] = _parsed(name, value) if JsonText in field.metadata else value
    if where and where.collection:
        if values.get("collection", where.collection) != where.collection:
            raise InvalidRequest("The URL and the body name different collections. Name it in one of them.")
        values["collection"] = where.collection
    if only := restrictions.only_collection():
        restrictions.check_collection(values.setdefault("collection", only))
    return values


def _parsed(name: str, text: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError) as error:
        raise InvalidRequest(f"`{name}` must be a JSON string, and this is not ({error}).") from None
