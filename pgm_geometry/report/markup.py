"""Numbers, states and findings in the page's words, and HTML as an element tree in which a string is always text."""

import base64
import io
import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias
from xml.etree.ElementTree import Element

import matplotlib.style

from pgm_geometry.display import name_text
from pgm_geometry.errors import TooLargeError
from pgm_geometry.labels.notes import NO_NOTES, Notes
from pgm_geometry.plot.style import Picture
from pgm_geometry.polynomial.wording import edge_text, is_bare_bin, range_text

Content: TypeAlias = "Element | str | Iterable[Content] | None"

# Text is left as text, so the browser finds fonts for any script. A fixed salt makes the SVG's ids reproducible.
_SVG_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "report", "savefig.dpi": 160}
_WIDE_PIXELS = 620
_NAMES_LISTED, _NAMES_OPENED = 5, 200


def number_text(value: float, digits: int = 4) -> str:
    """A number with a few significant digits and a true minus sign. A large one keeps all its whole digits."""
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value + 0:.{digits}g}"
    return text.replace("-", "−")


def state_text(state: Any) -> str:
    """A state's name or, for a bin, its range in words.

    Examples
    --------
    >>> import pandas as pd
    >>> [state_text(pd.Interval(*edges)) for edges in [(-math.inf, 99.0), (99.0, 147.5), (147.5, math.inf)]]
    ['up to 99', 'over 99 up to 147.5', 'over 147.5']
    """
    if not is_bare_bin(None, state, NO_NOTES):
        return name_text(state) or "“”"
    low, high = edge_text(state.left), edge_text(state.right)
    bounds = []
    if state.left > -math.inf:
        bounds.append(f"from {low}" if state.closed_left else f"over {low}")
    if state.right < math.inf:
        bounds.append(f"up to {high}" if state.closed_right else f"under {high}")
    if len(bounds) == 2:
        return f"{bounds[0]} {'' if state.closed_right else 'to '}{bounds[1]}"
    return bounds[0] if bounds else "any number"


def tag(kind: str, /, *content: Content, **attributes: str) -> Element:
    """An element. An attribute such as ``class_`` or ``aria_label`` is written ``class`` or ``aria-label``."""
    element = Element(kind, {key.rstrip("_").replace("_", "-"): value for key, value in attributes.items()})
    for piece in _pieces(content):
        if isinstance(piece, Element):
            element.append(piece)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + piece
        else:
            element.text = (element.text or "") + piece
    return element


def _pieces(content: Content) -> Iterator[Element | str]:
    if isinstance(content, Element | str):
        yield content
    elif content is not None:
        for part in content:
            yield from _pieces(part)


def name(label: Hashable) -> Element:
    """A variable or a state, set apart so that right-to-left letters do not reorder the sentence."""
    return tag("bdi", state_text(label))


def finding(variable: Hashable, state: Any, notes: Notes) -> Element:
    """A variable at one of its states, by their captions, or in one of its bins."""
    if is_bare_bin(variable, state, notes):
        return tag("span", tag("bdi", range_text(name_text(notes.name(variable)), state, state)), class_="fact")
    return tag("span", name(notes.name(variable)), "\xa0= ", name(notes.state(variable, state)), class_="fact")


def joined(items: Sequence[Content], last: str = "and") -> list[Content]:
    """Join items as in "a, b and c"."""
    separators = ["", *[", "] * (len(items) - 2), f" {last} "]
    return list(zip(separators, items, strict=False))


def series(labels: Iterable[Hashable], most: int = 12, last: str = "and") -> list[Content]:
    """Join names as in "a, b and c". Those past ``most`` are only counted."""
    labels = list(labels)
    items: list[Content] = [name(label) for label in labels[:most]]
    return joined([*items, f"{len(labels) - most:,} more"] if len(labels) > most else items, last)


def name_list(labels: Sequence[Hashable], plural: str, most: int = _NAMES_LISTED) -> Content:
    """A few names in full, or else a count that opens to show them. It cannot go inside a paragraph."""
    if len(labels) <= most:
        return series(labels, most)
    names = tag("span", series(labels, _NAMES_OPENED))
    return tag("details", tag("summary", f"{len(labels):,} {plural}"), names, class_="names")


def table(
    headings: Sequence[Content], rows: Iterable[Sequence[Content]], label: str, *, numeric_from: int, kind: str = ""
) -> Element:
    """A table in a box that scrolls. The columns from position ``numeric_from`` on hold numbers."""

    def row(element: str, cells: Sequence[Content], **attributes: str) -> Element:
        kinds = ({"class_": "number"} if column >= numeric_from else {} for column in range(len(cells)))
        return tag("tr", (tag(element, cell, **own, **attributes) for cell, own in zip(cells, kinds, strict=True)))

    body = tag("tbody", (row("td", cells) for cells in rows))
    return scroller(tag("table", tag("thead", row("th", headings, scope="col")), body), label, kind)


def scroller(content: Content, label: str, kind: str = "") -> Element:
    """A box that scrolls, by keyboard too, where its content is too wide for a phone."""
    return tag("div", content, class_=f"scroller {kind}".strip(), tabindex="0", role="group", aria_label=label)


def figure(make: Callable[[], Picture], label: str, *caption: Content) -> Element:
    """A picture with its caption, or else the reason that it cannot be drawn."""
    try:
        return drawn(make(), label, *caption)
    except TooLargeError as error:
        return tag("p", f"{label} is not drawn. {error}", class_="aside")


def drawn(picture: Picture, label: str, *caption: Content) -> Element:
    """A picture with its caption."""
    stream = io.BytesIO()
    with matplotlib.style.context(["default", _SVG_SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        picture.figure().savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    width = round(picture.size[0] * 96)
    image = tag(
        "img",
        src="data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode(),
        alt=label,
        width=str(width),
        height=str(round(picture.size[1] * 96)),
        style=f"min-width: {_narrowest(width)}px",
    )
    return tag("figure", scroller(image, label), tag("figcaption", caption) if caption else None)


def _narrowest(width: int) -> int:
    """The least width to which a picture may shrink before it scrolls. A narrow one still fits a phone."""
    return round(0.55 * width if width < _WIDE_PIXELS else max(min(0.75 * width, 840), 0.6 * width))
