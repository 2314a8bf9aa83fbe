"""Least squares on the pilot, to judge what a column of the annotations does to the expression."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import fdtrc

from unweave.core.medians import median
from unweave.effects.design.layout import indicator, side_by_side
from unweave.effects.fit.within import whiten
from unweave.effects.model import CLEAR, TINY, ratio
from unweave.screen.annotations import crossed
from unweave.screen.scale import Scale


@dataclass(frozen=True)
class Evidence:
    """An F-test that is pooled over the genes."""

    f: float = 0.0
    #: As if genes were independent; or, if strict, for the number that they are worth (Huynh and Feldt 1976).
    pvalue: float = 1.0
    #: That of the best single gene, times the number of genes.
    gene_pvalue: float = 1.0
    rank: int = 0


def on_link_scale(values: np.ndarray, depth: np.ndarray, scale: Scale, bulk: bool) -> np.ndarray:
    """The pilot's values, roughly as effects add up in them."""
    if scale.counts:
        values = np.log1p(values * (np.median(depth) / depth).astype(np.float32)[:, None])
    if scale.relative and bulk and values.size:
        present = ~np.isnan(values)
        values = values - median((values - median(values, present)).T, present.T)[:, None]
    return values


class Pilot:
    """The pilot's values around the means of their groups, and around the covariates that are `adjusted` for."""

    def __init__(self, values: np.ndarray, group: np.ndarray) -> None:
        self.group = crossed(group)
        self._groups = indicator(self.group).astype(np.float32)
        self._sizes = np.bincount(self.group)[:, None]
        gaps = np.isnan(values)
        present = self._groups.T @ ~gaps if gaps.any() else self._sizes
        self._means = ratio(self._groups.T @ np.nan_to_num(values), present).astype(np.float32)
        self._values = np.nan_to_num(values - self._means[self.group], copy=False)
        self._squares = np.einsum("ij,ij->j", self._values, self._values, dtype=float)
        self._varies = self._squares > 1e-10 * (self._sizes * self._means**2).sum(axis=0)
        self._model = self._fit([])
        self._columns: list[sparse.csr_array] = []

    @property
    def df(self) -> int:
        return len(self.group) - len(self._sizes) - len(self._model.scores)

    def adjusted(self, *columns: sparse.csr_array) -> "Pilot":
        wider = copy(self)
        wider._columns = [*self._columns, *columns]
        wider._model = self._fit(wider._columns)
        vars(wider).pop("residuals", None)
        return wider

    def as_covariate(self, columns: sparse.csr_array, strict: bool) -> Evidence:
        wider = self._fit([*self._columns, columns])
        rank, left = len(wider.scores) - len(self._model.scores), self._squares - self._model.explained
        worth = _independent_genes(self.residuals, self.df) if strict else None
        return self._evidence(wider.explained - self._model.explained, left, rank, self.df - rank, worth)

    def as_replicate(self, coarse: np.ndarray, fine: np.ndarray, used: int, strict: bool) -> Evidence:
        """Whether the `fine` levels differ within the `coarse` ones. Covariates have `used` some of their freedom."""
        sizes = [np.bincount(codes)[:, None] for codes in (coarse, fine)]
        totals = [indicator(codes).astype(np.float32).T @ self.residuals for codes in (coarse, fine)]
        outer, inner = ((total**2 / size).sum(axis=0, dtype=float) for total, size in zip(totals, sizes, strict=True))
        df = self.df + len(self._sizes) - len(sizes[0])
        worth = _independent_genes(self.residuals - (totals[0] / sizes[0])[coarse], df) if strict else None
        rank = len(sizes[1]) - len(sizes[0]) - used
        return self._evidence(inner - outer, self._squares - self._model.explained - outer, rank, df - rank, worth)

    def lost_effects(self, columns: sparse.csr_array) -> tuple[int, int]:
        """The number of clear effects, and how many of them are halved by adjusting for these columns."""
        before, after = (self._effects(fit) for fit in (self._model, self._fit([*self._columns, columns])))
        shift = ((self._model.places[1:] - self._model.places[0]) ** 2).sum(axis=1, keepdims=True)
        variance = (1 / self._sizes[1:] + 1 / self._sizes[0] + shift) * (self._squares - self._model.explained)
        clear = (before**2 * self.df > CLEAR**2 * variance) & self._varies
        return int(clear.sum()), int(np.sum(clear & (2 * after * np.sign(before) < np.abs(before))))

    @cached_property
    def residuals(self) -> np.ndarray:
        model = self._model
        if not len(model.scores):
            return self._values
        fitted = model.columns @ (model.whitener @ model.scores).astype(np.float32)
        return self._values - fitted + (model.places @ model.scores).astype(np.float32)[self.group]

    def _effects(self, model: "_Model") -> np.ndarray:
        means = self._means - model.places @ model.scores
        return means[1:] - means[0]

    def _fit(self, blocks: list[sparse.csr_array]) -> "_Model":
        columns = side_by_side(len(self.group), blocks)
        means, gram = (self._groups.T @ columns).toarray() / self._sizes, (columns.T @ columns).toarray()
        whitener = whiten(gram - means.T @ (means * self._sizes), np.trace(gram))
        columns = columns.astype(np.float32)
        return _Model(columns, whitener, means @ whitener, whitener.T @ (columns.T @ self._values))

    def _evidence(self, gain: np.ndarray, before: np.ndarray, rank: int, df: int, worth: float | None) -> Evidence:
        usable = self._varies & (before > 1e-6 * self._squares)
        if rank < 1 or df < 1 or not usable.any():
            return Evidence(rank=rank)
        shares = np.clip(gain[usable] / before[usable], 0, 1 - 1e-9)
        pooled, best = (share / (1 - share) * df / rank for share in (shares.mean(), shares.max()))
        n = min(worth or np.inf, len(shares))
        return Evidence(pooled, fdtrc(rank * n, df * n, pooled), fdtrc(rank, df, best) * len(shares), rank)


@dataclass(frozen=True)
class _Model:
    columns: sparse.csr_array
    whitener: np.ndarray
    #: In whitened directions: the groups' means, and the slopes of each gene.
    places: np.ndarray
    scores: np.ndarray

    @property
    def explained(self) -> np.ndarray:
        return (self.scores**2).sum(axis=0)


def _independent_genes(residuals: np.ndarray, df: int) -> float:
    scaled = ratio(residuals, np.linalg.norm(residuals, axis=0))
    gram = scaled @ scaled.T if len(scaled) < scaled.shape[1] else scaled.T @ scaled
    seen = float(np.trace(gram)) ** 2 / max(float(np.sum(gram**2)), TINY)
    return max(((df + 1) * seen - 2) / max(df - seen, TINY), 1)
