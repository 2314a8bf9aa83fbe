"""The cone of mixtures, fitted by its facets.

With the data's coordinates `Y` and an unmixing matrix `W`, the amounts are `A = Y W`. Each is either 0 or drawn from an
exponential distribution, and is seen through Gaussian noise. The log likelihood is

    n log |det W| + Σ_ij log (π_j N(a_ij; 0, σ_j²) + (1 − π_j) (Exp * N)(a_ij; σ_j)).

Where samples lack a compound, the first term of the sum lays that compound's facet through them. Where none do, the
second keeps the amounts non-negative and the determinant draws the cone tight: the answer of least volume.

Arrays have a leading axis of cones, which are fitted side by side.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from unweave.spectra.model import DISTINCT, NOTICEABLE, STRAY, WIDEST

_COOLING = 0.75  # the most that a facet sharpens in one step
_TOLERANCE = 0.05  # of the zeros' standard deviation
_MOST_STEPS = 80
_ROOT_TWO_PI = np.sqrt(2 * np.pi)


@dataclass(frozen=True)
class Cloud:
    """Samples in the space of the sources, where noise is 1 in each direction if it is white."""

    coordinates: np.ndarray  # samples × sources
    counts: np.ndarray  # how many samples each stands for, with a mean of 1
    basis: np.ndarray  # sources × points at which spectra cannot be negative
    most_noise: float  # smooth noise can be this large in a sample's coordinates
    basis_noise: float  # and in a point's
    free: np.ndarray  # at [l, j], whether spectrum l may take in some of spectrum j


@dataclass(frozen=True)
class Cones:
    unmixing: np.ndarray  # scaled so that the amounts that are not 0 have a mean of 1
    sd: np.ndarray  # of each source's zeros
    absent: np.ndarray  # each source's share of zeros
    score: np.ndarray

    def take(self, which: np.ndarray) -> "Cones":
        return Cones(self.unmixing[which], self.sd[which], self.absent[which], self.score[which])

    def best(self) -> "Cones":
        return self.take(np.array([self.score.argmax()]))


def begin(cloud: Cloud, unmixing: np.ndarray) -> Cones:
    """Cones whose facets are so blurred that every sample bears on them."""
    amounts = cloud.coordinates @ unmixing
    size = np.copysign(np.abs(amounts).mean(axis=1), amounts.sum(axis=1))[:, None]
    sd = np.maximum((amounts / -size).max(axis=1, keepdims=True) / 3, DISTINCT)
    return Cones(unmixing / size, sd, np.full_like(sd, 0.2), np.zeros(len(unmixing)))


def descend(
    cloud: Cloud, cones: Cones, steps: int = _MOST_STEPS, *, walled: bool = False, counts: np.ndarray | None = None
) -> Cones:
    """Newton steps `W ← W (I + E)`, between updates of σ and π.

    Negative spectra always lower the score, but steer the steps only if `walled`, which is slower. `counts` replaces
    the cloud's, with a row for each cone.
    """
    n, k = cloud.coordinates.shape
    unmixing, sd, absent = cones.unmixing, cones.sd, cones.absent
    counts = cloud.counts[None, None] if counts is None else counts[:, None]
    total, identity = counts.sum(axis=2, keepdims=True), np.eye(k)
    placed = cloud.free.sum(axis=0)  # a facet can be laid through this many samples, whatever they are
    pairs = cloud.free.T[:, None] & cloud.free.T[..., None]
    gradient = firmness = np.zeros((1, k, k))
    for _ in range(steps):
        amounts = cloud.coordinates @ unmixing
        z = amounts / sd
        spike, slab, hazard = densities(z, sd)
        spike, slab = absent * spike, (1 - absent) * slab
        density = spike + slab + STRAY
        zero, present = spike / density, slab / density

        slope = (present * (hazard - sd) - zero * z) / sd
        # Half of a log barrier's curvature keeps a step from carrying a facet past the samples.
        stiffness = np.maximum(zero + present * hazard * (hazard + z - sd), 0.5 / (1 + z * z)) / sd**2
        drawn = amounts.mT * counts
        if walled:
            _, gradient, firmness = negativity(cloud, unmixing)
        # One matrix for each column of E.
        curvature = (drawn[:, None] * stiffness.mT[:, :, None]) @ amounts[:, None] * pairs
        curvature += (total + firmness.mT)[..., None] * identity
        step = np.linalg.solve(curvature, ((drawn @ slope + gradient) * cloud.free).mT[..., None])[..., 0].mT

        n_zero, sd_score = counts @ zero, present * (sd**2 - hazard * (z + sd))
        wider = counts @ (zero * z * z + np.maximum(sd_score, 0))
        narrower = n_zero + counts @ np.maximum(-sd_score, 0) - placed
        learned = sd * np.sqrt(np.clip(wider / np.maximum(narrower, 1e-9), 0.4, 2))
        white = np.sqrt((unmixing * unmixing).sum(axis=1, keepdims=True))
        widest = np.maximum(np.minimum(cloud.most_noise * white, WIDEST), _COOLING * sd)
        learned = np.maximum(np.minimum(learned, widest), white)
        positive = present + STRAY / density * (z > 0)  # or a rare source's few samples could all pass for strays
        mean = np.clip(amounts + sd * (hazard - sd), 0, -np.log(STRAY))
        mean = (counts @ (positive * mean) + sd) / (counts @ positive + 1)
        settled = np.abs(amounts @ step / sd).mean(axis=1).max() < _TOLERANCE > np.abs(learned / sd - 1).max()
        last = unmixing
        unmixing, sd, absent = unmixing @ (identity + step) / mean, learned / mean, (n_zero + 0.5) / (total + 1)
        if settled:
            break
    score = n * np.linalg.slogdet(last)[1] + (counts @ np.log(density)).sum(axis=(1, 2)) - negativity(cloud, last)[0]
    return Cones(unmixing, sd, absent, score + np.log(sd[:, 0]) @ placed)


def densities(z: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At the amounts `z * sd`: the density of zeros, that of the others, and the latter's inverse Mills ratio."""
    z = np.maximum(z, -20)
    shifted = np.maximum(z - sd, -25)
    inside = ndtr(shifted)
    slab = np.exp(np.minimum(sd * (sd / 2 - z), 300)) * inside
    return _bell(z) / sd, slab, _bell(shifted) / inside


def _bell(z: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * np.minimum(z * z, 1000)) / _ROOT_TWO_PI


def negativity(cloud: Cloud, unmixing: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The penalty on negative spectra, its gradient, and a diagonal bound on its curvature."""
    n, n_points = len(cloud.coordinates), max(cloud.basis.shape[1], 1)
    mixing = np.linalg.inv(unmixing)
    spectra = mixing @ cloud.basis
    error = cloud.basis_noise**2 * (mixing**2 @ (1 / (cloud.coordinates**2).sum(axis=0)))
    slack = np.sqrt((2 * NOTICEABLE) ** 2 * (spectra * spectra).sum(axis=2) / n_points + 4 * error)[..., None]
    below, size = np.minimum(spectra + slack / 2, 0), np.abs(spectra)
    stiffness = (below < 0) * (n / n_points / slack**2)
    force = stiffness * below
    return (force * below).sum(axis=(1, 2)) / 2, force @ spectra.mT, stiffness * (cloud.free @ size) @ size.mT
