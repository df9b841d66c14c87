"""Sentences on how the decision is made, the formula's shape, and the tables of the model that cause it."""

import copy
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from pgm_geometry import limits
from pgm_geometry.dichotomy.degree import quick_sign_degree
from pgm_geometry.display import basis, counted, percentage
from pgm_geometry.errors import amount
from pgm_geometry.models.multinet import Multinet
from pgm_geometry.polynomial.polynomial import Polynomial, expansion_of
from pgm_geometry.polynomial.structure import any_table, is_forced_somewhere, is_impossible_somewhere, source_nodes
from pgm_geometry.report.data import Report
from pgm_geometry.report.markup import Content, finding, joined, name, name_list, state_text, tag
from pgm_geometry.report.pairwise_polynomials import PairwisePolynomials
from pgm_geometry.surface.rule import Rule
from pgm_geometry.surface.utility_rule import UtilityRule

_CAUSES_SHOWN = 12
_RECALLS_SHOWN = 12
_CHECKED_PAIRS = 15  # With more pairs of options, their sign degrees are not worked out.


def recall_sentence(recall: Mapping[Hashable, float], report: Report) -> str:
    """A sentence with the share of the model's decisions for each option that a stand-in also makes."""
    shares = {option: share for option, share in recall.items() if not math.isnan(share)}
    if len(shares) > _RECALLS_SHOWN:
        kept = sum(share > 0 for share in shares.values())
        span = f"from {percentage(min(shares.values()))} to {percentage(max(shares.values()))}"
        return f"Of the {len(shares)} options that the model chooses, {kept} are ever matched. Recall runs {span}."
    listed = ", ".join(
        f"{percentage(share)} for {state_text(report.option(option))}" for option, share in shares.items()
    )
    return f"The share of the model's decisions that is kept (recall) is {listed}."


def lowest_terms(report: Report) -> Content:
    """Sentences on the terms that stand for a formula which is too large, and on how far they can be trusted."""
    polynomials = report.polynomials
    if not polynomials.max_degree:
        return "The formula is too large to write out, and so are even its lowest terms."
    assert polynomials.agreement is not None
    differ = "one finding differs" if polynomials.max_degree == 1 else f"{polynomials.max_degree} findings differ"
    return (
        tag("strong", "Only a part of the formula."),
        f" The whole is too large to write out, so here are its exact terms up to degree {polynomials.max_degree}. "
        f"They equal it wherever at most {differ} from the reference case. They give the model's decision in "
        f"{percentage(polynomials.agreement)} of its complete cases ({basis(polynomials.error)}). ",
        recall_sentence(polynomials.recall, report),
    )


def weighted(rule: Rule) -> str:
    """The word to put before "odds": "cost-adjusted " if the user gave the options weights, and otherwise nothing."""
    return "cost-adjusted " if rule.log_weights.any() else ""


def costs(report: Report) -> Content:
    """A sentence on what the options' weights mean. The page calls them costs, since evidence has weights too."""
    weights, options = np.exp(report.rule.log_weights), list(map(report.option, report.rule.options))
    if len(options) > 2:
        listed = [(name(option), f" {weight:.6g}") for option, weight in zip(options, weights, strict=True)]
        return "The cost of missing each option is ", joined(listed), ". The largest cost times probability wins. "
    costly, ratio = name(options[int(weights.argmax())]), weights.max() / weights.min()
    threshold = f" is chosen from a probability of {percentage(1 / (1 + ratio))}. "
    return "A missed ", costly, f" counts as {ratio:.6g} false alarms, so ", copy.copy(costly), threshold


def assumptions(report: Report) -> Iterator[Content]:
    """Sentences that give the fixed evidence, and the criterion by which an option is chosen."""
    rule = report.rule
    if rule.evidence:
        facts = [finding(v, rule.state_names[v][code], rule.notes) for v, code in rule.evidence.items()]
        yield "Throughout, ", joined(facts), ". "
    if np.ptp(rule.log_weights) > 0:
        yield costs(report)
    elif not isinstance(rule, UtilityRule):
        yield "The decision is the most probable option."
    else:
        yield "The decision is the option with the highest expected utility."
        if len(report.model.decisions) > 1 and rule.strategy.order is None:
            yield " Decisions do not remember: each knows only what the diagram shows it."
        elif len(report.model.decisions) > 1:
            yield " Each decision remembers the earlier ones, and all that they knew."


def score_meaning(report: Report, prefer: Hashable, over: Hashable) -> Content:
    """Sentences that say what the score of one option over another measures, and which sign favours which."""
    measures: dict[str, Content] = {
        "odds": (f"the natural log of the {weighted(report.rule)}odds of ", name(prefer), " to ", name(over)),
        "utility": ("the expected utility of ", name(prefer), " minus that of ", name(over)),
        "gain": (
            "the log of the expected gain over the expected loss, in choosing ",
            name(prefer),
            " over ",
            name(over),
        ),
    }
    start = "The score r is " if report.polynomials.exact else "These terms are a part of the score r, which is "
    signs = (". Above 0 it favours ", name(prefer), ", and below 0 ", name(over), ".")
    return start, measures[report.rule.scale], signs


def shape(report: Report) -> Content:
    """Sentences that give the formula's degree, and say whether a checklist would make the same decisions."""
    polynomials = report.polynomials
    if not polynomials.exact:
        low, high = report.surface.degree_range
        bounds = f"\xa0{low}" if low == high else f" at least\xa0{low} and at most\xa0{high}"
        return f"The model's own score is a polynomial of degree{bounds}."
    degree = polynomials.degree
    if degree == 0 and any(polynomial.variables for polynomial in polynomials.comparisons):
        return tag("strong", "The score is constant."), " The findings only settle whether a case is possible."
    if degree == 0:
        return tag("strong", "The score is constant."), " No finding changes it, so the decision never changes."
    if degree == 1:
        return (
            tag("strong", "The rule is a checklist."),
            " Each finding adds its own points, whatever the others are, and the total decides. ",
            "The boundary between two options is flat: a polynomial of degree\xa01.",
        )
    groups = "in pairs" if degree == 2 else f"in groups of up to {degree}"
    return (
        tag("strong", _simplest_rule(polynomials)),
        f" In the score, what some findings count for depends on others, {groups}:",
        f" it is a polynomial of degree\xa0{degree}.",
    )


def _simplest_rule(polynomials: PairwisePolynomials) -> str:
    """What the sign degrees, where they are quick to find, show of the decisions."""
    pairs = list(combinations(range(len(polynomials.rule.options)), 2))
    degrees = [quick_sign_degree(polynomials.between(*pair)) for pair in pairs[:_CHECKED_PAIRS]]
    highest = max((degree for degree in degrees if degree is not None), default=0)
    is_known = None not in degrees and len(pairs) <= _CHECKED_PAIRS
    if len(pairs) == 1 and is_known:
        if highest == 0:
            return "The decision never changes, though the score does."
        return (
            "A checklist could make the same decisions." if highest == 1 else "No checklist makes the same decisions."
        )
    if is_known and highest <= 1:
        return "A checklist for each two options could make the same decisions."
    return "The findings interact."


def causes(report: Report) -> Iterator[Content]:
    """One item for each reason that the formula has its shape."""
    rule = report.rule
    if isinstance(report.model, Multinet):
        yield "The model has a tree for each state of ", name(report.model.class_node.name), ", and no one graph."
    elif report.polynomials.exact:
        yield from _interactions(report)
        yield from _zeros(report)
    else:
        yield _too_large(report)
    irrelevant = [variable for variable in rule.observed if variable not in rule.variables]
    if irrelevant:
        given = " once the other findings are known" if rule.variables else ""
        yield (
            name_list(report.shown(irrelevant), "findings"),
            f" {'adds' if len(irrelevant) == 1 else 'add'} nothing{given}.",
        )


def _interactions(report: Report) -> Iterator[Content]:
    """Items that name the tables which make findings interact, strongest first, or say that none does."""
    comparisons = report.polynomials.comparisons
    couplings = interaction_causes(report.model, report.rule, comparisons)
    for variables, sources, hidden in couplings[:_CAUSES_SHOWN]:
        reason = (". ", _not_observed(report.shown(hidden)), ", which joins these tables into one") if hidden else None
        yield (
            "The ",
            _tables_phrase(report.shown(sources), "make"),
            name_list(report.shown(variables), "findings"),
            " interact",
            reason,
            ".",
        )
    if len(couplings) > _CAUSES_SHOWN:
        yield f"The table of terms gives the sources of {counted(len(couplings) - _CAUSES_SHOWN, 'weaker link')}."
    sources = source_nodes(comparisons)
    if sources and not couplings:
        yield (
            "The points come from the ",
            _tables_phrase(report.shown(sources)),
            ". No table makes two findings interact.",
        )


def _zeros(report: Report) -> Iterator[Content]:
    """Items that name the tables whose zeros force a decision, or make cases impossible."""
    comparisons, scale = report.polynomials.comparisons, report.rule.scale
    if scale == "gain":
        if any_table(comparisons, is_forced_somewhere):
            yield "In some cases an option can gain and cannot lose. That is shown as forced."
        return
    forcing = forcing_causes(report.model, comparisons)
    if forcing:
        effect = " rule out an option in some cases. No other finding can outweigh that, so it is shown as forced."
        yield "Zeros in the ", _tables_phrase(report.shown(forcing)), effect
    if scale == "odds" and len(report.rule.options) > 2:
        return  # A case that rules out both options of a pair may still be possible under a third.
    impossible = impossibility_causes(report.model, comparisons)
    if impossible:
        yield (
            "Zeros in the ",
            _tables_phrase(report.shown(impossible)),
            " make some combinations of findings impossible.",
        )


def _too_large(report: Report) -> Content:
    """An item that says why the exact formula is not shown."""
    rule = report.rule
    cells, limit = rule.largest_table.cells, min(rule.max_cells, limits.PAGE_CELLS)
    if cells <= limit:
        return f"The exact formula has more than the {limits.PAGE_CELLS:,} numbers that a page holds."
    findings, sources, hidden = largest_table_cause(report.model, rule)
    return (
        ("The ", _tables_phrase(report.shown(sources), "tie")),
        f"{counted(len(findings), 'finding')} together",
        (", because ", _not_observed(report.shown(hidden))) if hidden else None,
        f". The exact formula would need {amount(cells)} numbers, and the limit is {amount(limit)}.",
    )


def _tables_phrase(nodes: Sequence[Hashable], verb: str = "") -> Content:
    """The words "table of a" or "tables of a and b", followed by the verb in the form that agrees with them."""
    noun_ending, verb_ending = ("", "s") if len(nodes) == 1 else ("s", "")
    return f"table{noun_ending} of ", name_list(nodes, "nodes"), f" {verb}{verb_ending} " if verb else ""


def _not_observed(hidden: Sequence[Hashable]) -> Content:
    return name_list(hidden, "nodes"), " is not observed" if len(hidden) == 1 else " are not observed"


class Coupling(NamedTuple):
    """Observed variables that are tied together, the nodes whose tables tie them, and which of those are hidden."""

    variables: list[Hashable]
    sources: list[Hashable]
    hidden: list[Hashable]


def interaction_causes(model: Any, rule: Rule, polynomials: Iterable[Polynomial]) -> list[Coupling]:
    """Group the terms of degree 2 or more by the tables that they come from, the group with the largest term first.

    A term of the forcing part counts as larger than any finite term.
    """
    variables: dict[tuple, dict[Hashable, None]] = {}
    largest: dict[tuple, float] = {}
    for polynomial in polynomials:
        for term in expansion_of(polynomial).terms():
            if len(term.factors) < 2:
                continue
            variables.setdefault(term.sources, {}).update(dict.fromkeys(variable for variable, _ in term.factors))
            size = math.inf if term.forcing else abs(float(term.finite))
            largest[term.sources] = max(largest.get(term.sources, 0), size)
    return [
        Coupling(list(variables[sources]), list(sources), _hidden(model, rule, sources))
        for sources in sorted(largest, key=largest.__getitem__, reverse=True)
    ]


def largest_table_cause(model: Any, rule: Rule) -> Coupling:
    """The findings in the largest table of the rule's formula, and the hidden ancestors that link them.

    It reads only the graph, so it answers even where the formula is too large to write out.
    """
    axes = rule.largest_table.variables
    reached = list(axes)
    for node in reached:  # The list grows as it is read: a breadth-first walk up through hidden parents.
        reached += [parent for parent in _hidden(model, rule, model.parents.get(node, ())) if parent not in reached]
    findings = [variable for variable in axes if variable in rule.observed]
    hidden = _hidden(model, rule, reached)
    return Coupling(findings, [node for node in [*findings, *hidden] if node in model.nodes], hidden)


def forcing_causes(model: Any, polynomials: Sequence[Polynomial]) -> list[Hashable]:
    """The chance nodes with a zero in their CPT that feed a table in which one option is ruled out."""
    return _with_zeros(model, source_nodes(polynomials, is_forced_somewhere))


def impossibility_causes(model: Any, polynomials: Sequence[Polynomial]) -> list[Hashable]:
    """The chance nodes with a zero in their CPT that feed a table in which both options of a pair are ruled out."""
    return _with_zeros(model, source_nodes(polynomials, is_impossible_somewhere))


def _with_zeros(model: Any, nodes: Iterable[Hashable]) -> list[Hashable]:
    return [node for node in nodes if node in model.nodes and not model.nodes[node].table.all()]


def _hidden(model: Any, rule: Rule, nodes: Iterable[Hashable]) -> list[Hashable]:
    """Those of the nodes that are chance nodes which the rule sums out."""
    known = {rule.target, *rule.observed, *rule.evidence}
    return [node for node in nodes if node in model.nodes and node not in known]
