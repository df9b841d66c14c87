"""The interaction graph as an arc diagram. The variables stand in a column, so that long names stay readable."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import networkx as nx
from matplotlib.axes import Axes
from matplotlib.patches import Arc, Circle

from pgm_geometry.explain.interactions import interactions
from pgm_geometry.plot.labelled_polynomial import LabelledPolynomial
from pgm_geometry.plot.slices import by_interaction_strength
from pgm_geometry.plot.style import (
    BLUE,
    INK,
    SIZE,
    Picture,
    add_legend,
    add_lines,
    add_notice,
    add_title,
    legend_entry,
    number,
    short_names,
    text_width,
    tint,
    use_points,
)

_VARIABLES_SHOWN = 60
_MOST_LABELLED_ARCS = 6
_WIDEST_ARC = 190
_LABEL_BOX = {"facecolor": "white", "edgecolor": "none", "boxstyle": "round,pad=0.15"}
_DASHES: dict[str, Any] = {"linewidth": 1.3, "linestyle": (0, (3, 2))}


def interaction_picture(labelled: LabelledPolynomial) -> Picture:
    """Draw the variables that interact most strongly, with an arc between each two that interact."""
    whole = interactions(labelled.polynomial)
    ranked = by_interaction_strength(whole)
    graph = whole.copy()
    graph.remove_nodes_from(ranked[_VARIABLES_SHOWN:])
    order = _row_order(graph, ranked[:_VARIABLES_SHOWN])
    note = "An arc joins two variables if the effect of one depends on the other."
    if not whole.edges:
        note = "There are none: each variable has the same effect whatever the others are."
    if len(graph) < len(whole):
        note += f" These are the {len(graph)} strongest of {len(whole):,} variables."
    row_height = 34 if len(order) <= 8 else 24 if len(order) <= 20 else 16
    margin = 1.08 * max((text_width(name, SIZE) for name in short_names(order).values()), default=0) + 18
    size = (max(5.6, (margin + _WIDEST_ARC + 60) / 72), (row_height * len(order) + 110) / 72)
    return Picture(partial(_draw, labelled, graph, order, note, row_height, margin), size, labelled.user_text)


def _row_order(graph: nx.Graph, ranked: list[Hashable]) -> list[Hashable]:
    """Order the variables so that strong arcs are short.

    Each tree of the maximum spanning forest is walked depth first from a leaf, with smaller branches first.
    """
    forest = nx.maximum_spanning_tree(graph)
    order: list[Hashable] = []
    for variable in ranked:
        if variable not in order:
            tree = nx.bfs_tree(forest, list(nx.bfs_tree(forest, variable))[-1])
            pending = [next(iter(tree))]
            while pending:
                order.append(pending.pop())
                sizes = {child: len(nx.descendants(tree, child)) for child in tree[order[-1]]}
                pending += sorted(sizes, key=sizes.__getitem__, reverse=True)
    return order


def _draw(
    labelled: LabelledPolynomial,
    graph: nx.Graph,
    order: list[Hashable],
    note: str,
    row_height: float,
    margin: float,
    ax: Axes,
) -> None:
    title = f"Interactions in {labelled.sides.title}"
    if not order:
        add_title(ax, title)
        return add_notice(ax, "No finding matters, so none interact.")
    level = {variable: place * row_height for place, variable in enumerate(order)}
    largest = max(weight for _, weight in graph.nodes(data="weight")) or 1
    for variable, name in short_names(order).items():
        share = 1 if graph.nodes[variable]["forcing"] else graph.nodes[variable]["weight"] / largest
        radius = 2.5 + (min(row_height / 2, 9) - 3.5) * share**0.5
        fill = INK if graph.degree(variable) else "white"
        ax.add_artist(Circle((0, level[variable]), radius, facecolor=fill, edgecolor=INK, zorder=4))
        add_lines(ax, -15, level[variable], [name], ha="right")
    reach = _add_arcs(ax, graph, level)
    use_points(ax, -margin, reach + 40, (len(order) - 0.5) * row_height, -row_height / 2)
    add_title(ax, title, note)
    legend = [legend_entry("overall effect, by size", "o", INK, markerfacecolor="white")]
    if most := max((weight for *_, weight in graph.edges(data="weight")), default=0):
        strength = f"strength, by width: up to {number(most, signed=False)} {labelled.sides.unit}".strip()
        legend.append(legend_entry(strength, colour=tint(BLUE, 0.8), linewidth=3))
    if any(forcing for *_, forcing in graph.edges(data="forcing")):
        legend.append(legend_entry("through a zero", colour=INK, **_DASHES))
    add_legend(ax, legend)


def _add_arcs(ax: Axes, graph: nx.Graph, level: dict[Hashable, float]) -> float:
    """Draw the edges, strongest on top, and return how far they reach."""
    edges = sorted(graph.edges(data=True), key=lambda edge: edge[2]["weight"])
    longest = max((abs(level[a] - level[b]) for a, b, _ in edges), default=0)
    widest = min(_WIDEST_ARC, 1.3 * longest)
    for first, second, edge in edges:
        length, middle = abs(level[first] - level[second]), (level[first] + level[second]) / 2
        reach = widest * (length / longest) ** 0.8
        arc = partial(Arc, (0, middle), 2 * reach, length, theta1=-90, theta2=90)
        if edge["weight"]:
            share = edge["weight"] / edges[-1][2]["weight"]
            ax.add_artist(arc(color=tint(BLUE, 0.4 + 0.5 * share), linewidth=0.7 + 3.8 * share))
            if len(edges) <= _MOST_LABELLED_ARCS:
                add_lines(
                    ax, reach, middle, [number(edge["weight"], signed=False)], color=INK, bbox=_LABEL_BOX, zorder=5
                )
        if edge["forcing"]:
            ax.add_artist(arc(zorder=3, color=INK, **_DASHES))
    return widest
