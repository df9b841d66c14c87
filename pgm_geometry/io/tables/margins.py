"""The rows of a table that are not data: titles, the header, units, closing notes and totals."""

import math
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence

import numpy as np

from pgm_geometry import limits
from pgm_geometry.errors import DataError, listing, warn
from pgm_geometry.io.tables.cells import Label, NumberedRow, RowBlock
from pgm_geometry.io.tables.columns import TableColumn
from pgm_geometry.io.tables.options import TableOptions
from pgm_geometry.labels.markers import is_marker
from pgm_geometry.labels.numerals import DECIMAL_MARKS, is_number, read_number

# The header is sought among this many rows, and at most this many rows below the first full one.
SAMPLE_ROWS = 200
_LONGEST_TITLE = 10
_NO_UNIT = re.compile(r"[-–—]*|[\[(].*[\])]|[ymdhs]{2,4}([-/.: ][ymdhs]{2,4})+", re.IGNORECASE)
_A_VALUE = re.compile(r"[<>~≤≥]? ?\d(?!.*/ ?[^\W\d])")  # Such as <5 or 3 kg, but not 10^9/L.
_YEAR = re.compile(r"(19|20)\d\d")
_RARELY = 0.05  # The chance that a true name looks like its column's cells, or that a column of numbers holds a word.
LONGEST_NOTE = 10  # In rows.
_CAPTION = re.compile(r"\*+ ?\w|[©†]|\(\d+ rows?\b|#\D|[^\W\d]+( \w+)?:( |$)")
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|итого|合计|合計):?", re.IGNORECASE)
_STATISTIC = re.compile(r"(average|avg|mean|median|min(imum)?|max(imum)?|count|s(t?d)(\.? ?dev)?):?", re.IGNORECASE)
# A spreadsheet adds up exact values but saves rounded ones, so its total may miss their sum by far more than round-off.
_TOTAL_TOLERANCE = 1e-3


def count_filled(cells: Sequence[Label]) -> int:
    """How many of a row's cells are not blank."""
    return len(cells) - cells.count("")


def header_position(rows: Sequence[NumberedRow]) -> int:
    """The position of the header among a file's first rows, none of which is blank.

    It is the first row that fills the table's width, unless a row just below holds names and all between are titles.
    """
    first = _first_full_row(rows)
    # Commas can make a title as wide as the table. Only the cells further down tell it from a header.
    for lower in range(first + 1, min(first + _LONGEST_TITLE, len(rows) - 2)):
        width = count_filled(rows[lower][1])
        double_spaced = _above_a_gap(rows, lower + 1)
        titles = (
            count_filled(cells) < width or _is_remark(cells) or (_above_a_gap(rows, position) and not double_spaced)
            for position, (_, cells) in enumerate(rows[first:lower], first)
        )
        if all(titles) and _holds_names(rows, lower):
            return lower
    return first


def _first_full_row(rows: Sequence[NumberedRow]) -> int:
    """The position of the first row that fills the usual width, or over half of it if it is not set apart."""
    usual = _usual_width(rows)
    for position, (_, cells) in enumerate(rows[:-1]):
        named = count_filled(cells)
        # pandas and R leave the name of the rows' own column empty.
        over_an_index = cells[0] == "" and rows[position + 1][1][0] != "" and named == len(cells) - 1 >= usual - 1
        set_apart = _above_a_gap(rows, position) or _is_remark(cells)
        if named >= usual or over_an_index or (named > usual / 2 and not set_apart):
            return position
    return len(rows) - 1


def _usual_width(rows: Sequence[NumberedRow]) -> int:
    """The commonest number of filled cells among rows that have several. A tie goes to the larger."""
    counts = Counter(count_filled(cells) for _, cells in rows if count_filled(cells) > 1)
    return max(counts, key=lambda count: (counts[count], count), default=1)


def _above_a_gap(rows: Sequence[NumberedRow], position: int) -> bool:
    """Whether the next row starts more than one line further down."""
    return rows[position + 1][0] > rows[position][0] + 1


def _is_remark(cells: Sequence[Label]) -> bool:
    """Whether a row starts like a comment or a caption, as in "# Exported" or "Source:"."""
    return str(cells[0]).startswith("#") or str(cells[0]).endswith(":")


def _holds_names(rows: Sequence[NumberedRow], position: int) -> bool:
    """Whether a row looks like column names.

    Its cells must be distinct words, none of which recurs in its own column. At least half must stand above a column
    that clearly differs from them: one of numbers, or one in which every label repeats.
    """
    names = {place: cell for place, cell in enumerate(rows[position][1]) if cell != ""}
    if any(is_number(name) or is_marker(name) for name in names.values()):
        return False
    below = rows[position + 1 :]
    clear_columns = 0
    for place, name in names.items():
        counts = Counter(cells[place] for _, cells in below if place < len(cells) and cells[place] != "")
        if name in counts:
            return False
        numbers = counts.total() >= 2 and all(is_number(label) or is_marker(label) for label in counts)
        clear_columns += numbers or (counts.total() >= 4 and min(counts.values()) > 1)
    return 2 * clear_columns >= len(set(names.values())) == len(names) >= _usual_width(below)


def find_header(rows: Sequence[NumberedRow], name: str, options: TableOptions) -> tuple[int, list[str]]:
    """The line of the header, or of a row of units below it, and the names. Without a header, 0 and default names."""
    if not rows:
        raise DataError(f"{name} is empty. It needs a line of column names, and rows below it.")
    width = max(len(cells) for _, cells in rows)
    limit = limits.TABLE_COLUMNS
    limits.check_limit(width, limit, f"{name} has", "columns", "")
    if options.header_line == 0:
        used = max(i + 1 for _, cells in rows for i, cell in enumerate(cells) if cell != "")
        return 0, [default_name(position) for position in range(used)]
    if options.header_line is None:
        position = header_position(rows)
        _report_uncertain_title(rows, position, name, options)
    elif rows[0][0] == options.header_line:
        position = 0
    else:
        raise DataError(f"No row starts on line {options.header_line} of {name}, so it is not the header.")
    line, cells = rows[position]
    if _holds_units(rows[position + 1 :], options):
        line, units = rows[position + 1]
        warn(
            f"Line {line} of {name} is a row of units ({listing(filter(None, units), 3)}), and was left out. "
            f"If it is the header, pass {options.spell('header_line', line)}."
        )
    elif options.header_line is None:
        _report_second_header(rows, position, name, options)
    return line, [str(cell) for cell in cells]


def _holds_units(rows: Sequence[NumberedRow], options: TableOptions) -> bool:
    """Whether the first of some rows is units: short words above numbers, and next to nothing above text.

    Different words above two columns of numbers show it whatever stands above the text.
    """
    words, others = [], []
    for place, cell in enumerate(rows[0][1] if len(rows) > 2 else ()):
        below = {cells[place] for _, cells in rows[1:] if place < len(cells)} - {"", *(options.missing or ())}
        if is_number(cell) or cell in below:
            return False
        if cell == "" or is_marker(cell) or cell in (options.missing or ()):
            continue
        below = {str(label).lstrip("<>≤≥ ") for label in below}  # A laboratory's limits of detection.
        if any(map(is_number, below)) and all(is_number(label) or is_marker(label) for label in below):
            words.append(str(cell))
        else:
            others.append(str(cell))
    if not words or any(len(word) > 20 or _A_VALUE.match(word) for word in words):
        return False
    return len(set(words)) > 1 or (len(rows[0][1]) > 1 and all(map(_NO_UNIT.fullmatch, others)))


def _report_uncertain_title(rows: Sequence[NumberedRow], position: int, name: str, options: TableOptions) -> None:
    """Warn if a row that was skipped as a title might be the header itself."""
    if position == 0:
        return
    (above, title), (line, cells) = rows[position - 1], rows[position]
    touches = above == line - 1 and count_filled(title) > 1 and not _holds_names(rows, position)
    as_wide = count_filled(title) >= count_filled(cells)
    if touches or as_wide or position > len(rows) / 2 > 2 or any(map(is_number, cells)):
        warn(
            f"Line {line} of {name} was taken as the header ({listing(cells, 3)}), and what is above it as "
            f"a title. If that is wrong, name the header's line, as in {options.spell('header_line', above)}."
        )


def _report_second_header(rows: Sequence[NumberedRow], position: int, name: str, options: TableOptions) -> None:
    """Warn if a row just below the header, or below a gap, also looks like column names."""
    for lower in range(position + 1, min(position + _LONGEST_TITLE, len(rows))):
        if (lower == position + 1 or _above_a_gap(rows, lower - 1)) and _holds_names(rows, lower):
            line, cells = rows[lower]
            warn(
                f"Line {line} of {name} ({listing(cells, 3)}) looks like names or units, but was read as data. "
                f"If it is the header, pass {options.spell('header_line', line)}; if it is units, delete it."
            )
            return


def default_name(position: int) -> str:
    """The name of a column that has none."""
    return f"column {position + 1}"


def is_header_data(columns: Sequence[TableColumn]) -> bool:
    """Whether the names of some columns are likelier to be their first row, by naive Bayes over the columns."""
    named = [column for column in columns if column.filled and column.name != default_name(column.position)]
    return not _are_numbered(named) and sum(math.log(_odds_of_data(column)) for column in named) > 0


def _odds_of_data(column: TableColumn) -> float:
    """How much likelier a column's name is as one of its cells than as a name.

    A name is like the cells if it is a number above numbers, or one of the labels but for its digits. Otherwise it
    would be a new kind of label, whose chance by Good-Turing is the share of the cells that are alone of their kind.
    """
    if column.means_blank(column.name) or (column.numeric and is_number(column.name)):
        return 1 / _RARELY
    if column.kind != "text" and column.name.lower() not in ("true", "false"):
        return _RARELY / (column.filled + 1)
    kinds: Counter[str] = Counter()
    for label, count in column.counts.items():
        kinds[re.sub(r"\d+", "0", str(label))] += count
    if list(column.counts) == [column.name] and column.filled < column.rows:  # A form's tick box holds its own name.
        return 1
    if column.kind == "boolean" or re.sub(r"\d+", "0", column.name) in kinds:
        return 1 / _RARELY
    return (list(kinds.values()).count(1) + 1) / (kinds.total() + 1)


def _are_numbered(columns: Sequence[TableColumn]) -> bool:
    """Whether the names that are whole numbers go in even steps, as years do, or pandas' 0, 1, 2, but the cells not."""
    numbered = [column for column in columns if column.name.isdecimal() and len(column.name) < 16]
    names = [column.name for column in numbered]
    if len(set(np.diff(list(map(int, names))))) != 1:
        return False
    if all(map(_YEAR.fullmatch, names)):
        return not all(_YEAR.fullmatch(str(label)) or is_marker(label) for label in numbered[0].counts)
    is_run = len(names) > 3 or [column.name for column in columns[:2]] == ["0", "1"]
    return is_run and not all(column.name in column.counts for column in numbered)


def closing_note(tail: Sequence[NumberedRow], columns: Sequence[TableColumn], ragged: Container[int]) -> int:
    """The position among a table's last rows at which a note starts, or else their number.

    A note's rows fill only their first cell, are ``ragged``, or start like "Source:". The first is unlike the cells
    above it: a caption, a sentence, a word below numbers, or a phrase below a blank line.
    """
    first, *others = columns
    start = len(tail)
    if sum(column.filled for column in others) <= first.filled / 2:  # Then a cell by itself is nothing unusual.
        return start
    for position in range(len(tail) - 1, 0, -1):
        line, (label, *rest) = tail[position]
        text = str(label)
        above = [str(other) for other, own in first.first_lines.items() if own < line and not first.means_blank(other)]
        is_caption = bool(_CAPTION.match(text)) and not all(map(_CAPTION.match, above[:1]))
        is_below_gap = tail[position - 1][0] < line - 1
        if text in above or (any(rest) and line not in ragged and not (is_caption and is_below_gap)):
            break
        is_sentence = text.count(" ") >= 3 and all(other.count(" ") < 2 for other in above)
        is_word_below_numbers = bool(above) and all(map(is_number, above)) and text[:1].isalpha()
        is_unlike = is_caption or is_sentence or is_word_below_numbers or (is_below_gap and " " in text)
        if is_unlike and not first.means_blank(label) and not is_summary([label]):
            start = position
    return start


def is_summary(row: Sequence[Label]) -> bool:
    """Whether a row starts with a word such as "Total" or "Average", and goes on with nothing but numbers."""
    word, *others = [label for label in row if label != ""] or [""]
    return bool(_TOTAL.fullmatch(str(word)) or _STATISTIC.fullmatch(str(word))) and all(map(is_number, others))


def sums_up(row: Sequence[Label], columns: Sequence[TableColumn], above: Iterable[RowBlock]) -> bool:
    """Whether a row that `is_summary` is the totals or the means of the rows above it, rather than one more of them.

    Its word must be nowhere else in its column, and one of its numbers must be the sum or the mean of its own column. A
    total may have no numbers.
    """
    word_position, *number_positions = [position for position, label in enumerate(row) if label != ""]
    word = row[word_position]
    sums = {(position, mark): np.zeros(2) for position in number_positions for mark in DECIMAL_MARKS}
    for block in above:
        if word in block.columns[columns[word_position].position].labels:
            return False
        for position, mark in sums:
            cells = block.columns[columns[position].position]
            numbers = cells.numbers(mark)[cells.codes]
            sums[position, mark] += np.nansum(numbers), np.isfinite(numbers).sum()
    is_total = bool(_TOTAL.fullmatch(str(word)))
    return (is_total and not sums and len(row) > 1) or any(
        math.isclose(total / (1 if is_total else count or 1), read_number(row[at], mark), rel_tol=_TOTAL_TOLERANCE)
        for (at, mark), (total, count) in sums.items()
    )
