"""Every command on every public set, beside its fastest peer, and on ten times the input."""

import os
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import anndata
import numpy as np
import pandas as pd

import unweave
from benchmarks.common import UNWEAVE, measure_command, timed

FUNCTIONS = {
    "effects": "estimate_effects",
    "network": "infer_network",
    "programs": "find_programs",
    "sources": "find_sources",
}
QUICK = 2.5  # seconds; only jobs within this are also run on ten times the input
COLLECTRI = "topologies/human_collectri.csv"
#: Each screen's file and the options that it needs. Those that end in a file name are paths.
SCREENS = {
    "thp1_knockouts/screen.h5ad": {},
    "ipsc_knockouts/screen.h5ad": {},
    "worm_rnai/screen.h5ad": {},
    "mcf10a_cropseq/counts.csv": {"samples": "mcf10a_cropseq/barcode_rec.txt"},
    "yeast_deletions/log_ratios.tsv": {},
    "yeast_deleteome/log_ratios.tsv": {},
    "worm_hypoxia/counts.tsv": {"samples": "worm_hypoxia/samples.csv"},
    "pasilla/counts.tsv": {"samples": "pasilla/samples.csv"},
    "fission_timecourse/counts.csv": {"samples": "fission_timecourse/samples.csv"},
}
EXPRESSION = {
    "ecoli_precise/log_tpm.csv.gz": "ecoli_precise/TRN.csv",
    "ecoli_kao/expression.csv": "ecoli_kao/connectivity.csv",
    "yeast_stress/expression.csv.gz": "yeast_stress/lee2002_chip_pvalues.csv.gz",
    "yeast_activities/expression.csv.gz": "yeast_activities/chip_network.csv",
    "foxa2_knockout/expression.csv": COLLECTRI,
    "pbmc_interferon/counts.h5ad": COLLECTRI,
}


def _read(path):
    if path.suffix == ".h5ad":
        return anndata.read_h5ad(path)
    return pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",", index_col=0)


def _t_test(path, _options, result):
    import scanpy

    cells, settings = _read(path), getattr(result, "effects", result).settings
    labels = cells.obs[settings["labels"]].astype(str)
    cells.obs["label"] = labels.where(~labels.isin(np.atleast_1d(settings["control"])), "control")
    scanpy.tl.rank_genes_groups(cells, "label", reference="control", method="t-test")


def _nmf(path, _options, result):
    from sklearn.decomposition import NMF

    NMF(max(len(result.signals), 1), init="nndsvda", max_iter=10_000).fit(_read(path).clip(lower=0).to_numpy())


def _ica(path, _options, result):
    from sklearn.decomposition import FastICA

    values = _read(path)
    values = values.to_df().T if isinstance(values, anndata.AnnData) else values
    FastICA(max(len(result.signals), 1), random_state=0).fit(values.fillna(0).to_numpy())


def _ulm(path, options, _result):
    import decoupler

    values, prior = _read(path), unweave.read_network(options["prior"]).fillna({"weight": 1})
    decoupler.mt.ulm(values if isinstance(values, anndata.AnnData) else values.fillna(0).T, prior, tmin=3)


def jobs(data):
    """Each job's command, file, options, and its fastest peer where the file is one that the peer can take."""
    for file, options in SCREENS.items():
        options = {name: data / value for name, value in options.items()}
        peer = ("scanpy", _t_test) if file.endswith("h5ad") else None
        for command in ("effects", "network", "programs"):
            yield command, data / file, options, peer
    for file, prior in EXPRESSION.items():
        yield "sources", data / file, {}, ("FastICA", _ica)
        yield "sources", data / file, {"prior": data / prior}, ("ULM", _ulm)
    for path in sorted([*data.glob("*/spectra.csv*"), *data.glob("*/map.csv*"), *data.glob("*/d1.csv")]):
        yield "sources", path, {}, ("NMF", _nmf)


def enlarged(path, folder):
    """Ten copies of the file's rows (cells, genes or spectra), each drawn anew around its values."""
    rng, values = np.random.default_rng(0), _read(path)
    larger = folder / f"larger{'.h5ad' if path.suffix == '.h5ad' else '.csv'}"
    if isinstance(values, anndata.AnnData):
        anndata.concat([values] * 10, index_unique="-", merge="same").write_h5ad(larger)
        return larger
    numbers = values.to_numpy(float)
    noise = np.nanmedian(np.abs(np.diff(numbers, 2))) / 2
    counts = (numbers % 1 == 0).all() and numbers.min() >= 0
    copies = [rng.poisson(numbers) if counts else numbers + noise * rng.normal(size=numbers.shape) for _ in range(9)]
    copies = [pd.DataFrame(copy, values.index.astype(str) + f"x{k}", values.columns) for k, copy in enumerate(copies)]
    pd.concat([values, *copies]).to_csv(larger, float_format="%.6g")
    return larger


def study_sets_speed(data):
    rows, warm = [], set()
    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        for command, path, options, peer in jobs(data):
            function = getattr(unweave, FUNCTIONS[command])
            flags = [word for name, value in options.items() for word in (f"--{name}", value)]
            whole = measure_command(*UNWEAVE, command, path, *flags, "-o", Path(folder, "result"), "--overwrite")
            if (command, peer) not in warm:  # imports are no part of a function's time
                warm.add((command, peer))
                result = function(path, **options)
                peer and peer[1](path, options, result)
            result, seconds = timed(function, path, **options)
            beside = f"{timed(peer[1], path, options, result)[1]:.2g} {peer[0]}" if peer else ""
            larger = np.nan
            if seconds < QUICK and path.parent.name != "mcf10a_cropseq":  # its copies would lack their guides
                with suppress(unweave.InputError):  # ten times the genes can pass a stated limit
                    larger = timed(function, enlarged(path, Path(folder)), **options)[1]
            job = command + " --prior" * ("prior" in options)
            rows.append([path.parent.name, job, *whole, seconds, beside, larger / seconds])
            print(*rows[-1], file=sys.stderr)
    columns = ["Set", "Command", "Command, s", "GB", "Function, s", "Peer, s", "Ten times the input, times as long"]
    return pd.DataFrame(rows, columns=columns).round(2)


def study_commands_speed(data):
    thp1, ecoli = data / "thp1_knockouts/screen.h5ad", data / "ecoli_precise/log_tpm.csv.gz"
    floor, _ = min(measure_command(sys.executable, "-c", "import anndata") for _ in range(2))
    with TemporaryDirectory() as folder:
        network, sources, out = (Path(folder, name) for name in ("network", "sources", "out"))
        unweave.save(unweave.infer_network(thp1), network)
        unweave.save(unweave.find_sources(ecoli), sources)
        commands = {
            "--help": ["--help"],
            "inspect thp1_knockouts": ["inspect", thp1],
            "simulate knockouts": ["simulate", "knockouts", "-o", out / "knockouts"],
            "plan from thp1_knockouts": ["plan", thp1],
            "predict a pair of it": ["predict", network, "STAT1+JAK2", "-o", out / "pair"],
            "check-prior of CollecTRI": ["check-prior", data / COLLECTRI],
            "report of ecoli_precise": ["report", sources, "-o", out / "report.html"],
            "export it as GraphML": ["export", sources, "-o", out / "edges.graphml"],
            "transform ecoli_precise": ["transform", sources, ecoli, "-o", out / "new.tsv"],
            "demo": ["demo", "-o", out / "demo"],
        }
        rows = [[name, *measure_command(*UNWEAVE, *command)] for name, command in commands.items()]
        os.environ["NUMBA_CACHE_DIR"] = str(out / "cache")
        rows.append(["demo, first run: it compiles", *measure_command(*UNWEAVE, "demo", "-o", out / "first")])
        del os.environ["NUMBA_CACHE_DIR"]
    table = pd.DataFrame(rows, columns=["Command", "Seconds", "GB"])
    return table.assign(**{"Times `import anndata`": table["Seconds"] / floor}).round(2)
