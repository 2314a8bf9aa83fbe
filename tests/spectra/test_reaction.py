import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp

from benchmarks.scoreboard.mixtures import consecutive, textbook
from benchmarks.scoreboard.spectra import judge, measured, ours
from unweave import InputError
from unweave.api.experiment import read_scheme
from unweave.spectra.kinetics import Scheme

TIMES = np.arange(0.0, 120, 2)


def timed(amounts, seed=0, offset=0):
    case = textbook(amounts, seed)
    case.data, case.spectra = case.data.set_axis([f"t{time:g}" for time in TIMES]) + offset, case.spectra + offset
    return case


@pytest.mark.parametrize("reaction", ["A->B->C", "A<->B, B->C", "A → B → C; A → C", "S ⇌ I -> P -> Q"])
@pytest.mark.parametrize("equal", [False, True])
def test_amounts_solve_the_rate_equations(reaction, equal):
    species, steps = read_scheme(reaction)
    rates = np.full(len(steps), 0.05) if equal else np.random.default_rng(0).uniform(0.01, 0.2, len(steps))

    def change(_, amounts):
        flows = rates * amounts[steps[:, 0]]
        return np.bincount(steps[:, 1], flows, len(species)) - np.bincount(steps[:, 0], flows, len(species))

    exact = solve_ivp(change, (0, 120), np.eye(len(species))[0], t_eval=TIMES, rtol=1e-9, atol=1e-12).y.T
    found = Scheme(steps, TIMES, np.zeros(len(TIMES), int)).amounts(np.log(rates)[None])[0]
    np.testing.assert_allclose(found, exact, atol=1e-4)


def test_rates_come_with_honest_errors():
    errors = []
    for seed in range(20):
        case = timed(consecutive(0.12, 0.03, TIMES), seed)
        result = ours(case.data, reaction="A->B->C")
        assert judge(case, result).r > 0.999
        assert not any("does not fit" in warning for warning in result.warnings)
        errors += list(np.abs(result.rates["rate"] - [0.12, 0.03]) / result.rates["se"])
    assert result.rates["step"].tolist() == ["A->B", "B->C"]
    assert np.mean(np.array(errors) < 1.96) >= 0.9
    assert np.median(errors) > 0.3


def test_nearly_equal_rates_have_honest_errors_too():
    rates, held = np.array([0.06, 0.062]), []
    for seed in range(30):
        found = ours(timed(consecutive(*rates, TIMES), seed).data, reaction="A->B->C").rates.sort_values("rate")
        held += list(np.abs(found["rate"] - rates) < 1.96 * found["se"])
    assert np.mean(held) >= 0.9


def test_two_sets_of_rates_that_fit_alike_are_both_given():
    result = ours(timed(consecutive(0.08, 0.04, TIMES), offset=3).data, reaction="A->B->C")
    np.testing.assert_allclose(result.rates["alternative"], result.rates["rate"][::-1])
    assert not result.sources.loc["B", "determined"]
    assert any("fit alike" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    "amounts",
    [consecutive(0.12, 0.03, TIMES), np.c_[1 + 0 * TIMES, TIMES / 5] / (1 + TIMES / 5)[:, None]],
    ids=["a step more", "second order"],
)
def test_a_wrong_scheme_is_said_not_to_fit(amounts):
    result = ours(timed(amounts).data, reaction="A->B")
    assert any("does not fit" in warning for warning in result.warnings)
    assert not result.sources["determined"].all()


def test_an_equilibrium_gives_only_the_sum_of_its_rates():
    product = 0.6 * (1 - np.exp(-0.05 * TIMES))
    result = ours(timed(np.c_[1 - product, product]).data, reaction="A<->B")
    assert result.rates["rate"].sum() == pytest.approx(0.05, rel=0.02)
    assert any("do not fix every rate" in warning for warning in result.warnings)
    assert not result.sources.loc["B", "determined"]


def test_runs_share_rates_and_differ_in_amount():
    amounts = consecutive(0.12, 0.03, TIMES)
    sheet = pd.DataFrame({"run": np.repeat([1, 2], 60), "time": np.tile(TIMES, 2)})
    result = ours(textbook(np.r_[amounts, 0.4 * amounts], 0).data, reaction="A->B->C", samples=sheet)
    np.testing.assert_allclose(result.rates["rate"], [0.12, 0.03], rtol=0.02)
    np.testing.assert_allclose(result.weights.sum(axis=1), np.repeat([1, 0.4], 60), rtol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reaction": "A+B->C"}, "first-order steps"),
        ({"reaction": "A-B"}, "first-order steps"),
        ({"reaction": "A->"}, "first-order steps"),
        ({"reaction": "A->B, A->C"}, "fixed ratio"),
        ({"reaction": "A->B, C->D"}, "must form from 'A'"),
        ({"reaction": "A->B", "n_sources": 3}, "fixes the number"),
        ({"reaction": "->".join("ABCDEFGHIJKLMN")}, "limit is 12"),
    ],
)
def test_schemes_that_cannot_be_fitted_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        ours(timed(consecutive(0.12, 0.03, TIMES)).data, **options)


def test_measured_reactions(public_data):
    cases = measured(public_data)
    assert judge(cases["ir_reaction"], ours(cases["ir_reaction"].data, reaction="A->B->C")).r > 0.99
    rates = ours(cases["uv_kinetics"].data, reaction="A->B->C").rates
    np.testing.assert_allclose(rates["rate"], [0.00517, 0.000442], rtol=0.03)  # by pyglotaran
