"""The schema as the code sees it. Only the migrations create or change it.

PostgreSQL's own options are left out here, since naming one imports its whole dialect.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    func,
    text,
)

# The newest migration. A database already there opens without loading Alembic.
SCHEMA_VERSION = "0014"

schema = MetaData()

Id = BigInteger().with_variant(Integer, "sqlite")  # SQLite numbers only an INTEGER key by itself


def _owner(name: str, table: str, primary_key: bool = False) -> Column[int]:
    return Column(
        name, Id, ForeignKey(f"{table}.id", ondelete="CASCADE"), primary_key=primary_key, nullable=False
    )


collections = Table(
    "collections",
    schema,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    # Random, and new after a restore, so that nothing in memory outlives the history it came from.
    Column("epoch", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("default_method", Text),
    Column("clusters", Integer),
    Column("methods", JSON, nullable=False),  # the optional ones that are switched on
    Column("described", JSON, nullable=False),  # descriptor -> a revision at which no image lacked it
    sqlite_autoincrement=True,
)

folders = Table(
    "folders",
    schema,
    Column("id", Id, primary_key=True),
    _owner("collection_id", "collections"),
    Column("path", LargeBinary, nullable=False),
    Column("labels", Text, nullable=False),
    Column("excludes", JSON, nullable=False),
    Column("last_image_id", BigInteger, nullable=False, default=0),
    Column("paired_at", BigInteger, nullable=False, default=0),
    Index("folders_by_path", "collection_id", "path", unique=True),
    sqlite_autoincrement=True,
)

# Each directory as last walked, which tells a drive that is away from a folder that was emptied.
directories = Table(
    "directories",
    schema,
    _owner("folder_id", "folders", primary_key=True),
    Column("path", LargeBinary, primary_key=True),
    Column("identity", Text, nullable=False),
    Column("is_mount", Boolean, nullable=False),
)

# The exclusions of folders that are no longer indexed. They apply again when the folder is.
former_exclusions = Table(
    "former_exclusions",
    schema,
    Column("path", LargeBinary, primary_key=True),
    Column("excludes", JSON, nullable=False),
)

# What follows from a file's bytes alone, shared by every image with those bytes.
contents = Table(
    "contents",
    schema,
    Column("id", Id, primary_key=True),
    Column("hash", LargeBinary, nullable=False, unique=True),
    Column("size", BigInteger, nullable=False),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("media_type", Text, nullable=False),
    Column("taken_at", DateTime),
    Column("facts", JSON(none_as_null=True)),  # those inside the file
    Column("decoding_version", Integer, nullable=False),  # at which its facts and vectors were computed
    Index("contents_by_size", "size"),
    Index("contents_by_version", "decoding_version"),
    sqlite_autoincrement=True,
)

blobs = Table(
    "blobs",
    schema,
    _owner("content_id", "contents", primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

vectors = Table(
    "vectors",
    schema,
    _owner("content_id", "contents", primary_key=True),
    Column("descriptor", Text, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("data", LargeBinary, nullable=False),
    sqlite_with_rowid=False,
)

# An upload has no folder. A destroyed image stays as a row with no content, which tells every
# process that catches up by revision to drop it.
images = Table(
    "images",
    schema,
    Column("id", Id, primary_key=True),
    _owner("collection_id", "collections"),
    Column("revision", BigInteger, nullable=False),
    Column("content_id", Id, ForeignKey("contents.id")),
    Column("folder_id", Id, ForeignKey("folders.id")),
    Column("path", LargeBinary),
    Column("size", BigInteger),
    Column("mtime_ns", BigInteger),
    Column("missing", Boolean, nullable=False, default=False),
    # Apart from `missing`, since a forgotten file is still followed through moves and edits.
    Column("forgotten", Boolean, nullable=False, default=False),
    Column("excluded", Boolean, nullable=False, default=False),  # missing, and not even listed as such
    Column("folder_label", Text),
    Column("user_label", Text),
    Column("external_id", Text),
    Column("metadata", JSON(none_as_null=True)),
    Column("sidecars", LargeBinary),  # their names, sizes and times, when `sidecar_facts` were read
    Column("sidecar_facts", JSON(none_as_null=True)),
    Column("twin_id", Id),  # the JPEG of this RAW file, or the other way round
    # Derived, by facts.py. Text is folded in Python, since the databases fold only ASCII alike.
    Column("taken_at", DateTime),
    Column("keywords", JSON(none_as_null=True)),
    Column("rating", Integer),
    Column("camera", Text),
    Column("width", Integer),
    Column("height", Integer),
    Column("megapixels", Double),
    Column("orientation", Text),
    *(Column(f"folded_{name}", Text) for name in ("name", "path", "keywords", "camera")),
    Index("images_with_twins", "collection_id", sqlite_where=text("twin_id IS NOT NULL")),
    Index("images_by_id", "collection_id", "id"),
    Index("images_by_revision", "collection_id", "revision"),
    Index("images_by_external_id", "collection_id", "external_id", unique=True),
    # With all that a walk is compared with, so that a run that finds no change reads no row.
    Index("images_by_path", "folder_id", "path", "size", "mtime_ns", "sidecars", "missing", "forgotten"),
    Index("images_by_content", "content_id"),
    sqlite_autoincrement=True,
)

# Each image's metadata again, one row a value, so that filters are indexed and portable.
attributes = Table(
    "attributes",
    schema,
    _owner("image_id", "images", primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", Text, primary_key=True),
    Column("number", Double),
    Column("long_text", Text),  # the whole of a text that `value` has to cut short
    Index("attributes_by_value", "key", "value", "number"),
    sqlite_with_rowid=False,
)

# The images that rows of imported lists stand for.
imports = Table(
    "imports",
    schema,
    _owner("image_id", "images", primary_key=True),
    Column("source", LargeBinary, nullable=False),  # the picture's address or absolute path
    Column("file_state", Text, nullable=False),  # a file's size and time when it was read
    Column("fields", JSON, nullable=False),  # those that the row set: "label", "external_id" and ".KEY"
    # The label and metadata from before any import. Null if an import made the image.
    Column("original", JSON(none_as_null=True)),
    Index("imports_by_source", "source"),  # a hash in PostgreSQL, whose B-trees limit a value's length
)

failures = Table(
    "failures",
    schema,
    _owner("folder_id", "folders", primary_key=True),
    Column("path", LargeBinary, primary_key=True),
    Column("size", BigInteger, nullable=False),
    Column("mtime_ns", BigInteger, nullable=False),
    Column("reason", Text, nullable=False),
    Column("lasting", Boolean, nullable=False),  # false where the next run may do better unaided
)

fits = Table(
    "fits",
    schema,
    _owner("collection_id", "collections", primary_key=True),
    Column("name", Text, primary_key=True),
    Column("token", Text, nullable=False),  # random; also names the cache file made with this fit
    Column("revision", BigInteger, nullable=False),
    Column("images", BigInteger, nullable=False),
    Column("clusters", Integer, nullable=False),
    Column("arrays", LargeBinary, nullable=False),
)

jobs = Table(
    "jobs",
    schema,
    Column("id", Id, primary_key=True),
    # Null for a dry run into a collection that is not there yet, which `options` names.
    Column("collection_id", Id, ForeignKey("collections.id", ondelete="CASCADE")),
    Column("folder", LargeBinary),
    Column("options", JSON, nullable=False),
    Column("state", Text, nullable=False),
    Column("runner", Text),
    Column("heartbeat", Double, nullable=False),
    Column("progress", JSON, nullable=False),
    Column("error", Text),
    Column("kind", Text, nullable=False, server_default="index"),
    sqlite_autoincrement=True,
)

# An uploaded file that a job reads, until the job ends. Apart from `jobs`, whose rows are often rewritten.
job_files = Table(
    "job_files",
    schema,
    _owner("job_id", "jobs", primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

api_keys = Table(
    "api_keys",
    schema,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("collection", Text),  # by name, since a key may be made before its collection and outlive it
    Column("created", Double, nullable=False),
    Column("hash", LargeBinary, nullable=False, unique=True),
    Column("signing_secret", LargeBinary, nullable=False),  # for thumbnail addresses
    sqlite_autoincrement=True,
)

sessions = Table(
    "sessions",
    schema,
    Column("hash", LargeBinary, primary_key=True),  # of the cookie
    # The cookie signed with the key that it was traded for, so that changing that key ends the session.
    Column("key_proof", LargeBinary, nullable=False),
    Column("key_id", Id, ForeignKey("api_keys.id", ondelete="CASCADE")),  # null for a key in the settings
    Column("expires", Double, nullable=False),
)

# What the search for duplicates has read of a content. Like the next two tables, it can be made again.
inspections = Table(
    "inspections",
    schema,
    _owner("content_id", "contents", primary_key=True),
    Column("version", Integer, nullable=False),
    Column("encoding", JSON(none_as_null=True)),  # null where only equal bytes can be duplicates
    Column("sketch", LargeBinary),  # a fine one, for a picture among many like it
)

verdicts = Table(
    "verdicts",
    schema,
    _owner("first_id", "contents", primary_key=True),  # the lower id
    _owner("second_id", "contents", primary_key=True),
    Column("version", Integer, nullable=False),
    Column("error", Double),  # null for different pictures
    Column("better", Integer, nullable=False),
    Column("reason", Text),
    Index("verdicts_by_second", "second_id"),
)

duplicate_searches = Table(
    "duplicate_searches",
    schema,
    _owner("collection_id", "collections", primary_key=True),
    Column("key", Text, primary_key=True),  # a digest of the search's options
    Column("stored", Double, nullable=False),
    Column("result", LargeBinary, nullable=False),
)

# The contents under one token are not duplicates. By hash, so that it outlasts moves and new indexing.
dismissals = Table(
    "dismissals",
    schema,
    _owner("collection_id", "collections", primary_key=True),
    Column("token", Text, primary_key=True),
    Column("hash", LargeBinary, primary_key=True),
    Column("files", Integer, nullable=False),
)

# With no foreign keys: a file must be able to go back whatever has become of its image or its collection.
moves = Table(
    "moves",
    schema,
    Column("id", Id, primary_key=True),
    Column("collection_id", Id, nullable=False),
    Column("image_id", Id, nullable=False),
    Column("source", LargeBinary, nullable=False),
    Column("held", LargeBinary, nullable=False),
    Column("hash", LargeBinary, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("mtime_ns", BigInteger, nullable=False),
    Column("mode", Integer, nullable=False),
    Column("image", JSON(none_as_null=True)),
    Column("finished", Boolean, nullable=False),
    sqlite_autoincrement=True,
)

PRESENT = ~images.c.missing & ~images.c.forgotten
LABEL = func.coalesce(images.c.user_label, images.c.folder_label)

# For filters. Each is shaped so that SQLite never takes it for a plain walk through a collection.
Index("images_by_label", LABEL, images.c.collection_id)
for _name in ("taken_at", "rating", "folded_name", "width", "height", "megapixels", "orientation"):
    # The rows of a span of dates can lie anywhere, so that index also has all that a listing asks about.
    _included = ("missing", "forgotten", "twin_id") if _name == "taken_at" else ()
    _columns = (images.c[name] for name in ("collection_id", _name, *_included))
    Index(f"images_by_{_name}", *_columns, sqlite_where=images.c[_name].is_not(None))
