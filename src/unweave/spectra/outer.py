"""The outer cone, whose spectra are as different as non-negative ones can be, and the answer between the cones."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dct

from unweave.spectra.facets import Cloud, begin, descend, negativity
from unweave.spectra.model import CLEAR, NARROW, NOTICEABLE, RICH, STRONG, TRACES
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
    (points, rows), scale = space.points(loose, rng), space.scale
    start = (np.linalg.inv(inner) / scale).T[None]
    cone = descend(points, begin(points, start), _STEPS)
    if negativity(points, cone.unmixing)[0] > 1:
        cone = descend(points, begin(points, np.r_[cone.unmixing, start]), _STEPS, walled=True).best()
    features = _features(space)
    if features > RICH:  # broad bands trace a smooth curve, which any facet touches at many points
        zeros[rows] = evident_zeros(points, cone) & loose.any(axis=1)
    spacing = _spacing(points.coordinates @ cone.unmixing[0] - (CLEAR - 1) * cone.sd[0], points.counts)
    return Outer(np.linalg.inv(cone.unmixing[0].T * scale), zeros, np.maximum(spacing, 2 / max(features, 0.1) ** 2))


def purified(space: Space, unmixing: np.ndarray, free: np.ndarray) -> np.ndarray | None:
    """If a spectrum holds all the narrow lines of another, as that of an impure stock does: the cone without them."""
    spectra = np.linalg.solve(unmixing, space.cloud.basis)
    if not spectra.size:
        return None
    sizes, slopes = np.linalg.norm(spectra, axis=1), np.diff(spectra)
    held = np.minimum(room(spectra), slopes @ slopes.T / (slopes**2).sum(axis=1).clip(1e-300)) * free
    held *= held * sizes > NARROW / 2 * sizes[:, None]
    return unmixing @ (np.eye(len(held)) + held) if held.any() and _features(space) > 2 * RICH else None


def room(spectra: np.ndarray) -> np.ndarray:
    """At [l, j], how much of spectrum j can be taken from spectrum l before that turns negative."""
    floor = spectra.clip(0) + NOTICEABLE * spectra.max(axis=1, keepdims=True, initial=0)
    return np.array([(floor[:, row > 0] / row[row > 0]).min(axis=1, initial=1 / NOTICEABLE) for row in spectra]).T


def without_negative_spectra(cloud: Cloud, unmixing: np.ndarray) -> np.ndarray | None:
    """If a spectrum goes far below 0: the nearest cone that loses least when spectra and amounts are cut at 0."""
    spectra, amounts = np.linalg.solve(unmixing, cloud.basis), cloud.coordinates @ unmixing
    sizes, masses = np.linalg.norm(spectra, axis=1), np.linalg.norm(amounts, axis=0)
    free = cloud.free & (np.linalg.norm(spectra.clip(max=0), axis=1) > STRONG * sizes)[:, None]
    if not free.any():
        return None
    from scipy.optimize import leastsq

    floor = amounts.clip(max=0)

    def blend(added: np.ndarray) -> np.ndarray:
        found = np.eye(len(free))
        found[free] = added
        return found * sizes[:, None] / sizes

    def lost(added: np.ndarray) -> np.ndarray:
        cut = masses[:, None] * (blend(added) @ spectra), (amounts @ np.linalg.inv(blend(added)) - floor) * sizes
        return np.r_[np.concatenate(cut, axis=None).clip(max=0), NOTICEABLE * (masses * sizes).min() * added]

    return unmixing @ np.linalg.inv(blend(leastsq(lost, np.zeros(free.sum()), ftol=1e-4, full_output=True)[0]))


def _features(space: Space) -> float:
    """Over how many frequencies the slopes of the spectra spread their power, for each source."""
    basis, noise = space.cloud.basis, space.cloud.basis_noise / space.scale
    waves = dct(basis, norm="ortho")
    power = (waves**2 * (np.abs(waves) > (CLEAR + 1) * noise[:, None])).sum(axis=0) * np.arange(basis.shape[1]) ** 2
    return float(power.sum() ** 2 / (power @ power + 1e-300)) / len(basis)


def between(space: Space, inner: np.ndarray, sd: np.ndarray, outer: Outer, loose: np.ndarray) -> np.ndarray:
    """The posterior mean of the cone.

    The samples nearest to a facet miss it by about their spacing, and a spectrum's lowest point misses 0 likewise, or
    by more if it has few features. Both gaps are exponential, and their sum is the distance between the two cones.
    """
    k, amounts = len(inner), space.cloud.coordinates @ inner
    pure = pure_samples(amounts, sd).any(axis=0)
    inner_gap = np.maximum(
        _spacing(amounts - (CLEAR - 1) * sd, space.cloud.counts) * np.where(pure, TRACES, 1)[:, None], sd / k
    )
    blend = np.linalg.solve(outer.unmixing, inner)  # the outer spectra in terms of the inner
    own = np.diag(blend)
    if outer.gaps is None or (own <= 0).any():
        return inner
    reach = (np.eye(k) - blend / own[:, None]) * loose
    outer_gap = (outer.gaps / own)[:, None] * own
    rate = np.clip(np.abs(reach) * (1 / inner_gap - 1 / outer_gap), -50, 50) + 1e-6
    share = np.where(outer.zeros.any(axis=0, keepdims=True).T, 1, 1 / rate - 1 / np.expm1(rate))
    share[pure & (np.abs(reach).sum(axis=1) < STRONG) & outer.zeros.any(axis=0)] = 0  # a pure sample with these zeros
    return inner @ np.linalg.inv(np.eye(k) - share * reach)


def _spacing(amounts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each facet, how far it is expected to tilt towards each other source before it meets the true one."""
    k, order = amounts.shape[1], np.argsort(amounts, axis=0)
    votes = np.cumsum(distinct(amounts, counts)[order], axis=0)
    last = (votes < np.minimum(2 * k, votes[-1] / 2)).sum(axis=0)
    return amounts[order[last, np.arange(k)], np.arange(k)].clip(0) / k
