"""The commands that make data with a known truth."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

import unweave
from unweave.cli.output import Output, Switch

app = App(name="simulate", help="Make a screen, spectra or expression, with the truth beside the data.")


@app.command
def knockouts(
    *,
    output: Output,
    topology: Path | None = None,
    shuffle: Switch = False,
    n_genes: int = 100,
    min_degree: int = 1,
    max_degree: int = 5,
    replicates: int = 10,
    noise: float = 0.01,
    hill: Annotated[tuple[float, ...], Parameter(consume_multiple=(1, 2))] = (1.0,),
    remaining: float = 0.0,
    seed: int = 0,
) -> None:
    """Bulk knockouts of every gene, from the stochastic kinetics of Rice et al. 2005.

    Parameters
    ----------
    topology
        An edge list to simulate. A random power-law network when left out.
    shuffle
        Rewire the network, keeping each gene's numbers of regulators and targets.
    n_genes
        The size of the random network.
    min_degree
        The fewest targets of a gene in the random network.
    max_degree
        The most targets of a gene in the random network.
    replicates
        Samples of the wild type and of each knockout.
    noise
        The strength ε of the noise in the kinetics.
    hill
        The Hill exponent of all edges, or the two ends of a range that each edge draws from.
    remaining
        The share of its level that a perturbed gene keeps: 0 is a knockout, 0.3 a knockdown.
    seed
        Another seed gives other data.
    """

    def job() -> object:
        simulate = unweave.simulate
        if topology:
            edges = unweave.read_network(topology)
        else:
            edges = simulate.power_law(n_genes, min_degree=min_degree, max_degree=max_degree, seed=seed)
        edges, hills = simulate.shuffled(edges, seed=seed) if shuffle else edges, (hill[0], hill[-1])
        return simulate.knockouts(edges, replicates=replicates, noise=noise, hill=hills, remaining=remaining, seed=seed)

    output.deliver(job, [topology])


@app.command
def perturb_seq(
    *,
    output: Output,
    n_genes: int = 200,
    n_targets: int | None = None,
    cells_per_target: int = 150,
    n_controls: int = 3000,
    regulators_per_gene: float = 2.0,
    n_programs: int = 0,
    depth: float = 5.0,
    n_batches: int = 4,
    seed: int = 0,
) -> None:
    """Single-cell counts from a cyclic network with hubs, batches, and cells that escape the knockdown.

    Parameters
    ----------
    n_genes
        Genes measured.
    n_targets
        Genes knocked down. All when left out.
    cells_per_target
        Cells of each knockdown.
    n_controls
        Control cells.
    regulators_per_gene
        The mean number of direct edges into a gene; 0 for none.
    n_programs
        Hidden regulators, each driven by several knockdowns.
    depth
        The typical count of a gene in a cell.
    n_batches
        Batches that the cells are spread over.
    seed
        Another seed gives other data.
    """
    _deliver(unweave.simulate.perturb_seq, **locals())


@app.command
def mixtures(*, output: Output, design: Literal[35, 50, "reaction"] = 35, noise: float = 0.005, seed: int = 0) -> None:
    """UV spectra of mixtures of five compounds, in the designs of Brynildsen et al. 2007.

    Parameters
    ----------
    design
        35 mixtures without pure standards, 50 with them, or a reaction A->B->C in time.
    noise
        The noise, as a share of the signal.
    seed
        Another seed gives other compounds.
    """
    _deliver(unweave.simulate.mixtures, **locals())


@app.command
def expression(
    *,
    output: Output,
    n_genes: int = 2000,
    n_samples: int = 100,
    n_regulators: int = 20,
    noise: float = 1.0,
    prior_missing: float | None = None,
    prior_false: float | None = None,
    seed: int = 0,
) -> None:
    """Log expression driven by correlated hidden regulators, 1 to 4 for each gene.

    Parameters
    ----------
    n_genes
        Genes measured.
    n_samples
        Samples measured.
    n_regulators
        Hidden regulators.
    noise
        The standard deviation of the noise; a typical edge adds 1.
    prior_missing
        Also write a prior that lacks this share of the true edges.
    prior_false
        Also write a prior with false edges, as a share of the true ones.
    seed
        Another seed gives other data.
    """
    _deliver(unweave.simulate.expression, **locals())


def _deliver(simulate: Callable[..., object], output: Output, **options: object) -> None:
    output.deliver(lambda: simulate(**options))
