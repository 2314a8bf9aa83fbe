"""Figures that sources and programs share: sparse weights, and the number of factors."""

import numpy as np
import pandas as pd

from unweave.report.chart import Axis, Bars, Chart, Dots, Line, cells, named_axis, nonempty, part
from unweave.report.colours import GREY, VERMILION
from unweave.report.figures.common import MOST_BARS, MOST_ROWS, ranked
from unweave.report.order import by_strongest, evenly, largest
from unweave.result import Programs, Sources

_MOST_NAMED, _MOST_COLUMNS = 100, 300


def by_size(table: pd.DataFrame) -> np.ndarray:
    """The places of the sources or programs, the largest share of the variance first."""
    return largest(table["variance_share"].to_numpy(float), len(table))


def is_named(sources: Sources) -> np.ndarray:
    """Which sources are regulators of the prior."""
    if "named" in sources.sources:
        return sources.sources["named"].to_numpy(bool)
    given = sources.prior_edges
    return sources.sources.index.isin([] if given is None else given.loc[given["status"] != "new", "source"].unique())


def leading(sources: Sources) -> np.ndarray:
    """The places of the sources: a prior's regulators by their evidence, then the unnamed ones by size."""
    table, named = sources.sources, is_named(sources)
    evidence = table["evidence"].to_numpy(float) * named if "evidence" in table else np.zeros(len(table))
    return np.lexsort((-table["variance_share"].to_numpy(float), -np.nan_to_num(evidence), ~named))


def pattern(
    weights: pd.DataFrame, order: np.ndarray, title: str, member: str, factor: str, *, keep_order: bool = False
) -> Chart | None:
    """Members × factors as a heat map, with a row for each factor, or for the first in `order`."""
    rows = order[:MOST_ROWS] if len(order) > MOST_ROWS else np.sort(order)
    values = weights.to_numpy()[:, rows].astype(float)
    if not values.any():
        return None
    linked = np.flatnonzero(values.any(axis=1) | keep_order)
    values = values / np.abs(values).max(axis=0).clip(1e-300)
    grouped = len(values) > _MOST_NAMED and not keep_order
    shown = linked[by_strongest(values[linked])] if grouped else linked
    strongest = np.flatnonzero(np.isin(shown, np.abs(values).argmax(axis=0)))
    shown = shown[np.union1d(evenly(len(shown), _MOST_COLUMNS), strongest)]
    grid = np.where(values[shown] == 0, np.nan, values[shown]).T
    which = "all with an edge to these" if len(shown) == len(linked) else "a sample of those with an edge"
    return Chart(
        title=title,
        caption=f"Weights as shares of each {factor}'s largest. A blank is an exact zero: no edge."
        + part(len(rows), len(order), factor, "the leading ones")
        + part(len(shown), len(weights), member, which),
        x=named_axis(f"{member}s, by strongest {factor}" if grouped else member, weights.index[shown], len(weights)),
        y=named_axis(factor, weights.columns[rows], len(order), reverse=True),
        marks=[cells(grid, "relative weight", signed=bool((grid < 0).any()))],
        span="wide",
        opens=member,
    )


def members(weights: pd.DataFrame, column: int, member: str, role: str = "") -> Chart | None:
    """One factor's strongest weights."""
    values = weights.to_numpy()[:, column]
    linked = np.flatnonzero(values)
    order = linked[largest(np.abs(values[linked]), MOST_BARS)]
    title, caption = f"{(role or member).title()}s of {weights.columns[column]}", "The strongest come first."
    return ranked(title, caption, (member, "weight"), weights.index[order], values[order], total=len(linked))


def evidence(result: Sources | Programs) -> Chart | None:
    table = result.evidence
    # Components that fall short of the programs would be no reason for their number.
    if table.empty or (isinstance(result, Programs) and table["kept"].sum() < len(result.programs)):
        return None
    noun = "programs" if isinstance(result, Programs) else "unnamed sources" if is_named(result).any() else "sources"
    table = table.iloc[: 2 * int(table["kept"].sum()) + 12]
    rank, kept = np.arange(1, len(table) + 1), table["kept"].to_numpy(bool)
    strength, noise = table["strength"].to_numpy(float), table["noise"].to_numpy(float)
    # A level that was read off a component is no estimate of the noise.
    has_noise = np.isfinite(noise).any() and not np.isin(noise, strength[~kept]).all()
    marks = nonempty(
        Dots(rank[kept], strength[kept], "kept"),
        Dots(rank[~kept], strength[~kept], "left out", GREY, "ring"),
        Line(rank, np.where(has_noise, noise, np.nan), "noise alone", VERMILION, "dashed"),
    )
    return Chart(
        title=f"Why this number of {noun}",
        caption=f"The components of the data{', beside what noise alone would give' if has_noise else ''}. "
        "A wide gap between those kept and the rest means that the number is clear."
        + " Those left out above the line were taken for noise that is not independent."
        * bool(has_noise and (strength > noise)[~kept].any()),
        x=Axis("component", whole=True),
        y=Axis("strength", log=bool((strength > 0).all())),
        marks=marks,
    )


def shares(result: Sources | Programs) -> Chart | None:
    factor, table = ("program", result.programs) if isinstance(result, Programs) else ("source", result.sources)
    share = 100 * table["variance_share"].to_numpy(float)
    if not np.isfinite(share).any():
        return None
    shown = by_size(table)[:MOST_BARS]
    determined = table["determined"].to_numpy(bool)[shown]
    firm, loose = np.flatnonzero(determined), np.flatnonzero(~determined)
    return Chart(
        title=f"Which {factor}s the data determine",
        caption=f"Where a {factor} is not determined, another answer may fit as well: take it as a lead."
        + part(len(shown), len(table), factor, "the largest"),
        x=named_axis(factor, table.index[shown], len(table)),
        y=Axis("share of the variance, %"),
        marks=nonempty(
            Bars(firm, share[shown[firm]], "determined"),
            Bars(loose, share[shown[loose]], "not determined", VERMILION, hatched=True),
        ),
        opens=factor,
    )
