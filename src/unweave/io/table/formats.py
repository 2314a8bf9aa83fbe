"""The known layouts: formats that declare where their numbers lie, or name their columns in a way of their own."""

import re
from collections.abc import Callable
from dataclasses import replace

from unweave.io.table.layout import Layout, Shape, find_layout
from unweave.io.table.page import Page
from unweave.messages import InputError

_OCEAN = {"W": "Wavelength", "D": "Dark", "R": "Reference", "S": "Sample", "P": "Processed"}


def _gct(page: Page) -> Layout:
    """The second line counts the rows and the samples; in version 1.3, also the annotations of each."""
    sizes = page.cells(page.lines[1]) if len(page.lines) > 3 else []
    if len(sizes) not in (2, 4) or not all(map(str.isdigit, sizes)):
        return find_layout(page)
    n_rows, _, aside, n_about = (*map(int, sizes), 1, 0)[:4]
    header, rows = page.cells(page.lines[2]), range(3 + n_about, len(page.lines))
    if len(rows) < max(n_rows, 1) or len(header) <= 1 + aside:
        raise InputError(f"'{page.path}' has {len(rows):,} of its {n_rows:,} rows. The file seems to be cut off.")
    about = {cells[0]: cells for cells in map(page.cells, page.lines[3 : rows.start])}
    return _declared(header, rows, 2, about, 1 + aside)


def _series_matrix(page: Page) -> Layout:
    """GEO describes the samples above the table, and their characteristics as 'key: value'."""
    top = next((row + 1 for row, line in enumerate(page.lines) if "series_matrix_table_begin" in line[:30]), 0)
    if not top or "series_matrix_table_end" not in page.lines[-1]:
        raise InputError(f"'{page.path}' is cut off: its table has no end. Download it again.")
    header, rows = page.cells(page.lines[top]), range(top + 1, len(page.lines) - 1)
    if not rows or len(header) < 2:
        raise InputError(f"'{page.path}' holds no values, as is usual for RNA-seq. Give the series' file of counts.")
    about: dict[str, list[str]] = {}
    for label, *cells in (page.cells(line) for line in page.lines[:top] if line.lstrip('"').startswith("!Sample_")):
        name = {"!Sample_title": "title", "!Sample_geo_accession": "accession"}.get(label)
        for at, cell in enumerate(cells[: len(header) - 1], 1):
            key, colon, value = cell.partition(": ")
            if name or (colon and "characteristics" in label):
                about.setdefault(name or key, [""] * len(header))[at] = cell if name else value
    return _declared(header, rows, top, about)


def _lab_solutions(page: Page) -> Layout:
    """Among peak tables and chromatograms, the diode array has a section. Its wavelengths are in hundredths of a nm."""
    starts = [line[:12] for line in page.lines]
    section = next(row for row, start in enumerate(starts) if start.startswith("[PDA 3D]"))
    top = next((row + 1 for row in range(section, len(starts) - 2) if starts[row].startswith("R.Time")), 0)
    axis = page.cells(page.lines[top])[1:]
    if not top or not all(map(str.isdigit, axis)):
        raise InputError(f"'{page.path}' has no spectra under [PDA 3D]. Export it again.")
    stop = next((row for row in range(top + 2, len(starts)) if starts[row][0] == "["), len(starts))
    return _declared(["Time (min)", *(f"{int(cell) / 100:g} nm" for cell in axis)], range(top + 1, stop), top, {})


def _softmax_plates(page: Page) -> Layout:
    raise InputError(f"'{page.path}' has a plate for each wavelength. In SoftMax Pro, export it in columns.")


def _declared(header: list[str], rows: range, top: int, about: dict[str, list[str]], first: int = 1) -> Layout:
    return Layout(Shape(len(header), list(range(first, len(header)))), header, rows, top, about, header[1:first])


def _jasco(page: Page, layout: Layout) -> Layout:
    """Beside the spectrum may stand other channels, such as the detector's voltage."""
    units = [
        " ".join(page.cells(line)[1:]) for line in page.lines[: layout.rows.start] if re.match(r"[XY]\d?UNITS", line)
    ]
    return layout.under(units, units[2:]) if len(units) == layout.shape.width > 2 else layout


def _mars(page: Page, layout: Layout) -> Layout:
    """The axis may come again for each step of BMG's calculations, under a title. The first step is taken."""
    header, titles = layout.header or [], page.cells(page.lines[layout.top - 1])
    steps = list(dict.fromkeys(title for title in titles if "Raw Data" in title))[1:]
    if not steps or len(titles) != len(header):
        return layout
    return replace(layout, header=[t if t in steps else h for t, h in zip(titles, header, strict=True)], aside=steps)


#: By how the file starts.
_LAYOUTS: dict[bytes, Callable[[Page], Layout]] = {
    rb"#1\.[23]\b": _gct,
    rb"!(Series|Sample)_": _series_matrix,
    rb"\[Header\](?s:.*?)\n\[PDA 3D\]": _lab_solutions,
    rb"##BLOCKS.*\n.*\tPlateFormat\tSpectrum": _softmax_plates,
}
#: Of Ocean Optics, JASCO, Spectra Vista, Edinburgh Instruments and BMG.
_HEADERS: dict[bytes, Callable[[Page, Layout], Layout]] = {
    rb"Jaz |SpectraSuite|OOI": lambda _, one: replace(one, header=[_OCEAN.get(h, h) for h in one.header or ()]),
    rb"TITLE\b": _jasco,
    rb"/\*+ Spectra Vista": lambda _, one: one.under(["Wavelength", "Reference", "Sample", "Reflectance"]),
    rb"Labels\W.*\nType\W": lambda page, one: one.under(["Wavelength", *page.cells(page.lines[0])[1:]]),
    rb"User: ": _mars,
}


def has_own_layout(page: Page) -> bool:
    return any(_starts(page, start) for start in _LAYOUTS)


def layout_of(page: Page) -> Layout:
    layout = next((layout for start, layout in _LAYOUTS.items() if _starts(page, start)), find_layout)(page)
    return next((headed(page, layout) for start, headed in _HEADERS.items() if _starts(page, start)), layout)


def _starts(page: Page, start: bytes) -> bool:
    return re.match(rb'[\n"]*(?:%b)' % start, page.lines.text) is not None
