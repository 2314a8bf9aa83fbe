"""What a run finds out about itself by testing controls against controls."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unweave.effects.design.layout import GUIDE
from unweave.effects.fit.regression import Fit
from unweave.effects.fit.units import Grouping
from unweave.effects.model import ALPHA, pvalues
from unweave.messages import Notes, counted

_MOST_TESTED = 100  # guides or replicates
_POINTS = 300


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
    comparison = fit.comparison(rows, against_rest)
    found = np.hstack(
        [pvalues(comparison.contrast(genes).statistic, fit.noise.df[genes]) for genes in fit.units.chunks()]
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
