"""Whether the samples form a series, or an image."""

from dataclasses import dataclass

import numpy as np

from unweave.spectra.model import CLEAR, GAP, SMOOTH

SHORTEST_RUN = 10
BINS = 40  # of a run: enough to tell one peak from two
_MOST_PAIRS = 5_000


@dataclass(frozen=True)
class Series:
    runs: list[np.ndarray]  # the samples of each, in order
    times: np.ndarray
    noise: np.ndarray  # by which each sample was divided, as a column with a largest value of 1


def as_series(coordinates: np.ndarray, noise: np.ndarray, times: np.ndarray, runs: np.ndarray) -> Series | None:
    """A series, if samples lie near the middle of their neighbours in most of the directions clear of the noise.

    Neighbouring pixels are alike too, but their steps do not keep a direction.
    """
    order, noise = np.lexsort((times, runs)), noise / noise.max()
    parts = np.split(order, np.flatnonzero(np.diff(runs[order])) + 1)
    if np.median([len(part) for part in parts]) < SHORTEST_RUN:
        return None
    white = np.mean(noise**2)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((coordinates * noise).T)))
    if not (clear := variances > CLEAR**2 * white).any():
        return None
    scores = (coordinates * noise) @ axes[:, clear] / np.sqrt(variances[clear])
    changes = (np.concatenate([np.diff(scores[part], n, axis=0) for part in parts]) for n in (1, 2))
    steps, bends = (
        change.T @ change / len(change) / size - np.diag(white / variances[clear])
        for change, size in zip(changes, (2, 6), strict=True)
    )
    roughness, directions = np.linalg.eigh(bends)
    roughness /= np.clip(CLEAR * (steps @ directions * directions).sum(axis=0) + SMOOTH, SMOOTH, 1)
    return Series(parts, times, noise) if np.mean(roughness < SMOOTH) > 0.5 else None


def image_width(amounts: np.ndarray) -> int | None:
    """The length of a row, if the samples are those of an image: like the next one, and like the one a row later."""
    n = len(amounts)
    widths = [width for width in range(SHORTEST_RUN, n // SHORTEST_RUN + 1) if not n % width]
    if n < SHORTEST_RUN * BINS or not widths or not amounts.size:
        return None

    def distance(lag: int) -> float:
        return float(np.mean((amounts[lag :: n // _MOST_PAIRS + 1] - amounts[: -lag : n // _MOST_PAIRS + 1]) ** 2))

    width = min(widths, key=distance)
    return width if GAP * max(distance(1), distance(width)) < distance(width // 2) and distance(width) else None
