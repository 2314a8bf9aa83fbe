"""Result tables of DESeq2, edgeR, limma and their like, as effects and standard errors."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unweave.io.files import as_inputs, is_workbook, read_text, stem, tables_in
from unweave.io.sheets import is_sheet
from unweave.io.table.numerals import MISSING, Marks, find_marks, is_number
from unweave.io.table.page import Page, as_page, read_page, read_pages
from unweave.io.table.text import read_words
from unweave.io.table.words import GENES, as_names, means
from unweave.io.table.workbook import read_worksheets
from unweave.messages import InputError, Notes, counted, listing

#: The headings of DESeq2, edgeR, limma, Seurat, scanpy, Cuffdiff, sceptre, CLC and Partek. '_' is any mark, or none.
_HEADINGS = {
    "effect": r"(?:avg_)?log_[2₂]?_(?:fc|fold_changes?|ratio)\)?|lfc|coef",
    "se": r"lfc_se|se|std_err(?:or)?",
    "statistic": r"stat|t|z|scores|wald_stats|test_stat",
    "square": r"f|lr",
    "pvalue": r"p_val(?:ue)?s?",
    "mean": r"base_mean",
    "level": r"ave_expr|log_cpm",
}
#: A wide table has the contrast's name before or after each.
_FORMS = ("(){}", r"(.+?)[\W_]+(?:{})", r"(?:{})[\W_]+(.+)")
_ROLES = [
    (role, re.compile(form.format("(?:" + words.replace("_", r"[\W_]*") + ")"), re.IGNORECASE))
    for form in _FORMS
    for role, words in _HEADINGS.items()
]
_GALAXY = ["gene", "baseMean", "log2FoldChange", "lfcSE", "stat", "pvalue", "padj"]
_ANY_EFFECT = re.compile(r"log\W?_?[2₂]?[\W_]*(fc|fold|ratio)|lfc|coef", re.IGNORECASE)
_CONTRAST = re.compile(
    r"(contrast|comparison|perturbation|perturbed|(grna)?target|knock(out|down)|condition|treatment|genotype|group|"
    r"cluster|source|tf|regulator)(gene)?(id|name)?"
)
_TOOL = re.compile(r"(?i)(?<![a-z0-9])((py)?deseq2?|edger|limma|toptable|toptags|results?|res|degs?|de)(?![a-z0-9])")


@dataclass(frozen=True)
class Contrasts:
    """Tables of contrasts × genes, with NaN where a gene was not tested."""

    #: log2 fold changes.
    effect: pd.DataFrame
    #: The tool's own, or else the effect over its statistic.
    se: pd.DataFrame
    #: Signed, on the scale of t or z.
    statistic: pd.DataFrame
    #: The tool's own, so it allows for few degrees of freedom, which `effect / se` does not. NaN if not given.
    pvalue: pd.DataFrame
    #: The mean expression on a log2 scale. NaN if not given.
    level: pd.DataFrame
    #: The columns of text, such as symbols, by gene.
    genes: pd.DataFrame


def read_contrasts(data: Any, notes: Notes) -> Contrasts | None:
    """One contrast for each file, worksheet, group of columns, or level of a long table. None for other data."""
    inputs = as_inputs(data)
    if not all(isinstance(item, Path | pd.DataFrame) for item in inputs):
        return None
    own = Notes()
    try:
        sources = tables_in(inputs, own)
        likely = [item for item in sources if _ANY_EFFECT.search(top := _top(item)) or _is_galaxy(top)]
    except InputError:  # no text: the other readers know what it is, or say what is wrong
        return None
    found = [list(_tables(item, own)) for item in likely]
    if not any(found):
        return None
    used = {id(item) for item, tables in zip(likely, found, strict=True) if tables}
    others = [item for item in sources if id(item) not in used]
    skipped = listing(item.name if isinstance(item, Path) else "a table" for item in others)
    if sum(not (isinstance(item, Path) and is_sheet(read_page(item, Notes()))) for item in others) >= len(used):
        raise InputError(f"The data mix tables of results with {skipped}. Give only the results, or only the others.")
    if others:
        own.say(f"Took no values from {skipped}, unlike the tables of results.")
    names, tables = zip(*(table for tables in found for table in tables), strict=True)
    if len(set(names)) < len(names):
        raise InputError(f"The tables of results share names: {listing(names)}. Name each for its perturbation.")
    notes.facts += own.facts
    notes.files.update(item.absolute() for item in likely if isinstance(item, Path))
    notes.say(f"Took the data as the results of {counted(len(names), 'contrast')}: {listing(names)}.")
    numbers = pd.concat([_completed(table) for table in tables], axis=1, keys=names)
    genes = pd.concat([table.select_dtypes(exclude=["number", "bool"]) for table in tables])
    parts = (numbers.xs(role, axis=1, level=1) for role in ("effect", "se", "statistic", "pvalue", "level"))
    effect, se, statistic, pvalue, level = (pd.DataFrame(part).T for part in parts)
    return Contrasts(effect, se, statistic, pvalue, level, genes[~genes.index.duplicated()].reindex(numbers.index))


def _top(source: Path | pd.DataFrame) -> str:
    """The start of a file, or of each worksheet, for a look at the headings."""
    if isinstance(source, pd.DataFrame):
        return " ".join(map(str, source.columns))
    return "\n".join(read_worksheets(source, 20).values()) if is_workbook(source) else read_text(source, 60_000)


def _is_galaxy(text: str) -> bool:
    """Galaxy writes DESeq2's columns with no header. In each row, the statistic is the effect over its error."""
    rows = [line.split("\t") for line in text.split("\n", 5)[:5]]
    if not all(len(cells) == len(_GALAXY) and all(map(is_number, cells[1:5])) for cells in rows):
        return False
    effect, se, statistic = (Marks().read_column(pd.Series([cells[at] for cells in rows]))[0] for at in (2, 3, 4))
    return bool((effect % 1).all()) and np.allclose(effect, se * statistic, rtol=1e-3)


def _role(heading: object) -> tuple[str, str] | None:
    """The column's role, and the contrast that its heading names."""
    return next(((role, hit[1].strip("()")) for role, form in _ROLES if (hit := form.fullmatch(str(heading)))), None)


def _groups(header: Iterable[object]) -> dict[str, dict[str, int]]:
    """For each contrast that has an effect and a test, the place of each role."""
    groups: dict[str, dict[str, int]] = {}
    for at, heading in enumerate(header):
        if role := _role(heading):
            groups.setdefault(role[1], {}).setdefault(role[0], at)
    levels = {role: at for role, at in groups.get("", {}).items() if role in ("mean", "level")}
    tests = {"se", "statistic", "square", "pvalue"}
    return {name: levels | roles for name, roles in groups.items() if "effect" in roles and tests & roles.keys()}


def _tables(source: Path | pd.DataFrame, notes: Notes) -> Iterator[tuple[str, pd.DataFrame]]:
    if isinstance(source, pd.DataFrame):
        has_text = not source.select_dtypes(exclude="number").empty
        numbered = source.index.dtype.kind == "i" and not source.index.name and has_text
        yield from _contrasts(source.reset_index(drop=numbered), "contrast", None, notes)
        return
    for page in read_pages(source):
        if _is_galaxy("\n".join(page.lines[:5])):
            page = as_page(source, "\n".join(["\t".join(_GALAXY), *page.lines]), page.worksheet) or page
        if not _groups(page.header(_role)):
            notes.say(f"Took no values from {page.name}.")
            continue
        cells = read_words(page, _role)
        header = cells.iloc[0].tolist()
        header = ["", *header[:-1]] if header[0] and not header[-1] else header  # R writes no cell above the row names
        name = page.worksheet or re.sub(r"^[\W_]+|[\W_]+$", "", _TOOL.sub("", stem(source))) or stem(source)
        yield from _contrasts(cells[1:].set_axis(header, axis=1), name, page, notes)


def _contrasts(cells: pd.DataFrame, name: str, page: Page | None, notes: Notes) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each contrast's table by gene: its numbers under their roles, and its text."""
    if not (groups := _groups(cells.columns)) or not len(cells):
        return
    if len(groups) > 1 and all(f"{group}_names" in cells for group in groups):  # scanpy ranks each group's genes
        for group, roles in groups.items():
            own = pd.concat([cells[f"{group}_names"].rename("gene"), cells.iloc[:, list(roles.values())]], axis=1)
            yield from _contrasts(own, name, page, notes)
        return
    where, separator = (page.name, page.separator) if page else ("the table", ",")
    used = {at for roles in groups.values() for at in roles.values()}
    text = {str(heading): as_names(cells.iloc[:, at]) for at, heading in enumerate(cells) if at not in used}
    keys = [key for key, names in text.items() if means(_CONTRAST, key) and 2 * names.nunique() <= len(names)]
    within = pd.Series(np.asarray(text.pop(keys[0])) if keys else "", range(len(cells)))
    words = {key: names for key, names in text.items() if _are_words(key, names)}
    # A first column of whole numbers holds identifiers, unless it only counts the rows before their names.
    first = {key: names for key, names in list(text.items())[:1] if names[:200].str.isdigit().all()}
    candidates = words if words and not any(means(GENES, key) for key in first) else first | words
    if keys:  # rbind makes row names unique, so they are no longer the genes'
        candidates = {key: names for key, names in candidates.items() if not names.is_unique} or candidates
    if not candidates:
        raise InputError(f"Found no column of gene names in {where}. Save the table with its row names.")
    key, genes = next(iter(candidates.items()))
    copies = pd.MultiIndex.from_arrays([within, genes]).duplicated()
    if copies.mean() > 0.3:
        raise InputError(f"The genes of {where} repeat. Head the column that tells its contrasts apart 'contrast'.")
    if copies.any():
        notes.say(f"Took the first row of each repeated gene: {listing(genes[copies].unique())}.")
    if others := [heading for heading in text if heading != key and heading not in words]:
        notes.say(f"Took no values from the columns {listing(others)}.")
    about = {heading: np.asarray(names, object) for heading, names in words.items() if heading != key}
    kept = ~copies & ~genes.isin(["", "Total", "TOTAL", "total"])
    for group, roles in groups.items():
        numbers = {role: _numbers(cells.iloc[:, at], where, separator, notes) for role, at in roles.items()}
        table = pd.DataFrame(numbers | about, genes)[kept]
        for level, part in table.groupby(within[kept].to_numpy(), sort=False):
            alone = len(groups) == 1 and not keys
            yield name if alone and not group else " ".join(filter(None, (group, str(level)))) or name, part


def _are_words(heading: str, names: pd.Index) -> bool:
    return (means(GENES, heading) and any(names)) or bool(names[:200].str.contains(r"[^\d.,eENA+-]").any())


def _numbers(column: pd.Series, where: str, separator: str, notes: Notes) -> np.ndarray:
    numbers, is_text = find_marks(column[:1000].map(str), separator, where, notes).read_column(column)
    if len(stray := column[is_text & ~column.isin(MISSING)]):
        raise InputError(f"In {where}, the column '{column.name}' holds '{stray.iloc[0]}', which is not a number.")
    return numbers


def _completed(table: pd.DataFrame) -> pd.DataFrame:
    """With all of `Contrasts`' numbers. F and likelihood ratios on one degree of freedom are squares of t and z."""
    from scipy.special import ndtri

    given = table.select_dtypes("number").reindex(columns=list(_HEADINGS))
    effect, statistic = given["effect"].replace([np.inf, -np.inf], np.nan), given["statistic"]
    if (statistic >= 0).sum() == statistic.count() and (effect < 0).any():  # DESeq2's likelihood-ratio test
        statistic = statistic * np.nan
    size = statistic.abs().fillna(given["square"].clip(lower=0) ** 0.5)
    size = size.fillna(-ndtri(given["pvalue"].clip(1e-300, 0.99) / 2)).fillna(effect.abs() / given["se"])
    se = given["se"].fillna(effect.abs() / size).where(lambda se: (se > 0) & (se < np.inf))
    se = se.mask(se.isna() & effect.notna() & size.notna(), se.dropna().median())  # a ratio of two numbers rounded to 0
    level = given["level"].fillna(np.log2(1 + given["mean"].clip(lower=0)))
    return given.assign(effect=effect, se=se, statistic=np.sign(effect) * size, level=level)
