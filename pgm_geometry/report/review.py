"""The sections for a review: the numbers that a decision is sensitive to, and the arcs that it needs."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode

from pgm_geometry.audit.simplify import Simplification
from pgm_geometry.display import basis, counted, percentage
from pgm_geometry.labels.notes import Notes
from pgm_geometry.report.data import CaseSensitivity, Report
from pgm_geometry.report.markup import Content, finding, joined, name, number_text, table, tag
from pgm_geometry.report.parts import flip_points
from pgm_geometry.report.wording import recall_sentence

_ENTRIES_SHOWN = 5
_ARCS_SHOWN = 15
_FINDINGS_SHOWN = 6


def sensitivity_section(report: Report, panel: dict[str, Any] | None) -> Iterator[Content]:
    """For a typical case of each common decision, the numbers that are nearest to changing it."""
    sensitivities = report.sensitivities
    if sensitivities is None:
        yield tag("p", f"This is left out: {report.refusals['sensitivities']}", class_="aside")
        return
    yield tag(
        "p",
        "How far can one number of the model move before a case is decided otherwise? The rest of its row moves in "
        "proportion. The answer differs from case to case, so here is a typical case of each common decision: one "
        "whose lead over the runner-up is the median. The numbers that need to move least, in odds, come first.",
        " Other decisions that it does not give adapt to the number." if len(report.model.decisions) > 1 else None,
        None if report.notes.tuned_for is None else " They were tuned to decide, and are not the data's frequencies.",
    )
    for each in sensitivities:
        yield tag("div", _case_sensitivity(report, each, panel), class_="together")


def _case_sensitivity(report: Report, case: CaseSensitivity, panel: dict[str, Any] | None) -> Iterator[Content]:
    variables, state_names = report.ranking, report.rule.state_names
    findings: list[Content] = [
        finding(v, state_names[v][case.codes[v]], report.notes) for v in variables[:_FINDINGS_SHOWN]
    ]
    if len(variables) > _FINDINGS_SHOWN:
        findings.append(counted(len(variables) - _FINDINGS_SHOWN, "more finding"))
    link = None
    if panel is not None:
        described = zip(variables, panel["variables"], strict=True)
        fields = [(own["key"], own["stateKeys"][case.codes[variable]]) for variable, own in described]
        link = tag(
            "button", "Open this case in the panel.", type="button", data_case=f"#{urlencode(fields)}", class_="screen"
        )
    yield tag("h3", "A typical case decided ", name(report.option(case.decision)))
    if findings:
        yield tag("p", joined(findings), ". ", link)
    rows = [
        _entry_row(entry, is_utility, report.notes)
        for is_utility, entries in ((False, case.probabilities), (True, case.utilities))
        for entry in entries.head(_ENTRIES_SHOWN).itertuples()
    ]
    if not rows:
        yield tag("p", "No single number can change this decision.")
        return
    yield table(["Number", "Now", "The decision changes"], rows, "The most sensitive numbers", numeric_from=1)


def _entry_row(entry: Any, is_utility: bool, notes: Notes) -> list[Content]:
    given = joined([finding(parent, state, notes) for parent, state in entry.given])
    if is_utility:
        label: Content = ("The utility ", name(notes.name(entry.node)), (" if ", given) if given else None)
    else:
        label = ("The probability of ", finding(entry.node, entry.state, notes), (" if ", given) if given else None)
    ends = flip_points(entry, is_utility=is_utility)
    # A bound can be so near the value, or near 1, that four digits would hide the difference.
    numbers = {entry.value, *ends.values(), *([] if is_utility else [1])}
    distinct = (n for n in range(4, 17) if len({number_text(x, n) for x in numbers}) == len(numbers))
    digits = next(distinct, 17)
    return [
        label,
        number_text(entry.value, digits),
        " or ".join(f"{side} {number_text(end, digits)}" for side, end in ends.items()),
    ]


def arcs_section(report: Report, result: Simplification) -> Iterator[Content]:
    """The arcs that `simplify` keeps, with what cutting each alone would change."""
    kept = result.arcs[~result.arcs["cut"]]
    yield tag(
        "p",
        tag("strong", f"The decisions need about {len(kept):,} of the model's {counted(len(result.arcs), 'arc')}."),
        f" The others can all be cut together, judged on complete cases from the model ({basis(result.error)}). ",
        recall_sentence(result.recall, report),
        f" These are the {_ARCS_SHOWN} that matter most." if len(kept) > _ARCS_SHOWN else None,
    )
    shown = kept.head(_ARCS_SHOWN)[["parent", "child", "change", "loss"]].itertuples(index=False)
    rows = [
        [joined(list(map(name, report.shown(ends))), last="→"), percentage(change), percentage(loss)]
        for *ends, change, loss in shown
    ]
    if rows:
        headings = ["Cutting this arc alone changes", "Of all decisions", "Of those for the option hit hardest"]
        yield table(headings, rows, "The arcs that matter", numeric_from=1)
