"""Choosing the regression's penalties by cross-validation: one for the features' terms, and one for the edges'.

Up to three steps of empirical Bayes then suit each term's penalty to its size, while that helps the held-out rows.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pgm_geometry.caching import cached_property
from pgm_geometry.learn.conditional.edges import TreeSearch
from pgm_geometry.learn.conditional.folds import FoldedRows
from pgm_geometry.learn.conditional.logistic import Regression
from pgm_geometry.learn.conditional.terms import Terms
from pgm_geometry.progress import progress

_CONSTANT_PENALTY = 0.01  # It keeps the score finite for a class that has no rows.
_STEP = 3.0  # The ratio between neighbouring penalties in the search.
_LEVELS = range(-7, 10)  # The powers of that ratio that may be tried.
_FIRST_LEVEL = 2
_CASES_A_LEVEL = 20  # Cross-validation on few cases is mostly noise, so each so many let it go one level from 0.
_MOST_ROUNDS = 3
_LEAST_GAIN = 2e-4  # In nats a row. The search does not move for less.
_EVIDENCE = 2.0  # In nats over all held-out rows. Interactions that gain less are likely to be chance.
ROUGH, FINE = 1e-5, 1e-8  # The gain in nats a row at which a fit stops: in the search, and at the end.


class Penalties(NamedTuple):
    """The common penalties on single terms and on pair terms, as powers of `_STEP`. None leaves the pairs out.

    Each term's own penalty is then adapted to it, so many ``rounds``.
    """

    single: int
    pair: int | None = None
    rounds: int = 0

    def common(self, degrees: np.ndarray) -> np.ndarray:
        """The common penalty of coefficients of these degrees."""
        return np.array([_CONSTANT_PENALTY, _STEP**self.single, _STEP ** (self.pair or 0)])[degrees]

    def fit(self, regression: Regression, tolerance: float) -> np.ndarray:
        """The coefficients under these penalties."""
        penalties = common = self.common(regression.degrees)
        coefficients = None
        for _ in range(self.rounds):
            coefficients = regression.fit(penalties, coefficients, ROUGH)
            penalties = regression.adapted(common, penalties, coefficients)
        return regression.fit(penalties, coefficients, tolerance)

    def moved(self, move: tuple[int, int]) -> "Penalties":
        """The penalties so many levels away."""
        return Penalties(self.single + move[0], None if self.pair is None else self.pair + move[1])


@dataclass(frozen=True)
class Trial:
    """The coefficients that were fitted without each fold, and their log-loss on the ``held_out`` rows of those."""

    penalties: Penalties
    coefficients: np.ndarray
    held_out: Regression

    @cached_property
    def loss(self) -> float:
        return self.held_out.log_loss(self.coefficients)


def choose_penalties(singles: Terms, search: TreeSearch | None, sample: FoldedRows, class_count: int) -> Trial:
    """The trial of least held-out log-loss: of single terms alone or, given a ``search``, perhaps with a tree's too.

    The tree is chosen again without each fold. Edges that were chosen on all the rows would fit the held-out ones by
    chance, and so be given far too light a penalty.
    """
    kept = sample.weights - sample.held_out
    reach = math.ceil(round(sample.weights.sum()) / _CASES_A_LEVEL)

    def regressions(terms: Sequence[Terms]) -> tuple[Regression, Regression]:
        return Regression(terms, kept, sample, class_count), Regression(terms, sample.held_out, sample, class_count)

    def trial(penalties: Penalties, start: np.ndarray | None) -> Trial:
        bar.update()
        return Trial(penalties, training.fit(penalties.common(training.degrees), start, ROUGH), held_out)

    with progress(None, "Choosing penalties", unit="fit") as bar:
        training, held_out = regressions([singles] * len(kept))
        plain = _descend(trial, trial(Penalties(min(_FIRST_LEVEL, reach)), None), reach)
        best = _adapt(plain, training)
        if search is None or not kept.any(axis=1).all():
            return best
        trees = _trees(search, kept, training, best.coefficients)
        del training  # Its memory is needed for the next.
        training, held_out = regressions([singles.with_edges(parents) for parents in trees])
        start = np.zeros((len(training.degrees), class_count - 1))
        start[training.degrees < 2] = plain.coefficients
        first = trial(Penalties(plain.penalties.single, plain.penalties.single + 1), start)
        with_pairs = _adapt(_descend(trial, first, reach), training)
        needed = max(_LEAST_GAIN, _EVIDENCE / held_out.weights.sum())
        return with_pairs if with_pairs.loss < best.loss - needed else best


def _trees(search: TreeSearch, kept: np.ndarray, training: Regression, coefficients: np.ndarray) -> list[list[int]]:
    """The parents that are chosen under each row of weights, given the regressions of degree 1 on the same."""
    ends = np.count_nonzero(kept, axis=1).cumsum()[:-1]
    probabilities = np.split(np.exp(training.log_probabilities(coefficients)), ends, axis=1)
    return list(map(search.parents, kept, probabilities))


def _descend(trial: Callable[[Penalties, np.ndarray], Trial], best: Trial, reach: int) -> Trial:
    """A local minimum of the loss, by steps to neighbouring levels. A step that helped is the first tried again.

    No penalty is lighter than level −``reach``, and that of single terms is no heavier than level ``reach``.
    """
    moves = [(0, 1), (0, -1), (1, 0), (-1, 0), (-1, -1)]
    tried = {best.penalties}
    while untried := [move for move in moves if best.penalties.moved(move) not in tried]:
        move = untried[0]
        penalties = best.penalties.moved(move)
        tried.add(penalties)
        single, pair = penalties.single, penalties.pair or 0
        if single in _LEVELS and pair in _LEVELS and abs(single) <= reach and pair >= -reach:
            found = trial(penalties, best.coefficients)
            if found.loss < best.loss - _LEAST_GAIN:
                best, moves = found, [move, *(other for other in moves if other != move)]
    return best


def _adapt(best: Trial, training: Regression) -> Trial:
    """The trial after as many rounds of adapting each term's penalty as lower the loss."""
    penalties = common = best.penalties.common(training.degrees)
    for rounds in range(1, _MOST_ROUNDS + 1):
        penalties = training.adapted(common, penalties, best.coefficients)
        coefficients = training.fit(penalties, best.coefficients, ROUGH)
        found = replace(best, penalties=best.penalties._replace(rounds=rounds), coefficients=coefficients)
        if found.loss >= best.loss - _LEAST_GAIN:
            break
        best = found
    return best
