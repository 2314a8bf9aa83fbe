"""Whole commands on large screens: time and memory beside scanpy, by format, and by the number of cells."""

import sys
import tempfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy import sparse

import unweave
from benchmarks.common import UNWEAVE, measure_command

_SCANPY = (
    "import sys, warnings, scanpy; warnings.simplefilter('ignore'); data = scanpy.read_h5ad(sys.argv[1]); {} "
    "scanpy.tl.rank_genes_groups(data, 'perturbation', reference='control', method='t-test')"
)
_COVARIATES = ("batch", "site", "kit", "age", "viability")
_NORMALISE = "scanpy.pp.normalize_total(data); scanpy.pp.log1p(data);"
_READ = "import sys, anndata; (anndata.read_zarr if sys.argv[1].endswith('zarr') else anndata.read_h5ad)(sys.argv[1])"


def _simulate(path, n_cells, n_genes, n_targets, **options):
    """Counts that are about 15% dense, a tenth of them from controls."""
    sizes = {"cells_per_target": n_cells * 9 // 10 // n_targets, "n_controls": n_cells // 10}
    return unweave.simulate.perturb_seq(path=path, n_genes=n_genes, n_targets=n_targets, depth=0.2, **sizes, **options)


def _run(command, path, *options, repeats=2):
    output = path.with_name("result")
    return min(measure_command(*UNWEAVE, command, path, *options, "-o", output, "--overwrite") for _ in range(repeats))


def _scanpy(path, preparation):
    return min(measure_command(sys.executable, "-c", _SCANPY.format(preparation), path) for _ in range(2))


def _in_memory(path):
    """With 32-bit indices, the smallest and quickest form for the peers."""
    data = anndata.read_h5ad(path)
    data.X = sparse.csr_matrix((data.X.data, data.X.indices, data.X.indptr), data.shape, "float32")
    return data


def _with_design(cells):
    rng = np.random.default_rng(0)
    for name, levels in {"donor": "ABC", "site": "NS", "kit": "PQR"}.items():
        cells.obs[name] = rng.choice(list(levels), len(cells))
    cells.obs[["age", "viability"]] = rng.normal(size=(len(cells), 2))
    return cells


def study_scanpy_speed(data):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "screen.h5ad")
        _simulate(path, 100_000, 5_000, 500, seed=1)
        _in_memory(path).write_h5ad(path)
        runs = {
            "scanpy: read, then t-test": _scanpy(path, ""),
            "scanpy: read, normalise, then t-test": _scanpy(path, _NORMALISE),
            "anndata: read only": measure_command(sys.executable, "-c", _READ, path),
            "`unweave effects`": _run("effects", path),
            "`unweave network`": _run("network", path),
        }
        crowded = Path(folder, "crowded.h5ad")
        _simulate(crowded, 100_000, 5_000, 500, n_programs=20, genes_per_program=500, drivers_per_program=25, seed=1)
        _in_memory(crowded).write_h5ad(crowded)
        runs["`unweave network`, with 20 large programs and about 200,000 significant effects"] = _run(
            "network", crowded
        )
        _with_design(_in_memory(path)).write_h5ad(path)
        named = ["--covariates", *_COVARIATES, "--replicate", "donor"]
        runs["`unweave effects`, five covariates and three donors"] = _run("effects", path, *named)
    table = pd.DataFrame(runs, ["seconds", "GB"]).T
    table["times as fast as scanpy"] = table["seconds"].iloc[0] / table["seconds"]
    table["share of its memory"] = table["GB"] / table["GB"].iloc[0]
    return table.round(2).reset_index(names="command")


def study_formats_speed(data):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        _simulate(Path(folder, "screen.h5ad"), 40_000, 4_000, 100, seed=2)
        cells = _in_memory(Path(folder, "screen.h5ad"))
        counts = cells.X
        for name, convert, ending, options in [
            ("CSR", counts.copy, "h5ad", {}),
            ("CSC", counts.tocsc, "h5ad", {}),
            ("dense", counts.toarray, "h5ad", {}),
            ("CSR, gzip", counts.copy, "h5ad", {"compression": "gzip"}),
            ("dense, gzip", counts.toarray, "h5ad", {"compression": "gzip", "compression_opts": 1}),
            ("CSR, Zarr", counts.copy, "zarr", {}),
            ("dense, Zarr", counts.toarray, "zarr", {}),
        ]:
            cells.X, path = convert(), Path(folder, f"copy.{ending}")
            (cells.write_zarr if ending == "zarr" else cells.write_h5ad)(path, **options)
            ours, read = _run("effects", path, repeats=1), measure_command(sys.executable, "-c", _READ, path)
            rows.append([name, ours[0], read[0], ours[0] / read[0], ours[1], read[1]])
    columns = ["storage", "`unweave effects`, s", "anndata's read, s", "ratio", "unweave, GB", "anndata, GB"]
    return pd.DataFrame(rows, columns=columns).round(2)


def study_cells_speed(data):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "screen.h5ad")
        for n_cells in (50_000, 500_000):
            path.unlink(missing_ok=True)
            _simulate(path, n_cells, 2_000, 200, seed=3)
            read = min(measure_command(sys.executable, "-c", _READ, path) for _ in range(2))[0]
            effects, network = _run("effects", path), _run("network", path, repeats=1)
            rows.append([f"{n_cells:,}", read, *effects, effects[0] / read, *network])
    columns = ["cells", "anndata's read, s", "`effects`, s", "GB", "over the read", "`network`, s", "its GB"]
    return pd.DataFrame(rows, columns=columns).round(2)


def study_million_cells_speed(data):
    """Writes a temporary file of about 10 GB, and takes several minutes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "screen.h5ad")
        truth = _simulate(path, 1_000_000, 8_000, 5_000, n_programs=20, seed=4).edges
        seconds, memory = _run("network", path, repeats=1)
        edges = pd.read_csv(path.with_name("result") / "edges.tsv", sep="\t")
    both = edges.merge(truth, on=["source", "target"])
    right = (both["weight_x"] * both["weight_y"] > 0).sum()
    row = {"seconds": round(seconds), "GB": round(memory, 2), "edges": len(edges)}
    return pd.DataFrame(
        [row | {"false discovery proportion": 1 - right / len(edges), "recall": right / len(truth)}]
    ).round(3)
