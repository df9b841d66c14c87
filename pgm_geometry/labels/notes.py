"""A model's notes: what it knows besides its tables, above all how its data is read."""

import copy
import math
import numbers
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from pgm_geometry.errors import ModelError, listing, quoted

OTHER = "other"
"""The state that stands for a column's pooled labels."""


@dataclass(frozen=True)
class NodeNotes:
    """The notes on one node. On a pgmpy model each is the node attribute of its name.

    Attributes
    ----------
    caption, state_captions
        What to show for the node, and for any of its states. A state's caption matches in data too.
    ranges
        For any state, the interval of the numbers that stand for it. A level is an interval of one number.
    observation
        Whether the node is a finding. If any node is, only those are observed by default.
    missing
        The texts, such as "-999", that mean a blank.
    unit, decimal
        How a number was spelt: the sign before or after it, such as "$" or "%", and its decimal mark.
    unseen
        What a label that is no state means: "blank", or the state "other". By default it is an error.
    span
        The lowest and the highest number in training, rounded outward.
    frequencies
        Each state's share of the filled cells in training.
    objective
        Of the class that a model was learnt to decide: the likelihood that was fitted, "joint" or "conditional".
    """

    caption: str = ""
    state_captions: Mapping[Hashable, str] = field(default_factory=dict)
    ranges: Mapping[Hashable, pd.Interval] = field(default_factory=dict)
    observation: bool = False
    missing: tuple[str, ...] = ()
    unit: str = ""
    decimal: str = ""
    unseen: str = ""
    span: tuple[float, ...] = ()
    frequencies: Mapping[Hashable, float] = field(default_factory=dict)
    objective: str = ""

    def attributes(self) -> dict[str, Any]:
        """The notes that are set, in plain types."""
        return {key: dict(value) if isinstance(value, Mapping) else value for key, value in vars(self).items() if value}

    @classmethod
    def checked(cls, node: Hashable, attributes: Mapping[str, Any], states: Sequence[Hashable]) -> "NodeNotes":
        """The notes among a node's attributes, or a `ModelError` if one is not valid. Other attributes are ignored."""
        given = {key: attributes[key] for key in _VALID if attributes.get(key) is not None}
        for key, value in given.items():
            meaning, is_valid = _VALID[key]
            if not is_valid(value) or (key == "unseen" and value == OTHER and OTHER not in states):
                raise ModelError(f"The note {key} of {quoted(node)} is {quoted(value)}. It must be {meaning}.")
            if isinstance(value, Mapping) and (strays := [state for state in value if state not in states]):
                raise ModelError(
                    f"The note {key} of {quoted(node)} names {listing(strays)}, but the states are {listing(states)}. "
                    "Correct the note, or delete it."
                )
            given[key] = tuple(value) if isinstance(value, list) else copy.copy(value)
        return cls(**given)


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)


def _is_range(value: Any) -> bool:
    return isinstance(value, pd.Interval) and isinstance(value.left, numbers.Real)


def _dict_of(is_valid: Any) -> Any:
    return lambda value: isinstance(value, Mapping) and all(map(is_valid, value.values()))


def _list_of(is_valid: Any) -> Any:
    return lambda value: isinstance(value, list | tuple) and all(map(is_valid, value))


_VALID = {
    "caption": ("text", _is_text),
    "state_captions": ("a dict from state to text", _dict_of(_is_text)),
    "ranges": ("a dict from state to a pandas.Interval of numbers", _dict_of(_is_range)),
    "observation": ("True or False", lambda value: isinstance(value, bool)),
    "missing": ("a list of texts", _list_of(_is_text)),
    "unit": ("text", _is_text),
    "decimal": ("'.' or ','", lambda value: value in (".", ",")),
    "unseen": ("'blank', or 'other' if that is a state", lambda value: value in ("blank", OTHER)),
    "span": ("two finite numbers", lambda value: _list_of(_is_number)(value) and len(value) == 2),
    "frequencies": ("a dict from state to a share", _dict_of(lambda share: _is_number(share) and share >= 0)),
    "objective": ("'joint' or 'conditional'", lambda value: value in ("joint", "conditional")),
}
NO_NODE_NOTES = NodeNotes()


@dataclass(frozen=True)
class Notes:
    """The notes on a whole model. On a pgmpy model the last two are graph attributes.

    Attributes
    ----------
    nodes
        The notes of each node that has any. ``notes[name]`` serves for every node.
    training_rows
        The number of rows that the model was learnt from. It is 0 for one that was built by hand.
    held_out
        Its scores by name, such as "accuracy", on rows that it was not learnt from.
    """

    nodes: Mapping[Hashable, NodeNotes] = field(default_factory=dict)
    training_rows: int = 0
    held_out: Mapping[str, float] = field(default_factory=dict)

    def __getitem__(self, node: Hashable) -> NodeNotes:
        return self.nodes.get(node, NO_NODE_NOTES)

    def name(self, node: Hashable) -> Hashable:
        """What to show for a node: its caption, or else its name."""
        return self[node].caption or node

    def state(self, node: Hashable, state: Hashable) -> Hashable:
        """What to show for a state: its caption, or else its name."""
        return self[node].state_captions.get(state, state)

    @property
    def tuned_for(self) -> Hashable:
        """The class of a model whose tables were tuned to decide it, and are not meant as frequencies. Else None."""
        return next((node for node, own in self.nodes.items() if own.objective == "conditional"), None)

    def amended(self, changes: Mapping[Hashable, Mapping[str, Any]]) -> "Notes":
        """The notes with some nodes' own changed, as in ``{"age": {"missing": ("-999",)}}``."""
        return replace(self, nodes={**self.nodes, **{node: replace(self[node], **changes[node]) for node in changes}})

    def graph_attributes(self) -> dict[str, Any]:
        """The notes that are set and belong to no node."""
        attributes = {"training_rows": self.training_rows, "held_out": dict(self.held_out)}
        return {key: value for key, value in attributes.items() if value}

    def describe(self) -> dict[str, Any]:
        """The notes in plain types, for `checked`."""
        return {"nodes": {node: own.attributes() for node, own in self.nodes.items()}, **self.graph_attributes()}

    @classmethod
    def checked(cls, description: Mapping[str, Any], state_names: Mapping[Hashable, Sequence[Hashable]]) -> "Notes":
        """The notes that `describe` described, or a `ModelError` if one is not valid."""
        rows, held_out = description.get("training_rows", 0), description.get("held_out", {})
        if not isinstance(rows, numbers.Integral) or int(rows) < 0:
            raise ModelError(f"The note training_rows is {quoted(rows)}. It must be a whole number, 0 or more.")
        if not _dict_of(_is_number)(held_out) or not all(map(_is_text, held_out)):
            raise ModelError(f"The note held_out is {quoted(held_out)}. It must be a dict from text to a number.")
        nodes = {
            node: NodeNotes.checked(node, attributes, state_names.get(node, ()))
            for node, attributes in description.get("nodes", {}).items()
            if attributes
        }
        return cls({node: own for node, own in nodes.items() if own != NO_NODE_NOTES}, int(rows), dict(held_out))


NO_NOTES = Notes()
