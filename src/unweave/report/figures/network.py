"""Figures of a network's ranking and cut."""

import numpy as np

from unweave.report.chart import Axis, Chart, Dots, Line, Mark, named_axis, nonempty, part
from unweave.report.colours import BLUE, DOWN, GREY, INK, UP, VERMILION
from unweave.report.figures.common import MOST_BARS, stacked
from unweave.report.order import evenly
from unweave.result import Network

_MOST_POINTS = 500


def regulators(network: Network) -> Chart | None:
    if network.edges.empty:
        return None
    signs = (network.edges["weight"] > 0).groupby(network.edges["source"], observed=True).agg(["size", "sum"])
    shown = signs.nlargest(MOST_BARS, "size")
    activated, repressed = shown["sum"].to_numpy(), (shown["size"] - shown["sum"]).to_numpy()
    return Chart(
        title="Direct targets of each regulator",
        caption="Called edges, by sign." + part(len(shown), len(signs), "regulator", "those with most targets"),
        x=named_axis("regulator", shown.index, len(signs)),
        y=Axis("targets", whole=True),
        marks=stacked(("activated", activated, UP, False), ("repressed", repressed, DOWN, True)),
    )


def ranking(network: Network) -> Chart | None:
    called = len(network.edges)
    probability = network.candidates["probability"].to_numpy(float)[: max(3 * called, 50)]
    if not np.isfinite(probability).any():
        return None
    places = evenly(len(probability), _MOST_POINTS)
    inside, beyond = places[places < called], places[places >= called]
    return Chart(
        title="Where the ranking is cut",
        caption="A steep drop means that the data tell edges clearly from the rest. "
        "A long slope means that more samples would find more edges.",
        x=Axis("rank of the pair", whole=True),
        y=Axis("probability of a direct edge", from_zero=True),
        marks=nonempty(
            Dots(inside + 1, probability[inside], "called"),
            Dots(beyond + 1, probability[beyond], "not called", GREY, "ring"),
        ),
    )


def histogram(network: Network) -> Chart | None:
    if network.histogram is None or network.histogram.empty:
        return None
    table = network.histogram.reset_index()
    correlation = table["correlation"].to_numpy(float)
    marks: list[Mark] = [Dots(correlation, table["observed"].to_numpy(float), "observed", GREY)]
    styles = ("random", BLUE, "dashed"), ("correlated", VERMILION, "dotted"), ("fitted", INK, "solid")
    for name, colour, dash in styles:
        marks.append(Line(correlation, table[name].to_numpy(float), name, colour, dash))
    if (threshold := network.settings.get("threshold")) is not None:
        heights = np.array([0, table["observed"].max()])
        marks.append(Line(np.full(2, threshold), heights, "threshold", GREY, "dashdot"))
    return Chart(
        title="Fit to the histogram of correlations",
        caption="The correlations are taken as a mixture of random pairs and truly correlated ones. "
        "The solid line should follow the dots. The two parts are drawn with equal area, and unless a threshold "
        "is set, it lies where they cross.",
        x=Axis("correlation"),
        y=Axis("density"),
        marks=marks,
    )
