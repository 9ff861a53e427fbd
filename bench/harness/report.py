"""Prints Markdown tables a row at a time, as results come."""

from collections.abc import Sequence

_FIRST_COLUMN_WIDTH = 29
_MIN_COLUMN_WIDTH = 14


class Table:
    """A heading, then a label and right-aligned cells in each row, then notes."""

    def __init__(self, title: str, columns: Sequence[str]) -> None:
        self._widths = [max(len(column), _MIN_COLUMN_WIDTH) for column in columns[1:]]
        self._notes: list[str] = []
        print(f"### {title}\n")
        self.row(*columns)
        self.row("-" * _FIRST_COLUMN_WIDTH, *("-" * (width - 1) + ":" for width in self._widths))

    def __enter__(self) -> "Table":
        return self

    def __exit__(self, *_: object) -> None:
        print()
        if self._notes:
            print(*(f"- {note}" for note in self._notes), sep="\n", end="\n\n")

    def row(self, label: str, *cells: str) -> None:
        """Cells that are left out at the end are empty."""
        cells += ("",) * (len(self._widths) - len(cells))
        padded = (cell.rjust(width) for cell, width in zip(cells, self._widths, strict=True))
        print("|", " | ".join([label.ljust(_FIRST_COLUMN_WIDTH), *padded]), "|", flush=True)

    def note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.append(text)
