"""Results that earlier releases saved, brought up to date as they are opened."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from unweave.regulons.model import Readout
from unweave.regulons.readout import packed
from unweave.result import Effects, Network, Programs, Result, Sources

Arrays = dict[str, np.ndarray]


def migrate(result: Result, version: int) -> Result:
    """`result`, which was saved in the format `version`, as the present release would hold it."""
    match version, result:
        case 1, Effects() as effects:
            return _with_directions(effects)
        case 1, (Network(effects=Effects() as effects) | Programs(effects=effects)) as built:
            return replace(built, effects=_with_directions(effects))
        case 1, Sources(settings={"kind": "expression"}) as sources if sources.readout:
            return replace(sources, readout=packed(_linear_readout(sources.readout, len(sources.weights))))
    return result


def _with_directions(effects: Effects) -> Effects:
    """Format 1 had one direction for a screen, unless its activations stood among knockdowns and were marked."""
    raised = effects.perturbations.index.str.endswith(" (raised)")
    directions = np.where(raised, "up", "down") if raised.any() else effects.settings["direction"]
    return replace(effects, perturbations=effects.perturbations.assign(direction=directions))


def _linear_readout(old: Arrays, n_genes: int) -> Readout:
    """Format 1 read each sample by a ridge regression on the regulators' loadings and the background.

    Its ridge also varied from sample to sample, with the variance of each regulator's targets. This is the usual one.
    """
    n_sources, influence = len(old["doubt"]), old["influence"]
    loadings = _sparse(old, "loadings", (len(influence), n_sources))
    background = old["background"] * influence[:, None]
    regulons, overlap, own = (loadings.T @ loadings).toarray(), loadings.T @ background, background.T @ background
    ridge = 1 + np.r_[old["doubt"], np.zeros(len(own))]
    inverse = np.linalg.inv(np.block([[regulons, overlap], [overlap.T, own]]) + np.diag(ridge))

    # A regulator was credited with the components of the background that its targets follow far more than other genes.
    ridged = np.linalg.inv(regulons + np.diag(0.1 * np.diag(regulons) + 1e-9))
    slope, excess = ridged @ overlap, np.sum(old["background"] ** 2, axis=0)
    variance = np.outer(np.sum(ridged @ regulons * ridged, axis=1), np.diag(own) / len(influence)) + 1e-30
    needed = 3.5 * np.clip(0.1 * excess.sum() / np.maximum(excess, 1e-9), 1, 2)
    credit = slope * (1 + np.tanh((slope**2 / variance - needed**2) / 4)) / 2
    mixing = (inverse[:n_sources] + credit @ inverse[n_sources:])[old["columns"]] * old["units"][:, None]

    scale = sparse.diags_array(influence / old["noise"]) @ sparse.eye_array(n_genes, format="csr")[old["rows"]]
    targets, factors = (loadings.T @ scale).tocsr(), background.T @ scale
    if "extra" in old:  # unnamed sources, by least squares on what the regulators leave
        precision = np.divide(1, old["extra_noise"] ** 2, out=np.zeros(n_genes), where=old["extra_noise"] > 0)
        sums = old["extra"].T * precision
        solved = np.linalg.pinv(sums @ old["extra"])
        taken = solved @ (sums @ _sparse(old, "named", (n_genes, len(mixing)))) @ mixing
        mixing = np.block([[np.zeros((len(mixing), len(sums))), mixing], [solved, -taken]])
        targets = sparse.vstack([sparse.csr_array(sums), targets], format="csr")
    return Readout(targets=targets, factors=factors, mixing=mixing)


def _sparse(old: Arrays, name: str, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((old[name], tuple(old[f"{name}_places"])), shape)
