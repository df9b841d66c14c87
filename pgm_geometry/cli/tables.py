"""The arguments that name a table file and say how to read it, and its rows as a frame."""

import argparse
import os
import shlex
import sys
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import pandas as pd

from pgm_geometry import limits
from pgm_geometry.errors import DataError
from pgm_geometry.io.column_plan import COUNTS
from pgm_geometry.io.predictions import check_spelling
from pgm_geometry.io.tables.options import OptionSpelling, TableOptions, missing_labels
from pgm_geometry.io.tables.table import TableFile, open_table
from pgm_geometry.labels.columns import as_numbers
from pgm_geometry.labels.matching import Matcher, find_name, match_columns
from pgm_geometry.labels.notes import OTHER
from pgm_geometry.surface.decision_surface import DecisionSurface, arguments_of


class _FlagSpelling(OptionSpelling):
    """Writes options in messages as flags, quoted for a shell."""

    def name(self, option: str) -> str:
        return "--" + option.replace("_", "-")

    def prefix(self, option: str) -> str:
        return self.name(option)

    def with_value(self, option: str, value: object) -> str:
        # After a space, argparse would take a value that starts with a dash for another flag.
        joint = "=" if str(value).startswith("-") else " "
        return f"{self.name(option)}{joint}{shlex.quote(str(value))}"


def add_table_arguments(parser: argparse.ArgumentParser, name: str = "data") -> None:
    """Add DATA under this name, and the flags that stand for the arguments of `read_table`."""
    parser.add_argument(
        name, metavar="DATA", help="a CSV, TSV, xlsx or Parquet file, a Parquet folder, or - for a pipe"
    )
    add = parser.add_argument_group("reading DATA (all but --missing are found from the file)").add_argument
    add(
        "--missing",
        metavar="LABEL",
        nargs="*",
        action="extend",
        help="the labels that mean no value, in every column (default: NA, * and the like, but not NA "
        "among two-letter codes, nor ? among text)",
    )
    add("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    add("--separator", metavar="C", help="the character between cells, or the word tab")
    add("--encoding", metavar="NAME", help="such as cp1251; needed unless Unicode or Windows-1252")
    add("--header-line", metavar="N", type=int, help="the line that names the columns, or 0 for none")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the first with a table)")


def read_table_argument(arguments: argparse.Namespace) -> AbstractContextManager[TableFile]:
    """Open the table that DATA and its flags describe."""
    options = TableOptions(
        missing=missing_labels(arguments.missing),
        decimal=arguments.decimal,
        separator="\t" if arguments.separator in ("tab", "\\t") else arguments.separator,
        encoding=arguments.encoding,
        header_line=arguments.header_line,
        sheet=arguments.sheet,
        spelling=_FlagSpelling(),
    )
    path = getattr(sys.stdin, "buffer", sys.stdin) if arguments.data == "-" else arguments.data
    return open_table(path, options)


def read_rows(arguments: argparse.Namespace, *models: Any, labels: Sequence[str] = ()) -> pd.DataFrame:
    """The table, indexed by line, with the cells of some plain models' variables read as `predict` reads them.

    ``labels`` names other columns to read, as well as any of Netica's counts. The rest are left blank.
    """
    with read_table_argument(arguments) as table:
        if not table.rows:
            raise DataError(f"{table.name} has no rows.")
        names: list[Hashable] = [column.name for column in table.columns]
        labels = [*labels, *[COUNTS] * (Matcher(names).find(COUNTS) is not None)]
        matchers = {names.index(find_name(name, names, "column", f"in {table.name}")): Matcher(()) for name in labels}
        for model in reversed(models):
            for variable, position in match_columns(names, model.state_names).items():
                matchers[position] = Matcher(model.state_names[variable], model.notes[variable])
        used = [(table.columns[position], matcher) for position, matcher in matchers.items()]
        check_spelling(table, used)
        frames = []
        for block in table.blocks("Reading"):
            cells = {
                column.name: column.as_states(table.cells(column, block), own.names, pooled=own.notes.unseen == OTHER)
                if own.names
                else column.values(table.cells(column, block))
                for column, own in used
            }
            frames.append(pd.DataFrame(cells, np.asarray(block.lines)))
    return pd.concat(frames).reindex(columns=names)


def take_weights(rows: pd.DataFrame, name: str | None, *models: Any) -> np.ndarray | None:
    """Take the named column of weights out of some rows, or else any of Netica's counts that is no model's variable."""
    is_variable = any(Matcher(model.state_names).find(COUNTS) is not None for model in models)
    if name is None and (is_variable or Matcher(rows.columns).find(COUNTS) is None):
        return None
    return as_numbers(rows.pop(find_name(name or COUNTS, rows.columns, "column")), "Give each row a number.")


def rows_for(arguments: argparse.Namespace, *surfaces: DecisionSurface, labels: Sequence[str] = ()) -> Any:
    """The rows of ``--data`` for some surfaces, each as often as it is counted, or None without that flag."""
    if arguments.data is None:
        return None
    models = [arguments_of(surface).model for surface in surfaces]
    rows = read_rows(arguments, *models, labels=labels)
    if (counts := take_weights(rows, None, *models)) is None:
        return rows
    if not (np.isfinite(counts).all() and (counts >= 0).all() and (counts % 1 == 0).all()):
        raise DataError(f"{COUNTS} must hold whole numbers, 0 or more, since each row is checked as that many cases.")
    subject, remedy = f"The cases that {COUNTS} counts have", "Divide the counts by a common factor, and round them."
    limits.check_limit(int(counts.sum()) * rows.shape[1], limits.FILE_CELLS, subject, "cells", remedy)
    return rows.iloc[np.arange(len(rows)).repeat(counts.astype(int))]


def check_output(path: str, *inputs: str | None) -> None:
    """Refuse, before any long work, an output that has no folder or would replace an input."""
    path = os.path.expanduser(path)
    if os.path.isdir(path):
        raise DataError(f"{path} is a folder. Give -o the name of a file.")
    folder = os.path.dirname(path) or "."
    if not os.path.isdir(folder):
        raise DataError(f"Cannot write {path}, because there is no folder {folder}.")
    for source in map(os.path.expanduser, filter(None, inputs)):
        if os.path.isfile(path) and os.path.isfile(source) and os.path.samefile(path, source):
            raise DataError(f"Writing {path} would replace the input. Give -o another name.")
