"""A result against its truth, either of them in memory or on disk."""

import os
from pathlib import Path
from typing import Any

import pandas as pd

from unweave.api.results import load
from unweave.io.archive import is_result
from unweave.io.matrices import read_matrix
from unweave.io.networks import read_edges
from unweave.messages import InputError, Notes
from unweave.result import Effects, Programs, Sources
from unweave.score import NetworkScore, SourcesScore, score_network, score_sources


def score_result(result: Any, truth: Any = None, *, signals: Any = None) -> NetworkScore | SourcesScore:
    """Score a network, sources or programs.

    Parameters
    ----------
    result
        A result, its folder, or any tool's edge list with its best edge first.
    truth
        A simulation or its folder; else the true edge list for a network, or a matrix of true weights.
    signals
        For sources, the true signals (sources × points).
    """
    if _is_saved(result):
        result = load(result)
    elif _is_saved(truth):
        raise InputError(f"'{truth}' is a result of unweave. Give the result first, and then the truth.")
    if isinstance(result, Effects):
        raise InputError("Total effects are not scored. Infer a network from them, and score that.")
    if isinstance(result, Sources | Programs):
        weights = _part(truth, "true_weights", truth)
        if signals is None and isinstance(result, Sources):
            signals = _part(truth, "true_signals", None)
        points = result.signals.columns if isinstance(result, Sources) else result.drivers.index
        return score_sources(
            result,
            None if weights is None else _facing(weights, result.weights.index),
            None if signals is None else _facing(signals, points).T,
        )
    if truth is None:
        raise InputError("Scoring a network needs the true edges: an edge list, or a folder of a simulated screen.")
    found = result if hasattr(result, "candidates") else _edges(result)
    return score_network(found, _edges(_part(truth, "true_edges", truth)))


def _is_saved(given: Any) -> bool:
    return isinstance(given, str | os.PathLike) and is_result(Path(given).expanduser())


def _edges(data: Any) -> pd.DataFrame:
    """A score has no place for warnings, so a warning about how its input was read stops it."""
    notes = Notes()
    edges = read_edges(data, notes)
    if notes.warnings:
        raise InputError(notes.warnings[0])
    return edges


def _part(truth: Any, name: str, otherwise: Any) -> Any:
    """One table of a simulation or of its folder, and `otherwise` for any other truth."""
    if isinstance(truth, str | os.PathLike) and (folder := Path(truth).expanduser()).is_dir():
        return folder / f"{name}.tsv"
    if isinstance(truth, pd.DataFrame) or not hasattr(truth, "tables"):
        return otherwise
    if name not in (tables := truth.tables()):
        raise InputError(f"This simulation has no {name.replace('_', ' ')} to score the result against.")
    return tables[name]


def _facing(data: Any, rows: pd.Index) -> pd.DataFrame:
    """The table, turned so that its rows are `rows`: by their names, or else by their number."""
    table = read_matrix(data, Notes())
    return max(table, table.T, key=lambda side: (side.index.isin(rows).sum(), len(side) == len(rows)))
