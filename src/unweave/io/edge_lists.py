"""Edge lists: which column is which, and what their signs and grades mean."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from unweave.io.table.numerals import MISSING, find_marks, is_number
from unweave.io.table.page import Page
from unweave.io.table.text import read_words
from unweave.io.table.words import as_names, plain, word_columns
from unweave.messages import InputError, Notes, counted, listing

_NAME = r"(gene|node)?(symbol|name|id)?s?"
#: The headings of each role, the surest first: of OmniPath, RegulonDB, DoRothEA, TFLink, SIGNOR, GENIE3 and others.
_ROLES = {
    "source": [
        r"(source|tf|regulator|sigma)(genesymbol|symbol|name)s?|nametf",
        rf"(tf|regulator|transcriptionfactor|from|regulatory){_NAME}",
        rf"source{_NAME}",
        r"(gene|node|protein|entity|(officialsymbol)?interactor)[1a]|gi|perturbation|regulon|geneset|gsname|term|pathway",
    ],
    "target": [
        r"(target|regulated)(gene|tu|operon|tf)?(symbol|name)s?|nametarget|firstgene",
        rf"(target|regulated|to|tg){_NAME}",
        r"(gene|node|protein|entity|(officialsymbol)?interactor)[2b]|gj",
        r"gene(symbol|name|id)?s?|symbol",
    ],
    "weight": [r"weight", r"edgeweight|coef(ficient|mean)?|beta|correlation|value"],
    "sign": [r"mor|sign|moa|tfmode|betasignsum", r"effect|mode(ofregulation)?|regulation|direction"],
    "stimulation": [r"(is)?stimulation", r"isactivation"],
    "inhibition": [r"(is)?inhibition", r"isrepression"],
    "confidence": [
        r"(combined)?confidence(s|level|score)?|probability|likelihood|dorothealevel",
        r"(combined)?score|importance|mi",
    ],
    "pvalue": [r"p(val|value)?"],
}
_ANY_ROLE = re.compile("|".join(["interaction|type|function", *(words for role in _ROLES.values() for words in role)]))
#: Of GENIE3, WGCNA and others, whose weights say how strong an edge is, and not that it activates.
_NO_SIGNS = {"regulatorygene", "fromnode", "edgeweight", "value"}
_SIGNS = {
    re.compile(
        r"\+/?-|-/?\+|±|\?|dual|both|unknown|ambiguous|regulates|binds|p[pd]|interacts.*|controls-.*"
        r"|activ.*(repress|inhib).*|(repress|inhib)\w*\W+activat.*"
    ): np.nan,
    re.compile(r"\+|-+>|up(\W?regulat.*)?|pos|(positive|activat|induc|stimul|promot|enhanc|increas).*"): 1.0,
    re.compile(r"[-−–]|-+\||down(\W?regulat.*)?|neg|(negative|repress|inhib|suppress|decreas|inactivat).*"): -1.0,
}
#: DoRothEA's letters, RegulonDB's words and letters, and the plain ones.
_GRADES = {"a": 1.0, "b": 0.8, "c": 0.6, "d": 0.4, "e": 0.2, "confirmed": 1.0, "strong": 0.8, "weak": 0.4}
_GRADES |= {"high": 1.0, "medium": 0.6, "low": 0.2}
_OF_REGULONDB = {"C": "confirmed", "S": "strong", "W": "weak"}
_TRUE = ("1", "True", "TRUE", "true")
_IDENTIFIER = re.compile(r"ECK\d+|RDB[A-Z]+\d+")
_CYTOSCAPE = r"(?P<source>.+?) \((?P<sign>.+)\) (?P<target>.+)"
_FAR_MORE = 5  # times as many regulators as targets are no regulatory network
_MOST_NUMERIC = 6  # columns in a list that has no telling header


def page_lists_edges(page: Page) -> bool:
    header = page.header(is_heading)
    # Where genes go by numbers and no line is a header, only the width tells.
    return _lists_edges(header, page.sample) or (len(header) <= 3 and all(map(is_number, header[:2])))


def frame_lists_edges(frame: pd.DataFrame) -> bool:
    rows = frame.iloc[:: len(frame) // 50 + 1].to_numpy(object)
    some = [[str(int(cell) if isinstance(cell, bool) else cell) for cell in row] for row in rows]
    bare = isinstance(frame.columns, pd.RangeIndex) and isinstance(frame.index, pd.RangeIndex)
    return _lists_edges(list(frame.columns), some) or (bare and frame.shape[1] <= 3)


def names_ends(header: Iterable[object]) -> bool:
    return {"source", "target"} <= _columns(header).keys()


def from_page(page: Page, notes: Notes) -> pd.DataFrame:
    return from_frame(_under_header(read_words(page, is_heading)), notes, page.name, page.separator)


def from_frame(table: pd.DataFrame, notes: Notes, name: str = "the table", separator: str = ",") -> pd.DataFrame:
    if {"SUID", "shared name"} <= set(table.columns) and not names_ends(table.columns):  # Cytoscape's table of edges
        table = pd.concat([table["shared name"].str.extract(_CYTOSCAPE), table], axis=1)
    columns = _columns(table.columns)
    signed = "weight" in columns and not _NO_SIGNS.intersection(map(plain, table.columns))
    columns = _by_content(table, columns, name, notes)
    if (unnamed := np.any([as_names(table.iloc[:, columns[end]]) == "" for end in ("source", "target")], axis=0)).any():
        notes.say(f"Left out {counted(int(unnamed.sum()), 'row')} of {name} with no source or no target.")
        table = table[~unnamed]
    cells = {role: table.iloc[:, at] for role, at in columns.items()}
    edges = pd.DataFrame({end: as_names(cells.pop(end)) for end in ("source", "target")}).assign(weight=np.nan)
    values = {role: _values(column, role, name, separator, notes) for role, column in cells.items()}
    sign, weight = values.pop("sign", None), values.pop("weight", None)
    if {"stimulation", "inhibition"} <= values.keys():
        sign = _omnipath_sign(table, values["stimulation"] - values["inhibition"])
    elif sign is not None and (sign < 0).any() and ((sign == 0).mean() < 0.5 or weight is not None or values):
        sign[sign == 0] = np.nan  # between -1 and 1, and not the usual mark of 'no edge'
    if weight is None or (weight < 0).any():
        edges["weight"] = next((given for given in (weight, sign) if given is not None), np.nan)
    elif sign is not None:
        edges["weight"] = np.where(weight == 0, 0, np.sign(sign) * np.nan_to_num(weight, nan=1, posinf=np.inf))
        notes.say(f"Took the size of each edge of {name} from '{cells['weight'].name}', and its sign from beside it.")
    elif signed or np.isnan(weight).all():
        edges["weight"] = weight
    else:
        edges = unsigned(edges, weight, name, notes).assign(weight=np.where(weight == 0, 0, np.nan))
    for role in ("confidence", "pvalue"):
        if role in values and not np.isnan(values[role]).all():
            edges["score" if ((values[role] < 0) | (values[role] > 1)).any() else role] = values[role]
    if others := [heading for at, heading in enumerate(table.columns) if at not in columns.values() and heading != ""]:
        what = [at + 1 for at in others] if isinstance(table.columns, pd.RangeIndex) else others
        notes.say(f"Took nothing from the columns {listing(what)} of {name}.")
    if (absent := (edges["weight"] == 0) & ("confidence" not in cells)).any():
        notes.say(f"Left out {counted(int(absent.sum()), 'row')} of {name} whose value is 0.")
        edges = edges[~absent]
    if plain(table.columns[columns["target"]]).endswith(("targets", "genes")):  # 'targets' lists them
        listed = edges["target"].str.findall(r"[^\s,;|\[\]{}'\"]+")
        edges = edges.assign(target=listed).explode("target").dropna(subset="target")
    return edges


def _omnipath_sign(table: pd.DataFrame, sign: np.ndarray) -> np.ndarray:
    """Where its resources report both signs, or none, the sign is their consensus, if they have one."""
    votes = {
        plain(heading): as_names(column).isin(_TRUE).astype(float)
        for heading, column in table.items()
        if "onsensus" in str(heading)
    }
    sign = np.where(sign == 0, votes.get("consensusstimulation", 0) - votes.get("consensusinhibition", 0), sign)
    return np.where(sign == 0, np.nan, sign)


def unsigned(edges: pd.DataFrame, values: np.ndarray, name: str, notes: Notes) -> pd.DataFrame:
    """Values that nothing calls weights, and of which none is negative, say only how sure or strong an edge is."""
    notes.say(f"No value in {name} is negative, so the signs of its edges count as unknown.")
    edges = edges.assign(weight=np.nan)
    if np.isin(values[~np.isnan(values)], (0, 1)).all():
        return edges
    return edges.assign(**{"confidence" if np.nanmax(values) <= 1 else "score": values})


def _lists_edges(header: Sequence[object], rows: list[list[str]]) -> bool:
    """As opposed to a matrix, which has one column of names and then numbers."""
    words, numbers = word_columns(rows)
    # A wide matrix may have genes named TF and TG among its columns.
    return names_ends(header) + (words >= 2) + (numbers <= _MOST_NUMERIC) >= 2


def is_heading(cell: str) -> bool:
    return bool(_ANY_ROLE.fullmatch(_plain(cell))) and not re.search(r"\d$", cell)  # 'gene1' may as well be a gene


def _plain(heading: object) -> str:
    return plain(re.sub(r"^\W?\d+\W", "", str(heading)))  # RegulonDB numbers its headings


def _columns(header: Iterable[object]) -> dict[str, int]:
    columns, headings = {}, [_plain(heading) for heading in header]
    for role, choices in _ROLES.items():
        found = [at for words in choices for at, heading in enumerate(headings) if re.fullmatch(words, heading)]
        if found:
            columns[role] = found[0]
    return columns


def _under_header(cells: pd.DataFrame) -> pd.DataFrame:
    """The first row is a header if it has a header's words, or a word above a column of numbers or signs."""

    def is_value(cell: str) -> bool:
        return cell in MISSING or is_number(cell) or sign_of(cell) is not None

    first, rest = cells.iloc[0].tolist(), cells[(cells != cells.iloc[0]).any(axis=1)]
    worded = len(_columns(first)) > 1 and not rest.iloc[:, :2].isin(first[:2]).any(axis=None)
    stands_out = (not is_value(cell) and all(map(is_value, rest.iloc[:200, at])) for at, cell in enumerate(first))
    if not worded and not (len(rest) and any(stands_out)):
        return cells.set_axis(pd.RangeIndex(len(first)), axis=1)
    if first[0] and not first[-1] and rest.iloc[:, 0].is_unique and all(map(str.isdigit, rest.iloc[:, 0])):
        first = ["", *first[:-1]]  # R writes no cell above the row numbers
    return rest.set_axis(first, axis=1)


def _by_content(table: pd.DataFrame, known: dict[str, int], name: str, notes: Notes) -> dict[str, int]:
    """The roles that no heading names: signs are found anywhere, and the ends are the first two columns of names."""
    headed = [at for at, heading in enumerate(table.columns) if at or plain(heading) not in ("", "unnamed0")]
    rows = table.iloc[:: len(table) // 500 + 1]
    some = {at: [cell for cell in as_names(rows.iloc[:, at]) if cell not in MISSING or cell == "-"] for at in headed}
    numeric = [at for at in some if 2 * sum(map(is_number, some[at])) > len(some[at])]
    signs = [at for at in some if at and 2 * sum(sign_of(cell) is not None for cell in some[at]) > len(some[at])]
    signs += [at for at in numeric if at and {cell.lstrip("+") for cell in some[at]} == {"1", "-1"}]
    columns = dict(known)
    if "sign" in known and not any(sign_of(cell) is not None or re.search(r"\d", cell) for cell in some[known["sign"]]):
        del columns["sign"]  # 'direction' may only say 'undirected'
    if "sign" not in columns and (found := [at for at in signs if at not in columns.values()]) and len(some) > 2:
        columns["sign"] = found[0]
    ends = [end for end in ("source", "target") if end not in columns]
    graded = [at for at in some if some[at] and set(map(plain, some[at])) <= _GRADES.keys()]
    if ends and graded and graded[0] > headed[0] and len(some) - len(set(numeric + signs)) > 2:
        columns.setdefault("confidence", graded[0])
    free = [at for at in headed if at not in columns.values() and not all(map(_IDENTIFIER.fullmatch, some[at] or [""]))]
    worded = [at for at in free if at not in numeric and some[at]]
    worded = _likely_ends({at: some[at] for at in worded}) if len(worded) > len(ends) > 0 else worded
    columns |= dict(zip(ends, worded if len(worded) >= len(ends) else free, strict=False))
    if not {"source", "target"} <= columns.keys():
        raise InputError(f"Found no two columns for the ends of the edges in {name}. Head them source and target.")
    rest = [at for at in free if at in numeric and at not in columns.values()]
    rest = rest if ends else [at for at in rest if is_heading(str(table.columns[at]))]
    if rest and "weight" not in columns and ("sign" not in columns or re.search("[.,]", "".join(some[rest[0]]))):
        columns["weight"] = rest[0]
    if ends:
        source, target = (columns[end] + 1 for end in ("source", "target"))
        n_sources, n_targets = (table.iloc[:, at - 1].nunique() for at in (source, target))
        if len(ends) == 2 and n_sources > _FAR_MORE * max(n_targets, 4):
            raise InputError(
                f"Column {source} of {name} has {n_sources:,} names and column {target} only {n_targets:,}, so the "
                "targets may come first. Head the two columns source and target."
            )
        notes.say(f"Took column {source} of {name} as the sources of the edges, and column {target} as their targets.")
    return columns


def _likely_ends(names: dict[int, list[str]]) -> list[int]:
    """A column of one word is a species or a relation, unless it is a lone regulator before its distinct targets."""
    varied = [at for at, cells in names.items() if len(set(cells)) > 1]
    lone = min(names) not in varied and (len(varied) < 2 or 2 * len(set(names[varied[0]])) > len(names[varied[0]]))
    return [min(names)] * lone + varied if len(varied) + lone > 1 else list(names)


def sign_of(word: object) -> float | None:
    """NaN for a relation of either sign, and None for a word that names no relation."""
    return next((sign for words, sign in _SIGNS.items() if words.fullmatch(str(word).casefold())), None)


def _values(column: pd.Series, role: str, name: str, separator: str, notes: Notes) -> np.ndarray:
    """Numbers as they are, signs as 1 and -1, and grades as confidences."""
    if column.dtype.kind in "iufb":
        return column.to_numpy(np.float64, na_value=np.nan, copy=True)
    if role in ("stimulation", "inhibition"):
        return as_names(column).isin(_TRUE).astype(float)
    column = column.astype(object).where(column.notna(), "").astype(str)
    values, is_text = find_marks(column[:1000], separator, name, notes).read_column(column)
    codes, words = pd.factorize(column[is_text].str.strip().to_numpy())
    letters = _OF_REGULONDB if {"S", "W"}.intersection(words) else {}

    def meaning(word: str) -> float | None:
        if role not in ("weight", "sign"):
            return _GRADES.get(plain(letters.get(word, word.split(";")[0])))
        return None if word == "-" and "+" not in words and not is_text.all() else sign_of(word)  # a dash among numbers

    meanings = list(map(meaning, words))
    strange = [word for word, found in zip(words, meanings, strict=True) if found is None and word not in MISSING]
    if strange and not is_text.all():
        row = f"{'row' if name == 'the table' else 'line'} {column.index[column.str.strip() == strange[0]][0]}"
        raise InputError(f"In {name}, {row}, the {role} '{strange[0]}' is not a number. Correct it, or leave it empty.")
    if strange:
        notes.say(f"Took the {'sign' if role == 'weight' else role} as unknown where {name} has {listing(strange)}.")
    values[is_text] = np.array(meanings, np.float64)[codes]
    return values
