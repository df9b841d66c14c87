"""How much each feature of a classifier moves its log odds: Sobol's total effects."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from pgm_geometry.models.multinet import Multinet
from pgm_geometry.models.network import Network, Node

_LEAST_PROBABILITY = 1e-12  # It stands for the zeros of a fit with alpha=0.
_ROUND_OFF = 1e-12


def total_effects(model: Network | Multinet, class_node: Node) -> dict[Hashable, float]:
    """For each feature, the standard deviation of the part of the log odds that involves it.

    The features are taken as independent, each with its training frequencies. The log odds are then a sum of
    uncorrelated main effects and interactions, and a feature's variance is that of its own: Sobol's total effect.
    """
    shares = {}
    for node in _features(model.trees[0] if isinstance(model, Multinet) else model, class_node):
        noted = list(model.notes[node.name].frequencies.values())  # A sparse matrix leaves none, nor did old releases.
        shares[node.name] = np.array(noted) if noted else node.table.reshape(-1, len(node.states)).mean(axis=0)

    effects: dict[tuple[Hashable, ...], Any] = defaultdict(float)
    for names, logs in _log_tables(model, class_node):
        rest = logs - logs.mean(axis=0)
        if len(names) == 2:
            parent, child = names
            of_parent = rest @ shares[child]
            rest = rest - of_parent[..., None]
            of_child = shares[parent] @ rest
            rest = rest - of_child[:, None]
            effects[parent,] += of_parent
            effects[child,] += of_child
            if (child, parent) in effects:  # Another class's tree has this edge the other way round.
                names, rest = (child, parent), rest.swapaxes(1, 2)
        effects[names] += rest

    variances = dict.fromkeys(shares, 0.0)
    for names, effect in effects.items():
        squares = (effect - (effect @ shares[names[-1]])[..., None]) ** 2
        for name in reversed(names):
            squares = squares @ shares[name]
        for name in names:
            variances[name] += squares.mean()
    return {name: variance**0.5 if variance**0.5 > _ROUND_OFF else 0.0 for name, variance in variances.items()}


def _features(network: Network, class_node: Node) -> list[Node]:
    return [node for node in network.nodes.values() if node is not class_node]


def _log_tables(model: Network | Multinet, class_node: Node) -> Iterator[tuple[tuple[Hashable, ...], np.ndarray]]:
    """The features of each table, and its logs by class and their states. A multinet's are 0 in the other classes."""
    if isinstance(model, Network):
        for node in _features(model, class_node):
            yield (*node.parents[1:], node.name), np.log(np.maximum(node.table, _LEAST_PROBABILITY))
        return
    for is_own, tree in zip(np.eye(len(model.trees)), model.trees, strict=True):
        for node in tree.nodes.values():
            logs = np.log(np.maximum(node.table, _LEAST_PROBABILITY))
            yield (*node.parents, node.name), np.multiply.outer(is_own, logs)
