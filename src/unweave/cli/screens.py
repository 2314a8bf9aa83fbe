"""The command for total effects, and the options of every command that reads a screen."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import unweave
from unweave.cli.output import Inputs, Output

Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]


@Parameter(name="*", group="Reading the screen")
@dataclass(frozen=True, kw_only=True)
class ScreenOptions:
    labels: str | None = None
    "The column that holds each sample's target. Found when left out."
    control: Names = None
    "The label of the controls, or several. Found when left out."
    guide: str | None = None
    "The column that tells apart the guides or doses of one target, or none. Found when left out."
    batch: Names = None
    "Columns of batches to adjust for, or none. Other covariates are still found."
    covariates: Names = None
    "All columns to adjust for, numeric or not, or none. Found when left out."
    replicate: Names = None
    "The columns that mark independent units, such as donors or wells, or none. Found when left out."
    by: str | None = None
    "A column of conditions, cell types or times: effects within each, and what differs."
    targets: Names = None
    "The targets of labels that do not name them: LABEL=GENE, or a file of two columns."
    samples: Path | None = None
    "A sample sheet: a row for each sample, with its target."
    layer: str | None = None
    "The layer of an AnnData to read."
    transpose: bool | None = None
    "Say that a table's genes are its columns, or with --no-transpose that they are its rows."
    scale: Literal["counts", "normalised", "log", "intensities", "z-scores", "log-ratios", "linear"] | None = None
    "What the values are. Found when left out."
    direction: Literal["down", "up"] | None = None
    "Whether the screen lowers or raises its targets. Found when left out."
    jobs: int | None = None
    "The most cores to use. All when left out."
    scheduler: str | None = None
    "The address of a Dask scheduler on a trusted network, whose workers can read DATA."


FOUND = ScreenOptions()


def effects(data: Inputs, /, *, output: Output, fdr: float = 0.05, screen: ScreenOptions = FOUND) -> None:
    """Estimate each perturbation's total effect on each gene.

    Parameters
    ----------
    data
        The screen: .h5ad or Zarr, Cell Ranger output, or tables.
    fdr
        The share of false effects to accept in effects.tsv.
    """
    output.deliver(lambda: unweave.estimate_effects(data, fdr=fdr, **vars(screen)), [*data, screen.samples])
