"""Screens whose total effects are known, in the designs that users bring."""

import anndata
import numpy as np
import pandas as pd

CELLS = {"n_genes": 300, "n_targets": 30, "replicates": 60, "n_controls": 600, "level": 0.5, "depth_sd": 0.4}
BULK = {"n_genes": 3000, "n_targets": 1, "replicates": 3, "n_controls": 3, "level": 100, "noise": 0.2, "size": 1.5}

DESIGNS = {
    "single cells, counts": CELLS,
    "single cells, log-normalised": {**CELLS, "scale": "log"},
    "single cells, z-scores": {**CELLS, "scale": "z-scores"},
    "single cells, 10 a target": {**CELLS, "replicates": 10, "n_targets": 100, "size": 2},
    "single cells, uneven batches": {**CELLS, "batch_sd": 0.5},
    "single cells, one gene a third of the library": {**CELLS, "n_genes": 100, "level": 3, "giant": True},
    "single cells, 8 of 10 targets in one pathway": {**CELLS, "n_targets": 10, "n_controls": 60, "pathway": 0.8},
    "bulk counts, 3 against 3": BULK,
    "bulk counts, 2 against 2": {**BULK, "replicates": 2, "n_controls": 2},
    "bulk counts, 8 of 10 targets in one pathway": {**BULK, "n_genes": 1000, "n_targets": 10, "pathway": 0.8},
    "bulk counts, no replicates": {**BULK, "n_genes": 500, "n_targets": 40, "replicates": 1, "n_controls": 1},
    "bulk counts, 5 targets, no replicates": {**BULK, "n_targets": 5, "replicates": 1, "n_controls": 1, "size": 2.5},
    "bulk counts, uneven batches": {**BULK, "n_genes": 500, "n_targets": 12, "n_controls": 6, "batch_sd": 0.7},
    "intensities, 3 against 3": {**BULK, "scale": "intensities"},
    "intensities, a tenth missing, batches": {
        **BULK,
        "n_genes": 500,
        "n_targets": 12,
        "n_controls": 6,
        "batch_sd": 0.7,
        "scale": "intensities",
        "missing": 0.1,
    },
    "log ratios, no replicates": {
        **BULK,
        "n_genes": 500,
        "n_targets": 60,
        "replicates": 1,
        "n_controls": 0,
        "scale": "log-ratios",
    },
}


def screen(
    *,
    n_genes,
    n_targets,
    replicates,
    n_controls,
    level,
    noise=0.5,
    size=1.0,
    affected=0.05,
    depth_sd=0.3,
    batch_sd=0.0,
    pathway=0.0,
    giant=False,
    missing=0.0,
    scale="counts",
    seed=0,
):
    """An AnnData, and the true log2 fold changes: `affected` of them non-zero, of about `size`.

    `pathway` is the share of targets that all move the same tenth of the genes in the same way. With `giant`, one
    gene is a third of the library and every other target switches it off.
    """
    random = np.random.default_rng(seed)
    genes = [f"G{k}" for k in range(n_genes)]
    shape = n_targets, n_genes
    truth = random.uniform(0.5, 1.5, shape) * size * random.choice([-1, 1], shape)
    moved = random.random(shape) < affected * random.exponential(size=(n_targets, 1)) ** (n_targets > 1)
    if pathway and affected:
        members = round(pathway * n_targets)
        truth[:members], moved[:] = truth[0] * random.uniform(0.2, 1, (members, 1)), False
        moved[:members, -n_genes // 10 :] = True
    truth *= moved
    mean = level * random.lognormal(0, 1.3, n_genes)
    if giant:
        mean[-1], truth[::2, -1] = mean.sum() / 2, -4 * (affected > 0)

    target = np.repeat(np.arange(-1, n_targets), [n_controls] + [replicates] * n_targets)
    batch = np.where((target >= 0) & (random.random(len(target)) < 0.7), target, np.arange(len(target))) % 3
    logs = np.log(mean) + np.log(2) * np.vstack([truth, np.zeros(n_genes)])[target]
    logs += random.normal(0, batch_sd, (3, n_genes))[batch] + random.normal(0, depth_sd, (len(target), 1))
    logs += random.normal(size=logs.shape) * noise * random.lognormal(0, 0.3, n_genes)
    if scale == "log-ratios":
        values = np.log2(np.exp(logs) / mean)
        values -= np.median(values, axis=1, keepdims=True)
    else:
        values = np.exp(logs) if scale == "intensities" else random.poisson(np.exp(logs)).astype(float)
    if scale in ("log", "z-scores"):
        values = np.log1p(1e4 * values / values.sum(axis=1, keepdims=True))
    if scale == "z-scores":
        values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)
    values[random.random(values.shape) < missing] = np.nan

    samples = pd.DataFrame({"perturbation": np.array([*genes[:n_targets], "control"])[target]})
    if batch_sd:
        samples["batch"] = batch
    data = anndata.AnnData(values, samples.set_axis([f"s{k}" for k in samples.index]), pd.DataFrame(index=genes))
    return data, pd.DataFrame(truth, genes[:n_targets], genes)


def hidden_factors(n_targets, *, replicates=3, n_genes=1000, factor_sd=0.15, seed=0):
    """Bulk counts whose samples vary along two axes that no column names, and the true log2 fold changes."""
    sizes = {"n_genes": n_genes, "n_targets": n_targets, "replicates": replicates, "n_controls": replicates}
    data, truth = screen(**sizes, level=1000, noise=0.12, affected=0.03, size=1.5, seed=seed)
    random = np.random.default_rng([seed, 2])
    factor = np.exp(random.normal(size=(len(data), 2)) @ random.normal(0, factor_sd, (2, n_genes)))
    data.X = random.poisson(data.X * factor / 10).astype(float)
    return data, truth


def cells(
    *,
    n_genes=200,
    n_targets=15,
    per_target=120,
    n_controls=720,
    level=2.0,
    dispersion=0.3,
    size=1.0,
    affected=0.03,
    depth_by_target=0.0,
    n_guides=0,
    guide_sd=0.0,
    n_donors=0,
    well_sd=0.0,
    type_shift=None,
    numeric_shift=None,
    thin=False,
    escaping=0.0,
    type_sd=1.0,
    scale="counts",
    names=("donor", "cell_type", "percent_mito"),
    seed=0,
):
    """Single cells with nuisance, and the true log2 fold changes. Each target lowers itself, if any is `affected`.

    The shifts are the SDs, between targets, of the log odds of a cell type and of the mean of a measurement. With
    `thin`, each target lies in one of four batches, and three of them have few controls. The options of a fit that is
    told the design are in `uns["told"]`.
    """
    random = np.random.default_rng(seed)
    genes, shape = [f"G{k}" for k in range(n_genes)], (n_targets, n_genes)
    truth = random.uniform(0.5, 1.5, shape) * size * random.choice([-1, 1], shape)
    truth *= random.random(shape) < affected * random.exponential(size=(n_targets, 1))
    np.fill_diagonal(truth, -2 * (affected > 0))
    target = np.repeat(np.arange(-1, n_targets), [n_controls] + [per_target] * n_targets)
    n, told = len(target), {"covariates": [], "replicate": []}
    samples = pd.DataFrame(
        {"perturbation": np.array([*genes[:n_targets], "control"])[target]}, [f"c{k}" for k in range(n)]
    )

    def by_target(sd):
        return np.r_[random.normal(0, sd, n_targets), 0][target]

    def noise_of(codes, sd):
        codes = pd.factorize(codes)[0]
        return (random.normal(size=(codes.max() + 1, n_genes)) * sd * random.lognormal(0, 0.3, n_genes))[codes]

    strength = 1.0 * (random.random(n) >= escaping)
    logs = (
        np.log(level)
        + random.normal(0, 1.1, n_genes)
        + (random.normal(0, 0.3, n) + by_target(depth_by_target))[:, None]
    )
    if n_guides:
        guide = np.where(target < 0, random.integers(6, size=n), random.integers(n_guides, size=n) + 6 * (target + 1))
        samples["guide_id"] = [f"{name}_g{k}" for name, k in zip(samples["perturbation"], guide, strict=True)]
        strength *= random.uniform(0.6, 1.2, guide.max() + 1)[guide]
        logs += noise_of(guide, guide_sd)
    logs += np.log(2) * np.vstack([truth, np.zeros(n_genes)])[target] * strength[:, None]
    if n_donors:
        donor = random.integers(n_donors, size=n)
        samples[names[0]] = [f"D{k}" for k in donor]
        logs += noise_of(donor, 0.3) + noise_of(target * n_donors + donor, well_sd)
        told["covariates"].append(names[0])
        told["replicate"] += [names[0]] * (well_sd > 0)
    if type_shift is not None:
        second = random.random(n) < 1 / (1 + np.exp(0.8 + by_target(type_shift)))
        samples[names[1]] = np.where(second, "B", "A")
        logs += np.outer(second, random.normal(0, type_sd, n_genes) * (random.random(n_genes) < 0.25))
        told["covariates"].append(names[1])
    if numeric_shift is not None:
        samples[names[2]] = measured = random.normal(size=n) + by_target(numeric_shift)
        logs += np.outer(measured, random.normal(0, 0.4, n_genes) * (random.random(n_genes) < 0.25))
        told["covariates"].append(names[2])
    if thin:
        batch = np.where(target < 0, random.choice(4, n, p=[0.91, 0.03, 0.03, 0.03]), target % 4)
        samples["batch"] = [f"b{k}" for k in batch]
        logs += noise_of(batch, 0.3)
        told["covariates"].append("batch")
    alpha = dispersion * random.lognormal(0, 0.4, n_genes)
    values = random.poisson(np.exp(logs) * random.gamma(1 / alpha, alpha, logs.shape)).astype(float)
    if scale != "counts":
        values = 1e6 * values / np.maximum(values.sum(axis=1, keepdims=True), 1)
        values = values.round() if scale == "rounded" else np.log1p(values / 100)
    if scale == "z-scores":
        values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)
    data = anndata.AnnData(
        values, samples, pd.DataFrame(index=genes), uns={"told": {k: v or "none" for k, v in told.items()}}
    )
    return data, pd.DataFrame(truth, genes[:n_targets], genes)


NUISANCE = {
    "three donors' wells": {"n_donors": 3, "well_sd": 0.14},
    "wells in an unnamed column": {"n_donors": 3, "well_sd": 0.14, "names": ("x", "y", "z")},
    "cell types that differ by target": {"type_shift": 0.7},
    "a measurement that differs by target": {"numeric_shift": 0.6},
    "one guide a target, which has noise": {"n_guides": 1, "guide_sd": 0.1},
    "few controls in three of four batches": {"thin": True},
    "z-scores, with depth that differs by target": {"level": 0.5, "depth_by_target": 0.3, "scale": "z-scores"},
    "rounded CPM": {"level": 0.5, "scale": "rounded"},
}


def random_screen(seed):
    """One of a family whose settings are themselves drawn at random: two in three of cells, and the others bulk."""
    random = np.random.default_rng([seed, 1])

    def between(low, high):
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    def sometimes(value, otherwise=None):
        return value if random.random() < 0.4 else otherwise

    if seed % 3 == 0:
        replicates = int(random.integers(2, 7))
        data, truth = screen(
            n_genes=int(between(300, 3000)),
            n_targets=int(between(1, 30)),
            replicates=replicates,
            n_controls=int(replicates * between(1, 3)),
            level=between(20, 500),
            noise=between(0.1, 0.4),
            size=between(1, 2.5),
            affected=between(0.02, 0.15),
            batch_sd=sometimes(between(0.1, 0.7), 0) * (replicates > 2),
            scale=random.choice(["counts", "counts", "intensities"]),
            seed=seed,
        )
        data.uns["told"] = {"covariates": "batch" if "batch" in data.obs else "none", "replicate": "none"}
        return data, truth
    per_target = int(between(30, 250))
    return cells(
        n_genes=int(between(100, 400)),
        n_targets=int(between(5, 30)),
        per_target=per_target,
        n_controls=int(per_target * between(2, 8)),
        level=between(0.4, 6),
        dispersion=between(0.1, 0.7),
        size=between(1, 2),
        affected=between(0.02, 0.1),
        depth_by_target=sometimes(0.3, 0),
        n_guides=sometimes(int(random.integers(1, 5)), 0),
        guide_sd=sometimes(between(0.03, 0.15), 0),
        n_donors=sometimes(int(random.integers(2, 7)), 0),
        well_sd=between(0.03, 0.2),
        type_shift=sometimes(between(0.2, 1)),
        numeric_shift=sometimes(between(0.2, 0.8)),
        thin=random.random() < 0.15,
        escaping=sometimes(0.25, 0),
        scale=random.choice(["counts", "counts", "log", "z-scores"]),
        names=sometimes(("x", "y", "z"), ("donor", "cell_type", "percent_mito")),
        seed=seed,
    )


def many_guides(per_cell, *, n_targets=60, n_genes=200, n_cells=None, n_control_guides=10, exactly=False, seed=0):
    """Cells with `per_cell` guides on average, or `exactly` so many; the true effects; and cells × targets."""
    random = np.random.default_rng(seed)
    genes, shape = np.array([f"G{k}" for k in range(n_genes)]), (n_targets, n_genes)
    truth = random.uniform(0.15, 1, shape) * random.choice([-1, 1], shape) * (random.random(shape) < 0.02)
    np.fill_diagonal(truth, -2)
    guides = np.r_[genes[:n_targets], [f"NT-{k}" for k in range(n_control_guides)]]
    draws = random.random((n_cells or min(4000, 40_000 // per_cell), len(guides)))
    has = draws.argsort(axis=1) < per_cell if exactly else draws < per_cell / len(guides)
    has = has[has.any(axis=1)]
    mean = (
        random.lognormal(0.5, 1, n_genes) * 2 ** (has[:, :n_targets] @ truth) * random.lognormal(0, 0.3, (len(has), 1))
    )
    values = random.poisson(mean * random.gamma(4, 0.25, mean.shape)).astype(np.float32)
    samples = pd.DataFrame({"perturbation": ["|".join(guides[row]) for row in has]}).rename(str)
    data = anndata.AnnData(values, samples, pd.DataFrame(index=genes))
    return data, pd.DataFrame(truth, genes[:n_targets], genes), has[:, :n_targets]
