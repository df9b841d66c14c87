"""The decision rule of a network, a multinet or a mixture: the most probable state of a target."""

from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from pgm_geometry import limits
from pgm_geometry.caching import cached_property
from pgm_geometry.errors import DataError, TooLargeError, listing, warn
from pgm_geometry.inference.elimination import EliminationPlan
from pgm_geometry.inference.factor import Factor, TableSize, connected_groups, largest, normalised, sizes_of
from pgm_geometry.inference.roundoff import log_scale, tie_margin
from pgm_geometry.inference.sum_product import SumProduct
from pgm_geometry.labels.encoder import Columns
from pgm_geometry.models.multinet import Multinet
from pgm_geometry.models.network import Network
from pgm_geometry.polynomial.log_table import LogTable
from pgm_geometry.polynomial.peot import decision_function, k_expansion
from pgm_geometry.polynomial.polynomial import Polynomial, expansion_of, from_tables, simplified, used_variables
from pgm_geometry.polynomial.wording import UNITS
from pgm_geometry.surface.distribution import Distribution
from pgm_geometry.surface.groups import Groups, Ungrouped, grouped_model, own_name
from pgm_geometry.surface.rule import Arithmetic, Rule
from pgm_geometry.surface.soft_evidence import virtual_children

_PASS_COST = 8  # A forward and a backward pass, in forward passes.


@dataclass(frozen=True, eq=False)
class HiddenGroup:
    """Tables that share hidden nodes. Summing those out leaves one table, over the variables of ``visible``.

    ``sources`` names the nodes that the tables belong to. A table without hidden nodes is a group by itself.
    In a multinet, ``option`` is the one class whose tree the tables are in.
    """

    factors: list[Factor]
    sources: tuple[Hashable, ...]
    visible: dict[Hashable, int]
    option: int | None = None

    @cached_property
    def plan(self) -> EliminationPlan:
        """The plan for summing out the hidden nodes."""
        return EliminationPlan.for_factors(self.factors, keep=self.visible)

    @cached_property
    def size(self) -> TableSize:
        """The largest table that `logs` needs, its result included."""
        result = TableSize.of(self.visible)
        return result if result.cells > limits.PLAN_CELLS else largest([result, self.plan.largest])

    @property
    def has_zeros(self) -> bool:
        """Whether any of the tables holds a zero."""
        return not all(factor.values.all() for factor in self.factors)

    def logs(self) -> Factor:
        """The log of the tables' product, summed over the hidden nodes."""
        return self.plan.log_sum([factor.log() for factor in self.factors])


def hidden_groups(tables: Mapping[Factor, tuple[Hashable, ...]], visible: Container[Hashable]) -> list[HiddenGroup]:
    """Split tables, each given with the names of its sources, into groups that share no hidden variable."""
    hidden = [variable for variable in sizes_of(tables) if variable not in visible]
    groups = []
    for factors in connected_groups(list(tables), hidden):
        sources = tuple(dict.fromkeys(name for factor in factors for name in tables[factor]))
        sizes = {variable: size for variable, size in sizes_of(factors).items() if variable in visible}
        groups.append(HiddenGroup(factors, sources, sizes))
    return groups


class ProbabilityRule(Rule):
    """The score of a state ω in a case o is log P(ω, o) + log weight(ω).

    This is the log of equation 5 in Peot's paper, without P(o), which every option shares. P(ω, o) is a product of
    CPTs, or in a multinet or mixture a sum of such products. Making the rule checks that the evidence is possible.
    """

    measure = "probability"
    _ways_out = (
        "The surface can still predict exactly, and max_degree gives the lowest terms. For the whole formula, observe "
        "the hidden nodes that link these variables, observe fewer of them, fix some as evidence, or raise max_cells. "
        "Or fit one with explain.approximate."
    )

    def __init__(
        self,
        model: Network | Multinet,
        target: Hashable,
        observed: Sequence[Hashable],
        evidence: Mapping[Hashable, int],
        log_weights: np.ndarray,
        max_cells: int,
        groups: Groups | None = None,
    ) -> None:
        self._model, self._option_groups = model, groups
        grouped = model if groups is None else grouped_model(model, target, groups)
        super().__init__(grouped.state_names, target, observed, evidence, max_cells, model.notes)
        self.log_weights = log_weights
        self.unit = "weighted " * bool(log_weights.any()) + UNITS["odds"]
        virtual, row_cells = virtual_children(evidence, self.state_names), max(max_cells, limits.ROW_CELLS)
        self._distribution = Distribution.of(grouped, self.evidence, max_cells=row_cells, structural=virtual)
        if Ungrouped(target) in self.state_names:
            self._distribution = replace(self._distribution, structural=virtual | {target})
        elif groups is not None:
            states = tuple(model.state_names[target][position] for (position,) in groups.values())
            self._distribution = replace(self._distribution, model_states={target: states})
        self._check_evidence()
        if self._is_mixture:
            self._ways_out = (
                "The surface can still predict exactly, and max_degree gives the lowest terms. A mixture's component "
                "links all its variables, so for the whole formula observe fewer of them, fix some as evidence, or "
                "raise max_cells. Or fit one with explain.approximate."
            )
        known = {variable: code for variable, code in self._distribution.known.items() if variable != target}
        self._products = [
            {name: table.given(known) for name, table in self._distribution.tables(each, [target, *observed]).items()}
            for each in range(len(self._distribution.networks))
        ]

    def _observing(self, variables: Sequence[Hashable]) -> Rule:
        options = self.evidence, self.log_weights, self.max_cells, self._option_groups
        return ProbabilityRule(self._model, self.target, variables, *options)

    def _check_evidence(self) -> None:
        try:
            if not self.evidence or self._distribution.sum_product([], relative=True).log_values({}, 1)[0] > -np.inf:
                return
        except TooLargeError:
            warn("The network is too tangled to check that the evidence is possible. Raise max_cells to check it.")
            return
        facts = listing(self.evidence, show=lambda v: f"{v}={self.state_names[v][self.evidence[v]]}")
        cause = "every tree gives"
        if self._distribution.selector is None:
            cpts = self._distribution.sliced_tables(0, [])
            all_zero = [name for name, cpt in cpts.items() if not cpt.values.any()]
            cause = f"zeros in the CPT of {listing(all_zero or [v for v in cpts if not cpts[v].values.all()])} give"
        raise DataError(
            f"The evidence {facts} is impossible: {cause} it probability 0. Change or drop one of the findings."
        )

    def distribution(self, case: Mapping[Hashable, int]) -> Distribution:
        return self._distribution.also_given(case) if case else self._distribution

    @cached_property
    def tie(self) -> float:
        scale = max(log_scale(cpt.values for cpt in cpts.values()) for cpts in self._products)
        return tie_margin(scale + float(np.abs(self.log_weights).max()), max(map(len, self._products)))

    # For computing: the circuit.

    @cached_property
    def _joint(self) -> SumProduct:
        return self._distribution.sum_product(self.observed, [self.target], relative=True)

    @cached_property
    def _case_scorer(self) -> Callable[[Mapping[Hashable, int]], np.ndarray]:
        return self._joint.case_scorer(self.observed)

    def log_probabilities(self, columns: Columns, rows: int) -> np.ndarray:
        return self._joint.log_values(columns, rows)

    def scores(self, columns: Columns, rows: int) -> np.ndarray:
        return self.log_probabilities(columns, rows) + self.log_weights[:, None]

    def worths(self, scores: np.ndarray) -> np.ndarray:
        return normalised(scores - self.log_weights[:, None])[0]

    def assess(self, case: Mapping[Hashable, int]) -> tuple[int, np.ndarray]:
        logs = self._case_scorer(case)
        scores = logs + self.log_weights
        best = scores.argmax()
        if scores[best] == -np.inf:
            return -1, logs
        odds = np.exp(logs - logs[logs.argmax()])
        return int((scores >= scores[best] - self.tie).argmax()), odds / odds.sum()

    def work(self, variables: Sequence[Hashable], *, blanks: bool = False) -> int:
        return self._joint.work(variables, blanks=blanks)

    def contrasts_near(self, pair: tuple[int, int], case: Mapping[Hashable, int], most_work: int) -> np.ndarray | None:
        """One backward pass for each of the two options, whose plan is the smaller for having the target fixed.

        Multiply the network by the indicators of the case's states. The derivative of P(option, case) by the indicator
        of any state is then P(option, case) with that state instead.
        """
        indicators = [Factor((v,), 1.0 * (np.arange(len(self.state_names[v])) == code)) for v, code in case.items()]
        both = [self.distribution({self.target: option}).sum_product(case, extra=indicators) for option in pair]
        try:
            if 2 * _PASS_COST * both[0].work([]) > most_work:
                return None
            passes = [sums.log_gradient({}, 1, indicators) for sums in both]
        except TooLargeError:  # Observed nodes that are left as variables can link too many others.
            return None
        first, second = (
            np.concatenate([logs, *(derivatives[each][each.values == 0, 0] for each in indicators)])
            for logs, derivatives in passes
        )
        with np.errstate(invalid="ignore"):
            return first + self.log_weights[pair[0]] - second - self.log_weights[pair[1]]

    def arithmetic(self, *, blanks: bool, whole_utility: bool = False) -> Arithmetic:
        return Arithmetic(self._joint.circuit(self.observed, blanks=blanks))

    # For reading: the polynomial.

    def polynomial(self, prefer: int, over: int) -> Polynomial:
        """Section 5.1: expand each log CPT in K(v, Y), take the difference between two options, and add them up."""
        differences = decision_function(self._k_expansions, self.target, prefer, over)
        return simplified(differences, self.state_names)

    @cached_property
    def _k_expansions(self) -> list[LogTable]:
        """Equation 4 for each factor of equation 5 that holds the target, once the hidden nodes are summed out."""
        self.check_size(self.largest_table)
        weights = [k_expansion(Factor((self.target,), self.log_weights))] if self.log_weights.any() else []
        return [*(k_expansion(log_cpt, sources) for log_cpt, sources in self._log_cpts()), *weights]

    @cached_property
    def score_polynomial(self) -> Polynomial:
        return from_tables(self._k_expansions, self.state_names)

    @cached_property
    def degree(self) -> int:
        """The terms of all the pairs' polynomials are those of the scores that hold the target, without it."""
        terms = expansion_of(self.score_polynomial).holding(self.target)
        return max((int(block.degrees.max(initial=1, where=is_live)) - 1 for block, is_live in terms), default=0)

    def _formula_variables(self) -> set[Hashable]:
        return used_variables(self.score_polynomial, self.target)

    @cached_property
    def candidates(self) -> tuple[Hashable, ...]:
        linked = {variable for group in self._target_groups for variable in group.visible}
        return tuple(v for v in self.state_names if v in linked and v != self.target)

    @property
    def families(self) -> list[tuple[Hashable, ...]]:
        selector, seen = self._distribution.selector, {self.target, *self.observed, *self._distribution.known}
        if selector is not None and selector.name not in seen:
            return [(selector.name, *self.candidates)]
        return [factor.variables for group in self._target_groups for factor in group.factors]

    @property
    def _is_mixture(self) -> bool:
        """Whether the choice of tree is summed out. It is then a hidden parent of all the variables, and links them."""
        return self._distribution.selector is not None and self._distribution.selector.name != self.target

    @cached_property
    def _groups(self) -> list[HiddenGroup]:
        """The groups of CPTs. Those of a network that lack the target cancel from its polynomials."""
        visible = {self.target, *self.observed}
        if self._is_mixture:
            sizes = {v: len(states) for v, states in self.state_names.items() if v in visible}
            axes = {v: size for v, size in sizes.items() if size > 1 or v == self.target}
            return [HiddenGroup(list(cpts.values()), tuple(map(own_name, cpts)), axes) for cpts in self._products]
        place = {name: position for position, name in enumerate(self.state_names)}
        sources = [{cpt: (own_name(v),) for v, cpt in cpts.items()} for cpts in self._products]
        if self._distribution.selector is None:
            return hidden_groups(sources[0], visible)
        prior = HiddenGroup([self._distribution.selector.factor()], (self.target,), {self.target: len(self.options)})
        groups = [
            replace(group, option=option)
            for option, tree in enumerate(sources)
            for group in hidden_groups(tree, visible)
            if self.target not in group.visible
        ]
        return [prior, *sorted(groups, key=lambda group: place[group.sources[0]])]

    @cached_property
    def _target_groups(self) -> list[HiddenGroup]:
        return [group for group in self._groups if self.target in group.visible or group.option is not None]

    @cached_property
    def _groups_with_zeros(self) -> list[HiddenGroup]:
        """The groups that cancel, but can still make a case impossible."""
        others = [group for group in self._groups if self.target not in group.visible and group.option is None]
        return [group for group in others if group.has_zeros]

    @property
    def degree_bound(self) -> int:
        """Section 5.1's bound, extended to hidden nodes: the most observed variables in a table with the target."""
        return max(len(group.visible.keys() - {self.target}) for group in self._target_groups)

    @cached_property
    def largest_table(self) -> TableSize:
        def size(group: HiddenGroup) -> TableSize:
            cells, variables = group.size
            return (
                group.size if group.option is None else TableSize(len(self.options) * cells, (self.target, *variables))
            )

        return largest(map(size, self._target_groups))

    def _log_cpts(self) -> Iterator[tuple[Factor, tuple[Hashable, ...]]]:
        """Tables over the target and the observed variables that add up to log P(ω, o), each with its nodes."""
        groups = self._target_groups
        if self._is_mixture:
            axes, sources = tuple(groups[0].visible), dict.fromkeys(name for each in groups for name in each.sources)
            yield Factor(axes, reduce(np.logaddexp, (each.logs().along(axes) for each in groups))), tuple(sources)
            return
        # In a multinet, classes that give a feature the same parent share a table, which is 0 for the other classes.
        shared: dict[tuple, np.ndarray] = {}
        for group in groups:
            logs = group.logs()
            if group.option is None:
                yield logs, group.sources
            else:
                by_class = np.zeros((len(self.options), *logs.values.shape))
                shared.setdefault((logs.variables, group.sources), by_class)[group.option] = logs.values
        for (variables, nodes), by_class in shared.items():
            yield Factor((self.target, *variables), by_class), nodes

    @cached_property
    def contradictions(self) -> list[Factor]:
        return self.contradictions_in(lambda group: True)

    def contradictions_in(self, is_wanted: Callable[[HiddenGroup], bool]) -> list[Factor]:
        """The `contradictions` of some of the groups that do not hold the target."""
        groups = [group for group in self._groups_with_zeros if is_wanted(group)]
        self.check_size(largest(group.size for group in groups))
        return [support for group in groups if (support := group.logs().support()).values.any()]

    @property
    def search_variables(self) -> tuple[Hashable, ...]:
        near_zeros = {variable for group in self._groups_with_zeros for variable in group.visible}
        relevant = near_zeros.union(self.candidates)
        return tuple(variable for variable in self.observed if variable in relevant)
