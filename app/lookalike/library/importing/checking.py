"""The first step of an import: locate each row's picture, and fail the bad and the repeated rows."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from lookalike.library.importing.matching import Entry
from lookalike.library.importing.sources import Locator
from lookalike.library.importing.tally import Tally
from lookalike.lists.reading import BadRow, Row
from lookalike.search.store import Store
from lookalike_indexer.catalog import imports
from lookalike_indexer.catalog.imports import ListIndex
from lookalike_indexer.spool import BATCH, Spool
from lookalike_types.errors import InvalidRequest, LookalikeError
from lookalike_types.options import ImageChanges, ImportOptions
from lookalike_types.reports import FailedRow
from lookalike_types.validation import checked

SAME_ID = "Line {} has the same id. If a product has several rows, name another --id-column, or none."
SAME_PICTURE = "Line {} has the same picture. Rows that share a picture need ids: see --id-column."


@dataclass
class RowChecker:
    """Turns a list's rows into entries. It fills `list_index`, and counts failed rows in `tally`."""

    store: Store
    collection_id: int
    options: ImportOptions
    locator: Locator
    list_index: ListIndex
    tally: Tally

    def entries(self, rows: Iterator[Row | BadRow]) -> Spool[Entry]:
        """The rows that pass, in order. Rows may share a picture if they have ids."""
        entries = Spool(Entry, self.store.folder)
        while batch := list(islice(rows, BATCH)):
            self.tally.rows += len(batch)
            located = [entry for row in batch if (entry := self._located(row))]
            same_id = self.list_index.add_ids(
                [(entry.external_id, entry.line, entry.source) for entry in located if entry.external_id]
            )
            located = [entry for entry in located if not self._fail_if_repeat(entry, same_id, SAME_ID)]
            same_source = self.list_index.add_sources([(entry.source, entry.line) for entry in located])
            for entry in located:
                if entry.line not in same_source:
                    entries.append(entry)
                elif (
                    entry.external_id
                    or entry.own_id
                    or not self._fail_if_repeat(entry, same_source, SAME_PICTURE)
                ):
                    entries.append(entry._replace(is_first=False))
            self.tally.progress("checking", self.tally.rows, None)
        return entries

    def _located(self, row: Row | BadRow) -> Entry | None:
        """Find where a row's picture is. A bad row is counted as failed, and gives None."""
        if isinstance(row, BadRow):
            self.tally.report.fail(FailedRow(row.line, "", row.reason))
            self._keep_images_named(row.texts)
            return None
        try:
            if row.external_id is None and self.options.get("id_column"):
                raise InvalidRequest(f"Its {self.options['id_column']} is empty.")
            if row.external_id and not (row.external_id.isprintable() and len(row.external_id) < 100):
                checked(ImageChanges, {"external_id": row.external_id})
            return Entry(*row, *self.locator.locate(row.image))
        except LookalikeError as error:
            self.tally.fail(row, str(error))
            self._keep_images_named([row.image, row.external_id or ""])
            return None

    def _fail_if_repeat(self, entry: Entry, first_lines: dict[int, int], reason: str) -> bool:
        if entry.line in first_lines:
            self.tally.fail(entry, reason.format(first_lines[entry.line]))
            self._keep_images_named([entry.image])
        return entry.line in first_lines

    def _keep_images_named(self, texts: Sequence[str]) -> None:
        """Keep --sync from removing the image of a bad row, whichever of its texts names it."""
        if not self.options["sync"]:
            return
        texts = [text for text in texts if text and text.isprintable()][:BATCH]
        sources = []
        for text in texts:
            with suppress(LookalikeError):
                sources.append(self.locator.locate(text).source)
        with self.store.database.read() as db:
            found = imports.with_external_ids(db, self.collection_id, texts)
            self.tally.keep(*found, *imports.with_sources(db, self.collection_id, sources))
