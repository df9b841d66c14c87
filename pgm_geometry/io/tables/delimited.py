"""Reading CSV, TSV and other delimited text.

pandas' C parser reads every block in which each line is one full row. It cannot be given the others, because it pads
a short row in silence and does not say on which line a row starts. A block with a blank or ragged line, or with a cell
that spans lines, therefore goes to the standard library's slower `csv` module.
"""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import IO, Any

import numpy as np
import pandas as pd

from pgm_geometry import limits
from pgm_geometry.accelerator import in_threads, threads_for
from pgm_geometry.errors import DataError, TooLargeError, listing, warn
from pgm_geometry.io.tables.cells import Cells, Label, NumberedRow, RowBlock, RowReader, as_label
from pgm_geometry.io.tables.margins import LONGEST_NOTE, SAMPLE_ROWS, count_filled, find_header, header_position
from pgm_geometry.io.tables.options import TableOptions
from pgm_geometry.io.text import find_encoding, warn_of_guess
from pgm_geometry.labels.numerals import is_number

BLOCK_CHARACTERS = 2**22
_AS_WRITTEN: dict[str, Any] = {"header": None, "na_filter": False, "skip_blank_lines": False, "low_memory": False}
_SEPARATORS = "\t;,|"  # A tie goes to the earlier one, which is the rarer in ordinary text.
_NO_SEPARATOR = "\x1f"  # That of a file of one column: a control character that text does not hold.
_PROSE = re.compile(r'[^,;\t|"]+(, [^,;\t|"]+)+')
_EXCEL_HINT = re.compile(r'"?sep=([^"\n])"?\s*', re.IGNORECASE)
_CONTROL_CHARACTER = re.compile(r"[\x01-\x08\x0e-\x19]")


class DelimitedReader(RowReader):
    """The `RowReader` of a text file."""

    def __init__(self, stream: IO[bytes], name: str, options: TableOptions) -> None:
        self._name, self._options, self._reported_joined_rows = name, options, False
        self._text = io.TextIOWrapper(stream, _text_encoding(stream, name, options))  # type: ignore[type-var]
        self._skipped = max((options.header_line or 0) - 1, 0)
        lines = _first_lines(self._lines_after(self._skipped))
        hint = _EXCEL_HINT.fullmatch(lines[0]) if lines else None
        if hint or (options.header_line is None and _starts_with_prose(lines)):
            self._skipped, lines = self._skipped + 1, lines[1:]
        self._separator = options.separator or (hint[1] if hint else _find_separator(lines, name, options))
        sample = _sample_rows(lines, self._skipped, self._separator)
        self._header_line, header = find_header(sample, name, options)
        super().__init__(header, self._separator)

    def blocks(self) -> Iterator[RowBlock]:
        """The rows below the header, in blocks of about `BLOCK_CHARACTERS`. Threads parse a few blocks ahead."""
        lines_read = max(self._header_line - 1, self._skipped)
        remaining = self._lines_after(lines_read)
        if self._header_line:
            _, lines_read, _ = next(self._records(remaining, lines_read))
        threads = threads_for(BLOCK_CHARACTERS)
        parsed = in_threads(lambda text: (text, self._parse_regular(text)), self._texts(remaining), threads)
        for text, columns in parsed:
            if columns:
                yield RowBlock(lines_read + 1 + np.arange(len(columns[0].codes)), columns)
                lines_read += len(columns[0].codes)
            else:
                lines_read = yield from self._parse_irregular(chain([text], (own for own, _ in parsed)), lines_read)

    def _texts(self, lines: Iterator[str]) -> Iterator[str]:
        """The rest of the file, in runs of whole lines."""
        while text := self._text.read(BLOCK_CHARACTERS):
            text += "" if text.endswith("\n") else next(lines, "").removesuffix("\n") + "\n"
            yield text.replace("\0", "") if "\0" in text else text  # The search is several times as fast.

    def _lines_after(self, skipped: int) -> Iterator[str]:
        """Go to the start, and pass any byte order mark and some lines. The result reads on from there."""
        self._text.seek(0)
        if self._text.read(1) != "\ufeff":
            self._text.seek(0)
        lines = self._lines()
        next(islice(lines, skipped, skipped), None)
        return lines

    def _lines(self) -> Iterator[str]:
        """The lines from the stream's position on, without NUL characters. An endless line is refused."""
        while line := self._text.readline(limits.LINE_CHARACTERS):
            if len(line) == limits.LINE_CHARACTERS:
                raise TooLargeError(
                    f"{self._name} has a line of over {limits.LINE_CHARACTERS:,} characters. Is it a table?"
                )
            yield line.replace("\0", "")

    def _parse_regular(self, text: str) -> list[Cells] | None:
        """Parse whole lines into columns with pandas, or return None unless each line is one row of the full width."""
        separator, width, has_quotes = self._separator, len(self.header), '"' in text
        if separator == " " or not separator.isascii():  # The C parser needs one byte, and does not trim lines.
            return None
        # A first row of words fixes the width, and keeps every column text, so that the code 007 is not read as 7.
        content = (separator.join(['"x"'] * width) + "\n" + text).encode()
        options = {"sep": separator, "skipinitialspace": has_quotes and " " in text, **_AS_WRITTEN}
        try:
            frame = pd.read_csv(io.BytesIO(content), **options)
        except pd.errors.ParserError:
            return None
        if frame.shape[1] != width or (has_quotes and len(frame) != content.count(b"\n")):
            return None
        columns = [Cells.from_text(column.array[1:]) for _, column in frame.items()]
        # pandas refused any row that is too long, and padded a short one, which therefore ends in a blank.
        if "" not in columns[-1].labels:
            return columns
        if width == 1 or (has_quotes and separator.isspace()):  # Then counting separators would not settle it.
            return None
        inside = sum(_count(separator, cells) for cells in columns) if has_quotes else 0
        return columns if content.count(separator.encode()) - inside == len(frame) * (width - 1) else None

    def _parse_irregular(self, texts: Iterator[str], lines_read: int) -> Generator[RowBlock, None, int]:
        """Yield the rows of the first text, and return the number of the last line read.

        If a quoted cell runs past the end of a text, the next text is read too, and gives a block of its own.
        """
        last_line = lines_read

        def lines() -> Iterator[str]:
            nonlocal last_line
            for text in texts:
                last_line += text.count("\n")
                yield from io.StringIO(text)

        rows: list[Any] = []
        block_end = 0
        for start, end, cells in self._records(lines(), lines_read):
            block_end = block_end or last_line
            if len(cells) == len(self.header):
                rows.append((start, cells))
            elif any(map(as_label, cells)):
                rows.append((start, self._fitted(cells, start)))
            if end >= block_end:
                if rows:
                    yield RowBlock.from_rows(rows)
                rows, block_end = [], 0
            if end == last_line:
                break
        return end

    def _fitted(self, cells: list[str], line: int) -> list[str]:
        """A row trimmed or padded to the header's width. It is `ragged` if it loses a value or lacks a named column."""
        width = len(self.header)
        if any(map(str.strip, cells[width:])) or any(self.header[len(cells) :]):
            is_long = len(cells) > width
            remedy = "Put quotes round any cell that holds the separator" if is_long else "Complete or delete the line"
            if self._options.header_line is None:
                remedy += f"; or name the header's own line, as in {self._options.spell('header_line', 2)}"
            self.ragged[line] = (
                f"Line {line} of {self._name} has {len(cells)} cell{'s' * (len(cells) != 1)} "
                f"({listing(cells, 3)}), but the header has {width} ({listing(self.header, 3)}). {remedy}."
            )
            if len(self.ragged) > LONGEST_NOTE:
                raise DataError(self.ragged[min(self.ragged)])
        return cells[:width] + [""] * (width - len(cells))

    def _records(self, lines: Iterator[str], lines_read: int) -> Iterator[tuple[int, int, list[str]]]:
        """Parse lines with the `csv` module, and yield each row's first line, last line and cells."""
        row_lines: list[str] = []

        def recorded_lines() -> Iterator[str]:
            for line in lines:
                row_lines.append(line)
                yield line
            row_lines.append("")  # The parser asks past the end in the middle of a row only if a quote is open.

        try:
            for cells in _csv_reader(recorded_lines(), self._separator):
                start = lines_read + 1
                if len(row_lines) > 1:
                    _check_quotes(row_lines, self._separator)
                    self._check_joined_rows(row_lines, cells, start)
                lines_read += len(row_lines)
                yield start, lines_read, cells if row_lines[0].strip(" \n") else []
                row_lines.clear()
        except csv.Error as error:
            raise DataError(
                f"Line {lines_read + 1} of {self._name} opens a quote that is not properly closed, or has "
                f"a cell of over {csv.field_size_limit():,} characters. Close the quote; inside quotes, "
                'write a quote as "".'
            ) from error

    def _check_joined_rows(self, lines: list[str], cells: list[str], start: int) -> None:
        """Refuse ditto marks, two of which are valid CSV for one cell that holds all the rows between them.

        Other quotes draw a warning, once, if each line that they join looks like a whole row.
        """
        separator, expected = self._separator, len(self.header) - 1
        if not expected or any(line.count(separator) != expected for line in lines if line.strip()):
            return
        joined = f"Lines {start} to {start + len(lines) - 1} of {self._name} each look like a row, but"
        ends = (separator, "\n")
        if any("\n" in cell and cell.strip(" ").startswith(ends) and cell.strip(" ").endswith(ends) for cell in cells):
            raise DataError(f'{joined} ditto marks (") join them into one. Write out the label that each stands for.')
        if not self._reported_joined_rows and (expected > 1 or separator == "\t"):
            self._reported_joined_rows = True
            warn(f'{joined} quotes join them into one. If a quote is part of a label, write it as "" inside quotes.')


def _text_encoding(stream: IO[bytes], name: str, options: TableOptions) -> str:
    """The encoding that was given or is detected. A binary file is refused, and Windows-1252 draws a warning."""
    stream.seek(0)
    option, head = options.spelling.prefix("encoding"), stream.read(4096)
    # Nearly any bytes can be decoded in a code page, so an image or a database has to be told by its contents.
    start = head.decode(json.detect_encoding(head), "ignore")
    if options.encoding is None and len(_CONTROL_CHARACTER.findall(start)) > len(start) / 50:
        raise DataError(f"{name} is not text, Parquet or xlsx. Save the table as one of those.")
    codec, guessed_word = find_encoding(stream, name, options.encoding, option, DataError)
    if guessed_word:
        warn_of_guess(name, guessed_word, option)
    return codec


def _count(character: str, cells: Cells) -> int:
    """How often a character occurs in a column's labels, over all its rows."""
    return int(np.bincount(cells.codes) @ [str(label).count(character) for label in cells.labels])


def _check_quotes(lines: list[str], separator: str) -> None:
    """Raise `csv.Error` if a row spans lines only because a stray quote swallowed them."""
    padding = re.compile(f'" +(?={re.escape(separator)}|$)')
    list(_csv_reader((padding.sub('"', line) for line in lines), separator, strict=True))


def _csv_reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    """The standard library's reader, set to ignore spaces before a cell. A run of spaces is one separator."""
    if separator == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _first_lines(lines: Iterator[str]) -> list[str]:
    """Enough lines for `SAMPLE_ROWS` rows, or fewer if they are very long."""
    sample: list[str] = []
    size = rows = 0
    for line in lines:
        sample.append(line)
        size += len(line) + 16  # The overhead keeps endless blank lines from filling memory.
        rows += bool(line.strip())
        if rows >= SAMPLE_ROWS or size > limits.LINE_CHARACTERS or (size > 2**20 and rows > 20):
            break
    return sample


def _sample_rows(lines: list[str], skipped: int, separator: str) -> list[NumberedRow]:
    """Parse the sample into the rows that are not blank. A syntax error is left for the full pass to report."""
    rows, start = [], skipped + 1
    reader = _csv_reader(lines, separator)
    with suppress(csv.Error):
        for record in reader:
            cells = [as_label(cell) for cell in record]
            if count_filled(cells):
                rows.append((start, cells))
            start = skipped + reader.line_num + 1  # type: ignore[attr-defined]
    return rows


def _find_separator(sample: list[str], name: str, options: TableOptions) -> str:
    """The separator that gives the earliest header, and then the most rows as wide as that header."""
    ranks = {}
    for separator in filter("".join(sample).count, _SEPARATORS):
        rows = _sample_rows(sample, 0, separator)
        if not rows and not any(line.strip(separator + ' "\n') for line in sample):
            return separator  # The file holds nothing else, and will be refused as empty.
        position = header_position(rows) if rows and options.header_line is None else 0
        widths = [len(cells) for _, cells in rows[position:]]
        if not widths or widths[0] < 2 or widths.count(1) > len(widths) / 2:
            continue
        if _splits_numbers(rows, position, separator) or _only_pads(rows[position][1], separator):
            continue
        evenness = widths.count(widths[0]) / len(widths)
        # A title with a comma in it has a gap below it, or a header without commas.
        line = rows[position][0]
        like_a_title = 1 in widths[:12] or (len(widths) > 1 and rows[position + 1][0] > line + 1)
        ranks[separator] = (like_a_title, evenness <= 0.5, line, -evenness)
    if ranks:
        return min(ranks, key=ranks.__getitem__)
    word_counts = Counter(len(line.split()) for line in sample if line.strip())
    if len(word_counts) == 1 and min(word_counts) > 1 and word_counts.total() > 2:
        warn(f"{name} was read as one column. If spaces separate its cells, pass {options.spell('separator', ' ')}.")
    return _NO_SEPARATOR


def _starts_with_prose(sample: list[str]) -> bool:
    """Whether the first line is a title with commas in it, above a comma-separated table.

    Such a title has a space after each comma. A blank line follows, and then a header without such spaces.
    """
    if len(sample) < 4 or not _PROSE.fullmatch(sample[0]) or sample[1].strip(", \n"):
        return False
    below = next((line for line in sample[2:] if line.strip(", \n")), "")
    names = [name.strip('"\n') for name in below.split(",")]
    return len(names) > 1 and ", " not in below and not any(map(is_number, names))


def _splits_numbers(rows: list[NumberedRow], position: int, separator: str) -> bool:
    """Whether the supposed separator is the decimal comma in a file of one column."""
    below_a_name = position > 0 and len(rows[position - 1][1]) == 1
    return below_a_name and is_number(separator.join(map(str, rows[position][1])))


def _only_pads(header: list[Label], separator: str) -> bool:
    """Whether the supposed separator is a tab that only lines up cells, which another character separates."""
    names = [str(cell) for cell in header if cell != ""]
    return separator == "\t" and any(
        all(left.endswith(other) or right.startswith(other) for left, right in pairwise(names))
        and other in "".join(names)
        for other in ",;|"
    )
