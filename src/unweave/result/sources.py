"""The result of `find_sources`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from unweave.messages import counted, listing
from unweave.result.base import Result

#: Larger tables are only in the archive; `edges` has the weights as text too.
_MOST_AS_TEXT = {"signals": 5e6} | dict.fromkeys(("signal_se", "signal_qvalue", "signals_low", "signals_high"), 1e6)
_MOST_AS_TEXT |= dict.fromkeys(("weights", "weights_low", "weights_high"), 2e6)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Sources(Result):
    """`data ≈ baseline + weights @ signals`. `settings` holds the `method` and the `kind`: spectra or expression."""

    #: Outputs × sources, exactly 0 where there is no edge.
    weights: pd.DataFrame
    #: Sources × points. The columns are numbers where the points lie on an axis.
    signals: pd.DataFrame
    #: `source, target, weight, se, probability`; with a prior, also `status`: kept or new.
    edges: pd.DataFrame
    #: A row for each source: `n_edges`, `variance_share`, `non_versatile`, `compliant`, `stability`, `determined`,
    #: and the reference that it was named after: `match`, `match_score`. For spectra, also the widths of its bands,
    #: `signal_width` and `weight_width`; with a calibration, `calibration_error` and `detection_limit`.
    #: For expression, also `named` (a regulator of the prior) and `evidence`, as a multiple of the least that counts.
    sources: pd.DataFrame
    #: A row for each output: `baseline`, `noise`, `residual` (root mean square), `explained` (a share), `outlier`;
    #: and, if the logarithm was taken, the typical `level` before it. Spectra keep their annotations here, among
    #: them `time` and `run` in a series, and `x` and `y` in an image.
    outputs: pd.DataFrame
    #: A row for each point: `residual` (NaN for single cells), `outlier`.
    points: pd.DataFrame
    #: Why this number of sources. A row for each component: its `strength`, the `noise` level, and whether `kept`.
    evidence: pd.DataFrame
    #: Standard errors of the signals, and q-values for their difference from 0.
    signal_se: pd.DataFrame | None = None
    signal_qvalue: pd.DataFrame | None = None
    #: With a prior, each of its edges and each new one: `source, target, weight, probability, status`.
    prior_edges: pd.DataFrame | None = None
    #: What `transform` needs beyond the weights and signals. Its content is private.
    readout: dict[str, np.ndarray] | None = None
    #: With `by`, activities that differ between levels: `source, level, reference, difference, se, pvalue, qvalue`.
    differences: pd.DataFrame | None = None
    #: For spectra, the feasible bands: the range of all answers that fit, with the 95% interval of the noise.
    signals_low: pd.DataFrame | None = None
    signals_high: pd.DataFrame | None = None
    weights_low: pd.DataFrame | None = None
    weights_high: pd.DataFrame | None = None
    #: For spectra, the data as fitted, less any blank and any sloping or curved baseline. Of a large set, evenly
    #: spaced rows and the worst outliers.
    measured: pd.DataFrame | None = None
    #: With `reaction`, a row for each step: `step, rate, se`, and the `alternative` rate if a second set fits alike.
    rates: pd.DataFrame | None = None
    #: With `amounts`, each known amount beside its prediction from the other standards:
    #: `sample, compound, known, predicted, low, high`.
    calibration: pd.DataFrame | None = None

    def headline(self) -> str:
        if not (n_sources := self.weights.shape[1]):
            return "No source stands out from the noise."
        if self.settings.get("known") and self.settings["kind"] == "expression":
            return f"The amounts of {counted(n_sources, 'cell type')} in {counted(self.signals.shape[1], 'sample')}."
        determined = int(self.sources["determined"].sum())
        share = f"{'all' if determined == n_sources else determined or 'none'} of them"
        verdict = f"determine {share}" if n_sources > 1 else "determine it" if determined else "do not determine it"
        sources = counted(n_sources, "source")
        if self.settings.get("kind") != "spectra":
            genes = counted(self.edges["target"].nunique(), "gene")
            return f"{sources} with {counted(len(self.edges), 'edge')} to {genes}; the data {verdict}."
        headline = f"{sources} in {counted(len(self.weights), 'mixture')}; the data {verdict}."
        if self.rates is not None:
            rates = (f"{row.step} {row.rate:.4g} ± {row.se:.2g}" for row in self.rates.itertuples())
            headline += f" Rates: {', '.join(rates)}."
        if self.calibration is not None:
            headline += f" The amounts of {listing(self.calibration['compound'].unique())} are calibrated."
        return headline

    def tables(self) -> dict[str, pd.DataFrame]:
        names: tuple[str, ...] = ("weights", "signals", "edges", "sources", "outputs", "signal_se", "signal_qvalue")
        names += ("prior_edges", "differences", "rates", "calibration")
        names += ("signals_low", "signals_high", "weights_low", "weights_high")
        tables = {name: table for name in names if (table := getattr(self, name)) is not None}
        return {name: table for name, table in tables.items() if table.size <= _MOST_AS_TEXT.get(name, np.inf)}
