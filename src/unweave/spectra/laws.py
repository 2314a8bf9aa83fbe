"""Amounts that follow a law with a few parameters, such as a rate law or a peak shape; the spectra follow linearly."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr

from unweave.spectra.mixtures import Mixtures
from unweave.spectra.model import CLEAR, DISTINCT, FEW, GAP, NOTICEABLE, RESOLUTION, STILL
from unweave.spectra.series import Series
from unweave.spectra.space import Space

_STEP = 1e-5  # for derivatives
_MOST_STEPS = 40
_STRETCHES, _WALL_POINTS, _MOST_PEAKS = 8, 60, 8


@dataclass(frozen=True)
class Law:
    """Least squares by variable projection (Golub and Pereyra 1973), on the scores of the leading components."""

    mixtures: Mixtures
    profiles: Callable[[np.ndarray], np.ndarray]  # from sets × parameters to sets × samples × sources
    n_sources: int
    walled: bool = False  # whether negative spectra count as misfit, which keeps two profiles from merging

    def amounts(self, sets: np.ndarray) -> np.ndarray:
        """In the units of the mixtures' noise."""
        return self.profiles(sets) / self.mixtures.noise

    def residuals(self, sets: np.ndarray) -> np.ndarray:
        span = np.linalg.qr(self.amounts(sets))[0]
        return self._scores - span @ (span.mT @ self._scores)

    def misfits(self, sets: np.ndarray) -> np.ndarray:
        """Sets × all that the fit squares and sums: the residuals and, if `walled`, the spectra where below 0."""
        if not self.walled:
            return self.residuals(sets).reshape(len(sets), -1)
        span, root = np.linalg.qr(self.amounts(sets))
        along, right = span.mT @ self._scores, self.mixtures.components.right[: self._scores.shape[1]]
        root = root / np.linalg.norm(root, axis=1, keepdims=True) + RESOLUTION * np.eye(self.n_sources)
        step = right.shape[1] // _WALL_POINTS + 1
        below = np.minimum(np.linalg.solve(root, along) @ right[:, ::step], 0) * DISTINCT * np.sqrt(step)
        return np.concatenate([part.reshape(len(sets), -1) for part in (self._scores - span @ along, below)], axis=1)

    def costs(self, sets: np.ndarray) -> np.ndarray:
        return (self.misfits(sets) ** 2).sum(axis=1)

    def fit(self, start: np.ndarray) -> np.ndarray:
        from scipy.optimize import leastsq

        options = {"ftol": 1e-4, "maxfev": _MOST_STEPS, "full_output": True}
        return leastsq(lambda one: self.misfits(one[None])[0], start, Dfun=self._jacobian, **options)[0]

    def misfit(self, parameters: np.ndarray, overlooked: float = NOTICEABLE) -> float:
        """The strongest component of the residuals, over twice that of the noise or a share of the variation."""
        parts, level = self.mixtures.components, 1 / self.mixtures.noise / np.linalg.norm(1 / self.mixtures.noise)
        floor = max(np.r_[parts.singular_values, 0][max(self.mixtures.n_compounds, 1)], parts.edge(self.n_sources))
        variation = np.linalg.norm(self._scores - level @ (level.T @ self._scores), 2)
        return float(np.linalg.norm(self.residuals(parameters[None])[0], 2) / max(GAP * floor, overlooked * variation))

    def negativity(self, parameters: np.ndarray) -> float:
        """How far the spectra go below 0, over what may be overlooked."""
        inverse = np.linalg.pinv(self.amounts(parameters[None])[0])
        spectra = inverse @ self.mixtures.values
        below = np.minimum(spectra + (CLEAR - 1) * np.linalg.norm(inverse, axis=1, keepdims=True), 0)
        shares = np.linalg.norm(below, axis=1) / (np.linalg.norm(spectra, axis=1) + 1e-300)
        return 0 if self.mixtures.signed else float(shares.max() / NOTICEABLE)

    def covariance(self, parameters: np.ndarray) -> np.ndarray:
        """A sandwich, in which each component of the residuals has its own size and memory (an AR(1) process).

        A variance is raised to that of the jackknife over stretches of the axis, if those disagree by more.
        """
        residuals = self.residuals(parameters[None])[0]
        axes = np.linalg.svd(residuals, full_matrices=False)[2].T
        jacobian = np.einsum("nrp,rc->cnp", self._jacobian(parameters).reshape(*residuals.shape, -1), axes)
        residuals = residuals @ axes
        squares = (residuals**2).sum(axis=0) + 1e-300
        memory = np.clip((residuals[1:] * residuals[:-1]).sum(axis=0) / squares, 0, 1 - 2 / len(residuals))
        variances = np.maximum(squares / len(residuals), 1) * (1 + memory) / (1 - memory)
        grams = jacobian.mT @ jacobian
        sizes, directions = np.linalg.eigh(grams.sum(axis=0))
        unseen = sizes < RESOLUTION**2 * sizes[-1] + RESOLUTION
        inverse = directions / np.where(unseen, np.inf, sizes) @ directions.T
        right = axes.T @ self.mixtures.components.right[: len(axes)]
        overlaps = np.array([part @ part.T for part in np.array_split(right, _STRETCHES, axis=1)])
        scores = np.einsum("bcd,cpd->bp", overlaps, jacobian.mT @ residuals)
        without_each = grams.sum(axis=0) - np.einsum("bcd,cnp,dnq->bpq", overlaps, jacobian, jacobian, optimize=True)
        moves = np.linalg.pinv(without_each) @ scores[..., None]
        by_time, by_axis = inverse @ np.tensordot(variances, grams, 1) @ inverse, (moves @ moves.mT).sum(axis=0)
        ratio = np.sqrt(np.maximum(np.diag(by_axis) / (np.diag(by_time) + RESOLUTION**4), 1))
        return by_time * np.outer(ratio, ratio) + directions * unseen @ directions.T / RESOLUTION

    def _jacobian(self, parameters: np.ndarray) -> np.ndarray:
        moved = self.misfits(parameters + _STEP * np.eye(len(parameters) + 1, len(parameters)))
        return (moved[:-1] - moved[-1]).T / _STEP

    @cached_property
    def _scores(self) -> np.ndarray:
        parts = self.mixtures.components
        rank = max(self.n_sources, min(parts.above_white, parts.count + FEW))
        return parts.left[:, :rank] * parts.singular_values[:rank]


def peak_vertices(space: Space, series: Series) -> tuple[np.ndarray, bool] | None:
    """The spectra, in the space's coordinates, if one run is a sum of Gaussian peaks with exponential tails.

    Also returns whether one tail fits all peaks. What is there at both ends of the run is the eluent, and is constant.
    """
    run, k = series.runs[0], len(space.basis)
    path = (space.coordinates * series.noise)[run]
    start, end, change = np.linalg.norm([path[0], path[-1], path[-1] - path[0]], axis=1)
    eluent = min(start, end) > 2 * change + CLEAR * space.cloud.most_noise
    path, n_peaks = path - eluent * path[0], k - int(eluent)
    sizes = np.linalg.norm(path, axis=1)
    if len(series.runs) > 1 or not 1 < k <= _MOST_PEAKS or max(sizes[0], sizes[-1]) > sizes.max() / 2:
        return None
    # Each peak adds 1 to the sum of the leverages, however small it is.
    leverage = np.cumsum((np.linalg.svd(path, full_matrices=False)[0][:, :n_peaks] ** 2).sum(axis=1)) / n_peaks
    early, late = np.interp([STILL, 1 - STILL], leverage, series.times[run])
    if early == late:
        return None
    times = (series.times - early) / (late - early)

    def peaks(sets: np.ndarray) -> np.ndarray:
        centres, widths, tails = np.split(sets[:, None], [n_peaks, 2 * n_peaks], axis=2)
        found = _tailing((times[:, None] - centres) * np.exp(-widths.clip(-9, 9)), np.exp((tails - widths).clip(-4, 4)))
        return np.concatenate([found, np.ones((*found.shape[:2], k - n_peaks))], axis=2)

    law = Law(space.mixtures, peaks, k, walled=not (space.mixtures.signed or len(space.mixtures.background)))
    places, width = (np.arange(n_peaks) + 0.5) / n_peaks, np.full(n_peaks, -np.log(1 + n_peaks))
    apart, nested = np.interp(places, leverage, times[run]), np.full(n_peaks, 0.5)
    # Side by side, without and with tails, or one inside another.
    starts = np.array([np.r_[apart, width, -2.5], np.r_[apart - 0.1, width, -0.7], np.r_[nested, -2 * places, -2.5]])
    fits = []
    for start in starts[np.argsort(law.costs(starts))]:
        fits.append(law.fit(start))
        if law.misfit(fits[-1], 0) <= 1:
            break
    best = fits[law.costs(np.array(fits)).argmin()]
    if not (shared := law.misfit(best, 0) <= 1):
        best = law.fit(np.r_[best, np.full(n_peaks - 1, best[-1])])
    if law.misfit(best, 0) > 1 or law.negativity(best) > 1:
        return None
    vertices = np.linalg.lstsq(law.amounts(best[None])[0], space.coordinates)[0]
    return (vertices, shared) if np.linalg.matrix_rank(vertices) == k else None


def _tailing(x: np.ndarray, tail: np.ndarray) -> np.ndarray:
    """The exponentially modified Gaussian, with both arguments in units of its width, moved so that it peaks near 0."""
    x = x + np.log1p(tail)
    return np.exp(np.maximum(log_ndtr(x - 1 / tail) + (0.5 / tail - x) / tail, -200)) / tail
