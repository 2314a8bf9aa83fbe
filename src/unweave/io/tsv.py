"""Tables as tab-separated text that is safe to open in a spreadsheet."""

import re
from itertools import groupby
from pathlib import Path

import numpy as np
import orjson
import pandas as pd

_DIGITS = 9
_CELLS_AT_ONCE = 500_000
#: What a spreadsheet would take for a formula, or a reader for a remark; also behind apostrophes of its own.
_UNSAFE = re.compile(r"'*(\s*[=+\-@#]|[\t\r])")


def write_tsv(table: pd.DataFrame, path: Path, *, header: bool = True, separator: str = "") -> None:
    """Write `table`, with its index if that has a name. A file that is named .csv gets commas."""
    separator = separator or ("," if path.suffix.lower() == ".csv" else "\t")
    parts = [table.index.to_frame()] if table.index.name is not None else []
    kinds = table.dtypes.tolist()
    parts += [table.iloc[:, list(places)] for _, places in groupby(range(len(kinds)), kinds.__getitem__)]
    step = _CELLS_AT_ONCE // (len(kinds) + 1) + 1
    with path.open("w", encoding="utf-8", newline="") as file:
        if header:
            print(separator.join(_cell(name, separator) for part in parts for name in part.columns), file=file)
        for start in range(0, len(table), step):
            pieces = (_lines(part.iloc[start : start + step].to_numpy(), separator) for part in parts)
            print("\n".join(map(separator.join, zip(*pieces, strict=True))), file=file)


def unguarded(cell: str) -> str:
    """A cell without the apostrophe that `write_tsv` puts before a name such as '=1'."""
    return cell[1:] if cell[:1] == "'" and _UNSAFE.match(cell) else cell


def _lines(values: np.ndarray, separator: str) -> list[str]:
    if values.dtype.kind != "f":
        codes, distinct = pd.factorize(values.ravel())
        cells = np.array([*(_cell(value, separator) for value in distinct), ""], object)[codes]
        return list(map(separator.join, cells.reshape(values.shape).tolist()))
    # orjson spells numbers eight times as fast as Python does. It writes null for NaN and for infinities.
    values = np.ascontiguousarray(_rounded(values))
    text = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY).decode()
    if len(gaps := values[~np.isfinite(values)]):
        text = text.replace("null", "%s") % tuple(np.select([gaps > 0, gaps < 0], ["inf", "-inf"], "").tolist())
    lines = [row[2:] for row in text.replace(",", separator).split("]")[:-2]]
    for row in np.flatnonzero((values == np.trunc(values)).any(axis=1)).tolist():
        lines[row] = lines[row].replace(f".0{separator}", separator).removesuffix(".0")
    return lines


def _rounded(values: np.ndarray) -> np.ndarray:
    if values.dtype == np.float32:  # it has fewer digits
        return values
    values = values.astype(np.float64)
    places = _DIGITS - 1 - np.floor(np.log10(np.abs(values), where=values != 0, out=np.zeros_like(values)))
    exact = (places >= 0) & (places <= 22)  # these powers of ten are
    scale = 10 ** np.where(exact, places, 0)
    rounded, far = np.round(values * scale) / scale, ~exact & np.isfinite(values)
    rounded[far] = [float(f"{value:.{_DIGITS}g}") for value in values[far].tolist()]
    return rounded


def _cell(value: object, separator: str) -> str:
    text = str(value)
    if isinstance(value, str):
        text = ("'" + text if _UNSAFE.match(text) else text).replace("\r", "\n")
    return '"' + text.replace('"', '""') + '"' if '"' in text or "\n" in text or separator in text else text
