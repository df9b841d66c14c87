"""A surrogate: a short polynomial that stands in for a decision polynomial r.

It is a least-squares fit to the exact values of r, at the model's own cases or at a user's.
"""

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from pgm_geometry import limits
from pgm_geometry.display import Part, Result, name_text, percentage, recall_text
from pgm_geometry.errors import DataError, ModelError, TooLargeError, quoted
from pgm_geometry.explain.least_squares import Regression, StepwiseSearch
from pgm_geometry.inference.elimination import maximum
from pgm_geometry.inference.factor import Factor
from pgm_geometry.inference.rows import take_rows
from pgm_geometry.labels.encoder import Columns
from pgm_geometry.pickling import Description
from pgm_geometry.polynomial.departures import count_products, departures, term_tables
from pgm_geometry.polynomial.log_table import LogTable
from pgm_geometry.polynomial.polynomial import Polynomial, from_tables, origin_of, tables_of, values_at
from pgm_geometry.progress import progress
from pgm_geometry.surface.cases import (
    FEWEST_SAMPLES,
    Cases,
    check_samples,
    completed,
    data_cases,
    group_shares,
    model_cases,
    row_work,
)
from pgm_geometry.surface.decision_surface import DecisionSurface, rule_of
from pgm_geometry.surface.low_terms import checked_count
from pgm_geometry.surface.population import reference_of, with_origin
from pgm_geometry.surface.rule import Rule

_ROWS = 20_000
_ROWS_PER_TERM = 10
_RIDGE, _EXACT_RIDGE = 0.1, 1e-3  # In rows, for a sample and for a list of all the cases.
_HELD_OUT = 4  # One in so many of a user's rows measures the fit.
_OWN_WEIGHT = 0.01
_SURE = 5.0  # Log odds of over 99%.

Scope: TypeAlias = tuple[Hashable, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Approximation(Result):
    """The result of `approximate`.

    Attributes
    ----------
    polynomial
        The surrogate for r.
    agreement
        The share of fresh cases on which it prefers the same option as the model.
    recall
        A dict with, for each of the two options, the share of the model's choices of it that the surrogate also makes.
        It is NaN for an option that the model never chose in those cases, and empty in a pickle from release 0.1.0.
    explained
        The share of r's variance that it carries, on the fresh cases in which r is finite. It is NaN if r does not vary
        in those, and in a pickle from a release that did not measure it.
    """

    _public_name = "explain.Approximation"

    polynomial: Polynomial
    agreement: float
    recall: dict[Hashable, float] = field(default_factory=dict)
    explained: float = math.nan

    def _parts(self) -> list[Part]:
        recall = f" Share of its decisions that are kept: {recall_text(self.recall)}." if self.recall else ""
        agreement = percentage(self.agreement)
        heading = f"A fit of degree {self.polynomial.degree}, which agrees with the model in {agreement} of cases."
        explained = "" if math.isnan(self.explained) else f" It carries {percentage(self.explained)} of r's variance."
        options = origin_of(self.polynomial).options
        favoured = f" A positive value favours {name_text(options[0])}." if options else ""
        return [heading + recall + explained + favoured, str(self.polynomial)]

    def _restore(self, description: Description) -> None:
        vars(self).setdefault("recall", {})


def approximate(
    surface: DecisionSurface,
    prefer: Hashable = None,
    over: Hashable = None,
    *,
    degree: int = 1,
    extra_terms: int = 0,
    data: Any = None,
    n_samples: int | None = None,
    random_state: Any = 0,
) -> Approximation:
    """A short polynomial that is near the decision polynomial r in most cases, however large that is.

    It is a least-squares fit to the exact r, so in a network its values read as log odds. The cases are the model's
    own, which are all listed if they are few. Findings that force the decision are kept as forcing terms. If r has no
    higher degree, it is returned as it is. In units of utility, the constant then moves to where the decisions
    agree best.

    Parameters
    ----------
    surface : DecisionSurface
    prefer, over : state
        Two options. Where there are only two, the default is the first over the second.
    degree : int
        The fit has every term of up to so many variables.
    extra_terms : int
        How many more terms to add, of any degree. Each in turn is the one that is found to help most.
    data : DataFrame, optional
        Rows to fit and measure on, in place of the model's own cases. A quarter are held out. A formula needs every
        finding, so each blank is drawn from the model, given the rest of its row.
    n_samples : int, optional
        The cases for the fit, and as many again for its agreement. The default is 20,000 or ten for each term, and as
        few as 1,000 where cases are costly to score.
    random_state : int or numpy.random.Generator

    Returns
    -------
    Approximation
        ``polynomial``, and its ``agreement`` with r's sign on cases that the fit did not see, or on all. A high
        agreement can hide that a rare option is missed, so ``recall`` gives it for each option. ``explained`` is the
        share of r's variance that it carries.

    Raises
    ------
    TooLargeError
        At once, if even the fewest cases are too costly to score.

    Examples
    --------
    >>> import pgm_geometry as pg
    >>> surface = pg.decision_surface(pg.example("asia"), "lung", observed=["asia", "smoke", "xray", "dysp"])
    >>> fit = pg.explain.approximate(surface, "yes")
    >>> surface.degree, fit.polynomial.degree, fit.agreement > 0.99
    (4, 1, True)
    >>> round(fit.explained, 4), round(pg.explain.approximate(surface, "yes", extra_terms=2).explained, 4)
    (0.9978, 0.9999)
    """
    rule = rule_of(surface)
    pair = rule.find_pair(prefer, over)
    degree, extra_terms = checked_count("degree", degree), checked_count("extra_terms", extra_terms)
    fitter = SurrogateFitter(rule, degree, n_samples, np.random.default_rng(random_state), data)
    return fitter.fit(pair, extra_terms=extra_terms)


class SurrogateFitter:
    """Fits the surrogate of any pair of a rule's options. All pairs share the same cases, and their scores."""

    def __init__(
        self, rule: Rule, degree: int, n_samples: int | None, generator: np.random.Generator, data: Any = None
    ) -> None:
        check_samples(n_samples)
        self._rule, self._degree, self._n_samples, self._generator = rule, degree, n_samples, generator
        self._rows = None if data is None else data_cases(rule, data)
        self._cases: list[Cases] = []

    def cases(self, terms: int = 0) -> list[Cases]:
        """The training and the held-out cases. The first call makes them, for a fit with so many terms."""
        rule = self._rule
        if not self._cases:
            affordable = max(limits.LISTING_WORK // (2 * row_work(rule, rule.observed)), FEWEST_SAMPLES)
            size = self._n_samples or min(max(_ROWS, _ROWS_PER_TERM * terms), affordable)
            own = model_cases(rule, size, self._generator, most_listed=size)
            if self._rows is not None:
                self._cases = _from_rows(self._rows, own, size, self._generator)
            else:
                self._cases = [own, own if own.exact else model_cases(rule, size, self._generator, most_listed=0)]
        return self._cases

    def fit(self, pair: tuple[int, int], *, degree: int | None = None, extra_terms: int = 0) -> Approximation:
        """The surrogate of the first option over the second, by default of the fitter's degree."""
        rule, degree = self._rule, self._degree if degree is None else degree
        try:
            exact = rule.polynomial(*pair)
        except TooLargeError:
            exact = None
        if exact is not None and exact.degree <= degree:
            return Approximation(with_origin(exact, rule, pair), 1.0, {rule.options[each]: 1.0 for each in pair}, 1.0)
        sizes = {v: len(rule.state_names[v]) for v in (rule.candidates if exact is None else exact.variables)}
        training, held_out = self.cases(_checked_terms(sizes, degree, extra_terms))
        columns, r, shares = _telling_cases(training, pair)
        scopes = [s for size in range(min(degree, len(sizes))) for s in itertools.combinations(sizes, size + 1)]
        tables = _forcing_tables(rule, pair, exact, scopes, columns, r)
        unforced = np.flatnonzero(values_at(from_tables(tables, rule.state_names), columns, len(r)) == 0)
        if len(unforced):
            counts = shares[unforced] * max(_ROWS, len(r))
            ridge = _EXACT_RIDGE if training.exact else _RIDGE
            regression = Regression(take_rows(columns, unforced), _capped(r[unforced]), counts, ridge)
            terms = departures(sizes, reference_of(rule, pair), degree)
            if extra_terms:
                terms = StepwiseSearch(regression, terms, sizes, reference_of(rule, pair)).extended(extra_terms)
            weights = regression.coefficients(terms)
            if rule.scale == "utility":
                weights[()] -= _best_threshold(regression.design(terms) @ list(weights.values()), r[unforced], counts)
            tables += term_tables(weights, sizes)
        return measured(from_tables(tables, rule.state_names), held_out, pair)


def _checked_terms(sizes: Mapping[Hashable, int], degree: int, extra_terms: int) -> int:
    """The number of terms in a fit, or a `TooLargeError`."""
    terms = count_products([size - 1 for size in sizes.values()], degree) + extra_terms
    if degree > 1 or extra_terms:
        subject = f"A fit of degree {degree} in {len(sizes):,} variables has"
        remedy = f"Lower the degree{' or extra_terms' if extra_terms else ''}, or observe fewer variables."
        limits.check_limit(terms, limits.SURROGATE_TERMS, subject, "terms", remedy)
    return terms


def _from_rows(rows: Cases, own: Cases, size: int, generator: np.random.Generator) -> list[Cases]:
    """Training and held-out cases from a user's rows, at most ``size`` of each, with their blanks drawn.

    The model's ``own`` cases join the first with a small weight, to settle the terms that the rows say nothing about.
    """
    if rows.rows < 2:
        raise DataError("A fit needs at least two rows: one to fit, and one to measure it by. Give more, or no data.")
    rule, order = rows.rule, generator.permutation(rows.rows)
    held = min(max(rows.rows // _HELD_OUT, 1), size)
    training, held_out = (
        completed(rule, take_rows(rows.columns, part), len(part), generator)
        for part in (order[held : held + size], order[:held])
    )
    columns = {v: np.concatenate([training.columns[v], own.columns[v]]) for v in rule.candidates}
    return [Cases.of(rule, columns, np.concatenate([training.weights, _OWN_WEIGHT * own.weights])), held_out]


def _best_threshold(fitted: np.ndarray, r: np.ndarray, counts: np.ndarray) -> float:
    """The fitted value that best parts the signs of r, or 0 unless that removes a tenth of the errors.

    A difference of expected utility levels off at unequal heights, which moves the zero of a least-squares fit.
    """
    levels, level = np.unique(fitted.astype(np.float32), return_inverse=True)  # Round-off parts no cases.
    errors = counts @ (r < 0) + np.bincount(level, counts * np.sign(r)).cumsum()[:-1]
    if errors.min(initial=np.inf) >= 0.9 * (counts @ (fitted * r < 0)):
        return 0.0
    return float(levels[errors.argmin() :][:2].mean())


def _capped(r: np.ndarray) -> np.ndarray:
    """The values, with each infinite one at the most extreme finite value on its side, or at least a sure one."""
    finite = r[np.isfinite(r)]
    return r.clip(finite.min(initial=-_SURE), finite.max(initial=_SURE))


def measured(polynomial: Polynomial, held_out: Cases, pair: tuple[int, int]) -> Approximation:
    """A stand-in for r, with how well it does in some complete cases."""
    rule = held_out.rule
    columns, r, shares = _telling_cases(held_out, pair)
    fitted = values_at(polynomial, columns, len(r))

    def choices(values: np.ndarray) -> np.ndarray:
        scores = np.stack([values, np.zeros_like(values)])
        return rule.choose(scores[np.argsort(pair)])  # In the model's order, which settles ties.

    chosen = choices(r)
    agrees = (choices(np.nan_to_num(fitted)) == chosen) & ~np.isnan(fitted)
    recall = dict(zip(sorted(pair), group_shares(agrees, chosen, shares, 2), strict=True))
    finite = np.isfinite(r)
    return Approximation(
        with_origin(polynomial, rule, pair),
        float(np.average(agrees, weights=shares)),
        {rule.options[option]: recall[option] for option in pair},
        _explained(r[finite], fitted[finite], shares[finite]),
    )


def _explained(r: np.ndarray, fitted: np.ndarray, shares: np.ndarray) -> float:
    """R²: 1 less the squared error over the variance of r. It is NaN if r does not vary, or the error is not finite."""
    if not len(r) or np.ptp(r) == 0 or not np.isfinite(fitted).all():
        return math.nan
    return float(1 - shares @ (r - fitted) ** 2 / (shares @ (r - np.average(r, weights=shares)) ** 2))


def _telling_cases(cases: Cases, pair: tuple[int, int]) -> tuple[Columns, np.ndarray, np.ndarray]:
    """The cases that occur and in which one of the options is possible, with r and the weight of each."""
    r = _difference(cases.scores, pair)
    if cases.rule.scale == "gain":  # There r has the sign of the scores' difference, and is 0/0 at some ties.
        r = np.where(
            r == 0, 0, cases.rule.contrasts(np.full(cases.rows, pair[0]), cases.columns, cases.rows)[0][pair[1]]
        )
    kept = np.flatnonzero(~np.isnan(r) & (cases.weights > 0))
    if not len(kept):
        first, second = (quoted(cases.rule.options[option]) for option in pair)
        raise ModelError(f"None of {cases.rows:,} cases tells {first} from {second}. Compare other options.")
    return take_rows(cases.columns, kept), r[kept], cases.weights[kept]


def _difference(scores: np.ndarray, pair: tuple[int, int]) -> np.ndarray:
    """The first option's score less the second's, in each row. It is NaN where both are impossible."""
    with np.errstate(invalid="ignore"):
        return scores[pair[0]] - scores[pair[1]]


def _forcing_tables(
    rule: Rule,
    pair: tuple[int, int],
    exact: Polynomial | None,
    scopes: Sequence[Scope],
    columns: Columns,
    r: np.ndarray,
) -> list[LogTable]:
    """Tables that are ±∞ at the findings which force the decision by themselves, and 0 elsewhere.

    A finding is a candidate if r is infinite in every sampled case that has it. The model then confirms or rejects it.
    """
    tables = []
    unexplained = np.isinf(r)
    for scope in progress(scopes, "Checking forcing findings"):
        if not unexplained.any():
            break
        shape = tuple(len(rule.state_names[variable]) for variable in scope)
        cells = np.ravel_multi_index([columns[variable] for variable in scope], shape)
        candidates = np.setdiff1d(cells[unexplained], cells[np.isfinite(r)])
        if len(candidates):
            findings = dict(zip(scope, np.unravel_index(candidates, shape), strict=True))
            forced = np.zeros(math.prod(shape))
            forced[candidates] = _forced_values(rule, pair, exact, findings, len(candidates))
            if forced.any():
                tables.append(LogTable.from_values(Factor(scope, forced.reshape(shape))))
                unexplained &= forced[cells] == 0
    return tables


def _forced_values(
    rule: Rule, pair: tuple[int, int], exact: Polynomial | None, findings: Columns, rows: int
) -> np.ndarray:
    """For each row of findings: ±∞ if that is r in every possible case that has them, and otherwise 0."""
    alone = _difference(rule.scores(findings, rows), pair)
    forced = np.where(np.isinf(alone), alone, 0)
    if exact is None:
        return forced
    # A sure gain is infinite on a diagram's log scale, though not in its expected utilities.
    for row in np.flatnonzero(np.isfinite(alone)):
        finding = {variable: codes[row] for variable, codes in findings.items()}
        tables = [table.given(finding) for table in tables_of(exact)]
        if _always_has_a_zero([Factor(table.variables, table.numerator_zeros) for table in tables]):
            forced[row] = -np.inf
        elif _always_has_a_zero([Factor(table.variables, table.denominator_zeros) for table in tables]):
            forced[row] = np.inf
    return forced


def _always_has_a_zero(counts: Sequence[Factor]) -> bool:
    """Whether some tables that count probabilities of zero add up to at least 1 in every case."""
    return maximum([Factor(count.variables, -1.0 * count.values) for count in counts if count.values.any()]) < 0
