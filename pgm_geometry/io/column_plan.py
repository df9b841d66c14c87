"""A table file as frames for a learner, with the columns that the user named."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgm_geometry.errors import DataError, listing, quoted
from pgm_geometry.io.tables.cells import Cells
from pgm_geometry.io.tables.columns import TableColumn
from pgm_geometry.io.tables.diagnostics import describe_stray, is_nearly_numeric, report_labels
from pgm_geometry.io.tables.table import TableFile
from pgm_geometry.labels.matching import Matcher
from pgm_geometry.labels.numerals import is_number
from pgm_geometry.learn.counting.columns import ID_NAME

COUNTS = "NumCases"
"""The column of Netica's case files that says how many cases each row stands for."""


class ColumnPlan:
    """The columns of a table that go to a learner, whose own rules then decide what each becomes.

    Options name columns loosely, as labels do, and an item of ``drop`` or ``labels`` may be a comma-separated list.

    Attributes
    ----------
    class_node, sample_weight, bins, labels
        The options, with exact names. A column named NumCases, as in Netica's case files, is the weight by default.
    categorical
        The columns whose every label is a state: those of ``labels``, and those that the file declares so.
    columns, left_out
        The columns that go to the learner, and why each of the others that was not dropped does not.
    """

    def __init__(
        self,
        table: TableFile,
        *,
        class_node: str | None = None,
        sample_weight: str | None = None,
        drop: Sequence[str] = (),
        labels: Sequence[str] = (),
        bins: Iterable[tuple[str, Any]] = (),
    ) -> None:
        if not table.rows:
            raise DataError(f"{table.name} has a header but no rows to learn from.")
        table.check_header()
        self._table, self._names = table, Matcher(column.name for column in table.columns)
        self.class_node = None if class_node is None else self._find(class_node, "class_node")
        self.bins = {self._find(name, "bins"): choice for name, choice in bins}
        self.labels, dropped = self._find_all(labels, "labels"), self._find_all(drop, "drop")
        named = {self.class_node, *self.bins, *self.labels}
        if sample_weight is None and self._names.find(COUNTS) is not None:
            sample_weight = None if self._find(COUNTS, "") in named | dropped else COUNTS
        self.sample_weight = None if sample_weight is None else self._find(sample_weight, "sample_weight")
        weighted = {self.sample_weight} - {None}
        if conflicts := dropped & named | self.labels & self.bins.keys() | weighted & (named | dropped):
            raise DataError(f"The flags ask for different things of {listing(sorted(map(str, conflicts)))}. Keep one.")
        self.left_out: dict[str, str] = {}
        for column in table.columns:
            if column.name not in dropped | self.labels:
                self._check_numbers(column, is_named=column.name in named | weighted)
        self.columns = [column for column in table.columns if column.name not in {*dropped, *self.left_out}]
        self.categorical = self.labels | {column.name for column in self.columns if column.declared is not None}
        if not self.columns:
            raise DataError(f"No column of {table.name} is left to learn from. Drop fewer, or check the separator.")
        table.check_decimal_marks(self.columns)
        report_labels(self.columns, self.labels, table.name, table.options)

    def frames(self, title: str) -> Iterator[pd.DataFrame]:
        """One pass over the columns, as a frame for each block, indexed by line. ``title`` names the pass."""
        for block in self._table.blocks(title):
            values = {column.name: self._values(column, self._table.cells(column, block)) for column in self.columns}
            yield pd.DataFrame(values, index=block.lines)

    def notes(self) -> dict[Any, dict[str, Any]]:
        """The notes on how the file spelt each column's blanks and numbers, for `Notes.amended`."""
        return {
            column.name: {
                "missing": tuple(self._table.options.missing or column.markers),
                "unit": "".join(column.units) if column.numeric else "",
                "decimal": column.mark if column.numeric and _needs_its_mark(column) else "",
            }
            for column in self.columns
        }

    def _values(self, column: TableColumn, cells: Cells) -> Any:
        if column.name not in self.labels or column.declared is not None:
            return column.values(cells)
        if column.has_collisions and column.numeric:
            values = np.array(column.labels(cells, blanks=True, points=True), dtype=object)[cells.codes]
        else:
            values = np.asarray(column.values(cells).astype(object))
        # A learner would take the order of first appearance for one that the user chose.
        return pd.Categorical(values, pd.Index(sorted(pd.unique(values[pd.notna(values)])), dtype=object))

    def _find(self, label: str, option: str) -> str:
        """The exact name of the column that an option names."""
        position = self._names.find(label)
        if position is None:
            raise DataError(
                f"{self._table.options.spelling.name(option)} names {quoted(label)}, which is not a column of "
                f"{self._table.name}. {self._names.complaint(label)}"
            )
        return self._table.columns[position].name

    def _find_all(self, lists: Sequence[str], option: str) -> set[str]:
        """The exact names of the columns in some comma-separated lists. A column's own name may hold a comma too."""
        parts = [[text] if self._names.candidates(text) else text.split(",") for text in lists]
        return {self._find(label, option) for labels in parts for label in labels}

    def _check_numbers(self, column: TableColumn, *, is_named: bool) -> None:
        """Refuse numbers that a few cells turn into labels, and a class of fractions. Leave out numbers with words."""
        table, spell, name = self._table, self._table.options.spell, column.name
        stray, is_nearly = column.strays.get(column.mark), is_nearly_numeric(column) and not ID_NAME.search(name)
        has_words = is_nearly and sum(map(is_number, column.first_lines)) < len(column.first_lines) / 2
        if stray and (name in (*self.bins, self.sample_weight) or (is_nearly and not has_words)):
            remedy = f"Or pass {spell('drop', name)} or {spell('labels', name)}."
            raise DataError(f"{describe_stray(column, table.name, table.options)} {remedy}")
        if stray and has_words and not is_named:
            self.left_out[name] = f"not plain numbers: {quoted(stray.label)} on line {stray.line}"
        if name == self.class_node and column.kind == "float" and name not in self.bins:
            raise DataError(
                f"The class {quoted(name)} holds fractional numbers. Cut it into ranges, as in "
                f"{spell('bins', f'{name}=3')}, or pass {spell('labels', name)} to make each a state."
            )


def _needs_its_mark(column: TableColumn) -> bool:
    """Whether a column's numbers would be others, or none, without a note of its decimal mark."""
    return column.is_money or column.first_ambiguous is not None or (column.mark == "," and bool(column.strays))
