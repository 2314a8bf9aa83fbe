"""First-order rate laws. The amounts are `exp(K t)` applied to the first species, and the spectra follow linearly."""

from dataclasses import dataclass
from itertools import combinations, permutations

import numpy as np

from unweave.messages import Notes
from unweave.sources.fit import Fit
from unweave.spectra.bands import feasible_turns, non_negative, with_bands
from unweave.spectra.laws import Law
from unweave.spectra.mixtures import Mixtures
from unweave.spectra.model import CLEAR, DISTINCT, FEW, GAP, RESOLUTION, STRONG, TRACES, Z95
from unweave.spectra.series import Series
from unweave.spectra.signals import pure_spectra, without_dips
from unweave.spectra.space import Space

MOST_STEPS = 12
_STARTS = 30  # for each step
_MOST_PERMUTED = 5


@dataclass(frozen=True)
class Scheme:
    """Parameters are the logarithms of the rates, and then of each later run's total amount over the first's."""

    steps: np.ndarray  # rows of (reactant, product)
    times: np.ndarray
    runs: np.ndarray  # numbered from 0

    def amounts(self, parameters: np.ndarray) -> np.ndarray:
        """Sets × samples × species, for sets × parameters."""
        k, (reactants, products) = self.steps.max() + 1, self.steps.T
        sizes = np.exp(np.clip(parameters, -60, 60))
        rates = sizes[:, : len(reactants)] * (1 + RESOLUTION * np.arange(len(reactants)))  # never exactly equal
        changes = np.eye(k)[products] - np.eye(k)[reactants]
        roots, modes = np.linalg.eig(np.einsum("bs,si,sj->bij", rates, changes, np.eye(k)[reactants]))
        modes = modes * np.linalg.pinv(modes)[:, None, :, 0]
        totals = np.c_[np.ones(len(sizes)), sizes[:, len(reactants) :]][:, self.runs, None]
        decays = np.exp(self.times[:, None] * (roots - roots.real.clip(0))[:, None])
        return (decays @ modes.mT).real.clip(0) * totals

    def separable(self) -> bool:
        """Whether no species' profile is a blend of the others', whatever the rates."""
        k, n_steps = self.steps.max() + 1, len(self.steps)
        generic = Scheme(self.steps, np.geomspace(0.01, 100, 10 * k), np.zeros(10 * k, int))
        return np.linalg.matrix_rank(generic.amounts(np.linspace(-2, 2, n_steps)[None])[0], 1e-10) == k


@dataclass(frozen=True)
class RateFit:
    parameters: np.ndarray  # sets × parameters: the answer, then the others that fit alike with non-negative spectra
    covariance: np.ndarray  # of the answer
    misfit: float  # the strongest component of the residuals, over what noise and rounding allow
    negative: bool  # whether even the answer has negative spectra


def fit_rates(mixtures: Mixtures, scheme: Scheme, start: np.ndarray | None, rng: np.random.Generator) -> RateFit:
    """Of the sets of rates that fit alike with non-negative spectra, the answer has the most different spectra.

    It would be chance for these to stay above 0 if they were not the true ones. On a raised baseline that says nothing,
    and the answer has the spectra that differ most evenly.
    """
    n_steps, law = len(scheme.steps), Law(mixtures, scheme.amounts, scheme.steps.max() + 1)
    if start is None:
        times = scheme.times[scheme.times > 0]
        starts = rng.uniform(-np.log(2 * times.max()), -np.log(times.min()), (_STARTS * n_steps, n_steps))
        starts = np.c_[starts, np.zeros((len(starts), scheme.runs.max()))]
        starts = starts[np.argsort(np.concatenate([law.costs(some) for some in np.split(starts, n_steps)]))[:FEW]]
    else:
        starts = start[None]
    fits = np.array([law.fit(first) for first in starts])
    best = fits[law.costs(fits).argmin()]
    sets = np.array([np.r_[best[list(order)], best[n_steps:]] for order in _orders(n_steps)])
    costs = law.costs(sets)
    sets = sets[costs < costs[0] + CLEAR**2 * max(costs[0] / law.residuals(sets[:1]).size, 1)]
    negativity = np.array([law.negativity(one) for one in sets])
    sets = sets[negativity <= max(1, GAP * negativity.min())]
    spectra = np.linalg.pinv(law.amounts(sets)) @ mixtures.values
    sizes = np.linalg.svd(spectra - spectra.mean(axis=1, keepdims=True), compute_uv=False)[:, :-1] + 1e-150
    mean = mixtures.values.mean(axis=0) * mixtures.scales.columns
    raised = mixtures.signed or np.quantile(mean, TRACES) > STRONG * mean.max()
    sets = sets[np.argsort(raised * np.log((sizes**2).mean(axis=1)) / 2 - np.log(sizes).mean(axis=1), kind="stable")]
    # Near equal rates the cost is flatter on one side than on the other, and the errors are those of that side.
    variances, axes = np.linalg.eigh(law.covariance(sets[0]))
    rises = (law.costs(_ends(sets[0], variances, axes)) - law.costs(sets[:1])).reshape(2, -1).clip(RESOLUTION)
    covariance = axes * variances * np.minimum(rises.mean(axis=0) / rises.min(axis=0), GAP**2) @ axes.T
    return RateFit(sets, covariance, law.misfit(sets[0]), bool(negativity.min() > 1))


def _ends(parameters: np.ndarray, variances: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Of the 95% intervals along the axes of the errors: all upper ends, then all lower ones."""
    errors = (axes * np.minimum(Z95 * np.sqrt(variances.clip(0)), 1)).T
    return parameters + np.r_[errors, -errors]


def _orders(n_steps: int) -> list[tuple[int, ...]]:
    """The rates of consecutive steps can change places without changing the span of the amounts."""
    if n_steps <= _MOST_PERMUTED:
        return list(permutations(range(n_steps)))
    swaps = [{}, *({i: j, j: i} for i, j in combinations(range(n_steps), 2))]
    return [tuple(swap.get(i, i) for i in range(n_steps)) for swap in swaps]


def first_order_vertices(space: Space, series: Series, rng: np.random.Generator) -> np.ndarray | None:
    """The spectra of a chain A → B → ..., in the space's coordinates, if one run follows it to within the noise.

    Such a run is linear in its own integral, and the eigenvalues of that regression are the rates.
    """
    mixtures, k = space.mixtures, len(space.basis)
    if len(series.runs) > 1 or k < 2:
        return None
    run, rows = series.runs[0], mixtures.noise
    times, path = series.times - series.times.min(), (space.coordinates * rows)[run]
    areas = np.diff(times[run])[:, None] * (path[1:] + path[:-1]) / 2
    design = np.c_[np.ones(len(run)), np.r_[np.zeros((1, k)), np.cumsum(areas, axis=0)]]
    coefficients = np.linalg.lstsq(design / rows[run], path / rows[run])[0]
    rates = np.sort(np.abs(np.linalg.eigvals(coefficients[1:])))[1:]
    noise = space.cloud.most_noise
    if np.std((design @ coefficients - path) / rows[run]) > CLEAR * noise or not rates.all():
        return None
    scheme = Scheme(np.c_[np.arange(k - 1), np.arange(1, k)], times, np.zeros(len(run), int))
    fit = fit_rates(mixtures, scheme, np.log(rates) + np.linspace(0, 0.1, k - 1), rng)
    amounts = scheme.amounts(fit.parameters[:1])[0] / rows
    if fit.misfit > 1 or fit.negative or np.diag(fit.covariance).max() > 1:
        return None
    return np.linalg.lstsq(amounts, space.coordinates)[0]


@dataclass(frozen=True)
class Rates:
    rates: np.ndarray
    se: np.ndarray
    alternative: np.ndarray  # NaN if no second set fits alike


def fit_reaction(
    values: np.ndarray, mixtures: Mixtures, scheme: Scheme, notes: Notes, rng: np.random.Generator
) -> tuple[Fit, Rates]:
    """The other answers are the other sets of rates and the ends of their errors; under a wrong scheme, all cones."""
    kept, n_steps, columns = mixtures.kept, len(scheme.steps), mixtures.scales.columns
    found = fit_rates(mixtures, Scheme(scheme.steps, scheme.times[kept], scheme.runs[kept]), None, rng)
    amounts, rows = scheme.amounts(found.parameters[:1])[0], mixtures.noise
    signals, variance = pure_spectra(values[kept] / columns / rows, amounts[kept] / rows, columns)
    fit = Fit(
        weights=amounts,
        signals=signals if mixtures.signed else without_dips(signals, variance),
        baseline=np.zeros(len(values)),
        noise=mixtures.scales.rows * np.sqrt(np.mean(columns**2)),
        probability=(amounts > 0) * 1.0,
        weight_se=np.zeros_like(amounts),
        signal_se=np.sqrt(variance),
        outlying_outputs=mixtures.scales.outlying_rows,
    )
    others = np.r_[found.parameters, _ends(found.parameters[0], *np.linalg.eigh(found.covariance))]
    turns = np.linalg.pinv(amounts) @ scheme.amounts(others)
    if found.misfit > 1:
        k = len(signals)
        sd = np.linalg.norm(np.linalg.pinv(signals / columns), axis=0) * np.median(rows)
        spectra = non_negative(signals.T[: 0 if mixtures.signed else None], np.sqrt(variance.mean(axis=1)))
        cones = feasible_turns(non_negative(amounts, sd), spectra, ~np.eye(k, dtype=bool), len(amounts), rng)
        turns = np.r_[turns, cones]
    rates = np.exp(found.parameters[:, :n_steps])
    se = rates[0] * np.sqrt(np.diag(found.covariance)[:n_steps])
    apart = rates[(np.abs(rates - rates[0]) > se).any(axis=1)]
    answer = Rates(rates[0], se, apart[0] if len(apart) else np.full(n_steps, np.nan))
    _tell(found, answer, notes)
    return with_bands(fit, np.r_[np.eye(len(signals))[None], turns[np.linalg.cond(turns) < 1e9]], closure=True), answer


def _tell(found: RateFit, rates: Rates, notes: Notes) -> None:
    if found.misfit > 1:
        notes.warn(
            f"The scheme does not fit: it leaves a component {found.misfit:.2g} times as strong as noise allows. "
            "It may lack a step or a species, or a step may not be of first order."
        )
    elif found.negative:
        notes.warn("The scheme fits only with spectra below 0. Check it, and that the reaction starts at time 0.")
    if np.isfinite(rates.alternative).all():
        notes.warn(
            "Two sets of rates fit alike, with the steps' rates exchanged and another spectrum for an intermediate. "
            "The second is given as `alternative`. That intermediate's spectrum, or one rate measured alone, decides."
        )
    if (rates.se > 2 * DISTINCT * rates.rates).any():
        notes.warn("The data do not fix every rate: see `se`. Follow the reaction earlier or longer, or drop a step.")
