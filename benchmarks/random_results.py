"""Results of any size, filled with random numbers, to measure and test the report without running a method."""

from dataclasses import replace

import numpy as np
import pandas as pd

from unweave.result import Effects, Network, Programs, Sources
from unweave.result.base import nonzero_edges


def _names(stem, count):
    return pd.Index([f"{stem}{number}" for number in range(count)])


def _sparse(rng, rows, columns, per_row):
    shape = (len(rows), len(columns))
    linked = rng.random(shape) * len(columns) < per_row
    return pd.DataFrame(np.where(linked, rng.normal(size=shape), 0.0), rows, columns)


def _evidence(n_kept):
    rank = np.arange(n_kept + 10)
    return pd.DataFrame(
        {"strength": np.where(rank < n_kept, 50 / (1 + rank) + 2, 0.9), "noise": 1.0, "kept": rank < n_kept}
    )


def _summary(names, **columns):
    shares = {"variance_share": 1 / (2 + np.arange(len(names))) ** 2, "stability": 0.95, "determined": True}
    return pd.DataFrame({**columns, **shares, "match": "", "match_score": np.nan}, names)


def effects(n_perturbations=8, n_genes=30, *, stem="G", seed=0):
    """The first genes are the ones perturbed."""
    rng, genes = np.random.default_rng(seed), _names(stem, n_genes)
    targets = genes[:n_perturbations]
    effect = rng.standard_normal((n_perturbations, n_genes), np.float32)
    np.fill_diagonal(effect, -3)
    tables = {"effect": effect, "se": np.full_like(effect, 0.25), "pvalue": np.exp(-2 * effect**2)}
    tables["qvalue"] = np.minimum(1, 20 * tables["pvalue"])
    quantiles = (np.arange(200) + 0.5) / 200
    own = {"n_samples": 40, "n_guides": 2, "own_effect": -3.0, "own_se": 0.25, "own_qvalue": 1e-6}
    own["direction"] = "down"
    return Effects(
        **{name: pd.DataFrame(values, targets, genes, copy=False) for name, values in tables.items()},
        perturbations=pd.DataFrame(own, targets),
        targets=pd.DataFrame({"perturbation": targets, "target": targets, "gene": targets}),
        genes=pd.DataFrame({"baseline": 1.0}, genes),
        calibration=pd.DataFrame({"expected": quantiles, "observed": quantiles}),
        settings={"fdr": 0.05, "unit": "log2 fold change", "direction": "down", "scale": "counts"},
    )


def _tests(rng, n_tests, **columns):
    """The first half are significant."""
    qvalue = np.r_[np.linspace(1e-6, 0.04, n_tests // 2), np.linspace(0.1, 1, n_tests - n_tests // 2)]
    drawn = {name: rng.normal(size=n_tests) if values is None else values for name, values in columns.items()}
    return pd.DataFrame({**drawn, "pvalue": qvalue / 10, "qvalue": qvalue})


def designed(screen, *, stem="G"):
    """The screen with two conditions, pairs, shifts in composition, and its design."""
    rng, (names, genes) = np.random.default_rng(0), screen.effect.axes
    where = {"perturbation": names[np.arange(8) % 3], "gene": genes[-8:]}
    kinds = ["synergy", "suppression", "redundancy", "synergy", "", "", "", ""]
    shifts = {"perturbation": names[:4], "column": "type", "level": "B", "share": 0.5, "control_share": 0.2}
    roles = {"column": ["target", "donor", "age"], "role": ["labels", "replicate", "covariate"], "reason": "Its name."}
    return replace(
        screen,
        by={f"{stem}{hours}h": effects(len(names), len(genes), stem=stem, seed=hours) for hours in (6, 48)},
        differences=_tests(rng, 8, **where, difference=None, highest=f"{stem}6h", lowest=f"{stem}48h"),
        interactions=_tests(rng, 8, **where, interaction=None, se=0.3).assign(kind=kinds),
        composition=_tests(rng, 4, **shifts),
        design=pd.DataFrame(roles),
        labels=pd.DataFrame({"label": names + "_KO", "perturbation": names, "targets": names, "n_samples": 40}),
        outliers=pd.DataFrame(
            {"sample": ["s7"], "perturbation": names[:1], "problem": "swapped", "resembles": names[1]}
        ),
    )


def network(screen, n_edges=20):
    """As many candidates again lie beyond the cut, and as many effects are indirect, through a gene or a program."""
    rng, genes, n_sources = np.random.default_rng(0), screen.effect.columns, len(screen.effect)
    rows, steps = np.divmod(rng.choice(n_sources * (len(genes) - 1), 3 * n_edges, replace=False), len(genes) - 1)
    columns = (rows + 1 + steps) % len(genes)
    pairs = pd.DataFrame({"source": genes[rows], "target": genes[columns]})
    total = screen.effect.to_numpy()[rows, columns].astype(float)
    probability = np.r_[np.linspace(1, 0.8, n_edges), np.linspace(0.4, 0.1, 2 * n_edges)]
    ranked = pairs.assign(weight=total / -3, probability=probability, qvalue=(1 - probability) / 2, total_effect=total)
    indirect = ranked[["source", "target", "total_effect"]].iloc[2 * n_edges :].reset_index(drop=True)
    by_path = np.arange(n_edges) % 2 == 0
    indirect["path"] = (indirect["source"] + f" -> {genes[-1]} -> " + indirect["target"]).where(by_path, "")
    indirect["program"] = np.where(by_path, "", "stress")
    edges, unsettled = ranked.iloc[:n_edges], ranked.iloc[n_edges : n_edges + n_edges // 4]
    levels = {"highest": [*screen.by, ""][0], "lowest": ["", *screen.by][-1]}
    return Network(
        edges=edges.assign(weight_low=edges["weight"] - 0.1, weight_high=edges["weight"] + 0.1, guide_agreement=1.0),
        candidates=ranked.iloc[: 2 * n_edges],
        indirect=indirect,
        unresolved=unsettled[["source", "target", "total_effect", "probability"]].assign(explanations="direct; stress"),
        by={name: network(level, n_edges // (1 + place)) for place, (name, level) in enumerate(screen.by.items())},
        differences=_tests(rng, 4, **edges[["source", "target"]][:4], difference=None, **levels) if screen.by else None,
        effects=screen,
        settings={"method": "default", "fdr": 0.05},
    )


def programs(screen, n_programs=3, *, stem="P"):
    rng, names = np.random.default_rng(0), _names(stem, n_programs)
    weights, drivers = _sparse(rng, screen.effect.columns, names, 1), _sparse(rng, screen.effect.index, names, 1)
    return Programs(
        weights=weights,
        drivers=drivers,
        weight_probability=weights.ne(0) * 0.99,
        driver_probability=drivers.ne(0) * 0.99,
        programs=_summary(names, n_genes=weights.ne(0).sum(), n_drivers=drivers.ne(0).sum(), mediator=""),
        evidence=_evidence(n_programs),
        effects=screen,
        activities=nonzero_edges(drivers.T, se=None, qvalue=None).set_axis(
            ["perturbation", "regulator", "activity", "se", "qvalue"], axis=1
        ),
    )


def sources(n_outputs=30, n_points=20, n_sources=3, *, kind="expression", prior=False, stem=""):
    rng, names, outputs = np.random.default_rng(0), _names(f"{stem}S", n_sources), _names(f"{stem}row", n_outputs)
    points = pd.Index(400 + 0.5 * np.arange(n_points)) if kind == "spectra" else _names(f"{stem}sample", n_points)
    points = points.rename("wavelength, nm" if kind == "spectra" else None)
    weights = _sparse(rng, outputs, names, min(5, n_sources / 2))
    signals = pd.DataFrame(rng.standard_normal((n_sources, n_points), np.float32), names, points, copy=False)
    if kind == "spectra":
        weights, signals = weights.abs(), signals.abs()
    edges = nonzero_edges(weights, se=weights.abs() / 10, probability=rng.uniform(0.5, 1, weights.shape))
    fit = {"baseline": 0.0, "noise": 0.1, "residual": rng.uniform(0.1, 0.2, n_outputs), "explained": 0.9}
    tested = signals.size < 5e7
    given = edges.assign(status=rng.choice(["kept", "dropped", "new"], len(edges))) if prior else None
    return Sources(
        weights=weights,
        signals=signals,
        edges=edges,
        sources=_summary(names, n_edges=weights.ne(0).sum(), non_versatile=True, compliant=True),
        outputs=pd.DataFrame({**fit, "outlier": np.arange(n_outputs) == 2}, outputs),
        points=pd.DataFrame({"residual": rng.uniform(0.1, 0.2, n_points), "outlier": False}, points),
        evidence=_evidence(n_sources),
        signal_se=signals.abs() / 10 + 0.1 if tested else None,
        signal_qvalue=np.exp(-4 * signals**2) if tested and kind == "expression" else None,
        prior_edges=given,
        settings={"method": "default", "kind": kind},
    )


def measured(spectra, **annotations):
    """The spectra with their data and their bands. `annotations` are columns such as `time`, or `x` and `y`."""
    fitted = spectra.weights.iloc[:2000] @ spectra.signals
    return replace(
        spectra,
        measured=fitted + np.random.default_rng(0).normal(0, 0.1, fitted.shape),
        outputs=spectra.outputs.assign(**annotations),
        signals_low=0.9 * spectra.signals,
        signals_high=1.2 * spectra.signals,
        weights_low=0.8 * spectra.weights,
        weights_high=1.1 * spectra.weights,
    )


def compared(expression, n_levels=3):
    """The activities in levels of `group`, each against the first."""
    names, levels = expression.signals.index, _names("level", n_levels)
    pairs = {"source": np.tile(names, n_levels - 1), "level": levels[1:].repeat(len(names)), "reference": levels[0]}
    return replace(
        expression,
        points=expression.points.assign(group=levels[np.arange(len(expression.points)) % n_levels]),
        differences=_tests(np.random.default_rng(0), len(pairs["source"]), **pairs, difference=None, se=0.2),
        settings={**expression.settings, "by": "group", "fdr": 0.05},
    )
