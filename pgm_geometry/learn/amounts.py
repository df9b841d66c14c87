"""Reading a column of text such as 13.99%, $16,100 or 2,5 as numbers."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from pgm_geometry.labels.matching import Matcher
from pgm_geometry.labels.notes import NodeNotes
from pgm_geometry.labels.numerals import DECIMAL_MARKS, SHARES, UNIT, mark_of_money, read_numbers


class Amounts(NamedTuple):
    """How a column spells its numbers, as a model's notes say it, and the number of each label."""

    unit: str
    decimal: str
    numbers: dict[Hashable, float]


def read_amounts(labels: Sequence[Hashable]) -> Amounts | None:
    """The labels as numbers, or None unless a model with the notes would read them all alike.

    They must have one unit, or else none and a comma that can only be a decimal mark.
    """
    texts = [label.strip() for label in labels if isinstance(label, str)]
    units = set(UNIT.findall("".join(texts)))
    if len(texts) < len(labels) or len(units) > 1:
        return None
    unit = "".join(units)
    readings = {mark: own for mark in DECIMAL_MARKS if np.isfinite(own := read_numbers(texts, mark)).all()}
    if not readings or (not unit and "." in readings):
        return None
    mark = mark_of_money(texts) if len(readings) > 1 and unit not in SHARES else next(iter(readings))
    numbers = readings[mark].tolist()
    if list(map(Matcher((), NodeNotes(unit=unit, decimal=mark)).number, labels)) != numbers:
        return None
    return Amounts(unit, mark, dict(zip(labels, numbers, strict=True)))
