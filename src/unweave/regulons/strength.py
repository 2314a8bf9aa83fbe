"""Whether an unnamed source is real, and whether its zeros are: each beside what chance would give."""

import numpy as np

from unweave.core.lowrank import noise_edge

_STAND_INS = 3


def strengths(squared_z: np.ndarray, gram: np.ndarray, covariance: np.ndarray, freedom: float) -> np.ndarray:
    """For each source, its singular value as a multiple of that of chance: above 1, it is real.

    It must stand out from the noise although its genes were picked to agree, also without its best gene, and also from
    the best mix of other sources. The weakest are judged first, and one that fails stands in for no other.
    `squared_z` is that of each edge, `gram` is `P Σ⁻¹ Pᵀ`, and `covariance` is that of the activities' errors.
    """
    n_genes, sizes = len(squared_z), np.count_nonzero(squared_z, axis=0).clip(1)
    picked = np.minimum(sizes * (1 + 2 * np.log(n_genes / sizes)), n_genes)  # as many random genes have as much noise
    energy = np.diag(gram) / np.diag(covariance)
    others = squared_z.sum(axis=0) - squared_z.max(axis=0)
    ratio = np.minimum(energy / noise_edge(freedom, picked), others / 4 / (sizes + np.log(n_genes)))
    for source in np.argsort(energy):
        if ratio[source] > 1:
            contrast = _contrast(gram, source, ratio > 1, freedom)
            unique = max(contrast @ gram @ contrast, 0) / (contrast @ covariance @ contrast)
            involved = min(sizes @ np.minimum(contrast**2, 1), picked[source])
            ratio[source] = min(
                ratio[source], unique / noise_edge(max(freedom + 1 - np.count_nonzero(contrast), 1), involved)
            )
    return np.sqrt(ratio)


def _contrast(gram: np.ndarray, source: int, allowed: np.ndarray, freedom: float) -> np.ndarray:
    """The coefficients of an activity less its fit by the others; with few samples, by those that explain it best."""
    contrast = (np.arange(len(gram)) == source).astype(float)
    others, plenty = allowed & (contrast == 0), freedom > _STAND_INS * allowed.sum()
    members = others & plenty
    for _ in range(1 if plenty else _STAND_INS):
        best = np.argmax((gram @ contrast) ** 2 / np.diag(gram) * (others & ~members))
        members[best] = others[best]
        among = gram[members][:, members]
        contrast[members] = -np.linalg.solve(among + 1e-9 * np.diag(np.diag(among)), gram[members, source])
    return contrast


def sparsity(z: np.ndarray, probability: np.ndarray, priors: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """For each source, the log likelihood ratio of its z-scores under its prior, against weights with no zeros.

    Those, whether normal or in two humps, could be mixed with any others and fit as well.
    """

    def density(mean: np.ndarray | float, variance: np.ndarray) -> np.ndarray:
        return np.exp(-((z - mean) ** 2) / 2 / variance) / np.sqrt(variance)

    chance, up, hump, width = probability.mean(axis=0), *priors.T[1:]
    hump, width, absent = hump * np.sqrt(precision), 1 + width * precision, 1 - probability + 1e-9
    null = density(0, np.sum(absent * z**2, axis=0) / absent.sum(axis=0) + 1e-9)
    mixture = (1 - chance) * null + chance * (up * density(hump, width) + (1 - up) * density(-hump, width))
    size, rest = np.abs(z).mean(axis=0), np.abs(z).var(axis=0) + 1e-9
    others = density(0, size**2 + rest), (density(size, rest) + density(-size, rest)) / 2
    return np.min([np.log((mixture + 1e-300) / (other + 1e-300)).sum(axis=0) for other in others], axis=0)
