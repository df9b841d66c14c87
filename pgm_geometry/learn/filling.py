"""Rewriting a frame by a model: its blanks filled in, or its cells as the model's states."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from pgm_geometry.adapters.influence_diagram import plain_model
from pgm_geometry.errors import ImpossibleEvidenceWarning, quoted, warn
from pgm_geometry.inference.roundoff import first_best, log_scale, tie_margin
from pgm_geometry.inference.rows import take_rows
from pgm_geometry.labels.columns import BLANK
from pgm_geometry.labels.encoder import Columns, Encoder
from pgm_geometry.labels.frames import as_frame
from pgm_geometry.labels.matching import label_index
from pgm_geometry.learn.likelihood import encoder_for
from pgm_geometry.models.multinet import multinet_of
from pgm_geometry.progress import progress
from pgm_geometry.surface.decision_surface import model_in
from pgm_geometry.surface.distribution import Distribution
from pgm_geometry.surface.posteriors import read_density

_BATCH_CELLS = 2**22  # Posteriors that are held at once.


def impute(model: Any, data: object) -> pd.DataFrame:
    """Fill each blank cell with its most probable state, given the filled cells of its row.

    Each cell is decided by itself, with the row's other blanks summed out, as `decision_surface` would decide it.
    Ties go to the first state. Where those states would together be impossible, the row's cells are filled one at a
    time instead, in the model's order, each given the earlier ones.

    Parameters
    ----------
    model : DiscreteBayesianNetwork or TreeMixture
        A network may have any structure, learned or not. Nodes without a column are summed out. A surface or a
        fitted classifier stands for its model.
    data : DataFrame
        A label that is not a state is an error.

    Returns
    -------
    DataFrame
        A copy in which only blanks have changed, and only in the model's columns. A blank in a binned column gets
        its bin, a ``pandas.Interval``. A column keeps its type if that can hold its new cells. An impossible row
        keeps its blanks, with an `ImpossibleEvidenceWarning`.

    Examples
    --------
    >>> import pandas as pd, pgm_geometry as pg
    >>> patients = pd.DataFrame({"smoke": ["yes", None], "bronc": [None, "no"], "dysp": ["yes", None]})
    >>> pg.impute(pg.example("asia"), patients)
      smoke bronc dysp
    0   yes   yes  yes
    1    no    no   no
    """
    plain, frame = read_density(model), as_frame(data)
    encoder = encoder_for(plain)
    positions, columns = _read_columns(encoder, frame)
    has_blank = np.zeros(len(frame), dtype=bool)
    for codes in columns.values():
        has_blank |= codes == BLANK
    rows = np.flatnonzero(has_blank)

    filled = {variable: codes.copy() for variable, codes in columns.items()}
    impossible = []
    batch_rows = max(_BATCH_CELLS // sum(len(encoder.state_names[variable]) for variable in columns), 1)
    for start in progress(range(0, len(rows), batch_rows), "Filling blanks"):
        batch = rows[start : start + batch_rows]
        is_possible, chosen = _consistent_states(Distribution.of(plain, {}), take_rows(columns, batch), len(batch))
        impossible += batch[~is_possible].tolist()
        for variable, best in chosen.items():
            is_wanted = is_possible & (columns[variable][batch] == BLANK)
            filled[variable][batch[is_wanted]] = best[is_wanted]
    if impossible:
        warn(
            f"{len(impossible):,} of {len(frame):,} rows {'is' if len(impossible) == 1 else 'are'} impossible under "
            f"the model (probability 0), and kept the blanks. The first is row {quoted(frame.index[impossible[0]])}.",
            ImpossibleEvidenceWarning,
        )

    result = frame.copy()
    for variable, position in positions.items():
        states = encoder.state_names[variable]
        result.isetitem(position, _filled_column(frame.iloc[:, position], states, columns[variable], filled[variable]))
    return result


def discretize(model: Any, data: object) -> pd.DataFrame:
    """Bin and label a frame as a model does, for pgmpy's own methods, which need each cell to be a state.

    pgmpy's ``predict`` reads a raw integer in a binned column as the position of a bin, and gives no warning.

    Parameters
    ----------
    model : DiscreteBayesianNetwork, InfluenceDiagram or TreeMixture
    data : DataFrame
        A label that is not a state is an error.

    Returns
    -------
    DataFrame
        A copy in which each of the model's columns has its node's exact name, and is a Categorical of the node's
        states, in order. Blanks stay blank, and other columns are left as they are.

    Examples
    --------
    >>> import pandas as pd, pgm_geometry as pg
    >>> data = pd.DataFrame({"age": [25, 30, 61, 70], "retired": ["no", "no", "yes", "yes"]})
    >>> model = pg.learn_chow_liu(data, bins={"age": [60]})
    >>> pg.discretize(model, pd.DataFrame({"Age": [1, 64], "retired": [" No", None]}))
                age retired
    0  (-inf, 60.0]      no
    1   (60.0, inf]     NaN
    """
    frame = as_frame(data)
    model = model_in(model)
    encoder = encoder_for(multinet_of(model) or plain_model(model))
    positions, columns = _read_columns(encoder, frame)
    result, names = frame.copy(), frame.columns.tolist()
    for variable, position in positions.items():
        states = label_index(encoder.state_names[variable])
        if states.hasnans:  # A state may be named None, which a category may not.
            result.isetitem(position, _objects([*states, np.nan]).take(columns[variable]))
        else:
            result.isetitem(position, pd.Categorical.from_codes(columns[variable].copy(), states))
        names[position] = variable
    return result if names == frame.columns.tolist() else result.set_axis(label_index(names), axis=1)


def _read_columns(encoder: Encoder, frame: pd.DataFrame) -> tuple[dict[Hashable, int], Columns]:
    """The position and the codes of each variable's column."""
    positions = encoder.find_columns(frame.columns.tolist())
    return positions, {v: encoder.column(v, frame.iloc[:, position]) for v, position in positions.items()}


def _consistent_states(
    distribution: Distribution, columns: Columns, rows: int
) -> tuple[np.ndarray, dict[Hashable, np.ndarray]]:
    """`_most_probable_states`, but chosen one after another in the rows that they would make impossible."""
    gaps = [variable for variable, codes in columns.items() if codes.min() == BLANK]
    is_possible, chosen = _most_probable_states(distribution, columns, rows, gaps)
    filled = {v: np.where(codes == BLANK, chosen.get(v, BLANK), codes) for v, codes in columns.items()}
    clashes = np.flatnonzero(is_possible & (distribution.log_joint(filled, rows) == -np.inf))
    own = dict(take_rows(columns, clashes))
    for variable in chosen:
        if (own[variable] == BLANK).any():
            best = _most_probable_states(distribution, own, len(clashes), [variable])[1][variable]
            chosen[variable][clashes] = own[variable] = np.where(own[variable] == BLANK, best, own[variable])
    return is_possible, chosen


def _most_probable_states(
    distribution: Distribution, columns: Columns, rows: int, variables: Sequence[Hashable]
) -> tuple[np.ndarray, dict[Hashable, np.ndarray]]:
    """Whether each row is possible, and each row's most probable state of some variables."""
    total, posteriors = distribution.posteriors(columns, rows, variables)
    scale = max(log_scale(node.table for node in network.nodes.values()) for network in distribution.networks)
    tie = tie_margin(scale, len(distribution.state_names))
    with np.errstate(divide="ignore"):
        return total > -np.inf, {variable: first_best(np.log(own), tie) for variable, own in posteriors.items()}


def _filled_column(column: pd.Series, states: Sequence[Hashable], codes: np.ndarray, filled: np.ndarray) -> pd.Series:
    """The column with a label in each cell whose code has changed. It is spelled as elsewhere in the column."""
    rows = np.flatnonzero(filled != codes)
    if len(rows) == 0:
        return column
    used, choices = np.unique(filled[rows], return_inverse=True)
    labels = []
    for code in used.tolist():
        first = int((codes == code).argmax())
        has_spelling = codes[first] == code and not isinstance(states[code], pd.Interval)
        labels.append(column.iloc[first] if has_spelling else states[code])

    if isinstance(column.dtype, pd.CategoricalDtype):
        known = set(column.cat.categories)
        new = [label for label in labels if label not in known]
        if new:  # Ordered categories have no place for a new one.
            column = column.astype(object) if column.cat.ordered else column.cat.add_categories(label_index(new))
    typed = _in_type(labels, column.dtype)
    cells = column.astype(typed.dtype).array.copy()
    cells[rows] = typed.array.take(choices)
    return pd.Series(cells, index=column.index, dtype=typed.dtype)


def _in_type(labels: list[Any], dtype: Any) -> pd.Series:
    """The labels in the given type if that leaves them as they are, and otherwise as objects."""
    objects = pd.Series(_objects(labels), dtype=object)
    if dtype.kind != "f" or not any(isinstance(label, bool | np.bool_) for label in labels):
        with suppress(TypeError, ValueError, OverflowError, NotImplementedError):
            typed = objects.astype(dtype)
            if typed.tolist() == labels:
                return typed
    return objects


def _objects(labels: list[Any]) -> np.ndarray:
    """An array of the labels, in which a tuple is one cell."""
    return np.fromiter(labels, dtype=object, count=len(labels))
