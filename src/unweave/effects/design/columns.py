"""What a column can be, before its effect is judged: nothing, a consequence of the labels, or the depth."""

import numpy as np
import pandas as pd

from unweave.effects.model import ALPHA, AMPLE_DF
from unweave.effects.sums.survey import Survey
from unweave.screen.annotations import Annotation, comparable, crossed
from unweave.screen.columns import n_pairs
from unweave.screen.design import MOST_LEVELS
from unweave.screen.screen import Screen

_MOST_IN_PANEL = 2_000  # genes
_MOST_BETWEEN = 0.8  # of a measurement's variance; with more between the perturbations, it follows from them


def why_useless(column: Annotation, screen: Screen, bulk: bool) -> str:
    """Why a column can be neither a covariate nor a replicate, or ""."""
    kept = screen.group >= 0
    group, values = screen.group[kept], column.values[kept]
    known = ~np.isnan(values)
    n_values = len(pd.unique(values[known]))
    if column.numeric:
        copied = not known[group == group.min()].any()
    else:
        sides = [group] if screen.guide is None else [group, crossed(group, screen.guide.values[kept])]
        copied = any(n_pairs(side, values) == n_pairs(group, values) == len(pd.unique(side)) for side in sides)
    reasons = {
        "has one value": n_values <= 1,
        "names the samples": not column.numeric and n_values > 0.9 * len(values),
        "follows from the labels": copied,
        "describes the guides": column.kind == "guides",
        "the data give the depth": column.kind == "depth" and (screen.scale.counts or bulk),
    }
    return next(filter(reasons.get, reasons), "")


def overlaps(column: Annotation, screen: Screen, bulk: bool) -> bool:
    """Whether each perturbation has samples that are like the controls in this column."""
    group = screen.group
    if column.levels is None:
        known = (group >= 0) & ~np.isnan(column.values)
        codes, values = crossed(group[known]), column.values[known] - column.values[known].mean()
        within = values - (np.bincount(codes, values) / np.bincount(codes))[codes]
        return bool(within @ within > (1 - _MOST_BETWEEN) * values.var() * (len(values) - codes.max() - 1))
    if len(column.levels) > MOST_LEVELS or screen.perturbations.carried is not None:
        return len(column.levels) <= MOST_LEVELS
    if column.kind not in ("batch", "condition") and not bulk and screen.against == "controls":
        # A level that only perturbed cells reach, as Mixscape's "KO" is, was made by the perturbation.
        controls, others = (
            np.bincount(column.values[s], minlength=len(column.levels)) for s in (group == 0, group > 0)
        )
        if others[controls == 0].sum() > max(others.sum() / 20, -np.log(ALPHA) * others.sum() / controls.sum()):
            return False
    return bool(comparable(group, column.values)[group >= 0].all())


def library_column(screen: Screen, survey: Survey) -> Annotation | None:
    """For a panel of counts, a column that holds the size of the whole library."""
    named = screen.named.covariates
    if not screen.scale.counts or (named is None and len(screen.genes) > _MOST_IN_PANEL):
        return None

    def fits(column: Annotation) -> bool:
        if not column.numeric or not np.all(column.values[screen.group >= 0] > 0):
            return False
        given, own = np.log(column.values[survey.rows]), np.log(np.maximum(survey.total, 1))
        larger = np.mean(given >= own) > 0.99 and np.median(given - own) > np.log(2)
        return bool(larger and (column.kind == "depth" or np.std(given - own) < np.std(own)))

    columns = [c for name, c in screen.annotations.items() if (c.kind == "depth" if named is None else name in named)]
    return max(filter(fits, columns), key=lambda column: float(np.nanmedian(column.values)), default=None)


def depth_covariate(screen: Screen, survey: Survey, library: Annotation | None) -> Annotation | None:
    """The depth of cells as a covariate, where dividing by it is not enough.

    Deeper cells show more guides; and sparse values other than counts rise with the number of genes detected.
    """
    if screen.named.covariates == [] or len(screen.genes) < AMPLE_DF:
        return None
    if screen.scale.counts and screen.perturbations.carried is not None:
        return Annotation("total count", "depth", library.values if library else survey.sizes.depth + 1, None)
    if not screen.scale.counts and survey.sparse and screen.scale.name != "linear":
        return Annotation("number of detected genes", "depth", survey.detected() + 1, None)
    return None
