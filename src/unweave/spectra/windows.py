"""What a series says of a facet: the stretches in which its compound is absent, and that it has one peak a run.

Neighbours are nearly copies, so their number is no evidence: a facet that only touches the path of a series is near
many of them too. Nor does a compound end where it sinks into the noise. Its tail goes on, and a facet that is laid
through the whole window cuts that off.
"""

from itertools import permutations

import numpy as np
from scipy.ndimage import uniform_filter1d

from unweave.spectra.model import CLEAR, FEW, STILL
from unweave.spectra.series import BINS, Series


def find_windows(series: Series, amounts: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Samples × sources: the windows that reach a stretch where the series is at rest, and outlast the rise from them.

    That rise, to three times the height, takes a parabola 0.73 of its window, and must take at most two thirds.
    """
    absent, heights = np.zeros(amounts.shape, bool), np.abs(amounts * series.noise).max(axis=0)
    for run in (some for some in series.runs if len(some) > FEW):
        width, noise = max(1 + 2 * (len(run) // (2 * BINS)), FEW), series.noise[run]
        profiles = uniform_filter1d(amounts[run] * noise, width, axis=0, mode="nearest")
        speed = np.linalg.norm((np.abs(np.gradient(profiles, axis=0)) - sd * noise / width).clip(0) / heights, axis=1)
        for j, z in enumerate((profiles / noise / sd).T):
            for start, end in np.flatnonzero(np.diff(z < CLEAR, prepend=False, append=False)).reshape(-1, 2):
                rises = sum(int(np.argmax(side > CLEAR**2)) for side in (z[:start][::-1], z[end:]) if len(side))
                lasting = end - start > max(CLEAR / 2 * rises, FEW)
                if lasting and np.sort(speed[start:end])[FEW - 1] < STILL * speed.max():
                    absent[run[start:end], j] = True
    return absent


def tails(series: Series, amounts: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """The most of a compound that its windows may hide.

    The logarithm of a peak or of an equilibrium's profile is concave. So it falls on at least as fast as it did from
    half of its height to a fifth, where a wrong facet changes it little. But peaks that tail alike keep one
    ratio to the end, and a facet can cancel the earlier tail with the later. So any peak may tail as the others do.
    """
    most = np.zeros(amounts.shape)
    for run in [*series.runs, *(forward[::-1] for forward in series.runs)]:
        for j, (profile, inside) in enumerate(zip((amounts * series.noise)[run].T, absent[run].T, strict=True)):
            edges = np.r_[0, np.flatnonzero(np.diff(inside, prepend=False, append=False))]
            for begin, start, end in zip(edges[:-1:2], edges[1::2], edges[2::2], strict=True):
                if start == begin or (rising := np.maximum.accumulate(profile[begin : start + 1][::-1]))[-1] <= 0:
                    continue
                low, high = np.interp(np.array([STILL, 0.5]) * rising[-1], rising, np.arange(len(rising)))
                steps = (low + np.arange(end - start)) / max(high - low, 0.1)
                most[run[start:end], j] += STILL * rising[-1] * (2 * STILL) ** steps
    for run in series.runs:
        most[run] = np.maximum(most[run], 2 * _longest_tails((amounts * series.noise)[run]))
    return most * absent / series.noise


def _longest_tails(profiles: np.ndarray) -> np.ndarray:
    """Each peak as it would be with the longest tails of any peak in the run."""
    heights, places, steps = profiles.max(axis=0), profiles.argmax(axis=0), np.arange(len(profiles))
    peaks = np.flatnonzero(np.maximum(profiles[0], profiles[-1]) < heights / 2)
    found = np.zeros_like(profiles)
    for j, other in permutations(peaks, 2):
        shape = np.interp(steps - places[j], steps - places[other], profiles[:, other] / heights[other], 0, 0)
        found[:, j] = np.maximum(found[:, j], heights[j] * shape)
    return found


def through_windows(
    amounts: np.ndarray, sd: np.ndarray, absent: np.ndarray, target: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """The turn that brings the amounts in their windows nearest to `target`."""
    turn, clean = np.eye(len(sd)), np.where(amounts > CLEAR * sd, amounts, 0)
    for j in np.flatnonzero(absent.any(axis=0)):
        on = clean[absent[:, j]] * free[:, j]
        turn[:, j] += np.linalg.solve(
            on.T @ on + np.diag((CLEAR * sd) ** 2), on.T @ (target - amounts)[absent[:, j], j]
        )
    return turn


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
