"""Blocks of a table's rows, held as labels, before the type of any column is known."""

import datetime
import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pgm_geometry.caching import cached_property
from pgm_geometry.labels.columns import code_type
from pgm_geometry.labels.numerals import read_numbers

#: What a cell holds: text, which is empty for a blank, or a fractional number that the file stored as a number.
Label: TypeAlias = str | float
#: A line number, and the cells of the row that starts on that line.
NumberedRow: TypeAlias = tuple[int, list[Label]]

BLOCK_CELLS = 2**20  # The size of a block of a workbook or a Parquet file.
_INVISIBLE = "\ufeff\u200b\x1a"


def as_label(value: object) -> Label:
    """Normalise a cell, so that a table gives the same labels in every format.

    Text loses its outer spaces, has plain spaces for no-break ones, and takes Unicode's composed form. Whole numbers,
    booleans and dates become the text that a CSV file would hold. None and NaN become a blank.
    """
    if isinstance(value, str):
        if value.isascii() and value.isprintable():
            return value.strip()
        text = value.replace("\0", "").replace("\xa0", " ").strip().strip(_INVISIBLE).strip()
        return unicodedata.normalize("NFC", text)
    if isinstance(value, Decimal):
        return str(int(value)) if value == value.to_integral_value() else float(value)
    if isinstance(value, float | np.floating):
        number = float(value if isinstance(value, float) else str(value))
        if math.isnan(number):
            return ""
        return str(int(number)) if number.is_integer() and abs(number) < 1e15 else number
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bytes):
        return as_label(value.decode("utf-8", "backslashreplace"))
    return "" if value is None else str(value)


class Cells:
    """One column of a block: its distinct ``labels`` in order of first appearance, and each row's code into them.

    ``parsed`` is each row's label in pandas' own array of text, if the parser has made that already.
    """

    def __init__(self, codes: np.ndarray, labels: list[Label], parsed: Any = None) -> None:
        self.codes, self.labels, self.parsed = codes.astype(code_type(len(labels)), copy=False), labels, parsed
        self._numbers: dict[str, np.ndarray] = {}

    @classmethod
    def from_codes(cls, codes: np.ndarray, values: Iterable[object]) -> "Cells":
        """Encode cells given as codes into raw values, which may repeat or go unused. A code of -1 is a blank."""
        merged, labels = pd.factorize(np.array([*map(as_label, values), ""], dtype=object))
        codes, used = pd.factorize(merged[codes], size_hint=len(labels))
        return cls(codes, labels[used].tolist())

    @classmethod
    def from_text(cls, parsed: Any) -> "Cells":
        """Encode a pandas array of raw text, which is most often labels as it stands."""
        codes, distinct = parsed.factorize()
        cells = cls(codes, distinct.tolist(), parsed)
        text = cells.text
        are_labels = text.isascii() and text.isprintable() and "| " not in text and " |" not in text
        return cells if are_labels else cls.from_codes(codes, cells.labels)

    @cached_property
    def text(self) -> str:
        """The labels that are text, between bars, so that one search covers them all."""
        return "|".join(["", *(label for label in self.labels if isinstance(label, str)), ""])

    def numbers(self, mark: str) -> np.ndarray:
        """The number that each label spells with a decimal mark, or NaN. The result is cached: do not write to it."""
        mark = mark if "." in self.text or "," in self.text else "."  # Without either, one reading serves both.
        if mark not in self._numbers:
            self._numbers[mark] = read_numbers(self.labels, mark)
        return self._numbers[mark]

    def first_rows(self) -> np.ndarray:
        """The row in which each label first appears."""
        last = int(np.argmax(self.codes == len(self.labels) - 1))
        return np.searchsorted(np.maximum.accumulate(self.codes[: last + 1]), np.arange(len(self.labels)))


class RowBlock(NamedTuple):
    """Consecutive rows of a table, stored by column, with the line of the file on which each row starts."""

    lines: np.ndarray
    columns: list[Cells]

    @classmethod
    def from_rows(cls, rows: Sequence[NumberedRow]) -> "RowBlock":
        """Encode one or more rows of equal length."""
        lines, cells = zip(*rows, strict=True)
        return cls(np.array(lines), [Cells.from_codes(*pd.factorize(each)) for each in np.array(cells, dtype=object).T])

    def take(self, keep: np.ndarray) -> "RowBlock":
        """Select the rows for which ``keep`` is true."""
        if keep.all():
            return self
        return RowBlock(self.lines[keep], [Cells.from_codes(cells.codes[keep], cells.labels) for cells in self.columns])

    def equal(self, row: Iterable[Label]) -> np.ndarray:
        """A mask of the rows that equal the given one in every cell."""
        same = np.ones(len(self.lines), dtype=bool)
        for cells, label in zip(self.columns, row, strict=True):
            if label not in cells.labels:
                return np.zeros_like(same)
            same &= cells.codes == cells.labels.index(label)
        return same

    def last_rows(self, count: int) -> list[NumberedRow]:
        """So many rows from the end, or all that there are."""
        labels = ([cells.labels[code] for code in cells.codes[-count:].tolist()] for cells in self.columns)
        return list(zip(self.lines[-count:].tolist(), map(list, zip(*labels, strict=True)), strict=True))


class RowReader(ABC):
    """What the reader of each format gives: a header, and the blocks of rows below it.

    Attributes
    ----------
    header, separator
        The column names, of which any may be empty, and the character between cells if the format has one.
    has_margins
        Whether people edit such files, so that a row may not be data.
    declared, ragged
        After one pass: by position, the labels of each column that declares its categories; and by line, the error
        for each row that had to be padded or trimmed.
    """

    def __init__(self, header: list[str], separator: str | None = None, *, has_margins: bool = True) -> None:
        self.header, self.separator, self.has_margins = header, separator, has_margins
        self.declared: dict[int, dict[Label, None]] = {}
        self.ragged: dict[int, str] = {}

    @abstractmethod
    def blocks(self) -> Iterator[RowBlock]:
        """All the rows, from the start. A row of empty cells is one, but an empty line of text is not."""
