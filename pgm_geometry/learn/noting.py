"""The notes that learning leaves on a model, so that later data is read as the training data was."""

import math
from collections.abc import Collection, Hashable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pgm_geometry.labels.columns import intervals_between
from pgm_geometry.labels.notes import NodeNotes, Notes
from pgm_geometry.learn.counting.columns import are_counts
from pgm_geometry.learn.counting.counts import Counts
from pgm_geometry.models.network import with_notes


def training_notes(counts: Counts) -> Notes:
    """The number of rows, and each feature's range and frequencies."""
    by_state, nodes = counts.state_counts.sum(axis=0), {}
    for name, states, own in zip(counts.names, counts.states, np.split(by_state, counts.offsets[1:-1]), strict=False):
        frequencies = dict(zip(states.labels, (own / (own.sum() or 1)).tolist(), strict=True))
        nodes[name] = NodeNotes(span=_rounded_outward(states.span), frequencies=frequencies)
    return Notes(nodes, counts.rows)


def with_class(notes: Notes, class_node: Hashable, objective: str) -> Notes:
    """The notes, saying which node the model was learnt to decide, if any, and by which objective."""
    return notes if class_node is None else notes.amended({class_node: {"objective": objective}})


def _rounded_outward(span: tuple[float, ...]) -> tuple[float, ...]:
    """A range to two digits, so that neither end need be anyone's own value."""
    ends = zip(span, (ROUND_FLOOR, ROUND_CEILING), strict=False)
    rounded = tuple(float(Context(2, rounding).create_decimal(repr(end))) for end, rounding in ends)
    return rounded if all(map(math.isfinite, rounded)) else ()


def reading_any_row(model: Any, target: Hashable, categorical: Collection[Hashable]) -> Any:
    """The model with the notes of a classifier, which must decide rows that hold what training never saw.

    A new number in a column of counts is the nearest count seen, unless the feature is ``categorical``. A new label is
    a blank, unless the notes already say what it is. Text among numbers stays an error.
    """
    changes: dict[Hashable, dict[str, Any]] = {}
    for name, states in model.state_names.items():
        if name == target or (name not in categorical and isinstance(states[0], pd.Interval)):
            continue
        if name not in categorical and are_counts(name, states):
            changes[name] = {"ranges": _nearest(states)}
        else:
            changes[name] = {"unseen": model.notes[name].unseen or "blank"}
    return with_notes(model, model.notes.amended(changes))


def _nearest(counts: Sequence[Any]) -> dict[Hashable, pd.Interval]:
    """The numbers that are nearest to each count. One halfway between two goes to the lower."""
    midpoints = [low / 2 + high / 2 for low, high in pairwise(map(float, counts))]
    return dict(zip(counts, intervals_between(midpoints), strict=True))
