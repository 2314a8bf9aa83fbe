"""A whole result in one .h5ad file: each field is an entry of `uns`, and the main table is linked in as `X`."""

from pathlib import Path

import h5py
import pandas as pd

from unweave import __version__
from unweave.messages import InputError
from unweave.result import Result

FORMAT = 2
FILE_NAME = "result.h5ad"

_MAIN_TABLES = ("effect", "weights", "effects/effect")


def write_archive(result: Result, path: Path) -> None:
    from anndata.io import read_elem, write_elem

    from unweave.io.fields import write_field

    # Through a Python file, so that a full disk is an OSError and leaves HDF5 in order.
    with path.open("w+b") as stream, h5py.File(stream, "w") as file:
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        write_field(file, "uns", result, {})
        uns = file["uns"]
        write_elem(uns, "format_version", str(FORMAT))
        write_elem(uns, "unweave_version", __version__)
        main = next((uns[name] for name in _MAIN_TABLES if f"{name}/values" in uns), None)
        for axis, labels in (("obs", "index"), ("var", "columns")):
            names = [] if main is None else read_elem(main[labels]).astype(str)
            write_elem(file, axis, pd.DataFrame(index=pd.Index(names, dtype=object)))
        if main is not None:
            file["X"] = main["values"]


def is_result(path: Path) -> bool:
    """Whether `path` is a result folder, or the archive from one."""
    try:
        with h5py.File(archive_in(path), "r") as file:
            return "uns/unweave_version" in file
    except OSError:
        return False


def read_archive(path: Path) -> Result:
    from unweave.io.fields import read_field

    path = archive_in(path)
    if not (path.is_file() and h5py.is_hdf5(path)):
        raise InputError(f"There is no saved result at '{path}'. Name a folder that unweave wrote.")
    try:
        with h5py.File(path, "r") as file:
            if "uns/unweave_version" not in file:
                raise InputError(f"'{path}' is not a result that unweave saved.")
            version, maker = (file["uns"][name].asstr()[()] for name in ("format_version", "unweave_version"))
            if int(version) > FORMAT:
                raise InputError(
                    f"'{path}' has the newer format {version}, from unweave {maker}; this is unweave {__version__}, "
                    f"which reads up to format {FORMAT}. Upgrade unweave to open it."
                )
            result = read_field(file, "uns")
    except (OSError, KeyError, TypeError) as error:
        raise InputError(f"'{path}' is damaged or cut off: {error}") from error
    if int(version) == FORMAT:
        return result
    from unweave.io.migrations import migrate

    return migrate(result, int(version))


def archive_in(path: Path) -> Path:
    return path / FILE_NAME if path.is_dir() else path
