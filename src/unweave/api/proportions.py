"""The proportions of cell types in bulk expression, from their known signatures."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from unweave.api.matrices import open_matrix
from unweave.matrix.align import places_of
from unweave.matrix.kind import needs_logarithm
from unweave.messages import InputError, Notes, counted, listing
from unweave.result import Sources
from unweave.sources.fit import Fit
from unweave.sources.summary import summarise
from unweave.spectra import unmix

_HIGHEST_LOG = 40


def are_signatures(known: Any, table: pd.DataFrame) -> bool:
    """Whether `known` is about the table's rows, as signatures are, and not about its columns, as spectra are."""
    if table.columns.dtype.kind == "f" or table.index.dtype.kind in "iu":
        return False
    own = open_matrix(known, Notes(), genes=table.index)
    return len(own) > own.shape[1] < (places_of(own.index, table.index) >= 0).sum()


def find_proportions(table: pd.DataFrame, notes: Notes, *, known: Any, closure: bool = False) -> Sources:
    """`known` is genes × types. The signals are the types' amounts in each sample, and the weights their signatures."""
    signatures = _linear(open_matrix(known, notes, genes=table.index).dropna(), "signatures", notes)
    places = places_of(signatures.index, table.index)
    if (places >= 0).sum() <= signatures.shape[1]:
        raise InputError(
            f"The signatures ({listing(signatures.index, 3)}) share {counted(int((places >= 0).sum()), 'gene')} "
            f"with the data ({listing(table.index, 3)}), and {signatures.shape[1]} types need more. "
            "Use the same kind of name in both."
        )
    if (places < 0).any():
        notes.say(f"Left out the signatures' {counted(int((places < 0).sum()), 'gene')} that the data lack.")
    table, signatures = _linear(table, "data", notes).iloc[places[places >= 0]], signatures[places >= 0]
    if np.linalg.matrix_rank(signatures / np.linalg.norm(signatures, axis=0).clip(1e-300)) < signatures.shape[1]:
        raise InputError(f"One of the signatures {listing(signatures.columns)} is a mix of the others. Leave it out.")

    values, weights = table.to_numpy(), signatures.to_numpy()
    level = weights.mean(axis=1) + 0.01 * np.median(weights.mean(axis=1)[weights.any(axis=1)])
    noise = np.sqrt(level)  # as for counts
    amounts, errors, total = amounts_of(values, weights, noise, closure=closure)
    # Where the signatures do not quite hold, the answer depends on which genes count most. That is an error too,
    # and since the types compete for the same genes, each also bears the mean of all.
    shifts = sum((amounts_of(values, weights, level**power, closure=closure)[0] - amounts) ** 2 for power in (0, 1))
    errors = np.sqrt(errors**2 + shifts + np.mean(shifts, axis=0))
    noise *= np.sqrt(np.nanmean(((values / total - weights @ amounts) / noise[:, None]) ** 2)) or 1
    fit = Fit(
        weights=weights,
        signals=amounts,
        signal_se=errors,
        baseline=np.zeros(len(noise)),
        noise=noise,
        ambiguous=np.zeros(len(amounts), bool),
    )
    names = pd.DataFrame({"match": "", "match_score": np.nan}, signatures.columns.astype(str).rename("source"))
    return replace(summarise(fit, table / total, names, notes, blind=False, signed=False), settings={"known": True})


def new_proportions(sources: Sources, table: pd.DataFrame, notes: Notes) -> np.ndarray:
    """Types × samples, for a table with the result's genes."""
    weights, noise = sources.weights.to_numpy(), sources.outputs["noise"].to_numpy()
    return amounts_of(_linear(table, "data", notes).to_numpy(), weights, noise, closure=sources.settings["closure"])[0]


def amounts_of(
    values: np.ndarray, signatures: np.ndarray, noise: np.ndarray, *, closure: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Types × samples, their standard errors, and what each sample was divided by.

    A sample's depth is arbitrary, so with `closure` it is first scaled until its free amounts sum to one.
    """
    order = np.argsort(pd.util.hash_array(signatures.sum(axis=1).astype(np.float32)))  # genes have no order to follow
    even, terms = (values / noise[:, None])[order].T, (signatures / noise[:, None])[order].T
    fit, total = unmix(even, terms, baseline=False), np.ones(len(even))
    if closure:
        total = np.where(fit.weights.any(axis=1), fit.weights.sum(axis=1), 1)
        fit = unmix(even / total[:, None], terms, closure=True, baseline=False)
    return fit.weights.T, np.asarray(fit.weight_se).T, total


def _linear(table: pd.DataFrame, what: str, notes: Notes) -> pd.DataFrame:
    """Cell types add up on a linear scale."""
    if needs_logarithm(table) or not 2 < np.nanmax(table.to_numpy()) < _HIGHEST_LOG:
        return table
    notes.say(f"Took the {what} as log2 values, and undid that, because cell types add up on a linear scale.")
    return 2**table - (table.min(axis=None) == 0)
