"""Figures of total effects and of the checks on them."""

import numpy as np
import pandas as pd

from unweave.report.chart import Axis, Chart, Dots, Line, around, cells, columns_of, named_axis, nonempty, part
from unweave.report.colours import BLUE, DOWN, GREY, INK, UP, VERMILION
from unweave.report.figures.common import MOST_BARS, MOST_COLUMNS, MOST_ROWS, ranked, stacked
from unweave.report.order import alike_together, evenly, largest
from unweave.result import Effects

_MOST_DOTS = 1000


def significant(effects: Effects, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    return effects.qvalue.to_numpy()[rows] <= effects.settings["fdr"]


def n_responding(effects: Effects) -> np.ndarray:
    return np.count_nonzero(significant(effects), axis=1)


def effect_title(effects: Effects) -> str:
    return effects.settings.get("unit") or "effect"


def own_changes(effects: Effects) -> pd.DataFrame:
    """The perturbations whose target is measured, with the `outcome`: as expected, the other way, or unclear."""
    measured = effects.perturbations.dropna(subset="own_effect")
    clear = measured["own_qvalue"] <= effects.settings["fdr"]
    expected = (measured["own_effect"] > 0) == (measured["direction"] == "up")
    return measured.assign(outcome=np.select([clear & expected, clear], ["as expected", "the other way"], "unclear"))


def calibration(effects: Effects) -> Chart | None:
    if effects.calibration.empty:
        return None
    shown = effects.calibration.iloc[evenly(len(effects.calibration), _MOST_DOTS)]
    expected, observed = (-np.log10(shown[name].to_numpy(float).clip(1e-300)) for name in ("expected", "observed"))
    ends = np.array([0, expected.max()])
    return Chart(
        title="Control against control",
        caption="Controls differ only by chance, so the dots should follow the line. "
        "Dots well above it mean that the p-values are too small, and that some calls are false.",
        x=Axis("expected −log₁₀ p"),
        y=Axis("observed −log₁₀ p"),
        marks=[Line(ends, ends, "chance", GREY, "dashed"), Dots(expected, observed, "controls")],
    )


def knockdown(effects: Effects) -> Chart | None:
    measured = own_changes(effects).sort_values("own_effect", kind="stable")
    if measured.empty:
        return None
    shown = measured.iloc[evenly(len(measured), _MOST_DOTS)]
    effect = shown["own_effect"].to_numpy(float)
    interval = around(effect, shown["own_se"].to_numpy(float))
    styles = ("as expected", BLUE, "circle"), ("unclear", INK, "ring"), ("the other way", VERMILION, "cross")
    dots = [
        Dots(places, effect[places], outcome, colour, shape, columns_of(interval, places))
        for outcome, colour, shape in styles
        for places in [np.flatnonzero(shown["outcome"] == outcome)]
    ]
    return Chart(
        title="Each target's own change",
        caption="The effect of each perturbation on the gene that it aims at, with its 95% interval. "
        "A knockout can work and yet leave the mRNA as it was."
        + part(len(shown), len(measured), "measured target", "at even steps"),
        x=named_axis("perturbation", shown.index, len(measured)),
        y=Axis(effect_title(effects)),
        marks=nonempty(Line(np.array([-0.5, len(shown) - 0.5]), np.zeros(2), colour=GREY, dash="dashed"), *dots),
        span="wide" if len(shown) > 35 else "half",
        opens="perturbation",
    )


def responses(effects: Effects) -> Chart | None:
    counts = n_responding(effects)
    if not counts.any():
        return None
    shown = largest(counts, MOST_COLUMNS)
    rises = np.count_nonzero(significant(effects, shown) & (effects.effect.to_numpy()[shown] > 0), axis=1)
    return Chart(
        title="Genes that respond",
        caption="The genes that each perturbation moves significantly, directly or not."
        + part(len(shown), len(counts), "perturbation", "those that move most"),
        x=named_axis("perturbation", effects.effect.index[shown], len(counts)),
        y=Axis("genes", whole=True),
        marks=stacked(("rise", rises, UP, False), ("fall", counts[shown] - rises, DOWN, True)),
        span="wide" if len(shown) > 35 else "half",
        opens="perturbation",
    )


def heatmap(effects: Effects) -> Chart | None:
    if effects.effect.empty:
        return None
    (n_perturbations, n_genes), rows = effects.effect.shape, largest(n_responding(effects), MOST_ROWS)
    values, hits = effects.effect.to_numpy()[rows], significant(effects, rows)
    sizes = np.abs(np.nan_to_num(values))
    columns = np.lexsort((-sizes.sum(axis=0), -(sizes * hits).sum(axis=0)))[:MOST_COLUMNS]
    down = alike_together(values[:, columns])
    columns = columns[alike_together(values[:, columns].T)]
    marked_rows, marked_columns = np.nonzero(hits[np.ix_(down, columns)])
    return Chart(
        title="Total effects",
        caption="Each perturbation's change from the controls. Similar ones lie together; a dot marks significance."
        + part(len(rows), n_perturbations, "perturbation", "those that move most genes")
        + part(len(columns), n_genes, "gene", "those that they move most"),
        x=named_axis("gene", effects.effect.columns[columns], n_genes),
        y=named_axis("perturbation", effects.effect.index[rows[down]], n_perturbations, reverse=True),
        marks=[
            cells(values[np.ix_(down, columns)], effect_title(effects)),
            Dots(marked_columns, marked_rows, colour=INK, shape="speck"),
        ],
        span="wide",
    )


def of_perturbation(effects: Effects, row: int) -> Chart | None:
    title = f"Effects of {effects.effect.index[row]}"
    return _clearest(effects, title, "gene", effects.effect.columns, np.s_[row, :])


def volcano(effects: Effects, row: int) -> Chart | None:
    effect, pvalue = effects.effect.to_numpy()[row], effects.pvalue.to_numpy()[row].astype(float)
    tested = largest(-pvalue, int(np.isfinite(pvalue).sum()))
    if not len(tested):
        return None
    shown = tested[np.union1d(np.arange(min(len(tested), _MOST_DOTS // 2)), evenly(len(tested), _MOST_DOTS // 2))]
    clear = effects.qvalue.to_numpy()[row, shown] <= effects.settings["fdr"]
    heights, names = -np.log10(pvalue.clip(1e-300)), np.asarray(effects.effect.columns)
    dots = [
        Dots(effect[genes], heights[genes], name, colour, labels=tuple(map(str, names[genes])))
        for genes, name, colour in ((shown[~clear], "not significant", GREY), (shown[clear], "significant", VERMILION))
    ]
    return Chart(
        title=f"All genes under {effects.effect.index[row]}",
        caption="Size against evidence."
        + part(len(shown), len(tested), "gene", "the clearest and the rest at even steps"),
        x=Axis(effect_title(effects)),
        y=Axis("−log₁₀ p", from_zero=True),
        marks=nonempty(*dots),
    )


def on_gene(effects: Effects, column: int) -> Chart | None:
    title = f"Changes in {effects.effect.columns[column]}"
    return _clearest(effects, title, "perturbation", effects.effect.index, np.s_[:, column])


def _clearest(
    effects: Effects, title: str, noun: str, names: pd.Index, line: tuple[int | slice, int | slice]
) -> Chart | None:
    effect, se, pvalue, qvalue = (
        getattr(effects, name).to_numpy()[line] for name in ("effect", "se", "pvalue", "qvalue")
    )
    clear = qvalue <= effects.settings["fdr"]
    near = np.flatnonzero(~(pvalue > np.partition(pvalue, min(MOST_BARS, len(pvalue) - 1))[:MOST_BARS].max()))
    shown = near[np.lexsort((-np.abs(effect[near]), pvalue[near]))][:MOST_BARS]
    caption = f"The clearest come first, with 95% intervals. {clear.sum():,} of {len(clear):,} are significant."
    nouns, labels, interval = (noun, effect_title(effects)), np.asarray(names)[shown], around(effect[shown], se[shown])
    return ranked(title, caption, nouns, labels, effect[shown], interval=interval, clear=clear[shown], total=len(names))
