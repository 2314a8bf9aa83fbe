"""A first look at the matrix: all of a small one, or a few blocks of a large one."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from unweave.core.parallel import map_tasks
from unweave.effects.model import ENOUGH_GENES, TELLING_COUNT
from unweave.effects.sums.samples import Ruler, Sizes, analysed, decode, is_small
from unweave.screen.blocks import Block
from unweave.screen.screen import Screen

_PILOT_VALUES = 2_000_000
_PILOT_BLOCKS = 4, 16  # at least and at most; between them, one block in twenty


@dataclass(frozen=True, kw_only=True)
class Survey:
    #: Of all samples; None if they can be measured as they pass.
    sizes: Sizes | None
    #: The genes that are seen to have one value.
    constant: np.ndarray
    #: For each gene, the value at which it is undetected: 0, or its least value if that is negative.
    minimum: np.ndarray
    #: The pilot: some samples × the best expressed genes, as they are analysed, with NaN for gaps.
    rows: np.ndarray
    values: np.ndarray
    #: Of those samples: the depth, and the plain total of all their values.
    depth: np.ndarray
    total: np.ndarray
    #: The share of the samples that the pilot holds.
    coverage: float
    #: Whether even the better half of the genes is often undetected, as in single cells.
    sparse: bool


def survey(screen: Screen) -> Survey:
    """In a small matrix a few genes may make up much of each library, so there they are given less weight."""
    matrix, scale, kept = screen.values, screen.scale, screen.group >= 0
    (n_samples, n_genes), small, parts = matrix.shape, is_small(matrix), matrix.parts()
    if not small:
        count = np.clip(len(parts) // 20, *_PILOT_BLOCKS) if screen.annotations or not scale.counts else 1
        parts = [parts[k] for k in np.unique(np.linspace(0, len(parts) - 1, count).astype(int))]
    dtype = np.float32 if scale.counts and not small else float
    blocks, gaps = zip(*map_tasks(partial(decode, scale=scale, dtype=dtype), parts), strict=True)
    ruler = Ruler(scale, n_genes)
    totals = ruler.totals(blocks, n_samples)
    sizes, seen = ruler.sizes(totals), np.zeros(n_samples, bool)
    for block in blocks:
        seen[slice(None) if block.by_gene else block.lines] = True
    rows = np.flatnonzero(seen & kept & (sizes.depth > 0))
    used = np.isin(np.arange(n_samples), rows) / max(len(rows), 1)
    mean = _gene_sums(blocks, used / sizes.divisor if scale.rescaled else used, n_genes)

    constant, weight, minimum = np.zeros(n_genes, bool), None, np.zeros(n_genes)
    if small:
        constant = _gene_sums(blocks, used, n_genes) ** 2 >= (1 - 1e-13) * _gene_sums(blocks, used, n_genes, 2)
        if scale.relative and (scale.counts or scale.floor) and mean.any():
            weight = 1 / (1 + mean / (TELLING_COUNT if scale.counts else np.median(mean[mean > 0])))
    for block in () if scale.counts else blocks:
        np.minimum.at(minimum, block.genes(), block.values)
    minimum *= 1 - 1e-6  # for rounding
    ruler = Ruler(scale, n_genes, weight, None if scale.counts else minimum)
    if measured := small or matrix.by_gene or not scale.counts or screen.perturbations.carried is not None:
        sizes = ruler.sizes(ruler.totals(blocks, n_samples)) if small else ruler.measure(matrix)

    if not small:
        rows = rows[:: len(rows) * ENOUGH_GENES // (4 * _PILOT_VALUES) + 1]
    height = (mean - minimum) * ~constant
    cut = np.sort(height)[-min(n_genes, max(_PILOT_VALUES // max(len(rows), 1), ENOUGH_GENES // 4))]
    genes = np.flatnonzero((height >= cut) & (height > 0))
    values = _gathered(
        [analysed(block, scale, sizes.divisor) for block in blocks], np.hstack(gaps), rows, genes, matrix.shape
    )
    better = height[genes] >= np.median(height[height > 0]) if len(genes) else genes
    undetected = (values[:, better] <= minimum[genes][better].astype(np.float32)) | (values[:, better] == 0)
    return Survey(
        sizes=sizes if measured else None,
        constant=constant,
        minimum=minimum,
        rows=rows,
        values=values,
        depth=sizes.depth[rows],
        total=(totals[0] / sizes.divisor)[rows],
        coverage=1.0 if small else len(rows) / kept.sum(),
        sparse=bool(undetected.sum() > (undetected.size + 20 * undetected.shape[1]) / 20),
    )


def _gene_sums(blocks: tuple[Block, ...], weight: np.ndarray, n_genes: int, power: int = 1) -> np.ndarray:
    return np.sum([np.bincount(b.genes(), b.values**power * b.of_samples(weight), n_genes) for b in blocks], axis=0)


def _gathered(
    blocks: list[Block], gaps: np.ndarray, rows: np.ndarray, genes: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """These rows and genes as an array. All others go to a spare last row and column."""
    row, column = np.full(shape[0], -1), np.full(shape[1], -1)
    row[rows], column[genes] = np.arange(len(rows)), np.arange(len(genes))
    values = np.zeros((len(rows) + 1, len(genes) + 1), np.float32)
    for block in blocks:
        values[block.of_samples(row), column[block.genes()]] = block.values
    values[row[gaps[0]], column[gaps[1]]] = np.nan
    return values[:-1, :-1]
