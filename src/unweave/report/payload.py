"""Blocks as compact JSON that is safe inside a script element."""

import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from unweave.report.blocks import column_title

# Positions need more digits than heights do, to keep close wavelengths apart.
_POSITION_DIGITS, _VALUE_DIGITS = 7, 4


def to_json(blocks: object) -> str:
    """`{"arrays": [...], "blocks": ...}`. Each array is stored once, and `{"array": n}` stands for the nth."""
    arrays: dict[str, int] = {}

    def stored(text: str) -> dict[str, int]:
        return {"array": arrays.setdefault(text, len(arrays))}

    def column(name: str, values: pd.Series) -> dict[str, Any]:
        head = {"name": name, "title": column_title(name)}
        if pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values):
            numbers = values.to_numpy(float, na_value=np.nan)
            large = np.abs(numbers[np.isfinite(numbers)]).max(initial=0) >= 1000  # counts keep their last digits
            return head | {"values": stored(_numbers(numbers, _POSITION_DIGITS if large else _VALUE_DIGITS))}
        codes, levels = pd.factorize(values.mask(values.isin([""])))
        texts = [("no", "yes")[int(text)] if isinstance(text, bool | np.bool_) else str(text) for text in levels]
        return head | {"values": stored(_numbers(codes, 0)), "levels": stored(_dumps(texts))}

    def plain(value: Any) -> Any:
        """What JSON has no form for."""
        match value:
            case pd.DataFrame():
                return {"columns": [column(str(name), values) for name, values in value.items()]}
            case np.ndarray():
                return stored(_numbers(value, _VALUE_DIGITS))
            case np.generic():
                return value.item()
        fields = {"type": type(value).__name__}
        for name, item in vars(value).items():
            if name == "x" and isinstance(item, np.ndarray):
                item = stored(_numbers(item, _POSITION_DIGITS))
            elif isinstance(item, tuple) and item:
                item = stored(_dumps(item))
            if item is not None:
                fields[name] = item
        return fields

    described = _dumps(blocks, plain)
    return f'{{"arrays":[{",".join(arrays)}],"blocks":{described}}}'


def _dumps(value: object, default: Callable[[Any], Any] | None = None) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False, default=default).replace("<", "\\u003c")


def _numbers(values: np.ndarray, digits: int) -> str:
    if values.ndim == 2:
        return f"[{','.join(_numbers(row, digits) for row in values)}]"
    form = "%d," if values.dtype.kind in "iu" else f"%.{digits}g,"
    text = (form * len(values) % tuple(values.tolist()))[:-1]
    return f"[{re.sub('nan|-?inf', 'null', text) if 'n' in text else text}]"
