import csv
import io
import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pgm_geometry as pg
from pgm_geometry.cli.main import main
from pgm_geometry.models.network import Network, Node
from tests.io.tables.savings import parquet_by_row, spread

# Together these make P(+ | x) 0.2, 0.4 and 0.7 at the three states of x.
LIKELIHOODS = np.array([[2, 4, 7], [8, 6, 3]]) / [[13], [17]]
PRIOR = np.array([13, 17]) / 30


@pytest.fixture
def predict(capsys, tmp_path, monkeypatch):
    """Predicts for a file's text or bytes, with asia or with a model whose one feature has the given states."""
    monkeypatch.chdir(tmp_path)

    def predict(text, flags="", *, states=None, model="asia --target lung", status=0):
        if states:
            nodes = [Node("c", ("+", "=no"), (), PRIOR), Node("x", states, ("c",), LIKELIHOODS)]
            pg.save(Network(nodes), "model.json")
            model = "model.json --target c"
        Path("data.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        name, *rest = model.split()
        assert main(["predict", name, "data.csv", *rest, *shlex.split(flags)]) == status
        return capsys.readouterr()

    return predict


def rows(printed):
    return list(csv.reader(io.StringIO(printed.out)))


def chances(printed):
    return [round(float(row[-2]), 4) for row in rows(printed)[1:]]


def test_rows_keep_their_order_and_their_cells(predict):
    printed = predict("ID,Smoke,price,phone\n007,YES,1.50,+4912\n003,no,NA,+4913\n010,,-2,+4914\n")
    assert [row[:5] for row in rows(printed)] == [
        ["ID", "Smoke", "price", "phone", "decision"],
        ["007", "YES", "1.50", "+4912", "no"],
        ["003", "no", "NA", "+4913", "no"],
        ["010", "", "-2", "+4914", "no"],
    ]
    assert rows(printed)[0][5:] == ["P(yes)", "P(no)"]
    assert chances(printed) == [0.1, 0.01, 0.055]
    assert printed.err.count("matched no variable") == 1


def test_codes_that_look_like_numbers_are_copied_as_text(predict):
    printed = predict("smoke,section,well,price\nyes,1.1,1E5,1.50\nno,1.10,2E3,2e-1\n", "--json")
    found = [(row["section"], row["well"], row["price"]) for row in json.loads(printed.out)]
    assert found == [("1.1", "1E5", 1.5), ("1.10", "2E3", 0.2)]


def test_a_copy_never_rests_on_a_guess(predict):
    assert rows(predict('smoke,choices\nyes,"1,2"\n'))[1][1] == "1,2"
    assert rows(predict("smoke;n\nyes;1.234\n"))[1][1] == "1.234"
    assert rows(predict("smoke;n\nyes;-1,50\n"))[1][1] == "-1.50"


@pytest.mark.parametrize(
    ("states", "cells"),
    [
        (("None", "NA", "?"), "None|na|?"),
        (("NA", "1", "2"), "NA|1|2.0"),
        (("NA", 1, 2), "NA|1|2"),
        (("007", "7", "07"), "007|7|07"),
        ((0.5, 1.5, 2), "0,5|1,5|2"),
        ((False, True, None), "FALSE|true|None"),
        (("-", "+", "=x"), "'-|+|'=x"),
        (tuple(pd.IntervalIndex.from_breaks([-np.inf, 1.5, 1000, np.inf])), "1,5|1,501|1.000,5"),
        (tuple(pd.IntervalIndex.from_breaks([0.0, 1.5, 1000, 2000])), "(0.0, 1.5]|1,501|1.000,5"),
    ],
)
def test_a_state_is_never_a_blank_and_another_marker_is(predict, states, cells):
    lines = [f"{row};{cell}\n" for row, cell in enumerate([*cells.split("|"), "", "n/a"])]
    printed = predict("row;x\n" + "".join(lines), "--decimal ,", states=states)
    assert (chances(printed), printed.err) == ([0.2, 0.4, 0.7, 0.4333, 0.4333], "")


def test_blanking_a_state_on_request_is_reported(predict):
    printed = predict("x\nNA\n", "--missing NA", states=("NA", "EU", "AS"))
    assert chances(printed) == [0.4333]
    assert "'NA' is a state of 'x'" in printed.err


def test_unknown_labels_are_refused_before_any_output_or_counted(predict):
    text = spread("smoke\n" + "yes\n" * 60 + "\noften\noften\n", blocks=2)
    out, err = predict(text, status=2)
    assert out == ""
    assert re.fullmatch(r".*Line 63 of data.csv holds 'often'.*'yes', 'no'.*--unknown missing.*\n", err)
    printed = predict(text, "--unknown missing")
    assert chances(printed)[-3:] == [0.1, 0.055, 0.055]
    assert "2 in 'smoke'" in printed.err


def test_blocks_and_pipes_change_nothing_and_warn_once(predict, monkeypatch, capsys):
    text = "tub,either\n" + "no,yes\nyes,no\nno,no\n" * 50
    whole = predict(text)
    assert rows(whole)[2] == ["yes", "no", "", "", ""]
    assert re.fullmatch(r".*50 of 150 rows are impossible.*line 3\.\n", whole.err)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(spread(text).encode("utf-16"))))
    assert main(["predict", "asia", "-", "--target", "lung"]) == 0
    assert capsys.readouterr() == whole


def test_a_diagram_gives_expected_utilities(predict):
    assert rows(predict("O1,O2\n1,0\n1,1\n", model="xor")) == [
        ["O1", "O2", "decision", "EU(X)", "EU(not-X)"],
        ["1", "0", "X", "1.0", "0.0"],
        ["1", "1", "not-X", "0.0", "1.0"],
    ]


def test_evidence_and_observed_reach_the_surface(predict):
    assert chances(predict("smoke,xray\nno,yes\n", "--observed smoke")) == [0.01]
    assert chances(predict("id\na\n", "--observed --evidence smoke=yes")) == [0.1]


def test_no_label_becomes_a_formula_and_no_column_is_overwritten(predict):
    found = rows(predict("decision,x\n@me,a\n-1,c\n", states=("a", "b", "c")))
    assert [row[:3] for row in found] == [["decision", "x", "decision 2"], ["'@me", "a", "'=no"], ["-1", "c", "'+"]]


@pytest.mark.parametrize("name", ["out.json", "out.xlsx", "out.parquet"])
def test_typed_files_keep_text_as_text_and_numbers_as_numbers(predict, name):
    pytest.importorskip("openpyxl")
    pytest.importorskip("pyarrow")
    parquet_by_row(
        "rows.parquet", id=["", "=A1", "007"], x=["a", "c", "b"], n=["", "-3", "4"], phone=["+49", "+44", ""]
    )
    text = Path("rows.parquet").read_bytes()
    assert predict(text, f"-o {name}", states=("a", "b", "c")).out == ""
    if name == "out.json":
        frame = pd.DataFrame(json.loads(Path(name).read_text()))
        assert predict(text, "--json", states=("a", "b", "c")).out == Path(name).read_text()
    else:
        frame = pd.read_parquet(name) if name == "out.parquet" else pd.read_excel(name, dtype=object)
    assert frame.iloc[1].tolist() == ["=A1", "c", -3, "+44", "+", pytest.approx(0.7), pytest.approx(0.3)]
    assert frame["id"][2] == "007"
    assert frame.isna().sum().tolist() == [1, 0, 1, 1, 0, 0, 0]


def test_no_rows_give_a_header(predict):
    assert predict("smoke\n").out == "smoke,decision,P(yes),P(no)\n"
    assert json.loads(predict("smoke\n", "--json").out) == []


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("a,b\n1,2\n", "", "None of the columns"),
        ("smoke,xray\nyes,no\nyes\n", "", "Line 3 .* 1 cell"),
        ("smoke\nyes\n", "-o data.csv", "replace the input"),
        ("smoke\nyes\n", "-o out.xls", "End its name"),
        ("smoke\nyes\n", "--json", "--json does not fit"),
        ("smoke\nyes\n", "--target lungs", "Did you mean 'lung'"),
    ],
)
def test_a_mistake_gives_one_line_and_keeps_the_old_file(predict, text, flags, message):
    Path("out.csv").write_text("old")
    out, err = predict(text, f"-o out.csv {flags}", status=2)
    assert (out, err.count("\n")) == ("", 1)
    assert re.search(message, err)
    assert (Path("out.csv").read_text(), Path("data.csv").read_text()) == ("old", text)


@pytest.mark.parametrize("unit", ["", "$"])
def test_a_column_that_the_model_does_not_use_never_changes_how_its_numbers_are_read(tmp_path, capsys, unit):
    amounts = range(100, 5000, 10)
    rows = pd.DataFrame({"amount": [f"{unit}{each:,}" for each in amounts], "y": [each > 2500 for each in amounts]})
    rows.to_csv(tmp_path / "old.csv", index=False)
    (tmp_path / "new.csv").write_text(f'amount,channels\n"{unit}4,200","1,2"\n')
    assert main(["learn", str(tmp_path / "old.csv"), "--class-node", "y", "-o", str(tmp_path / "model.json")]) == 0
    capsys.readouterr()
    assert main(["predict", str(tmp_path / "model.json"), str(tmp_path / "new.csv"), "--target", "y"]) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith(f'"{unit}4,200","1,2",True')
