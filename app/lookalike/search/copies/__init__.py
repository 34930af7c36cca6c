"""Edited copies.

A search runs `guesses` -> `alignment` -> `verdict`, led by `hunt`; `sliding` and `keypoints` place what no
guess foresaw.
"""

from lookalike.search.copies.probe import is_copy

__all__ = ["is_copy"]
