"""Match two pictures' keypoints, and find the homography that most of the matches agree on.

A homography takes the candidate's (x, y, 1) to the query's. Both are in longest sides from the centre.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookalike.search.objects.instructions import bit_count
from lookalike_indexer.arrays import Matrix, Vector
from lookalike_indexer.features.kernel import kernel, subroutine
from lookalike_indexer.features.local.network import Codes

Homography = NDArray[np.floating[Any]]
Points = NDArray[np.floating[Any]]  # (count, 2)

NEIGHBOURS = 3  # the nearest query keypoints, which each stored one is paired with
MAX_BITS = 32  # the Hamming distance, of 96, at which a pair counts for nothing
SEEDS = 40  # the best pairs, each of which gives a first transform by its own turn and zoom
REFINED_SEEDS = 3  # the best of those, which are refined into homographies
SLACKS = (0.3, 0.18, 0.1, 0.05, 0.02, 0.0, 0.0)  # the error allowed in each round, per distance from the seed
TOLERANCE = 0.012  # of the candidate's longest side
EXACT_ERROR = 0.25  # sigmas: how near most of a copy's keypoints fall to their places
MAX_SKEW = 0.03  # an edit keeps right angles
PRIOR_WEIGHT = 4e-4  # draws a fit towards its seed's turn and zoom, which matters when pairs are few

# The columns of a table of pairs. (X, Y) is the stored keypoint, and (U, V) and SIGMA the query's.
# COS and SIN are of the turn between them, times ZOOM. STORED and QUERIED are the keypoints' indices.
X, Y, U, V, COS, SIN, ZOOM, SIGMA, WEIGHT, STORED, QUERIED = range(11)


class HomographyFit(NamedTuple):
    homography: Homography
    evidence: float  # the inliers' weights: about 1 for a distinctive, close pair
    inliers: Matrix  # a table of pairs

    def followed_by(self, onward: Homography) -> "HomographyFit":
        """Convert a fit to a mirrored or warped query into one to the query. `onward` maps between those."""
        homography = onward @ self.homography
        homography /= homography[2, 2]
        return HomographyFit(homography, self.evidence, _project_pairs(self.inliers, onward))


def project(points: Points, homography: Homography) -> NDArray[np.float64]:
    """Apply a homography to these points."""
    projected = points @ homography[:, :2].T + homography[:, 2]
    return np.asarray(projected[:, :2] / np.maximum(projected[:, 2:], 1e-3))


@kernel
def zoom_at(pairs: Matrix, column: int, homography: Homography) -> float:
    """Measure a homography's zoom at the mean of some points, whose x is in this `column` of `pairs`."""
    (a, b, c), (d, e, f), (g, h, i) = homography[0], homography[1], homography[2]
    depth = i
    for pair in range(len(pairs)):
        depth += (g * pairs[pair, column] + h * pairs[pair, column + 1]) / len(pairs)
    determinant = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    return float(np.sqrt(abs(determinant) / max(depth, 1e-3) ** 3) + 1e-9)


def fit_homography(frames: Matrix, codes: Codes, query_frames: Matrix, query_codes: Codes) -> HomographyFit:
    """Match a candidate's keypoints with the query's, and fit a homography to the matches."""
    pairs = _pairs(frames, codes, query_frames, query_codes)
    pairs = pairs[np.argsort(-pairs[:, WEIGHT], kind="stable")]
    homography, evidence, inliers = _consensus(pairs, len(frames), len(query_frames))
    return HomographyFit(homography, evidence, pairs[inliers])


def exact_affine(fit: HomographyFit) -> Homography | None:
    """Fit an affine map to the inliers. None unless it is as exact and unskewed as an edited copy's."""
    if len(fit.inliers) < 5:
        return None
    affine, exact = _robust_affine(fit.inliers)
    (a, b), (c, d) = affine[:2, :2].tolist()
    skew = min(abs(a * b + c * d), abs(a * c + b * d)) / (abs(a * d - b * c) + 1e-12)
    # A photo is hardly ever quite level, so a level placement needs fewer exact pairs.
    level = min(abs(b) + abs(c), abs(a) + abs(d)) < 0.01 * (abs(a) + abs(b) + abs(c) + abs(d))
    return affine if exact > (0.3 if level else 0.5) and skew < MAX_SKEW else None


@kernel
def _project_pairs(pairs: Matrix, homography: Homography) -> Matrix:
    """These pairs, with a homography applied to their query's side."""
    (a, b, c), (d, e, f), (g, h, i) = homography[0], homography[1], homography[2]
    result, zoom = pairs.copy(), zoom_at(pairs, int(np.int64(U)), homography)
    for pair in range(len(pairs)):
        u, v = pairs[pair, U], pairs[pair, V]
        depth = max(g * u + h * v + i, 1e-3)
        result[pair, U], result[pair, V] = (a * u + b * v + c) / depth, (d * u + e * v + f) / depth
        result[pair, SIGMA] *= zoom
    return result


@kernel
def _robust_affine(pairs: Matrix) -> tuple[Homography, float]:
    """Fit an affine map, and give the share of the pairs' weight that it puts exactly in place."""
    affine, errors = np.zeros((3, 3)), np.zeros(len(pairs))
    for _ in range(3):  # ever less weight for the pairs that are only roughly right
        system, exact, total = np.zeros((3, 5)), 0.0, 0.0
        for pair in range(len(pairs)):
            weight = pairs[pair, WEIGHT] / (1 + (errors[pair] / EXACT_ERROR) ** 2) / pairs[pair, SIGMA] ** 2
            terms = pairs[pair, X], pairs[pair, Y], np.float32(1), pairs[pair, U], pairs[pair, V]
            for row in range(3):
                for column in range(5):
                    system[row, column] += weight * terms[row] * terms[column]
        _solve(system)
        for term in range(3):
            affine[0, term], affine[1, term], affine[2, term] = system[term, 3], system[term, 4], term == 2
        for pair in range(len(pairs)):
            x, y = pairs[pair, X], pairs[pair, Y]
            across = affine[0, 0] * x + affine[0, 1] * y + affine[0, 2] - pairs[pair, U]
            down = affine[1, 0] * x + affine[1, 1] * y + affine[1, 2] - pairs[pair, V]
            errors[pair] = np.sqrt(across * across + down * down) / pairs[pair, SIGMA]
            exact += pairs[pair, WEIGHT] * (errors[pair] < EXACT_ERROR)
            total += pairs[pair, WEIGHT]
    return affine, exact / total


@kernel
def _pairs(frames: Matrix, codes: Codes, query_frames: Matrix, query_codes: Codes) -> Matrix:
    """Pair each stored keypoint with the nearest of the query, by Hamming distance."""
    count = 0
    pairs = np.empty((NEIGHBOURS * len(frames), QUERIED + 1), np.float32)
    packed, nearest = np.empty(len(query_frames), np.int32), np.empty(NEIGHBOURS + 1, np.int32)
    for stored in range(len(frames)):
        low, high = codes[0, stored], codes[1, stored]
        for queried in range(len(packed)):
            distance = bit_count(query_codes[0, queried] ^ low) + bit_count(query_codes[1, queried] ^ high)
            packed[queried] = distance << 16 | queried
        floor = np.int32(-1)
        for rank in range(NEIGHBOURS + 1):
            least = np.int32(MAX_BITS << 16)
            for queried in range(len(packed)):
                least = min(least, packed[queried] if packed[queried] > floor else np.int32(MAX_BITS << 16))
            nearest[rank] = floor = least
        for rank in range(NEIGHBOURS):
            distance, queried = nearest[rank] >> 16, nearest[rank] & 0xFFFF
            if distance >= MAX_BITS:
                break
            # A pair counts for its likeness, and for standing out from the keypoints that are nearly as like.
            likeness = min(1.0, (MAX_BITS - distance) / 18)
            lead = min(1.0, 0.3 + ((nearest[NEIGHBOURS] >> 16) - distance) / 12)
            zoom = query_frames[queried, 2] / frames[stored, 2]
            turn = query_frames[queried, 3] - frames[stored, 3]
            pairs[count, X], pairs[count, Y] = frames[stored, 0], frames[stored, 1]
            pairs[count, U], pairs[count, V] = query_frames[queried, 0], query_frames[queried, 1]
            pairs[count, COS], pairs[count, SIN] = zoom * np.cos(turn), zoom * np.sin(turn)
            pairs[count, ZOOM], pairs[count, SIGMA] = zoom, query_frames[queried, 2]
            pairs[count, WEIGHT] = likeness * lead
            pairs[count, STORED], pairs[count, QUERIED] = stored, queried
            count += 1
    return pairs[:count]


@kernel
def _consensus(pairs: Matrix, stored: int, queried: int) -> tuple[Homography, float, NDArray[np.bool_]]:
    """Refine the best-supported seeds, and return the best homography, its evidence and its inliers."""
    best: Homography = np.zeros((3, 3))
    best_evidence, best_inliers = 0.0, np.zeros(len(pairs), np.bool_)
    weights, used = np.empty(len(pairs), np.float32), np.empty((2, max(stored, queried)), np.bool_)
    columns = np.empty((WEIGHT + 1, len(pairs)), np.float32)
    for column in range(WEIGHT + 1):
        for pair in range(len(pairs)):
            columns[column, pair] = pairs[pair, column]
    supports = np.empty(min(SEEDS, len(pairs)))
    for seed in range(len(supports)):
        supports[seed] = _weigh(columns, _seed_transform(pairs, seed), seed, SLACKS[0], weights)
    for _ in range(min(REFINED_SEEDS, len(supports))):
        seed = int(np.int64(0))  # numba would compile its callees anew for a literal
        for other in range(len(supports)):
            if supports[other] > supports[seed]:
                seed = other
        if supports[seed] <= best_evidence / 2:
            break
        supports[seed] = 0
        homography, evidence = _seed_transform(pairs, seed), 0.0
        for slack in SLACKS:
            _weigh(columns, homography, seed, slack, weights)
            evidence = _one_to_one(pairs, weights, used)
            homography = _least_squares(pairs, weights, seed)
        for other in range(len(supports)):
            if weights[other] > 0:  # it would grow into the same fit
                supports[other] *= 0.5
        if evidence > best_evidence:
            best, best_evidence = homography, evidence
            for pair in range(len(pairs)):
                best_inliers[pair] = weights[pair] > 0
    return best, best_evidence, best_inliers


@subroutine
def _seed_transform(pairs: Matrix, seed: int) -> Homography:
    """The similarity transform (turn, zoom and shift) that one pair implies."""
    x, y, cos, sin = pairs[seed, X], pairs[seed, Y], pairs[seed, COS], pairs[seed, SIN]
    matrix = np.zeros((3, 3))
    matrix[0, 0], matrix[0, 1], matrix[0, 2] = cos, -sin, pairs[seed, U] - cos * x + sin * y
    matrix[1, 0], matrix[1, 1], matrix[1, 2] = sin, cos, pairs[seed, V] - sin * x - cos * y
    matrix[2, 2] = 1
    return matrix


@subroutine
def _weigh(columns: Matrix, homography: Homography, seed: int, slack: float, weights: Vector) -> float:
    """Weigh each pair, down to 0 as its position, turn or zoom departs from the homography's."""
    single = np.float32
    a, b, c = single(homography[0, 0]), single(homography[0, 1]), single(homography[0, 2])
    d, e, f = single(homography[1, 0]), single(homography[1, 1]), single(homography[1, 2])
    g, h, spread = single(homography[2, 0]), single(homography[2, 1]), single(slack * slack)
    seed_x, seed_y, total = columns[X, seed], columns[Y, seed], single(0)
    for pair in range(len(weights)):
        x, y = columns[X, pair], columns[Y, pair]
        near = single(1) / (g * x + h * y + single(1))
        u, v = (a * x + b * y + c) * near, (d * x + e * y + f) * near
        xx, xy, yx, yy = (a - g * u) * near, (b - h * u) * near, (d - g * v) * near, (e - h * v) * near
        area, cos, sin, zoom = xx * yy - xy * yx, xx + yy, yx - xy, columns[ZOOM, pair]
        along = cos * columns[COS, pair] + sin * columns[SIN, pair]
        turned = along > single(0.82) * zoom * np.sqrt(cos * cos + sin * sin)
        sized = (area < single(2.8) * zoom * zoom) & (zoom * zoom < single(2.8) * area) & (near > 0)
        reach = single(TOLERANCE**2) + spread * ((x - seed_x) ** 2 + (y - seed_y) ** 2)
        allowed = area * reach + columns[SIGMA, pair] ** 2
        error = ((u - columns[U, pair]) ** 2 + (v - columns[V, pair]) ** 2) / allowed
        weight = columns[WEIGHT, pair] * (single(1) - error * error)
        weights[pair] = weight if turned & sized & (weight > 0) else single(0)
        total += weights[pair]
    return float(total)


@subroutine
def _one_to_one(pairs: Matrix, weights: Vector, used: NDArray[np.bool_]) -> float:
    """Leave each keypoint only its best pair, and sum the weights that remain."""
    for keypoint in range(used.shape[1]):
        used[0, keypoint] = used[1, keypoint] = False
    total = 0.0
    for pair in range(len(pairs)):
        if weights[pair] > 0:
            stored, queried = int(pairs[pair, STORED]), int(pairs[pair, QUERIED])
            if used[0, stored] or used[1, queried]:
                weights[pair] = 0
            else:
                used[0, stored] = used[1, queried] = True
                total += weights[pair]
    return total


@subroutine
def _least_squares(pairs: Matrix, weights: Vector, seed: int) -> Homography:
    """Fit a homography to the weighted pairs, drawn slightly towards the seed's turn and zoom."""
    system, terms, prior = np.zeros((8, 9)), np.zeros(9), _seed_transform(pairs, seed)
    for pair in range(len(pairs)):
        if weights[pair] <= 0:
            continue
        x, y = pairs[pair, X], pairs[pair, Y]
        for axis in range(2):
            seen, own, other = pairs[pair, U + axis], 3 * axis, 3 - 3 * axis
            terms[own], terms[own + 1], terms[own + 2] = x, y, 1
            terms[other] = terms[other + 1] = terms[other + 2] = 0
            terms[6], terms[7], terms[8] = -x * seen, -y * seen, seen
            for row in range(8):
                share = weights[pair] * terms[row]
                for column in range(9):
                    system[row, column] += share * terms[column]
    for row in range(8):
        prior_weight = 1e-9 if row % 3 == 2 else PRIOR_WEIGHT * (pairs[seed, ZOOM] ** 2 if row > 5 else 1)
        system[row, row] += prior_weight
        system[row, 8] += prior_weight * prior[row // 3, row % 3]
    _solve(system)
    for row in range(8):
        prior[row // 3, row % 3] = system[row, 8]
    return prior


@subroutine
def _solve(system: NDArray[np.float64]) -> None:
    """Replace the right-hand columns of normal equations by their solutions (Gauss-Jordan, with no swaps)."""
    rows, columns = system.shape
    for pivot in range(rows):
        for row in range(rows):
            if row != pivot:
                ratio = system[row, pivot] / system[pivot, pivot]
                for column in range(pivot, columns):
                    system[row, column] -= ratio * system[pivot, column]
    for row in range(rows):
        for column in range(rows, columns):
            system[row, column] /= system[row, row]
