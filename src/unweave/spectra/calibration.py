"""Amounts from standards whose amounts are known.

An amount is a linear function of the spectrum, with a Gaussian prior on the coefficients whose strength is integrated
out. It needs no spectrum of any interferent. One that the standards lack takes a sample outside their span, where the
coefficients keep their prior, and so widens that sample's interval.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtr, softmax, stdtrit

from unweave.spectra.model import CLIFF, RESOLUTION, Z95

LEAST_STANDARDS = 3
_RIDGES = np.geomspace(RESOLUTION**2, 1, 60)[:, None]  # over the largest eigenvalue
_DETECTION = 3.29  # standard errors: 5% false alarms, and 5% misses


@dataclass(frozen=True)
class Calibration:
    """Samples × compounds. Errors are widened so that 1.96 of them make Student's 95% interval."""

    amounts: np.ndarray
    se: np.ndarray
    absent: np.ndarray  # the standards that are known to lack a compound
    left_out: np.ndarray  # for the standards: the prediction from the others
    left_out_se: np.ndarray

    @property
    def detection_limit(self) -> np.ndarray:
        return _DETECTION * np.nanmedian(self.left_out_se, axis=0)

    def columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Non-negative amounts, their variances, and the probability that they are above 0."""
        return self.amounts.clip(0) * ~self.absent, self.se**2, ndtr(self.amounts / self.se) * ~self.absent


def calibrate(values: np.ndarray, amounts: np.ndarray) -> Calibration:
    """`amounts` are NaN where unknown. Two views of the spectra are averaged: less an offset, and as a derivative."""
    views = values - values.mean(axis=1, keepdims=True), gaussian_filter1d(values, 2, order=1, mode="nearest")
    found = np.full((4, *amounts.shape), np.nan)
    for j, known in enumerate(amounts.T):
        standards = np.isfinite(known)
        n = int(standards.sum())
        fits = [_regress(view, standards, known[standards]) for view in views]
        mean, variance, left_out, left_out_variance = map(np.array, zip(*fits, strict=True))
        variance, left_out_variance = variance.mean(0) + mean.var(0), left_out_variance.mean(0) + left_out.var(0)
        # The standards' own errors set the scale, and the model's scale counts as one more of them.
        squares = ((left_out.mean(axis=0) - known[standards]) ** 2 / left_out_variance).sum()
        scale, student = (squares + 1) / n, stdtrit(n - 1, 0.975) / Z95
        # Beyond what any standard has tested, a spectrum resembles the others more than its part outside them shows.
        beyond = (variance - left_out_variance.max()).clip(0) * CLIFF**2
        found[:2, :, j] = mean.mean(axis=0), student * np.sqrt(scale * variance + beyond)
        found[2:, standards, j] = left_out.mean(axis=0), student * np.sqrt(scale * left_out_variance)
    return Calibration(found[0], found[1], amounts == 0, found[2], found[3])


def _regress(values: np.ndarray, standards: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, ...]:
    """The posterior mean and variance for all samples, and for each standard when it is left out."""
    n, centred = len(known), values - values[standards].mean(axis=0)
    left, sizes, right = np.linalg.svd(centred[standards], full_matrices=False)
    left, sizes, right = left[:, : n - 1], sizes[: n - 1], right[: n - 1]
    target = known - known.mean()
    ridges, scores = _RIDGES * (sizes[0] ** 2 or 1), left.T @ target
    spare, rest, totals = n - 1 - len(sizes), target - left @ scores, sizes**2 + ridges
    squares = (scores**2 / totals).sum(axis=1, keepdims=True) + rest @ rest / ridges
    evidence = np.log(totals).sum(axis=1, keepdims=True) + spare * np.log(ridges) + (n - 1) * np.log(squares)
    posterior, scale = softmax(-evidence[:, 0] / 2), squares / (n - 1)

    def mixed(means: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return posterior @ means, posterior @ (scale * variances + (means - posterior @ means) ** 2)

    along = centred @ right.T
    outside = np.maximum(np.einsum("ij,ij->i", centred, centred) - (along**2).sum(axis=1), 0)
    variances = ridges * (1 + 1 / n) + outside + (ridges / totals) @ (along**2).T
    precision = (1 / totals) @ (left**2).T + (spare > 0) * (1 - 1 / n - (left**2).sum(axis=1)) / ridges
    precision = precision.clip(1 / totals.max() / n**2)
    errors = ((scores / totals) @ left.T + (spare > 0) * rest / ridges) / precision
    return *mixed(known.mean() + (scores * sizes / totals) @ along.T, variances), *mixed(known - errors, 1 / precision)
