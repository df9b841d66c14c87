"""A surface or a polynomial as one SQL query."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from pgm_geometry import limits
from pgm_geometry.errors import ModelError, quoted
from pgm_geometry.export.forms import Circuits, Reading, checked_export, circuits_of, polynomial_matchers, separated
from pgm_geometry.export.sql_circuit import LOG_ZERO, CircuitWriter, Lookups, total
from pgm_geometry.export.sql_dialect import Dialect, find_dialect
from pgm_geometry.export.sql_query import Term, Value, formula, whole_query
from pgm_geometry.inference.circuit import Circuit
from pgm_geometry.inference.factor import Factor, add_alike
from pgm_geometry.inference.roundoff import round_off
from pgm_geometry.labels.columns import BLANK
from pgm_geometry.polynomial.polynomial import Polynomial, tables_of
from pgm_geometry.surface.decision_surface import DecisionSurface
from pgm_geometry.surface.rule import Arithmetic, Rule
from pgm_geometry.surface.soft_evidence import virtual_children


def to_sql(
    surface: DecisionSurface | Polynomial,
    table: str | Sequence[str],
    *,
    dialect: str = "sqlite",
    blanks: bool = True,
    unknown: str | None = None,
    probabilities: bool = False,
    prefix: str = "",
) -> str:
    """A query that gives a table's columns, a score for each option, and the ``decision`` that `predict` makes.

    Cells are read as `predict` reads them, by the model's notes. The decision is NULL where a row is impossible, or
    where `predict` would refuse a cell that is needed. An option that is ruled out has a NULL score. Options come out
    as booleans, integers or floats if all are, and otherwise as text. This needs the ``export`` extra.

    A row that contradicts the surface's ``evidence`` is impossible. In the four tested dialects the table need not have
    a column for such a variable. In the others it must, though the column may be all NULL.

    Parameters
    ----------
    surface : DecisionSurface, fitted classifier or Polynomial
        A polynomial gives just one new column, ``score``, and only for complete rows.
    table : str or tuple of str
        The table or view, with a column for each variable that matters. A schema may come first, as in
        ``"clinic.patients"`` or ``("my clinic", "patients")``.
    dialect : str
        "sqlite", "duckdb", "postgres" and "mysql" are tested, the last on MariaDB. "bigquery", "databricks", "oracle",
        "redshift", "snowflake", "spark", "trino" and "tsql" follow their engines' manuals.
    blanks : bool
        Whether a NULL, a NaN, empty text or a marker for a blank is summed out. If not, its row gets no decision, and
        the query is smaller and may need fewer columns.
    unknown : {"raise", "missing"}, optional
        Whether a label that the model lacks gives no decision, or is a blank. By default the model's notes say.
    probabilities : bool
        Whether to add a column ``probability_<option>`` for each option of a network.
    prefix : str
        Starts the name of each new column. The query fails if the table already has a column with such a name. A name
        is shortened to fit the engine, has ``_`` for a character that it forbids, and is numbered if another result has
        it: ``score_X 2``.

    Raises
    ------
    TooLargeError
        If the query would pass one of the engine's limits, which the message names.
    ModelError
        If the engine would take two variables for one column.

    Examples
    --------
    >>> import sqlite3, pandas as pd, pgm_geometry as pg
    >>> database = sqlite3.connect(":memory:")
    >>> _ = pd.DataFrame({"lung": ["yes", "no", None]}).to_sql("patients", database, index=False)
    >>> surface = pg.decision_surface(pg.example("asia"), "smoke", observed=["lung"])
    >>> rows = database.execute(pg.export.to_sql(surface, "patients")).fetchall()
    >>> [(lung, decision) for lung, score_yes, score_no, decision in rows]
    [('yes', 'yes'), ('no', 'no'), (None, 'yes')]
    >>> query = pg.export.to_sql(surface, "patients", probabilities=True, prefix="smoke_")
    >>> pd.read_sql(query, database)["smoke_probability_yes"].round(3).tolist()
    [0.909, 0.476, 0.5]
    >>> database.close()
    """
    engine, parts = find_dialect(dialect), _table_parts(table)
    if not isinstance(prefix, str):
        raise ValueError(f"prefix must be text, not {quoted(prefix)}.")
    rule = checked_export(surface, limits.SQL_NUMBERS, "SQL")
    reading = Reading.checked(rule, blanks, unknown)
    if isinstance(rule, Polynomial):
        if probabilities:
            raise ValueError("A polynomial is only a score, so probabilities does not apply. Use a surface.")
        matchers, evidence = polynomial_matchers(rule), {}
        codes = {variable: Value() for variable in matchers}
        names, results = engine.new_columns([f"{prefix}score"], rule.variables), [_score(rule, codes, engine)]
    else:
        if probabilities and rule.has_utilities:
            raise ModelError(f"{quoted(rule.target)} is a decision, so it has no probabilities. Compare its scores.")
        kinds = ["score", "probability"] if probabilities else ["score"]
        wanted = [*(f"{kind}_{option}" for kind in kinds for option in rule.options), "decision"]
        names = engine.new_columns([prefix + name for name in wanted], rule.observed)
        exported = circuits_of(rule, limits.SQL_NUMBERS, "SQL", blanks)
        soft = virtual_children(rule.evidence, rule.state_names)
        evidence = {variable: rule.encoder.matchers[variable] for variable in rule.evidence if variable not in soft}
        matchers = exported.matchers | evidence
        codes = {variable: Value() for variable in matchers}
        results = _result_columns(exported, rule, codes, engine, probabilities)
    return whole_query(parts, matchers, evidence, reading, codes, dict(zip(names, results, strict=True)), engine)


def _table_parts(table: object) -> Sequence[str]:
    """A table's name in one to three parts: catalog, schema and table. Only plain words are split at dots."""
    if isinstance(table, str):
        table = table.split(".") if re.fullmatch(r"\w+(\.\w+){1,2}", table) else [table]
    if isinstance(table, list | tuple) and 1 <= len(table) <= 3 and all(isinstance(p, str) and p for p in table):
        return table
    raise ValueError("table must be the name of a table in the database, or a tuple such as (schema, name).")


class _Results(NamedTuple):
    """What a row gives. Each term means nothing unless its labels are known and the row is possible.

    Attributes
    ----------
    possible
        The parts of the condition that the row is possible.
    wins
        For each option, the parts of the condition that it is tied with the best.
    """

    possible: list[Term]
    scores: list[Term]
    probabilities: list[Term]
    wins: list[list[Term]]


def _result_columns(
    exported: Circuits, rule: Rule, codes: Mapping[Hashable, Value], dialect: Dialect, probabilities: bool
) -> list[Value]:
    """The scores, the probabilities if they are wanted, and the decision. All are NULL in a row without a decision."""
    arithmetic, options = exported.arithmetic, dialect.options(rule.options)
    fixed: dict[Hashable, Term] = {variable: "0" for circuit in arithmetic.circuits for variable in circuit.variables}
    writer = CircuitWriter({**fixed, **codes}, dialect)
    joint = arithmetic.joint
    results = _most_probable(joint, rule, writer, dialect) if joint else _most_useful(arithmetic, writer, dialect)
    meets: list[list[Term]] = [
        [" AND ", codes[v], f" IN ({BLANK}, {code})"] for v, code in rule.evidence.items() if v in codes
    ]
    is_decided = Value(["CASE WHEN ", *results.possible, *chain(*meets), " THEN ", _are_known(codes), " END"])

    choice: list[Term] = ["CASE WHEN ", is_decided, " IS NULL THEN NULL"]
    for wins, option in zip(results.wins[:-1], options, strict=False):
        choice += [" WHEN ", *wins, f" THEN {option}"]
    numbers = [*results.scores, *(results.probabilities if probabilities else ())]
    shown = [formula("CASE WHEN {0} = 1 THEN {1} END", is_decided, number) for number in numbers]
    return [*shown, Value([*choice, f" ELSE {options[-1]} END"])]


def _are_known(codes: Mapping[Hashable, Value]) -> Value:
    """1 if every cell has a code, and otherwise NULL."""
    return formula("CASE WHEN {0} IS NOT NULL THEN 1 END", total(["0", *codes.values()]))


def _score(polynomial: Polynomial, codes: Mapping[Hashable, Value], dialect: Dialect) -> Value:
    """A polynomial's value. It is NULL where that is NaN."""
    lookups, tables = Lookups(codes, dialect), tables_of(polynomial)

    def added(factors: Sequence[Factor]) -> Term:
        placed = (lookups.placed([(v, 0) for v in each.variables], each.values[None].astype(float)) for each in factors)
        return total([lookups.entry(position, first, own) for position, first, (own,) in placed] or [dialect.double(0)])

    parts = [separated(Factor(t.variables, t.finite), round_off(float(t.scale.max()), len(tables))) for t in tables]
    score = added(add_alike(part for own in parts for part in own))
    if any(each.has_zeros for each in tables):
        above = added([Factor(each.variables, each.numerator_zeros) for each in tables if each.numerator_zeros.any()])
        below = added([Factor(t.variables, t.denominator_zeros) for t in tables if t.denominator_zeros.any()])
        high, low = dialect.double(math.inf), dialect.double(-math.inf)
        forced = (
            f"CASE WHEN {{1}} = 0 AND {{2}} = 0 THEN {{0}} WHEN {{1}} = 0 THEN {high} WHEN {{2}} = 0 THEN {low} END"
        )
        score = formula(forced, score, above, below)
    return formula("CASE WHEN {0} = 1 THEN {1} END", _are_known(codes), score)


def _most_probable(joint: Circuit, rule: Rule, writer: CircuitWriter, dialect: Dialect) -> _Results:
    """The results of a rule with probabilities. The score of an option that is ruled out is NULL."""
    double = dialect.double
    logs = [writer.log(node) for node in writer.outputs(joint)]
    weights = rule.log_weights.tolist()
    scores = [total([log, double(weight)]) if weight else log for log, weight in zip(logs, weights, strict=True)]
    best = writer.greatest(scores)
    peak = writer.greatest(logs) if any(weights) else best
    odds = [writer.exp(formula("{0} - {1}", log, peak)) for log in logs]
    all_odds = total(odds)
    return _Results(
        [best, f" > {double(LOG_ZERO / 2)}"],
        [formula(f"CASE WHEN {{0}} > {double(LOG_ZERO / 2)} THEN {{0}} END", score) for score in scores],
        [formula("{0} / {1}", own, all_odds) for own in odds],
        [[score, " >= ", best, f" - {double(rule.tie)}"] for score in scores],
    )


def _most_useful(arithmetic: Arithmetic, writer: CircuitWriter, dialect: Dialect) -> _Results:
    """The results of a rule with utilities, as `Expectation` describes them."""
    possible: list[Term] = []
    gains, errors = [], []
    for circuit, base in arithmetic.affected:
        attempts = writer.outputs(circuit)
        possible += [" AND ", *writer.is_positive(attempts[-1, 0, 0])]
        own = [_expectation(outputs, base, writer, dialect) for outputs in attempts.transpose(2, 0, 1)]
        is_first = writer.is_positive(attempts[0, 0, 0])
        gains.append([_first_attempt(is_first, values) for values, _ in own])
        errors.append([_first_attempt(is_first, margins) for _, margins in own])
    margins = [total(terms) for terms in zip(*errors, strict=True)]
    scores: list[Term] = [
        formula(f"CASE WHEN ABS({{0}}) > {{1}} THEN {{0}} ELSE {dialect.double(0)} END", total(terms), margin)
        for terms, margin in zip(zip(*gains, strict=True), margins, strict=True)
    ]
    best = writer.greatest(scores)
    floor: list[Term] = [best, " - CASE ", best]
    for score, margin in zip(scores, margins, strict=True):
        floor += [" WHEN ", score, " THEN ", margin]
    threshold = Value([*floor, " END"])
    wins = [[score, " + ", margin, " >= ", threshold] for score, margin in zip(scores, margins, strict=True)]
    return _Results(possible[1:], scores, [], wins)


def _expectation(
    outputs: np.ndarray, base: float, writer: CircuitWriter, dialect: Dialect
) -> tuple[list[Term], list[Term]]:
    """One option's expectation in each attempt, and its margin in each."""
    values: list[Term] = []
    margins = []
    for weight, *parts in outputs:
        excess, shortfall, error = (writer.ratio(part, weight) for part in parts)
        values.append(formula(f"({dialect.double(base)} + {{0}} - {{1}})", excess, shortfall))
        margins.append(error)
    return values, margins


def _first_attempt(is_first: list[Term], terms: list[Term]) -> Term:
    return Value(["CASE WHEN ", *is_first, " THEN ", terms[0], " ELSE ", terms[1], " END"]) if terms[1:] else terms[0]
