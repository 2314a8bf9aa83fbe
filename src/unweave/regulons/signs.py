"""Which of a regulator's stated targets follow it, and with which sign: each is judged by what the others tell."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from unweave.core.jit import compiled
from unweave.regulons.edges import posteriors
from unweave.regulons.model import HUMP, POOLED, TRUST, Stated

_MOST_SWEEPS, _SETTLED = 300, 0.005  # the relative change in a regulon's influences
_FAINT = 0.1  # an influence: where the other targets have less in all, they tell next to nothing
_GRID = np.linspace(-4, 4, 41)


@dataclass(frozen=True, kw_only=True)
class Signs:
    #: For each stated edge: its size times its mean sign, its probability, and its weight if it is there.
    influence: np.ndarray
    probability: np.ndarray
    weight: np.ndarray
    se: np.ndarray
    #: For each regulator, a z-score for its targets' agreement before any sign was fitted.
    evidence: np.ndarray
    #: The mask of those that may be active: their targets agree with the fitted signs, which is easier.
    active: np.ndarray
    #: Regulators × directions: the share of the targets' sum that is not there merely because signs were fitted.
    genuine: np.ndarray
    converged: bool


def learn_signs(
    whitened: np.ndarray, noise: np.ndarray, unit: np.ndarray, emphasis: np.ndarray, stated: Stated
) -> Signs:
    """A gene has a row of `whitened`, a `noise` variance and a `unit` of weight. Each direction has an `emphasis`.

    Regulons do not depend on each other, so each is left as soon as it has settled.
    """
    n, size = stated.sources.max() + 1, stated.sizes * unit[stated.genes]
    chance, relative = TRUST * stated.confidence, unit[stated.genes] / np.sqrt(noise[stated.genes])
    priors = np.array([chance, stated.up, HUMP * stated.sizes, (1 - HUMP**2) * np.maximum(stated.sizes, 1) ** 2])
    expected = np.bincount(stated.sources, stated.confidence * chance * relative**2 * (priors[2] ** 2 + priors[3]))
    margin, power = (
        np.sqrt(2 * np.bincount(stated.sources, stated.confidence**2)),
        len(emphasis) / (len(emphasis) + POOLED),
    )
    influence, found, length = chance * (2 * stated.up - 1) * size, np.zeros((7, len(size))), np.zeros(n)
    moving, step, last = np.ones(n, bool), np.full(n, 0.5), np.zeros(len(size))
    for sweep in range(_MOST_SWEEPS):
        at = np.flatnonzero(moving[stated.sources])
        genes, sources = stated.genes[at], stated.sources[at]
        sums = sparse.csr_array((influence[at], (sources, genes)), (n, len(unit))) @ whitened
        length[moving] = np.linalg.norm(sums[moving] * emphasis, axis=1)
        z = _held_out(whitened, sums, emphasis, genes, sources, influence[at]) / np.sqrt(noise[genes])
        if sweep == 0:  # fitted signs make any genes agree
            evidence = _coherence(stated, z)
        # Weights are taken to be as large as the z-scores show, so a regulon that does nothing keeps its prior.
        shown = np.maximum(np.bincount(sources, stated.confidence[at] * (z**2 - 1), n), 0) + margin
        loudness = np.sqrt(shown / expected)[sources] * relative[at]
        found[:5, at] = posteriors(power * z * loudness, power * loudness**2, priors.take(at, axis=1))
        found[5, at], found[6, at] = power * loudness, z
        most = stated.confidence[at]  # or a few that agree would be picked from many weak hints
        change = (found[0, at] - found[1, at]).clip(-most, most) * size[at] - influence[at]
        # All targets move at once, so each goes part of the way, and less in a regulon that has overshot.
        step[np.bincount(sources, change * last[at], n) < 0] /= 2
        influence[at], last[at] = influence[at] + change * step[sources], change
        step = np.minimum(1.1 * step, 0.8)
        moving = np.bincount(sources, change**2, n) > _SETTLED**2 * np.bincount(sources, influence[at] ** 2, n)
        if not moving.any():
            break

    rising, falling, above, below, within, rate, last_z = found
    probability, mean = rising + falling + 1e-300, rising * above + falling * below
    square = (rising * above**2 + falling * below**2) / probability + within
    # By Stein's lemma, what fitting adds to the sum is the summed slope of each influence in its own gene's value.
    slope = rate * (rising * above - falling * below - (rising - falling) * mean)
    added = np.bincount(stated.sources, size * np.sqrt(noise[stated.genes]) * slope) / (length + 1e-30)
    return Signs(
        influence=influence,
        probability=probability,
        weight=mean / probability * unit[stated.genes],
        se=np.sqrt(np.maximum(square - (mean / probability) ** 2, within)) * unit[stated.genes],
        evidence=evidence,
        active=np.maximum(evidence, _coherence(stated, last_z)) > 2,
        genuine=np.exp(-np.outer(added, emphasis).clip(0, 5)),
        converged=not moving.any(),
    )


@compiled
def _held_out(
    values: np.ndarray,
    sums: np.ndarray,
    emphasis: np.ndarray,
    genes: np.ndarray,
    sources: np.ndarray,
    parts: np.ndarray,
) -> np.ndarray:
    """For each pair, its gene's value along its regulator's sum without the gene's own part."""
    found = np.zeros(len(genes))
    for pair in range(len(genes)):
        own, whole, inner, square = values[genes[pair]], sums[sources[pair]], 0.0, 1e-300
        for k in range(len(own)):
            others = emphasis[k] * (whole[k] - parts[pair] * own[k])
            inner += others * own[k]
            square += others**2 + (_FAINT * emphasis[k] * own[k]) ** 2
        found[pair] = inner / np.sqrt(square)
    return found


def _coherence(stated: Stated, z: np.ndarray) -> np.ndarray:
    """It sums `log(u exp(z) + (1 − u) exp(−z))` over the edges, each `z` held within 4. Any two targets meet twice."""

    def support(z: np.ndarray, up: np.ndarray) -> np.ndarray:
        return np.log(up * np.exp(z) + (1 - up) * np.exp(-z))

    ups, kind = np.unique(stated.up, return_inverse=True)
    density, by_chance = np.exp(-(_GRID**2) / 2), support(_GRID[:, None], ups)
    mean = density @ by_chance / density.sum()
    variance = (density @ (by_chance - mean) ** 2 / density.sum())[kind] * stated.confidence**2
    excess = stated.confidence * (support(z.clip(_GRID[0], _GRID[-1]), stated.up) - mean[kind])
    return np.bincount(stated.sources, excess) / np.sqrt(2 * np.bincount(stated.sources, variance))
