"""``pgm-geometry audit``: the whole rule in words, how well it does, and which findings it turns on."""

import argparse
import math
from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from pgm_geometry import audit
from pgm_geometry.audit import Conflicts, Performance, Rules
from pgm_geometry.audit.performance import detection_rates, headline, read_outcomes
from pgm_geometry.audit.simplify import Simplification, simplify
from pgm_geometry.cli.options import add_surface_arguments, assignments, read_surface, state_list
from pgm_geometry.cli.printing import (
    attributes,
    findings_text,
    nested,
    print_joint,
    print_json,
    print_paragraph,
    print_table,
    records,
)
from pgm_geometry.cli.tables import add_table_arguments, check_output, rows_for
from pgm_geometry.display import name_text, percentage
from pgm_geometry.errors import TooLargeError, listing, warn
from pgm_geometry.io.storage import checked_extension, save
from pgm_geometry.labels.matching import find_name, is_blank
from pgm_geometry.labels.notes import Notes
from pgm_geometry.report.parts import is_hand_built
from pgm_geometry.surface.decision_surface import DecisionSurface, arguments_of, rule_of
from pgm_geometry.surface.rule import Rule

EXAMPLE = """\
pgm-geometry audit asia --target lung --observed asia smoke xray dysp
pgm-geometry audit asia --target lung --leaves --data cases.csv --by ward
pgm-geometry audit asia --target lung --observed asia smoke xray dysp --simplify -o smaller.json
pgm-geometry audit asia --target lung --observed asia xray --option yes --orders xray=no,yes asia=no,yes --json"""

_FINDINGS_SHOWN = 20
_GROUP_LINES = 40
_ROWS_GIVEN = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_surface_arguments(parser, reads_table=True)
    add_table_arguments(parser, "--data")
    parser.add_argument("--by", metavar="COLUMN", help="a column of --data whose groups are also scored apart")
    parser.add_argument("--max-rules", metavar="N", type=int, default=12, help="the most if-then lines (default: 12)")
    parser.add_argument("--json", action="store_true", help="print JSON, with every finding")
    add = parser.add_argument_group("an expert's directions").add_argument
    add("--option", metavar="S", help="the option that --orders is about")
    add("--orders", metavar="V=S,S", nargs="+", action="extend", help="V's states, from least to most in favour of it")
    add = parser.add_argument_group("the arcs that matter").add_argument
    add("--simplify", action="store_true", help="cut arcs while the decisions stay")
    add("--tolerance", metavar="P", type=float, help="the share of each option's decisions to risk (default: 0.01)")
    add("-o", "--output", metavar="FILE", help="save the smaller model; .json keeps its target and options too")


def run(arguments: argparse.Namespace) -> None:
    if (arguments.option is None) != (arguments.orders is None):
        raise ValueError("--option and --orders go together. Give both, or neither.")
    if arguments.by is not None and arguments.data is None:
        raise ValueError("--by names a column of --data. Give that too.")
    surface = read_surface(arguments)
    rule, data = rule_of(surface), rows_for(arguments, surface, labels=[] if arguments.by is None else [arguments.by])
    violations = arguments.orders and audit.violations(surface, arguments.option, _orders(arguments.orders, surface))
    rules = audit.rules(surface, data=data, max_rules=arguments.max_rules)
    smaller = _simplified(surface, data, arguments)
    importance = audit.importance(surface, data=data)
    performance = conflicts = None
    if data is None:
        can_score = not rule.has_utilities and not rule.notes.training_rows
    else:
        can_score = arguments.by is not None or read_outcomes(surface, data).max() >= 0
        if is_hand_built(arguments_of(surface).model):
            try:
                conflicts = audit.conflicts(surface, data)
            except TooLargeError as error:
                warn(f"The tables were not checked against the rows. {error}")
    if can_score:
        performance = audit.performance(surface, data=data, by=arguments.by)
    if arguments.json:
        checks = {
            "held_out": dict(rule.notes.held_out),
            "conflicts": conflicts and _conflicts_json(conflicts),
            "simplify": smaller and {"arcs": records(smaller.arcs), **attributes(smaller, "recall", "error", "rows")},
        }
        print_json({"target": surface.target, **_audit_json(rules, performance, importance, violations), **checks})
        return
    print(rules)
    if performance is not None:
        _show_performance(performance)
    elif data is not None and not rule.has_utilities:
        print_paragraph(f"No row gives the true state of {name_text(rule.target)}, so the decisions cannot be scored.")
    elif rule.notes.training_rows:
        _show_held_out(rule.notes)
    if conflicts is not None:
        print(f"\n{conflicts}")
    is_measured = bool(performance) or rule.has_utilities  # Or else the loss is only what the model believes.
    _show_importance(importance, rule, on_rows=data is not None, with_loss=is_measured)
    if violations is not None:
        _show_violations(violations, rule, rule.options[rule.find_option(arguments.option)])
    if smaller is not None:
        _show_simplification(smaller, arguments.output)


def _orders(words: list[str], surface: DecisionSurface) -> dict[str, list[str]]:
    """Parse words of the form VARIABLE=STATE,STATE."""
    orders = {}
    for name, text in assignments(words, surface.observed).items():
        variable = find_name(name, surface.observed, "ordered variable", "an observed variable")
        orders[name] = state_list(text, rule_of(surface).state_names[variable])
    return orders


def _audit_json(
    rules: Rules, performance: Performance | None, importance: pd.DataFrame, violations: pd.DataFrame | None
) -> dict[str, Any]:
    rates = {} if performance is None else detection_rates(performance)
    return {
        "rules": {"table": records(rules.table), **attributes(rules, "agreement", "error", "recall", "exact")},
        "performance": performance
        and {
            "confusion": nested(performance.confusion),
            **attributes(performance, "accuracy", "error", "rows", "log_loss"),
            "groups": None if performance.groups is None else _group_records(performance.groups),
            "sensitivity": {option: own[0] for option, own in rates.items()},
            "specificity": {option: own[1] for option, own in rates.items()},
        },
        "importance": nested(importance),
        "violations": None if violations is None else nested(violations),
    }


def _group_records(groups: pd.DataFrame) -> list[dict[str, Any]]:
    return [{"group": key[0], "option": key[1], **row} for key, row in zip(groups.index, records(groups), strict=True)]


def _conflicts_json(conflicts: Conflicts) -> dict[str, Any]:
    return {"nodes": nested(conflicts.nodes), "rows": conflicts.rows.nlargest(_ROWS_GIVEN).to_dict()}


def _show_held_out(notes: Notes) -> None:
    scores = ", ".join(
        f"{name_text(name).replace('_', ' ')} {percentage(score) if 'accuracy' in name else f'{score:.4g}'}"
        for name, score in notes.held_out.items()
    )
    held_out = f" When it was learnt, its scores for its class on held-out rows were: {scores}." if scores else ""
    print_paragraph(
        f"The model was learnt from {notes.training_rows:,} rows, so its own cases say nothing of its accuracy."
        f"{held_out} To score this rule, give other rows with --data."
    )


def _show_performance(performance: Performance) -> None:
    print_paragraph(f"{headline(performance)} Shares of all cases, with the true state down and the decision across:")
    rates = list(detection_rates(performance).values())
    print_joint(performance.confusion, sensitivity=[own[0] for own in rates], specificity=[own[1] for own in rates])
    if performance.groups is not None:
        _show_groups(performance.groups)


def _show_groups(groups: pd.DataFrame) -> None:
    rates = ["flagged", "sensitivity", "false_positive_rate"]
    lines = [
        [
            "(blank)" if is_blank(row["group"]) else name_text(row["group"]),
            name_text(row["option"]),
            f"{row['rows']:,}",
            *("-" if math.isnan(row[r]) else f"{percentage(row[r])} ± {100 * row[f'{r}_error']:.1f}" for r in rates),
        ]
        for row in _group_records(groups.head(_GROUP_LINES))
    ]
    print_paragraph("By group, with standard errors in points:")
    headings = [name_text(groups.index.names[0]), "option", "rows", *(rate.replace("_", " ") for rate in rates)]
    print_table([headings, *lines], total=len(groups), more="more lines, for smaller groups")


def _show_importance(importance: pd.DataFrame, rule: Rule, *, on_rows: bool, with_loss: bool) -> None:
    changing = importance[importance["change"] > 0]
    if len(changing):
        is_sampled = bool(changing["error"].any())
        print_paragraph(
            f"If one finding alone is blank ({'in the rows' if on_rows else 'sampled' if is_sampled else 'exact'}):"
        )
        lost, number = ("utility lost", "{:.4g}".format) if rule.has_utilities else ("accuracy lost", percentage)
        heading = ["finding", "decisions changed", *[lost] * with_loss]
        lines = [
            [name_text(variable), percentage(change), *[number(loss)] * with_loss, *[number(error)] * is_sampled]
            for variable, change, loss, error in changing.head(_FINDINGS_SHOWN).itertuples(name=None)
        ]
        print_table([heading + ["standard error"] * is_sampled, *lines], total=len(changing), more="more, none larger")
    idle = importance[importance["change"] == 0]
    unproven = f"changed no decision in the {'rows' if on_rows else 'sample'}"
    for is_sampled, words in ((False, "never changes the decision"), (True, unproven)):
        variables = idle.index[((idle["error"] > 0) | on_rows) == is_sampled]
        if len(variables):
            print_paragraph(f"Leaving any one of these blank {words}: {listing(variables, 40, name_text)}.")


def _show_violations(violations: pd.DataFrame, rule: Rule, option: Hashable) -> None:
    measure = f"the {'lead in expected utility' if rule.has_utilities else 'log odds'} of {name_text(option)}"
    for variable, row in nested(violations).items():
        print_paragraph(f"{name_text(variable)} {_verdict(variable, row, measure)}")


def _verdict(variable: Hashable, row: Mapping[str, Any], measure: str) -> str:
    """What one row of `violations` says, as the rest of a sentence about its variable."""
    if row["case"] is None:
        if row["proven"]:
            return "follows its order in every case."
        return "followed its order in the cases that were searched, which are not all."
    others = {other: state for other, state in row["case"].items() if other != variable}
    step = f"from {name_text(row['case'][variable])} to {name_text(row['to'])}"
    step += f", given {findings_text(others)}" if others else ""
    rest = "" if row["proven"] else " Not every case was searched, so there may be worse."
    if not row["drop"]:
        return f"was not found to lower {measure}, but it loses the decision on the step {step}.{rest}"
    flips = "A step up never loses the decision" if row["proven"] else "No step up was found that loses the decision"
    flips = "Some step up loses the decision" if row["flips"] else flips
    amount = "without bound, through a zero of the model," if math.isinf(row["drop"]) else f"by {row['drop']:.3g}"
    return f"goes against its order: it lowers {measure} {amount} on the step {step}. {flips}.{rest}"


def _simplified(surface: DecisionSurface, data: Any, arguments: argparse.Namespace) -> Simplification | None:
    """What --simplify asks for, saved if --output says so. It is None without that flag."""
    if not arguments.simplify:
        if arguments.output is not None or arguments.tolerance is not None:
            raise ValueError("--output and --tolerance go with --simplify. Give that too.")
        return None
    if arguments.output is not None:
        check_output(arguments.output, arguments.model, arguments.data)
    keeps_options = arguments.output is not None and checked_extension(arguments.output) == ".json"
    result = simplify(surface, data=data, **{} if arguments.tolerance is None else {"tolerance": arguments.tolerance})
    if arguments.output is not None:
        save(result.surface if keeps_options else result.surface.model, arguments.output)
    return result


def _show_simplification(result: Simplification, output: str | None) -> None:
    """Print what is left of the network, and where it was saved."""
    print_paragraph(f"Simplified. {result.summary()}")
    name, left = rule_of(result.original).notes.name, records(result.arcs[~result.arcs["cut"]])
    lines = [
        [name_text(f"{name(arc['parent'])} → {name(arc['child'])}"), percentage(arc["change"]), percentage(arc["loss"])]
        for arc in left
    ]
    if lines:
        print_paragraph("The arcs that stay, and the share of decisions that cutting each alone would change:")
        print_table([["arc", "of all", "of one option's, at worst"], *lines[:_FINDINGS_SHOWN]], total=len(lines))
    if output is not None:
        print_paragraph(f"Saved the smaller model as {output}.")
