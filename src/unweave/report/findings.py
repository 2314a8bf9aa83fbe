"""The sentences that follow a report's headline."""

import numpy as np
import pandas as pd

from unweave.messages import counted, listing
from unweave.report.figures import activities, spectra
from unweave.report.figures.conditions import within_fdr
from unweave.report.figures.effects import n_responding
from unweave.report.figures.factors import by_size, is_named, leading
from unweave.report.figures.sources import is_spectra
from unweave.report.order import largest
from unweave.result import Effects, Network, Programs, Result, Sources

_MOST_NAMED = 5
_JUDGED_PERTURBATIONS = 25


def findings(result: Result) -> list[str]:
    match result:
        case Effects():
            counts = pd.Series(n_responding(result), result.effect.index)
            leaders = _leaders("The perturbations that move the most genes are", counts) if len(counts) > 1 else []
            sizes = {name: int(n_responding(level).sum()) for name, level in result.by.items()}
            return leaders + _conditions("effect", sizes, within_fdr(result.differences, result)) + _design(result)
        case Network():
            leaders = _leaders("The regulators with the most targets are", result.edges["source"].value_counts())
            sizes = {name: len(level.edges) for name, level in result.by.items()}
            levels = _conditions("edge", sizes, within_fdr(result.differences, result))
            return leaders + levels + _screen(result.effects)
        case Sources() if is_spectra(result):
            return _rates(result.rates) + _calibrated(result.sources) + _compounds(result)
        case Sources():
            return _prior_fate(result) + (_differences(result) or _regulators(result))
        case Programs():
            return [_story(result, place) for place in by_size(result.programs)[:_MOST_NAMED]] + _screen(result.effects)
    return []


def _screen(effects: Effects | None) -> list[str]:
    if effects is None:
        return []
    perturbations, genes = map(counted, effects.effect.shape, ("perturbation", "gene"))
    return [" ".join([f"The screen has {perturbations} and {genes}.", *_design(effects)])]


def _design(effects: Effects) -> list[str]:
    """What the effects allow for, and what else the design let be tested."""
    sentences = []
    if (design := effects.design) is not None:
        for role, opening in (("replicate", "Units of replication"), ("covariate", "Adjusted for")):
            if len(columns := design["column"][design["role"] == role]):
                sentences.append(f"{opening}: {listing(columns)}.")
    if (pairs := within_fdr(effects.interactions, effects)) is not None:
        kinds = ", ".join(f"{kind} {count:,}" for kind, count in pairs["kind"].value_counts().items() if count)
        sentences.append(f"{counted(len(pairs), 'significant interaction')} in pairs{f': {kinds}' if kinds else ''}.")
    if (shifts := within_fdr(effects.composition, effects)) is not None and len(shifts):
        columns = shifts["column"].drop_duplicates()
        sentences.append(f"{counted(len(shifts), 'significant shift')} in the make-up of {listing(columns)}.")
    return sentences


def _conditions(noun: str, sizes: dict[str, int], differing: pd.DataFrame | None) -> list[str]:
    each = [f"{noun.title()}s in each condition: {', '.join(f'{name} ({size:,})' for name, size in sizes.items())}."]
    differ = [] if differing is None else [f"The conditions differ significantly in {counted(len(differing), noun)}."]
    return [" ".join(each + differ)] if sizes else []


def _leaders(opening: str, counts: pd.Series) -> list[str]:
    top = counts[counts > 0].nlargest(_MOST_NAMED)
    return [f"{opening} {', '.join(f'{name} ({count:,})' for name, count in top.items())}."] if len(top) else []


def _signed(sources: Sources, names: pd.Index | pd.Series, values: pd.Series) -> str:
    """The first few, with those that the data determine ahead of the others."""
    loose = set(sources.sources.index[~sources.sources["determined"].astype(bool)])
    pairs = sorted(zip(names, values, strict=True), key=lambda pair: pair[0] in loose)[:_MOST_NAMED]
    return ", ".join(f"{name} ({value:+.2g}{', not determined' * (name in loose)})" for name, value in pairs)


def _strongest(weights: pd.Series, sizes: pd.Series | None = None) -> str:
    linked = weights.to_numpy() != 0
    order = largest((weights if sizes is None else sizes).abs().to_numpy()[linked], _MOST_NAMED)
    names, n_more = ", ".join(map(str, weights.index[linked][order])), int(linked.sum()) - len(order)
    return f"{names} and {n_more:,} more" if n_more else names or "none"


def _lead(table: pd.DataFrame, place: int) -> str:
    return f"{table.index[place]}{'' if table['determined'].iloc[place] else ' (not determined)'}"


def _compounds(sources: Sources) -> list[str]:
    sentences = []
    for row in np.sort(leading(sources)[:_MOST_NAMED]):
        peak = sources.signals.columns[largest(np.abs(sources.signals.to_numpy()[row]), 1)[0]]
        present = f"{np.count_nonzero(sources.weights.iloc[:, row]):,} of {counted(len(sources.weights), 'mixture')}"
        place = f"{peak:g}" if spectra.on_axis(sources) else peak
        sentences.append(f"{_lead(sources.sources, row)} peaks at {place}, and is in {present}.")
    return sentences


def _rates(rates: pd.DataFrame | None) -> list[str]:
    return ["A second set of rates fits alike."] if rates is not None and rates["alternative"].notna().any() else []


def _calibrated(table: pd.DataFrame) -> list[str]:
    table = table.reindex(columns=["calibration_error", "detection_limit"]).dropna().iloc[:_MOST_NAMED]
    return [
        f"{name} is calibrated, with an error of {error:.3g} and a detection limit of {limit:.3g}."
        for name, error, limit in table.itertuples()
    ]


def _prior_fate(sources: Sources) -> list[str]:
    if sources.prior_edges is None:
        return []
    kept, dropped, new = (int((sources.prior_edges["status"] == status).sum()) for status in ("kept", "dropped", "new"))
    named = is_named(sources)
    text = f"Of the prior's {counted(kept + dropped, 'edge')} that could be used, the data keep {kept:,} and drop "
    text += f"{dropped:,}. They add {new:,} to its {counted(int(named.sum()), 'regulator')}"
    if named.all():
        return [f"{text}."]
    n_edges = int(sources.edges["source"].isin(sources.sources.index[~named]).sum())
    return [f"{text}, and find {counted(int((~named).sum()), 'unnamed source')} with {counted(n_edges, 'edge')}."]


def _differences(sources: Sources) -> list[str]:
    if (table := activities.compared(sources)) is None:
        return []
    sentences, fdr = [], activities.fdr(sources)
    for name in table["comparison"].unique()[:_MOST_NAMED]:
        clear = table[(table["comparison"] == name) & (table["qvalue"] <= fdr)]
        text = f"{name}: {counted(len(clear), 'activity differs', 'activities differ')} at q ≤ {fdr:g}"
        among = f", among them {_signed(sources, clear['source'], clear['difference'])}" if len(clear) else ""
        sentences.append(f"{text}{among}.")
    return sentences


def _regulators(sources: Sources) -> list[str]:
    """The leading sources, a sentence each; of one contrast, those that changed."""
    signals = sources.signals
    if activities.is_proportions(sources):
        means = ", ".join(f"{name} {mean:.2g}" for name, mean in signals.mean(axis=1).nlargest(_MOST_NAMED).items())
        return [f"The largest mean {activities.quantity(sources)}s: {means}."]
    if signals.shape[1] == 1 and len(signals):
        rows, fdr = activities.clearest(sources, 0, is_named(sources)), activities.fdr(sources)
        text = "Among the largest changes, untested, are"
        if sources.signal_qvalue is not None:
            rows = rows[sources.signal_qvalue.to_numpy()[rows, 0] <= fdr]
            text = f"{counted(len(rows), 'activity changes', 'activities change')} at q ≤ {fdr:g}"
            text += ", among them" * bool(len(rows))
        return [f"{text} {_signed(sources, signals.index[rows], signals.iloc[:, 0].iloc[rows])}".strip() + "."]
    return [
        f"{_lead(sources.sources, row)} moves {_strongest(sources.weights.iloc[:, row])}."
        for row in leading(sources)[:_MOST_NAMED]
    ]


def _story(programs: Programs, place: int) -> str:
    mediator, weights = programs.programs["mediator"].iloc[place], programs.weights.iloc[:, place]
    noise = programs.effects.se.iloc[:_JUDGED_PERTURBATIONS].median()  # rare genes have the largest fold changes
    drivers = _strongest(programs.drivers.iloc[:, place])
    genes = _strongest(weights, weights / noise.reindex(weights.index))
    sure = (
        "mediator_probability" not in programs.programs or programs.programs["mediator_probability"].iloc[place] > 0.9
    )
    through = f", {'' if sure else 'perhaps '}through {mediator}" if mediator else ""
    return f"{_lead(programs.programs, place)} is driven by {drivers}{through}; it moves {genes}."
