"""Values that are equal but for rounding, such as the mean levels of two genes with the same total count."""

import numpy as np

_ROUNDING = 1e-6  # relative; ten times that of single precision


def tied(values: np.ndarray) -> np.ndarray:
    """The values, with those that only rounding tells apart made equal, so that it decides no order and no bin."""
    order = np.argsort(values)
    rising = values[order]
    is_new = np.diff(rising, prepend=-np.inf) > _ROUNDING * np.abs(rising)
    found = np.empty_like(values)
    found[order] = rising[is_new][np.cumsum(is_new) - 1]
    return found
