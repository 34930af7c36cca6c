"""`lookalike key` and `lookalike keys`."""

from typing import Annotated

import typer

from lookalike.cli.options import AsJson, Data, opened
from lookalike.cli.output import complain, print_json, print_table, say
from lookalike_types.options import Role

keys = typer.Typer(help="Add, list or remove keys for apps.", no_args_is_help=True, rich_markup_mode=None)

Name = Annotated[str, typer.Argument(help="Your name for the key, such as storefront.")]


def key(data: Data = None) -> None:
    """Show the server's main key."""
    from lookalike.main_key import key_to_show
    from lookalike.settings import load_settings

    say(key_to_show(load_settings(data)))


@keys.command()
def add(
    name: Name,
    role: Annotated[
        Role, typer.Option(help="search only asks; read also lists and downloads; write changes.")
    ],
    collection: Annotated[str | None, typer.Option(help="The one collection that it is for.")] = None,
    data: Data = None,
    json_output: AsJson = False,
) -> None:
    """Make a key, and show it this once."""
    with opened(data) as library:
        secret = library.keys.add(name, role=role, collection=collection)
    if json_output:
        print_json({"name": name, "role": role, "collection": collection, "key": secret})
    else:
        say(secret)
    complain(
        "The key cannot be shown again. The server now needs a key on loopback too: see `lookalike key`."
    )


@keys.command("list")
def list_keys(data: Data = None, json_output: AsJson = False) -> None:
    """Show each key's name, role and collection."""
    with opened(data) as library:
        found = library.keys.list()
    if json_output:
        print_json({"keys": found})
    else:
        rows = [(info.name, info.role, info.collection or "(all)", info.created_at) for info in found]
        print_table(("name", "role", "collection", "created"), rows)


@keys.command()
def remove(name: Name, data: Data = None) -> None:
    """Remove a key at once, on every server of the index."""
    with opened(data) as library:
        library.keys.remove(name)
    say(f"Removed the key {name}.")
