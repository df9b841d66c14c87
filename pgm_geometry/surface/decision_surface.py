"""`DecisionSurface`: a decision rule's polynomials, degree and predictions, as users see them."""

import copy
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pgm_geometry import accelerator
from pgm_geometry.adapters.influence_diagram import public_model
from pgm_geometry.caching import cached_property
from pgm_geometry.display import Part, Result, as_html, name_text
from pgm_geometry.errors import ImpossibleEvidenceWarning, TooLargeError, amount, listing, quoted, warn
from pgm_geometry.inference.rows import BATCH_ROWS
from pgm_geometry.labels.matching import Case, label_index
from pgm_geometry.models.multinet import described_model
from pgm_geometry.pickling import Described, Description
from pgm_geometry.polynomial.polynomial import Polynomial, check_polynomial
from pgm_geometry.surface.arguments import Arguments, read_arguments
from pgm_geometry.surface.low_terms import checked_count, low_terms
from pgm_geometry.surface.partitions import by_partition
from pgm_geometry.surface.population import with_origin
from pgm_geometry.surface.rule import Rule
from pgm_geometry.surface.witnesses import witnessed_degree

IMPOSSIBLE_CASE = "The case is impossible under the model (probability 0), and got no result."
_EXP_WORK = 4  # An exponential takes as long as so many operations.


@dataclass(frozen=True, repr=False)
class CaseResult(Result):
    """One case's decision, as calling a `DecisionSurface` gives it.

    Attributes
    ----------
    decision
        The best option, or None if the case is impossible.
    probabilities
        In a network, a dict of P(option | case). Weights do not change it. In a diagram, None.
    utilities
        In a diagram, a dict of each option's expected utility given the case. In a network, None.
    """

    _public_name = "CaseResult"

    decision: Hashable
    probabilities: dict[Hashable, float] | None
    utilities: dict[Hashable, float] | None

    def _parts(self) -> list[Part]:
        values = self.probabilities or self.utilities or {}
        column = "probability" if self.utilities is None else "expected utility"
        return [f"Decision: {name_text(self.decision)}", pd.DataFrame({column: values.values()}, label_index(values))]

    def __repr__(self) -> str:
        name = "probabilities" if self.utilities is None else "utilities"
        values = getattr(self, name)
        shown = listing(values, show=lambda option: f"{quoted(option)}: {values[option]:.6g}")
        return f"CaseResult(decision={quoted(self.decision)}, {name}={{{shown}}})"


class DecisionSurface(Described):
    """How a model decides between the options of a target, as a function of what is observed.

    `decision_surface` makes one; the constructor is not for outside use. A surface is lazy: only
    `polynomial` needs the formula written out, so it predicts exactly even where that is refused. Call it on a
    dict to decide one case.

    Examples
    --------
    >>> import pgm_geometry as pg
    >>> surface = pg.decision_surface(pg.example("asia"), "lung", observed=["asia", "smoke", "xray", "dysp"])
    >>> surface.options, surface.degree, surface.degree_bound, surface.cells
    (('yes', 'no'), 4, 4, 32)
    """

    _public_name = "DecisionSurface"
    _private = ("_arguments", "_rule", "_witnessed_degree")

    def __init__(self, model: Any, target: Hashable, **options: Any) -> None:
        self._arguments, self._rule = read_arguments(model, target, **options)

    def _describe(self) -> Description:
        model, target, options = self._arguments
        return {"model": model.describe(), "target": target, **options}

    def _restore(self, description: Description) -> None:
        DecisionSurface.__init__(self, **description | {"model": described_model(description["model"])})

    @property
    def model(self) -> Any:
        """A copy of the network or diagram that the surface was made from.

        That of a mixture or a multinet is no pgmpy model, but `decision_surface` and `log_likelihood` take it.
        """
        return public_model(self._arguments.model)

    @property
    def evidence(self) -> dict[Hashable, Any]:
        """The state of each variable that is fixed. A soft finding is a set of states, or a dict of likelihoods."""
        return copy.deepcopy(self._arguments.options.get("evidence", {}))

    @property
    def weights(self) -> dict[Hashable, float]:
        """The weight of each option that was given one. The others have 1."""
        return dict(self._arguments.options.get("weights", {}))

    @property
    def groups(self) -> dict[Hashable, list[Hashable]] | None:
        """The target's states in each option, or None if the options are the states themselves."""
        return copy.deepcopy(self._arguments.options.get("groups"))

    @property
    def state_names(self) -> dict[Hashable, tuple[Hashable, ...]]:
        """The states of each variable of the model, in order."""
        return dict(self._arguments.model.state_names)

    @property
    def target(self) -> Hashable:
        """The node that is decided."""
        return self._rule.target

    @property
    def options(self) -> tuple[Hashable, ...]:
        """The target's states, or its ``groups``. Ties go to the first."""
        return self._rule.options

    @property
    def observed(self) -> tuple[Hashable, ...]:
        """The variables that data may give."""
        return self._rule.observed

    @property
    def variables(self) -> tuple[Hashable, ...]:
        """The observed variables that the scores depend on. If the formula is too large, the graph alone says which."""
        return self._rule.variables

    @property
    def degree(self) -> int:
        """The largest degree of a decision polynomial over all pairs of options, after cancellation.

        If the formula is too large to write out, it is known only where the ends of `degree_range` meet, and is
        otherwise a `TooLargeError`.
        """
        low, high = self.degree_range
        if low < high:
            try:
                self._rule.check_size(self._rule.largest_table)
            except TooLargeError as error:
                raise TooLargeError(f"The degree is from {low} to {high}, as degree_range gives. {error}") from None
        return low

    @property
    def degree_range(self) -> tuple[int, int]:
        """Proven bounds (low, high) on `degree`, which need no formula.

        Both are the degree if the formula can be written out. Otherwise ``high`` is `degree_bound`, and ``low``
        has a witness: over two states of each of that many variables, the alternating sum of r is not 0.
        Finding it takes about a second, or a few in a network of a thousand nodes.

        Examples
        --------
        >>> import pgm_geometry as pg
        >>> observed = ["asia", "smoke", "xray", "dysp"]
        >>> pg.decision_surface(pg.example("asia"), "lung", observed=observed, max_cells=4).degree_range
        (4, 4)
        """
        if self._rule.has_formula:
            return self._rule.degree, self._rule.degree
        return self._witnessed_degree, self.degree_bound

    @cached_property
    def _witnessed_degree(self) -> int:
        return witnessed_degree(self._rule)

    @property
    def degree_bound(self) -> int:
        """The highest degree that the graph allows."""
        return self._rule.degree_bound

    @property
    def cells(self) -> int:
        """The size of the largest table that `polynomial` needs."""
        return self._rule.largest_table.cells

    def polynomial(
        self, prefer: Hashable = None, over: Hashable = None, *, max_degree: int | None = None
    ) -> Polynomial:
        """The decision polynomial r, which is positive where ``prefer`` beats ``over``.

        Parameters
        ----------
        prefer, over : state
            Two options. Where there are only two, the default is the first over the second.
        max_degree : int, optional
            Give only the exact terms up to this degree, about the `Polynomial.reference` case, however large the whole
            is. They equal r wherever at most that many findings differ from the reference. Elsewhere they can be far
            from it, and `explain.approximate` fits better.

        Raises
        ------
        TooLargeError
            If `cells` is past ``max_cells`` or, with ``max_degree``, if there are too many terms to score a case each.

        Examples
        --------
        >>> import pgm_geometry as pg
        >>> print(pg.decision_surface(pg.example("asia"), "smoke").polynomial("yes"))
        −0.654926 + 2.397895·[lung=yes] + 1.252763·[bronc=yes]
        Reference case: lung=no, bronc=no
        >>> surface = pg.decision_surface(pg.example("asia"), "lung", observed=["smoke", "xray", "dysp"], max_cells=4)
        >>> print(surface.polynomial("yes", max_degree=1))
        −9.501525 + 2.473113·[smoke=yes] + 6.76714·[xray=yes] + 1.952333·[dysp=yes]
        Reference case: smoke=no, xray=no, dysp=no
        """
        rule, pair = self._rule, self._rule.find_pair(prefer, over)
        if max_degree is None:
            return with_origin(rule.polynomial(*pair), rule, pair)
        return with_origin(low_terms(rule, pair, checked_count("max_degree", max_degree)), rule, pair)

    def __call__(self, case: Case, *, unknown: str | None = None) -> CaseResult:
        """Decide one case. This is much faster than `predict` on a frame of one row.

        The first call compiles the surface's circuit, and loads numba if the ``fast`` extra is installed.

        Parameters
        ----------
        case : dict
            A state for any of the observed variables. Those left out or blank are summed out. A finding on a node that
            is not observed is a `DataError`, but the target's own value is ignored.
        unknown : {"raise", "missing"}, optional
            Whether a label that is not a state is an error or a blank. By default the model's notes say: a classifier
            reads it as "other" or as a blank, with a warning, and other models raise.

        Returns
        -------
        CaseResult
            Its ``decision``, and a dict of ``probabilities`` or, in a diagram, of expected ``utilities``. For an
            impossible case they are None and NaN, with an `ImpossibleEvidenceWarning`.

        Examples
        --------
        >>> import pgm_geometry as pg
        >>> result = pg.decision_surface(pg.example("asia"), "lung")({"smoke": "yes", "xray": "yes", "dysp": "yes"})
        >>> result.decision, round(result.probabilities["yes"], 3)
        ('yes', 0.724)
        >>> pg.decision_surface(pg.example("oil"), "drill")({"test": "yes", "result": "closed"})
        CaseResult(decision='yes', utilities={'yes': 77.5, 'no': -10})
        """
        rule = self._rule
        codes = rule.encoder.findings(case, unknown=unknown)
        contradicts = rule.contradicts_evidence(codes)
        chosen, values = rule.assess(codes)
        if chosen < 0 or contradicts:
            warn(IMPOSSIBLE_CASE, ImpossibleEvidenceWarning)
            chosen, values = -1, np.full(len(values), np.nan)
        by_option = dict(zip(rule.options, values.tolist(), strict=True))
        decision = None if chosen < 0 else rule.options[chosen]
        return CaseResult(decision, None, by_option) if rule.has_utilities else CaseResult(decision, by_option, None)

    @by_partition
    def predict(self, data: Any, *, unknown: str | None = None) -> pd.Series:
        """The best option for each row.

        Parameters
        ----------
        data : DataFrame
            A column for any of the observed variables. Blank cells and absent columns are summed out.
        unknown : {"raise", "missing"}, optional
            Whether a label that is not a state is an error or a blank. By default the model's notes say: a classifier
            reads it as "other" or as a blank, with a warning, and other models raise.

        Returns
        -------
        Series
            With the data's index. An impossible row is missing, with an `ImpossibleEvidenceWarning`.

        Examples
        --------
        >>> import pandas as pd, pgm_geometry as pg
        >>> patients = pd.DataFrame({"smoke": ["yes", "no"], "xray": ["yes", None], "dysp": ["yes", "yes"]})
        >>> pg.decision_surface(pg.example("asia"), "lung").predict(patients).tolist()
        ['yes', 'no']
        """
        scores, index = self._run(self._rule.scores, data, unknown)
        chosen = self._rule.choose(scores)
        labels = self._rule.option_index
        if chosen.min(initial=0) < 0:
            labels = pd.Index([*self.options, None], dtype=object, tupleize_cols=False)
        return pd.Series(labels.take(chosen), index=index, name=self.target, dtype=labels.dtype)

    @by_partition
    def predict_proba(self, data: Any, *, unknown: str | None = None) -> pd.DataFrame:
        """P(option | row) in a network, a column for each option. The arguments are those of `predict`.

        Examples
        --------
        >>> import pandas as pd, pgm_geometry as pg
        >>> pg.decision_surface(pg.example("asia"), "lung").predict_proba(pd.DataFrame({"smoke": ["yes"]}))
           yes   no
        0  0.1  0.9
        """
        logs, index = self._run(self._rule.log_probabilities, data, unknown)
        batches = (logs[:, start : start + BATCH_ROWS] for start in range(0, len(index), BATCH_ROWS))
        list(accelerator.in_threads(_normalise, batches, accelerator.threads_for(_EXP_WORK * logs.size)))
        return self._frame(logs, index)

    @by_partition
    def predict_log_proba(self, data: Any, *, unknown: str | None = None) -> pd.DataFrame:
        """The log of `predict_proba`, which stays exact where that underflows to 0.

        Examples
        --------
        >>> import pandas as pd, pgm_geometry as pg
        >>> pg.decision_surface(pg.example("asia"), "lung").predict_log_proba(pd.DataFrame({"either": ["no"]}))
           yes   no
        0 -inf  0.0
        """
        logs, index = self._run(self._rule.log_probabilities, data, unknown)
        logs = _below_best(logs)
        return self._frame(logs - np.logaddexp.reduce(np.nan_to_num(logs, neginf=-np.inf), axis=0), index)

    @by_partition
    def expected_utility(self, data: Any, *, unknown: str | None = None) -> pd.DataFrame:
        """EU(option | row) in a diagram, a column for each option. The arguments are those of `predict`.

        Examples
        --------
        >>> import pandas as pd, pgm_geometry as pg
        >>> pg.decision_surface(pg.example("xor"), "D").expected_utility(pd.DataFrame({"O1": [1], "O2": [0]}))
             X  not-X
        0  1.0    0.0
        """
        utilities, index = self._run(self._rule.utilities, data, unknown)
        return self._frame(np.where(utilities == -np.inf, np.nan, utilities), index)

    def _run(self, score: Callable[..., np.ndarray], data: Any, unknown: str | None) -> tuple[np.ndarray, pd.Index]:
        """One of the rule's scoring methods on a frame, and the frame's index. Impossible rows draw a warning."""
        codes = self._rule.encoder.frame(data, unknown=unknown)
        contradicts = self._rule.contradicts_evidence(codes.columns)
        scores = score(codes.columns, len(codes.index))
        scores[:, contradicts] = -np.inf
        warn_of_impossible_rows((scores == -np.inf).all(axis=0), codes.index)
        return scores, codes.index

    def _frame(self, values: np.ndarray, index: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(values.T, index=index, columns=self._rule.option_index.view(), copy=False)

    def __repr__(self) -> str:
        facts = [f"{len(self.observed):,} observed"]
        for label, values in (("given", self.evidence), ("weights", self.weights)):
            if values:
                facts.append(f"{label} {listing([f'{name}={value}' for name, value in values.items()], 6, name_text)}")
        facts += [f"degree at most {self.degree_bound}", f"{amount(self.cells)} cells"]
        return f"<DecisionSurface of {quoted(self.target)} ({listing(self.options, 6)}): {', '.join(facts)}>"

    def _repr_html_(self) -> str:
        facts = {
            "target": name_text(self.target),
            "options": listing(self.options, show=name_text),
            "groups": listing([f"{k}: {listing(v, show=str)}" for k, v in (self.groups or {}).items()], show=name_text),
            "observed": listing(self.observed, 40, name_text) or "nothing",
            "evidence": listing([f"{name}={state}" for name, state in self.evidence.items()], show=name_text),
            "weights": listing([f"{name}={weight:g}" for name, weight in self.weights.items()], show=name_text),
            "formula": f"degree at most {self.degree_bound}, {amount(self.cells)} cells",
        }
        return as_html([pd.DataFrame({"DecisionSurface": {key: text for key, text in facts.items() if text}})])


def warn_of_impossible_rows(impossible: np.ndarray, index: pd.Index) -> None:
    """Give one warning that counts the impossible rows and names the first, if there are any."""
    if count := np.count_nonzero(impossible):
        warn(
            f"{count:,} of {len(index):,} rows {'is' if count == 1 else 'are'} impossible under the model "
            f"(probability 0), and got no result. The first is row {quoted(index[impossible.argmax()])}.",
            ImpossibleEvidenceWarning,
        )


def _below_best(logs: np.ndarray) -> np.ndarray:
    """Subtract each row's best score in place. An impossible row becomes NaN."""
    with np.errstate(invalid="ignore"):
        logs -= logs.max(axis=0)
    return logs


def _normalise(logs: np.ndarray) -> None:
    """Turn a batch of logs into probabilities in place, while it is in the processor's cache."""
    np.exp(_below_best(logs), out=logs)
    logs /= logs.sum(axis=0)


def surface_in(value: Any) -> Any:
    """The surface that a classifier stands for, which must be fitted. Any other value is returned as it is."""
    return value.surface_ if hasattr(type(value), "surface_") else value


def as_surface(value: Any) -> DecisionSurface:
    """A user's surface or fitted classifier as a surface, or a `TypeError`."""
    surface = surface_in(value)
    if not isinstance(surface, DecisionSurface):
        raise TypeError(
            f"Expected a DecisionSurface or a fitted classifier, not a {type(value).__name__}. Make one with "
            "decision_surface."
        )
    return surface


def as_polynomial(value: Any) -> Polynomial:
    """A user's polynomial, or the one that a surface or classifier of two options stands for, or a `TypeError`."""
    value = surface_in(value)
    if isinstance(value, DecisionSurface):
        return value.polynomial()
    check_polynomial(value)
    return value


def rule_of(surface: Any) -> Rule:
    """The rule behind a user's surface or fitted classifier."""
    return as_surface(surface)._rule


def arguments_of(surface: Any) -> Arguments:
    """What a user's surface or fitted classifier was made from."""
    return as_surface(surface)._arguments


def model_in(value: Any) -> Any:
    """The plain model that a surface or a fitted classifier stands for. Any other value is returned as it is."""
    value = surface_in(value)
    return value._arguments.model if isinstance(value, DecisionSurface) else value
