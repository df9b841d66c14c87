"""`Rule`: all that the rest of the package needs to know of how a model decides."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from pgm_geometry import limits
from pgm_geometry.caching import cached_property
from pgm_geometry.errors import ModelError, listing, quoted
from pgm_geometry.inference.circuit import Circuit
from pgm_geometry.inference.factor import Factor, TableSize
from pgm_geometry.inference.roundoff import first_best
from pgm_geometry.influence.payoffs import Expectation
from pgm_geometry.labels.encoder import Columns, Encoder
from pgm_geometry.labels.matching import find_name, label_index
from pgm_geometry.labels.notes import Notes
from pgm_geometry.polynomial.polynomial import Polynomial
from pgm_geometry.surface.distribution import Distribution


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """A rule as circuits over the observed variables, and how to read a decision from their outputs.

    A rule with probabilities has ``joint``. An option's score is the log of its output plus its log weight, and its
    probability is its share of the outputs' sum. The decision is the first option whose score is within the rule's
    ``tie`` of the best. The case is impossible if every output is 0.

    A rule with utilities has ``affected``. An option's score and its margin are the sums of those that each
    `Expectation` gives. The decision is the first option whose score is short of the best by no more than their two
    margins together. The case is impossible if any `Expectation` finds it so.

    An output can leave the range of floats, so an evaluator must watch `Circuit.guarded` and overflow, and then run
    the same operations on logs. No constant has underflowed, so an output is then −∞ only where it is exactly 0.

    Attributes
    ----------
    joint
        The circuit whose outputs are P(option, case) for each option, times a positive number.
    affected
        The parts of the expected utility that the decision affects.
    unaffected
        The other parts, if they were asked for. Added to a score, they give the option's expected utility.
    """

    joint: Circuit | None = None
    affected: tuple[Expectation, ...] = ()
    unaffected: tuple[Expectation, ...] = ()

    @property
    def circuits(self) -> list[Circuit]:
        """All the circuits."""
        return [self.joint] if self.joint else [each.circuit for each in (*self.affected, *self.unaffected)]


class Rule(ABC):
    """A score for each option in each case. The decision is the first option within `tie` of the best.

    A `ProbabilityRule` serves networks, multinets and mixtures, and a `UtilityRule` serves influence diagrams.
    Options and states go by position throughout.

    Attributes
    ----------
    scale
        What a decision polynomial measures: log odds, a difference of expected utility, or the log of expected
        gain over expected loss.
    state_names
        The states of every variable of the model, the target's being the options.
    notes
        The model's notes.
    observed
        The variables that a row of data may give.
    evidence
        The state of each variable that is fixed.
    log_weights
        The log of each option's weight. All are 0 unless the user gave weights.
    measure
        What `measures` and `assess` give for each option, in words.
    unit
        What a difference of two scores is, in words.
    """

    scale: Literal["odds", "utility", "gain"] = "odds"
    measure: Literal["probability", "expected utility"]
    unit: str
    _ways_out: str  # What to do about a formula that is too large.

    def __init__(
        self,
        state_names: Mapping[Hashable, tuple[Hashable, ...]],
        target: Hashable,
        observed: Sequence[Hashable],
        evidence: Mapping[Hashable, int],
        max_cells: int,
        notes: Notes,
    ) -> None:
        self.state_names, self.notes = state_names, notes
        self.target = target
        self.options = state_names[target]
        self.observed = tuple(observed)
        self.evidence = dict(evidence)
        self.max_cells = max_cells
        self.log_weights = np.zeros(len(self.options))

    # What each kind of model supplies.

    @property
    @abstractmethod
    def candidates(self) -> tuple[Hashable, ...]:
        """The observed variables that are requisite for the decision by the graph alone."""

    @property
    @abstractmethod
    def tie(self) -> float:
        """The largest difference of two scores that is only round-off."""

    @abstractmethod
    def polynomial(self, prefer: int, over: int) -> Polynomial:
        """The decision polynomial between two options: Peot's r_ab."""

    @abstractmethod
    def _formula_variables(self) -> set[Hashable]:
        """The variables that are in some pair's polynomial."""

    @property
    @abstractmethod
    def families(self) -> list[tuple[Hashable, ...]]:
        """The variables of each table that the polynomials are made from, before the hidden nodes are summed out."""

    @property
    @abstractmethod
    def degree(self) -> int:
        """The largest degree of a decision polynomial."""

    @property
    @abstractmethod
    def degree_bound(self) -> int:
        """The highest degree that the graph allows."""

    @property
    @abstractmethod
    def largest_table(self) -> TableSize:
        """The size of the largest table that writing out a polynomial needs."""

    @property
    @abstractmethod
    def score_polynomial(self) -> Polynomial:
        """The scores as a polynomial in the target and the candidates, up to a term without the target."""

    @property
    @abstractmethod
    def contradictions(self) -> list[Factor]:
        """Tables over the observed variables: −∞ at each contradiction that the formula does not show, else 0."""

    @abstractmethod
    def scores(self, columns: Columns, rows: int) -> np.ndarray:
        """An array of shape (options, rows), with blanks and absent columns summed out. An impossible row is −∞."""

    @abstractmethod
    def assess(self, case: Mapping[Hashable, int]) -> tuple[int, np.ndarray]:
        """One case's decision, or −1 if it is impossible, and its options' probabilities or expected utilities.

        It is meant for cases that come one by one, so its first call may do work that makes later ones fast.
        """

    @abstractmethod
    def work(self, variables: Sequence[Hashable], *, blanks: bool = False) -> int:
        """The operations that `scores` takes for one row that gives these variables or, with ``blanks``, any of them.

        It is counted from the plan, so budgets do not depend on the machine. A complete row that cannot be scored at
        all is a `TooLargeError`.
        """

    @abstractmethod
    def worths(self, scores: np.ndarray) -> np.ndarray:
        """From `scores`, what choosing each option is worth: the chance of being right, or the expected utility."""

    @abstractmethod
    def arithmetic(self, *, blanks: bool, whole_utility: bool = False) -> Arithmetic:
        """The rule as circuits that read the observed variables, or a `TooLargeError`.

        With ``blanks`` any variable may have the code −1, and is then summed out. ``whole_utility`` asks a rule with
        utilities for those that the decision cannot affect too.
        """

    @abstractmethod
    def distribution(self, case: Mapping[Hashable, int]) -> Distribution:
        """The model's own distribution of all its variables, given the evidence and a possible case."""

    @abstractmethod
    def _observing(self, variables: Sequence[Hashable]) -> "Rule":
        """A new rule that differs from this one only in what it observes."""

    def log_probabilities(self, columns: Columns, rows: int) -> np.ndarray:
        """log P(option | row) plus a constant for each row, in the shape of `scores`."""
        raise TypeError(f"{quoted(self.target)} is a decision, so it has no probabilities. Use expected_utility.")

    def utilities(self, columns: Columns, rows: int) -> np.ndarray:
        """The expected utility of each option, in the shape of `scores`."""
        raise TypeError(f"{quoted(self.target)} is a chance node, so it has no utilities. Use predict_proba.")

    # Deciding.

    @property
    def has_utilities(self) -> bool:
        """Whether the options have `utilities`. If not, they have `log_probabilities`."""
        return self.scale != "odds"

    @cached_property
    def encoder(self) -> Encoder:
        """The encoder for cases and frames. It reads the evidence's variables too, for `contradicts_evidence`."""
        read = {variable: self.state_names[variable] for variable in (*self.observed, *self.evidence)}
        hidden = self.state_names.keys() - read.keys() - {self.target}
        return Encoder(read, self.state_names, notes=self.notes, hidden=hidden, optional=self.evidence)

    def contradicts_evidence(self, codes: dict[Hashable, Any]) -> Any:
        """Take the evidence's variables out of a case or columns of codes, and say where one is at another state."""
        contradicts = False
        for variable in self.evidence.keys() & codes.keys():
            own = codes.pop(variable)
            contradicts |= (own >= 0) & (own != self.evidence[variable])
        return contradicts

    @cached_property
    def option_index(self) -> pd.Index:
        """The options as an index, for the columns of results."""
        return label_index(self.options)

    def choose(self, scores: np.ndarray) -> np.ndarray:
        """Each row's decision from its `scores`, or −1 where the row is impossible."""
        return first_best(scores, self.tie)

    def decide(self, columns: Columns, rows: int) -> np.ndarray:
        """The decision in each row of codes, or −1 where the row is impossible."""
        return self.choose(self.scores(columns, rows))

    def contrasts(self, options: np.ndarray, columns: Columns, rows: int) -> tuple[np.ndarray, float]:
        """In each complete row, r of the option given for it over each option in turn, and a bound on its error."""
        scores = self.scores(columns, rows)
        with np.errstate(invalid="ignore"):
            return scores[options, np.arange(rows)] - scores, self.tie

    def contrasts_near(self, pair: tuple[int, int], case: Mapping[Hashable, int], most_work: int) -> np.ndarray | None:
        """r in a case of the candidates, and then in each of its `departures` of one finding, by differentiation.

        It is None if the rule has no way to find them all in ``most_work`` operations.
        """
        return None

    def measures(self, columns: Columns, rows: int) -> np.ndarray:
        """Each option's probability or its whole expected utility, in the shape of `scores`."""
        return self.worths(self.scores(columns, rows))

    @property
    def search_variables(self) -> tuple[Hashable, ...]:
        """The observed variables that may change the decision, or whether a case is possible."""
        return self.observed

    def observing(self, variables: Sequence[Hashable]) -> "Rule":
        """The rule for rows that give just some of the observed variables, the others being hidden."""
        return self if len(variables) == len(self.observed) else self._observing(variables)

    def also_observing(self, hidden: Sequence[Hashable]) -> "Rule":
        """The rule for rows that may give some hidden variables too."""
        return self._observing([*self.observed, *hidden]) if hidden else self

    def find_option(self, option: Hashable) -> int:
        """The position of the option that a user names."""
        return self.options.index(find_name(option, self.options, "option", f"a state of {quoted(self.target)}"))

    def find_pair(self, prefer: Hashable = None, over: Hashable = None) -> tuple[int, int]:
        """The positions of two different options that a user names. With only two, either or both may be None."""
        options, target = self.options, quoted(self.target)
        if prefer is None and None not in options:
            if len(options) > 2:
                raise ModelError(
                    f"{target} has {len(options)} options. Name two to compare, as prefer and over: "
                    f"{listing(options)}. To a function that lacks those, give surface.polynomial(prefer, over)."
                )
            prefer = options[0 if over is None else self.find_option(over) - 1]
        first = self.find_option(prefer)
        if len(options) == 1:
            raise ModelError(f"{target} has only the state {quoted(options[0])}, so there is nothing to decide.")
        if over is None and len(options) == 2:
            return first, 1 - first
        others = listing(options[:first] + options[first + 1 :])
        if over is None and None not in options:
            raise ModelError(f"{target} has {len(options)} options. Say which to compare with, as over: {others}.")
        second = self.find_option(over)
        if second == first:
            raise ModelError(f"prefer and over are both {quoted(options[first])}. Compare it with another: {others}.")
        return first, second

    # The rule written out.

    @property
    def has_formula(self) -> bool:
        """Whether the polynomials can be written out within ``max_cells``."""
        return self.largest_table.cells <= self.max_cells

    @cached_property
    def variables(self) -> tuple[Hashable, ...]:
        """The variables of the decision polynomials, or the candidates if those cannot be written out."""
        used = self._formula_variables() if self.has_formula else set(self.candidates)
        return tuple(variable for variable in self.candidates if variable in used)

    def check_size(self, size: TableSize) -> None:
        """Refuse to write out a table past ``max_cells``."""
        subject = f"Writing out the polynomial of {quoted(self.target)} needs a table of"
        limits.check_limit(
            size.cells, self.max_cells, subject, "cells", self._ways_out, over=size.variables, limit_name="max_cells"
        )
