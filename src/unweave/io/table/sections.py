"""Files that hold several blocks on one axis, or summaries beside their spectra."""

import re
from statistics import mode

import numpy as np

from unweave.io.table.formats import has_own_layout
from unweave.io.table.numerals import is_number
from unweave.io.table.page import Page
from unweave.io.table.words import positions
from unweave.messages import Notes, listing

_FEWEST_POINTS = 8
_KEY = r'[ "]*(?:[-+]|−)?\.?\d[\d.,eE+-]*[ "]*'
#: Gen5's title for a copy of a reading, after a step of calculation.
_DERIVED = re.compile(r"(?:Blank|Corrected|Normalize) \[?(.*Spectrum)\]?")


def sections(page: Page) -> list[Page]:
    """Each block whose rows run along the same axis, under what stands above it. Summaries below them are cut off."""
    margin = mode(next((at for at, cell in enumerate(cells) if cell), 0) for cells in page.sample)

    def key(row: int) -> str:
        return page.cells(page.lines[row])[margin]

    n_keyed = sum(any(map(is_number, cells[margin:][:1])) for cells in page.sample)
    if has_own_layout(page) or 3 * n_keyed < len(page.sample):
        return [page]
    separator = re.escape(page.separator)
    unkeyed = re.compile(f"\n(?!\n|$|{separator * margin}{_KEY}[{separator}\n])".encode())
    keyed = ~np.isin(page.lines.starts, [found.end() for found in unkeyed.finditer(page.lines.text)])
    if keyed.all():
        return [page]
    runs = np.flatnonzero(np.diff(keyed, prepend=False, append=False)).reshape(-1, 2).tolist()
    longest = max((stop - start for start, stop in runs), default=0)
    blocks: list[list[int]] = []
    for start, stop in (run for run in runs if run[1] - run[0] >= max(_FEWEST_POINTS, longest / 4)):
        rows = np.linspace(start + 1, stop - 1, _FEWEST_POINTS - 1).astype(int).tolist()
        axis = positions(map(key, rows))
        is_axis = abs(np.sign(np.diff(axis)).sum()) == len(axis) - 1
        if not blocks and is_axis:
            blocks, span = [[start, stop]], (axis.min(), axis.max())
        elif is_axis and min(axis.max(), span[1]) > max(axis.min(), span[0]):
            blocks.append([start, stop])
        elif not blocks or page.count(page.lines[start]) == page.count(page.lines[blocks[0][1] - 1]):
            return [page]  # names that are numbers, or one block that is interrupted
    if not blocks:
        return [page]
    start, end = blocks[-1]
    width = page.count(page.lines[end - 1])
    # A few rows of the same shape, apart from the blocks and beyond their range, are the rest of an interrupted one.
    for first, stop in runs:
        if (stop < blocks[0][0] or first > end) and page.count(page.lines[first]) == width and stop - first > 1:
            inner = positions([key(first), key(stop - 1)])
            if inner.min() > span[1] or inner.max() < span[0]:
                return [page]
    while end < len(keyed) and page.numbers[end] == page.numbers[end - 1] + 1 and page.count(page.lines[end]) == width:
        end += 1
    tops = [0, *(stop for _, stop in blocks[:-1])]
    blocks[-1][1] = end
    return [page.part(top, max(top, start - 1), stop) for top, (start, stop) in zip(tops, blocks, strict=True)]


def readings(blocks: list[Page], notes: Notes) -> list[Page]:
    """Without the blocks that a program calculated from another."""
    titles = [_title(block, 2) for block in blocks]
    copies = [title for title in titles if (found := _DERIVED.fullmatch(title)) and found[1] in titles]
    if copies:
        notes.say(f"Took the raw readings in {blocks[0].name}, and not {listing(copies)}.")
    return [block for block, title in zip(blocks, titles, strict=True) if title not in copies]


def titles_of(blocks: list[Page]) -> list[str] | None:
    """The first of the lines above the numbers that is another for most blocks."""
    for back in range(min(block.body for block in blocks) + 1, 0, -1):
        if 2 * len(set(titles := [_title(block, back) for block in blocks])) > len(blocks) + 1 and all(titles):
            return titles
    return None


def _title(block: Page, back: int) -> str:
    """Of the line that stands so far above the first row of numbers."""
    row = block.body + 1 - back
    return " ".join(filter(None, block.cells(block.lines[row]))) if row >= 0 else ""
