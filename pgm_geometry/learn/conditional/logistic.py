"""Multinomial logistic regression on `Terms`, with an L2 penalty on each term."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse
from scipy.linalg import helmert

from pgm_geometry.learn.conditional.folds import FoldedRows
from pgm_geometry.learn.conditional.terms import Terms, in_chunks
from pgm_geometry.learn.counting.counts import offsets_of
from pgm_geometry.progress import progress

_RUN_CELLS, _FEW_RUNS, _FEW_CLASSES = 2**18, 8, 8
_MANY_COEFFICIENTS = 2**17  # Past this, L-BFGS remembers fewer steps, since they would take more room than the rows.
_TRUST = 2.0  # A term's common penalty counts for as much as so many well-determined coefficients of its own.


class Regression:
    """Regressions on one sample, each with its own terms and weights. They are solved as one block-diagonal problem.

    Coefficients are held by feature and contrast. The contrasts are an orthonormal basis of the scores that add up to
    0 over the classes, which is where the penalised optimum lies. The rows' features are held as a product,
    ``indicators @ basis``, whose factors are far sparser than it is.

    Attributes
    ----------
    weights, classes
        Those of the rows that have any weight, one regression after another.
    degrees
        The degree of each feature's term.
    """

    def __init__(self, terms: Sequence[Terms], weights: np.ndarray, sample: FoldedRows, class_count: int) -> None:
        self.contrasts = -helmert(class_count)
        self._parts = len(terms)
        self.weights, self.classes = weights[weights > 0], sample.classes[weights.nonzero()[1]]
        self.degrees = np.concatenate([own.degrees for own in terms])
        self._mean_squares = np.concatenate([own.mean_squares for own in terms])
        self._signs = np.concatenate([own.signs for own in terms])
        sizes = np.concatenate([own.sizes for own in terms])
        self._term_of = np.repeat(np.arange(len(sizes)), sizes)
        self._basis = terms[0].basis if len(terms) == 1 else sparse.block_diag([own.basis for own in terms], "csr")
        self._indicators = _Indicators(terms, weights > 0, sample.codes, class_count)

    def _runs(self, coefficients: np.ndarray) -> Iterator[tuple["_Run", np.ndarray, np.ndarray]]:
        """Yield each run of rows, and their log probabilities and probabilities by class and row."""
        by_cell = self._basis @ coefficients
        for run in self._indicators:
            scores = self.contrasts.T @ (run.matrix @ by_cell).T
            scores -= scores.max(axis=0)
            odds = np.exp(scores)
            totals = odds.sum(axis=0)
            yield run, scores - np.log(totals), np.divide(odds, totals, out=odds)

    def log_probabilities(self, coefficients: np.ndarray) -> np.ndarray:
        """log P(class | row), by class and row."""
        return np.hstack([logs for _, logs, _ in self._runs(coefficients)])

    def log_loss(self, coefficients: np.ndarray, factor: float = 1) -> float:
        """The weighted mean of −log P(class | row), with the log odds divided by a factor."""
        runs = self._runs(coefficients / factor)
        return -float(sum(self.weights[run.rows] @ logs[self._own(run)] for run, logs, _ in runs) / self.weights.sum())

    def _own(self, run: "_Run") -> tuple[np.ndarray, np.ndarray]:
        """The index of each row's own class, in an array by class and row."""
        return self.classes[run.rows], np.arange(run.matrix.shape[0])

    def fit(self, penalties: np.ndarray, start: np.ndarray | None, tolerance: float) -> np.ndarray:
        """Minimise Σ weight · −log P(class | row) + ½ Σ penalty · coefficient², by L-BFGS from ``start`` or 0."""
        total_weight = max(self.weights.sum(), 1)
        first = np.zeros((len(penalties), len(self.contrasts))) if start is None else start
        # Each coefficient is scaled by an estimate of the Hessian's diagonal, which saves most of the iterations.
        scale = np.sqrt(total_weight / (self._curvatures(first) + penalties))[:, None]

        def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = scaled.reshape(first.shape) * scale
            pull = penalties[:, None] * coefficients
            loss, by_cell = np.vdot(pull, coefficients) / 2, np.zeros((self._basis.shape[0], len(self.contrasts)))
            for run, logs, residuals in self._runs(coefficients):
                own, weights = self._own(run), self.weights[run.rows]
                loss -= weights @ logs[own]
                residuals[own] -= 1
                residuals *= weights
                by_cell += run.transpose @ (residuals.T @ self.contrasts.T)
            gradient = self._basis.T @ by_cell + pull
            bar.update()
            return loss / total_weight, (gradient * scale).ravel() / total_weight

        bounds = None
        if self._signs.any():  # There are then two classes, and the one contrast is for the second.
            bounds = optimize.Bounds(np.where(self._signs > 0, 0, -np.inf), np.where(self._signs < 0, 0, np.inf))
        options = {"ftol": tolerance, "gtol": 0, "maxiter": 500, "maxcor": 6 if first.size <= _MANY_COEFFICIENTS else 3}
        with progress(None, "Fitting", unit="pass") as bar:
            found = optimize.minimize(
                objective, (first / scale).ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options=options
            )
        return found.x.reshape(first.shape) * scale

    def adapted(self, common: np.ndarray, penalties: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """A penalty for each term that suits the size of its coefficients, which were fitted under ``penalties``.

        This is a step of empirical Bayes: the number of coefficients that the data determine, over the sum of their
        squares. A term that the data say little about stays near its ``common`` penalty.
        """
        curvatures = self._curvatures(coefficients)
        determined = np.bincount(self._term_of, len(self.contrasts) * curvatures / (curvatures + penalties))
        squares = np.bincount(self._term_of, (coefficients**2).sum(axis=1))
        own = (determined[self._term_of] + _TRUST) / (squares[self._term_of] + _TRUST / common)
        return np.where(self.degrees == 0, common, own)

    def _curvatures(self, coefficients: np.ndarray) -> np.ndarray:
        """About the diagonal of the log-likelihood's Hessian."""
        spread = sum(self.weights[run.rows] @ (1 - (own**2).sum(axis=0)) for run, _, own in self._runs(coefficients))
        return spread / (self._parts * len(self.contrasts)) * self._mean_squares


class _Run(NamedTuple):
    """Some consecutive rows of the indicators."""

    rows: slice
    matrix: sparse.csr_array
    transpose: sparse.csc_array


class _Indicators:
    """The block-diagonal matrix with a 1 at each cell of each regression's rows, as an iterable of runs.

    It is the largest thing that a fit holds. So only its cells are kept, in the narrowest type, and each pass makes
    the runs' matrices in turn. With many classes that is a small part of a pass. With few, a few runs are made once.
    """

    def __init__(self, terms: Sequence[Terms], is_used: np.ndarray, codes: Any, class_count: int) -> None:
        firsts = offsets_of([own.basis.shape[0] for own in terms])
        self._width, cell_type = firsts[-1], np.min_scalar_type(firsts[-1])
        chunks = (
            ((chunk.indices + first).astype(cell_type), np.diff(chunk.indptr))
            for own, rows, first in zip(terms, is_used, firsts, strict=False)
            for chunk in map(own.indicators, in_chunks(codes, np.flatnonzero(rows)))
        )
        self._parts = list(_joined(progress(chunks, "Listing terms")))
        most_kept = _FEW_RUNS if class_count <= _FEW_CLASSES else 1
        self._kept = list(self._made()) if len(self._parts) <= most_kept else None

    def __iter__(self) -> Iterator[_Run]:
        return iter(self._kept or self._made())

    def _made(self) -> Iterator[_Run]:
        start, ones = 0, np.ones(max(len(cells) for cells, _ in self._parts))
        for cells, lengths in self._parts:
            arrays = ones[: len(cells)], cells.astype(np.int32), offsets_of(lengths).astype(np.int32)
            matrix = sparse.csr_array(arrays, shape=(len(lengths), self._width))
            yield _Run(slice(start, start + len(lengths)), matrix, matrix.T)
            start += len(lengths)


def _joined(chunks: Iterable[tuple[np.ndarray, np.ndarray]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Chunks of rows, each given as its cells and its rows' lengths, joined into runs of about `_RUN_CELLS`."""
    cells, lengths = [], []
    for own_cells, own_lengths in chunks:
        cells.append(own_cells)
        lengths.append(own_lengths)
        if sum(map(len, cells)) >= _RUN_CELLS:
            yield np.concatenate(cells), np.concatenate(lengths)
            cells, lengths = [], []
    if cells:
        yield np.concatenate(cells), np.concatenate(lengths)
