"""A table of genes × samples, in memory, as scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.core.gaps import fill_gaps
from unweave.core.lowrank import Components, noise_eigenvalues, principal_components
from unweave.core.products import product
from unweave.regulons.model import BACKGROUND_SHARE, MOST_COMPONENTS, QUIET_SAMPLE, WILD_SAMPLE, Scores
from unweave.regulons.noise import gene_variances, moderated

_ROUNDS, _SETTLED = 4, 0.03  # the change in the samples' log noise
_FEW_GAPS = 0.05  # too few to change a sample's median
_GENES_A_BIN, _MOST_BINS = 100, 20
_MEDIAN_SIZE, _MEDIAN_EFFICIENCY = 0.6745, 0.37  # of a standard normal


@dataclass(frozen=True)
class Table:
    """`values` is the data less the `baseline`, with gaps filled."""

    values: np.ndarray
    baseline: np.ndarray
    noise: np.ndarray  # each sample's, as a multiple of the median
    scores: Scores

    def outliers(self) -> np.ndarray:
        """The samples that are far noisier than the others, even for how much those differ."""
        logs = np.log(self.noise)
        return logs > max(np.log(WILD_SAMPLE), 4 * np.median(np.abs(logs)) / _MEDIAN_SIZE)


def fingerprints(values: np.ndarray) -> np.ndarray:
    """A number for each row that does not depend on the order of the columns.

    Genes and samples are fitted in the order of these, or rounding could lead a search to another answer.
    """
    return np.nansum(np.sort(values, axis=1) * np.random.default_rng(0).normal(size=values.shape[1]), axis=1)


def first_copies(values: np.ndarray) -> np.ndarray:
    """For each sample, the first one with the same values."""
    prints = np.nansum(values * np.random.default_rng(0).normal(size=(len(values), 1)), axis=0)
    _, first, kind = np.unique(prints, return_index=True, return_inverse=True)
    return first[kind]


def summarise_table(values: np.ndarray, *, centre: bool, copies: np.ndarray) -> Table:
    """No gene may be constant. `copies` is the first sample with the same values as each, which alone is fitted."""
    fitted = copies == np.arange(len(copies))
    gaps = np.isnan(values)
    shape = len(values), int(fitted.sum()) - centre
    seen = 1 - gaps[:, fitted].mean(axis=1)
    # A value at the floor, as a zero count is, tells little. Genes with many would pass for sources.
    floor = (values == np.fmin.reduce(values, axis=0))[:, fitted] & centre
    floor &= floor.sum(axis=0) > 1
    informative = seen * np.maximum(1 - floor.mean(axis=1), 1 / len(copies))

    def scaled(noise: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The values with each gene's variance at 1, the baseline, and the genes' standard deviations."""
        precision = fitted / noise**2
        baseline = np.where(gaps, 0, values) @ precision / (~gaps @ precision) if centre else np.zeros(len(values))
        even = np.where(gaps, 0, values - baseline[:, None]) / noise
        deviation = np.sqrt(gene_variances(np.einsum("ij,ij,j->i", even, even, fitted), informative * shape[1]))
        return even / deviation[:, None], baseline, deviation

    # A wild sample would set every gene's mean and variance, so it is tamed before they are taken.
    typical = np.nanmedian(values[:, fitted], axis=1, keepdims=True) if centre else 0
    size = np.nansum(np.abs(values - typical), axis=0) / np.maximum(np.sum(~gaps, axis=0), 1)
    noise = np.maximum(size / np.median(size[size > 0] if size.any() else 1) / WILD_SAMPLE, 1)
    for _ in range(_ROUNDS):
        even = scaled(noise)[0][:, fitted]
        found = principal_components(even, MOST_COMPONENTS, shape)
        rank = min(found.rank(), int(BACKGROUND_SHARE * min(shape)))
        if gaps.mean() > _FEW_GAPS:
            even = fill_gaps(np.where(gaps[:, fitted], np.nan, even), rank)
            found = principal_components(even, max(rank, 1), shape)
        errors = _prediction_errors(even, found, rank) * noise[fitted]
        last, noise = noise, _noise_levels(errors, ~gaps[:, fitted])[np.cumsum(fitted)[copies] - 1]
        if np.std(np.log(noise / last)) < _SETTLED:
            break

    even, baseline, deviation = scaled(noise)
    if gaps.any():
        even = fill_gaps(np.where(gaps, np.nan, even), rank)
        if gaps.mean() > _FEW_GAPS:  # filled values confirm whatever filled them, so ask more of each component
            found = principal_components(even[:, fitted], MOST_COMPONENTS, shape)
            chance = noise_eigenvalues(found.eigenvalues, found.total, shape) / seen.mean() ** 2
            even = fill_gaps(np.where(gaps, np.nan, even), min(int(np.cumprod(found.eigenvalues > chance).sum()), rank))
    own = even[:, fitted]
    if centre:
        own /= _excess_noise(errors / noise[fitted], baseline)
    found = principal_components(own, MOST_COMPONENTS, shape)
    scores = as_scores(
        found.left * found.singular_values,
        np.einsum("ij,ij->i", own, own) if min(shape) > MOST_COMPONENTS else None,
        deviation,
        freedom=shape[1],
        seen=informative,
        levels=baseline if centre else None,
        shallow=floor.mean() > _FEW_GAPS,
        of_cells=False,
        squares_of=lambda weights: np.sum((weights.multiply(deviation).tocsr() @ own) ** 2, axis=1),
    )
    return Table(even * deviation[:, None] * noise, baseline, noise, scores)


def as_scores(
    components: np.ndarray,
    squares: np.ndarray | None,
    deviation: np.ndarray,
    squares_of: Callable[[sparse.csr_array], np.ndarray],
    **others: Any,
) -> Scores:
    """From the principal `components` of the genes over their `deviation`, and their `squares` if those are more.

    `squares_of` counts the basis too.
    """
    eigenvalues = np.sum(components**2, axis=0)
    real = eigenvalues > 1e-12 * eigenvalues[0]
    components = components[:, real]
    rest = 0 if squares is None else np.maximum(squares - np.einsum("ij,ij->i", components, components), 0)
    values = components * deviation[:, None]
    return Scores(
        values=values,
        squares_of=lambda weights: squares_of(weights) - np.sum((weights @ values) ** 2, axis=1),
        rest=rest * deviation**2,
        projection=(components / eigenvalues[real]).T / deviation,
        **others,
    )


def _prediction_errors(even: np.ndarray, found: Components, rank: int) -> np.ndarray:
    """The error of each value when it is predicted from the other samples.

    Residuals would not do, because a noisy sample becomes a principal component and leaves none. A sample's leverage
    up to the usual one is signal, and is allowed for.
    """
    right = found.right[:rank]
    explained = right.T * (1 - found.noise_variances()[rank] * len(even) / found.eigenvalues[:rank])
    leverage = np.sum(explained.T * right, axis=0)
    usual = np.minimum(leverage, 1.5 * leverage.mean())
    return (even - product(product(even, explained), right)) * np.sqrt(1 - usual) / np.maximum(1 - leverage, 1e-9)


def _excess_noise(errors: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Genes × samples: how much noisier genes of about this level are in this sample than in the typical one.

    In counts a shallow sample is noisy in its faint genes only, and those would pass for a source.
    """
    n_bins = int(np.clip(len(levels) // _GENES_A_BIN, 1, _MOST_BINS))
    cuts = np.quantile(levels, np.arange(1, n_bins) / n_bins)
    bins = np.unique(np.searchsorted(cuts, levels), return_inverse=True)[1]
    squares = pd.DataFrame(errors**2).groupby(bins).mean().to_numpy()
    usual = np.median(squares, axis=1, keepdims=True) * (1 + 2 * np.sqrt(2 / np.bincount(bins)[:, None]))
    return np.sqrt(np.maximum(squares / (usual + 1e-12), 1))[bins]


def _noise_levels(errors: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """From the median gene, so that a regulator that acts in one sample is not taken for noise."""
    squares, n_seen = (errors**2 + 1e-12) * seen, seen.sum(axis=0)
    by_gene = np.sum(squares / (squares.sum(axis=0) + 1e-12) * n_seen, axis=1)
    squares = np.sort(np.where(seen, squares / gene_variances(by_gene, seen.sum(axis=1))[:, None], np.inf), axis=0)
    middle = np.where(n_seen > 0, squares[np.maximum(n_seen - 1, 0) // 2, np.arange(len(n_seen))], 1)
    freedom = _MEDIAN_EFFICIENCY * n_seen + 1
    noise = np.sqrt(moderated(middle * freedom, freedom))
    return np.maximum(noise / np.median(noise), QUIET_SAMPLE)
