"""The commands that take expression or spectra."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import unweave
from unweave.cli.output import (
    Destination,
    Inputs,
    OptionalFolder,
    Output,
    Overwrite,
    Switch,
    deliver_or_print,
    deliver_table,
)
from unweave.cli.screens import Names
from unweave.cli.terminal import progress_bars, say


@Parameter(name="*", group="Reading the data")
@dataclass(frozen=True, kw_only=True)
class MatrixOptions:
    layer: str | None = None
    "The layer of an AnnData to read."
    transpose: bool | None = None
    "Say that the genes or spectra are a table's columns, or with --no-transpose that they are its rows."
    jobs: int | None = None
    "The most cores to use. All when left out."


@Parameter(name="*", group="Spectra")
@dataclass(frozen=True, kw_only=True)
class SpectraOptions:
    known: Path | None = None
    "Pure spectra of some or all compounds, which set the units of their amounts; or cell types' expression."
    closure: Switch = False
    "The amounts in each mixture sum to one."
    amounts: Path | None = None
    "Known amounts, a row for each standard and a column for each compound. All samples come out in these units."
    reaction: str | None = None
    "A scheme of first-order steps whose rates are fitted, in quotes: 'A->B->C' or 'A<->B, B->C'."
    shape: tuple[int, int] | None = None
    "The rows and columns of an image whose pixels come row by row."
    axis_range: tuple[float, float] | None = None
    "The stretch of the axis to use: from, to."
    mask: Annotated[list[tuple[float, float]] | None, Parameter(negative=())] = None
    "A stretch of the axis to leave out: from, to. May be repeated."
    blank: Names = None
    "What to subtract from every spectrum: the names of samples, or files of blank spectra."
    baseline: bool | None = None
    "Each spectrum has a curved baseline, such as fluorescence. When left out, a straight one is fitted if it drifts."


@Parameter(name="*", group="Comparing activities")
@dataclass(frozen=True, kw_only=True)
class ComparisonOptions:
    by: str | None = None
    "A column of conditions, cell types or times, between whose levels the activities are compared."
    replicate: Names = None
    "The columns that mark independent units, such as donors or wells, or none. Found when left out."
    covariates: Names = None
    "The columns to adjust for, numeric or not, or none. Found when left out."


@Parameter(name="*", group="The published methods")
@dataclass(frozen=True, kw_only=True)
class PaperOptions:
    method: Literal["default", "ncm", "nca"] = "default"
    "ncm is network component mapping (Brynildsen et al. 2007); nca holds the pattern of --prior fixed."
    preset: Literal["clean", "noisy"] | None = None
    "For ncm: the paper's thresholds for clean or noisy data."
    threshold: float | None = None
    "For ncm: the least share of an output that an edge must carry."
    present: Path | None = None
    "For ncm: an edge list of edges known to be there."
    absent: Path | None = None
    "For ncm: an edge list of edges known not to be there."
    deleted: Path | None = None
    "For nca: an edge list of regulators and the samples in which they are deleted."


_MATRIX, _SPECTRA, _COMPARISON, _PAPERS = MatrixOptions(), SpectraOptions(), ComparisonOptions(), PaperOptions()


def sources(
    data: Inputs,
    /,
    *,
    output: Output,
    n_sources: int | None = None,
    prior: Path | None = None,
    references: Path | None = None,
    samples: Path | None = None,
    kind: Literal["spectra", "expression"] | None = None,
    log: bool | None = None,
    centre: bool | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    matrix: MatrixOptions = _MATRIX,
    spectra: SpectraOptions = _SPECTRA,
    comparison: ComparisonOptions = _COMPARISON,
    papers: PaperOptions = _PAPERS,
) -> None:
    """Find the hidden sources of spectra or expression, and their sparse network.

    Parameters
    ----------
    data
        Spectra (a table, instrument exports, or a folder of them) or expression (a table, .h5ad, Cell Ranger
        output, or the results of DESeq2, edgeR or limma).
    n_sources
        The number of sources; with --prior, of those beyond its regulators. Found when left out.
    prior
        A known network: an edge list, a matrix, binding p-values or GMT. It may be incomplete and partly wrong.
    references
        Reference spectra, or gene sets, to name the sources after. They do not change the fit.
    samples
        A sheet with a row for each sample: the columns for --by, or for spectra their time, run, x and y.
    kind
        Spectra are non-negative; expression is signed, around each gene's baseline. Found when left out.
    log
        Whether to take the logarithm of expression first. Done for counts and intensities when left out.
    centre
        Whether each gene has a baseline. With --prior, log ratios and contrasts have none when left out.
    seed
        For the random starts and the resampling. One seed always gives one answer.
    scheduler
        The address of a Dask scheduler on a trusted network, whose workers can read DATA.
    """
    options: dict[str, Any] = {"n_sources": n_sources, "prior": prior, "references": references, "samples": samples}
    options |= {"kind": kind, "log": log, "centre": centre, "seed": seed, "scheduler": scheduler}
    options |= vars(matrix) | vars(spectra) | vars(comparison) | vars(papers)
    output.deliver(lambda: unweave.find_sources(data, **options), [data, *options.values()])


def transform(
    result: Path,
    data: Inputs,
    /,
    *,
    output: Destination,
    intervals: Switch = False,
    overwrite: Overwrite = False,
    matrix: MatrixOptions = _MATRIX,
) -> None:
    """Unmix new spectra, or find the activities in new samples, with saved sources.

    Parameters
    ----------
    result
        A folder that `unweave sources` wrote.
    data
        The new spectra or samples.
    output
        The table to write (.tsv or .csv), with a row for each sample.
    intervals
        For spectra, add the columns NAME_low and NAME_high: 95% intervals that include the feasible bands.
    """
    table = unweave.transform(result, data, intervals=intervals, **vars(matrix))
    deliver_table(table, [data, result], output, overwrite)


def sweep(data: Inputs, /, *, n_sources: int | None = None, matrix: MatrixOptions = _MATRIX) -> None:
    """Show how the answer of `sources --method ncm` depends on its threshold.

    Parameters
    ----------
    data
        Spectra or expression.
    n_sources
        The number of sources. Found when left out.
    """
    with progress_bars():
        table = unweave.sweep_thresholds(data, n_sources=n_sources, **vars(matrix))
    say(table.reset_index().to_string(index=False, na_rep=""))


def check_prior(
    prior: Path,
    /,
    *,
    data: Path | None = None,
    n_samples: int | None = None,
    output: OptionalFolder = None,
    overwrite: Overwrite = False,
) -> None:
    """Say which regulators of a known network can be told apart, and why not.

    Parameters
    ----------
    prior
        An edge list, a matrix, binding p-values or GMT.
    data
        Expression: only its genes and its number of samples count, and each gene is screened for consistency.
    n_samples
        The number of samples that an experiment will have, in place of --data.
    """
    deliver_or_print(lambda: unweave.check_prior(prior, data, n_samples=n_samples), [prior, data], output, overwrite)
