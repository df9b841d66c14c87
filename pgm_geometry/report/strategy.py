"""The section on a diagram's best strategy: its worth, its policies, its risks, and what information is worth."""

from collections.abc import Hashable, Iterator

import pandas as pd

from pgm_geometry import limits
from pgm_geometry.display import counted, percentage
from pgm_geometry.errors import TooLargeError
from pgm_geometry.influence.solution import Solution, information_table
from pgm_geometry.influence.strategy import Strategy
from pgm_geometry.report.data import Report
from pgm_geometry.report.markup import Content, finding, joined, name, number_text, table, tag
from pgm_geometry.report.parts import policy_rows, risk_quantiles
from pgm_geometry.surface.utility_rule import UtilityRule

_SITUATIONS_SHOWN = 200
_TOTALS_SHOWN = 12


def policy_section(report: Report) -> Iterator[Content]:
    """The best strategy of a diagram: for each decision, each option's worth in every situation that can arise."""
    assert isinstance(report.rule, UtilityRule)
    diagram = report.rule.strategy.diagram
    try:
        solution = Solution(report.rule.strategy)
    except TooLargeError as error:
        yield tag("p", f"The policies are left out. {error}", class_="aside")
        return
    yield tag(
        "p",
        tag("strong", f"The best strategy is worth {number_text(solution.expected_utility)}."),
        " Below is each option's expected total utility in a situation. The decisions that a situation names count as "
        "made, and all the others are made at their best.",
        " The tables cover every state of the fixed variables." if report.rule.evidence else None,
    )
    for decision in filter(diagram.decisions.__contains__, diagram.order):
        yield tag("h3", "Deciding ", name(report.notes.name(decision)))
        try:
            yield _policy(solution.policy(decision), decision, report)
        except TooLargeError as error:
            yield tag("p", f"This policy is left out. {error}", class_="aside")
    yield _risks(solution)
    yield _information(report, report.rule.strategy)


def _risks(solution: Solution) -> Iterator[Content]:
    """The risk profile: each total utility that can occur or, if there are many, some quantiles."""
    yield tag("h3", "The risks")
    try:
        profile = solution.risk_profile()
    except TooLargeError as error:
        yield tag("p", f"The risk profile is left out. {error}", class_="aside")
        return
    yield tag("p", "The strategy's worth is an average. Following it can end in any of these totals.")
    if len(profile) <= _TOTALS_SHOWN:
        rows = [[number_text(total), percentage(chance)] for total, chance in profile.items()]
        yield table(["Total utility", "Probability"], rows, "The risk profile", numeric_from=1)
        return
    rows = [[number_text(total), percentage(chance)] for total, chance in risk_quantiles(profile).items()]
    heading = f"Total utility ({len(rows)} of {len(profile):,})"
    yield table([heading, "Probability of that or less"], rows, "The risk profile", numeric_from=1)


def _information(report: Report, strategy: Strategy) -> Iterator[Content]:
    """What knowing each further variable would add to the strategy's worth."""
    yield tag("h3", "What more information is worth")
    try:
        values = information_table(strategy.diagram, strategy.order, max_work=limits.LISTING_WORK)
    except TooLargeError as error:
        yield tag("p", f"This is left out. {error}", class_="aside")
        return
    useful = values[values["value"] > 0]
    if useful.empty:
        yield tag("p", "Knowing any one more variable would add nothing to the strategy's worth.")
        return
    shown = useful.head(_TOTALS_SHOWN).reset_index()[["variable", "decision", "value"]].itertuples(index=False)
    rows: list[list[Content]] = [[*map(name, report.shown(nodes)), number_text(value)] for *nodes, value in shown]
    cut = f" These are the best {len(rows)} of {len(useful):,}." if len(useful) > len(rows) else None
    yield tag("p", "Each figure is the rise in the best strategy's worth, and so the most to pay for knowing.", cut)
    yield table(["Knowing", "When deciding", "Adds"], rows, "The value of information", numeric_from=2)


def _policy(policy: pd.DataFrame, decision: Hashable, report: Report) -> Iterator[Content]:
    """The situations that the best strategy leads to, and folded away, the others that can arise."""
    possible = policy[policy.iloc[:, 1].notna()]
    is_reachable = possible.iloc[:, -1].to_numpy(dtype=bool)
    yield _situations(possible[is_reachable], decision, report)
    if others := int((~is_reachable).sum()):
        heading = tag("summary", f"{counted(others, 'situation')} that the best strategy never leads to")
        yield tag("details", heading, _situations(possible[~is_reachable], decision, report), class_="folded")


def _situations(policy: pd.DataFrame, decision: Hashable, report: Report) -> Iterator[Content]:
    notes, options = report.notes, report.model.state_names[decision]
    rows: list[list[Content]] = []
    for row in policy_rows(policy[:_SITUATIONS_SHOWN]):
        situation = joined([finding(variable, state, notes) for variable, state in row.situation]) or "Always"
        worths = [
            tag("strong" if option == row.decision else "span", number_text(worth))
            for option, worth in zip(options, row.utilities, strict=True)
        ]
        rows.append([situation, (name(notes.state(decision, row.decision)), " (a tie)" if row.tie else None), *worths])
    if len(policy) > len(rows):
        yield tag("p", f"The first {len(rows)} of {len(policy):,} situations.", class_="aside")
    headings = ["When", "Choose", *(("Worth of ", name(notes.state(decision, option))) for option in options)]
    yield table(headings, rows, "The policy", numeric_from=2, kind="tall")
