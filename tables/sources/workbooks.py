"""Read one sheet of a spreadsheet. calamine parses the file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from ...core.support.errors import InputError, unknown
from ..cells import as_text
from ..rows.layout import HEAD_ROWS, Row, TableShape
from ..rows.non_data import without_non_data
from ..table import Reading, Table, match_name


def read_workbook(path: Path, source: str, reading: Reading) -> Table:
    try:
        with path.open("rb") as file:
            grid, notes = _choose_sheet(CalamineWorkbook.from_filelike(file), reading.sheet)
    except CalamineError as error:
        raise InputError(
            f"Cannot read {source} as a spreadsheet ({error}). Save it again, without a "
            "password; if it is text, rename it to .csv."
        ) from None

    head = grid[: reading.skip + HEAD_ROWS]
    rows = [Row(line, [as_text(cell) for cell in cells]) for line, cells in enumerate(head, 1)]
    layout = TableShape(rows, source, reading)
    first = layout.body[0].line
    columns = [_column(cells) for cells in zip(*grid[first - 1 :], strict=True)]
    header, lines = layout.header and layout.header.cells, np.arange(first, len(grid) + 1)
    notes += layout.notes
    table = Table(source, columns, header, lines, layout.decimal, None, notes, reading)
    return without_non_data(replace(table, is_file=True))


def _choose_sheet(book: CalamineWorkbook, sheet: str | int | None) -> tuple[list[list], list[str]]:
    def cells(name: str) -> list[list]:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        return sheet.to_python(skip_empty_area=False)

    names = book.sheet_names
    if sheet is not None:
        numbers = {str(n + 1): n for n in range(len(names)) if str(n + 1) not in names}
        if (position := numbers.get(str(sheet), match_name(str(sheet), names))) is None:
            raise unknown("sheet", sheet, names)
        return cells(names[position]), []
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = [(name, grid) for name in visible if (grid := cells(name))]
    tables = (sheet for sheet in sheets if sum(map(_has_number, sheet[1][:HEAD_ROWS])) > 1)
    name, grid = next(tables, sheets[0] if sheets else ("", []))  # a cover page is not the table
    return grid, [f"Read the sheet {name!r}; --sheet chooses another."] * (len(sheets) > 1)


def _has_number(row: list) -> bool:
    return any(isinstance(cell, float | int) for cell in row)


def _column(cells: tuple) -> np.ndarray:
    filled = [np.nan if cell == "" else cell for cell in cells]
    return np.array(filled, float if all(type(c) in (float, int) for c in filled) else object)
