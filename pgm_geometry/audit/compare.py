"""Whose decision changes between two surfaces."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgm_geometry import limits
from pgm_geometry.display import Part, Result, basis, percentage
from pgm_geometry.errors import ModelError, TooLargeError, listing, quoted
from pgm_geometry.inference.rows import distinct_rows, take_rows
from pgm_geometry.labels.columns import factorize
from pgm_geometry.labels.frames import as_frame
from pgm_geometry.labels.matching import Matcher, label_index, match_columns, unused_names
from pgm_geometry.surface.cases import Cases, data_cases, listing_work, model_cases, row_work
from pgm_geometry.surface.decision_surface import DecisionSurface, rule_of
from pgm_geometry.surface.rule import Rule

_EXAMPLES = 10


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """The result of `compare`.

    Attributes
    ----------
    disagreement
        The probability that the two surfaces decide differently.
    error
        Its standard error, or 0 if it is exact.
    confusion
        Joint probabilities, with the old decisions down and the new ones across. If the new model rules out some of
        the old one's cases, they count as different, and have a last column named None.
    examples
        Up to ten cases on which the two differ, likeliest first: a column for each variable, and then ``old``, ``new``
        and the case's ``probability``. If there are many variables, those that neither decision depends on may be left
        out. From a sample, they are the likeliest that were drawn. From data, they are the commonest rows, under the
        label of the first of each, and ``probability`` is their share of the rows.
    rows
        The number of rows of data that were compared, or 0 if the cases were the old model's own.
    """

    _public_name = "audit.Comparison"

    disagreement: float
    error: float
    confusion: pd.DataFrame
    examples: pd.DataFrame
    rows: int = 0

    def _parts(self) -> list[Part]:
        if self.examples.empty:
            return [headline(self)]
        title = "The commonest rows that differ:" if self.rows else "The likeliest cases that differ:"
        shares = f"Shares of all {'rows' if self.rows else 'cases'}:"
        return [f"{headline(self)} {shares}", self.confusion, title, self.examples]


def headline(result: Comparison) -> str:
    """The sentence that says how often the two decide differently, and in which cases."""
    if not result.examples.empty:
        cases = f"{result.rows:,} rows" if result.rows else f"the old model's complete cases ({basis(result.error)})"
        return f"The two decide differently in {percentage(result.disagreement)} of {cases}."
    if result.rows:
        return f"The two decide alike in all {result.rows:,} rows."
    if result.error:
        return "The two decide alike in all the sampled cases, but may differ in rare ones."
    return "The two decide alike in every complete case that can arise under the old model."


class _Source(NamedTuple):
    """The old model's variable for one that the new surface observes, and the new code of each of its states."""

    variable: Hashable
    codes: np.ndarray


def compare(
    old: DecisionSurface, new: DecisionSurface, *, data: Any = None, n_samples: int | None = None, random_state: Any = 0
) -> Comparison:
    """How often two surfaces decide differently, on some rows or else on complete cases from the first one's model.

    The two may differ in structure, numbers, weights and what they observe. Variables and states are matched by name.

    Parameters
    ----------
    old, new : DecisionSurface
        They have the same options. To see what a finding that only one model has changes, give that model first.
    data : DataFrame, optional
        Rows, which may have blanks. Each surface reads them in its own way, so their bins and findings may differ.
    n_samples : int, optional
        Without data, the size of the sample, if there are too many cases to list. The default is up to 100,000.
    random_state : int or numpy.random.Generator

    Returns
    -------
    Comparison
        ``disagreement``, its ``error``, ``confusion`` and ``examples``.

    Raises
    ------
    ModelError
        If the options differ. Without data, also if ``new`` decides by a variable that the model of ``old`` lacks, or
        lacks a state that one of its observed variables has in ``old``.

    Examples
    --------
    >>> import pgm_geometry as pg
    >>> old = pg.decision_surface(pg.example("asia"), "lung", observed=["smoke", "xray"])
    >>> new = pg.decision_surface(pg.example("asia"), "lung", observed=["smoke", "xray"], weights={"yes": 8})
    >>> change = pg.audit.compare(old, new)
    >>> round(change.disagreement, 4), change.error
    (0.0344, 0.0)
    >>> change.examples.round(4)
      smoke xray old  new  probability
    0    no  yes  no  yes       0.0344
    """
    first, second = rule_of(old), rule_of(new)
    as_old_option = _matched_options(first, second)
    if data is not None:
        return _comparison_on_rows(as_frame(data), first, second, as_old_option)
    sources = _sources(first, second)
    second = second.observing(list(sources))
    cases = _cases(first, second, sources, n_samples, np.random.default_rng(random_state))
    columns = {}
    for variable, source in sources.items():
        if source.variable in first.evidence:
            columns[variable] = np.full(cases.rows, source.codes[first.evidence[source.variable]])
        elif source.variable in cases.columns:
            columns[variable] = source.codes[cases.columns[source.variable]]
    decisions = as_old_option[second.decide(columns, cases.rows)]
    return _comparison(cases, decisions, _examples(cases, decisions))


def _comparison_on_rows(frame: pd.DataFrame, first: Rule, second: Rule, as_old_option: np.ndarray) -> Comparison:
    names = frame.columns.tolist()
    places = [match_columns(names, rule.state_names) for rule in (first, second)]

    def without_others(own: int) -> pd.DataFrame:  # A column that only the other model has is no mistyped name.
        others = set(places[1 - own].values()) - set(places[own].values())
        return frame.iloc[:, [position for position in range(len(names)) if position not in others]]

    cases, columns = data_cases(first, without_others(0)), second.encoder.frame(without_others(1)).columns
    contradicts = second.contradicts_evidence(columns)
    decisions = as_old_option[np.where(contradicts, -1, second.decide(columns, len(frame)))[cases.kept]]

    read = {own[v] for own, rule in zip(places, (first, second), strict=True) for v in rule.observed if v in own}
    rows = np.flatnonzero(decisions != cases.decisions)
    differing = frame.iloc[cases.kept[rows], sorted(read)]
    firsts, copies = distinct_rows(dict(enumerate(factorize(own)[0] for _, own in differing.items())), len(rows))
    counts = np.bincount(copies)
    commonest = np.lexsort([firsts, -counts])[:_EXAMPLES]
    shown, shares = firsts[commonest], counts[commonest] / cases.rows
    examples = _with_decisions(differing.iloc[shown], cases, decisions, rows[shown], shares)
    return replace(_comparison(cases, decisions, examples), rows=cases.rows)


def _comparison(cases: Cases, decisions: np.ndarray, examples: pd.DataFrame) -> Comparison:
    first, count = cases.rule, len(cases.rule.options)
    cells = np.bincount(cases.decisions * (count + 1) + decisions, cases.weights, count * (count + 1))
    joint = cells.reshape(count, count + 1)
    labels = [*first.options, None] if joint[:, -1].any() else list(first.options)
    confusion = pd.DataFrame(joint[:, : len(labels)], label_index(first.options, "old"), label_index(labels, "new"))
    disagreement = cases.mean(decisions != cases.decisions)
    return Comparison(disagreement.value, disagreement.error, confusion, examples)


def _matched_options(old: Rule, new: Rule) -> np.ndarray:
    """The position among the old options of each new one, and last a position past them for an impossible case."""
    positions = list(map(Matcher(old.options).find, new.options))
    if len(positions) != len(old.options) or set(positions) != set(range(len(positions))):
        raise ModelError(
            f"The two surfaces have different options: {listing(old.options)} in the old, and {listing(new.options)} "
            "in the new. Give them the same ones, with groups if need be."
        )
    return np.array([*positions, len(positions)])


def _sources(old: Rule, new: Rule) -> dict[Hashable, _Source]:
    """Where each variable that the new rule observes is drawn from. One that the old model lacks is left out."""
    matcher, sources = Matcher(old.state_names), {}
    for variable in new.observed:
        position = matcher.find(variable)
        if position is not None:
            states = old.state_names[matcher.names[position]]
            codes = list(map(Matcher(new.state_names[variable]).find, states))
            if None in codes:
                raise ModelError(
                    f"The old model's state {quoted(states[codes.index(None)])} of {quoted(variable)} is not among the "
                    f"new one's: {listing(new.state_names[variable])}. Name the states alike, or give data."
                )
            sources[variable] = _Source(matcher.names[position], np.array(codes, dtype=np.int32))
    missing = [variable for variable in new.candidates if variable not in sources]
    if missing:
        raise ModelError(
            f"The new surface decides by {listing(missing)}, which the old model lacks and so cannot give cases of. "
            "Swap the two, to draw the cases from the new model, or give data."
        )
    return sources


def _cases(
    old: Rule, new: Rule, sources: Mapping[Hashable, _Source], n_samples: int | None, generator: np.random.Generator
) -> Cases:
    """Cases of the old model that give what either rule observes or, to be few enough to list, just what they need."""

    def with_sources(own: tuple[Hashable, ...], others: tuple[Hashable, ...]) -> list[Hashable]:
        wanted = {*own, *(sources[variable].variable for variable in others)} - old.evidence.keys()
        return [variable for variable in old.state_names if variable in wanted]

    variables = with_sources(old.observed, new.observed)
    passes = 1 + row_work(new, new.observed) / row_work(old, variables)
    requisite = variables
    is_too_many = listing_work(old, variables, old.distribution({}), passes=passes) > limits.LISTING_WORK
    if is_too_many and listing_work(new, new.search_variables) <= limits.LISTING_WORK:
        requisite = with_sources(old.candidates, new.search_variables)
    return model_cases(old, n_samples, generator, variables=variables, requisite=requisite, passes=passes)


def _examples(cases: Cases, decisions: np.ndarray) -> pd.DataFrame:
    """The likeliest different cases in which the new decisions are not the old ones."""
    rule = cases.rule
    rows = np.flatnonzero((decisions != cases.decisions) & (cases.weights > 0))
    if cases.exact:
        logs = np.log(cases.weights[rows])
    else:
        rows, distribution = rows[distinct_rows(take_rows(cases.columns, rows), len(rows))[0]], rule.distribution({})
        try:
            logs = distribution.log_joint(take_rows(cases.columns, rows), len(rows)) - distribution.log_joint({}, 1)
        except TooLargeError:
            logs = np.full(len(rows), np.nan)
    likeliest = np.argsort(-logs, kind="stable")[:_EXAMPLES]
    rows = rows[likeliest]
    table = [label_index(rule.state_names[variable]).take(codes[rows]) for variable, codes in cases.columns.items()]
    findings = pd.DataFrame(dict(enumerate(table)), pd.RangeIndex(len(rows)))
    findings.columns = label_index(cases.columns)
    return _with_decisions(findings, cases, decisions, rows, np.exp(logs[likeliest]))


def _with_decisions(
    findings: pd.DataFrame, cases: Cases, decisions: np.ndarray, rows: np.ndarray, probabilities: np.ndarray
) -> pd.DataFrame:
    """The findings of some of the cases, with columns for the two decisions and the probability."""
    options = np.fromiter([*cases.rule.options, None], dtype=object)
    old, new, probability = unused_names(["old", "new", "probability"], map(str, findings.columns))
    added = pd.DataFrame(
        {old: options[cases.decisions[rows]], new: options[decisions[rows]]}, findings.index, dtype=object
    )
    return pd.concat([findings, added.assign(**{probability: probabilities})], axis=1)
