"""Matrices with their genes chosen or merged, or their samples stacked, as each block passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unweave.screen.blocks import Block, InMemory, Matrix, Part


@dataclass(frozen=True)
class Parts:
    """A `Matrix` that is a list of its parts."""

    shape: tuple[int, int]
    by_gene: bool
    listed: Sequence[Part]

    def parts(self) -> Sequence[Part]:
        return self.listed


@dataclass(frozen=True)
class _Moved:
    part: Part
    offset: int = 0
    columns: np.ndarray | None = None

    def read(self) -> Block:
        block = self.part.read()
        if self.columns is not None:
            block = (_regrouped if block.by_gene else renumbered)(block, self.columns)
        if block.by_gene:
            return replace(block, places=block.places + self.offset)
        return replace(block, first=block.first + self.offset)


def _regrouped(block: Block, columns: np.ndarray) -> Block:
    """A block of genes with gene `j` as `columns[j]`, or dropped for -1."""
    genes = columns[block.genes()]
    kept = np.argsort(genes, kind="stable")[np.count_nonzero(genes < 0) :]
    starts = np.searchsorted(genes[kept], np.arange(columns.max() + 2))
    return Block(0, starts, block.places[kept], block.values[kept], by_gene=True)


def renumbered(block: Block, numbers: np.ndarray | int) -> Block:
    """With place `j` as `numbers[j]`, or dropped for -1; a count of places leaves them as they are.

    Values that share a place are summed, as scipy reads them.
    """
    values = block.values.astype(np.result_type(block.values, np.float32), copy=False)
    places = block.places.astype(np.int32 if block.places.dtype == np.int32 else np.int64, copy=False)
    starts = block.starts.astype(np.int64)
    if not isinstance(numbers, int) or not _is_tidy(starts, places, values, numbers):
        from unweave.screen.merging import merge_places

        numbers = np.arange(numbers) if isinstance(numbers, int) else numbers
        starts, places, values = merge_places(starts, places, values, numbers.astype(np.int32))
    return replace(block, starts=starts, places=places, values=values)


def _is_tidy(starts: np.ndarray, places: np.ndarray, values: np.ndarray, width: int) -> bool:
    """Whether the places of each line rise, and lie within `width`."""
    from scipy import sparse

    lines = sparse.csr_array((values, places, starts.astype(places.dtype)), (len(starts) - 1, width))
    return lines.has_canonical_format and places.min(initial=0) >= 0 and places.max(initial=-1) < width


def with_genes(matrix: Matrix, columns: np.ndarray) -> Matrix:
    """Gene `j` becomes gene `columns[j]`, or is dropped for -1. Genes with one number are summed."""
    shape, summed = (matrix.shape[0], int(columns.max()) + 1), []
    if matrix.by_gene and (shared := (np.bincount(columns + 1)[columns + 1] > 1) & (columns >= 0)).any():
        few = gathered(matrix, shared).tocoo()  # at once, for they lie in several blocks
        summed = list(InMemory(type(few)((few.data, (few.row, columns[shared][few.col])), shape)).parts())
        columns = np.where(shared, -1, columns)
    return Parts(shape, matrix.by_gene, [*(_Moved(part, columns=columns) for part in matrix.parts()), *summed])


def gathered(matrix: Matrix, chosen: np.ndarray) -> Any:
    """A few genes, by their mask, as a sparse array in memory."""
    from scipy import sparse

    blocks = [part.read() for part in with_genes(matrix, np.where(chosen, np.cumsum(chosen) - 1, -1)).parts()]
    values, *places = map(np.concatenate, zip(*((b.values, b.samples(), b.genes()) for b in blocks), strict=True))
    return sparse.csr_array((values, tuple(places)), (matrix.shape[0], int(chosen.sum())))


def stacked(matrices: Sequence[Matrix]) -> Matrix:
    offsets = np.cumsum([0, *(matrix.shape[0] for matrix in matrices)]).tolist()
    parts = [_Moved(part, offset) for matrix, offset in zip(matrices, offsets, strict=False) for part in matrix.parts()]
    return Parts((offsets[-1], matrices[0].shape[1]), any(matrix.by_gene for matrix in matrices), parts)
