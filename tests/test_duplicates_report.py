"""What `duplicates` and `compare` tell their callers."""

import numpy as np
from PIL import Image
from skimage import data

from tests.pictures import encode, write


def smaller(array):
    return encode(np.asarray(Image.fromarray(array).reduce(2)), quality=70)


def test_groups_put_the_best_copy_first_and_count_what_could_be_saved(library, tmp_path):
    cat, coffee = encode(data.chelsea(), quality=95), encode(data.coffee(), quality=95)
    files = {
        "a-small.jpg": smaller(data.chelsea()),
        "cat.jpg": cat,
        "cup.jpg": coffee,
        "cup again.jpg": coffee,
    }
    library.index(write(tmp_path / "photos", files | {"rocket.jpg": encode(data.rocket())}))
    found = library.duplicates()
    assert [([image.path for image in group.images], group.identical) for group in found.groups] == [
        (["cup.jpg", "cup again.jpg"], True),
        (["cat.jpg", "a-small.jpg"], False),
    ]
    assert found.reclaimable_bytes == len(coffee) + len(files["a-small.jpg"])
    assert library.duplicates(limit=1).next_offset == 1
    assert library.duplicates(limit=1, offset=1).groups == found.groups[1:]
    library.images.forget(found.groups[0].images[1].id)
    assert library.duplicates().total == 1


def test_compare_scores_as_a_search_does(library):
    cat, rocket = (library.images.add(encode(array)).id for array in (data.chelsea(), data.rocket()))
    copy = smaller(data.chelsea())
    near, far = library.compare(copy, cat), library.compare(copy, rocket)
    assert (near.is_copy, near.identical, far.is_copy) == (True, False, False)
    assert near.scores.keys() >= {"auto", "fusion", "two-phase", "copy", "colors"}
    assert all(near.scores[method] > far.scores[method] for method in near.scores)
    assert abs(near.scores["fusion"] - library.search(copy, method="fusion").results[0].similarity) < 1e-4
    assert library.compare(cat, encode(data.chelsea())).identical
