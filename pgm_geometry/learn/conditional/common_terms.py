"""From a score for each class to a network: fitting the terms that are common to all classes.

With scores s(c, x) that are sums of tables on a tree, P(c, x) ∝ exp(s(c, x) + φ(x)) has the posterior softmax(s),
whatever φ is. If φ is a sum of tables on the same tree, this is a TAN. φ is fitted by likelihood, so that the network's
distribution of each variable and its parent's group is that of the data, and summing out a blank is sound. The
classes' own likelihood counts too, so that a row with no finding gets about their frequencies.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import networkx as nx
import numpy as np
from scipy import optimize, special

from pgm_geometry.learn.counting.counts import offsets_of
from pgm_geometry.learn.trees import ROOT

_MOST_STEPS = 300
_PRIOR_WEIGHT = 64  # What the likelihood of the classes alone counts for, beside that of the features.
_SLIGHTEST_SHARE = 1e-9  # Cells that are rarer than this are scaled as if they were not.


def fit_common_terms(
    constant: np.ndarray,
    scores: Sequence[np.ndarray],
    parents: Sequence[int],
    groups: Sequence[np.ndarray],
    pooled: Sequence[np.ndarray],
    shares: np.ndarray,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The prior and the CPTs of the TAN that has these scores, and is otherwise nearest to the ``pooled`` tree.

    Parameters
    ----------
    constant, scores
        The constant of each class, and each variable's table by class, parent's group and own state. A table that
        is the same for every group may have one row for all. A root has one group, and its CPT has one row.
    parents
        The position of each variable's parent, or `ROOT`.
    groups
        For each variable, the group of each of its parent's states. A CPT's rows are exactly equal within a group.
    pooled
        Each variable's distribution given its parent's group, over all classes. No entry is 0.
    shares
        Each class's share of the rows, which the prior should be near.
    """
    forest = _Forest(constant, scores, parents, groups)
    conditionals = [np.array([pooled[member] for member in layer.members])[:, None] for layer in forest.layers]
    targets = forest.marginals(np.ones(1), conditionals)
    scales = [1 / np.sqrt(np.maximum(target, _SLIGHTEST_SHARE)) for target in targets]
    ends = offsets_of([target.size for target in targets])

    # φ is the log of the pooled tree, plus tables whose mean given the parent is 0. Under that tree such tables are
    # uncorrelated, so with these scales the Hessian is about the identity.
    def common_terms(scaled: np.ndarray) -> list[np.ndarray]:
        terms = []
        for part, conditional, scale in zip(np.split(scaled, ends[1:-1]), conditionals, scales, strict=False):
            free = part.reshape(scale.shape) * scale
            terms.append(np.log(conditional) + free - (free * conditional).sum(axis=-1, keepdims=True))
        return terms

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log-likelihood, less a constant. The features' is log Z, as the free tables have mean 0."""
        log_total, prior, tables = forest.normalised(common_terms(scaled))
        marginals = forest.marginals(prior + _PRIOR_WEIGHT * (prior - shares), tables)
        gradients = [
            (marginal - conditional * marginal.sum(axis=-1, keepdims=True)) * scale
            for marginal, conditional, scale in zip(marginals, conditionals, scales, strict=True)
        ]
        loss = log_total - _PRIOR_WEIGHT * float(special.xlogy(shares, np.maximum(prior, np.finfo(float).tiny)).sum())
        return loss, np.concatenate(gradients, axis=None)

    scaled = np.zeros(ends[-1])
    if len(scaled):
        options = {"maxiter": _MOST_STEPS, "ftol": 1e-10}
        scaled = optimize.minimize(objective, scaled, jac=True, method="L-BFGS-B", options=options).x
    _, prior, tables = forest.normalised(common_terms(scaled))
    by_variable: dict[int, np.ndarray] = {}
    for layer, stacked in zip(forest.layers, tables, strict=True):
        by_variable.update(zip(layer.members.tolist(), stacked, strict=True))
    return prior, [by_variable[column].take(own, axis=1) for column, own in enumerate(groups)]


@dataclass(frozen=True)
class _Layer:
    """Variables of one depth whose tables have one shape, which are worked on together, as there may be 100,000.

    ``states`` and ``parent_states`` place each one's states in a run of all. ``scores`` stacks their tables, and
    ``grouping`` the matrices that have a 1 at the group of each of the parent's states.
    """

    members: np.ndarray
    states: np.ndarray
    parent_states: np.ndarray
    scores: np.ndarray
    grouping: np.ndarray


class _Forest:
    """The sum-product algorithm on a forest, for every class at once. The roots hang from one state, numbered 0."""

    def __init__(
        self, constant: np.ndarray, scores: Sequence[np.ndarray], parents: Sequence[int], groups: Sequence[np.ndarray]
    ) -> None:
        self._constant = constant
        starts = offsets_of([1, *(table.shape[-1] for table in scores)])
        self._state_count = starts[-1]
        graph = nx.DiGraph(zip(parents, range(len(parents)), strict=True))
        graph.add_node(ROOT)
        alike = defaultdict(list)
        for column, depth in nx.single_source_shortest_path_length(graph, ROOT).items():
            if column != ROOT:
                alike[depth, scores[column].shape, len(groups[column]), groups[column].max() + 1].append(column)
        self.layers = []
        for (_, (_, _, size), parent_size, group_count), columns in sorted(alike.items()):
            members, above = np.array(columns), np.array([parents[column] for column in columns])
            states = starts[members + 1, None] + np.arange(size)
            parent_states = starts[above + 1, None] + np.arange(parent_size)
            stacked = np.array([scores[column] for column in columns])
            grouping = np.eye(group_count)[np.array([groups[column] for column in columns])]
            self.layers.append(_Layer(members, states, parent_states, stacked, grouping))

    def normalised(self, common: Sequence[np.ndarray]) -> tuple[float, np.ndarray, list[np.ndarray]]:
        """log Z, the prior and each layer's CPTs of the distribution exp(scores + common) / Z, by an upward pass."""
        from_below = np.zeros((self._state_count, len(self._constant)))
        tables = []
        for layer, terms in zip(self.layers[::-1], common[::-1], strict=True):
            logs = layer.scores + terms + from_below[layer.states].swapaxes(1, 2)[:, :, None]
            log_totals, table = _normalised(logs)
            np.add.at(from_below, layer.parent_states, layer.grouping @ log_totals.swapaxes(1, 2))
            tables.append(table)
        log_total, prior = _normalised(self._constant + from_below[0])
        return float(log_total), prior, tables[::-1]

    def marginals(self, prior: np.ndarray, tables: Sequence[np.ndarray]) -> list[np.ndarray]:
        """P(parent's group, own state) in each layer, by a downward pass. The class's axis is summed to length 1."""
        with_class = np.zeros((self._state_count, len(prior)))
        with_class[0] = prior
        marginals = []
        for layer, table in zip(self.layers, tables, strict=True):
            joint = (with_class[layer.parent_states].swapaxes(1, 2) @ layer.grouping)[..., None] * table
            with_class[layer.states] = joint.sum(axis=2).swapaxes(1, 2)
            marginals.append(joint.sum(axis=1, keepdims=True))
        return marginals


def _normalised(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log of the sum of exp(logs) along the last axis, and each one's share of that sum."""
    peaks = logs.max(axis=-1, keepdims=True)
    shares = np.exp(logs - peaks)
    totals = shares.sum(axis=-1, keepdims=True)
    return (peaks + np.log(totals))[..., 0], shares / totals
