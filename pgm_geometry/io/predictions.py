"""A surface's predictions for every row of a table file, block by block."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgm_geometry.errors import DataError, ImpossibleEvidenceWarning, listing, quoted, warn
from pgm_geometry.io.tables.cells import Cells, RowBlock
from pgm_geometry.io.tables.columns import TableColumn
from pgm_geometry.io.tables.table import TableFile
from pgm_geometry.labels.coded_text import coded_text
from pgm_geometry.labels.columns import BLANK, unknown_code
from pgm_geometry.labels.matching import Matcher, unused_names
from pgm_geometry.labels.notes import OTHER
from pgm_geometry.labels.numerals import read_numbers
from pgm_geometry.surface.decision_surface import DecisionSurface, rule_of

# Spellings of an integer that suggest a telephone number or a code: +4912, 12 345 or 12E4.
_LIKE_A_CODE = re.compile(r"^\+| |^\d+[eE]\d")


class Predictions:
    """A table of the file's columns, then each row's decision, then each option's probability or expected utility.

    Every row gets a result, even one of empty cells, so that the output lines up with the file.
    A label that is not a state is an error if ``unknown`` is ``"raise"``, a blank if it is ``"missing"``, and else as
    the notes say. The labels that the first pass kept are checked at once, so that a wrong one is refused before any
    row is written.
    """

    def __init__(self, surface: DecisionSurface, table: TableFile, *, unknown: str | None) -> None:
        rule = rule_of(surface)
        table.keep_blank_rows()
        self._rule = rule
        self._table = table
        self._unknown = unknown
        self._encoder = rule.encoder
        symbol = "EU" if rule.has_utilities else "P"
        file_names = [column.name for column in table.columns]
        positions = self._encoder.find_columns(file_names, table.name)
        self._inputs = {name: table.columns[positions[name]] for name in self._encoder.state_names if name in positions}
        check_spelling(table, [(column, self._encoder.matchers[v]) for v, column in self._inputs.items()])
        score_names = [f"{symbol}({option})" for option in surface.options]
        self._result_names = unused_names(["decision", *score_names], file_names)
        self._numeric = {column.name for column in table.columns if _is_surely_numeric(column, table)}
        self._unknown_cells: Counter[str] = Counter()
        self._impossible_rows = 0
        self._first_impossible_line = 0
        for variable, column in self._inputs.items():
            self._check_first_labels(variable, column)

    def frames(self, *, typed: bool) -> Iterator[pd.DataFrame]:
        """Yield the rows in order, in at least one frame, and then warn of unknown cells and impossible rows.

        The file's own cells are copied as text, unless ``typed`` asks for numbers and booleans.
        """
        self._unknown_cells.clear()
        for block in self._table.blocks("Predicting") if self._table.rows else [self._table.empty_block()]:
            copied = {column.name: self._copy(column, block, typed) for column in self._table.columns}
            results = dict(zip(self._result_names, self._predict(block), strict=True))
            yield pd.DataFrame(copied | results)
        self._report()

    def _copy(self, column: TableColumn, block: RowBlock, typed: bool) -> Any:
        numeric, cells = column.name in self._numeric, self._table.cells(column, block)
        if typed and (numeric or column.kind == "boolean"):
            return column.values(cells)
        return coded_text(cells.codes, column.labels(cells, points=numeric))

    def _check_first_labels(self, variable: Hashable, column: TableColumn) -> None:
        """Check the labels that the first pass saw, and warn if the ``missing`` option blanks one of the states."""
        first_lines = dict(column.first_lines)
        if column.mark in column.strays:  # It may come after the first thousand labels.
            first_lines.setdefault(*column.strays[column.mark])
        one_of_each = Cells(np.arange(len(first_lines)), list(first_lines))
        self._read_input(variable, column, one_of_each, list(first_lines.values()))
        options = self._table.options
        text_states = {state for state in self._encoder.state_names[variable] if isinstance(state, str)}
        blanked = [label for label in options.missing or () if label in text_states]
        if blanked:
            warn(
                f"{listing(blanked)} is a state of {quoted(variable)}, but {options.spelling.name('missing')} "
                "makes it a blank."
            )

    def _read_input(self, variable: Hashable, column: TableColumn, cells: Cells, lines: Any) -> np.ndarray:
        """The codes of a variable's cells. Those that hold none of its states are refused or counted."""
        matcher = self._encoder.matchers[variable]
        pooled = matcher.notes.unseen == OTHER
        values = pd.Series(column.as_states(cells, matcher.names, pooled=pooled), name=column.name)
        codes = self._encoder.column(variable, values, unknown="missing")
        unknown = codes == BLANK
        unknown[unknown] = [not matcher.is_blank(cell) for cell in values[unknown]]
        code = unknown_code(matcher, self._unknown)
        if unknown.any() and code is None:
            row = unknown.argmax()
            label = cells.labels[cells.codes[row]]
            raise DataError(
                f"Line {lines[row]} of {self._table.name} holds {quoted(label)} in column "
                f"{quoted(column.name)}, which is not one of its states. {matcher.complaint(label)} "
                f"Correct it, or pass {self._table.options.spell('unknown', 'missing')} to treat such cells as blank."
            )
        self._unknown_cells[column.name] += int(unknown.sum()) if code == BLANK else 0
        return codes if code is None else np.where(unknown, code, codes)

    def _predict(self, block: RowBlock) -> list[Any]:
        """The result columns for a block: the decisions, and then each option's score."""
        rule, rows = self._rule, len(block.lines)
        columns = {
            variable: self._read_input(variable, column, self._table.cells(column, block), block.lines)
            for variable, column in self._inputs.items()
        }
        contradicts = rule.contradicts_evidence(columns)
        scores = rule.scores(columns, rows)
        decisions = np.where(contradicts, BLANK, rule.choose(scores))
        impossible = decisions == BLANK
        if impossible.any() and not self._impossible_rows:
            self._first_impossible_line = int(block.lines[impossible.argmax()])
        self._impossible_rows += int(impossible.sum())
        measures = rule.utilities(columns, rows) if rule.has_utilities else rule.worths(scores)
        chosen = _writable_options(rule.options).take(decisions, allow_fill=True)
        return [chosen, *np.where(impossible, np.nan, measures)]

    def _report(self) -> None:
        unknown = {name: count for name, count in self._unknown_cells.items() if count}
        if unknown:
            counts = listing(unknown, 6, lambda name: f"{unknown[name]:,} in {quoted(name)}")
            warn(f"Cells that hold no state of their variable were treated as blank: {counts}.")
        if self._impossible_rows:
            verb = "is" if self._impossible_rows == 1 else "are"
            warn(
                f"{self._impossible_rows:,} of {self._table.rows:,} rows {verb} impossible under the "
                f"model (probability 0), and got no result. The first is on line {self._first_impossible_line}.",
                ImpossibleEvidenceWarning,
            )


def check_spelling(table: TableFile, columns: Sequence[tuple[TableColumn, Matcher]]) -> None:
    """Settle the decimal mark of some columns by their variables' notes, and check their units against those."""
    if not columns:  # Otherwise the model's names show that the header is one.
        table.check_header()
    marks = {column.name: matcher.notes.decimal for column, matcher in columns}
    table.check_decimal_marks([column for column, _ in columns], marks)
    for column, matcher in columns:
        _check_unit(table, column, matcher)


def _check_unit(table: TableFile, column: TableColumn, matcher: Matcher) -> None:
    """Refuse numbers in another unit than the model's, and warn of fractions where it has percentages."""
    notes, place = matcher.notes, f"Column {quoted(column.name)} of {table.name}"
    units = column.units | {notes.unit} - {""}
    if len(units) > 1 and matcher.is_numeric:
        learnt = f", but the model was learnt from {quoted(notes.unit)}" * bool(notes.unit)
        raise DataError(f"{place} is in {listing(sorted(column.units))}{learnt}. Convert it to one unit.")
    numbers = read_numbers(list(column.first_lines), column.mark)
    are_fractions = column.kind == "float" and not column.units and not (np.abs(numbers) > 1).any()
    if notes.unit == "%" and are_fractions and max(notes.span, default=0) > 1:
        warn(f"{place} holds no number above 1, but the model was learnt from percentages. Write 0.14 as 14%.")


def _is_surely_numeric(column: TableColumn, table: TableFile) -> bool:
    """Whether a column can be copied as numbers without loss. Codes and ambiguous numbers must stay as written."""
    labels = map(str, column.first_lines)
    has_codes = column.kind == "integer" and any(map(_LIKE_A_CODE.search, labels))
    return column.numeric and not (
        has_codes or column.units or column.has_collisions or table.decimal_ambiguity(column)
    )


def _writable_options(options: Sequence[Hashable]) -> Any:
    """Options as an array that any file format can hold: all numbers, all booleans, or else text."""
    if {type(option) for option in options} in ({int}, {float}, {bool}):
        return pd.array(list(options))
    return pd.array([str(option) for option in options], dtype="string")
