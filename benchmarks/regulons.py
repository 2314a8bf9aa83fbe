"""Time of sources as genes grow, and of activities in single cells beside scanpy's normalising and decoupler's ULM."""

import sys
import tempfile
import time
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd

import unweave
from benchmarks.common import UNWEAVE, measure_command

PEER = """
import sys, decoupler, pandas, scanpy
cells = scanpy.read_h5ad(sys.argv[1])
scanpy.pp.normalize_total(cells)
scanpy.pp.log1p(cells)
decoupler.mt.ulm(cells, pandas.read_csv(sys.argv[2]))
"""


def write_cells(data, path, n_cells, n_genes=0):
    """Cells of `pbmc_interferon`, drawn again and again with fresh noise, and empty genes up to `n_genes`."""
    blood, rng = anndata.read_h5ad(data / "pbmc_interferon/counts.h5ad"), np.random.default_rng(0)
    genes = pd.DataFrame(index=[*blood.var_names, *(f"empty{n}" for n in range(n_genes - blood.n_vars))])
    drawn = rng.integers(blood.n_obs, size=n_cells)
    anndata.AnnData(obs=blood.obs.iloc[drawn].set_axis([f"cell{n}" for n in range(n_cells)]), var=genes).write_h5ad(
        path
    )
    with h5py.File(path, "a") as file:
        for first in range(0, n_cells, 20_000):
            rows = blood.X[drawn[first : first + 20_000]]
            rows.data = rng.poisson(rows.data).astype(np.float32)
            rows.eliminate_zeros()
            rows.resize(rows.shape[0], len(genes))
            rows.indptr = rows.indptr.astype(np.int64)
            if first:
                anndata.io.sparse_dataset(file["X"]).append(rows)
            else:
                anndata.io.write_elem(file, "X", rows)


def _measure(data, n_cells, *, n_genes=0, peer=True):
    prior, path = data / "topologies/human_collectri.csv", data / "pbmc_interferon/counts.h5ad"
    with tempfile.TemporaryDirectory() as folder:
        if n_cells != 2800:
            write_cells(data, path := Path(folder, "cells.h5ad"), n_cells, n_genes)
        result = Path(folder, "result")
        seconds, peak = measure_command(*UNWEAVE, "sources", path, "--prior", prior, "-o", result)
        row = {"cells": f"{n_cells:,}", "whole command, s": round(seconds, 1), "GB": round(peak, 1)}
        row["result, MB"] = round(sum(file.stat().st_size for file in result.iterdir()) / 1e6)
        if peer:
            seconds, peak = measure_command(sys.executable, "-c", PEER, path, prior)
            row |= {"scanpy and ULM, s": round(seconds, 1), "their GB": round(peak, 1)}
    return row


def study_activities_speed(data):
    return pd.DataFrame([_measure(data, 2800), _measure(data, 100_000)])


def study_genes_speed(data):
    """Ten times the genes for the same 50 sources, each of which has 3% of the genes, in 278 samples."""
    rng, rows = np.random.default_rng(0), []
    signals = rng.normal(size=(50, 278))
    for n_genes in (4000, 4000, 40_000):  # the first run pays for the imports
        weights = rng.normal(size=(n_genes, 50)) * (rng.random((n_genes, 50)) < 0.03)
        table = pd.DataFrame(weights @ signals + rng.normal(size=(n_genes, 278))).rename(index="g{}".format)
        start = time.process_time()
        found = len(unweave.find_sources(table, kind="expression").signals)
        rows.append({"genes": f"{n_genes:,}", "sources": found, "CPU s": round(time.process_time() - start, 1)})
    return pd.DataFrame(rows[1:])


def study_million_activities_speed(data):
    return pd.DataFrame([_measure(data, 1_000_000, n_genes=20_000, peer=False)])
