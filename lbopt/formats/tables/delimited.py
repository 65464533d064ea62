"""CSV and TSV."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lbopt.base.arrays import Array
from lbopt.base.errors import ModelError
from lbopt.formats import sources
from lbopt.formats.tables import sheet
from lbopt.formats.tables.sheet import HEADER_WITHIN, NUMERIC, Header, Sheet, Texts

MAX_BYTES = 256 * sources.MEGABYTE
SEPARATORS = ",;\t|"
LONGEST_HEADER = 20_000
SAMPLE_BYTES = 50_000
MAX_FIXED_BYTES = 400 * sources.MEGABYTE


def read_delimited(path: Path) -> Sheet:
    data = sources.read_text(path, MAX_BYTES).rstrip("\n").encode()
    sheet.check_rows(data.count(b"\n") - HEADER_WITHIN)
    stream, seen = io.BytesIO(data), []
    for line, text in zip(range(1, HEADER_WITHIN + 1), stream, strict=False):
        for separator in SEPARATORS:
            start = text[:LONGEST_HEADER].decode(errors="ignore")
            cells = next(csv.reader([start], delimiter=separator, skipinitialspace=True), [])
            if sheet.is_header(cells):
                header, body = sheet.read_header(cells), stream.read()
                return read_regular(body, header, separator, line + 1) or sheet.gather(
                    header, _rows(body, separator, line + 1), "line", separator
                )
            seen.append(cells)
    raise sheet.no_header(seen)


def _rows(body: bytes, separator: str, first: int) -> Iterator[tuple[int, list[str]]]:
    lines = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline="")
    # Unless it is strict, the reader lets an open quote swallow the rest of the file.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise ModelError(
            f"line {line}: {error}. Close each quote, and double a quote inside a cell."
        ) from error


def read_regular(body: bytes, header: Header, separator: str, first: int) -> Sheet | None:
    """The same sheet as `gather` gives but several times faster, or None.

    NumPy reads tables as programs write them: one full row a line, and plain numbers.
    """
    if separator == ";" or not body.strip():  # With semicolons, 1.250 may mean 1250.
        return None
    count = body.count(b"\n") + 1
    names = [name for name in header.positions if name not in NUMERIC]
    sample = (body[:SAMPLE_BYTES] + b"\n" + body[-SAMPLE_BYTES:]).split(b"\n")
    rows = [line.split(separator.encode()) for line in sample]
    kinds = ["S1"] * header.width
    for name, index in header.positions.items():
        longest = max((len(row[index]) for row in rows if len(row) == header.width), default=0)
        kinds[index] = f"S{(longest + 9) // 8 * 8}" if name in names else "f8"
    record = np.dtype([(str(index), kind) for index, kind in enumerate(kinds)])
    # An open quote on the last line would pass the count of rows below.
    if count * record.itemsize > MAX_FIXED_BYTES or sample[-1].count(b'"') % 2:
        return None
    try:
        # Latin-1 carries the UTF-8 bytes of a name through unchanged.
        lines = io.TextIOWrapper(io.BytesIO(body), "latin-1", newline="")
        table = np.loadtxt(lines, record, None, separator, quotechar='"', ndmin=1)
    except ValueError:
        return None
    if len(table) != count:
        return None
    columns: dict[str, Texts | Array] = {}
    for name, index in header.positions.items():
        cells = np.ascontiguousarray(table[str(index)])
        column = _texts(cells) if name in names else cells if np.isfinite(cells).all() else None
        if column is None:
            return None
        columns[name] = column
    return Sheet(columns, first + np.arange(count), "line", header.notes, separator)


def _texts(cells: Array) -> Texts | None:
    """Code fixed-width cells by sorting hashes. None if a cell was cut or two hashes clash."""
    words = cells.view(np.uint64).reshape(len(cells), -1)
    keys = words[:, 0]
    for word in words.T[1:]:
        keys = (keys ^ (keys >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + word
    fresh = np.concatenate([[True], keys[1:] != keys[:-1]])
    distinct, codes = np.unique(keys[fresh], return_inverse=True)
    codes = codes[np.cumsum(fresh) - 1]
    example = np.empty(len(distinct), dtype=np.int64)
    example[codes] = np.arange(len(codes))
    if words.shape[1] > 1 and not np.array_equal(words[example][codes], words):
        return None
    texts = cells[example].tolist()
    if max(map(len, texts)) == cells.itemsize or b'"' in b"".join(texts):
        return None
    return Texts([text.decode() for text in texts], codes)
