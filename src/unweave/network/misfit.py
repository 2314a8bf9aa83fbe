"""How far an effect that is passed on strays from what the edges predict."""

import numpy as np

from unweave.network.model import LEAST_MISFIT, MOST_MISFIT, STEP, USUAL_MISFIT

_TAIL_SHARE, _TAIL_RATIO = 0.1, 10.0  # one misfit in ten has ten times the variance of the others


def learned_misfit(
    misfit: float, residual: np.ndarray, noise: np.ndarray, passed: np.ndarray, rate: np.ndarray, edge_square: float
) -> float:
    """One scoring step, from a weak prior about the usual misfit.

    Each `residual` has the variance `noise` and a share of `passed`, the sum of the squares of the terms passed on.
    With the probability `rate` it also holds a direct edge, whose mean square is `edge_square`.
    """
    strays = np.array([[1], [_TAIL_RATIO], [1]]) * misfit**2 * passed / (1 + _TAIL_SHARE * (_TAIL_RATIO - 1))
    variances = noise + strays + np.array([[0], [0], [edge_square]])
    squares, shares = (
        residual**2 / variances,
        np.array([(1 - rate) * (1 - _TAIL_SHARE), (1 - rate) * _TAIL_SHARE, rate]),
    )
    shares *= np.exp(-np.minimum(squares / 2, 200)) / np.sqrt(variances)
    shares *= strays / variances / shares.sum(axis=0)
    score = np.sum(shares * (np.minimum(squares, 25) - 1)) - 4 * np.log(misfit / USUAL_MISFIT)
    step = score / (2 * np.sum(shares * strays / variances) + 4)
    return float(np.clip(misfit * np.exp(np.clip(step, -STEP, STEP)), LEAST_MISFIT, MOST_MISFIT))
