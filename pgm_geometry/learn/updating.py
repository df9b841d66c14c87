"""Fitting any discrete network's tables to rows with blanks, by EM with a Dirichlet prior (Lauritzen, 1995)."""

import math
import numbers
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

import networkx as nx
import numpy as np
import pandas as pd

from pgm_geometry import limits
from pgm_geometry.adapters.influence_diagram import is_diagram
from pgm_geometry.adapters.pgmpy_models import (
    check_factor_states,
    factor_states,
    node_from_cpd,
    notes_on,
    write_network,
)
from pgm_geometry.errors import DataError, ModelError, TooLargeError, listing, quoted, warn
from pgm_geometry.inference.rows import take_rows
from pgm_geometry.labels.encoder import Columns
from pgm_geometry.labels.frames import as_frame
from pgm_geometry.labels.matching import Matcher, find_name, match_columns, refuse_typos
from pgm_geometry.learn.counting.columns import ColumnFault, discover_states
from pgm_geometry.learn.counting.sources import positive_weights
from pgm_geometry.learn.expected_counts import ExpectedCounts, counts_past_zeros
from pgm_geometry.learn.likelihood import encoder_for
from pgm_geometry.learn.noting import with_class
from pgm_geometry.learn.options import check_count
from pgm_geometry.models.network import Network, Node
from pgm_geometry.progress import progress
from pgm_geometry.surface.arguments import variable_list
from pgm_geometry.surface.distribution import Distribution
from pgm_geometry.surface.posteriors import network_of

_EXPERIENCE = 10
_MOST_WEIGHT = 1e50  # Counts are summed from weights over probabilities, which must not overflow.
_MOST_FINDINGS_TRIED = 200


def fit(
    model: Any,
    data: Any,
    *,
    experience: float | Mapping[Any, float] = _EXPERIENCE,
    fixed: Iterable[Hashable] = (),
    sample_weight: Any = None,
    max_iter: int = 100,
    tol: float = 1e-4,
    random_state: Any = 0,
) -> Any:
    """Update a network's tables from rows that may have blanks, by expectation-maximisation.

    Each step sets a row of a table to (expected counts + experience·θ) / (their sum), where θ is the row as it was
    given. So zeros stay, and a row that the data never reaches is kept. Blanks are taken to be missing at random.

    Parameters
    ----------
    model : DiscreteBayesianNetwork or DAG
        It is not changed. A node without a table takes its states from the data, and has a uniform θ that is worth one
        case a cell. If it is latent it has two states, or the categories of an empty categorical column.
    data : DataFrame
        A column for any of the nodes. Blank cells and absent columns are summed out.
    experience : float or dict
        How many cases each row of a given table is worth. In a dict by node, those left out have 10.
    fixed : list of nodes
        Those that keep their tables.
    sample_weight : array, optional
        How many cases each row stands for. A Series of the same rows is matched by its index.
    max_iter : int
        The most steps. Stopping there draws a warning.
    tol : float
        It stops once a step changes the mean log-likelihood of the rows by less than this.
    random_state : int or numpy.random.Generator
        It draws the first tables around a latent node that has none, which tells its states apart.

    Returns
    -------
    DiscreteBayesianNetwork
        Its notes say that it was learnt, so `audit.performance` asks for rows to check it on.

    Raises
    ------
    DataError
        If the model calls a row impossible. The message names the row, its findings that clash, and the zero.

    Examples
    --------
    >>> import pandas as pd, pgm_geometry as pg
    >>> data = pd.DataFrame({"smoke": ["yes"] * 30, "xray": ["no", None, "yes"] * 10})
    >>> pg.fit(pg.example("asia"), data).get_cpds("smoke").values.round(3).tolist()
    [0.875, 0.125]
    """
    check_count(max_iter, "max_iter")
    _check_amount(tol, "tol")
    frame = as_frame(data)
    weights = positive_weights(sample_weight, frame.index)
    if weights.sum() >= _MOST_WEIGHT:
        raise DataError(f"sample_weight adds up to {weights.sum():g}. Scale the sum down to below {_MOST_WEIGHT:g}.")
    if not weights.all():
        frame, weights = frame[weights > 0], weights[weights > 0]
    generator = np.random.default_rng(random_state)
    network, bare = _starting_network(model, frame, generator) if _is_bare(model) else (network_of(model), set())
    priors = _priors(network, experience, set(variable_list(fixed, network.state_names, "fixed node")), bare)
    columns = encoder_for(network).frame(frame).columns

    expect = ExpectedCounts(network, columns, weights, priors)
    tables, previous = {name: network.nodes[name].table for name in priors}, -math.inf
    with progress(None, "Fitting", total=max_iter, unit=" steps") as bar:
        for step in range(max_iter + 1):
            logs, counts = expect()
            if logs.min() == -np.inf:
                _refuse_impossible(network, columns, frame.index, np.flatnonzero(logs == -np.inf))
            mean = float(logs @ weights / weights.sum())
            if abs(mean - previous) < tol:
                break
            if step == max_iter:
                warn(
                    f"The fit stopped at max_iter={max_iter}, while the mean log-likelihood still changed by "
                    f"{abs(mean - previous):.2g} a step. Raise max_iter, or tol."
                )
                break
            tables, previous = {name: _normalised(counts[name] + priors[name], tables[name]) for name in priors}, mean
            if expect.are_certain:
                break
            expect.update(tables)
            bar.update()
    nodes = [replace(node, table=tables.get(name, node.table)) for name, node in network.nodes.items()]
    notes = replace(network.notes, training_rows=network.notes.training_rows + len(weights), held_out={})
    notes = with_class(notes, notes.tuned_for, "joint")  # EM moves tables that were tuned towards the frequencies.
    return write_network(Network(nodes, network.latents, notes=notes if priors else network.notes, trusted=True))


def _is_bare(model: Any) -> bool:
    """Whether the model is a graph in which some node has no table."""
    return isinstance(model, nx.Graph) and not is_diagram(model) and len(getattr(model, "cpds", ())) < len(model)


def _starting_network(graph: Any, frame: pd.DataFrame, generator: np.random.Generator) -> tuple[Network, set[Hashable]]:
    """The graph with all its tables, and the nodes that had none.

    Their tables are uniform or, around a node that no row gives, random: EM would never tell its states apart.
    """
    if not graph.is_directed() or getattr(graph, "undirected_edges", None):
        raise ModelError("The graph has undirected edges. Give each a direction, as a PDAG's to_dag() does.")
    cpds = {cpd.variable: cpd for cpd in getattr(graph, "cpds", ())}
    given = {name: node_from_cpd(cpd) for name, cpd in cpds.items()}
    states = {variable: factor_states(cpd, variable) for cpd in cpds.values() for variable in cpd.variables}
    positions = match_columns(frame.columns.tolist(), graph.nodes)
    latents = {name for name in graph if name not in positions or frame.iloc[:, positions[name]].isna().all()}
    if unexpected := [v for v in graph if v not in {*positions, *states, *getattr(graph, "latents", ())}]:
        refuse_typos(frame.columns.delete(list(positions.values())), unexpected, "Rename that column, or drop it.")
        warn(f"The data has no column for {listing(unexpected)}. Each is taken as a latent node with two states.")
    for name in graph:
        if name not in states:
            states[name] = (_states_in(frame.iloc[:, positions[name]]) if name in positions else ()) or (0, 1)

    families = {name: (*graph.pred[name], name) for name in graph if name not in given}
    shapes = {name: [len(states[variable]) for variable in family] for name, family in families.items()}
    remedy = "Give the nodes fewer parents, or the columns fewer states."
    limits.check_limit(sum(map(math.prod, shapes.values())), limits.FILE_CELLS, "The tables need", "cells", remedy)
    nodes = dict(given)
    for name, family in families.items():
        table = np.ones(shapes[name]) if latents.isdisjoint(family) else generator.uniform(0.1, 1, shapes[name])
        nodes[name] = Node(name, states[name], family[:-1], table / table.sum(axis=-1, keepdims=True))
    for name, node in given.items():
        check_factor_states(cpds[name], f"The CPD of {quoted(name)}", states)
        if set(node.parents) != set(graph.pred[name]):
            raise ModelError(
                f"The CPD of {quoted(name)} has other parents than the graph gives it. Make the two agree."
            )
    latents = {*getattr(graph, "latents", ()), *(latents & families.keys())}
    return Network([nodes[name] for name in graph], latents, notes=notes_on(graph, states)), set(families)


def _states_in(column: pd.Series) -> tuple[Hashable, ...]:
    found = discover_states(column)
    if isinstance(found, ColumnFault):
        raise DataError(
            f"Column {quoted(column.name)} has fractional numbers or over {limits.COLUMN_STATES:,} labels, so it gives "
            "no states. Cut numbers into bins with pandas.qcut, group rare labels, or drop the node."
        )
    return found[1].labels


def _normalised(counts: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """The M step for one table. A row without counts is kept."""
    totals = counts.sum(axis=-1, keepdims=True)
    return np.divide(counts, totals, out=otherwise.copy(), where=totals > 0)


def _check_amount(value: Any, name: str) -> None:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number, 0 or more, not {quoted(value)}.")


def _priors(network: Network, experience: Any, fixed: set[Hashable], bare: set[Hashable]) -> dict[Hashable, np.ndarray]:
    """The pseudo-counts of each table that is to be fitted."""
    if fixed & bare:
        raise ModelError(
            f"There is no table to keep for {listing(v for v in network.nodes if v in fixed & bare)}. Add one."
        )
    worth = dict.fromkeys(network.nodes, experience)
    if hasattr(experience, "items"):
        matcher = Matcher(network.nodes)
        worth = dict.fromkeys(worth, _EXPERIENCE) | {find_name(v, matcher, "node"): n for v, n in experience.items()}
    for amount in worth.values():
        _check_amount(amount, "experience")
    return {
        name: np.ones(node.table.shape) if name in bare else worth[name] * node.table
        for name, node in network.nodes.items()
        if name not in fixed
    }


def _refuse_impossible(network: Network, columns: Columns, index: pd.Index, rows: np.ndarray) -> NoReturn:
    """Name the first impossible row, a minimal set of its findings that clash, and the zero that they run into."""
    case = {variable: codes for variable, codes in take_rows(columns, rows[:1]).items() if codes[0] >= 0}
    distribution = Distribution.of(network, {})
    if len(case) <= _MOST_FINDINGS_TRIED:
        with suppress(TooLargeError):
            for variable in list(case):
                others = {other: codes for other, codes in case.items() if other != variable}
                case = others if distribution.log_joint(others, 1)[0] == -np.inf else case
    counts = counts_past_zeros(network, case, 1)
    node = max(network.nodes.values(), key=lambda node: counts[node.name][node.table == 0].sum())
    cell = np.unravel_index((counts[node.name] * (node.table == 0)).argmax(), node.table.shape)
    *given, state = (f"{v}={network.state_names[v][code]}" for v, code in zip(node.family, cell, strict=True))
    findings = listing(case, show=lambda v: f"{v}={network.state_names[v][case[v][0]]}")
    others_too = f", as are {len(rows) - 1:,} more" if len(rows) > 1 else ""
    raise DataError(
        f"Row {quoted(index[rows[0]])} is impossible under the model{others_too}. It has {findings}, but "
        f"P({state}{' | ' if given else ''}{', '.join(given)}) is 0, and a fit keeps zeros. Correct the row, or make "
        "that probability small. audit.conflicts finds all such rows."
    )
