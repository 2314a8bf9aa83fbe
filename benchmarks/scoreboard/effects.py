"""Total effects: power and calibration on real screens, and error rates on simulated designs."""

import anndata
import numpy as np
import pandas as pd
from scipy import stats

import unweave
from benchmarks.common import timed
from benchmarks.designs import DESIGNS, NUISANCE, cells, hidden_factors, many_guides, random_screen, screen
from benchmarks.effects import bulk_set, control_guides, least_squares, sceptre, two_sample_pvalues
from benchmarks.scoreboard.cache import cached
from benchmarks.scoreboard.row import Row
from benchmarks.scoreboard.steadiness import changed_share, copies

FIRST_SEED = 5000
FDR = 0.05


def rows(data):
    yield _thp1(data)
    yield from (_halves(data, name) for name in ("thp1_knockouts", "ipsc_knockouts"))
    yield from (_against_deseq(data, name) for name in ("pasilla", "fission_timecourse"))
    yield from (_hypoxia(data), _foxa2(data), _rnai(data), _deletions(data))
    for name, design in NUISANCE.items():
        yield _family(f"simulated: {name}", [cells(**design, seed=FIRST_SEED + k) for k in range(6)])
    for name in ("single cells, 10 a target", "bulk counts, 2 against 2"):
        yield _no_effect(name)
    yield from (_random_labels(data, size) for size in (17, 60))
    yield _family(
        "simulated: 3 against 3, two hidden factors", [hidden_factors(1, seed=FIRST_SEED + k) for k in range(30)]
    )
    yield from (_many_guides(per_cell) for per_cell in (2, 10, 30))
    yield _family("simulated: random designs", [random_screen(2 * FIRST_SEED + k) for k in range(45)])


def plain_calls(pvalues):
    """By Benjamini and Hochberg's correction, without weights."""
    pvalues = np.nan_to_num(np.asarray(pvalues, float), nan=1)
    return stats.false_discovery_control(pvalues.ravel()).reshape(pvalues.shape) <= FDR


def judged(called, truth):
    """The false discovery proportion and the recall. A perturbation without a row finds nothing."""
    called, real = called.reindex(truth.index, fill_value=False).to_numpy(bool), truth.to_numpy() != 0
    return np.sum(called & ~real) / max(called.sum(), 1), np.sum(called & real) / max(real.sum(), 1)


def _calls(effects):
    rows, genes = np.nonzero(effects.qvalue.to_numpy() <= FDR)
    return effects.effect.index[rows], effects.effect.columns[genes]


def _moves(data, label, effects):
    moves = {}
    for change, copy in copies(data, label_columns=[label]):
        others = map(copy.original, _calls(unweave.estimate_effects(copy.data)))
        moves[change] = changed_share(zip(*_calls(effects), strict=True), zip(*others, strict=True))
    return moves


@cached
def _peer_calls(path, test):
    return int(plain_calls(two_sample_pvalues(anndata.read_h5ad(path), "target", "non-targeting", test)).sum())


def _thp1(data):
    path = data / "thp1_knockouts" / "screen.h5ad"
    thp1 = anndata.read_h5ad(path)
    effects, seconds = timed(unweave.estimate_effects, thp1)
    null = np.concatenate([unweave.estimate_effects(one).pvalue.to_numpy()[0] for one in control_guides(thp1)])
    return Row(
        case="thp1_knockouts",
        measure="effects at 5%, plain correction",
        ours=plain_calls(effects.pvalue).sum(),
        peers={"Wilcoxon": _peer_calls(path, "Wilcoxon")},
        baseline=("Welch", _peer_calls(path, "Welch")),
        claims=f"control guides: {np.sum(null < 0.001)} of {len(null):,} at p < 0.001; "
        f"{len(_calls(effects)[0])} effects by default",
        moves=_moves(thp1, "target", effects),
        seconds=seconds,
    )


def _halves(data, name):
    cells = anndata.read_h5ad(data / name / "screen.h5ad")
    first = np.random.default_rng(0).random(len(cells)) < 0.5
    (one, seconds), (other, _) = (timed(unweave.estimate_effects, cells[half].copy()) for half in (first, ~first))
    called = one.qvalue.to_numpy() <= FDR
    agree = np.mean((one.effect * other.effect).to_numpy()[called] > 0)
    claims = f"{agree:.1%} have that sign in the other half"
    return Row(case=name, measure="effects in half of the cells", ours=called.sum(), claims=claims, seconds=seconds)


def _against_deseq(data, name):
    counts, label, batch, peer = bulk_set(data, name)
    effects, seconds = timed(unweave.estimate_effects, counts)
    theirs, ours = set(peer.index[peer["padj"] <= FDR]), set(_calls(effects)[1])
    return Row(
        case=name,
        measure="genes at 5%",
        ours=len(ours),
        peers={"PyDESeq2": len(theirs)},
        baseline=(
            "Welch",
            plain_calls(two_sample_pvalues(counts, label, effects.settings["control"][0], "Welch")).sum(),
        ),
        claims=f"{len(ours & theirs) / len(theirs):.0%} of PyDESeq2's; {_shuffled(counts, label, batch)}",
        moves=_moves(counts, label, effects),
        seconds=seconds,
    )


def _shuffled(counts, label, batch):
    """Labels that are dealt at random within each batch, among the samples of each true label."""
    random, calls = np.random.default_rng(0), []
    for _ in range(5):
        obs = counts.obs.rename(columns={label: "batch_of_truth"})[["batch_of_truth", batch]]
        turn = obs.sample(frac=1, random_state=random).groupby(list(obs), observed=True).cumcount()[obs.index]
        flip = random.integers(2, size=len(obs))[obs.groupby(list(obs), observed=True).ngroup()]
        obs["perturbation"] = np.where((turn + flip) % 2, "shuffled", "control")
        found = unweave.estimate_effects(
            anndata.AnnData(counts.X, obs, counts.var), "perturbation", batch=list(obs)[:2]
        )
        calls.append(len(_calls(found)[0]))
    return f"shuffled labels: {', '.join(map(str, calls))} calls"


def _hypoxia(data):
    folder = data / "worm_hypoxia"
    effects, seconds = timed(unweave.estimate_effects, folder / "counts.tsv", samples=folder / "samples.csv")
    known = effects.effect.columns.intersection((folder / "hif1_targets.txt").read_text().split())
    risen = ((effects.qvalue <= FDR) & (effects.effect > 0)).loc[["egl-9", "rhy-1", "vhl-1"], known]
    return Row(
        case="worm_hypoxia", measure="known rises of HIF-1's targets", ours=risen.mean(axis=None), seconds=seconds
    )


def _foxa2(data):
    folder = data / "foxa2_knockout"
    values = pd.read_csv(folder / "expression.csv", index_col=0)
    labels = {name: "control" if "WT" in name.upper() else "FOXA2" for name in values.select_dtypes("number")}
    effects, seconds = timed(unweave.estimate_effects, values, samples=pd.Series(labels))
    peer = pd.read_csv(folder / "limma.csv", index_col=0).filter(regex=r"(?i)^p.?val").iloc[:, 0]
    theirs, ours = set(peer.index[plain_calls(peer)]), set(effects.effect.columns[plain_calls(effects.pvalue)[0]])
    return Row(
        case="foxa2_knockout",
        measure="genes at 5%, plain correction",
        ours=len(ours),
        peers={"limma": len(theirs)},
        claims=f"{len(ours & theirs) / max(len(theirs), 1):.0%} of limma's",
        seconds=seconds,
        held_out=True,
    )


def _rnai(data):
    """Three controls of each library, one from each replicate, pose as a knockdown."""
    worms = anndata.read_h5ad(data / "worm_rnai" / "screen.h5ad")
    controls = worms.obs[worms.obs["perturbation"] == "control"].drop_duplicates(["batch", "rep"])
    labels = worms.obs["perturbation"].astype(object)
    worms.obs["perturbation"] = labels.mask(
        labels.index.isin(controls.index), "posed-" + worms.obs["batch"].astype(str) + "x"
    )
    effects, seconds = timed(unweave.estimate_effects, worms)
    posed, calls = effects.effect.index.str.startswith("posed"), (effects.qvalue <= FDR).sum(axis=1)
    small = (effects.pvalue[posed] < 0.001).mean(axis=None)
    claims = f"posing controls: {calls[posed].mean():.1f} calls each, {small:.2%} at p < 0.001"
    return Row(
        case="worm_rnai", measure="effects a knockdown", ours=calls[~posed].mean(), claims=claims, seconds=seconds
    )


def _deletions(data):
    effects, seconds = timed(unweave.estimate_effects, data / "yeast_deletions" / "log_ratios.tsv")
    found = (effects.perturbations["own_qvalue"].dropna() <= FDR).mean()
    return Row(case="yeast_deletions", measure="deleted genes found", ours=found, seconds=seconds)


def _random_labels(data, size):
    """Blood cells of several types are dealt at random, and two genes of each target are thinned to a sixth."""
    counts = anndata.read_h5ad(data / "pbmc_interferon" / "counts.h5ad").X.toarray().astype(int)
    counts = counts[:, np.argsort(-np.count_nonzero(counts, axis=0))[:2500]]
    n_targets, screens = min(2500 // size, 60), []
    names = [f"G{k}" for k in range(counts.shape[1])]
    target = np.repeat(np.arange(-1, n_targets), [300] + [size] * n_targets)
    labels = pd.DataFrame({"perturbation": np.array([*names[:n_targets], "control"])[target]}).rename(str)
    for seed in range(FIRST_SEED, FIRST_SEED + 6):
        random, truth = np.random.default_rng(seed), np.zeros((n_targets + 1, len(names)))
        truth[np.arange(n_targets)[:, None], random.integers(200, size=(n_targets, 2))] = -2.5
        values = random.binomial(random.permutation(counts)[: len(target)], 2 ** truth[target]).astype(float)
        made = anndata.AnnData(values, labels, pd.DataFrame(index=names))
        screens.append((made, pd.DataFrame(truth[:-1], names[:n_targets], names)))
    return _family(f"pbmc_interferon, random labels, {size} cells a target", screens)


def _scored(data, truth, **options):
    try:
        return judged(unweave.estimate_effects(data, **options).qvalue <= FDR, truth)
    except (TypeError, unweave.InputError):  # a release without these options, or one that refuses the design
        return np.nan, np.nan


def _family(case, screens):
    found, seconds = timed(lambda: np.array([_scored(*one) for one in screens]))
    told = np.array([_scored(data, truth, **data.uns.get("told", {})) for data, truth in screens])
    plain = [two_sample_pvalues(data, "perturbation", "control", "Welch") for data, _ in screens]
    plain = [
        judged(pd.DataFrame(plain_calls(p), p.index), truth)[0] for p, (_, truth) in zip(plain, screens, strict=True)
    ]
    return Row(
        case=case,
        measure="false discovery proportion",
        ours=found[:, 0].mean(),
        worst=found[:, 0].max(),
        higher_is_better=False,
        baseline=("Welch", np.mean(plain)),
        claims=f"5% promised; recall {found[:, 1].mean():.0%}, and {told[:, 1].mean():.0%} if told the design",
        seconds=seconds / len(screens),
    )


def _no_effect(name, runs=100):
    screens = (screen(**DESIGNS[name], affected=0, seed=FIRST_SEED + k)[0] for k in range(runs))
    share = np.mean([(unweave.estimate_effects(one).qvalue <= FDR).any(axis=None) for one in screens])
    case = f"simulated, no effect: {name}"
    return Row(case=case, measure="runs with a call", ours=share, higher_is_better=False, claims="5% promised")


@cached
def _sceptre_calls(per_cell, seed):
    data, truth, has = many_guides(per_cell, seed=seed)
    return judged(pd.DataFrame(plain_calls(sceptre(data, has)), truth.index), truth)


def _many_guides(per_cell):
    seeds = range(FIRST_SEED, FIRST_SEED + 2)
    screens = [many_guides(per_cell, seed=seed) for seed in seeds]
    (false, recall), seconds = timed(lambda: np.mean([_scored(data, truth) for data, truth, _ in screens], axis=0))
    plain = [
        judged(pd.DataFrame(plain_calls(least_squares(data, has)), truth.index), truth) for data, truth, has in screens
    ]
    plain, peer = np.mean(plain, axis=0), np.mean([_sceptre_calls(per_cell, seed) for seed in seeds], axis=0)
    return Row(
        case=f"simulated: {per_cell} guides a cell",
        measure="recall",
        ours=recall,
        peers={"pysceptre": peer[1]},
        baseline=("least squares", plain[1]),
        claims=f"{false:.0%} false of 5% promised; pysceptre {peer[0]:.0%}, least squares {plain[0]:.0%}",
        seconds=seconds / len(screens),
    )
