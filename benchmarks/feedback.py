"""What one round of `like` and `unlike` adds on WANG: `python -m benchmarks.feedback`.

The first twenty results of each query are marked by their labels. Precision is then counted among the
images not yet marked, so the marked ones cannot flatter it.
"""

import tempfile

import numpy as np

from benchmarks.common import DATA, print_table
from lookalike import Library
from lookalike.evaluation.retrieval import every_image

MARKED = 20


def precisions(library: Library, method: str) -> tuple[float, float]:
    """P@20 among unmarked images, without the marks and with them."""
    label = {image.id: image.label for image in every_image(library)}
    shares = []
    for query, wanted in label.items():
        first = library.ranked_ids(like=[query], method=method)
        like = [found for found in first[:MARKED] if label[found] == wanted]
        unlike = [found for found in first[:MARKED] if label[found] != wanted]
        second = library.ranked_ids(like=[query, *like], unlike=unlike, method=method)
        shares.append(
            [np.mean([label[found] == wanted for found in ids[:20]]) for ids in (first[MARKED:], second)]
        )
    before, after = np.mean(shares, axis=0)
    return before, after


def main() -> None:
    with tempfile.TemporaryDirectory() as data, Library(data) as library:
        library.index(DATA / "wang", labels="wang")
        rows = [
            (f"`{method}`", *(f"{share:.3f}" for share in precisions(library, method)))
            for method in ("fusion", "two-phase")
        ]
    print_table(("Method", "Before", "After"), rows)


if __name__ == "__main__":
    main()
