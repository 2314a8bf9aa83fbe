"""The commands that build on a screen's effects."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import unweave
from unweave.cli.output import Destination, Inputs, OptionalFolder, Output, Overwrite, deliver_or_print, deliver_table
from unweave.cli.screens import FOUND, Names, ScreenOptions


def network(
    data: Inputs,
    /,
    *,
    output: Output,
    fdr: float = 0.05,
    regulators: Names = None,
    method: Literal["regression", "conditional-correlation"] = "regression",
    threshold: float | None = None,
    triangles: bool = True,
    screen: ScreenOptions = FOUND,
) -> None:
    """Find the signed, direct edges of a perturbation screen.

    Parameters
    ----------
    data
        The screen: .h5ad or Zarr, Cell Ranger output, tables, or a folder that `unweave effects` wrote.
    fdr
        The share of false edges to accept.
    regulators
        The only genes that may have targets: their names, or a file that lists them.
    method
        conditional-correlation is the method of Rice et al. 2005.
    threshold
        For conditional-correlation: the least correlation of an edge. Fitted when left out.
    triangles
        For conditional-correlation: drop the edges that two stronger ones explain.
    """
    options: dict[str, Any] = {"fdr": fdr, "regulators": regulators, "method": method}
    options |= {"threshold": threshold, "triangles": triangles}
    output.deliver(lambda: unweave.infer_network(data, **options, **vars(screen)), [*data, screen.samples])


def programs(
    data: Inputs,
    /,
    *,
    output: Output,
    n_programs: int | None = None,
    prior: Path | None = None,
    fdr: float = 0.05,
    screen: ScreenOptions = FOUND,
) -> None:
    """Find the hidden regulators that carry the perturbations' effects.

    Parameters
    ----------
    data
        The screen: .h5ad or Zarr, Cell Ranger output, tables, or a folder that `unweave effects` wrote.
    n_programs
        Keep only this many of the strongest. All that are found when left out.
    prior
        A known network, or gene sets (GMT). Programs are named after its regulators, and activities.tsv says which
        perturbation changes which of them.
    fdr
        The share of false changes to accept in activities.tsv.
    """
    output.deliver(
        lambda: unweave.find_programs(data, n_programs=n_programs, prior=prior, fdr=fdr, **vars(screen)),
        [*data, screen.samples, prior],
    )


def plan(
    pilot: Annotated[list[Path] | None, Parameter(show_default=False)] = None,
    /,
    *,
    recall: float = 0.8,
    fdr: float = 0.05,
    noise: float | None = None,
    effect: float = 0.25,
    n_genes: int = 200,
    regulators_per_gene: float = 2.0,
    output: OptionalFolder = None,
    overwrite: Overwrite = False,
    screen: ScreenOptions = FOUND,
) -> None:
    """Say how many replicates or cells a screen needs.

    Parameters
    ----------
    pilot
        A small screen of the same kind, or a folder that `unweave effects` wrote.
    recall
        The share of the direct edges to find.
    fdr
        The share of false edges to accept.
    noise
        Without a pilot: the standard deviation between replicates or cells, as a share of a gene's level.
    effect
        Without a pilot: the share by which perturbing a regulator typically changes a direct target.
    n_genes
        Without a pilot: the number of genes perturbed.
    regulators_per_gene
        Without a pilot: how many of them regulate a gene, on average.
    """
    options: dict[str, Any] = {"recall": recall, "fdr": fdr, "noise": noise, "effect": effect, "n_genes": n_genes}
    options |= {"regulators_per_gene": regulators_per_gene} | vars(screen)
    deliver_or_print(lambda: unweave.plan_screen(pilot, **options), pilot or [], output, overwrite)


def predict(network: Path, perturbations: list[str], /, *, output: Destination, overwrite: Overwrite = False) -> None:
    """Predict the effects of combinations of a screen's targets.

    Parameters
    ----------
    network
        A folder that `unweave network` wrote.
    perturbations
        Each names one target, or several joined by +, as in A+B.
    output
        The table to write (.tsv or .csv), with the effect and its standard error for each perturbation and gene.
    """
    import pandas as pd

    effect, se = (unweave.predict(network, perturbations, statistic=name) for name in ("effect", "se"))
    table = pd.DataFrame({"perturbation": effect.index.repeat(effect.shape[1]), "gene": [*effect] * len(effect)})
    table = table.assign(effect=effect.to_numpy().ravel(), se=se.to_numpy().ravel())
    deliver_table(table, [network], output, overwrite)
