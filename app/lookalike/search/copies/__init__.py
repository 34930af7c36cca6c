"""Edited copies and duplicates.

A search runs `guesses` -> `alignment` -> `verdict`, led by `hunt`; `sliding` and `keypoints` place what no
guess foresaw. Duplicates are `groups` of pictures that pass the stricter test in `sameness`.
"""

from lookalike.search.copies.groups import find_groups
from lookalike.search.copies.probe import is_copy

__all__ = ["find_groups", "is_copy"]
