"""Numbers as people and programs spell them: with a decimal point or comma, and maybe with thousands set apart."""

import re
import struct
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from numbers import Real

import numpy as np
import orjson
import pandas as pd

from unweave.messages import InputError, Notes

MISSING = frozenset(
    {"", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "-nan", "<NA>", "null", "NULL", "None", "ND", "n.d."}
    | {"#N/A", "#DIV/0!", "#NUM!", "#VALUE!", "#NAME?", "#REF!", "#NULL!", "#NV", "-", "--", "–", "—", ".", "?"}
    | {"n.a."}  # Chromeleon
    | {"OVRFLW", "OVER", "Overflow", "overflow", "#Sat", "#SAT", "#Low", "Range?", "?????", "Invalid"}  # plate readers
)
#: Stands for a separator within a cell.
INNER = "\x1f"

_SPACERS = "'\u2019\u00a0\u202f"
_NUMBER = re.compile(rf"[-+−]?(?:(?:\d+(?:[.,{_SPACERS}]\d{{3}})*(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+−]?\d+)?|[iI]nf)")
_GROUPED = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+") for mark in ",."}
_FEWEST_GROUPED = 5  # fewer numbers than this may all have three decimals by chance


def is_number(cell: str) -> bool:
    return cell.replace(".", "", 1).isdecimal() or _NUMBER.fullmatch(cell) is not None


@dataclass(frozen=True)
class Marks:
    decimal: str = "."
    thousands: str | None = None

    def read_column(self, cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """The cells as floats, with NaN for gaps and for words; and which of them are either."""
        if self.decimal == "." and cells.dtype.kind == "O":  # plain numbers and usual gaps, all at once
            gaps = cells.isin(MISSING).to_numpy()
            with suppress(ValueError, TypeError):
                if "_" not in "".join(cells):  # Python reads '1_2' as 12
                    return np.where(gaps, "nan", cells).astype(np.float64), gaps
        codes, distinct = cells.factorize()
        read = [*map(self._number, distinct.tolist()), np.nan]  # what is missing has the code -1
        return np.array(read, np.float64)[codes], np.array([cell is None for cell in read])[codes]

    def read_runs(self, runs: list[str], separator: str, count: int) -> tuple[np.ndarray, dict[int, str]]:
        """The `count` cells of runs such as '1;2;3' as floats; and by their places, the cells that are words."""
        text = separator.join(runs)
        if not self.thousands and (numbers := _as_json(text, separator, self.decimal, count)) is not None:
            return numbers, {}
        cells = pd.Series(text.replace(separator, "\n").replace(INNER, separator).split("\n")[:count], dtype=object)
        numbers, is_text = self.read_column(cells)
        words = zip(np.flatnonzero(is_text).tolist(), map(str.strip, cells[is_text]), strict=True)
        return numbers, {at: word for at, word in words if word not in MISSING}

    def respelt(self, cell: str) -> str:
        """With a decimal point and no other mark, if it is a number."""
        number = self._number(cell) if "," in cell or (self.thousands or ",") in cell else None
        return cell if number is None else f"{number:.15g}"

    def _number(self, cell: object) -> float | None:
        if not isinstance(cell, str):
            return float(cell) if isinstance(cell, Real | Decimal) else None
        spelt = cell.strip().translate(self._spelling)
        return float(spelt) if is_number(cell.strip()) and "," not in spelt and spelt.count(".") < 2 else None

    @cached_property
    def _spelling(self) -> dict[int, str | None]:
        return str.maketrans({"−": "-", self.decimal: "."} | dict.fromkeys(_SPACERS + (self.thousands or "")))


def _as_json(text: str, separator: str, decimal: str, count: int) -> np.ndarray | None:
    """Most numbers and gaps can be spelt as a JSON list, which orjson reads twice as fast as pandas reads CSV."""
    if "t" in text or "f" in text:  # true and false
        return None
    text = text.replace(INNER if decimal == separator else decimal, ".").replace(separator, ",")
    with suppress(ValueError, struct.error):
        return np.frombuffer(struct.pack(f"{count}d", *orjson.loads(f"[{text}]")))
    for gap in (gap for gap in ("NA", "NaN", "nan") if gap[0] in text and gap[1] in text):
        text = text.replace(gap, "null")
    text = f",{text},".replace(",,", ",null,").replace(",,", ",null,")  # twice, since neighbours share a comma
    with suppress(ValueError, TypeError):
        return np.fromiter(orjson.loads(f"[{text[1:-1]}]"), np.float64).reshape(count)
    return None


def find_marks(cells: Iterable[str], separator: str, name: str, notes: Notes) -> Marks:
    """The marks that the numbers among the cells show. '1,234' alone shows nothing, unless the separator tells."""
    numbers = [cell for cell in cells if is_number(cell)]
    commas, points = ([number for number in numbers if mark in number] for mark in ",.")
    commas_group = all(_GROUPED[","].fullmatch(number.partition(".")[0]) for number in commas)
    points_group = bool(points) and all(_GROUPED["."].fullmatch(number.partition(",")[0]) for number in points)
    if not commas:
        small = [number for number in numbers if number.isdigit() and len(number) < 4 and number != "0"]
        grouped = len(small) >= _FEWEST_GROUPED and (len(points) >= _FEWEST_GROUPED or len(small) > 10 * len(points))
        if points_group and grouped and separator != "," and not any(n.isdigit() and len(n) > 3 for n in numbers):
            raise _ambiguous(name, points[0])
        return Marks()
    if commas_group and (points or separator == "," or any(number.count(",") > 1 for number in commas)):
        return Marks(".", ",")
    if commas_group and separator != ";":
        raise _ambiguous(name, commas[0])
    if len(points) > len(commas) and not points_group:  # the few commas are mistakes, and will be named
        return Marks()
    notes.say(f"Read the commas in the numbers of {name} as decimal marks.")
    return Marks(",", "." if points_group else None)


def as_numbers(column: pd.Series) -> np.ndarray | None:
    """A column of annotations as floats, with a decimal point or comma; None if any cell is a word."""
    cells = (str(cell).strip() for cell in column.dropna()[:: len(column) // 1000 + 1])
    some = [cell for cell in cells if cell not in MISSING]
    if not all(map(is_number, some)):
        return None
    numbers, is_text = find_marks(some, ",", "", Notes()).read_column(column)
    return numbers if column[is_text].isin(MISSING).all() and not np.isnan(numbers).all() else None


def _ambiguous(name: str, number: str) -> InputError:
    return InputError(
        f"{name} has numbers such as '{number}', in which the mark may set apart decimals or thousands. "
        "Save it as CSV with commas between the cells, decimal points, and no mark between thousands."
    )
