"""The OpenAPI document, completed with what FastAPI cannot see and shaped for client generators."""

import json
from collections.abc import Iterator
from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from lookalike.api.problems import Problem
from lookalike.api.routing import rule_of

Schema = dict[str, Any]

BINARY = {"type": "string", "format": "binary"}
# openapi-typescript makes `string` of a binary. With the empty schema beside it, a Blob is accepted.
UPLOAD = {"anyOf": [BINARY, {}]}


def install(app: FastAPI) -> None:
    generate = app.openapi

    def openapi() -> Schema:
        if not app.openapi_schema:
            app.openapi_schema = _completed(app, generate())
        return app.openapi_schema

    app.openapi = openapi  # type: ignore[method-assign]


def _completed(app: FastAPI, document: Schema) -> Schema:
    schemas = document["components"]["schemas"]
    schemas["Problem"] = Problem.model_json_schema(mode="serialization")
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{}, {"key": []}]
    for field in (field for schema in schemas.values() for field in schema.get("properties", {}).values()):
        if isinstance(field.get("default"), dict):  # openapi-python-client would drop the whole model
            del field["default"]
    roles = {route.name: rule_of(route).role for route in iter_route_contexts(app.routes)}
    for operation in (operation for path in document["paths"].values() for operation in path.values()):
        if role := roles[operation["operationId"]]:
            operation["description"] = f"{operation.get('description', '')}\n\nRole: `{role}`.".strip()
        for media_type, body in operation.get("requestBody", {}).get("content", {}).items():
            for field in _fields(body["schema"], schemas):
                _describe_default(field)
                if media_type == "multipart/form-data":
                    _shape_form_field(field)
        for response in operation["responses"].values():
            _offer_as_bytes(response.get("content", {}))
    return document


def _fields(schema: Schema, schemas: dict[str, Schema]) -> Iterator[Schema]:
    """Every property of a request's schema, at any depth."""
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    properties = list(schema.get("properties", {}).values())
    yield from properties
    for inner in (*properties, *schema.get("anyOf", ()), *filter(None, [schema.get("items")])):
        yield from _fields(inner, schemas)


def _describe_default(field: Schema) -> None:
    """Move a default into the description, since openapi-typescript makes a field with one required."""
    if (default := field.pop("default", None)) is not None:
        field["description"] = f"{field.get('description', '')} By default `{json.dumps(default)}`.".strip()
        field.setdefault("examples", [default])


def _shape_form_field(field: Schema) -> None:
    """A form has no null, and generators would send the word. A file is marked as they expect."""
    choices = [choice for choice in field.get("anyOf", ()) if choice != {"type": "null"}]
    if len(choices) == 1:
        del field["anyOf"]
        field |= choices[0]
    if field.pop("contentMediaType", None):
        del field["type"]
        field |= UPLOAD


def _offer_as_bytes(content: dict[str, Schema]) -> None:
    """openapi-python-client drops a reply of a media type that it does not know, such as an image."""
    if any(media_type.startswith("image/") for media_type in content):
        for media_type in (*content, "application/octet-stream"):
            content[media_type] = {"schema": BINARY}
