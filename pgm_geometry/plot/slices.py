"""A slice of a decision surface for drawing: the variables that matter most, and the decisions over them."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np

from pgm_geometry import limits
from pgm_geometry.caching import cached_property
from pgm_geometry.errors import ModelError, listing
from pgm_geometry.explain.decided_case import checked_findings
from pgm_geometry.explain.interactions import interactions
from pgm_geometry.inference.rows import every_case
from pgm_geometry.labels.columns import BLANK
from pgm_geometry.labels.encoder import Encoder
from pgm_geometry.labels.matching import Case, StateNames, find_name
from pgm_geometry.labels.notes import NO_NOTES, Notes
from pgm_geometry.plot.labelled_polynomial import Sides
from pgm_geometry.plot.style import all_names, finding_label, number, short, short_names
from pgm_geometry.polynomial.polynomial import Polynomial, given_codes, origin_of, tie_margin_of, values_at
from pgm_geometry.polynomial.structure import states_with_fewest_zeros
from pgm_geometry.polynomial.wording import shown_state_names, shown_states
from pgm_geometry.surface.arguments import variable_list
from pgm_geometry.surface.decision_surface import DecisionSurface, as_polynomial, rule_of, surface_in
from pgm_geometry.surface.rule import Rule

# Importances are compared to this many significant digits, so that variables which play the same part stay in the
# model's order. It affects only the order of display, and never a decision.
_DIGITS = 9

# A finite stand-in for the score of an option that is ruled out, so that a range of scores is never NaN.
_RULED_OUT = -1e300
IMPOSSIBLE, TIE = -1, -2
"""The values of `DecisionGrid.chosen` where no option is chosen."""
_SIGNS = (Sides.positive, Sides.negative)

# Unless the user lists the variables, a picture has at most this many, and this many cells. Two variables of a rule
# with two options may have more, since their cells can be small.
_DEFAULT_VARIABLES = 4
_DEFAULT_CELLS = 100


def by_importance(polynomials: Iterable[Polynomial]) -> list[Hashable]:
    """The variables of some polynomials, most important first.

    A variable's importance is its node weight in `interactions`, squared and summed over the polynomials. Weight
    in the forcing part outranks any weight in the finite part.
    """
    squares: dict[Hashable, np.ndarray] = {}
    for polynomial in polynomials:
        for variable, node in interactions(polynomial).nodes(data=True):
            squares[variable] = squares.get(variable, 0) + np.square([node["forcing"], node["weight"]])
    return sorted(squares, key=lambda variable: [-float(f"{square:.{_DIGITS}g}") for square in squares[variable]])


def ranked_variables(rule: Rule) -> list[Hashable]:
    """The variables that a rule depends on, most important first.

    They are ranked `by_importance` if the rule can be written out, and otherwise by the effect of each as the
    only finding.
    """
    if len(rule.variables) < 2:
        return list(rule.variables)
    if not rule.has_formula:
        return by_marginal_effect(rule, rule.variables)
    polynomials = (rule.polynomial(0, other) for other in range(1, len(rule.options)))
    return list(dict.fromkeys([*by_importance(polynomials), *rule.variables]))


def by_marginal_effect(rule: Rule, variables: Sequence[Hashable]) -> list[Hashable]:
    """Rank variables by how far each, observed alone, can move an option's score relative to the best option's."""
    if len(variables) < 2:
        return list(variables)
    sizes = [len(rule.state_names[variable]) for variable in variables]
    # There is one row for each state of each variable, with every other variable blank.
    row_variable = np.repeat(np.arange(len(sizes)), sizes)
    row_state = np.concatenate([np.arange(size) for size in sizes])
    columns = {variable: np.where(row_variable == i, row_state, BLANK) for i, variable in enumerate(variables)}
    scores = rule.scores(columns, len(row_state))
    possible = scores.max(axis=0) > -np.inf
    scores, row_variable = scores[:, possible], row_variable[possible]
    gaps = np.nan_to_num(scores - scores.max(axis=0), neginf=_RULED_OUT)
    effects = np.array([np.ptp(gaps[:, row_variable == i], axis=1).max() for i in range(len(sizes))])
    return [variables[i] for i in np.argsort(-effects, kind="stable")]


def by_interaction_strength(graph: nx.Graph) -> list[Hashable]:
    """The nodes of an `interactions` graph, strongest first.

    They are compared by the forcing weights of their edges, then by the finite weights of their edges, and then by
    their own weights.
    """

    def strength(variable: Hashable) -> tuple[float, float, float]:
        return graph.degree(variable, "forcing"), graph.degree(variable, "weight"), graph.nodes[variable]["weight"]

    return sorted(graph, key=strength, reverse=True)


@dataclass(frozen=True, eq=False)
class DecisionGrid:
    """A grid of cases, with an axis for each variable of ``state_names``.

    Attributes
    ----------
    scores
        Each option's score in each case, with the options on a further, leading axis. It is −∞ where the option is
        ruled out.
    chosen
        The position of the option chosen in each case, or `IMPOSSIBLE`. A bare polynomial has no rule for breaking
        ties, so there it may also be `TIE`.
    tie
        The largest difference of two scores that is only round-off.
    fixed
        The state of each variable that is held fixed, by label.
    unknown
        The variables that matter to the decision and are summed out.
    """

    state_names: StateNames
    scores: np.ndarray
    chosen: np.ndarray
    tie: float
    fixed: dict[Hashable, Hashable]
    unknown: list[Hashable]

    @cached_property
    def lead(self) -> np.ndarray:
        """The best option's score minus the runner-up's: 0 at a tie, ∞ where forced, and NaN where impossible."""
        ruled_out = np.full_like(self.scores[:1], -np.inf)  # So that even a single option has a runner-up.
        ranked = np.sort(np.concatenate([self.scores, ruled_out]), axis=0)
        with np.errstate(invalid="ignore"):
            lead = ranked[-1] - ranked[-2]
        return np.where(lead <= self.tie, 0.0, lead)


def rule_grid(rule: Rule, axes: StateNames, findings: Mapping[Hashable, int]) -> DecisionGrid:
    """Decide every case over ``axes``. Other variables take their codes from ``findings``, or are summed out."""
    fixed = {variable: code for variable, code in findings.items() if variable not in axes}
    shape = tuple(map(len, axes.values()))
    columns, rows = every_case(dict(zip(axes, shape, strict=True)))
    columns |= {variable: np.full(rows, code) for variable, code in fixed.items()}
    scores = rule.scores(columns, rows)
    return DecisionGrid(
        state_names=axes,
        scores=scores.reshape(-1, *shape),
        chosen=rule.choose(scores).reshape(shape),
        tie=rule.tie,
        fixed=_labels(rule.evidence | fixed, rule.state_names),
        unknown=[variable for variable in rule.variables if variable not in axes and variable not in fixed],
    )


def polynomial_grid(polynomial: Polynomial, axes: StateNames, findings: Mapping[Hashable, int]) -> DecisionGrid:
    """Find a polynomial's sign in every case over ``axes``: option 0 where it is positive, and 1 where negative.

    A polynomial cannot sum a variable out. Each that is in neither ``axes`` nor ``findings`` is held at a state
    with few zeros, so that the grid is not all forced or impossible.
    """
    fixed = {variable: code for variable, code in findings.items() if variable not in axes}
    fixed |= states_with_fewest_zeros(given_codes(polynomial, fixed), free=axes)
    shape = tuple(map(len, axes.values()))
    values = values_at(given_codes(polynomial, fixed), *every_case(dict(zip(axes, shape, strict=True)))).reshape(shape)
    tie = tie_margin_of(polynomial)
    return DecisionGrid(
        state_names=axes,
        # The winner scores 0 and the loser −|r|, so that a forced case has no +∞.
        scores=np.nan_to_num(np.minimum([values, -values], 0), nan=-np.inf, neginf=-np.inf),
        chosen=np.select([np.isnan(values), np.abs(values) <= tie, values > 0], [IMPOSSIBLE, TIE, 0], 1),
        tie=tie,
        fixed=_labels(fixed, polynomial.state_names),
        unknown=[],
    )


def _labels(codes: Mapping[Hashable, int], state_names: StateNames) -> dict[Hashable, Hashable]:
    return {variable: state_names[variable][code] for variable, code in codes.items()}


@dataclass(frozen=True)
class Slice:
    """A grid of decided cases, with the names of the options, a title, the unit of its scores, and the captions."""

    grid: DecisionGrid
    options: tuple[str, ...]
    title: str
    unit: str = ""
    notes: Notes = NO_NOTES

    @cached_property
    def state_names(self) -> StateNames:
        """The variables that are drawn and their states, as they are shown."""
        return shown_state_names(self.grid.state_names, self.notes)

    @property
    def note(self) -> str:
        """Sentences that say what the values are, and which of the other variables are fixed and which summed out."""
        fixed, unknown = self.grid.fixed, list(map(self.notes.name, self.grid.unknown))
        sentences = []
        if len(self.options) > 2:
            sentences.append(f"Each number is the winner's lead in {self.unit}.")
        elif len(self.options) == 2 and self.options != _SIGNS:
            sentences.append(f"Numbers are {self.unit or 'r'}; positive favours {self.options[0]}.")
        if fixed:
            given = listing(fixed, 6, lambda variable: finding_label(variable, fixed[variable], self.notes))
            sentences.append(f"Given {given}.")
        if unknown:
            sentences.append(f"Left unknown: {listing(unknown, 4, short)}.")
        return " ".join(sentences)

    @property
    def user_text(self) -> str:
        """Every name that may be drawn, for choosing fonts."""
        return all_names(self.state_names, *self.options, self.title, self.note)

    def legend_text(self, option: int) -> str:
        """An option's name in the legend. Of two named options, each is followed by the sign that favours it."""
        signed = len(self.options) == 2 and self.options != _SIGNS
        return self.options[option] + (f" ({'+−'[option]})" if signed else "")

    def value_text(self, cell: tuple[int, ...]) -> str:
        """The label of one case: the polynomial's value if there are two options, and otherwise the winner's lead."""
        lead = float(self.grid.lead[cell])
        if math.isnan(lead):
            return "impossible"
        if lead == 0:
            return "tie"
        if lead == math.inf:
            return "forced"
        if len(self.options) > 2:
            return f"by {number(lead, signed=False)}"
        return number(-lead if self.grid.chosen[cell] else lead)


def slice_of(value: Polynomial | DecisionSurface, variables: Any = None, case: Case | None = None) -> Slice:
    """Check the arguments of `plot.surface`, and make the slice that they describe."""
    if isinstance(surface_in(value), DecisionSurface):
        return rule_slice(rule_of(value), variables, case)
    value = as_polynomial(value)
    notes, sides = origin_of(value).notes, Sides.of(value)
    findings = {} if case is None else Encoder(value.state_names, notes=notes).case(case)
    try:
        axes = _axes(variables, value.state_names, by_importance([given_codes(value, findings)]), 2)
    except ModelError as error:
        raise ModelError(f"{error} A polynomial has only the variables that matter; a surface can draw any.") from None
    grid = polynomial_grid(value, axes, findings)
    return Slice(grid, (sides.positive, sides.negative), "The sign of r", sides.unit, notes)


def rule_slice(
    rule: Rule, variables: Any = None, case: Case | None = None, ranked: list[Hashable] | None = None
) -> Slice:
    """The slice of a rule over the given variables, or else over the most important that the case leaves free."""
    observed = {variable: rule.state_names[variable] for variable in rule.observed}
    findings = {}
    if case is not None:
        for name in case.keys() if hasattr(case, "keys") else ():  # The encoder ignores a name that it does not know.
            find_name(name, rule.state_names, "variable")
        findings = checked_findings(rule, case)
    if variables is None and ranked is None:
        ranked = ranked_variables(rule)
    free = [variable for variable in ranked or () if variable not in findings]
    axes = _axes(variables, rule.state_names, free, len(rule.options))
    unobserved = [variable for variable in axes if variable not in observed]
    if unobserved:
        raise ModelError(
            f"{listing(unobserved)} cannot be drawn. The surface observes {listing(observed) or 'nothing'}."
        )
    options = tuple(short_names(shown_states(rule.target, rule.options, rule.notes), 24).values())
    title = f"The decision on {short(rule.notes.name(rule.target))}"
    return Slice(rule_grid(rule, axes, findings), options, title, rule.unit, rule.notes)


def _axes(
    variables: Any, state_names: StateNames, ranked: list[Hashable], options: int
) -> dict[Hashable, Sequence[Hashable]]:
    """The variables to draw, with their states: those that the user lists, or else the first of ``ranked``."""
    if variables is None:
        names = _default_variables(state_names, ranked, options)
    else:
        names = variable_list(variables, state_names, "variable")
    limits.check_limit(
        math.prod(len(state_names[variable]) for variable in names),
        limits.PICTURE_CELLS,
        f"A picture over {listing(names)} would have",
        "cells",
        "List fewer variables, and fix the others with case.",
    )
    return {variable: state_names[variable] for variable in names}


def _default_variables(state_names: StateNames, ranked: list[Hashable], options: int) -> list[Hashable]:
    """As many of the first few ranked variables as stay readable together, in the order of ``state_names``."""
    taken: list[Hashable] = []
    for variable in ranked[:_DEFAULT_VARIABLES]:
        cells = math.prod(len(state_names[each]) for each in [*taken, variable])
        if not taken or cells <= (limits.PICTURE_CELLS if len(taken) == 1 and options == 2 else _DEFAULT_CELLS):
            taken.append(variable)
    return [variable for variable in state_names if variable in taken]
