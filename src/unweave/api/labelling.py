"""From the arrays of a factorisation to its result, with sources named after the user's references."""

from typing import Any

import pandas as pd

from unweave.api.matrices import open_matrix
from unweave.io.networks import read_edges
from unweave.matrix.align import on_axis
from unweave.matrix.prior import Prior, align_prior
from unweave.messages import Notes
from unweave.result import Sources
from unweave.sources.fit import Fit
from unweave.sources.naming import match_gene_sets, match_spectra, name_sources, signs_by
from unweave.sources.revision import with_revision
from unweave.sources.summary import summarise


def labelled(
    fit: Fit,
    table: pd.DataFrame,
    notes: Notes,
    *,
    kind: str,
    given: list[str],
    references: Any,
    prior: Prior | None = None,
) -> Sources:
    """The result of fitting `table`. `given` are the names that the user gave to the first sources."""
    matches = None
    if references is not None and kind == "spectra":
        matches = match_spectra(fit.signals, spectra_on_axis(references, table, "reference spectra", notes))
    elif references is not None:
        sets = align_prior(read_edges(references, notes), table.index, Notes())
        matches = match_gene_sets(fit.weights, sets)
        fit = fit if given else fit.scaled(signs_by(sets, fit.weights, matches))
    names = name_sources(given, len(fit.signals), matches, "source", notes)
    result = summarise(fit, table, names, notes, blind=prior is None, signed=kind == "expression")
    return result if prior is None else with_revision(result, prior.pattern, fit.probability)


def spectra_on_axis(data: Any, table: pd.DataFrame, what: str, notes: Notes) -> pd.DataFrame:
    """Other spectra, read and put on the axis of `table`."""
    return on_axis(open_matrix(data, notes), table.columns, what)
