"""What is excluded stays out: of results, listings and downloads, on any system and whatever follows."""

import errno
import ntpath
import os
import random
import unicodedata
from types import SimpleNamespace

import pytest

from lookalike_indexer import paths
from lookalike_indexer.sync import exclusions
from lookalike_indexer.sync.exclusions import Exclusions
from lookalike_types.errors import Conflict, Forbidden
from tests.pictures import write
from tests.test_indexing import counts, ids


def listed(library, **options):
    states = ("present", "missing", "forgotten")
    return [path for state in states for path in ids(library, state=state, **options)]


@pytest.mark.parametrize("pattern", ["secret", "a/secret", "a*/sec*", "*/secret/*", "{}/a/secret", "a"])
@pytest.mark.parametrize("named", [True, False])
def test_an_exclusion_reaches_a_sub_folder_with_its_own_label_rule(sqlite_library, photos, pattern, named):
    library = sqlite_library
    library.index(write(photos, {"a/secret/private.jpg": 70}))
    library.index(photos / "a", labels="none")
    library.index([photos] if named else [], excludes=[pattern.format(photos)])
    library.index()
    assert len(listed(library)) == (8 if pattern == "a" else 12)
    assert not [path for path in listed(library) if "private" in path]
    library.index(photos, excludes=[])
    assert len(ids(library)) == 13 and max(ids(library).values()) == 13


@pytest.mark.parametrize(
    ("typed", "left"),
    [
        ("**/Private", ["top.jpg"]),
        ("**/Private/**", ["top.jpg"]),
        ("*/Private/*", ["top.jpg"]),
        ("a/**/Private", ["top.jpg", "Private/0.jpg"]),
        ("**/a/**/Private", ["top.jpg", "Private/0.jpg"]),
        ("*/*", ["top.jpg"]),
    ],
)
def test_a_pattern_for_any_depth_also_matches_with_no_folder_between(typed, left):
    files = ["top.jpg", "Private/0.jpg", "a/Private/0.jpg", "a/b/Private/0.jpg"]
    stored = [exclusions.as_stored(typed, b"/r")]
    assert [path for path in files if Exclusions(patterns=stored).allows(path.encode())] == left
    assert not Exclusions(patterns=exclusions.rebased(b"/r/a", b"/r", stored)).allows(b"Private/0.jpg")


def test_an_exclusion_given_with_a_new_label_rule_hides_what_the_outer_folder_had(library, photos):
    library.index(photos)
    assert library.index(photos / "a", labels="none", excludes=["0.jpg"]).removed == 1
    assert len(listed(library)) == 11


def test_patterns_rewritten_for_another_folder_exclude_the_same_files():
    chance = random.Random(0)
    for _ in range(2000):
        pattern = "".join(chance.choices(["a", "b", "/", "/", "*", "?", "[ab]"], k=chance.randint(1, 6)))
        way, rest = (
            "/".join(chance.choices(["a", "b", "ab"], k=chance.randint(1, 2))).encode() for _ in "12"
        )
        inner, outer = b"/r/" + way, Exclusions(patterns=[pattern])
        if outer.allows(way) and "//" not in pattern:
            below = Exclusions(patterns=exclusions.rebased(inner, b"/r", [pattern]))
            assert below.allows(rest) == outer.allows(way + b"/" + rest), (pattern, way, rest)
        if not outer.allows(rest):
            assert not Exclusions(patterns=exclusions.rebased(b"/r", inner, [pattern])).allows(
                way + b"/" + rest
            )


@pytest.mark.parametrize("drop", ["collection", "folder"])
def test_exclusions_outlive_their_collection_and_folder(library, photos, drop):
    library.settings.allowed_folders = [str(photos)]
    library.index(photos, excludes=["/b"])
    library.collections.delete("default") if drop == "collection" else library.folders.forget(photos)
    with pytest.raises(Forbidden):
        library.jobs.submit_if_allowed(str(photos / "b"))
    assert library.index(photos, collection="again").added == 8
    assert library.index(photos, collection="again", excludes=[]).added == 4
    library.collections.delete("again")
    assert library.index(photos).added == 12


@pytest.mark.parametrize(("on_disk", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
@pytest.mark.parametrize("pattern", ["Café", "CAFÉ", "Caf?", "/x/Café", "{}/x/Café"])
def test_an_exclusion_matches_in_any_composition_and_letter_case(
    sqlite_library, photos, on_disk, typed, pattern
):
    write(photos, {unicodedata.normalize(on_disk, "x/Café/private.jpg"): 70})
    pattern = unicodedata.normalize(typed, pattern).format(photos)
    assert sqlite_library.index(photos, excludes=[pattern]).added == 12


def test_an_excluded_image_is_in_no_reply_even_if_the_run_is_cut_short(library, api, photos):
    def stop(_):
        raise KeyboardInterrupt

    library.index(photos)
    library.images.update(1, label="mine")
    library.images.forget(2)
    (photos / "a/2.jpg").unlink()
    library.index()
    tag = {"If-None-Match": api.get("/images/1/thumbnail").headers["ETag"]}
    with pytest.raises(KeyboardInterrupt):
        library.index(excludes=["a"], on_progress=stop)
    for route in ("", "/thumbnail", "/file", "/features", "/palette"):
        assert api.get(f"/images/1{route}", headers=tag).status_code == 404
    status = library.status()
    assert (len(listed(library)), status.missing, status.forgotten) == (8, 0, 0)
    library.index(excludes=[])
    status = library.status()
    assert (library.images.get(1).label, status.missing, status.forgotten) == ("mine", 1, 1)


def test_a_missing_image_does_not_answer_304(library, api, photos):
    library.index(photos)
    tag = {"If-None-Match": api.get("/images/1/thumbnail").headers["ETag"]}
    (photos / "a/0.jpg").unlink()
    library.index()
    assert {api.get(f"/images/1/{route}", headers=tag).status_code for route in ("thumbnail", "file")} == {
        404
    }


def test_a_run_under_way_adds_nothing_that_is_excluded_meanwhile(library, photos):
    def exclude(progress):
        if progress.stage == "describing" and not library.status().images:
            library.index(excludes=["a"])

    with pytest.raises(Conflict, match="during this run"):
        library.index(photos, on_progress=exclude)
    assert len(listed(library)) == 8


def test_other_programs_previews_are_passed_over_and_those_indexed_go(library, tmp_path, monkeypatch):
    originals = [
        "P.photoslibrary/originals/A",
        "I.photolibrary/Masters/2010",
        "C.cocatalog/Originals",
        "CaptureOne",
    ]
    originals += ["L.lrlibrary/1f/originals", "resources/derivatives", "Cache"]
    caches = [
        "P.photoslibrary/resources/derivatives/A",
        "I.photolibrary/Thumbnails",
        "C.cocatalog/Cache/Previews",
    ]
    caches += ["CaptureOne/Cache/Proxies", "L Smart Previews.lrdata/0", "L.lrlibrary/1f/proxies"]
    folder = write(
        tmp_path / "photos", {f"{place}/x.jpg": seed for seed, place in enumerate(originals + caches)}
    )
    with monkeypatch.context() as patch:
        patch.setattr(exclusions, "CACHES", SimpleNamespace(search=lambda _: None))
        library.index(folder)
    assert library.index().removed == len(caches)
    assert sorted(listed(library)) == sorted(f"{place}/x.jpg" for place in originals)
    library.index(folder / "P.photoslibrary", collection="library")
    assert listed(library, collection="library") == ["originals/A/x.jpg"]


@pytest.mark.parametrize(
    ("name", "code"), [("P.photoslibrary", errno.EACCES), ("Photo Booth Library", errno.EPERM)]
)
def test_a_library_that_macos_guards_is_a_note_and_no_error(sqlite_library, photos, monkeypatch, name, code):
    scandir = os.scandir

    def guarding(path):
        if os.fsdecode(path).endswith(name):
            raise PermissionError(code, os.strerror(code))
        return scandir(path)

    sqlite_library.index(write(photos, {f"{name}/originals/x.jpg": 70}))
    monkeypatch.setattr(os, "scandir", guarding)
    report = sqlite_library.index()
    assert (counts(report), report.folder_errors) == ({"unchanged": 12}, [])
    assert "Full Disk Access" in report.notes[0] and sqlite_library.status().images == 13


def test_a_disk_that_ignores_letter_case_has_each_folder_once(sqlite_library, photos, monkeypatch):
    library, wrong = sqlite_library, photos.with_name("PHOTOS")
    library.index(photos, excludes=["/a"])
    # As on macOS: the other spellings lead to the folder, are not listed, and are not taken for links.
    wrong.symlink_to(photos)
    listdir = os.listdir
    monkeypatch.setattr(os, "listdir", lambda path: [name for name in listdir(path) if name != b"PHOTOS"])
    monkeypatch.setattr(os.path, "realpath", lambda path, **_: os.path.abspath(path))
    assert counts(library.index(wrong)) == counts(library.index(wrong / "b")) == {"unchanged": 8}
    assert library.index(wrong, collection="second").added == 8
    assert library.images.list(filter={"folder": str(wrong / "b")}).total == 4
    assert [folder.path for folder in library.status().folders] == [str(photos)]


@pytest.fixture
def windows(monkeypatch):
    system = SimpleNamespace(path=ntpath, fsencode=os.fsencode, fsdecode=os.fsdecode)
    for module in (paths, exclusions):
        monkeypatch.setattr(module, "os", system)


@pytest.mark.parametrize(
    "typed", [r"C:\Photos\2020\Private", "C:/Photos/2020/private/", r"2020\Private", r".\2020\Pr*\\"]
)
def test_windows_paths_exclude(windows, typed):
    rules = Exclusions(patterns=[exclusions.as_stored(typed, rb"C:\Photos")])
    assert not rules.allows(b"2020/Private/x.jpg") and rules.allows(b"2020/Public/x.jpg")


@pytest.mark.parametrize("root", [rb"C:\Photos", b"D:\\", rb"\\nas\share\Photos"])
def test_windows_paths_are_stored_with_slashes(windows, root):
    from lookalike_indexer.sync import roots

    inner = ntpath.join(root, rb"2020\Trip")
    assert paths.join(root, b"2020/Trip/") == inner
    assert paths.relative_to(root, inner) == b"2020/Trip" and roots._prefix(root, inner) == b"2020/Trip/"
    assert exclusions.rebased(root, inner, ["/x"]) == ["/2020/Trip/x"]
