"""The fields of a result as AnnData's elements, and back."""

import json
from dataclasses import fields
from typing import Any
from urllib.parse import quote

import h5py
import numpy as np
import pandas as pd
from anndata.io import read_elem, write_elem
from scipy import sparse

from unweave.result import Effects, Network, Programs, Result, Sources

_KINDS = {kind.__name__: kind for kind in (Effects, Network, Programs, Sources)}
_LABELS = "%labels"  # beside a table or a dict: its keys and the names of its axes, which AnnData would not keep
_LARGE = 1_000_000  # values; beyond this, a matrix that is mostly zeros is stored as a sparse one


def write_field(parent: h5py.Group, name: str, value: Any, written: dict[int, h5py.Group]) -> None:
    """A result that stands in two places, as a level's effects do, is `written` once."""
    if id(value) in written:
        parent[name] = written[id(value)]
    elif isinstance(value, Result):
        write_elem(parent, name, {"result_type": type(value).__name__})
        written[id(value)] = parent[name]
        for field in fields(value):
            if field.metadata.get("saved", True):
                write_field(parent[name], field.name, getattr(value, field.name), written)
    elif isinstance(value, pd.DataFrame):
        _write_table(parent, name, value)
    elif isinstance(value, np.ndarray):
        write_elem(parent, name, _storable(value))
    elif isinstance(value, dict) and any(isinstance(v, Result | pd.DataFrame | np.ndarray) for v in value.values()):
        write_elem(parent, name, {})
        write_elem(parent, name + _LABELS, _json({"keys": list(value)}))
        for key, item in value.items():
            write_field(parent[name], _entry(key), item, written)
    else:
        write_elem(parent, name, _json(value))


def read_field(parent: h5py.Group, name: str) -> Any:
    element = parent[name]
    if isinstance(element, h5py.Dataset):
        value = read_elem(element)
        value = json.loads(value) if isinstance(value, str) else value
        return tuple(value) if isinstance(value, list) else value
    labels = json.loads(read_elem(parent[name + _LABELS])) if name + _LABELS in parent else {}
    if "axis-names" in element.attrs:  # format 1
        labels["axes"] = json.loads(element.attrs["axis-names"])
    if "axes" in labels:
        return _read_table(element, labels)
    if not labels and "result_type" in element:
        kind = _KINDS[read_elem(element["result_type"])]
        return kind(**{field.name: read_field(element, field.name) for field in fields(kind) if field.name in element})
    return {key: read_field(element, _entry(key)) for key in labels.get("keys", element)}


def _write_table(parent: h5py.Group, name: str, table: pd.DataFrame) -> None:
    """A table of one numeric type is one array, however many columns it has."""
    labels: dict[str, list[Any]] = {"axes": [table.index.name, table.columns.name]}
    types, index = set(table.dtypes), _storable(table.index.to_numpy())
    if len(types) <= 1 and all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in types):
        values, columns = table.to_numpy(next(iter(types), float)), _storable(table.columns.to_numpy())
        if values.size > _LARGE and np.count_nonzero(given := values != 0) < values.size // 10:
            places = np.unravel_index(np.flatnonzero(given), values.shape)  # much quicker than scipy's search
            values = sparse.csr_matrix((values[places], places), values.shape)
        write_elem(parent, name, {"values": values, "index": index, "columns": columns})
    else:
        stored = {_entry(heading): _storable_column(column) for heading, column in table.items()}
        write_elem(parent, name, pd.DataFrame(stored, pd.Index(index, dtype=index.dtype)))
        labels["keys"] = list(table.columns)
    write_elem(parent, name + _LABELS, _json(labels))


def _read_table(group: h5py.Group, labels: dict[str, list[Any]]) -> pd.DataFrame:
    stored = read_elem(group)
    if isinstance(stored, pd.DataFrame):
        plain = {name: column.to_numpy() for name, column in stored.items()}
        table = pd.DataFrame(plain, stored.index.to_numpy()).set_axis(labels.get("keys", stored.columns), axis=1)
    else:
        values = stored["values"].toarray() if sparse.issparse(stored["values"]) else stored["values"]
        table = pd.DataFrame(values, stored["index"], stored["columns"], copy=False)
    table.index.name, table.columns.name = labels["axes"]
    return table


def _storable(values: np.ndarray) -> np.ndarray:
    return values if values.dtype.kind in "biuf" else np.array([str(value) for value in values], object)


def _storable_column(column: pd.Series) -> Any:
    """Numbers as they are, and text as categories, which keep its gaps and store a repeated name once."""
    if (values := column.to_numpy()).dtype.kind in "biuf":
        return values
    codes, distinct = pd.factorize(values)
    merged, names = pd.factorize(_storable(distinct))
    return pd.Categorical.from_codes(np.r_[merged, -1][codes], pd.Index(names, dtype=object))


def _entry(key: object) -> str:
    """A user's name as one that HDF5 and AnnData take."""
    return quote(str(key), safe="") if str(key)[:1].isalnum() else f"%{quote(str(key), safe='')}"


def _json(value: object) -> str:
    return json.dumps(value, default=lambda number: number.tolist())
