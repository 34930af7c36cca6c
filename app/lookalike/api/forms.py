"""Read a call's options from a form or a URL, where a list or an object is a JSON string."""

from collections import Counter
from typing import Annotated, Any

from fastapi import Query as InUrl
from fastapi import Request
from pydantic import BaseModel, ConfigDict, Field, create_model, model_validator
from pydantic_core import from_json
from starlette.datastructures import UploadFile

from lookalike import restrictions
from lookalike_types.errors import InvalidRequest
from lookalike_types.options import CollectionName
from lookalike_types.validation import fields_of, model_of

# What Python and JavaScript put in a form for a missing value.
NULL_WORDS = ("None", "null", "undefined")


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class JsonText:
    """Marks a field that a form or a URL carries as a JSON string."""


def form_of(declaration: type) -> Any:
    """Build the model of these options for a form or a URL."""
    fields = fields_of(declaration)
    as_text: dict[str, Any] = {
        name: (Annotated[str | None, JsonText], Field(None, description=f"{field.help} As a JSON string."))
        for name, field in fields.items()
        if field.is_structured
    }
    not_text = {name for name, field in fields.items() if field.type is not str}

    def without_nulls(sent: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in sent.items() if not (name in not_text and value in NULL_WORDS)}

    validators: dict[str, Any] = {"without_null_words": model_validator(mode="before")(without_nulls)}
    name, base = f"{declaration.__name__}Form", model_of(declaration)
    return create_model(name, __base__=base, __validators__=validators, **as_text)


class Where(Options):
    # By default, the one collection that the key is for, if there is one.
    collection: CollectionName | None = Field(default_factory=restrictions.only_collection)


class Nothing(Options):
    """For a route with no options, so that a stray one is an error there too."""


InCollection = Annotated[Where, InUrl()]
NoOptions = Annotated[Nothing, InUrl()]


async def refuse_repeats(request: Request) -> None:
    """Refuse a repeated field. FastAPI keeps the last, which would silently drop a picture or an option."""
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
    in_url = where.collection if where else restrictions.only_collection()
    for named in filter(None, (values.get("collection"), in_url)):
        restrictions.check_collection(named)
    if in_url and values.setdefault("collection", in_url) != in_url:
        raise InvalidRequest("The URL and the body name different collections. Name it in one of them.")
    return values


def _parsed(name: str, text: str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError) as error:
        raise InvalidRequest(f"`{name}` must be a JSON string, and this is not ({error}).") from None
