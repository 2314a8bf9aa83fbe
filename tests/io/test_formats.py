"""Results that each release saved, from simulated data. These files are never written again."""

import gzip
from pathlib import Path

import pytest

import unweave

SAVED = {
    "1-effects": ("67 effects at a false discovery rate of 5%", {"effects": (67, 6)}),
    "1-network": ("10 direct edges from 5 regulators", {"candidates": (390, 6), "indirect": (46, 6)}),
    "1-programs": ("1 program, through which 4 perturbations", {"weights": (40, 1), "edges": (16, 4)}),
    "1-spectra": ("2 sources in 10 mixtures", {"weights": (10, 2), "signals": (2, 50)}),
    "1-activities": ("2 sources with 75 edges", {"signal_qvalue": (2, 12), "prior_edges": (80, 5)}),
    "2-network": ("26 direct edges from 6 regulators", {"unresolved": (8, 5), "differences": (33, 7)}),
    "2-spectra": ("2 sources in 10 mixtures", {"signals_low": (2, 50), "weights_high": (10, 2)}),
    "2-activities": ("2 sources with 120 edges", {"signal_qvalue": (2, 12), "prior_edges": (128, 5)}),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_result_of_each_format_opens_whole(name, tmp_path):
    packed = Path(__file__).parent / "formats" / f"{name}.h5ad.gz"
    (tmp_path / "result.h5ad").write_bytes(gzip.decompress(packed.read_bytes()))
    result, (headline, shapes) = unweave.load(tmp_path), SAVED[name]
    assert result.headline().startswith(headline)
    assert {table: result.tables()[table].shape for table in shapes} == shapes
    assert "report.html" in unweave.save(result, tmp_path / "again")
    if not isinstance(result, unweave.Sources):
        assert set(getattr(result, "effects", result).perturbations["direction"]) == {"down"}
    else:
        data = (result.weights @ result.signals).add(result.outputs["baseline"], axis=0)
        fitted = result.weights if name.endswith("spectra") else result.signals.T
        assert (unweave.transform(result, data).corrwith(fitted) > 0.99).all()
