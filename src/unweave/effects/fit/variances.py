"""The variance of each replicated term, by the method of moments; or, without replicates, that between groups."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import ndtr, ndtri, polygamma

from unweave.core.medians import median
from unweave.core.parallel import map_tasks
from unweave.core.shrinkage import moderate_variances
from unweave.core.ties import tied
from unweave.effects.design.layout import GUIDE, SAMPLE, gathering
from unweave.effects.fit.units import Grouping, Units, Variances, of_genes
from unweave.effects.model import ALPHA, AMPLE_DF, CLEAR, ENOUGH_GENES, ENOUGH_GROUPS, TINY, Pool, ratio
from unweave.screen.annotations import crossed, first_places

_CUT = 3.0  # without replicates, samples further out than this many SDs are taken for real effects
_VARIANCE_WITHIN_CUT = 1 - 2 * _CUT * np.exp(-(_CUT**2) / 2) / np.sqrt(2 * np.pi) / (2 * ndtr(_CUT) - 1)
_TRIMMED_EFFICIENCY = 0.7  # of that trimmed variance, for normal noise
_UNMOVED = 2.0  # the z-score up to which a group of cells counts as left alone
_START = 0.05  # τ² of bulk samples, for the first weights
MOST_DF = 1e6
_MOST_ENTRIES = 4_000_000  # units × genes


@dataclass(frozen=True)
class Noise:
    variances: Variances
    #: For each gene, the degrees of freedom of its least known variance.
    df: np.ndarray
    replicated: bool = True


def first_variances(units: Units) -> Variances:
    return {SAMPLE: np.full(1, _START)} if units.layout.bulk else {}


def is_replicated(units: Units) -> bool:
    """Whether replicates say more about the noise than the differences between perturbations do."""
    layout, present = units.layout, units.size > 0
    if not layout.bulk:
        return True
    n_groups, n_guides = (len(np.unique(k[present])) for k in (layout.group, layout.terms.get(GUIDE, layout.group)))
    spare = present.sum() - units.between.shape[1]
    return bool(
        spare - n_guides >= np.clip(n_guides / 3, 1, AMPLE_DF)
        or n_groups <= ENOUGH_GROUPS < spare - n_groups + ENOUGH_GROUPS
    )


def moderated(variances: np.ndarray, df: np.ndarray, level: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variances drawn towards those of genes of a like level, and the degrees of freedom that each gains.

    Genes with few counts differ far less in noise than others do, so each band of levels has its own prior.
    """
    usable, level = (variances > 0) & (df > 0), tied(level)
    n_bands = np.clip(usable.sum() // ENOUGH_GENES, 1, 5)
    cuts = np.quantile(level[usable], np.arange(1, n_bands) / n_bands) if usable.any() else []
    band, found, gained = np.searchsorted(cuts, level), variances.copy(), np.zeros(len(level))
    for genes in (band == k for k in np.unique(band)):
        # Genes are not taken to be more alike than half a standard error of the variance of their logarithms.
        half, n = (np.median(df[genes & usable]) / 2, np.sum(genes & usable)) if np.any(genes & usable) else (1, 1)
        most = 4 / np.sqrt((polygamma(3, half) + 2 * polygamma(1, half) ** 2) / n)
        found[genes], gained[genes] = moderate_variances(variances[genes], df[genes], np.arcsinh(level[genes]), most)
    return found, gained


def estimate_noise(units: Units, centred: bool = False) -> Noise:
    """`centred` says that the level without perturbation is known to be 0."""
    if not is_replicated(units):
        return _between_groups(units, centred)
    within_df = np.full(units.n_genes, MOST_DF) if units.layout.bulk else np.maximum(units.df, 1)
    units = _enough(units)
    terms = [term for name in units.layout.terms if (term := _term(units, name)).share > 0]
    noise = Noise({name: np.resize(start, units.n_genes) for name, start in first_variances(units).items()}, within_df)
    for refined in (False, True):
        if not terms:
            break
        typical = {
            name: np.median(v, keepdims=True) if name != SAMPLE else np.full(1, np.inf)
            for name, v in noise.variances.items()
        }
        of_chunk = partial(_moments, units, terms, noise.variances, typical if refined else None)
        parts = list(map_tasks(of_chunk, units.chunks()))
        variances, df = Variances(), within_df
        for k, term in enumerate(list(terms)):
            moments = {key: np.concatenate([part[k][key] for part in parts]) for key in parts[0][k]}
            if solved := _solve(units, term.name, moments, variances):
                variances[term.name], df = solved[0], np.minimum(df, solved[1])
            elif refined or not units.layout.bulk:
                terms.remove(term)
        noise = Noise(variances, df)
    return noise


def _enough(units: Units) -> Units:
    """Of a very large screen, the controls and the deepest perturbations."""
    if units.level.size < _MOST_ENTRIES or not units.layout.terms:
        return units
    group, terms = units.layout.group, units.layout.terms.values()
    order = np.argsort(-np.bincount(group, units.exposure.sum(axis=1, dtype=float), units.layout.n_groups))
    wanted = np.arange(len(order)) == 0
    for level in terms:
        df = np.bincount(group[first_places(level)], minlength=len(order)).clip(1) - 1
        wanted[order[(df[order] > 0) & (np.cumsum(df[order]) - df[order] < 10 * AMPLE_DF)]] = True
    return units.of_groups(wanted)


@dataclass(frozen=True)
class _Term:
    name: str
    levels: Grouping
    #: For each level: its group; and its parent, which is the levels of the coarser terms that it lies within.
    group: np.ndarray
    parent: np.ndarray
    siblings: sparse.csr_array
    #: The terms whose levels lie within this one's, itself among them.
    nested: list[str]
    #: The share of its degrees of freedom that the covariates leave.
    share: float


def _term(units: Units, name: str) -> _Term:
    layout, level = units.layout, units.layout.terms[name]
    names, first = list(layout.terms), first_places(level)

    def lies_within(fine: str, coarse: str) -> bool:
        return bool(crossed(layout.terms[fine], layout.terms[coarse]).max() == layout.terms[fine].max())

    coarser = [layout.terms[other] for other in names[names.index(name) + 1 :] if lies_within(name, other)]
    parent, levels = crossed(layout.group, *coarser)[first], units.grouped(level)
    siblings, present = gathering(parent), levels.members @ units.size > 0
    df = float(present.sum() - len(np.unique(parent[present])))
    used = 0.0
    if units.between.shape[1]:
        weight = units.leverage[-1].weight[:, None]
        totals, weights = levels.members @ (units.between * weight), levels.members @ weight
        used = np.sum(ratio(totals**2, weights)) - np.sum(ratio((siblings @ totals) ** 2, siblings @ weights))
    nested = [other for other in names[: names.index(name) + 1] if lies_within(other, name)]
    return _Term(name, levels, layout.group[first], parent, siblings, nested, 1 - used / df if df - used > 0.5 else 0)


def _moments(
    units: Units, terms: list[_Term], variances: Variances, typical: Variances | None, genes: slice
) -> list[dict[str, np.ndarray]]:
    """For each term the weighted squares of its levels around their parents, and what each variance adds to them.

    Given the `typical` variances, groups that the perturbation has moved are left out: guides and donors differ in the
    strength of an effect, which says nothing of the genes that it leaves alone. Means and residuals are independent,
    so this costs only degrees of freedom. The finest term of bulk data has few to spare, and keeps them if it must.
    """
    family, pool, variances = units.family, units.pool(genes), of_genes(variances, genes)
    groups = units.groups.pool(pool, units.weights(pool, variances, units.mean[genes]), variances)
    weight = units.weights(pool, variances, groups.level[units.layout.group])
    unmoved = np.ones(groups.level.shape, bool)
    if typical is not None and groups.exposure[0].any():
        groups = units.groups.pool(pool, weight, {name: np.minimum(variances[name], typical[name]) for name in typical})
        middle = np.sqrt(np.abs(groups.level * groups.level[0])) + ratio(0.5, groups.exposure)
        variance = family.variance(groups, middle) + family.variance(groups[:1], middle)
        unmoved = (groups.level - groups.level[0]) ** 2 < (CLEAR if units.layout.bulk else _UNMOVED) ** 2 * variance
    known, found = ratio(weight**2, family.precision(pool, groups.level[units.layout.group])), []
    for term in terms:
        members, siblings = term.levels.members, term.siblings
        own, totals = members @ weight, members @ (weight * pool.level)
        share = ratio(own, (siblings @ own)[term.parent])
        centre = ratio(siblings @ totals, siblings @ own)[term.parent]
        df = (own > 0) * (1 - ratio(1, siblings @ (1.0 * (own > 0))))[term.parent]
        kept = unmoved[term.group]
        if term is terms[0] and units.layout.bulk:
            kept = kept | ((df * kept).sum(axis=0) < AMPLE_DF)
        load = ratio(kept * (1 - share), own)
        tables = {name: load * squares for name, squares in term.levels.squared_weights(weight, term.nested).items()}
        tables["squares"] = kept * own * family.residual(ratio(totals, own), centre) ** 2 / term.share
        tables["known"], tables["df"] = load * (members @ known), kept * df * term.share
        found.append({key: table.sum(axis=0) for key, table in tables.items()} | {"level": units.mean[genes]})
    return found


def _solve(
    units: Units, name: str, moments: dict[str, np.ndarray], finer: Variances
) -> tuple[np.ndarray, np.ndarray] | None:
    """A term's τ² and degrees of freedom; None if the finer terms explain its squares in all genes."""
    load, df, level = moments[name], moments["df"], moments["level"]
    lower = ratio(moments["known"] + sum(moments[k] * finer[k] for k in finer if k in moments), load)
    total = ratio(moments["squares"], load)
    if not units.family.counts and units.layout.bulk and not finer:
        total, gained = moderated(total, df, level)
        return np.maximum(total, (1e-7 * level) ** 2 + TINY), np.maximum(df + gained, 1)
    times = ratio(total, lower)
    if df @ (times - 1) <= -ndtri(10 * ALPHA) * np.sqrt(2 * df.sum()):
        return None
    times, gained = moderated(times, df, level)
    lower = np.where(df > 0, lower, np.median(lower[df > 0]))
    return lower * np.maximum(times - 1, 0), np.maximum(df + gained, 1)


def _between_groups(units: Units, centred: bool) -> Noise:
    """From the samples around their median, or around 0 if `centred`, without those that stand out."""
    parts = list(map_tasks(lambda genes: _trimmed(units, units.pool(genes), centred), units.chunks()))
    total, poisson, df, level = np.hstack(parts)
    counts = units.family.counts
    total, gained = moderated(ratio(total, poisson) if counts else total, df, level)
    variance = poisson * np.maximum(total - 1, 0) if counts else np.maximum(total, (1e-7 * level) ** 2 + TINY)
    return Noise({SAMPLE: variance}, np.maximum(df * _TRIMMED_EFFICIENCY + gained, 1), replicated=False)


def _trimmed(units: Units, pool: Pool, centred: bool) -> np.ndarray:
    family, present = units.family, np.broadcast_to(pool.exposure > 0, pool.level.shape)
    level = np.zeros(present.shape[1]) if centred else median(pool.level, present)
    residual = pool.level - level
    if family.counts:
        residual = np.log((pool.level * pool.exposure + 0.5) / (level * pool.exposure + 0.5))
    variance = (median(np.abs(residual), present) / ndtri(0.75)) ** 2 + (1e-7 * level) ** 2 * (not family.counts)
    if len(present) <= ENOUGH_GROUPS + 2:  # a median of so few may be far too small
        variance = np.maximum(variance, 2 * np.median(variance))
    # No sample can be called an outlier among so few, nor in a gene that is mostly undetected.
    few = (present.sum(axis=0) < ENOUGH_GROUPS - 1) | ((variance == 0) & (level == 0) & (not centred))
    for _ in range(4):
        weight = family.precision(pool, level, variance)
        kept = present & ((weight * family.residual(pool.level, level) ** 2 < _CUT**2) | few)
        if not centred:
            level = ratio((kept * pool.exposure * pool.level).sum(axis=0), (kept * pool.exposure).sum(axis=0))
        df = np.maximum(kept.sum(axis=0) - (not centred) - units.between.shape[1], 0)
        weight = kept * ratio(pool.exposure, ratio((kept * pool.exposure).sum(axis=0), kept.sum(axis=0)))
        total = ratio((weight * family.residual(pool.level, level) ** 2).sum(axis=0), df)
        total /= np.where(few, 1, _VARIANCE_WITHIN_CUT)
        poisson = ratio(kept.sum(axis=0), level * (kept * pool.exposure).sum(axis=0)) * family.counts
        variance = np.maximum(total - poisson, (1e-7 * level) ** 2 * (not family.counts))
    return np.vstack([total, poisson, df, level])
