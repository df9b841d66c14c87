"""From data to `Counts`: finding bins, encoding the columns, counting, and refusing columns that are no variables."""

from collections.abc import Callable, Hashable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pgm_geometry.errors import DataError, TooLargeError
from pgm_geometry.labels.columns import encode_column
from pgm_geometry.learn.counting.bins import (
    AutoBins,
    QuantileSketch,
    bin_column,
    holds_numbers,
    numbers_to_bin,
)
from pgm_geometry.learn.counting.columns import (
    FEW_STATES,
    ColumnFault,
    States,
    blank_cells,
    discover_states,
    refuse_columns,
)
from pgm_geometry.learn.counting.counts import NO_CLASS, CodedRows, Counts, check_size, count_classes, count_states
from pgm_geometry.learn.counting.pair_counts import count_pairs
from pgm_geometry.learn.counting.sources import (
    NO_ROWS,
    NO_WEIGHT,
    ByColumn,
    DataSource,
    SingleFrame,
    Table,
    checked_weights,
    relabelled,
)
from pgm_geometry.progress import progress


@dataclass(frozen=True)
class CountOptions:
    """How to count any part of the data. `pipeline.Training` makes one, and it is all that a Dask worker is sent.

    Attributes
    ----------
    features, class_node
        The columns that become nodes. ``class_node`` may be None.
    weight_column, weights
        The rows' weights, as the name of a column or as an array. At most one is given.
    declared_states
        The states that the user listed for some columns.
    bin_edges
        The cuts of each column whose bins are known.
    bin_counts
        The number of quantile bins, or the way to choose it, for each column whose cuts must first be found.
    binned_if_numbers
        The columns of ``bin_counts`` that the user did not name. Text, flags and IDs among them stay unbinned.
    relabelling
        For some columns, what each label that changes becomes. None is a blank.
    amounts
        For some columns of text, the number of each label. Any other label is a blank.
    pairs
        Whether to count pairs of states, which only naive Bayes does without.
    refuses_ids
        Whether a column with a state for most rows is an error.
    """

    features: list[Hashable]
    class_node: Hashable = None
    weight_column: Hashable = None
    weights: np.ndarray | None = None
    declared_states: Mapping[Hashable, States] = field(default_factory=dict)
    bin_edges: Mapping[Hashable, tuple[float, ...]] = field(default_factory=dict)
    bin_counts: Mapping[Hashable, int | AutoBins] = field(default_factory=dict)
    binned_if_numbers: Set[Hashable] = frozenset()
    relabelling: Mapping[Hashable, Mapping[Hashable, Hashable]] = field(default_factory=dict)
    amounts: Mapping[Hashable, Mapping[Hashable, float]] = field(default_factory=dict)
    pairs: bool = True
    refuses_ids: bool = True


@dataclass(frozen=True)
class CodedFrame:
    """A frame's usable rows as codes, which can be counted again and again. The attributes are as in `Counts`."""

    names: list[Hashable]
    states: list[States]
    class_node: Hashable
    classes: States
    rows: CodedRows
    unclassed: int = 0

    def count(self, *, pairs: bool = True) -> Counts:
        """The counts of the rows."""
        rows = self.rows
        if pairs and self.names:
            state_counts, pair_counts = count_pairs(rows)
        else:
            state_counts, pair_counts = count_states(rows), []
        variables = self.names, self.states, self.class_node, self.classes
        return Counts(*variables, count_classes(rows), state_counts, pair_counts, rows.length, self.unclassed)

    def weighted(self, weights: np.ndarray) -> "CodedFrame":
        """The same rows with other weights. Those of weight 0 are left out."""
        rows, kept = self.rows, np.flatnonzero(weights)
        columns = [codes.take(kept) for codes in rows.columns]
        classes = None if rows.classes is None else rows.classes.take(kept)
        rows = replace(rows, length=len(kept), columns=columns, classes=classes, weights=weights.take(kept))
        return replace(self, rows=rows, unclassed=0)


def count_data(source: DataSource, options: CountOptions) -> Counts:
    """Count all of the data, or raise a `DataError` if no model can be made of it.

    The data is read once, or twice if quantiles are needed.
    """
    options, counts = _binned(source, options, lambda cut: source.summarise(partial(_count_frame, cut)))
    _check_counts(counts, options)
    return counts


def code_data(source: SingleFrame, options: CountOptions) -> CodedFrame:
    """Encode a frame for a learner that needs the rows themselves. It refuses just what `count_data` does."""
    options, coded = _binned(source, options, lambda cut: _code_frame(cut, source.columns))
    _check_counts(coded.count(pairs=False), options)
    return coded


def _binned(source: DataSource, options: CountOptions, read: Callable[[CountOptions], Any]) -> tuple[CountOptions, Any]:
    """The options with every bin's edges, and what ``read`` makes of those.

    Automatic bins are made coarser for as long as their counts would be too large, which is seen before counting.
    """
    while True:
        cut = _with_quantile_edges(source, options) if options.bin_counts else options
        try:
            return cut, read(cut)
        except TooLargeError:
            coarser = {
                name: own.coarser() if isinstance(own, AutoBins) else own for name, own in options.bin_counts.items()
            }
            if coarser == options.bin_counts:
                raise
            options = replace(options, bin_counts=coarser)


def _check_counts(counts: Counts, options: CountOptions) -> None:
    """Refuse counts of no rows, and features that are all blank or that have a state for most rows, as an ID has."""
    if counts.rows == 0:
        if counts.unclassed:
            refuse_columns({options.class_node: ColumnFault.ALL_BLANK})
        is_weighted = options.weights is not None or options.weight_column is not None
        raise DataError(NO_WEIGHT if is_weighted else NO_ROWS)
    total_weight = counts.class_counts.sum()
    by_state = counts.state_counts.sum(axis=0)
    running_seen = np.append(0, np.cumsum(by_state > 0))
    states_seen = np.diff(running_seen[counts.offsets])
    faults = {}
    for column in np.flatnonzero((states_seen == 0) | (states_seen > FEW_STATES)):
        name = counts.names[column]
        own = by_state[counts.offsets[column] : counts.offsets[column + 1]]
        filled_rows = counts.rows * own.sum() / total_weight
        is_chosen = name in options.declared_states or name in options.bin_edges
        if states_seen[column] == 0:
            faults[name] = ColumnFault.ALL_BLANK
        elif options.refuses_ids and not is_chosen and states_seen[column] > max(filled_rows, own.sum()) / 2:
            faults[name] = ColumnFault.LIKE_AN_ID
    refuse_columns(faults)


def _with_quantile_edges(source: DataSource, options: CountOptions) -> CountOptions:
    """The options with each number of bins turned into edges, by a first pass over the data."""
    if not source.is_repeatable:
        raise DataError(
            "Quantile bins need a first pass over the data, and an iterator can be read only once. Give the "
            "edges, as in bins={'age': [18, 40, 65]}, or pass a list of frames or a Dask DataFrame."
        )
    sketches = source.summarise(partial(_sketch_frame, options))
    edges = dict(options.bin_edges)
    for name, sketch in sketches.items():
        bin_count = options.bin_counts[name]
        if name not in options.binned_if_numbers or sketch.is_measurement(name, bin_count):
            edges[name] = sketch.edges(bin_count)
    return replace(options, bin_edges=edges, bin_counts={})


def usable_rows(options: CountOptions, table: Table) -> tuple[Table, np.ndarray | None, int]:
    """The relabelled rows that have a class and a weight above 0, their weights, and the number that lacked a class."""
    columns = {**table, **{name: relabelled(table[name], changes) for name, changes in options.relabelling.items()}}
    columns |= {name: table[name].astype(object).map(own).astype(float) for name, own in options.amounts.items()}
    index, weights = next(iter(table.values())).index, options.weights
    if options.weight_column is not None:
        weights = checked_weights(columns[options.weight_column], index)
    keep = np.ones(len(index), dtype=bool) if weights is None else weights > 0
    unclassed = 0
    if options.class_node is not None:
        lacks_class = blank_cells(columns[options.class_node])
        unclassed = int(np.count_nonzero(keep & lacks_class))
        keep &= ~lacks_class
    if keep.all():
        return columns, weights, unclassed
    rows, index = np.flatnonzero(keep), index[keep]
    kept = {name: pd.Series(own.array.take(rows), index, own.dtype, name, copy=False) for name, own in columns.items()}
    return kept, None if weights is None else weights[rows], unclassed


def _sketch_frame(options: CountOptions, table: Table) -> ByColumn:
    """The quantile sketch of each column in one frame that may need bins."""
    columns, weights, _ = usable_rows(options, table)
    return ByColumn(
        (name, QuantileSketch.of(numbers_to_bin(columns[name]), weights))
        for name in progress(options.bin_counts, "Finding quantiles")
        if name not in options.binned_if_numbers or holds_numbers(columns[name])
    )


def _count_frame(options: CountOptions, table: Table) -> Counts:
    return _code_frame(options, table).count(pairs=options.pairs)


def _code_frame(options: CountOptions, table: Table) -> CodedFrame:
    columns, weights, unclassed = usable_rows(options, table)
    nodes = options.features if options.class_node is None else [*options.features, options.class_node]
    encoded = {name: _encode(options, name, columns[name]) for name in progress(nodes, "Reading columns")}
    refuse_columns({name: found for name, found in encoded.items() if isinstance(found, ColumnFault)})
    class_codes, classes = encoded.pop(options.class_node, (None, NO_CLASS))
    codes = [own for own, _ in encoded.values()]
    states = [own for _, own in encoded.values()]
    sizes = [len(own.labels) for own in states]
    check_size(dict(zip(encoded, sizes, strict=True)), len(classes.labels), pairs=options.pairs)

    rows = CodedRows(len(next(iter(columns.values()))), codes, sizes, class_codes, len(classes.labels), weights)
    return CodedFrame(options.features, states, options.class_node, classes, rows, unclassed)


def _encode(options: CountOptions, name: Hashable, column: pd.Series) -> Any:
    """A column's codes and states, or else its `ColumnFault`."""
    if name in options.declared_states:
        states = options.declared_states[name]
        return encode_column(column, states.labels), states
    return bin_column(column, options.bin_edges[name]) if name in options.bin_edges else discover_states(column)
