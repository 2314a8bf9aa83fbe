"""Results in the forms that other tools read."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from unweave.io.tsv import write_tsv
from unweave.messages import InputError, listing
from unweave.result import Effects, Network, Programs, Result, Sources

if TYPE_CHECKING:
    import networkx as nx
    from anndata import AnnData

#: XML cannot hold most control characters, so Unicode's pictures of them stand in.
_CONTROL_PICTURES = {code: 0x2400 + code for code in range(32) if chr(code) not in "\t\n\r"}


def edge_list(result: Result) -> pd.DataFrame:
    """Any result as `source, target, weight` and the evidence for each edge."""
    match result:
        case Network() | Sources():
            return result.edges
        case Programs():
            return result.edges()
        case Effects():
            names = {"perturbation": "source", "gene": "target", "effect": "weight"}
            return result.tables()["effects"].rename(columns=names)
    raise InputError(f"Expected a result of unweave, not a {type(result).__name__}.")


def to_networkx(result: Result) -> "nx.DiGraph":
    """A directed graph whose edges carry `weight`, `sign` and their evidence."""
    import networkx as nx

    edges = edge_list(result)
    evidence = edges.drop(columns=["source", "target"]).assign(sign=np.sign(edges["weight"]).astype(int))
    known = ({k: v for k, v in row.items() if pd.notna(v)} for row in evidence.to_dict("records"))
    return nx.DiGraph(list(zip(edges["source"], edges["target"], known, strict=True)))


def _write_graphml(result: Result, path: Path) -> None:
    import networkx as nx

    graph = nx.DiGraph()
    for source, target, evidence in to_networkx(result).edges(data=True):
        finite = {key: _for_xml(value) for key, value in evidence.items() if value not in (np.inf, -np.inf)}
        graph.add_edge(_for_xml(source), _for_xml(target), **finite)
    nx.write_graphml(graph, path)


def _for_xml(value: object) -> object:
    return value.translate(_CONTROL_PICTURES) if isinstance(value, str) else value


def _write_sif(result: Result, path: Path) -> None:
    edges = edge_list(result)
    verbs = np.where(edges["weight"] > 0, "activates", "represses")
    write_tsv(edges.assign(verb=verbs)[["source", "verb", "target"]], path, header=False)


def _write_dream(result: Result, path: Path) -> None:
    if not isinstance(result, Network):
        raise InputError(f"DREAM's ranked list is for networks, and this result holds {type(result).__name__.lower()}.")
    # Scorers sort by the confidence, so it falls with the rank and has no ties.
    confidence = np.linspace(1, 0, len(result.candidates), endpoint=False)
    write_tsv(result.candidates[["source", "target"]].assign(confidence=confidence), path, header=False)


#: Each format's file ending and writer.
FORMATS: dict[str, tuple[str, Callable[[Result, Path], None]]] = {
    "graphml": (".graphml", _write_graphml),
    "sif": (".sif", _write_sif),
    "dream": (".txt", _write_dream),
    "tsv": (".tsv", lambda result, path: write_tsv(edge_list(result), path, separator="\t")),
    "csv": (".csv", lambda result, path: write_tsv(edge_list(result), path, separator=",")),
}


def to_anndata(result: Result, data: "AnnData", *, key: str = "unweave") -> "AnnData":
    """A copy of `data` with the result in its slots, matched by name; samples or genes that it lacks get NaN.

    Every result puts its edge list in `uns[key + "_edges"]`. Sources put their activities in `obsm["score_" + key]`,
    with q-values in `obsm["padj_" + key]`, where decoupler looks for them. Weights, or total effects, go to `varm[key]`
    as genes × sources. A network's weights also go to `varp[key]`, with regulators in rows.
    """
    from scipy import sparse

    edges = edge_list(result)
    copy = data.to_memory() if data.isbacked else data.copy()
    copy.uns[f"{key}_edges"] = edges.copy()
    if isinstance(result, Sources):
        for slot, table in (("score", result.signals), ("padj", result.signal_qvalue)):
            if table is not None:
                copy.obsm[f"{slot}_{key}"] = _rows_for(table.T, copy.obs_names)
    effects = result.effects if isinstance(result, Network) else result
    if isinstance(result, Sources | Programs):
        copy.varm[key] = _rows_for(result.weights, _gene_names(copy, result.weights.index)).set_axis(copy.var_names)
    elif isinstance(effects, Effects):
        names = _gene_names(copy, effects.effect.columns)
        copy.varm[key] = _rows_for(effects.effect.T, names).set_axis(copy.var_names)
    if isinstance(result, Network):
        names = _gene_names(copy, pd.Index(edges["target"]))
        place = pd.Series(np.arange(len(names)), names)[~names.duplicated()]
        inside = edges[edges["source"].isin(names) & edges["target"].isin(names)]
        ends = tuple(place[inside[end]].to_numpy() for end in ("source", "target"))
        copy.varp[key] = sparse.csr_matrix((inside["weight"].to_numpy(float), ends), shape=(len(names), len(names)))
    return copy


def _gene_names(data: "AnnData", wanted: pd.Index) -> pd.Index:
    """The variables' names as the result has them: the index, or a column of symbols beside it."""
    choices = [data.var_names, *(pd.Index(column.astype(str)) for _, column in data.var.items())]
    return max(choices, key=lambda names: names.isin(wanted).sum())


def _rows_for(table: pd.DataFrame, names: pd.Index) -> pd.DataFrame:
    table = table.set_axis(table.index.astype(str))
    if not names.isin(table.index).any():
        raise InputError(f"The result has {listing(table.index, 3)}, and the AnnData {listing(names, 3)}: none match.")
    return table[~table.index.duplicated()].reindex(names).rename_axis(columns=None)
