"""The screens on which edges and programs are scored: public ones, and simulated families."""

import anndata
import numpy as np
import pandas as pd

from unweave import read_network
from unweave.simulate import knockouts, perturb_seq, power_law
from unweave.simulate.truth import SimulatedScreen

DREAM3 = ("Ecoli1", "Ecoli2", "Yeast1", "Yeast2", "Yeast3")
REAL = ("thp1_knockouts", "ipsc_knockouts", "mcf10a_cropseq", "yeast_deletions", "yeast_deleteome", "worm_hypoxia")


def dream4(data, k):
    """The files of one network, and its true edges."""
    files = [data / "dream4" / f"insilico_size100_{k}_{kind}.tsv" for kind in ("wildtype", "knockouts", "knockdowns")]
    return files, read_network(data / "dream4" / f"DREAM4_GoldStandard_InSilico_Size100_{k}.tsv")


def dream3(data, name):
    folder = data / "dream3_size50"
    files = [folder / f"InSilicoSize50-{name}-{kind}.tsv" for kind in ("null-mutants", "heterozygous")]
    return files, read_network(folder / f"DREAM3GoldStandard_InSilicoSize50_{name}.txt")


def real(data, name):
    """A real screen as an AnnData."""
    folder = data / name
    if name.startswith("yeast"):
        table = pd.read_csv(folder / "log_ratios.tsv", sep="\t", index_col=0).T
        return anndata.AnnData(table, pd.DataFrame({"perturbation": table.index}, table.index))
    if name == "worm_hypoxia":
        samples = pd.read_csv(folder / "samples.csv", index_col=0)
        counts = pd.read_csv(folder / "counts.tsv", sep="\t", index_col=0)
        return anndata.AnnData(counts.T.loc[samples.index].astype(float), samples)
    if name == "mcf10a_cropseq":
        cells = pd.read_csv(folder / "cells.csv", index_col=0).rename(columns={"geneID": "perturbation"})
        cells["perturbation"] = cells["perturbation"].replace("NonTargetingControlGuideForHuman", "control")
        counts, known = pd.read_csv(folder / "counts.csv", index_col=0), cells["perturbation"].notna()
        return anndata.AnnData(counts[known].astype(float), cells.loc[known, ["perturbation"]])
    return anndata.read_h5ad(folder / "screen.h5ad")


def hub_in_loop(seed):
    """A hub of 40 targets and a second gene repress each other, and six genes feed the hub."""
    rng, weights = np.random.default_rng(seed), np.zeros((60, 60))
    weights[0, 1] = weights[1, 0] = -0.78
    weights[0, 20:] = rng.choice([-1, 1], 40) * rng.uniform(0.3, 0.8, 40)
    weights[2:8, 0] = rng.uniform(0.3, 0.7, 6)
    return _linear_cells(weights, rng)


def hubs_and_loops(seed, n=80):
    """About two edges a gene, most from a few hubs; a tenth of the edges, and each of two hubs, get one in return."""
    rng = np.random.default_rng(seed)
    reach = np.arange(1, n + 1) ** -1.0
    present = rng.random((n, n)) < np.minimum(2 * reach / reach.sum(), 0.6)[:, None]
    present |= present.T & (rng.random((n, n)) < 0.1)
    for hub, partner in enumerate(rng.integers(2, n, 2)):
        present[hub, partner] = present[partner, hub] = True
    np.fill_diagonal(present, False)
    weights = present * rng.choice([-1, 1], (n, n)) * rng.uniform(0.3, 0.8, (n, n))
    return _linear_cells(weights / max(np.abs(np.linalg.eigvals(weights)).max() / 0.85, 1), rng)


def hill_cells(seed, *, stressed=0.0, knocked_out=False, n=300, n_targets=80):
    """Cells from a network of Hill functions, which shares nothing with the library's simulators.

    The share `stressed` of the perturbations starts one response in most genes. Knockouts keep most of their mRNA.
    """
    rng, own = np.random.default_rng(seed), np.eye(n_targets + 1, n, dtype=bool)
    own[-1], reach = False, rng.pareto(1.3, n_targets) + 0.3
    present = rng.random((n_targets, n)) < np.minimum(2 * reach / reach.sum(), 0.5)[:, None]
    source, target = np.nonzero(present & ~own[:-1])
    sign, half = rng.choice([-1, 1], len(source), p=[0.35, 0.65]), rng.lognormal(0, 0.6, len(source))
    power, fold = rng.uniform(1, 3, len(source)), rng.uniform(2, 6, len(source))
    left = np.where(own, rng.uniform(0.02, 0.1, n) if knocked_out else rng.uniform(0.05, 0.4, n), 1)
    level, into = np.ones(own.shape), sign[:, None] * np.eye(n)[target]
    for _ in range(400):
        pull = np.log1p((fold - 1) / (1 + (half / level[:, source]) ** power)) @ into
        level += 0.2 * (left * np.exp(pull - pull[-1]) - level)
    if knocked_out:
        level *= np.where(own, rng.uniform(0.5, 1, n) / left, 1)
    drives = rng.exponential(size=n_targets) * (rng.random(n_targets) < stressed)
    level[:-1] *= np.exp(np.outer(drives, rng.normal(0, 0.25, n) * (rng.random(n) < 0.6)))

    group = np.repeat(range(n_targets + 1), [*rng.lognormal(np.log(120), 0.5, n_targets).astype(int), 2000])
    mean = level[np.where(rng.random(len(group)) < 0.8, group, -1)] * rng.lognormal(0.2, 1.1, n)
    counts = rng.poisson(mean * rng.lognormal(0, 0.35, (len(group), 1)) * rng.gamma(4, 0.25, mean.shape))
    names = np.array([f"G{i + 1}" for i in range(n)])
    samples = pd.DataFrame({"perturbation": np.r_[names[:n_targets], ["control"]][group]}).rename(index=str)
    return SimulatedScreen(
        data=anndata.AnnData(counts.astype(np.float32), samples, pd.DataFrame(index=names)),
        edges=pd.DataFrame({"source": names[source], "target": names[target], "weight": sign}),
    )


def _linear_cells(weights, rng, cells=150, controls=3000):
    """Counts from `weights`, sources × targets. Each cell's own noise passes through the network, too."""
    n = len(weights)
    names, group = np.array([f"G{i + 1}" for i in range(n)] + ["control"]), np.arange(n + 1)
    group = np.repeat(group, [cells] * n + [controls])
    forced = np.vstack([np.diag(np.log(rng.uniform(0.05, 0.4, n))), np.zeros(n)])[group]
    forced = forced * (rng.random((len(group), 1)) < 0.85) + 0.25 * rng.standard_normal(forced.shape)
    counts = rng.poisson(rng.lognormal(1, 0.9, n) * np.exp(forced @ np.linalg.inv(np.eye(n) - weights)))
    samples = pd.DataFrame({"perturbation": names[group]}).rename(index=str)
    source, target = np.nonzero(weights)
    return SimulatedScreen(
        data=anndata.AnnData(counts.astype(np.float32), samples, pd.DataFrame(index=names[:n])),
        edges=pd.DataFrame({"source": names[source], "target": names[target], "weight": weights[source, target]}),
    )


def random_screen(seed):
    """A screen whose settings are themselves drawn: one in four is bulk, from the 2005 kinetics."""
    rng = np.random.default_rng([seed, 7])

    def between(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    if seed % 4 == 3:
        edges = power_law(round(between(40, 150)), min_degree=int(rng.integers(1, 4)), max_degree=15, seed=seed)
        options = {"replicates": round(between(3, 10)), "noise": between(0.005, 0.08), "hill": (1, between(1, 4))}
        return knockouts(edges, remaining=rng.choice([0, 0.3]), seed=seed, **options)
    n_targets, weakest = round(between(20, 120)), between(0.1, 0.4)
    n_genes = round(n_targets * between(1, 5))
    screen = perturb_seq(
        n_genes=n_genes,
        n_targets=n_targets,
        cells_per_target=round(between(60, 300)),
        n_controls=round(between(300, 3000)),
        n_pairs=rng.choice([0, 0, n_targets // 4]),
        regulators_per_gene=between(0.5, 4),
        strength=(weakest, weakest + between(0.3, 0.9)),
        saturation=between(1, 6),
        n_programs=int(rng.choice([0, 0, 1, 3])),
        genes_per_program=max(n_genes // 6, 10),
        drivers_per_program=int(rng.integers(4, 9)),
        remaining=[(0.05, 0.4), (0.05, 0.4), (0.1, 0.8), (2, 5)][rng.integers(4)],
        escaping=rng.uniform(0, 0.3),
        depth=between(0.5, 10),
        noise=between(0.15, 0.5),
        batch_effect=rng.uniform(0, 0.3),
        seed=seed,
    )
    group = screen.data.obs["perturbation"].cat.codes.to_numpy()
    share = np.r_[np.clip(rng.lognormal(0, rng.uniform(0, 1), group.max()), 0.1, 1), 1]
    kept = screen.data[rng.random(len(group)) < share[group]].copy()
    return SimulatedScreen(data=kept, edges=screen.edges, weights=screen.weights, drivers=screen.drivers)
