"""A polynomial for every pair of a rule's options: whole within a budget of cells, and otherwise its lowest terms."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from pgm_geometry.caching import cached_property
from pgm_geometry.errors import TooLargeError
from pgm_geometry.polynomial.polynomial import Polynomial, given_codes, tie_margin_of, values_at
from pgm_geometry.polynomial.structure import cell_count
from pgm_geometry.progress import progress
from pgm_geometry.report.low_degrees import LowDegrees
from pgm_geometry.surface.cases import Cases, group_shares
from pgm_geometry.surface.low_terms import low_terms
from pgm_geometry.surface.rule import Rule

_MOST_PAIRS = 15  # Past this, the lowest terms are found for each option instead of for each pair.


@dataclass(frozen=True, eq=False)
class PairwisePolynomials:
    """The polynomials that compare a rule's options. Either ``pairs`` or ``scores`` is filled, never both.

    Attributes
    ----------
    pairs
        For each pair of positions i < j, the polynomial of option i over option j.
    scores
        A polynomial for each option. The difference of two compares their options.
    agreement
        None if the polynomials are whole. For their lowest terms, the share of the model's cases that those decide as
        the rule does.
    error
        Its standard error, or 0 if every case was listed.
    recall
        For each option, the share of the rule's decisions for it in those cases that the lowest terms also make.
    max_degree
        The degree up to which those terms go, or 0 if not even they could be found.
    """

    rule: Rule
    pairs: dict[tuple[int, int], Polynomial] = field(default_factory=dict)
    scores: list[Polynomial] = field(default_factory=list)
    agreement: float | None = None
    error: float = 0.0
    recall: dict[Hashable, float] = field(default_factory=dict)
    max_degree: int = 0

    @property
    def exact(self) -> bool:
        """Whether these are the rule's whole polynomials."""
        return self.agreement is None

    @cached_property
    def comparisons(self) -> list[Polynomial]:
        """Polynomials of enough pairs to show every variable, interaction and zero: all, or all with option 0."""
        return list(self.pairs.values()) or [self.between(0, other) for other in range(1, len(self.scores))]

    @property
    def degree(self) -> int:
        """The largest degree of the polynomial of any pair."""
        return max(polynomial.degree for polynomial in self.comparisons)

    @property
    def always_tied(self) -> bool:
        """Whether the polynomials are exact, and are all the constant 0."""
        return self.exact and all(
            not each.variables and abs(each({})) <= tie_margin_of(each) for each in self.comparisons
        )

    def between(self, prefer: int, over: int) -> Polynomial:
        """The polynomial of one option over another."""
        if self.pairs:
            return self.pairs[prefer, over] if prefer < over else -self.pairs[over, prefer]
        return self.rule.polynomial(prefer, over) if self.exact else self.scores[prefer] - self.scores[over]


def pairwise_polynomials(rule: Rule, max_cells: int) -> PairwisePolynomials:
    """The whole polynomials if they have at most ``max_cells`` cells altogether, or else their lowest terms."""
    if len(rule.options) == 1:
        rule.find_pair(rule.options[0])  # This raises the error that there is nothing to decide.
    with suppress(TooLargeError):
        if exact := _exact(rule, max_cells):
            return exact
    try:
        return _lowest_terms(rule)
    except TooLargeError:
        return PairwisePolynomials(rule, agreement=0)


def _exact(rule: Rule, max_cells: int) -> PairwisePolynomials | None:
    """The rule's own polynomials, or None if they have more than ``max_cells`` cells."""
    options = range(len(rule.options))
    if not rule.has_utilities and len(options) > 2:
        # One polynomial for each option is smaller than one for each pair.
        irrelevant = {variable: 0 for variable in rule.candidates if variable not in rule.variables}
        scores = given_codes(rule.score_polynomial, irrelevant)
        if cell_count(scores) > max_cells:
            return None
        return PairwisePolynomials(rule, scores=[given_codes(scores, {rule.target: option}) for option in options])
    pairs, cells = {}, 0
    for pair in combinations(options, 2):
        pairs[pair] = rule.polynomial(*pair)
        cells += cell_count(pairs[pair])
        if cells > max_cells:
            return None
    return PairwisePolynomials(rule, pairs)


def _lowest_terms(rule: Rule) -> PairwisePolynomials:
    """The exact terms of low degree for each pair or, with many options, for each over the commonest decision."""
    options, low = range(len(rule.options)), LowDegrees(rule)

    def terms(prefer: int, over: int) -> Polynomial:
        return Polynomial([], {}) if prefer == over else low_terms(rule, (prefer, over), low.degree)

    pairs = list(combinations(options, 2))
    if len(pairs) <= _MOST_PAIRS:
        found = PairwisePolynomials(
            rule, {pair: terms(*pair) for pair in progress(pairs, "Finding terms")}, agreement=0
        )
    else:
        baseline = int(np.bincount(low.cases.decisions, low.cases.weights).argmax())
        scores = [terms(option, baseline) for option in progress(options, "Finding terms")]
        found = PairwisePolynomials(rule, scores=scores, agreement=0)
    return _measured(replace(found, max_degree=low.degree), low.cases)


def _measured(low: PairwisePolynomials, cases: Cases) -> PairwisePolynomials:
    """The lowest terms with their agreement and recall. They choose the option that loses fewest comparisons."""
    options = len(low.rule.options)
    losses = np.zeros((options, cases.rows), dtype=int)
    for first, second in combinations(range(options), 2):
        values = values_at(low.between(first, second), cases.columns, cases.rows)
        losses[first] += values < 0
        losses[second] += values > 0
    agrees = losses.argmin(axis=0) == cases.decisions
    recall = group_shares(agrees, cases.decisions, cases.weights, options)
    agreement, by_option = cases.mean(agrees), dict(zip(low.rule.options, recall, strict=True))
    return replace(low, agreement=agreement.value, error=agreement.error, recall=by_option)
