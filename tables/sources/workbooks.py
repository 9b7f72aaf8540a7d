"""Read one sheet of a spreadsheet. calamine parses the file."""

from pathlib import Path

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from ...core.support.errors import InputError, unknown
from ..cells import as_text
from ..rows.layout import HEAD_ROWS, Row, find_layout
from ..rows.non_data import without_stray_rows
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
    layout = find_layout(rows, source, reading)
    first = layout.body[0].line
    table = Table(
        source,
        columns=[_column(cells) for cells in zip(*grid[first - 1 :], strict=True)],
        header=layout.header.cells if layout.header else None,
        lines=np.arange(first, len(grid) + 1),
        decimal=layout.decimal,
        notes=notes + layout.notes,
    )
    return without_stray_rows(table, reading)


def _choose_sheet(book: CalamineWorkbook, sheet: str | int | None) -> tuple[list[list], list[str]]:
    def cells(name: str) -> list[list]:
        return book.get_sheet_by_name(name, load_merged_cells=False).to_python(
            skip_empty_area=False
        )

    names = book.sheet_names
    if sheet is not None:
        position = match_name(str(sheet), names)
        if position is None:
            position = match_name(str(sheet), [str(n + 1) for n in range(len(names))])
        if position is None:
            raise unknown("sheet", sheet, names)
        return cells(names[position]), []
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    sheets = [(name, grid) for name in visible if (grid := cells(name))]
    # A cover page or a list of notes is not the table.
    name, grid = next((s for s in sheets if _has_numbers(s[1])), sheets[0] if sheets else ("", []))
    return grid, [f"Read the sheet {name!r}; --sheet chooses another."] * (len(sheets) > 1)


def _has_numbers(grid: list[list]) -> bool:
    return sum(any(isinstance(cell, float | int) for cell in row) for row in grid[:HEAD_ROWS]) > 1


def _column(cells: tuple) -> np.ndarray:
    filled = [np.nan if cell == "" else cell for cell in cells]
    return np.array(filled, float if all(type(c) in (float, int) for c in filled) else object)
