"""What the low degrees of a rule show, within a budget that suits a summary."""

from contextlib import suppress

import numpy as np

from pgm_geometry import limits
from pgm_geometry.caching import cached_property
from pgm_geometry.errors import ModelError, TooLargeError
from pgm_geometry.explain.approximate import Approximation, SurrogateFitter, measured
from pgm_geometry.surface.cases import Cases, model_cases, row_work
from pgm_geometry.surface.low_terms import low_terms, term_count
from pgm_geometry.surface.population import with_origin
from pgm_geometry.surface.rule import Rule

_MOST_TERMS = 2**15  # Of degree 2. More take many seconds to gather.
_FEWEST_ROWS, _MOST_ROWS = 100, 20_000
_MEASURING_WORK, _LAST_ROWS = 2**34, 10  # Where cases are costly, the agreement is still measured on a few.
_ROWS_PER_TERM = 4
_FIT_ENTRIES = 2**26  # Cases times variables in a fit.


class LowDegrees:
    """The exact low terms of any pair of a rule's options, and the variance that a fit of low degree carries."""

    def __init__(self, rule: Rule) -> None:
        self._rule = rule

    @cached_property
    def _work(self) -> int:
        return row_work(self._rule, self._rule.observed)

    @cached_property
    def _rows(self) -> int:
        """How many cases can be afforded."""
        return min(limits.SAMPLE_WORK // self._work, _FIT_ENTRIES // max(len(self._rule.observed), 1), _MOST_ROWS)

    @cached_property
    def degree(self) -> int:
        """The degree up to which `exact_terms` goes: 2, or 1 if that would take long."""
        terms = term_count(self._rule, 2)
        return 2 if terms <= _MOST_TERMS and terms * self._work <= limits.LISTING_WORK else 1

    @cached_property
    def cases(self) -> Cases:
        """The model's cases in which `exact_terms` are measured."""
        rows = max(self._rows, int(np.clip(_MEASURING_WORK // self._work, _LAST_ROWS, _FEWEST_ROWS)))
        return model_cases(self._rule, rows, np.random.default_rng(0), most_listed=rows)

    def exact_terms(self, pair: tuple[int, int]) -> Approximation:
        """The terms of r up to `degree`, and how well they do. The agreement is NaN if no case tells the options apart.

        A rule that cannot score a case for each term is a `TooLargeError`.
        """
        polynomial, cases = low_terms(self._rule, pair, self.degree), self.cases
        try:
            return measured(polynomial, cases, pair)
        except ModelError:
            return Approximation(with_origin(polynomial, self._rule, pair), np.nan)

    @cached_property
    def _fitter(self) -> SurrogateFitter:
        return SurrogateFitter(self._rule, 1, self._rows, np.random.default_rng(0))

    def explained(self, pair: tuple[int, int]) -> dict[int, float]:
        """`Approximation.explained` at degrees 1 and 2, less any that is undefined or that needs too many cases."""
        shares = {}
        with suppress(TooLargeError, ModelError):
            for degree in (1, 2):
                if self._rows >= max(_ROWS_PER_TERM * term_count(self._rule, degree), _FEWEST_ROWS):
                    shares[degree] = self._fitter.fit(pair, degree=degree).explained
        return {degree: share for degree, share in shares.items() if not np.isnan(share)}
