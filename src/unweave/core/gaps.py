"""Least squares and low-rank fits where values are missing."""

import numpy as np

from unweave.core.lowrank import principal_components

_SWEEPS = 8


def least_squares(design: np.ndarray, values: np.ndarray, precision: np.ndarray | None = None) -> np.ndarray:
    """Terms × columns: each column of `values` regressed on `design`, over the rows where it is not NaN.

    `precision` weighs the rows. Terms that the rows cannot tell apart get the solution of least length.
    """
    weighted = design.T if precision is None else design.T * precision
    scores, seen = weighted @ np.nan_to_num(values), ~np.isnan(values)
    alike: dict[bytes, list[int]] = {}
    for column, rows in enumerate(seen.T):
        alike.setdefault(rows.tobytes(), []).append(column)
    for columns in alike.values():
        rows = seen[:, columns[0]]
        scores[:, columns] = np.linalg.lstsq(weighted[:, rows] @ design[rows], scores[:, columns])[0]
    return scores


def fill_gaps(values: np.ndarray, rank: int, start: np.ndarray | None = None) -> np.ndarray:
    """`values` with each NaN predicted by a fit of this rank, by expectation maximisation.

    Each component is shrunk by its share of noise (Josse and Husson 2012), so a rank that is too high does little
    harm. The gaps begin at `start`, such as the filling of a lower rank, or else at the columns' means.
    """
    gaps = np.isnan(values)
    if not gaps.any():
        return values
    if start is None:
        start = np.nansum(values, axis=0) / np.maximum((~gaps).sum(axis=0), 1)
    filled = np.where(gaps, start, values)
    right = principal_components(filled, rank).right
    rank = len(right)
    freedom = max(values.size - gaps.sum() - rank * (sum(values.shape) - rank), 1)
    for _ in range(int(_SWEEPS / (1 - gaps.mean()) ** 3) if rank else 0):
        left = np.linalg.qr(filled @ right.T)[0]
        turn, singular_values, right = np.linalg.svd(left.T @ filled, full_matrices=False)
        eigenvalues = np.maximum(singular_values**2, np.finfo(float).tiny)
        noise = max(np.einsum("ij,ij->", filled, filled) - eigenvalues.sum(), 0) / freedom
        shares = np.maximum(1 - noise * max(values.shape) / eigenvalues, 0)
        np.copyto(filled, left @ turn * (singular_values * shares) @ right, where=gaps)
    return filled
