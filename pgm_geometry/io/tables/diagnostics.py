"""Messages on a table that could be read in two ways. Throughout, ``name`` is what they call the file."""

import re
from collections.abc import Container, Sequence

from pgm_geometry.errors import listing, quoted, warn
from pgm_geometry.io.tables.columns import CellLocation, TableColumn
from pgm_geometry.io.tables.options import TableOptions
from pgm_geometry.labels.markers import is_marker
from pgm_geometry.labels.numerals import is_number

# A number with a unit or an accountant's brackets.
_QUANTITY = re.compile(r"[^\w<>]{0,3}\d+([.,' ]\d{3})*([.,]\d+)?(\W{1,2}|\W?[^\W\d]{1,4}[\W\d]?)?")
# Digits that are an identifier: they start with a zero, or are more than a float keeps.
_CODE = re.compile(r"0\d+|\d{16,}")


def locate(column: TableColumn, cell: CellLocation, name: str) -> str:
    """The start of a sentence on one cell."""
    return f"Line {cell.line} of {name} holds {quoted(cell.label)} in column {quoted(column.name)}"


def is_nearly_numeric(column: TableColumn) -> bool:
    """Whether a text column has over 20 labels, nine in ten of which are numbers, with or without units."""
    labels, cell = column.first_lines, column.strays.get(column.mark)
    if cell is None or column.kind != "text" or len(labels) <= 20 or _CODE.fullmatch(str(cell.label)):
        return False
    return sum(is_number(label) or bool(_QUANTITY.fullmatch(str(label))) for label in labels) >= 0.9 * len(labels)


def describe_stray(column: TableColumn, name: str, options: TableOptions) -> str:
    """A message on the cell that keeps a column from being numbers, and how to correct it."""
    cell = column.strays[column.mark]
    if is_number(cell.label):
        remedy = "Use one decimal mark throughout the file"
    elif any(character.isdigit() for character in str(cell.label)):
        remedy = "Write plain numbers, without units, words or leading zeros"
    else:
        remedy = f"Correct it, or if it means no value, pass {options.spell('missing', cell.label)}"
    return f"{locate(column, cell, name)}, so the column reads as labels and not as numbers. {remedy}."


def report_labels(columns: Sequence[TableColumn], wanted: Container[str], name: str, options: TableOptions) -> None:
    """Warn of labels that are probably not meant as states. The user has said that the ``wanted`` columns hold any."""
    kept: dict[str, CellLocation] = {}
    for column in (column for column in columns if column.kind == "text" and column.name not in wanted):
        if is_nearly_numeric(column) or _has_stray_word(column):
            warn(describe_stray(column, name, options))
        elif len(column.units) > 1 and column.mark not in column.strays:
            warn(
                f"Column {quoted(column.name)} of {name} mixes {listing(sorted(column.units))}, so it reads as labels."
            )
        else:
            _report_near_duplicates(column, name)
        for label in sorted(map(str, filter(is_marker, column.first_lines.keys() - set(column.markers)))):
            kept.setdefault(column.name, CellLocation(label, column.first_lines[label]))
    if kept and options.missing is None:
        first = min(kept.values(), key=lambda cell: cell.line)
        warn(
            f"{listing(dict.fromkeys(cell.label for cell in kept.values()))} in {name} (first on line {first.line}) "
            f"was kept as a label of {listing(kept, 3)}. If it means no value, pass "
            f"{options.spell('missing', first.label)}."
        )


def _has_stray_word(column: TableColumn) -> bool:
    """Whether a column has a few words among fractions, or one among many numbers, as a typo gives."""
    cell, counts = column.strays.get(column.mark), column.counts
    if cell is None or _CODE.fullmatch(str(cell.label)) or counts.total() < column.filled:
        return False
    words = sum(count for label, count in counts.items() if not (is_number(label) or column.means_blank(label)))
    has_fractions = any(is_number(label) and re.search(r"[.,]\d", str(label)) for label in counts)
    return (words == 1 and column.filled >= 20) or (has_fractions and words < column.filled / 3)


def _report_near_duplicates(column: TableColumn, name: str) -> None:
    """Warn of the first labels that differ only in spacing or a full stop. The learners see to letter case."""
    firsts: dict[str, str] = {}
    for label in map(str, filter(lambda label: isinstance(label, str), column.first_lines)):
        first = firsts.setdefault(" ".join(label.casefold().removesuffix(".").split()), label)
        if first.casefold() != label.casefold():
            places = " and ".join(f"{quoted(each)} (line {column.first_lines[each]})" for each in (first, label))
            warn(
                f"Column {quoted(column.name)} of {name} holds {places}, which differ only in spacing or a full stop, "
                "and were kept as different labels. If they mean the same, spell them alike."
            )
            return
