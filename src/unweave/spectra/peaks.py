"""Elution: profiles with a single peak, and peaks of one shape."""

import numpy as np
from scipy.special import log_ndtr

from unweave.spectra.laws import Law
from unweave.spectra.model import CLEAR, STILL
from unweave.spectra.series import BINS, Series
from unweave.spectra.space import Space

_MOST_PEAKS = 8
_STARTS = 40


def peak_vertices(space: Space, series: Series, rng: np.random.Generator) -> tuple[np.ndarray, bool] | None:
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
    shares = (np.arange(n_peaks) + rng.random((_STARTS, n_peaks))) / n_peaks * rng.uniform(0.5, 1, (_STARTS, 1))
    widths = rng.uniform(-2, 0, (_STARTS, 1)) + rng.normal(0, 0.5, shares.shape)
    starts = np.c_[np.interp(shares, leverage, times[run]), widths, rng.uniform(-2.5, 0, _STARTS)]
    first, second = starts[np.argsort(law.costs(starts))[:2]]
    if law.misfit(best := law.fit(first), 0) > 1:
        best = min(best, law.fit(second), key=lambda one: law.costs(one[None])[0])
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


def binned(series: Series, amounts: np.ndarray) -> list[np.ndarray]:
    """Each run's profiles as means over a few dozen stretches."""
    starts = (np.unique(np.arange(BINS) * len(run) // BINS) for run in series.runs)
    return [
        np.add.reduceat((amounts * series.noise)[run], at) / np.diff(at, append=len(run))[:, None]
        for run, at in zip(series.runs, starts, strict=True)
    ]


def dips(profiles: list[np.ndarray]) -> np.ndarray:
    """For each source, the depth of its deepest valley between two peaks of one run."""
    highs = [np.minimum(np.maximum.accumulate(run), np.maximum.accumulate(run[::-1])[::-1]) for run in profiles]
    return np.max([(high - run).max(axis=0) for high, run in zip(highs, profiles, strict=True)], axis=0)


def with_single_peak(
    profiles: list[np.ndarray], j: int, sd: float, absent: np.ndarray, most: np.ndarray
) -> np.ndarray | None:
    """The least of the other sources to add to source j so that it has one peak a run, or None if nothing does.

    `absent` are the amounts of samples in which it must stay 0, and `most` is what the other spectra can give up.
    """
    from scipy.optimize import linprog

    every, steps = np.concatenate(profiles), [np.diff(run, axis=0) for run in profiles]
    bounds = [(1, 1) if i == j else (None, limit) for i, limit in enumerate(most)]
    best = None
    for peaks in {tuple(run[:, i].argmax() for run in profiles) for i in range(len(most))}:
        falls = [np.sign(np.arange(len(d)) - peak + 0.5)[:, None] * d for d, peak in zip(steps, peaks, strict=True)]
        rows = np.concatenate([*falls, -every, absent])
        limits = np.r_[np.zeros(sum(map(len, falls))), np.maximum(-every[:, j], 0), np.maximum(absent[:, j], 0)]
        found = linprog(every.sum(axis=0), rows, limits + CLEAR * sd, bounds=bounds)
        if found.success and (best is None or found.fun < best.fun):
            best = found
    return None if best is None else best.x
