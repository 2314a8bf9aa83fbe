"""Spectra: pure spectra and amounts, the number of compounds, calibration and rate laws."""

import logging
import time
import warnings
from dataclasses import dataclass

import anndata
import numpy as np
import pandas as pd
from scipy.linalg import qr
from scipy.optimize import linear_sum_assignment

import unweave
from benchmarks.scoreboard import mixtures as simulated
from benchmarks.scoreboard.cache import cached
from benchmarks.scoreboard.mixtures import Case
from benchmarks.scoreboard.row import Row
from benchmarks.scoreboard.steadiness import copies
from unweave.score import score_sources
from unweave.simulate.mixtures import mixtures

RIGHT = 0.98  # the correlation with the truth that "determined" promises
SEEDS = 7000
SERIES = ("hplc", "gcms", "ir_reaction", "uv_kinetics")


def ours(table, n_sources=None, **options):
    return unweave.find_sources(table, n_sources, kind="spectra", **options)


def nmf(values, k):
    from sklearn.decomposition import NMF

    model = NMF(k, init="nndsvda", max_iter=2000, tol=1e-6)
    with warnings.catch_warnings(action="ignore"):
        return model.fit_transform(np.maximum(values, 0)), model.components_


def purest(values, k):
    """The most different samples, taken as pure."""
    spectra = values[qr(values.T, mode="r", pivoting=True)[1][:k]]
    return values @ np.linalg.pinv(spectra), spectra


def mcr(values, k):
    from pymcr.mcr import McrAR

    logging.disable(logging.INFO)
    model = McrAR(c_regr="NNLS", st_regr="NNLS", max_iter=200 if sum(values.shape) < 2000 else 30, tol_increase=1.0)
    model.fit(values, ST=purest(values, k)[1])
    return model.C_opt_, model.ST_opt_


@cached
def peer(name, values, k):
    return {"NMF": nmf, "pyMCR": mcr}[name](values, k)


def correlations(true, found):
    """Between the rows of each. A constant truth, such as an eluent's amount, is compared without centring."""
    flat = true.std(axis=1) < 1e-9 * np.abs(true).max(axis=1)
    both = [[x - centre * x.mean(axis=1, keepdims=True) for x in (true, found)] for centre in (1, 0)]
    centred, plain = (a @ b.T / (np.outer(*(np.linalg.norm(x, axis=1) for x in (a, b))) + 1e-300) for a, b in both)
    return np.where(flat[:, None], plain, centred)


def matched(case, amounts, spectra):
    """The true sources that have a match, their matches, and the correlations of their spectra and amounts."""
    pairs = (case.spectra, spectra), (None if case.amounts is None else case.amounts.T, amounts.T)
    sides = [correlations(true, found) for true, found in pairs if true is not None]
    true, found = linear_sum_assignment(sides[0], maximize=True)
    return true, found, np.array([side[true, found] for side in sides])


def worst_r(case, amounts, spectra):
    true, _, r = matched(case, amounts, spectra)
    return r[0].min() if len(true) == len(case.amounts.T if case.spectra is None else case.spectra) else 0.0


def inside(true, low, high):
    """Whether some multiple of the truth lies within the band at 90% of its points."""
    scales = np.geomspace(0.3, 3, 301)[:, None] * ((low + high) @ true / (2 * true @ true))
    slack = 0.005 * np.abs(high).max()
    return ((scales * true >= low - slack) & (scales * true <= high + slack)).mean(axis=1).max() >= 0.9


@dataclass
class Verdict:
    r: float
    found: int
    compounds: int
    determined: int
    wrong: int
    covered: float


def judge(case, result, *, complete=True):
    """If the truth is `complete`, a determined source that matches nothing is wrong."""
    amounts, spectra, determined = result.weights.to_numpy(), result.signals.to_numpy(), result.sources["determined"]
    true, found, r = matched(case, amounts, spectra)
    sure = determined.to_numpy(bool)
    n_sure = sure.sum() if complete else sure[found].sum()
    covered = np.nan
    if getattr(result, "signals_low", None) is not None:
        covered = sum(
            (
                case.spectra is None
                or inside(case.spectra[i], result.signals_low.values[j], result.signals_high.values[j])
            )
            and (
                case.amounts is None
                or inside(case.amounts[:, i], result.weights_low.values[:, j], result.weights_high.values[:, j])
            )
            for i, j in zip(true, found, strict=True)
        )
    wrong = n_sure - (sure[found] & (r.min(axis=0) >= RIGHT)).sum()
    n_true = len(case.amounts.T if case.spectra is None else case.spectra)
    return Verdict(worst_r(case, amounts, spectra), len(spectra), n_true, n_sure, wrong, covered)


def claims(verdicts):
    total = pd.DataFrame(verdicts).sum(skipna=False)
    bands = "" if np.isnan(total.covered) else f"; bands hold {total.covered:.0f} of {total.compounds:.0f}"
    return f"{total.wrong:.0f} of {total.determined:.0f} determined are wrong{bands}"


def measured(data):
    def read(name):
        return pd.read_csv(data / name, index_col=0).astype(float).rename(columns=_number)

    def case(folder, k, amounts=None, spectra="pure_spectra.csv", table="spectra.csv", rows=slice(None)):
        amounts = amounts and read(f"{folder}/{amounts}").to_numpy()[rows]
        return Case(read(f"{folder}/{table}")[rows], amounts, spectra and read(f"{folder}/{spectra}").to_numpy(), k)

    alcohols, nitrates = case("nir_alcohols", 3, "concentrations.csv", None), case("ir_nitrates", 5, "amounts.csv")
    alcohols.spectra = np.linalg.lstsq(alcohols.amounts, alcohols.data)[0]
    nitrates.spectra = nitrates.spectra[:2]
    runs = case("hplc_four_runs", 4, "amounts.csv")  # its two files list the compounds in different orders
    runs.amounts = runs.amounts[
        :, correlations(np.linalg.lstsq(runs.spectra.T, runs.data.T)[0], runs.amounts.T).argmax(1)
    ]
    emulsion = pd.read_csv(data / "raman_emulsion/map.csv.gz").drop(columns=["x", "y"]).rename(columns=_number)
    return {
        "metal_ions": case("metal_ions", 4, "concentrations.csv"),
        "metal_ions, no standards": case("metal_ions", 4, "concentrations.csv", rows=slice(20, None)),
        "nir_alcohols": alcohols,
        "hplc_pesticides, run 1": case("hplc_pesticides", 3, table="d1.csv"),
        "hplc_pesticides, run 2": case("hplc_pesticides", 3, table="d2.csv"),
        "raman_sugars": case("raman_sugars", 3, "concentrations.csv"),
        "jasper_scene": case("jasper_scene", 4, "abundances.csv", table="spectra.csv.gz"),
        "ir_nitrates": nitrates,
        "ir_reaction": case("ir_reaction", 3, "amounts.csv"),
        "gcms_standards": case("gcms_standards", 4),
        "amino_fluorescence": case("amino_fluorescence", 3, "amounts.csv"),
        "uv_kinetics": case("uv_kinetics", 3, spectra=None),
        "hplc_four_runs": runs,
        "uv_aromatics": case("uv_aromatics", 3, "amounts.csv"),
        "hplc_tea": case("hplc_tea", 4, spectra=None),
        "raman_emulsion": Case(emulsion, None, None, 4),
    }


def _number(name):
    return float(name) if name[0].isdigit() else name


def clocked(*arguments, **options):
    start = time.process_time()
    return ours(*arguments, **options), time.process_time() - start


def moves(name, case, result):
    """How far the spectra move, as a share of their length."""
    data, found = anndata.AnnData(case.data.to_numpy()), {}
    for change, copy in copies(data, keep_order=("obs", "var") if name.startswith(SERIES) else ("var",)):
        table = pd.DataFrame(copy.data.X, case.data.index[copy.data.obs_names.astype(int)], case.data.columns)
        r = correlations(result.signals.to_numpy(), ours(table, case.n_compounds).signals.to_numpy())
        found[change] = np.sqrt(np.maximum(1 - r.max(axis=1, initial=0) ** 2, 0)).mean().round(4)
    return found


def measured_rows(data):
    counts, right = [], 0
    for name, case in measured(data).items():
        unaided, k, values = ours(case.data), case.n_compounds, case.data.to_numpy()
        counts.append(f"{len(unaided.signals)}/{k}")
        right += 0 <= len(unaided.signals) - k <= 1
        if case.spectra is None:
            continue
        result, seconds = clocked(case.data, k)
        verdicts = [judge(case, each, complete=False) for each in (result, unaided)]
        yield Row(
            case=name,
            measure="worst r of the spectra, number given",
            ours=verdicts[0].r,
            peers={method: worst_r(case, *peer(method, values, k)) for method in ("NMF", "pyMCR")},
            baseline=("purest samples", worst_r(case, *purest(values, k))),
            claims=f"{claims(verdicts[:1])}; unaided, {len(unaided.signals)} for {k}: {claims(verdicts[1:])}",
            moves=moves(name, case, result),
            seconds=seconds,
        )
    measure = "share with the true number, or one more"
    yield Row(case="measured sets", measure=measure, ours=right / len(counts), claims="found/true: " + " ".join(counts))


def family_row(name, cases):
    results, seconds = zip(*(clocked(case.data) for case in cases), strict=True)
    verdicts = [judge(case, result) for case, result in zip(cases, results, strict=True)]
    right = np.mean([0 <= verdict.found - verdict.compounds <= 1 for verdict in verdicts])
    exact = np.mean([verdict.found == verdict.compounds for verdict in verdicts])
    whole = np.mean([verdict.determined == verdict.found for verdict in verdicts])

    def mean_r(method):
        return np.mean([worst_r(case, *method(case.data.to_numpy(), case.n_compounds)) for case in cases])

    return Row(
        case=f"{name}, {len(cases)} runs",
        measure="worst r of the spectra; only peers are given the number",
        ours=np.mean([verdict.r for verdict in verdicts]),
        worst=min(verdict.r for verdict in verdicts),
        peers={"NMF": mean_r(lambda values, k: peer("NMF", values, k))},
        baseline=("purest samples", mean_r(purest)),
        claims=f"{claims(verdicts)}; all determined in {whole:.0%}; right number {exact:.0%}, or +1 {right:.0%}",
        seconds=np.mean(seconds),
    )


def family_rows():
    papers = [mixtures(seed=SEEDS + seed) for seed in range(40)]
    cases = [Case(truth.data, truth.weights.to_numpy(), truth.signals.to_numpy(), 5) for truth in papers]
    row = family_row("the paper's 35 mixtures", cases)
    exact = np.mean([score_sources(ours(case.data), case.amounts, case.spectra).exact for case in cases])
    row.claims += f"; every zero right in {exact:.0%}"
    yield row
    for name, amounts in simulated.TEXTBOOK.items():
        yield family_row(name, [simulated.textbook(amounts, SEEDS + seed) for seed in range(10)])
    yield family_row("peaks with long tails", [simulated.tailing(SEEDS + seed) for seed in range(30)])
    for shape in (simulated.lines, simulated.bands):
        yield family_row(f"impure stocks, {shape.__name__}", [simulated.impure(SEEDS + n, shape) for n in range(15)])
    yield family_row("random experiments", [simulated.drawn(SEEDS + seed) for seed in range(144)])


@cached
def pls_left_out(values, amounts, n_components):
    from sklearn.cross_decomposition import PLSRegression
    from sklearn.model_selection import LeaveOneOut, cross_val_predict

    return cross_val_predict(PLSRegression(n_components, scale=False), values, amounts, cv=LeaveOneOut())


def calibration_rows(data):
    def read(name):
        return pd.read_csv(data / name, index_col=0)

    def row(name, measure, found, truth, **more):
        estimate, low, high = (pd.concat(part).loc[truth.index, truth.columns] for part in zip(*found, strict=True))
        held = ((low <= truth) & (truth <= high)).to_numpy().mean()
        claim = f"95% intervals hold {held:.0%}, and are {(high - low).to_numpy().mean():.2g} wide"
        return Row(
            case=name, measure=measure, ours=_rms(estimate - truth), claims=claim, higher_is_better=False, **more
        )

    def intervals(result, rows):
        if getattr(result, "weights_low", None) is not None:
            return result.weights.loc[rows], result.weights_low.loc[rows], result.weights_high.loc[rows]
        se = result.edges.pivot(index="target", columns="source", values="se").reindex_like(result.weights).fillna(0)
        return tuple((result.weights + z * se).loc[rows] for z in (0, -1.96, 1.96))

    table, truth = read("ir_glucose/spectra.csv"), read("ir_glucose/amounts.csv")
    design = np.c_[ours(table).weights, np.ones(len(table))]
    spanned = np.corrcoef(design @ np.linalg.lstsq(design, truth["glucose"])[0], truth["glucose"])[0, 1]
    yield Row(case="ir_glucose", measure="r of glucose with the span of the sources", ours=spanned)
    table, truth = read("ir_nitrates/spectra.csv"), read("ir_nitrates/amounts.csv")
    found = [intervals(ours(table, known=read("ir_nitrates/pure_spectra.csv")[:3]), table.index)]
    yield row("ir_nitrates, three spectra known", "error of the amounts", found, truth)
    if not hasattr(unweave.Sources, "calibration"):
        yield Row(case="ir_glucose, ir_nitrates", measure="error of a calibration", ours=np.nan)
        return
    found = [intervals(ours(table, amounts=truth[:8]), table.index[8:])]
    yield row("ir_nitrates, from 8 standards", "error in the process samples", found, truth[8:])
    for name in ("ir_glucose", "ir_nitrates"):
        table, truth = read(f"{name}/spectra.csv"), read(f"{name}/amounts.csv")
        found = [intervals(ours(table, amounts=truth.drop(sample)), [sample]) for sample in table.index]
        peers = {"PLS, 5 components": _rms(pls_left_out(table.to_numpy(), truth.to_numpy(), 5) - truth)}
        baseline = "mean", _rms(truth - truth.mean())
        yield row(name, "leave-one-out error", found, truth, peers=peers, baseline=baseline)


def _rms(errors):
    return float(np.sqrt(np.mean(np.square(np.asarray(errors)))))


@cached
def glotaran_rates(values, times, start):
    """The rates of A → B → C by pyglotaran's global analysis, fastest first, and their standard errors."""
    import xarray
    from glotaran.io import load_model, load_parameters
    from glotaran.optimization.optimize import optimize
    from glotaran.project import Scheme

    model = (
        "megacomplex: {m: {type: decay-sequential, compartments: [a, b, c], rates: [k.1, k.2, k.3], dimension: time}}\n"
        "dataset: {d: {megacomplex: [m]}}"
    )
    rates = load_parameters(f"k: [{start[0]:.8f}, {start[1]:.8f}, [0.0, {{vary: false}}]]", format_name="yml_str")
    spectra = xarray.DataArray(values, [("time", times), ("spectral", np.arange(values.shape[1]))])
    scheme = Scheme(load_model(model, format_name="yml_str"), rates, {"d": spectra.to_dataset(name="data")})
    with warnings.catch_warnings(action="ignore"):
        fitted = optimize(scheme, verbose=False).optimized_parameters
    return np.array(sorted((rate.value, rate.standard_error) for rate in map(fitted.get, ("k.1", "k.2"))))[::-1].T


def reaction_rows(data):
    if not hasattr(unweave.Sources, "rates"):
        yield Row(case="A → B → C", measure="worst r of the spectra, scheme given", ours=np.nan)
        return
    verdicts, errors, swaps, flagged = [], [], 0, 0
    for seed in range(200):
        rng = np.random.default_rng(SEEDS + seed)
        rates, times = rng.uniform(2, 20, 2), np.linspace(0, 1, rng.integers(30, 300))
        case = simulated.textbook(simulated.consecutive(*rates, times), SEEDS + seed)
        result = ours(case.data, reaction="A->B->C", samples=pd.DataFrame({"time": times}))
        verdicts.append(judge(case, result))
        found = result.rates.sort_values("rate")
        errors += list(np.abs(found["rate"] - np.sort(rates)) / found["se"])
        exchanged = (result.rates["rate"].argmax() != rates.argmax(), result.rates["alternative"].notna().all())
        swaps, flagged = swaps + exchanged[0], flagged + all(exchanged)
    yield Row(
        case="A → B → C, 200 runs",
        measure="worst r of the spectra, scheme given",
        ours=np.mean([verdict.r for verdict in verdicts]),
        worst=min(verdict.r for verdict in verdicts),
        claims=f"{claims(verdicts)}; {np.mean(np.array(errors) < 1.96):.0%} of rates within 1.96 se; "
        f"the two change places in {swaps} runs, of which {flagged} give the other order as an alternative",
    )
    cases = measured(data)
    for name, start in (("ir_reaction", (0.1, 0.03)), ("uv_kinetics", (0.005, 0.0005))):
        case = cases[name]
        result, seconds = clocked(case.data, reaction="A->B->C")
        rates = result.rates.sort_values("rate", ascending=False)
        theirs, their_se = glotaran_rates(case.data.to_numpy(), result.outputs["time"].to_numpy(float), start)
        yield Row(
            case=name,
            measure="largest distance from pyglotaran's rates, in joint se",
            ours=(np.abs(rates["rate"] - theirs) / np.hypot(rates["se"], their_se)).max(),
            higher_is_better=False,
            claims=", ".join(
                f"{a:.3g} ± {b:.1g} for {c:.3g}" for a, b, c in zip(rates.rate, rates.se, theirs, strict=True)
            )
            + ("" if case.spectra is None else f"; worst r {judge(case, result).r:.4f}"),
            seconds=seconds,
        )


def rows(data):
    ours(mixtures().data)  # loads the compiled code, so that no row pays for it
    yield from measured_rows(data)
    yield from family_rows()
    yield from calibration_rows(data)
    yield from reaction_rows(data)
