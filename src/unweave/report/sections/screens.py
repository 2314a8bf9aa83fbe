"""The sections of reports on screens: effects, networks and programs."""

import numpy as np
import pandas as pd

from unweave.report.blocks import MOST_ROWS, Block, Section, Table, gallery, section, table
from unweave.report.explorer import MOST_EDGES, network_explorer, program_explorer
from unweave.report.figures import conditions, factors
from unweave.report.figures import effects as effect_figures
from unweave.report.figures import network as network_figures
from unweave.report.figures import programs as program_figures
from unweave.report.figures.conditions import within_fdr
from unweave.report.order import largest
from unweave.result import Effects, Network, Programs

_ARCHIVE = "result.h5ad"
_CLEAREST_FIRST = "The clearest come first."
_DIFFERENCE = "The significant ones, clearest first: the value in the highest condition less that in the lowest."
_MOST_LEVELS, _MOST_VOLCANOES = 12, 90


def effect_sections(effects: Effects) -> list[Section]:
    counts = effect_figures.n_responding(effects)

    def one(row: int) -> list[Block | None]:
        volcano = effect_figures.volcano(effects, row) if len(counts) <= _MOST_VOLCANOES else None
        return [volcano, effect_figures.of_perturbation(effects, row)]

    order, overview = largest(counts, len(counts)), [effect_figures.heatmap(effects), effect_figures.responses(effects)]
    one_by_one = gallery("perturbation", effects.effect.index, order, one, "those that move most genes")
    perturbations = effects.perturbations.rename_axis("perturbation").assign(responding_genes=counts)
    about = "The samples behind each perturbation, and its effect on its own target."
    differences = table("Effects that differ", _DIFFERENCE, within_fdr(effects.differences, effects), "differences.tsv")
    return [
        section("Effects", *(one(0) if len(counts) == 1 else overview), _significant(effects)),
        section("By perturbation", one_by_one if len(counts) > 1 else None),
        section("Conditions", conditions.effects_by_level(effects), differences, _significant_by_level(effects)),
        *_screen(effects, table("Perturbations", about, perturbations, _ARCHIVE), saved=True),
    ]


def network_sections(network: Network) -> list[Section]:
    levels = list(network.by.values())[:_MOST_LEVELS]
    one_by_one = gallery(
        "condition",
        pd.Index(list(network.by)),
        np.arange(len(levels)),
        lambda place: [network_explorer(levels[place], MOST_EDGES // _MOST_LEVELS, saved=False)],
        "the first",
    )
    differences = table("Edges that differ", _DIFFERENCE, within_fdr(network.differences, network), "differences.tsv")
    cut = network_figures.regulators(network), network_figures.ranking(network), network_figures.histogram(network)
    sections = [
        section("Network", network_explorer(network)),
        section("Conditions", conditions.edges_by_level(network), differences, one_by_one),
        section("Ranking", *cut),
    ]
    if (effects := network.effects) is not None:
        sections.append(section("Effects", effect_figures.heatmap(effects), conditions.effects_by_level(effects)))
        sections += _screen(effects)
    return sections


def program_sections(programs: Programs) -> list[Section]:
    order = factors.by_size(programs.programs)
    one_by_one = gallery(
        "program",
        programs.programs.index,
        order,
        lambda place: [program_figures.drivers(programs, place), factors.members(programs.weights, place, "gene")],
        "the largest",
    )
    changes = table("Changed activities", _CLEAREST_FIRST, programs.activities, "activities.tsv")
    about = "Stability: how firmly the data hold it, from 0 to 1. Mediator: a perturbed gene that it runs through."
    summary = table("Programs", about, programs.programs.iloc[order].rename_axis("program"), "programs.tsv")
    return [
        section("Programs", program_figures.driver_pattern(programs), program_figures.gene_pattern(programs)),
        section("By program", one_by_one),
        section("Network", program_explorer(programs)),
        section("Regulators", program_figures.activities(programs), changes),
        section("Evidence", factors.evidence(programs), factors.shares(programs), summary),
        section("Effects", effect_figures.heatmap(programs.effects)),
        *_screen(programs.effects),
    ]


def _screen(effects: Effects, *more_checks: Block | None, saved: bool = False) -> list[Section]:
    """What every report on a screen ends with. Only a result of effects has `saved` these tables as text."""

    def listed(title: str, caption: str, name: str) -> Table | None:
        rows = getattr(effects, name)
        rows = within_fdr(rows, effects) if rows is not None and "qvalue" in rows else rows
        return table(title, caption, rows, f"{name}.tsv" if saved else _ARCHIVE)

    pairs = "The significant ones, clearest first: a pair's effect less the sum of its singles'."
    shifts = "The significant ones, clearest first. For a numeric column, the shares are means."
    odd = listed("Samples to look at", "They look swapped or failed, and were kept.", "outliers")
    return [
        section("Pairs", conditions.interactions(effects), listed("Interactions", pairs, "interactions")),
        section("Composition", conditions.composition(effects), listed("Shifts", shifts, "composition")),
        section("Checks", effect_figures.calibration(effects), effect_figures.knockdown(effects), odd, *more_checks),
        section(
            "Design",
            listed("How the annotations were read", "What became of each column, and why.", "design"),
            listed("How the labels were read", "Labels with one perturbation were pooled.", "labels"),
        ),
    ]


def _significant(effects: Effects) -> Table | None:
    rows, total = _clearest(effects, MOST_ROWS)
    return table("Significant effects", _CLEAREST_FIRST, rows, "effects.tsv", total=total)


def _significant_by_level(effects: Effects) -> Table | None:
    if not effects.by:
        return None
    found = {name: _clearest(level, MOST_ROWS // len(effects.by)) for name, level in effects.by.items()}
    rows = pd.concat({name: rows for name, (rows, _) in found.items()}, names=["level"]).droplevel(1)
    total, about = sum(total for _, total in found.values()), "The clearest of each come first."
    return table("Significant effects in each condition", about, rows, "effects_by_level.tsv", total=total)


def _clearest(effects: Effects, most: int) -> tuple[pd.DataFrame, int]:
    """The clearest significant effects, and the number of all."""
    places = np.flatnonzero(effect_figures.significant(effects))
    rows, columns = np.divmod(places, max(1, effects.effect.shape[1]))
    pvalues = effects.pvalue.to_numpy()[rows, columns]
    best = np.argpartition(pvalues, most)[:most] if len(places) > most else np.arange(len(places))
    rows, columns = rows[best], columns[best]
    found = pd.DataFrame({"perturbation": effects.effect.index[rows], "gene": effects.effect.columns[columns]})
    for name in ("effect", "se", "qvalue"):
        found[name] = getattr(effects, name).to_numpy()[rows, columns]
    return found.iloc[np.lexsort((-(found["effect"] / found["se"]).abs(), pvalues[best]))], len(places)
