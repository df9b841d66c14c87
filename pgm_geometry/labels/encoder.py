"""Cases and frames as integer codes, with the check for mistyped names."""

from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pgm_geometry.caching import cached_property
from pgm_geometry.errors import DataError, choices, listing, quoted, warn
from pgm_geometry.labels.columns import BLANK, code_type, encode_column, plain_code, unknown_code
from pgm_geometry.labels.frames import as_frame
from pgm_geometry.labels.matching import Case, Matcher, StateNames, find_state, is_blank, match_columns, refuse_typos
from pgm_geometry.labels.notes import NO_NOTES, Notes

_FEW_ROWS = 8
_NUMPY_NUMBERS = {np.dtype(code).type for code in np.typecodes["AllInteger"] + "?fd"}

Columns: TypeAlias = Mapping[Hashable, np.ndarray]
"""An array of codes for each of some variables. A code is the position of a state, or `BLANK`."""


@dataclass(frozen=True)
class Codes:
    """A frame's index, and one array of codes for each variable that has a column.

    The arrays may be views of the user's data: never write to them.
    """

    index: pd.Index
    columns: dict[Hashable, np.ndarray]


class Encoder:
    """Turns the labels of some variables into codes, and codes back into labels.

    Parameters
    ----------
    state_names
        The states of each variable that data may give. States that are intervals are the variable's bins.
    ignored
        The model's other variables. A table may name them, and that is no sign of a typo.
    notes
        The model's notes, which say how each variable's labels are read.
    hidden
        Those of them on which a case may have no finding, since it would go unused.
    optional
        The variables of ``state_names`` that data is not expected to give.

    Examples
    --------
    >>> encoder = Encoder({"smoke": ["yes", "no"], "age": [pd.Interval(0, 50), pd.Interval(50, 120)]})
    >>> encoder.case({"Smoke": " NO", "age": 63})
    {'smoke': 1, 'age': 1}
    >>> encoder.frame(pd.DataFrame({"smoke": ["yes", None]})).columns
    {'smoke': array([ 0, -1], dtype=int8)}
    """

    def __init__(
        self,
        state_names: StateNames,
        ignored: Iterable[Hashable] = (),
        *,
        notes: Notes = NO_NOTES,
        hidden: Iterable[Hashable] = (),
        optional: Iterable[Hashable] = (),
    ) -> None:
        self.state_names, self.notes = state_names, notes
        self._hidden, self._optional = frozenset(hidden), frozenset(optional)
        self._all_variables = Matcher(dict.fromkeys([*state_names, *ignored]))

    @cached_property
    def matchers(self) -> dict[Hashable, Matcher]:
        """The matcher of each variable's states."""
        return {variable: Matcher(states, self.notes[variable]) for variable, states in self.state_names.items()}

    @cached_property
    def _exact_codes(self) -> dict[Hashable, dict[Hashable, int]]:
        """For each variable, the code of each state as the model spells it, and of the commonest blanks."""
        return {variable: {None: BLANK, np.nan: BLANK, **states.exact} for variable, states in self.matchers.items()}

    def case(self, case: Case, *, complete: bool = False, unknown: str | None = None) -> dict[Hashable, int]:
        """The codes of the variables that a case gives. Blanks are left out, as are other names unless mistyped.

        With ``complete``, a variable that is left out or blank is a `DataError`. A label that is not a state gets its
        `unknown_code`.
        """
        check_unknown(unknown)
        if not isinstance(case, Mapping | pd.Series):
            raise DataError(f"A case must be a dict from variable to state, not a {type(case).__name__}.")
        labels = [label for _, label in case.items()]
        known, absent, strays = self._match(list(case.keys()))
        refuse_typos(strays, absent, "Correct the name, or leave it out.")
        codes, unseen = {}, {}
        for variable, position in known.items():
            label, states = labels[position], self.matchers.get(variable)
            if variable in self._hidden and not is_blank(label):
                observed = listing(name for name in self.state_names if name not in self._optional) or "nothing"
                raise DataError(
                    f"{quoted(variable)} is not an observed variable, so its finding cannot be used. Add it to "
                    f"observed, or leave it out of the case. The surface observes {observed}."
                )
            if states is None or (states.is_blank(label) and label not in states.exact):
                continue
            code = unknown_code(states, unknown) if states.find(label) is None else None
            if code != BLANK:
                codes[variable] = find_state(variable, label, states) if code is None else code
            elif unknown is None:
                unseen[variable] = 1, label
        if complete and len(codes) < len(self.state_names):
            missing = [variable for variable in self.state_names if variable not in codes]
            raise DataError(f"The case gives no state for {listing(missing)}. Give a state for each.")
        _warn_of_unseen(unseen)
        return codes

    def findings(self, case: Case, *, unknown: str | None = None) -> dict[Hashable, int]:
        """The codes of a partly filled case. Names that fit nothing draw a warning, or an error if all do."""
        check_unknown(unknown)
        if type(case) is dict:
            with suppress(KeyError, TypeError):  # Most cases are spelled just as the model is.
                spelled = {variable: self._exact_codes[variable][label] for variable, label in case.items()}
                return {v: spelled[v] for v in self.state_names if spelled.get(v, BLANK) != BLANK}
        codes = self.case(case, unknown=unknown)
        known, absent, strays = self._match(list(case.keys()))
        if strays and known.keys().isdisjoint(self.state_names):
            raise DataError(f"{quoted(strays[0])} is not an observed variable. {choices(strays[0], self.state_names)}")
        if strays and absent:
            warn(
                f"The case gives no state for {listing(absent)}, and its {listing(strays)} matched no variable and "
                "went unused. If that is a typo, correct the name."
            )
        return codes

    def find_columns(self, names: Iterable[Hashable], source: str = "the data") -> dict[Hashable, int]:
        """The position of each variable's column among a table's column names. ``source`` names the table.

        It is a `DataError` if no variable has a column, or if a column's name is near that of a variable which has
        none. There is a warning if some variable has none while some column matches no variable.
        """
        names = list(names)
        known, absent, strays = self._match(names)
        used = {variable: position for variable, position in known.items() if variable in self.state_names}
        if absent and not used:
            columns = "the data's columns" if source == "the data" else f"the columns of {source}"
            none = f"None of {columns} ({listing(names) or 'it has none'}) is an observed variable."
            refuse_typos(strays, absent, none)
            raise DataError(f"{none} Name them after any of {listing(self.state_names)}.")
        refuse_typos(strays, absent, f"Rename that column of {source}, or drop it.")
        if absent and strays:
            warn(
                f"{'The data' if source == 'the data' else source} has no column for {listing(absent)}, and its "
                f"{listing(strays)} matched no variable and went unused. If that is a typo, rename the column."
            )
        return used

    def _match(self, names: list[Hashable]) -> tuple[dict[Hashable, int], list[Hashable], list[Hashable]]:
        """The position of each of the model's names, the expected ones that have none, and those that fit nothing."""
        known = match_columns(names, self._all_variables)
        absent = [variable for variable in self.state_names if variable not in known and variable not in self._optional]
        taken = set(known.values())
        return known, absent, [name for position, name in enumerate(names) if position not in taken]

    def frame(self, data: object, *, unknown: str | None = None) -> Codes:
        """The codes of whichever variables have a column, for callers that sum out the rest.

        A label that is not a state gets its `unknown_code`. One warning counts those that the notes make blanks.
        """
        check_unknown(unknown)
        frame = as_frame(data)
        return self._encode(frame, self.find_columns(frame.columns.tolist()), unknown)

    def complete_frame(self, data: object) -> Codes:
        """The codes of every variable, for callers that cannot do without any cell."""
        frame = as_frame(data)
        known, absent, _ = self._match(list(frame.columns))
        remedy = "A polynomial needs all its variables; predict and weights_of_evidence sum out what is missing."
        if absent:
            raise DataError(f"The data has no column for {listing(absent)}. {remedy}")
        codes = self._encode(frame, {variable: known[variable] for variable in self.state_names}, None)
        for variable, column in codes.columns.items():
            if column.min(initial=0) == BLANK:
                row = quoted(frame.index[int(column.argmin())])
                raise DataError(f"Column {quoted(variable)} is blank in row {row}. {remedy}")
        return codes

    def _encode(self, frame: pd.DataFrame, positions: Mapping[Hashable, int], unknown: str | None) -> Codes:
        columns = self._encode_few_rows(frame, positions) if len(frame) <= _FEW_ROWS else {}
        variables = {position: variable for variable, position in positions.items() if variable not in columns}
        if len(variables) > frame.shape[1] // 4:
            series = {position: column for position, (_, column) in enumerate(frame.items()) if position in variables}
        else:
            series = {position: frame.iloc[:, position] for position in sorted(variables)}
        unseen: dict[Hashable, tuple[int, Any]] = {}
        for position, column in series.items():
            variable = variables[position]
            columns[variable] = encode_column(column, self.matchers[variable], unknown=unknown, unseen=unseen)
        _warn_of_unseen(unseen)
        return Codes(frame.index, {variable: columns[variable] for variable in positions})

    def _encode_few_rows(self, frame: pd.DataFrame, positions: Mapping[Hashable, int]) -> dict[Hashable, np.ndarray]:
        """The codes of the columns that need no loose matching, read cell by cell. A Series takes longer to make."""
        dtypes = frame.dtypes.tolist()
        if len(frame) == 1 and any(map(_holds_text, dtypes)):
            # Taking a row is several times as fast as converting each column. Without text, it would coerce numbers.
            cells = [[cell.item() if type(cell) in _NUMPY_NUMBERS else cell] for cell in frame.iloc[0].tolist()]
        else:
            cells = frame.to_numpy(dtype=object).T.tolist()
        found = {
            variable: [plain_code(cell, self.matchers[variable]) for cell in cells[position]]
            for variable, position in positions.items()
            if dtypes[position].kind != "f" or dtypes[position] != np.float16
        }
        rows = {variable: codes for variable, codes in found.items() if None not in codes}
        matrix = np.array(list(rows.values()), dtype=self._code_type).reshape(len(rows), len(frame))
        return dict(zip(rows, matrix, strict=True))

    @cached_property
    def _code_type(self) -> np.dtype:
        return code_type(max(map(len, self.state_names.values()), default=0))

    def column(self, variable: Hashable, column: pd.Series, *, unknown: str | None = None) -> np.ndarray:
        """The codes of one variable's column, as `encode_column` gives them."""
        return encode_column(column, self.matchers[variable], unknown=unknown)

    def labels(self, codes: Mapping[Hashable, int]) -> dict[Hashable, Hashable]:
        """Codes as a case, in the order of the variables."""
        return {variable: states[codes[variable]] for variable, states in self.state_names.items() if variable in codes}


def _holds_text(dtype: Any) -> bool:
    return pd.api.types.is_string_dtype(dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype)


def _warn_of_unseen(unseen: Mapping[Hashable, tuple[int, Any]]) -> None:
    if unseen:
        counts = listing(unseen, 5, lambda name: f"{unseen[name][0]:,} in {quoted(name)} ({quoted(unseen[name][1])})")
        warn(f"Labels that training never saw were read as blanks: {counts}.")


def check_unknown(unknown: str | None) -> None:
    """Refuse a wrong value of the option ``unknown``."""
    if unknown not in (None, "raise", "missing"):
        raise ValueError(f"unknown must be 'raise' or 'missing', or None, not {quoted(unknown)}.")
