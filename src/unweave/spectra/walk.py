"""A walk through the cones that meet linear limits on the amounts and on the spectra.

A step adds `t` times a blend `d` of the other sources' amounts to those of source j, and takes `t d_l` times spectrum j
from each spectrum l. That leaves the product as it is, and is linear in `t` on both sides, so the limits give an exact
interval for `t`. The same step with amounts and spectra exchanged moves one spectrum.
"""

import numpy as np

from unweave.core.jit import compiled


@compiled
def walks(
    start: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    split: int,
    sources: np.ndarray,
    blends: np.ndarray,
    fractions: np.ndarray,
    orders: np.ndarray,
) -> np.ndarray:
    """Walks × sweeps × k × k: what has become of the first k columns of `start` after each sweep.

    A row of `start` is a source: its amounts up to `split`, then its spectrum. A step's source is below k for the
    amounts, and k more for the spectra. It goes its `fraction` of the way to the end of the interval: forward if
    positive, and back if negative. No blend is added more than once over.
    """
    (n_walks, n_sweeps, _), (k, size) = orders.shape, start.shape
    turns, change = np.empty((n_walks, n_sweeps, k, k)), np.empty(size)
    for walk in range(n_walks):
        sides = start.copy()
        for sweep in range(n_sweeps):
            for step in orders[walk, sweep]:
                j, blend, fraction = sources[step] % k, blends[walk, sweep, step], fractions[walk, sweep, step]
                a, b = (0, split) if sources[step] < k else (split, size)  # the step's own side
                c, d = (split, size) if sources[step] < k else (0, split)
                way, added, bound = np.sign(fraction), change[a:b], 1.0
                added.fill(0)
                for i in range(k):
                    if blend[i] != 0:
                        _add(added, way * blend[i], sides[i, a:b])
                        bound = _tightest(
                            sides[i, c:d], -way * blend[i], sides[j, c:d], lows[i, c:d], highs[i, c:d], bound
                        )
                length = abs(fraction) / _tightest(sides[j, a:b], 1.0, added, lows[j, a:b], highs[j, a:b], bound)
                _add(sides[j, a:b], length, added)
                for i in range(k):
                    if blend[i] != 0:
                        _add(sides[i, c:d], -length * way * blend[i], sides[j, c:d])
            for i in range(k * k):
                turns[walk, sweep, i % k, i // k] = sides[i // k, i % k]
    return turns


@compiled
def _add(row: np.ndarray, factor: float, other: np.ndarray) -> None:
    for i in range(len(row)):
        row[i] += factor * other[i]


@compiled
def _tightest(
    row: np.ndarray, factor: float, direction: np.ndarray, low: np.ndarray, high: np.ndarray, bound: float
) -> float:
    """1 over the longest step along `factor * direction` that keeps `row` within its limits, if above `bound`."""
    for i in range(len(row)):
        speed = factor * direction[i]
        if speed > bound * (high[i] - row[i]) or speed < bound * (low[i] - row[i]):
            bound = max(bound, abs(speed) / max(high[i] - row[i] if speed > 0 else row[i] - low[i], 1e-12))
    return bound
