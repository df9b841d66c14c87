"""Numbers as people write them, with a decimal point or a decimal comma, and perhaps a currency or per cent sign."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

DECIMAL_MARKS = (".", ",")
UNIT = re.compile(r"[%‰$¢£¥\u20a0-\u20c0]")
SHARES = frozenset("%‰")  # The other units are money.
_WITH_UNIT = re.compile(rf"([+-]?){UNIT.pattern} ?(.+)|(.+?) ?{UNIT.pattern}")
# Accountants write a negative amount in brackets, or with its sign last. Without decimals, "20-" is more often a range.
_NEGATIVE = re.compile(r"\((.+)\)|(.+[.,]\d+)-")
# The minus sign and full-width characters. Unicode's compatibility forms would also turn the 10² of a label into 102.
_TO_ASCII = {ord("−"): "-"} | {ord("！") + offset: chr(ord("!") + offset) for offset in range(94)}

# A leading zero, or more digits than a float keeps, makes a code rather than a number.
_WHOLE = r"(?:0|[1-9]\d{0,14})"
_EXPONENT = r"(?:[eE][+-]?\d{1,3})?"
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE | re.ASCII)
_PLAIN = {
    ".": re.compile(rf"[+-]?(?:{_WHOLE}(?:\.\d+)?|\.\d+|[1-9]\d+\.\d+){_EXPONENT}", re.ASCII),
    ",": re.compile(rf"[+-]?(?:{_WHOLE}(?:,\d+)?|,\d+|[1-9]\d+,\d+){_EXPONENT}", re.ASCII),
}
# The commonest of those, which every parser of floats reads alike.
_USUAL = r"-?(?:0|[1-9][0-9]{0,14})(?:[.][0-9]+)?(?:[eE][+-]?[0-9]{1,2})?"
_MANY = 256
_HUNDREDS = re.compile(r"[^\d.,]*\d{3}[^\d.,]*")
# Numbers whose thousands are grouped by one character throughout.
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, '’])\d{3}(?:\1\d{3}){0,3}(?:\.\d+)?", re.ASCII),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '’])\d{3}(?:\1\d{3}){0,3}(?:,\d+)?", re.ASCII),
}


def plain_number(text: str, mark: str) -> str | None:
    """The number that a text spells, written with a decimal point and no thousands marks or unit, or None."""
    text = text if text.isascii() else re.sub(r"\s", " ", text).translate(_TO_ASCII)
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    if amount := _WITH_UNIT.fullmatch(text):
        text = amount[3] or amount[1] + amount[2]
    if _PLAIN[mark].fullmatch(text):
        return text.replace(",", ".")
    grouped = _GROUPED[mark].fullmatch(text)
    if grouped:
        return text.replace(grouped[1], "").replace(",", ".")
    return text if _INFINITY.fullmatch(text) else None


def read_numbers(labels: Sequence[Any], mark: str) -> np.ndarray:
    """`read_number` of each label. If there are many texts, pandas converts the usual ones all at once."""
    numbers = np.full(len(labels), math.nan)
    if len(labels) > _MANY and set(map(type, labels)) == {str}:
        texts = pd.Series(labels, dtype="string")
        is_usual = texts.str.fullmatch(_USUAL.replace("[.]", f"[{mark}]")).to_numpy(bool, na_value=False)
        usual = texts[is_usual] if mark == "." else texts[is_usual].str.replace(mark, ".")
        numbers[is_usual] = usual.astype("Float64").to_numpy(float)
    for position in np.flatnonzero(np.isnan(numbers)).tolist():
        numbers[position] = read_number(labels[position], mark)
    return numbers


def read_number(label: str | float, mark: str) -> float:
    """The number that one label is or spells, or NaN."""
    if not isinstance(label, str):
        return label
    text = plain_number(label, mark)
    return math.nan if text is None else float(text)


def is_number(label: str | float) -> bool:
    """Whether a label is a number with either decimal mark."""
    return not all(math.isnan(read_number(label, mark)) for mark in DECIMAL_MARKS)


def mark_of_money(amounts: Sequence[str]) -> str:
    """The decimal mark of amounts that are numbers with either mark, such as $1,200 or 833 €.

    Beside a whole amount in the hundreds, a mark groups thousands. Otherwise a sign that comes last goes with a comma.
    """
    marks = set(DECIMAL_MARKS).intersection("".join(amounts))
    if marks and any(_HUNDREDS.fullmatch(amount) for amount in amounts):
        return "." if "," in marks else ","
    return "," if any(UNIT.match(amount[-1:]) for amount in amounts) else "."
