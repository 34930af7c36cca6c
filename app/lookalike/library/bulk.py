"""Edit or forget every image that a filter passes, in one transaction."""

from collections.abc import Callable, Collection
from typing import Any

from sqlalchemy import Connection

from lookalike.search.store import Store
from lookalike_indexer.catalog import contents, images
from lookalike_indexer.catalog.attributes import flatten, same
from lookalike_indexer.catalog.database import chunks
from lookalike_indexer.catalog.images import Image
from lookalike_types.errors import InvalidRequest
from lookalike_types.options import BulkEdit, Selection
from lookalike_types.replies import Affected


def update(store: Store, edit: BulkEdit) -> Affected:
    patch = edit.get("metadata")
    if "label" not in edit and not patch:
        raise InvalidRequest("There is nothing to change. Give a `label`, or `metadata` to merge in.")

    def change(db: Connection, part: list[Image]) -> None:
        collection_id = part[0].collection_id
        if "label" in edit:
            chosen = images.among([image.id for image in part])
            images.mark_changed(db, collection_id, chosen, user_label=edit["label"])
        if patch:
            changes = {}
            for image in part:
                if not same(merged := _merged(image.metadata, patch), image.metadata or {}):
                    store.settings.check_metadata(merged)
                    changes[image.id] = {"metadata": merged}
            images.change_many(db, collection_id, changes)

    return _apply(store, edit, change, new_keys={key for key, _ in flatten(patch)})


def forget(store: Store, selection: Selection) -> Affected:
    unused: list[bytes] = []

    def drop(db: Connection, part: list[Image]) -> None:
        unused.extend(forget_images(db, part))

    affected = _apply(store, selection, drop)
    if affected.count and not selection["dry_run"]:
        store.pictures.erase(unused)
    return affected


def forget_images(db: Connection, chosen: list[Image]) -> list[bytes]:
    """Forget files and destroy uploads, all of one collection. Returns the hashes that are now unused."""
    collection_id = chosen[0].collection_id
    if files := [image.id for image in chosen if image.folder is not None]:
        images.mark_changed(db, collection_id, images.among(files), forgotten=True, external_id=None)
    if not (uploads := [image for image in chosen if image.folder is None]):
        return []
    images.destroy(db, collection_id, images.among([image.id for image in uploads]))
    return list(contents.drop_unused(db, [image.content_id for image in uploads]))


def _apply(
    store: Store,
    selection: Selection,
    change: Callable[[Connection, list[Image]], None],
    new_keys: Collection[str] = (),
) -> Affected:
    """Call `change` on the selected images, some hundreds at a time."""
    collection = store.collection(selection["collection"])
    spec = selection.get("filter")
    if (chosen := store.filter(collection, spec)) is None:
        raise InvalidRequest('This needs a `filter`. For every image, give {"id": {"exists": true}}.')
    warnings = store.unknown_keys(collection, spec, apart_from=new_keys)
    with store.database.read() if selection["dry_run"] else store.database.write() as db:
        ids = sorted(images.ids(db, collection.id, images.IN_STATE["present"], chosen.condition).tolist())
        if not selection["dry_run"]:
            if ids and warnings:  # with `ne`, a misspelt key passes every image
                raise InvalidRequest(" ".join([*warnings, "Nothing was changed: correct the filter."]))
            for part in chunks(ids):
                change(db, list(images.by_id(db, part).values()))
    return Affected(count=len(ids), warnings=warnings)


def _merged(old: Any, patch: dict[str, Any]) -> dict[str, Any]:
    """Apply a JSON merge patch (RFC 7396)."""
    merged = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merged(merged.get(key), value) if isinstance(value, dict) else value
    return merged
