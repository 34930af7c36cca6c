"""How an option is declared, and how a call's options are checked against their declaration.

A call's options are a `TypedDict` whose fields are annotated with `Option`. Type checkers and editors read
the class itself; `checked`, the HTTP forms, OpenAPI and the command line read it through `fields_of`.
pydantic is imported on first use, so that `lookalike --help` does not wait for it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar, Union, cast, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

from lookalike_types.errors import InvalidRequest

if TYPE_CHECKING:
    from pydantic import BaseModel

MAX_OPTIONS = 100

Options = TypeVar("Options", bound=Mapping[str, object])
Model = TypeVar("Model", bound="BaseModel")


class Option:
    """A value's description, default and limits. `limits` are keywords of `pydantic.Field`.

    `check` is given the converted value, and returns it or raises `ValueError`.
    """

    __is_annotated_types_grouped_metadata__ = True  # pydantic expands it by iterating

    def __init__(
        self, help: str = "", *, default: Any = None, check: Callable[[Any], Any] | None = None, **limits: Any
    ) -> None:
        self.help, self.default, self.check, self.limits = help, default, check, limits

    def __iter__(self) -> Iterator[object]:
        from pydantic import AfterValidator, Field

        yield Field(description=self.help or None, **self.limits)
        if (check := self.check) is not None:
            yield AfterValidator(lambda value: None if value is None else check(value))


class Field(NamedTuple):
    annotation: Any  # as declared, with its limits
    type: Any  # the same without `Annotated` and `| None`
    help: str
    default: Any  # None if it has none

    @property
    def is_structured(self) -> bool:
        """Whether it is a list or an object, which a form or a URL carries as JSON."""
        return is_typeddict(self.type) or get_origin(self.type) in (list, dict)


@cache
def fields_of(declaration: type) -> dict[str, Field]:
    """The options of a `TypedDict` by name, inherited ones first."""
    fields = {}
    for name, annotation in get_type_hints(declaration, include_extras=True).items():
        option = annotation.__metadata__[-1]
        fields[name] = Field(annotation, bare_type(annotation), option.help, option.default)
    return fields


def bare_type(annotation: Any) -> Any:
    """The type inside any `Annotated` and `| None`."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return bare_type(next(part for part in get_args(annotation) if part is not NoneType))
    return annotation


@cache
def model_of(declaration: type) -> type["BaseModel"]:
    """The pydantic model of a `TypedDict`. It refuses unknown options, and takes null for the default."""
    from pydantic import ConfigDict, create_model, model_validator
    from pydantic import Field as ModelField

    fields = fields_of(declaration)
    defaulted = {name for name, field in fields.items() if field.default is not None}

    def without_nulls(given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if len(given) > MAX_OPTIONS:  # one error, where pydantic would make one for each
            raise ValueError(f"there are {len(given):,} options, far more than any call takes")
        return {name: value for name, value in given.items() if value is not None or name not in defaulted}

    required = getattr(declaration, "__required_keys__", ())
    definitions: dict[str, Any] = {
        name: (
            field.annotation,
            ModelField(... if name in required else field.default, description=field.help),
        )
        for name, field in fields.items()
    }
    validators: dict[str, Any] = {"without_nulls": model_validator(mode="before")(without_nulls)}
    return create_model(
        declaration.__name__,
        __doc__=declaration.__doc__,
        __config__=ConfigDict(extra="forbid", allow_inf_nan=False),
        __validators__=validators,
        **definitions,
    )


def checked(declaration: type[Options], given: Mapping[str, object]) -> Options:
    """The given options, checked and converted, with the defaults of those left out."""
    model = validated(model_of(declaration), given)
    options = {name: value for name, value in vars(model).items() if value is not None or name in given}
    return cast(Options, options)


def validated(model: type[Model], given: Mapping[str, object]) -> Model:
    """Build a pydantic model, or raise `InvalidRequest`."""
    from pydantic import ValidationError

    try:
        return model(**given)
    except ValidationError as error:
        raise InvalidRequest(explain(error.errors())) from None


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """Turn pydantic's findings into sentences that name each option."""
    sentences = []
    for error in errors:
        place = ".".join(str(part)[:80] for part in error["loc"])
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] == "extra_forbidden":
            message = "there is no such option here; check its spelling, and whether it belongs in the body"
        sentences.append(f"{place}: {message}" if place else message)
    return "; ".join(sentences[:10]).encode(errors="backslashreplace").decode() + "."
