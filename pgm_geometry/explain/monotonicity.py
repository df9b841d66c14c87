"""Whether a polynomial rises or falls along each variable's states, whatever the others are."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from pgm_geometry.inference.elimination import max_out, maximum
from pgm_geometry.inference.factor import Factor, connected_groups
from pgm_geometry.inference.roundoff import round_off
from pgm_geometry.labels.matching import label_index
from pgm_geometry.polynomial.log_table import LogTable
from pgm_geometry.polynomial.polynomial import Polynomial, origin_of, tables_of
from pgm_geometry.progress import progress
from pgm_geometry.surface.decision_surface import DecisionSurface, as_polynomial

# By whether the polynomial ever rises along a variable, and whether it ever falls.
_DIRECTIONS = {
    (False, False): "constant",
    (True, False): "increasing",
    (False, True): "decreasing",
    (True, True): "mixed",
}


def monotonicity(polynomial: Polynomial | DecisionSurface) -> pd.Series:
    """The way that the polynomial moves as each variable goes to a later state, the others being held.

    Returns
    -------
    Series
        For each variable: ``"increasing"`` if it sometimes rises and never falls, ``"decreasing"`` for the
        reverse, ``"mixed"`` if it does both, and ``"constant"`` if neither. Forced values count as ±∞, and
        impossible cases are left out. Its name says which option a rise favours: of a surface or a classifier, the
        first. For the second, as in ``monotonic_cst``, give ``surface.polynomial(second)``.

    Examples
    --------
    >>> import pgm_geometry as pg
    >>> pg.explain.monotonicity(pg.decision_polynomial(pg.example("asia"), "lung", "yes")).to_dict()
    {'tub': 'increasing', 'smoke': 'decreasing', 'either': 'decreasing'}
    """
    polynomial = as_polynomial(polynomial)
    tables = tables_of(polynomial)
    holders = defaultdict(list)
    for table in tables:
        for variable in table.variables:
            holders[variable].append(table)
    unforced = _UnforcedCases(tables, polynomial.variables)
    directions = [
        _direction(variable, len(states), holders[variable], unforced)
        for variable, states in progress(polynomial.state_names.items(), "Finding directions")
    ]
    options = origin_of(polynomial).options
    name = "direction of the support for {} over {}".format(*options) if options else "direction"
    return pd.Series(directions, index=label_index(polynomial.variables), name=name, dtype=object)


class _UnforcedCases:
    """The cases in which no probability of zero forces the value, held as masks: 0 where allowed, −∞ elsewhere.

    Where a table without some variable has a zero, the value is infinite whatever that variable's state. Such cases
    say nothing about its direction.
    """

    def __init__(self, tables: Sequence[LogTable], variables: Sequence[Hashable]) -> None:
        masks = [_masked(table, np.isfinite(table.values), 0.0) for table in tables if table.has_zeros]
        # Each connected group of masks, its variables, and whether it has a zero in every case.
        self._groups = [
            (group, {variable for factor in group for variable in factor.variables}, maximum(group) < 0)
            for group in connected_groups(masks, variables)
        ]

    def masks_for(self, variable: Hashable, neighbours: set[Hashable]) -> list[Factor]:
        """Masks over a variable's neighbours: −∞ where the tables without it have a zero, whatever the rest are."""
        masks = [
            factor
            for group, members, always_forced in self._groups
            if always_forced or not members.isdisjoint(neighbours)
            for factor in group
            if variable not in factor.variables
        ]
        return [factor for factor in max_out(masks, neighbours) if factor.values.any()]


def _direction(variable: Hashable, states: int, tables: list[LogTable], unforced: _UnforcedCases) -> str:
    """The direction of a variable that has so many states, from the tables that hold it."""
    if not tables:
        return "constant"
    masks = unforced.masks_for(variable, {other for table in tables for other in table.variables})
    slices = [[table.given({variable: state}) for table in tables] for state in range(states)]
    # A state between two others may be impossible, so with zeros it is not enough to compare neighbours.
    has_zeros = any(table.has_zeros for table in tables)
    pairs = list(itertools.combinations(slices, 2) if has_zeros else itertools.pairwise(slices))
    can_rise = any(_can_exceed(later, earlier, masks) for earlier, later in pairs)
    can_fall = any(_can_exceed(earlier, later, masks) for earlier, later in pairs)
    return _DIRECTIONS[can_rise, can_fall]


def _can_exceed(first: list[LogTable], second: list[LogTable], masks: list[Factor]) -> bool:
    """Whether the first sum of tables exceeds the second in some case that the masks allow and neither makes NaN.

    It does if their difference is finite and beyond round-off, or is +∞. Each is found by max-sum elimination.
    """
    differences = [one.minus(other) for one, other in zip(first, second, strict=True)]
    margin = round_off(sum(float(table.scale.max()) for table in differences), len(differences))
    finite = [_masked(table, np.isfinite(table.values), table.finite) for table in differences]
    if maximum([*masks, *finite]) > margin:
        return True
    if not any(table.denominator_zeros.any() for table in differences):
        return False
    infinite = [_masked(table, table.numerator_zeros == 0, table.denominator_zeros) for table in differences]
    return maximum([*masks, *infinite]) > 0


def _masked(table: LogTable, allowed: np.ndarray, values: np.ndarray | float) -> Factor:
    """A factor over the table's variables, with these values where allowed and −∞ elsewhere."""
    return Factor(table.variables, np.where(allowed, values, -np.inf))
