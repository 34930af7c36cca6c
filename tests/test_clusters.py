"""A collection's groups of look-alikes, and the `cluster` filter."""

import io

import numpy as np
import pytest
from PIL import Image

from lookalike.search.index import clusters
from lookalike_types.errors import Conflict, InvalidRequest

COLORS = {"red": (200, 30, 30), "green": (30, 170, 50), "blue": (30, 50, 200)}
EACH = 14


def tinted(color, seed):
    noise = np.random.default_rng(seed).normal(0, 4 + seed % 3 * 12, (32, 32, 1))
    saved = io.BytesIO()
    Image.fromarray(np.clip(COLORS[color] + noise, 0, 255).astype(np.uint8)).save(saved, "PNG")
    return saved.getvalue()


@pytest.fixture
def tints(library, tmp_path, monkeypatch):
    """Pictures of three colours, in no sub-folders and so with no labels."""
    monkeypatch.setattr(clusters, "MIN_TO_SPLIT", 6)
    (folder := tmp_path / "tints").mkdir()
    for number, color in enumerate(list(COLORS) * EACH):
        (folder / f"{color}-{number}.png").write_bytes(tinted(color, number))
    library.index(folder)
    return library


def members(library, cluster):
    return {
        image.id: image for image in library.images.list(filter={"cluster": cluster.id}, limit=1000).images
    }


def check_partition(library, found, ids):
    """Give the number of levels from here down."""
    seen, depth = [], 0
    for cluster in found.clusters:
        inside = members(library, cluster)
        covers = [cover.id for cover in cluster.covers]
        assert len(inside) == cluster.count and len(set(covers) & set(inside)) == min(4, cluster.count)
        seen += inside
        if cluster.has_children:
            depth = max(depth, check_partition(library, library.clusters(parent=cluster.id), inside))
    assert sorted(seen) == sorted(ids) and found.images == len(ids)
    counts = [cluster.count for cluster in found.clusters]
    assert counts == sorted(counts, reverse=True) and len(counts) > 1
    return depth + 1


def test_clusters_divide_the_collection_into_ever_finer_look_alikes(tints):
    found = tints.clusters()
    assert (found.method, found.methods) == ("fusion", ["fusion", "two-phase"])
    assert check_partition(tints, found, [image.id for image in tints.images.list(limit=100).images]) >= 2
    finest = [leaf for top in found.clusters for leaf in tints.clusters(parent=top.id).clusters or [top]]
    colors = [{image.path.split("-")[0] for image in members(tints, leaf).values()} for leaf in finest]
    assert np.mean([len(found) == 1 for found in colors]) >= 0.8


def test_two_phase_shows_the_clusters_that_it_ranks_by(tints):
    for k in (3, 5):
        tints.collections.update("default", clusters=k)
        found = tints.clusters(method="two-phase").clusters
        shown = {
            image: int(cluster.id.split(":")[1]) for cluster in found for image in members(tints, cluster)
        }
        results = tints.search(tinted("red", 99), method="two-phase", explain=True, limit=100).results
        assert len(found) == k and shown == {result.id: result.explain["cluster"] for result in results}


def test_a_group_is_searched_and_labelled_and_keeps_its_id(tints):
    first, second, *_ = before = tints.clusters().clusters
    inside, others = members(tints, first), {"cluster": {"not_in": [first.id, second.id]}}
    assert set(tints.ranked_ids(tinted("red", 99), filter={"cluster": first.id})) == set(inside)
    assert tints.images.list(filter=others).total == 3 * EACH - first.count - second.count
    for image in inside:
        tints.images.update(image, label="mine")
    after = tints.clusters().clusters
    assert [(each.id, each.label) for each in after] == [(first.id, "mine")] + [
        (c.id, None) for c in before[1:]
    ]
    assert [each.id for each in tints.clusters(filter={"label": None}).clusters] == [c.id for c in before[1:]]


def test_clusters_follow_changes_in_every_process_until_a_refit_ends_their_ids(tints, another_library):
    first = tints.clusters().clusters[0]
    added = another_library.images.add(tints.images.file(first.covers[0].id) + b"\0")
    another_library.images.forget(first.covers[1].id)
    assert members(another_library, first).keys() == members(tints, first).keys()
    assert added.id in members(tints, first) and first.covers[1].id not in members(tints, first)
    for seed in range(100, 106):
        tints.images.add(tinted("blue", seed))
    with pytest.raises(Conflict, match="List the clusters again"):
        members(tints, first)
    assert tints.clusters().images == 3 * EACH + 6


def test_the_route_answers_as_the_library_does(tints, api):
    top = api.get("/clusters").json()
    assert top == tints.clusters().model_dump()
    first = top["clusters"][0]["id"]
    finer = api.get("/clusters", params={"parent": first, "filter": '{"label": null}'}).json()
    assert (finer["parent"], finer["images"]) == (first, top["clusters"][0]["count"])
    assert api.get("/clusters", params={"parent": "fusion:0:00000000"}).status_code == 409


def test_tiny_collections_and_wrong_requests(sqlite_library):
    library = sqlite_library
    for method in ("fusion", "two-phase"):
        assert library.clusters(method=method).clusters == []
    library.images.add(tinted("red", 1))
    for method in ("two-phase", "fusion"):
        [only] = library.clusters(method=method).clusters
        assert (only.count, only.has_children, library.clusters(parent=only.id).clusters) == (1, False, [])
    for options in ({"method": "colors"}, {"parent": "7"}, {"parent": only.id, "method": "two-phase"}):
        with pytest.raises(InvalidRequest):
            library.clusters(**options)
    for condition in (7, None, {"gt": only.id}, {"exists": True}, "nothing:0:00000000"):
        with pytest.raises(InvalidRequest):
            library.images.list(filter={"cluster": condition})
    with pytest.raises(Conflict):
        library.clusters(parent=only.id.replace(":0:", ":9:"))
