"""A fit as tables: its edges, and whether the data determine each source."""

import numpy as np
import pandas as pd

from unweave.matrix.prior import Prior
from unweave.messages import Notes, counted, listing
from unweave.regulons.model import FEWEST_EDGES, STABLE, Regulons
from unweave.sources.identifiability import structure

_ONE_SAMPLE = 0.25  # the share of an activity's squares that must lie outside its largest sample


def edge_table(pairs: pd.DataFrame, genes: pd.Index, names: pd.Index) -> pd.DataFrame:
    """By source, and the strongest first."""
    edges = pairs[pairs["probability"] > 0.5]
    edges = edges.iloc[np.lexsort((-edges["weight"].abs(), edges["source"]))]
    ends = {"source": names[edges["source"]], "target": genes[edges["gene"]]}
    return pd.DataFrame(ends | {column: edges[column].to_numpy() for column in ("weight", "se", "probability")})


def verdicts(
    regulons: Regulons,
    weights: np.ndarray,
    activities: np.ndarray,
    variance: float,
    names: pd.Index,
    prior: Prior | None,
    notes: Notes,
) -> pd.DataFrame:
    """A row for each source. `variance` is the genes' summed mean square."""
    pattern, about = weights != 0, regulons.sources.set_axis(names)
    named = np.arange(len(names)) < (0 if prior is None else len(prior.regulators))
    compliant, non_versatile = np.zeros((2, len(names)), bool)
    for part in (named, ~named & ~about["dense"].to_numpy(bool)):  # as they were fitted
        ranks = structure(pattern[pattern[:, part].any(axis=1) | (part.sum() < 100)][:, part])
        compliant[part], non_versatile[part] = ranks.compliant, ranks.non_versatile
    squares = np.array([np.dot(row, row) for row in activities], float)
    largest = np.array([np.abs(row).max() for row in activities], float) ** 2
    elsewhere = 1 - largest / np.maximum(squares, 1e-300)
    table = pd.DataFrame(
        {
            "n_edges": pattern.sum(axis=0),
            "variance_share": np.einsum("ij,ij->j", weights, weights) * squares / activities.shape[1] / (variance or 1),
            "non_versatile": non_versatile,
            "compliant": compliant,
            "stability": np.minimum(about["stability"], elsewhere / _ONE_SAMPLE),
            "named": named,
            "evidence": about["evidence"],
        },
        names,
    )
    unique = (compliant & non_versatile) | (len(names) == 1)
    if prior is not None:
        unique[named] = np.bincount(prior.twins)[prior.twins] == 1
    supported = (table["evidence"] > 1) & (table["n_edges"] >= FEWEST_EDGES)
    if (weak := named & ~supported).any():
        (notes.say if (named & supported).any() else notes.warn)(
            f"The targets of {counted(int(weak.sum()), 'regulator')} move together no more than other genes might, so "
            f"the data do not determine {listing(names[weak])}."
        )
    if (free := ~named & ~unique).any():
        notes.warn(f"Other answers fit as well for {listing(names[free])}: the data do not determine them.")
    if (unstable := ~named & unique & (~supported | (table["stability"] < STABLE))).any():
        notes.warn(f"These sources rest on few genes or samples, and change with them: {listing(names[unstable])}.")
    table.insert(5, "determined", unique & supported & ~unstable)
    return table
