"""Tables of numbers, as users save them."""

import bz2
import csv
import gzip
import io
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from unweave import InputError
from unweave.io import files
from unweave.io.matrices import read_matrix, read_whole
from unweave.io.table import block, page
from unweave.io.table.numerals import Marks
from unweave.io.tsv import write_tsv
from unweave.messages import Notes

TABLE = pd.DataFrame(
    np.random.default_rng(0).normal(0, 3, (12, 4)).round(4),
    pd.Index(
        ["NA", "nan", "007", "1e3", "TRUE", "NKX2-1", "Müller", "a b", "1-Mar", "None", "MAX", "5'UTR"], name="gene"
    ),
    ["WT_1", "WT_2", "KO 1", "5 µM"],
)
CSV = TABLE.to_csv(lineterminator="\n")
LINES = CSV.splitlines()


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", notes=None, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_matrix(tmp_path / name, Notes() if notes is None else notes, **options)

    return read


def assert_same(found, expected):
    assert (list(found.index), list(found.columns)) == (list(expected.index), list(expected.columns))
    np.testing.assert_allclose(found.to_numpy(), expected.to_numpy(float), rtol=1e-8)


def with_line(at, line):
    return "\n".join([*LINES[:at], line, *LINES[at:]])


SAVED = {
    "clean": CSV,
    "tabs": TABLE.to_csv(sep="\t"),
    "bars": TABLE.to_csv(sep="|"),
    "semicolons and decimal commas": TABLE.to_csv(sep=";", decimal=","),
    "tabs and decimal commas": TABLE.to_csv(sep="\t", decimal=","),
    "quoted decimal commas": TABLE.to_csv(decimal=","),
    "all quoted": TABLE.to_csv(quoting=csv.QUOTE_ALL),
    "spaces after commas": CSV.replace(",", ", "),
    "CRLF and BOM": ("\ufeff" + CSV.replace("\n", "\r\n")).encode(),
    "CR": CSV.replace("\n", "\r"),
    "UTF-16": TABLE.to_csv(sep="\t").encode("utf-16"),
    "Windows-1252": CSV.encode("cp1252"),
    "decomposed accents": CSV.replace("ü", "u\u0308"),
    "minus signs": CSV.replace(",-", ",−"),
    "no corner": CSV.removeprefix("gene,"),
    "no corner, saved again": "\n".join([LINES[0].removeprefix("gene,") + ",", *LINES[1:]]),
    "write.table": TABLE.to_csv(sep=" ", quoting=csv.QUOTE_NONNUMERIC, index_label=False),
    "row numbers": TABLE.reset_index().to_csv(),
    "names last": TABLE.assign(gene=TABLE.index).to_csv(index=False),
    "closing commas": CSV.replace("\n", ",\n"),
    "closing commas below the header": "\n".join([LINES[0], *(line + "," for line in LINES[1:])]),
    "left margin": "\n".join("," + line for line in LINES),
    "title": "Experiment 12, second run\n\n" + CSV,
    "padded title": "Experiment 12,,,,\n,,,,\n" + CSV,
    "group names": ",controls,,treated,\n" + CSV,
    "units": with_line(1, ",log2,log2,log2,log2"),
    "empty rows": with_line(5, "\n,,,,\n"),
    "remark": with_line(5, "# second plate"),
    "header twice": with_line(5, LINES[0]),
    "footer": CSV + "Total,1,2,3,4\n\nExported on 5 March\n",
    "numbers in the preamble": "!title,a,b,c,d\n!id,x,y,z,w\n!taxon,9606,9606,9606,9606\n!begin\n" + CSV + "!end\n",
    "description": TABLE.assign(about='binds "DNA", at 2 sites;\nsee notes').to_csv(),
    "long": TABLE.stack().rename_axis(["gene", "sample"]).swaplevel().to_csv(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, way):
    assert_same(read(SAVED[way]), TABLE)


def test_packed_files_and_workbooks(read, tmp_path):
    assert_same(read(gzip.compress(CSV.encode()), "a.CSV.GZ"), TABLE)
    assert_same(read(bz2.compress(CSV.encode()), "a.csv.bz2"), TABLE)
    assert_same(read(SAVED["tabs"], "text.xls"), TABLE)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["this file"]}).to_excel(book, sheet_name="notes")
        TABLE.to_excel(book, sheet_name="data", startrow=2, startcol=1)
    notes = Notes()
    assert_same(read_matrix(tmp_path / "a.xlsx", notes), TABLE)
    assert "'data' of 'a.xlsx', and not the smaller 'notes'" in notes.facts[0]


def test_guesses_are_said(read):
    notes = Notes()
    read("A title\n" + TABLE.assign(about="text").to_csv(sep=";", decimal=",") + "The end\n", notes=notes)
    for guess in ("1 line above and 1 line below", "as decimal marks", "columns 'about'"):
        assert guess in " ".join(notes.facts)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ('gene,a,b\ng,"1,234",12\nh,3,"12,345"', 1234),
        ("gene\ta\tb\ng\t1,234.5\t12\nh\t3\t12,345", 1234.5),
        ("gene;a;b\ng;1.234,5;12\nh;3;0,25", 1234.5),
        ("gene;a;b\ng;1,234;12\nh;3;12,345", 1.234),
        ("gene;a;b\ng;1\u00a0234,5;12\nh;3;0,5", 1234.5),
    ],
)
def test_marks_between_thousands(read, text, first):
    assert read(text).iat[0, 0] == first


def test_missing_values_stay_in_their_place(read):
    found = read("gene,a,b,c\nfirst,,,\ng,NA,1,#N/A\nh,2,,inf\ni,3,4,5\nlast,NA,NA,NA\n")
    expected = [[np.nan] * 3, [np.nan, 1, np.nan], [2, np.nan, np.inf], [3, 4, 5], [np.nan] * 3]
    assert_same(found, pd.DataFrame(expected, ["first", "g", "h", "i", "last"], list("abc")))


@pytest.mark.parametrize("corner", ["", "entrez", "GeneID", "anything"])
def test_sorted_numeric_identifiers_are_names(read, corner):
    random = np.random.default_rng(1)
    names = np.cumsum(random.geometric(0.01, 200)).astype(str)
    table = pd.DataFrame(random.poisson(50, (200, 3)), pd.Index(names, name=corner), ["a", "b", "c"])
    assert_same(read(table.to_csv()), table)


def test_samples_that_go_by_numbers(read):
    table = TABLE.set_axis(["101", "57", "88", "3"], axis=1)
    assert_same(read(table.to_csv(index_label="Gen")), table)


def test_tables_without_names(read):
    values = np.random.default_rng(2).normal(size=(10, 7)).round(3)
    assert_same(read(pd.DataFrame(values).to_csv(header=False, index=False)), pd.DataFrame(values))
    assert_same(read(TABLE.to_csv(header=False)), TABLE.set_axis(range(4), axis=1))


def test_samples_in_rows_are_turned(read):
    table = pd.DataFrame(np.random.default_rng(3).normal(size=(80, 5)), columns=list("abcde")).rename("g{}".format)
    assert_same(read(table.T.to_csv(index_label="sample")), table)
    assert_same(read(table.T.to_csv(), transpose=True), table)
    assert_same(read(table.T.to_csv(index_label="sample"), transpose=False), table.T)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CSV[:-20], "a.csv", "line 13 has . of 5 cells. The file seems to be cut off"),
        (with_line(4, "Second plate"), "a.csv", "line 5 interrupts the numbers"),
        (with_line(4, "g,1,2,3"), "a.csv", "line 5 has 4 of 5 cells"),
        (with_line(4, "g,h,1,2,3,4"), "a.csv", "line 5 has 6 of 5 cells"),
        (with_line(1, "g,1,O.5,3,4"), "a.csv", "line 2, column 'WT_2' holds 'O.5'"),
        (with_line(13, 'g,1,"0,5",3,4'), "a.csv", "line 14, column 'WT_2' holds '0,5'"),
        (with_line(4, "g,1,81e3104049863b72,3,4"), "a.csv", "holds '81e3104049863b72'"),
        (with_line(4, 'g,1,2,3,"4'), "a.csv", "line 5 has a quote that is never closed"),
        ("gene\ta\tb\ng\t1,234\t12\nh\t3\t12,345", "a.tsv", "'1,234', in which the mark may set apart"),
        ("gene;a;b\n" + "".join(f"g{n};1.23{n};{n + 1}\n" for n in range(6)), "a.csv", "'1.230', in which the mark"),
        (gzip.compress(CSV.encode())[:-30], "a.csv.gz", "cut off or damaged"),
        (CSV, "a.csv.gz", "Not a gzipped file"),
        (b"PK\x03\x04\x14\x00", "a.xlsx", "cut off, or is no workbook"),
        (bytes(range(256)) * 4, "a.spc", "binary file.*export it as text"),
        (b"PK\x03\x04\x14\x00", "a.zip", "Unpack it"),
        ("", "a.csv", "is empty"),
        (" \n,,\n", "a.csv", "is empty"),
        ("gene,a,b\n", "a.csv", "no table of numbers"),
        ("<html><body>Not found</body></html>", "a.csv", "no table of numbers: it starts with '<html>"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_a_bad_file_is_refused_with_its_cause(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_what_is_no_file_is_refused(tmp_path):
    cases = [(tmp_path / "a.csv", "no file"), ("", "no file"), (tmp_path, "holds no file"), ([], "empty"), (3, "int")]
    for data, message in [
        *cases,
        (io.StringIO(CSV), "from a StringIO"),
        ("https://example.invalid/a.csv", "no network access"),
    ]:
        with pytest.raises(InputError, match=message):
            read_matrix(data, Notes())


def test_the_limit_holds_for_the_unpacked_size(read, monkeypatch):
    monkeypatch.setattr(files, "MOST_BYTES", 1000)
    for content, name in ((CSV * 9, "a.csv"), (gzip.compress(CSV.encode() * 9), "a.csv.gz")):
        with pytest.raises(InputError, match="the limit for a table"):
            read(content, name)


def test_a_big_table_is_read_in_parts(read, monkeypatch):
    monkeypatch.setattr(block, "CELLS_AT_ONCE", 2000)
    table = pd.DataFrame(np.random.default_rng(4).integers(-9, 9, (2500, 3)), columns=list("abc")).rename("g{}".format)
    lines = table.to_csv().splitlines()
    lines[2200] = lines[2200].replace("-", "−")
    assert_same(read("\n".join(lines)), table)
    with pytest.raises(InputError, match="line 2,302, column 'b' holds 'x'"):
        read("\n".join([*lines[:2301], "g,1,x,3", *lines[2301:]]))


def test_tables_of_the_same_genes_are_joined(tmp_path):
    TABLE.iloc[:, :2].to_csv(tmp_path / "a.csv")
    TABLE.iloc[:0:-1, 2:].to_csv(tmp_path / "b.csv")
    notes = Notes()
    assert_same(read_matrix(tmp_path, notes), TABLE[1:])
    assert "Left out 1 gene" in notes.facts[-1]


def test_data_in_memory_are_read_and_left_unchanged():
    from anndata import AnnData
    from scipy import sparse

    frame = TABLE.astype({"WT_1": str}).assign(about="text").reset_index()
    before = frame.copy()
    assert_same(read_matrix(frame, Notes()), TABLE)
    pd.testing.assert_frame_equal(frame, before)
    assert_same(read_matrix(type("Foreign", (), {"to_pandas": lambda _: frame})(), Notes()), TABLE)
    assert_same(read_matrix(frame.iloc[[0, 2, 3]], Notes()), TABLE.iloc[[0, 2, 3]])
    assert list(read_matrix(AnnData(np.ones((30, 2))), Notes()).columns[:2]) == ["0", "1"]
    data = AnnData(TABLE.T, layers={"twice": sparse.csc_matrix(2 * TABLE.T.to_numpy())})
    assert_same(read_matrix(data, Notes()), TABLE)
    assert_same(read_matrix(data, Notes(), layer="twice"), 2 * TABLE)
    with pytest.raises(InputError, match=r"no layer 'counts'.*'twice'"):
        read_matrix(data, Notes(), layer="counts")


NAMES = st.text("abcXY019 ,;\"'=+-@#.é/", min_size=1, max_size=6).map(str.strip).filter(lambda n: n and n[0] != "'")


@st.composite
def tables(draw):
    rows = draw(st.lists(NAMES, min_size=2, max_size=14, unique=True))
    columns = draw(st.lists(NAMES.map("{}s".format), min_size=2, max_size=6, unique=True))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    values = random.normal(size=(len(rows), len(columns))) * 10.0 ** draw(st.integers(-12, 12))
    values[:, 1:][random.random(values[:, 1:].shape) < draw(st.sampled_from([0, 0.2]))] = np.nan
    return pd.DataFrame(values, pd.Index(rows, name="gene"), columns)


@given(tables())
@example(TABLE[:2].set_axis(pd.Index([";", "+0"], name="gene")))
def test_our_own_tables_read_back(tmp_path_factory, table):
    path = tmp_path_factory.mktemp("own") / "weights.tsv"
    write_tsv(table, path)
    assert_same(read_matrix(path, Notes()), table)


@given(tables(), st.sampled_from("\t;,"), st.sampled_from(".,"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_tables_of_any_dialect_read_back(tmp_path_factory, table, separator, decimal, quoting):
    path = tmp_path_factory.mktemp("any") / "table.txt"
    table.to_csv(path, sep=separator, decimal=decimal, quoting=quoting)
    assert_same(read_matrix(path, Notes()), table)


@given(
    st.sampled_from([text for way, text in SAVED.items() if isinstance(text, str) and way != "long"]), st.floats(0, 1)
)
def test_a_file_cut_anywhere_is_refused_or_right_as_far_as_it_goes(tmp_path_factory, text, share):
    path = tmp_path_factory.mktemp("cut") / "table.csv"
    path.write_text(text[: int(len(text) * (0.5 + share / 2))], "utf-8")
    try:
        found = read_matrix(path, Notes())
    except InputError:
        return
    whole = found.iloc[:-1].stack().dropna()
    np.testing.assert_allclose(whole[:-1], TABLE.stack()[whole.index[:-1]])


def test_a_small_table_needs_no_heavy_import(tmp_path):
    TABLE.to_csv(tmp_path / "a.csv")
    code = "import sys, unweave, unweave.io.screens; unweave.read_spectra(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.csv"], text=True).split()
    assert not {"anndata", "h5py", "numba", "scipy", "python_calamine"}.intersection(loaded)


def test_hidden_worksheets_are_not_read(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        TABLE.to_excel(book, sheet_name="data")
        pd.concat([TABLE, TABLE]).to_excel(book, sheet_name="old")
        book.sheets["old"].sheet_state = "hidden"
    assert_same(read_matrix(tmp_path / "a.xlsx", Notes()), TABLE)


@pytest.mark.parametrize(
    ("cell", "place"), [("ZZ100000", "100,000, column 702"), ("XFD1048576", "1,048,576, column 16,384")]
)
def test_a_far_cell_is_named(tmp_path, cell, place):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        TABLE.to_excel(book)
        book.sheets["Sheet1"][cell] = "x"
    with pytest.raises(InputError, match=f"reaches to row {place}"):
        read_matrix(tmp_path / "a.xlsx", Notes())


FILLED = '<table:table-cell office:value-type="float" office:value="1"/>'
GAP = '<table:table-cell table:number-columns-repeated="999"/>'
SHEETS = {
    "a.ods": (
        "content.xml",
        f'<table:table table:name="a"><table:table-row>{FILLED}{GAP}</table:table-row>'
        f'<table:table-row table:number-rows-repeated="89998">{GAP}</table:table-row>'
        f"<table:table-row>{GAP}{FILLED}{GAP}</table:table-row>"
        f'<table:table-row table:number-rows-repeated="900000">{GAP}</table:table-row></table:table>',
    ),
    "a.xlsb": ("xl/worksheets/sheet1.bin", b"\x81\x01\x00\x94\x01\x10" + struct.pack("<4I", 0, 89_999, 0, 999)),
}


@pytest.mark.parametrize("name", SHEETS)
def test_a_far_cell_is_found_before_the_workbook_is_loaded(tmp_path, name):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr(*SHEETS[name])
    with pytest.raises(InputError, match="reaches to row 90,000, column 1,000"):
        read_matrix(tmp_path / name, Notes())


def test_a_far_cell_of_an_xls_is_found_in_its_dimensions(read):
    with pytest.raises(InputError, match="reaches to row 65,536, column 256"):
        read(b"\xd0\xcf" + struct.pack("<2H2I3H", 0x200, 14, 0, 65_536, 0, 256, 0), "a.xls")


@given(
    st.lists(st.sampled_from(["1", "-2.5", "1e3", ".5", "+1", "007", "", "NA", "nan", "-nan", "true", "[1]", "1,5"]))
)
def test_runs_of_numbers_read_as_each_cell_does(cells):
    numbers, words = Marks().read_runs(["\t".join(cells)], "\t", len(cells))
    assert words == {at: cell for at, cell in enumerate(cells) if cell in ("true", "[1]", "1,5")}
    np.testing.assert_array_equal(numbers, pd.to_numeric(cells, errors="coerce"))


def test_a_sheet_among_the_files_describes_the_samples(tmp_path):
    TABLE.to_csv(tmp_path / "a.csv")
    pd.DataFrame({"sample": TABLE.columns, "genotype": list("wwkk")})[::-1].to_csv(tmp_path / "b.csv", index=False)
    assert read_whole(tmp_path, Notes()).points["genotype"].tolist() == list("wwkk")


def test_a_remark_beside_the_table_is_no_part_of_it(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        TABLE.to_excel(book)
        book.sheets["Sheet1"]["H4"], book.sheets["Sheet1"]["I4"] = "dilution", 20
    assert_same(read_matrix(tmp_path / "a.xlsx", Notes()), TABLE)


def test_the_limit_on_lines(read, monkeypatch):
    monkeypatch.setattr(page, "MOST_LINES", 1000)
    with pytest.raises(InputError, match="more than 1,000 lines"):
        read(gzip.compress(b"1,2\n" * 1001), "a.csv.gz")


def test_an_encoding_that_is_only_mentioned_does_not_count(read):
    assert_same(read("Encoding: ISO-8859-1\n" + CSV), TABLE)


def test_a_cell_that_is_merged_over_rows_stands_for_each(tmp_path):
    TABLE.set_index(pd.Index(list("aaaaaabbbbbb"), name="kind"), append=True).swaplevel().to_excel(tmp_path / "a.xlsx")
    (sheet,) = page.read_pages(tmp_path / "a.xlsx")
    assert "".join(line[0] for line in sheet.lines[1:]) == "aaaaaabbbbbb"
