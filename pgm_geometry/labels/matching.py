"""Matching a label in data to a name in a model."""

import datetime
import difflib
import numbers
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pgm_geometry.caching import cached_property
from pgm_geometry.errors import DataError, ModelError, choices, listing, quoted
from pgm_geometry.labels.notes import NO_NODE_NOTES, NodeNotes
from pgm_geometry.labels.precision import comparable_numbers, edge_aliases, shortest_decimal

StateNames: TypeAlias = Mapping[Hashable, Sequence[Hashable]]
Case: TypeAlias = Mapping[Any, Any]

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_PADDED = re.compile(r"0\d+", re.ASCII)
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:[ T](\d\d(?::\d\d){0,2}(?:\.\d+)?)(Z|[+-]\d\d:\d\d)?)?", re.ASCII)
_FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")
_NEAR = 0.7  # The least similarity, by difflib's ratio, of a mistyped name to the right one.


def is_blank(value: object) -> bool:
    """Whether a cell holds nothing: None, NaN, NA, NaT or only white space."""
    if isinstance(value, str):
        return not value.strip()
    return pd.isna(value) is True  # type: ignore[call-overload]


def plain_text(label: object) -> str:
    """A label as text, without outer spaces and in one Unicode form."""
    return unicodedata.normalize("NFC", str(label)).strip()


def folded_text(label: object) -> str:
    """A label as text, without outer spaces, letter case or compatibility forms such as full-width letters."""
    return unguarded(unicodedata.normalize("NFKC", str(label)).strip()).casefold()


def unguarded(text: str) -> str:
    """Text without the apostrophe that keeps a spreadsheet from running a cell such as ``+ve`` as a formula."""
    return _FORMULA_GUARD.sub("", text)


def as_number(label: object) -> int | float | None:
    """The number that a label is or spells, or None."""
    if isinstance(label, numbers.Integral | np.bool_):
        return int(label)
    if isinstance(label, np.float32 | np.float16):
        return float(str(label))  # The decimal that was stored, not its binary neighbour.
    if isinstance(label, numbers.Real | Decimal):
        return float(label)
    if isinstance(label, str) and len(text := label.strip().replace("−", "-")) < 400 and _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return None


def _short_form(label: object) -> str | float | None:
    """A time in one of its ISO 8601 spellings, or a fraction without the error of a widened 4-byte float, or None."""
    if isinstance(label, str | datetime.date | np.datetime64) and (moment := _MOMENT.fullmatch(str(label).strip())):
        day, time, zone = moment.groups("")
        return day + time.rstrip("0:.") + zone.replace("Z", "+00:00")
    number = as_number(label)
    return shortest_decimal(number) if isinstance(number, float) and number % 1 > 0 else None


class Matcher:
    """Finds which of some names, of variables or of states, a user's label stands for.

    The rules are tried from strict to loose: equal values, equal text, equal text in any letter case, equal
    numbers, the same time or 4-byte float in another form, and an interval that holds the number. A label is matched
    only if just one name fits. A node's ``notes`` add its states' captions and ranges, and how its numbers are spelt.
    """

    def __init__(self, names: Iterable[Hashable], notes: NodeNotes = NO_NODE_NOTES) -> None:
        self.names, self.notes = tuple(names), notes
        self.exact = {name: position for position, name in enumerate(self.names)}

    @classmethod
    def of(cls, names: "Iterable[Hashable] | Matcher") -> "Matcher":
        """A matcher for the names, unless they are one already."""
        return names if isinstance(names, Matcher) else cls(names)

    def find(self, label: object) -> int | None:
        """The position of the one name that the label stands for, or None."""
        fits = self.candidates(label)
        return fits[0] if len(fits) == 1 else None

    def candidates(self, label: object) -> list[int]:
        """The positions of the names that fit the label, under the first rule that any name meets."""
        try:
            return [self.exact[label]]
        except KeyError:
            pass
        except TypeError:
            return []
        by_text, by_folded, by_number = self._loose
        folded = folded_text(label)
        if fits := by_text.get(plain_text(label)) or by_folded.get(folded) or self.by_caption.get(folded):
            return fits
        number = self.number(label)
        fits = [] if number is None else by_number.get(number, [])
        fits = [i for i in fits if not _different_codes(label, self.names[i])]
        if not fits and self._by_short_form:
            fits = self._by_short_form.get(_short_form(label), [])
        if fits or number is None:
            return fits
        if isinstance(label, np.float32 | np.float16):
            number = comparable_numbers(np.array([label]), (interval for _, interval in self.intervals)).item()
        return self.holders(number)

    def number(self, label: object) -> int | float | None:
        """The number that a label is or spells. With the column's unit or decimal comma, it may group thousands."""
        unit, has_comma = self.notes.unit, self.notes.decimal == ","
        if isinstance(label, str) and ((unit and unit in label) or (has_comma and "," in label)):
            label = label.replace("(", "-").replace(")", "") if unit else label  # As accountants write a loss.
            label = re.sub(rf"(?<=\d)[{'.' if has_comma else ','}\s](?=\d{{3}}(?!\d))", "", label.replace(unit, "", 1))
            return as_number(label.replace(",", ".") if has_comma else label)
        return as_number(label)

    def is_blank(self, label: object) -> bool:
        """Whether a label that is no name holds nothing, or is one of the notes' markers for a blank."""
        return is_blank(label) or bool(self.notes.missing and self.markers.candidates(label))

    @cached_property
    def markers(self) -> "Matcher":
        """The matcher of the markers for a blank."""
        return Matcher(self.notes.missing)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether every name stands for an interval of numbers."""
        return len(self.intervals) == len(self.names)

    @cached_property
    def by_caption(self) -> dict[str, list[int]]:
        """The positions of the names that have each caption, as `folded_text`."""
        index: dict[str, list[int]] = {}
        for name, caption in self.notes.state_captions.items():
            index.setdefault(folded_text(caption), []).append(self.exact[name])
        return index

    def holders(self, number: float) -> list[int]:
        """The positions of the intervals that hold a number, under the rule of `edge_aliases`."""
        number = self.aliases.get(number, number)
        return [position for position, interval in self.intervals if _holds(interval, number)]

    def complaint(self, label: object) -> str:
        """Sentences that say why `find` gave None, and what is valid."""
        if fits := self.candidates(label):
            return f"It could mean any of {listing(self.names[i] for i in fits)}: write one of them exactly."
        if self.names and self.is_numeric and as_number(label) is None:
            return f"It is no number either. {choices(label, self.names)}"
        return choices(label, self.names)

    @cached_property
    def intervals(self) -> list[tuple[int, pd.Interval]]:
        """The interval of numbers that each name is or stands for, if it has one, with its position."""
        return [
            (position, name)
            for position, name in enumerate(self.notes.ranges.get(name, name) for name in self.names)
            if isinstance(name, pd.Interval) and isinstance(name.left, numbers.Real)
        ]

    @cached_property
    def aliases(self) -> dict[float, float]:
        """The `edge_aliases` of the intervals."""
        return edge_aliases(interval for _, interval in self.intervals)

    @cached_property
    def _loose(self) -> tuple[dict[object, list[int]], ...]:
        indexes: tuple[dict[object, list[int]], ...] = ({}, {}, {})
        for position, name in enumerate(self.names):
            for index, key in zip(indexes, (plain_text(name), folded_text(name), as_number(name)), strict=True):
                index.setdefault(key, []).append(position)
        return indexes

    @cached_property
    def _by_short_form(self) -> dict[object, list[int]]:
        index: dict[object, list[int]] = {}
        for position, form in enumerate(map(_short_form, self.names)):
            if form is not None:
                index.setdefault(form, []).append(position)
        return index


def _different_codes(label: object, name: object) -> bool:
    """Whether two texts, such as "007" and "7", are different codes though they spell one number."""
    texts = [text.strip() for text in (label, name) if isinstance(text, str)]
    return len(texts) == 2 and any(map(_PADDED.fullmatch, texts))


def _holds(interval: pd.Interval, number: float) -> bool:
    return number in interval or (abs(number) == np.inf and number in (interval.left, interval.right))


def find_name(label: object, names: Iterable[Hashable] | Matcher, role: str, place: str = "in the model") -> Hashable:
    """The name that a user's argument stands for, or a `ModelError` that offers the nearest."""
    matcher = Matcher.of(names)
    if (position := matcher.find(label)) is None:
        raise ModelError(f"The {role} {quoted(label)} is not {place}. {matcher.complaint(label)}")
    return matcher.names[position]


def find_state(variable: Hashable, label: object, states: Iterable[Hashable] | Matcher) -> int:
    """The position of a variable's state, or a `DataError` that lists the valid ones."""
    matcher = Matcher.of(states)
    if (position := matcher.find(label)) is None:
        raise DataError(f"{quoted(label)} is not a state of {quoted(variable)}. {matcher.complaint(label)}")
    return position


def refuse_typos(unmatched: Iterable[Hashable], absent: Iterable[Hashable], remedy: str) -> None:
    """Raise a `DataError` if a name that matched nothing is near one that was not given.

    Names with different numbers in them, such as week1 and week2, are not near.
    """
    by_digits: dict[str, dict[str, Hashable]] = {}
    for name in absent:
        by_digits.setdefault(re.sub(r"\D", "", str(name)), {})[folded_text(name)] = name
    for name in unmatched:
        alike = by_digits.get(re.sub(r"\D", "", str(name)), {})
        for near in difflib.get_close_matches(folded_text(name), alike, n=1, cutoff=_NEAR):
            raise DataError(f"{quoted(name)} matches no variable. Did you mean {quoted(alike[near])}? {remedy}")


def match_columns(columns: Iterable[Hashable], variables: Iterable[Hashable] | Matcher) -> dict[Hashable, int]:
    """The position of each variable's column. Variables without one are left out.

    An exact name wins. Two columns that fit one variable equally well are an error.
    """
    columns, matcher = list(columns), Matcher.of(variables)
    places = {column: position for position, column in enumerate(columns) if column in matcher.exact}
    if len(places) == len(columns):  # Every column is spelled as its variable is, and none is repeated.
        return {variable: places[variable] for variable in matcher.names if variable in places}
    exact: dict[int | None, list[int]] = {}
    loose: dict[int | None, list[int]] = {}
    for position, column in enumerate(columns):
        (exact if column in matcher.exact else loose).setdefault(matcher.find(column), []).append(position)
    found = {}
    for number, variable in enumerate(matcher.names):
        positions = exact.get(number) or loose.get(number, [])
        if len(positions) > 1:
            raise DataError(
                f"The columns {listing(columns[i] for i in positions)} all stand for {quoted(variable)}. "
                "Keep one, and rename or drop the rest."
            )
        if positions:
            found[variable] = positions[0]
    return found


def label_index(labels: Iterable[Hashable], name: Hashable = None) -> pd.Index:
    """An index that keeps labels as they are: tuples stay tuples, and mixed types are not coerced."""
    labels = list(labels)
    kinds = {type(label) for label in labels}
    natural = len(kinds) == 1 and issubclass(kinds.pop(), str | int | float | np.number | np.bool_)
    return pd.Index(labels, dtype=None if natural else object, name=name, tupleize_cols=False)


def unused_names(wanted: Iterable[str], names: Iterable[str], key: Callable[[str], str] = str) -> list[str]:
    """The wanted names, with a number after any that is taken. Two names clash if their keys are equal."""
    taken, chosen = set(map(key, names)), []
    for name in wanted:
        free, number = name, 1
        while key(free) in taken:
            number += 1
            free = f"{name} {number}"
        taken.add(key(free))
        chosen.append(free)
    return chosen
