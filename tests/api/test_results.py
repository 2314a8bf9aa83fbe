from dataclasses import fields, replace
from pathlib import Path

import anndata
import h5py
import networkx as nx
import numpy as np
import pandas as pd
import pytest

import unweave
from unweave.io.archive import write_archive
from unweave.result import Result
from unweave.simulate import expression, knockouts, mixtures, perturb_seq, power_law

KINDS = ["effects", "network", "correlations", "programs", "no programs", "spectra", "activities"]


@pytest.fixture(scope="module")
def screen():
    return perturb_seq(n_genes=80, n_targets=20, cells_per_target=60, n_controls=400, n_programs=1, seed=3).data


@pytest.fixture(scope="module")
def regulated():
    return expression(n_genes=200, n_samples=30, n_regulators=4, prior_missing=0.2, prior_false=0.2, seed=3)


@pytest.fixture(scope="module")
def results(screen, regulated):
    effects = unweave.estimate_effects(screen)
    quiet = perturb_seq(n_genes=30, cells_per_target=20, n_controls=100, regulators_per_gene=0).data
    return {
        "effects": effects,
        "network": unweave.infer_network(effects),
        "correlations": unweave.infer_network(knockouts(power_law(20)).data, method="conditional-correlation"),
        "programs": unweave.find_programs(effects),
        "no programs": unweave.find_programs(quiet),
        "spectra": unweave.find_sources(mixtures().data.rename(lambda name: f"=a/b<{name}>é")),
        "activities": unweave.find_sources(regulated.data, prior=regulated.prior),
    }


def assert_same(loaded, saved):
    assert type(loaded) is type(saved)
    for field in fields(saved):
        back, value = getattr(loaded, field.name), getattr(saved, field.name)
        if isinstance(value, Result):
            assert_same(back, value)
        elif isinstance(value, dict) and any(isinstance(item, Result) for item in value.values()):
            assert list(back) == list(value)
            for level in value:
                assert_same(back[level], value[level])
        elif isinstance(value, pd.DataFrame):
            strict = not value.empty
            pd.testing.assert_frame_equal(
                back, value, check_exact=True, check_dtype=strict, check_index_type=False, check_column_type=False
            )
        else:
            np.testing.assert_equal(back, value)


@pytest.mark.parametrize("kind", KINDS)
def test_load_returns_all_that_was_saved(results, kind, tmp_path):
    written = unweave.save(results[kind], tmp_path)
    assert {"report.html", "result.h5ad"} <= set(written) <= {path.name for path in tmp_path.iterdir()}
    assert_same(unweave.load(tmp_path), results[kind])
    as_anndata = anndata.read_h5ad(tmp_path / "result.h5ad")
    assert as_anndata.uns["format_version"] == "2"
    as_anndata.write_h5ad(tmp_path / "again.h5ad")
    assert_same(unweave.load(tmp_path / "again.h5ad"), results[kind])


def test_newer_damaged_and_foreign_files_are_refused(results, screen, tmp_path):
    unweave.save(results["effects"], tmp_path / "out")
    archive = tmp_path / "out" / "result.h5ad"
    (tmp_path / "cut.h5ad").write_bytes(archive.read_bytes()[:5000])
    screen.write_h5ad(tmp_path / "screen.h5ad")
    with h5py.File(archive, "r+") as file:
        file["uns/format_version"][()] = "3"
    cases = {
        "out": "newer format 3",
        "cut.h5ad": "cut off",
        "screen.h5ad": "not a result",
        "nowhere": "no saved result",
    }
    for name, message in cases.items():
        with pytest.raises(unweave.InputError, match=message):
            unweave.load(tmp_path / name)


def test_exports_hold_the_signed_edges(results, tmp_path):
    network = results["network"]
    expected = {(s, t): w for s, t, w in network.edges[["source", "target", "weight"]].itertuples(index=False)}
    assert len(expected) > 20
    for name in ("graph.graphml", "graph.sif", "ranked.txt", "edges.csv"):
        unweave.export(network, tmp_path / name)
    for graph in (unweave.to_networkx(network), nx.read_graphml(tmp_path / "graph.graphml")):
        assert nx.get_edge_attributes(graph, "weight") == pytest.approx(expected)
    assert pd.read_csv(tmp_path / "edges.csv", index_col=[0, 1])["weight"].to_dict() == pytest.approx(expected)
    sif = pd.read_csv(tmp_path / "graph.sif", sep="\t", header=None)
    assert {(s, t): verb == "activates" for s, verb, t in sif.to_numpy()} == {k: w > 0 for k, w in expected.items()}
    ranked = pd.read_csv(tmp_path / "ranked.txt", sep="\t", header=None)
    assert ranked[[0, 1]].to_numpy().tolist() == network.candidates[["source", "target"]].to_numpy().tolist()
    assert (np.diff(ranked[2]) < 0).all()


@pytest.mark.parametrize("kind", KINDS)
def test_every_result_exports_as_graphml(results, kind, tmp_path):
    unweave.export(results[kind], tmp_path / "graph.graphml")
    assert nx.read_graphml(tmp_path / "graph.graphml").number_of_edges() == unweave.to_networkx(results[kind]).size()


def test_results_go_into_anndata_slots_by_name(results, screen, regulated, tmp_path):
    cells = anndata.AnnData(regulated.data.T.iloc[::-1])
    filled = unweave.to_anndata(results["activities"], cells)
    assert not cells.obsm
    np.testing.assert_array_equal(filled.obsm["score_unweave"], results["activities"].signals.T.iloc[::-1])
    assert list(filled.uns["unweave_edges"].columns[:3]) == ["source", "target", "weight"]
    filled.write_h5ad(tmp_path / "cells.h5ad")

    edge = results["network"].edges.iloc[0]
    weights = unweave.to_anndata(results["network"], screen).varp["unweave"]
    assert weights[screen.var_names.get_loc(edge["source"]), screen.var_names.get_loc(edge["target"])] == edge["weight"]


def test_a_report_is_written_beside_its_result(results, tmp_path):
    unweave.save(results["spectra"], tmp_path)
    first = (tmp_path / "report.html").read_text(encoding="utf-8")
    (tmp_path / "report.html").unlink()
    assert Path(unweave.write_report(tmp_path)).read_text(encoding="utf-8") == first
    with pytest.raises(unweave.InputError, match="would replace the input"):
        unweave.write_report(tmp_path, tmp_path / "result.h5ad", overwrite=True)


def test_graphml_holds_no_nan_and_no_control_character(results, tmp_path):
    edges = results["network"].edges[:3].assign(source=["a\x01b", "a\x02b", "<c>"], total_effect=[np.nan, 1, np.inf])
    unweave.export(replace(results["network"], edges=edges), tmp_path / "graph.graphml")
    graph = nx.read_graphml(tmp_path / "graph.graphml")
    assert [source for source, _ in graph.edges] == ["a␁b", "a␂b", "<c>"]
    assert list(nx.get_edge_attributes(graph, "total_effect").values()) == [1]


def test_any_heading_and_any_gap_survives_saving(results, tmp_path):
    odd = {"g/L": 1.5, "_index": "x", ".": 1, "": True, 7: "y", "gap": ["a", np.nan, "b"]}
    saved = replace(results["network"], indirect=results["network"].indirect[:3].join(pd.DataFrame(odd)))
    write_archive(saved, tmp_path / "result.h5ad")
    assert_same(unweave.load(tmp_path), saved)


def test_large_weights_take_the_room_of_their_edges(results, tmp_path):
    saved = replace(results["activities"], weights=pd.DataFrame(np.eye(3000, 500)).rename(index=str, columns=str))
    write_archive(saved, tmp_path / "result.h5ad")
    assert (tmp_path / "result.h5ad").stat().st_size < 2_000_000
    assert anndata.read_h5ad(tmp_path / "result.h5ad").X.sum() == 500
    assert_same(unweave.load(tmp_path), saved)


def test_saving_spares_the_files_that_a_result_was_read_from(tmp_path):
    made = knockouts(power_law(20))
    for folder, simulated in (("screen", made), ("spectra", mixtures())):
        unweave.save(simulated, tmp_path / folder)
    found = {
        "screen": unweave.infer_network(unweave.estimate_effects(tmp_path / "screen" / "screen.h5ad")),
        "spectra": unweave.find_sources(tmp_path / "spectra" / "data.tsv"),
    }
    for folder, result in found.items():
        with pytest.raises(unweave.InputError, match="would replace the input"):
            unweave.save(result, tmp_path / folder, overwrite=True)
    unweave.save(made, tmp_path / "screen", overwrite=True)
    unweave.save(found["spectra"], tmp_path / "result")
    assert not unweave.load(tmp_path / "result").inputs  # a path may name its user
