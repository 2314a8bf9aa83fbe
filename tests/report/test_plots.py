"""What is drawn is read back from the axes, and compared with the result's own tables."""

import io
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import partial
from inspect import signature
from itertools import product
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.patches import ArrowStyle, FancyArrowPatch

from unweave import InputError, plot
from unweave.report.blocks import Gallery
from unweave.report.chart import Chart
from unweave.report.sections import sections_of


@pytest.fixture
def ax():
    return Figure(figsize=(10, 6)).subplots()


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def curves(ax):
    return {line.get_label().strip(" _"): line.get_xydata() for line in ax.lines}


def bars(ax):
    """For each kind of bar, its height at each name."""
    names = ticks(ax.xaxis)
    found = {}
    for group in ax.containers:
        heights = {names[round(bar.get_center()[0])]: bar.get_height() for bar in group if bar.get_height()}
        found.setdefault(group.get_label().strip(" _"), {}).update(heights)
    return found


def takes(draw, *arguments):
    with suppress(TypeError):
        return signature(draw).bind(*arguments)


def drawn_edges(ax):
    """Each edge's ends, and whether it ends in a bar."""
    name_at = {text.get_position(): text.get_text() for text in ax.texts}
    return {
        (*(name_at[end] for end in arrow._posA_posB), isinstance(arrow.get_arrowstyle(), ArrowStyle.BarAB))
        for arrow in ax.patches
        if isinstance(arrow, FancyArrowPatch)
    }


def test_activation_ends_in_an_arrow_and_repression_in_a_bar(results, ax):
    assert plot.network(results["network"], ax=ax) is ax
    assert drawn_edges(ax) == {
        (edge.source, edge.target, edge.weight < 0) for edge in results["network"].edges.itertuples()
    }


@pytest.mark.parametrize(("direction", "sign"), [("down", -1), ("up", 1)])
def test_a_gene_whose_knockdown_lowers_a_program_activates_it(results, ax, direction, sign):
    programs, screen = results["programs"], results["effects"]
    plot.network(replace(programs, effects=replace(screen, settings={"direction": direction})), ax=ax)
    drivers = programs.drivers.stack()
    expected = {(*ends, sign * change < 0) for ends, change in drivers[drivers != 0].items()}
    assert {edge for edge in drawn_edges(ax) if edge[1] in programs.programs.index} == expected


def test_changed_activities_lie_under_their_own_names(results, ax):
    plot.activities(results["programs"], ax=ax)
    grid = pd.DataFrame(ax.images[0].get_array().filled(0), ticks(ax.yaxis), ticks(ax.xaxis)).stack()
    changes = results["programs"].activities.set_index(["perturbation", "regulator"])["activity"]
    assert grid[grid != 0].to_dict() == changes.to_dict()


def test_a_graph_can_be_cut_to_one_genes_neighbours(results, ax):
    edges = results["network"].edges.query("source == 'G3' or target == 'G3'")
    plot.network(results["network"], around="G3", ax=ax)
    assert {text.get_text() for text in ax.texts} == {*edges["source"], *edges["target"]}


def test_each_cell_of_the_heat_map_lies_under_its_own_names(results, ax):
    plot.effects(results["network"], ax=ax)
    expected = results["effects"].effect.loc[ticks(ax.yaxis), ticks(ax.xaxis)]
    np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    assert ax.images[0].norm(0) == 0.5


@pytest.mark.parametrize(
    ("draw", "name", "field"), [("weights", "spectra", "weights"), ("drivers", "programs", "drivers")]
)
def test_a_pattern_is_blank_exactly_where_there_is_no_edge(results, ax, draw, name, field):
    getattr(plot, draw)(results[name], ax=ax)
    weights = getattr(results[name], field).loc[ticks(ax.xaxis), ticks(ax.yaxis)]
    image = ax.images[0].get_array()
    np.testing.assert_array_equal(np.ma.getmaskarray(image), weights.T == 0)
    np.testing.assert_allclose(image.filled(0), (weights / weights.abs().max()).T)


def test_spectra_are_drawn_on_their_axis(results, ax):
    signals = results["spectra"].signals
    drawn = curves(plot.signals(results["spectra"], ax=ax))
    for name, spectrum in signals.iterrows():
        np.testing.assert_array_equal(drawn[name], np.column_stack([signals.columns, spectrum]))
    assert len({line.get_linestyle() for line in ax.lines}) == len(signals)


def test_one_contrast_is_a_bar_for_each_source_with_its_interval(results, ax):
    contrast = results["contrast"]
    drawn, clear = bars(plot.signals(contrast, ax=ax)), contrast.signal_qvalue["sample0"] <= 0.05
    assert drawn[""] == contrast.signals["sample0"][clear].to_dict()
    assert drawn["not significant"] == contrast.signals["sample0"][~clear].to_dict()
    lengths = [np.ptp(segment[:, 1]) for whiskers in ax.collections for segment in whiskers.get_segments()]
    assert sorted(lengths) == pytest.approx(sorted(2 * 1.96 * contrast.signal_se["sample0"]))


def test_bars_hold_the_counts_and_weights_of_the_tables(results):
    edges, prior, screen = results["network"].edges, results["prior"], results["effects"]
    assert bars(plot.regulators(results["network"]))["repressed"] == Counter(edges["source"][edges["weight"] < 0])
    assert bars(plot.prior(prior)) == {
        key: Counter(rows["source"]) for key, rows in prior.prior_edges.groupby("status")
    }
    assert bars(plot.weights(prior, "S1"))[""] == prior.weights["S1"].loc[lambda weights: weights != 0].to_dict()
    assert bars(plot.determined(prior))["determined"] == (100 * prior.sources["variance_share"]).to_dict()
    falls = ((screen.qvalue <= 0.05) & (screen.effect < 0)).sum(axis=1)
    assert bars(plot.responses(screen))["fall"] == falls.to_dict()
    pyplot.close("all")


def test_checks_are_drawn_from_their_tables(results):
    screen, spectra, correlation = results["effects"], results["spectra"], results["correlation"]
    np.testing.assert_allclose(curves(plot.calibration(screen))["controls"], -np.log10(screen.calibration))
    np.testing.assert_array_equal(
        curves(plot.knockdown(screen))["as expected"][:, 1], screen.perturbations["own_effect"]
    )
    np.testing.assert_array_equal(curves(plot.evidence(spectra))["kept"][:, 1], spectra.evidence["strength"][:3])
    assert curves(plot.residuals(spectra))["outlier"].tolist() == [[2, spectra.outputs["residual"].iloc[2]]]
    np.testing.assert_array_equal(curves(plot.residuals(spectra, by="point"))[""][:, 0], spectra.points.index)
    ranking = curves(plot.ranking(results["network"]))
    np.testing.assert_array_equal(ranking["called"][:, 1], results["network"].edges["probability"])
    fit = curves(plot.histogram(correlation))
    np.testing.assert_array_equal(fit["fitted"], correlation.histogram["fitted"].reset_index())
    assert fit["threshold"][:, 0].tolist() == [0.6, 0.6]
    pyplot.close("all")


def test_amounts_lie_at_their_times_and_places(results):
    reaction, runs, image = results["reaction"], results["runs"], results["image"]
    drawn = plot.amounts(reaction, "S1")
    np.testing.assert_array_equal(curves(drawn)[""], np.c_[reaction.outputs["time"], reaction.weights["S1"]])
    assert drawn.collections[0].get_paths()[0].vertices[:, 1].max() == reaction.weights_high["S1"].max()
    np.testing.assert_array_equal(curves(plot.amounts(runs, run="second"))["S2"], np.c_[0:15, runs.weights["S2"][15:]])
    shuffled = replace(image, weights=image.weights[::-1], outputs=image.outputs[::-1])
    np.testing.assert_array_equal(plot.image(shuffled, "S0").collections[0].get_array().ravel(), image.weights["S0"])
    pyplot.close("all")


def test_an_unfolded_fluorescence_map_is_folded_again(results, ax):
    names = [f"ex{excitation}_em{emission}.5" for excitation in range(240, 244) for emission in range(300, 305)]
    sources = replace(results["spectra"], signals=results["spectra"].signals.set_axis(names, axis=1))
    grid = plot.signals(sources, "S1", ax=ax).collections[0].get_array()
    np.testing.assert_array_equal(grid, sources.signals.loc["S1"].to_numpy().reshape(4, 5))
    assert (ax.get_xlim(), ax.get_ylim()) == ((300, 305), (239.5, 243.5))


def test_a_volcano_marks_the_significant_genes(results, ax):
    effect, pvalue, qvalue = (getattr(results["effects"], name).loc["G2"] for name in ("effect", "pvalue", "qvalue"))
    drawn = curves(plot.volcano(results["effects"], "G2", ax=ax))
    assert len(drawn["not significant"]) == (qvalue > 0.05).sum()
    np.testing.assert_allclose(
        drawn["significant"], np.c_[effect, -np.log10(pvalue)][pvalue.argsort()][: (qvalue <= 0.05).sum()], rtol=1e-5
    )


def test_a_mixtures_fit_and_the_calibration_come_from_their_tables(results):
    sources = results["calibrated"]
    drawn = {name: curve[:, 1] for name, curve in curves(plot.fit(sources, "row4")).items()}
    np.testing.assert_allclose(drawn["fitted"], sources.weights.loc["row4"] @ sources.signals)
    np.testing.assert_allclose(drawn["fitted"] + drawn["residual"], sources.measured.loc["row4"])
    np.testing.assert_array_equal(
        curves(plot.calibration(sources))["standards"], sources.calibration[["known", "predicted"]]
    )
    pyplot.close("all")


def test_conditions_and_pairs_lie_under_their_own_names(results):
    screen, network, compared = results["designed"], results["conditions"], results["compared"]

    def grid(ax):
        return pd.DataFrame(ax.images[0].get_array().filled(np.nan), ticks(ax.yaxis), ticks(ax.xaxis))

    drawn = grid(plot.conditions(screen))
    assert drawn.loc["G2 in G48h"].to_dict() == screen.by["G48h"].effect.loc["G2"].to_dict()
    edges = network.by["G48h"].edges
    weights = dict(zip(edges["source"] + " → " + edges["target"], edges["weight"], strict=True))
    assert grid(plot.conditions(network)).loc["G48h"].dropna().to_dict() == weights
    pair = screen.interactions.query("kind == 'suppression'").iloc[0]
    together = screen.effect.loc[pair["perturbation"], pair["gene"]]
    assert curves(plot.interactions(screen))["suppression"].tolist() == [[together - pair["interaction"], together]]
    assert bars(plot.composition(screen))[""] == pytest.approx({"G0: B": 30, "G1: B": 30})

    ax, tests = plot.differences(compared), compared.differences
    assert grid(ax).loc["level2 against level0"].to_dict() == dict(
        tests.query("level == 'level2'")[["source", "difference"]].to_numpy()
    )
    assert {ticks(ax.yaxis)[int(row)] for row in ax.lines[0].get_ydata()} == {"level1 against level0"}
    means = compared.signals.loc["S1"].groupby(compared.points["group"]).mean()
    np.testing.assert_allclose(curves(plot.conditions(compared, "S1"))[""][:, 1], means, rtol=1e-5)
    pyplot.close("all")


def test_every_figure_of_a_report_can_be_drawn_from_python(results, monkeypatch):
    drawn = set()
    monkeypatch.setattr("unweave.plot.draw_chart", lambda chart, _: drawn.add(chart.title))
    names = ["G0", "S0", "P0", "row0", "sample0", "level1 against level0"]
    for kind, result in results.items():
        if kind.startswith("markup"):
            continue
        drawn.clear()
        calls = [(getattr(plot, name), given) for name in {*plot.__all__} - {"network"} for given in [(), *zip(names)]]
        calls += [(partial(plot.residuals, by="point"), ()), (partial(plot.amounts, run="first"), ())]
        for (draw, given), part in product(calls, [result, getattr(result, "effects", None)]):
            with suppress(InputError):
                if takes(draw, part, *given):
                    draw(part, *given)
        blocks = [block for section in sections_of(result) for block in section.blocks]
        blocks += [
            inner
            for block in blocks
            if isinstance(block, Gallery)
            for name, item in zip(block.names, block.items, strict=True)
            if name in names
            for inner in item
        ]
        shown = {block.title for block in blocks if isinstance(block, Chart)}
        assert shown - drawn <= {"Map of S1", "Map of S2", "Amounts in second"}, kind


def test_a_saved_svg_is_valid_whatever_the_names(results, ax):
    sources = results["markup spectra"]
    plot.signals(replace(sources, signals=sources.signals.rename("{}\x0b".format)), ax=ax)
    ax.figure.savefig(file := io.BytesIO(), format="svg")
    assert ElementTree.fromstring(file.getvalue()).tag.endswith("svg")


@pytest.mark.parametrize(
    ("draw", "name"), [("network", "markup programs"), ("signals", "markup spectra"), ("knockdown", "markup network")]
)
def test_dollar_signs_are_not_read_as_formulas(results, ax, draw, name):
    getattr(plot, draw)(results[name], ax=ax).figure.draw_without_rendering()  # a broken formula would raise
    texts = [text.get_text() for text in ax.findobj(pyplot.Text) if "<img" in text.get_text()]
    assert texts
    assert all(text.count("$") == text.count(r"\$") for text in texts)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda results: plot.network(results["no edge"]), "has no edge"),
        (lambda results: plot.network(results["network"], around="TP53"), "No edge touches 'TP53'"),
        (lambda results: plot.network(results["network"], max_genes=10_000), "from 2 to 500"),
        (lambda results: plot.signals(results["no source"]), "has no source"),
        (lambda results: plot.signals(results["spectra"], "water"), "Choose from 'S0'"),
        (lambda results: plot.signals(results["network"]), "drawn from Sources"),
        (lambda results: plot.effects(results["correlation"]), "no total effects"),
        (lambda results: plot.image(results["spectra"], "S0"), "no grid of coordinates"),
        (lambda results: plot.image(results["image"]), "Say which one to draw: 'S0'"),
        (lambda results: plot.amounts(results["runs"], run="third"), "Choose from 'first', 'second'"),
        (lambda results: plot.fit(results["expression"], "row0"), "no source in spectra"),
        (lambda results: plot.conditions(results["network"]), "no conditions"),
        (lambda results: plot.differences(results["compared"], "level1"), "'level1 against level0'"),
        (lambda results: plot.residuals(results["spectra"], by="gene"), "'output', 'point'"),
    ],
)
def test_what_cannot_be_drawn_is_explained(results, draw, message):
    with pytest.raises(InputError, match=message):
        draw(results)
