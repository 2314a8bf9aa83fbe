"""Figures of expression: activities by source, sample and condition, proportions, and a prior's fate."""

import numpy as np
import pandas as pd

from unweave.report.chart import Axis, Chart, Dots, Line, around, cells, named_axis, part, signed_bars
from unweave.report.colours import BLUE, GREY, ORANGE, PALETTE
from unweave.report.figures.common import MOST_ROWS, long_map, ranked, stacked
from unweave.report.order import alike_together, evenly, largest
from unweave.result import Sources

_MOST_COLUMNS = 300
_MOST_NAMED = 100
_MOST_AVERAGED = 20_000


def is_proportions(sources: Sources) -> bool:
    return sources.settings.get("kind") == "expression" and bool(sources.settings.get("known"))


def quantity(sources: Sources) -> str:
    return "activity" if not is_proportions(sources) else "proportion" if sources.settings.get("closure") else "amount"


def fdr(sources: Sources) -> float:
    return sources.settings.get("fdr") or 0.05


def levels(sources: Sources) -> tuple[np.ndarray, np.ndarray, pd.Index] | None:
    """With `by`: the samples that means are taken over, the number of each one's level, and the levels."""
    if not isinstance(by := sources.settings.get("by"), str) or by not in sources.points:
        return None
    places = evenly(len(sources.points), _MOST_AVERAGED)
    codes, names = pd.factorize(sources.points[by].iloc[places])
    return places[codes >= 0], codes[codes >= 0], pd.Index(names)


def clearest(sources: Sources, columns: np.ndarray | int, named: np.ndarray) -> np.ndarray:
    """The places of the sources in each of these samples, a prior's regulators first: by q-value, z-score or size."""
    sizes = np.abs(sources.signals.to_numpy()[:, columns], dtype=float)
    if sources.signal_se is not None and not is_proportions(sources):
        sizes = sizes / sources.signal_se.to_numpy()[:, columns].astype(float).clip(1e-100)
    qvalues = np.zeros_like(sizes) if sources.signal_qvalue is None else sources.signal_qvalue.to_numpy()[:, columns]
    return np.lexsort((-sizes, qvalues, np.broadcast_to(~named, sizes.T.shape).T), axis=0)


def in_sample(sources: Sources, column: int, named: np.ndarray) -> Chart | None:
    """The clearest sources of one sample, or of its `named` regulators if it has any."""
    rows = clearest(sources, column, named)[: named.sum() or None]
    title = f"{'Regulators' if named.any() else 'Sources'} in {sources.signals.columns[column]}"
    return _bars(sources, title, rows, column)


def of_source(sources: Sources, row: int) -> Chart | None:
    """One source in every sample if they can all be named, or else in those where it is furthest from 0."""
    name, samples, values = sources.signals.index[row], sources.signals.columns, sources.signals.to_numpy()[row]
    title = f"{quantity(sources).title()} of {name}"
    if len(samples) > _MOST_AVERAGED or (len(samples) > _MOST_NAMED and sources.settings.get("cells")):
        return _distribution(title, values)
    if len(samples) > _MOST_NAMED:
        return _bars(sources, title, row, largest(np.abs(values), len(samples)))
    interval = None if sources.signal_se is None else around(values, sources.signal_se.to_numpy()[row])
    return Chart(
        title=title,
        caption=f"In each sample{'' if interval is None else ', with its 95% interval'}.",
        x=named_axis("sample", samples),
        y=Axis(quantity(sources)),
        marks=signed_bars(values, interval),
        span="wide" if len(samples) > 35 else "half",
        opens="sample",
    )


def by_level(sources: Sources, row: int, grouping: tuple[np.ndarray, np.ndarray, pd.Index] | None) -> Chart | None:
    """One source's mean in each level of `levels`."""
    if grouping is None:
        return None
    places, codes, names = grouping
    values = sources.signals.to_numpy()[row, places]
    mean = _means(values, codes)
    sd = np.sqrt(_means((values - mean[codes]) ** 2, codes))
    return Chart(
        title=f"{sources.signals.index[row]} by {sources.settings['by']}",
        caption="The mean, and one standard deviation of the samples to each side." + _averaged(sources, places),
        x=named_axis(sources.settings["by"], names),
        y=Axis(quantity(sources)),
        marks=[Dots(np.arange(len(names)), mean, interval=np.array([mean - sd, mean + sd]))],
    )


def heatmap(sources: Sources, order: np.ndarray, noun: str = "sample") -> Chart:
    """The first sources of `order` in each level of `by`, or else in each sample."""
    (n_sources, n_points), rows, grouping = sources.signals.shape, order[:MOST_ROWS], levels(sources)
    places = evenly(n_points, _MOST_COLUMNS) if grouping is None else grouping[0]
    values = np.nan_to_num(sources.signals.to_numpy()[np.ix_(rows, places)].astype(float))
    values /= np.sqrt(np.square(values).mean(axis=1, keepdims=True)).clip(1e-300)
    caption = "Each source over its root mean square, with similar ones together."
    if grouping is None:
        x = named_axis(f"{noun}, in input order", sources.signals.columns[places], n_points)
        caption += part(len(places), n_points, noun, "at even steps")
    else:
        values = np.array([_means(row, grouping[1]) for row in values])
        x = named_axis(sources.settings["by"], grouping[2])
        caption += " The mean of each level." + _averaged(sources, places)
    together = alike_together(values)
    return Chart(
        title="Activities" if noun == "sample" else "Signals",
        caption=caption + part(len(rows), n_sources, "source", "the leading ones"),
        x=x,
        y=named_axis("source", sources.signals.index[rows[together]], n_sources, reverse=True),
        marks=[cells(values[together], "scaled value", signed=bool((values < 0).any()))],
        span="wide",
        opens="sample" if grouping is None else "",
    )


def proportions(sources: Sources) -> Chart:
    names, n_samples = sources.signals.index, sources.signals.shape[1]
    shown = evenly(n_samples, _MOST_COLUMNS)
    layers = [
        (str(name), sources.signals.to_numpy()[row, shown], PALETTE[row % len(PALETTE)], bool(row // len(PALETTE) % 2))
        for row, name in enumerate(names)
    ]
    return Chart(
        title=f"{quantity(sources).title()}s",
        caption="What each sample is made of." + part(len(shown), n_samples, "sample", "at even steps"),
        x=named_axis("sample", sources.signals.columns[shown], n_samples),
        y=Axis(quantity(sources)),
        marks=stacked(*layers),
        span="wide",
        opens="sample",
    )


def compared(sources: Sources) -> pd.DataFrame | None:
    """The differences, clearest first, after a column that names each `comparison`."""
    if (table := sources.differences) is None or table.empty:
        return None
    table = table.sort_values("pvalue", kind="stable")
    names = table["level"].astype(str) + " against " + table["reference"].astype(str)
    table = table.drop(columns=["level", "reference"]).join(sources.sources["determined"], on="source")
    return pd.concat([names.rename("comparison"), table], axis=1)


def differences(table: pd.DataFrame | None, fdr: float, comparison: str | None = None) -> Chart | None:
    """Rows of `compared`: as bars if they are of one `comparison`, or else as a heat map."""
    if table is None:
        return None
    table = table if comparison is None else table[table["comparison"] == comparison]
    clear = table["qvalue"] <= fdr
    if table["comparison"].nunique() > 1:
        caption = f"A dot marks q ≤ {fdr:g}."
        return long_map("Differences in activity", caption, table, ("comparison", "source", "difference"), clear)
    values = table["difference"].to_numpy(float)
    caption = f"The clearest come first, with 95% intervals. {clear.sum():,} of {len(table):,} have q ≤ {fdr:g}."
    title, nouns = table["comparison"].iloc[0], ("source", "difference in activity")
    interval = around(values, table["se"].to_numpy(float))
    return ranked(title, caption, nouns, table["source"], values, interval=interval, clear=clear.to_numpy(), opens=True)


def prior(sources: Sources) -> Chart | None:
    if sources.prior_edges is None or sources.prior_edges.empty:
        return None
    counts = sources.prior_edges.groupby(["source", "status"], observed=True).size().unstack(fill_value=0)
    shown = counts.iloc[largest(counts.sum(axis=1).to_numpy(), MOST_ROWS)]
    styles = ("kept", BLUE, False), ("dropped", GREY, True), ("new", ORANGE, False)
    return Chart(
        title="What became of the prior",
        caption="A dropped edge may still be real in conditions that these samples lack."
        + part(len(shown), len(counts), "regulator", "those with most edges"),
        x=named_axis("regulator", shown.index, len(counts)),
        y=Axis("edges", whole=True),
        marks=stacked(*((name, shown[name].to_numpy(), hue, hatch) for name, hue, hatch in styles if name in shown)),
        span="wide",
        opens="source",
    )


def _bars(sources: Sources, title: str, rows: np.ndarray | int, columns: np.ndarray | int) -> Chart | None:
    """A row or a column of the signals, in the order given."""
    noun = "source" if np.ndim(rows) else "sample"
    names = sources.signals.index[rows] if np.ndim(rows) else sources.signals.columns[columns]
    values, se, qvalues = (
        None if table is None else table.to_numpy()[rows, columns]
        for table in (sources.signals, sources.signal_se, sources.signal_qvalue)
    )
    assert values is not None
    clear = None if qvalues is None else qvalues <= fdr(sources)
    by_size = noun == "sample" or se is None or is_proportions(sources)
    caption = f"The {'largest' if by_size else 'clearest'} come first{'' if se is None else ', with 95% intervals'}."
    caption += "" if clear is None else f" {clear.sum():,} of {len(clear):,} have q ≤ {fdr(sources):g}."
    nouns = noun, quantity(sources)
    return ranked(title, caption, nouns, names, values, interval=around(values, se), clear=clear, opens=True)


def _distribution(title: str, values: np.ndarray) -> Chart:
    shown = values[evenly(len(values), _MOST_AVERAGED)]
    counts, ends = np.histogram(shown[np.isfinite(shown)], 40)
    return Chart(
        title=title,
        caption="Its distribution over the samples." + part(len(shown), len(values), "sample", "at even steps"),
        x=Axis("activity"),
        y=Axis("samples", from_zero=True),
        marks=[Line((ends[1:] + ends[:-1]) / 2, counts)],
    )


def _means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.bincount(codes, np.nan_to_num(values)) / np.bincount(codes, np.isfinite(values)).clip(1)


def _averaged(sources: Sources, places: np.ndarray) -> str:
    return f" From {len(places):,} of {len(sources.points):,} samples." if len(places) < len(sources.points) else ""
