"""Every cell once, with its own label and GEM well, however the runs were saved."""

import gzip

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

from unweave import InputError
from unweave.io.screens import read_screen
from unweave.messages import Notes
from unweave.screen.blocks import to_dense

N = 60
RANDOM = np.random.default_rng(0)
GENES = ["STAT1", "MYC", "TP53", "ACTB"]
TARGETS = {"sg0": "Non-Targeting", "sg1": "STAT1", "sg2": "MYC", "sg3": "Ignore"}
FEATURES = pd.DataFrame(
    {
        "id": [f"ENSG{n:011}" for n in range(4)] + list(TARGETS),
        "name": GENES + list(TARGETS),
        "feature_type": ["Gene Expression"] * 4 + ["CRISPR Guide Capture"] * 4,
    }
)
BARCODES = np.array(["".join(RANDOM.choice(list("ACGT"), 16)) for _ in range(2 * N)], object)
BARCODES[N : N + 6] = BARCODES[:6]  # as by chance
GUIDE = np.r_[np.arange(N) % 3, (np.arange(N) + 1) % 3]
LABELS = np.array(list(TARGETS.values()))[GUIDE]
COUNTS = np.c_[RANDOM.poisson(5, (2 * N, 4)), 50 * np.eye(3, dtype=int)[GUIDE], np.arange(2 * N) % 2 * 40]
WELL = np.repeat(["1", "2"], N)
RUNS = slice(N), slice(N, None)


def h5(path, rows, ends="-1", old=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    matrix = sparse.csr_array(COUNTS[rows, : 4 if old else 8])
    fields = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
    names = {"genes": FEATURES["id"][:4], "gene_names": GENES} if old else dict(FEATURES.add_prefix("features/"))
    fields |= {key: np.array(list(text), "S") for key, text in {**names, "barcodes": BARCODES[rows] + ends}.items()}
    with h5py.File(path, "w") as file:
        for key, array in fields.items():
            name = f"{'GRCh38' if old else 'matrix'}/{key}"
            file.create_dataset(name, data=array, chunks=(4,), compression="gzip", shuffle=True)
    return path


def mtx(folder, rows, names=("matrix.mtx.gz", "barcodes.tsv.gz", "features.tsv.gz"), barcodes=BARCODES):
    folder.mkdir(parents=True, exist_ok=True)
    with (gzip.open if names[0].endswith(".gz") else open)(folder / names[0], "wb") as file:
        mmwrite(file, sparse.coo_array(COUNTS[rows, :4].T))
    pd.Series(barcodes[rows] + "-1").to_csv(folder / names[1], header=False, index=False)
    FEATURES.iloc[:4, :2].to_csv(folder / names[2], sep="\t", header=False, index=False)


def reference(folder):
    folder.mkdir(parents=True, exist_ok=True)
    table = FEATURES[4:].assign(target_gene_id="x", target_gene_name=list(TARGETS.values()))
    table.to_csv(folder / "feature_reference.csv", index=False)


def sheet(rows, names=None):
    return pd.DataFrame({"cell_barcode": (BARCODES + "-1" if names is None else names)[rows], "target": LABELS[rows]})


def assert_cells(data, rows=slice(None), column="perturbation", **options):
    assay = read_screen(data, Notes(), **options)
    np.testing.assert_array_equal(to_dense(assay.matrix), COUNTS[rows, :4])
    assert list(assay.genes.index) == GENES
    assert list(assay.samples[column]) == list(LABELS[rows])
    if rows == slice(None):
        wells = assay.samples[next(name for name in ("batch", "file", "gem_group") if name in assay.samples)]
        assert list(pd.factorize(wells)[0]) == list(pd.factorize(WELL)[0])
    return assay


def test_aggr_keeps_its_wells_and_what_it_was_told_of_them(tmp_path):
    h5(tmp_path / "outs/count/filtered_feature_bc_matrix.h5", slice(None), "-" + WELL.astype(object))
    reference(tmp_path / "outs/count/crispr_analysis")
    (tmp_path / "outs/aggregation.csv").write_text("sample_id,molecule_h5,donor\nA,a.h5,x\nB,b.h5,y\n")
    for folder in (tmp_path, tmp_path / "outs", tmp_path / "outs/count"):
        assert assert_cells(folder).samples[["run", "donor"]].iloc[-1].tolist() == ["B", "y"]


@pytest.mark.parametrize(
    "layout",
    [
        "outs/per_sample_outs/{}/count/sample_filtered_feature_bc_matrix.h5",
        "outs/per_sample_outs/{}/count/sample_feature_bc_matrix.h5",
        "outs/per_sample_outs/{}/sample_filtered_feature_bc_matrix.h5",
        "{}/outs/filtered_feature_bc_matrix.h5",
    ],
)
def test_the_samples_of_multi_and_a_folder_of_runs(tmp_path, layout):
    for name, rows in zip(("S2", "S10"), RUNS, strict=True):
        path = h5(tmp_path / layout.format(name), rows)
        h5(path.with_name(path.name.replace("filtered_", "").replace("feature", "raw_feature")), slice(9))
        reference(path.parent / "crispr_analysis")
    assert list(assert_cells(tmp_path).samples["run"].unique()) == ["S2", "S10"]
    levels = pd.DataFrame({"library": ["S10", "S2"], "day": ["7", "3"]})
    assert assert_cells(tmp_path, samples=levels).samples["day"].tolist() == [3] * N + [7] * N


def test_runs_that_differ_only_in_the_name_of_their_matrix_s_folder(tmp_path):
    for name, rows in zip(("S1_1", "S11"), RUNS, strict=True):
        mtx(tmp_path / f"{name}_filtered_feature_bc_matrix", rows)
    sheet(slice(None), WELL.astype(object) + BARCODES).to_csv(tmp_path / "metadata.csv", index=False)
    FEATURES.to_csv(tmp_path / "annotation.csv")
    assert list(assert_cells(tmp_path, column="target").samples["run"].unique()) == ["S1_1", "S11"]


def test_version_2(tmp_path):
    names = "matrix.mtx", "barcodes.tsv", "genes.tsv"
    mtx(tmp_path / "outs/filtered_gene_bc_matrices/GRCh38", RUNS[0], names)
    mtx(tmp_path / "outs/raw_gene_bc_matrices/GRCh38", RUNS[1], names)
    assert_cells(tmp_path, RUNS[0], "target", samples=sheet(RUNS[0]))
    h5(tmp_path / "outs/filtered_gene_bc_matrices_h5.h5", RUNS[0], old=True)
    assert_cells(tmp_path, RUNS[0], "target", samples=sheet(RUNS[0]))


@pytest.mark.parametrize(
    "names",
    [
        ("GSM{}_matrix.mtx.txt.gz", "GSM{}_barcodes.tsv.gz", "GSM{}_genes.tsv.gz"),
        ("GSM{}_day.mtx.gz", "GSM{}_day.barcodes.txt.gz", "GSE9_features.tsv.gz"),
        ("matrix_GSM{}.mtx", "barcodes_GSM{}.tsv", "features_GSM{}.tsv"),
    ],
)
def test_runs_as_geo_keeps_them_with_a_sheet_each(tmp_path, names):
    for number, rows in enumerate(RUNS):
        mtx(tmp_path, rows, [name.format(number) for name in names])
        sheet(rows).to_csv(tmp_path / f"GSM{number}_cell_identities.csv.gz", index=False)
    for data in (tmp_path, tmp_path / "*"):
        assert_cells(data, column="target")


def test_a_matrix_both_packed_and_unpacked_is_one_run(tmp_path):
    mtx(tmp_path, RUNS[0])
    mtx(tmp_path, RUNS[0], ("matrix.mtx", "barcodes.tsv", "features.tsv"))
    for data in (tmp_path, tmp_path / "*"):
        assert_cells(data, RUNS[0], "target", samples=sheet(RUNS[0]))


SHEETS = {
    "one each, in another order": [sheet(rows) for rows in RUNS[::-1]],
    "numbered the other way": sheet(slice(None), BARCODES + np.repeat(["-2", "-1"], N).astype(object)),
    "Seurat's prefixes": sheet(slice(None), np.repeat(["b_", "a_"], N).astype(object) + BARCODES + "-1"),
    "a column of runs": sheet(slice(None), BARCODES).assign(lane=np.repeat(["L7", "L3"], N))[::-1],
}


@pytest.mark.parametrize("form", SHEETS)
@pytest.mark.parametrize("kind", ["h5", "h5ad"])
def test_a_sheet_finds_its_wells_by_their_barcodes(tmp_path, form, kind):
    files = [tmp_path / f"{name}.{kind}" for name in "xy"]
    for file, rows in zip(files, RUNS, strict=True):
        cells = pd.DataFrame(index=BARCODES[rows] + "-1")
        h5(file, rows) if kind == "h5" else anndata.AnnData(COUNTS[rows, :4], cells, {"var_names": GENES}).write(file)
    assert_cells(files, column="target", samples=SHEETS[form])
    assert_cells(files[1], RUNS[1], "target", samples=SHEETS[form])


def test_no_cell_gets_the_label_of_another_run_s_cell(tmp_path):
    files = [h5(tmp_path / f"{name}.h5", rows) for name, rows in zip("xy", RUNS, strict=True)]
    found = read_screen(files, Notes(), samples=sheet(RUNS[1])).samples["target"]
    assert found.fillna("").tolist() == [""] * N + list(LABELS[N:])
    unmarked = read_screen(files, Notes(), samples=sheet(slice(None), BARCODES)).samples["target"]
    assert unmarked.fillna("").tolist() == list(np.where(np.arange(2 * N) % N < 6, "", LABELS))
    with pytest.raises(InputError, match="No column of the sample sheet names the samples"):
        read_screen(files[0], Notes(), samples=sheet(slice(N + 3, None)))


def test_runs_with_the_same_barcodes_go_by_their_names_or_else_their_order(tmp_path):
    same = np.tile(BARCODES[:N], 2)
    for name, rows in zip(("GSM1_", "GSM12_"), RUNS, strict=True):
        mtx(tmp_path / "runs", rows, [name + end for end in ("matrix.mtx", "barcodes.tsv", "genes.tsv")], same)
        sheet(rows, same).to_csv(tmp_path / f"{name}cells.csv", index=False)
    assert_cells(tmp_path / "runs", column="target", samples=[tmp_path / f"GSM{n}_cells.csv" for n in (12, 1)])
    assert_cells(tmp_path / "runs", column="target", samples=[sheet(rows, same) for rows in RUNS])


def test_an_anndata_of_aggr_s_matrix_has_its_wells_and_guides():
    about = FEATURES.set_index("name").rename(columns={"feature_type": "feature_types"})
    data = anndata.AnnData(sparse.csr_matrix(COUNTS), pd.DataFrame(index=BARCODES + "-" + WELL.astype(object)), about)
    assert_cells(data, samples=pd.DataFrame(TARGETS.items(), columns=["id", "target_gene_name"]))


def test_each_guide_with_a_list_of_its_cells(tmp_path):
    mtx(tmp_path, RUNS[0], ("cells_x_genes.mtx", "cells_x_genes.barcodes.txt", "cells_x_genes.genes.txt"))
    sheet(RUNS[0]).groupby("target")["cell_barcode"].agg(", ".join).to_csv(tmp_path / "dict.csv", header=False)
    assert_cells(tmp_path, RUNS[0], samples=tmp_path / "dict.csv")


def test_starsolos_matrices_are_forms_of_one_run(tmp_path):
    for kind in ("Gene", "GeneFull"):
        (folder := tmp_path / "Solo.out" / kind / "filtered").mkdir(parents=True)
        (folder / "barcodes.tsv").write_text("\n".join(BARCODES[:N]))
        FEATURES[:4].to_csv(folder / "features.tsv", sep="\t", header=False, index=False)
        for extra, name in enumerate(("matrix.mtx", "UniqueAndMult-EM.mtx")):
            mmwrite(folder / name, sparse.coo_array(COUNTS[:N, :4].T + extra + (kind != "Gene")))
    np.testing.assert_array_equal(to_dense(read_screen(tmp_path, Notes()).matrix), COUNTS[:N, :4])
