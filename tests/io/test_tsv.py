import csv

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from unweave.io.tsv import unguarded, write_tsv

names = st.text(st.sampled_from("=+-@#' \t\n\",;%aZ1é"), min_size=1, max_size=6)


@given(st.lists(st.tuples(names, st.floats(allow_infinity=False)), min_size=1, max_size=5), names)
def test_text_stays_text_and_numbers_stay_numbers(tmp_path_factory, rows, heading):
    path = tmp_path_factory.mktemp("tsv") / "table.tsv"
    write_tsv(pd.DataFrame(rows, columns=[heading, "value"]), path)
    with path.open(newline="", encoding="utf-8") as file:
        written = list(csv.reader(file, delimiter="\t"))
    for cell, name in zip([row[0] for row in written], [heading, *(name for name, _ in rows)], strict=True):
        assert cell.lstrip()[:1] not in ("=", "+", "-", "@")
        assert unguarded(cell) == name
    np.testing.assert_allclose([float(row[1] or "nan") for row in written[1:]], [v for _, v in rows], rtol=1e-8)


def test_a_wide_matrix_reads_back_with_its_names(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3, 50)), ["=a", "b c", "d"]).add_prefix("-s")
    write_tsv(table.rename_axis("source"), tmp_path / "wide.tsv")
    back = pd.read_csv(tmp_path / "wide.tsv", sep="\t", index_col=0)
    assert (back.index[0], back.columns[0]) == ("'=a", "'-s0")
    pd.testing.assert_frame_equal(back.rename(index=unguarded, columns=unguarded), table.rename_axis("source"))


@given(st.lists(st.floats(), min_size=2, max_size=8))
def test_numbers_have_nine_digits_and_gaps_are_empty(tmp_path_factory, numbers):
    path = tmp_path_factory.mktemp("tsv") / "table.csv"
    write_tsv(pd.DataFrame([numbers, numbers]).assign(n=3, found=True), path, header=False)
    for *cells, n, found in (line.split(",") for line in path.read_text().splitlines()):
        assert (n, found) == ("3", "True")
        assert [cell == "" for cell in cells] == list(np.isnan(numbers))
        np.testing.assert_allclose([float(cell or "nan") for cell in cells], numbers, rtol=1e-8)
        assert all(len(cell.partition("e")[0].replace(".", "").strip("-0")) <= 9 for cell in cells)
