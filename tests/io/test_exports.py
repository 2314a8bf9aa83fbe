"""Made-up numbers in the layouts that instruments, databases and pipelines write."""

import uuid

import numpy as np
import pandas as pd
import pytest

from unweave import InputError, read_network, read_spectra
from unweave.api.matrices import open_whole
from unweave.io.contrasts import read_contrasts
from unweave.messages import Notes

RANDOM = np.random.default_rng(0)
AXIS = np.arange(300, 380, 2)
SPECTRA = (RANDOM.random((9, 2)) @ np.exp(-(((AXIS - np.c_[[325, 350]]) / 12) ** 2)) + 0.01).round(4)
WELLS = [f"A{n}" for n in range(1, 10)]
PLATE = [f"{row}{n}" for row in "ABCDEFGH" for n in range(1, 13)]
TIMES = [f"{n / 8}" for n in range(9)]


def lines(*rows, separator="\t"):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def down(before=(), after=()):
    return lines(*([x, *before, *y, *after] for x, y in zip(AXIS, SPECTRA.T, strict=True)))


def across(names, *between):
    return lines(*([name, *between, *y] for name, y in zip(names, SPECTRA, strict=True)))


def beside(*columns, separator="\t"):
    return lines(*zip(*columns, strict=True), separator=separator)


def written(folder, text, name="export.txt"):
    (folder / name).write_text(text, "utf-8")
    return folder / name


TRACE = "R.Time (min)\tIntensity\n" + beside(TIMES, SPECTRA[:, 0])
STEPS = ["Raw Data (Abs Spectrum)"] * len(AXIS), ["Blank corrected based on Raw Data (Abs Spectrum)"] * len(AXIS)
HEADER = lines(["Wavelength", *WELLS])
MANY = {
    "Gen5, few wells": ("Software Version\t3\n\nSpectrum\n\n" + lines(["Wavelength", *PLATE]) + down(), WELLS),
    "Gen5, less a blank": (
        f"Read 1:Spectrum\n\n{HEADER}{down()}\nBlank Read 1:Spectrum\n\n{HEADER}{beside(AXIS, *SPECTRA - 0.01)}",
        WELLS,
    ),
    "Tecan, two wells in rows": (
        lines(*([key, "", "", 25, *[""] * 37] for key in ("Start", "End", "Step", "Scan Number", "Flashes")))
        + "Start Time:\t1.2.2023 10:00\n\tTemperature: 24.1 °C\n"
        + lines(["Wavel.", *AXIS], *([well, *y] for well, y in zip(WELLS[:2], SPECTRA, strict=False))),
        WELLS[:2],
    ),
    "NanoDrop One": (
        "".join(
            f"6 {n}\n1/2/2020 10:0{n}\nWavelength (nm)\t10mm Absorbance\n//WLCalib: Shift\t0.2\t\n//QSpecEnd:\n"
            + beside(AXIS, y)
            for n, y in enumerate(SPECTRA)
        ),
        [f"6 {n}" for n in range(9)],
    ),
    "NanoDrop Eight": (
        lines(["Application:", "dsDNA"], ["Sample Id", "Sample Name", "A260", *AXIS])
        + across([f"{uuid.UUID(int=n)}\t{well}" for n, well in enumerate(WELLS)], 0.9),
        WELLS,
    ),
    "numpy": ("#\t" + HEADER + down(), WELLS),
    "dashes for units": ("Title\n" + HEADER + lines(["nm", "-", "au", *"-------"]) + down(), WELLS),
    "SoftMax, few wells": (
        "##BLOCKS= 1\nPlate:\tP\t1.3\tTimeFormat\tSpectrum\n"
        + lines(["Wavelength", "Temperature(¡C)", *PLATE, ""])
        + down([23.5], [""] * 88)
        + "\n~End\n",
        WELLS,
    ),
    "MARS, two steps": (
        "User: U\n\n"
        + lines(["Well", "Content", *STEPS[0], *STEPS[1]], ["", "Wavelength [nm]", *AXIS, *AXIS])
        + lines(*([well, "Sample", *y, *y / 2] for well, y in zip(WELLS, SPECTRA, strict=True))),
        WELLS,
    ),
    "MARS, row and column": (
        lines(["Well Row", "Well Col", "Content", *STEPS[0]], ["", "", "Wavelength [nm]", *AXIS])
        + lines(*(["A", n, "Sample", *y] for n, y in enumerate(SPECTRA, 1))),
        WELLS,
    ),
    "LabSolutions": (
        f"[Header]\nApplication Name\tLabSolutions\n\n[PDA Multi Chromatogram(Ch1)]\n{TRACE}\n"
        f"[PDA 3D]\nInterval(msec)\t400\nR.Time (min)\n{lines(['', *AXIS * 100])}{across(TIMES)}\n[Trace]\n{TRACE}",
        TIMES,
    ),
    "Chromeleon": (
        "Raw Data:\n" + lines(["Time (min)", "Step (s)", *AXIS]) + across(TIMES, 7.5).replace("7.5", "n.a.", 1),
        TIMES,
    ),
    "NanoDrop": (
        lines(["Date", "Sample Name", "A260/A280", "A260", "A280", *AXIS])
        + across([f"1/2/2020 10:00\t{well}" for well in WELLS], 1.8, 0.9, 0.5),
        WELLS,
    ),
    "ENLIGHTEN, a session": (
        lines(["Measurement ID", "", "", *WELLS], ["Note", "", "", *["x"] * 9])
        + lines(["Pixel", "Wavelength", "Wavenumber", *["Processed"] * 9])
        + beside(range(len(AXIS)), AXIS / 16 + 785, AXIS, *SPECTRA),
        WELLS,
    ),
    "Fluoracle": (
        lines(["Labels", *WELLS], ["Type", *["Emission Scan"] * 9], ["Start", *[300] * 9], ["Yaxis", *["Counts"] * 9])
        + lines(["Detector", *["PMT"] * 9], [])
        + down(),
        WELLS,
    ),
}
ONE = {
    "ENLIGHTEN": "Laser Wavelength,785\nPixel Count,40\n\nPixel,Wavelength,Wavenumber,Processed\n"
    + beside(range(len(AXIS)), AXIS / 16 + 785, AXIS, SPECTRA[0], separator=","),
    "JASCO": "TITLE\tx\nXUNITS\tNANOMETERS\nYUNITS\tCD [mdeg]\nY2UNITS\tHT [V]\nNPOINTS\t40\nXYDATA\n"
    + beside(AXIS, SPECTRA[0], SPECTRA[1] + 300),
    "Spectra Vista": "/*** Spectra Vista SIG Data ***/\nintegration= 70.0, 30.0, 10.0\ndata=\n"
    + beside(AXIS, *SPECTRA[2::-1], separator="  "),
    "FluorEssence": "Wavelength\tS1\tR1\tS1c / R1c\nnm\tCPS\tMicroAmps\tCPS / MicroAmps\n"
    + beside(AXIS, *SPECTRA[2::-1]),
}


@pytest.mark.parametrize("maker", [*MANY, *ONE])
def test_an_export_gives_its_spectra_and_nothing_else(tmp_path, maker):
    text, names = MANY.get(maker) or (ONE[maker], ["export"])
    found = read_spectra(written(tmp_path, text))
    assert list(found.index) == names
    np.testing.assert_allclose(found.columns, AXIS)
    np.testing.assert_allclose(found, SPECTRA[: len(names)])


def test_a_plate_for_each_wavelength_is_refused(tmp_path):
    text = "##BLOCKS= 1\nPlate:\tP\t1.3\tPlateFormat\tSpectrum\n" + lines(["", "Temperature", *range(1, 10)])
    with pytest.raises(InputError, match="export it in columns"):
        read_spectra(written(tmp_path, text + down([23.5])))


@pytest.mark.parametrize("corner", ["sample", "Cycle Nr."])
def test_times_above_an_axis_describe_the_spectra(tmp_path, corner):
    text = lines([corner, *(WELLS if corner == "sample" else range(1, 10))], ["Time [s]", *TIMES], ["Temp.", *[24] * 9])
    found = open_whole(written(tmp_path, text + down()), Notes())
    np.testing.assert_allclose(found.values, SPECTRA)
    assert found.outputs["time"].tolist() == list(map(float, TIMES))


def test_a_spectrum_on_each_worksheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for well, y in zip(WELLS, SPECTRA, strict=True):
            pd.DataFrame({"Wavelength (nm)": AXIS, "Abs": y}).to_excel(book, sheet_name=well, index=False)
    found = read_spectra(tmp_path / "a.xlsx")
    assert list(found.index) == WELLS
    np.testing.assert_allclose(found, SPECTRA)


def test_maps_of_a_cary_eclipse_are_unfolded(tmp_path):
    for name in "ab":
        scans = [cell for n in range(9) for cell in (f"{name}_EX_{200 + 10 * n}.00", "")]
        header = lines(scans, ["Wavelength (nm)", "Intensity (a.u.)"] * 9)
        written(tmp_path, header + beside(*(column for y in SPECTRA for column in (AXIS, y))), f"{name}.txt")
    found = read_spectra(tmp_path)
    assert list(found.index) == ["a", "b"]
    assert found.columns[1] == "ex200_em302"
    np.testing.assert_allclose(found.loc["b"], SPECTRA.ravel())


def test_files_of_a_folder_are_read_as_each_is_alone(tmp_path):
    texts = [f"Scan {n}\nnm\tAbs\n" + beside(AXIS, y) for n, y in enumerate(SPECTRA)]
    texts[2] = texts[2].replace(".", ",")
    texts[3] = texts[3].replace("Scan", "Transmittance").replace("Abs", "y")
    texts[4] = "Scan\nnm\tAbs\n" + beside(AXIS[::-1], SPECTRA[4, ::-1])
    texts[5] = texts[5].replace(f"\t{SPECTRA[5, 9]}\n", "\tOVRFLW\n")
    alone = [read_spectra(written(tmp_path, text, f"s{n}.txt")) for n, text in enumerate(texts)]
    found = read_spectra(tmp_path)
    pd.testing.assert_frame_equal(found, pd.concat([one.sort_index(axis=1) for one in alone]))
    assert "transmittances" in found.attrs["notes"][0]
    written(tmp_path, texts[8].replace(f"\t{SPECTRA[8, 9]}\n", "\t0.1.2\n"), "s8.txt")
    with pytest.raises(InputError, match=r"'0\.1\.2', which is not a number"):
        read_spectra(tmp_path)


GENES = [f"g{n}" for n in range(30)]
COUNTS = RANDOM.poisson(50, (3, 30))
PLACES = [*[1] * 28, "X", "X"], range(100, 130), range(200, 230)
TABLES = {
    "BioMart": ("gene\tchromosome_name\tstart_position\tend_position\ta\tb\tc\n" + beside(GENES, *PLACES, *COUNTS), 3),
    "Illumina": (
        "ID_REF\ta\tDetection Pval\tb\tDetection Pval\n" + beside(GENES, COUNTS[0], [0.1] * 30, COUNTS[1], [0.2] * 30),
        2,
    ),
    "StringTie": (
        "Gene ID\tReference\tStart\tEnd\tCoverage\tFPKM\tTPM\n" + beside(GENES, [1] * 30, *PLACES[1:], *COUNTS[::-1]),
        1,
    ),
    "RSEM, with intervals": (
        lines(["gene_id", "transcript_id(s)", "length", "expected_count", "TPM", "pme_TPM", "TPM_ci_lower_bound"])
        + beside(GENES, ["t1,t2"] * 30, PLACES[1], *COUNTS, PLACES[2]),
        1,
    ),
    "edgeR": ("gene\ta\tb\tlogCPM\tF\tPValue\n" + beside(GENES, *COUNTS, *PLACES[1:]), 2),
    "early HTSeq": (beside(GENES, COUNTS[0]) + "no_feature\t900\nambiguous\t9\nalignment_not_unique\t70\n", 1),
}


@pytest.mark.parametrize("maker", TABLES)
def test_annotations_and_tallies_are_no_expression(tmp_path, maker):
    text, n_samples = TABLES[maker]
    np.testing.assert_array_equal(read_spectra(written(tmp_path, text)), COUNTS[:n_samples].T)


SOURCES, SIGNS = [f"TF{n % 3}" for n in range(30)], np.array([1, -1] * 15)
RELATIONS = [f"{a} ({'activates' if n > 0 else 'inhibits'}) {b}" for a, b, n in zip(SOURCES, GENES, SIGNS, strict=True)]
NETWORKS = {
    "VIPER": "Regulator\tTarget\tMoA\tlikelihood\n" + beside(SOURCES, GENES, SIGNS * 0.7, [0.5] * 30),
    "Inferelator": "target\tregulator\tcombined_confidences\tbeta.sign.sum\n"
    + beside(GENES, SOURCES, [0.9] * 30, SIGNS * 4),
    "Cytoscape": "SUID\tname\tselected\tshared name\n" + beside(range(70, 100), RELATIONS, ["false"] * 30, RELATIONS),
    "RegulonDB": "2)riType\t4)regulatorName\t11)riFunction\t19)firstGene\n"
    + beside(["tf-promoter"] * 30, SOURCES, ["activator", "repressor"] * 15, GENES),
    "correlations": "TF\ttarget\tcorrelation\n" + beside(SOURCES, GENES, SIGNS / 2),
    "DoRothEA, no header": beside(SOURCES, "ABC" * 10, GENES, SIGNS),
    "a species first": beside(["human"] * 30, SOURCES, GENES, SIGNS),
    "a relation between": beside(SOURCES, ["TF-gene"] * 30, GENES, SIGNS),
    "TRRUST": beside(SOURCES, GENES, ["Activation", "Repression"] * 15, ["123;456", 7890] * 15),
}


@pytest.mark.parametrize("maker", NETWORKS)
def test_a_network_keeps_its_ends_and_signs(tmp_path, maker):
    edges = read_network(written(tmp_path, NETWORKS[maker]))
    assert (list(edges["source"]), list(edges["target"])) == (SOURCES, GENES)
    np.testing.assert_array_equal(np.sign(edges["weight"]), SIGNS)


def test_unheaded_edges_that_seem_to_start_with_the_targets_are_a_question(tmp_path):
    with pytest.raises(InputError, match="targets may come first"):
        read_network(written(tmp_path, beside(GENES, SOURCES, SIGNS)))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("gene", ["'{}'", "np.str_('{}')"])
def test_pyscenic_regulators_are_found_by_their_heading(tmp_path, step, gene):
    targets = f'"[({gene.format("A")}, 0.8), ({gene.format("B")}, 0.5)]"'
    rows = ["", "", "NES", "Context", "TargetGenes", "RankAtMax"], ["TF", "MotifID", "", "", "", ""]
    row = ["MYC", "m1", 3.2, "\"frozenset({'repressing', 'top50'})\"", targets, 10]
    edges = read_network(written(tmp_path, lines(*(cells[::step] for cells in (*rows, row)), separator=",")))
    assert edges.to_numpy().tolist() == [["MYC", "A", -1], ["MYC", "B", -1]]


EFFECT = RANDOM.normal(size=30)


def test_results_from_galaxy_are_known_by_their_arithmetic(tmp_path):
    columns = GENES, COUNTS[0], EFFECT, [0.25] * 30, EFFECT * 4, [0.5] * 30, [0.9] * 30
    np.testing.assert_allclose(read_contrasts(written(tmp_path, beside(*columns)), Notes()).effect.iloc[0], EFFECT)
    assert read_contrasts(written(tmp_path, beside(GENES, *RANDOM.random((6, 30)))), Notes()) is None


def test_each_of_scanpys_groups_has_its_own_order_of_genes():
    a = pd.DataFrame({"names": GENES, "logfoldchanges": EFFECT, "pvals": 0.1})
    table = pd.concat([a.add_prefix("a_"), a[::-1].reset_index(drop=True).add_prefix("b_")], axis=1)
    np.testing.assert_allclose(read_contrasts(table, Notes()).effect.loc[["a", "b"], GENES], [EFFECT, EFFECT])


@pytest.mark.parametrize(
    "headings", [("Log₂ fold change", "P-value"), ("Log2(Ratio) (KO vs WT)", "P-value (KO vs WT)")]
)
def test_results_of_clc_and_partek(tmp_path, headings):
    text = lines(["Name", *headings]) + beside(GENES, EFFECT, [0.1] * 30)
    np.testing.assert_allclose(read_contrasts(written(tmp_path, text), Notes()).effect, [EFFECT])
