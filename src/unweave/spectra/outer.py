"""The outer cone, whose spectra are as different as non-negative ones can be, and the answer between the cones."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dct

from unweave.spectra.facets import begin, descend, negativity
from unweave.spectra.model import CLEAR, RICH, STILL, STRONG
from unweave.spectra.space import Space
from unweave.spectra.zeros import distinct, evident_zeros, pure_samples

_STEPS = 30


@dataclass(frozen=True)
class Outer:
    unmixing: np.ndarray  # scaled so that each spectrum has a mean of 1 where it is not 0
    zeros: np.ndarray  # points × sources
    gaps: np.ndarray | None  # by how much each spectrum is expected to miss 0


def outer_cone(space: Space, inner: np.ndarray, loose: np.ndarray, rng: np.random.Generator) -> Outer:
    """The facet likelihood with points in place of samples. Only `loose` entries move."""
    zeros = np.zeros(space.cloud.basis.shape[::-1], bool)
    if not zeros.size or not loose.any():
        return Outer(inner, zeros, None)
    points, rows, scale = space.points(loose, rng)
    start = (np.linalg.inv(inner) / scale).T[None]
    cone = descend(points, begin(points, start), _STEPS)
    if negativity(points, cone.unmixing)[0] > 1:
        cone = descend(points, begin(points, np.r_[cone.unmixing, start]), _STEPS, walled=True).best()
    features = _features(space.cloud.basis, space.cloud.basis_noise / scale) / len(inner)
    if features > RICH:  # broad bands trace a smooth curve, which any facet touches at many points
        zeros[rows] = evident_zeros(points, cone) & loose.any(axis=1)
    spacing = _spacing(points.coordinates @ cone.unmixing[0] - (CLEAR - 1) * cone.sd[0], points.counts)
    return Outer(np.linalg.inv(cone.unmixing[0].T * scale), zeros, np.maximum(spacing, 2 / max(features, 0.1) ** 2))


def _features(basis: np.ndarray, noise: np.ndarray) -> float:
    """Over how many frequencies the slopes of the spectra spread their power."""
    waves = dct(basis, norm="ortho")
    power = (waves**2 * (np.abs(waves) > (CLEAR + 1) * noise[:, None])).sum(axis=0) * np.arange(basis.shape[1]) ** 2
    return float(power.sum() ** 2 / (power @ power + 1e-300))


def between(
    space: Space, inner: np.ndarray, sd: np.ndarray, outer: Outer, loose: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """The posterior mean of the cone, and the zeros of its spectra if there are any.

    The samples nearest to a facet miss it by about their spacing, and a spectrum's lowest point misses 0 likewise, or
    by more if it has few features. Both gaps are exponential, and their sum is the distance between the two cones.
    """
    k, amounts = len(inner), space.cloud.coordinates @ inner
    pure = pure_samples(amounts, sd).any(axis=0)
    inner_gap = np.maximum(
        _spacing(amounts - (CLEAR - 1) * sd, space.cloud.counts) * np.where(pure, STILL, 1)[:, None], sd / k
    )
    blend = np.linalg.solve(outer.unmixing, inner)  # the outer spectra in terms of the inner
    own = np.diag(blend)
    if outer.gaps is None or (own <= 0).any():
        return inner @ (np.eye(k) + inner_gap * loose * (not space.cloud.basis.size)), None
    reach = (np.eye(k) - blend / own[:, None]) * loose
    outer_gap = (outer.gaps / own)[:, None] * own
    rate = np.clip(np.abs(reach) * (1 / inner_gap - 1 / outer_gap), -50, 50) + 1e-6
    share = np.where(outer.zeros.any(axis=0, keepdims=True).T, 1, 1 / rate - 1 / np.expm1(rate))
    share[pure & (np.abs(reach).sum(axis=1) < STRONG) & outer.zeros.any(axis=0)] = 0  # a pure sample with these zeros
    return inner @ np.linalg.inv(np.eye(k) - share * reach), outer.zeros if outer.zeros.any() else None


def _spacing(amounts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each facet, how far it is expected to tilt towards each other source before it meets the true one."""
    k, order = amounts.shape[1], np.argsort(amounts, axis=0)
    votes = np.cumsum(distinct(amounts, counts)[order], axis=0)
    last = (votes < np.minimum(2 * k, votes[-1] / 2)).sum(axis=0)
    return amounts[order[last, np.arange(k)], np.arange(k)].clip(0) / k
