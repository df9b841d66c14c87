"""A table file of any size and format, read block by block.

A first pass decides each column's type for the whole file, so no later pass depends on where blocks end.
"""

import codecs
import math
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from pgm_geometry.errors import DataError, listing, quoted, warn
from pgm_geometry.io.tables.cells import Cells, NumberedRow, RowBlock, RowReader
from pgm_geometry.io.tables.columns import TableColumn
from pgm_geometry.io.tables.delimited import DelimitedReader
from pgm_geometry.io.tables.diagnostics import locate
from pgm_geometry.io.tables.margins import LONGEST_NOTE, closing_note, default_name, is_header_data, is_summary, sums_up
from pgm_geometry.io.tables.options import TableOptions
from pgm_geometry.io.tables.parquet import ParquetReader
from pgm_geometry.io.tables.workbook import WorkbookReader
from pgm_geometry.io.text import open_uncompressed
from pgm_geometry.labels.matching import unguarded
from pgm_geometry.labels.numerals import DECIMAL_MARKS, is_number, mark_of_money, read_number
from pgm_geometry.progress import progress

_DOCUMENT_STARTS = (b'{"', b"{\n", b"{\r", b"[{", b"[\n", b"[\r", b"<?xml", b"<!doctype", b"<html", b"%pdf")


class TableFile:
    """An open table file whose columns have their types. Its `blocks` can be read any number of times.

    Blank rows, repeats of the header, totals and closing notes are left out, except from Parquet files.

    Attributes
    ----------
    name, rows
        What messages call the file, and its number of rows.
    columns
        The columns, without those that have neither a name nor any value.
    """

    def __init__(
        self, reader: RowReader, name: str, options: TableOptions, bars: ExitStack, cache_bytes: float
    ) -> None:
        self.name, self.options, self._reader, self._cache_bytes = name, options, reader, cache_bytes
        self._bars = bars  # Closing the file clears any progress bar, before an error shows.
        self._cache: list[RowBlock] | None = None
        self._last_line, self._first_repeat = math.inf, 0
        self._has_blank_rows = self._keeps_blank_rows = False
        self._check_distinct(reader.header)
        tail = self._first_pass()
        if reader.has_margins and self._cut_foot(tail):
            self._first_pass()
        for message in (message for line, message in reader.ragged.items() if line <= self._last_line):
            raise DataError(message)
        self._check_distinct([column.name for column in self.columns])
        if self._first_repeat:
            warn(f"Line {self._first_repeat} of {name} repeats the header, and was left out.")
        for column in self.columns:
            if column.position and not reader.header[column.position]:  # pandas and R leave the first unnamed.
                warn(f"Column {column.position + 1} of {name} has no name, so it is called {quoted(column.name)}.")

    def blocks(self, title: str = "Reading") -> Iterable[RowBlock]:
        """One pass over the rows, with a title for its progress bar. Finish one pass before starting another."""
        return self._pass(title, self.rows)

    def empty_block(self) -> RowBlock:
        """A block of no rows, from which a table without any still gets its columns."""
        return RowBlock(np.arange(0), [Cells(np.arange(0), [])] * len(self._reader.header))

    def cells(self, column: TableColumn, block: RowBlock) -> Cells:
        """A column's cells in one block."""
        return block.columns[column.position]

    def keep_blank_rows(self) -> None:
        """Count rows of empty cells as data from now on, for output that must line up with the file."""
        self._keeps_blank_rows = True
        if self._has_blank_rows:
            self._first_pass()

    def check_header(self) -> None:
        """Refuse a header that looks like the first row of data, unless the user named its line."""
        if self._reader.has_margins and self.options.header_line is None and is_header_data(self.columns):
            spell = self.options.spell
            raise DataError(
                f"The header of {self.name} ({listing(self._reader.header, 4)}) looks like a row of data. If the file "
                f"has no header, pass {spell('header_line', 0)}. If those are its names, give their line, as in "
                f"{spell('header_line', 1)}."
            )

    def _check_distinct(self, names: Sequence[str]) -> None:
        for repeated in (name for name, count in Counter(names).items() if name and count > 1):
            places = [position + 1 for position, name in enumerate(names) if name == repeated]
            raise DataError(
                f"Columns {listing(places, 4)} of {self.name} are all named {quoted(repeated)}. Rename them, or "
                f"if the file has no header, pass {self.options.spell('header_line', 0)}."
            )

    def _first_pass(self) -> list[NumberedRow]:
        """Find the columns and their types, count the rows, and return the last few."""
        header = self._reader.header
        names = [unguarded(name) or default_name(position) for position, name in enumerate(header)]
        columns = [TableColumn(name, position, self.options.missing) for position, name in enumerate(names)]
        tail: list[NumberedRow] = []
        for block in self._pass("Checking", None):
            for column, cells in zip(columns, block.columns, strict=True):
                column.add(cells, block.lines)
            tail = (tail + block.last_rows(LONGEST_NOTE + 2))[-LONGEST_NOTE - 2 :]
        for position, labels in self._reader.declared.items():
            column = columns[position]
            column.declared = tuple(str(label) for label in labels if label != "" and not column.is_listed(label))
        self.rows = columns[0].rows
        self.columns = [column for column in columns if header[column.position] or column.filled]
        self._choose_decimal_mark()
        return [(line, [cells[column.position] for column in self.columns]) for line, cells in tail]

    def _cut_foot(self, tail: list[NumberedRow]) -> bool:
        """End the data above any closing note and row of totals, and say whether there was either."""
        end = closing_note(tail, self.columns, self._reader.ragged) if tail else 0
        if note := tail[end:]:
            words = listing((row[0] for _, row in note), 2)
            warn(f"{_lines(note)} of {self.name} is a note ({words}), and was left out.")
        for start in range(2, end):
            are_summaries = all(is_summary(row) for _, row in tail[start:end])
            if are_summaries and sums_up(tail[start][1], self.columns, self._blocks_to(tail[start - 1][0])):
                warn(f"{_lines(tail[start:end])} of {self.name} holds totals or means, and was left out.")
                end = start
                break
        if end < len(tail):
            self._last_line = tail[end - 1][0]
        return end < len(tail)

    def _pass(self, title: str, rows: int | None) -> Iterator[RowBlock]:
        with self._bars.enter_context(progress(None, title, total=rows, unit=" rows")) as bar:
            done = 0
            for block in self._blocks_to(self._last_line):
                if done:  # A file of one block is never long work, however slowly the libraries loaded.
                    bar.update(done)
                yield block
                done = len(block.lines)

    def _blocks_to(self, last_line: float) -> Iterator[RowBlock]:
        """The rows of data down to a line. No block is empty."""
        header = self._reader.header
        # A row of data may equal a header of one name, or of numbers, by chance.
        is_distinctive = len(header) > 1 and not any(map(is_number, header))
        for block in self._parse() if self._cache is None else self._cache:
            keep = block.lines <= last_line
            if self._reader.has_margins:
                blank = block.equal([""] * len(header))
                repeats = block.equal(header) & is_distinctive
                self._has_blank_rows |= bool(blank.any())
                self._first_repeat = self._first_repeat or int(block.lines[repeats][:1].sum())
                keep &= ~repeats & (~blank | self._keeps_blank_rows)
            if keep.any():
                yield block.take(keep)

    def _parse(self) -> Iterator[RowBlock]:
        """The reader's blocks, which are kept for later passes if they fit."""
        cache: list[RowBlock] = []
        size = 0
        for block in self._reader.blocks():
            if size <= self._cache_bytes < math.inf:  # Codes alone take a tenth of the room of the parser's text.
                block = RowBlock(block.lines, [Cells(cells.codes, cells.labels) for cells in block.columns])
                size += sum(300 + cells.codes.nbytes + sum(map(sys.getsizeof, cells.labels)) for cells in block.columns)
            cache = [*cache, block] if size <= self._cache_bytes else []
            yield block
        self._cache = cache or None

    def _choose_decimal_mark(self) -> None:
        """Give each column the only mark that any needs, or else the one that goes with the separator.

        Money that fits either mark has its own say, if the file's would give it three decimals or is only a guess.
        """
        self._shown_mark = _needed_mark(self.columns)
        mark = self._shown_mark or ("," if self._reader.separator == ";" else ".")
        for column in self.columns:
            cell = column.first_ambiguous
            is_doubtful = mark in str(cell.label) if cell else not self._shown_mark
            if column.is_money and not column.strays and is_doubtful and not self.options.decimal:
                column.mark = mark_of_money(list(map(str, column.first_lines)))
            else:
                column.mark = self.options.decimal or mark

    def decimal_ambiguity(self, column: TableColumn) -> str | None:
        """A message if the values of a numeric column rest on a guess at the decimal mark, or else None."""
        if self.options.decimal or not column.numeric:
            return None
        separator, spell, cell = self._reader.separator, self.options.spell, column.first_ambiguous
        if column.mark == separator == "," and "." in column.strays:
            return (
                f"{locate(column, column.strays['.'], self.name)}, which was read as a number with a decimal "
                f"comma. If such cells are labels, pass {spell('decimal', '.')}."
            )
        if cell is None or column.strays or column.is_money:
            return None
        # Quoted commas in another column may part a survey's answers, and are weak evidence.
        if column.mark != separator and (self._shown_mark or column.mark in str(cell.label)):
            return None
        point, comma = (f"{read_number(cell.label, mark):.15g}" for mark in DECIMAL_MARKS)
        read = point if column.mark == "." else comma
        outcome = f"It was read as {read}." if separator == "," else "Nothing else tells which: pass one of them."
        return (
            f"{locate(column, cell, self.name)}, which is {point} with {spell('decimal', '.')} and {comma} with "
            f"{spell('decimal', ',')}. {outcome}"
        )

    def check_decimal_marks(self, columns: Sequence[TableColumn], noted: Mapping[str, str] | None = None) -> None:
        """Refuse a column whose numbers rest on a guess, unless a model has ``noted`` a mark under its name.

        That mark yields only to one that these columns need. Commas between cells go with a decimal point often enough
        to carry on, with a warning.
        """
        has_commas, is_shown = self._reader.separator == ",", bool(_needed_mark(columns))
        for column in columns:
            mark = (noted or {}).get(column.name)
            is_open = not (self.options.decimal or column.strays or (is_shown and not column.is_money))
            if mark and is_open and (column.is_money or not has_commas or mark == "."):
                column.mark = mark
            elif message := self.decimal_ambiguity(column):
                if not has_commas:
                    raise DataError(message)
                warn(message)


def _lines(rows: Sequence[NumberedRow]) -> str:
    return f"Line {rows[0][0]}" + f" to line {rows[-1][0]}" * (len(rows) > 1)


def _needed_mark(columns: Iterable[TableColumn]) -> str | None:
    """The decimal mark that some of the columns need to be numbers, unless others need the other."""
    possible = [list(filter(column.holds_numbers, DECIMAL_MARKS)) for column in columns]
    needed = {marks[0] for marks in possible if len(marks) == 1}
    return needed.pop() if len(needed) == 1 else None


@contextmanager
def open_table(
    path: str | os.PathLike[str] | IO[Any], options: TableOptions, *, cache_bytes: float = 2**26
) -> Iterator[TableFile]:
    """Open and check a file, a stream or a Parquet folder. Past ``cache_bytes``, each pass parses it again."""
    is_path = isinstance(path, str | os.PathLike)
    if not is_path and not hasattr(path, "read"):
        raise DataError(f"A table is read from a path or an open file, not a {type(path).__name__}.")
    source: Any = path
    name, source = (os.fspath(source), Path(source).expanduser()) if is_path else ("the input", source)
    with ExitStack() as stack:
        reader: RowReader
        if is_path and source.is_dir():
            reader = ParquetReader(source, name)
        else:
            file = stack.enter_context(open(source, "rb")) if is_path else source
            if not (is_path and file.seekable()):  # Each pass starts again, which a pipe cannot.
                copy = stack.enter_context(tempfile.TemporaryFile())
                writer: Any = codecs.getwriter("utf-8")(copy) if isinstance(file.read(0), str) else copy
                shutil.copyfileobj(file, writer)
                file = copy
            reader = _choose_reader(stack.enter_context(open_uncompressed(file, name, DataError)), name, options)
        yield TableFile(reader, name, options, stack, cache_bytes)


def _choose_reader(stream: IO[bytes], name: str, options: TableOptions) -> RowReader:
    """The reader for the format that the file's first bytes show, whatever its name says."""
    head = stream.read(4096)
    if head.startswith((b"PAR1\x15", b"PAR1\0")):
        return ParquetReader(stream, name)
    if head.startswith(b"PK\x03\x04"):
        return WorkbookReader(stream, name, options)
    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{name} is an old .xls workbook, or one with a password. Save it as plain xlsx or CSV.")
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").lower().startswith(_DOCUMENT_STARTS):
        raise DataError(f"{name} is JSON, XML, HTML or PDF. Save the table as CSV, xlsx or Parquet.")
    return DelimitedReader(stream, name, options)
