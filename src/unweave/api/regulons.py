"""Regulators and their activities, in a table of expression or in single cells."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.io.networks import read_edges
from unweave.matrix.prior import Prior, align_prior
from unweave.messages import InputError, Notes, counted, listing
from unweave.regulons.cells import Cells, logged, read_cells, some_cells, summarise_cells
from unweave.regulons.fit import fit_regulons, standardised
from unweave.regulons.model import FEWEST_EDGES, Regulons
from unweave.regulons.readout import packed, qvalues, read_table
from unweave.regulons.table import fingerprints, first_copies, summarise_table
from unweave.regulons.verdicts import edge_table, verdicts
from unweave.result import Sources
from unweave.screen.assay import Assay
from unweave.screen.scale import ADDITIVE, guess_scale
from unweave.sources.baseline import guess_centre, holds_levels
from unweave.sources.naming import match_gene_sets, name_sources, signs_by
from unweave.sources.revision import with_revision

#: Activities of cells, as regulators × cells: with more than the first number there are no standard errors, and no
#: regulators with under five targets. Beyond the second, only the regulators with the most targets are kept.
MOST_TESTED, MOST_ACTIVITIES = 20_000_000, 500_000_000
_SAMPLES_A_SOURCE, _FEW_SAMPLES = 5, 50  # under both, the number found is too low in a quarter of simulations


@dataclass(frozen=True, kw_only=True)
class Found:
    """A fit, read out for every sample."""

    regulons: Regulons
    failed: np.ndarray
    prior: Prior | None
    activities: np.ndarray  # sources × samples
    factors: np.ndarray  # directions × samples
    errors: np.ndarray | None
    #: By gene: `baseline`, `residual`, and the mean square `whole`. By sample: `residual` and `outlier`.
    outputs: pd.DataFrame
    points: pd.DataFrame


def in_table(
    table: pd.DataFrame, notes: Notes, *, prior: Prior | None, n_sources: int | None = None, centre: bool | None = None
) -> Found:
    """Fit genes × samples, which are on a log scale."""
    values = table.to_numpy()
    centre = _has_baseline(values, centre, notes, guess=prior is not None)
    highest, lowest = np.fmax.reduce(values, axis=1), np.fmin.reduce(values, axis=1)
    varies = highest - lowest > 1e-12 * np.abs(highest) if centre else (highest > 0) | (lowest < 0)
    _check_variation(varies, prior, notes)
    genes = np.flatnonzero(varies | ~np.isnan(highest) & (values.shape[1] == 1 or not varies.any()))
    genes, order = genes[np.argsort(fingerprints(values[genes]))], np.argsort(fingerprints(values.T))
    used, back = values[np.ix_(genes, order)], np.argsort(order)
    copies = first_copies(used) if highest[genes].any() and (highest > lowest).any() else np.arange(len(order))
    if repeats := len(copies) - len(set(copies)):
        notes.say(f"Found {counted(repeats, 'exact copy', 'exact copies')} among the samples, and fitted each once.")
    summary = summarise_table(used, centre=centre, copies=copies)
    baseline, deviations = np.nan_to_num(highest * centre), np.zeros(values.shape)
    baseline[genes], deviations[genes] = summary.baseline, summary.values[:, back]
    regulons, failed = fit_regulons(summary.scores, genes, len(values), prior, n_sources)
    activities, factors = read_table(regulons.readout, deviations)
    regulons = standardised(regulons, activities, 0 if prior is None else len(prior.regulators))
    if (outlying := summary.outliers()[back]).any():
        notes.warn(
            f"These samples are far noisier than the others, and count for little: {listing(table.columns[outlying])}."
        )

    gaps = np.isnan(values)
    deviations[gaps] = np.nan
    left, mean = (deviations - regulons.weights() @ activities) ** 2, np.nanmean if gaps.any() else np.mean
    outputs = {"baseline": baseline, "residual": np.sqrt(mean(left, axis=1)), "whole": mean(deviations**2, axis=1)}
    return Found(
        regulons=regulons,
        failed=failed,
        prior=prior,
        activities=activities,
        factors=factors,
        errors=regulons.errors(activities, factors, summary.noise[back]),
        outputs=pd.DataFrame(outputs, table.index),
        points=pd.DataFrame({"residual": np.sqrt(mean(left, axis=0)), "outlier": outlying}, table.columns),
    )


def in_cells(
    assay: Assay,
    notes: Notes,
    *,
    prior: Prior | None,
    log: bool | None,
    compared: bool,
    n_sources: int | None = None,
    centre: bool | None = None,
) -> Found:
    """Learn from some of the cells, and read all. The factors are kept if the cells are to be `compared`."""
    matrix, n_cells = assay.matrix, len(assay.samples)
    rows, depth, level = some_cells(matrix, assay.samples.index), None, {}
    if log or (log is None and guess_scale(matrix) in ADDITIVE):
        if rows.data.min(initial=0) < 0:
            raise InputError("The matrix has negative values, so it is on a log scale already. Leave log= out.")
        totals = rows.sum(axis=1)
        depth = float(np.median(totals[totals > 0])) if totals.any() else 1.0
        level = {"level": rows.sum(axis=0, dtype=float) * depth / max(totals.sum(dtype=float), 1e-30)}
        notes.say(
            f"Scaled each cell to a total of {depth:,.0f} and took log2(1 + x). Set log=False to fit them as they are."
        )
    some = (
        f"{rows.shape[0]:,} of the {n_cells:,} cells, drawn by their names" if rows.shape[0] < n_cells else "all cells"
    )
    notes.say(f"Took the samples as single cells, and learned the sources from {some}.")
    if not rows.data.any():
        raise InputError("The matrix holds only zeros or missing values. Check the file, or choose a layer=.")
    scores, genes, baseline = summarise_cells(logged(rows, depth), centre=centre is not False)
    _check_variation(np.isin(np.arange(len(baseline)), genes), prior, notes)
    prior = None if prior is None else _affordable(prior, n_cells, notes)
    regulons, failed = fit_regulons(scores, genes, len(baseline), prior, n_sources)
    tested = len(regulons.white) * n_cells <= MOST_TESTED
    activities, factors = read_cells(Cells(matrix, depth), regulons.readout, baseline, with_factors=tested or compared)
    regulons = standardised(regulons, activities, 0 if prior is None else len(prior.regulators))
    if not tested:
        notes.say("With so many cells, single activities have no standard errors. Set by= to test groups of cells.")

    components, squares = np.zeros((len(baseline), scores.values.shape[1])), np.zeros((2, len(baseline)))
    components[genes] = scores.values
    left = components - regulons.weights() @ read_table(regulons.readout, components)[0]
    squares[:, genes] = np.sum(left[genes] ** 2, axis=1) + scores.rest, scores.squares()
    outputs = {
        "baseline": baseline,
        "residual": np.sqrt(squares[0] / scores.freedom),
        "whole": squares[1] / scores.freedom,
    }
    return Found(
        regulons=regulons,
        failed=failed,
        prior=prior,
        activities=activities,
        factors=factors,
        errors=regulons.errors(activities, factors, 1.0) if tested else None,
        outputs=pd.DataFrame(outputs | level, assay.genes.index),
        points=pd.DataFrame({"residual": np.nan, "outlier": False}, assay.samples.index),
    )


def as_sources(found: Found, notes: Notes, *, references: Any, n_sources: int | None) -> Sources:
    """The result, with its unnamed sources named after the `references`."""
    regulons, prior, activities = found.regulons, found.prior, found.activities
    genes, samples = found.outputs.index, found.points.index
    given = [] if prior is None else list(prior.regulators)
    weights, matches = regulons.weights().toarray(), None
    if references is not None:
        sets = align_prior(read_edges(references, notes), genes, Notes())
        matches = match_gene_sets(weights, sets)
        signs = np.where(np.arange(len(activities)) < len(given), 1, signs_by(sets, weights, matches))
        regulons, weights = regulons.scaled(signs), weights * signs + 0.0
        activities *= signs[:, None]
    names = name_sources(given, len(activities), matches, "source", notes)
    if (n_unnamed := len(names) - len(given)) < (n_sources or 0):
        notes.warn(f"Asked for {counted(n_sources or 0, 'source')}, but only {n_unnamed} can be told from noise.")
    elif n_unnamed and given:
        notes.say(f"Added {counted(n_unnamed, 'unnamed source')} for what the prior does not explain.")
    if not given and len(samples) < min(_SAMPLES_A_SOURCE * (n_unnamed + 1), _FEW_SAMPLES) and n_unnamed != n_sources:
        notes.warn(
            f"With {counted(len(samples), 'sample')}, weak sources are missed and similar ones are merged, so there "
            f"may be more than {n_unnamed}."
        )
    if not regulons.converged:
        notes.warn("The fit had not quite settled when it reached its most sweeps.")

    def by_source(values: np.ndarray | None) -> pd.DataFrame | None:
        return None if values is None else pd.DataFrame(values, names.index, samples, copy=False)

    outputs = found.outputs.drop(columns="whole").assign(noise=regulons.noise, outlier=False)
    outputs["explained"] = (1 - outputs["residual"] ** 2 / found.outputs["whole"]).fillna(0).clip(0, 1)
    about = verdicts(regulons, weights, activities, found.outputs["whole"].sum(), names.index, prior, notes)
    strengths = [np.sort(part)[::-1] for part in (regulons.sources["evidence"][len(given) :], found.failed)]
    numbers = pd.RangeIndex(1, sum(map(len, strengths)) + 1, name="component")
    result = Sources(
        weights=pd.DataFrame(weights, genes.rename("output"), names.index.rename(None), copy=False),
        signals=pd.DataFrame(activities, names.index, samples, copy=False),
        edges=edge_table(regulons.pairs, genes, names.index),
        sources=about.join(names),
        outputs=outputs.filter(["baseline", "noise", "residual", "explained", "outlier", "level"]).rename_axis(
            "output"
        ),
        points=found.points.rename_axis("point"),
        evidence=pd.DataFrame(
            {"strength": np.concatenate(strengths), "noise": 1.0, "kept": numbers <= n_unnamed}, numbers
        ),
        signal_se=by_source(found.errors),
        signal_qvalue=by_source(None if found.errors is None else qvalues(activities, found.errors)),
        readout=packed(regulons.readout),
    )
    pairs = regulons.pairs
    probability = sparse.csr_array((pairs["probability"], (pairs["gene"], pairs["source"])), weights.shape)
    return result if prior is None else with_revision(result, prior.pattern, probability)


def _has_baseline(values: np.ndarray, centre: bool | None, notes: Notes, *, guess: bool) -> bool:
    if values.shape[1] > 1:
        return (not guess or guess_centre(values, notes)) if centre is None else centre
    if centre:
        raise InputError("One sample cannot give each gene a baseline. Give a contrast, and leave centre= out.")
    if centre is None and guess and holds_levels(values):
        notes.warn(
            "The one sample looks like levels, so its activities only say whose targets are highly expressed. "
            "Give a contrast, such as log fold changes, or more samples."
        )
    return False


def _check_variation(genes: np.ndarray, prior: Prior | None, notes: Notes) -> None:
    if prior is not None and not prior.pattern[genes].any():
        what = "target of the prior" if genes.any() else "gene"
        raise InputError(f"No {what} differs from its baseline in any sample, so there is no activity to find.")
    if prior is None and genes.sum() < FEWEST_EDGES:
        notes.warn(
            f"Finding a source takes at least {FEWEST_EDGES} genes that vary, in {FEWEST_EDGES} samples or more."
        )
    elif not genes.all():
        notes.say(f"Gave no edge to {counted(int((~genes).sum()), 'gene')} with no variation.")


def _affordable(prior: Prior, n_cells: int, notes: Notes) -> Prior:
    sizes = prior.pattern.sum(axis=0)
    if len(sizes) * n_cells <= MOST_TESTED:
        return prior
    room = max(MOST_ACTIVITIES // n_cells, 1)
    fewest = min(max(5, np.sort(sizes)[-room - 1] + 1 if len(sizes) > room else 0), sizes.max())
    if (kept := sizes >= fewest).all():
        return prior
    notes.say(
        f"With so many cells, left out {counted(int((~kept).sum()), 'regulator')} with fewer than {fewest} targets in "
        f"the data: {listing(prior.regulators[~kept])}."
    )
    tables = {name: getattr(prior, name)[:, kept] for name in ("pattern", "weights", "confidence")}
    return replace(prior, regulators=prior.regulators[kept], twins=np.cumsum(kept)[prior.twins[kept]] - 1, **tables)
