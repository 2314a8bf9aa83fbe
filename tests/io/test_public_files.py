"""Every public file loads as it is, with the values that a reader told all about the file finds."""

import numpy as np
import pandas as pd
import pytest

from unweave import read_network, read_spectra
from unweave.io.matrices import read_matrix
from unweave.io.screens import read_screen
from unweave.messages import Notes

MATRICES = [
    *("ecoli_kao/[et]*", "ecoli_precise/*.gz", "hplc_pesticides/*", "jasper_scene/*", "metal_ions/[cps]*"),
    *("nir_alcohols/concentrations.csv", "nir_alcohols/spectra.csv", "raman_sugars/*", "yeast_*/expression*"),
    "yeast_deletions/log_ratios.tsv",
]


def told(path, **options):
    return pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",", **options)


def matching(folder, pattern):
    paths = sorted(folder.glob(pattern))
    assert paths
    return paths


@pytest.mark.parametrize("pattern", MATRICES)
def test_matrices(public_data, pattern):
    for path in matching(public_data, pattern):
        found, expected = read_matrix(path, Notes()), told(path, index_col=0)
        np.testing.assert_array_equal(found, expected)
        assert list(found.index) == list(expected.index.astype(str))
        assert list(found.columns) == list(expected.columns.astype(found.columns.dtype))


def test_metadata_columns(public_data):
    found, expected = (read_spectra(public_data / "metal_ions" / name) for name in ("original.csv", "spectra.csv"))
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cary_one_sample.csv", {"skiprows": 2, "nrows": 431, "usecols": [0, 1]}),
        ("jasco_v570.txt", {"skiprows": 18, "sep": "\t"}),
        ("nanodrop_lab_table.csv", {"skiprows": 1}),
        ("shimadzu_uvprobe_decimal_comma.txt", {"skiprows": 2, "sep": "\t", "decimal": ","}),
    ],
)
def test_exports(public_data, name, options):
    path = public_data / "formats" / name
    found, expected = read_spectra(path), pd.read_csv(path, header=None, index_col=0, **options).T
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(found.columns, expected.columns)


def test_an_export_with_an_axis_for_each_spectrum(public_data):
    path = public_data / "formats" / "cary_multi_sample.csv"
    found, expected = read_spectra(path), pd.read_csv(path, header=None, skiprows=2, nrows=431, encoding="latin-1")
    names = pd.Index(path.read_text("latin-1").splitlines()[0].split(",,")[:-1])
    samples = names != "Baseline 100%T"
    np.testing.assert_array_equal(found, expected.iloc[:, 1::2].T[samples])
    np.testing.assert_array_equal(found.columns, expected[0])
    assert list(found.index) == list(names[samples])


def test_jcamp_blocks(public_data):
    found = read_spectra(public_data / "formats" / "lancashire_blckpac1.jdx")
    assert [name[-3:-1] for name in found.index] == ["t1", "t2", "t3", "t4", "t5"]
    np.testing.assert_allclose(found.columns, np.arange(700, 349, -2))
    np.testing.assert_allclose([found.iat[0, 0], found.iat[-1, -1]], np.array([-51473, 1483643]) / 2**23)


@pytest.mark.parametrize(
    ("pattern", "header", "columns"),
    [
        ("dream4/*_signs.tsv", None, [0, 1, 2]),
        ("ecoli_precise/TRN.csv", 0, [1, 2, 3]),
        ("topologies/ecoli_regulondb.tsv", None, [0, 1, 2]),
        ("topologies/ecoli_shen_orr.tsv", 0, [0, 1, 2]),
        ("topologies/human_collectri.csv", 0, [0, 1, 2]),
        ("topologies/human_dorothea.csv", 0, [0, 2, 3]),
        ("topologies/yeast_balaji.tsv", None, [0, 1]),
        ("yeast_deletions/binding.tsv", 0, [0, 1]),
    ],
)
def test_edge_lists(public_data, pattern, header, columns):
    for path in matching(public_data, pattern):
        found, expected = read_network(path), told(path, header=header, usecols=columns, dtype=str, na_filter=False)
        np.testing.assert_array_equal(found[["source", "target"]], expected.iloc[:, :2])
        signs = expected.iloc[:, -1].map({"+": 1, "1": 1, "-": -1, "-1": -1})
        np.testing.assert_array_equal(found["weight"], signs.astype(float))


@pytest.mark.parametrize(
    ("name", "column", "regulators_in_rows"),
    [
        ("ecoli_kao/connectivity.csv", "weight", False),
        ("ipsc_knockouts/chip_scores.csv", "score", True),
        ("ipsc_knockouts/renge_result.csv", "weight", False),
        ("yeast_activities/chip_network.csv", "weight", False),
        ("yeast_stress/lee2002_chip_pvalues.csv.gz", "pvalue", False),
    ],
)
def test_network_matrices(public_data, name, column, regulators_in_rows):
    matrix = told(public_data / name, index_col=0, float_precision="round_trip")
    pairs = (matrix if regulators_in_rows else matrix.T).stack()
    pairs = pairs[pairs <= 0.05] if column == "pvalue" else pairs[pairs != 0]
    found = read_network(public_data / name).set_index(["source", "target"])[column]
    assert list(found.index) == list(pairs.index)
    np.testing.assert_array_equal(found.fillna(1), pairs)


@pytest.mark.parametrize("number", range(1, 6))
def test_dream4(public_data, number):
    files = matching(public_data, f"dream4/*100_{number}*")
    assay = read_screen(files, Notes())
    for path in files:
        kind = path.stem.split(f"100_{number}")[1][1:]
        if kind in ("wildtype", "knockouts", "knockdowns"):
            np.testing.assert_array_equal(assay.values[assay.samples["guide"] == kind.removesuffix("s")], told(path))
        elif kind == "timeseries":
            np.testing.assert_array_equal(read_matrix(path, Notes()), told(path, index_col=0).T)
        elif "dual" in kind:
            np.testing.assert_array_equal(read_matrix(path, Notes()), told(path, header=0 if "index" in kind else None))
        elif not kind:
            gold = told(path, header=None)
            np.testing.assert_array_equal(read_network(path)[["source", "target"]], gold[gold[2] == 1][[0, 1]])
    knockouts = assay.samples["guide"] == "knockout"
    assert list(assay.samples["perturbation"][knockouts]) == list(assay.genes.index)
    assert assay.values[knockouts].diagonal().max() < 0.01


def test_bulk_screens_and_their_sheets(public_data):
    path = public_data / "yeast_deletions" / "log_ratios.tsv"
    np.testing.assert_array_equal(read_screen(path, Notes()).values, told(path, index_col=0).T)
    for data, sheet, column in (
        ("ecoli_precise/log_tpm.csv.gz", "ecoli_precise/tf_knockouts.csv", "deleted_tf"),
        ("nir_alcohols/spectra.csv", "nir_alcohols/samples.csv", "temperature_C"),
    ):
        found = read_screen(public_data / data, Notes(), samples=public_data / sheet).samples[column]
        assert found.dropna().to_dict() == told(public_data / sheet, index_col=0)[column].to_dict()


@pytest.mark.parametrize("name", ["formats/gears_norman_subset", "ipsc_knockouts/screen", "thp1_knockouts/screen"])
def test_stored_screens(public_data, name):
    import anndata

    path = public_data / f"{name}.h5ad"
    found, expected = read_matrix(path, Notes()), anndata.read_h5ad(path).to_df().T
    np.testing.assert_array_equal(found.to_numpy(), expected.to_numpy())
    assert list(found.index) == list(expected.index)
