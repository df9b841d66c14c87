"""Exports read cells by a model's notes, as predict does."""

import math

import numpy as np
import pandas as pd
import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st

import pgm_geometry as pg
from tests.export.engines import one_variable, python_module

pytestmark = pytest.mark.filterwarnings("ignore:Labels that training never saw")

# The last state is never given, so its option shows that a cell was read as a blank.
BLANK = "blank"
BINS = list(pd.IntervalIndex.from_breaks([-math.inf, 1.5, 1200, 1e7, math.inf]))
SIGNED = list(pd.IntervalIndex.from_breaks([-math.inf, -2, 1, 1e7, math.inf]))
COUNTS = {"ranges": dict(zip([0, 1, 3, 90], pd.IntervalIndex.from_breaks([-math.inf, 0.5, 2, 46.5, math.inf])))}  # noqa: B905
LEVELS = {"ranges": {state: pd.Interval(n, n, "both") for state, n in [("low", 0.1), ("high", 5), ("top", 9)]}}
RANGES = {"ranges": dict(zip("abc", pd.IntervalIndex.from_breaks([35, 37.5, 39, 43], "left"), strict=True))}
CAPTIONS = {"state_captions": {"s0": "Lung Cancer", "s1": "it's Ünï", "s2": "s0"}}
CASES = [
    (BINS, {"missing": ("-999", "n/a")}, [-999, -998, 2], [BLANK, 0, 1]),
    (BINS, {"missing": ("-999", "n/a")}, ["-999.0", " N/A", "1", "7,882", "na"], [BLANK, BLANK, 0, None, None]),
    (BINS, {}, ["1_000", "inf", "Infinity", "nan", "0x10", "1e3"], [None, None, None, None, None, 1]),
    (["Éire", "côte", "z"], {"unseen": "blank"}, ["éire", "CÔTE", "cote"], [0, 1, BLANK]),
    (BINS, {"missing": ("-99.9",)}, [-99.9, -99.8], [BLANK, 0]),
    (["a", "b", "z"], {"missing": ("?", "9")}, ["?", "9", "9.0", "a", "!"], [BLANK, BLANK, BLANK, 0, None]),
    (["s0", "s1", "s2"], CAPTIONS, ["lung cancer ", "it's Ünï", "s0", "s1", "lung"], [0, 1, 0, 1, None]),
    ([0, 1, 3, 90], COUNTS, [-5, 0, 1, 2, 3, 4, 46], [0, 0, 1, 1, 2, 2, 2]),
    ([0, 1, 3, 90], COUNTS, [0.5, 0.6, 2.5], [0, 1, 2]),
    ([0, 1, 3, 90], COUNTS, [True, False], [1, 0]),
    ([0, 1, 3, 90], COUNTS, ["01", "+4", "many", " "], [1, 2, None, BLANK]),
    (["low", "high", "top"], LEVELS, [0.1, float(np.float32(0.1)), 5.0, 4.0], [0, 0, 1, None]),
    (["a", "b", "c"], RANGES, [35, 37.5, 38.2, 43, 34.9], [0, 1, 1, None, None]),
    (["a", "b", "c"], RANGES, ["38.2", "A", "hot"], [1, 0, None]),
    (["1", "0", "z"], {"ranges": dict(zip("10z", BINS, strict=False))}, [0.0, 2.0], [0, 1]),
    (BINS, {"unit": "$"}, ["$1,200", "$1,200.01", "-$5", "$ 2", "1300", "$1 300"], [1, 2, 0, 1, 2, 2]),
    (BINS, {"unit": "$"}, ["1,300", "$1,30", "$1,3000", "$,300", "$$2", "$", "$1 2", "#2"], [None] * 8),
    (SIGNED, {"unit": "$"}, ["($5)", "($1,200.50)", "($0.5)", "(5)"], [0, 0, 1, None]),
    (BINS, {"unit": "%"}, ["1.5%", "2 %", "2"], [0, 1, 1]),
    (BINS, {"decimal": ","}, ["1,5", "1,6", "1.200,5", "1.200", "1,2,3", "1.20,5"], [0, 1, 2, 0, None, None]),
    (BINS, {"decimal": ",", "unit": "€"}, ["1.300 €", "1\u202f200,5\xa0€", "€1,4", "1,6", "1.6 €"], [2, 2, 0, 1, 1]),
    ([5, 1000, 7], {"unit": "$"}, ["$5", "$1,000.00", "5", "$6"], [0, 1, 0, None]),
    (["a", "b", "z"], {"unseen": "blank"}, ["A", "c", ""], [0, BLANK, BLANK]),
    ([1, 2, 9], {"unseen": "blank"}, ["01", "+2", "3", "x"], [0, 1, BLANK, BLANK]),
    (["a", "other", "z"], {"unseen": "other", "missing": ("?",)}, ["a", "c", " ", "?"], [0, 1, BLANK, BLANK]),
    (SIGNED, {}, ["−5", " −0.5", "−0", "5", "−x"], [0, 1, 1, 2, None]),
    (SIGNED, {"missing": ("-999",)}, ["−999", "−999.0", "'-999", "−998"], [BLANK, BLANK, BLANK, 0]),
    (SIGNED, {"unit": "€", "decimal": ","}, ["−1,5 €", "−1.200 €", "−0.200", "1\u2009200,5"], [1, 0, 1, 2]),
    ([-5, -0.5, 7], {"unseen": "blank"}, ["−5", "−0.50", "'-5", "−6"], [0, 1, 0, BLANK]),
    (["-5", "5", "z"], {"unseen": "blank"}, ["−5", "−6"], [0, BLANK]),
    (["+ve", "'=a", "é", "ß", "z"], {"unseen": "blank"}, ["'+VE", "=a", "e\u0301", "SS", "'é"], [0, 1, 2, 3, BLANK]),
]


def outcomes(decide, cells):
    """The decision for each cell, or None where it is refused."""

    def outcome(cell):
        try:
            return decide(cell)
        except ValueError:
            return None

    return list(map(outcome, cells))


def predicted(surface, cells, **options):
    return outcomes(lambda cell: surface.predict(pd.DataFrame({"x": [cell] * 9}), **options).iloc[0], cells)


def exported(form, surface, cells, **options):
    if form.dialect != "python":
        return form.decisions(surface, pd.DataFrame({"x": cells}), **options)
    decide = python_module(surface, **options)["decide"]
    return outcomes(lambda cell: decide({"x": cell}), cells)


@pytest.mark.parametrize(("states", "notes", "cells", "expected"), CASES)
def test_cells_are_read_by_the_notes(states, notes, cells, expected, form):
    surface = one_variable(states, **notes)
    decisions = [len(states) - 1 if each == BLANK else each for each in expected]
    assert exported(form, surface, cells) == predicted(surface, cells) == decisions
    assert exported(form, surface, cells, blanks=False) == [None if each == BLANK else each for each in expected]
    for unknown in ("raise", "missing"):
        assert exported(form, surface, cells, unknown=unknown) == predicted(surface, cells, unknown=unknown)


@pytest.mark.parametrize("notes", [{"unit": "$"}, {"decimal": ","}])
@settings(max_examples=3)
@given(st.lists(st.lists(st.sampled_from([*"1$,. -", "250", "0"]), max_size=6).map("".join), min_size=40, max_size=40))
def test_any_spelling_of_a_number(notes, form, cells):
    surface = one_variable(BINS, **notes)
    assert exported(form, surface, cells) == predicted(surface, cells)


def test_a_number_that_sql_cannot_read_is_never_taken_for_a_blank(engine):
    surface, cells = one_variable(BINS, unit="€", decimal=","), ["1 200.5 €", "1.200.5 €", "5e−1"]
    assert predicted(surface, cells, unknown="missing") == [2, 2, 0]
    assert exported(engine, surface, cells, unknown="missing") == [None] * 3


def test_a_model_in_ascii_gives_a_query_in_ascii(engine):
    assert pg.export.to_sql(one_variable(SIGNED, missing=("-999",)), "t", dialect=engine.dialect).isascii()


def test_a_marker_in_a_column_of_four_byte_floats(engine):
    surface, cells = one_variable(BINS, missing=("-99.9",)), np.float32([-99.9, -99.8])
    decisions = engine.decisions(surface, pd.DataFrame({"x": cells.tolist()}), types={"x": "FLOAT4"})
    assert decisions == surface.predict(pd.DataFrame({"x": cells})).tolist() == [3, 0]


def test_a_polynomial_reads_by_the_notes(engine):
    r, cells = one_variable(["a", "b", "c"], **RANGES).polynomial(0, 1), [36, 38.2]
    expected = [r({"x": state}) for state in "ab"]
    assert engine.results(r, pd.DataFrame({"x": cells})).score.tolist() == pytest.approx(expected)
    assert [python_module(r)["score"]({"x": cell}) for cell in cells] == pytest.approx(expected)


def test_text_among_numbers_is_named():
    with pytest.raises(ValueError, match=r"'7,882' is not a state of 'x'\. It is no number"):
        python_module(one_variable(BINS))["decide"]({"x": "7,882"})


@pytest.mark.parametrize("blanks", [True, False])
def test_a_row_that_contradicts_the_evidence_gets_no_decision(form, blanks):
    model = pg.example("asia")
    model.nodes["smoke"]["missing"] = ["?"]
    evidence = {"smoke": "yes", "asia": "no", "dysp": {"yes": 0.6, "no": 0.4}}
    surface = pg.decision_surface(model, "bronc", observed=["xray"], evidence=evidence)
    rows = pd.DataFrame({"xray": "no", "smoke": ["yes", "?", None, "no", " NO"]})
    assert form.decisions(surface, rows, blanks=blanks) == ["yes", "yes", "yes", None, None]
    assert form.decisions(surface, rows[["xray"]], blanks=blanks) == ["yes"] * 5
    if form.dialect != "postgres":  # There a quoted name keeps its letter case.
        assert form.decisions(surface, rows.rename(columns=str.upper), blanks=blanks)[2:] == ["yes", None, None]
    if form.dialect != "python":  # That raises the error.
        assert form.decisions(surface, rows.assign(smoke="maybe"), blanks=blanks) == [None] * 5


@pytest.mark.parametrize("name", [*(f"v{number}" for number in range(1, 12)), "c1", "$a/b~'c"])
def test_evidence_of_any_name_and_type_is_read(engine, name):
    data = pd.DataFrame({name: [0, 1, 1, 2], "x": [0, 0, 1, 1], "y": ["a", "a", "b", "b"]})
    surface = pg.decision_surface(pg.learn_naive_bayes(data, "y"), "y", evidence={name: 1})
    assert engine.decisions(surface, data.drop(columns="y")) == [None, "a", "b", None]


@pytest.mark.parametrize("dialect", ["bigquery", "databricks", "redshift", "snowflake", "spark", "trino", "tsql"])
def test_the_notes_parse_in_other_dialects(dialect):
    surface = one_variable(BINS, unit="€", decimal=",", missing=("-999", "n/a"))
    query = sqlglot.parse_one(pg.export.to_sql(surface, "t", dialect=dialect), dialect=dialect)
    assert "n/a" in {literal.this for literal in query.find_all(sqlglot.exp.Literal)}
