"""SQL that tells which state a cell holds, whatever the type and collation of its column."""

import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from pgm_geometry.errors import quoted
from pgm_geometry.export.forms import (
    Reading,
    check_distinct,
    float_twins,
    marker_twins,
    moments_of,
    native,
    other_forms,
)
from pgm_geometry.export.sql_dialect import Dialect, ascii_lower
from pgm_geometry.labels.columns import BLANK, unknown_code
from pgm_geometry.labels.matching import Matcher, as_number, folded_text, plain_text

_TRUTHS = {"false": 0, "true": 1}
_SPARE_ZEROS = "[.]00+$"  # A DECIMAL column writes 1 as 1.00. SQLite has no such type.
_EXPONENT_FROM = 10**6  # From here up an engine may write a whole float with an exponent, each in its own way.
_OTHER_SPACES = "\t\xa0\u2009\u202f"
# With a mark between thousands in place of {0}: the texts in which it is not between a digit and just three digits.
_BAD_GROUPS = ("[^0-9][{0}]", "[{0}][^0-9]", "[{0}][0-9][^0-9]", "[{0}][0-9][0-9][^0-9]", "[{0}]" + "[0-9]" * 4)


class _Normal(NamedTuple):
    """How far text is normalised before it is compared with a state."""

    trim: bool
    fold: bool


_LOOSEST = _Normal(trim=True, fold=True)


def cell_codes(
    matchers: Mapping[Hashable, Matcher], optional: Collection[Hashable], reading: Reading, alias: str, dialect: Dialect
) -> list[str]:
    """For each variable, the code of its cell in the table with this alias, or NULL if the cell has none.

    An ``optional`` variable may always be blank, and the table need not have a column for it.
    """
    columns = dialect.columns(matchers, alias) | {v: dialect.optional_cell(v, alias) for v in optional}
    readings = {variable: reading._replace(blanks=reading.blanks or variable in optional) for variable in matchers}
    return [_Column(v, columns[v], matcher, readings[v], dialect).code() for v, matcher in matchers.items()]


class _Column:
    """Writes the code of one column's cell.

    Cells are compared as text, which every type can be cast to: without outer spaces and letter case, unless another
    state differs only in those. Fractions and intervals are compared as numbers too, and dates as points in time.
    """

    def __init__(self, variable: Hashable, column: str, matcher: Matcher, reading: Reading, dialect: Dialect) -> None:
        self._column, self._noted, self._dialect = column, matcher, dialect
        self._blank = str(BLANK) if reading.blanks else "NULL"
        self._unknown = unknown_code(matcher, reading.unknown)
        self._states = [native(state) for state in matcher.names]
        self._matcher = Matcher(self._states)
        check_distinct(matcher.names, map(str, self._states), f"are the same text in the column {quoted(variable)}")
        self._moments = moments_of(self._states)
        self._twins = {position: twin for twin, position in float_twins(self._matcher).items()}
        self._steps = _steps(matcher)
        self._number_counts = Counter(map(as_number, self._states))
        self._unpad = (
            dialect.has_regex
            and not matcher.is_numeric
            and any(isinstance(self._own_number(position), int) for position in range(len(self._states)))
            and not any(re.search(_SPARE_ZEROS, plain_text(state)) for state in self._states)
        )
        are_truths = all(isinstance(state, bool) for state in self._states)
        self._text = dialect.as_text.format(dialect.as_truth.format(column) if are_truths else column)
        self._plain_minus = dialect.plain_minus.format(self._text)

    def code(self) -> str:
        """The position of the cell's state, `BLANK` if it is blank and that is allowed, or else NULL."""
        # A label of its own comes before an interval that would hold it.
        spelt_code, is_unread = self._spelt_code()
        lookups = [self._label_code(), spelt_code or self._number_code()]
        lookups = [*(lookups[::-1] if self._noted.is_numeric else lookups), self._last_resort(is_unread)]
        first, *others = filter(None, lookups)
        found = f"COALESCE({', '.join([first, *others])})" if others else first
        markers = f" WHEN {test} THEN {self._blank}" if (test := self._marker_test()) else ""
        # A plain first test also keeps DuckDB from a search for common terms that takes quadratic time.
        of_null = self._matcher.exact.get(None, self._blank)
        return f"CASE WHEN {self._column} IS NULL THEN {of_null}{markers} ELSE {found} END"

    def _label_code(self) -> str | None:
        """The position of the state that the cell is, spells, or has the caption of."""
        dialect, tests = self._dialect, []
        for position, normal in enumerate(_normals(self._states)):
            literals, by_value = self._literals(self._spellings(position), normal), self._value_test(position)
            # These engines write a float with too few digits, so two different ones can have the same text.
            if by_value and dialect.name in ("sqlite", "tsql") and isinstance(self._states[position], float):
                literals = []
            if literals or by_value:
                tests.append((position, self._cell_text(normal), literals, by_value))
        for state, caption in self._noted.notes.state_captions.items():
            position = self._noted.exact[state]
            if caption.strip() and self._noted.find(caption) == position:
                tests.append((position, self._cell_text(_LOOSEST), self._literals([caption], _LOOSEST), None))
        if not tests:
            return None
        subjects = {subject for _, subject, _, _ in tests}
        is_all_text = len(subjects) == 1 and not any(by_value for *_, by_value in tests)
        # A state may have a branch for each spelling, unless DuckDB would then copy the cell's text.
        if is_all_text and (dialect.name != "duckdb" or all(len(literals) == 1 for _, _, literals, _ in tests)):
            branches = [f"WHEN {literal} THEN {position}" for position, _, own, _ in tests for literal in own]
            return _case_lines(f"CASE {subjects.pop()}", branches)
        branches = []
        for position, subject, literals, by_value in tests:
            conditions = [dialect.is_one_of(subject, literals) if literals else None, by_value]
            branches.append(f"WHEN {' OR '.join(filter(None, conditions))} THEN {position}")
        return _case_lines("CASE", branches)

    def _marker_test(self) -> str | None:
        """The condition that the cell is one of the notes' markers for a blank. A state's own name is none."""
        names = set(map(folded_text, self._states))
        markers = [marker for marker in self._noted.notes.missing if folded_text(marker) not in {"", *names}]
        if not markers:
            return None
        test = self._dialect.is_one_of(self._cell_text(_LOOSEST), self._literals(markers, _LOOSEST))
        numbers = [float(number) for number in map(as_number, markers) if number is not None]
        cells = [self._column, self._plain_minus] if min(numbers, default=0) < 0 else [self._column] * bool(numbers)
        return " OR ".join([test, *(self._equals_any(cell, numbers + marker_twins(self._noted)) for cell in cells)])

    def _last_resort(self, is_unread: str | None) -> str | None:
        """The code of a cell that is no state: one that is empty or NaN, or else a label that the model lacks.

        A number that `predict` may read and the query cannot is NULL, so that it is never taken for such a label.
        """
        dialect, branches = self._dialect, []
        otherwise = {None: "NULL", BLANK: self._blank}.get(self._unknown, str(self._unknown))
        if otherwise != self._blank:
            is_empty = dialect.is_empty.format(dialect.bytewise.format(dialect.trim.format(self._text)))
            is_nan = f" OR {dialect.is_nan.format(self._column)}" if dialect.is_nan else ""
            branches.append(f"WHEN {is_empty}{is_nan} THEN {self._blank}")
        if otherwise != "NULL" and self._steps:
            branches.append(f"WHEN {' OR '.join(filter(None, [self._has_minus('%e-%'), is_unread]))} THEN NULL")
        if branches:
            return f"CASE {' '.join(branches)} ELSE {otherwise} END"
        return None if otherwise == "NULL" else otherwise

    # Comparing text.

    def _normalised(self, text: str, normal: _Normal) -> str:
        """An expression of text, normalised as far as a state allows."""
        dialect = self._dialect
        if normal.trim:
            text = dialect.trim.format(text)
        elif dialect.pads:
            text = f"CONCAT({text}, '|')"
        return f"LOWER({text})" if normal.fold else text

    def _cell_text(self, normal: _Normal) -> str:
        text = self._normalised(self._text, normal)
        if self._unpad:
            text = f"REGEXP_REPLACE({text}, '{_SPARE_ZEROS}', '.0')"
        return self._dialect.bytewise.format(text)

    def _literals(self, texts: Sequence[str], normal: _Normal) -> list[str]:
        """The literals that a cell's normalised text is compared with."""
        string, literals = self._dialect.string, []
        for text in texts:
            if not normal.trim:
                literals.append(self._normalised(string(text), normal))
                continue
            forms = [text, *(form for form in other_forms(text) if normal.fold or plain_text(form) == plain_text(text))]
            if normal.fold and self._dialect.name == "sqlite":  # It lowers only ASCII, so the usual cases are listed.
                cased = (text.lower(), text.upper(), text.title(), text.capitalize())
                forms += [form for form in cased if folded_text(form) == folded_text(text)]
            for form in forms:
                literals.append(string(ascii_lower(form.strip()) if normal.fold else form.strip()))
                if not form.isascii() or form.strip(" ") != form.strip():
                    # Engines differ in which letters they lower, and in which spaces they trim.
                    literals.append(self._normalised(string(form), normal))
        return list(dict.fromkeys(literals))

    def _spellings(self, position: int) -> list[str]:
        """A state's text, and what a column of integers, floats, booleans or dates would be cast to in its place."""
        state, number = self._states[position], self._own_number(position)
        truth = _TRUTHS.get(folded_text(state)) if isinstance(state, str) else None
        if truth is not None:
            is_free = not self._matcher.candidates(truth) and self._matcher.find(bool(truth)) == position
            number = truth if is_free else None
        others = []
        if isinstance(number, int):
            others += [str(number), f"{number}.0", *(word for word in _TRUTHS if _TRUTHS[word] == number)]
        if number == 0:
            others += ["-0", "-0.0"]  # Rounding a small negative float gives these.
        moment = self._moments.get(position)
        if moment is not None:
            is_day = moment.tzinfo is None and not any(moment.timetuple()[3:6]) and not moment.microsecond
            others += [str(moment), *([str(moment.date())] if is_day else [])]
        texts = [str(state), *(text for text in others if self._matcher.candidates(text) in ([position], []))]
        return [text for text in texts if not (self._noted.is_numeric and self._is_in_a_range(text))]

    def _is_in_a_range(self, text: str) -> bool:
        number = as_number(text)
        return number is not None and len(self._noted.holders(number)) == 1

    # Comparing values.

    def _own_number(self, position: int) -> int | float | None:
        """The number that stands for a state and no other. A code such as "007" has none, as "7" is another."""
        number = as_number(self._states[position])
        if number is None or not math.isfinite(number):
            return None
        number = int(number) if number % 1 == 0 else number
        return number if self._matcher.find(number) == self._matcher.find(str(number)) == position else None

    def _value_test(self, position: int) -> str | None:
        """The condition that the cell is a state's point in time, or equals its number."""
        dialect, number = self._dialect, self._own_number(position)
        if position in self._moments:
            moment = self._moments[position]
            template = dialect.local_time if moment.tzinfo is None else dialect.instant
            if template is None:
                return None
            seconds = None if moment.tzinfo is None else f"{moment.timestamp():.6f}"
            shown = moment.replace(tzinfo=None)
            return _guarded(dialect.is_moment, self._column, template.format(self._column, shown, seconds))
        # Codes such as "250.1" and "250.10" spell one number, so only their text tells them apart.
        if number is None or self._number_counts[number] > 1 or self._noted.is_numeric:
            return None
        is_large_float = isinstance(self._states[position], float) and abs(number) >= _EXPONENT_FROM
        is_wanted = self._noted.intervals or dialect.writes_exponents
        if not (number % 1 or is_large_float or (is_wanted and abs(number) < 2**53)):
            return None
        return self._equals_any(self._column, [number, self._twins.get(position, number)])

    def _equals_any(self, cell: str, numbers: Sequence[float]) -> str:
        tests = (_compared(cell, "=", number, self._dialect) for number in dict.fromkeys(numbers))
        return _guarded(self._dialect.is_number, cell, " OR ".join(tests))

    # Reading numbers.

    def _number_code(self) -> str | None:
        """The position of the state that a cell's number is, or is in the range of. None if its text says as much."""
        # A whole number has spellings without end, such as 01. But to a state that is text, that is another label.
        is_wanted = self._noted.intervals or any(type(state) in (int, float) for state in self._states)
        plain = self._by_steps(self._column, self._steps) if is_wanted else None
        up_to_zero = [step for step in self._steps if step[1] <= 0]
        up_to_zero += [step for step in self._steps if step[1] > 0 and step[0] != "="][:1]
        if all(position is None for _, _, position in up_to_zero):
            return plain
        negative = f"CASE WHEN {self._has_minus('-%')} THEN {self._by_steps(self._plain_minus, up_to_zero)} END"
        return f"COALESCE({plain}, {negative})" if plain else negative

    def _has_minus(self, pattern: str) -> str:
        """The condition that the cell fits a pattern of LIKE only once Unicode's minus sign is a hyphen."""
        return f"LOWER(TRIM({self._plain_minus})) LIKE '{pattern}' AND LOWER(TRIM({self._text})) NOT LIKE '{pattern}'"

    def _spelt_code(self) -> tuple[str | None, str | None]:
        """`_number_code` for a column with a unit or a decimal comma, and the condition for marks that defeat it."""
        dialect, unit, has_comma = self._dialect, self._noted.notes.unit, self._noted.notes.decimal == ","
        if not (self._steps and (unit or has_comma)):
            return None, None
        units, mark = [unit] if unit else [], "." if has_comma else ","
        signed = self._replaced(self._text, units, "#")
        is_spelt = " OR ".join([f"{signed} LIKE '%#%'"] * bool(unit) + [f"{self._text} LIKE '%,%'"] * has_comma)
        bare = self._replaced(self._plain_minus, "(" * bool(unit), "-")  # As accountants write a loss.
        bare = self._replaced(self._replaced(bare, [*units, *")" * bool(unit)], ""), _OTHER_SPACES, " ")
        grouped = dialect.padded.format(self._replaced(f"TRIM({bare})", " ", mark))
        faults = " OR ".join(dialect.contains.format(grouped, bad.format(mark)) for bad in _BAD_GROUPS)
        number = self._replaced(self._replaced(bare, [" ", mark], ""), "," * has_comma, ".")
        branches = [
            f"WHEN NOT ({is_spelt}) THEN {self._number_code() or 'NULL'}",
            f"WHEN {signed} LIKE '%#%#%' THEN NULL",
            f"WHEN NOT ({faults}) THEN {self._by_steps(number, self._steps)}",
        ]
        if not (unit and has_comma):
            return _case_lines("CASE", branches), None
        branches.append(f"ELSE {self._by_steps(bare, self._steps)}")  # A point that parts no thousands is decimal.
        return _case_lines("CASE", branches), f"({is_spelt}) AND {grouped} LIKE '%.%.%' AND ({faults})"

    def _replaced(self, text: str, olds: Iterable[str], new: str) -> str:
        for old in olds:
            text = f"REPLACE({text}, {self._dialect.string(old)}, '{new}')"
        return text

    def _by_steps(self, cell: str, steps: list[tuple[str, float, int | None]]) -> str:
        branches = [
            f"WHEN {_compared(cell, operator, number, self._dialect)} THEN {'NULL' if position is None else position}"
            for operator, number, position in steps
        ]
        return _guarded(self._dialect.is_number, cell, _case_lines("CASE", branches)) if steps else "NULL"


def _normals(states: Sequence[Hashable]) -> list[_Normal]:
    """For each state, the loosest comparison under which it is neither empty nor like another."""
    plain = [plain_text(state) for state in states]
    folded = [folded_text(text.replace("İ", "i")) for text in plain]  # Engines lower İ to i, and Python does not.
    plain_counts, folded_counts = Counter([*plain, ""]), Counter([*folded, ""])
    return [_Normal(plain_counts[a] == 1, folded_counts[b] == 1) for a, b in zip(plain, folded, strict=True)]


def _steps(matcher: Matcher) -> list[tuple[str, float, int | None]]:
    """Comparisons with numbers, each with a state's position or None. The first that a number meets gives its state.

    The last is with an upper bound, which may be +∞, because SQLite sorts text, and other engines NaN, above that.
    """

    def only(positions: list[int]) -> int | None:
        return positions[0] if len(positions) == 1 else None

    def holder(number: float) -> int | None:
        return only([position for position, interval in matcher.intervals if number in interval])

    own = [] if matcher.is_numeric else [number for number in map(as_number, matcher.names) if number is not None]
    points = {number: only(matcher.holders(number)) for number in matcher.aliases}
    points |= {float(number): matcher.find(number) for number in own if abs(number) < 2**53}
    ends = {float(end) for _, interval in matcher.intervals for end in (interval.left, interval.right)}
    pieces, low = [], -math.inf
    for edge in sorted(filter(math.isfinite, ends)):
        pieces += [("<", edge, holder(math.nextafter(edge, low))), ("<=", edge, holder(edge))]
        low = edge
    pieces.append(("<=", math.inf, holder(math.nextafter(low, math.inf))))
    following = [*(position for _, _, position in pieces[1:]), None]
    runs = [piece for piece, position in zip(pieces, following, strict=True) if piece[2] != position]
    return [*(("=", number, position) for number, position in points.items()), *runs]


def _compared(cell: str, operator: str, number: float, dialect: Dialect) -> str:
    """A cell's number compared with one, which may be +∞, that the engine reads exactly."""
    bound = dialect.double(number)
    if dialect.name == "sqlite":
        bound = dialect.as_double.format(_exact_in_sqlite(float(number), bound))
    return f"{dialect.as_number.format(cell)} {operator} {bound}"


def _guarded(guard: str | None, cell: str, expression: str) -> str:
    """An expression that is NULL unless a cell meets the dialect's condition for a cast, if it has one."""
    return f"CASE WHEN {guard.format(cell)} THEN {expression} END" if guard else f"({expression})"


def _case_lines(start: str, branches: Iterable[str]) -> str:
    """A CASE expression with a line for each branch."""
    return start + "".join(f"\n      {branch}" for branch in branches) + "\n    END"


def _exact_in_sqlite(number: float, literal: str) -> str:
    """A float's literal, or a ratio of integers if the installed SQLite misreads that literal.

    Some releases misread about one decimal in 10,000 by a unit in the last place, which would move a bin's edge.
    """
    import sqlite3

    with closing(sqlite3.connect(":memory:")) as connection:
        if connection.execute(f"SELECT {literal}").fetchone()[0] == number:
            return literal
    numerator, denominator = number.as_integer_ratio()
    return literal if max(abs(numerator), denominator) >= 2**63 else f"CAST({numerator} AS REAL) / {denominator}"
