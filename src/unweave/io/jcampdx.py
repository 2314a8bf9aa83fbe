"""Spectra in JCAMP-DX files, versions 4.24 to 6, held to the files' own checks."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from unweave.io.files import stem
from unweave.io.quantities import TRANSMITTED
from unweave.io.table.page import Page
from unweave.messages import InputError, Notes, listing

MOST_POINTS = 20_000_000

_TOP = 50
_LABEL = re.compile(r"^[ \t]*##([^=\n]*)=", re.MULTILINE)
_TABLES = ("XYDATA", "XYPOINTS", "PEAKTABLE", "DATATABLE")
#: A letter stands for a sign and a first digit: of a value (SQZ), of a difference (DIF) or of a count (DUP).
_LETTERS = {
    letter: (kind, f"{sign}{digit}")
    for kind, sign, first, letters in (
        *(("value", "", 0, "@ABCDEFGHI"), ("value", "-", 1, "abcdefghi")),
        *(("difference", "", 0, "%JKLMNOPQR"), ("difference", "-", 1, "jklmnopqr")),
        ("count", "", 1, "STUVWXYZs"),
    )
    for digit, letter in enumerate(letters, first)
}
_PLAIN = r"[-+]?(?:\d+\.?\d*|\.\d+)"
_FREE = re.compile(rf"{_PLAIN}(?:[Ee][-+]?\d+)?|\?")
#: Here 'E' is a digit, unless the sign of an exponent follows it.
_PACKED = re.compile(rf"{_PLAIN}(?:(?<=\.\d)\d*[Ee][-+]\d\d)?|[@%A-Za-s][\d.]*|\?")


def is_jcamp(page: Page) -> bool:
    top = [re.sub(r"\s", "", line[:20]).upper() for line in page.lines[:_TOP]]
    return all(any(line.startswith(labels) for line in top) for labels in ("##TITLE", ("##JCAMP", "##XY")))


def read_jcamp(page: Page, notes: Notes) -> list[pd.DataFrame]:
    """One table of one row for each spectrum. A lone spectrum is named for its file, others by their titles."""
    try:
        found = [(block, table, *_decoded(block, block[table])) for block, table in list(_tables(page))]
    except (ValueError, KeyError, IndexError, OverflowError) as error:
        cause = f"it lacks ##{error.args[0]}=" if isinstance(error, KeyError) else error
        raise InputError(f"The JCAMP-DX file '{page.path}' is damaged: {cause}. Copy or export it again.") from error
    # Beside a spectrum, a table of peaks is a summary of it, and an imaginary part is no absorption.
    kept = [entry for entry in found if not _is_peaks(*entry[:2]) and "I..I" not in entry[0][entry[1]][:20]]
    kept = kept or [entry for entry in found if "MASS" in entry[0].get("DATATYPE", "").upper()]
    if not kept:
        raise InputError(f"'{page.path}' holds no whole spectrum. Export the spectrum, and not its peaks.")
    if len(kept) < len(found):
        notes.say(f"Took no values from the tables of peaks, or the imaginary parts, in {page.name}.")
    if any(block.get("YUNITS", "").upper().lstrip("% ").startswith("T") for block, *_ in kept):
        notes.warn(TRANSMITTED)
    masses = np.concatenate([x for *_, x, _ in kept]).round()
    if _is_peaks(*kept[0][:2]) and not np.ptp(masses) * len(kept) < MOST_POINTS:
        raise InputError(f"The masses in '{page.path}' span more than {MOST_POINTS:,} points, or some are missing.")
    spectra = []
    for block, table, x, y in kept:
        if _is_peaks(block, table):  # a mass with no peak has no signal
            low, high = int(masses.min()), int(masses.max())
            x, y = np.arange(low, high + 1.0), np.bincount(x.round().astype(int) - low, y, high - low + 1)
        name = " ".join(filter(None, (block["TITLE"], block.get("PAGE")))) if len(kept) > 1 else stem(page.path)
        spectra.append(pd.DataFrame(y[None], [name], pd.Index(x, name=block.get("XUNITS", "").lower() or None)))
    return spectra


def _is_peaks(block: dict[str, str], table: str) -> bool:
    return table == "PEAKTABLE" or "PEAKS" in block[table].partition("\n")[0].upper()


def _tables(page: Page) -> Iterator[tuple[dict[str, str], str]]:
    """Each table's label, with the records of its block. Blocks may follow or hold one another."""
    pieces = _LABEL.split(re.sub(r"\$\$.*", "", "\n".join(page.lines)))[1:]
    blocks: list[dict[str, str]] = []
    for spelt, value in zip(pieces[::2], pieces[1::2], strict=True):
        label = re.sub(r"[\s/_-]", "", spelt).upper()
        if label == "TITLE":
            blocks.append({})
        if blocks and label == "END":
            blocks.pop()
        elif blocks:
            blocks[-1][label] = value.strip()
            if label in _TABLES:
                yield _of_page(blocks[-1]) if label == "DATATABLE" else dict(blocks[-1]), label
    if blocks:
        raise ValueError("it is cut off, since a block has no ##END= line")


def _of_page(block: dict[str, str]) -> dict[str, str]:
    """NTUPLES list each attribute once for all variables. Here they get the labels of a simple block."""
    lists = {
        label: [cell.strip() for cell in value.split(",")] for label, value in block.items() if label not in _TABLES
    }
    x, y = (lists["SYMBOL"].index(name) for name in re.findall(r"[A-Z]", block["DATATABLE"].upper())[:2])
    places = {"FIRSTX": ("FIRST", x), "LASTX": ("LAST", x), "XFACTOR": ("FACTOR", x), "YFACTOR": ("FACTOR", y)}
    places |= {"XUNITS": ("UNITS", x)} | ({"NPOINTS": ("VARDIM", x)} if "++" in block["DATATABLE"][:20] else {})
    found = {name: "".join(lists.get(label, [])[at : at + 1]) for name, (label, at) in places.items()}
    return {name: value for name, value in found.items() if value} | block


def _number(block: dict[str, str], label: str) -> float:
    return float(block[label].split()[0].replace(",", "."))


def _decoded(block: dict[str, str], table: str) -> tuple[np.ndarray, np.ndarray]:
    """Some programs write decimal commas, against the standard. The number of points tells."""
    form, _, text = table.partition("\n")
    if "." in text or "," not in text:
        return _points(block, form, text)
    if "NPOINTS" in block or "," not in block.get("FIRSTX", ""):
        with suppress(ValueError):
            return _points(block, form, text)
    return _points(block, form, re.sub(r"(\d+),(\d+)", r"\1.\2", text))


def _points(block: dict[str, str], form: str, text: str) -> tuple[np.ndarray, np.ndarray]:
    count = int(_number(block, "NPOINTS")) if "NPOINTS" in block or "++" in form else None
    if (count or 0) > MOST_POINTS:
        raise ValueError(f"it claims {count:,} points, and the limit is {MOST_POINTS:,}")
    x_factor, y_factor = (_number(block, label) if label in block else 1.0 for label in ("XFACTOR", "YFACTOR"))
    if "++" in form:
        y = np.array(_ordinates(text, count or 0))
        x = np.linspace(_number(block, "FIRSTX"), _number(block, "LASTX"), len(y))
    else:
        width = len(re.findall(r"[A-Z]", form.upper().partition("..")[0]))
        cells = np.array([cell.replace("?", "nan") for cell in _FREE.findall(text)], float)
        x, y = cells[::width] * x_factor, cells[1::width]
    if len(x) != len(y) or len(y) != (count or len(y)) or not len(y):
        raise ValueError(f"it has {len(y):,} values for {count or len(x):,} points")
    return x, y * y_factor


def _ordinates(text: str, count: int) -> list[float]:
    """Each line is an abscissa and then values. After a difference, the next line repeats the last value."""
    lines = [line for line in text.split("\n") if line.strip()]
    if not re.search(r"[@%A-DF-Za-df-s]", text):
        plain = [float(cell.replace("?", "nan")) for line in lines for cell in _FREE.findall(line)[1:]]
        if len(plain) == count:  # or else each E is a 5
            return plain
    values: list[float] = []
    step, repeats = None, False
    for line in lines:
        if strange := re.findall(r"[^\s,;]+", _PACKED.sub(" ", line)):
            raise ValueError(f"{listing(strange, 1)} is no number")
        row: list[float] = []
        for cell in _PACKED.findall(line)[1:]:
            kind, digit = _LETTERS.get(cell[0], ("value", cell[0]))
            number = float((digit + cell[1:]).replace("?", "nan"))
            if kind != "count":
                step = number if kind == "difference" else None
                row.append(number if step is None else row[-1] + step)
            elif len(values) + len(row) + number > count + 2:
                raise ValueError(f"it has more values than its {count:,} points")
            else:
                row += [row[-1] + (step or 0) * n for n in range(1, int(number))]
        if repeats and row and abs(row.pop(0) - values[-1]) > 1e-6 * max(abs(values[-1]), 1):
            raise ValueError(f"the line '{line[:20]}' fails the check of its first value")
        values += row
        repeats = step is not None
    return values
