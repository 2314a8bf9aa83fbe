"""Labels as the common sources write them."""

import anndata
import numpy as np
import pandas as pd
import pytest

import unweave
from unweave import InputError
from unweave.messages import Notes
from unweave.screen.assay import Assay
from unweave.screen.design import understand

SYMBOLS = ["A1", "B1", "C1", "D1"]


def opened(columns, genes=None, times=12, **options):
    samples = pd.concat([pd.DataFrame(columns)] * times, ignore_index=True)
    genes = pd.DataFrame(index=SYMBOLS) if genes is None else genes
    values = np.random.default_rng(0).poisson(5, (len(samples), len(genes)))
    notes = Notes()
    return understand(Assay(values, samples, genes), notes, **options), " ".join(notes.facts + notes.warnings)


def measured(screen):
    return dict(screen.targets[["target", "gene"]].to_numpy())


def test_replogle_ids_symbols_and_an_old_name():
    genes = pd.DataFrame({"gene_name": ["A1", "B1", "B1", "NEW"]}, [f"ENSG0{k}" for k in range(4)])
    columns = {"gene_id": ["non-targeting", "ENSG00", "ENSG03"], "gene": ["non-targeting", "A1", "OLD"]}
    screen, said = opened(columns, genes)
    assert screen.settings["labels"] == "gene"
    assert list(screen.genes) == ["A1", "B1 (2)", "B1", "NEW"]
    assert measured(screen) == {"A1": "A1", "OLD": "NEW"}
    assert "more than once" in said
    assert list(opened(columns, genes, labels="gene_id")[0].genes) == list(genes.index)


def test_arc_guides_and_batches_are_found():
    columns = {
        "guide_id": ["non-targeting_1", "non-targeting_2", "A1_x", "A1_y"] * 2,
        "target_gene": ["non-targeting", "non-targeting", "A1", "A1"] * 2,
        "batch": ["one"] * 4 + ["two"] * 4,
    }
    screen, _ = opened(columns)
    assert screen.settings == {
        "labels": "target_gene",
        "control": ["non-targeting"],
        "guide": "guide_id",
        "batch": ["batch"],
    }
    assert set(screen.guide.named(screen.group == 1)) == {"A1_x", "A1_y"}
    screen, _ = opened(columns, guide="none", batch="none")
    assert (screen.settings["guide"], screen.settings["batch"]) == (None, [])


def test_gears_pairs_are_one_perturbation_in_either_order():
    screen, _ = opened({"condition": ["ctrl", "A1+ctrl", "ctrl+A1", "B1+A1", "A1+B1"], "control": [1, 0, 0, 0, 0]})
    assert screen.targets[["perturbation", "target"]].to_numpy().tolist() == [
        ["A1", "A1"],
        ["A1+B1", "A1"],
        ["A1+B1", "B1"],
    ]


def test_letter_case_aliases_and_unmeasured_targets():
    genes = pd.DataFrame({"aliases": ["", "BEE|BE", None, "DEE"]}, SYMBOLS)
    screen, said = opened({"perturbation": ["control", "a1", "BE", "GONE"]}, genes)
    assert measured(screen) == {"BE": "B1", "GONE": "", "A1": "A1"}
    assert "'GONE'. Each stays as a source" in said


def test_overexpression_is_not_pooled_with_knockout():
    screen, _ = opened({"perturbation": ["control", "A1_KO", "A1_OE"]})
    assert list(screen.targets["perturbation"]) == ["A1", "A1 (raised)"]


def test_numbered_sample_names_are_replicates():
    samples = pd.DataFrame(index=["WT_1", "WT_2", "WT_3", "siA1_1", "siA1_2", "siA1_3"])
    screen = understand(Assay(np.arange(1, 25).reshape(6, 4), samples, pd.DataFrame(index=SYMBOLS)), Notes())
    assert screen.in_memory()[1].tolist() == ["control"] * 3 + ["A1"] * 3
    assert len(screen.guide.levels) == 2


def test_controls_may_be_named_by_number_or_in_a_list():
    assert opened({"kind": [0, 1, 2]}, control=0)[0].settings["control"] == ["0"]
    assert opened({"kind": ["x", "none", "A1"]}, control=["x", "none"])[0].targets["target"].tolist() == ["A1"]


def test_a_scrambled_control_is_preferred_to_an_untreated_one():
    screen, said = opened({"condition": ["WT", "siNC", "siA1"]})
    assert screen.settings["control"] == ["siNC"]
    assert "Took 'WT' as perturbed" in said


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"perturbation": ["A1", "B1"]}, {}, "no control among .* 'A1', 'B1'"),
        ({"colour": ["red", "blue"]}, {}, r"'colour' \('blue', 'red'\)"),
        ({"gene": ["ctrl", "A1"] * 2, "target": ["ctrl", "ctrl", "B1", "B1"]}, {}, "Several.*'target'.*'gene'"),
        ({"gene": ["ctrl", "A1"]}, {"labels": "gnee"}, "no such column. The columns are 'gene'"),
        ({"gene": ["ctrl", "A1"]}, {"control": "NT"}, "names 'NT', but .* 'A1', 'ctrl'"),
        ({"gene": ["ctrl", "ctrl"]}, {}, "only controls"),
        ({"gene": ["ctrl", "A1"], "lot": [1, 2]}, {"batch": "lot"}, "No perturbation shares a batch"),
    ],
)
def test_what_is_unclear_is_an_error_that_lists_what_is_there(columns, options, message):
    with pytest.raises(InputError, match=message):
        opened(columns, **options)


def test_a_perturbation_that_is_one_with_its_batch_is_left_out():
    screen, said = opened({"gene": ["ctrl", "A1", "B1", "C1"], "batch": [1, 1, 1, 2]})
    assert list(measured(screen)) == ["A1", "B1"]
    assert "no batch ('batch') in common with the controls: 'C1'" in said


def test_a_guessed_batch_that_is_the_perturbation_is_a_warning():
    screen, said = opened({"gene": ["ctrl", "A1", "B1"], "batch": [1, 2, 3]})
    assert screen.settings["batch"] == []
    assert "cannot be adjusted for" in said


def test_labels_that_differ_in_letter_case_are_one_target():
    screen, said = opened({"perturbation": ["control", "a1", "A1", "b1", "Foo", "FOO"]})
    assert measured(screen) == {"A1": "A1", "B1": "B1", "FOO": ""}
    assert "'Foo = FOO'" in said
    screen, _ = opened({"perturbation": ["control", "dl", "Dl"]}, pd.DataFrame(index=["Dl", "dl"]))
    assert measured(screen) == {"Dl": "Dl", "dl": "dl"}


def test_sample_names_count_replicates_by_letters_or_need_a_sheet():
    def named(*names):
        values = np.random.default_rng(0).poisson(50, (4, 4))
        return understand(Assay(values, pd.DataFrame(index=list(names)), pd.DataFrame(index=SYMBOLS)), Notes())

    assert named("WT_A", "WT_B", "A1_A", "A1_B").group.tolist() == [0, 0, 1, 1]
    with pytest.raises(InputError, match="samples="):
        named("S1", "S2", "S3", "S4")


def read(*labels, **options):
    """The perturbation and the targets of each sample name."""
    genes = pd.DataFrame(index=["MYC", "TP53", "STAT1", "IFNG"])
    values = np.random.default_rng(0).poisson(50, (len(labels), 4))
    screen = understand(Assay(values, pd.DataFrame(index=list(labels)), genes), Notes(), **options)
    table = screen.perturbations.table.set_index("label").loc[list(labels)]
    return table["perturbation"].tolist(), table["targets"].tolist()


@pytest.mark.parametrize(
    "form",
    ["HeLa_sh{}_{}", "{}_{}_S1_L001", "{}_{}_S7", "K562.{}.rep{}", "{}_HeLa_{}", "HeLa_{}_24h_{}", "day 3 {} {}"],
)
def test_what_all_labels_share_is_no_part_of_a_name(form):
    labels = [form.format(name, k) for name in ("Ctrl", "MYC", "TP53") for k in (1, 2)]
    assert read(*labels)[0] == ["control", "control", "MYC", "MYC", "TP53", "TP53"]


@pytest.mark.parametrize(
    ("labels", "perturbations", "targets"),
    [
        (["MYC_KO", "MYC_rescue", "MYC_WT"], ["MYC", "MYC_rescue", "MYC_WT"], ["MYC", "MYC_rescue", "MYC_WT"]),
        (["MYC_6h", "MYC_48h"], ["MYC_6h", "MYC_48h"], ["MYC", "MYC"]),
        (["TP53_R175H", "STAT1_IFNG"], ["TP53_R175H", "STAT1_IFNG"], ["TP53", "STAT1"]),
        (["STAT1_IFNG", "IFNG", "MYC_ctrl"], ["IFNG+STAT1", "IFNG", "MYC"], ["IFNG+STAT1", "IFNG", "MYC"]),
        (["MYC_sg1", "MYC_KO_clone2", "siMYC"], ["MYC"] * 3, ["MYC"] * 3),
        (["Negative", "Doublet", "MYC"], ["", "", "MYC"], ["", "", "MYC"]),
    ],
)
def test_only_guides_and_replicates_are_pooled(labels, perturbations, targets):
    assert read("NT", *labels) == (["control", *perturbations], ["", *targets])


def test_a_genes_wild_type_is_the_control_if_nothing_else_is():
    assert read("MYC_WT_1", "MYC_WT_2", "MYC_KO_1", "MYC_KO_2")[0] == ["control", "control", "MYC", "MYC"]


def test_a_control_may_be_named_with_or_without_what_all_labels_share():
    for control in ("HeLa_plain", "plain"):
        assert read("HeLa_plain_1", "HeLa_plain_2", "HeLa_MYC_1", control=control)[0] == ["control", "control", "MYC"]


def test_the_user_gives_the_target_of_a_label():
    found = read("untreated1", "untreated2", "treated1", "treated2", targets={"treated": "TP53"})
    assert found[0] == ["control", "control", "TP53", "TP53"]


@pytest.mark.parametrize("control", ["N2 (WT)", "BY4741 WT", "HEK293 parental", "WT (N2)"])
def test_a_control_beside_its_strain_in_a_column_of_another_letter_case(control):
    labels = pd.DataFrame({"Geno type": np.repeat([control, "egl-9", "hif-1"], 3)}).rename(str)
    data = anndata.AnnData(np.random.default_rng(0).poisson(50, (9, 20)).astype(float), labels)
    for options in ({}, {"labels": "genotype"}):
        found = unweave.estimate_effects(data, **options)
        assert (found.settings["labels"], found.settings["control"]) == ("Geno type", [control])
