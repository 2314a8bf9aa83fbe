"""From stored values to the values that are analysed, and the size of each sample."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from unweave.messages import InputError
from unweave.screen.blocks import Block
from unweave.screen.scale import SCALES, Scale

_SMALL = 10_000_000  # samples × genes, up to which further passes cost nothing
_FEWEST_GENES = 10  # with fewer, equal values in a sample may be chance


@dataclass(frozen=True)
class Sizes:
    """For each sample."""

    #: The library size for counts, else 1; and 0 for a sample that is empty or constant.
    depth: np.ndarray
    #: What its values are divided by: one count, or for intensities its level.
    divisor: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> "Sizes":
        return Sizes(self.depth[rows], self.divisor[rows])


@dataclass(frozen=True)
class Ruler:
    """Measures samples, from running totals that can be taken block by block."""

    scale: Scale
    shape: tuple[int, int]
    #: For each gene, if known: its weight in a sample's total, and the value at which it is undetected.
    gene_weight: np.ndarray | None = None
    minimum: np.ndarray | None = None

    @property
    def dtype(self) -> type:
        """Counts are whole and their noise is large, so single precision is enough for many, and twice as quick."""
        return np.float32 if self.scale.counts and not is_small(self.shape) else np.float64

    def totals(self, blocks: Iterable[Block], samples: slice) -> np.ndarray:
        """Rows: the total, the sum of squares, the number detected, and the smallest positive value."""
        total, square, detected, smallest = totals = no_totals(samples.stop - samples.start)
        for stored in blocks:
            block, values = replace(stored, first=stored.first - samples.start), stored.values
            block.fold(np.add, values if self.gene_weight is None else values * self.gene_weight[block.genes()], total)
            if self.scale.rescaled:
                block.fold(np.minimum, np.where(values > 0, values, np.inf), smallest)
            elif not self.scale.counts:
                block.fold(np.add, values * values, square)
                least = 0 if self.minimum is None else self.minimum[block.genes()]
                block.fold(np.add, 1.0 * (values > least), detected)
        return totals

    def sizes(self, totals: np.ndarray) -> Sizes:
        total, square, _, smallest = totals
        scale, divisor = self.scale, np.ones(len(total))
        if scale.rescaled:
            divisor = np.where(total > 0, smallest, 1)
        elif scale.floor and scale.relative and total.any():
            divisor = np.where(total > 0, total / np.median(total[total > 0]), 1)
        if scale.counts and scale.relative:
            return Sizes(total / divisor, divisor)
        usable = total > 0 if scale.floor else total**2 < (1 - 1e-12) * self.shape[1] * square
        return Sizes(1.0 * (usable | (self.shape[1] < _FEWEST_GENES)), divisor)


def no_totals(n_samples: int) -> np.ndarray:
    return np.repeat([[0], [0], [0], [np.inf]], n_samples, axis=1)


def is_small(shape: tuple[int, int]) -> bool:
    return shape[0] * shape[1] <= _SMALL


def decode(block: Block, ruler: Ruler) -> tuple[Block, np.ndarray]:
    """A block as finite floats with any logarithm of counts undone; and the samples and genes of missing values."""
    scale = ruler.scale
    values: np.ndarray = block.values.astype(ruler.dtype, copy=False)
    missing = np.empty((2, 0), np.int64)
    lowest = values.min(initial=0)
    if not np.isfinite([lowest, values.max(initial=0)]).all():
        gaps = np.flatnonzero(~np.isfinite(values))
        missing = np.array([block.samples()[gaps], block.genes()[gaps]], np.int64)
        values = np.nan_to_num(values, posinf=0, neginf=0)
        lowest = values.min()
    if (scale.counts or scale.floor) and lowest < 0:
        raise InputError(
            f"The values began like {SCALES[scale.name]}, but some are negative, such as {lowest:g}. "
            "Correct them, or set scale='linear' to take the values as they are."
        )
    if scale.base:
        values = np.expm1(values if scale.base == math.e else values * math.log(scale.base))
    return replace(block, values=values), missing


def analysed(block: Block, scale: Scale, divisor: np.ndarray) -> Block:
    """A decoded block as counts, or on the scale on which effects add up."""
    values = block.values
    if scale.rescaled or (scale.floor and scale.relative):
        values = values / block.of_samples(divisor).astype(values.dtype)
    return replace(block, values=np.log2(1 + values / scale.floor) if scale.floor else values)
