"""What a page says and lists is compared with the tables that were saved beside it."""

import gzip
import html
import json
import re
from pathlib import Path

import pandas as pd
import pytest

import unweave

# The title on the page of each table that it lists in full.
LISTED = {
    "Effects": {
        "effects": "Significant effects",
        "effects_by_level": "Significant effects in each condition",
        "differences": "Effects that differ",
        "interactions": "Interactions",
        "composition": "Shifts",
        "labels": "How the labels were read",
        "design": "How the annotations were read",
        "outliers": "Samples to look at",
    },
    "Network": {"indirect": "Indirect effects", "unresolved": "Unresolved effects"},
    "Programs": {"edges": "Edges", "programs": "Programs", "activities": "Changed activities"},
    "Sources": {
        "edges": "From sources to",
        "sources": "Sources",
        "differences": "Tests of differences",
        "rates": "Rate constants",
        "calibration": "Standards",
    },
}


def tables_in(value, arrays):
    """Each table of the page by its title, but for those that a menu swaps."""
    if isinstance(value, list):
        for item in value:
            yield from tables_in(item, arrays)
    elif isinstance(value, dict) and value.get("type") == "Table":
        columns = {}
        for column in value["rows"]["columns"]:
            values = arrays[column["values"]["array"]]
            levels = "levels" in column and [*arrays[column["levels"]["array"]], ""]
            columns[column["name"]] = [levels[code] for code in values] if levels else values
        yield value["title"].removesuffix(" genes").removesuffix(" mixtures"), (pd.DataFrame(columns), value["caption"])
    elif isinstance(value, dict):
        yield from tables_in([item for name, item in value.items() if name != "items"], arrays)


def check(result, folder):
    """Save the result, compare, and return the page's words and the saved tables."""
    files = unweave.save(result, folder)
    saved = {name[:-4]: pd.read_csv(folder / name, sep="\t") for name in files if name.endswith(".tsv")}
    page = (folder / "report.html").read_text(encoding="utf-8")
    payload = json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.DOTALL)[1])
    shown = dict(tables_in(payload["blocks"], payload["arrays"]))
    for name, title in LISTED[type(result).__name__].items():
        if len(saved.get(name, [])):
            rows, caption = shown[title]
            assert len(rows) == len(saved[name]) or f"{len(rows):,} of {len(saved[name]):,} rows" in caption, name

    words = html.unescape(page[page.index("<header") : page.index("</header>")])

    def says(pattern, *counts):
        found = re.search(pattern.replace("#", r"([\d,]+)"), words)
        assert tuple(int(number.replace(",", "")) for number in found.groups()) == counts, pattern

    edges = saved.get("edges", [])
    if isinstance(result, unweave.Effects):
        says("# effects? at", len(saved["effects"]))
        for name, count in saved["effects"]["perturbation"].value_counts().drop_duplicates(keep=False)[:1].items():
            says(rf"most genes are.*?{re.escape(name)} \(#\)", count)
    elif isinstance(result, unweave.Network) and len(edges):
        says("# direct edges? from # regulator", len(edges), edges["source"].nunique())
        called = shown["Direct edges"][0].query("called == 'yes'")
        assert called[["source", "target"]].equals(edges[["source", "target"]])
    elif isinstance(result, unweave.Sources) and "prior_edges" in saved:
        status = saved["prior_edges"]["status"].tolist()
        says("the data keep # and drop #. They add #", *map(status.count, ("kept", "dropped", "new")))
        assert len(shown.get("Dropped from the prior", [[]])[0]) == status.count("dropped")
    if isinstance(result, unweave.Sources) and len(edges) and not result.settings.get("known"):
        if result.settings["kind"] == "spectra":
            says("# sources? in # mixtures", len(saved["sources"]), len(saved["outputs"]))
        else:
            says("# edges? to # ", len(edges), edges["target"].nunique())
    return says, saved


@pytest.mark.parametrize("name", ["programs", "calibrated", "reaction"])
def test_each_table_is_listed_whole(results, name, tmp_path):
    check(results[name], tmp_path)


def test_the_sentences_on_conditions_and_pairs_count_the_saved_rows(results, tmp_path):
    says, saved = check(results["designed"], tmp_path / "effects")
    says(r"G6h \(#\), G48h \(#\)", *saved["effects_by_level"].groupby("level", sort=False).size())
    says("differ significantly in # effects", len(saved["differences"]))
    says("# significant interactions in pairs: synergy #", len(saved["interactions"]), 2)
    says("# significant shifts", len(saved["composition"]))
    says, saved = check(results["conditions"], tmp_path / "network")
    says("differ significantly in # edges", (saved["differences"]["qvalue"] <= 0.05).sum())
    says("about # of the # edges would be false", round((1 - saved["edges"]["probability"]).sum()), 20)
    says, saved = check(results["compared"], tmp_path / "sources")
    says("level1 against level0: # activities differ", (saved["differences"]["qvalue"] <= 0.05).sum())


@pytest.mark.parametrize("kind", ["activities", "effects", "network", "programs", "spectra"])
def test_results_of_the_first_release(kind, tmp_path):
    packed = Path(__file__).parents[1] / "io" / "formats" / f"1-{kind}.h5ad.gz"
    (tmp_path / "old.h5ad").write_bytes(gzip.decompress(packed.read_bytes()))
    check(unweave.load(tmp_path / "old.h5ad"), tmp_path / "result")


def test_real_results(public_data, tmp_path):
    effects = unweave.estimate_effects(public_data / "ipsc_knockouts" / "screen.h5ad")
    found = [effects, unweave.infer_network(effects), unweave.find_programs(effects)]
    found.append(unweave.find_sources(public_data / "metal_ions" / "spectra.csv"))
    for place, result in enumerate(found):
        check(result, tmp_path / str(place))
