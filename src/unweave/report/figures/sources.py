"""The figure that suits each kind of sources, and their residuals."""

import numpy as np
import pandas as pd

from unweave.report.chart import Axis, Chart, Dots, named_axis, part
from unweave.report.colours import BLUE, PALETTE, VERMILION
from unweave.report.figures import activities, factors, spectra
from unweave.report.order import evenly, largest
from unweave.result import Sources

_MOST_OUTLIERS = 300
_MOST_NAMED = 100


def is_spectra(sources: Sources) -> bool:
    return sources.settings.get("kind") == "spectra"


def output_noun(sources: Sources) -> str:
    return "mixture" if is_spectra(sources) else "gene"


def signals(sources: Sources) -> Chart | None:
    """All sources at once."""
    n_sources, n_points = sources.signals.shape
    if not n_sources:
        return None
    if activities.is_proportions(sources):
        return activities.proportions(sources)
    if n_points == 1:
        return activities.in_sample(sources, 0, factors.is_named(sources))
    if _has_curves(sources) and n_sources <= len(PALETTE):
        return spectra.spectra(sources)
    return activities.heatmap(sources, factors.leading(sources), "point" if is_spectra(sources) else "sample")


def signal(sources: Sources, row: int) -> Chart | None:
    if is_spectra(sources) and spectra.is_fluorescence(sources):
        return spectra.fluorescence(sources, row)
    return spectra.spectra(sources, row) if _has_curves(sources) else activities.of_source(sources, row)


def mixing(sources: Sources) -> Chart | None:
    """All weights at once. Mixtures keep their order."""
    if is_spectra(sources) and spectra.is_long(sources) and 0 < len(sources.sources) <= len(PALETTE):
        return spectra.amounts(sources)
    order, noun = factors.leading(sources), output_noun(sources)
    return factors.pattern(sources.weights, order, "Mixing pattern", noun, "source", keep_order=is_spectra(sources))


def members(sources: Sources, column: int) -> Chart | None:
    if not is_spectra(sources):
        return factors.members(sources.weights, column, "gene")
    return spectra.image(sources, column) if spectra.is_image(sources) else spectra.amounts(sources, column)


def output_residuals(sources: Sources) -> Chart | None:
    return _residuals(sources.outputs, output_noun(sources))


def point_residuals(sources: Sources) -> Chart | None:
    if len(sources.points) < 2:
        return None
    if _has_curves(sources):
        return _residuals(sources.points, "point", spectra.point_axis(sources), spectra.positions(sources))
    return _residuals(sources.points, "sample")


def _has_curves(sources: Sources) -> bool:
    return is_spectra(sources) or (spectra.on_axis(sources) and not isinstance(sources.signals.columns, pd.RangeIndex))


def _residuals(table: pd.DataFrame, noun: str, axis: Axis | None = None, x: np.ndarray | None = None) -> Chart | None:
    residual, outlier = table["residual"].to_numpy(float), table["outlier"].to_numpy(bool)
    if not np.isfinite(residual).any():
        return None
    named = axis is None and len(table) <= _MOST_NAMED
    x = np.arange(len(table)) + (not named) if x is None else x
    usual, flagged = np.flatnonzero(~outlier), np.flatnonzero(outlier)
    usual = usual[evenly(len(usual), spectra.MOST_POINTS)]
    flagged = flagged[largest(residual[flagged], _MOST_OUTLIERS)]
    sides = ((usual, "", BLUE, "circle"), (flagged, "outlier", VERMILION, "cross"))
    return Chart(
        title=f"Residual of each {noun}",
        caption="What the sources leave unexplained. Peaks point to a missing source or a faulty measurement."
        + part(len(usual) + len(flagged), len(table), noun, "the worst outliers and the rest at even steps"),
        x=axis or (named_axis(noun, table.index) if named else Axis(f"{noun}, in input order", whole=True)),
        y=Axis("root mean square residual", from_zero=True),
        marks=[
            Dots(x[places], residual[places], name, colour, shape, labels=tuple(map(str, table.index[places])))
            for places, name, colour, shape in sides
            if len(places)
        ],
        span="wide" if named and len(table) > 35 else "half",
        opens=noun,
    )
