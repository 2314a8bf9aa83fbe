"""Tables of genes as pipelines and archives write them."""

import numpy as np
import pandas as pd
import pytest

from unweave import InputError
from unweave.api.matrices import open_whole
from unweave.io.matrices import read_whole
from unweave.messages import Notes

RANDOM = np.random.default_rng(0)
COUNTS = pd.DataFrame(
    RANDOM.poisson(RANDOM.gamma(1, 100, (60, 1)), (60, 4)),
    [f"ENSG{n:011}" for n in range(60)],
    ["ko_1", "ko_2", "wt_1", "wt_2"],
)
SYMBOLS = [f"S{n}x" for n in range(60)]
GROUPS = ["ko", "ko", "wt", "wt"]


def tabbed(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def read(folder, files, notes=None):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return read_whole(folder if len(files) > 1 else folder / name, notes or Notes())


def assert_counts(found):
    assert found.values.to_dict("split") == COUNTS.to_dict("split")


def rows_of(counts, line):
    return "".join(line.format(g=gene, n=n, x=n / 3) + "\n" for gene, n in counts.items()).replace(" ", "\t")


STAR = "".join(f"N_{name} 9 9 9\n" for name in ("unmapped", "multimapping", "noFeature", "ambiguous"))
QUANTIFIERS = {
    "salmon": {
        "{}/quant.genes.sf": ("Name Length EffectiveLength TPM NumReads\n", "{g} 900 700.5 {x} {n}.1"),
        "{}/quant.sf": ("Name Length EffectiveLength TPM NumReads\n", "T{g} 900 700.5 {x} {n}"),
    },
    "kallisto": {"{}/abundance.tsv": ("target_id length eff_length est_counts tpm\n", "{g} 900 700.5 {n} {x}")},
    "RSEM": {
        "{}.genes.results": (
            "gene_id transcript_id(s) length expected_count TPM FPKM posterior_mean_count pme_TPM\n",
            "{g} T{g} 900 {n} {x} {x} {x} {x}",
        ),
        "{}.isoforms.results": ("transcript_id gene_id expected_count IsoPct\n", "T{g} {g} {n} 100"),
    },
    "STAR": {"{}_ReadsPerGene.out.tab": (STAR, "{g} {n} 0 {n}"), "{}_SJ.out.tab": ("", "chr1 {n} {n} 1 1")},
    "HTSeq": {"{}.txt": ("__no_feature  9\n", "{g} S{g} {n}")},
    "GDC": {
        "{}.tsv": (
            "#gene-model:36\ngene_id gene_name unstranded stranded_first tpm_unstranded\nN_unmapped  9 9 \n",
            "{g} S{g} {n} 0 {x}",
        )
    },
}


@pytest.mark.parametrize("tool", QUANTIFIERS)
def test_a_quantifiers_own_folder(tmp_path, tool):
    files = {
        name.format(sample): head.replace(" ", "\t") + rows_of(counts, line)
        for sample, counts in COUNTS.items()
        for name, (head, line) in QUANTIFIERS[tool].items()
    }
    assert_counts(read(tmp_path, files))
    assert_counts(read_whole(tmp_path / "*", Notes()))


EXTRAS = {
    "statistics": {"baseMean": 5.5, "log2FoldChange": 0.1, "pvalue": 0.5, "padj": 0.9},
    "summaries": {"Mean": 5.5, "SD": 1.5},
    "other quantities": {f"{sample}_FPKM": 0.5 for sample in COUNTS},
    "detection": {f"{sample}.Detection Pval": 0.5 for sample in COUNTS},
}


@pytest.mark.parametrize("kind", EXTRAS)
def test_what_is_no_sample_is_named_and_kept_as_an_annotation(tmp_path, kind):
    found = read(tmp_path, {"a.csv": COUNTS.assign(**EXTRAS[kind]).to_csv()}, notes := Notes())
    assert_counts(found)
    assert list(found.outputs) == list(EXTRAS[kind])
    assert next(iter(EXTRAS[kind])) in " ".join(notes.facts)


BODY = [[gene, *counts] for gene, counts in COUNTS.iterrows()]
DESCRIBED = {
    "GCT 1.3": tabbed(
        ["#1.3"],
        [60, 4, 1, 2],
        ["id", "landmark", *COUNTS],
        ["group", "na", *GROUPS],
        ["hours", "na", 6, 24, 6, 24],
        *([gene, 1, *counts] for gene, *counts in BODY),
    ),
    "GEO": tabbed(
        ["!Series_title", '"A, B"'],
        ["!Sample_title", *"abcd"],
        ["!Sample_characteristics_ch1", *(f'"group: {group}"' for group in GROUPS)],
        ["!Sample_taxid_ch1", *[9606] * 4],
        ["!series_matrix_table_begin"],
        ['"ID_REF"', *COUNTS],
        *BODY,
        ["!series_matrix_table_end"],
    ),
    "rows under the header": tabbed(["gene", *COUNTS], ["group", *GROUPS], ["batch", 1, 2, 1, 2], *BODY),
    "tidy": COUNTS.T.assign(group=GROUPS)
    .reset_index(names="sample")
    .melt(["sample", "group"], None, "gene", "count")
    .to_csv(index=False),
}


@pytest.mark.parametrize("layout", DESCRIBED)
def test_what_a_file_says_of_its_samples(tmp_path, layout):
    found = read(tmp_path, {"a.txt": DESCRIBED[layout]})
    assert_counts(found)
    assert list(found.points["group"]) == GROUPS


@pytest.mark.parametrize("layout", ["GCT 1.3", "GEO"])
def test_a_declared_end_shows_a_cut(tmp_path, layout):
    with pytest.raises(InputError, match="cut off"):
        read(tmp_path, {"a.txt": "".join(DESCRIBED[layout].splitlines(True)[:-3])})


def test_names_show_that_genes_are_in_columns(tmp_path):
    assert_counts(read(tmp_path, {"a.csv": COUNTS.T.to_csv()}))
    cells = COUNTS.set_axis(SYMBOLS).set_axis([f"ACGTACGTACGTACG{base}-1" for base in "ACGT"], axis=1)
    assert read(tmp_path, {"a.csv": cells.T.to_csv()}).values.to_dict() == cells.to_dict()


def test_genes_go_by_the_names_that_are_asked_for():
    found = open_whole(COUNTS.assign(gene_name=SYMBOLS), Notes(), genes=SYMBOLS[:9])
    assert found.values.to_dict() == COUNTS.set_axis(SYMBOLS).to_dict()
