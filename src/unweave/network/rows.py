"""Sparse predictors in the compiled loops. Most regulators are active in few conditions."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from unweave.core.jit import compiled


class Rows(NamedTuple):
    """A sparse table of regulators × conditions, by row."""

    start: np.ndarray
    condition: np.ndarray
    value: np.ndarray

    @classmethod
    def of(cls, table: sparse.csr_array) -> "Rows":
        return cls(table.indptr.astype(np.uint32), table.indices.astype(np.uint32), table.data.astype(np.float32))


@compiled
def add_row(total: np.ndarray, factor: float, rows: Rows, k: int) -> None:
    for e in range(rows.start[k], rows.start[k + 1]):
        total[rows.condition[e]] += factor * rows.value[e]


@compiled
def project(rows: Rows, precision: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """The score and the information of each row as a predictor: 2 × regulators."""
    start, condition, value = rows
    answer = np.empty((2, len(start) - 1))
    for k in range(len(start) - 1):
        score, information = 0.0, 1e-18
        for e in range(start[k], start[k + 1]):
            weighted = precision[condition[e]] * value[e]
            score, information = score + weighted * residual[condition[e]], information + weighted * value[e]
        answer[0, k], answer[1, k] = score, information
    return answer


@compiled
def cross_products(rows: Rows, pool: np.ndarray, root: np.ndarray, dense: np.ndarray, zeros: np.ndarray) -> np.ndarray:
    """Of the `pool`'s sparse rows times `root`, and then the `dense` ones. `zeros` is room, and is left at 0."""
    (start, condition, value), size = rows, len(pool)
    table = np.empty((size + len(dense), size + len(dense)))
    table[size:, size:] = dense @ dense.T
    for i, k in enumerate(pool):
        for e in range(start[k], start[k + 1]):
            zeros[condition[e]] = value[e] * root[condition[e]] ** 2
        for j in range(i + 1):
            total = 0.0
            for e in range(start[pool[j]], start[pool[j] + 1]):
                total += zeros[condition[e]] * value[e]
            table[i, j] = table[j, i] = total
        for j in range(len(dense)):
            total = 0.0
            for e in range(start[k], start[k + 1]):
                total += dense[j, condition[e]] * root[condition[e]] * value[e]
            table[i, size + j] = table[size + j, i] = total
        for e in range(start[k], start[k + 1]):
            zeros[condition[e]] = 0
    return table
