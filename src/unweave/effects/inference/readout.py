"""From a fit to the tables of a result."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from unweave.core.parallel import map_tasks
from unweave.effects.design.layout import GUIDE, SAMPLE, Design
from unweave.effects.direction import own_effects
from unweave.effects.fit.regression import Fit
from unweave.effects.fit.units import Grouping
from unweave.effects.inference.axes import Axes
from unweave.effects.inference.contrasts import Comparison
from unweave.effects.inference.discoveries import weighted_qvalues
from unweave.effects.inference.lone import Siblings, least_pvalues, siblings
from unweave.effects.model import CLEAR, pvalues, ratio
from unweave.result import Effects
from unweave.screen.screen import Screen

_MOST_DOUBLES = 1_000_000  # entries; larger results are in single precision, and have no tables by guide or replicate


def read_out(fit: Fit, screen: Screen, design: Design, axes: Axes | None = None) -> Effects:
    """The effects of the perturbations that have samples, as yet without settings, checks or a direction."""
    names = screen.perturbations.names
    kept = np.flatnonzero(fit.n_samples[1 : len(names)]) + 1
    index = names[kept].rename("perturbation")
    targets = screen.targets[screen.targets["perturbation"].isin(index)].reset_index(drop=True)
    single = targets.drop_duplicates("perturbation", keep=False).set_index("perturbation")["gene"]
    own_genes = screen.genes.get_indexer(pd.Index(single.reindex(index).fillna("")))
    arrays, genes = contrast_groups(fit, kept, own_genes, axes), pd.DataFrame(_about_genes(fit), screen.genes)
    arrays["qvalue"] = weighted_qvalues(
        arrays["pvalue"], genes["baseline"].to_numpy() if screen.scale.unit.startswith("log2") else None
    )
    arrays["pvalue"][:, fit.constant] = arrays["qvalue"][:, fit.constant] = 1
    tables: dict[str, Any] = {name: pd.DataFrame(arrays[name], index, screen.genes, copy=False) for name in arrays}

    n_guides = np.ones(len(kept), int)
    replicate = next((name for name in reversed(fit.units.layout.terms) if name != GUIDE), None)
    for term, what in ((GUIDE, "guide"), (replicate, "replicate")):
        if term in fit.units.layout.terms:
            rows, about = _levels(fit, screen, design, term, what)
            n_guides = about.groupby("perturbation").size()[index].to_numpy() if term == GUIDE else n_guides
            if len(kept) < len(about) <= _MOST_DOUBLES / len(screen.genes):
                effect, se = _plain_tests(fit, rows, screen.genes)
                tables |= {f"{what}s": about, f"{what}_effect": effect} | ({"guide_se": se} if term == GUIDE else {})
    perturbations = pd.DataFrame({"n_samples": fit.n_samples[kept].round().astype(int), "n_guides": n_guides}, index)
    return Effects(
        **tables,
        perturbations=perturbations.join(own_effects(targets, tables["effect"], tables["se"], tables["qvalue"])),
        targets=targets,
        genes=genes,
        calibration=pd.DataFrame({"expected": [], "observed": []}),
    )


def contrast_groups(fit: Fit, groups: np.ndarray, own_genes: np.ndarray, axes: Axes | None) -> dict[str, np.ndarray]:
    """The `effect`, `se` and `pvalue` of these groups. A constant gene's p-value is NaN."""
    units, df = fit.units, fit.noise.df
    comparison = Comparison(fit, units.groups, fit.against == "rest")
    shape = len(groups), units.n_genes
    effect, se, pvalue = np.empty((3, *shape), np.float64 if np.prod(shape) <= _MOST_DOUBLES else np.float32)
    row_of, replicated = np.full(units.layout.n_groups, -1), fit.noise.replicated
    row_of[groups] = np.arange(len(groups))

    def fill(genes: slice) -> list[Siblings]:
        pools = comparison.pools(genes)
        contrast = comparison.contrast(genes, pools)
        effect[:, genes], se[:, genes] = contrast.effect[groups], contrast.matching_se()[groups]
        pvalue[:, genes] = pvalues(contrast.statistic[groups].astype(pvalue.dtype), df[genes])
        found = siblings(comparison, genes, pools, contrast.statistic * (row_of >= 0)[:, None]) if replicated else []
        return [replace(part, rows=row_of[part.rows]) for part in found]

    found = [part for parts in map_tasks(fill, units.chunks(), "Testing") for part in parts]
    bounds = least_pvalues(found, own_genes, effect.size)
    if axes is not None and replicated:
        z = axes.z_scores(effect, se)
        sizes = axes.without_chance(z)
        rows, columns = np.nonzero(sizes < np.minimum(np.abs(z), CLEAR + 1))
        bounds.append((rows, axes.genes[columns], 2 * stdtr(df[axes.genes[columns]], -sizes[rows, columns])))
    for rows, genes, least in bounds:
        rows, genes, least = (values[least > pvalue[rows, genes]] for values in (rows, genes, least))
        pvalue[rows, genes], statistic = least, -stdtrit(df[genes], least / 2)
        widened = np.abs(effect[rows, genes]) / statistic * (statistic < CLEAR + 1)
        se[rows, genes] = np.maximum(se[rows, genes], widened)
    pvalue[:, fit.constant] = np.nan
    return {"effect": effect, "se": se, "pvalue": pvalue}


def _about_genes(fit: Fit) -> dict[str, np.ndarray]:
    base = fit.baseline
    level, se = base.level[0], np.sqrt(fit.units.family.variance(base, base.level))[0]
    if fit.units.family.counts:
        se = ratio(se, level) / np.log(2)
    return {"baseline": level, "baseline_se": se * (fit.against not in ("zero", "rest")), "df": fit.noise.df}


def _levels(fit: Fit, screen: Screen, design: Design, term: str, what: str) -> tuple[Grouping, pd.DataFrame]:
    """The levels of a term within the perturbations, and a row that describes each."""
    layout, every = fit.units.layout, fit.units.grouped(fit.units.layout.terms[term])
    first, sizes = every.members.indices[every.members.indptr[:-1]], every.members @ fit.units.size
    used = (layout.group[first] > 0) & (sizes > 0)
    samples = layout.example[first[used]]
    names = screen.samples[samples].astype(str) if term == SAMPLE else design.terms[term].named(samples)
    about = {"perturbation": screen.perturbations.names[layout.group[first[used]]], what: names}
    return Grouping(every.members[used], layout), pd.DataFrame(about | {"n_samples": sizes[used].astype(int)})


def _plain_tests(fit: Fit, rows: Grouping, genes: pd.Index) -> tuple[pd.DataFrame, pd.DataFrame]:
    parts = list(map_tasks(Comparison(fit, rows).contrast, fit.units.chunks()))
    effect, se = np.hstack([part.effect for part in parts]), np.hstack([part.matching_se() for part in parts])
    return pd.DataFrame(effect, columns=genes), pd.DataFrame(se, columns=genes)
