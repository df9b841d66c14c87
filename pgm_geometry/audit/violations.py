"""Where a model goes against the directions that an expert states."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pgm_geometry import limits
from pgm_geometry.errors import ModelError, TooLargeError, listing, quoted
from pgm_geometry.inference.elimination import search_plan
from pgm_geometry.inference.factor import Factor
from pgm_geometry.inference.roundoff import tie_margin
from pgm_geometry.inference.rows import every_case
from pgm_geometry.labels.encoder import Columns
from pgm_geometry.labels.matching import Matcher, find_name, label_index
from pgm_geometry.polynomial.peot import decision_function
from pgm_geometry.polynomial.polynomial import tables_of
from pgm_geometry.progress import progress
from pgm_geometry.surface.cases import check_samples, check_work, listing_work, model_cases, row_work
from pgm_geometry.surface.decision_surface import DecisionSurface, rule_of
from pgm_geometry.surface.rule import Rule

_FEWEST_CASES, _MOST_CASES = 32, 20_000
_CLIMBERS = 3  # For each variable and goal.


def violations(
    surface: DecisionSurface,
    option: Hashable,
    orders: Mapping[Any, Iterable[Hashable]],
    *,
    n_samples: int | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Check that findings move an option the way they should, whatever the other findings are.

    A *step* changes one finding of a possible, complete case to the next state that is possible in that case.

    Parameters
    ----------
    surface : DecisionSurface
    option : state
    orders : dict
        For any of the observed variables, all its states, from least to most in favour of the option.
    n_samples : int, optional
        If there are too many cases to list, the search climbs from so many sampled ones: by default up to 20,000.
    random_state : int or numpy.random.Generator

    Returns
    -------
    DataFrame
        A row for each variable of ``orders``. ``drop`` is the largest fall on one step in the option's log odds, or in
        a diagram in its lead in expected utility; it is 0 if there is none. ``flips`` says whether a step ever loses
        the decision. The step with that drop goes from ``case``, a dict that may leave out variables which do not
        matter, to the state ``to``. If there is no drop, these show a flip, or else are None. ``proven`` says whether
        every case was covered. If not, a larger drop or a flip may exist.

    Raises
    ------
    ModelError
        If an order misses or repeats a state.

    Examples
    --------
    >>> import pgm_geometry as pg
    >>> surface = pg.decision_surface(pg.example("asia"), "lung", observed=["asia", "xray"])
    >>> pg.audit.violations(surface, "yes", {"xray": ["no", "yes"], "asia": ["no", "yes"]}).round(3)
               drop  flips                           case    to  proven
    variable
    xray      0.000  False                           None  None    True
    asia      0.487  False  {'asia': 'no', 'xray': 'yes'}   yes    True
    """
    rule = rule_of(surface)
    check_samples(n_samples)
    judge = _Judge(rule, rule.find_option(option), _checked_orders(orders, rule))
    movable = [v for v in judge.orders if v in rule.candidates and len(judge.orders[v]) > 1 and len(rule.options) > 1]
    unproven = []
    if movable and listing_work(rule, rule.search_variables, passes=2) <= limits.LISTING_WORK:
        _judge_every_case(judge, movable)
    elif movable:
        unproven = _search(judge, movable, n_samples, np.random.default_rng(random_state))

    worsts = judge.worst
    cases = [None if worst.case is None else rule.encoder.labels(worst.case) for worst in worsts.values()]
    ends = [None if worst.end is None else rule.state_names[v][worst.end] for v, worst in worsts.items()]
    table = {
        "drop": pd.Series([worst.drop for worst in worsts.values()], dtype=float),
        "flips": pd.Series([worst.flips for worst in worsts.values()], dtype=bool),
        "case": pd.Series(cases, dtype=object),
        "to": pd.Series(ends, dtype=object),
        "proven": pd.Series([variable not in unproven for variable in worsts], dtype=bool),
    }
    return pd.DataFrame(table).set_axis(label_index(worsts, "variable"))


def _checked_orders(orders: Any, rule: Rule) -> dict[Hashable, list[int]]:
    """The positions of each variable's states, in the user's order."""
    if not isinstance(orders, Mapping):
        raise ModelError(f"orders must be a dict from variable to a list of states, not a {type(orders).__name__}.")
    matcher, checked = Matcher(rule.observed), {}
    for name, order in orders.items():
        variable = find_name(name, matcher, "ordered variable", "an observed variable")
        states = rule.state_names[variable]
        if variable in checked:
            raise ModelError(f"orders names {quoted(variable)} twice. Give it one order.")
        if isinstance(order, str | set | frozenset) or not isinstance(order, Iterable):
            raise ModelError(f"The order of {quoted(variable)} must be a list of states, not a {type(order).__name__}.")
        found = [find_name(state, states, "ordered state", f"a state of {quoted(variable)}") for state in order]
        missed = [state for state in states if state not in found]
        if missed or len(found) > len(states):
            fault = f"misses {listing(missed)}" if missed else f"repeats {quoted(max(found, key=found.count))}"
            raise ModelError(f"The order of {quoted(variable)} {fault}. List each state once: {listing(states)}.")
        checked[variable] = [states.index(state) for state in found]
    return checked


@dataclass
class _Worst:
    """The largest drop that has been found on one variable's steps, and whether any loses the decision.

    ``case`` and ``end`` are the step with that drop or, if no step has one, a step that loses the decision.
    """

    drop: float = 0.0
    flips: bool = False
    case: dict[Hashable, int] | None = None
    end: int | None = None


class _Judge:
    """Scores cases for one option, and keeps the `_Worst` of each variable's steps."""

    def __init__(self, rule: Rule, option: int, orders: Mapping[Hashable, list[int]]) -> None:
        self.rule, self.option, self.orders = rule, option, orders
        self.worst = {variable: _Worst() for variable in orders}
        self.round_off = 2 * rule.tie

    def standing(self, columns: Columns, rows: int) -> np.ndarray:
        """The option's support in each case, its lead over the best other option, and whether it is the decision.

        Its support is its log odds against all the others or, in a diagram, its lead. It is NaN in an impossible case.
        """
        rule, scores = self.rule, self.rule.scores(columns, rows)
        with np.errstate(invalid="ignore"):
            support = lead = scores[self.option] - np.delete(scores, self.option, axis=0).max(axis=0)
            if rule.has_utilities:
                tables, largest = len(rule.state_names), np.abs(scores).max(initial=0, where=scores > -np.inf)
                self.round_off = max(self.round_off, tie_margin(float(largest) * tables, tables))
            else:
                logs = scores - rule.log_weights[:, None]
                support = logs[self.option] - np.logaddexp.reduce(np.delete(logs, self.option, axis=0), axis=0)
        return np.array([support, lead, rule.choose(scores) == self.option])

    def record(self, variable: Hashable, lines: np.ndarray, columns: Columns, rows: np.ndarray) -> np.ndarray:
        """Take note of a variable's steps in some rows of the columns.

        ``lines`` is the `standing` by the variable's state, in the expert's order, and then by row. The result is the
        merit of each row for the two goals of a search: its largest drop, and how near it comes to a flip.
        """
        before, after = lines[:, :-1], lines[:, 1:].copy()
        for step in reversed(range(after.shape[1] - 1)):
            after[:, step] = np.where(np.isnan(after[0, step]), after[:, step + 1], after[:, step])
        with np.errstate(invalid="ignore"):
            drops, nearness = np.fmax([before[0] - after[0], np.minimum(before[1], -after[1])], -np.inf)
        flips, worst, shown = (before[2] > after[2]) & ~np.isnan(after[0]), self.worst[variable], None
        if drops.max() > worst.drop + self.round_off:
            shown, worst.drop = drops.argmax(), float(drops.max())
        elif flips.any() and worst.case is None:
            shown = flips.argmax()
        worst.flips |= bool(flips.any())
        if shown is not None:
            order, (step, row) = self.orders[variable], divmod(int(shown), len(rows))
            worst.case = {v: int(codes[rows[row]]) for v, codes in columns.items()} | {variable: order[step]}
            worst.end = order[step + 1 + np.isnan(lines[0, step + 1 :, row]).argmin()]
        return np.array([drops.max(axis=0), nearness.max(axis=0)])

    def try_cases(self, variable: Hashable, cases: np.ndarray) -> np.ndarray:
        """`record` a variable's steps in some cases, given as codes by observed variable and then by case."""
        order, count = self.orders[variable], cases.shape[1]
        columns = dict(zip(self.rule.observed, np.tile(cases, len(order)), strict=True))
        columns[variable][:] = np.repeat(order, count)
        lines = self.standing(columns, len(order) * count).reshape(-1, len(order), count)
        return self.record(variable, lines, columns, np.arange(count))


def _judge_every_case(judge: _Judge, variables: Sequence[Hashable]) -> None:
    """Score every case once, and read each variable's steps off the list."""
    columns, count = every_case({v: len(judge.rule.state_names[v]) for v in judge.rule.search_variables})
    standing = judge.standing(columns, count)
    for variable in variables:
        rows = np.array([np.flatnonzero(columns[variable] == state) for state in judge.orders[variable]])
        judge.record(variable, standing.take(rows, axis=1), columns, rows[0])


def _search(
    judge: _Judge, variables: Sequence[Hashable], n_samples: int | None, generator: np.random.Generator
) -> list[Hashable]:
    """Try each variable's steps in a sample, and climb from its best cases. Returns the variables that are unproven."""
    rule, states = judge.rule, sum(len(judge.orders[variable]) for variable in variables)
    work = row_work(rule, rule.observed)
    affordable = limits.SAMPLE_WORK // work // states  # The cases in which each variable can be tried.
    count = n_samples or int(np.clip(affordable // 4, _FEWEST_CASES, _MOST_CASES))
    check_work(states * count, work)
    drawn = model_cases(rule, count, generator, most_listed=0).columns
    sample = np.array([drawn[variable] for variable in rule.observed])
    tables, may_skip, unproven = _log_odds_tables(rule, judge.option), _has_zeros(rule), []
    for variable in progress(variables, "Trying steps"):
        steps = [_largest_drop(tables, variable, *step) for step in pairwise(judge.orders[variable])]
        bound, findings = max(steps, key=lambda step: step[0])
        if may_skip:  # A step past impossible states can have the drops of several.
            bound = sum(max(own, 0.0) for own, _ in steps)
        steepest = [findings.get(v, code) for v, code in zip(rule.observed, sample[:, 0], strict=True)]
        cases, worst = np.column_stack([np.array(steepest, sample.dtype), sample]), judge.worst[variable]
        merits = judge.try_cases(variable, cases)
        if bound > judge.round_off:
            _climb(judge, variable, cases[:, np.argsort(-merits)[:, :_CLIMBERS]], affordable - count)
        if bound == np.inf or bound > worst.drop + judge.round_off or (worst.drop and not worst.flips):
            unproven.append(variable)
    return unproven


def _climb(judge: _Judge, variable: Hashable, starts: np.ndarray, most_cases: int) -> None:
    """Change one finding at a time in some cases, while that raises their merit. ``starts`` has a few for each goal."""
    rule, others = judge.rule, set(judge.rule.candidates) - {variable}
    moves = [(i, code) for i, v in enumerate(rule.observed) if v in others for code in range(len(rule.state_names[v]))]
    climbers = [(goal, starts[:, goal, rank], -np.inf) for rank, goal in np.ndindex(starts.shape[2], 2)]
    while moves and (climbers := climbers[: max(most_cases, 0) // len(moves)]):
        (goals, cases, heights), (places, codes) = zip(*climbers, strict=True), np.array(moves).T
        neighbours = np.repeat(np.transpose(cases)[..., None], len(moves), axis=2)
        neighbours[places, :, np.arange(len(moves))] = codes[:, None]
        merits = judge.try_cases(variable, neighbours.reshape(len(neighbours), -1)).reshape(2, len(cases), -1)
        most_cases, climbers = most_cases - len(cases) * len(moves), []
        for number, (goal, height) in enumerate(zip(goals, heights, strict=True)):
            own = merits[goal, number]
            if own.max() > height + judge.round_off and not (goal and judge.worst[variable].flips):
                climbers.append((goal, neighbours[:, number, own.argmax()], own.max()))


def _has_zeros(rule: Rule) -> bool:
    """Whether the model's tables may make some case impossible."""
    tables = rule.distribution({}).tables(0, [rule.target, *rule.observed])
    return not all(table.values.all() for table in tables.values())


def _log_odds_tables(rule: Rule, option: int) -> list[Factor] | None:
    """Tables that add up to an option's log odds, if there are two options and the formula can be written."""
    if rule.has_utilities or len(rule.options) != 2 or not rule.has_formula:
        return None
    return [t.factor() for t in decision_function(tables_of(rule.score_polynomial), rule.target, option, 1 - option)]


def _largest_drop(tables: list[Factor] | None, variable: Hashable, start: int, end: int) -> tuple[float, dict]:
    """An upper bound on a step's drop, by max-sum elimination, and findings that reach it if they are possible.

    The bound is ∞ without tables, or if those that hold the variable have zeros or are too tangled to search.
    """
    holders = [table for table in tables or () if variable in table.variables]
    if tables is None or not all(np.isfinite(table.values).all() for table in holders):
        return np.inf, {}
    ends = [(table.given({variable: start}), table.given({variable: end})) for table in holders]
    drops = [Factor(before.variables, before.values - after.values) for before, after in ends]
    try:
        return search_plan(drops).best_case(drops)
    except TooLargeError:
        return np.inf, {}
