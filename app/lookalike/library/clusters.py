"""`Library.clusters`: a collection as groups of pictures that look alike."""

from collections import Counter

import numpy as np

from lookalike.search.clusters import cluster_id, cluster_tree, clustering_methods, find_cluster
from lookalike.search.index.clusters import ROOT
from lookalike.search.store import Store, image_reply
from lookalike_indexer.catalog import images
from lookalike_types.errors import InvalidRequest
from lookalike_types.options import ClusterOptions
from lookalike_types.replies import ClusterInfo, Clusters, ImageInfo

LABEL_SAMPLE = 50  # images of each cluster whose labels are read


def list_clusters(store: Store, options: ClusterOptions) -> Clusters:
    collection = store.collection(options["collection"])
    available, parent = clustering_methods(collection), options.get("parent")
    if parent is None:
        method, node = options.get("method") or available[0], ROOT
        tree = cluster_tree(store.indexes, collection, method)
    else:
        method, tree, node = find_cluster(store.indexes, collection, parent)
        if options.get("method") not in (None, method):
            raise InvalidRequest(f"The cluster {parent} is one of `{method}`. Leave `method` out.")
    allowed = store.indexes.allowed(collection, store.filter(collection, options.get("filter")))
    clusters = []
    with store.database.read() as db:
        for cluster in tree.children(node, allowed):
            sample = np.random.default_rng(0).permutation(np.sort(cluster.ids))[:LABEL_SAMPLE].tolist()
            found = images.by_id(db, [*cluster.covers, *sample])
            labels = Counter(found[image].label for image in sample if image in found)
            clusters.append(
                ClusterInfo(
                    id=cluster_id(method, tree, cluster.node),
                    count=len(cluster.ids),
                    label=next((label for label, votes in labels.items() if 2 * votes > len(sample)), None),
                    has_children=cluster.has_children,
                    covers=[
                        image_reply(ImageInfo, found[image]) for image in cluster.covers if image in found
                    ],
                )
            )
    total = sum(cluster.count for cluster in clusters)
    return Clusters(method=method, methods=available, parent=parent, images=total, clusters=clusters)
