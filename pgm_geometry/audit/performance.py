"""How often a rule is right, on a user's rows or if its model is true: confusion, ROC curve and calibration."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pgm_geometry.display import Part, Result, basis, percentage
from pgm_geometry.errors import DataError, ModelError, quoted
from pgm_geometry.labels.columns import BLANK, encode_column, factorize
from pgm_geometry.labels.frames import as_frame
from pgm_geometry.labels.markers import markers_among_text
from pgm_geometry.labels.matching import Matcher, find_name, is_blank, label_index, match_columns
from pgm_geometry.learn.column_rules import commonest_spellings
from pgm_geometry.pickling import Description
from pgm_geometry.surface.cases import Cases, data_cases, model_cases
from pgm_geometry.surface.decision_surface import DecisionSurface, arguments_of, rule_of
from pgm_geometry.surface.posteriors import pair_index

_BANDS = 10
_LEAST_PROBABILITY = np.finfo(float).eps  # scikit-learn's floor, which keeps one row from making the log-loss ∞.


@dataclass(frozen=True, eq=False, repr=False)
class Performance(Result):
    """The result of `performance`.

    Attributes
    ----------
    confusion
        Shares of all cases, with the true states down and the decisions across.
    accuracy
        The share of cases in which the decision is the true state.
    error
        On data, the binomial standard error of ``accuracy``. Otherwise the largest standard error of the numbers above,
        or 0 if they are exact.
    rows
        The number of rows of data that were scored, or 0 if the cases were the model's own.
    groups
        With ``by``, a row for each group and option. Of the group's ``rows``, ``flagged`` is the share that get the
        option. ``sensitivity`` is that share among those in which it is true, and ``false_positive_rate`` among the
        others. Each rate has its standard error beside it, as in ``flagged_error``. Without ``by``, None.
    """

    _public_name = "audit.Performance"
    _private = ("_posteriors", "_weights", "_tie", "_outcomes")

    confusion: pd.DataFrame
    accuracy: float
    error: float
    _posteriors: np.ndarray = field(repr=False)
    _weights: np.ndarray = field(repr=False)
    _tie: float = field(repr=False)
    _outcomes: np.ndarray | None = field(default=None, repr=False)
    rows: int = 0
    groups: pd.DataFrame | None = None

    def _describe(self) -> Description:
        return {"posteriors": self._posteriors, "weights": self._weights, "tie": self._tie, "outcomes": self._outcomes}

    def _restore(self, description: Description) -> None:
        vars(self).update({f"_{name}": value for name, value in description.items()})

    def _parts(self) -> list[Part]:
        parts: list[Part] = [f"{headline(self)} Shares of all {'rows' if self.rows else 'cases'}:", self.confusion]
        if self.groups is not None:
            rates = self.groups[["rows", "flagged", "sensitivity", "false_positive_rate"]]
            parts += ["By group (the attribute groups has the standard errors too):", rates]
        return parts

    @property
    def _truths(self) -> np.ndarray:
        """How far each option is the true state in each case: by the outcome, or else by the model's own posterior."""
        if self._outcomes is None:
            return self._posteriors
        return (np.arange(len(self._posteriors))[:, None] == self._outcomes).astype(float)

    @property
    def log_loss(self) -> float:
        """The mean of −log P(true state | case). As in scikit-learn, a probability counts as at least 2⁻⁵²."""
        losses = -np.log(self._posteriors.clip(min=_LEAST_PROBABILITY))
        return abs(float((self._truths * losses).sum(axis=0) @ self._weights))

    def _position(self, option: Hashable) -> int:
        options = self.confusion.index.tolist()
        return options.index(find_name(option, options, "option", "a state of the target"))

    def calibration(self, option: Hashable) -> pd.DataFrame:
        """How often an option is true, among the rows that give it about the same probability.

        Returns
        -------
        DataFrame
            A row for each tenth of the range of probabilities that has any ``rows``. ``predicted`` is their mean
            probability, ``observed`` the share in which the option is true, and ``error`` that share's standard error.

        Raises
        ------
        ModelError
            If `performance` had no data. On its own cases every model is calibrated.

        Examples
        --------
        >>> import pandas as pd, pgm_geometry as pg
        >>> data = pd.DataFrame({"smoke": ["yes"] * 4, "bronc": ["yes", "yes", "yes", "no"]})
        >>> surface = pg.decision_surface(pg.example("asia"), "bronc", observed=["smoke"])
        >>> pg.audit.performance(surface, data=data).calibration("yes").round(3).to_dict("records")
        [{'predicted': 0.6, 'observed': 0.75, 'error': 0.217, 'rows': 4}]
        """
        position = self._position(option)
        if self._outcomes is None:
            raise ModelError("On its own cases every model is calibrated. Give performance some rows, as data.")
        edges, own = np.linspace(0, 1, _BANDS + 1), self._posteriors[position]
        used, bands, rows = np.unique(edges[1:-1].searchsorted(own), return_inverse=True, return_counts=True)
        observed, errors = binomial(np.bincount(bands, self._outcomes == position), rows)
        table = {"predicted": np.bincount(bands, own) / rows, "observed": observed, "error": errors, "rows": rows}
        return pd.DataFrame(table, pd.IntervalIndex.from_breaks(edges.round(9), name="probability")[used])

    def roc(self, option: Hashable) -> pd.DataFrame:
        """The ROC curve of one option against all the others.

        Returns
        -------
        DataFrame
            The ``sensitivity`` and ``specificity`` of choosing the option whenever its probability is at least
            ``threshold``. There is a row for each probability that it can have, highest first, after one for ∞.
            Probabilities that differ only by round-off share a row, whose threshold is the lowest of them.

        Raises
        ------
        ModelError
            If the option is never true, or always.

        Examples
        --------
        >>> import pgm_geometry as pg
        >>> surface = pg.decision_surface(pg.example("asia"), "lung", observed=["xray"])
        >>> pg.audit.performance(surface).roc("yes").round(3)
           threshold  sensitivity  specificity
        0        inf         0.00         1.00
        1      0.489         0.98         0.94
        2      0.001         1.00         0.00
        """
        position = self._position(option)
        order = np.argsort(-self._posteriors[position], kind="stable")
        own, weighted = self._posteriors[position, order], (self._truths * self._weights)[:, order]
        hits, false_alarms = weighted[position].cumsum(), np.delete(weighted, position, axis=0).sum(axis=0).cumsum()
        if not hits[-1] or not false_alarms[-1]:
            raise ModelError(
                f"The state {quoted(self.confusion.index[position])} is {'always' if hits[-1] else 'never'} true "
                f"{'in the data' if self.rows else 'under the model'}, so it has no ROC curve."
            )
        is_last = np.append(own[1:] < own[:-1] * (1 - self._tie), True)
        return pd.DataFrame(
            {
                "threshold": np.append(np.inf, own[is_last]),
                "sensitivity": np.append(0, hits[is_last] / hits[-1]),
                "specificity": np.append(1, 1 - false_alarms[is_last] / false_alarms[-1]),
            }
        )


def headline(result: Performance) -> str:
    """The sentences that say how often the decision is right, and in which cases."""
    share, commonest = percentage(result.accuracy), result.confusion.sum(axis=1).max()
    if not result.rows:
        return f"If the model is true, the decision is right in {share} of complete cases ({basis(result.error)})."
    return (
        f"The decision is right in {share} of {result.rows:,} rows with a known outcome (standard error "
        f"{100 * result.error:.2g}%), with a log-loss of {result.log_loss:.4g}. Always choosing the commonest outcome "
        f"would be right in {percentage(commonest)}."
    )


def detection_rates(result: Performance) -> dict[Hashable, tuple[float, float]]:
    """The sensitivity and specificity of each option against the others. One that is undefined is NaN."""
    confusion, rates = result.confusion.to_numpy(), {}
    for position, option in enumerate(result.confusion.index.tolist()):
        own, others = confusion[position], np.delete(confusion, position, axis=0).sum(axis=0)
        with np.errstate(invalid="ignore"):
            rates[option] = float(own[position] / own.sum()), float(1 - others[position] / others.sum())
    return rates


def performance(
    surface: DecisionSurface,
    *,
    data: Any = None,
    by: Hashable = None,
    n_samples: int | None = None,
    random_state: Any = 0,
) -> Performance:
    """How well the surface decides: on some rows or, without them, on complete cases from its own model.

    The model's own cases show the best that can be expected, since they take the model to be true.

    Parameters
    ----------
    surface : DecisionSurface
        That of a network.
    data : DataFrame, optional
        A column for the target, and for any of the observed variables. Blank findings are summed out. Rows without an
        outcome are left out, as are impossible ones, with an `ImpossibleEvidenceWarning`.
    by : column, optional
        A column of the data, which need not be a node, whose groups are also scored apart. Its blanks are one group,
        as are labels that differ only in letter case.
    n_samples : int, optional
        Without data, the size of the sample, if there are too many cases to list. The default is up to 100,000.
    random_state : int or numpy.random.Generator

    Returns
    -------
    Performance
        ``confusion``, ``accuracy``, ``error``, ``log_loss`` and ``groups``, and the methods ``roc`` and
        ``calibration``.

    Raises
    ------
    ModelError
        For a diagram's decision, which has no true state. Without data, for a model whose notes say that it was learnt:
        it takes the noise that it has fitted to be real, and would score well even on coin tosses.

    Examples
    --------
    >>> import pgm_geometry as pg
    >>> result = pg.audit.performance(pg.decision_surface(pg.example("asia"), "lung", observed=["smoke", "xray"]))
    >>> result.confusion.round(4)
    decision     yes      no
    true
    yes       0.0490  0.0060
    no        0.0269  0.9181
    >>> round(result.accuracy, 4), result.error
    (0.9671, 0.0)
    """
    rule = rule_of(surface)
    if rule.has_utilities:
        raise ModelError(
            f"{quoted(rule.target)} is a decision, so it has no true state to be right about, and no accuracy, ROC "
            "curve or calibration. Use solve for its expected utility."
        )
    if data is not None:
        return _performance_on_rows(surface, as_frame(data), by)
    if by is not None:
        raise ValueError("by names a column of the data, so give some rows as data.")
    if rule.notes.training_rows:
        raise ModelError(
            f"The model was learnt from {rule.notes.training_rows:,} rows, so its own cases say nothing of its "
            "accuracy. Give rows that it was not learnt from, as data."
        )
    return _performance_on(model_cases(rule, n_samples, np.random.default_rng(random_state), passes=2))


def _performance_on(cases: Cases) -> Performance:
    rule = cases.rule
    # Each case counts for each true state by its posterior, which leaves a sample less error than drawing that state.
    posteriors, count = cases.worths, len(rule.options)
    by_state = [cases.parts(own, cases.decisions, count) for own in posteriors]
    confusion, errors = np.array(by_state).swapaxes(0, 1)
    accuracy = cases.mean(posteriors[cases.decisions, np.arange(cases.rows)])
    error = max(accuracy.error, float(errors.max()))
    table = pd.DataFrame(confusion, label_index(rule.options, "true"), label_index(rule.options, "decision"))
    return Performance(table, accuracy.value, error, posteriors, cases.weights, rule.tie)


def _performance_on_rows(surface: DecisionSurface, frame: pd.DataFrame, by: Hashable) -> Performance:
    rule, outcomes = rule_of(surface), read_outcomes(surface, frame)
    if outcomes.max(initial=-1) < 0:
        raise DataError(
            f"No row of the data gives the true state of {quoted(rule.target)}. Add it, in a column of that name."
        )
    if outcomes.min() < 0:
        frame, outcomes = frame[outcomes >= 0], outcomes[outcomes >= 0]
    findings = frame
    if by is not None:
        by = find_name(by, frame.columns.tolist(), "column", "in the data")
        if frame.columns.tolist().count(by) > 1:
            raise DataError(f"The data has several columns named {quoted(by)}. Keep one.")
        if Matcher(rule.state_names).find(by) is None:  # It must not be taken for a mistyped variable.
            findings = frame.drop(columns=[by])
    cases, count = data_cases(rule, findings), len(rule.options)
    outcomes = outcomes[cases.kept]
    counts = np.bincount(outcomes * count + cases.decisions, minlength=count**2).reshape(count, count)
    table = pd.DataFrame(counts / cases.rows, label_index(rule.options, "true"), label_index(rule.options, "decision"))
    accuracy, error = map(float, binomial(counts.trace(), counts.sum()))
    groups = None if by is None else _group_rates(cases, outcomes, frame[by].iloc[cases.kept])
    return Performance(table, accuracy, error, cases.worths, cases.weights, rule.tie, outcomes, cases.rows, groups)


def _group_rates(cases: Cases, outcomes: np.ndarray, column: pd.Series) -> pd.DataFrame:
    """The ``groups`` of a `Performance`, the largest first."""
    options, (codes, labels) = cases.rule.options, factorize(column)
    markers, tallies = markers_among_text(labels), np.bincount(codes.astype(np.intp) + 1, minlength=len(labels) + 1)[1:]
    filled = {own: n for own, n in zip(labels, tallies, strict=True) if not is_blank(own) and own not in markers}
    spelling = commonest_spellings(filled)  # Labels are one group wherever a learner would take them for one state.
    places = {label: place for place, label in enumerate(labels)}
    codes = np.array([*(places[spelling[own]] if own in filled else len(labels) for own in labels), len(labels)])[codes]
    labels, sizes = [*labels, None], np.bincount(codes)
    groups = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]

    def tally(option: np.ndarray, counted: np.ndarray | None = None) -> np.ndarray:
        cells = np.bincount(codes * len(options) + option, counted, len(labels) * len(options))
        return cells.reshape(len(labels), len(options))[groups].ravel()

    rows = sizes[groups].repeat(len(options))
    flagged, true, hits = tally(cases.decisions), tally(outcomes), tally(outcomes, outcomes == cases.decisions)
    rates = {
        "flagged": (flagged, rows),
        "sensitivity": (hits, true),
        "false_positive_rate": (flagged - hits, rows - true),
    }
    table = {"rows": rows}
    for name, (successes, trials) in rates.items():
        table[name], table[f"{name}_error"] = binomial(successes, trials)
    pairs = [(labels[group], option) for group in groups for option in options]
    return pd.DataFrame(table, pair_index(pairs, (column.name, "option")))


def read_outcomes(surface: DecisionSurface, frame: pd.DataFrame) -> np.ndarray:
    """The position of each row's true option, or `BLANK` where the data does not say.

    With ``groups``, a cell may name a state of the target or a group. A diagram's decision has no outcome.
    """
    model, target, options = arguments_of(surface)
    position = match_columns(frame.columns.tolist(), model.state_names).get(target)
    if position is None or rule_of(surface).has_utilities:
        return np.full(len(frame), BLANK)
    groups = options.get("groups") or {state: [state] for state in model.state_names[target]}
    option_of = {name: place for place, name in enumerate(groups)}
    option_of |= {state: place for place, members in enumerate(groups.values()) for state in members}
    codes = encode_column(frame.iloc[:, position], Matcher(option_of, model.notes[target]))
    return np.array([*option_of.values(), BLANK])[codes]


def binomial(successes: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rates and their binomial standard errors, which are NaN without trials.

    Rows never prove "never" or "always", so the error of a rate of 0 or 1 is the weight of one trial.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        rates = successes / trials
        errors = np.sqrt(rates * (1 - rates) / trials)
        return rates, np.where(errors == 0, 1 / trials, errors)
