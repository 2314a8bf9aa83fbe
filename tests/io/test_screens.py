"""Screens as tables, with and without a sample sheet."""

import numpy as np
import pandas as pd
import pytest

from unweave import InputError
from unweave.io.screens import read_screen
from unweave.messages import Notes

GENES = ["WT1", "NA", *(f"G{n}" for n in range(10))]
TARGETS = ["WT", "WT", "G1", "G1", "G2", "G2"]
COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(40, (12, 6)), GENES, [f"{n}-a" for n in range(6)])
SHEET = pd.DataFrame({"sample": COUNTS.columns, "target": TARGETS, "batch": ["01", "02"] * 3})


@pytest.fixture
def put(tmp_path):
    def put(name, text):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return put


def assert_counts(assay, column="target"):
    assert list(assay.genes.index) == GENES
    np.testing.assert_array_equal(assay.values, COUNTS.T)
    assert list(assay.samples[column] if column else assay.samples.index) == TARGETS


@pytest.mark.parametrize("table", [COUNTS, COUNTS.T], ids=["genes in rows", "genes in columns"])
def test_a_sheet_in_another_order_gives_labels_and_orientation(put, table):
    counts, sheet = put("counts.csv", table.to_csv()), put("sheet.csv", SHEET[::-1].to_csv(index=False))
    for data, samples in ((counts, sheet), ([sheet, counts], None), (counts.parent, None), (table, SHEET[::-1])):
        assay = read_screen(data, Notes(), samples=samples)
        assert_counts(assay)
        assert list(assay.samples["batch"]) == ["01", "02"] * 3


@pytest.mark.parametrize(
    "text",
    [
        SHEET.to_csv(),
        SHEET.iloc[:, ::-1].to_csv(sep=";", index=False),
        SHEET.set_index("sample").to_csv(sep="\t", index_label=False),
        "Plate layout,,\nMade by:,A. Person\n\n" + SHEET.to_csv(index=False).replace("-a", "-A "),
        pd.concat([SHEET, SHEET[:1]]).to_csv(index=False),
    ],
)
def test_sheets_as_they_are_saved(put, text):
    assert_counts(read_screen([put("counts.csv", COUNTS.to_csv()), put("sheet.csv", text)], Notes()))


def test_sheets_without_a_header(put):
    for sheet in (put("a.txt", SHEET.iloc[:, :2].to_csv(header=False, index=False)), dict(SHEET.iloc[:, :2].values)):
        assert_counts(read_screen(COUNTS, Notes(), samples=sheet), "perturbation")


def test_samples_without_names_follow_the_sheet():
    assert_counts(read_screen(COUNTS.T.reset_index(drop=True), Notes(), samples=SHEET))


def test_log_ratios_with_genes_that_sound_like_controls():
    table = COUNTS.rename({"G0": "lacZ"}).set_axis(GENES[3:9], axis=1)
    np.testing.assert_array_equal(read_screen(table, Notes()).values, table.T)


def test_names_that_r_changed():
    assert_counts(read_screen(COUNTS.rename(columns=lambda name: f"X{name[0]}.a"), Notes(), samples=SHEET))


def test_a_sheet_that_does_not_fit():
    notes = Notes()
    assert read_screen(COUNTS, notes, samples=SHEET[1:]).samples["target"].isna().tolist() == [True] + [False] * 5
    assert "The sample sheet lacks 1 sample: '0-a'." in notes.facts
    with pytest.raises(InputError, match="differing rows for '0-a'"):
        read_screen(COUNTS, Notes(), samples=pd.concat([SHEET, SHEET[:1].assign(target="G3")]))
    with pytest.raises(InputError, match="No column of the sample sheet names the samples"):
        read_screen(COUNTS.rename_axis("gene"), Notes(), samples=SHEET.assign(sample=list("uvwxyz"), target="x"))


def test_feature_counts(put):
    about = pd.DataFrame({"Chr": ["1"] * 10 + ["X", "2;2"], "Start": 5, "End": 90, "Strand": "+", "Length": 86}, GENES)
    table = pd.concat([about, COUNTS.rename(columns="/data/{}_Aligned.sortedByCoord.out.bam".format)], axis=1)
    text = '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "a.gtf"\n'
    counts = put("counts.txt", text + table.to_csv(sep="\t", index_label="Geneid"))
    assert_counts(read_screen([counts, put("sheet.csv", SHEET.to_csv(index=False))], Notes()))


def test_one_file_for_each_sample(put):
    files = [put(f"{n}.counts", COUNTS[n].to_csv(sep="\t", header=False) + "__no_feature\t9999\n") for n in COUNTS]
    assert_counts(read_screen(files, Notes(), samples=SHEET))


@pytest.mark.parametrize("turned", [False, True])
def test_samples_named_for_their_targets(put, turned):
    table = COUNTS.set_axis(TARGETS, axis=1)
    table = table.T if turned else table
    for data in (table, put("counts.csv", table.to_csv()), put("gene.csv", table.to_csv(index_label="gene"))):
        assert_counts(read_screen(data, Notes()), None)


@pytest.mark.parametrize("heading", ["perturbation", "what"])
@pytest.mark.parametrize("index", [False, True])
def test_labels_in_a_column(put, heading, index):
    table = pd.concat(
        [pd.DataFrame({"batch": [1, 2] * 3, heading: TARGETS, "pH": 7}, COUNTS.columns), COUNTS.T], axis=1
    )
    for data in (table if index else table.reset_index(drop=True), put("a.csv", table.to_csv(index=index))):
        assert_counts(read_screen(data, Notes(), annotations=["pH"]), heading)


def test_an_orientation_that_cannot_be_told_is_asked_for(put):
    square = COUNTS[2:8].set_axis(GENES[2:8], axis=1)
    with pytest.raises(InputError, match="Set transpose=False for rows or transpose=True for columns"):
        read_screen(square, Notes())
    np.testing.assert_array_equal(read_screen(square, Notes(), transpose=True).values, square)
    np.testing.assert_array_equal(
        read_screen(put("a.csv", square.to_csv(index_label="gene")), Notes()).values, square.T
    )


def test_dream3(put):
    def file(name, mark):
        strains = pd.Index(["wt", *(f"{gene}({mark})" for gene in GENES[2:7])], name="strain")
        return put(name, COUNTS[2:7].T.set_axis(strains).to_csv(sep="\t"))

    assay = read_screen([file("null-mutants.tsv", "-/-"), file("heterozygous.tsv", "+/-")], Notes())
    assert list(assay.samples["strain"].iloc[[0, 1, 7]]) == ["wt", "G0(-/-)", "G0(+/-)"]
    np.testing.assert_array_equal(assay.values, np.vstack([COUNTS[2:7].T] * 2))


def test_dream4(put):
    square = COUNTS[2:8].T / 7
    tables = {"wildtype": square[:1], "knockouts": square, "knockdowns": square / 2, "timeseries": square}
    files = [put(f"insilico_1_{name}.tsv", table.to_csv(sep="\t", index=False)) for name, table in tables.items()]
    assay = read_screen(files, Notes())
    assert list(assay.samples["perturbation"]) == ["control", *GENES[2:8], *GENES[2:8]]
    assert list(assay.samples["guide"]) == ["wildtype"] + ["knockout"] * 6 + ["knockdown"] * 6
    np.testing.assert_allclose(assay.values, np.vstack([square[:1], square, square / 2]))
    knockouts = (square * (1 - np.eye(6))).reset_index(drop=True)
    frames = read_screen([knockouts, square.reset_index(drop=True)], Notes())
    assert list(frames.samples["guide"]) == ["knockout"] * 6 + ["knockdown"] * 6
    with pytest.raises(InputError, match="different networks"):
        read_screen([put(f"insilico_size10_{n}_knockouts.tsv", "") for n in (1, 2)], Notes())
    with pytest.raises(InputError, match="have no names"):
        read_screen(put("a.tsv", square[:4].to_csv(index=False)), Notes())


def test_anndata_in_memory_and_on_disk(tmp_path):
    import anndata

    from unweave.io.containers import as_frame

    data = anndata.AnnData(COUNTS.T.astype(float))
    data.write_h5ad(tmp_path / "a.h5ad")
    data.write_h5ad(tmp_path / "a.h5")
    backed = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    for source in (data, tmp_path / "a.h5ad", tmp_path / "a.h5", backed):
        assay = read_screen(source, Notes(), samples=SHEET)
        assert list(assay.samples["target"]) == TARGETS
        np.testing.assert_array_equal(as_frame(assay), COUNTS)
    backed.file.close()
    assert data.obs.columns.empty


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("{}/quant.sf", "Name\tLength\tEffectiveLength\tTPM\tNumReads", "{}\t900\t750.5\t1.5\t{}"),
        ("{}/abundance.tsv", "target_id\tlength\teff_length\test_counts\ttpm", "{}\t900\t750.5\t{}\t1.5"),
        (
            "{}.genes.results",
            "gene_id\ttranscript_id(s)\tlength\texpected_count\tTPM\tFPKM",
            "{}\tT1,T2\t900\t{}\t1\t2",
        ),
        ("{}_ReadsPerGene.out.tab", "N_unmapped\t5\t5\t5\nN_noFeature\t7\t90\t8", "{}\t{}\t1\t2"),
    ],
    ids=["salmon", "kallisto", "RSEM", "STAR"],
)
def test_a_quantifier_s_file_is_one_sample(put, tmp_path, name, header, row):
    for sample, counts in COUNTS.items():
        (tmp_path / name.format(sample)).parent.mkdir(exist_ok=True)
        put(name.format(sample), "\n".join([header, *(row.format(*pair) for pair in counts.items())]))
    for data in (tmp_path, tmp_path / name.format("*")):
        assert_counts(read_screen(data, Notes(), samples=SHEET[::-1]))


def test_a_workbook_may_hold_its_own_sample_sheet(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"sample": ["x", "y"], "target": ["WT", "G1"]}).to_excel(book, sheet_name="other", index=False)
        SHEET[::-1].to_excel(book, sheet_name="samples", index=False)
        COUNTS.to_excel(book, sheet_name="counts")
    for samples in (None, path):
        assert_counts(read_screen(path, Notes(), samples=samples))


def test_labels_follow_the_index_of_a_series_and_the_order_of_an_array():
    table = COUNTS.T.reset_index(drop=True)
    assert_counts(read_screen(table, Notes(), samples=np.array(TARGETS)), "perturbation")
    shuffled = read_screen(table.iloc[[3, 0, 5, 1, 4, 2]], Notes(), samples=pd.Series(TARGETS))
    assert list(shuffled.samples["perturbation"]) == [TARGETS[at] for at in (3, 0, 5, 1, 4, 2)]


def test_a_sheet_of_other_samples_does_not_turn_the_table():
    with pytest.raises(InputError, match="They are '0-a'"):
        read_screen(COUNTS.rename_axis("gene"), Notes(), samples=SHEET.assign(sample=list("uvwxyz")))


def test_the_levels_of_an_index_are_annotations():
    table = COUNTS.T.set_axis(pd.MultiIndex.from_frame(SHEET))
    assert_counts(read_screen(table, Notes()))
    with pytest.raises(InputError, match="several levels"):
        read_screen(table.T, Notes())


def test_a_table_that_measures_no_gene_is_refused():
    calls = pd.DataFrame({"cell_barcode": COUNTS.columns, "num_features": 1, "feature_call": TARGETS, "num_umis": 9})
    with pytest.raises(InputError, match="Found no genes"):
        read_screen(calls, Notes())


def test_a_tidy_table_keeps_its_labels():
    long = COUNTS.T.assign(sample=COUNTS.columns, target=TARGETS).melt(["sample", "target"], None, "gene", "count")
    assert_counts(read_screen(long, Notes()))


def test_the_wild_type_of_a_challenge_is_found_or_asked_for(put):
    square = COUNTS[2:8].T / 7
    knockouts = put("insilico_size10_1_knockouts.tsv", square.to_csv(sep="\t", index=False))
    with pytest.raises(InputError, match=r"insilico_size10_1_wildtype\.tsv"):
        read_screen(knockouts, Notes())
    put("insilico_size10_1_wildtype.tsv", square[:1].to_csv(sep="\t", index=False))
    assert list(read_screen(knockouts, Notes()).samples["perturbation"]) == [*square.columns, "control"]


def test_a_folder_with_anndata_is_not_read_as_tables(put):
    with pytest.raises(InputError, match=r"Give the file itself: .*screen\.h5ad"):
        read_screen(put("screen.h5ad", "").parent, Notes())


@pytest.mark.parametrize("form", ["Sample_{}", "{}_count", "{}_S7_L001_R1_001.fastq.gz", "00{}"])
def test_what_a_pipeline_adds_to_every_name(form):
    assert_counts(read_screen(COUNTS.rename(columns=form.format), Notes(), samples=SHEET[::-1]))


def test_a_sheet_in_pieces_or_on_its_side(put):
    turned = put("turned.csv", SHEET.set_index("sample").T.to_csv())
    for samples in (turned, [SHEET[:3], SHEET[3:].iloc[:, ::-1]], [SHEET[:3], SHEET[3:].assign(rin=7)]):
        assert_counts(read_screen(COUNTS, Notes(), samples=samples))


def test_measures_of_quality_beside_the_genes_are_no_genes():
    table = COUNTS.T.assign(**{"target": TARGETS, "nCount_RNA": COUNTS.sum(), "percent.mt": 0.5})
    assert_counts(assay := read_screen(table, Notes()))
    assert assay.samples["nCount_RNA"].tolist() == COUNTS.sum().tolist()


@pytest.mark.parametrize(
    ("column", "listed"), [("{}_S7", "{}"), ("{}", "{}_R1.fastq.gz"), ("GSM1{0}_x.CEL.gz", "GSM1{}")]
)
def test_names_match_without_what_a_sequencer_or_geo_added(column, listed):
    names = range(11, 17) if "GSM" in column else list("uvwxyz")
    sheet = SHEET.assign(sample=list(map(listed.format, names)))[::-1]
    assert_counts(read_screen(COUNTS.set_axis(list(map(column.format, names)), axis=1), Notes(), samples=sheet))
