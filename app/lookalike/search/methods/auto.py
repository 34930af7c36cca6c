"""`auto`, the default: verified copies and objects first, then the pictures that look alike."""

from dataclasses import replace

from lookalike.search.method import Method, Ranking, Scope
from lookalike.search.methods.fusion import FUSION
from lookalike.search.methods.neural import DINO, SIGLIP
from lookalike.search.query import Query
from lookalike_types.errors import FileUnavailable, MethodUnavailable

# A model takes over from `fusion` once this share of the collection has its vectors.
ENOUGH_COVERAGE = 0.95


def lookalikes(query: Query, scope: Scope) -> Ranking:
    """Rank by the best model that the collection has and this process can run, or else by `fusion`."""
    warnings = []
    for model in (SIGLIP, DINO):
        if scope.coverage(model) >= ENOUGH_COVERAGE:
            try:
                return replace(model.rank(query, scope), ranked_by=model, warnings=warnings)
            except MethodUnavailable as error:
                warnings.append(f"`{model.name}` was not used. {error}")
            except FileUnavailable:
                continue  # an example lacks this model's vector, and its file is away
    return replace(FUSION.rank(query, scope), ranked_by=FUSION, warnings=warnings)


def rank(query: Query, scope: Scope) -> Ranking:
    alike = lookalikes(query, scope)
    assert alike.ranked_by
    return replace(alike, overview={"lookalikes": alike.ranked_by.name})


AUTO = Method(
    name="auto",
    summary="The same picture or the same thing first, then pictures that look alike",
    descriptors=FUSION.descriptors,
    scanned=FUSION.scanned,
    rank=rank,
    near=FUSION.near,
    verifies=True,
)
