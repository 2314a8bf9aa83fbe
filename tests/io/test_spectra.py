"""Spectra as tables, as instruments' exports, and as folders."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from unweave import InputError, read_spectra
from unweave.api.matrices import open_whole
from unweave.messages import Notes

AXIS = np.arange(700.0, 398.0, -2.5)
NAMES = ["mix1", "mix2", "mix10"]


def peaks(axis):
    return np.array([np.exp(-(((axis - centre) / 40) ** 2)) + 0.01 for centre in (480, 550, 610)])


SPECTRA = pd.DataFrame(peaks(AXIS).round(6), NAMES, AXIS)
COLUMNS = SPECTRA.T.to_csv(header=False)
PAIRS = "\n".join(",".join(f"{x},{y}" for y in SPECTRA[x]) + "," for x in AXIS)


def assert_same(found, expected=SPECTRA, tolerance=1e-9):
    assert list(found.index) == list(expected.index)
    np.testing.assert_allclose(found.columns, expected.columns)
    np.testing.assert_allclose(found, expected, atol=tolerance)


def written(folder, text, name="spectra.csv"):
    (folder / name).write_text(text, "utf-8")
    return folder / name


def two_columns(axis, values, line="{}\t{}\n"):
    return "".join(line.format(x, y) for x, y in zip(axis, values, strict=True))


LAYOUTS = {
    "rows": SPECTRA.to_csv(index_label="sample"),
    "rows, any corner": SPECTRA.to_csv(index_label="Probe Nr"),
    "rows, no corner": SPECTRA.to_csv(index_label=False),
    "rows, decimal commas": SPECTRA.rename(columns=lambda x: str(x).replace(".", ",")).to_csv(sep=";", decimal=","),
    "rows, from R": SPECTRA.rename(columns="X{}".format).to_csv(),
    "rows, with units": SPECTRA.rename(columns="{} nm".format).to_csv(),
    "rows, with metadata": pd.concat([pd.DataFrame({"day": "Mon", "pH": [7, 8, 9]}, NAMES), SPECTRA], axis=1).to_csv(),
    "rows, metadata last": SPECTRA.assign(Cu=[0.1, 0.2, 0.0]).to_csv(),
    "columns": SPECTRA.T.to_csv(index_label="Wavelength (nm)"),
    "columns, any corner": SPECTRA.T.to_csv(index_label="Wellenlänge"),
    "columns, units": "Wavelength,mix1,mix2,mix10\nnm,Abs,Abs,Abs\n" + COLUMNS,
    "columns, marker": "Points,121\nx,mix1,mix2,mix10\n>>> Begin <<<\n" + COLUMNS + ">>> End <<<\n",
    "pairs": "mix1,,mix2,,mix10,,\nnm,Abs,nm,Abs,nm,Abs,\n" + PAIRS + "\n\nSlit , 1.0\nGain , 2\n",
    "pixels": "Pixel,Raman shift,mix1,mix2,mix10\n" + SPECTRA.T.reset_index().to_csv(header=False),
    "long": SPECTRA.stack().rename_axis(["sample", "wavelength"]).to_csv(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, layout):
    assert_same(read_spectra(written(tmp_path, LAYOUTS[layout])))


def test_layouts_without_names(tmp_path):
    unnamed = SPECTRA.reset_index(drop=True)
    assert_same(read_spectra(written(tmp_path, COLUMNS)), unnamed)
    assert_same(read_spectra(written(tmp_path, SPECTRA.to_csv(index=False))), unnamed)
    for bare in (SPECTRA, SPECTRA.T):
        found = read_spectra(written(tmp_path, bare.to_csv(index=False, header=False)))
        assert_same(found, pd.DataFrame(SPECTRA.to_numpy()))


def test_frames_keep_their_rows_unless_headed_as_an_axis():
    assert_same(read_spectra(SPECTRA.T.rename_axis("wavelength").reset_index()))
    assert read_spectra(SPECTRA.T).shape == (len(AXIS), 3)
    from_zero = SPECTRA.set_axis(np.arange(len(AXIS)) / 2, axis=1).reset_index(drop=True)
    assert_same(read_spectra(from_zero), from_zero)


@given(
    st.sampled_from(["{}\t{}\n", "{},{},\n", "  {:9.2f}   {:.6e}\n", "{}; {}\r\n"]),
    st.lists(st.sampled_from(["NPOINTS\t121", "Date: 5/3/24, 10:00", "", "121", '"Scan 3"', "Gain,2", "nm Abs"])),
    st.lists(st.sampled_from(["[Comments]", "Slit , 1.00", "", "End of data", "Gain\t2"])),
)
def test_an_export_is_its_block_of_numbers(tmp_path_factory, line, preamble, footer):
    text = "\n".join([*preamble, two_columns(AXIS, SPECTRA.iloc[0], line), *footer])
    assert_same(read_spectra(written(tmp_path_factory.mktemp("export"), text, "mix1.txt")), SPECTRA[:1], 1e-6)


def test_a_table_of_peaks_in_the_footer_is_no_part_of_the_spectrum(tmp_path):
    text = two_columns(AXIS, SPECTRA.iloc[0]) + "[Peaks]\nThreshold\tauto\nnm\tAbs\n480\t1.01\n"
    assert_same(read_spectra(written(tmp_path, text, "mix1.txt")), SPECTRA[:1])


def test_the_readings_behind_an_absorbance_are_no_spectra(tmp_path):
    text = "Wave;Sample;Dark;Absorbance\n" + two_columns(AXIS, SPECTRA.iloc[0], "{};900;3;{}\n")
    assert_same(read_spectra(written(tmp_path, text, "mix1.txt")), SPECTRA[:1])


def test_a_map_with_one_point_in_each_row(tmp_path):
    places = ["0\t0", "0\t5", "5\t0"]
    rows = (two_columns(AXIS, SPECTRA.iloc[at], place + "\t{}\t{}\n") for at, place in enumerate(places))
    found = read_spectra(written(tmp_path, "#X\t\t#Y\t\t#Wave\t\t#Intensity\n" + "".join(rows)))
    assert_same(found, SPECTRA.set_axis(["0 0", "0 5", "5 0"]))


def test_a_folder_on_differing_axes(tmp_path):
    axes = [AXIS, AXIS, 1e7 / np.linspace(1e7 / 410, 1e7 / 720, 400)]
    for at, (name, axis) in enumerate(zip(NAMES, axes, strict=True)):
        written(tmp_path, "An export\n" + two_columns(axis, peaks(axis)[at]), f"{name}.txt")
        (tmp_path / f"{name}.spc").write_bytes(bytes(64))
    written(tmp_path, "Measured on Monday.", "README.txt")
    found = read_spectra(tmp_path)
    assert_same(found, SPECTRA.loc[:, AXIS >= 410], 1e-3)
    assert "Interpolated 1 spectrum to the others' axis: 'mix10'." in found.attrs["notes"]
    assert list(read_spectra([tmp_path / "mix2.txt", str(tmp_path / "mix1.txt")]).index) == ["mix2", "mix1"]


def test_a_sheet_in_the_folder_is_passed_over(tmp_path):
    for name in NAMES:
        written(tmp_path, two_columns(AXIS, SPECTRA.loc[name]), f"{name}.csv")
    written(tmp_path, "sample,Cu,Co\nmix1,1,0\nmix2,0,1\nmix10,1,1\n", "amounts.csv")
    written(tmp_path, "sample,operator\nmix1,A\nmix2,B\nmix10,B\n", "who.csv")
    found = read_spectra(tmp_path)
    assert_same(found)
    assert "'amounts.csv', 'who.csv'" in " ".join(found.attrs["notes"])


def test_axes_in_other_units_are_refused(tmp_path):
    paths = [written(tmp_path, two_columns(AXIS * k, SPECTRA.iloc[0]), f"{k}.txt") for k in (1, 10)]
    with pytest.raises(InputError, match=r"share no range.*400 to 700.*4000 to 7000"):
        read_spectra(paths)


def test_transmittance_that_is_only_read_draws_a_warning(tmp_path):
    found = read_spectra(written(tmp_path, "nm\t%T\n" + two_columns(AXIS, 100 * 10 ** -SPECTRA.iloc[0])))
    assert "transmittances" in found.attrs["notes"][0]


@pytest.mark.parametrize("full", [1, 100])
def test_an_analysis_takes_absorbances(tmp_path, full):
    for name in NAMES[:2]:
        written(tmp_path, "nm\tTransmittance\n" + two_columns(AXIS, full * 10 ** -SPECTRA.loc[name]), f"{name}.txt")
    written(tmp_path, "Mode: transmission\n" + two_columns(AXIS, SPECTRA.iloc[2]), "mix10.txt")  # but its bands rise
    assert_same(open_whole(tmp_path, Notes()).values)


def test_a_table_of_amounts_among_the_files_is_no_part_of_the_spectra(tmp_path):
    written(tmp_path, SPECTRA.to_csv())
    written(tmp_path, pd.DataFrame({"Cu": [1, 0, 2], "Ni": [0, 3, 1]}, NAMES).to_csv(), "amounts.csv")
    assert_same(read_spectra(tmp_path / "*.csv"))


def beside(**columns):
    return SPECTRA.T.assign(**columns).to_csv(index_label="Wavelength")


def stacked(head, line="{x},{y}\n", names=NAMES):
    return "".join(
        head.format(name=name) + "".join(line.format(x=x, y=y, name=name) for x, y in SPECTRA.loc[name].items())
        for name in names
    )


TIDY = SPECTRA.stack().rename_axis(["sample", "Wavelength (nm)"]).rename("Abs").reset_index()
WOBBLE = 23.4 + np.arange(len(AXIS)) % 3 / 10
PLATE = "\nResults\n,1,2,3,4,5\n" + "".join(f"{row},1,2,3,4,5,Mean Max OD\n" for row in "ABCDEFGH")
OF_LABS = {
    "temperature": beside(**{"Temperature(°C)": WOBBLE}),
    "temperature of a plate reader": beside(**{"T° Read 1:Spectrum": WOBBLE}),
    "mean and deviation": beside(Mean=SPECTRA.mean(), SD=SPECTRA.std()),
    "dark and reference": beside(Dark=WOBBLE, Reference=WOBBLE * 900),
    "transmittance too": beside(**{f"{name} %T": 100 * 10 ** -SPECTRA.loc[name] for name in NAMES}),
    "transmittance by its unit": "Wavelength,mix1,mix2,mix10,other\nnm,Abs,Abs,Abs,%T\n"
    + COLUMNS.replace("\n", ",9\n"),
    "baseline": beside(**{"Baseline 100%T": WOBBLE}),
    "summary below": "Wavelength,mix1,mix2,mix10\n" + COLUMNS + PLATE,
    "summary above": PLATE + "\nWavelength,mix1,mix2,mix10\n" + COLUMNS,
    "maxima below": "Wavelength,mix1,mix2,mix10\n" + COLUMNS + "\n,mix1,mix2,mix10\n,480,550,610\n~End\n",
    "a block for each": stacked("Date,5 March\nGain,2\nWavelength,{name}\n"),
    "a title for each": stacked("\n{name}\n5/3/24 10:00\nWavelength (nm),10mm Absorbance\n"),
    "two blocks of wells": SPECTRA[:2].T.to_csv(index_label="nm") + "\nNext\n" + SPECTRA[2:].T.to_csv(index_label="nm"),
    "rows of means": pd.concat([SPECTRA, SPECTRA.agg(["mean", "std"])]).to_csv(),
    "rows, units under the axis": SPECTRA.to_csv().replace("\n", "\nunit" + ",AU" * len(AXIS) + "\n", 1),
    "rows, the axis named in the corner": SPECTRA.to_csv(index_label="Wavelength"),
    "masses": SPECTRA.rename(columns="mz{}".format).to_csv(),
    "axis last": SPECTRA.T.assign(Wavelength=AXIS).to_csv(index=False),
    "axis last, any heading": SPECTRA.T.assign(Golflengte=AXIS).to_csv(index=False),
    "tidy": TIDY.to_csv(index=False),
    "tidy, from R": TIDY.assign(day="Mon").to_csv(),
    "tidy, names last": TIDY.iloc[:, [1, 2, 0]].to_csv(index=False),
    "tidy, by wavelength": TIDY.sort_values("Wavelength (nm)", ascending=False, kind="stable").to_csv(index=False),
    "rows, a temperature": pd.concat([pd.DataFrame([WOBBLE], ["Temp. [°C]"], AXIS), SPECTRA]).to_csv(),
    "rows, summary below": SPECTRA.to_csv() + PLATE,
    "rows, two plates": SPECTRA[:2].to_csv() + "\nPlate 2\n" + SPECTRA[2:].to_csv(),
    "rows, the axis under a header": "Well,Content"
    + ",Raw Data" * len(AXIS)
    + "\n"
    + pd.concat([pd.DataFrame({"Wavelength [nm]": "Sample"}, NAMES), SPECTRA], axis=1).to_csv(),
    "in a margin": "".join(f",{line}\n" for line in ("Wavelength,mix1,mix2,mix10\n" + COLUMNS + PLATE).split("\n")),
    "padded with NUL": "Serial: 12\0\0\0\0\0\0\0\0\n" + SPECTRA.to_csv(),
}


@pytest.mark.parametrize("layout", OF_LABS)
def test_only_the_spectra_are_taken(tmp_path, layout):
    found = read_spectra(written(tmp_path, OF_LABS[layout]))
    assert_same(found)
    assert not any("transmittances" in note for note in found.attrs["notes"])


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("nm,ABS,%T\n", "{x},{y},{x}5\n"),
        ("Jaz Data File\n>>>>>Begin<<<<<\nW\tD\tR\tS\tP\n", "{x}\t9\t90\t{y}2\t{y}\n"),
        ("Wave;Sample;Dark;Reference;Absorbance\n[nm];[counts];[counts];[counts];[A.U.]\n", "{x};{y}7;3;9;{y}\n"),
        ("Raman Shift;Dark;Raw data #1;Dark Subtracted #1;%TR #1;Absorbance #1;\n", "{x};3;{y}1;{y};0;0;\n"),
        ("Wavelength,Intensity,Error\n", "{x},{y},0.0{y:.0f}\n"),
    ],
)
def test_a_file_of_several_quantities_is_one_spectrum(tmp_path, head, line):
    for name in NAMES:
        written(tmp_path, stacked(head, line, [name]), f"{name}.txt")
    found = read_spectra(tmp_path)
    assert_same(found)
    assert len(found.attrs["notes"]) < 4


def test_samples_may_be_named_like_readings(tmp_path):
    named = SPECTRA.set_axis(["dark beer", "Reference", "T"])
    assert_same(read_spectra(written(tmp_path, named.T.to_csv(index_label="nm"))), named)
    for names in (
        ["Sample 1", "Sample 2", "Sample 3"],
        ["A1", "B1", "T1"],
        ["A", "B", "C"],
        ["t0", "Temperature 5", "Temperature 9"],
    ):
        named = SPECTRA.set_axis(names)
        assert_same(read_spectra(written(tmp_path, named.T.to_csv(index_label="nm"))), named)


@pytest.mark.parametrize("head", ["", "nm,Abs\n", "x,y\n", "\nNext scan\nnm,Abs\n"])
def test_scans_on_a_repeating_axis(tmp_path, head):
    found = read_spectra(written(tmp_path, stacked(head), "a.csv"))
    assert_same(found, SPECTRA.set_axis(["a 1", "a 2", "a 3"]))


def test_an_overflow_is_a_missing_value(tmp_path):
    found = read_spectra(written(tmp_path, SPECTRA.T.mask(SPECTRA.T > 1, "OVRFLW").to_csv(index_label="Wavelength")))
    assert_same(found, SPECTRA.mask(SPECTRA > 1))


def kinetics(times):
    left = np.exp(-np.arange(len(times)) / 30)
    return pd.DataFrame(np.c_[left, 1 - left] @ SPECTRA.to_numpy()[:2], times, AXIS).round(5)


@pytest.mark.parametrize("corner", ["Time (s)", "RT", "", "Temperature", "Time/Wavelength"])
@pytest.mark.parametrize("n_times", [30, 200])
def test_time_is_no_axis_beside_wavelengths(tmp_path, corner, n_times):
    run = kinetics(np.arange(n_times) * 2.5)
    for table in (run, run.T)[: 1 + (corner in ("", "Time/Wavelength"))]:
        np.testing.assert_array_equal(read_spectra(written(tmp_path, table.to_csv(index_label=corner))), run)


def test_two_likely_axes_are_a_question(tmp_path):
    path = written(tmp_path, kinetics(np.arange(60, 3000, 60)).to_csv())
    with pytest.raises(InputError, match="may be the axis"):
        read_spectra(path)
    assert read_spectra(path, transpose=False).shape == (49, len(AXIS))


def test_what_is_known_of_each_spectrum(tmp_path):
    run = kinetics([f"0:01:{second:02}" for second in range(10)])
    for name in "ab":
        written(tmp_path, run.assign(pH=7.5).to_csv(index_label="Time"), f"{name}.csv")
    about = open_whole(tmp_path, Notes()).outputs
    assert about[["time", "pH", "run"]].to_numpy().tolist() == [[60 + t, 7.5, run] for run in "ab" for t in range(10)]


@pytest.mark.parametrize("corner", ["x,y", ",", "X (µm),Y (µm)"])
def test_a_map_keeps_its_coordinates(tmp_path, corner):
    places = pd.MultiIndex.from_tuples([(0, 0.0), (0, 2.5), (2.5, 0.0)])
    text = corner + SPECTRA.set_axis(places).to_csv()[1:]
    matrix = open_whole(written(tmp_path, text), Notes())
    table, about = matrix.values, matrix.outputs
    assert_same(table, SPECTRA.set_axis(["0 0", "0 2.5", "2.5 0"]))
    assert list(zip(about["x"], about["y"], strict=True)) == list(places)


def test_the_axis_keeps_its_title(tmp_path):
    for layout in ("columns", "columns, units"):
        assert read_spectra(written(tmp_path, LAYOUTS[layout])).columns.name == "Wavelength (nm)"


def test_excitation_emission_maps_are_unfolded(tmp_path):
    excitation = np.arange(300, 400, 10)
    light = pd.DataFrame(np.outer(peaks(excitation + 150)[0], SPECTRA.iloc[0]), excitation, AXIS)
    written(tmp_path, light.to_csv(), "a.csv")
    written(tmp_path, (2 * light).T.to_csv(), "b.csv")
    found = read_spectra(tmp_path)
    assert (list(found.index), found.shape[1]) == (["a", "b"], light.size)
    np.testing.assert_allclose(found["ex330_em480"], np.array([1, 2]) * light.at[330, 480])
