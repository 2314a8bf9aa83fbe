"""False discovery rates, from p-values and from posterior probabilities."""

import numpy as np

_DROPPED_BITS = 12  # of 23, which raises a p-value by at most 0.05%


def qvalues_from_pvalues(pvalues: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg q-values over the whole array. NaN is no test, and stays NaN.

    Single precision, which large tables have, is rounded up a little, so that values can be counted and not sorted.
    """
    if pvalues.dtype == np.float32:
        places = (np.abs(pvalues).view(np.uint32) + ((1 << _DROPPED_BITS) - 1)) >> _DROPPED_BITS
        counts = np.bincount(places.ravel())
        values = (np.arange(len(counts), dtype=np.uint32) << _DROPPED_BITS).view(np.float32)
    else:
        values, places, counts = np.unique(pvalues, return_inverse=True, return_counts=True)
    tested = np.count_nonzero(values == values)
    ranks, rates = np.maximum(np.cumsum(counts[:tested]), 1), np.full(len(values), np.nan, values.dtype)
    rates[:tested] = np.minimum.accumulate((values[:tested] * (ranks[-1:] / ranks))[::-1])[::-1]
    return rates[places].reshape(pvalues.shape)


def qvalues_from_probabilities(ranked: np.ndarray) -> np.ndarray:
    """For calls in order of rank, the least expected false discovery proportion of a cut that holds each."""
    rates = np.cumsum(1 - ranked) / np.arange(1, len(ranked) + 1)
    return np.minimum.accumulate(rates[::-1])[::-1]
