"""What would be read, for each kind of input."""

import numpy as np
import pandas as pd
import pytest

from unweave import InputError
from unweave.api.inspect import inspect

RANDOM = np.random.default_rng(0)
COUNTS = pd.DataFrame(
    RANDOM.poisson(RANDOM.gamma(1, 100, (80, 1)), (80, 6)),
    pd.Index([f"g{n}x" for n in range(80)], name="gene"),
    list("uvwxyz"),
)
SHEET = pd.DataFrame({"sample": COUNTS.columns, "target": ["control"] * 3 + ["g1x"] * 3, "operator": "A"})
AXIS = np.arange(400, 500, 2)
SPECTRA = pd.DataFrame(np.exp(-(((AXIS - np.c_[[430, 450, 470]]) / 20) ** 2)), [0.0, 2.5, 5.0], AXIS)
INPUTS = {
    "expression": (COUNTS.to_csv(), (80, 6)),
    "spectra": (SPECTRA.to_csv(index_label="Time (s)"), (3, 50)),
    "contrasts": ("gene,logFC,t,P.Value\na,1.5,3,0.01\nb,-1,-2,0.1\n", (2, 1)),
    "network": ("tf,target,mor\nA,x,1\nA,y,-1\nB,z,1\n", (2, 3)),
    "sheet": (SHEET.to_csv(index=False), (6, 3)),
}


@pytest.mark.parametrize("kind", INPUTS)
def test_each_kind_is_known(tmp_path, kind):
    text, shape = INPUTS[kind]
    (tmp_path / "a.csv").write_text(text)
    found = inspect(tmp_path / "a.csv")
    assert (found.kind, found.shape) == (kind, shape)
    assert repr(found).startswith(f"Kind: {kind}\n")
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


def test_jcamp_is_no_network_whatever_its_remarks(tmp_path):
    records = "##TITLE=a\n##JCAMP-DX=4.24\n$$ from source to target\n##NPOINTS=9\n##FIRSTX=1\n##LASTX=9\n"
    (tmp_path / "a.jdx").write_text(records + "##XYDATA=(X++(Y..Y))\n1 1 2 3 4 9 4 3 2 1\n##END=\n")
    assert inspect(tmp_path / "a.jdx").kind == "spectra"


def test_a_screen_shows_its_scale_labels_and_columns():
    found = inspect(COUNTS.assign(Length=900), samples=SHEET)
    assert (found.kind, found.shape, found.facts["scale"]) == ("screen", (80, 6), "counts")
    assert found.facts["controls"] == "3 samples"
    assert found.columns["role"].to_dict().items() >= {"target": "labels", "Length": "describes the genes"}.items()


def test_expression_says_why_it_is_no_screen():
    assert "control" in inspect(COUNTS).facts["as a screen"]
    with pytest.raises(InputError, match="control"):
        inspect(COUNTS, kind="screen")
