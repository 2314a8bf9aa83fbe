"""A solvent: a strong source whose amount is nearly constant.

No sample comes near its facet, so the inner cone takes the solutions for the solutes. What tells a solvent from
fractions of a whole is that the differences between samples are themselves blends of non-negative spectra.
"""

import numpy as np
from scipy.linalg import null_space

from unweave.spectra.model import DISTINCT, DOMINANT, DWARFING, STILL
from unweave.spectra.search import best_cone, gather
from unweave.spectra.space import Space


def solvent_cone(space: Space, rng: np.random.Generator) -> np.ndarray | None:
    """An unmixing matrix whose last source is a solvent, if the data have one."""
    cloud, k = space.cloud, len(space.basis)
    samples = space.coordinates * space.mixtures.noise
    facet, mean = np.linalg.lstsq(samples, np.ones(len(samples)))[0], samples.mean(axis=0)
    # Where the mean dwarfs all variation, a slight change in the solvent's amount is large beside the solutes. Where it
    # does not, a single difference that stays above 0 may be chance.
    dominance = space.mixtures.components.shares[0]
    slack, fewest = (STILL, 2) if dominance > DWARFING else (STILL / 2, 3)
    if k < fewest or dominance < DOMINANT or not cloud.basis.size or len(samples) < 2 * k:
        return None
    if np.std(samples @ facet) > STILL / 2:
        return None
    plane = null_space(facet[None])
    scores = (space.coordinates - np.outer(space.coordinates @ facet, mean / (mean @ facet))) @ plane
    unwhiten = plane @ np.linalg.qr(scores)[1].T
    points = cloud.basis.T @ unwhiten
    axes = np.linalg.qr(np.c_[points.sum(axis=0), np.eye(k - 1)])[0]
    axes *= np.copysign(1, points.sum(axis=0) @ axes[:, 0])
    if _negative_share(points @ axes[:, :1]) > slack:
        return None
    dual = gather(
        points @ axes, np.zeros((k - 1, 0)), (cloud.basis_noise, cloud.most_noise), ~np.eye(k - 1, dtype=bool), rng
    )[0]
    unmixing = best_cone(dual, np.zeros((0, k - 1)), rng).unmixing[0] if k > 2 else np.ones((1, 1))
    solutes = (unwhiten @ axes @ unmixing).T
    if _negative_share((solutes @ cloud.basis).T) > slack:
        return None
    unmixing = np.linalg.inv(np.r_[solutes, mean[None]])
    amounts = samples @ unmixing
    solvent = mean + (amounts[:, :-1] / amounts[:, -1:]).min(axis=0) @ solutes
    strong = np.linalg.norm(solvent) > (1 - DISTINCT) * np.linalg.norm(mean)
    return np.linalg.inv(np.r_[solutes, solvent[None]]) if strong else None


def _negative_share(spectra: np.ndarray) -> float:
    """The most that any column is below 0, by length."""
    return float((np.linalg.norm(spectra.clip(max=0), axis=0) / (np.linalg.norm(spectra, axis=0) + 1e-300)).max())
