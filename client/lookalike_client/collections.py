"""`client.collections`: what each collection holds, its settings, and what it failed to read."""

from typing import Unpack
from urllib.parse import quote

from lookalike_client.connection import Connection, given
from lookalike_types.options import DEFAULT_COLLECTION, CollectionChanges, InCollection
from lookalike_types.replies import Changes, CollectionInfo, FailurePage, MethodInfo


class Collections:
    def __init__(self, server: Connection) -> None:
        self._server = server

    def methods(self, name: str | None = None) -> list[MethodInfo]:
        """Every search method, and whether the collection is indexed for it."""
        found = self._server.send("GET", "/methods", query={"collection": name}).json()["methods"]
        return list(map(MethodInfo.model_validate, found))

    def names(self) -> list[str]:
        return [info.name for info in self.list()]

    def list(self) -> list[CollectionInfo]:
        found = self._server.send("GET", "/collections").json()["collections"]
        return list(map(CollectionInfo.model_validate, found))

    def get(self, name: str | None = None) -> CollectionInfo:
        return self._server.ask(CollectionInfo, "GET", self._path(name))

    def update(self, name: str | None = None, **changes: Unpack[CollectionChanges]) -> CollectionInfo:
        """Change a collection's settings."""
        return self._server.ask(
            CollectionInfo, "PATCH", self._path(name), json=given(CollectionChanges, changes)
        )

    def rename(self, name: str, new_name: str) -> CollectionInfo:
        """Give a collection another name. Its images keep their ids, and its jobs and keys follow it."""
        return self._server.ask(CollectionInfo, "POST", f"{self._path(name)}/rename", json={"name": new_name})

    def version(self, name: str | None = None) -> str:
        """A short text that differs whenever `list` or the collection's images would."""
        return self._server.ask(Changes, "GET", "/changes", query={"collection": name}).version

    def delete(self, name: str) -> None:
        """Delete a collection with its uploads, labels and metadata. Files in its folders are left alone."""
        self._server.send("DELETE", self._path(name or ""))

    def purge(self, name: str | None = None, *, include_empty: bool = False) -> int:
        """Drop the missing images, with their labels and metadata; give their number."""
        response = self._server.send(
            "POST", f"{self._path(name)}/purge", query={"include_empty": include_empty}
        )
        return int(response.json()["purged"])

    def failures(self, name: str | None = None, limit: int = 100, offset: int = 0) -> FailurePage:
        """One page of the files that could not be indexed, with the reasons."""
        query = {"collection": name, "limit": limit, "offset": offset}
        return self._server.ask(FailurePage, "GET", "/failures", query=query)

    def _path(self, name: str | None) -> str:
        if name is None:
            name = self._server.send("GET", "/session").json()["collection"] or DEFAULT_COLLECTION
        given(InCollection, {"collection": name})  # a name such as `..` would lead to another route
        return f"/collections/{quote(name, safe='')}"
