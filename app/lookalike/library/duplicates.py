"""Groups of copies in a collection. They are only reported; no file is touched."""

import threading
from collections.abc import Iterable

from lookalike.search import copies
from lookalike.search.scope import CollectionScope
from lookalike.search.store import Store, image_reply
from lookalike.stages import Stages
from lookalike_indexer.catalog import images
from lookalike_indexer.catalog.collections import Collection
from lookalike_indexer.catalog.images import Image
from lookalike_types.errors import Busy
from lookalike_types.options import Page
from lookalike_types.replies import DuplicateGroup, Duplicates, ImageInfo

WAIT_SECONDS = 2


class DuplicateFinder:
    """Keeps the last answer, so that turning its pages and forgetting copies need no new search."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._found_at = "", 0
        self._groups: list[list[Image]] = []

    def page(self, page: Page) -> Duplicates:
        if not self._lock.acquire(timeout=WAIT_SECONDS):  # waiting would hold a thread that searches need
            raise Busy("Duplicates are being looked for at this moment. Ask again shortly.")
        try:
            groups = self._current(self._store.collection(page["collection"]))
        finally:
            self._lock.release()
        end = page["offset"] + page["limit"]
        return Duplicates(
            groups=[
                DuplicateGroup(
                    images=[image_reply(ImageInfo, image) for image in group],
                    identical=len({image.hash for image in group}) == 1,
                    reclaimable_bytes=_reclaimable(group),
                )
                for group in groups[page["offset"] : end]
            ],
            total=len(groups),
            reclaimable_bytes=sum(map(_reclaimable, groups)),
            next_offset=end if end < len(groups) else None,
        )

    def _current(self, collection: Collection) -> list[list[Image]]:
        epoch, revision = self._found_at
        if (epoch, revision) != (collection.epoch, collection.revision):
            with self._store.database.read() as db:
                arrived = images.count(
                    db, collection.id, images.changed_since(revision), images.IN_STATE["present"]
                )
            known = [{image.id for image in group} for group in self._groups]
            self._groups = self._ordered(
                known if epoch == collection.epoch and not arrived else self._find(collection)
            )
            self._found_at = collection.epoch, collection.revision
        return self._groups

    def _find(self, collection: Collection) -> list[set[int]]:
        alike = copies.find_groups(CollectionScope(self._store, collection, Stages()))
        with self._store.database.read() as db:
            return _joined([*alike, *images.sharing_content(db, collection.id)])

    def _ordered(self, joined: list[set[int]]) -> list[list[Image]]:
        with self._store.database.read() as db:
            rows = images.by_id(db, [image_id for group in joined for image_id in group])
        present = {image.id: image for image in rows.values() if image.state == "present"}
        groups = [
            sorted((present[image_id] for image_id in group & present.keys()), key=_worth) for group in joined
        ]
        return sorted(
            (group for group in groups if len(group) > 1),
            key=lambda group: (-_reclaimable(group), group[0].id),
        )


def _joined(groups: Iterable[list[int]]) -> list[set[int]]:
    """Groups that share an image become one."""
    group_of: dict[int, set[int]] = {}
    for group in groups:
        whole = set(group).union(*{id(known): known for known in map(group_of.get, group) if known}.values())
        group_of |= dict.fromkeys(whole, whole)
    return list({id(group): group for group in group_of.values()}.values())


def _worth(image: Image) -> tuple[int, bool, int, int]:
    """Most pixels first; then one that kept its camera's date, the larger file, the older image."""
    return -image.width * image.height, image.taken_at is None, -image.size, image.id


def _reclaimable(group: list[Image]) -> int:
    return sum(image.size for image in group[1:])
