"""``pgm-geometry learn``: from a table file to a saved network."""

import argparse
import itertools
import math
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from pgm_geometry import limits
from pgm_geometry.cli.printing import print_fields, print_json
from pgm_geometry.cli.tables import add_table_arguments, check_output, read_table_argument
from pgm_geometry.display import counted
from pgm_geometry.errors import DataError, TooLargeError, listing, quoted
from pgm_geometry.io.column_plan import ColumnPlan
from pgm_geometry.io.storage import checked_extension, save
from pgm_geometry.learn.cross_validation import HeldOut, cross_validate
from pgm_geometry.learn.noting import reading_any_row, with_class
from pgm_geometry.learn.options import Options
from pgm_geometry.learn.streaming import LearntNetwork, learn_network
from pgm_geometry.models.network import Network, with_notes

EXAMPLE = """\
pgm-geometry learn titanic.csv --class-node Survived --cross-validate -o titanic.json
pgm-geometry learn loans.csv --class-node Repaid --labels Branch --sample-weight Cases -o loans.json
pgm-geometry learn survey.xlsx --drop Comments --bins 4 Age=18,65 --missing '?' -o survey.json"""

_STRUCTURES = {"chow-liu": "Chow-Liu tree", "tan": "tree-augmented naive Bayes", "naive": "naive Bayes"}
_EDGES_SHOWN = 10
_MOST_BINS = 1000
_MOST_CELLS_IN_MEMORY = 2**26  # A larger table is a stream, unless the conditional objective is asked for.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    add = parser.add_argument
    add("-o", "--output", metavar="MODEL", required=True, help="the file to save; .json holds any network")
    add("--class-node", metavar="C", help="the column to predict")
    add("--structure", choices=list(_STRUCTURES), help="(default: tan with a class, else chow-liu)")
    add(
        "--objective",
        choices=["auto", "joint", "conditional"],
        default="auto",
        help="conditional fits the tables to predict the class, with the rows in memory; joint fits them to the "
        "counts (default: conditional wherever it is possible)",
    )
    add("--score", choices=["ll", "aic", "bic"], default="ll", help="aic and bic drop weak edges (default: ll)")
    add("--alpha", metavar="A", type=float, default=1.0, help="added to each count (default: 1)")
    add(
        "--cross-validate",
        metavar="K",
        type=int,
        nargs="?",
        const=5,
        help="also print accuracy, log-loss, AUC and recall on rows held out, in K folds (default: 5)",
    )
    add("--json", action="store_true", help="print JSON, with every edge")
    group = parser.add_argument_group("columns (IDs and dates are left out, and named)")
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    group.add_argument("--drop", metavar="COLUMN", help="leave these out", **several)
    group.add_argument("--labels", metavar="COLUMN", help="make each value of these a state", **several)
    group.add_argument("--sample-weight", metavar="COLUMN", help="how many times each row counts (default: NumCases)")
    group.add_argument(
        "--bins",
        metavar="BINS",
        help="cut numbers into ranges of about as many rows each: a count or auto for all columns (default: auto), "
        "COLUMN=COUNT, COLUMN=auto, or edges as in Age=18,65 (or Age=18, for one edge)",
        **several,
    )
    add_table_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    """Learn the network, cross-validate it if asked, save it, and print a summary."""
    structure: Any = arguments.structure or ("chow-liu" if arguments.class_node is None else "tan")
    _check_flags(arguments, structure)
    other_bins, bins = _read_bins(arguments.bins)
    checked_extension(arguments.output)
    check_output(arguments.output, arguments.data)
    with read_table_argument(arguments) as table:
        named = {name: getattr(arguments, name) for name in ("class_node", "sample_weight", "drop", "labels")}
        plan = ColumnPlan(table, bins=bins.items(), **named)
        options = Options(
            structure,
            class_node=None if structure == "chow-liu" else plan.class_node,
            root_node=plan.class_node if structure == "chow-liu" else None,
            score=arguments.score,
            alpha=arguments.alpha,
            sample_weight=plan.sample_weight,
            bins=plan.bins,
            other_bins=other_bins,
            finds_markers=False,  # The reader has, as --missing says.
        )
        options, learnt = _learn(plan, options, arguments.objective, table.rows)
        scores = None
        if count := arguments.cross_validate:
            flag = "--cross-validate"
            scores = cross_validate(plan.frames, options, learnt, count, categorical=plan.categorical, option_name=flag)
    save(_with_notes(learnt.network, plan, options.objective, scores), arguments.output)
    result = _result(arguments.output, options, plan, learnt, scores)
    if arguments.json:
        print_json(result)
    else:
        _print_summary(result)
        _print_edges(result)


def _learn(plan: ColumnPlan, options: Options, objective: str, rows: int) -> tuple[Options, LearntNetwork]:
    """The options with the objective that was used, and what was learnt. "auto" is conditional wherever it can be."""
    is_possible = options.class_node is not None and options.alpha > 0
    fits_in_memory = rows * len(plan.columns) <= _MOST_CELLS_IN_MEMORY
    if objective == "conditional" or (objective == "auto" and is_possible and fits_in_memory):
        conditional = replace(options, objective="conditional")
        with suppress(TooLargeError) if objective == "auto" else nullcontext():
            return conditional, learn_network(plan.frames, conditional)
    return options, learn_network(plan.frames, options)


def _with_notes(network: Network, plan: ColumnPlan, objective: str, scores: HeldOut | None) -> Network:
    """The network, noting how the file was spelt, its held-out scores, and that it must decide any row."""
    spelt = {name: own for name, own in plan.notes().items() if name in network.nodes}
    for name, own in spelt.items():
        own["missing"] = tuple(dict.fromkeys([*own["missing"], *network.notes[name].missing]))
    notes = with_class(network.notes.amended(spelt), plan.class_node, objective)
    network = with_notes(network, replace(notes, held_out=scores.as_notes() if scores else {}))
    return network if plan.class_node is None else reading_any_row(network, plan.class_node, plan.categorical)


def _check_flags(arguments: argparse.Namespace, structure: str) -> None:
    """Refuse flags that are out of range or that contradict one another."""
    if arguments.class_node is None and (structure != "chow-liu" or arguments.cross_validate is not None):
        flag = "--cross-validate" if structure == "chow-liu" else f"--structure {structure}"
        raise DataError(f"{flag} needs the column to predict. Name it with --class-node.")
    if arguments.cross_validate is not None and arguments.cross_validate < 2:
        raise DataError(f"--cross-validate needs 2 folds or more, not {arguments.cross_validate}.")
    if not 0 <= arguments.alpha <= limits.LARGEST_ALPHA:
        raise DataError(f"--alpha must be 0 or more, and at most {limits.LARGEST_ALPHA:.0e}, not {arguments.alpha:g}.")
    if arguments.objective == "conditional" and structure == "chow-liu":
        raise DataError("--objective conditional needs --class-node, and the structure tan or naive.")
    if arguments.objective == "conditional" and arguments.alpha == 0:
        raise DataError("--objective conditional gives every row a posterior, so it needs an --alpha above 0.")
    if structure == "naive" and arguments.score != "ll":
        raise DataError("--score chooses edges, and naive Bayes has none to choose. Leave it out.")


def _read_bins(words: list[str]) -> tuple[Any, dict[str, Any]]:
    """The words of ``--bins`` as the choice for columns that it does not name, and the choice for each that it does."""
    count, by_column = "auto", {}
    for word in words:
        name, _, text = word.rpartition("=")
        choice = _parse_bins(text)
        if name and choice:
            by_column[name] = choice
        elif choice and not isinstance(choice, tuple):
            count = choice
        else:
            raise DataError(
                f"--bins takes a count from 2 to {_MOST_BINS:,}, auto, COLUMN=COUNT, or rising edges as in "
                f"Age=18,65, not {quoted(word)}."
            )
    return count, by_column


def _parse_bins(text: str) -> Any:
    """A count of bins, "auto", or rising edges separated by commas. None if the text is none of them."""
    if text == "auto":
        return text
    try:
        if text.isdecimal():
            return int(text) if 2 <= int(text) <= _MOST_BINS else None
        edges = tuple(map(float, text.removesuffix(",").split(",")))
    except ValueError:
        return None
    rising = all(low < high for low, high in itertools.pairwise((-math.inf, *edges, math.inf)))
    return edges if rising else None


def _result(
    path: str, options: Options, plan: ColumnPlan, learnt: LearntNetwork, scores: HeldOut | None
) -> dict[str, Any]:
    """The summary that ``--json`` prints, and from which the text is made."""
    states: Any = learnt.network.state_names
    changes, notes = learnt.changes, plan.notes()
    filled = [column.name for column in plan.columns if column.filled]
    unused = {name: "empty in the rows that count" for name in filled if changes.left_out.get(name) == "empty"}
    return {
        "model": path,
        "structure": options.structure,
        "objective": options.objective,
        "class_node": plan.class_node,
        "sample_weight": plan.sample_weight,
        "rows": learnt.network.notes.training_rows,
        "nodes": list(states),
        "left_out": changes.left_out | unused | plan.left_out,
        "blanks": {each.name: each.markers for each in plan.columns if each.markers and each.name in states},
        "merged": changes.merged,
        "pooled": {name: len(labels) for name, labels in changes.pooled.items()},
        "units": {name: notes[name]["unit"] for name in states if notes[name]["unit"]},
        "bins": {name: [s.right for s in own[:-1]] for name, own in states.items() if isinstance(own[0], pd.Interval)},
        "edges": [edge._asdict() for edge in learnt.edges],
        "cross_validation": scores and scores._asdict(),
    }


def _print_summary(result: dict[str, Any]) -> None:
    target = "" if result["class_node"] is None else f" for {result['class_node']}"
    size = f"{counted(len(result['nodes']), 'column')} of {counted(result['rows'], 'row')}"
    weighted = f", weighted by {result['sample_weight']}" if result["sample_weight"] else ""
    fields = {"Learnt": f"{_STRUCTURES[result['structure']]}{target}, from {size}{weighted}"}
    if result["class_node"] is not None:
        aim = f"predict {result['class_node']}" if result["objective"] == "conditional" else "the counts"
        fields["Objective"] = f"{result['objective']}, so the tables are fitted to {aim}"

    def add(title: str, key: str, show: Callable[[Any], str], remark: str = "") -> None:
        if result[key]:
            fields[title] = ", ".join(f"{name} ({show(own)})" for name, own in result[key].items()) + remark

    add("Left out", "left_out", str, ". --labels keeps a column.")
    add("Blanks", "blanks", listing, ". --missing says which labels are.")
    add("Merged", "merged", lambda own: listing(own, 4, lambda label: f"{quoted(label)} as {quoted(own[label])}"))
    add("Pooled", "pooled", lambda labels: counted(labels, "rare label"), ", as 'other'")
    add("Units", "units", str)
    if bins := result["bins"]:
        fields["Binned"] = listing(bins, 20, lambda name: f"{name} ({counted(len(bins[name]) + 1, 'range')})")
    print_fields(fields | _score_fields(result["cross_validation"]) | {"Saved": result["model"]})


def _score_fields(scores: dict[str, Any] | None) -> dict[str, str]:
    if scores is None:
        return {}
    folds, recall = scores["folds"], scores["recall"]
    fields = {
        "Accuracy": f"{scores['accuracy']:.1%} in {len(folds)} folds ({min(folds):.1%} to {max(folds):.1%}); "
        f"always guessing the commonest class gives {scores['baseline']:.1%}",
        "Log-loss": f"{scores['log_loss']:.3f} nats a row",
    }
    if scores["auc"] is not None:
        fields["AUC"] = f"{scores['auc']:.3f}" + ", the mean of each class against the rest" * (len(recall) > 2)
    return fields | {"Recall": listing(recall, 30, lambda name: f"{recall[name]:.1%} of {name}")}


def _print_edges(result: dict[str, Any]) -> None:
    edges = result["edges"][:_EDGES_SHOWN]
    if edges:
        print(f"\nStrongest edges ({len(edges)} of {len(result['edges']):,}), in bits of mutual information:")
    for edge in edges:
        conditional = result["structure"] == "tan" and edge["parent"] != result["class_node"]
        given = f", given {result['class_node']}" if conditional else ""
        print(f"  {edge['bits']:.4f}  {edge['parent']} → {edge['child']}{given}")
