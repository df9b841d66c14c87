"""``pgm-geometry inspect``: the degree, the variables that matter and the formula."""

import argparse
import math
import re
from collections.abc import Hashable
from contextlib import suppress

from pgm_geometry.cli.options import (
    add_pair_arguments,
    add_surface_arguments,
    read_model_argument,
    read_surface,
    surface_options,
)
from pgm_geometry.cli.printing import attributes, print_fields, print_json, print_paragraph
from pgm_geometry.cli.strategy import StrategySummary
from pgm_geometry.dichotomy.degree import quick_sign_degree
from pgm_geometry.display import name_text, percentage, recall_text
from pgm_geometry.errors import ModelError, TooLargeError, amount, listing
from pgm_geometry.models.diagram import Diagram
from pgm_geometry.polynomial.polynomial import Polynomial
from pgm_geometry.polynomial.structure import any_table, formula_of, is_impossible_somewhere
from pgm_geometry.report.low_degrees import LowDegrees
from pgm_geometry.surface.arguments import evidence_codes
from pgm_geometry.surface.decision_surface import DecisionSurface, rule_of
from pgm_geometry.surface.rule import Rule

EXAMPLE = """\
pgm-geometry inspect asia --target lung
pgm-geometry inspect asia --target lung --observed smoke xray --evidence dysp=yes
pgm-geometry inspect oil --target drill"""

_PAIRS_SHOWN = 3
_NAMES_SHOWN = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_surface_arguments(parser)
    add_pair_arguments(parser)
    bases = ["indicator", "K", "simplex", "ordinal"]
    parser.add_argument("--basis", choices=bases, default=bases[0], help="the kind of terms (default: indicator)")
    parser.add_argument("--json", action="store_true", help="print JSON, with every term")


def run(arguments: argparse.Namespace) -> None:
    model = read_model_argument(arguments)
    if isinstance(model, Polynomial):
        _show_polynomial(model, arguments)
        return
    surface = read_surface(arguments, model)
    rule = rule_of(surface)
    pairs = _pairs(rule, arguments)
    strategy = StrategySummary(model, rule.target, arguments) if isinstance(model, Diagram) else None
    if arguments.json:
        print_json(_surface_json(surface, pairs, arguments.basis) | (strategy.fields() if strategy else {}))
        return
    _show_surface(surface, pairs, surface_options(model, arguments), arguments.basis)
    if strategy is not None:
        strategy.show()


def _pairs(rule: Rule, arguments: argparse.Namespace) -> list[tuple[Hashable, Hashable]]:
    """The pairs of options to show, as (prefer, over).

    That is the one pair named by --prefer and --over. If only one option is named, it is paired with each of the
    others, and if none is, the first option is.
    """
    options, prefer, over = rule.options, arguments.prefer, arguments.over
    if prefer is not None and over is not None:
        first, second = rule.find_pair(prefer, over)
        return [(options[first], options[second])]
    named = prefer if over is None else over
    place = 0 if named is None else rule.find_option(named)
    others = options[:place] + options[place + 1 :]
    return [(options[place], other) if over is None else (other, options[place]) for other in others]


def _surface_json(surface: DecisionSurface, pairs: list, basis: str) -> dict[str, object]:
    rule = rule_of(surface)
    (low, high), has_formula, low_degrees = surface.degree_range, rule.has_formula, LowDegrees(rule)
    return {
        **attributes(surface, "target", "options", "observed", "variables"),
        "degree": low if low == high else None,
        "degree_range": [low, high],
        "degree_bound": surface.degree_bound,
        # Many JSON readers hold numbers as doubles, so a count that a double cannot hold is given as text.
        "cells": surface.cells if surface.cells < 2**53 else amount(surface.cells),
        "too_large": not has_formula,
        "polynomials": [
            {"prefer": prefer, "over": over, **_polynomial_json(surface.polynomial(prefer, over), basis)}
            for prefer, over in (pairs if has_formula else [])
        ],
        "low_degrees": [_low_degrees_json(low_degrees, rule, a, b, basis) for a, b in pairs[:_PAIRS_SHOWN]],
    }


def _low_degrees_json(low_degrees: LowDegrees, rule: Rule, prefer: Hashable, over: Hashable, basis: str) -> dict:
    """The variance that fits of degree 1 and 2 carry and, in place of a formula that is too large, its low terms."""
    pair = rule.find_pair(prefer, over)
    shares, exact_terms = low_degrees.explained(pair), None
    if not rule.has_formula:
        with suppress(TooLargeError):
            found = low_degrees.exact_terms(pair)
            terms = _polynomial_json(found.polynomial, basis, with_sign_degree=False)
            exact_terms = {"max_degree": low_degrees.degree, "agreement": found.agreement, **terms}
    return {"prefer": prefer, "over": over, "explained": [shares.get(1), shares.get(2)], "exact_terms": exact_terms}


def _polynomial_json(polynomial: Polynomial, basis: str, *, with_sign_degree: bool = True) -> dict[str, object]:
    return {
        "variables": polynomial.variables,
        "degree": polynomial.degree,
        "finite_degree": polynomial.finite_degree,
        "forcing_degree": polynomial.forcing_degree,
        "sign_degree": quick_sign_degree(polynomial) if with_sign_degree else None,
        "basis": basis,
        "reference": list(polynomial.reference.items()) if basis == "indicator" else None,
        "terms": polynomial.terms(basis).to_dict("records"),
    }


def _show_surface(surface: DecisionSurface, pairs: list, options: dict, basis: str) -> None:
    rule = rule_of(surface)
    (low, high), low_degrees = surface.degree_range, LowDegrees(rule)
    degree = f"{low} (the graph's bound is {surface.degree_bound})"
    if low < high:
        degree = f"from {low} to {high} (the first is proven by a witness; the second is the graph's bound)"
    flags = {
        "Evidence": [f"{name}={state}" for name, state in options.get("evidence", {}).items()],
        "Groups": [f"{name} ({','.join(map(str, states))})" for name, states in options.get("groups", {}).items()],
        "Weights": [f"{name}={weight:.15g}" for name, weight in options.get("weights", {}).items()],
    }
    names = listing(surface.variables, _NAMES_SHOWN, name_text) or "none"
    print_fields(
        {
            "Target": f"{name_text(surface.target)} ({listing(surface.options, show=name_text)})",
            **{label: listing(words, show=name_text) for label, words in flags.items() if words},
            "Degree": degree,
            **(_explained_field(low_degrees, rule, *pairs[0]) if pairs and high > 1 else {}),
            "Variables": f"{names} ({len(surface.variables):,} of {len(surface.observed):,} observed)",
        }
    )
    if not rule.has_formula:
        print_paragraph(
            f"The whole formula is too large to write out: it needs a table of {amount(surface.cells)} cells. The "
            "model still decides exactly (pgm-geometry predict). For the whole formula, add the hidden nodes to "
            "--observed, observe fewer variables, fix some with --evidence, "
            f"{'try --scale log, ' if rule.scale == 'utility' else ''}or raise --max-cells."
        )
    for prefer, over in pairs[:_PAIRS_SHOWN]:
        heading = f"\n{_meaning(name_text(prefer), name_text(over), rule)}\n"
        if rule.has_formula:
            print(heading)
            _show_formula(surface.polynomial(prefer, over), basis)
        else:
            _show_exact_terms(low_degrees, rule.find_pair(prefer, over), heading, basis)
    if len(pairs) > _PAIRS_SHOWN:
        print_paragraph(f"{_PAIRS_SHOWN} of {len(pairs)} comparisons are shown. Pick any with --prefer and --over.")


def _explained_field(low_degrees: LowDegrees, rule: Rule, prefer: Hashable, over: Hashable) -> dict[str, str]:
    """The line that says how much of r's variance the best fits of degree 1 and 2 carry, if that is known."""
    shares = low_degrees.explained(rule.find_pair(prefer, over))
    wordings = {1: "of r's variance by a fit of degree 1", 2: "by one of degree 2"}
    fits = ", and ".join(f"{percentage(max(share, 0))} {wordings[degree]}" for degree, share in shares.items())
    which = f" ({name_text(prefer)} over {name_text(over)})" if len(rule.options) > 2 else ""
    return {"Explained": fits + which} if 1 in shares else {}


def _show_exact_terms(low_degrees: LowDegrees, pair: tuple[int, int], heading: str, basis: str) -> None:
    """Print the low terms of a formula that is too large, and how far they can be trusted."""
    try:
        found = low_degrees.exact_terms(pair)
    except TooLargeError as error:
        print_paragraph(f"Not even its lowest terms can be shown. {error}")
        return
    print(heading)
    _show_formula(found.polynomial, basis, is_whole=False)
    degree, cases = low_degrees.degree, low_degrees.cases
    among = "the model's cases" if cases.exact else f"{cases.rows:,} cases drawn from the model"
    telling = f"those of {among} that allow either option" if len(cases.rule.options) > 2 else among
    agreement = (
        f"Neither option is possible in any of {among}."
        if math.isnan(found.agreement)
        else f"Among {telling}, they prefer the "
        f"same option as r in {percentage(found.agreement)} ({recall_text(found.recall)})."
    )
    if not math.isnan(found.explained):
        agreement += f" They carry {percentage(found.explained) if found.explained > 0 else 'none'} of r's variance."
    print_paragraph(
        f"These are r's exact terms up to degree {degree}. They equal r wherever at most "
        f"{'one finding differs' if degree == 1 else 'two findings differ'} from the reference case. {agreement}"
    )


def _meaning(prefer: str, over: str, rule: Rule) -> str:
    """The heading of a formula, which says what r measures on the rule's scale."""
    formula = {
        "odds": f"log P({prefer} | o) − log P({over} | o)",
        "utility": f"EU({prefer} | o) − EU({over} | o)",
        "gain": f"log(expected gain / expected loss) of {prefer} over {over}",
    }[rule.scale]
    if rule.log_weights.any():
        formula += f" + log(weight of {prefer} / weight of {over})"
    return f"{prefer} beats {over} where r > 0, with r = {formula}:"


def _show_formula(polynomial: Polynomial, basis: str, *, is_whole: bool = True) -> None:
    """Print a formula, with notes on its notation and, if it is the whole of r, its sign degree."""
    formula = formula_of(polynomial, basis)
    print(f"  r {'=' if is_whole else '≈'} " + re.sub(r"^\+", " ", formula.text).replace("\n", "\n      "))
    notes = [formula.reference] if formula.reference else []
    if basis == "ordinal":
        notes.append("Each variable stands for its state's code: 1 for the first, 2 for the second, and so on.")
    if formula.has_forcing_terms:
        notes.append("M is infinite: where its bracket is not 0, a probability of zero forces the decision.")
    elif any_table([polynomial], is_impossible_somewhere):
        notes.append("r has no value in impossible cases. The formula is padded there, which can add terms.")
    sign_degree = quick_sign_degree(polynomial) if is_whole else None
    if sign_degree is not None:
        notes.append(f"Sign degree: {sign_degree} (the lowest degree that gives the same decisions).")
    if notes:
        print("", *notes, sep="\n")


def _show_polynomial(polynomial: Polynomial, arguments: argparse.Namespace) -> None:
    """Inspect a saved polynomial. It has no model behind it, so only ``--evidence`` and ``--basis`` apply."""
    options = surface_options(polynomial, arguments)
    evidence = options.pop("evidence", {})
    if options or {arguments.target, arguments.prefer, arguments.over} != {None}:
        raise ModelError(f"{arguments.model} holds a polynomial, which takes only --evidence, --basis and --json.")
    # Unlike condition, this refuses a name that is not a variable. No name equals the stand-in for a target.
    evidence_codes(evidence, polynomial.state_names, target=object())
    polynomial = polynomial.condition(evidence)
    if arguments.json:
        print_json(_polynomial_json(polynomial, arguments.basis))
        return
    names = listing(polynomial.variables, _NAMES_SHOWN, name_text) or "none"
    print_fields({"Degree": str(polynomial.degree), "Variables": names})
    print()
    _show_formula(polynomial, arguments.basis)
