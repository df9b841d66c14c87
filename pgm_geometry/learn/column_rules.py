"""The one set of rules for tables as they come: which columns are left out, and which labels are one or none."""

import datetime
import math
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from pgm_geometry import limits
from pgm_geometry.errors import listing, quoted, warn
from pgm_geometry.labels.coded_text import has_categories
from pgm_geometry.labels.columns import factorize
from pgm_geometry.labels.markers import MARKERS_AMONG_TEXT, is_marker, markers_among_text
from pgm_geometry.labels.matching import as_number, folded_text, is_blank
from pgm_geometry.labels.notes import OTHER
from pgm_geometry.labels.numerals import UNIT
from pgm_geometry.learn.amounts import Amounts, read_amounts
from pgm_geometry.learn.counting.bins import FEW_NUMBERS, holds_numbers, numbers_to_bin
from pgm_geometry.learn.counting.columns import FEW_STATES, ID_NAME, are_counts, in_order, is_empty
from pgm_geometry.learn.counting.counts import Counts
from pgm_geometry.learn.counting.frames import CountOptions, usable_rows
from pgm_geometry.learn.counting.sources import ByColumn, DataSource, Table
from pgm_geometry.learn.dates import are_serial_days, is_date
from pgm_geometry.progress import progress

MOST_LABELS = 100_000  # A column with more is left out.
FEWEST_ROWS = 10  # Among many labels, one with fewer rows is pooled.
EMPTY, DATES, LIKE_AN_ID, AMOUNTS = "empty", "dates", "like an ID", "numbers written as text"
DURATIONS = "durations"

# With fewer rows than this, all the labels of a column may differ by chance.
_FEWEST_IDS = 8
_FEWEST_IDS_WITH_GAPS = 40
_AMOUNT = re.compile(r"(?=.*\W)\W{0,2}\d[\d., ]*\W?")
_NETICA_ID = "IDnum"
_UNNAMED_INDEX = ("column 1", "Unnamed: 0")  # As `read_table` and pandas call it.


@dataclass
class Tally:
    """What a column holds, in memory that does not grow with the rows.

    Attributes
    ----------
    filled
        The number of cells that are not blank. Of a Categorical, it says only whether there are any.
    rows
        The rows of each label. A row whose weight is a count stands for that many. Fractions are not listed.
    most
        Labels stop being added to ``rows`` once there are more than this.
    is_given, is_numeric, has_fractions
        Whether it is a Categorical, whether it holds only numbers, and whether any of them is not whole.
    low, high
        The range of its whole numbers.
    """

    filled: int
    rows: Counter[Hashable] = field(default_factory=Counter)
    most: int = MOST_LABELS
    is_given: bool = False
    is_numeric: bool = False
    has_fractions: bool = False
    low: float = math.inf
    high: float = -math.inf

    @classmethod
    def of(cls, column: pd.Series, weights: np.ndarray | None) -> "Tally":
        """The tally of one frame's cells."""
        if has_categories(column):
            return cls(int(not is_empty(column)), is_given=True)
        tally = cls(0, is_numeric=holds_numbers(column))
        if tally.is_numeric:
            numbers = numbers_to_bin(column)
            numbers = numbers[~np.isnan(numbers)]
            if (numbers != np.floor(numbers)).any():
                return cls(len(numbers), is_numeric=True, has_fractions=True)
            tally.low, tally.high = float(numbers.min(initial=math.inf)), float(numbers.max(initial=-math.inf))
            tally.most = MOST_LABELS if ID_NAME.search(str(column.name)) else limits.COLUMN_STATES
        codes, labels = factorize(column)
        rows = np.bincount(codes.astype(np.intp) + 1, weights, len(labels) + 1)[1:].tolist()
        seen = ((label, count) for label, count in zip(labels, rows, strict=True) if count and not is_blank(label))
        tally.rows = Counter(dict(islice(seen, tally.most + 1)))
        tally.filled = len(numbers) if tally.is_numeric else len(tally.rows) and int(np.count_nonzero(codes >= 0))
        return tally

    def add(self, other: "Tally") -> None:
        """Add the tally of further rows, in place."""
        self.filled += other.filled
        self.most = max(self.most, other.most)
        for label, count in other.rows.items():
            if len(self.rows) <= self.most or label in self.rows:
                self.rows[label] += count  # type: ignore[assignment]
        self.is_given |= other.is_given
        self.is_numeric &= other.is_numeric
        self.has_fractions |= other.has_fractions
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)


def _tally_columns(options: CountOptions, is_all_rows: bool, table: Table) -> ByColumn:
    """The tally of each column, in a frame's rows that count. If these are all the rows, a few integers need none."""
    columns, weights, _ = usable_rows(options, table)
    if weights is not None:
        by_class = options.weights is not None and _are_class_weights(weights, columns.get(options.class_node))
        weights = None if by_class else np.where(weights % 1 == 0, weights, 1)
    return ByColumn(
        (name, Tally.of(columns[name], weights))
        for name in progress([name for name in columns if name != options.weight_column], "Checking columns")
        if not (is_all_rows and _holds_few_integers(columns[name], options.bin_counts.get(name)))
    )


def _are_class_weights(weights: np.ndarray, classes: pd.Series | None) -> bool:
    """Whether the weights differ, but only between classes. A name in a heavy class is still one person's."""
    if classes is None or len(np.unique(weights)) < 2:
        return False
    return bool(pd.Series(weights).groupby(factorize(classes)[0]).nunique().max() == 1)


def _holds_few_integers(column: pd.Series, bins: object) -> bool:
    """Whether a column is too few integers to bin, which its range shows far sooner than a tally would."""
    if not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "biu" or len(column) == 0:
        return False
    values, few = np.asarray(column.values), min(FEW_NUMBERS, bins) if isinstance(bins, int) else FEW_NUMBERS
    low, high = int(values.min()), int(values.max())
    return high - low < few and not is_date(high)


@dataclass
class ColumnChanges:
    """What the rules make of a table's columns, each by name.

    Attributes
    ----------
    left_out
        Why each feature was left out, in a few words.
    markers
        The labels that are blanks.
    merged
        Each spelling that became another, which differs from it only in letter case or form.
    pooled
        The rare labels that became "other". They may be people's names, so they are never shown or stored.
    other_markers
        For a pooled column, the markers that training never saw. Later rows must not take them for rare labels.
    numeric, parsed
        The columns of numbers, which may need bins, and those of text that spells numbers, which get them.
    amounts
        For each column of text with a unit or decimal commas, how its numbers are spelt, and the number of each label.
    """

    left_out: dict[Any, str] = field(default_factory=dict)
    markers: dict[Any, list[str]] = field(default_factory=dict)
    merged: dict[Any, dict[Hashable, Hashable]] = field(default_factory=dict)
    pooled: dict[Any, list[Hashable]] = field(default_factory=dict)
    other_markers: dict[Any, list[str]] = field(default_factory=dict)
    numeric: set[Hashable] = field(default_factory=set)
    parsed: list[Hashable] = field(default_factory=list)
    amounts: dict[Any, Amounts] = field(default_factory=dict)

    def relabelling(self) -> dict[Hashable, dict[Hashable, Hashable]]:
        """By column, what each label that changes becomes. None is a blank."""
        return {
            name: dict.fromkeys(self.markers.get(name, ()))
            | self.merged.get(name, {})
            | dict.fromkeys(self.pooled.get(name, ()), OTHER)
            for name in (*self.markers, *self.merged, *self.pooled)
        }

    def applied_to(self, counting: CountOptions) -> CountOptions:
        """The way to count the data with these changes."""
        binned_if_numbers = counting.binned_if_numbers - set(self.parsed)
        bin_counts = {
            name: count
            for name, count in counting.bin_counts.items()
            if name not in self.left_out and (name in self.numeric or name not in binned_if_numbers)
        }
        features = [name for name in counting.features if name not in self.left_out]
        counting = replace(counting, features=features, bin_counts=bin_counts, binned_if_numbers=binned_if_numbers)
        amounts = {name: own.numbers for name, own in self.amounts.items()}
        return replace(counting, relabelling=self.relabelling(), amounts=amounts, refuses_ids=False)

    def notes(self) -> dict[Hashable, dict[str, Any]]:
        """The notes by which later rows are read alike, for `Notes.amended`."""
        notes: dict[Hashable, dict[str, Any]] = {name: {"missing": tuple(own)} for name, own in self.markers.items()}
        for name, others in self.other_markers.items():
            notes[name] = {"unseen": OTHER, "missing": (*self.markers.get(name, ()), *others)}
        for name, own in self.amounts.items():
            notes[name] = notes.get(name, {}) | {"unit": own.unit, "decimal": own.decimal}
        return notes

    def report(self) -> None:
        """Warn of the columns that were left out, and of labels that were merged, or read as blanks or numbers."""
        merged = {name: next(iter(spellings.items())) for name, spellings in self.merged.items()}
        amounts = [name for name, labels in self.pooled.items() if _are_amounts(labels)]
        parts = {
            "Left out": listing(self.left_out, 10, lambda name: f"{quoted(name)} ({self.left_out[name]})"),
            "Read as blank": listing(self.markers, 5, lambda name: f"{listing(self.markers[name])} in {quoted(name)}"),
            "Read as numbers": listing([*self.parsed, *self.amounts]),
            "Pooled as labels, though they look like amounts": listing(amounts),
            "Merged": listing(merged, 5, lambda name: f"{' with '.join(map(quoted, merged[name]))} in {quoted(name)}"),
        }
        if sentences := [f"{title}: {names}." for title, names in parts.items() if names]:
            if len(sentences) > 1 or set(self.left_out.values()) != {EMPTY}:
                sentences.append("To keep a column's labels as they are, make it a Categorical.")
            if self.numeric & self.left_out.keys() or DATES in self.left_out.values():
                sentences.append("To keep numbers, name them in bins.")
            if amounts or AMOUNTS in self.left_out.values():
                sentences.append("Give amounts one unit and one spelling. read_table reads 16,100 as a number too.")
            if DURATIONS in self.left_out.values():
                sentences.append("To keep durations, turn them into numbers, as with .dt.total_seconds().")
            warn(" ".join(sentences))


def choose_changes(
    source: DataSource, counting: CountOptions, wanted: Collection[Hashable], *, finds_markers: bool
) -> ColumnChanges:
    """Apply the rules to a source that can be read again. The ``wanted`` features are left out only if empty."""
    tallies = source.summarise(partial(_tally_columns, counting, source.is_one_frame))
    changes = _changes(tallies, counting, wanted, finds_markers)
    if class_markers := changes.markers.get(counting.class_node):  # Then fewer rows count than were tallied.
        counting = replace(counting, relabelling={counting.class_node: dict.fromkeys(class_markers)})
        tallies = source.summarise(partial(_tally_columns, counting, source.is_one_frame))
        changes = _changes(tallies, counting, wanted, finds_markers)
        changes.markers[counting.class_node] = class_markers
    return changes


def warn_of_unchanged(counts: Counts, counting: CountOptions, wanted: Collection[Hashable], bins: object) -> None:
    """Name the columns of an iterator that the rules would have changed, had there been a first pass."""
    own_counts = {name: counts.single(column).sum(axis=0) for column, name in enumerate(counts.names)}
    own_counts[counts.class_node] = counts.class_counts
    tallies = {
        name: Tally(counts.rows, Counter(dict(zip(states.labels, own.tolist(), strict=True))))
        for (name, own), states in zip(own_counts.items(), [*counts.states, counts.classes], strict=True)
        if name is not None and not states.has_own_order
    }
    changes = _changes(tallies, counting, wanted, finds_markers=True)
    many = [name for name in counting.features if name in tallies and len(tallies[name].rows) > FEW_NUMBERS]
    unbinned = [name for name in many if bins is not None and are_counts(name, list(tallies[name].rows))]
    if names := list(dict.fromkeys([*unbinned, *changes.left_out, *changes.relabelling()])):
        warn(
            f"An iterator can be read only once, so each label of {listing(names)} became a state, and nothing was "
            "binned, merged, pooled or left out. Pass a list of frames or a Dask DataFrame, or give the edges in bins "
            "or the labels in state_names."
        )


def _changes(
    tallies: Mapping[Hashable, Tally], counting: CountOptions, wanted: Collection[Hashable], finds_markers: bool
) -> ColumnChanges:
    changes = ColumnChanges()
    named = {*counting.bin_edges, *counting.bin_counts.keys() - counting.binned_if_numbers}
    for name, tally in tallies.items():
        is_class = name == counting.class_node
        is_free = not is_class and name not in wanted
        if not tally.filled and not is_class:
            changes.left_out[name] = EMPTY
        elif name in counting.declared_states or tally.is_given:
            continue
        elif name in named:
            _parse_amounts(changes, name, tally)
        elif is_free and len(tally.rows) > FEW_NUMBERS and isinstance(next(iter(tally.rows)), datetime.timedelta):
            changes.left_out[name] = DURATIONS
        elif is_free and _holds_dates(name, tally):
            changes.left_out[name] = DATES
        elif is_free and (name == _NETICA_ID or (counting.class_node is not None and _is_weighted_id(name, tally))):
            changes.left_out[name] = LIKE_AN_ID
        elif tally.has_fractions or (tally.is_numeric and not ID_NAME.search(str(name))):
            changes.numeric.add(name)
            # An array's columns, and a table's only feature, were chosen on purpose.
            if is_free and isinstance(name, str) and len(counting.features) > 1 and _holds_row_numbers(name, tally):
                changes.left_out[name] = LIKE_AN_ID
        elif is_class or not (finds_markers and name in counting.bin_counts and _parse(changes, name, tally)):
            _change_labels(changes, name, tally, is_free, finds_markers)
    return changes


def _change_labels(changes: ColumnChanges, name: Hashable, tally: Tally, is_free: bool, finds_markers: bool) -> None:
    """Enter the changes to one column of labels. Unless it ``is_free``, it is neither pooled nor left out."""
    markers = markers_among_text(tally.rows) if finds_markers else []
    seen = {label: count for label, count in tally.rows.items() if label not in markers}
    spelling = commonest_spellings(seen)
    rows: Counter[Hashable] = Counter()
    for label, count in seen.items():
        rows[spelling[label]] += count
    rare = _rare_labels(rows) if is_free else set()
    all_differ = len(rows) >= _FEWEST_IDS and max(rows.values()) <= 1
    if is_free and (all_differ or len(rare) == len(rows) or len(tally.rows) > tally.most):
        changes.left_out[name] = EMPTY if not rows else AMOUNTS if _are_amounts(rows) else LIKE_AN_ID
        return
    if markers:
        changes.markers[name] = markers
    if merged := {label: usual for label, usual in spelling.items() if label != usual and usual not in rare}:
        changes.merged[name] = dict(sorted(merged.items(), key=repr))
    if rare:
        changes.pooled[name] = [label for label in seen if spelling[label] in rare or folded_text(label) == OTHER]
        taken, possible = set(map(folded_text, tally.rows)), markers_among_text([*seen, *MARKERS_AMONG_TEXT])
        changes.other_markers[name] = [marker for marker in possible if folded_text(marker) not in taken]


def _parse(changes: ColumnChanges, name: Hashable, tally: Tally) -> bool:
    """Enter a column of text as numbers if its labels are amounts or measurements, and say whether they are."""
    are_many = bool(_rare_labels(tally.rows))
    if (are_many or any(UNIT.search(str(label)) for label in tally.rows)) and _parse_amounts(changes, name, tally):
        return True
    if are_many and len(tally.rows) <= tally.most and _are_measurements(tally.rows):
        changes.parsed.append(name)
        _note_markers(changes, name, tally)
    return name in changes.parsed


def _parse_amounts(changes: ColumnChanges, name: Hashable, tally: Tally) -> bool:
    """Enter a column of text as numbers if `read_amounts` can read it, and say whether it can."""
    labels = [label for label in tally.rows if not is_marker(label)]
    lists_all = len(tally.rows) <= tally.most and not tally.has_fractions
    if lists_all and (amounts := read_amounts(labels)):
        changes.amounts[name] = amounts
        changes.numeric.add(name)
        _note_markers(changes, name, tally)
    return name in changes.amounts


def _note_markers(changes: ColumnChanges, name: Hashable, tally: Tally) -> None:
    if markers := sorted(str(label) for label in tally.rows if is_marker(label)):
        changes.markers[name] = markers


def _are_measurements(labels: Iterable[Hashable]) -> bool:
    """Whether the labels spell numbers or blanks, and many of them fractions. Whole numbers as text may be codes."""
    numbers = [as_number(label) for label in labels if not is_marker(label)]
    return None not in numbers and 4 * sum(bool(number and number % 1) for number in numbers) > len(numbers)


def _are_amounts(labels: Iterable[Hashable]) -> bool:
    """Whether most labels are digits with a sign, unit or separator."""
    matches = [isinstance(own, str) and bool(_AMOUNT.fullmatch(own)) for own in islice(labels, limits.COLUMN_STATES)]
    return 2 * sum(matches) > len(matches)


def commonest_spellings(rows: Mapping[Hashable, float]) -> dict[Hashable, Hashable]:
    """For each label, the commonest that differs only in letter case or form.

    If that would leave one label, then letter case is what the column is about, as with the genotypes AA, Aa and aa.
    """
    keys = {label: folded_text(label) if isinstance(label, str) else label for label in rows}
    if len(set(keys.values())) in (1, len(rows)):
        return {label: label for label in rows}
    commonest: dict[Hashable, Hashable] = {}
    for label in sorted(in_order(rows), key=lambda label: -rows[label]):
        commonest.setdefault(keys[label], label)
    return {label: commonest[key] for label, key in keys.items()}


def _rare_labels(rows: Mapping[Hashable, float]) -> set[Hashable]:
    """Among many labels, those with too few rows, and any more that must go to leave room for "other"."""
    if len(rows) <= FEW_STATES:
        return set()
    most_cut = sorted(rows.values())[-limits.COLUMN_STATES] if len(rows) > limits.COLUMN_STATES else 0
    return {label for label, count in rows.items() if count < FEWEST_ROWS or count <= most_cut}


def _holds_dates(name: Hashable, tally: Tally) -> bool:
    """Whether nine in ten of a column's labels are dates. Just two are a before and an after, and are kept."""
    if tally.is_numeric and len(tally.rows) > 2 and are_serial_days(name, tally.low, tally.high):
        return True
    if tally.has_fractions or (tally.is_numeric and not (is_date(tally.low) and is_date(tally.high))):
        return False
    markers = markers_among_text(tally.rows)
    are_dates = [is_date(label) for label in islice(tally.rows, limits.COLUMN_STATES) if label not in markers]
    return sum(are_dates) > 2 and sum(are_dates) >= min(0.9 * len(are_dates), len(are_dates) - 1)


def _is_weighted_id(name: Hashable, tally: Tally) -> bool:
    """Whether many labels have one row each, though weights make it count for more. Each gives its class away."""
    are_labels = not tally.is_numeric or bool(ID_NAME.search(str(name)))
    return are_labels and FEW_STATES < len(tally.rows) == tally.filled < tally.rows.total()


def _holds_row_numbers(name: str, tally: Tally) -> bool:
    """Whether whole numbers all differ, and fill their range so densely that they cannot be measurements."""
    if tally.has_fractions or tally.filled < _FEWEST_IDS or max(tally.rows.values()) > 1:
        return False
    if name in _UNNAMED_INDEX:
        return True
    span = tally.high - tally.low + 1
    return FEW_STATES < span == tally.filled or _FEWEST_IDS_WITH_GAPS <= tally.filled <= span <= 2 * tally.filled
