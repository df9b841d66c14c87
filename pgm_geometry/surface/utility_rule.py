"""The decision rule of an influence diagram: the option with the highest expected utility."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Literal

import numpy as np

from pgm_geometry import limits
from pgm_geometry.caching import cached_property
from pgm_geometry.errors import DataError
from pgm_geometry.inference.factor import Factor, TableSize, largest
from pgm_geometry.inference.roundoff import first_best, log_scale, round_off, tie_margin, with_exact_ties
from pgm_geometry.influence.expected_utility import ExpectedUtility
from pgm_geometry.influence.information_sets import Query, with_observations
from pgm_geometry.influence.strategy import Strategy
from pgm_geometry.labels.encoder import Columns
from pgm_geometry.models.network import Network, Node
from pgm_geometry.polynomial.log_table import LogTable, add_tables
from pgm_geometry.polynomial.peot import decision_function
from pgm_geometry.polynomial.polynomial import Polynomial, from_tables, simplified
from pgm_geometry.polynomial.wording import UNITS
from pgm_geometry.surface import log_ratio
from pgm_geometry.surface.distribution import Distribution
from pgm_geometry.surface.probability_rule import ProbabilityRule
from pgm_geometry.surface.rule import Arithmetic, Rule

_MERGED_CELLS = 2**8


class UtilityRule(Rule):
    """The score of an option d in a case o is EU(d | o), less the utilities that the decision cannot affect.

    This is the decision problem of section 6 in Peot's paper. Making the rule checks that the evidence is possible.
    On the ``"gain"`` scale its polynomials are those of `log_ratio`, and its scores are the same.

    Attributes
    ----------
    queries
        For each payoff that the decision affects, the plan for its expectation given what the surface knows.
    """

    scale: Literal["utility", "gain"]
    measure = "expected utility"
    unit = UNITS["utility"]
    _ways_out = (
        "The surface can still predict, and max_degree gives the lowest terms. For the whole formula, observe fewer of "
        "these, fix some as evidence, or raise max_cells. Where the decision affects only utilities and turns on a "
        'two-state hypothesis, scale="log" stays small.'
    )

    def __init__(
        self,
        strategy: Strategy,
        target: Hashable,
        observed: Sequence[Hashable],
        evidence: Mapping[Hashable, int],
        max_cells: int,
        scale: Literal["utility", "gain"] = "utility",
    ) -> None:
        super().__init__(strategy.diagram.state_names, target, observed, evidence, max_cells, strategy.diagram.notes)
        self.strategy, self.scale = strategy, scale
        self.queries = self._plan_queries()
        self._axes = strategy.axes.of({target}.union(*(query.kept for query in self.queries.values())))
        requisite = {node for query in self.queries.values() for node in query.nodes}
        self.requisite_decisions = [name for name in strategy.steps if name in requisite]
        self._affected_utility = ExpectedUtility(strategy, target, self.evidence, whole=False)
        self._whole_utility = ExpectedUtility(strategy, target, self.evidence, whole=True)
        if self.evidence:
            self._as_network({})  # This refuses impossible evidence.
        if scale == "gain":
            log_ratio.check_only_utilities_are_affected(self)

    @cached_property
    def candidates(self) -> tuple[Hashable, ...]:
        return tuple(v for v in self.state_names if v in self._axes and v != self.target)

    def _observing(self, variables: Sequence[Hashable]) -> Rule:
        return UtilityRule(self.strategy, self.target, variables, self.evidence, self.max_cells, self.scale)

    def _plan_queries(self) -> dict[Hashable, Query]:
        """The strategy's own queries, planned again if the surface knows less than the decision does."""
        strategy, step = self.strategy, self.strategy.steps[self.target]
        known = {self.target, *self.observed, *self.evidence}
        queries = step.queries
        if not known.issuperset(step.information_set):
            taken = known - strategy.signals(self.target)
            observes = {name: each.information_set for name, each in strategy.steps.items() if name not in taken}
            graph = strategy.graph_with(observes)
            queries = {name: strategy.axes.query(graph, strategy.scopes[name], known) for name in queries}
        return {name: query.without(self.evidence) for name, query in queries.items()}

    def _as_network(self, policies: Mapping[Hashable, Factor]) -> ProbabilityRule:
        """The diagram as a Bayesian network, each decision following its policy, or else choosing at random."""
        diagram = self.strategy.diagram
        nodes = list(diagram.nodes.values())
        for name, decision in diagram.decisions.items():
            count = len(decision.states)
            policy = policies.get(name, Factor((name,), np.full(count, 1 / count)))
            nodes.append(Node(name, decision.states, policy.variables[:-1], policy.values))
        return ProbabilityRule(
            Network(nodes), self.target, self.observed, self.evidence, self.log_weights, self.max_cells
        )

    def policies(self) -> dict[Hashable, Factor]:
        """The policies of the other decisions that the polynomials depend on."""
        self.strategy.solve([*self.queries, *self.requisite_decisions])
        return {name: self.strategy.policy(name) for name in self.requisite_decisions}

    @cached_property
    def degree_bound(self) -> int:
        if self.scale == "gain":
            return self._log_ratio_size[1]
        return max((len(query.kept) - 1 for query in self.queries.values()), default=0)

    @cached_property
    def _utility_size(self) -> TableSize:
        """The largest table that writing out the expected utilities needs."""
        solving = self.strategy.size([*self.queries, *self.requisite_decisions])
        if solving.cells > limits.PLAN_CELLS:
            return solving
        options = TableSize.of(self.strategy.axes.of([self.target]))
        return largest([options, solving, *(query.size for query in self.queries.values())])

    @property
    def largest_table(self) -> TableSize:
        return self._log_ratio_size[0] if self.scale == "gain" else self._utility_size

    @cached_property
    def _log_ratio_size(self) -> tuple[TableSize, int]:
        return log_ratio.size_and_degree_bound(self)

    @cached_property
    def _utility_tables(self) -> list[LogTable]:
        """The expectation of each payoff that the decision affects."""
        self.check_size(self._utility_size)
        policies = self.policies()
        tables = [
            self.strategy.expected(name, query, policies, self.target, self.evidence)
            for name, query in self.queries.items()
        ]
        return tables or [add_tables([], self._axes)]

    @cached_property
    def _fits_one_table(self) -> bool:
        """Whether the scores can be added into one table at little cost. There, each tie can be made exact."""
        widest = largest(TableSize.of(query.kept) for query in self.queries.values())
        return TableSize.of(self._axes).cells <= max(widest.cells, _MERGED_CELLS) or not self.queries

    @cached_property
    def score_polynomial(self) -> Polynomial:
        tables = self._utility_tables
        if self._fits_one_table:
            total = add_tables(tables, {self.target: len(self.options), **self._axes})
            tables = [replace(total, finite=with_exact_ties(total.finite, total.scale, len(total.sources)))]
        return from_tables(tables, self.state_names)

    @property
    def tie(self) -> float:
        if self._fits_one_table or self._utility_size.cells > self.max_cells:
            return 0.0
        scale = sum(float(table.scale.max()) for table in self._utility_tables)
        return round_off(2 * scale, len(self.state_names))

    def polynomial(self, prefer: int, over: int) -> Polynomial:
        if self.scale == "gain":
            return log_ratio.polynomial(self, prefer, over)
        return simplified(decision_function(self._utility_tables, self.target, prefer, over), self.state_names)

    def _polynomials(self) -> Iterator[Polynomial]:
        return (self.polynomial(*pair) for pair in combinations(range(len(self.options)), 2))

    @cached_property
    def degree(self) -> int:
        degree = 0
        for polynomial in self._polynomials():
            degree = max(degree, polynomial.degree)
            if degree == self.degree_bound:
                break
        return degree

    def _formula_variables(self) -> set[Hashable]:
        used: set[Hashable] = set()
        for polynomial in self._polynomials():
            used.update(polynomial.variables)
            if len(used) == len(self.candidates):
                break
        return used

    @property
    def families(self) -> list[tuple[Hashable, ...]]:
        return [scope for query in self.queries.values() for scope in query.scopes]

    @cached_property
    def contradictions(self) -> list[Factor]:
        shown = [(set(query.nodes), query.kept.keys()) for query in self.queries.values()]
        return self._as_network({}).contradictions_in(
            lambda group: not any(nodes >= set(group.sources) and group.visible.keys() <= kept for nodes, kept in shown)
        )

    def scores(self, columns: Columns, rows: int) -> np.ndarray:
        return self._affected_utility(columns, rows)

    def worths(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def choose(self, scores: np.ndarray) -> np.ndarray:
        return first_best(scores, 0.0)  # Ties in the scores are already exact.

    def contrasts(self, options: np.ndarray, columns: Columns, rows: int) -> tuple[np.ndarray, float]:
        logs = log_scale(cpt.values for cpt in self.strategy.cpts.values())
        if self.scale == "gain":
            values, scale = log_ratio.contrasts(self, options, columns, rows)
            return values, tie_margin(logs + scale, len(self.state_names))
        # An expectation is a ratio of sums of probabilities, whose logs' round-off is relative in the result.
        utility = sum(float(np.abs(each.table).max()) for each in self.strategy.diagram.utilities.values())
        return super().contrasts(options, columns, rows)[0], tie_margin(utility * (3 + 2 * logs), len(self.state_names))

    def utilities(self, columns: Columns, rows: int) -> np.ndarray:
        return self._whole_utility(columns, rows)

    measures = utilities

    def assess(self, case: Mapping[Hashable, int]) -> tuple[int, np.ndarray]:
        columns = {variable: np.array([code]) for variable, code in case.items()}
        return int(self.decide(columns, 1)[0]), self.utilities(columns, 1)[:, 0]

    def work(self, variables: Sequence[Hashable], *, blanks: bool = False) -> int:
        return self._affected_utility.work(variables, blanks=blanks)

    def arithmetic(self, *, blanks: bool, whole_utility: bool = False) -> Arithmetic:
        own = self._affected_utility.payoffs
        others = [name for name in self._whole_utility.payoffs if name not in own] if whole_utility else []
        affected = self._affected_utility.expectations(own, self.observed, blanks)
        unaffected = self._whole_utility.expectations(others, self.observed, blanks) if others else ()
        return Arithmetic(affected=affected, unaffected=unaffected)

    def distribution(self, case: Mapping[Hashable, int]) -> Distribution:
        """An earlier decision that is given is set, unless it is a signal. The others follow their policies.

        If the case is then impossible, they choose at random. So do this decision and the later ones.
        """
        strategy = self.strategy
        are_set = {*self.evidence, *case} - strategy.signals(self.target)
        policies = {name: strategy.policy(name) for name in strategy.before(self.target) if name not in are_set}
        try:
            distribution = self._as_network(policies).distribution(case)
            is_possible = not case or distribution.log_joint({}, 1)[0] > -np.inf
        except DataError:
            is_possible = False
        if not is_possible:
            distribution = self._as_network({}).distribution(case)
        return replace(distribution, structural=distribution.structural.union(strategy.diagram.decisions))

    def also_observing(self, hidden: Sequence[Hashable]) -> Rule:
        """Later decisions remember what this one sees, so the diagram is solved again."""
        if not hidden:
            return self
        diagram, order = self.strategy.diagram, self.strategy.order
        known = list(dict.fromkeys([*diagram.parents[self.target], *hidden]))
        strategy = Strategy(with_observations(diagram, self.target, known, order), order, self.max_cells)
        return UtilityRule(strategy, self.target, [*self.observed, *hidden], self.evidence, self.max_cells, self.scale)
