"""What a run finds out about itself by testing controls against controls, and from the pattern of its calls."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unweave.effects.design.layout import GUIDE
from unweave.effects.fit.regression import Fit
from unweave.effects.fit.units import Grouping
from unweave.effects.inference.axes import Axes
from unweave.effects.inference.contrasts import Comparison
from unweave.effects.model import ALPHA, AMPLE_DF, CLEAR, ENOUGH_GENES, ENOUGH_GROUPS, UNMOVED, pvalues
from unweave.messages import Notes, counted, listing
from unweave.result import Effects

_MOST_TESTED = 100  # guides or replicates
_POINTS = 300
_INFLATED = 0.9  # the mean of min(z², UNMOVED²) at a variance of 1.3; it is 0.78 at 1


def control_pvalues(fit: Fit, n_perturbations: int, dealt: Fit | None) -> np.ndarray:
    """Of each control guide, else each replicate of the controls, else each `dealt` part, against the others."""
    layout = fit.units.layout
    if layout.carried is not None:
        return _pvalues(fit, Grouping(fit.units.groups.members[n_perturbations:], layout), against_rest=False)
    if dealt is not None:
        return _pvalues(dealt, dealt.units.groups)
    fit = replace(fit, units=fit.units.of_groups(np.arange(layout.n_groups) == 0))
    units = fit.units
    for name in sorted(layout.terms, key=lambda name: name != GUIDE) if units.size.sum() > 2 else ():
        members = units.grouped(units.layout.terms[name]).members
        members = members[members @ units.size > 0]
        if members.shape[0] > 1:
            return _pvalues(fit, Grouping(members[:: members.shape[0] // _MOST_TESTED + 1], units.layout))
    return np.empty(0)


def _pvalues(fit: Fit, rows: Grouping, against_rest: bool = True) -> np.ndarray:
    if not rows.members.shape[0]:
        return np.empty(0)
    comparison = Comparison(fit, rows, against_rest)
    found = np.hstack(
        [
            pvalues(comparison.contrast(genes).statistic.astype(float), fit.noise.df[genes])
            for genes in fit.units.chunks()
        ]
    )
    found = found[:, ~fit.constant]
    return np.sort(found[~np.isnan(found)])


def calibration(found: np.ndarray, notes: Notes) -> pd.DataFrame:
    """Quantiles of the controls' sorted p-values."""
    if not (n := len(found)):
        notes.say("There are too few controls to test them against each other.")
        return pd.DataFrame({"expected": [], "observed": []})
    small = np.count_nonzero(found < ALPHA)
    tests = counted(n, "test")
    sentence = f"Controls against controls: {small:,} of {tests} had p < {ALPHA}, and chance gives {n * ALPHA:.1f}."
    if small > 3 * n * ALPHA + 4:
        notes.warn(f"{sentence} Expect more false calls than promised; look for a batch, or a control with an effect.")
    else:
        notes.say(sentence)
    ranks = np.unique(np.geomspace(1, n, _POINTS).round().astype(int))
    return pd.DataFrame({"expected": ranks / (n + 1), "observed": found[ranks - 1]})


def warn_of_hidden_causes(effects: Effects, axes: Axes | None, cells_alone: bool, notes: Notes) -> None:
    """Of patterns that real effects can make, and so can something that is in no column. The data cannot tell which.

    `cells_alone` says that no guide, well or donor bears the effects out.
    """
    effect, se = effects.effect.to_numpy(), effects.se.to_numpy()
    if axes is not None and (suspect := axes.suspect(axes.z_scores(effect, se))).any():
        notes.warn(
            f"The effects of {listing(effects.effect.index[suspect], 4)} follow a pattern that varies among replicates "
            "too, as cell types or the quality of samples do. Give such a column, if there is one, to tell them apart."
        )
    if len(effect) < 2 * ENOUGH_GROUPS or effect.shape[1] < AMPLE_DF:
        return
    level = effects.genes["baseline"].to_numpy()
    genes = level >= np.sort(level)[-min(len(level) // 2, ENOUGH_GENES)]
    squares = np.nan_to_num(effect[:, genes] / se[:, genes]) ** 2
    if cells_alone and np.quantile(np.minimum(squares, UNMOVED**2).mean(axis=1), 0.25) > _INFLATED:
        notes.warn(
            "Even the quiet perturbations differ from the controls in many genes. If each was grown as a few clones or "
            "in a dish of its own, most small effects may be their quirks: name that column with replicate=."
        )
    votes = [np.count_nonzero(sign * effect > (CLEAR - 1) * se, axis=0) for sign in (1, -1)]
    if (common := np.maximum(*votes) > len(effect) / 2).sum() >= ENOUGH_GROUPS:
        notes.warn(
            f"{counted(common.sum(), 'gene')} changed the same way in most perturbations, such as "
            f"{listing(effects.effect.columns[common], 4)}. It may be the controls that differ there."
        )
