"""Total effects laid out for regression: each gene's responses, and how strongly each regulator was perturbed."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.core.medians import median
from unweave.messages import Notes, counted, listing
from unweave.network.model import CLEAR, KNOCKOUT_FALL
from unweave.network.scale import Scale, additive_scale
from unweave.result.effects import Effects

MISSING = np.float32(1e18)  # the variance of an effect that is not known
_BLOCK_VALUES = 130_000
_FINEST = 1e-3  # no effect is taken as more exact than this share of itself, or of a typical perturbation


@dataclass(frozen=True, kw_only=True)
class Responses:
    """A condition is a perturbation, or one dose of it. A regulator is a perturbed gene, or the interaction of those
    that one condition perturbs together."""

    #: Genes × conditions, on the `scale`. The noise is a variance, `MISSING` also for a condition's own targets.
    effect: np.ndarray
    noise: np.ndarray
    scale: Scale
    #: For each gene: the variance that all its effects share, which `noise` leaves out; and its typical noise.
    baseline_variance: np.ndarray
    typical_noise: np.ndarray
    #: For each condition, its row in the effects; and for each of those rows, its strongest condition.
    perturbation: np.ndarray
    strongest: np.ndarray
    #: Regulators × conditions: the signed share of a full perturbation that a condition forces; the standard error of
    #: that; and 1 for the conditions by which a regulator's weights are defined.
    share: sparse.csr_array
    share_se: sparse.csr_array
    defining: sparse.csr_array
    #: The lowest and the highest that each entry of `share` can be: a fall to the floor may be deeper than it seems.
    share_limits: tuple[np.ndarray, np.ndarray]
    #: For each regulator: its name, its row in `effect` or -1, and the change in level that a full perturbation is.
    regulators: pd.Index
    gene: np.ndarray
    strength: np.ndarray
    #: The regulators that are genes come first.
    n_genes_perturbed: int
    #: 1 if the screen only raises its targets, else -1.
    direction: int
    #: The first guess at the strength of knockouts whose mRNA stays; 0 for other screens.
    knockout_fall: float

    def strength_error(self) -> np.ndarray:
        """For each regulator, the relative variance of its perturbation's strength, and so of all its weights."""
        error, share = (table.multiply(self.defining).power(2).sum(axis=1) for table in (self.share_se, self.share))
        return error / share

    def of_genes(self, order: np.ndarray) -> Self:
        """With the genes in another order, but for the `scale`, which a fit does not use."""
        tables = {
            name: getattr(self, name)[order] for name in ("effect", "noise", "baseline_variance", "typical_noise")
        }
        return replace(self, **tables, gene=np.where(self.gene < 0, -1, np.argsort(order)[self.gene]))

    def blocks(self, n_rows: int) -> list[slice]:
        """Cut rows into tasks whose tables stay in the processor's cache."""
        step = int(np.clip(_BLOCK_VALUES // self.effect.shape[1], 32, 1024))
        return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def arrange_responses(effects: Effects, notes: Notes) -> Responses:
    """Choose the conditions, put the effects on a scale where they add, and estimate the perturbations' strengths."""
    conditions, effect, se = _conditions(effects)
    hits = conditions.reset_index(names="condition").merge(effects.targets, on="perturbation")
    regulators = pd.Index(hits["target"].unique())
    gene = effects.effect.columns.get_indexer(pd.Index(hits.drop_duplicates("target")["gene"]))
    typical_se = median(se.T, ~np.isnan(se.T)).astype(float)
    shared = np.nan_to_num(effects.genes["baseline_se"].to_numpy(float) / (typical_se + 1e-30)) ** 2
    scale = additive_scale(effects, effect, se, typical_se, notes)
    effect, se = scale.forward(effect, se)

    regulator, condition = regulators.get_indexer(pd.Index(hits["target"])), hits["condition"].to_numpy()
    place, direction = (gene[regulator], condition), directions(effects).loc[hits["perturbation"]].to_numpy()
    own, own_se = np.where(place[0] >= 0, direction * effect[place], np.nan), se[place]
    dose = (hits["dose"] + np.where(direction > 0, "+", "-")).to_numpy(str)
    reach = np.count_nonzero(np.abs(effect) > CLEAR * se, axis=0)[condition] - (np.abs(own) > CLEAR * own_se)
    strength = _strengths(own, own_se, regulator, effect, se, scale.is_log)
    if knockouts := scale.is_log and _are_knockouts(own[direction < 0], reach[direction < 0]):
        strength[:] = max(np.nanquantile(own, 0.8), KNOCKOUT_FALL)
        share = deepest = np.ones(len(own))
        notes.say(
            "Most targets keep over half of their mRNA, and how much they keep does not predict their effects, as with "
            f"knockouts. Each was taken to lose at least as much as a {2 ** strength[0]:.1f}-fold fall would."
        )
    else:
        share = _shares(own / strength[regulator], own_se / strength[regulator], dose, reach > 0)
        falls = (direction < 0) & (own > 2 * own_se)
        deepest = share.copy()
        deepest[falls] += scale.hidden_depth(-own[falls], own_se[falls]) / strength[regulator[falls]]
    if len(unseen := regulators.difference(regulators[regulator[own > 2 * own_se]], sort=False)):
        notes.say(
            f"The strength of the perturbation is unknown for {counted(len(unseen), 'target')} whose own level is not "
            f"measured or does not move ({listing(unseen, 4)}). Their edges' weights assume a typical strength."
        )
    if scale.floor:  # a level near the floor says only that the fall was large
        own_se = np.hypot(own_se, (direction * own - scale.backward(direction * own)) * 0.75)
    share_se = np.fmin(np.where(own > 0, own_se / strength[regulator], np.nan), share / 2)

    noise = _normal_variance(effect, se, effects.genes["df"].to_numpy(np.float32))
    noise += np.float32(_FINEST**2) * (effect**2 + np.float32(np.median(strength)) ** 2)
    typical = median(noise.T, ~np.isnan(noise.T)).astype(float)
    typical[typical == 0] = 1
    noise[place[0][place[0] >= 0], condition[place[0] >= 0]] = np.nan
    noise[~(noise < MISSING)] = MISSING
    effect[noise == MISSING] = 0
    baseline_variance = np.minimum(shared.clip(1e-9, 1) * typical, 0.8 * noise.min(axis=1))
    noise -= baseline_variance[:, None].astype(np.float32)

    n_hits = np.bincount(condition)
    rank = pd.Series(np.where(n_hits[condition] == 1, share, 0))
    defining = (rank >= 0.9 * rank.groupby(regulator).transform("max")).to_numpy()
    (combined,) = np.nonzero(n_hits > 1)
    ends = np.r_[regulator, len(regulators) + np.arange(len(combined))], np.r_[condition, combined]

    def by_regulator(values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((np.r_[values, np.ones(len(combined))], ends), dtype=np.float32)

    row = effects.effect.index.get_indexer(pd.Index(conditions["perturbation"]))
    return Responses(
        effect=effect,
        noise=noise,
        scale=scale,
        baseline_variance=baseline_variance,
        typical_noise=typical,
        perturbation=row,
        strongest=pd.Series(np.bincount(condition, share)).groupby(row).idxmax().to_numpy(),
        knockout_fall=float(knockouts * strength[0]),
        share=by_regulator(direction * share),
        share_se=by_regulator(share_se),
        share_limits=(by_regulator(direction * deepest).data, by_regulator(direction * share).data),
        defining=by_regulator(defining),
        regulators=regulators.append(pd.Index(conditions["perturbation"].iloc[combined])),
        gene=np.r_[gene, np.full(len(combined), -1)],
        strength=np.r_[strength, np.full(len(combined), np.median(strength))].astype(np.float32),
        n_genes_perturbed=len(regulators),
        direction=1 if (direction > 0).all() else -1,
    )


def directions(effects: Effects) -> pd.Series:
    """For each perturbation, 1 if it raises its targets and -1 if it lowers them."""
    return pd.Series(np.where(effects.perturbations["direction"] == "up", 1, -1), effects.effect.index)


def _normal_variance(effect: np.ndarray, se: np.ndarray, df: np.ndarray) -> np.ndarray:
    """The variance under which each effect is as unlikely as Student's distribution finds it."""
    df = np.nan_to_num(df, nan=1e4).clip(3, 1e4)[:, None]
    with np.errstate(divide="ignore", invalid="ignore"):
        square = (effect / se) ** 2 + np.float32(1e-3)
        return se**2 * np.fmax(square / ((df + 1) * np.log1p(square / df)), 1)


def _conditions(effects: Effects) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The `perturbation` and `dose` of each condition, then effects and standard errors as genes × conditions."""
    conditions, tables = pd.DataFrame({"perturbation": effects.effect.index, "dose": ""}), (effects.effect, effects.se)
    if effects.guides is not None and effects.guide_effect is not None and effects.guide_se is not None:
        guides = effects.guides[["perturbation", "guide"]].astype(str).reset_index(drop=True)
        guides["dose"] = [guide.replace(name, "") for name, guide in guides.to_numpy()]
        if guides["perturbation"].nunique() == len(conditions) and _are_doses(guides, effects.guide_effect, effects):
            conditions, tables = guides[["perturbation", "dose"]], (effects.guide_effect, effects.guide_se)
    effect, se = (np.array(table.to_numpy().T, np.float32, order="C") for table in tables)
    se[~np.isfinite(effect + se)] = np.nan
    effect[np.isnan(se)] = 0
    order = by_size(effect.T)
    return conditions.iloc[order].reset_index(drop=True), effect.take(order, axis=1), se.take(order, axis=1)


def by_size(table: np.ndarray) -> np.ndarray:
    """An order of the rows that their values alone decide, so that not even rounding depends on names or places."""
    return np.argsort(np.square(table).sum(axis=1, dtype=float), kind="stable")


def _are_doses(guides: pd.DataFrame, effect: pd.DataFrame, effects: Effects) -> bool:
    """Whether a few guide names recur among the targets, and one is the weakest far more often than by chance."""
    hits = guides.reset_index(names="row").merge(effects.targets[effects.targets["gene"] != ""], on="perturbation")
    hits["own"] = np.abs(effect.to_numpy()[hits["row"], effect.columns.get_indexer(pd.Index(hits["gene"]))])
    if hits.empty or hits["dose"].value_counts().min() < 5:
        return False
    own = hits.pivot_table("own", "perturbation", "dose").dropna()
    chance, wins = 1 / max(own.shape[1], 1), own.idxmin(axis=1).value_counts().max() if len(own) else 0
    return bool(wins - len(own) * chance > 3 * np.sqrt(len(own) * chance * (1 - chance)))


def _strengths(
    own: np.ndarray, own_se: np.ndarray, regulator: np.ndarray, effect: np.ndarray, se: np.ndarray, is_log: bool
) -> np.ndarray:
    """For each regulator, its clearest own change; the typical one where it has none, or fold changes compare."""
    strength = np.zeros(regulator.max() + 1)
    np.maximum.at(strength, regulator, np.where(own > 3 * own_se, own, 0))
    if strength.any():
        return np.where(is_log | (strength == 0), np.median(strength[strength > 0]), strength)
    clear, known = np.abs(effect[np.abs(effect) > CLEAR * se]), se[se > 0]
    return strength + (3 * np.median(clear) if len(clear) else 10 * np.median(known) if len(known) else 1)


def _are_knockouts(own: np.ndarray, reach: np.ndarray) -> bool:
    """Whether the targets' own log2 falls are small, and unrelated to the number of genes that each one moves."""
    own, reach = own[np.isfinite(own)], reach[np.isfinite(own)]
    if len(own) < 3 or np.median(own) > KNOCKOUT_FALL / 1.5:
        return False
    first, second = (ranks - ranks.mean() for ranks in (pd.Series(own).rank(), pd.Series(reach).rank()))
    return bool(first @ second <= 2.5 * np.sqrt((first @ first) * (second @ second) / len(own)))


def _shares(share: np.ndarray, se: np.ndarray, dose: np.ndarray, works: np.ndarray) -> np.ndarray:
    """Own changes as shares of a full one, shrunk to those of the same dose.

    A perturbation can leave its own transcript in place, so where it `works`, a share near 0 becomes the typical one.
    """
    shrunk = np.ones(len(share))
    for name in np.unique(dose):
        if (seen := (dose == name) & np.isfinite(share)).any():
            typical = max(np.median(share[seen]), 0.25 if len(set(dose)) > 1 else 1)
            variance = max(np.median((share[seen] - typical) ** 2 / 0.455 - se[seen] ** 2), 0.04 * typical**2)
            variance = variance + np.maximum(share - typical, 0) ** 2  # feedback can deepen a fall severalfold
            estimate = typical + (share - typical) * variance / (variance + se**2)
            unmoved = np.where(works | np.isnan(share), typical, typical / 4)
            shrunk[dose == name] = np.where(estimate > typical / 4, estimate, unmoved)[dose == name]
    return shrunk
