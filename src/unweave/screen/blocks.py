"""A matrix of samples × genes as blocks that can be read one at a time, by any thread or machine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Protocol, runtime_checkable

import numpy as np

from unweave.core.cluster import cluster_threads

#: Stored values in a block: few enough to stay near the processor, enough to hide the cost of a call.
BLOCK_SIZE = 1 << 20


@dataclass(frozen=True)
class Block:
    """Whole samples, or whole genes, in compressed form.

    Line `k` is the sample (or, if `by_gene`, the gene) numbered `first + k`. Its values are `values[starts[k] :
    starts[k + 1]]`, and `places` holds the gene (or sample) of each. Values that are not listed are 0.
    """

    first: int
    starts: np.ndarray
    places: np.ndarray
    values: np.ndarray
    by_gene: bool = False

    @classmethod
    def from_dense(cls, first: int, lines: np.ndarray, by_gene: bool = False) -> "Block":
        n_lines, width = lines.shape
        filled = lines != 0
        if 2 * np.count_nonzero(filled) > filled.size:
            places = np.tile(np.arange(width, dtype=np.int32), n_lines)
            return cls(first, np.arange(n_lines + 1) * width, places, lines.ravel(), by_gene)
        flat = np.flatnonzero(filled)
        starts = np.searchsorted(flat, np.arange(n_lines + 1) * width)
        places = flat - np.repeat(np.arange(n_lines) * width, np.diff(starts))
        return cls(first, starts, places.astype(np.int32), lines.ravel()[flat], by_gene)

    @property
    def lines(self) -> slice:
        return slice(self.first, self.first + len(self.starts) - 1)

    def of_samples(self, per_sample: np.ndarray) -> np.ndarray:
        """For each value, the entry of its sample."""
        return per_sample[self.places] if self.by_gene else np.repeat(per_sample[self.lines], np.diff(self.starts))

    def genes(self) -> np.ndarray:
        """The gene of each value."""
        if self.by_gene:
            return np.repeat(np.arange(self.lines.start, self.lines.stop), np.diff(self.starts))
        return self.places

    def samples(self) -> np.ndarray:
        """The sample of each value."""
        return replace(self, by_gene=not self.by_gene).genes()

    def with_samples(self, wanted: np.ndarray) -> "Block":
        """The block with only the values of the samples in a mask."""
        kept = self.of_samples(wanted)
        if kept.all():
            return self
        kept = np.flatnonzero(kept)
        return replace(
            self, starts=np.searchsorted(kept, self.starts), places=self.places[kept], values=self.values[kept]
        )

    def fold(self, operation: np.ufunc, values: np.ndarray, per_sample: np.ndarray) -> None:
        """Combine `values`, one for each of the block's, into the entries of their samples."""
        if self.by_gene:
            operation.at(per_sample, self.places, values.astype(per_sample.dtype, copy=False))
        else:
            filled = np.flatnonzero(np.diff(self.starts))
            folded = operation.reduceat(values, self.starts[filled])
            per_sample[self.first + filled] = operation(per_sample[self.first + filled], folded)


class Part(Protocol):
    """The address of a block."""

    def read(self) -> Block: ...


@runtime_checkable
class Matrix(Protocol):
    """Samples × genes, in memory or in files."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def by_gene(self) -> bool:
        """Whether some blocks hold whole genes, so that a sample's total takes a pass of its own."""

    def parts(self) -> Sequence[Part]: ...


def cut_lines(starts: np.ndarray, size: int = BLOCK_SIZE) -> list[tuple[int, int]]:
    """Ranges of whole lines with about `size` values each."""
    cuts = np.searchsorted(starts, np.arange(size, starts[-1], size))
    return list(pairwise(np.unique([0, *cuts, len(starts) - 1]).tolist()))


@dataclass(frozen=True)
class _Rows:
    first: int
    rows: Any

    def read(self) -> Block:
        if isinstance(self.rows, np.ndarray):
            return Block.from_dense(self.first, self.rows)
        return Block(self.first, *self.rows)


class InMemory:
    """An array or a scipy sparse matrix."""

    by_gene = False

    def __init__(self, values: Any) -> None:
        self.shape: tuple[int, int] = values.shape
        self._values = values.tocsr() if hasattr(values, "tocsr") else np.asarray(values)

    def parts(self) -> list[_Rows]:
        values = self._values
        if isinstance(values, np.ndarray):
            ranges = cut_lines(np.arange(len(values) + 1) * values.shape[1])
            return [_Rows(first, values[first:last]) for first, last in ranges]
        parts = []
        for first, last in cut_lines(values.indptr):
            starts = values.indptr[first : last + 1]
            span = slice(starts[0], starts[-1])
            parts.append(_Rows(first, (starts - starts[0], values.indices[span], values.data[span])))
        return parts


def shards(matrix: Matrix, answer_size: int = 1) -> list[list[Part]]:
    """The parts in runs: a single one on this machine, and on a cluster two for each thread.

    There are fewer if the `answer_size` values that each sends back would outnumber those that it reads.
    """
    parts = list(matrix.parts())
    count = max(min(2 * cluster_threads(), len(parts) * BLOCK_SIZE // answer_size), 1)
    cuts = np.unique(np.linspace(0, len(parts), count + 1).astype(int))
    return [parts[first:last] for first, last in pairwise(cuts)]


def to_dense(matrix: Matrix) -> np.ndarray:
    """The whole matrix as an array of floats."""
    dense = np.zeros(matrix.shape)
    for part in matrix.parts():
        block = part.read()
        dense[block.samples(), block.genes()] = block.values
    return dense
