"""The loop behind `views.renumbered`, apart so that only input that needs it waits for numba."""

import numpy as np

from unweave.core.jit import compiled


@compiled
def merge_places(
    starts: np.ndarray, places: np.ndarray, values: np.ndarray, numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    at, sums = np.empty(len(places), np.int32), np.empty_like(values)
    filled, latest, n = np.zeros_like(starts), np.full(numbers.max() + 1, -1), 0
    for line in range(len(starts) - 1):
        first = n
        for k in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
            if np.uint64(places[k]) >= np.uint64(len(numbers)):
                raise ValueError("its sparse matrix points outside itself")
            place = numbers[np.uint64(places[k])]
            if place < 0:
                continue
            if latest[np.uint64(place)] >= first:
                sums[latest[place]] += values[k]
            else:
                latest[np.uint64(place)], at[np.uint64(n)], sums[np.uint64(n)] = n, place, values[k]
                n += 1
        filled[line + 1] = n
    return filled, at[:n], sums[:n]
