"""The demo's collection."""

from lookalike import demo


def test_the_demo_mixes_its_subjects_has_copies_and_credits_every_picture(sqlite_library, tmp_path):
    folder = demo.write_pictures(tmp_path / "pictures")
    sqlite_library.index(folder)
    demo.add_credits(sqlite_library)

    images = sqlite_library.images.list(limit=1000).images
    assert {image.label for image in images[: len(demo.PHOTOS)]} == set(demo.PHOTOS)
    assert all(image.metadata["credit"] and image.metadata["licence"] for image in images)
    assert {group.images[0].label for group in sqlite_library.duplicates().groups} >= set(demo.COPIED)

    for label, prints in demo.SNAPSHOTS.items():
        snapshot = folder / f"snapshots/{label}/{label}-snapshot.jpg"
        found = sqlite_library.search(snapshot, verified=True, limit=100).results
        assert {result.label for result in found if result.match == "object"} >= set(prints)

    written = {path: path.stat().st_mtime_ns for path in folder.rglob("*.jpg")}
    demo.write_pictures(folder)
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*.jpg")} == written
