"""Expression as users bring it: a table, single cells, or the results of differential expression."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unweave.api.matrices import on_log_scale
from unweave.io.containers import open_cells
from unweave.io.contrasts import read_contrasts
from unweave.io.sheets import with_sheets
from unweave.matrix.cells import are_cells
from unweave.matrix.matrix import MOST_VALUES, Annotated
from unweave.matrix.prior import align_prior
from unweave.messages import InputError, Notes, counted
from unweave.result import Sources
from unweave.screen.assay import Assay
from unweave.screen.genes import name_genes


def as_contrasts(data: Any, notes: Notes) -> pd.DataFrame | None:
    """The tables of DESeq2, edgeR or limma as genes × contrasts, beside the genes' other names. None for other data."""
    if (contrasts := read_contrasts(data, notes)) is None:
        return None
    notes.say(
        f"Took the test statistics of {counted(len(contrasts.statistic), 'contrast')}; activities are in their unit."
    )
    return contrasts.genes.join(contrasts.statistic.T)


def as_stream(data: Any, notes: Notes, *, genes: Any, samples: Any = None, layer: str | None = None) -> Assay | None:
    """Single cells, and any matrix that is too large to hold, with names like `genes`. None for other data."""
    aside = Notes()
    if (assay := open_cells(data, aside, samples=samples, layer=layer)) is None:
        return None
    on_axis = genes is None and pd.to_numeric(assay.genes.index.to_series(), errors="coerce").notna().all()
    if np.prod(assay.matrix.shape) <= MOST_VALUES and (on_axis or not are_cells(assay.matrix)):
        return None
    notes.facts += aside.facts
    notes.warnings += aside.warnings
    notes.files |= aside.files
    return name_genes(assay, () if genes is None else pd.Index(genes).unique(), notes)


def find_regulons(
    data: Annotated | Assay,
    notes: Notes,
    *,
    references: Any,
    log: bool | None,
    prior: pd.DataFrame | None = None,
    samples: Any = None,
    n_sources: int | None = None,
    centre: bool | None = None,
    **comparison: Any,
) -> Sources:
    """The regulons and their activities. `prior` is an edge list, and `comparison` holds `by` and what goes with it."""
    from unweave.api.differences import levels_of, with_differences
    from unweave.api.regulons import as_sources, in_cells, in_table

    if "by" not in comparison and (comparison or samples is not None):
        raise InputError(
            f"{next(iter(comparison), 'samples')}= is for comparing activities. Name the column to compare as by=."
        )
    if isinstance(data, Assay):
        assay, table = data, None
    else:
        table = data.values
        assay = with_sheets(Assay(table.to_numpy().T, data.points, data.outputs), samples, notes)
        table = None if are_cells(assay.matrix) and not np.isnan(assay.values).any() else table
    if comparison:
        levels_of(assay.samples, comparison["by"])
    aligned = None if prior is None else align_prior(prior, assay.genes.index, notes)
    if table is None:
        found = in_cells(
            assay, notes, prior=aligned, log=log, compared=bool(comparison), n_sources=n_sources, centre=centre
        )
    else:
        logs, levels = on_log_scale(_rounded(table), notes, log=log)
        found = in_table(_rounded(logs), notes, prior=aligned, n_sources=n_sources, centre=centre)
        found = found if levels is None else replace(found, outputs=found.outputs.assign(level=levels))
    result = replace(
        as_sources(found, notes, references=references, n_sources=n_sources), settings={"cells": table is None}
    )
    return with_differences(result, found, assay.samples, notes, **comparison) if comparison else result


def _rounded(table: pd.DataFrame) -> pd.DataFrame:
    """To single precision, so that the answer does not depend on how the values were stored."""
    return table.astype(np.float32).astype(float)
