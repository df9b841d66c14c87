"""Naive Bayes, TAN and Chow and Liu's multinet as a scikit-learn classifier.

This module only adapts scikit-learn's conventions. `Training` learns the model, and the model's `Rule` decides.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from pgm_geometry import limits
from pgm_geometry.adapters.pgmpy_models import write_network
from pgm_geometry.caching import cached_property
from pgm_geometry.errors import DataError, ImpossibleEvidenceWarning, quoted, warn
from pgm_geometry.labels.columns import factorize
from pgm_geometry.labels.matching import Matcher
from pgm_geometry.learn.counting.presence import PresenceScorer, as_presence
from pgm_geometry.learn.counting.sources import SingleFrame, checked_weights
from pgm_geometry.learn.importances import total_effects
from pgm_geometry.learn.noting import reading_any_row
from pgm_geometry.learn.options import Bins, Options
from pgm_geometry.learn.pipeline import Training, fit_presence
from pgm_geometry.learn.sklearn_inputs import (
    as_labels,
    as_table,
    class_array,
    constraints_by_name,
    dense_frame,
    reads_as_presence,
    weighted_by_class,
)
from pgm_geometry.models.multinet import Multinet
from pgm_geometry.models.network import Network, Node, with_notes
from pgm_geometry.pickling import Described, Description
from pgm_geometry.surface.build import decision_surface
from pgm_geometry.surface.decision_surface import DecisionSurface, rule_of
from pgm_geometry.surface.rule import Rule

_STRUCTURES = ("naive", "tan", "multinet")
_AS_IN_EARLIER_RELEASES = {"objective": "joint", "sparse": None, "class_weight": None, "monotonic_cst": None}


class BayesNetClassifier(Described, ClassifierMixin, BaseEstimator):
    """A Bayesian network classifier for raw frames: text, numbers and blanks.

    Blank cells, and labels that training never saw, are summed out. A new number in a column of counts is taken as
    the nearest count seen, and text among numbers is an error. Columns are read as in `learn_chow_liu`, and a warning
    names any that are left out, such as IDs, dates and those that are all blank.

    Parameters
    ----------
    structure : {"tan", "naive", "multinet"}
        One tree over the features, no tree, or Chow and Liu's classifier: a tree for each class.
    alpha : float
        Added to each cell's count. The conditional objective chooses its own smoothing for rows without blanks.
    bins : int, "auto", dict or None
        How numbers are binned, as in `learn_chow_liu`.
    edge_score : {"ll", "aic", "bic"}
        The ``score`` of `learn_chow_liu`: a tree, or a forest of only the edges that are worth having.
    objective : {"auto", "joint", "conditional"}
        Fit the tables to the counts, or for the decision, as in `learn_tan`. "auto" is "conditional" wherever that is
        possible: not for a multinet, nor with ``alpha=0``, nor past 2²⁶ rows times classes.
    sparse : {"presence", "values"}, optional
        How a sparse matrix is read: by whether each cell is zero, as for words, or as if it were dense. By default
        its values are read. Zeros and ones stay sparse, and so, with a warning, do the counts of over 1,000 words.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows. "balanced" gives every class the same total.
    monotonic_cst : dict or sequence, optional
        For each feature, by name or in order: 1 if the probability of the second class must never fall as the feature
        rises, −1 if it must never rise, and 0 for neither. It needs two classes and the conditional objective. Such a
        feature has no edge to another, so the constraint holds whatever else is blank.

    Attributes
    ----------
    classes_ : ndarray
        The labels seen in training, sorted.
    n_features_in_, feature_names_in_
        As everywhere in scikit-learn. The columns of an array become the nodes 0, 1, ….

    Examples
    --------
    >>> import pandas as pd, pgm_geometry as pg
    >>> X = pd.DataFrame({"sky": ["clear", "grey", "grey", None], "wind": [3.5, 21.0, 17.2, 4.1]})
    >>> classifier = pg.BayesNetClassifier("naive", bins=2).fit(X, ["walk", "bus", "bus", "walk"])
    >>> classifier.predict(pd.DataFrame({"sky": ["green", "clear"], "wind": [30.0, None]})).tolist()
    ['bus', 'walk']
    >>> classifier.surface_.degree
    1
    """

    _public_name = "BayesNetClassifier"
    _private = ("_fitted",)

    def __init__(
        self,
        structure: str = "tan",
        *,
        alpha: float = 1.0,
        bins: Bins = "auto",
        edge_score: str = "ll",
        objective: str = "auto",
        sparse: str | None = None,
        class_weight: Any = None,
        monotonic_cst: Any = None,
    ):
        self.structure = structure
        self.alpha = alpha
        self.bins = bins
        self.edge_score = edge_score
        self.objective = objective
        self.sparse = sparse
        self.class_weight = class_weight
        self.monotonic_cst = monotonic_cst

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "BayesNetClassifier":
        """Learn from a frame, array or sparse matrix. Rows without a class are dropped, with a warning."""
        if not isinstance(self.structure, str) or self.structure not in _STRUCTURES:
            raise ValueError(f"structure must be 'naive', 'tan' or 'multinet', not {quoted(self.structure)}.")
        if not isinstance(self.objective, str) or self.objective not in ("auto", "joint", "conditional"):
            raise ValueError(f"objective must be 'auto', 'joint' or 'conditional', not {quoted(self.objective)}.")
        options = Options(self.structure, score=self.edge_score, alpha=self.alpha, bins=self.bins)
        if self.sparse not in (None, "presence", "values"):
            raise ValueError(f"sparse must be 'presence', 'values' or None, not {quoted(self.sparse)}.")
        table = as_table(X)
        if issparse(table) and not reads_as_presence(table, self.sparse):
            table = dense_frame(table)
        features = range(table.shape[1]) if issparse(table) else SingleFrame(table).names
        validate_data(BayesNetClassifier(), table, y, skip_check_array=True)  # A failed fit leaves this one as it was.
        labels = as_labels(y, table.shape[0], features)
        weights = None if sample_weight is None else checked_weights(np.asarray(sample_weight), labels.index)
        options = replace(
            options,
            class_node=labels.name,
            objective=self._objective_for(labels),
            sample_weight=weighted_by_class(weights, labels, self.class_weight),
            monotonic_cst=constraints_by_name(self.monotonic_cst, features),
        )
        if options.monotonic_cst and options.objective == "joint":
            raise ValueError("monotonic_cst needs the conditional objective, and so no multinet and an alpha above 0.")
        if issparse(table):
            fitted = _FittedModel(fit_presence(check_array(table, "csr"), labels, options), is_presence=True)
        else:
            fitted = _fit_frame(table, labels, options)
        self.__dict__.pop("_fitted", None)  # If interrupted from here on, it is not fitted.
        validate_data(self, table, y, skip_check_array=True)
        self.classes_, self._fitted = class_array(labels, fitted.class_node.states), fitted
        return self

    def _objective_for(self, labels: pd.Series) -> str:
        if self.objective != "auto":
            return self.objective
        is_too_large = len(labels) * labels.nunique() > limits.CONDITIONAL_SCORES
        return "joint" if self.structure == "multinet" or self.alpha == 0 or is_too_large else "conditional"

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row, as `surface_` decides it. Ties go to the first of ``classes_``."""
        scores = self._scores(X)
        return self.classes_[self._fitted.scorer.choose(scores)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """P(class | row), with a column for each of ``classes_``. Classes tied for the best get equal values."""
        odds = np.exp(self._log_odds_against_best(X))
        return (odds / odds.sum(axis=0)).T

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The log of `predict_proba`, which stays exact where that underflows to 0."""
        log_odds = self._log_odds_against_best(X)
        return (log_odds - np.logaddexp.reduce(log_odds, axis=0)).T

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. ``y`` is read as `fit` reads it: ``Yes`` is ``yes``, and a row with a blank does not count."""
        scores = self._scores(X)
        chosen, node = self._fitted.scorer.choose(scores), self._fitted.class_node
        classes = Matcher(node.states, self._fitted.model.notes[node.name])
        codes, labels = factorize(as_labels(y, len(chosen), ()))
        is_known = np.array([*(label in classes.exact or not classes.is_blank(label) for label in labels), False])[
            codes
        ]
        is_right = np.array([*map(classes.find, labels), None])[codes] == chosen
        weights = None if sample_weight is None else np.asarray(sample_weight)[is_known]
        return float(np.average(is_right[is_known], weights=weights))

    @property
    def surface_(self) -> DecisionSurface:
        """The decision surface. Its target is named after ``y`` if that is a Series, or else "class"."""
        check_is_fitted(self)
        return self._fitted.surface

    @property
    def model_(self) -> Any:
        """The pgmpy network. It is a copy: changing it does not change the classifier."""
        check_is_fitted(self)
        if isinstance(self._fitted.model, Multinet):
            raise AttributeError("A multinet is a network for each class, so it has no model_. Use surface_.")
        return self._fitted.pgmpy_network

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share in moving the log odds, by the standard deviation of the terms that involve it.

        The shares add up to 1, unless no feature has any effect. For what it costs to go without a feature, which
        allows for others that repeat it, see `audit.importance`.
        """
        check_is_fitted(self)
        effects = list(total_effects(self._fitted.model, self._fitted.class_node).values())
        for position, _ in self._fitted.ignored:
            effects.insert(position, 0.0)
        return np.array(effects) / (sum(effects) or 1)

    def _scores(self, X: Any) -> np.ndarray:
        """The rule's scores, in an array of shape (classes, rows).

        scikit-learn needs a class for every row, so one that is impossible in every class gets the prior.
        """
        check_is_fitted(self)
        table = as_table(X, least_rows=0)
        validate_data(self, table, reset=False, skip_check_array=True)
        scores = self._fitted.scores(table)
        impossible = scores.max(axis=0) == -np.inf
        if impossible.any():
            warn(
                f"{impossible.sum():,} of {len(impossible):,} rows are impossible in every class, and were "
                f"given the prior. The first is at position {impossible.argmax()}. Set alpha above 0.",
                ImpossibleEvidenceWarning,
            )
            scores[:, impossible] = np.log(self._fitted.class_node.table)[:, None]
        return scores

    def _log_odds_against_best(self, X: Any) -> np.ndarray:
        """Each score less the row's best. Ties become exactly 0, as scikit-learn expects argmax to give `predict`."""
        scores = self._scores(X)
        best = scores.max(axis=0)
        is_tied = scores >= best - self._fitted.scorer.tie
        scores -= best
        scores[is_tied] = 0
        return scores

    def _describe(self) -> Description:
        return self._fitted.describe() if hasattr(self, "_fitted") else {}

    def _restore(self, description: Description) -> None:
        for name, value in _AS_IN_EARLIER_RELEASES.items():
            setattr(self, name, getattr(self, name, value))
        if description:
            self._fitted = _FittedModel.from_description(description)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


@dataclass
class _FittedModel:
    """A classifier's plain model, and the forms of it that are slow to build and so are built on first use.

    ``is_presence`` says that it was fitted on a sparse matrix, so that only whether a cell is zero counts.
    ``ignored`` has the position and name of each column that was left out, and so has no node.
    """

    model: Network | Multinet
    is_presence: bool
    ignored: tuple[tuple[int, Hashable], ...] = ()

    @property
    def class_node(self) -> Node:
        if isinstance(self.model, Multinet):
            return self.model.class_node
        return next(reversed(self.model.nodes.values()))  # The fitter lists the class last.

    @cached_property
    def pgmpy_network(self) -> Any:
        assert isinstance(self.model, Network)
        return write_network(self.model)

    @cached_property
    def surface(self) -> DecisionSurface:
        return decision_surface(self.model, self.class_node.name)

    def rule(self) -> Rule:
        return rule_of(self.surface)

    @cached_property
    def _presence_scorer(self) -> PresenceScorer:
        return PresenceScorer(self.model, self.class_node, self.rule)

    @property
    def scorer(self) -> Rule | PresenceScorer:
        """What chooses between `scores`: the surface's rule, or its stand-in for sparse matrices."""
        return self._presence_scorer if self.is_presence else self.rule()

    def scores(self, table: Any) -> np.ndarray:
        """The scores of a frame or sparse matrix that has one column for each feature."""
        if self.is_presence:
            return self._presence_scorer.scores(as_presence(check_array(table, "csr", ensure_min_samples=0)))
        rule = self.rule()
        frame = dense_frame(table) if issparse(table) else table
        features = list(rule.observed)
        for position, name in self.ignored:
            features.insert(position, name)
        if set(frame.columns.tolist()) != set(features):  # scikit-learn then takes the columns by position.
            frame = frame.set_axis(pd.Index(features, tupleize_cols=False), axis=1)
        return rule.scores(rule.encoder.frame(frame).columns, len(frame))

    def describe(self) -> Description:
        """The model in plain types. ``trees`` has a list of feature nodes for each class of a multinet, or just one."""
        if isinstance(self.model, Multinet):
            description = self.model.describe()
        else:
            *features, class_node = (node.describe() for node in self.model.nodes.values())
            description = {"class_node": class_node, "trees": [features]}
        kind = {"is_multinet": isinstance(self.model, Multinet), "is_presence": self.is_presence}
        return description | kind | {"ignored": self.ignored, "notes": self.model.notes.describe()}

    @classmethod
    def from_description(cls, description: Description) -> "_FittedModel":
        class_node = Node(*description["class_node"])
        trees = [[Node(*node) for node in tree] for tree in description["trees"]]
        model: Network | Multinet
        if description["is_multinet"]:
            model = Multinet(class_node, [Network(tree, trusted=True) for tree in trees])
        else:
            model = Network([*trees[0], class_node], trusted=True)
        model = with_notes(model, description)
        if "notes" not in description and not description["is_presence"]:  # It was stored before models had notes.
            model = reading_any_row(model, class_node.name, description.get("categorical", ()))
        return cls(model, description["is_presence"], description.get("ignored", ()))


def _fit_frame(frame: pd.DataFrame, labels: pd.Series, options: Options) -> _FittedModel:
    """The model of a frame of features. The labels go with the rows by position, whatever the index."""
    source = SingleFrame(pd.concat([frame.reset_index(drop=True), labels], axis=1).set_axis(frame.index))
    training = Training(source, options)
    if labels.name in training.counting.bin_edges or labels.name in training.counting.bin_counts:
        raise DataError(
            f"bins names the class {quoted(labels.name)}, but a classifier predicts y as given. Cut y first."
        )
    ignored = tuple((position, name) for position, name in enumerate(source.names) if name in training.changes.left_out)
    is_categorical = [isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes]
    model = reading_any_row(training.fit(), labels.name, set(compress(source.names, is_categorical)))
    return _FittedModel(model, False, ignored)
