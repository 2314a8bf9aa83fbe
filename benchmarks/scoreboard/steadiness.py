"""Copies of a data set that differ only in rounding, order, names or a few samples."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse

CHANGES = ("float32", "shuffled", "renamed", "1% fewer")
MANY_CELLS = 2000


@dataclass(frozen=True)
class Copy:
    data: object  # an AnnData, samples × genes or points
    #: The new name of each gene, also where a label or a prior uses it.
    names: dict[str, str] = field(default_factory=dict)

    def renamed(self, values):
        return pd.Index(values).map(lambda name: self.names.get(name, name))

    def original(self, values):
        old = {new: name for name, new in self.names.items()}
        return pd.Index(values).map(lambda name: old.get(name, name))


def copies(data, *, label_columns=(), keep_order=(), seed=0):
    """Each of `CHANGES` with its `Copy`.

    Renaming changes the genes' alphabetical order, and follows them into the `label_columns` of `obs`. `keep_order`
    names the axes, "obs" or "var", whose order is part of the data: a spectrum's points, or a series in time.
    """
    rng = np.random.default_rng(seed)
    rounded = data.copy()
    rounded.X = data.X.astype(np.float64 if data.X.dtype == np.float32 else np.float32)
    yield "float32", Copy(rounded)

    rows, columns = (
        np.arange(n) if axis in keep_order else rng.permutation(n)
        for axis, n in zip(("obs", "var"), data.shape, strict=True)
    )
    shuffled = data[rows][:, columns].copy()
    if sparse.issparse(shuffled.X):
        shuffled.X.sort_indices()
    yield "shuffled", Copy(shuffled)

    renamed = Copy(data.copy())
    if "var" not in keep_order:
        letters = rng.choice(list("BCDFGHJKLMPQRSVXZ"), (data.n_vars, 2))
        renamed = replace(renamed, names={g: f"{a}{b}{g}" for g, (a, b) in zip(data.var_names, letters, strict=True)})
        renamed.data.var_names = renamed.renamed(data.var_names)
    for column in label_columns:
        renamed.data.obs[column] = renamed.renamed(data.obs[column].astype(object)).to_numpy()
    yield "renamed", renamed

    yield "1% fewer", Copy(data[np.sort(rng.permutation(data.n_obs)[max(data.n_obs // 100, 1) :])].copy())


def disturbed(screen, seed):
    """Without 1% of the cells; or, for bulk samples, with noise of 1% of each gene's standard deviation."""
    rng, copy = np.random.default_rng(seed), screen.copy()
    if len(screen) > MANY_CELLS:
        return screen[rng.random(len(screen)) > 0.01].copy()
    noisy = screen.X + 0.01 * np.nanstd(screen.X, axis=0) * rng.standard_normal(screen.shape)
    copy.X = noisy if np.nanmin(screen.X) < 0 else noisy.clip(0).round()
    return copy


def disturbance(screen):
    return "1% fewer cells" if len(screen) > MANY_CELLS else "noise of 1% of the SD"


def changed_share(calls, others):
    """The share of calls that only one of two runs makes."""
    calls, others = set(calls), set(others)
    return len(calls ^ others) / max(len(calls | others), 1)
