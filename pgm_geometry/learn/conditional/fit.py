"""TAN and naive Bayes fitted for the decision: by conditional likelihood, P(class | row), and not P(class, row).

A TAN's log odds are a polynomial with a term for each feature and each edge. `terms`, `logistic` and `penalties` fit
that polynomial by regression, and `common_terms` turns it back into a network with just that posterior. `edges`
chooses the tree, and `folds` deals the rows for cross-validation.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import log_softmax
from threadpoolctl import threadpool_limits

from pgm_geometry import limits
from pgm_geometry.errors import DataError, quoted
from pgm_geometry.labels.columns import BLANK, code_type
from pgm_geometry.learn.conditional.common_terms import fit_common_terms
from pgm_geometry.learn.conditional.edges import TreeSearch
from pgm_geometry.learn.conditional.folds import FoldedRows
from pgm_geometry.learn.conditional.logistic import Regression
from pgm_geometry.learn.conditional.penalties import FINE, ROUGH, choose_penalties
from pgm_geometry.learn.conditional.terms import Terms, Variable
from pgm_geometry.learn.counting.bins import FEW_NUMBERS
from pgm_geometry.learn.counting.columns import States, are_counts
from pgm_geometry.learn.counting.counts import CodedRows, Counts, check_size
from pgm_geometry.learn.counting.frames import CodedFrame
from pgm_geometry.learn.fitting import fit_tables
from pgm_geometry.learn.options import Options
from pgm_geometry.learn.trees import ROOT, Constraints
from pgm_geometry.models.network import Network, Node
from pgm_geometry.progress import progress

_LEAST_ALPHA = 1e-50  # A cell can be as small as the square of alpha, and must not underflow.
_FEWEST_RUNS, _MOST_RUNS = 6, 16  # An edge's term sees a measurement in so many runs of bins, by the rows a class.
_LABEL_GROUPS = 32  # It sees so many labels, the rarest being pooled.
_PAIR_CELLS = 2**24  # The groups are made coarser if their pairs need more counts than this and than twice the data.

_BLANK_SHARE = 0.3
_BLANKED_WEIGHT = 1 / 3  # What the log-loss of blanked rows counts for, beside that of whole ones.
_FACTORS = 1.25 ** np.arange(14)
_BLANKED_ROWS = 1000
_LEAST_GAIN = 1e-3  # In nats a row.
_TINY = np.finfo(float).tiny


class TrainingSet(NamedTuple):
    """All that the fit needs of the data: its counts without pairs, its variables, and its distinct rows."""

    counts: Counts
    variables: list[Variable]
    sample: FoldedRows


def training_set_of_frame(coded: CodedFrame, dtypes: Mapping[Hashable, Any], options: Options) -> TrainingSet:
    """The training set of a frame whose columns have these types."""
    counts, rows, signs = coded.count(pairs=False), coded.rows, options.monotonic_cst or {}
    variables = [
        Variable(counts.single(column).sum(axis=0), _is_ordered(name, states, dtypes[name]), sign=signs.get(name, 0))
        for column, (name, states) in enumerate(zip(counts.names, counts.states, strict=True))
    ]
    folded = FoldedRows.of(_code_matrix(rows), np.asarray(rows.classes), rows.weights, variables)
    return TrainingSet(counts, _with_groups(variables, counts, folded), folded)


def training_set_of_presence(
    counts: Counts, presence: sparse.csr_array, classes: np.ndarray, weights: np.ndarray | None, options: Options
) -> TrainingSet:
    """The training set of a presence matrix, given its `count_presence` and each row's class and weight."""
    check_size(dict.fromkeys(counts.names, 2), len(counts.class_counts), pairs=options.pairs)
    by_word, signs = counts.state_counts.sum(axis=0).reshape(-1, 2), options.monotonic_cst or {}
    variables = [Variable(own, True, sign=signs.get(word, 0)) for word, own in enumerate(by_word)]
    codes = presence.astype(np.int8)
    folded = FoldedRows.of(codes.toarray() if options.pairs else codes, classes, weights, variables)
    return TrainingSet(counts, variables, folded)


def fit_conditional(data: TrainingSet, options: Options, constraints: Constraints, *, expects_blanks: bool) -> Network:
    """The network, which lists the features in order and then the class. If it expects blanks, it is calibrated."""
    _check_signs(data.counts, data.variables)
    with threadpool_limits(1, "blas"):  # The products are small, and waking threads for each would take longer.
        network_for, losses = _fit(*data, options, constraints)
        return _calibrated(network_for, losses, data.sample) if expects_blanks and data.variables else network_for(1)


def _code_matrix(rows: CodedRows) -> np.ndarray:
    """The codes by row and variable, as `terms` has them: a blank comes after the states."""
    codes = np.zeros((rows.length, len(rows.sizes)), dtype=code_type(max(rows.sizes, default=0)))
    for own, column, size in zip(codes.T, rows.columns, rows.sizes, strict=True):
        own[:] = np.where(column == BLANK, size, column)
    return codes


def _is_ordered(name: Hashable, states: States, dtype: object) -> bool:
    """Whether neighbouring states should be alike: bins, counts, flags and the categories of an ordered Categorical."""
    if isinstance(dtype, pd.CategoricalDtype):
        return bool(dtype.ordered)
    return isinstance(states.labels[0], pd.Interval | bool) or are_counts(name, states.labels)


def _check_signs(counts: Counts, variables: Sequence[Variable]) -> None:
    """Refuse a monotonic constraint that has no meaning."""
    for name, variable in zip(counts.names, variables, strict=True):
        if variable.sign and len(counts.class_counts) > 2:
            raise DataError(f"monotonic_cst needs two classes, but there are {len(counts.class_counts):,}.")
        if variable.sign and not variable.is_ordered:
            raise DataError(
                f"monotonic_cst names {quoted(name)}, whose labels have no order. Make it an ordered Categorical."
            )


def _with_groups(variables: Sequence[Variable], counts: Counts, sample: FoldedRows) -> list[Variable]:
    """The variables with as many groups as the rows can support, and as their pairs can be counted in."""
    class_count, wanted = len(counts.class_counts), []
    runs = min(max(round((sample.weights.sum() / class_count) ** 0.25), _FEWEST_RUNS), _MOST_RUNS)
    for variable, states in zip(variables, counts.states, strict=True):
        may_be_codes = len(states.labels) <= FEW_NUMBERS and not isinstance(states.labels[0], pd.Interval)
        wanted.append(min(len(states.labels), runs if variable.is_ordered and not may_be_codes else _LABEL_GROUPS))
    cells = min(max(_PAIR_CELLS, 2 * counts.rows * len(variables)), limits.COUNT_CELLS // 2)
    most = _LABEL_GROUPS
    while most > 2 and class_count * np.minimum(wanted, most).sum() ** 2 / 2 > cells:
        most -= 1
    return [replace(variable, most_groups=min(own, most)) for variable, own in zip(variables, wanted, strict=True)]


def _fit(
    counts: Counts, variables: Sequence[Variable], sample: FoldedRows, options: Options, constraints: Constraints
) -> tuple[Callable[[float], Network], list[float]]:
    """The network as a function of what its log odds are divided by, and the held-out log-loss at each factor."""
    class_count = len(counts.class_counts)
    limits.check_limit(
        len(sample.classes) * class_count,
        limits.CONDITIONAL_SCORES,
        f"With objective='conditional', {len(sample.classes):,} distinct rows in {class_count:,} classes need",
        "scores",
        "Fit a sample of the rows, or use objective='joint'.",
    )
    has_tree = options.pairs and len(variables) > 1
    search = TreeSearch(counts, variables, sample, options.score, constraints) if has_tree else None
    terms, parents = Terms(variables), [ROOT] * len(variables)
    best = choose_penalties(terms, search, sample, class_count)
    penalties, losses = best.penalties, [best.held_out.log_loss(best.coefficients, factor) for factor in _FACTORS]
    del best  # Its memory is needed for the fit to all the rows.

    def whole(terms: Terms) -> Regression:
        return Regression([terms], sample.weights[None], sample, class_count)

    # Only the edges and their weights are wanted of these nodes.
    nodes = list(fit_tables(counts, parents, 1.0).nodes.values())[:-1]
    if search:
        probabilities = None
        if penalties.pair is not None and search.seeks_interactions(sample.weights):
            regression = whole(terms)
            probabilities = np.exp(regression.log_probabilities(penalties.fit(regression, ROUGH)))
            del regression
        parents = search.parents(sample.weights, probabilities)
        terms = terms if penalties.pair is None else terms.with_edges(parents)
        nodes = [
            replace(node, parents=node.parents + (() if parent == ROOT else (counts.names[parent],)), edge_weights=own)
            for node, parent, own in zip(nodes, parents, search.edge_weights(parents), strict=True)
        ]
    regression = whole(terms)
    constant, scores = terms.tables(penalties.fit(regression, FINE) @ regression.contrasts)
    groups = [np.zeros(1, np.intp) if parent == ROOT else variables[parent].groups[:-1] for parent in parents]
    pooled = _pooled_tables(sample, variables, parents, options.alpha)
    shares = np.bincount(sample.classes, sample.weights, class_count) / sample.weights.sum()

    def network_for(factor: float) -> Network:
        divided = [own / factor for own in scores]
        prior, tables = fit_common_terms(constant / factor, divided, parents, groups, pooled, shares)
        fitted = [
            replace(node, table=table[:, 0] if parent == ROOT else table)
            for node, parent, table in zip(nodes, parents, tables, strict=True)
        ]
        fitted.append(Node(counts.class_node, counts.classes.labels, (), prior))
        for node in fitted:
            node.table.setflags(write=False)
        return Network(fitted, trusted=True)

    return network_for, losses


def _pooled_tables(
    sample: FoldedRows, variables: Sequence[Variable], parents: Sequence[int], alpha: float
) -> list[np.ndarray]:
    """Each variable's distribution given its parent's group, over all classes, from the rows that fill both.

    Each row of counts gains ``alpha``, shared out as the variable's own distribution is.
    """
    weights = sample.weights
    alpha, cases = max(float(alpha), _LEAST_ALPHA), weights.sum()
    tables = []
    for column, (variable, parent) in enumerate(zip(variables, parents, strict=True)):
        table = (variable.shares * cases + alpha)[None]
        if parent != ROOT:
            above, own = sample.codes[:, parent], sample.codes[:, column]
            groups = variables[parent].groups
            shape = groups[-1] + 1, len(variable.counts) + 1
            pairs = np.bincount(groups[above] * shape[1] + own, weights, shape[0] * shape[1]).reshape(shape)[:-1, :-1]
            table = pairs + alpha * (table / table.sum())
        tables.append(table / table.sum(axis=1, keepdims=True))
    return tables


def _calibrated(network_for: Callable[[float], Network], losses: Sequence[float], sample: FoldedRows) -> Network:
    """The network for the factor that gives the least log-loss: on held-out rows, plus a share of that on blanked ones.

    A TAN whose posterior is nearly certain on every whole row has classes that hardly overlap, and so is far too sure
    of partial rows. Dividing the log odds by one factor cures that, and changes no whole row's decision.

    The blanked rows are drawn from the whole sample, since the folds have regressions but no networks.
    """
    cumulative = sample.weights.cumsum()
    rows = cumulative.searchsorted((np.arange(_BLANKED_ROWS) + 0.5**0.5) * cumulative[-1] / _BLANKED_ROWS)
    codes = sample.codes[rows].T
    codes[np.random.default_rng(0).random(codes.shape) < _BLANK_SHARE] = BLANK

    least, best = np.inf, None
    for factor, whole_loss in zip(progress(_FACTORS, "Calibrating"), losses, strict=True):
        network = network_for(factor)
        blanked = log_softmax(log_joint(network, codes), axis=0)[sample.classes[rows], np.arange(len(rows))]
        loss = whole_loss - _BLANKED_WEIGHT * float(blanked.mean())
        if best is not None and not loss < least - _LEAST_GAIN:
            break
        least, best = loss, network
    assert best is not None
    return best


def log_joint(network: Network, codes: np.ndarray) -> np.ndarray:
    """log P(class, row) of a TAN that lists its class last. A feature's code that is none of its states is a blank.

    This is one upward pass, by matrix products. A `SumProduct` gives the same, but each candidate would be compiled for
    just these rows. On 60 binned columns that takes ten times as long, and on 500, whose rows underflow, over thirty.
    """
    *features, class_node = network.nodes.values()
    columns = {node.name: own[:, None] for node, own in zip(features, codes, strict=True)}
    tree = nx.DiGraph((node.parents[-1], node.name) for node in features)
    from_below: dict[Hashable, Any] = defaultdict(float)  # Logs, by class, row and state.
    for name in list(nx.dfs_postorder_nodes(tree, class_node.name))[:-1]:
        node, is_given = network.nodes[name], columns[name] == np.arange(len(network.nodes[name].states))
        logs = np.where(is_given | ~is_given.any(axis=1, keepdims=True), 0, -np.inf) + from_below.pop(name, 0)
        peaks = logs.max(axis=-1, keepdims=True)
        table = node.table.reshape(len(class_node.states), -1, len(node.states))
        from_below[node.parents[-1]] += peaks + np.log(np.maximum(np.exp(logs - peaks) @ table.swapaxes(1, 2), _TINY))
    return np.log(np.maximum(class_node.table, _TINY))[:, None] + from_below[class_node.name][..., 0]
