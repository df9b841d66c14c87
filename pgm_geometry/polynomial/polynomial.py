"""`Polynomial`: a sum of log tables, seen as a polynomial in state indicators."""

import math
import numbers
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgm_geometry.caching import cached_property
from pgm_geometry.errors import ModelError, listing, quoted
from pgm_geometry.inference.factor import Factor
from pgm_geometry.inference.roundoff import tie_margin
from pgm_geometry.inference.rows import sum_at_rows
from pgm_geometry.labels.encoder import Columns, Encoder
from pgm_geometry.labels.matching import Case, StateNames
from pgm_geometry.labels.notes import Notes
from pgm_geometry.pickling import Described, Description
from pgm_geometry.polynomial.excerpt import SHOWN, Excerpt, largest_terms, probable_terms
from pgm_geometry.polynomial.expansion import Expansion
from pgm_geometry.polynomial.log_table import LogTable
from pgm_geometry.polynomial.origin import NO_ORIGIN, Origin, Population
from pgm_geometry.polynomial.printing import (
    for_standard_output,
    formula_latex,
    formula_text,
    reference_latex,
    reference_text,
)

_CLOSE = 1e-9
_LARGEST = 1e300


class Polynomial(Described):
    """An exact polynomial ``F + M·Z`` in the indicators of discrete variables, with M → ∞.

    `log_polynomial` and `decision_polynomial` make one; the constructor is not for outside use. F is
    the finite part, and Z counts probabilities of zero. The value is +∞ or −∞ where a zero forces the
    answer, and NaN where a case is impossible. Polynomials add, subtract, and multiply by a number.

    One that comes from a surface is written about its `reference` case, so a coefficient is what a departure from that
    adds. A long one prints the terms that matter most in the model's own cases.

    Examples
    --------
    >>> import pgm_geometry as pg
    >>> r = pg.decision_polynomial(pg.example("asia"), "lung", "yes")
    >>> print(r)
    −4.59512 + 2.397895·[smoke=yes] + M·(−1 + [tub=yes] + 2·[either=yes] − 2·[tub=yes][either=yes])
    Reference case: tub=no, smoke=no, either=no
    >>> r.variables, r.degree
    (('tub', 'smoke', 'either'), 2)
    >>> r({"smoke": "yes", "tub": "no", "either": "yes"})
    inf
    """

    _public_name = "Polynomial"
    _private = ("_state_names", "_tables", "_origin", "_population", "_expansion", "_about_reference", "_encoder")
    __array_ufunc__ = None  # So that a NumPy number on the left defers to these operators.

    def __init__(self, tables: Iterable[LogTable], state_names: StateNames, origin: Origin = NO_ORIGIN) -> None:
        self._origin = origin
        self._state_names = {variable: tuple(states) for variable, states in state_names.items()}
        place = {variable: position for position, variable in enumerate(state_names)}
        self._tables = tuple(table.transposed(sorted(table.variables, key=place.__getitem__)) for table in tables)

    def _describe(self) -> Description:
        tables = [(table.variables, *table.arrays, table.sources) for table in self._tables]
        return {"tables": tables, "state_names": self._state_names, "origin": described_origin(self)}

    def _restore(self, description: Description) -> None:
        state_names = description["state_names"]
        origin = Origin.described(description["origin"], state_names) if "origin" in description else NO_ORIGIN
        Polynomial.__init__(self, [LogTable(*table) for table in description["tables"]], state_names, origin)

    @property
    def variables(self) -> tuple[Hashable, ...]:
        """The variables that a case must give."""
        return tuple(self._state_names)

    @property
    def state_names(self) -> dict[Hashable, tuple[Hashable, ...]]:
        """Each variable's states, in order."""
        return dict(self._state_names)

    @property
    def reference(self) -> dict[Hashable, Hashable]:
        """The reference case: the state of each variable that `terms` and the printed formula leave out.

        Each is the variable's likeliest state given the evidence and those chosen before it, the surest being chosen
        first, so the case is possible. If that case rules out both options, the likelier of them is given too. In a
        polynomial that knows no model, each variable has its first state.

        Examples
        --------
        >>> import pgm_geometry as pg
        >>> pg.decision_polynomial(pg.example("asia"), "lung", "yes", observed=["smoke", "xray"]).reference
        {'smoke': 'no', 'xray': 'no'}
        """
        return {v: self._population.reference.get(v, states[0]) for v, states in self._state_names.items()}

    @property
    def degree(self) -> int:
        """The most variables in one non-zero term, after cancellation."""
        return max(self.finite_degree, self.forcing_degree)

    @property
    def finite_degree(self) -> int:
        """The degree of the finite part F."""
        return self._expansion.degree("finite")

    @property
    def forcing_degree(self) -> int:
        """The degree of the forcing part Z."""
        return self._expansion.degree("forcing")

    @cached_property
    def _expansion(self) -> Expansion:
        return Expansion(self._tables, self._state_names)

    @cached_property
    def _population(self) -> Population:
        return self._origin.population(self._state_names)

    @cached_property
    def _about_reference(self) -> Expansion:
        codes = reference_codes(self)
        return Expansion(self._tables, self._state_names, reference=codes) if codes else self._expansion

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._state_names, notes=self._origin.notes)

    def terms(self, basis: str = "indicator", *, reference: Case | None = None) -> pd.DataFrame:
        """The non-zero terms, lowest degree first.

        Parameters
        ----------
        basis : {"indicator", "K", "simplex", "ordinal"}
            ``indicator`` leaves out each variable's reference state. ``K`` is equation 4 of Peot's paper,
            a term for each cell of each table. ``simplex`` has all the states, with centred weights.
            ``ordinal`` has powers of the codes 1…k, with exact ``Fraction`` coefficients.
        reference : dict, optional
            Reference states for the first two bases. The others are those of the `reference` case, or in the ``K``
            basis each variable's first.

        Returns
        -------
        DataFrame
            ``term`` is a tuple of (variable, state) or (variable, power) pairs, and ``degree`` its length.
            ``coefficient`` belongs to F and ``forcing`` to Z. ``sources`` names the CPTs behind the term,
            and ``hidden`` the hidden nodes behind an interaction: the nearest of those that link all its variables.

        Examples
        --------
        >>> import pgm_geometry as pg
        >>> r = pg.decision_polynomial(pg.example("asia"), "lung", "yes", observed=["xray", "dysp"])
        >>> r.terms()[["term", "coefficient", "hidden"]]
                                 term  coefficient     hidden
        0                          ()    -7.851519         ()
        1              ((xray, yes),)     6.765121         ()
        2              ((dysp, yes),)     1.843440         ()
        3  ((xray, yes), (dysp, yes))    -0.262173  (either,)
        """
        terms = written_expansion(self, basis, reference).terms()
        scopes = (tuple(variable for variable, _ in term.factors) for term in terms)
        weight = object if basis == "ordinal" else float
        count = np.int64 if basis in ("indicator", "K") else weight
        return pd.DataFrame(
            {
                "term": pd.Series([term.factors for term in terms], dtype=object),
                "degree": pd.Series([len(term.factors) for term in terms], dtype=np.int64),
                "coefficient": pd.Series([term.finite for term in terms], dtype=weight),
                "forcing": pd.Series([term.forcing for term in terms], dtype=count),
                "sources": pd.Series([term.sources for term in terms], dtype=object),
                "hidden": pd.Series(self._population.nearest_hidden_nodes(scopes), dtype=object),
            }
        )

    def __call__(self, case: Case) -> float:
        """The value at a case that gives every variable. Other variables are ignored."""
        codes = self._encoder.case(case, complete=True)
        return float(sum(table.given(codes).values.item() for table in self._tables))

    def evaluate(self, data: Any) -> pd.Series:
        """The value at each row of a frame that gives every variable. Other columns are ignored.

        Examples
        --------
        >>> import pandas as pd, pgm_geometry as pg
        >>> r = pg.decision_polynomial(pg.example("asia"), "smoke", "yes")
        >>> r.evaluate(pd.DataFrame({"lung": ["yes", "no"], "bronc": ["no", "no"]})).round(3).tolist()
        [1.743, -0.655]
        """
        codes = self._encoder.complete_frame(data)
        return pd.Series(values_at(self, codes.columns, len(codes.index)), index=codes.index)

    def condition(self, case: Case) -> "Polynomial":
        """The polynomial in the other variables, once those of the case are fixed.

        Other names in the case are ignored, but one that looks like a mistyped variable is a `DataError`.

        Examples
        --------
        >>> import pgm_geometry as pg
        >>> print(pg.decision_polynomial(pg.example("asia"), "lung", "yes").condition({"tub": "yes"}))
        −4.59512 + 2.397895·[smoke=yes]
        Reference case: smoke=no, either=no
        """
        return given_codes(self, self._encoder.case(case))

    def isclose(self, other: "Polynomial") -> bool:
        """Whether the forcing parts are equal and the coefficients agree to 1e-9.

        The tolerance is relative to the largest coefficient, where that is above 1.

        Examples
        --------
        >>> import pgm_geometry as pg
        >>> surface = pg.decision_surface(pg.example("asia"), "lung")
        >>> surface.polynomial("yes").isclose(-surface.polynomial("no"))
        True
        """
        check_polynomial(other)
        try:
            gap = (self - other)._expansion
        except ModelError:
            return False
        largest, other_largest, largest_gap = (
            max(np.abs(block.finite).max() for block in each.blocks)
            for each in (self._expansion, other._expansion, gap)
        )
        return bool(gap.count("forcing") == 0 and largest_gap <= _CLOSE * max(1, largest, other_largest))

    def __add__(self, other: "Polynomial | float") -> "Polynomial":
        if isinstance(other, numbers.Real):
            other = Polynomial([LogTable.from_values(Factor((), np.array(_finite(other))))], {})
        if not isinstance(other, Polynomial):
            return NotImplemented
        orders = {
            variable: _state_order(variable, states, other._state_names[variable])
            for variable, states in self._state_names.items()
            if other._state_names.get(variable, states) != states
        }
        tables = [*self._tables, *(table.permuted(orders) for table in other._tables)]
        state_names = self._state_names | other._state_names | self._state_names
        return Polynomial(tables, state_names, self._origin.plus(other._origin))

    __radd__ = __add__

    def __neg__(self) -> "Polynomial":
        return self * -1

    def __sub__(self, other: "Polynomial | float") -> "Polynomial":
        return self + -other if isinstance(other, Polynomial | numbers.Real) else NotImplemented

    def __rsub__(self, other: float) -> "Polynomial":
        return -self + other if isinstance(other, numbers.Real) else NotImplemented

    def __mul__(self, factor: float) -> "Polynomial":
        if not isinstance(factor, numbers.Real):
            return NotImplemented
        size = abs(_finite(factor))
        if size > 1 and any(size * float(table.scale.max()) > _LARGEST for table in self._tables):
            raise ValueError(
                f"Multiplying this polynomial by {float(factor):.3g} would overflow. Use a smaller number."
            )
        tables = [table.scaled(float(factor)) for table in self._tables] if factor else []
        return Polynomial(tables, self._state_names, self._origin.scaled(factor))

    __rmul__ = __mul__

    def __str__(self) -> str:
        excerpt = excerpt_of(self)
        parts = formula_text(self._about_reference, excerpt), reference_text(self._population.reference, excerpt)
        return for_standard_output("\n".join(filter(None, parts)))

    def __repr__(self) -> str:
        formula, options = str(self), origin_of(self).options
        sides = ", positive for {} over {}".format(*map(quoted, options)) if options else ""
        return f"<Polynomial of degree {self.degree}{sides}:{chr(10) if chr(10) in formula else ' '}{formula}>"

    def _repr_latex_(self) -> str:
        excerpt = excerpt_of(self)
        formula = formula_latex(self._about_reference, excerpt)
        if reference := reference_latex(self._population.reference, excerpt):
            formula = rf"\begin{{array}}{{l}} {formula} \\ {reference} \end{{array}}"
        return rf"$\displaystyle {formula}$"


def _finite(number: Any) -> float:
    if not math.isfinite(number):
        raise ValueError(f"A polynomial combines only with finite numbers, not {number}.")
    return float(number)


def _state_order(variable: Hashable, wanted: tuple, present: tuple) -> list[int]:
    if set(wanted) != set(present):
        raise ModelError(
            f"One polynomial gives {quoted(variable)} the states {listing(wanted)}, and the other "
            f"{listing(present)}. They can be combined only over the same states."
        )
    return [present.index(state) for state in wanted]


def from_tables(tables: Iterable[LogTable], state_names: StateNames) -> Polynomial:
    """The sum of some tables, over those variables of ``state_names`` that are in one."""
    tables = list(tables)
    used = {variable for table in tables for variable in table.variables}
    return Polynomial(tables, {variable: states for variable, states in state_names.items() if variable in used})


def check_polynomial(value: object) -> None:
    """Raise a `TypeError`, which says how to make a polynomial, if a user's argument is not one."""
    if not isinstance(value, Polynomial):
        raise TypeError(
            f"Expected a Polynomial or a surface, not a {type(value).__name__}. "
            + ("Give its polynomial." if hasattr(value, "polynomial") else "Make one with decision_surface.")
        )


def tables_of(polynomial: Polynomial) -> tuple[LogTable, ...]:
    """The tables that a polynomial is the sum of, with axes in the order of its variables."""
    check_polynomial(polynomial)
    return polynomial._tables


def factors_of(polynomial: Polynomial) -> list[Factor]:
    """The polynomial as a sum of plain factors, which hold ±∞ where it is forced and NaN where it is impossible."""
    return [table.factor() for table in tables_of(polynomial)]


def tie_margin_of(polynomial: Polynomial) -> float:
    """How far from 0 a value of the polynomial can be and still be a tie."""
    tables = tables_of(polynomial)
    return tie_margin(sum(float(table.scale.max()) for table in tables), len(tables))


def origin_of(polynomial: Polynomial) -> Origin:
    """What a polynomial remembers of its surface, such as the ``options`` that it compares and its ``scale``."""
    check_polynomial(polynomial)
    return polynomial._origin


def population_in(polynomial: Polynomial) -> Population:
    """The frequencies, reference case and sample of a polynomial's variables. Those that it lacks are empty."""
    check_polynomial(polynomial)
    return polynomial._population


def notes_of(polynomial: Polynomial) -> Notes:
    """The notes on a polynomial's variables. Their ``frequencies`` are the model's, given its surface's evidence."""
    return origin_of(polynomial).notes_on(polynomial._population)


def described_origin(polynomial: Polynomial) -> Description:
    """The origin in plain types. Its sample only chooses the terms to print, so a short formula goes without it."""
    may_be_long = 1 + sum(table.finite.size - 1 for table in polynomial._tables) > SHOWN
    return polynomial._origin.describe(polynomial._population, with_sample=may_be_long)


def reference_codes(polynomial: Polynomial) -> dict[Hashable, int]:
    """The position of each state of the reference case that is not its variable's first."""
    codes = {v: polynomial._state_names[v].index(state) for v, state in polynomial._population.reference.items()}
    return {variable: code for variable, code in codes.items() if code}


def expansion_of(polynomial: Polynomial) -> Expansion:
    """The terms in the indicator basis about the first states, held as arrays whose positions are the states' codes."""
    check_polynomial(polynomial)
    return polynomial._expansion


def written_expansion(polynomial: Polynomial, basis: str = "indicator", reference: Case | None = None) -> Expansion:
    """The terms as `Polynomial.terms` gives them. They can be counted, or some picked, without listing them all."""
    check_polynomial(polynomial)
    if basis == "indicator" and reference is None:
        return polynomial._about_reference
    codes = reference_codes(polynomial) if basis == "indicator" else {}
    codes |= {} if reference is None else polynomial._encoder.case(reference)
    return Expansion(polynomial._tables, polynomial._state_names, basis, codes)


def excerpt_of(polynomial: Polynomial) -> Excerpt:
    """The terms that a polynomial prints."""
    expansion, sample = written_expansion(polynomial), polynomial._population.sample
    if not sample or max(expansion.count("finite"), expansion.count("forcing")) <= SHOWN:
        return largest_terms(expansion)
    return probable_terms(expansion, sample, values_at(polynomial, sample, len(sample[polynomial.variables[0]])))


def given_codes(polynomial: Polynomial, codes: Mapping[Hashable, int]) -> Polynomial:
    """The polynomial in the other variables, once some are fixed at states given by position."""
    left = {variable: states for variable, states in polynomial._state_names.items() if variable not in codes}
    return Polynomial([table.given(codes) for table in polynomial._tables], left, polynomial._origin)


def used_variables(polynomial: Polynomial, *holding: Hashable) -> set[Hashable]:
    """The variables of the terms that hold some others, and those on which a count of zeros depends.

    Zeros that cancel in Z still make a case impossible.
    """
    used: set[Hashable] = set()
    for block, is_live in polynomial._expansion.holding(*holding):
        used.update(v for axis, v in enumerate(block.variables) if np.moveaxis(is_live, axis, 0)[1:].any())
    for table in polynomial._tables:
        for counts in filter(np.any, (table.denominator_zeros, table.numerator_zeros)):
            used.update(v for axis, v in enumerate(table.variables) if np.diff(counts, axis=axis).any())
    return used


def simplified(tables: Iterable[LogTable], state_names: StateNames) -> Polynomial:
    """The sum of some tables, over just the variables that it depends on."""
    total = from_tables(tables, state_names)
    idle = set(total.variables) - used_variables(total)
    return given_codes(total, dict.fromkeys(idle, 0)) if idle else total


def values_at(polynomial: Polynomial, columns: Columns, rows: int) -> np.ndarray:
    """The polynomial's value in each row of codes. Every variable needs a column without blanks."""
    with np.errstate(invalid="ignore"):
        return sum_at_rows(factors_of(polynomial), columns, rows)
