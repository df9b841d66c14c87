"""Weights of evidence: Shapley values of a case's findings, where a finding that is left out is unknown.

A *coalition* is a set of the findings, and its worth is r given just those. Two findings are *neighbours* if they share
a table once the hidden nodes are summed out. Leaving out two sets with no neighbours between them changes r by the sum
of what leaving out each does. So only the connected sets need be left out, which in a tree are far fewer than all sets.
"""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
from scipy import special

from pgm_geometry import limits
from pgm_geometry.caching import cached_property
from pgm_geometry.display import Part, Result, name_text
from pgm_geometry.errors import DataError, quoted
from pgm_geometry.explain.contributions import FORCING_DIGITS, share_tables
from pgm_geometry.explain.decided_case import DecidedCase
from pgm_geometry.inference.factor import connected_groups, sizes_of
from pgm_geometry.inference.roundoff import tie_margin
from pgm_geometry.inference.rows import distinct_rows, take_rows
from pgm_geometry.labels.columns import BLANK
from pgm_geometry.labels.encoder import Columns
from pgm_geometry.labels.frames import as_frame, is_frame
from pgm_geometry.labels.matching import label_index, match_columns
from pgm_geometry.progress import progress
from pgm_geometry.surface.cases import Cases, check_samples, check_work, data_cases, row_work
from pgm_geometry.surface.decision_surface import DecisionSurface, rule_of
from pgm_geometry.surface.rule import Rule

_FEW_FINDINGS = 8  # Listing their coalitions takes no more rows than the smallest sample of orders.
_MOST_LISTED_FINDINGS = 62  # A set of them is held in the bits of one integer.
_FEW_COALITIONS = 2**12  # So many are listed for each row of any table, if they would be for one case.
_FEWEST_ORDERS, _MOST_ORDERS = 16, 2_000  # Each is used forwards and backwards.
_MOST_CODES = 2**25  # The most cells that are scored in one call.
_BATCH_COALITIONS = 2**18  # Rows of a table are weighed together, up to about so many coalitions.
_LOG_FLOOR = -500 * math.log(2)  # A zero is replaced by e to this power, and then by its square.


@dataclass(frozen=True, eq=False, repr=False)
class WeightsOfEvidence(Result):
    """The result of `weights_of_evidence`.

    Attributes
    ----------
    prefer, over
        The two options. A positive number favours the first.
    prior
        r with nothing known. It is infinite if an option is impossible from the start.
    values, forcing
        Series with each finding's share of F and of Z, where r = F + M·Z. A finite ``prior`` and ``values`` add to F.
        ``forcing`` is all 0 unless a zero rules out one of the options, and it then says which findings do that.
        For a table, both are DataFrames with a row for each of its rows. A blank has 0, and an impossible row is NaN.
    error
        The largest standard error of the shares, or 0 if they are exact.
    """

    _public_name = "explain.WeightsOfEvidence"

    prefer: Hashable
    over: Hashable
    prior: float
    values: Any
    forcing: Any
    error: float

    def _parts(self) -> list[Part]:
        basis = f"sampled, standard error at most {self.error:.2g}" if self.error else "exact"
        heading = f"Weights of evidence for {name_text(self.prefer)} over {name_text(self.over)} ({basis})."
        heading += f" Before any finding: {self.prior:+.4g}."
        tables = (part if part.ndim == 2 else part.to_frame().T for part in (self.values, self.forcing))
        return [heading, *share_tables(*tables)]


def weights_of_evidence(
    surface: DecisionSurface,
    case: Any,
    *,
    prefer: Hashable = None,
    over: Hashable = None,
    n_samples: int | None = None,
    random_state: Any = 0,
) -> WeightsOfEvidence:
    """How far each finding moves r from the prior: its mean step, over all orders in which the findings could arrive.

    These are Shapley values in which a finding that is left out is unknown, so they need no formula and no background.
    In naive Bayes each is the finding's log likelihood ratio. In a diagram, r is a difference of expected utilities,
    whatever the surface's scale.

    Parameters
    ----------
    surface : DecisionSurface
    case : dict or DataFrame
        A state for any of the observed variables, or a table of such cases. Those left out or blank stay unknown.
    prefer, over : state, optional
        Two options. For one case, the default is the decision over the runner-up. For a table it is the first over the
        second, and if there are more than two they must be named.
    n_samples : int, optional
        The number of orders that are sampled, if many findings depend on one another. Each is also used backwards,
        and the shares still add up exactly. The default is up to 2,000, and fewer for each row of a long table.
    random_state : int or numpy.random.Generator

    Returns
    -------
    WeightsOfEvidence
        ``prior``, ``values``, ``forcing`` and ``error``. Where the case rules out an option, each zero of the model
        counts as e⁻ᴹ for a very large M.

    Raises
    ------
    DataError
        If one case is impossible, or rules out both options. In a table, such a row is NaN.

    Examples
    --------
    >>> import pgm_geometry as pg
    >>> surface = pg.decision_surface(pg.example("asia"), "lung")
    >>> weights = pg.explain.weights_of_evidence(surface, {"smoke": "yes", "xray": "yes"})
    >>> weights.prefer, round(weights.prior, 3), weights.values.round(3).to_dict()
    ('yes', -2.844, {'smoke': 0.647, 'xray': 2.799})
    >>> import pandas as pd
    >>> rows = pd.DataFrame({"smoke": ["yes", None], "xray": ["yes", "no"]})
    >>> pg.explain.weights_of_evidence(surface, rows).values.round(3)
    variable  smoke   xray
    0         0.647  2.799
    1         0.000 -3.850
    """
    check_samples(n_samples)
    rule, generator = rule_of(surface), np.random.default_rng(random_state)
    if is_frame(case):
        frame, pair = as_frame(case), rule.find_pair(prefer, over)
        variables = list(match_columns(frame.columns, rule.observed))
        return _weigh(data_cases(rule, frame), frame.index, variables, pair, n_samples, generator)
    decided = DecidedCase(rule, case)
    pair = decided.pair(prefer, over)
    if (decided.scores[list(pair)] == -np.inf).all():
        first, second = (quoted(rule.options[option]) for option in pair)
        raise DataError(f"The case rules out both {first} and {second}. Compare a possible option.")
    cases = Cases.of(rule, decided.columns({}, 1), np.ones(1))
    row = _weigh(cases, pd.RangeIndex(1), list(decided.codes), pair, n_samples, generator)
    return replace(row, values=row.values.iloc[0].rename("value"), forcing=row.forcing.iloc[0].rename("forcing"))


def _weigh(
    cases: Cases,
    index: pd.Index,
    variables: list[Hashable],
    pair: tuple[int, int],
    n_samples: int | None,
    generator: np.random.Generator,
) -> WeightsOfEvidence:
    """The weights in each row. Rows that have the same blanks play the same game, and are scored together."""
    rule, scores = cases.rule, cases.scores[list(pair)]
    columns = {variable: cases.columns[variable] for variable in variables}
    _, patterns = distinct_rows({variable: codes != BLANK for variable, codes in columns.items()}, cases.rows)
    is_weighed, work = scores.max(axis=0) > -np.inf, row_work(rule, variables, blanks=True)
    shares, error = np.full((2, len(variables), len(index)), np.nan), 0.0
    shares[..., cases.kept[is_weighed]] = 0
    with progress(None, "Weighing evidence", total=cases.rows, unit=" rows") as bar:
        for alike in np.split(np.argsort(patterns, kind="stable"), np.bincount(patterns).cumsum()[:-1]):
            places = np.flatnonzero([codes[alike[0]] != BLANK for codes in columns.values()])
            game = _Game(rule, [variables[place] for place in places], pair, work, cases.rows)
            for rows in game.batches(alike[is_weighed[alike]], n_samples):
                own, own_error = game.shares(take_rows(columns, rows), len(rows), n_samples, generator)
                shares[:, places[:, None], cases.kept[rows]], error = own, max(error, own_error)
                bar.update(len(rows))
    before = rule.scores({}, 1)[list(pair), 0]
    # A diagram's tie can be 0, so its round-off is judged by the size of its scores.
    scale = float(np.abs(before).sum() + np.abs(scores).sum(axis=0).max()) if rule.has_utilities else 0.0
    shares[0][np.abs(shares[0]) <= max(rule.tie, tie_margin(scale, len(rule.state_names)))] = 0
    shares[1] = shares[1].round(FORCING_DIGITS) + 0.0
    values, forcing = (pd.DataFrame(part.T, index, label_index(variables, "variable")) for part in shares)
    prior = float(before[0]) - float(before[1])
    return WeightsOfEvidence(rule.options[pair[0]], rule.options[pair[1]], prior, values, forcing, error)


def check_weighing(decided: DecidedCase, limit: int) -> None:
    """Refuse a case for which `weights_of_evidence` takes more than so many operations at the least."""
    work = row_work(decided.rule, decided.codes, blanks=True)
    check_work(_Game(decided.rule, list(decided.codes), decided.pair(None, None), work).fewest_rows, work, limit)


class _ConnectedSets(NamedTuple):
    """Every connected set of some findings, and the findings that border on each, as the bits of integers."""

    inside: np.ndarray
    border: np.ndarray

    @classmethod
    def of(cls, neighbours: np.ndarray, most: int) -> "_ConnectedSets | None":
        """The sets, from each finding's neighbours, or None if there are more than ``most``.

        A set grows from its first finding. Each of its neighbours in turn is either taken in, or kept out for good.
        """
        bits = 1 << np.arange(len(neighbours), dtype=np.int64)
        inside, near, settled = bits, neighbours, 2 * bits - 1
        while len(growing := np.flatnonzero(near & ~settled)):
            if len(inside) + len(growing) > most:
                return None
            choices = near[growing] & ~settled[growing]
            bit = choices & -choices
            settled[growing] |= bit
            inside = np.append(inside, inside[growing] | bit)
            near = np.append(near, near[growing] | neighbours[bits.searchsorted(bit)])
            settled = np.append(settled, settled[growing])
        return cls(inside, near & ~inside)

    def coalitions(self, count: int) -> np.ndarray:
        """Who is known, in an array of (members, coalitions): all but each set in turn, and lastly all."""
        left_out = np.append(self.inside, 0)
        return np.array([left_out >> member & 1 == 0 for member in range(count)])

    def shapley_values(self, count: int, worths: np.ndarray) -> np.ndarray:
        """The values by part, member and row, from the worths of the `coalitions` by part, coalition and row.

        A set's loss counts while all its h findings are unknown and all b on its border are known. So it ends with a
        given one of its own in B(h, b + 1) of all orders, and begins with one on its border in B(h + 1, b).
        """
        inside, border = ([bits >> member & 1 == 1 for member in range(count)] for bits in self)
        size, rim = np.sum(inside, axis=0), np.sum(border, axis=0)
        ending, beginning = special.beta(size, rim + 1), special.beta(size + 1, rim.clip(min=1))
        losses = worths[:, :-1] - worths[:, -1:]
        return np.stack([(beginning * by - ending * own) @ losses for own, by in zip(inside, border, strict=True)], 1)


class _Game:
    """The worths of coalitions of some findings, which go by position.

    Scoring a coalition takes ``work`` operations, and the budget is shared by ``table_rows`` rows.
    """

    def __init__(
        self, rule: Rule, findings: list[Hashable], pair: tuple[int, int], work: int, table_rows: int = 1
    ) -> None:
        self._rule, self._findings, self._pair, self._table_rows = rule, findings, pair, table_rows
        self._distribution = rule.distribution({})
        self._links = self._neighbourhoods()
        graph = nx.Graph()
        for link in self._links:
            nx.add_path(graph, link)
        self._sets = sorted(map(sorted, nx.connected_components(graph)))
        self.fewest_rows = sum(min(2 ** len(own), 2 * _FEWEST_ORDERS * len(own)) for own in self._sets)
        self._work = work
        self._budget = limits.SAMPLE_WORK // self._work // max(1, sum(len(own) > _FEW_FINDINGS for own in self._sets))

    def batches(self, rows: np.ndarray, n_samples: int | None) -> Iterator[np.ndarray]:
        """The rows, in runs that are few enough to weigh at once."""
        coalitions = sum(
            2 * self._orders(own, n_samples) * len(own) if sets is None else len(sets.inside)
            for own, sets in zip(self._sets, self._connected, strict=True)
        )
        step = max(1, _BATCH_COALITIONS // max(1, coalitions))
        return (rows[first : first + step] for first in range(0, len(rows), step))

    def shares(
        self, columns: Columns, rows: int, n_samples: int | None, generator: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        """The Shapley values of F and of Z, in an array of (2, findings, rows), and their largest standard error."""
        check_work(self.fewest_rows, self._work)
        shares, error = np.zeros((2, len(self._findings), rows)), 0.0
        listed = [(own, sets) for own, sets in zip(self._sets, self._connected, strict=True) if sets is not None]
        worths = self._worths(columns, rows, [(own, sets.coalitions(len(own))) for own, sets in listed])
        for (own, sets), own_worths in zip(listed, worths, strict=True):
            shares[:, own] = sets.shapley_values(len(own), own_worths)
        for own, connected in zip(self._sets, self._connected, strict=True):
            if connected is None:
                orders = self._orders(own, n_samples)
                check_work(2 * orders * len(own), self._work)
                steps = self._sampled_steps(columns, rows, own, orders, generator)
                shares[:, own] = steps.mean(axis=1)
                error = max(error, float(steps.std(axis=1, ddof=1).max()) / math.sqrt(orders), math.ulp(1))
        return shares, error

    def _neighbourhoods(self) -> list[list[int]]:
        """Lists of findings that are all neighbours. A finding that cannot move r is in none."""
        target = self._rule.target
        if self._rule.has_utilities or self._distribution.selector is not None:
            return [list(range(len(self._findings)))] if self._findings else []
        tables = list(self._distribution.sliced_tables(0, [target, *self._findings]).values())
        place = {variable: position for position, variable in enumerate(self._findings)}
        others = sizes_of(tables).keys() - {target}
        relevant = [table for group in connected_groups(tables, others) if target in sizes_of(group) for table in group]
        groups = map(sizes_of, connected_groups(relevant, others - place.keys()))
        return [link for group in groups if (link := [place[v] for v in group if v in place])]

    @cached_property
    def _connected(self) -> list[_ConnectedSets | None]:
        """The connected sets within each set of dependent findings, or None where they are too many to list."""
        most = min(self._budget, limits.LISTED_SCORES // len(self._rule.options))
        most = max(2**_FEW_FINDINGS, most // self._table_rows, min(most, _FEW_COALITIONS))
        bits = {member: 1 << position for own in self._sets for position, member in enumerate(own)}
        neighbours = dict.fromkeys(bits, 0)
        for link in self._links:
            together = sum(bits[member] for member in link)
            for member in link:
                neighbours[member] |= together
        found: list[_ConnectedSets | None] = []
        for own in self._sets:
            masks = [neighbours[member] for member in own]
            # A finding is connected with any choice of its neighbours, which shows at once that most large sets fail.
            may_fit = len(own) <= _MOST_LISTED_FINDINGS and 2 ** (max(map(int.bit_count, masks)) - 1) <= most
            found.append(_ConnectedSets.of(np.array(masks, dtype=np.int64), most) if may_fit else None)
        return found

    def _orders(self, members: list[int], n_samples: int | None) -> int:
        """How many orders of some findings to sample."""
        affordable = self._budget // self._table_rows // (2 * len(members))
        return n_samples or int(np.clip(affordable, _FEWEST_ORDERS, _MOST_ORDERS))

    def _sampled_steps(
        self, columns: Columns, rows: int, members: list[int], orders: int, generator: np.random.Generator
    ) -> np.ndarray:
        """Each member's step in F and Z, averaged over a random order and its reverse: (2, orders, members, rows)."""
        count = len(members)
        turns = generator.permuted(np.tile(np.arange(count), (orders, 1)), axis=1)
        turns = np.concatenate([turns, count - 1 - turns])
        steps = []
        for some in np.array_split(turns, min(len(turns), math.ceil(turns.size * count / _MOST_CODES))):
            has_arrived = some.T[:, :, None] < np.arange(count + 1)
            (worths,) = self._worths(columns, rows, [(members, has_arrived.reshape(count, -1))])
            by_turn = np.diff(worths.reshape(2, len(some), count + 1, rows), axis=2)
            steps.append(np.take_along_axis(by_turn, some[None, :, :, None], axis=2))
        return np.concatenate(steps, axis=1).reshape(2, 2, orders, count, rows).mean(axis=1)

    def _worths(self, columns: Columns, rows: int, sets: Sequence[tuple[list[int], np.ndarray]]) -> list[np.ndarray]:
        """F and Z in an array of (2, coalitions, rows), for each set of members and its array of (members, coalitions).

        All the sets are scored together, so that they share one elimination plan.
        """
        starts = np.cumsum([0, *(coalitions.shape[1] for _, coalitions in sets)])
        worths = np.zeros((2, starts[-1], rows))
        step = max(1, _MOST_CODES // rows // max(1, sum(len(members) for members, _ in sets)))
        for first in range(0, starts[-1], step):
            some = np.arange(first, min(first + step, starts[-1]))
            # Every row of a table gets the same columns, so that one plan serves whatever its blanks are.
            partial = {v: np.full((len(some), rows), BLANK, codes.dtype) for v, codes in columns.items()}
            for (members, coalitions), start in zip(sets, starts, strict=False):
                inside = np.flatnonzero((some >= start) & (some < start + coalitions.shape[1]))
                for member, is_known in zip(members, coalitions[:, some[inside] - start], strict=True):
                    partial[self._findings[member]][inside[is_known]] = columns[self._findings[member]]
            flat = {variable: codes.ravel() for variable, codes in partial.items()}
            worths[:, some] = self._finite_and_forcing(flat, len(some) * rows).reshape(2, len(some), rows)
        return np.split(worths, starts[1:-1], axis=1) if len(sets) else []

    def _finite_and_forcing(self, columns: Columns, rows: int) -> np.ndarray:
        """F and Z of r in each row. At least one of the two options is possible in every row."""
        scores = self._rule.scores(columns, rows)[list(self._pair)]
        zeros = np.zeros((2, rows))
        for side, (option, rival) in enumerate((self._pair, self._pair[::-1])):
            ruled_out = np.flatnonzero(scores[side] == -np.inf)
            if len(ruled_out):
                own = take_rows(columns, ruled_out)
                finite, zeros[side, ruled_out] = self._leading_term(own, len(ruled_out), option, rival)
                scores[side, ruled_out] = scores[1 - side, ruled_out] + finite
        return np.array([scores[0] - scores[1], zeros[1] - zeros[0]])

    def _leading_term(self, columns: Columns, rows: int, option: int, rival: int) -> tuple[np.ndarray, np.ndarray]:
        """F and k, where an option's odds against a possible rival are eᶠ·εᵏ once each zero is a tiny ε.

        The log odds are a straight line in log ε, so two values of ε give both.
        """
        target, log_weights = self._rule.target, self._rule.log_weights
        by_floor = [replace(self._distribution, floor=math.exp(power * _LOG_FLOOR)) for power in (1, 2)]
        first, second = (each.log_joint({**columns, target: np.full(rows, option)}, rows) for each in by_floor)
        count = np.maximum(1, np.round((second - first) / _LOG_FLOOR))
        rivals = self._distribution.log_joint({**columns, target: np.full(rows, rival)}, rows)
        return first - count * _LOG_FLOOR - rivals + log_weights[option] - log_weights[rival], count
