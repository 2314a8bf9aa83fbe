"""Whether to trust a result: its warnings, and what its own checks show."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from unweave.messages import counted, listing
from unweave.report.figures.effects import own_changes
from unweave.report.figures.sources import is_spectra, output_noun
from unweave.result import Effects, Network, Programs, Result, Sources

Outcome = Literal["failed", "impossible", "passed", "neutral"]
_TAIL = 0.01
_MOST_NAMED = 5
_VERDICTS = {
    "failed": "Read this result with care",
    "impossible": "No check failed, but these data did not allow every check",
    "passed": "The run passed its own checks",
    "neutral": "The run raised no warning",
}


@dataclass(frozen=True)
class Check:
    outcome: Outcome
    text: str


def checks(result: Result) -> list[Check]:
    """The run's own warnings, then what its checks show, the worst first."""
    found = [Check("failed", text) for text in result.warnings]
    match result:
        case Effects():
            found += _screen(result)
        case Network():
            found += _false_edges(result) + ([] if result.effects is None else _screen(result.effects))
        case Sources():
            found += _determined(result, result.sources, "source") + _fit(result)
        case Programs():
            found += _determined(result, result.programs, "program") + _screen(result.effects)
    return sorted(found, key=lambda check: get_args(Outcome).index(check.outcome))


def verdict(found: list[Check]) -> Check:
    """That of the worst check."""
    outcome = found[0].outcome if found else "neutral"
    return Check(outcome, _VERDICTS[outcome])


def _screen(effects: Effects) -> list[Check]:
    return [_calibration(effects.calibration), *_knockdown(effects)]


def _calibration(quantiles: pd.DataFrame) -> Check:
    if quantiles.empty:
        text = "Controls could not be tested against controls, so the error rates rest on the model alone."
        return Check("impossible", text)
    expected, observed = (np.sort(quantiles[name].to_numpy(float)) for name in ("expected", "observed"))
    share = float(np.interp(_TAIL, observed, expected, left=0))
    chance = 3 * np.sqrt(_TAIL * expected[0])  # the smallest quantile is about one over the number of tests
    text = f"Between controls, {share:.1%} of tests reach p < {_TAIL}, where chance gives {_TAIL:.0%}"
    if share <= 2 * _TAIL + chance:
        return Check("passed", f"{text}.")
    return Check("failed", f"{text}: expect more false calls than promised.")


def _knockdown(effects: Effects) -> list[Check]:
    outcomes, total, found = own_changes(effects)["outcome"], len(effects.perturbations), []
    if len(outcomes) < total:
        text = f"{total - len(outcomes):,} of {total:,} perturbations" if total > 1 else "The perturbation"
        text += " could not be checked: the target is not measured, or there are several."
        found.append(Check("impossible", text))
    if len(outcomes):
        worked, contrary = int((outcomes == "as expected").sum()), outcomes.index[outcomes == "the other way"]
        text = f"Of {counted(len(outcomes), 'measured target')}, {worked:,} moved significantly the expected way"
        text += f", and {len(contrary):,} the other way: {listing(contrary, _MOST_NAMED)}." if len(contrary) else "."
        found.append(Check("passed" if 2 * worked >= len(outcomes) else "failed", text))
    return found


def _false_edges(network: Network) -> list[Check]:
    probability = network.edges["probability"]
    if probability.empty:
        text = "Weak edges can hide in the noise: 'unweave plan' tells how many samples would find them."
        return [Check("neutral", text)] if network.unresolved is None or network.unresolved.empty else []
    if probability.isna().any():
        return [Check("impossible", "This method gives no error rate for its edges.")]
    false = float((1 - probability).sum())
    amount = f"about {false:,.0f}" if false >= 1 else "less than 1"
    text = f"If the model holds, {amount} of the {counted(len(probability), 'edge')} would be false."
    return [Check("neutral", text)]


def _determined(result: Result, table: pd.DataFrame, noun: str) -> list[Check]:
    """A headline counts the sources that are not, and a warning names them, so they are not told a third time."""
    if table.empty:
        return [Check("neutral", f"A weak {noun} can hide in the noise: more samples may bring one out.")]
    if table["determined"].all():
        return [Check("passed", f"The data determine every {noun}.")]
    text = f"The data determine {table['determined'].sum():,} of {counted(len(table), noun)}."
    return [] if result.warnings and noun == "source" else [Check("failed", text)]


def _fit(sources: Sources) -> list[Check]:
    found, noun = [], output_noun(sources)
    explained = sources.outputs["explained"].iloc[np.flatnonzero(sources.weights.to_numpy().any(axis=1))].dropna()
    if len(explained):
        share = np.floor(1000 * max(explained.median(), 0)) / 10
        whole = (
            "sum of squares of the median mixture"
            if is_spectra(sources)
            else "variance of the median gene with an edge"
        )
        found.append(f"The sources explain {share:g}% of the {whole}.")
    for table, name in ((sources.outputs, noun), (sources.points, "point" if is_spectra(sources) else "sample")):
        if len(odd := table.index[table["outlier"].astype(bool)]):
            found.append(f"{counted(len(odd), name)} stood out from the fit: {listing(odd, _MOST_NAMED)}.")
    return [Check("neutral", text) for text in found]
