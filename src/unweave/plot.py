"""The report's figures on matplotlib axes. Each draws on `ax`, or on a new figure, and returns the axes."""

from collections.abc import Iterable
from typing import Literal, TypeVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from unweave.messages import InputError, listing
from unweave.report.chart import Chart
from unweave.report.draw import draw_chart, draw_graph
from unweave.report.explorer import program_edges
from unweave.report.figures import activities as activity_figures
from unweave.report.figures import conditions as condition_figures
from unweave.report.figures import effects as effect_figures
from unweave.report.figures import factors, spectra
from unweave.report.figures import network as network_figures
from unweave.report.figures import programs as program_figures
from unweave.report.figures import sources as source_figures
from unweave.report.graph import overview
from unweave.result import Effects, Network, Programs, Result, Sources

__all__ = [
    "activities", "amounts", "calibration", "composition", "conditions", "determined", "differences", "drivers",
    "effects", "evidence", "fit", "histogram", "image", "interactions", "knockdown", "network", "prior", "ranking",
    "regulators", "residuals", "responses", "sample", "signals", "volcano", "weights",
]  # fmt: skip

_LIMIT_ON_GENES = 500
_Kind = TypeVar("_Kind", bound=Result)
_Screen = Effects | Network | Programs


def network(
    result: Network | Programs,
    *,
    around: str | Iterable[str] | None = None,
    max_genes: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The called edges as a graph: an arrow for activation, a bar for repression.

    `around` keeps the edges that touch these genes. If there are more than `max_genes` (2 to 500; by default what
    fits a page), the largest regulators are drawn with their best targets.
    """
    if max_genes is not None and not 2 <= max_genes <= _LIMIT_ON_GENES:
        raise InputError(f"max_genes= is {max_genes}, and must be from 2 to {_LIMIT_ON_GENES}. Export larger graphs.")
    edges, programs = program_edges(result) if isinstance(result, Programs) else (_as(Network, result).edges, [])
    if around is not None:
        genes = [around] if isinstance(around, str) else list(around)
        edges = edges[edges["source"].isin(genes) | edges["target"].isin(genes)]
        if edges.empty:
            raise InputError(f"No edge touches {listing(genes)}. Choose other genes for around=.")
    if edges.empty:
        raise InputError("There is nothing to draw: this result has no edge.")
    return draw_graph(overview(edges, programs, max_genes), ax)


def regulators(result: Network, *, ax: Axes | None = None) -> Axes:
    """The number of targets that each regulator activates and represses."""
    return _drawn(network_figures.regulators(_as(Network, result)), "edge", ax)


def ranking(result: Network, *, ax: Axes | None = None) -> Axes:
    """The probability of each pair by its rank, on both sides of the cut."""
    return _drawn(network_figures.ranking(_as(Network, result)), "probabilities", ax)


def histogram(result: Network, *, ax: Axes | None = None) -> Axes:
    """The fit to the histogram of correlations, from which conditional correlation takes its threshold."""
    return _drawn(network_figures.histogram(_as(Network, result)), "histogram of correlations", ax)


def effects(
    result: _Screen, perturbation: str | None = None, *, gene: str | None = None, ax: Axes | None = None
) -> Axes:
    """The heat map of total effects, or the clearest ones of one `perturbation`, or those on one `gene`."""
    found = _effects(result)
    if perturbation is not None and gene is not None:
        raise InputError("Give perturbation= or gene=, not both.")
    if gene is not None:
        return _drawn(effect_figures.on_gene(found, _place(gene, found.effect.columns)), "effects", ax)
    if perturbation is not None:
        return _drawn(effect_figures.of_perturbation(found, _place(perturbation, found.effect.index)), "effects", ax)
    return _drawn(effect_figures.heatmap(found), "effects", ax)


def volcano(result: _Screen, perturbation: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each gene's effect under one perturbation, against its p-value."""
    found = _effects(result)
    return _drawn(effect_figures.volcano(found, _only(perturbation, found.effect.index)), "tested gene", ax)


def conditions(result: Effects | Network | Sources, source: str | None = None, *, ax: Axes | None = None) -> Axes:
    """With `by=`, the levels side by side: effects, edges, or the activities of all sources or of one `source`."""
    if isinstance(result, Network):
        chart = condition_figures.edges_by_level(result)
    elif not isinstance(result, Sources):
        chart = condition_figures.effects_by_level(_as(Effects, result))
    elif source is not None:
        chart = activity_figures.by_level(result, _place(source, result.signals.index), activity_figures.levels(result))
    else:
        chart = activity_figures.levels(result) and activity_figures.heatmap(result, factors.leading(result))
    return _drawn(chart, "conditions to compare", ax)


def interactions(result: _Screen, *, ax: Axes | None = None) -> Axes:
    """The effects of pairs against the sums of their singles', where these differ."""
    return _drawn(condition_figures.interactions(_effects(result)), "significant interaction", ax)


def composition(result: _Screen, *, ax: Axes | None = None) -> Axes:
    """The shifts that perturbations cause in the shares of cell types and the like."""
    return _drawn(condition_figures.composition(_effects(result)), "significant shift in composition", ax)


def responses(result: _Screen, *, ax: Axes | None = None) -> Axes:
    """The number of genes that rise and fall under each perturbation."""
    return _drawn(effect_figures.responses(_effects(result)), "significant effect", ax)


def calibration(result: _Screen | Sources, compound: str | None = None, *, ax: Axes | None = None) -> Axes:
    """For a screen, controls against controls. For spectra, the predicted against the known amounts of a `compound`."""
    if isinstance(result, Sources):
        names = pd.Index([] if result.calibration is None else result.calibration["compound"].unique())
        chart = spectra.calibration(result, names[_only(compound, names)]) if len(names) else None
        return _drawn(chart, "calibration", ax)
    return _drawn(effect_figures.calibration(_effects(result)), "test of controls against controls", ax)


def knockdown(result: _Screen, *, ax: Axes | None = None) -> Axes:
    """Each perturbation's effect on its own target."""
    return _drawn(effect_figures.knockdown(_effects(result)), "measured target", ax)


def signals(result: Sources, source: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The spectra or activities of all sources, or those of one `source` with their 95% intervals."""
    names = _as(Sources, result).signals.index
    chart = source_figures.signals(result) if source is None else source_figures.signal(result, _place(source, names))
    return _drawn(chart, "source", ax)


def weights(result: Sources | Programs, source: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The mixing pattern, or the strongest members of one source or program."""
    if isinstance(result, Programs):
        if source is None:
            return _drawn(program_figures.gene_pattern(result), "edge", ax)
        return _drawn(factors.members(result.weights, _place(source, result.weights.columns), "gene"), "edge", ax)
    names = _as(Sources, result).weights.columns
    chart = source_figures.mixing(result) if source is None else source_figures.members(result, _place(source, names))
    return _drawn(chart, "edge", ax)


def sample(result: Sources, name: str, *, ax: Axes | None = None) -> Axes:
    """What one sample holds: the amounts in a mixture, or the clearest activities."""
    if source_figures.is_spectra(_as(Sources, result)):
        chart = spectra.composition(result, _place(name, result.weights.index))
        return _drawn(chart if len(result.sources) else None, "source", ax)
    column = _place(name, result.signals.columns)
    return _drawn(activity_figures.in_sample(result, column, factors.is_named(result)), "source", ax)


def fit(result: Sources, name: str, *, ax: Axes | None = None) -> Axes:
    """The measured and the fitted spectrum of one mixture, and their difference."""
    return draw_chart(spectra.fit(result, _place(name, _mixtures(result).weights.index)), ax)


def amounts(result: Sources, source: str | None = None, *, run: str | None = None, ax: Axes | None = None) -> Axes:
    """The amounts of all sources or of one against time, or in input order; of all runs or of one."""
    names = _mixtures(result).weights.columns
    column = None if source is None else _place(source, names)
    if run is not None:
        _place(run, pd.Index(spectra.runs(result)))
    return draw_chart(spectra.amounts(result, column, None if run is None else str(run)), ax)


def image(result: Sources, source: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The map of one source in an image."""
    found = spectra.is_image(_mixtures(result))
    chart = spectra.image(result, _only(source, result.weights.columns)) if found else None
    return _drawn(chart, "grid of coordinates", ax)


def differences(result: Sources, comparison: str | None = None, *, ax: Axes | None = None) -> Axes:
    """With `by=`, the differences in activity: all, or those of one `comparison`, such as "treated against control"."""
    table = activity_figures.compared(_as(Sources, result))
    if table is not None and comparison is not None:
        _place(comparison, pd.Index(table["comparison"].unique()))
    return _drawn(activity_figures.differences(table, activity_figures.fdr(result), comparison), "comparison", ax)


def drivers(result: Programs, program: str | None = None, *, ax: Axes | None = None) -> Axes:
    """The perturbations that drive all programs, or one `program`."""
    names = _as(Programs, result).drivers.columns
    if program is None:
        return _drawn(program_figures.driver_pattern(result), "driver", ax)
    return _drawn(program_figures.drivers(result, _place(program, names)), "driver", ax)


def activities(result: Programs, *, ax: Axes | None = None) -> Axes:
    """With a prior: which perturbation changes which regulator's activity."""
    return _drawn(program_figures.activities(_as(Programs, result)), "changed activity", ax)


def evidence(result: Sources | Programs, *, ax: Axes | None = None) -> Axes:
    """The strength of each component beside the noise: why there are this many sources or programs."""
    return _drawn(factors.evidence(_factors(result)), "evidence for the number", ax)


def determined(result: Sources | Programs, *, ax: Axes | None = None) -> Axes:
    """Each source's or program's share of the variance, and whether the data determine it."""
    return _drawn(factors.shares(_factors(result)), "source or program", ax)


def residuals(result: Sources, *, by: Literal["output", "point"] = "output", ax: Axes | None = None) -> Axes:
    """What the sources leave unexplained, by output (gene or mixture) or by point (sample or wavelength)."""
    figures = {"output": source_figures.output_residuals, "point": source_figures.point_residuals}
    if by not in figures:
        raise InputError(f"by= is {by!r}, and must be one of {listing(figures)}.")
    return _drawn(figures[by](_as(Sources, result)), f"residuals by {by}", ax)


def prior(result: Sources, *, ax: Axes | None = None) -> Axes:
    """The kept, dropped and new edges of each regulator."""
    return _drawn(activity_figures.prior(_as(Sources, result)), "prior", ax)


def _drawn(chart: Chart | None, needed: str, ax: Axes | None) -> Axes:
    if chart is None:
        raise InputError(f"There is nothing to draw: this result has no {needed}.")
    return draw_chart(chart, ax)


def _as(kind: type[_Kind], result: object) -> _Kind:
    if not isinstance(result, kind):
        raise InputError(f"This figure is drawn from {kind.__name__}, and was given {type(result).__name__}.")
    return result


def _effects(result: _Screen) -> Effects:
    found = result.effects if isinstance(result, Network | Programs) else result
    if found is None:
        raise InputError("There is nothing to draw: this network holds no total effects. Use estimate_effects.")
    return _as(Effects, found)


def _factors(result: Sources | Programs) -> Sources | Programs:
    return result if isinstance(result, Programs) else _as(Sources, result)


def _place(name: str, names: pd.Index) -> int:
    """A name is found as the page writes it too, so that "7" finds the number 7."""
    found = np.flatnonzero(names == name if name in names else names.astype(str) == str(name))
    if not len(found):
        raise InputError(f"This result has no {name!r}. Choose from {listing(names) or 'nothing'}.")
    return int(found[0])


def _only(name: str | None, names: pd.Index) -> int:
    """A name may be left out where there is no choice."""
    if name is None and len(names) > 1:
        raise InputError(f"Say which one to draw: {listing(names)}.")
    return 0 if name is None else _place(name, names)


def _mixtures(result: Sources) -> Sources:
    if not source_figures.is_spectra(_as(Sources, result)) or result.sources.empty:
        raise InputError("There is nothing to draw: this result has no source in spectra.")
    return result
