"""A tornado chart: how far each of the nearest probabilities can move before a case's decision changes."""

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy import special

from pgm_geometry.display import probability_text
from pgm_geometry.explain.sensitivity import each_once, flipping_entries
from pgm_geometry.labels.notes import NO_NOTES, Notes
from pgm_geometry.plot.style import (
    BLUE,
    ORANGE,
    Picture,
    add_legend,
    add_notice,
    add_rows,
    add_title,
    available_size,
    escaped,
    short,
    text_width,
    tint,
    wrapped,
)

_BARS_SHOWN = 12
_LINE, _FRAME = 11.5, 125  # In points: the height of a line of a label, and that of the title, scale and legend.
_LABEL_LETTERS = 46
_WIDEST = 12  # The most powers of ten on each side of the scale.
_KEEPS: dict[str, Any] = {"facecolor": tint(BLUE, 0.18)}
_FLIPS: dict[str, Any] = {"facecolor": tint(ORANGE, 0.55), "edgecolor": ORANGE, "hatch": "////", "linewidth": 0}


class _Flip(NamedTuple):
    """One end of an entry's range: its side (−1 or 1), its value, and its distance in powers of ten of the odds."""

    side: int
    value: float
    distance: float


def tornado_picture(table: pd.DataFrame, target: Hashable, decision: Hashable, notes: Notes = NO_NOTES) -> Picture:
    """Chart the CPT entries of a `sensitivity` table that are nearest to changing the decision.

    If none can change it, those that move its probability or its expected utility fastest are charted instead.
    """
    flipping, has_utilities = flipping_entries(table), table["state"].isna().any()
    entries = flipping if len(flipping) else each_once(table[table["state"].notna() & (table["derivative"] != 0)])
    title = f"What {short(notes.name(target))} = {short(notes.state(target, decision))} hangs on"
    note = "Each probability moves alone, and the rest of its row in proportion."
    if flipping.empty:
        note += " None can change the decision, however far it moves. These count most."
    elif len(entries) > _BARS_SHOWN:
        note += f" These are the nearest {_BARS_SHOWN} of {len(entries):,} that can change the decision."
    if notes.tuned_for is not None:
        note += " These numbers were tuned to decide, and are not the data's frequencies."
    if has_utilities:
        note += " Utilities are not drawn."
    shown: list[Any] = list(entries.head(_BARS_SHOWN).itertuples())
    labels = [_label(entry, notes) for entry in shown]
    margin = max((text_width(line, 9) for label in labels for line in label), default=0)
    row = 10 + _LINE * max(map(len, labels), default=1)
    size = (max(6.4, (margin + 340) / 72), (row * len(shown) + _FRAME) / 72)
    if len(flipping):
        bars = partial(_add_ranges, [_flips(entry.value, entry.low, entry.high) for entry in shown])
    else:
        measure = "expected utility" if has_utilities else "probability"
        bars = partial(_add_slopes, [entry.derivative for entry in shown], measure)
    texts = ["\n".join(label) for label in labels]
    return Picture(partial(_draw, title, note, texts, bars), size, "".join([title, *texts]))


def _label(entry: Any, notes: Notes) -> list[str]:
    """The lines of an entry's name, which end with its value."""
    pairs = [(entry.node, entry.state), *entry.given]
    own, *given = (f"{short(notes.name(node), 32)}={short(notes.state(node, state), 24)}" for node, state in pairs)
    *first, last = wrapped(f"P({own}{' | ' if given else ''}{', '.join(given)})", _LABEL_LETTERS)
    return [*first, f"{last} = {probability_text(entry.value)}"]


def _flips(value: float, low: float, high: float) -> list[_Flip]:
    ends = [(side, end) for side, end, can_flip in ((-1, low, low > 0), (1, high, high < 1)) if can_flip]
    return [
        _Flip(side, end, 0.0 if end == value else abs(special.logit(end) - special.logit(value)) / math.log(10))
        for side, end in ends
    ]


def _draw(title: str, note: str, labels: list[str], add_bars: Callable[[Axes, float], None], ax: Axes) -> None:
    if not labels:
        add_title(ax, title)
        return add_notice(ax, "No single probability of the model can change this decision, however far it moves.")
    add_title(ax, title, note, share=0.5)
    lines = max(label.count("\n") + 1 for label in labels)
    size = float(np.clip((available_size(ax)[1] - _FRAME) / len(labels) / lines * 0.75, 4, 9))
    add_bars(ax, size)
    add_rows(ax, range(len(labels)), labels, size)
    ax.set_ylim(len(labels) - 0.3, -0.7)


def _add_slopes(derivatives: list[float], measure: str, ax: Axes, size: float) -> None:
    """A bar for how fast each entry moves the decision's probability or expected utility."""
    steps = np.array(derivatives) / 100
    bars = ax.barh(range(len(steps)), steps, height=0.62, color=np.where(steps > 0, BLUE, ORANGE))
    ax.bar_label(bars, [f"{step:+.2g}".replace("-", "−") for step in steps], padding=4, size=size)
    reach = 1.45 * np.abs(steps).max()
    ax.set(xlim=(-reach, reach), xticks=[0])
    ax.set_xlabel(f"change in the decision's {measure} per 0.01 added, at the present rate", size=9)


def _add_ranges(flips: list[list[_Flip]], ax: Axes, size: float) -> None:
    """A bar for each entry, which shows where the decision stays and where it changes."""
    nearest = [min(flip.distance for flip in own) for own in flips]
    reach = float(np.clip(1.5 * max(filter(math.isfinite, nearest), default=1), math.log10(2.5), _WIDEST))
    for row, own in enumerate(flips):
        ax.barh(row, 2 * reach, left=-reach, height=0.62, **_KEEPS)
        for side, value, distance in own:
            start = min(distance, reach)
            ax.barh(row, side * (reach - start), left=side * start, height=0.62, **_FLIPS)
            # The number goes in the range that keeps the decision, unless that is too short to hold two.
            text = f"{probability_text(value)}{'' if distance <= reach else ', off the scale'}"
            style: dict[str, Any] = {"ha": "right" if side > 0 else "left", "va": "center_baseline", "size": size}
            if len(own) == 2 and sum(min(flip.distance, reach) for flip in own) < 0.6 * reach:
                style |= {"ha": "left" if side > 0 else "right", "backgroundcolor": "white"}
            offset = (6 if style["ha"] == "left" else -6, 0)
            ax.annotate(escaped(text), (side * start, row), offset, textcoords="offset points", **style)
    ax.axvline(0, color="white", linewidth=1.5, zorder=1.5)
    step = 10 ** math.ceil(reach / 3)
    factors = [factor for factor in ((2, 5) if reach < 1 else (step, step**2)) if math.log10(factor) <= reach]
    places = [side * math.log10(factor) for side in (-1, 1) for factor in factors]
    texts = [f"{sign}{factor:,}" for sign in "÷×" for factor in factors]
    ax.set_xticks([0, *places], ["now", *texts])
    ax.set_xlim(-reach, reach)
    ax.set_xlabel("change in the probability's odds", size=9)
    keys = [Patch(label="the decision stays", **_KEEPS), Patch(label="it changes, past the number shown", **_FLIPS)]
    add_legend(ax, keys, drop=32)
