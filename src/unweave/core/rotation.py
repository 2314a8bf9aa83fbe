"""Turning components until each has a few large entries."""

from functools import partial

import numpy as np

from unweave.core.parallel import map_tasks
from unweave.core.products import cross_product, product, row_blocks


def varimax(columns: np.ndarray, *, tolerance: float | None = 1e-9, most_steps: int = 500) -> np.ndarray:
    """The rotation of orthogonal `columns` of equal length that has the heaviest tails (Kaiser 1958).

    Without a `tolerance` all steps are taken, so that rounding cannot decide where they stop.
    """
    blocks, gram = [columns[rows] for rows in row_blocks(len(columns))], cross_product(columns, columns)
    turn, last = np.eye(len(gram), dtype=gram.dtype), 0.0
    for _ in range(most_steps):
        moments = gram @ turn
        moments *= np.sum(turn * moments, axis=0) / len(columns)
        left, gains, right = np.linalg.svd(sum(map_tasks(partial(_with_cubes, turn), blocks), -moments))
        turn = left @ right
        if tolerance is not None and gains.sum() < last * (1 + tolerance):
            break
        last = gains.sum()
    return product(columns, turn)


def _with_cubes(turn: np.ndarray, rows: np.ndarray) -> np.ndarray:
    turned = rows @ turn
    turned *= turned * turned
    return rows.T @ turned
