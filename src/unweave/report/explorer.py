"""Networks and programs as a graph to explore, with the measurements behind each edge."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unweave.report.blocks import Explorer, Table, table
from unweave.report.chart import part
from unweave.report.figures.effects import effect_title
from unweave.report.graph import HUB_TARGETS, MOST_GENES, hubs, overview
from unweave.report.layout import BENDS
from unweave.report.order import in_turns
from unweave.result import Effects, Network, Programs

MOST_EDGES = 50_000
_EDGES_PER_EFFECT, _EDGES_PER_CANDIDATE = 5, 25  # the other tables get these shares of the room
_LEAST_PROBABILITY = 0.05
_MEASUREMENTS = ["change", "change_se"]
_PICKING = "Thicker edges are stronger. Pick an edge for its evidence, or a box for its neighbours."


def network_explorer(network: Network, most: int = MOST_EDGES, *, saved: bool = True) -> Explorer | None:
    """With at most `most` edges. The network of one level is not `saved` as text."""
    file = "{}.tsv" if saved else "result.h5ad"
    edges, effects = _edges(network, most, file), _other_effects(network, most // _EDGES_PER_EFFECT, file)
    if edges.rows.empty and not effects:
        return None
    programs = [name for name in network.indirect["program"].unique() if name]
    guide = f"Dark boxes have {HUB_TARGETS} called targets or more. {_PICKING}"
    explorer = replace(_explorer(edges, len(network.edges), [], guide), effects=effects, programs=programs)
    if network.effects is None:
        return explorer
    rows = _row_of_source(network.effects)
    edges, *effects = (_with_measurements(pairs, network.effects, rows) for pairs in (edges, *effects))
    own = network.effects.perturbations.iloc[rows.to_numpy()][["n_samples", "own_effect", "own_se"]]
    own, unit = own.assign(source=rows.index), effect_title(network.effects)
    return replace(explorer, edges=edges, effects=effects, perturbations=own, unit=unit)


def program_edges(programs: Programs) -> tuple[pd.DataFrame, list[str]]:
    """Both layers, strongest first, and the programs' nodes. A program named after a gene gets a node of its own."""
    taken = {*map(str, programs.weights.index), *map(str, programs.drivers.index)}
    nodes = [f"{name} program" if str(name) in taken else str(name) for name in programs.weights.columns]
    weights, drivers = (layer.set_axis(nodes, axis=1) for layer in (programs.weights, programs.drivers))
    edges = replace(programs, weights=weights, drivers=drivers).edges().astype({"source": str, "target": str})
    groups = ("into " + edges["target"]).where(edges["target"].isin(nodes), "from " + edges["source"])
    return edges.iloc[in_turns(groups)].reset_index(drop=True), nodes


def program_explorer(programs: Programs) -> Explorer | None:
    if not programs.weights.to_numpy().any():
        return None
    edges, nodes = program_edges(programs)
    caption = "A positive weight means activation: a gene whose knockdown lowers a program activates it."
    caption += part(min(len(edges), MOST_EDGES), len(edges), "edge", "the strongest; edges.tsv has them all")
    listed = Table("Edges", caption, edges.iloc[:MOST_EDGES].assign(called=True), ["called"])
    return _explorer(listed, len(edges), nodes, f"Yellow boxes are programs, and dark ones their drivers. {_PICKING}")


def _edges(network: Network, most: int, file: str) -> Table:
    """The called edges, then the nearest candidates."""
    n_called, n_near = len(network.edges), most // _EDGES_PER_CANDIDATE
    near = network.candidates.iloc[n_called : n_called + n_near]
    near = near[near["probability"] >= _LEAST_PROBABILITY]
    parts = [rows for rows in (network.edges, near) if len(rows)]
    edges = pd.concat(parts or [near], ignore_index=True).iloc[:most]
    edges = edges.assign(called=np.arange(len(edges)) < n_called)
    caption = "Pick a row to see its evidence. A positive weight means activation. "
    caption += "The total effect is the change that was seen, so a knockdown mostly gives it the opposite sign."
    caption += f" The slider reaches {len(edges) - n_called:,} candidates beyond the cut." * (len(edges) > n_called)
    caption += part(min(n_called, most), n_called, "called edge", f"the best; {file.format('edges')} has them all")
    empty = [str(name) for name, column in edges.items() if (column.isna() | column.isin([""])).all()]
    return Table("Direct edges", caption, edges, empty + ["called"] * bool(edges["called"].all()))


def _other_effects(network: Network, most: int, file: str) -> list[Table]:
    indirect, explained = network.indirect, "Significant effects that need no edge of their own. Pick a row to see why."
    if "probability" in indirect:
        indirect = indirect.sort_values("probability", ascending=False, kind="stable", ignore_index=True)
        explained += " The probability is that of the weakest edge on the way, which may lie beyond the cut."
    indirect = indirect.iloc[:most]
    indirect = indirect.assign(path=[path.replace(" -> ", " → ") for path in indirect["path"]])
    unsettled = "Significant effects whose explanation the data leave open. The probability is that of an edge."
    found = (
        table("Indirect effects", explained, indirect, file.format("indirect"), total=len(network.indirect)),
        table("Unresolved effects", unsettled, network.unresolved, file.format("unresolved"), most=most),
    )
    return [effects for effects in found if effects is not None]


def _explorer(edges: Table, n_called: int, programs: list[str], guide: str) -> Explorer:
    """The overview is laid out for the called edges. Others are drawn when both of their ends are in it."""
    rows = edges.rows.astype({"source": str, "target": str})
    graph = overview(rows[rows["called"]] if n_called else rows.iloc[: MOST_GENES // 4], programs)
    inside = rows["source"].isin(graph.nodes.index) & rows["target"].isin(graph.nodes.index)
    drawn = graph.edges.index.union(rows.index[inside & ~rows["called"]][:MOST_GENES])
    return Explorer(
        edges=edges,
        drawn=graph.edges["bend"].reindex(drawn, fill_value=BENDS[0]).rename_axis("row").reset_index(),
        nodes=graph.nodes.drop(columns="kind").reset_index(names="name"),
        width=graph.width,
        height=graph.height,
        n_called=n_called,
        hubs=hubs(rows[rows["called"]], programs),
        programs=programs,
        guide=guide,
    )


def _row_of_source(effects: Effects) -> pd.Series:
    """For each regulator, by any of its names, the row of the perturbation that aims at it alone."""
    alone = effects.targets.drop_duplicates("perturbation", keep=False)
    places = effects.effect.index.get_indexer(pd.Index(alone["perturbation"]))
    rows = pd.concat([pd.Series(places, alone[name].to_numpy()) for name in ("perturbation", "target", "gene")])
    return rows[~rows.index.duplicated() & (rows >= 0).to_numpy()]


def _with_measurements(pairs: Table, effects: Effects, row_of_source: pd.Series) -> Table:
    """Add the target's change under the source's perturbation."""
    rows = row_of_source.reindex(pairs.rows["source"], fill_value=-1).to_numpy()
    columns = effects.effect.columns.get_indexer(pd.Index(pairs.rows["target"]))
    found = (rows >= 0) & (columns >= 0)
    change, se = (np.where(found, values.to_numpy()[rows, columns], np.nan) for values in (effects.effect, effects.se))
    return replace(pairs, rows=pairs.rows.assign(change=change, change_se=se), hidden=pairs.hidden + _MEASUREMENTS)
