"""What is derived from a collection's vectors to search it: indexes and fits."""

from lookalike.search.index.indexes import Indexes

__all__ = ["Indexes"]
