"""The number of sources, without the components that are none: drift, shifts of the axis, and curvature."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from unweave.spectra.baselines import polynomials, without
from unweave.spectra.mixtures import Mixtures
from unweave.spectra.model import CLIFF, DISTINCT, EXPLAINED, GAP, OUTLYING, STRONG, UNEVEN, Experiment

_MOST_ROWS = 300


def without_drift(mixtures: Mixtures, asked: int) -> Mixtures:
    """The mixtures with an offset and a slope for each, if a component vanishes with them.

    Broad bands span some straight line roughly, but only a baseline does so to within the noise.
    """
    parts = mixtures.components
    k = max(parts.count, parts.plausible)
    if len(mixtures.axis) <= 4 * k or not k:
        return mixtures
    lines = polynomials(mixtures.axis, 1, mixtures.scales.columns)
    left = np.linalg.svd(without(parts.singular_values[:k, None] * parts.right[:k], lines), compute_uv=False)
    floor = np.r_[parts.singular_values, 0][k]
    spanned = np.linalg.norm(parts.right[:k] @ lines.T, 2) ** 2 > EXPLAINED
    if not spanned or left[-1] > min(floor * UNEVEN, parts.singular_values[k - 1] / UNEVEN**2):
        return mixtures
    level = mixtures.with_baselines(1)
    fewer, white = level.components.count, level.components.above_white
    return level if max(asked, 1) <= white and (fewer < parts.count or fewer == white < k) else mixtures


def compounds_among(mixtures: Mixtures, count: int, *, series: bool) -> int:
    """The fewest of `count` components whose shifts and curvature explain the others, which must be weak.

    To first order, a shift adds to a spectrum its own derivative, and a curved response its square. Compounds that do
    not mix ideally add a spectrum in proportion to the product of their amounts; but in a series, so does an
    intermediate.
    """
    parts, columns = mixtures.components, mixtures.scales.columns
    fewest = max(int(np.cumprod(parts.shares > DISTINCT).sum()), 1 + int(parts.shares[1:2].sum() > STRONG or count > 2))
    if fewest >= count or len(columns) <= 4 * count:
        return count
    some = slice(None, None, len(mixtures.values) // _MOST_ROWS + 1)
    values, rows = without(mixtures.values[some], mixtures.background), mixtures.noise[some]
    n = len(values)
    for k in range(fewest, count):
        basis, residual = parts.right[:k], without(values, parts.right[:k])
        scores, left = values @ basis.T, values @ parts.right[k:count].T
        slopes = np.gradient(basis * columns, axis=1), gaussian_filter1d(basis * columns, 2, order=1, mode="nearest")
        shifted = scores @ without(np.array(slopes) / columns, basis)
        squared = without((scores @ basis) ** 2 * rows * columns, basis)
        squared -= scores @ np.linalg.lstsq(scores, squared)[0]
        by_shift = ((residual * shifted).sum(axis=2) ** 2 / ((shifted**2).sum(axis=2) + 1e-300)).sum(axis=1).max() - n
        by_curve = np.vdot(residual, squared) ** 2 / (np.vdot(squared, squared) + 1e-300)
        excess = (left**2).sum() - (count - k) * n * (1 + len(columns) / len(mixtures.values))
        if max(by_shift, by_curve) > EXPLAINED * excess:
            return k
        first, second = np.triu_indices(k)
        products = np.c_[scores, scores[:, first] * scores[:, second] * rows]
        # Where the amounts sum to one, the last compound is itself nearly a quadratic in the others.
        open_, closed = (_unexplained(1 / rows, part)[0] for part in (scores, np.c_[scores, left]))
        if series or open_ >= OUTLYING**2 * closed or n <= products.shape[1] + 2 * k or parts.shares[k] >= GAP * STRONG:
            continue
        unexplained = _unexplained(left, products / np.linalg.norm(products, axis=0)) * n / (n - products.shape[1])
        if (unexplained - UNEVEN * n < (1 - EXPLAINED) / CLIFF * (left**2).sum(axis=0)).all():
            return k
    return count


def number_to_fit(mixtures: Mixtures, experiment: Experiment) -> tuple[int, int]:
    """The number of sources to fit, and the number that the data suggest."""
    parts, n_known = mixtures.components, len(mixtures.known)
    unaided = mixtures.n_compounds
    k = parts.allowed(experiment.n_sources) if experiment.n_sources else unaided
    if n_known:  # a known spectrum need not be among the data, so what counts is what they leave
        sizes = mixtures.unknown.singular_values
        unaided = n_known + int((sizes[:unaided] > parts.singular_values[unaided - 1] / np.sqrt(GAP)).sum())
        real = n_known + int((sizes[: mixtures.unknown.above_white] > parts.edge(0)).sum())
        k = min(real, experiment.n_sources) if experiment.n_sources else unaided
    least = 0 if experiment.amounts is None else experiment.n_given
    return min(max(k, least), len(mixtures.values), len(mixtures.axis) - len(mixtures.background)), unaided


def _unexplained(columns: np.ndarray, design: np.ndarray) -> np.ndarray:
    return ((columns - design @ np.linalg.lstsq(design, columns)[0]) ** 2).sum(axis=0)
