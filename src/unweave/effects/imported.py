"""Effects that another tool has estimated."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from unweave.effects.direction import find_direction, own_effects, turned
from unweave.effects.fit.variances import MOST_DF
from unweave.effects.inference.comparisons import interactions
from unweave.effects.inference.discoveries import weighted_qvalues
from unweave.effects.model import CLEAR, TINY
from unweave.messages import InputError, Notes, listing
from unweave.result import Effects
from unweave.screen.genes import Genes, match_targets
from unweave.screen.names import CONTRAST, control_kind
from unweave.screen.perturbations import read_perturbations
from unweave.screen.scale import FOLD_CHANGE


@dataclass(frozen=True, kw_only=True)
class Estimates:
    """Contrasts × genes, with NaN for what is not known."""

    effect: pd.DataFrame
    se: pd.DataFrame
    pvalue: pd.DataFrame
    #: The mean expression, on a log2 scale.
    level: pd.DataFrame
    #: Other names of the genes.
    genes: pd.DataFrame


def imported_effects(
    given: Estimates, targets: Mapping[str, str], notes: Notes, *, direction: str | None, fdr: float
) -> Effects:
    """A standard error is widened until `effect / se` is a z-score with the tool's own p-value."""
    labels, sign = zip(*map(_perturbed_first, given.effect.index.astype(str)), strict=True)
    genes, label = Genes(given.genes.reindex(given.effect.columns)), pd.Categorical(labels)
    found = read_perturbations(label, [], targets, genes, "the names of the contrasts", notes)
    if (found.group <= 0).all():
        raise InputError(f"The contrasts {listing(labels)} name no perturbation. Give their targets with targets=.")
    effect, se, pvalue = (
        given.effect.to_numpy(float) * np.array(sign)[:, None],
        given.se.to_numpy(float),
        given.pvalue.to_numpy(float),
    )
    se = np.where(se > 0, se, np.nan)
    pvalue = np.where(np.isnan(pvalue), 2 * ndtr(-np.abs(effect / se)), pvalue)
    z = -ndtri(np.maximum(pvalue, 1e-300) / 2)
    se = np.where(z > 0.5, np.fmax(se, np.abs(effect) / np.maximum(z, TINY)), se)
    effect = np.where(np.isnan(se), np.nan, effect)

    # Contrasts of one target share their controls, so their mean is taken as no surer than they are on average.
    rows = found.group > 0
    names = found.names[found.group[rows]].rename("perturbation")
    gene_names = genes.names((target for several in found.targets.values() for target in several), notes)
    effects, ses, pvalues = (
        pd.DataFrame(table[rows], names, gene_names).groupby(level=0).mean() for table in (effect, se, pvalue)
    )
    n_guides = names.value_counts()[effects.index]
    pvalues.loc[n_guides > 1] = 2 * ndtr(-(effects / ses).abs().loc[n_guides > 1])
    baseline = 2 ** given.level.mean().to_numpy(float)
    qvalues = pd.DataFrame(weighted_qvalues(pvalues.to_numpy(), baseline), effects.index, gene_names)
    hit = match_targets(found.targets, genes, gene_names, pd.DataFrame(), found.names.to_numpy(), found.group, notes)
    perturbations = pd.DataFrame({"n_samples": 0, "n_guides": n_guides}).join(own_effects(hit, effects, ses, qvalues))
    result = Effects(
        effect=effects,
        se=ses,
        pvalue=pvalues,
        qvalue=qvalues,
        perturbations=perturbations,
        targets=hit,
        genes=pd.DataFrame(
            {"baseline": baseline, "baseline_se": _shared_error(effects, ses), "df": MOST_DF}, gene_names
        ),
        calibration=pd.DataFrame({"expected": [], "observed": []}),
        labels=found.table,
        settings={
            "labels": "contrasts",
            "control": [],
            "guide": None,
            "batch": [],
            "scale": "contrasts",
            "unit": FOLD_CHANGE,
            "fdr": fdr,
        },
    )
    result = replace(result, interactions=interactions(result, fdr))
    return turned(result, find_direction(perturbations, found.stated, direction, fdr, notes))


def _perturbed_first(name: str) -> tuple[str, int]:
    """'WT_vs_MYC' is 'MYC_vs_WT' with the other sign. DESeq2 puts the name of the factor first."""
    name = name.removeprefix("condition_").removeprefix("genotype_")
    found = CONTRAST.fullmatch(name)
    if found and control_kind(found[1]) is not None and control_kind(found[2]) is None:
        return f"{found[2]}_vs_{found[1]}", -1
    return name, 1


def _shared_error(effect: pd.DataFrame, se: pd.DataFrame) -> np.ndarray:
    """Shared controls correlate the z-scores of genes that do not change. They share at most half the variance."""
    z = (effect / se).to_numpy()
    z = np.where(np.abs(z) < CLEAR - 1, z, 0)
    n, squares = np.count_nonzero(z, axis=0), (z**2).sum(axis=0)
    correlation = np.sum(z.sum(axis=0) ** 2 - squares) / max(squares @ (n - 1), TINY)
    return np.sqrt(np.clip(correlation, 0, 0.5)) * se.min().fillna(0).to_numpy()
