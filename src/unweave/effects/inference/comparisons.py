"""Effects against effects: between the levels of a condition, and a pair against its singles."""

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from unweave.effects.inference.discoveries import listed
from unweave.effects.model import CLEAR, pvalues, ratio
from unweave.result import Effects
from unweave.screen.assay import JOINER


def differences(overall: Effects, by: dict[str, Effects]) -> pd.DataFrame:
    """Cochran's test of whether the levels share one effect. They have no sample in common, so they are independent."""
    index, genes = overall.effect.index, overall.effect.columns
    effect, se = (np.array([getattr(one, name).reindex(index) for one in by.values()]) for name in ("effect", "se"))
    constant = np.array([(one.pvalue == 1).all() for one in by.values()])[:, None]
    weight = np.nan_to_num(1 / se**2) * ~constant
    effect = np.nan_to_num(effect)
    centred = effect - ratio((weight * effect).sum(axis=0), weight.sum(axis=0))
    rank = np.count_nonzero(weight, axis=0) - 1
    df = np.min([one.genes["df"] for one in by.values()], axis=0, where=~constant[:, 0], initial=np.inf)
    pvalue = fdtrc(np.where(rank > 0, rank, np.nan), df, ratio((weight * centred**2).sum(axis=0), rank))
    high, low = np.where(weight > 0, effect, -np.inf), np.where(weight > 0, effect, np.inf)
    table = listed(
        pd.DataFrame(pvalue, index, genes),
        overall.genes["baseline"].to_numpy(),
        difference=high.max(axis=0) - low.min(axis=0),
        highest=high.argmax(axis=0),
        lowest=low.argmin(axis=0),
    )
    levels = np.array(list(by), dtype=object)
    return table.assign(highest=levels[table["highest"]], lowest=levels[table["lowest"]])


def interactions(effects: Effects, fdr: float) -> pd.DataFrame | None:
    """Of each combination whose singles are all there. The errors of all effects share that of the baseline."""
    index = effects.effect.index
    singles = {name: index.get_indexer(pd.Index(name.split(JOINER))) for name in index if JOINER in name}
    singles = {name: rows for name, rows in singles.items() if (rows >= 0).all()}
    if not singles:
        return None
    effect, variance = effects.effect.to_numpy(), effects.se.to_numpy() ** 2
    shared = np.minimum(effects.genes["baseline_se"].to_numpy() ** 2, variance)
    own, pairs = np.maximum(variance - shared, variance / 100), index.get_indexer(pd.Index(list(singles)))
    expected = np.array([effect[rows].sum(axis=0) for rows in singles.values()])
    error = [own[rows].sum(axis=0) + (len(rows) - 1) ** 2 * shared[rows].max(axis=0) for rows in singles.values()]
    interaction, se = effect[pairs] - expected, np.sqrt(own[pairs] + np.array(error))
    pvalue = pvalues(interaction / se, effects.genes["df"].to_numpy())
    pvalue[:, (effects.pvalue == 1).all()] = np.nan

    # A single counts as silent unless it is both clear and a good part of what the pair does.
    acts = [
        (effect[rows] ** 2 > np.maximum((CLEAR - 1) ** 2 * variance[rows], (effect[pair] / 10) ** 2)).any(axis=0)
        for pair, rows in zip(pairs, singles.values(), strict=True)
    ]
    kind = np.where(acts, np.where(interaction * expected > 0, 1, 2), 0)
    named = pd.DataFrame(pvalue, index[pairs], effects.effect.columns)
    table = listed(named, effects.genes["baseline"].to_numpy(), interaction=interaction, se=se, kind=kind)
    kinds = np.array(["redundancy", "synergy", "suppression"], dtype=object)[table.pop("kind")]
    return table.assign(kind=np.where(table["qvalue"] <= fdr, kinds, ""))
