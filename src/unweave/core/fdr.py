"""False discovery rates, from p-values and from posterior probabilities."""

import numpy as np


def qvalues_from_pvalues(pvalues: np.ndarray) -> np.ndarray:
    """Benjamini-Hochberg q-values over the whole array. NaN is no test, and stays NaN."""
    flat = pvalues.ravel()
    order = _order(flat)[: np.count_nonzero(~np.isnan(flat))]
    rates = flat[order]  # changed in place from here on, since this is the memory peak of a large screen
    rates *= len(order)
    rates /= np.arange(1, len(order) + 1, dtype=flat.dtype)
    np.minimum.accumulate(rates[::-1], out=rates[::-1])
    qvalues = np.full_like(flat, np.nan)
    qvalues[order] = rates
    return qvalues.reshape(pvalues.shape)


def _order(values: np.ndarray) -> np.ndarray:
    """`argsort` of values from 0 up. Sorting single precision with its places as the low bits is thrice as quick."""
    if values.dtype != np.float32:
        return np.argsort(values)
    keys = np.left_shift(values.view(np.uint32), 32, dtype=np.uint64)
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()
    return keys.astype(np.uint32)


def qvalues_from_probabilities(ranked: np.ndarray) -> np.ndarray:
    """For calls in order of rank, the least expected false share of any cut that includes each."""
    rates = np.cumsum(1 - ranked) / np.arange(1, len(ranked) + 1)
    return np.minimum.accumulate(rates[::-1])[::-1]
