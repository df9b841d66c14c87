"""The first screen: what is decided, by which findings, by what rule, and how often it is right."""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element

from pgm_geometry.audit.rules import Rules
from pgm_geometry.display import basis, counted, percentage
from pgm_geometry.polynomial.wording import condition_text
from pgm_geometry.report.accuracy import accuracy_summary
from pgm_geometry.report.data import Report
from pgm_geometry.report.markup import Content, joined, name, series, table, tag
from pgm_geometry.report.wording import assumptions, recall_sentence
from pgm_geometry.surface.rule import Rule

_LEADING_FINDINGS = 5
_FAIR_AGREEMENT = 0.8


def opening(report: Report) -> Iterator[Content]:
    """The heading, and a paragraph on what is decided."""
    rule = report.rule
    yield tag("h1", "How the model decides ", name(rule.notes.name(rule.target)))
    findings = f", from {counted(len(rule.observed), 'finding')}" if rule.observed else ", without any finding"
    options = (
        series(map(report.option, rule.options)) if len(rule.options) <= 12 else counted(len(rule.options), "option")
    )
    yield tag("p", "It chooses between ", options, findings, ". ", assumptions(report), class_="lead")
    others = report.model.state_names.keys() - {rule.target, *rule.evidence}
    if len(others) > 1 and others == set(rule.observed) and not rule.notes.training_rows and not rule.has_utilities:
        advice = "If some cannot be known when deciding, name those that can with observed=, or with --observed."
        yield tag("p", f"Every other node of the model counts as a finding here. {advice}", class_="aside")
    if report.surface.groups:
        groups = [
            (name(option), " stands for ", series(states, last="or"))
            for option, states in report.surface.groups.items()
        ]
        yield tag("p", "Here ", [("; " if number else "", group) for number, group in enumerate(groups)], ".")


def summary(report: Report) -> Iterator[Content]:
    """The findings that matter most, the rule in a few lines, and how often it is right."""
    rules, options = report.rules, report.rule.options
    chosen = [option for option in options if option not in report.never_chosen]
    if rules is not None and rules.exact:
        chosen = [option for option in chosen if option in rules.table["decision"].tolist()]
    elif rules is not None and rules.error == 0 and not report.rule.has_utilities:  # Every case was listed.
        chosen = [option for option in chosen if not math.isnan(rules.recall[option])]
    if len(chosen) == 1:
        ending = ", whatever the findings are." if report.rule.observed else "."
        yield tag(
            "p", tag("strong", "It always chooses ", name(report.option(chosen[0])), ending), _why_constant(report)
        )
    else:
        yield _leading_findings(report)
        if len(chosen) < len(options):
            never = series([report.option(option) for option in options if option not in chosen], last="or")
            # With three or more options, a partly known case can be decided as no complete case is.
            yield tag("p", tag("strong", "It never chooses ", never), " in a case with all its findings known.")
        yield _not_shown(report, "rules") if rules is None else _rules(report, rules)
    yield accuracy_summary(report)


def _why_constant(report: Report) -> str | None:
    """For a decision that never changes, a sentence that says if it is a tie, or what the findings do change."""
    if report.polynomials.always_tied:
        return " That is only because a tie goes to the first: every option is always as good."
    if not report.rule.variables or report.rule.has_utilities:
        return None
    return " Findings move the probabilities, but never far enough. Costs for the options would move the threshold."


def _not_shown(report: Report, audit: str) -> Element:
    return tag("p", f"The audit of {audit} is left out. {report.refusals[audit]}", class_="aside")


def _leading_findings(report: Report) -> Content:
    importance = report.importance
    if importance is None:
        return _not_shown(report, "importance")
    changes = dict(zip(importance.index, importance["change"], strict=True))
    leading = [variable for variable in report.ranking[:_LEADING_FINDINGS] if changes[variable] > 0]
    sampled = "sampled " if importance["error"].any() else ""
    reached = " that the best strategy leads to" if report.earlier_decisions else ""
    if not leading:
        heading = "The decision depends on ", series(report.shown(report.rule.variables)), "."
        unchanged = f" Leaving any one of them out changed it in no {sampled}case{reached}."
        return tag("p", tag("strong", heading), unchanged)
    items = [(name(report.notes.name(variable)), f"\xa0({percentage(changes[variable])})") for variable in leading]
    start = "The finding that matters most is " if len(leading) == 1 else "The findings that matter most are "
    cases = f"{sampled}cases{reached or ' from the model'}"
    meaning = f"In brackets is how often the decision differs without that finding, in {cases}."
    return tag("p", tag("strong", start), joined(items), ". ", tag("span", meaning, class_="aside"))


def _rules(report: Report, rules: Rules) -> Iterator[Content]:
    lines = []
    for number, (conditions, decision, applies, agrees) in enumerate(rules.table.itertuples(index=False)):
        test: Content = ("Else if " if number else "If ", joined(_conditions(conditions, report.rule)))
        share = percentage(agrees) if applies else "–"
        lines.append(
            [
                test if conditions else "Otherwise" if number else "Always",
                name(report.option(decision)),
                percentage(applies),
                share,
            ]
        )
    headings = [
        "The first line that fits decides",
        "Decision",
        "Cases reached" if report.earlier_decisions else "Cases",
        "Agrees",
    ]
    if rules.exact:
        yield tag(
            "p", tag("strong", "The rule is exactly this,"), " for every possible case with all its findings known:"
        )
        yield table(headings[:3], [line[:3] for line in lines], "The rule", numeric_from=2, kind="rules")
        return
    agreement = f"agree with the model in {percentage(rules.agreement)} of complete cases ({basis(rules.error)})"
    if rules.agreement == 1:
        agreement = "were never seen to differ from the model, which does not prove that they cannot"
    heading = (
        "The rule is roughly this." if rules.agreement >= _FAIR_AGREEMENT else "This is a poor sketch of the rule."
    )
    yield tag("p", tag("strong", heading), f" These lines {agreement}. ", recall_sentence(rules.recall, report))
    yield table(headings, lines, "The rule", numeric_from=2, kind="rules")


def _conditions(conditions: Mapping[Hashable, Sequence[Hashable]], rule: Rule) -> list[Content]:
    return [tag("bdi", condition_text(v, states, rule.state_names[v], rule.notes)) for v, states in conditions.items()]
