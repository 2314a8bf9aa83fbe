"""Feasible bands: the range of spectra and amounts over all cones that meet the constraints within the noise."""

from dataclasses import dataclass, replace

import numpy as np

from unweave.sources.fit import Fit
from unweave.spectra.model import CLEAR, DISTINCT, NARROW, NOTICEABLE, Z95
from unweave.spectra.walk import walks

_SWEEPS = 6
_FEWEST_WALKS, _MOST_WALKS, _WORK = 3, 48, 300_000
_ROWS_AT_ONCE = 4_000


@dataclass(frozen=True)
class Limits:
    """What a cone must respect on one side: rows × sources, for the amounts or for the spectra."""

    values: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def joined(self, other: "Limits") -> "Limits":
        return Limits(np.r_[self.values, other.values], np.r_[self.low, other.low], np.r_[self.high, other.high])

    def times(self, unit: np.ndarray) -> "Limits":
        return Limits(self.values * unit, self.low * unit, self.high * unit)

    def blends(self) -> np.ndarray:
        """For each source, a matrix that turns unit normal draws into blends of the others that its zeros allow."""
        k = self.values.shape[1]
        curvature = (self.values.T / (self.high - self.low).T[:, None] ** 2) @ self.values + np.eye(k)
        others = ~np.eye(k, dtype=bool)
        sizes, axes = np.linalg.eigh(curvature * others[:, None] * others[..., None] + np.eye(k) * ~others[:, None])
        return axes / np.sqrt(np.maximum(sizes, 1))[:, None]


def non_negative(
    values: np.ndarray, sd: np.ndarray, zeros: np.ndarray | None = None, bias: np.ndarray | float = 0
) -> Limits:
    """Limits for values that are at least 0, and 0 at the `zeros`, but for noise and a `bias` that they share.

    A facet through many zeros is sharper than any of them, by the root of each one's leverage.
    """
    clean = np.where(values > (CLEAR - 1) * sd, values, 0) * (1 if zeros is None else ~zeros)
    low, high = np.zeros_like(values) - (CLEAR - 1) * sd - bias, np.full_like(values, np.inf)
    for j in np.flatnonzero(np.any(zeros, axis=0)) if zeros is not None else ():
        on = clean[zeros[:, j]]  # type: ignore[index]
        leverage = (on @ np.linalg.inv(on.T @ on + np.diag(sd**2)) * on).sum(axis=1)
        slack = CLEAR * sd[j] * np.sqrt(leverage + 1e-6) + np.broadcast_to(bias, len(sd))[j]
        low[zeros[:, j], j], high[zeros[:, j], j] = -slack, slack  # type: ignore[index]
    return Limits(clean, low, high)


def feasible_turns(amounts: Limits, spectra: Limits, free: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Matrices T at the edges of the feasible set, such that `A T` and `T⁻¹ S` are another answer.

    Walks set out from the given answer, and each keeps its own direction for every pair of sources: the first all
    outwards, the last all inwards. They are fewer when the `n` samples are many.
    """
    k, pairs = len(free), np.argwhere(free)
    if not len(pairs):
        return np.eye(k)[None]
    unit = 1 / np.maximum(np.sqrt(np.mean(amounts.values**2, axis=0)), np.abs(amounts.low).min(axis=0) + 1e-150)
    amounts, spectra = amounts.times(unit), spectra.times(1 / unit)
    tracked = Limits(np.eye(k), np.full((k, k), -np.inf), np.full((k, k), np.inf))
    both = tracked.joined(amounts).joined(spectra)
    start, low, high = (np.ascontiguousarray(part.T) for part in (both.values, both.low, both.high))
    most = _MOST_WALKS // 3 if np.isfinite(amounts.high).any(axis=0).all() else _MOST_WALKS  # zeros leave little room
    n_walks = int(np.clip(_WORK / (k * k * (n + len(spectra.values))), _FEWEST_WALKS, most))

    shape = n_walks, _SWEEPS
    blends = np.concatenate([amounts.blends(), spectra.blends()]) @ rng.standard_normal((*shape, 2 * k, k, 1))
    blends = blends[..., 0] * np.r_[free.T, free]
    blends /= np.abs(blends).max(axis=-1, keepdims=True) + 1e-300
    blends = np.concatenate([np.broadcast_to(np.eye(k)[pairs[:, 0]], (*shape, len(pairs), k)), blends], axis=2)
    sources = np.r_[pairs[:, 1], np.arange(2 * k)]
    outwards = rng.random((n_walks, 1, len(pairs))) < np.linspace(1.1, -0.1, n_walks)[:, None, None]
    ways = np.concatenate([np.broadcast_to(2.0 * outwards - 1, (*shape, len(pairs))), np.ones((*shape, 2 * k))], axis=2)
    fractions = ways * rng.random(ways.shape) ** (1 / np.arange(1, _SWEEPS + 1))[:, None]
    orders = rng.random(ways.shape).argsort(axis=2)

    turns = walks(start, low, high, k + len(amounts.values), sources, np.ascontiguousarray(blends), fractions, orders)
    return np.r_[np.eye(k)[None], turns.reshape(-1, k, k)] * unit[:, None] / unit


def with_bands(fit: Fit, turns: np.ndarray, *, closure: bool, in_units: int = 0, sigmas: float = Z95) -> Fit:
    """The fit with the envelope of its other answers and of the noise, and with errors that include them.

    The envelope lies `sigmas` standard errors out.

    Another answer's spectra are scaled to the length of the fit's, unless closure sets the scale, or the source is
    among the first `in_units`. No band is narrower than a hundredth of an amount or of a spectrum's peak: an offset or
    a curvature of that size leaves no trace in the residuals.
    """
    assert fit.weight_se is not None
    assert fit.signal_se is not None
    inverses = np.linalg.inv(turns)
    gram = fit.signals @ fit.signals.T
    scale = (
        inverses.sum(axis=2).clip(NOTICEABLE)
        if closure
        else np.sqrt((inverses @ gram * inverses).sum(axis=2) / np.where(np.diag(gram) > 0, np.diag(gram), np.inf))
    )
    scale[scale == 0] = 1
    scale[:, :in_units] = 1
    floor = NOTICEABLE * np.abs(fit.signals).max(axis=1) * fit.signal_se.any(axis=1)
    least = np.where((fit.signals < 0).any(axis=1), -np.inf, 0)
    weights = envelope(fit.weights, fit.weight_se, turns * scale[:, None], 0, NOTICEABLE * fit.weights)
    signals = envelope(fit.signals.T, fit.signal_se.T, (inverses / scale[..., None]).mT, least, floor)
    return replace(
        fit,
        turns=turns * scale[:, None],
        weight_band=weights[0],
        weight_se=np.hypot(fit.weight_se, weights[1] / sigmas),
        weight_width=weights[2],
        signal_band=signals[0].mT,
        signal_se=np.hypot(fit.signal_se, signals[1].T / sigmas),
        signal_width=signals[2],
        ambiguous=np.maximum(weights[2], signals[2]) > NARROW,
    )


def envelope(
    values: np.ndarray, se: np.ndarray, turns: np.ndarray, least: np.ndarray | float, floor: np.ndarray | float = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lowest and highest values, the farthest that another answer lies, and each source's width.

    A width is the most of another answer that no multiple of this one explains, over this one's standard deviation.
    """
    k, reach = values.shape[1], np.empty((2, *values.shape))
    changes = (turns - np.eye(k)).mT.reshape(-1, k)
    for rows in (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(values), _ROWS_AT_ONCE)):
        others = (changes @ values[rows].T).reshape(len(turns), k, -1)
        reach[:, rows] = others.min(axis=0).T, others.max(axis=0).T
    farthest = np.maximum(-reach[0], reach[1])
    # The walks stop short of the corners of the feasible set.
    reach = np.sqrt(((1 + DISTINCT) * reach) ** 2 + ((Z95 * se) ** 2 + floor**2))
    band = np.array([np.maximum(values - reach[0], least), values + reach[1]])

    gram = values.T @ values
    size, along = np.where(np.diag(gram) > 0, np.diag(gram), 1), np.einsum("rlj,lj->rj", turns, gram)
    across = np.einsum("rlj,rlj->rj", turns, gram @ turns) - along**2 / size
    foreign = (across * (size / np.maximum(along, 1e-9 * size)) ** 2).max(axis=0).clip(0)
    noise = np.einsum("ij,ij,ij->j", se, se, values != 0)
    variation = np.maximum(size - values.sum(axis=0) ** 2 / len(values), NOTICEABLE**2 * size)
    return band, farthest, np.minimum(np.sqrt((foreign + noise) / variation), 1)
