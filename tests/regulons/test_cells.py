import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from unweave import InputError, find_sources, transform
from unweave.api import regulons
from unweave.regulons import cells


@pytest.fixture(scope="module")
def made():
    """Six donors, each with treated cells, in which TF0 is active. TF1 varies by donor, and TF2 by cell."""
    rng, n_cells, n_genes = np.random.default_rng(0), 1200, 600
    about = pd.DataFrame({"donor": np.arange(n_cells) % 6, "state": np.repeat(["control", "treated"], n_cells // 2)})
    about = about.astype(str).rename(index="cell{}".format)
    activities = np.zeros((n_cells, 12))
    activities[:, :3] = np.c_[
        about["state"] == "treated", rng.normal(0, 0.5, 6)[np.arange(n_cells) % 6], rng.normal(0, 0.7, n_cells)
    ]
    weights = np.kron(np.eye(12, 20), np.ones(30))
    means = rng.lognormal(-1, 0.7, n_genes) * np.exp(activities @ weights) * rng.lognormal(0, 0.3, (n_cells, 1))
    genes = pd.Index([f"gene{n}" for n in range(n_genes)])
    prior = pd.DataFrame({"source": [f"TF{n // 30}" for n in range(360)], "target": genes[:360], "weight": 1})
    data = anndata.AnnData(sparse.csr_matrix(rng.poisson(means).astype(np.float32)), about, pd.DataFrame(index=genes))
    return data, prior, activities.T


@pytest.fixture(scope="module")
def found(made):
    return find_sources(made[0], prior=made[1], by="state")


def test_active_regulators_are_determined_and_followed(made, found):
    assert list(found.sources.query("named and determined").index) == ["TF0", "TF1", "TF2"]
    assert (np.diag(np.corrcoef(found.signals[:3], made[2][:3])[:3, 3:]) > [0.75, 0.3, 0.75]).all()  # TF1 is faint


def test_conditions_are_compared_with_donors_as_replicates(found):
    called = found.differences.query("qvalue < 0.05 and source.str.startswith('TF')")
    assert called[["source", "level", "reference"]].to_numpy().tolist() == [["TF0", "treated", "control"]]
    assert (called["difference"] > 0).all()


@pytest.mark.filterwarnings("ignore:Writing zarr v2")
@pytest.mark.parametrize("form", ["dense", "by gene", "shuffled", "zarr"])
def test_every_form_gives_one_answer(made, found, form, tmp_path, monkeypatch):
    data = made[0].copy()
    if form == "by gene":
        monkeypatch.setattr(cells, "_VALUES_IN_MEMORY", 100_000)
        data.X = data.X.tocsc()
        data.write_h5ad(data := tmp_path / "cells.h5ad")
    elif form == "zarr":
        data.write_zarr(data := tmp_path / "cells.zarr")
    else:
        data = data.to_df().T if form == "dense" else data[np.random.default_rng(0).permutation(len(data))].copy()
    other = find_sources(data, 0, made[1]).signals
    np.testing.assert_allclose(other[found.signals.columns], found.signals[:12], atol=2e-3)


def test_workers_of_a_cluster_read_the_cells(made, found, tmp_path):
    distributed = pytest.importorskip("distributed")
    made[0].write_h5ad(path := tmp_path / "cells.h5ad")
    options = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, local_directory=tmp_path, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        distributed.get_task_stream(client) as stream,
    ):
        other = find_sources(path, 0, made[1], client=client)
    assert stream.data
    np.testing.assert_allclose(other.signals, found.signals[:12], atol=1e-6)


def test_transform_reads_cells_as_the_fit_did_and_makes_up_for_absent_genes(made, found):
    np.testing.assert_allclose(transform(found, made[0][:5].copy()), found.signals.T[:5], atol=1e-3)
    fewer = transform(found, made[0][:, np.arange(600) % 5 > 0].copy())["TF0"]
    assert np.polyfit(found.signals.loc["TF0"], fewer, 1)[0] == pytest.approx(1, abs=0.15)


def test_many_cells_are_learned_from_some_and_keep_the_largest_regulons(made, found, monkeypatch):
    for module, limits in ((cells, {"_LEARNED_VALUES": 1, "_FEWEST_LEARNED": 700}), (regulons, {"MOST_TESTED": 1000})):
        for name, value in limits.items():
            monkeypatch.setattr(module, name, value)
    tiny = pd.DataFrame({"source": ["tiny"], "target": "gene599", "weight": 1})
    large = find_sources(made[0], 0, pd.concat([tiny, made[1]]))
    assert large.signal_se is None
    assert list(large.signals.index) == list(found.signals.index[:12])
    assert large.signals.corrwith(found.signals, axis=1)[["TF0", "TF2"]].min() > 0.95


def test_blind_programs_are_found_and_depth_is_not_one(made):
    blind = find_sources(made[0])
    sure = blind.signals[blind.sources["determined"]]
    assert len(sure) == 2  # the donors differ too little to be seen without the prior
    assert np.corrcoef(sure, made[2][[0, 2]])[:2, 2:].max(axis=0).min() > 0.75


def test_a_column_that_is_not_there_is_named(made):
    with pytest.raises(InputError, match="'donor', 'state'"):
        find_sources(made[0], by="treatment")
