"""The sections of reports on sources: spectra or expression."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unweave.report.blocks import Block, Gallery, Section, Table, gallery, section, table
from unweave.report.chart import part
from unweave.report.figures import activities, factors, spectra
from unweave.report.figures import sources as figures
from unweave.report.order import coarse_to_fine, in_turns, largest
from unweave.result import Sources

_MOST_PANELS, _MOST_SOURCES = 12, 250
_MOST_SAMPLES, _EXAMPLES = 1500, 50  # of more samples, such as single cells, only examples are shown
_MOST_ACTIVITIES = 40_000
_MOST_EDGES, _MOST_MIXTURES = 30_000, 10_000
_GLOSSARY = {
    "signal_width": "Widths: how far the feasible bands reach, beside the size of the signal or of the weights.",
    "evidence": "Evidence: as a multiple of the least that counts.",
    "compliant": "Compliant: its zeros pin the source down, up to scale.",
    "non_versatile": "Non-versatile: its zeros would not fit just any data.",
    "stability": "Stability: how firmly the data hold it, from 0 to 1.",
}


def source_sections(sources: Sources) -> list[Section]:
    order, grouping = factors.leading(sources), activities.levels(sources)

    def one(place: int) -> list[Block | None]:
        signal = figures.signal(sources, place) if sources.signals.shape[1] > 1 else None
        return [activities.by_level(sources, place, grouping), signal, figures.members(sources, place)]

    shown = order[np.argsort(~sources.sources["determined"].to_numpy(bool)[order], kind="stable")][:_MOST_SOURCES]
    by_source = gallery("source", sources.sources.index, shown, one, "the determined and the leading ones")
    first = _spectra(sources) if figures.is_spectra(sources) else _expression(sources)
    return [
        *first,
        section("By source", by_source),
        section("Evidence", factors.evidence(sources), factors.shares(sources), _summary(sources.sources.iloc[order])),
        section("Residuals", figures.output_residuals(sources), figures.point_residuals(sources)),
        section("Edges", *_edges(sources)),
    ]


def _spectra(sources: Sources) -> list[Section]:
    n_sources, outputs = len(sources.sources), sources.outputs
    signals, amounts = [figures.signals(sources)], [figures.mixing(sources)]
    panels = np.sort(factors.leading(sources)[:_MOST_PANELS])
    if spectra.is_fluorescence(sources):
        signals = [spectra.fluorescence(sources, place) for place in panels]
    if spectra.is_image(sources):
        amounts = [spectra.image(sources, place) for place in panels]
    elif n_sources and 0 < len(runs := spectra.runs(sources)) <= _MOST_PANELS:
        amounts = [spectra.amounts(sources, run=run) for run in runs]
    compounds = [] if sources.calibration is None else sources.calibration["compound"].unique()[:_MOST_PANELS]
    rates = "First order, per unit of time. An alternative is a second set of rates that fits alike."
    standards = table("Standards", "Each is predicted from the others.", sources.calibration, "calibration.tsv")
    first = [
        section("Sources", *signals, *amounts),
        section("Rates", table("Rate constants", rates, sources.rates, "rates.tsv")),
        section("Calibration", *(spectra.calibration(sources, name) for name in compounds), standards),
    ]
    places = np.arange(len(outputs))
    places = places if sources.measured is None else places[outputs.index.isin(sources.measured.index)]
    worst = places[largest(outputs["residual"].to_numpy(float)[places], _MOST_PANELS)]
    spaced = places[coarse_to_fine(len(places))]
    fits = gallery(
        "mixture",
        outputs.index,
        np.r_[worst, spaced[~np.isin(spaced, worst)]] if n_sources else places[:0],
        lambda row: [spectra.fit(sources, row), spectra.composition(sources, row)],
        "the worst fitted and the rest at even steps",
        in_order=True,
    )
    return [*first, section("By mixture", fits, _mixtures(sources))]


def _mixtures(sources: Sources) -> Table | None:
    amounts = sources.weights.iloc[:_MOST_MIXTURES].rename(columns="amount of {}".format)
    about = sources.outputs.iloc[:_MOST_MIXTURES].drop(columns=["baseline", "noise"], errors="ignore")
    rows = pd.DataFrame({name: column.to_numpy() for name, column in (*amounts.items(), *about.items())}, amounts.index)
    caption = "The amount of each source, and how well each mixture is fitted."
    return table("Mixtures", caption, rows.rename_axis("mixture"), "result.h5ad", total=len(sources.weights))


def _expression(sources: Sources) -> list[Section]:
    compared, fdr = activities.compared(sources), activities.fdr(sources)
    names = pd.Index([] if compared is None else compared["comparison"].unique())

    def one(place: int) -> list[Block | None]:
        return [activities.differences(compared, fdr, names[place])]

    by_sample = section("By sample", _samples(sources))
    if sources.signals.shape[1] == 1:
        return [by_sample, section("Sources", figures.mixing(sources))]
    return [
        section(
            "Differences",
            activities.differences(compared, fdr),
            gallery("comparison", names, np.arange(len(names)), one, "the clearest") if len(names) > 1 else None,
            table("Tests of differences", "The clearest come first.", compared, "differences.tsv"),
        ),
        section("Sources", figures.signals(sources), figures.mixing(sources)),
        by_sample,
    ]


def _samples(sources: Sources) -> Gallery | None:
    """Each sample's sources, clearest first, as bars and as a table."""
    (n_sources, n_samples), samples, named = sources.signals.shape, sources.signals.columns, factors.is_named(sources)
    if not n_sources:
        return None
    places = np.arange(n_samples) if n_samples <= _MOST_SAMPLES else np.linspace(0, n_samples - 1, _EXAMPLES, dtype=int)
    found = gallery(
        "sample", samples, places, lambda column: [activities.in_sample(sources, column, named)], "at even steps"
    )
    if found is None:
        return None
    places = places[: len(found.names)]
    rows = activities.clearest(sources, places, named)[: _MOST_ACTIVITIES // min(n_samples, _MOST_SAMPLES)].T
    n_listed, columns, rows = rows.shape[1], np.repeat(places, rows.shape[1]), rows.ravel()
    listed = pd.DataFrame({"sample": np.repeat(found.names, n_listed), "source": sources.signals.index[rows]})
    values = {activities.quantity(sources): sources.signals, "se": sources.signal_se, "qvalue": sources.signal_qvalue}
    listed = listed.assign(
        **{name: frame.to_numpy()[rows, columns] for name, frame in values.items() if frame is not None}
    )
    listed["determined"] = sources.sources["determined"].to_numpy(bool)[rows]
    caption = "In the order of the bars." + " Unnamed sources come last." * bool(named.any() and not named.all())
    caption += part(n_listed, n_sources, "source", "from the top")
    return replace(found, table=Table("Sources in this sample", caption, listed))


def _summary(rows: pd.DataFrame) -> Table | None:
    if "signal_width" in rows:  # the bands alone decide what is determined
        rows = rows.drop(columns=["compliant", "non_versatile", "stability"], errors="ignore")
    about = " ".join(text for name, text in _GLOSSARY.items() if name in rows and rows[name].notna().any())
    return table("Sources", about, rows.rename_axis("source"), "sources.tsv")


def _edges(sources: Sources) -> list[Block | None]:
    edges, given = sources.edges, sources.prior_edges
    edges = edges.iloc[in_turns(edges["source"])] if len(edges) > _MOST_EDGES else edges
    title, caption = f"From sources to {figures.output_noun(sources)}s", "Each source's strongest edges come first."
    dropped = None if given is None else given.loc[given["status"] == "dropped"].drop(columns=["weight", "status"])
    return [
        table(title, caption, edges, "edges.tsv", most=_MOST_EDGES),
        activities.prior(sources),
        table("Dropped from the prior", "Edges that these data do not support.", dropped, "prior_edges.tsv"),
    ]
