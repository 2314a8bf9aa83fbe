"""However a screen is stored, there is one answer."""

import anndata
import h5py
import hdf5plugin
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import unweave
from benchmarks.designs import CELLS, screen
from unweave.effects.sums import samples
from unweave.io import stored
from unweave.io.containers import open_containers
from unweave.messages import Notes
from unweave.screen.blocks import to_dense

pytestmark = pytest.mark.filterwarnings("ignore:.*(zarr|Zarr|onsolidated)")
LAYOUTS = {"dense": np.asarray, "csr": sparse.csr_matrix, "csc": sparse.csc_matrix}


@pytest.fixture(autouse=True)
def _many_blocks(monkeypatch):
    monkeypatch.setattr(stored, "BLOCK_SIZE", 5_000)


@pytest.fixture
def data():
    return screen(**{**CELLS, "n_genes": 60, "n_targets": 6, "n_controls": 200, "level": 1}, batch_sd=0.3)[0]


def assert_same(source, data):
    found, expected = unweave.estimate_effects(source), unweave.estimate_effects(data)
    for name in ("effect", "se", "qvalue"):
        table = getattr(expected, name)
        pd.testing.assert_frame_equal(getattr(found, name)[table.columns], table, rtol=1e-3, atol=1e-4)


def written(data, path, layout="csr", **options):
    copy = anndata.AnnData(LAYOUTS[layout](data.X), data.obs.copy(), data.var)
    copy.write_zarr(path) if path.suffix == ".zarr" else copy.write_h5ad(path, **options)
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("form", ["plain", "gzip", "lzf", "zarr"])
def test_every_layout_is_read_exactly(data, tmp_path, layout, form):
    options = {"compression": form} if form in ("gzip", "lzf") else {}
    path = written(data, tmp_path / ("a.zarr" if form == "zarr" else "a.h5ad"), layout, **options)
    np.testing.assert_array_equal(to_dense(open_containers([path], Notes()).values), data.X)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("small", [0, 10**9])
@pytest.mark.parametrize("transform", [np.asarray, np.log1p, lambda counts: np.sqrt(counts + 0.5 * (counts > 1))])
def test_layout_and_order_of_rows_do_not_matter(data, tmp_path, monkeypatch, layout, small, transform):
    monkeypatch.setattr(samples, "_SMALL", small)
    data.X = transform(data.X)
    shuffled = data[np.random.default_rng(0).permutation(len(data))].copy()
    assert_same(written(shuffled, tmp_path / "a.h5ad", layout), data)


def test_unsorted_indices_wide_pointers_and_backed_mode(data, tmp_path):
    turned = sparse.csr_matrix(data.X[:, ::-1])
    path = written(data, tmp_path / "a.h5ad")
    with h5py.File(path, "r+") as file:
        file["X/data"][:], file["X/indices"][:] = turned.data, data.n_vars - 1 - turned.indices
        del file["X/indptr"]
        file["X/indptr"] = turned.indptr.astype(np.uint64)
    assert_same(path, data)
    assert_same(anndata.read_h5ad(path, backed="r"), data)


def test_tall_chunks_are_read_by_gene(data, tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "_MOST_IN_BLOCK", 10_000)
    path = written(data, tmp_path / "a.h5ad", "dense")
    with h5py.File(path, "r+") as file:
        del file["X"]
        file.create_dataset("X", data=data.X, chunks=(len(data), 7), compression="gzip")
    assert open_containers([path], Notes()).values.by_gene
    assert_same(path, data)


def test_several_files_are_one_screen_whatever_their_genes_order(data, tmp_path):
    wider = anndata.concat([data, data[:, :1].copy()], axis=1, merge="first", keys=["", "x"], index_unique="")
    pieces = {"csr": data[::3], "csc": wider[1::3, ::-1], "dense": wider[2::3, ::-1]}
    assert_same([written(piece.copy(), tmp_path / f"{name}.h5ad", name) for name, piece in pieces.items()], data)


def test_files_are_batches_only_if_they_differ(tmp_path):
    for batch_sd, adjusted in ((1e-9, False), (0.5, True)):
        data, _ = screen(**{**CELLS, "n_genes": 60, "n_targets": 6}, batch_sd=batch_sd)
        batch = data.obs.pop("batch")
        paths = [written(data[batch == k].copy(), tmp_path / f"{k}.h5ad") for k in range(3)]
        assert ("Adjusted for 'file'" in repr(unweave.estimate_effects(paths))) == adjusted


def test_annotations_of_every_type_are_read(data, tmp_path):
    data.obs["count"] = pd.array([None, *range(1, len(data))], "Int64")
    data.obs["kind"] = pd.Categorical([None, *["é"] * (len(data) - 1)])
    for name in ("a.h5ad", "a.zarr"):
        found = open_containers([written(data, tmp_path / name)], Notes()).samples
        assert list(found.index) == list(data.obs_names)
        assert found[["count", "kind"]].isna().sum().tolist() == [1, 1]
        assert found.iloc[1][["count", "kind"]].tolist() == [1, "é"]


def test_bad_files_name_the_cause(data, tmp_path):
    path = written(data, tmp_path / "a.h5ad")
    with pytest.raises(unweave.InputError, match="no layer 'counts'"):
        unweave.estimate_effects(path, layer="counts")
    data.X = np.log1p(data.X)
    with pytest.raises(unweave.InputError, match="one scale"):
        unweave.estimate_effects([path, written(data, tmp_path / "b.h5ad")])
    path.write_bytes(path.read_bytes()[:20_000])
    with pytest.raises(unweave.InputError, match="cut off"):
        unweave.estimate_effects(path)


def read(source, **options):
    return to_dense(open_containers([source], Notes(), **options).matrix)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix])
def test_an_entry_that_is_listed_twice_is_the_sum(data, tmp_path, layout):
    whole, expected = layout(data.X), data.X.copy()
    halves = np.c_[whole.data // 2, whole.data - whole.data // 2].ravel()
    data.X = layout((halves, np.repeat(whole.indices, 2), 2 * whole.indptr), shape=whole.shape)
    data.write_h5ad(tmp_path / "a.h5ad")
    for source in (data, tmp_path / "a.h5ad"):
        np.testing.assert_array_equal(read(source), expected)
    assert data.X.nnz == len(halves)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_lazy_arrays_and_slices_of_backed_ones(data, tmp_path, layout):
    import dask.array

    path, values = written(data, tmp_path / "a.hdf5", layout), LAYOUTS[layout](data.X)
    with h5py.File(path) as file:
        on_disk = file["X"] if layout == "dense" else anndata.io.sparse_dataset(file["X"])
        chunked = dask.array.from_array(values, (-1, 25) if layout == "csc" else (100, -1), asarray=False)
        for lazy in (on_disk, chunked):
            np.testing.assert_array_equal(read(anndata.AnnData(lazy, data.obs, data.var)), data.X)
    backed = anndata.read_h5ad(path, backed="r")
    np.testing.assert_array_equal(read(backed), data.X)
    np.testing.assert_array_equal(read(backed[5:50]), data.X[5:50])


def test_zstd_a_null_x_and_raw(data, tmp_path):
    counts, path = data.X, tmp_path / "a.h5ad"
    data.raw = data.copy()
    data = anndata.AnnData(None, data.obs, data.var[:9], layers={"counts": counts[:, :9]}, raw=data.raw)
    data.write_h5ad(path, compression=hdf5plugin.FILTERS["zstd"])
    with h5py.File(path, "r+") as file:
        anndata.io.write_elem(file, "X", None)
    np.testing.assert_array_equal(read(path), counts[:, :9])
    np.testing.assert_array_equal(read(path, layer="raw"), counts)


@pytest.mark.parametrize(("name", "value"), [("indptr", 1), ("indptr", -4), ("indices", -1), ("indices", 60)])
def test_a_matrix_that_points_outside_itself_is_refused(data, tmp_path, name, value):
    with h5py.File(path := written(data, tmp_path / "a.h5ad"), "r+") as file:
        file["X"][name][9] = value
    with pytest.raises(unweave.InputError, match="points outside itself"):
        read(path)


def test_a_locked_file_is_not_called_damaged(data, tmp_path):
    fcntl = pytest.importorskip("fcntl")
    with (path := written(data, tmp_path / "a.h5ad")).open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        with pytest.raises(unweave.InputError, match="open for writing"):
            read(path)


def test_a_saved_result_is_not_silently_taken_as_measurements(data, tmp_path):
    unweave.save(unweave.estimate_effects(data), tmp_path / "out")
    open_containers([tmp_path / "out" / "result.h5ad"], notes := Notes())
    assert "is a saved result" in repr(notes)
