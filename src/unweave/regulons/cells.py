"""Single cells, read in blocks and never made dense: the model is learned on some, and then read out for all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.core.cluster import map_on_cluster
from unweave.core.jit import compiled
from unweave.core.lowrank import krylov_eigenvectors
from unweave.core.parallel import map_tasks
from unweave.matrix.cells import filled_share
from unweave.regulons.model import CELL_COMPONENTS, FEW_CELLS, Readout, Scores
from unweave.regulons.noise import gene_variances
from unweave.regulons.table import as_scores
from unweave.screen.blocks import InMemory, Matrix, Part

Answer = TypeVar("Answer")

_LEARNED_VALUES, _FEWEST_LEARNED = 8_000_000, 4000  # stored values, and cells
_VALUES_IN_MEMORY = 1 << 26  # of a file that is stored gene by gene


@dataclass(frozen=True)
class Cells:
    """Cells × genes. With a `depth`, each cell is scaled to that total, and `log2(1 + x)` is taken."""

    matrix: Matrix
    depth: float | None = None

    def map(self, function: Callable[[int, sparse.csr_array], Answer], label: str) -> Iterator[Answer]:
        """`function(first cell, rows)` for each block of whole cells, in order."""
        for first, matrix in self._by_cell():
            yield from map_on_cluster(
                partial(_on_rows, function, first, matrix.shape[1], self.depth), matrix.parts(), label
            )

    def _by_cell(self) -> Iterator[tuple[int, Matrix]]:
        """A matrix that is stored gene by gene is read once for each run of cells that fits in memory."""
        if not self.matrix.by_gene:
            yield 0, self.matrix
            return
        (n_cells, n_genes), parts = self.matrix.shape, self.matrix.parts()
        step = -(-n_cells // (len(parts) * len(parts[0].read().values) // _VALUES_IN_MEMORY + 1))
        for first in range(0, n_cells, step):
            pieces = zip(*map_on_cluster(partial(_of_cells, first, first + step), parts, "Reading cells"), strict=True)
            values, cells, genes = map(np.concatenate, pieces)
            yield first, InMemory(sparse.csr_array((values, (cells, genes)), (min(step, n_cells - first), n_genes)))


def _of_cells(first: int, last: int, part: Part) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    block = part.read()
    cells = block.samples()
    kept = (cells >= first) & (cells < last)
    return block.values[kept], (cells[kept] - first).astype(np.int32), block.genes()[kept].astype(np.int32)


def _on_rows(
    function: Callable[[int, sparse.csr_array], Answer], first: int, n_genes: int, depth: float | None, part: Part
) -> Answer:
    block = part.read()
    values = block.values.astype(np.float32)
    values[~np.isfinite(values)] = 0
    rows = sparse.csr_array((values, block.places, block.starts), (len(block.starts) - 1, n_genes))
    return function(first + block.first, logged(rows, depth))


def logged(rows: sparse.csr_array, depth: float | None) -> sparse.csr_array:
    """In place."""
    if depth is not None:
        rows.data *= np.repeat(depth / np.maximum(rows.sum(axis=1), 1e-30), np.diff(rows.indptr))
        np.log2(rows.data + 1, out=rows.data)
    return rows


def some_cells(matrix: Matrix, names: pd.Index) -> sparse.csr_array:
    """The cells to learn from. They are drawn by their names, so their order in the file makes no difference."""
    wanted = max(int(_LEARNED_VALUES / max(filled_share(matrix) * matrix.shape[1], 1)), _FEWEST_LEARNED)
    drawn = np.argsort(pd.util.hash_array(names.astype(str).to_numpy(object)), kind="stable")[:wanted]
    chosen = np.isin(np.arange(len(names)), drawn)
    rows = sparse.vstack(list(Cells(matrix).map(partial(_chosen, chosen), "Drawing cells")), format="csr")
    return rows[np.cumsum(chosen)[drawn] - 1]


def _chosen(chosen: np.ndarray, first: int, rows: sparse.csr_array) -> sparse.csr_array:
    return rows[chosen[first : first + rows.shape[0]]]


def summarise_cells(rows: sparse.csr_array, *, centre: bool) -> tuple[Scores, np.ndarray, np.ndarray]:
    """The scores of the genes that vary, their numbers, and each gene's baseline."""
    n_cells, values = rows.shape[0], rows.data.astype(float)
    baseline = np.bincount(rows.indices, values, rows.shape[1]) / n_cells * centre
    squares = np.bincount(rows.indices, values**2, rows.shape[1]) - n_cells * baseline**2
    genes = np.flatnonzero(squares > 1e-9 * n_cells * baseline**2)
    genes = genes[np.argsort(squares[genes], kind="stable")]  # so that their order makes no difference either
    detected = np.bincount(rows.indices, values != 0, rows.shape[1])[genes]
    seen = detected / (detected + FEW_CELLS)  # a gene in a few cells tells little, and would pass for a source
    deviation = np.sqrt(gene_variances(squares[genes], (n_cells - centre) * seen))
    even = rows.tocsc()[:, genes].tocsr()  # the quickest way to have each cell's genes in their new order
    even.data *= (1 / deviation).astype(np.float32)[even.indices]
    mean, blocks = baseline[genes] / deviation, [even[first : first + 1024] for first in range(0, n_cells, 1024)]

    def covariance_times(columns: np.ndarray) -> np.ndarray:
        short, shift = columns.astype(np.float32), (mean @ columns).astype(np.float32)
        return sum(map_tasks(lambda block: block.T @ (block @ short - shift), blocks), np.zeros(columns.shape))

    width = min(CELL_COMPONENTS + 10, *even.shape)
    start = even[np.argsort(-even.power(2).sum(axis=1), kind="stable")[:width]].toarray().T - mean[:, None]
    eigenvalues, left = krylov_eigenvectors(covariance_times, start, 4)
    left = left[:, :CELL_COMPONENTS]

    def squares_of(weights: sparse.csr_array) -> np.ndarray:
        weights = weights.multiply(deviation).T.tocsr()
        parts = map_tasks(lambda block: np.sum((sparse_product(block, weights) - mean @ weights) ** 2, axis=0), blocks)
        return sum(parts, np.zeros(weights.shape[1]))

    roots = np.sqrt(eigenvalues[:CELL_COMPONENTS])
    scores = as_scores(
        covariance_times(left) / (roots + 1e-30),
        squares[genes] / deviation**2,
        deviation,
        freedom=n_cells - centre,
        seen=seen,
        levels=baseline[genes],
        shallow=True,
        of_cells=True,
        squares_of=squares_of,
    )
    real = slice(len(scores.projection))
    return replace(scores, projection=(left[:, real] / roots[real]).T / deviation), genes, baseline


def read_cells(
    cells: Cells, readout: Readout, baseline: np.ndarray, *, with_factors: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The activities and, if asked, the factors: each of them × cells, in single precision."""
    n_sums = readout.targets.shape[0]
    used = with_factors | readout.mixing[:, n_sums:].any(axis=0)
    factors = np.ascontiguousarray(readout.factors[used].T, np.float32)
    mixing = readout.mixing[:, np.r_[np.ones(n_sums, bool), used]].astype(np.float32)
    shift = np.r_[readout.targets @ baseline, baseline @ factors].astype(np.float32)
    read = partial(_read, readout.targets.T.tocsr(), factors, mixing, shift, with_factors)
    activities = np.empty((len(mixing), cells.matrix.shape[0]), np.float32)
    loadings = np.empty((used.sum() * with_factors, cells.matrix.shape[0]), np.float32)
    for first, some, their_loadings in cells.map(read, "Reading activities"):
        activities[:, first : first + some.shape[1]], loadings[:, first : first + some.shape[1]] = some, their_loadings
    return activities, loadings


def _read(
    targets: sparse.csr_array,
    factors: np.ndarray,
    mixing: np.ndarray,
    shift: np.ndarray,
    with_factors: bool,
    first: int,
    rows: sparse.csr_array,
) -> tuple[int, np.ndarray, np.ndarray]:
    sums = (np.c_[sparse_product(rows, targets), rows @ factors] - shift).T
    return first, mixing @ sums, sums[targets.shape[1] if with_factors else len(sums) :]


def sparse_product(rows: sparse.csr_array, weights: sparse.csr_array) -> np.ndarray:
    """`rows @ weights` as an array."""
    answer = np.zeros((rows.shape[0], weights.shape[1]), np.float32)
    starts, genes, gene_starts, sums = (
        part.astype(np.int64, copy=False) for part in (rows.indptr, rows.indices, weights.indptr, weights.indices)
    )
    _add_products(starts, genes, gene_starts, sums, rows.data, weights.data.astype(np.float32), answer)
    return answer


@compiled
def _add_products(
    starts: np.ndarray,
    genes: np.ndarray,
    gene_starts: np.ndarray,
    sums: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    answer: np.ndarray,
) -> None:
    for cell in range(len(answer)):
        for at in range(starts[cell], starts[cell + 1]):
            for edge in range(gene_starts[genes[at]], gene_starts[genes[at] + 1]):
                answer[cell, sums[edge]] += values[at] * weights[edge]
