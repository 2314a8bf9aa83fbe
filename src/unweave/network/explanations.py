"""Every significant effect that is no edge: indirect, with its path or program, or else unresolved."""

import numpy as np
import pandas as pd
from scipy import sparse

from unweave.network.fit import Fit
from unweave.network.paths import strongest_paths
from unweave.network.responses import directions
from unweave.programs.factor import Factors
from unweave.result import Effects

_POSSIBLE, _LIKELY = 0.05, 0.25  # probabilities: to be named as an explanation, and to be a link or a rival of a path
_MOST_NAMED = 3


class Explainer:
    """Asked about effects as rows and columns of `effects`. `pairs` are the ranked ones, and `called` marks edges."""

    def __init__(
        self, effects: Effects, fit: Fit, factors: Factors, pairs: pd.DataFrame, masked: pd.DataFrame, fdr: float
    ) -> None:
        self.effects, self.fit, self.factors, responses = effects, fit, factors, fit.responses
        self.total, self.significant = effects.effect.to_numpy(), effects.qvalue.to_numpy() <= fdr
        self.sign, n_genes = directions(effects).to_numpy(), self.total.shape[1]
        self.node = np.where(responses.gene >= 0, responses.gene, n_genes + np.arange(len(responses.gene)))
        self.names = np.array([*effects.effect.columns, *responses.regulators], object)
        self.names[self.node] = responses.regulators
        hits = responses.share[:, responses.strongest].tocoo()
        #: For each perturbation, the regulator that stands for it: its one target, or the interaction of several.
        self.source = np.zeros(len(self.total), int)
        np.maximum.at(self.source, hits.col, hits.row)
        self.members = sparse.csr_array((np.ones(hits.nnz), (hits.col, hits.row)), hits.shape[::-1])
        self.significant[hits.col[(own := responses.gene[hits.row]) >= 0], own[own >= 0]] = False

        pairs = pairs[pairs["probability"] > 1e-3]
        place, shape = (pairs["regulator"], pairs["gene"]), (len(self.node), n_genes)
        self.probability, self.called = (sparse.csr_array((pairs[x], place), shape) for x in ("probability", "called"))
        masked = masked.sort_values("probability").drop_duplicates(["upstream", "gene"], keep="last")
        place = masked["upstream"], masked["gene"]
        self.masked, self.mask = (sparse.csr_array((masked[x], place), shape) for x in ("probability", "regulator"))
        links = pairs[pairs["probability"] > _LIKELY]
        links = links.assign(source=self.node[links["regulator"]], target=links["gene"])
        within = hits.row != self.source[hits.col]
        parts = {"source": self.node[self.source[hits.col[within]]], "target": self.node[hits.row[within]]}
        self.links = pd.concat([links, pd.DataFrame(parts).assign(weight=1.0, probability=1.0)])

    def cancelling(self, row: np.ndarray, gene: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """For edges whose total effect does not show, the path or program that works against each, or ""."""
        against = -self.sign[row] * np.sign(weight)
        hidden = ~self.significant[row, gene] | (self.total[row, gene] * against > 0)
        condition, answer = self.fit.responses.strongest[row], np.full(len(row), "", object)
        hidden &= self.fit.expected[gene, condition] * against > np.sqrt(self.fit.responses.noise[gene, condition])
        path, program, _ = self._carriers(row[hidden], gene[hidden], against[hidden])
        answer[hidden] = path + program
        return answer

    def tables(self, wanted: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The indirect and the unresolved effects of the perturbations that hit a `wanted` regulator."""
        row, gene = np.nonzero(self.significant & (self.members @ wanted > 0)[:, None])
        source, total = self.source[row], self.total[row, gene].astype(float)
        order = np.argsort(-np.abs(total / self.effects.se.to_numpy()[row, gene]), kind="stable")
        order = order[~pd.Index(source[order] * len(self.names) + gene[order]).duplicated()]
        order = order[_entries(self.called, source[order], gene[order]) == 0]
        row, gene, source, total = row[order], gene[order], source[order], total[order]

        path, program, weakest = self._carriers(row, gene, np.sign(total))
        fit, condition = self.fit, self.fit.responses.strongest[row]
        expected = fit.expected[gene, condition] + fit.offset[condition]
        if (combined := source >= fit.responses.n_genes_perturbed).any():  # the members' own edges are paths here
            weights = fit.table(fit.terms["weight"])[gene[combined], : fit.responses.n_genes_perturbed]
            forced = fit.activities.forced[: fit.responses.n_genes_perturbed].T.tocsr()[condition[combined]]
            expected[combined] += weights.multiply(forced).sum(axis=1)
        effect, direct = fit.responses.effect[gene, condition], _entries(self.probability, source, gene)
        carried = (expected * effect > _LIKELY * effect**2) | (_entries(self.masked, source, gene) > 0.5)
        carried &= (weakest > 0.5) & (direct < _LIKELY)
        table = pd.DataFrame(
            {"source": self.names[self.node[source]], "target": self.names[gene], "total_effect": total}
        )
        table["target"] = self.effects.effect.columns[gene]
        indirect = table.assign(path=path, program=program, probability=weakest)[carried]
        left = ~carried
        rivals = self._rivals(row[left], gene[left], (path + program)[left], direct[left])
        unresolved = table[left].assign(probability=direct[left], explanations=rivals)
        texts = dict.fromkeys(("source", "target", "path", "program", "explanations"), "str")
        first, second = (t.astype({c: texts[c] for c in t if c in texts}) for t in (indirect, unresolved))
        return first.reset_index(drop=True), second.reset_index(drop=True)

    def _carriers(self, row: np.ndarray, gene: np.ndarray, sign: np.ndarray) -> tuple[np.ndarray, ...]:
        """The path or else the program that carries most of each change of this `sign`, and its probability."""
        fit, factors, condition = self.fit, self.factors, self.fit.responses.strongest[row]
        source = self.node[self.source[row]]
        asked = pd.DataFrame({"source": source, "target": gene, "weight": sign * self.sign[row]})
        path, probability = strongest_paths(self.links, asked, self.names)
        program, owner = np.full(len(row), "", object), np.full(len(row), -1)
        if len(hidden := np.flatnonzero(factors.hidden)):
            parts = factors.weights[:, hidden][gene] * factors.activity[hidden].T[condition] * sign[:, None]
            best, shared = hidden[parts.argmax(axis=1)], fit.shared(gene, condition) * sign
            wins = (parts.max(axis=1) > 0) & ((path == "") | (2 * shared > fit.expected[gene, condition] * sign))
            chance = np.minimum(factors.weight_probability[gene, best], factors.driver_probability[best, condition])
            path[wins], program[wins], probability[wins] = "", factors.names[best[wins]], chance[wins]
            owned = wins & (factors.owners.max(axis=1)[best] > 0.5)
            owner[owned] = factors.owners.argmax(axis=1)[best[owned]]
            owner[(owner == self.source[row]) | (_entries(self.called, owner.clip(0), gene) == 0)] = -1
        chance = _entries(self.masked, self.source[row], gene)
        owner = np.where(chance > 0.5, _entries(self.mask, self.source[row], gene), owner).astype(int)
        owned, probability = owner >= 0, np.where(chance > 0.5, chance, probability)
        steps = (self.names[nodes[owned]] for nodes in (source, self.node[owner], gene))
        path[owned], program[owned] = [" -> ".join(nodes) for nodes in zip(*steps, strict=True)], ""
        return path, program, probability

    def _rivals(self, row: np.ndarray, gene: np.ndarray, carrier: np.ndarray, direct: np.ndarray) -> list[str]:
        """What could explain each effect: an edge, its best carrier, or moved regulators with a like effect."""
        responses, answer = self.fit.responses, [""] * len(row)
        (singles,) = np.nonzero((self.source < responses.n_genes_perturbed) & (responses.gene[self.source] >= 0))
        own = responses.gene[self.source[singles]]
        for places in map(np.asarray, pd.Series(row).groupby(row).indices.values()):
            perturbation = row[places[0]]
            moved, genes = self.significant[perturbation, own], gene[places]
            rivals, change = singles[moved], self.total[perturbation, own[moved]]
            second = np.where(self.significant[np.ix_(rivals, genes)], self.total[np.ix_(rivals, genes)], 0)
            passed = (change * self.sign[rivals])[:, None] * second * self.total[perturbation, genes]
            best = np.argsort(-passed, axis=0, kind="stable")[:_MOST_NAMED]
            labels = np.array([f"through {name}" for name in self.names[own[moved]]], object)
            named = np.where(np.take_along_axis(passed, best, axis=0) > 0, labels[best], "").T.tolist()
            first = "direct edge" if self.source[perturbation] < responses.n_genes_perturbed else "interaction"
            for place, through in zip(places, named, strict=True):
                steps = carrier[place].split(" -> ")
                others = [text for text in (carrier[place], *through) if text and text[len("through ") :] not in steps]
                if not others:
                    others = ["a path that the screen does not show", "chance"]
                if direct[place] > _POSSIBLE or first == "interaction":
                    others = [first, *others]
                elif len(others) == 1:
                    others.append("a path that the screen does not show")
                answer[place] = "; ".join(others)
        return answer


def _entries(table: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """With no place asked for, scipy would return a sparse array."""
    return np.asarray(table[rows, columns]) if len(rows) else np.zeros(0)
