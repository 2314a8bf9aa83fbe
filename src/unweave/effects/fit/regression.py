"""The whole fit: covariates, offsets, variances and the baseline."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from unweave.core.parallel import map_tasks
from unweave.effects.design.layout import SAMPLE
from unweave.effects.fit.baseline import blend, unaffected
from unweave.effects.fit.between import fit_between
from unweave.effects.fit.offsets import group_offsets, reference_genes, sample_offsets, shifted
from unweave.effects.fit.units import Grouping, Units, Variances, of_genes
from unweave.effects.fit.variances import Noise, estimate_noise, first_variances, is_replicated
from unweave.effects.model import ENOUGH_GROUPS, TINY, Pool, ratio


@dataclass(frozen=True, kw_only=True)
class Fit:
    units: Units
    noise: Noise
    #: As in `Screen`.
    against: str
    constant: np.ndarray
    #: For each gene, the share of the controls in which it is known to have no count.
    zeros: np.ndarray | None = None

    @cached_property
    def n_samples(self) -> np.ndarray:
        """Of each group."""
        return self.units.groups.members @ self.units.size

    @cached_property
    def baseline(self) -> Pool:
        """One row. Against the rest, each group has a baseline of its own, and this is the mean of all."""
        units, present = self.units, self.n_samples > 0
        if self.against == "zero":
            return Pool(*(np.full((1, units.n_genes), value) for value in (0.0, 1 / TINY, 0.0)))
        sharpened = self.against != "rest" and present[1:].sum() >= ENOUGH_GROUPS
        chunks = units.chunks()
        every = self._groups.values() if sharpened else map_tasks(partial(self.pool, self.reference), chunks)

        def pools(task: tuple[slice, Pool]) -> np.ndarray:
            genes, groups = task
            found = [groups[:1]]
            if sharpened:
                first = 0 if self.against == "others" and units.overlap is None else 1
                found.append(unaffected(units.family, groups[first:], units.jump[genes]))
            return np.array([np.broadcast_arrays(one.level, one.exposure, one.dispersion) for one in found])

        found = list(map_tasks(pools, list(zip(chunks, every, strict=True))))
        control, *others = (Pool(*tables) for tables in np.concatenate(found, axis=-1, dtype=float))
        if not others:
            return control
        return others[0] if self.against == "others" else blend(units.family, control, others[0])

    @cached_property
    def reference(self) -> Grouping:
        """The controls, or else all units."""
        group = self.units.layout.group
        return self.units.grouped(np.where((group == 0) | (self.against != "controls"), 0, -1), 1)

    def pool(self, rows: Grouping, genes: slice) -> Pool:
        """That of the groups is kept, if the baseline has made it."""
        kept = rows is self.units.groups and "_groups" in vars(self)
        return self._groups[genes.start] if kept else self._pool(rows, genes)

    @cached_property
    def _groups(self) -> dict[int, Pool]:
        chunks = self.units.chunks()
        return {
            genes.start: pool
            for genes, pool in zip(chunks, map_tasks(partial(self._pool, self.units.groups), chunks), strict=True)
        }

    def _pool(self, rows: Grouping, genes: slice) -> Pool:
        return rows.pool(*self.weighted(genes))

    def weighted(self, genes: slice) -> tuple[Pool, np.ndarray, Variances]:
        """The units, their weights, and the variances that these come from."""
        pool, variances = self.units.pool(genes), of_genes(self.noise.variances, genes)
        return pool, self.units.weights(pool, variances, self.units.mean[genes]), variances


def fit_model(
    units: Units, against: str, constant: np.ndarray, minimum: np.ndarray | None, noise: Noise | None = None
) -> Fit:
    """A `noise` from a wider fit is used as it is.

    If each gene's `minimum` is given, the samples' overall levels are arbitrary, and offsets are fitted.
    """
    layout, centred = units.layout, against == "zero"
    sizes = units.groups.members @ units.size
    if layout.carried is not None:  # a cell without targets may be known less well than any target is
        against = "controls" if sizes[0] >= np.median(sizes[1:]) or len(sizes) <= ENOUGH_GROUPS else "others"
    elif against == "others" and np.count_nonzero(sizes[1:]) < ENOUGH_GROUPS:
        against = "rest"
    constant = constant | ~units.level.any(axis=0)
    weight = 1.0 * (units.size > 0) if layout.bulk else units.size
    typical, genes = first_variances(units), reference_genes(units, ~constant, minimum)
    minimum = None if centred or len(genes) < 3 else minimum
    if minimum is not None or (len(genes) and units.between.shape[1] and layout.terms):
        some = fit_between(units.of_genes(genes), weight, typical)
        variances = estimate_noise(some, centred).variances
        if minimum is not None:
            offset = np.zeros(len(weight))
            if layout.bulk and is_replicated(some):
                offset = sample_offsets(some, variances, minimum[genes])
                variances = estimate_noise(some := shifted(some, offset, minimum[genes])).variances
            offset += group_offsets(some, variances, minimum[genes], against == "controls")
            units = shifted(units, offset, minimum)
        if units.family.counts or set(variances) - {SAMPLE}:
            weights = some.weights(some.pool(slice(None)), variances, some.mean)
            weight = ratio(weights, weights.max(axis=0)).mean(axis=1)
        typical = {name: np.median(variance, keepdims=True) for name, variance in variances.items()}
    units = fit_between(units, weight, typical)
    if noise is not None:
        noise = replace(noise, variances={k: v for k, v in noise.variances.items() if k in layout.terms})
    return Fit(units=units, noise=noise or estimate_noise(units, centred), against=against, constant=constant)
