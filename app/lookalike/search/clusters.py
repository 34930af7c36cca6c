"""The names that callers know clusters by: `METHOD:NUMBER:VERSION`."""

import re

from lookalike.search import methods
from lookalike.search.index import Indexes
from lookalike.search.index.clusters import ClusterTree
from lookalike_indexer.catalog.collections import Collection
from lookalike_types.errors import Conflict, InvalidRequest


def clustering_methods(collection: Collection) -> list[str]:
    """The methods that can group this collection, the best first: a model's, if one is switched on."""
    able = [method for method in methods.switched_on(collection.methods) if method.fit]
    return [method.name for method in sorted(able, key=lambda method: not method.descriptors[0].heavy)]


def cluster_tree(indexes: Indexes, collection: Collection, method: str) -> ClusterTree:
    if (fit := methods.usable(collection, method).fit) is None:
        able = ", ".join(clustering_methods(collection))
        raise InvalidRequest(f"The method `{method}` makes no clusters. Use one of {able}.")
    return indexes.clusters(collection, fit)


def cluster_id(method: str, tree: ClusterTree, node: int) -> str:
    return f"{method}:{node}:{tree.version}"


def find_cluster(indexes: Indexes, collection: Collection, name: str) -> tuple[str, ClusterTree, int]:
    """Give a cluster's method, tree and number. An id from before a refit is refused, never reused."""
    if not (parts := re.fullmatch(r"([a-z-]+):([0-9]{1,6}):[0-9a-f]{8}", name)):
        raise InvalidRequest(f"{name[:64]!r} is not a cluster's id. List the clusters for their ids.")
    method, node = parts[1], int(parts[2])
    tree = cluster_tree(indexes, collection, method)
    if name != cluster_id(method, tree, node) or node >= len(tree.parents):
        raise Conflict(
            f"The cluster {name} is not among this collection's, which are made anew as it changes. "
            "List the clusters again."
        )
    return method, tree, node
