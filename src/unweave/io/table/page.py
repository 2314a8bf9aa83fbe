"""A text file or a worksheet as lines of cells. The separator is the one that splits the lines most cleanly."""

import csv
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, overload

import numpy as np

from unweave.io.files import is_workbook, read_text
from unweave.io.table.numerals import is_number
from unweave.io.table.workbook import read_worksheets
from unweave.io.tsv import unguarded
from unweave.messages import InputError, Notes, listing

MOST_LINES = 20_000_000

_SEPARATORS = "\t;,| "  # in order of preference
_SAMPLED_LINES = 100
_SAMPLED_CHARACTERS = 60_000
_TOP = 20  # the lines among which a table of names has its header
_LONGEST_CELL = 20  # in lines
_AT_ONCE = 1 << 20
_BLANK = re.compile(rb'\n[\t;,|" `\x1a]+(?=\n)')
_NO_BREAK = re.compile(r"\xa0(?!\d{3})")  # but before three digits it may set thousands apart
_ONES = str.maketrans("023456789", "1" * 9)
_OPEN_QUOTE = re.compile(rb'(?:^|[\t;, ])"(?:[^"]|"")*$')


@dataclass(frozen=True, eq=False)
class Lines(Sequence[str]):
    """Lines that are cut from their text when needed, since millions of short strings take ten times its memory."""

    text: bytearray
    starts: np.ndarray

    def __len__(self) -> int:
        return len(self.starts)

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> list[str]: ...
    def __getitem__(self, at: Any) -> str | list[str]:
        starts = self.starts[at]
        if not isinstance(at, slice):
            return self.text[starts : self.text.index(b"\n", starts)].decode()
        if at.step or not len(starts):
            return [self[row] for row in range(len(self))[at]]
        return list(filter(None, self.text[starts[0] : self.text.index(b"\n", starts[-1])].decode().split("\n")))


@dataclass(frozen=True, eq=False)
class Page:
    """The lines of a file that hold anything."""

    path: Path
    lines: Lines
    #: Each line's number in the file.
    numbers: np.ndarray
    separator: str
    #: Its title, in a workbook of several.
    worksheet: str = ""
    #: The row before which no numbers are looked for.
    body: int = 0

    def part(self, start: int, body: int, stop: int) -> "Page":
        lines = Lines(self.lines.text, self.lines.starts[start:stop])
        return replace(self, lines=lines, numbers=self.numbers[start:stop], body=body - start)

    @property
    def name(self) -> str:
        return f"the worksheet '{self.worksheet}' of '{self.path.name}'" if self.worksheet else f"'{self.path.name}'"

    def place(self, row: int) -> str:
        return f"'{self.path}', line {int(self.numbers[row]):,}"

    def split(self, line: str) -> list[str]:
        return _split(line, self.separator)

    def cells(self, line: str) -> list[str]:
        """The cells of a line, without the empty ones at its end."""
        is_plain = line.isascii() and "'" not in line
        cells = list(map(str.strip if is_plain else clean, self.split(line)))
        while len(cells) > 1 and not cells[-1]:
            cells.pop()
        return cells

    def count(self, line: str) -> int:
        """The number of cells in a line, empty ones too."""
        if self.separator == " ":
            return len(self.split(line))
        quoted = line.rfind('"') + 1  # mostly only the row's name is in quotes
        return line.count(self.separator, quoted) + (len(self.split(line[:quoted])) if quoted else 1)

    @cached_property
    def sample(self) -> list[list[str]]:
        """The cells of some lines from all over."""
        return [self.cells(line) for line in _some(self.lines, self.body)]

    def header_row(self, is_heading: Callable[[str], object]) -> int | None:
        """The first of the top rows with two known headings."""
        top = (self.cells(line) for line in self.lines[:_TOP])
        return next((row for row, cells in enumerate(top) if len(set(filter(is_heading, cells[:_TOP]))) > 1), None)

    def header(self, is_heading: Callable[[str], object]) -> list[str]:
        """The cells of the `header_row`, or else of the longest row near the top."""
        row = self.header_row(is_heading)
        return max(self.sample[:3], key=len) if row is None else self.cells(self.lines[row])


def read_page(path: Path, notes: Notes) -> Page:
    """The lines of a text file, or of a workbook's largest sheet."""
    return largest_of(read_pages(path), notes)


def read_pages(path: Path) -> list[Page]:
    """A text file, or each sheet of a workbook that holds anything, the largest first."""
    if path.is_dir():
        raise InputError(f"'{path}' is a folder, where a table is needed. Give the table's file.")
    texts = read_worksheets(path) if is_workbook(path) else {"": read_text(path)}
    pages = [page for title, text in texts.items() if (page := as_page(path, text, title if len(texts) > 1 else ""))]
    if not pages:
        raise InputError(f"'{path}' is empty. Check that it was saved or copied in full.")
    return pages


def largest_of(pages: list[Page], notes: Notes) -> Page:
    largest, *others = pages
    notes.files.add(largest.path.absolute())
    if others:
        notes.say(f"Read {largest.name}, and not the smaller {listing(page.worksheet for page in others)}.")
    return largest


def clean(cell: str) -> str:
    """Without spaces around it, or the apostrophe that keeps a spreadsheet from taking it for a formula."""
    cell = unguarded(cell).strip()
    return cell if cell.isascii() else _NO_BREAK.sub(" ", unicodedata.normalize("NFC", cell))


def as_page(path: Path, text: str, worksheet: str = "") -> Page | None:
    """None for a text that holds nothing. A quoted cell with line breaks stays in one line."""
    if text.count("\n") > MOST_LINES:
        raise InputError(f"'{path}' has more than {MOST_LINES:,} lines, the limit for a table. Save it as .h5ad.")
    data = bytearray(b"\n")
    for start in range(0, len(text), _AT_ONCE):  # in parts, since fresh memory costs more than the copying
        data += text[start : start + _AT_ONCE].encode()
    data += b"\n"
    if _BLANK.search(data):
        data = bytearray(_BLANK.sub(b"\n", data))
    ends = _places(data, "\n")
    filled = np.diff(ends) > 1
    if b'"' in data:
        quotes = np.searchsorted(_places(data, '"'), ends)
        for first, last in pairwise(np.flatnonzero(np.diff(quotes) % 2)):
            if last - first < _LONGEST_CELL and filled[first]:
                start, stop = ends[first] + 1, ends[last] + 1
                if _OPEN_QUOTE.search(data[start : ends[first + 1]]):
                    data[start:stop], filled[first + 1 : last + 1] = data[start:stop].replace(b"\n", b" "), False
    if not (lines := Lines(data, ends[:-1][filled] + 1)):
        return None
    forms = Counter(line.translate(_ONES) for line in _some(lines))
    separator = max(_SEPARATORS, key=lambda separator: _cleanness(forms, separator))
    return Page(path, lines, np.arange(1, len(ends), dtype=np.int32)[filled], separator, worksheet)


def _places(data: bytearray, character: str) -> np.ndarray:
    codes, starts = np.frombuffer(data, np.uint8), range(0, len(data), _AT_ONCE)
    found = [at + np.flatnonzero(codes[at : at + _AT_ONCE] == ord(character)) for at in starts]
    return np.concatenate(found, dtype=np.uint32, casting="unsafe")


def _split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return [cell for cell in line.split(" ") if cell] if separator == " " else line.split(separator)
    reader = csv.reader([line.strip() if separator == " " else line], delimiter=separator, skipinitialspace=True)
    try:
        return next(reader)
    except csv.Error:  # one huge cell, so the separator is another
        return [line]


def _some(lines: Lines, start: int = 0) -> list[str]:
    """Lines from all over. Even steps could fall in with the period of repeated blocks."""
    count = min(len(lines) - start, _SAMPLED_LINES)
    step = (len(lines) - start) / count
    spaced = [lines[start + int((n + n * 0.618 % 1) * step)] for n in range(count)]
    step = min(sum(map(len, spaced)) // _SAMPLED_CHARACTERS, len(spaced) // 8) or 1
    return spaced[step // 2 :: step]


def _cleanness(forms: Counter[str], separator: str) -> float:
    """The share of cells that are numbers or free of other separators, in lines of the usual width; doubled if all."""
    by_width: dict[int, float] = defaultdict(float)
    for line, count in forms.items():
        cells = _split(line, separator) if separator in line else [""]
        some = [cell.strip() for cell in cells[:100]]
        worth = sum(1.1 if is_number(cell) else not re.search("[\t;,]", cell) for cell in some) / max(len(some), 1)
        # Lines with digits count most, so that a long preamble does not outvote a short spectrum.
        by_width[len(cells)] += (len(cells) > 1) * count * worth * (1 + min(line.count("1", 0, 100), 20))
    return max(by_width.values()) * (2 if len(by_width) == 1 else 1)
