"""The files behind what a user typed, and their text. What cannot be read is refused here, before any work."""

import bz2
import glob
import gzip
import lzma
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from unweave.messages import InputError, Notes, counted, listing, natural

#: Of one file once unpacked. Reading takes about five times as much memory.
MOST_BYTES = 2_000_000_000

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_URL = re.compile(r"[a-z][a-z0-9+]+:/", re.IGNORECASE)
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
#: With no text to judge by, the first of the encodings in which all the bytes are valid is taken.
_FIRST_VALID: dict[str, Any] = {"threshold": 100, "steps": 1, "chunk_size": 1, "preemptive_behaviour": False}
_TABLES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".asc", ".prn", ".dpt", ".xy", ".counts", *_WORKBOOKS}
_TABLES |= {".jdx", ".dx", ".jcm", ".jcamp", ".gct"}
#: Of salmon, kallisto, RSEM, STAR and Cufflinks, after a sample's name or in its folder. Genes precede transcripts.
_RESULTS = ["quant.genes.sf", "quant.sf", "abundance.tsv", "genes.results", "isoforms.results", "ReadsPerGene.out.tab"]
_QUANTIFIED = [re.compile(rf"(.*?)[._-]?{re.escape(name)}(\.gz)?") for name in (*_RESULTS, "genes.fpkm_tracking")]
_SHEET = re.compile(r"sample|meta|design|coldata|condition", re.IGNORECASE)
_NOTES = {"readme", "notes", "license", "log"}
_AT_ONCE = 1 << 20
_WAYS_OUT = {
    (".zip", ".tar", ".tgz", ".7z", ".rar"): "Unpack it, and give the files in it.",
    (".rds", ".rdata", ".rda", ".h5seurat"): "In R, save it as .h5ad, or as a table with write.csv.",
    (".h5ad", ".h5"): "Give it by its own name, and with no table but a sample sheet.",
    (".parquet", ".feather", ".pkl", ".npy", ".npz", ".mat", ".loom"): "Save it as CSV or .h5ad.",
}
_EXPORT = "In the program that wrote it, export it as text (Save As or Export: CSV, ASCII or JCAMP-DX)."


def as_inputs(data: Any) -> list[Any]:
    """One input or a list of them, as a list in which every path is a `Path` that exists. `*` stands for any text."""
    inputs = list(data) if isinstance(data, list | tuple | Iterator) and not hasattr(data, "read") else [data]
    if not inputs:
        raise InputError("No data were given: the list of files is empty.")
    inputs = [item.to_pandas() if hasattr(type(item), "to_pandas") else item for item in inputs]  # polars, xarray
    return [found for item in inputs for found in (_existing(item) if isinstance(item, str | os.PathLike) else [item])]


def ending(path: Path) -> str:
    """The file's type, in lower case: '.csv' for 'A.CSV.gz'."""
    return _unpacked(path).suffix.lower()


def stem(path: Path) -> str:
    """The file's name without its type: 'A' for 'A.CSV.gz'."""
    return _unpacked(path).stem


def is_workbook(path: Path) -> bool:
    """Sequencing services name their text files .xls."""
    return ending(path) in _WORKBOOKS and read_bytes(path, 2) in (b"PK", b"\xd0\xcf")


def sample_name(path: Path) -> str:
    """For a file of one sample: 'A' for 'A.csv', 'A.genes.results' and 'A/quant.sf'."""
    found = next((found for name in _QUANTIFIED if (found := name.fullmatch(path.name))), None)
    return (found[1] or path.absolute().parent.name) if found else stem(path)


def entries(folder: Path) -> list[Path]:
    """What a folder holds, but for what is hidden and spreadsheets' lock files, with 's2' before 's10'."""
    with reading(folder):
        return sorted((path for path in folder.iterdir() if not path.name.startswith((".", "~$"))), key=natural)


def tables_in(inputs: list[Any], notes: Notes) -> list[Any]:
    """The inputs with each folder replaced by its tables. Exports often lie beside binary originals and notes."""
    found: list[Any] = []
    others: list[Path] = []
    for item in inputs:
        if not (isinstance(item, Path) and item.is_dir()):
            found.append(item)
            continue
        tables = _tables_of(item)
        others += sorted(set(entries(item)).difference(tables, (path.parent for path in tables)))
        found += tables
    # A quantifier writes other tables under each sample's name.
    paths = [item for item in found if isinstance(item, Path)]
    results = set(_quantified(paths))
    samples = tuple(str(p.parent / (sample_name(p) if sample_name(p) in p.name else "")) for p in results)
    others += (extra := [path for path in paths if path not in results and str(path).startswith(samples)])
    if others:
        notes.say(f"Did not read {counted(len(others), 'file')}: {listing(dict.fromkeys(p.name for p in others))}.")
    return [item for item in found if not (isinstance(item, Path) and item in extra)]


def _tables_of(folder: Path) -> list[Path]:
    """A quantifier's results; or the tables, and an instrument's text under its own ending if there is more of that."""
    files = list(filter(Path.is_file, entries(folder)))
    if results := _quantified([*files, *folder.glob("*/*")]):
        return results + [p for p in files if ending(p) in _TABLES and _SHEET.search(p.name) and p not in results]
    if not files:
        raise InputError(f"The folder '{folder}' holds no file. Give the folder that the files are in.")
    if folder / "result.h5ad" in files and folder / "report.html" in files:
        raise InputError(f"The folder '{folder}' holds a result of unweave. Give the data, or one of its tables.")
    if stored := [path for path in files if ending(path) == ".h5ad"]:
        raise InputError(f"The folder '{folder}' holds AnnData. Give the file itself: {listing(stored, 3)}.")
    files = [path for path in files if stem(path).lower() not in _NOTES] or files
    endings = Counter(map(ending, files))
    usual, n_usual = endings.most_common(1)[0]
    is_text = not _is_binary(read_bytes(next(path for path in files if ending(path) == usual), 4096).decode("latin-1"))
    own = {usual} if is_text and n_usual > sum(endings[known] for known in _TABLES) else set()
    return [path for path in files if ending(path) in _TABLES | own] or files


def _is_binary(top: str) -> bool:
    return len(re.findall(r"[\x01-\x08\x0e-\x19]", top)) > 2 + len(top) // 400 or 2 * top.count("\0") > len(top)


def _quantified(paths: list[Path]) -> list[Path]:
    """The files of the first kind of result that is there."""
    kinds = ([path for path in paths if name.fullmatch(path.name) and path.name[0] != "."] for name in _QUANTIFIED)
    return sorted(next(filter(None, kinds), []), key=natural)


@contextmanager
def reading(path: Path, *of_parsing: type[Exception]) -> Iterator[None]:
    """Turn the failures of disks and of unpacking into an error that names the file."""
    damage: tuple[type[Exception], ...] = (EOFError, zlib.error, lzma.LZMAError, *of_parsing)
    try:
        yield
    except damage as error:
        raise InputError(f"'{path}' is cut off or damaged ({error}). Copy or download it again.") from error
    except OSError as error:
        raise InputError(f"Cannot read '{path}': {error.strerror or error}.") from error


def read_bytes(path: Path, most: int | None = None) -> bytes:
    """The file's content, unpacked; or its first `most` bytes."""
    parts: list[bytes] = []
    with reading(path), _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        if most:
            return file.read(most)
        check_bytes(path, size := path.stat().st_size)
        while part := file.read(max(size, _AT_ONCE)):
            parts.append(part)
            check_bytes(path, sum(map(len, parts)))
    return b"".join(parts)


def check_bytes(path: Path, count: int) -> None:
    if count > MOST_BYTES:
        raise InputError(f"'{path}' holds more than {MOST_BYTES / 1e9:g} GB, the limit for a table. Save it as .h5ad.")


def read_text(path: Path, most: int | None = None) -> str:
    """The file's text, with every line ending as a line feed."""
    text = str(from_bytes(read_bytes(path, most), cp_isolation=_ENCODINGS, **_FIRST_VALID).best())
    if _is_binary(text[:4096]):
        advice = next((advice for endings, advice in _WAYS_OUT.items() if ending(path) in endings), _EXPORT)
        raise InputError(f"'{path}' is a binary file, not a table. {advice}")
    text = text.replace("\0", "")  # instruments pad their fields with it
    if not text or text.isspace():
        raise InputError(f"'{path}' is empty. Check that it was saved or copied in full.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _existing(name: str | os.PathLike[str]) -> list[Path]:
    path = Path(name).expanduser()
    if os.fspath(name) and os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        return [path]
    pattern = "*".join(map(glob.escape, str(path).split("*")))
    if "*" in pattern and (matches := glob.glob(pattern)):  # noqa: PTH207 (Path.glob takes no absolute pattern)
        return sorted(map(Path, matches), key=natural)
    if _URL.match(os.fspath(name)):
        raise InputError(f"'{name}' is a URL, and unweave makes no network access. Download it, and give its path.")
    raise InputError(f"There is no file or folder '{name}'. Check its spelling, and the folder that you are in.")


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in _OPENERS else path
