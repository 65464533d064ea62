"""Tidy tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

SHOWN_ROWS = 200


@dataclass(frozen=True, repr=False)
class Table:
    """Named columns and one tuple per row. Cells are text, numbers, truth values or None."""

    columns: tuple[str, ...]
    rows: Sequence[tuple[Any, ...]]

    def __len__(self) -> int:
        return len(self.rows)

    def records(self) -> list[dict[str, Any]]:
        """One dict per row."""
        return [dict(zip(self.columns, row, strict=True)) for row in self.rows]

    def to_text(self, *, max_rows: int | None = None) -> str:
        shown = self.rows[:max_rows]
        cells = [list(self.columns)] + [[cell_text(cell) for cell in row] for row in shown]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = [
            "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
            for row in cells
        ]
        if len(shown) < len(self.rows):
            lines.append(f"... and {len(self.rows) - len(shown):,} more rows")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.to_text(max_rows=SHOWN_ROWS)


def cell_text(cell: Any) -> str:
    if cell is None:
        return ""
    return f"{cell:.7g}" if isinstance(cell, float) else str(cell)
