"""The one learning pipeline: from a source of rows and a set of options to counts, and then to a model."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from pgm_geometry.errors import DataError, listing, quoted, warn
from pgm_geometry.labels.columns import BLANK, encode_column
from pgm_geometry.labels.notes import Notes
from pgm_geometry.learn.column_rules import EMPTY, ColumnChanges, choose_changes, warn_of_unchanged
from pgm_geometry.learn.conditional.fit import fit_conditional, training_set_of_frame, training_set_of_presence
from pgm_geometry.learn.counting.counts import Counts
from pgm_geometry.learn.counting.frames import CodedFrame, code_data, count_data
from pgm_geometry.learn.counting.presence import as_presence, count_presence
from pgm_geometry.learn.counting.sources import DataSource, SingleFrame
from pgm_geometry.learn.fitting import fit_multinet, fit_network
from pgm_geometry.learn.noting import training_notes, with_class
from pgm_geometry.learn.options import Options, count_options
from pgm_geometry.learn.trees import Constraints, edge_pairs, read_constraints
from pgm_geometry.models.network import Network, with_notes
from pgm_geometry.progress import showing_progress


class Training:
    """A source of rows, with the options matched to its columns. Nothing is counted until it is asked for.

    Unless it is ``quiet``, it warns of what `column_rules` change.

    Attributes
    ----------
    counting, constraints
        How to count the rows, and what the tree must obey.
    changes
        What the rules made of the columns. An iterator allows them no first pass, so there they change nothing.
    """

    def __init__(self, source: DataSource, options: Options, *, quiet: bool = False) -> None:
        self.source, self.options = source, options
        self.counting, self.changes = count_options(source, options), ColumnChanges()
        required = edge_pairs(options.required_edges, "required_edges")
        edges = options.root_node, required, edge_pairs(options.forbidden_edges, "forbidden_edges")
        self.constraints = read_constraints(self.counting.features, source.find, *edges, self.counting.class_node)
        named = self.constraints.root, *chain(*self.constraints.required, *self.constraints.forbidden)
        self._wanted = {self.counting.features[position] for position in named if position is not None}
        if options.applies_rules and source.is_repeatable:
            self._apply_rules()
            self.constraints = read_constraints(self.counting.features, source.find, *edges, self.counting.class_node)
        if not quiet:
            self.changes.report()

    def _apply_rules(self) -> None:
        with showing_progress(self.options.show_progress):
            changes = choose_changes(self.source, self.counting, self._wanted, finds_markers=self.options.finds_markers)
        left_out = changes.left_out
        if left_out and (len(left_out) == len(self.counting.features) or self._wanted & left_out.keys()):
            if set(left_out.values()) == {EMPTY} or self._wanted & left_out.keys():
                self.counts()  # It says whether rows, classes or cells are lacking.
            reasons = listing(left_out, 10, lambda name: f"{quoted(name)} ({left_out[name]})")
            raise DataError(
                f"No column is left to learn from, without {reasons}. To keep one as it is, make it a Categorical, or "
                "give it to --labels on the command line."
            )
        self.counting, self.changes = changes.applied_to(self.counting), changes

    def counts(self) -> Counts:
        """The counts of all the rows."""
        counts = count_data(self.source, self.counting)
        if self.options.applies_rules and not self.source.is_repeatable:
            warn_of_unchanged(counts, self.counting, self._wanted, self.options.bins)
        return counts

    def coded(self, task: str, *, pairs: bool = True) -> CodedFrame:
        """The rows themselves, as codes, for a ``task`` that goes over them many times."""
        if not isinstance(self.source, SingleFrame):
            raise DataError(
                f"{task} needs the rows in memory, and cannot take a stream or a Dask frame. Pass one DataFrame, such "
                "as a sample."
            )
        return code_data(self.source, replace(self.counting, pairs=pairs))

    def fit(self) -> Any:
        """The `Network`, which lists the features in order and then the class, or else the `Multinet`, with notes."""
        with showing_progress(self.options.show_progress):
            if self.options.objective == "joint":
                counts = self.counts()
                model = fit_counts(counts, self.options, self.constraints)
            else:
                coded = self.coded("objective='conditional'", pairs=False)
                data = training_set_of_frame(coded, dict(self.source.data.dtypes.items()), self.options)
                del coded  # The training set has its own copy of the rows.
                _check_classes(counts := data.counts)
                model = fit_conditional(data, self.options, self.constraints, expects_blanks=True)
        notes = training_notes(counts).amended(self.changes.notes())
        return with_notes(model, with_class(notes, counts.class_node, self.options.objective))

    def network(self) -> Network:
        """The fitted network, with its nodes in the order of the data's columns."""
        fitted = self.fit()
        nodes = (fitted.nodes[name] for name in self.source.names if name in fitted.nodes)
        return Network(nodes, notes=fitted.notes, trusted=True)


def fit_counts(counts: Counts, options: Options, constraints: Constraints | None = None) -> Any:
    """The network or multinet that is fitted to some counts. It warns if rows lacked a class."""
    _check_classes(counts)
    if options.structure == "multinet":
        return fit_multinet(counts, options.alpha, options.score)
    return fit_network(counts, options.alpha, options.score, constraints)


def fit_presence(matrix: Any, labels: pd.Series, options: Options) -> Any:
    """`Training.fit` for a sparse matrix, of which only whether each cell is zero counts."""
    training = Training(SingleFrame(labels.to_frame()), replace(options, bins=None))
    by_class, weights = training.counts(), training.counting.weights  # The labels alone find and check the classes.
    _check_classes(by_class)
    codes = encode_column(labels, by_class.classes.labels, unknown="missing")
    kept = np.flatnonzero((codes != BLANK) & (weights is None or weights > 0))
    presence, codes, weights = as_presence(matrix)[kept], codes[kept], None if weights is None else weights[kept]
    pairs = options.pairs and options.objective == "joint"
    counts = count_presence(presence, labels.name, by_class.classes, codes, weights, pairs=pairs)
    if options.objective == "joint":
        model = fit_counts(counts, options)
    else:
        data = training_set_of_presence(counts, presence, codes, weights, options)
        model = fit_conditional(data, options, Constraints(counts.names), expects_blanks=False)
    return with_notes(model, with_class(Notes(training_rows=counts.rows), labels.name, options.objective))


def _check_classes(counts: Counts) -> None:
    """Refuse a class with one state, and warn of the rows that were dropped because their class is blank."""
    name, rows = counts.class_node, counts.unclassed
    if name is not None and len(counts.classes.labels) == 1:
        raise DataError(
            f"{quoted(name)} holds only one class, {quoted(counts.classes.labels[0])}, so there is nothing to decide. "
            "Add rows of another class. If a blank stands for one, fill it in."
        )
    if rows:
        subject = "1 row was" if rows == 1 else f"{rows:,} rows were"
        warn(f"{subject} dropped, because the class {quoted(name)} is blank there.")
