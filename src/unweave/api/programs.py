"""The hidden regulators that carry the effects of perturbations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unweave.api.effects import effects_of
from unweave.core.cores import limit_jobs
from unweave.io.networks import read_edges
from unweave.matrix.prior import align_prior
from unweave.messages import Notes, check_count
from unweave.network.fit import fit_network
from unweave.network.ownership import other_claims
from unweave.programs.factor import factor_responses
from unweave.programs.summary import changed_activities, own_targets, summarise
from unweave.result import Programs
from unweave.sources.naming import match_gene_sets, name_sources, signs_by


def find_programs(
    data: Any,
    labels: str | None = None,
    control: str | Sequence[str] | None = None,
    guide: str | None = None,
    batch: str | Sequence[str] | None = None,
    *,
    n_programs: int | None = None,
    prior: Any = None,
    fdr: float = 0.05,
    jobs: int | None = None,
    **options: Any,
) -> Programs:
    """Factor a screen's total effects into perturbations → programs → genes, sparse and signed on both sides.

    A program is a response of 5 genes or more that several perturbations share. It comes from the same fit as the
    edges of `infer_network`, and has the same name there. Each perturbation's effect on its own target is left out.

    Parameters
    ----------
    data
        A screen (an AnnData, a DataFrame, a path or a list of paths), or its effects, or their saved folder.
    labels, control, guide, batch, jobs, options
        As in `estimate_effects`.
    n_programs
        Keep only this many of the strongest. By default, all that are found.
    prior
        A known network or gene sets: an edge list, a matrix or a path, GMT included. Programs are named after its
        regulators, and `activities` says which perturbation changes which of them. The programs' fit is not changed.
    fdr
        The false discovery rate of `activities`.
    """
    check_count("n_programs", n_programs)
    with Notes() as notes, limit_jobs(jobs):
        edges = None if prior is None else read_edges(prior, notes)
        effects = effects_of(data, labels=labels, control=control, guide=guide, batch=batch, fdr=fdr, **options)
        known = None if edges is None else align_prior(edges, effects.effect.columns, notes)
        fit = fit_network(effects, notes)
        factors = factor_responses(fit, other_claims(fit))
        weights, matches, activities = factors.weights[:, :n_programs], None, None
        signs = np.ones(found := weights.shape[1])
        if n_programs is not None and found < n_programs:
            notes.warn(f"Asked for {n_programs} programs, but the perturbations share only {found}.")
        if known is not None:
            matches = match_gene_sets(weights, known)
            signs = signs_by(known, weights, matches)
            activities = changed_activities(effects, own_targets(effects), known, notes, fdr=fdr)
        result = summarise(fit, factors, effects, name_sources([], found, matches, "program", notes), signs, notes)
    settings = {"n_programs": n_programs, "fdr": fdr, "unit": effects.settings["unit"]}
    result = replace(result, activities=activities, settings=settings).with_notes(notes)
    return result.with_notes(Notes(list(effects.notes), list(effects.warnings)))
