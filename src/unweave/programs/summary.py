"""Programs with their labels, and the activities of known regulators."""

import numpy as np
import pandas as pd

from unweave.matrix.prior import Prior
from unweave.messages import Notes, listing
from unweave.network.fit import Fit
from unweave.programs.factor import Factors
from unweave.result import Effects, Programs
from unweave.result.base import nonzero_edges

_DETERMINED = 0.9
_RIVAL = 0.25  # the probability from which a second regulator leaves a program's mediator open


def own_targets(effects: Effects) -> np.ndarray:
    """A mask, perturbations × genes, of each perturbation's own targets."""
    measured = effects.targets[effects.targets["gene"] != ""]
    own = np.zeros(effects.effect.shape, bool)
    own[
        effects.effect.index.get_indexer(pd.Index(measured["perturbation"])),
        effects.effect.columns.get_indexer(pd.Index(measured["gene"])),
    ] = True
    return own


def summarise(
    fit: Fit, factors: Factors, effects: Effects, names: pd.DataFrame, signs: np.ndarray, notes: Notes
) -> Programs:
    """The first programs of `factors`, one for each row of `names`, each turned by its sign."""
    responses, columns, kept = fit.responses, names.index.rename(None), slice(len(names))
    genes, perturbations = effects.effect.columns.rename("gene"), effects.effect.index.rename("perturbation")
    weights, drivers = factors.weights[:, kept] * signs, factors.activity[kept, responses.strongest].T * signs
    typical, owners = responses.typical_noise, factors.owners[kept]  # so that barely measured genes do not count most
    total = np.sum(responses.effect[:, responses.strongest] ** 2, axis=1) @ (1 / typical)
    possible = [sorted(responses.regulators[np.flatnonzero(p * (p.sum() > 0.5))]) for p in owners * (owners > _RIVAL)]
    table = pd.DataFrame(
        {
            "n_genes": np.count_nonzero(weights, axis=0),
            "n_drivers": np.count_nonzero(drivers, axis=0),
            "variance_share": (1 / typical) @ weights**2 * np.sum(drivers**2, axis=0) / (total or 1),
            "stability": factors.stability[kept],
            "determined": factors.stability[kept] >= _DETERMINED,
            "mediator": pd.array([some[0] if len(some) == 1 else "" for some in possible], "str"),
            "mediator_probability": owners.max(axis=1),
        },
        names.index,
    )
    if mediated := [f"{name}: {' or '.join(some)}" for name, some in zip(names.index, possible, strict=True) if some]:
        notes.say(f"These programs probably run through a perturbed gene, whose regulon they are: {listing(mediated)}.")
    if not table["determined"].all():
        notes.warn(
            f"The genes or drivers of {listing(table.index[~table['determined']])} are in doubt: the evidence is weak."
        )
    strengths, threshold = factors.evidence
    evidence = pd.DataFrame({"strength": strengths, "noise": threshold, "kept": np.arange(len(strengths)) < len(names)})
    return Programs(
        weights=pd.DataFrame(weights + 0.0, genes, columns),
        drivers=pd.DataFrame(drivers + 0.0, perturbations, columns),
        weight_probability=pd.DataFrame(factors.weight_probability[:, kept], genes, columns),
        driver_probability=pd.DataFrame(
            factors.driver_probability[kept, responses.strongest].T, perturbations, columns
        ),
        programs=table.join(names),
        evidence=evidence.set_axis(pd.RangeIndex(1, len(evidence) + 1, name="component")),
        effects=effects,
    )


def changed_activities(effects: Effects, own: np.ndarray, prior: Prior, notes: Notes, *, fdr: float) -> pd.DataFrame:
    """Which perturbation changes which regulator's activity, within a false discovery rate."""
    from unweave.regulons.fit import activities_in_contrasts

    scores = np.where(own, np.nan, effects.effect / effects.se).T
    activities, se, qvalue = activities_in_contrasts(np.ascontiguousarray(scores, float), prior)
    changes = pd.DataFrame(np.where(qvalue <= fdr, activities, 0), prior.regulators, effects.effect.index)
    table = nonzero_edges(changes, se=se, qvalue=qvalue)
    table = table.rename(columns={"source": "perturbation", "target": "regulator", "weight": "activity"})
    return table.sort_values("qvalue", kind="stable", ignore_index=True)
