"""Direct edges against gold standards, binding, simulated truths, and themselves on changed copies of a screen."""

import time

import numpy as np
import pandas as pd

import unweave
from benchmarks.scoreboard import screens
from benchmarks.scoreboard.cache import cached
from benchmarks.scoreboard.row import Row
from benchmarks.scoreboard.steadiness import changed_share, copies, disturbance, disturbed
from unweave.score import ranking_areas, score_network
from unweave.simulate import knockouts, perturb_seq

SEEDS = range(4000, 4030)  # none was used in the design
_SURE, _REFUTED, _MANY_CALLS = 0.95, 0.1, 50


def rows(data):
    yield _gold_standard("dream4", [screens.dream4(data, k) for k in range(1, 6)])
    yield _gold_standard("dream3_size50", [screens.dream3(data, name) for name in screens.DREAM3])
    yield _double_knockouts(data)
    yield _hypoxia(data)
    for name in screens.REAL:
        yield from _real(data, name)
    ecoli = unweave.read_network(data / "topologies" / "ecoli_shen_orr.tsv")
    yield _family("the 2005 protocol", [knockouts(ecoli, seed=SEEDS[0])])
    yield _family("Perturb-seq, 200 genes", (perturb_seq(seed=seed) for seed in SEEDS[:2]))
    yield _family("a hub in a loop", map(screens.hub_in_loop, SEEDS[:8]))
    yield _family("hubs and loops, 80 genes", map(screens.hubs_and_loops, SEEDS))
    yield _family("random settings", map(screens.random_screen, SEEDS))
    kinds = {"": {}, ", a stress response": {"stressed": 0.5}, ", knockouts": {"knocked_out": True}}
    for kind, options in kinds.items():
        yield _family(f"Hill kinetics{kind}", (screens.hill_cells(seed, **options) for seed in SEEDS[:8]))
    sizes = {"n_genes": 900, "n_targets": 600, "depth": 0.6, "cells_per_target": 60, "n_programs": 5}
    yield _family("600 targets, shallow", (perturb_seq(seed=seed, **sizes) for seed in SEEDS[:3]))
    sizes = {"n_genes": 1500, "n_targets": 200, "depth": 0.5, "genes_per_program": 400, "drivers_per_program": 15}
    yield _family(
        "large programs",
        (perturb_seq(n_programs=n, seed=seed, **sizes) for seed, n in zip(SEEDS, (5, 10, 15), strict=False)),
    )
    sizes = {"n_genes": 60, "cells_per_target": 60, "n_controls": 600, "regulators_per_gene": 0}
    edges = [len(_fit(perturb_seq(seed=seed, **sizes).data)[0].edges) for seed in SEEDS[:20]]
    yield Row(
        case="no true edge", measure="runs of 20 with an edge", ours=np.count_nonzero(edges), higher_is_better=False
    )


def _fit(screen):
    start = time.process_time()
    return unweave.infer_network(screen), time.process_time() - start


def _plain_rankings(effects):
    """Scores, perturbations × genes, that need no model."""
    effect = effects.effect.mask(effects.effect.index.to_numpy()[:, None] == effects.effect.columns.to_numpy())
    return {
        "size of effect": effect.abs(),
        "effect / se": (effect / effects.se).abs(),
        "z-score": ((effect - effect.mean()) / effect.std()).abs(),
    }


def _precision(scores, truth):
    """Average precision of a series of scores by pair, over its pairs."""
    return ranking_areas(scores.to_numpy(), scores.index.isin(pd.MultiIndex.from_frame(truth[["source", "target"]])))[0]


def _claims(scores):
    true, false, missed = np.array([(s.true, s.false, s.missed) for s in scores]).T
    shares = false / np.maximum(true + false, 1)
    worst = shares[true + false >= _MANY_CALLS].max(initial=0)
    recall = np.mean(true / (true + missed))
    return f"{shares.mean():.1%} false of 5% promised, at worst {worst:.0%}; recall {recall:.0%}"


@cached
def _dream_peers(files, truth):
    import portia

    tables = [pd.read_csv(file, sep="\t").select_dtypes("number") for file in files]
    if len(tables) == 2:  # DREAM3 has the wild type in each file's first row
        tables = [tables[0][:1], tables[0][1:], tables[1][1:]]
    wild_type, out, down = (table.to_numpy() for table in tables)
    experiments = [(row, {"knockout": [k]}) for k, row in enumerate(out)]
    experiments += [(row, {"knockdown": [k]}) for k, row in enumerate(down)] + [(wild_type[0], {})]
    dataset = portia.GeneExpressionDataset()
    for number, (row, perturbed) in enumerate(experiments):
        dataset.add(portia.Experiment(number, row, **perturbed))
    own, genes = np.eye(len(out), dtype=bool), tables[0].columns
    others = np.where(own, np.nan, out)
    scores = portia.run(dataset, verbose=False), np.abs(out - np.nanmean(others, axis=0)) / np.nanstd(others, axis=0)
    return [_precision(pd.DataFrame(table, genes, genes).mask(own).stack().dropna(), truth) for table in scores]


def _gold_standard(case, networks):
    fits = [_fit(files) for files, _ in networks]
    scores = [score_network(found, truth) for (found, _), (_, truth) in zip(fits, networks, strict=True)]
    portia, z_score = np.mean([_dream_peers(*network) for network in networks], axis=0)
    areas = [score.average_precision for score in scores]
    return Row(
        case=case,
        measure="average precision",
        ours=np.mean(areas),
        worst=min(areas),
        peers={"PORTIA": portia},
        baseline=("z-score", z_score),
        claims=_claims(scores),
        seconds=np.mean([seconds for _, seconds in fits]),
    )


def _double_knockouts(data):
    errors = np.zeros(2)
    for k in range(1, 6):
        files, stem = screens.dream4(data, k)[0], data / "dream4" / f"insilico_size100_{k}"
        pairs = pd.read_csv(f"{stem}_dualknockouts_indexes.tsv", sep="\t").to_numpy()
        truth = pd.read_csv(f"{stem}_nonoise_dualknockouts.tsv", sep="\t", header=None).to_numpy()
        wild_type, out = (pd.read_csv(file, sep="\t").to_numpy() for file in files[:2])
        network, ours = _fit(files)[0], np.nan
        if hasattr(unweave, "predict"):
            change = unweave.predict(network, [f"G{a}+G{b}" for a, b in pairs]).to_numpy()
            ours = network.effects.genes["baseline"].to_numpy() + change
        others = (np.arange(1, 101) != pairs[..., None]).all(axis=1)
        errors += [np.mean((guess - truth)[others] ** 2) for guess in (ours, out[pairs - 1].sum(axis=1) - wild_type)]
    return Row(
        case="dream4, double knockouts",
        measure="squared error over the baseline's",
        ours=errors[0] / errors[1],
        baseline=("sum of singles", 1),
        higher_is_better=False,
    )


def _hypoxia(data):
    known = (data / "worm_hypoxia" / "hif1_targets.txt").read_text().split()
    network, seconds = _fit(screens.real(data, "worm_hypoxia"))
    sources = network.edges["source"][network.edges["target"].isin(known)]
    claims = f"{(sources == 'egl-9').sum()} go to egl-9"
    ours = (sources == "hif-1").sum()
    return Row(case="worm_hypoxia", measure="of 9 known targets to hif-1", ours=ours, claims=claims, seconds=seconds)


def _probabilities(table, copy=None):
    ends = [table[end] if copy is None else copy.original(table[end]) for end in ("source", "target")]
    return pd.Series(table["probability"].to_numpy(), pd.MultiIndex.from_arrays(ends))


def _binding(data, name):
    if name == "ipsc_knockouts":
        scores = pd.read_csv(data / name / "chip_scores.csv", index_col=0).stack()
        return {"ChIP-Atlas": scores.index[scores > 100].to_frame(name=["source", "target"])}
    files = {"binding": "yeast_deletions/binding.tsv", "MacIsaac": "yeast_deleteome/macisaac.tsv"}
    tables = {
        truth: pd.read_csv(data / file, sep="\t", names=["source", "target"], header=0) for truth, file in files.items()
    }
    return tables if name.startswith("yeast") else {}


def _real(data, name):
    screen = screens.real(data, name)
    network, seconds = _fit(screen)
    called, moves = _probabilities(network.edges), {}
    labels = [column for column in screen.obs if screen.obs[column].isin(screen.var_names).any()]
    for change, copy in copies(screen, label_columns=labels):
        if name == "worm_hypoxia" and change in ("renamed", "1% fewer"):
            continue  # its labels join two names, and one sample is a third of a group
        moves[change] = changed_share(called.index, _probabilities(_fit(copy.data)[0].edges, copy).index)
    sure, claims = called.index[called > _SURE], ""
    if len(sure):
        lost = [1 - sure.isin(_probabilities(_fit(disturbed(screen, s))[0].edges).index).mean() for s in SEEDS[:4]]
        claims = (
            f"with {disturbance(screen)}, {np.mean(lost):.1%} of {len(sure):,} sure edges go, at worst {max(lost):.1%}"
        )
    yield Row(case=name, measure="edges", ours=len(called), claims=claims, moves=moves, seconds=seconds)

    rankings = {key: table.stack().dropna() for key, table in _plain_rankings(network.effects).items()}
    rank = pd.Series(-np.arange(len(network.candidates)), _probabilities(network.candidates).index)
    rankings["ours"] = rank.reindex(rankings["z-score"].index, fill_value=-len(rank))
    for truth, bound in _binding(data, name).items():
        areas = {key: _precision(s[s.index.isin(bound["source"], level=0)], bound) for key, s in rankings.items()}
        ours, best = areas.pop("ours"), max(areas, key=areas.get)
        yield Row(case=f"{name}, {truth}", measure="average precision", ours=ours, baseline=(best, areas[best]))

    if name.endswith("knockouts"):
        sure = refuted = calls = 0
        for seed in SEEDS[:8]:
            side = np.random.default_rng(seed).random(len(screen)) < 0.5
            halves = [_fit(screen[half].copy())[0] for half in (side, ~side)]
            for first, second in (halves, halves[::-1]):
                ours = _probabilities(first.edges)
                other = _probabilities(second.candidates).reindex(ours.index[ours > _SURE], fill_value=0)
                sure, refuted, calls = sure + len(other), refuted + (other < _REFUTED).sum(), calls + len(ours)
        yield Row(
            case=f"{name}, halves",
            measure="sure edges that the other half refutes",
            ours=refuted / max(sure, 1),
            higher_is_better=False,
            claims=f"{calls / 16:.0f} calls in a half, {sure / 16:.0f} sure",
        )


def _family(case, simulated):
    scores, plain, times = [], [], []
    for screen in simulated:
        network, seconds = _fit(screen.data)
        scores.append(score_network(network, screen.edges))
        plain.append(_precision(_plain_rankings(network.effects)["z-score"].stack().dropna(), screen.edges))
        times.append(seconds)
    areas = [score.average_precision for score in scores]
    return Row(
        case=case,
        measure="average precision",
        ours=np.mean(areas),
        worst=min(areas),
        baseline=("z-score", np.mean(plain)),
        claims=_claims(scores),
        seconds=np.mean(times),
        held_out=True,
    )
