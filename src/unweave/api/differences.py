"""Which activities differ between conditions or cell types."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from unweave.api.regulons import Found
from unweave.core.fdr import qvalues_from_pvalues
from unweave.messages import InputError, Notes, listing
from unweave.result import Sources
from unweave.screen.names import control_kind

#: The effects model speaks of screens.
_WORDS, _ASIDE = (
    {"gene": "source", "perturbation": "level", "effect": "difference"},
    ", and the shifts are in `composition`",
)


def levels_of(samples: pd.DataFrame, by: str) -> pd.Series:
    """The column `by`, in any letter case."""
    columns = [by] if by in samples else [name for name in samples.columns if str(name).lower() == by.lower()]
    if not columns:
        known = f"Their columns are {listing(samples.columns)}" if samples.shape[1] else "Give a sheet as samples="
        raise InputError(f"by='{by}' is no column of the samples. {known}.")
    if samples[columns[0]].nunique() < 2:
        raise InputError(
            f"by='{by}' needs two levels or more to compare, and has {listing(samples[columns[0]].dropna().unique())}."
        )
    return samples[columns[0]]


def with_differences(
    result: Sources,
    found: Found,
    samples: pd.DataFrame,
    notes: Notes,
    *,
    by: str,
    replicate: str | Sequence[str] | None = None,
    covariates: str | Sequence[str] | None = None,
) -> Sources:
    """Each level against the control, against the first of two, or else against all other samples.

    A difference must stand out twice: from the variation between replicates, and from what any genes would show.
    """
    from unweave.effects.groups import compare_groups

    column = levels_of(samples, by)
    levels = [str(level) for level in column.astype("category").cat.remove_unused_categories().cat.categories]
    controls = [level for level in levels if control_kind(level) is not None]
    reference = controls[0] if len(controls) == 1 else levels[0] if len(levels) == 2 else None
    options: dict[str, Any] = {
        "by": column.name,
        "reference": reference,
        "replicate": replicate,
        "covariates": covariates,
    }
    effects = compare_groups(result.signals.to_numpy().T, samples, result.signals.index, aside := Notes(), **options)
    for record, sentences in ((notes.say, aside.facts), (notes.warn, aside.warnings)):
        for sentence in sentences:
            record(
                re.sub(rf"\b({'|'.join(_WORDS)})(?=s?\b)", lambda word: _WORDS[word[0]], sentence.replace(_ASIDE, ""))
            )
    difference, se, pvalue = (table.to_numpy(float) for table in (effects.effect, effects.se, effects.pvalue))

    text, regulons = column.astype(str).where(column.notna()).to_numpy(), found.regulons
    by_genes = np.zeros(difference.shape)
    for row, level in enumerate(effects.effect.index):
        own, others = text == level, (text == reference if reference else (text != level) & column.notna().to_numpy())
        shift = found.factors @ (own / own.sum() - others / others.sum()).astype(found.factors.dtype)
        by_genes[row] = np.maximum(regulons.excess @ shift**2, 0) + regulons.white * (1 / own.sum() + 1 / others.sum())
    se = np.sqrt(se**2 + by_genes + regulons.sources["relative"].to_numpy() * difference**2)
    pvalue = np.maximum(pvalue, 2 * ndtr(-np.abs(difference) / np.where(se > 0, se, np.nan)))
    table = pd.DataFrame(
        {
            "source": np.tile(effects.effect.columns, len(difference)),
            "level": np.repeat(effects.effect.index, difference.shape[1]),
            "reference": reference or "all others",
            "difference": difference.ravel(),
            "se": se.ravel(),
            "pvalue": pvalue.ravel(),
            "qvalue": qvalues_from_pvalues(pvalue).ravel(),
        }
    )
    loose = result.sources.query("not named and not determined").index  # these come last
    return replace(
        result,
        differences=table.iloc[np.lexsort((table["pvalue"], table["source"].isin(loose)))].reset_index(drop=True),
        points=result.points.assign(**{str(column.name): column.to_numpy()}),
        settings=result.settings | {"by": str(column.name), "fdr": 0.05},
    )
