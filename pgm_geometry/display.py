"""How results show themselves: as a few sentences and tables, in a terminal and in a notebook."""

import html
import math
from collections.abc import Hashable, Iterable, Mapping
from typing import TypeAlias

import pandas as pd

from pgm_geometry.pickling import Described

Part: TypeAlias = str | pd.DataFrame
"""A paragraph, or a table."""


class Result(Described):
    """The base of a result, which shows its `_parts` as its ``repr`` and as HTML."""

    def _parts(self) -> list[Part]:
        raise NotImplementedError

    def __repr__(self) -> str:
        with pd.option_context("display.float_format", "{:.4g}".format):
            return "\n".join(part if isinstance(part, str) else repr(part) for part in self._parts())

    def _repr_html_(self) -> str:
        return as_html(self._parts())


def as_html(parts: Iterable[Part]) -> str:
    """Paragraphs and tables for a notebook. Users' text stays text."""
    paragraph = '<p style="white-space: pre-wrap">{}</p>'
    return "\n".join(
        paragraph.format(html.escape(part))
        if isinstance(part, str)
        else part.to_html(max_rows=60, max_cols=20, float_format="{:.4g}".format)
        for part in parts
    )


def name_text(name: Hashable) -> str:
    """A variable or state as a person would write it, with control characters spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))


def percentage(share: float) -> str:
    """A share with about three digits. It reads 0% or 100% only if it is just that, and a dash if it is undefined."""
    if math.isnan(share):
        return "-"
    if share < 0:
        return f"{100 * share:.3g}%".replace("-", "−", 1)
    if share in (0, 1):
        return f"{abs(share):.0%}"
    if share < 1e-5 or share > 1 - 1e-5:
        return "under 0.001%" if share < 0.5 else "over 99.999%"
    decimals = 3 if share > 0.9999 else 2 if share > 0.999 else None
    return f"{100 * share:.3g}%" if decimals is None else f"{share:.{decimals}%}"


def probability_text(probability: float, digits: int = 3) -> str:
    """A probability with a few digits, and with more if it would otherwise read as 1."""
    nines = int(-math.log10(1 - probability)) if probability < 1 else 0
    return f"{probability:.{max(digits, nines + 2)}g}"


def basis(error: float) -> str:
    """Whether a probability is exact or sampled."""
    return f"sampled, standard error {100 * error:.2g}%" if error else "exact"


def recall_text(recall: Mapping[Hashable, float]) -> str:
    """The recall of each option that the model chooses."""
    shown = {option: share for option, share in recall.items() if not math.isnan(share)}
    return ", ".join(f"{percentage(share)} for {name_text(option)}" for option, share in shown.items())


def counted(count: int, noun: str) -> str:
    """A number with its noun, such as "1 finding" or "2 findings"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
