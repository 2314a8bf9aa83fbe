"""Figures of mixtures: pure spectra with their bands, amounts in time and space, each sample's fit, and calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unweave.report.chart import Axis, Bars, Chart, Dots, Line, Mark, around, cells, columns_of, named_axis, part
from unweave.report.colours import BLUE, GREY, INK, VERMILION, styled
from unweave.report.order import extremes
from unweave.result import Sources

MOST_POINTS = 2000
_MOST_FITTED_POINTS = 700
_MOST_NAMED, _MOST_WIDE_BANDS = 100, 3
_MOST_UNEVEN = 10  # the ratio of two peaks that one scale can show
_MOST_PIXELS = 160  # along each side
_EXCITATION_EMISSION = r"ex(\d+\.?\d*)_em(\d+\.?\d*)"
_BANDS = " The band spans the other answers that fit within the noise."


def on_axis(sources: Sources) -> bool:
    return bool(pd.api.types.is_numeric_dtype(sources.signals.columns))


def positions(sources: Sources) -> np.ndarray:
    return sources.signals.columns.to_numpy(float) if on_axis(sources) else np.arange(sources.signals.shape[1]) + 1.0


def point_axis(sources: Sources) -> Axis:
    """It runs the way that the file does, as from high wavenumbers to low."""
    if not on_axis(sources):
        return Axis("point, in input order")
    points = sources.signals.columns
    return Axis(str(points.name or "position on the axis"), reverse=len(points) > 1 and points.is_monotonic_decreasing)


def spectra(sources: Sources, row: int | None = None) -> Chart:
    """All pure spectra with their feasible bands, or one, for which a 95% interval stands in where there is no band."""
    names, values, x = sources.signals.index, sources.signals.to_numpy(), positions(sources)
    low, high, se = sources.signals_low, sources.signals_high, sources.signal_se
    crowded = row is None and (~sources.sources["determined"].astype(bool)).sum() > _MOST_WIDE_BANDS
    peaks = np.abs(values).max(axis=1).clip(1e-300)
    uneven = row is None and peaks.max() > _MOST_UNEVEN * peaks.min()  # as when amounts have their own units
    lines: list[Mark] = []
    for place in range(len(names)) if row is None else [row]:
        interval, words, unit = None, "", peaks[place] if uneven else 1
        if low is not None and crowded:
            words = " The bands of other answers are too wide to overlay: see each source alone."
        elif low is not None and high is not None:
            interval, words = np.array([low.to_numpy()[place], high.to_numpy()[place]]) / unit, _BANDS
        elif se is not None and row is not None:
            interval, words = around(values[place], se.to_numpy()[place]), " The band is its 95% interval."
        lines.append(_curve(x, values[place] / unit, interval, str(names[place]) if row is None else "", place))
    return Chart(
        title="Signals" if row is None else f"Signal of {names[row]}",
        caption=f"As it would appear alone{', over its peak' * bool(uneven)}." + words + _thinned(len(x), "point"),
        x=point_axis(sources),
        y=Axis("signal"),
        marks=lines,
        span="wide" if row is None else "half",
    )


def runs(sources: Sources) -> list[str]:
    """The names of the runs of a series, if there are several."""
    names = list(map(str, sources.outputs["run"].unique())) if {"run", "time"} <= set(sources.outputs) else []
    return names if len(names) > 1 else []


def is_long(sources: Sources) -> bool:
    """Whether the samples are a series, or too many to name."""
    return "time" in sources.outputs or len(sources.outputs) > _MOST_NAMED


def is_image(sources: Sources) -> bool:
    """Whether the samples have coordinates that fill at least a quarter of a grid."""
    places = sources.outputs.reindex(columns=["x", "y"])
    if not all(map(pd.api.types.is_numeric_dtype, places.dtypes)) or places.isna().any(axis=None):
        return False
    n_across, n_down = places.nunique()
    return min(n_across, n_down) > 1 and n_across * n_down <= 4 * len(places) and not places.duplicated().any()


def amounts(sources: Sources, column: int | None = None, run: str | None = None) -> Chart:
    """All amounts or one source's, against time if there is one and one run, or else in input order."""
    outputs, names = sources.outputs, sources.weights.columns
    rows = np.arange(len(outputs)) if run is None else np.flatnonzero(outputs["run"].astype(str) == run)
    one_run = run is not None or not runs(sources)
    timed = one_run and "time" in outputs and pd.api.types.is_numeric_dtype(outputs["time"])
    x = outputs["time"].to_numpy(float)[rows] if timed else rows + 1.0
    marks: list[Mark] = []
    for place in range(len(names)) if column is None else [column]:
        values, band = sources.weights.to_numpy()[rows, place], _amount_band(sources, rows, place)
        if is_long(sources) or column is None:
            marks.append(_curve(x, values, band, str(names[place]) if column is None else "", place))
        else:
            marks.append(Bars(rows, values, colour=styled(place)[0], interval=band))
    named = isinstance(marks[0], Bars)
    along = _time_title(sources) if timed else "mixture, in input order"
    words = "" if band is None else _BANDS.replace("band", "whisker") if named else _BANDS
    return Chart(
        title="Amounts" + ("" if column is None else f" of {names[column]}") + ("" if run is None else f" in {run}"),
        caption=f"The amount in each mixture.{words}{_thinned(len(rows), 'mixture')}",
        x=named_axis("mixture", outputs.index) if named else Axis(along),
        y=Axis("amount"),
        marks=marks,
        span="wide" if (len(rows) > 35 if named else column is None and run is None) else "half",
        opens="mixture" if named else "",
    )


def image(sources: Sources, column: int) -> Chart:
    """A source's amounts at their coordinates."""
    places, name = sources.outputs[["x", "y"]].to_numpy(float), sources.weights.columns[column]
    axes = Axis("x"), Axis("y", reverse=True, to_scale=True)
    return _map(f"Map of {name}", "amount", places, sources.weights.to_numpy()[:, column], *axes)


def is_fluorescence(sources: Sources) -> bool:
    """Whether the points are those of unfolded excitation-emission maps."""
    return bool(sources.signals.columns.astype(str).str.fullmatch(_EXCITATION_EMISSION).all())


def fluorescence(sources: Sources, row: int) -> Chart:
    """A source's excitation-emission map."""
    places = sources.signals.columns.str.extract(_EXCITATION_EMISSION).to_numpy(float)[:, ::-1]
    title, values = f"Signal of {sources.signals.index[row]}", sources.signals.to_numpy()[row]
    return _map(title, "signal", places, values, Axis("emission"), Axis("excitation"))


def composition(sources: Sources, row: int) -> Chart:
    band = _amount_band(sources, row, slice(None))
    return Chart(
        title=f"Amounts in {sources.weights.index[row]}",
        caption="The amount of each source." + ("" if band is None else _BANDS.replace("band", "whisker")),
        x=named_axis("source", sources.weights.columns),
        y=Axis("amount"),
        marks=[Bars(np.arange(sources.weights.shape[1]), sources.weights.to_numpy()[row], interval=band)],
        span="narrow",
    )


def fit(sources: Sources, row: int) -> Chart:
    """One mixture as fitted and, where the result holds it, as measured."""
    outputs, x, name = sources.outputs, positions(sources), sources.outputs.index[row]
    fitted = np.nan_to_num(outputs["baseline"].iloc[row]) + sources.weights.to_numpy()[row] @ sources.signals.to_numpy()
    curves = [(fitted, "fitted", VERMILION, "dashed")]
    caption = f"The residual has a root mean square of {outputs['residual'].iloc[row]:.3g}"
    caption += f", where the median mixture has {outputs['residual'].median():.3g}."
    if sources.measured is not None and name in sources.measured.index:
        measured = sources.measured.to_numpy()[sources.measured.index.isin([name]).argmax()]
        curves = [(measured, "measured", INK, "solid"), *curves, (measured - fitted, "residual", GREY, "solid")]
    else:
        caption += " This result does not hold its measured spectrum."
    order = np.argsort(x, kind="stable")
    shown = order[extremes(curves[0][0][order], _MOST_FITTED_POINTS)]
    return Chart(
        title=f"Fit to {name}",
        caption=caption + part(len(shown), len(x), "point", "the highest and lowest of each stretch"),
        x=point_axis(sources),
        y=Axis(sources.settings.get("unit") or "signal"),
        marks=[Line(x[shown], values[shown], name, colour, dash) for values, name, colour, dash in curves],
    )


def calibration(sources: Sources, compound: str) -> Chart | None:
    table = sources.calibration
    if table is None or (table := table[table["compound"] == compound].dropna(subset="predicted")).empty:
        return None
    known, predicted, *ends = (table[name].to_numpy(float) for name in ("known", "predicted", "low", "high"))
    inside = int(np.sum((ends[0] <= known) & (known <= ends[1])))
    line, error = np.array([known.min(), known.max()]), np.sqrt(np.mean((predicted - known) ** 2))
    return Chart(
        title=f"Calibration of {compound}",
        caption="Each standard as predicted from the others, with its 95% interval. The root mean square error is "
        f"{error:.3g}, and {inside} of {len(known)} intervals hold the known amount.",
        x=Axis("known amount"),
        y=Axis("predicted amount"),
        marks=[
            Line(line, line, "equal", GREY, "dashed"),
            Dots(known, predicted, "standards", BLUE, interval=np.array(ends), labels=tuple(map(str, table["sample"]))),
        ],
        opens="mixture",
    )


def _map(title: str, quantity: str, places: np.ndarray, values: np.ndarray, *axes: Axis) -> Chart:
    """Values on the grid of their places, as means over blocks if these are many."""
    (across, x), (down, y) = (pd.factorize(side, sort=True) for side in places.T)
    step = -(-max(len(x), len(y)) // _MOST_PIXELS)
    x, y = x[::step], y[::step]
    sums, counts = (np.bincount(down // step * len(x) + across // step, by, len(x) * len(y)) for by in (values, None))
    grid = np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0).reshape(len(y), len(x))
    signed = bool(np.nanmin(values) < -0.1 * np.nanmax(values))  # more than noise around 0
    return Chart(
        title=title,
        caption=f"Its {quantity} at each place." if step == 1 else f"Its mean {quantity} in blocks of {step} × {step}.",
        x=axes[0],
        y=axes[1],
        marks=[replace(cells(grid, quantity, signed=signed), x=x, y=y)],
        span="narrow",
    )


def _time_title(sources: Sources) -> str:
    """The file's own heading, which holds the unit."""
    if sources.settings.get("time") == "order":
        return "place in the series"
    others = sources.outputs.drop(columns="time").items()
    return next((str(name) for name, column in others if column.equals(sources.outputs["time"])), "time")


def _amount_band(sources: Sources, rows: np.ndarray | int, columns: int | slice) -> np.ndarray | None:
    low, high = sources.weights_low, sources.weights_high
    return None if low is None or high is None else np.array([end.to_numpy()[rows, columns] for end in (low, high)])


def _curve(x: np.ndarray, values: np.ndarray, interval: np.ndarray | None, name: str, place: int) -> Line:
    order = np.argsort(x, kind="stable")
    shown = order[extremes(values[order], MOST_POINTS)]
    colour, dash = styled(place)
    return Line(x[shown], values[shown], name, colour, dash if name else "solid", columns_of(interval, shown))


def _thinned(total: int, noun: str) -> str:
    return f" Of {total:,} {noun}s, the highest and lowest of each stretch are drawn." if total > MOST_POINTS else ""
