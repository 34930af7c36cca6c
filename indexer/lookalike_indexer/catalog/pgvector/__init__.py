"""Nearest neighbours inside PostgreSQL.

A space is one collection's vectors of one descriptor, copied into pgvector's types (`spaces`). A large
one has an IVFFlat index, which is K-means cells (`cells`). `nearest` asks them. All of it is a cache.
"""
