"""Medians where values are missing."""

import numpy as np


def median(table: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Of each column's values that are present, or 0."""
    ordered = np.sort(np.where(present, table, np.inf), axis=0)
    n = np.broadcast_to(present, table.shape).sum(axis=0)
    low, high = np.take_along_axis(ordered, np.array([(n - 1) // 2, n // 2]), axis=0)
    return np.where(n > 0, (low + high) / 2, 0)
