"""The likeliest cone from several starts: the purest samples, and the fullest faces of the samples' hull."""

import numpy as np

from unweave.spectra.facets import Cloud, Cones, begin, densities, descend
from unweave.spectra.model import CLEAR, STRAY, WIDEST

_MOST_SAMPLES, _TRIAL_STEPS = 1_500, 12
_TRIES = 3  # of each kind of start
_FACES_PER_SOURCE, _MOST_FACES = 40, 300


def gather(
    coordinates: np.ndarray, basis: np.ndarray, noise: tuple[float, float], free: np.ndarray, rng: np.random.Generator
) -> tuple[Cloud, np.ndarray]:
    """A cloud of the samples that are not blank, and their rows. Of very many it keeps a draw that favours the rare."""
    size = np.linalg.norm(coordinates, axis=1)
    rows = np.flatnonzero(size >= min(noise[0] * (CLEAR + np.sqrt(len(free))), np.quantile(size, 0.9) / 10))
    rows = rows if len(rows) > 2 * len(free) else np.flatnonzero(size)
    chance = np.ones(len(rows))
    if len(rows) > _MOST_SAMPLES:
        leverage = (coordinates[rows] ** 2 / (coordinates[rows] ** 2).sum(axis=0)).mean(axis=1)
        chance = np.minimum(_MOST_SAMPLES * (leverage + 1 / len(rows)) / 2, 1)
        drawn = rng.random(len(rows)) < chance
        rows, chance = rows[drawn], chance[drawn]
    return Cloud(coordinates[rows], 1 / chance / np.mean(1 / chance), basis, *noise, free), rows


def best_cone(cloud: Cloud, known: np.ndarray, rng: np.random.Generator) -> Cones:
    """Try each start for a few steps and follow the best to the end. `known` are vertices that come first and stay."""
    inner = purest_samples(cloud, known, rng)
    outer = np.array([_through(known, start) for start in fullest_faces(cloud, inner[0], rng)])
    cones = begin(cloud, np.r_[inner, outer])
    close = np.minimum(2 * cloud.most_noise * np.linalg.norm(cones.unmixing, axis=1, keepdims=True), WIDEST)
    cones.sd[len(inner) :] = close[len(inner) :]
    trials = descend(cloud, cones, _TRIAL_STEPS)
    best = [trials.score[: len(inner)].argmax(), len(inner) + trials.score[len(inner) :].argmax()]
    cone = descend(cloud, trials.take(np.array(best))).best()
    for _ in range(len(cloud.free) // 6):  # among many facets, a few set before they are in place
        again = descend(cloud, begin(cloud, cone.unmixing))
        if again.score[0] < cone.score[0] + 1:
            break
        cone = again
    return cone


def _through(known: np.ndarray, unmixing: np.ndarray) -> np.ndarray:
    """The cone with each known vertex, in order, in place of the one most like it."""
    for j, vertex in enumerate(known):
        vertices = np.linalg.inv(unmixing)
        vertices[j + np.abs(vertex @ unmixing)[j:].argmax()] = vertices[j]
        vertices[j] = vertex
        unmixing = np.linalg.inv(vertices)
    return unmixing


def purest_samples(cloud: Cloud, known: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Unmixing matrices whose vertices are the `known` ones, then the most different samples in a few views."""
    k = len(cloud.free)
    points = cloud.coordinates / (np.abs(cloud.coordinates[:, :1]) + 10 * cloud.most_noise)
    views = rng.standard_normal((_TRIES, k, k))
    views[0] = np.eye(k)
    left = np.r_[known, points] / np.sqrt((points**2).mean(axis=0)) @ views
    vertices, each = np.empty((_TRIES, k, k)), np.arange(_TRIES)
    for j in range(k):
        pick = np.full(_TRIES, j) if j < len(known) else np.einsum("bij,bij->bi", left, left).argmax(axis=1)
        vertices[:, j], direction = np.r_[known, points][pick], left[each, pick, None]
        left -= left @ direction.mT * direction / (direction @ direction.mT)
    return np.linalg.inv(vertices)


def fullest_faces(cloud: Cloud, inner: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Unmixing matrices made of faces that hold many samples. The facets of the cone `inner` fill in where none do."""
    whitener = np.linalg.inv(np.linalg.cholesky(cloud.coordinates.T @ cloud.coordinates + np.eye(len(inner)))).T
    points = cloud.coordinates @ whitener
    normals = np.r_[_random_faces(points, rng), np.linalg.solve(whitener, inner).T]
    normals, score = _polish(cloud, points, whitener, normals)
    return whitener @ _pick(normals, score / len(points)).mT


def _random_faces(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Tilt a plane in random directions until it meets a sample, keep it on that one, and go on until it is stuck."""
    k, mean = points.shape[1], points.mean(axis=0)
    count = min(_FACES_PER_SOURCE * k, _MOST_FACES)
    inward = np.eye(k)[0] * np.sign(mean[0])
    points = points[points @ inward > 0]
    normals, each = np.tile(inward, (count, 1)), np.arange(count)
    kept = np.zeros((count, k, k))
    kept[:, 0] = mean / np.linalg.norm(mean)
    tilt = rng.standard_normal((count, k))
    for j in range(1, k):
        tilt -= np.einsum("bjk,bj->bk", kept, np.einsum("bjk,bk->bj", kept, tilt))
        closing = -(tilt @ points.T) / np.maximum(normals @ points.T, 1e-9)
        met = closing.argmax(axis=1)
        normals += tilt / np.maximum(closing[each, met], 1e-3)[:, None]
        new = points[met] - np.einsum("bjk,bj->bk", kept, np.einsum("bjk,bk->bj", kept, points[met]))
        kept[:, j] = new / (np.linalg.norm(new, axis=1, keepdims=True) + 1e-12)
    return normals


def _polish(
    cloud: Cloud, points: np.ndarray, whitener: np.ndarray, normals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Refit each plane to the samples near it. Returns the normals and each one's term of the log likelihood."""
    n, k = points.shape
    mean, products = cloud.counts @ points / n, (points[..., None] * points[:, None]).reshape(n, -1)
    for width in np.r_[np.geomspace(4, 1.5, _TRIES), 0]:
        normals = normals / (normals @ mean)[:, None]
        white = np.linalg.norm(normals @ whitener.T, axis=1, keepdims=True)
        sd = np.maximum(np.minimum(cloud.most_noise * white, WIDEST), white)
        z = normals @ points.T / sd
        near = cloud.counts * np.exp(-0.5 * np.minimum((z.clip(0) / (width or 1.5)) ** 2, 60))
        if width:
            scatter = (near @ products).reshape(-1, k, k) + 1e-9 * np.eye(k)
            normals = np.linalg.solve(scatter, normals[..., None])[..., 0]
    present = np.clip(1 - near.mean(axis=1, keepdims=True), 1 / n, 1)
    spike, slab, _ = densities(z, sd * present)
    score = np.log(present * ((1 - present) * spike + present * slab) + STRAY) @ cloud.counts
    return normals, score + (k - 1) * np.log(sd[:, 0])


def _pick(normals: np.ndarray, score: np.ndarray) -> np.ndarray:
    """Sets of k normals with a large `log |det| + Σ score`: built greedily in a few ways, then improved by swaps."""
    k = normals.shape[1]
    size = np.linalg.norm(normals, axis=1)
    normals, score = normals / size[:, None], score + np.log(size)
    minding, each = np.geomspace(1, 0.1, _TRIES)[:, None], np.arange(_TRIES)
    left, chosen = np.tile(normals, (_TRIES, 1, 1)), np.zeros((_TRIES, k), int)
    for j in range(k):
        length = np.einsum("bij,bij->bi", left, left)
        independent = length > 1e-3 * length.max(axis=1, keepdims=True)
        chosen[:, j] = np.where(independent, score + minding * np.log(length + 1e-300) / 2, -np.inf).argmax(axis=1)
        direction = left[each, chosen[:, j], None]
        left -= left @ direction.mT * direction / (direction @ direction.mT)
    for _ in range(2 * k):
        volumes = np.log(np.abs(normals @ np.linalg.inv(normals[chosen])) + 1e-300)
        rise = volumes + score[:, None] - score[chosen][:, None]
        if rise.max() < 0.01:
            break
        entering, place = np.divmod(rise.reshape(_TRIES, -1).argmax(axis=1), k)
        chosen[each, place] = entering
    return normals[chosen]
