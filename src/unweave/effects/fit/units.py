"""The level of each unit, and the pools that units form."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from unweave.effects.design.layout import Layout, gathering
from unweave.effects.model import Pool, Values, ratio
from unweave.screen.annotations import crossed, first_places

_CHUNK = 1 << 16  # entries of one task, so that its temporaries stay in the processor's cache
_BY_UNIT = "level", "exposure", "size", "concentration", "scatter", "overlap", "between"

#: For each term, τ² of each gene.
Variances = dict[str, np.ndarray]
Places = slice | np.ndarray


@dataclass(frozen=True)
class Leverage:
    """What fitted covariates cost: two means of `places` that lie δ apart add `|δ|²` to the variance of a contrast.

    The variance is in the units in which a mean has one over its `weight`.
    """

    #: Units × directions.
    places: np.ndarray
    weight: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Units:
    layout: Layout
    family: Values
    #: Units × genes, adjusted for the covariates. The exposure may have one column.
    level: np.ndarray
    exposure: np.ndarray
    #: For each unit: its number of samples, and the sum of their squared shares of its depth.
    size: np.ndarray
    concentration: np.ndarray
    #: For each gene: α or σ² of the samples within units, its degrees of freedom, and for values other than counts
    #: their third moment over the second.
    dispersion: np.ndarray
    df: np.ndarray
    jump: np.ndarray
    #: Units × genes: the sum of squares of a unit's samples, in units of the variance that is usual for the gene.
    scatter: np.ndarray | None = None
    leverage: tuple[Leverage, ...] = ()
    #: For each unit, the share of its own variance that the other guides in its cells add.
    overlap: np.ndarray | None = None
    #: Units × the directions of the covariates that are still to be fitted between units.
    between: np.ndarray

    @property
    def n_genes(self) -> int:
        return self.level.shape[1]

    def chunks(self) -> list[slice]:
        width = max(_CHUNK // len(self.level), 64)
        return [slice(first, min(first + width, self.n_genes)) for first in range(0, self.n_genes, width)]

    def of_genes(self, genes: np.ndarray) -> "Units":
        exposure = self.exposure[:, genes] if self.exposure.shape[1] > 1 else self.exposure
        noise: dict[str, Any] = {name: getattr(self, name)[genes] for name in ("dispersion", "df", "jump")}
        return replace(self, level=self.level[:, genes], exposure=exposure, scatter=None, **noise)

    def of_groups(self, wanted: np.ndarray) -> "Units":
        """Only the units of the groups in a mask."""
        layout, rows = self.layout, np.flatnonzero(wanted[self.layout.group])
        terms = {name: crossed(level[rows]) for name, level in layout.terms.items()}
        tables: dict[str, Any] = {
            name: getattr(self, name)[rows] for name in _BY_UNIT if getattr(self, name) is not None
        }
        return replace(
            self,
            layout=replace(layout, group=layout.group[rows], example=layout.example[rows], terms=terms),
            leverage=tuple(Leverage(one.places[rows], one.weight[rows]) for one in self.leverage),
            **tables,
        )

    @cached_property
    def mean(self) -> np.ndarray:
        """Each gene's mean level."""
        totals = np.einsum("ij,ij->j", self.level, np.broadcast_to(self.exposure, self.level.shape), dtype=float)
        return ratio(totals, self.exposure.sum(axis=0, dtype=float)).astype(self.dtype)

    @property
    def dtype(self) -> np.dtype:
        """Counts are worked on in the precision in which they were summed."""
        return self.level.dtype if self.family.counts else np.dtype(float)

    def pool(self, genes: Places, rows: Places = slice(None)) -> Pool:
        """All units × some genes; or, given as many `rows` as `genes`, those entries."""
        exposure = self.exposure[rows, genes] if self.exposure.shape[1] > 1 else self._of(self.exposure[:, 0], rows)
        exposure, level = exposure.astype(self.dtype), self.level[rows, genes].astype(self.dtype)
        share = self._of(self.concentration, rows) if self.family.counts else ratio(1, exposure)
        if self.family.counts and self.leverage and not self.layout.bulk:
            # Where covariates lower a unit's exposure, its counts come from that many fewer of its cells.
            share = share * np.maximum(ratio(self._of(self.leverage[0].weight, rows), exposure), 1)
        return Pool(level, exposure, self.dispersion[genes].astype(self.dtype) * share)

    def weights(self, pool: Pool, variances: Variances, level: np.ndarray, rows: Places = slice(None)) -> np.ndarray:
        """Each unit's weight in generalised least squares, at a `level` of each gene."""
        more = sum(self._of(self._sharing[name], rows) * v.astype(self.dtype) for name, v in variances.items())
        return self.family.precision(pool, level, more)

    def _of(self, by_unit: np.ndarray, rows: Places) -> np.ndarray:
        return (by_unit[:, None] if isinstance(rows, slice) else by_unit[rows]).astype(self.dtype)

    @cached_property
    def _sharing(self) -> dict[str, np.ndarray]:
        """Units that share a level also share its weight, by their sizes."""
        return {name: ratio(np.bincount(k, self.size)[k], self.size) for name, k in self.layout.terms.items()}

    @cached_property
    def groups(self) -> "Grouping":
        return self.grouped(self.layout.group, self.layout.n_groups)

    def grouped(self, codes: np.ndarray, n_rows: int | None = None) -> "Grouping":
        return Grouping(gathering(codes, n_rows), self.layout)


def of_genes(variances: Variances, genes: slice | np.ndarray) -> Variances:
    return {name: variance[genes] for name, variance in variances.items()}


@dataclass(frozen=True)
class Grouping:
    """Rows that each pool some units."""

    #: Rows × units.
    members: sparse.csr_array
    layout: Layout

    def levels(self, name: str) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The levels of a term within each row: levels × units, and rows × levels."""
        return self._levels[name]

    @cached_property
    def _levels(self) -> dict[str, tuple[sparse.csr_array, sparse.csr_array]]:
        (rows, units), found = self.members.nonzero(), {}
        for name, level in self.layout.terms.items():
            pair = crossed(rows, level[units])
            shape = pair.max(initial=-1) + 1, self.members.shape[1]
            owner = rows[first_places(pair)]
            found[name] = (
                sparse.csr_array((np.ones(len(pair), np.float32), (pair, units)), shape),
                gathering(owner, self.members.shape[0]),
            )
        return found

    @cached_property
    def _is_each_unit(self) -> bool:
        n_rows, n_units = self.members.shape
        return n_rows == n_units and np.array_equal(self.members.indptr, np.arange(n_rows + 1))

    def squared_weights(self, weight: np.ndarray, names: Iterable[str]) -> Variances:
        """For each term, the sum over a row's levels of their squared weights."""
        return {name: self.levels(name)[1] @ (self.levels(name)[0] @ weight) ** 2 for name in names}

    def pool(self, units: Pool, weight: np.ndarray, variances: Variances) -> Pool:
        """Weighted means, whose exposure and dispersion give them their true variance at any level."""
        if self._is_each_unit:
            found = units[self.members.indices]
            return Pool(
                found.level, found.exposure, found.dispersion + sum(v.astype(weight.dtype) for v in variances.values())
            )
        inverse, square = ratio(1, self.members @ weight), weight * weight
        dispersion = self.members @ (square * units.dispersion)
        for name, squares in self.squared_weights(weight, variances).items():
            dispersion += variances[name] * squares
        exposure = ratio(1, self.members @ ratio(square, units.exposure) * inverse**2)
        return Pool(self.members @ (weight * units.level) * inverse, exposure, dispersion * inverse**2)

    def complement(self) -> "Grouping":
        """For each row, the units of all other rows."""
        return Grouping(sparse.csr_array(self.members.sum(axis=0) - self.members.toarray()), self.layout)

    def imbalance(self, units: Units, reference: "Grouping") -> np.ndarray:
        """The variance that fitting covariates adds to each row's contrast with `reference`, over the row's own."""
        added = np.zeros(self.members.shape[0]) if units.overlap is None else self.members @ units.overlap
        for leverage in units.leverage:
            weighted = leverage.places * leverage.weight[:, None]
            own, other = (ratio(m @ weighted, m @ leverage.weight[:, None]) for m in (self.members, reference.members))
            added += (self.members @ leverage.weight) * ((own - other) ** 2).sum(axis=1)
        return added[:, None]
