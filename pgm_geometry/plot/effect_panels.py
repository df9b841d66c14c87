"""The panels of `plot.effects`: a step curve for numbers, bars for labels, and a heat map for a pair."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import FuncFormatter, MaxNLocator

from pgm_geometry.plot.labelled_polynomial import Sides
from pgm_geometry.plot.mean_effects import Effect, mean_effects
from pgm_geometry.plot.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RULE,
    Picture,
    add_notice,
    add_title,
    all_names,
    available_size,
    escaped,
    number,
    short,
    short_names,
    sign_mark,
    text_width,
    wrapped,
)
from pgm_geometry.polynomial.wording import rising_ranges, shown_state_names, shown_states, shown_variables
from pgm_geometry.surface.rule import Rule

_MOST_BARS, _MOST_ACROSS, _MOST_TICKS = 16, 12, 8
_SHADES = LinearSegmentedColormap.from_list("effect", [ORANGE, "#e4e6ea", BLUE])  # Zero is grey, so that blank differs.

# In points: a panel's width, the least height of a curve and of a bar, the room for a title and for a scale, and the
# height of the picture's own title.
_WIDTH, _CURVE, _BAR, _ABOVE, _BELOW, _FRAME = 250, 105, 11.5, 30, 24, 75
_SIZE = 8


@dataclass(frozen=True)
class _Panel:
    """One chart, with the height that it needs and the room for its labels on three sides, in points."""

    title: str
    draw: Callable[[Axes], None]
    height: float
    left: float
    right: float = 14
    below: float = _BELOW


def effects_picture(
    rule: Rule,
    prefer: Hashable = None,
    over: Hashable = None,
    *,
    data: Any = None,
    n_samples: int | None = None,
    random_state: Any = 0,
    columns: int = 3,
    rows: int = 5,
) -> Picture:
    """Draw up to so many rows of findings, and then a row of the strongest pairs. Bar charts share a scale."""
    pair = rule.find_pair(prefer, over)
    sides = Sides.of_scores(rule, pair)
    singles, pairs = mean_effects(rule, pair, data, n_samples, random_state, columns)
    shown = singles[: columns * rows]
    is_curve = [_edges(rule, effect) is not None for effect in shown]
    bars = list(compress(shown, np.logical_not(is_curve)))
    # One wild curve would flatten all the others, so each shares a scale only with the narrower half of them.
    curves = sorted(compress(shown, is_curve), key=lambda effect: np.ptp(_limits(rule, [effect])))
    narrow = curves[: (len(curves) + 1) // 2]
    panels = [
        _single_panel(rule, effect, sides, _limits(rule, [effect, *narrow] if kind else bars))
        for effect, kind in zip(shown, is_curve, strict=True)
    ]
    grid = [panels[first : first + columns] for first in range(0, len(panels), columns)]
    cases = "the model's own cases" if data is None else "the rows"
    note = f"The mean change over {cases} if one finding alone is set, in {sides.meaning}."
    if len(shown) < len(singles):
        note += f" These are the {len(shown)} most important of {len(singles):,} findings."
    if any(is_curve):
        note += " Curves may differ in scale, and grey histograms show where the cases fall."
    if any(effect.forcing is not None and effect.forcing.any() for effect in shown):
        note += " Forced and impossible cases are left out of the means."
    if pairs:
        reach = max(float(np.nanmax(np.abs(effect.values))) for effect in pairs)
        grid.append([_pair_panel(rule, effect, reach) for effect in pairs])
        note += " A heat map shows what a pair adds beyond its own two effects, and is blank where no case falls."
    width = max(420, _WIDTH * max(map(len, grid), default=0))
    size = (width / 72, (sum(map(_row_height, grid)) + _FRAME + 40 * (not grid)) / 72)
    named = {v: rule.state_names[v] for effect in (*shown, *pairs) for v in effect.variables}
    user_text = all_names(shown_state_names(named, rule.notes), sides.title)
    return Picture(partial(_draw, f"Effects on {sides.title}", note, grid), size, user_text)


def _limits(rule: Rule, effects: Iterable[Effect]) -> tuple[float, float]:
    """The ends of a scale that holds all that is drawn of some effects."""
    values = np.nan_to_num(np.concatenate([[0], *(effect.values[_drawn_states(rule, effect)] for effect in effects)]))
    margin = 0.06 * np.ptp(values) or 1
    return values.min() - margin, values.max() + margin


def _row_height(row: Sequence[_Panel]) -> float:
    return _ABOVE + max(panel.height for panel in row) + max(panel.below for panel in row)


def _draw(title: str, note: str, grid: list[list[_Panel]], ax: Axes) -> None:
    if not grid:
        add_title(ax, title)
        return add_notice(ax, "No finding matters, so there are no effects.")
    add_title(ax, title, note, share=0.95)
    ax.set_axis_off()
    columns, whole = max(map(len, grid)), sum(map(_row_height, grid))
    width = max(available_size(ax)[0] - 15, 0.8 * _WIDTH * columns)  # On narrow axes, the margins shrink too.
    top = whole
    for row in grid:
        for place, panel in enumerate(row):
            left, right = place / columns + panel.left / width, (place + 1) / columns - panel.right / width
            inset = ax.inset_axes((left, (top - _ABOVE - panel.height) / whole, right - left, panel.height / whole))
            inset.set_in_layout(False)
            inset.set_title(escaped(panel.title), size=9, weight="bold", pad=4, loc="center")
            inset.spines[["top", "right"]].set_visible(False)
            inset.spines[["left", "bottom"]].set_color(RULE)
            inset.tick_params(color=RULE, labelsize=_SIZE, length=2.5, pad=2)
            inset.grid(False)
            panel.draw(inset)
        top -= _row_height(row)


def _title(rule: Rule, effect: Effect, room: float) -> str:
    """The findings' names in at most two lines, centred over so many points."""
    names = short_names(shown_variables(effect.variables, rule.notes).values(), int(room / 6.4)).values()
    if len(names) == 1:
        name, letters = rule.notes.name(effect.variables[0]), int(room / 6.4)
        lines = wrapped(short(name, 2 * letters), letters)
        return "\n".join(lines) if len(lines) <= 2 else short(name, letters)
    text = " × ".join(names)
    return text if 1.15 * text_width(text, 9) <= room else " ×\n".join(names)


def _edges(rule: Rule, effect: Effect) -> np.ndarray | None:
    """The edges of a finding's bins, lowest first, or None if it is not drawn as a curve."""
    (variable,) = effect.variables
    ranges = list(rising_ranges(variable, rule.state_names[variable], rule.notes).values())
    is_forced = effect.forcing is not None and effect.forcing.any()
    if len(ranges) < 3 or is_forced or any(a.right != b.left or not a.length for a, b in pairwise(ranges)):
        return None
    return np.array([ranges[0].left, *(each.right for each in ranges)], dtype=float)


def _states_in_order(rule: Rule, variable: Hashable) -> np.ndarray:
    states = rule.state_names[variable]
    return np.array(list(rising_ranges(variable, states, rule.notes) or range(len(states))))


def _commonest(order: np.ndarray, shares: np.ndarray, most: int = _MOST_BARS) -> np.ndarray:
    """The states that get a label, which are the commonest if there are too many, in the same order."""
    return order[np.sort(np.argsort(-shares[order], kind="stable")[:most])]


def _drawn_states(rule: Rule, effect: Effect) -> np.ndarray:
    """The positions of the states that a finding's panel shows, in order. Many labels are sorted by their effects."""
    (variable,) = effect.variables
    order = _states_in_order(rule, variable)
    if _edges(rule, effect) is not None:
        return order
    order = _commonest(order, effect.shares)
    if len(order) <= 4 or rising_ranges(variable, rule.state_names[variable], rule.notes):
        return order
    return order[np.argsort(-effect.values[order], kind="stable")]


def _single_panel(rule: Rule, effect: Effect, sides: Sides, limits: tuple[float, float]) -> _Panel:
    (variable,), order, edges = effect.variables, _drawn_states(rule, effect), _edges(rule, effect)
    values, shares = effect.values[order], effect.shares[order]
    if edges is not None:
        draw = partial(_draw_curve, _finite_edges(edges, rule.notes[variable].span), values, shares, limits)
        return _Panel(_title(rule, effect, _WIDTH - 50), draw, _CURVE, 36)
    states = list(short_names(shown_states(variable, rule.state_names[variable], rule.notes), 20).values())
    labels = [f"{states[code]} ({_share_text(effect.shares[code])})" for code in order]
    assert effect.forcing is not None
    remarks = [_remark(effect.values[code], effect.forcing[:, code], sides) for code in order]
    left = min(max(text_width(label, _SIZE) for label in labels) + 14, 0.55 * _WIDTH)
    cut = f"the {len(order)} commonest of {len(states):,}" if len(order) < len(states) else ""
    draw = partial(_draw_bars, labels, values, remarks, cut, limits)
    height = len(order) * (_BAR if len(order) > 6 else 1.5 * _BAR)
    return _Panel(_title(rule, effect, _WIDTH - left), draw, height, left, below=_BELOW + 10 * bool(cut))


def _share_text(share: float) -> str:
    return "<1%" if share < 0.01 else ">99%" if share > 0.99 else f"{share:.0%}"


def _remark(value: float, forcing: np.ndarray, sides: Sides) -> str:
    """What to write beside a state's bar: its number, and the options that it can force."""
    forced = " or ".join(side for side, share in zip((sides.positive, sides.negative), forcing, strict=True) if share)
    if math.isnan(value):
        return f"can force {forced}" if forced else "forced or impossible"
    return f"{number(value)}; can force {forced}" if forced else number(value)


def _finite_edges(edges: np.ndarray, span: Sequence[float]) -> np.ndarray:
    """The edges, with each open end at the end of the training data, unless that is very near or very far."""
    inner = edges[-2] - edges[1]
    reaches = (edges[1] - span[0], span[1] - edges[-2]) if span else (inner / 4, inner / 4)
    below, above = np.clip(reaches, 0.04 * inner, 0.5 * inner)
    return np.where(np.isinf(edges), [edges[1] - below, *edges[1:-1], edges[-2] + above], edges)


def _draw_curve(
    edges: np.ndarray, values: np.ndarray, shares: np.ndarray, limits: tuple[float, float], ax: Axes
) -> None:
    # The histogram has even bins of its own, since one of the model's may be far too narrow to see.
    even = np.linspace(edges[0], edges[-1], min(25, 2 * len(edges)))
    heights = np.diff(np.interp(even, edges, np.append(0, shares.cumsum())))
    ax.stairs(0.3 * heights / heights.max(), even, fill=True, color=RULE, alpha=0.7, transform=ax.get_xaxis_transform())
    ax.axhline(0, color=GREY, linewidth=0.6)
    for colour, part in ((BLUE, values.clip(min=0)), (ORANGE, values.clip(max=0))):
        ax.stairs(part, edges, fill=True, color=colour, alpha=0.35, linewidth=0)
    ax.stairs(values, edges, baseline=None, color=INK, linewidth=1.3)
    ax.set(xlim=edges[[0, -1]], ylim=limits)
    ax.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(FuncFormatter(_tick_text))
    ax.locator_params(axis="y", nbins=5)


def _tick_text(value: float, _: int) -> str:
    return f"{value:,.10g}".replace("-", "−")


def _draw_bars(
    labels: list[str], values: np.ndarray, remarks: list[str], cut: str, limits: tuple[float, float], ax: Axes
) -> None:
    sizes = np.nan_to_num(values)
    ax.barh(range(len(sizes)), sizes, height=0.7, color=[sign_mark(size)["color"] for size in sizes])
    ax.axvline(0, color=GREY, linewidth=0.6)
    # Each remark starts from the zero line, or from its bar's end, on the side that has more room.
    side = 1 if limits[1] >= -limits[0] else -1
    for row, (size, remark) in enumerate(zip(sizes, remarks, strict=True)):
        is_long = side * size > 0.6 * max(map(abs, limits))
        start = size if side * size > 0 and not is_long else 0
        style: dict[str, Any] = {"ha": "left" if side > 0 else "right", "va": "center_baseline", "size": _SIZE - 1}
        colour = "white" if is_long else GREY
        ax.annotate(escaped(remark), (start, row), (3 * side, 0), textcoords="offset points", color=colour, **style)
    ax.set_yticks(range(len(labels)), list(map(escaped, labels)), usetex=False, parse_math=True)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.set(xlim=limits, ylim=(len(labels) - 0.4, -0.6))
    ax.locator_params(axis="x", nbins=4)
    ax.set_xlabel(cut, size=_SIZE, color=GREY, labelpad=1)


def _pair_panel(rule: Rule, effect: Effect, reach: float) -> _Panel:
    """A heat map with the first finding up the side, and the second along the bottom."""
    orders, ticks, names = (
        [],
        [],
        list(short_names(shown_variables(effect.variables, rule.notes).values(), 24).values()),
    )
    for axis, variable in enumerate(effect.variables):
        states, order = rule.state_names[variable], _states_in_order(rule, variable)
        is_ordered = bool(rising_ranges(variable, states, rule.notes))
        order = (
            order
            if is_ordered
            else _commonest(order, effect.shares.sum(axis=1 - axis), _MOST_ACROSS if axis else _MOST_BARS)
        )
        texts = list(short_names(shown_states(variable, states, rule.notes), 18).values())
        places = np.linspace(0, len(order) - 1, min(len(order), _MOST_TICKS if is_ordered else _MOST_BARS))
        orders.append(order)
        names[axis] += f" ({len(order)} commonest)" if len(order) < len(states) else ""
        ticks.append({place: texts[order[place]] for place in places.round().astype(int).tolist()})
    side, bottom = (max(text_width(text, _SIZE - 1) for text in own.values()) for own in ticks)
    draw = partial(_draw_pair, effect.values[np.ix_(*orders)], ticks, names, reach)
    left = min(side + 26, 0.45 * _WIDTH)
    return _Panel(_title(rule, effect, _WIDTH - left), draw, 1.3 * _CURVE, left, 48, bottom + 22)


def _draw_pair(values: np.ndarray, ticks: list[dict[int, str]], names: list[str], reach: float, ax: Axes) -> None:
    rows, columns = (np.arange(size + 1) - 0.5 for size in values.shape)
    mesh = ax.pcolormesh(columns, rows, np.ma.masked_invalid(values), cmap=_SHADES, vmin=-reach, vmax=reach)
    for axis, own, name in zip((ax.yaxis, ax.xaxis), ticks, names, strict=True):
        axis.set_ticks(list(own), list(map(escaped, own.values())), size=_SIZE - 1, usetex=False, parse_math=True)
        axis.set_label_text(escaped(name), size=_SIZE, color=GREY)
        axis.labelpad = 2
    ax.tick_params(axis="x", labelrotation=90)
    key = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.04, 0, 0.05, 1)))
    key.set_ticks([-reach, 0, reach], labels=[number(-reach), "0", number(reach)], size=_SIZE - 1)
    key.ax.set_frame_on(False)
    key.ax.tick_params(length=0, pad=2)
