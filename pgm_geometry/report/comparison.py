"""The part of the page about one pair of options: the formula, its terms and its pictures."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from pgm_geometry.display import counted
from pgm_geometry.errors import TooLargeError
from pgm_geometry.explain.monotonicity import monotonicity
from pgm_geometry.labels.matching import unused_names
from pgm_geometry.labels.notes import Notes
from pgm_geometry.plot.interaction_graph import interaction_picture
from pgm_geometry.plot.labelled_polynomial import LabelledPolynomial, Sides
from pgm_geometry.plot.nomogram_chart import nomogram_pages, obstacle_to_use
from pgm_geometry.plot.slices import by_importance
from pgm_geometry.plot.spectrum_chart import spectrum_picture
from pgm_geometry.polynomial.origin import Origin, Population
from pgm_geometry.polynomial.polynomial import Polynomial, population_in, tables_of
from pgm_geometry.polynomial.structure import formula_of
from pgm_geometry.polynomial.wording import shown_variables
from pgm_geometry.report.data import Report
from pgm_geometry.report.markup import (
    Content,
    drawn,
    figure,
    finding,
    name,
    scroller,
    series,
    state_text,
    table,
    tag,
)
from pgm_geometry.report.wording import score_meaning
from pgm_geometry.surface.population import with_origin

_TERMS_SHOWN = 500
_TERMS_PRINTED = 25  # As in page.css.
_BANDS_SHOWN = 20
_FINDINGS_SHOWN = 50
_NUMERIC_HEADINGS = ("Points", "Findings")


def comparison(report: Report, first: int, second: int) -> Iterator[Content]:
    """The text, tables and pictures that compare two options, given by position."""
    prefer, over = report.option(report.rule.options[first]), report.option(report.rule.options[second])
    polynomial = with_origin(report.polynomials.between(first, second), report.rule, (first, second))
    is_whole, notes = report.polynomials.exact, report.notes
    labelled = LabelledPolynomial.of(
        polynomial, Sides.of(report.surface, *(report.rule.options[i] for i in (first, second)))
    )
    yield tag("p", score_meaning(report, prefer, over))
    yield from _formula(_captioned(polynomial, notes), is_whole=is_whole)
    yield from _terms_table(polynomial, prefer, over, notes, show_sources=is_whole)
    if not is_whole:
        return
    if polynomial.variables and not notes.training_rows:  # A learnt model has its effect curves instead.
        yield from _monotonicity_table(polynomial, prefer, over, notes)
        yield from _nomogram(labelled)
    if polynomial.degree > 1:
        yield tag("h3", "Which findings interact")
        yield figure(
            partial(interaction_picture, labelled),
            "The interaction graph",
            "A finding with no arc counts the same in every case.",
        )
        yield figure(
            partial(spectrum_picture, labelled),
            "The spectrum",
            "How much of the score is constant (degree 0), due to single findings (1), to pairs (2), and so on.",
        )


def _captioned(polynomial: Polynomial, notes: Notes) -> Polynomial:
    """The polynomial under its captions, and with its bins in words, about the same reference case."""
    names, population = shown_variables(polynomial.variables, notes), population_in(polynomial)
    states = {v: unused_names((state_text(notes.state(v, s)) for s in polynomial.state_names[v]), []) for v in names}
    state_names: dict[Hashable, tuple] = {names[v]: tuple(states[v]) for v in names}
    reference: dict = {names[v]: states[v][polynomial.state_names[v].index(s)] for v, s in population.reference.items()}
    shown = Population(state_names, reference=reference, sample={names[v]: own for v, own in population.sample.items()})
    tables = [replace(each, variables=tuple(names[v] for v in each.variables)) for each in tables_of(polynomial)]
    return Polynomial(tables, state_names, Origin(sources=(lambda: shown,)))


def _nomogram(labelled: LabelledPolynomial) -> Iterator[Content]:
    """The nomogram if a case can be scored from it, and otherwise the reason that there is none."""
    obstacle = obstacle_to_use(labelled.polynomial, _BANDS_SHOWN)
    if obstacle:
        yield tag("p", f"There is no nomogram for scoring a case by hand, because {obstacle}.", class_="aside")
        return
    yield tag("h3", "Scoring a case by hand")
    *earlier, last = nomogram_pages(labelled)
    yield (drawn(picture, "The nomogram") for picture in earlier)
    yield drawn(last, "The nomogram", "The further apart the values in a band, the more it matters.")


def _formula(polynomial: Polynomial, *, is_whole: bool) -> Iterator[Content]:
    """The formula, and a note on its notation."""
    formula = formula_of(polynomial)
    lines = (("r = " if is_whole else "r ≈ ") + formula.text.removeprefix("+ ")).split("\n")
    yield tag("code", (tag("span", line) for line in lines), class_="formula")
    if formula.reference:
        yield tag("p", formula.reference, class_="aside")
    if polynomial.variables:
        brackets = "A bracket such as [a=b] is 1 if that finding holds, and otherwise 0."
        forcing = " M is infinite: where its bracket is not 0, it forces the result, whatever the rest adds up to."
        yield tag("p", brackets, forcing if formula.has_forcing_terms else None, class_="aside")


def _terms_table(
    polynomial: Polynomial, prefer: Hashable, over: Hashable, notes: Notes, *, show_sources: bool
) -> Iterator[Content]:
    """A sortable table of the terms: the constant, then forcing terms, and then the largest others."""
    terms: list[Any] = list(polynomial.terms().itertuples(index=False))
    if not terms:
        return
    priorities = [(term.degree == 0, abs(term.forcing), abs(term.coefficient)) for term in terms]
    shown = sorted(range(len(terms)), key=priorities.__getitem__, reverse=True)
    is_checklist = polynomial.degree <= 1  # A part of one would add up to the wrong decision.
    shown = shown if is_checklist else shown[:_TERMS_SHOWN]
    headings = ["Applies when", "Points", "Findings", *(["From the table of"] if show_sources else [])]
    rows = (_term_row(terms[i], notes, show_sources=show_sources) for i in shown)
    sortable = tag(
        "table",
        tag("thead", tag("tr", map(_sort_heading, headings))),
        tag("tbody", rows),
        class_="terms whole" if is_checklist else "terms",
    )
    count = counted(len(terms), "term")
    yield tag("h3", "The terms")
    yield tag(
        "p",
        f"The {len(shown)} largest of {count}" if len(shown) < len(terms) else count,
        (". Positive points favour ", name(prefer), ", and negative ones ", name(over), ". "),
        "Points of M outweigh all others. " if any(term.forcing for term in terms) else None,
        tag("span", "Choose a heading to sort.", class_="screen"),
        tag("span", f"Only the first {_TERMS_PRINTED} are printed.", class_="print")
        if len(shown) > _TERMS_PRINTED and not is_checklist
        else None,
        class_="aside",
    )
    yield scroller(sortable, "The terms", "tall")


def _sort_heading(text: str) -> Element:
    # A browser leaves a button out of the headings that it repeats on each printed page.
    content = tag("button", text, type="button", class_="screen"), tag("span", text, class_="print")
    return tag("th", content, scope="col", class_="number" if text in _NUMERIC_HEADINGS else "")


def _term_row(term: Any, notes: Notes, *, show_sources: bool) -> Element:
    """The table row for one row of `Polynomial.terms`. Its cells carry the full numbers, to be sorted by."""
    findings = [
        (" and " if i else "", finding(variable, state, notes)) for i, (variable, state) in enumerate(term.term)
    ]
    coefficient, forcing = float(term.coefficient), int(term.forcing)
    parts = [f"{coefficient:+#.4g}".rstrip(".") if coefficient else "", f"{forcing:+}\xa0M" if forcing else ""]
    points = " ".join(filter(None, parts)).replace("-", "−") or "0"
    return tag(
        "tr",
        tag("td", findings or "always"),
        tag("td", points, class_="number", data_value=repr(coefficient), data_forcing=str(forcing)),
        tag("td", str(term.degree), class_="number", data_value=str(term.degree)),
        tag("td", series(map(notes.name, term.sources), 3) or "the weights") if show_sources else None,
    )


def _monotonicity_table(polynomial: Polynomial, prefer: Hashable, over: Hashable, notes: Notes) -> Iterator[Content]:
    """A table of which way the score moves along each finding's states, or nothing if that is too large to find."""
    try:
        directions = dict(zip(polynomial.variables, monotonicity(polynomial), strict=True))
    except TooLargeError:
        return
    effects: dict[str, Content] = {
        "increasing": ("towards ", name(prefer)),
        "decreasing": ("towards ", name(over)),
        "mixed": "sometimes one way, and sometimes the other",
    }
    rows = []
    for variable in by_importance([polynomial])[:_FINDINGS_SHOWN]:
        runs = _interchangeable_states(polynomial, variable)
        steps = [
            ("; " if n else "", [(" → " if i else "", name(notes.state(variable, s))) for i, s in enumerate(run)])
            for n, run in enumerate(runs)
        ]
        effect = effects.get(directions[variable], "neither way")
        rows.append([name(notes.name(variable)), steps or "it cannot change alone", effect if runs else "–"])
    yield tag("h3", "Which way each finding points")
    yield tag(
        "p",
        "The other findings are held as they are.",
        f" These are the {len(rows)} strongest of {len(directions):,}." if len(directions) > len(rows) else None,
        class_="aside",
    )
    headings = ["Finding", "As it goes from", "The score moves"]
    yield table(headings, rows, "Directions", numeric_from=len(headings), kind="tall")


def _interchangeable_states(polynomial: Polynomial, variable: Hashable) -> list[list[Hashable]]:
    """Runs of a variable's states, in order, in which each can give way to the next while the other findings stay.

    Two states cannot if some table has no case that is possible with both. A state in no such run is left out.
    """
    tables = [table for table in tables_of(polynomial) if variable in table.variables]
    possible = [~np.isnan(np.moveaxis(table.values, table.variables.index(variable), 0)) for table in tables]
    runs: list[list[int]] = []
    for state in range(len(polynomial.state_names[variable])):
        fitting = (run for run in runs if all((own[run[-1]] & own[state]).any() for own in possible))
        run = next(fitting, None)
        if run is None:
            runs.append([state])
        else:
            run.append(state)
    return [[polynomial.state_names[variable][state] for state in run] for run in runs if len(run) > 1]
