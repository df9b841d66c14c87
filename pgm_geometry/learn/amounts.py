"""Reading a column of text such as 13.99% or $16,100 as numbers."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from pgm_geometry.labels.matching import Matcher
from pgm_geometry.labels.notes import NodeNotes
from pgm_geometry.labels.numerals import DECIMAL_MARKS, SHARES, UNIT, read_numbers


class Amounts(NamedTuple):
    """How a column spells its numbers, as a model's notes say it, and the number of each label."""

    unit: str
    decimal: str
    numbers: dict[Hashable, Hashable]


def read_amounts(labels: Sequence[Hashable]) -> Amounts | None:
    """The labels as numbers, or None unless they have one unit and a model with the notes would read them all alike.

    Where either decimal mark fits, money takes the one that leaves fewer fractions: a price seldom has three decimals.
    """
    texts = [label.strip() for label in labels if isinstance(label, str)]
    units = set(UNIT.findall("".join(texts)))
    if len(texts) < len(labels) or len(units) != 1:
        return None
    (unit,) = units
    readings = {mark: own for mark in DECIMAL_MARKS if np.isfinite(own := read_numbers(texts, mark)).all()}
    marks = list(readings) if unit in SHARES else sorted(readings, key=lambda own: np.count_nonzero(readings[own] % 1))
    for mark in marks[:1]:
        numbers = readings[mark].tolist()
        if list(map(Matcher((), NodeNotes(unit=unit, decimal=mark)).number, labels)) == numbers:
            return Amounts(unit, mark, dict(zip(labels, numbers, strict=True)))
    return None
