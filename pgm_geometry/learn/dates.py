"""Telling dates from other labels, however they are spelt."""

import datetime
import re

import numpy as np
import pandas as pd

_YEAR = r"(?:1[89]|2[01])\d\d"
_MONTH = r"(?:0?[1-9]|1[0-2])"
_DAY = r"(?:0?[1-9]|[12]\d|3[01])(?:st|nd|rd|th|er)?"
_ENGLISH_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)"
)
_WORD = r"[^\W\d]{3,12}"
_GAP = r"[-/._, ]{1,2}"
_SPELLINGS = (
    rf"{_YEAR}{_GAP}(?:{_MONTH}|{_WORD}){_GAP}{_DAY}\.?",  # 2024-01-31
    rf"{_DAY}{_GAP}{_DAY}{_GAP}{_YEAR}|{_DAY}[-/.]{_DAY}[-/.]\d\d|\d\d[-/.]\d\d[-/.]\d\d",  # 31.01.2024, 1/31/24
    rf"{_YEAR}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:\d{{4}}|\d{{6}})?",  # 20240131, perhaps with a time
    r"(?:0[1-9]|1[0-2])/(?:0[1-9]|[12]\d|3[01])|(?:1[3-9]|2\d|3[01])/(?:0[1-9]|1[0-2])",  # 01/31, 31/01
    rf"{_DAY}{_GAP}(?:de |of )?{_WORD}{_GAP}(?:de )?{_YEAR}|{_WORD}{_GAP}{_DAY}{_GAP}{_YEAR}",  # 31. Januar 2024
    rf"(?:{_DAY}[-/. ]?)?{_ENGLISH_MONTH}[-/., ]{{0,2}}(?:{_DAY}{_GAP})?(?:{_YEAR}|\d\d?)",  # 31-Jan-24, Dec-2011
    rf"{_DAY}[- ]{_ENGLISH_MONTH}",  # 31 Jan
    rf"{_YEAR}[-/](?:0[1-9]|1[0-2])|{_MONTH}/{_YEAR}|{_YEAR}[- ]?(?:q[1-4]|w\d\d)|q[1-4][- ]{_YEAR}",  # 2024-01
    rf"{_YEAR}[年년] ?{_MONTH}[月월](?: ?{_DAY}[日일])?",
)
_TIME = r"(?:[t:_]|,? (?:at |- )?)\d\d?:?\d\d.{0,24}"
_BEFORE = r"(?:[^\W\d]{2,12}\.?|\d\d?:\d\d(?::\d\d)?(?: [ap]m)?),? "  # A weekday or a time.
_DATE = re.compile(rf"(?:{_BEFORE})?(?:{'|'.join(_SPELLINGS)})(?:{_TIME})?", re.IGNORECASE)
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datum|day)$|^date[\W_])|[a-z]Date$")


def is_date(label: object) -> bool:
    """Whether a label is or spells a day, a month, a quarter or a moment."""
    if isinstance(label, datetime.date | np.datetime64 | pd.Period):
        return True
    return bool(_DATE.fullmatch(str(label).strip().removesuffix(".0")))


def are_serial_days(name: object, low: float, high: float) -> bool:
    """Whether a column is named like a date, and its numbers could be a spreadsheet's days from 1970 to 2050."""
    return bool(_DATE_NAME.search(str(name))) and 25_569 <= low <= high <= 55_153
