"""A column of a table file: the type that its distinct labels show, and conversion to that type."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from pgm_geometry import limits
from pgm_geometry.io.tables.cells import Cells, Label
from pgm_geometry.labels.coded_text import coded_text
from pgm_geometry.labels.markers import MARKERS_AMONG_TEXT, is_marker, markers_among_text
from pgm_geometry.labels.matching import Matcher, as_number
from pgm_geometry.labels.numerals import DECIMAL_MARKS, SHARES, UNIT, plain_number, read_number, read_numbers

_BOOLEANS = {"false": False, "true": True}


class CellLocation(NamedTuple):
    """A label, and the line on which it first appears in its column."""

    label: Label
    line: int


class TableColumn:
    """One column, as a first pass sees it block by block, in memory that does not grow with the rows.

    Attributes
    ----------
    mark, declared
        The file's decimal mark, and the column's categories if the file declares them. The table sets both.
    rows, filled
        The number of cells, and of those that are not empty.
    first_lines, counts
        The line on which each of the first thousand labels first appears, and its rows. Markers are listed past that.
    strays
        By decimal mark, the first cell that is neither a number nor a blank.
    first_ambiguous
        The first cell, such as 1,234, whose value depends on the decimal mark.
    units
        The signs, such as $ or %, beside its numbers.
    """

    def __init__(self, name: str, position: int, missing: tuple[str, ...] | None) -> None:
        self.name, self.position, self._missing = name, position, missing
        self._missing_numbers = set(read_numbers(missing or (), ".").tolist())
        self.mark = "."
        self.declared: tuple[str, ...] | None = None
        self.rows = self.filled = 0
        self.first_lines: dict[Label, int] = {}
        self.counts: Counter[Label] = Counter()
        self.strays: dict[str, CellLocation] = {}
        self.first_ambiguous: CellLocation | None = None
        self.units: set[str] = set()
        self._has_finite = self._has_blanks = False
        self._has_fractions = dict.fromkeys(DECIMAL_MARKS, False)

    def add(self, cells: Cells, lines: np.ndarray) -> None:
        """Take in one block. ``lines`` holds the line of each row."""
        labels, first_lines, counts = cells.labels, lines[cells.first_rows()], np.bincount(cells.codes)
        self.rows += len(lines)
        self.filled += len(lines) - (int(counts[labels.index("")]) if "" in labels else 0)
        for label, line, count in zip(labels, first_lines, counts, strict=True):
            if len(self.first_lines) > limits.COLUMN_STATES:
                break
            if label != "":
                self.first_lines.setdefault(label, int(line))
                self.counts[label] += int(count)
        for label in MARKERS_AMONG_TEXT.intersection(labels):
            self.first_lines.setdefault(label, int(first_lines[labels.index(label)]))
        # A column that is not numeric nearly always shows it in its first labels, which saves parsing the rest.
        for part in [Cells(cells.codes[:0], labels[:32]), cells] if len(labels) > 32 else [cells]:
            for mark in [mark for mark in DECIMAL_MARKS if mark not in self.strays]:
                self._add_numbers(part, first_lines, mark)
        if len(self.strays) < 2:
            self.units.update(UNIT.findall(cells.text))
        if self.first_ambiguous is None and not self.strays:
            point, comma = cells.numbers("."), cells.numbers(",")
            for at in np.flatnonzero((point < comma) | (point > comma))[:1]:  # Unlike !=, this is false for NaN.
                self.first_ambiguous = CellLocation(labels[at], int(first_lines[at]))

    def _add_numbers(self, cells: Cells, first_lines: np.ndarray, mark: str) -> None:
        """Take in some labels as numbers with one mark, or note the first that is neither a number nor a blank."""
        numbers = self._numbers(cells, mark)
        for at in np.flatnonzero(np.isnan(numbers)).tolist():
            if not self.means_blank(cells.labels[at], mark):
                self.strays[mark] = CellLocation(cells.labels[at], int(first_lines[at]))
                return
            self._has_blanks = True
        self._has_finite |= bool(np.isfinite(numbers).any())
        self._has_fractions[mark] |= bool(((numbers > np.floor(numbers)) | (np.abs(numbers) >= 2**53)).any())

    def _numbers(self, cells: Cells, mark: str) -> np.ndarray:
        numbers = cells.numbers(mark)
        return np.where(np.isin(numbers, list(self._missing_numbers)), np.nan, numbers) if self._missing else numbers

    def is_listed(self, label: Label, mark: str | None = None) -> bool:
        """Whether the ``missing`` option lists a label, or the number that it spells."""
        missing = self._missing or ()
        return bool(missing) and (label in missing or read_number(label, mark or self.mark) in self._missing_numbers)

    def means_blank(self, label: Label, mark: str | None = None) -> bool:
        """Whether a label would be a blank among numbers."""
        return label == "" or (is_marker(label) if self._missing is None else self.is_listed(label, mark))

    def holds_numbers(self, mark: str) -> bool:
        """Whether the column has a finite number with this mark, and only numbers of one unit and blanks."""
        return mark not in self.strays and self._has_finite and len(self.units) < 2

    @property
    def kind(self) -> Literal["integer", "float", "boolean", "text"]:
        """The narrowest type that fits every cell that is not blank."""
        if self.declared is not None:
            return "text"
        if self.holds_numbers(self.mark):
            return "float" if self._has_fractions[self.mark] else "integer"
        are_booleans = (str(label).lower() in _BOOLEANS for label in self.first_lines if not self.means_blank(label))
        return "boolean" if next(are_booleans, False) and all(are_booleans) else "text"

    @property
    def numeric(self) -> bool:
        """Whether the cells are numbers."""
        return self.kind in ("integer", "float")

    @property
    def is_money(self) -> bool:
        """Whether its numbers have the sign of a currency."""
        return bool(self.units - SHARES)

    @property
    def markers(self) -> list[str]:
        """The labels of the column that are blanks without being listed in the ``missing`` option."""
        if self._missing is not None or self.declared is not None:
            return []
        if self.kind == "text":
            return markers_among_text(self.first_lines)
        return sorted(map(str, filter(is_marker, self.first_lines)))

    @property
    def has_collisions(self) -> bool:
        """Whether two labels spell one fraction but may be different codes, such as sections 1.1 and 1.10."""
        fractions = [n for n in read_numbers(list(self.first_lines), self.mark).tolist() if n % 1 > 0]
        return len(set(fractions)) < len(fractions)

    def values(self, cells: Cells) -> Any:
        """One block's cells in the column's type. Integers and booleans are nullable if any in the file is blank."""
        kind = self.kind
        if kind == "text":
            labels = coded_text(cells.codes, self.labels(cells, blanks=True))
            return labels if self.declared is None else labels.set_categories(pd.Index(self.declared, dtype=object))
        if kind == "boolean":
            truths = pd.array([_BOOLEANS.get(str(label).lower()) for label in cells.labels], dtype="boolean")
            has_blanks = self.filled < self.rows or any(map(self.means_blank, self.first_lines))
            return (truths if has_blanks else truths.to_numpy(dtype=bool))[cells.codes]
        numbers = self._numbers(cells, self.mark)
        if kind == "float":
            return numbers[cells.codes]
        integers = np.nan_to_num(numbers).astype(np.int64)[cells.codes]
        return pd.arrays.IntegerArray(integers, np.isnan(numbers)[cells.codes]) if self._has_blanks else integers

    def labels(self, cells: Cells, *, blanks: bool = False, points: bool = False) -> list[str | None]:
        """A block's labels as written, but with ``blanks`` for markers, and ``points`` for decimal commas."""
        markers = {"", *(self.markers if blanks else ())}
        labels = [None if each in markers or (blanks and self.is_listed(each)) else each for each in cells.labels]
        if points and self.mark == ",":
            labels = [(isinstance(label, str) and plain_number(label, ",")) or label for label in labels]
        return [None if label is None else str(label) for label in labels]

    def as_states(self, cells: Cells, states: Sequence[Hashable], *, pooled: bool = False) -> Any:
        """One block's cells, for matching to a variable's states. A marker that is a state is not a blank.

        If rare labels were ``pooled``, a marker such as ``?`` may have been one, so only the model's notes can tell.
        """
        if self.numeric and not any(isinstance(state, str) for state in states):
            return self.values(cells)
        text_states = Matcher(state for state in states if isinstance(state, str))

        def as_state(label: Label) -> Hashable:
            if (label == "" and label not in text_states.exact) or self.is_listed(label):
                return None
            if not isinstance(label, str) or label in text_states.exact:
                return label
            if not math.isnan(number := read_number(label, self.mark)):
                return label if as_number(label) == number else number
            return None if not pooled and self.means_blank(label) and not text_states.candidates(label) else label

        return coded_text(cells.codes, list(map(as_state, cells.labels)))
