"""What is derived from a collection's vectors in order to search it: indexes and fits.

`lifecycle` says when any of them catches up and is rebuilt. `local` keeps an index in a mapped file,
`postgresql` keeps one in pgvector, `fitting` keeps a method's fit, and `clusters` the groups that users
explore. `Indexes` is the way in.
"""

from lookalike.search.index.indexes import Indexes

__all__ = ["Indexes"]
