"""`Cases`: weighted rows of codes. A model's own are listed if that fits a budget, and otherwise sampled."""

import math
import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from pgm_geometry import limits
from pgm_geometry.caching import cached_property
from pgm_geometry.display import Part, Result
from pgm_geometry.errors import DataError, ImpossibleEvidenceWarning, TooLargeError, quoted, warn
from pgm_geometry.inference.elimination import draw_states
from pgm_geometry.inference.factor import Factor
from pgm_geometry.inference.rows import every_case, take_rows
from pgm_geometry.labels.columns import BLANK, code_type
from pgm_geometry.labels.encoder import Columns
from pgm_geometry.surface.distribution import Distribution
from pgm_geometry.surface.rule import Rule

FEWEST_SAMPLES, MOST_SAMPLES = 1000, 100_000  # The range of a sample's size, unless it is given.
_RARE = 0.02  # A less probable state of the target gets up to this share of the draws.
_CELL_WORK = 5  # The operations that making and reading one code or score takes,
_DRAW_WORK = 64  # and that drawing one node takes.
_ROW: Hashable = object()  # The axis that runs over the rows.


@dataclass(frozen=True, repr=False)
class Estimate(Result):
    """A probability or a mean over cases, which is exact or sampled.

    Attributes
    ----------
    value
        The number itself.
    error
        Its standard error. It is 0 if every case was listed, and never 0 for a sample.
    """

    _public_name = "explain.Estimate"

    value: float
    error: float

    def _parts(self) -> list[Part]:
        return [f"Estimate(value={self.value:.6g}, error={self.error:.2g})"]


@dataclass(frozen=True, eq=False)
class Cases:
    """Weighted rows and a rule's decisions in them. Their weighted mean stands for an expectation.

    Attributes
    ----------
    columns
        The cases, as codes.
    weights
        They add up to 1. A listed case of a diagram has weight 0 if only a change of policy leads to it.
    scores, decisions
        The rule's scores, of shape (options, rows), and its decisions.
    exact
        Whether these are all the possible cases, and not a sample.
    kept
        The position of each case among the rows that were given, of which some may have been impossible.
    """

    rule: Rule
    columns: Columns
    weights: np.ndarray
    scores: np.ndarray
    decisions: np.ndarray
    exact: bool
    kept: np.ndarray

    @classmethod
    def of(cls, rule: Rule, columns: Columns, weights: np.ndarray, *, exact: bool = False) -> "Cases":
        """Decide some rows of codes, which may have blanks. The impossible ones are left out."""
        scores = rule.scores({v: columns[v] for v in rule.observed if v in columns}, len(weights))
        decisions = rule.choose(scores)
        kept = np.flatnonzero(decisions >= 0)
        return cls(rule, take_rows(columns, kept), weights[kept], scores[:, kept], decisions[kept], exact, kept)

    @property
    def rows(self) -> int:
        """The number of cases."""
        return len(self.weights)

    @cached_property
    def worths(self) -> np.ndarray:
        """Each option's probability or expected utility, in the shape of ``scores``."""
        return self.rule.worths(self.scores)

    def mean(self, values: np.ndarray) -> Estimate:
        """The expectation of a value that is given for each case.

        The error of a sample is at least the weight of one draw, so an event that was never drawn is not ruled out.
        """
        occurring = values[self.weights > 0]
        value = float(np.clip(self.weights @ values, occurring.min(), occurring.max()))  # A constant stays exact.
        if self.exact:
            return Estimate(value, 0.0)
        return Estimate(value, max(float(np.linalg.norm(self.weights * (values - value))), float(self.weights.max())))

    def parts(self, values: np.ndarray, groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The part of a value's expectation that each group of cases gives, and the standard error of each."""
        weighted = self.weights * values
        means = np.bincount(groups, weighted, count)
        if self.exact:
            return means, np.zeros(count)
        squares, products = (np.bincount(groups, weighted * other, count) for other in (weighted, self.weights))
        variances = squares - 2 * means * products + means**2 * (self.weights @ self.weights)
        return means, np.sqrt(variances.clip(min=0))


def cases_for(rule: Rule, data: Any, n_samples: int | None, generator: np.random.Generator, **options: Any) -> Cases:
    """The rows of a user's table or, without one, the `model_cases` that the other arguments describe."""
    return model_cases(rule, n_samples, generator, **options) if data is None else data_cases(rule, data)


def data_cases(rule: Rule, data: Any) -> Cases:
    """A user's rows, equally weighted, with a column for every observed variable. Impossible rows draw a warning."""
    codes = rule.encoder.frame(data)
    rows = len(codes.index)
    possible = np.flatnonzero(np.broadcast_to(np.logical_not(rule.contradicts_evidence(codes.columns)), rows))
    columns = {v: codes.columns.get(v, np.full(rows, BLANK, dtype=np.int8)) for v in rule.observed}
    cases = Cases.of(rule, take_rows(columns, possible), np.ones(len(possible)))
    if not cases.rows:
        raise DataError("Every row of the data is impossible under the model." if rows else "The data has no rows.")
    kept = possible[cases.kept]
    if cases.rows < rows:
        first = quoted(codes.index.delete(kept)[0])
        message = f"Of {rows:,} rows, the model calls {rows - cases.rows:,} impossible. They were left out."
        warn(f"{message} The first is row {first}.", ImpossibleEvidenceWarning)
    return replace(cases, weights=cases.weights / cases.rows, kept=kept)


def completed(rule: Rule, columns: Columns, rows: int, generator: np.random.Generator) -> Cases:
    """Equally weighted cases in which each blank candidate is drawn from the model, given the rest of its row.

    The variables are drawn in turn, each given those before it, so together they are an exact sample.
    """
    sizes = {variable: len(rule.state_names[variable]) for variable in columns}
    columns = {variable: codes.astype(code_type(sizes[variable])) for variable, codes in columns.items()}
    blanks = {v: np.flatnonzero(columns[v] < 0) for v in rule.candidates if columns[v].min() < 0}
    if blanks:
        sums = rule.distribution({}).sum_product(columns)
        check_work(sum(len(own) * sizes[v] for v, own in blanks.items()), sums.work(columns, blanks=True))
    for variable, own in blanks.items():
        trials = {
            **take_rows(columns, own.repeat(sizes[variable])),
            variable: np.tile(range(sizes[variable]), len(own)),
        }
        logs = Factor((_ROW, variable), sums.log_values(trials, len(trials[variable])).reshape(len(own), -1))
        columns[variable][own] = draw_states(variable, [logs], {_ROW: np.arange(len(own))}, len(own), generator)
    return Cases.of(rule, columns, np.full(rows, 1 / rows))


def model_cases(
    rule: Rule,
    n_samples: int | None,
    generator: np.random.Generator,
    *,
    case: Mapping[Hashable, int] | None = None,
    variables: Sequence[Hashable] | None = None,
    requisite: Sequence[Hashable] | None = None,
    passes: float = 1,
    most_listed: float = math.inf,
) -> Cases:
    """The ways to fill in a case, with their probabilities given it: all of them if that fits, or else a sample.

    Parameters
    ----------
    n_samples
        The size of a sample. By default it is as many as fit in `limits.SAMPLE_WORK`, from 1,000 to 100,000.
    case
        Findings that every row has. By default there are none, and a sample then has extra draws of rare options.
    variables
        The variables to fill in, by default the observed ones. A sample has a column for each.
    requisite
        Those that the answer can depend on, by default the rule's candidates. A list has columns for just these.
    passes
        The work that the caller will do on each row, in units of scoring it once.
    most_listed
        The most cases that the caller can use.
    """
    check_samples(n_samples)
    case = case or {}
    variables = rule.observed if variables is None else variables
    requisite = rule.candidates if requisite is None else requisite
    distribution = rule.distribution(case)
    sizes = {variable: len(rule.state_names[variable]) for variable in requisite}
    listing = math.inf
    if math.prod(sizes.values()) <= most_listed:
        listing = listing_work(rule, requisite, distribution, given=case, passes=passes)
    draw = 0.0
    if listing > limits.LISTING_WORK:
        draw = passes * row_work(rule, [*case, *variables]) + _DRAW_WORK * len(distribution.tables(0, variables))
    exact = listing <= max(limits.LISTING_WORK, min(FEWEST_SAMPLES * draw, limits.QUESTION_WORK))
    columns: Columns
    if exact:
        columns, rows = every_case(sizes)
        weights = special.softmax(distribution.log_joint(columns, rows))
    else:
        draws = int(n_samples or np.clip(limits.SAMPLE_WORK / draw, FEWEST_SAMPLES, MOST_SAMPLES))
        check_work(draws, draw)
        cells = draws * (len(variables) + len(rule.options))
        limits.check_limit(cells, limits.SAMPLE_CELLS, f"{draws:,} samples need", "cells", "Give fewer as n_samples.")
        rare = {} if case or draws < FEWEST_SAMPLES else _rare_states(distribution, rule.target)
        columns, weights = _stratified_sample(distribution, variables, rule.target, rare, draws, generator)
    given = {variable: np.full(len(weights), code, code_type(code)) for variable, code in case.items()}
    return Cases.of(rule, {**columns, **given}, weights, exact=exact)


def check_samples(n_samples: Any) -> None:
    """Refuse a user's ``n_samples`` unless it is None or a whole number of at least 2."""
    if n_samples is not None and (not isinstance(n_samples, numbers.Integral) or int(n_samples) < 2):
        raise ValueError(f"n_samples must be a whole number of at least 2, or None, not {quoted(n_samples)}.")


def row_work(rule: Rule, variables: Iterable[Hashable], *, blanks: bool = False) -> int:
    """The operations that making and scoring one row takes. Only the observed variables are scored."""
    present = set(variables)
    observed = [variable for variable in rule.observed if variable in present]
    return rule.work(observed, blanks=blanks) + _CELL_WORK * (len(present) + len(rule.options))


def listing_work(
    rule: Rule,
    variables: Sequence[Hashable],
    distribution: Distribution | None = None,
    *,
    given: Iterable[Hashable] = (),
    passes: float = 1,
) -> float:
    """The operations that scoring every case of some variables takes, and weighing them if a distribution is given.

    It is ∞ if they cannot be listed at all.
    """
    count = math.prod(len(rule.state_names[variable]) for variable in variables)
    if count * len(rule.options) > limits.LISTED_SCORES:
        return math.inf
    try:
        weighing = 0 if distribution is None else distribution.sum_product(variables).work(variables)
        return count * (passes * row_work(rule, [*given, *variables]) + weighing)
    except TooLargeError:  # Summing out the other variables can be far harder than drawing them.
        return math.inf


def check_work(rows: int, work: float, limit: int | None = None) -> None:
    """Refuse a question that needs so many rows of so many operations each, if that is past the limit."""
    remedy = "Observe fewer variables, or observe the hidden nodes that link them."
    subject = f"Scoring the {rows:,} cases that this question needs takes"
    limits.check_limit(rows * math.ceil(work), limit or limits.QUESTION_WORK, subject, "operations", remedy)


def group_shares(holds: np.ndarray, groups: np.ndarray, weights: np.ndarray, count: int) -> list[float]:
    """The share of each group's weight for which something holds, or NaN for a group without weight."""
    with np.errstate(invalid="ignore"):
        return (np.bincount(groups, weights * holds, count) / np.bincount(groups, weights, count)).tolist()


def median_row(values: np.ndarray, weights: np.ndarray) -> int:
    """The position of the weighted median of some values."""
    order = np.argsort(values, kind="stable")
    cumulative = weights[order].cumsum()
    return int(order[cumulative.searchsorted(cumulative[-1] / 2)])


def _rare_states(distribution: Distribution, target: Hashable) -> dict[int, float]:
    """The probability of each state of the target that is possible but rare. A decision has none, being random."""
    states = len(distribution.state_names[target])
    try:
        prior = special.softmax(distribution.log_joint({target: np.arange(states)}, states))
    except TooLargeError:
        return {}
    threshold = min(_RARE, 1 / (2 * states))  # So the rare states have less than half of the probability.
    return {state: float(prior[state]) for state in range(states) if 0 < prior[state] < threshold}


def _stratified_sample(
    distribution: Distribution,
    variables: Sequence[Hashable],
    target: Hashable,
    rare: Mapping[int, float],
    draws: int,
    generator: np.random.Generator,
) -> tuple[Columns, np.ndarray]:
    """Samples and their weights. Each rare state of the target is a stratum, and all the other states are one."""
    if not rare:
        return distribution.sample(variables, draws, generator), np.full(draws, 1 / draws)
    each = max(1, int(draws * min(_RARE, 1 / (2 * len(rare)))))
    common = distribution.sample([*variables, target], max(draws - each * len(rare), draws // 2), generator)
    kept = np.flatnonzero(~np.isin(common[target], list(rare)))
    strata, weights = [take_rows(common, kept)], [np.full(len(kept), (1 - sum(rare.values())) / len(kept))]
    for state, probability in rare.items():
        strata.append(distribution.also_given({target: state}).sample(variables, each, generator))
        weights.append(np.full(each, probability / each))
    return {v: np.concatenate([stratum[v] for stratum in strata]) for v in variables}, np.concatenate(weights)
