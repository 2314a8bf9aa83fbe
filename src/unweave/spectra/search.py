"""The likeliest cone from several starts."""

import numpy as np

from unweave.spectra.facets import Cloud, Cones, begin, descend, negativity
from unweave.spectra.model import CLEAR, WIDEST
from unweave.spectra.starts import fullest_faces, purest_samples

_MOST_SAMPLES = 1_500
_TRIAL_STEPS = 12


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
    if negativity(cloud, cone.unmixing)[0] > 1:
        again = descend(cloud, begin(cloud, np.r_[cone.unmixing, inner]), walled=True).best()
        cone = again if again.score[0] > cone.score[0] else cone
    return cone


def _through(known: np.ndarray, unmixing: np.ndarray) -> np.ndarray:
    """The cone with each known vertex, in order, in place of the one most like it."""
    for j, vertex in enumerate(known):
        vertices = np.linalg.inv(unmixing)
        vertices[j + np.abs(vertex @ unmixing)[j:].argmax()] = vertices[j]
        vertices[j] = vertex
        unmixing = np.linalg.inv(vertices)
    return unmixing
