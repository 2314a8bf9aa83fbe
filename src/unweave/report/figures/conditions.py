"""Figures of richer designs: conditions side by side, pairs of perturbations, and shifts in composition."""

import numpy as np
import pandas as pd

from unweave.report.chart import Axis, Chart, Dots, Line, cells, named_axis, nonempty, part
from unweave.report.colours import BLUE, GREEN, GREY, INK, VERMILION
from unweave.report.figures.common import MOST_COLUMNS, MOST_ROWS, ranked
from unweave.report.figures.effects import effect_title, n_responding
from unweave.report.order import alike_together, largest
from unweave.result import Effects, Network

_MOST_DOTS = 2000
_KINDS = ("synergy", VERMILION, "circle"), ("suppression", BLUE, "cross"), ("redundancy", GREEN, "ring")


def within_fdr(tests: pd.DataFrame | None, result: Effects | Network) -> pd.DataFrame | None:
    return None if tests is None else tests[tests["qvalue"] <= result.settings["fdr"]]


def effects_by_level(effects: Effects) -> Chart | None:
    """A row for each perturbation in each level. What differs between the levels is chosen first."""
    if not effects.by or effects.effect.empty:
        return None
    differing = within_fdr(effects.differences, effects)
    differing = pd.DataFrame(columns=["perturbation", "gene"]) if differing is None else differing
    busiest = effects.effect.index[largest(n_responding(effects), MOST_ROWS)]
    perturbations = pd.unique(np.r_[differing["perturbation"], busiest])[: max(1, MOST_ROWS // len(effects.by))]
    pvalues = effects.pvalue.reindex(perturbations).min().sort_values(kind="stable")
    differing = differing[differing["perturbation"].isin(perturbations)]
    genes = pd.unique(np.r_[differing["gene"], pvalues.index])[:MOST_COLUMNS]
    values, qvalues = (
        np.stack(
            [getattr(level, name).reindex(perturbations).reindex(columns=genes) for level in effects.by.values()], 1
        ).reshape(-1, len(genes))
        for name in ("effect", "qvalue")
    )
    across = alike_together(values.T)
    rows, columns = np.nonzero(qvalues[:, across] <= effects.settings["fdr"])
    return Chart(
        title="Effects in each condition",
        caption="Each against its own controls; a dot marks significance there."
        + part(len(perturbations), len(effects.effect), "perturbation", "first those that differ")
        + part(len(genes), effects.effect.shape[1], "gene", "first those that differ"),
        x=named_axis("gene", genes[across], effects.effect.shape[1]),
        y=named_axis("", (f"{name} in {level}" for name in perturbations for level in effects.by), reverse=True),
        marks=[cells(values[:, across], effect_title(effects)), Dots(columns, rows, colour=INK, shape="speck")],
        span="wide",
    )


def edges_by_level(network: Network) -> Chart | None:
    """The weights of edges in each level, first those that differ."""
    if not network.by:
        return None
    ends = ["source", "target"]
    lists = [within_fdr(network.differences, network), *(level.edges for level in network.by.values())]
    pairs = pd.concat([rows[ends].astype(str).reset_index(drop=True) for rows in lists if rows is not None])
    pairs = pairs.drop_duplicates()
    shown = pairs.iloc[:MOST_COLUMNS]
    if shown.empty:
        return None
    weights = np.array(
        [shown.merge(level.edges[[*ends, "weight"]], "left", ends)["weight"] for level in network.by.values()]
    )
    return Chart(
        title="Edges in each condition",
        caption="A blank is no called edge there, which alone does not show a difference."
        + part(len(shown), len(pairs), "edge", "first those that differ"),
        x=named_axis("edge", shown["source"] + " → " + shown["target"], len(pairs)),
        y=named_axis("condition", network.by, reverse=True),
        marks=[cells(weights, "weight")],
        span="wide",
    )


def interactions(effects: Effects) -> Chart | None:
    """The pair's effect against the sum of its singles', or only the interactions where pairs have no row."""
    found = within_fdr(effects.interactions, effects)
    if found is None or found.empty:
        return None
    shown = found.iloc[:_MOST_DOTS]
    labels = (shown["perturbation"].astype(str) + ": " + shown["gene"].astype(str)).to_numpy()
    interaction = shown["interaction"].to_numpy(float)
    rows = effects.effect.index.get_indexer(pd.Index(shown["perturbation"]))
    columns = effects.effect.columns.get_indexer(pd.Index(shown["gene"]))
    if (rows < 0).any():
        caption, nouns = "A pair's effect less the sum of its singles'.", ("interaction", effect_title(effects))
        return ranked("Interactions", caption, nouns, labels, interaction, total=len(found))
    together = effects.effect.to_numpy()[rows, columns]
    summed = together - interaction
    ends = np.array([summed.min(initial=0), summed.max(initial=0)])
    dots = [
        Dots(summed[chosen], together[chosen], kind, colour, shape, labels=tuple(labels[chosen]))
        for kind, colour, shape in _KINDS
        for chosen in [shown["kind"].to_numpy() == kind]
    ]
    return Chart(
        title="Interactions",
        caption="Each dot is a gene on which a pair does not act as the sum of its singles."
        + part(len(shown), len(found), "interaction", "the clearest"),
        x=Axis("sum of the singles' effects"),
        y=Axis("effect of the pair"),
        marks=nonempty(Line(ends, ends, "additive", GREY, "dashed"), *dots),
    )


def composition(effects: Effects) -> Chart | None:
    """Numeric columns are left to the table, since their means have other units."""
    if (found := within_fdr(effects.composition, effects)) is None:
        return None
    found = found[found["level"] != ""]
    return ranked(
        "Shifts in composition",
        "A kind of sample's share under a perturbation, less its share among the controls. The clearest come first.",
        ("shift", "percentage points"),
        found["perturbation"].astype(str) + ": " + found["level"].astype(str),
        100 * (found["share"] - found["control_share"]).to_numpy(float),
    )
