"""Where data and a network disagree: the rows that surprise it, and the tables that the rows contradict."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pgm_geometry.display import Part, Result, name_text
from pgm_geometry.errors import DataError, TooLargeError, listing
from pgm_geometry.inference.rows import take_rows
from pgm_geometry.labels.encoder import Columns
from pgm_geometry.labels.matching import label_index
from pgm_geometry.learn.expected_counts import ExpectedCounts, counts_past_zeros
from pgm_geometry.learn.likelihood import encoder_for
from pgm_geometry.models.network import Network, Node, ancestral_set
from pgm_geometry.surface.distribution import Distribution
from pgm_geometry.surface.posteriors import network_of

_SHOWN = 5
_LEVEL = 0.05  # The chance that any table of a true network is said to be contradicted.


@dataclass(frozen=True, eq=False, repr=False)
class Conflicts(Result):
    """The result of `conflicts`.

    Attributes
    ----------
    rows
        For each row, log Π P(cell) − log P(row), with the data's index. It is positive where the findings are less
        likely together than apart, and ∞ for an impossible row.
    nodes
        A row for each node, worst first, which is by ``p_value`` and then by ``G``. ``G`` is the G statistic of its
        table against its expected counts, with ``df`` degrees of freedom, and is ∞ if the rows run into one of its
        zeros. The entry that is most at odds is that of ``state`` when the parents are as in the dict ``given``. Its
        probability is ``model`` in the table, and ``data`` by the counts. ``tested`` is false if no row has a cell at
        the node or below it, so that the rows say nothing of its table.
    tuned_for
        The class of a classifier whose tables were tuned to decide it, and so are not meant as frequencies. Else None.
    """

    _public_name = "audit.Conflicts"

    rows: pd.Series
    nodes: pd.DataFrame
    tuned_for: Hashable = None

    def _parts(self) -> list[Part]:
        if self.tuned_for is not None:
            return [
                f"The model's tables were tuned to decide {name_text(self.tuned_for)}, and are not meant as "
                f"frequencies, so the {len(self.rows):,} rows can neither bear them out nor contradict them. To check "
                "its decisions, use audit.performance with data. For tables that can be checked, fit with "
                'objective="joint".'
            ]
        wrong = contradicted(self)
        parts: list[Part] = [f"The {len(self.rows):,} rows {verdict(self)}"]
        if len(wrong):
            parts.append(wrong[["G", "df", "p_value"]].head(_SHOWN))
            parts += [_entry_text(node, row) for node, row in wrong.head(_SHOWN).iterrows()]
        if impossible := int(np.isinf(self.rows).sum()):
            parts.append(f"The model calls {impossible:,} of the rows impossible.")
        worst = self.rows[self.rows > 1e-9].nlargest(_SHOWN)
        if len(worst):
            shown = listing(worst.items(), show=lambda pair: f"{name_text(pair[0])} ({pair[1]:.3g})")
            parts.append(f"The rows whose findings clash most: {shown}.")
        return parts


def contradicted(result: Conflicts) -> pd.DataFrame:
    """The rows of ``nodes`` that are significant at 5%, after Bonferroni's correction for the number of tables."""
    return result.nodes[result.nodes["p_value"] < _LEVEL / max(result.nodes["tested"].sum(), 1)]


def verdict(result: Conflicts) -> str:
    """The rest of a sentence about the rows: how many tables they contradict, and of how many they say nothing."""
    wrong, tables, tested = len(contradicted(result)), len(result.nodes), int(result.nodes["tested"].sum())
    text = f"contradict {f'{wrong:,}' if wrong else 'none'} of the {tables:,} tables beyond chance."
    return text if tested == tables else f"{text[:-1]}, but they bear on only {tested:,}."


def _entry_text(node: Any, row: pd.Series) -> str:
    given = ", ".join(f"{name_text(parent)}={name_text(state)}" for parent, state in row["given"].items())
    event = f"{name_text(node)}={name_text(row['state'])}{' | ' if given else ''}{given}"
    return f"P({event}) is {row['model']:.3g} in the model, and {row['data']:.3g} by the rows."


def conflicts(model: Any, data: Any) -> Conflicts:
    """Which rows surprise a network, and which of its tables the rows contradict.

    Blanks are filled in by the network itself, which favours it. So with blanks a ``p_value`` tends to be too large,
    and the ``data`` of an entry lies between the table's number and the truth. A classifier that was fitted by
    conditional likelihood does not aim at the data's frequencies, so its result says to use `performance` instead.

    Parameters
    ----------
    model : DiscreteBayesianNetwork
        A surface or a classifier stands for its network.
    data : DataFrame
        A column for any of the nodes. Blank cells and absent columns are summed out.

    Returns
    -------
    Conflicts
        ``rows`` has Jensen's measure of conflict for each row, and ``nodes`` a G test of each table.

    Examples
    --------
    >>> import pandas as pd, pgm_geometry as pg
    >>> data = pd.DataFrame({"smoke": ["yes", "no"] * 20, "lung": ["no", "yes", "no", "no"] * 10})
    >>> found = pg.audit.conflicts(pg.example("asia"), data)
    >>> found.nodes.loc["lung", ["given", "state", "model", "data"]].to_dict()
    {'given': {'smoke': 'no'}, 'state': 'yes', 'model': 0.01, 'data': 0.5}
    >>> found.nodes.index[0], found.rows.round(2).tolist()[:2]
    ('lung', [0.05, 1.7])
    """
    network = network_of(model)
    codes = encoder_for(network).frame(data)
    columns, rows = codes.columns, len(codes.index)
    if not rows:
        raise DataError("The data has no rows.")
    logs, counts = ExpectedCounts(network, columns, np.ones(rows), network.nodes)()
    is_possible = logs > -np.inf
    if not is_possible.all():
        impossible = np.flatnonzero(~is_possible)
        counts = counts_past_zeros(network, take_rows(columns, impossible), len(impossible))
        if is_possible.any():
            others = ExpectedCounts(network, columns, is_possible.astype(float), network.nodes)()[1]
            counts = {name: own + others[name] for name, own in counts.items()}
    clash = np.subtract(_logs_apart(network, columns, rows), logs, out=np.full(rows, np.inf), where=is_possible)
    tests = [_g_test(network, node, counts[name]) for name, node in network.nodes.items()]
    nodes = pd.DataFrame(tests, label_index(network.nodes, "node"), dtype=object)
    nodes = nodes.astype({"G": float, "df": int, "p_value": float, "model": float, "data": float})
    bearing = ancestral_set(network.graph, [variable for variable, own in columns.items() if own.max() >= 0])
    nodes["tested"] = [name in bearing for name in network.nodes]
    nodes = nodes.sort_values(["p_value", "G"], ascending=[True, False])
    return Conflicts(pd.Series(clash, codes.index, name="conflict"), nodes, network.notes.tuned_for)


def _logs_apart(network: Network, columns: Columns, rows: int) -> np.ndarray:
    """log Π P(cell) over each row's filled cells."""
    distribution, logs = Distribution.of(network, {}), np.zeros(rows)
    try:
        priors = {v: prior[:, 0] for v, prior in distribution.posteriors({}, 1, columns)[1].items()}
    except TooLargeError:  # One variable's ancestors can be far less tangled than all of them together.
        priors = {v: distribution.posteriors({}, 1, [v])[1][v][:, 0] for v in columns}
    with np.errstate(divide="ignore"):
        for variable, codes in columns.items():
            logs += np.append(np.log(priors[variable]), 0)[codes]
    return logs


def _g_test(network: Network, node: Node, counts: np.ndarray) -> dict[str, Any]:
    """One row of ``nodes``. Zeros, and parents' states that less than one row has, add no degrees of freedom."""
    totals = counts.sum(axis=-1, keepdims=True)
    deviances = 2 * special.kl_div(counts, totals * node.table / node.table.sum(axis=-1, keepdims=True))
    statistic = max(float(deviances.sum()), 0.0)
    freedom = int(((node.table > 0).sum(axis=-1, keepdims=True) - 1)[totals >= 1 - 1e-9].sum())
    *row, state = np.unravel_index(np.where(np.isinf(deviances), 1e200 * counts, deviances).argmax(), counts.shape)
    total = totals[(*row, 0)]
    return {
        "G": statistic,
        "df": freedom,
        "p_value": special.chdtrc(max(freedom, 1), statistic),
        "given": {parent: network.state_names[parent][code] for parent, code in zip(node.parents, row, strict=True)},
        "state": node.states[state],
        "model": node.table[(*row, state)],
        "data": counts[(*row, state)] / total if total else np.nan,
    }
