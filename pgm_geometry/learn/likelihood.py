"""How well a network or a mixture fits data."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgm_geometry import limits
from pgm_geometry.adapters.pgmpy_models import Regression, is_gaussian, read_gaussian
from pgm_geometry.errors import DataError, ModelError, listing, quoted
from pgm_geometry.inference.rows import distinct_rows
from pgm_geometry.labels.columns import BLANK, as_numbers
from pgm_geometry.labels.encoder import Codes, Encoder, check_unknown
from pgm_geometry.labels.frames import as_frame
from pgm_geometry.labels.matching import as_number
from pgm_geometry.learn.counting.sources import NO_ROWS
from pgm_geometry.learn.mutual_information import nats_per_unit
from pgm_geometry.models.diagram import Diagram
from pgm_geometry.models.multinet import Multinet
from pgm_geometry.models.network import Network, ancestral_set, graph_of, topological_order
from pgm_geometry.progress import progress
from pgm_geometry.surface.distribution import Distribution
from pgm_geometry.surface.posteriors import read_density

_BATCH_CELLS = 2**22


def log_likelihood(model: Any, data: object, *, unknown: str | None = None) -> pd.Series:
    """The natural log of each row's probability under a model.

    Parameters
    ----------
    model : DiscreteBayesianNetwork, LinearGaussianBayesianNetwork or TreeMixture
        A network may have any structure, learned or not. A Gaussian one gives the log of a density, and is refused if
        a node's variance is 0.
    data : DataFrame
        Blank cells and absent columns are summed out exactly. Extra columns are ignored.
    unknown : {"raise", "missing"}, optional
        Whether a label that is not a state, or in a Gaussian network not a number, is an error or a blank.

    Returns
    -------
    Series
        With the data's index. An impossible row has −∞.

    Examples
    --------
    >>> import numpy as np, pandas as pd, pgm_geometry as pg
    >>> data = pd.DataFrame({"smoke": ["yes", "yes", None], "lung": ["yes", None, "yes"]})
    >>> np.exp(pg.log_likelihood(pg.example("asia"), data)).round(6).tolist()
    [0.05, 0.5, 0.055]
    """
    if is_gaussian(model):
        frame = as_frame(data)
        logs = gaussian_log_densities(read_gaussian(model), frame, unknown)
        return pd.Series(logs, index=frame.index, name="log_likelihood")
    plain = read_density(model)
    codes = encoder_for(plain).frame(data, unknown=unknown)
    logs = Distribution.of(plain, {}).log_joint(codes.columns, len(codes.index))
    return pd.Series(logs, index=codes.index, name="log_likelihood")


def kl_divergence(data: object, model: Any, *, base: float = math.e) -> float:
    """The Kullback-Leibler divergence Σ p·log(p / q) of a network, q, from the rows' frequencies, p.

    Parameters
    ----------
    data : DataFrame
        Without blanks. Nodes that have no column are summed out of the network.
    model : DiscreteBayesianNetwork or TreeMixture
    base : float
        The base of the logarithm: e for nats, 2 for bits.

    Returns
    -------
    float
        Infinite if the network makes any row impossible.

    Examples
    --------
    No tree can hold the one bit that ties two coins to their XOR.

    >>> import pandas as pd, pgm_geometry as pg
    >>> data = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "xor": [0, 1, 1, 0]})
    >>> round(pg.kl_divergence(data, pg.learn_chow_liu(data), base=2), 9)
    1.0
    """
    unit = nats_per_unit(base)
    plain = read_density(model)
    codes = encoder_for(plain).frame(data)
    rows, counts = _distinct_rows(codes)
    shares = counts / counts.sum()
    logs = Distribution.of(plain, {}).log_joint({name: own[rows] for name, own in codes.columns.items()}, len(rows))
    return max(float(shares @ (np.log(shares) - logs)), 0.0) / unit


def encoder_for(model: Network | Diagram | Multinet) -> Encoder:
    """The encoder for rows of a network's nodes, or of a mixture's features."""
    network = model.trees[0] if isinstance(model, Multinet) else model
    return Encoder(network.state_names, model.state_names, notes=model.notes)


def _distinct_rows(codes: Codes) -> tuple[np.ndarray, np.ndarray]:
    """The position of the first copy of each distinct row, and its number of copies. Blanks are refused."""
    if len(codes.index) == 0:
        raise DataError(NO_ROWS)
    for name, column in codes.columns.items():
        if column.min() == BLANK:
            raise DataError(
                f"Column {quoted(name)} is blank in row {quoted(codes.index[int(column.argmin())])}, so the "
                "rows have no joint frequencies. Pass data.dropna(), or compare models by log_likelihood."
            )
    firsts, copies = distinct_rows(codes.columns, len(codes.index))
    return firsts, np.bincount(copies)


def gaussian_log_densities(nodes: Sequence[Regression], frame: pd.DataFrame, unknown: str | None) -> np.ndarray:
    """The log density of each row's filled cells. With ``unknown="missing"``, a cell that is no number is a blank."""
    check_unknown(unknown)
    by_name = {node.name: node for node in nodes}
    positions = Encoder(dict.fromkeys(by_name, ())).find_columns(frame.columns.tolist())
    parents = {node.name: node.parents for node in nodes}
    needed = ancestral_set(graph_of(parents), positions)
    density = _Density([by_name[name] for name in topological_order(parents) if name in needed])

    logs = np.empty(len(frame))
    batch_rows = max(_BATCH_CELLS // len(needed), 1)
    for start in progress(range(0, len(frame), batch_rows), "Scoring"):
        batch = frame.iloc[start : start + batch_rows]
        values = np.full((len(needed), len(batch)), np.nan)
        for name, position in positions.items():
            values[density.numbers[name]] = _numbers(batch.iloc[:, position], unknown)
        logs[start : start + batch_rows] = density.log_values(values)
    return logs


def _numbers(column: pd.Series, unknown: str | None) -> np.ndarray:
    if unknown == "missing" and column.dtype.kind not in "biuf":
        column = column.astype(object).map(as_number)
    return as_numbers(column, "Correct the cell, or pass unknown='missing'.")


class _Density:
    """A network as z = A·(x − means), where z holds each node's residual in standard deviations.

    The z are independent standard normals, and A is triangular, since the nodes come with parents first.
    """

    def __init__(self, nodes: Sequence[Regression]) -> None:
        limits.check_limit(len(nodes), limits.GAUSSIAN_COLUMNS, "The Gaussian network has", "nodes", "Drop some.")
        exact = [node.name for node in nodes if not node.variance > 0]
        if exact:
            raise ModelError(
                f"The variance of {listing(exact)} is 0, as for a constant or a copy of another column, so rows have "
                "no density. Learn the tree without such columns."
            )
        self.numbers = {node.name: number for number, node in enumerate(nodes)}
        self.means, self.matrix = np.zeros(len(nodes)), np.zeros((len(nodes), len(nodes)))
        self.families = [[self.numbers[name] for name in (node.name, *node.parents)] for node in nodes]
        for node, (own, *parents) in zip(nodes, self.families, strict=True):
            intercept, *slopes = node.coefficients
            self.means[own] = intercept + self.means[parents] @ slopes
            self.matrix[own, [own, *parents]] = np.append(1, np.negative(slopes)) / math.sqrt(node.variance)

    def log_values(self, values: np.ndarray) -> np.ndarray:
        """The log densities of an array of shape (nodes, rows), in which NaN is a blank.

        Blanks are integrated out by least squares. With QR the columns of A for a row's blanks, they remove the part
        of z that Q spans, and divide the density by |det R|.
        """
        is_blank, is_infinite = np.isnan(values), np.isinf(values)
        centred = np.where(is_blank | is_infinite, 0, values - self.means[:, None])
        residuals = np.array([self.matrix[family[0], family] @ centred[family] for family in self.families])
        logs = np.log(self.matrix.diagonal()).sum() - (~is_blank).sum(axis=0) * math.log(2 * math.pi) / 2

        firsts, patterns = distinct_rows(dict(enumerate(is_blank)), values.shape[1])
        by_pattern = np.split(patterns.argsort(), np.bincount(patterns).cumsum()[:-1])
        for first, rows in zip(firsts, by_pattern, strict=True):
            if is_blank[:, first].any():
                basis, triangle = np.linalg.qr(self.matrix[:, is_blank[:, first]])
                residuals[:, rows] -= basis @ (basis.T @ residuals[:, rows])
                logs[rows] -= np.log(np.abs(triangle.diagonal())).sum()
        logs -= (residuals**2).sum(axis=0) / 2
        logs[is_blank.all(axis=0)] = 0
        logs[is_infinite.any(axis=0)] = -np.inf
        return logs
