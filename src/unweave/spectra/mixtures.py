"""The mixtures in units of their noise, with no gaps and no outliers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from unweave.core.convergence import fixed_point
from unweave.core.gaps import fill_gaps
from unweave.spectra.baselines import polynomials, without
from unweave.spectra.components import Scree, decompose
from unweave.spectra.model import CLEAR, DISTINCT, FEW, MOST_SOURCES, NOTICEABLE
from unweave.spectra.noise import Balanced, balance

_MOST_STEPS = 15
_MOST_ROWS = 1_000  # evenly spaced rows are enough to judge by


@dataclass(frozen=True)
class Mixtures:
    """The samples that are neither outliers nor copies, scaled so that white noise has a variance of 1."""

    values: np.ndarray
    components: Scree  # of the values less their background
    scales: Balanced  # for all samples
    kept: np.ndarray  # their places among all samples
    axis: np.ndarray
    known: np.ndarray  # spectra, divided by the scales of the columns
    background: np.ndarray  # orthonormal rows, of which a sample may hold any amount of either sign
    signed: bool  # whether spectra may be negative
    n_compounds: int = 0  # that the data suggest, once that is known

    @cached_property
    def noise(self) -> np.ndarray:
        """What each of these samples was divided by, as a column."""
        return self.scales.rows[self.kept, None]

    def beyond(self, orthonormal: np.ndarray) -> Scree:
        return decompose(without(self.values, orthonormal), self.scales.rows[self.kept], self.scales.columns)

    def with_baselines(self, degree: int) -> "Mixtures":
        background = polynomials(self.axis, degree, self.scales.columns)
        return replace(self, background=background, components=self.beyond(background))

    @cached_property
    def unknown(self) -> Scree:
        """The components of what neither the known spectra nor the background explain."""
        if not len(self.known):
            return self.components
        return self.beyond(np.linalg.qr(np.r_[self.background, self.known].T)[0].T)


def prepare(values: np.ndarray, axis: np.ndarray, known: np.ndarray, asked: int) -> Mixtures:
    # Copies of a row share its noise, which would then pass for a source.
    keys = np.einsum("ij,j->i", values, np.sin(1.0 + np.arange(len(axis))))
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    own = np.sort(first) if len(first) > 1 else np.arange(len(values))
    scales, place = balance(values if len(own) == len(values) else values[own], asked), own.searchsorted(first[copy_of])
    good, kept = ~scales.outlying_rows, own[~scales.outlying_rows]
    scaled = values[kept]
    mean = scaled.mean(axis=0)
    scaled /= scales.rows[good, None]
    scaled /= scales.columns
    parts = scales.components if good.all() else decompose(scaled, scales.rows[good], scales.columns)
    white = parts.noise[parts.systematic(asked)]
    scaled /= white
    parts = replace(parts, singular_values=parts.singular_values / white, total=parts.total / white**2)
    below = np.minimum(mean + CLEAR * white * scales.columns / np.sqrt(len(scaled)), 0)
    signed = bool(below @ below > NOTICEABLE**2 * (mean @ mean))
    scales = replace(scales, rows=scales.rows[place] * white, outlying_rows=scales.outlying_rows[place])
    return Mixtures(scaled, parts, scales, kept, axis, known / scales.columns, known[:0], signed)


def filled(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Gaps predicted from more and more components, with noise added so that they look like the other values."""
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    rows, columns = np.nonzero(gaps)
    draws, ones = rng.standard_normal(len(rows)), (np.ones(len(values)), np.ones(values.shape[1]))
    rank, guess = 0, np.where(gaps, np.nanmean(values), values)
    while True:
        rank = min(rank + 1 + rank // 6, min(values.shape) - 1)
        guess = fill_gaps(values, rank, guess)
        if gaps.mean(axis=1).max() > 2 * gaps.mean():  # gaps that cluster, as saturated peaks do, are slow to fill
            guess = _settled(values, gaps, guess, rank)
        squares = without(guess, decompose(guess, *ones).right[:rank]) ** 2 * ~gaps
        by_row, by_column = (squares.sum(axis=side) / np.maximum((~gaps).sum(axis=side), 1) for side in (1, 0))
        noise = squares.sum() / max((~gaps).sum() - rank * (sum(values.shape) - rank), 1)
        variance = noise * by_row[rows] * by_column[columns] / max(by_row.mean() * by_column.mean(), 1e-300)
        noisy = guess.copy()
        noisy[gaps] += np.sqrt(variance) * draws
        parts = decompose(noisy, *ones)
        if rank >= min(parts.above_white, parts.count + FEW, MOST_SOURCES):
            return noisy


def _settled(values: np.ndarray, gaps: np.ndarray, guess: np.ndarray, rank: int) -> np.ndarray:
    def update(filling: np.ndarray) -> np.ndarray:
        guess[gaps] = filling
        return fill_gaps(values, rank, guess)[gaps]

    tolerance = NOTICEABLE**2 * np.abs(guess).max()
    guess[gaps] = fixed_point(update, guess[gaps], tolerance=tolerance, most_steps=_MOST_STEPS)[0]
    return guess


def featureless(values: np.ndarray, mixtures: Mixtures) -> bool:
    """Whether the rows share no shape, and are only noise on a level or waves that cancel."""
    some = values[mixtures.kept[:: len(values) // _MOST_ROWS + 1]]
    shapes = some - some.mean(axis=1, keepdims=True)
    power, shared = np.mean(shapes**2), len(some) * np.mean(shapes.mean(axis=0) ** 2)  # about equal for noise
    if len(some) < 4 or some.shape[1] < 8 or shared > min(2 * CLEAR, 1 + len(some) / 4) * power:
        return False
    return bool(mixtures.components.above_white <= 1 or cancels(some) or power < (DISTINCT * some.mean()) ** 2)


def cancels(values: np.ndarray) -> bool:
    """Whether much of the data is below 0, as in noise or centred data."""
    return bool(np.mean(np.minimum(values, 0) ** 2) > DISTINCT * np.mean(values**2))
