"""Command-line options: those that commands share, and those derived from the library's declarations."""

import gc
import inspect
import json
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, get_args, get_origin

import typer

from lookalike_types.validation import Field, bare_type, fields_of

if TYPE_CHECKING:
    from lookalike.library import Library

Command = Callable[..., None]

Data = Annotated[
    Path | None,
    typer.Option(help="The folder that holds the index. Default: LOOKALIKE_DATA, or your data folder."),
]
Collection = Annotated[str, typer.Option(help="The collection to use.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Labels = Annotated[
    str | None,
    typer.Option(help="How pictures get labels: folders (their own sub-folder; the default), wang or none."),
]
Workers = Annotated[int | None, typer.Option(min=1, help="Cores to use. Default: all.")]
Method = Annotated[str | None, typer.Option(help="Such as fusion, two-phase or copy. `status` lists them.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask first.")]


def opened(data: Path | None, **settings: Any) -> "Library":
    # Importing makes many objects that last, and searching them for cycles is a tenth of a command's time.
    gc.disable()
    from lookalike.library import Library

    gc.freeze()
    gc.enable()
    return Library(data, **settings)


def set_only(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _from_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it must be JSON ({error})") from None


def _from_crop(text: str) -> Any:
    if text.startswith("{"):
        return _from_json(text)
    if text.count(",") != 3:
        raise ValueError("give four fractions, such as 0.1,0.2,0.5,0.5")
    return dict(zip(("x", "y", "width", "height"), text.split(","), strict=True))


def _from_colors(texts: list[str]) -> Any:
    return [dict(zip(("hex", "weight"), text.split(":", 1), strict=False)) for text in texts]


class Spelling(NamedTuple):
    """How an option is written on the command line."""

    flag: str
    metavar: str | None = None
    parse: Callable[[Any], Any] = lambda value: value


# The options that are not simply `--name VALUE`, or `--name JSON` for an object.
SPELLINGS = {
    "colors": Spelling("--color", "HEX[:WEIGHT]", _from_colors),
    "crop": Spelling("--crop", "X,Y,WIDTH,HEIGHT", _from_crop),
    "excludes": Spelling("--exclude", "GLOB", lambda patterns: list(filter(None, patterns))),
    "images": Spelling("--images", "FOLDER"),
    "number_columns": Spelling("--number-column", "NAME"),
    "skip_columns": Spelling("--skip-column", "NAME"),
    "text_columns": Spelling("--text-column", "NAME"),
    "vectors": Spelling("--vectors", "METHOD"),
    "with_methods": Spelling("--with", "METHOD"),
    "without_methods": Spelling("--without", "METHOD"),
}


def with_options(declaration: type, only: Sequence[str] = ()) -> Callable[[Command], Command]:
    """Give a command a flag for each option of a `TypedDict`, or for `only` those.

    The command's `**options` receives those that the user gave. A parameter of its own overrides a flag.
    """

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        fields = {
            name: field
            for name, field in fields_of(declaration).items()
            if name in (only or [name]) and name not in (parameter.name for parameter in own)
        }
        spellings = {name: _spelling(name, field) for name, field in fields.items()}

        @wraps(command)
        def run(**values: Any) -> None:
            for name, spelling in spellings.items():
                if (value := values.pop(name)) is not None:
                    try:
                        values[name] = spelling.parse(value)
                    except ValueError as error:
                        raise typer.BadParameter(str(error), param_hint=spelling.flag) from None
            command(**values)

        parameters = [*own, *(_parameter(name, fields[name], spellings[name]) for name in fields)]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _spelling(name: str, field: Field) -> Spelling:
    flag = "--" + name.replace("_", "-")
    if name in SPELLINGS:
        return SPELLINGS[name]
    if get_origin(field.type) is Literal:
        return Spelling(flag, "|".join(get_args(field.type)))
    if field.is_structured and get_origin(field.type) is not list:
        return Spelling(flag, "JSON", _from_json)
    return Spelling(flag)


def _parameter(name: str, field: Field, spelling: Spelling) -> inspect.Parameter:
    """The parameter that typer makes the flag from. A list is a flag that can be repeated."""
    is_list = get_origin(field.type) is list
    item = bare_type(get_args(field.type)[0]) if is_list else field.type
    kind: Any = item if item in (bool, int, float) else str
    described = f"{field.help} Default: {field.default}." if field.default else field.help
    option = typer.Option(spelling.flag, help=described, metavar=spelling.metavar)
    annotation = Annotated[(list[kind] if is_list else kind) | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
