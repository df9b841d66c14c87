import csv
import io
import json
import math
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score, recall_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score

import pgm_geometry as pg
from pgm_geometry import progress
from pgm_geometry.cli.main import main
from pgm_geometry.io.column_plan import ColumnPlan
from pgm_geometry.io.tables.options import TableOptions
from pgm_geometry.io.tables.table import open_table
from pgm_geometry.learn.cross_validation import cross_validate
from pgm_geometry.learn.options import Options
from pgm_geometry.learn.streaming import learn_network
from tests.io.tables.savings import WAYS, parquet_by_row, save, spread
from tests.learn.plain import assert_same_model


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in a scratch folder, and gives its output and its messages."""
    monkeypatch.chdir(tmp_path)
    generator = np.random.default_rng(0)
    ill = generator.random(200) < 0.4
    columns = {
        "row": range(200),
        "name": [f"person {i}" for i in range(200)],
        "age": np.where(ill, 50, 30) + generator.integers(0, 30, 200),
        "heat": (37 + ill + generator.normal(size=200)).round(1),
        "cough": np.where(ill ^ (generator.random(200) < 0.2), "wet", "None"),
        "ward": generator.integers(1, 4, 200),
        "notes": "",
        "ill": np.where(ill, "yes", "no"),
    }
    pd.DataFrame(columns).to_csv("ward.csv", index=False)

    def run(command, status=0):
        assert main(shlex.split(command)) == status
        return capsys.readouterr()

    return run


def learn(run, flags="", data="ward.csv"):
    return json.loads(run(f"learn {data} -o model.json --json {flags}").out)


@pytest.mark.parametrize(
    ("flags", "learner"),
    [
        ("", lambda data: pg.learn_chow_liu(data)),
        ("--class-node ILL --score bic", lambda data: pg.learn_tan(data, "ill", objective="conditional", score="bic")),
        ("--class-node ill --structure chow-liu", lambda data: pg.learn_chow_liu(data, root_node="ill")),
        (
            "--class-node ill --structure naive --objective joint --alpha 0.5 --bins 3 age=45,60",
            lambda data: pg.learn_naive_bayes(data, "ill", alpha=0.5, bins={"heat": 3, "age": [45, 60]}),
        ),
    ],
)
def test_the_model_is_the_one_learnt_in_memory(run, flags, learner):
    result = learn(run, flags)
    assert result["left_out"] == {"row": "like an ID", "name": "like an ID", "notes": "empty"}
    with pytest.warns(UserWarning, match=r"Left out: 'row' \(like an ID\), 'name' \(like an ID\), 'notes' \(empty\)"):
        expected, found = learner(pd.read_csv("ward.csv", keep_default_na=False)), pg.load("model.json")
    assert set(found.edges) == set(expected.edges) == {(e["parent"], e["child"]) for e in result["edges"]}
    for cpd in expected.cpds:
        assert found.get_cpds(cpd.variable).state_names == cpd.state_names
        assert np.array_equal(found.get_cpds(cpd.variable).values, cpd.values)


def test_edges_carry_their_mutual_information_from_the_strongest_down(run):
    edges = learn(run, "--class-node ill --drop age,heat")["edges"]
    data = pd.read_csv("ward.csv", keep_default_na=False)
    within = sum(len(g) * mutual_info_score(g.cough, g.ward) for _, g in data.groupby("ill")) / len(data)
    nats = [mutual_info_score(data.ill, data.cough), mutual_info_score(data.ill, data.ward), within]
    assert [edge["bits"] * math.log(2) for edge in edges] == pytest.approx(sorted(nats, reverse=True))
    assert (
        f"{edges[0]['bits']:.4f}  ill → cough\n" in run("learn ward.csv --class-node ill --drop age heat -o m.json").out
    )


@pytest.mark.slow
def test_blocks_pipes_and_late_labels_change_nothing(run, monkeypatch):
    with open("ward.csv", "a") as file:
        file.write("200,late,NA,36.55,Dry,007,only here,maybe\n201,no class,40,37,wet,1,,\n")
    flags = "--class-node ill --cross-validate 2"
    whole, saved = learn(run, flags), Path("model.json").read_bytes()
    assert whole["rows"] == 201
    assert whole["cross_validation"]["accuracy"] > whole["cross_validation"]["baseline"]
    piped = spread(Path("ward.csv").read_text()).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped)))
    assert learn(run, flags, "-") == whole
    assert Path("model.json").read_bytes() == saved
    assert pg.load("model.json").get_cpds("ward").state_names["ward"] == ["007", "1", "2", "3"]


@pytest.mark.slow
def test_a_pipe_too_large_to_cache_gives_the_same_edges_and_accuracy(run):
    expected = learn(run, "--class-node ill --cross-validate 2")
    piped = io.BytesIO(spread(Path("ward.csv").read_text(), blocks=2).encode())
    with open_table(piped, TableOptions(), cache_bytes=0) as table:
        plan = ColumnPlan(table, class_node="ill")
        spec = Options("tan", "ill", objective="conditional", bins={})
        learnt = learn_network(plan.frames, spec)
        accuracy = cross_validate(plan.frames, spec, learnt, 2, option_name="folds")
    assert [edge._asdict() for edge in learnt.edges] == expected["edges"]
    assert accuracy.folds == expected["cross_validation"]["folds"]


def test_held_out_rows_are_not_learnt_from(run):
    generator = np.random.default_rng(1)
    pd.DataFrame(generator.integers(0, 2, (60, 40))).add_prefix("x").to_csv("noise.csv", index=False)
    assert learn(run, "--class-node x0 --cross-validate", "noise.csv")["cross_validation"]["accuracy"] < 0.7


def test_labels_keeps_a_column_as_it_is(run):
    result = learn(run, "--labels name age heat --structure naive --class-node ill")
    assert (list(result["left_out"]), result["bins"]) == (["row", "notes"], {})
    assert pg.load("model.json").get_cardinality("name") == 200


def test_dates_and_prices_are_no_reason_to_refuse_a_file(run):
    rows = [f"{day:02}.11.2024;{day},50 €;{day % 2}\n" for day in range(1, 31)]
    Path("shop.csv").write_text("day;price;sold\n" + "".join(rows * 3), encoding="utf-8")
    result = learn(run, data="shop.csv")
    assert (result["nodes"], result["left_out"], result["units"]) == (
        ["price", "sold"],
        {"day": "dates"},
        {"price": "€"},
    )
    assert learn(run, "--labels day", "shop.csv")["nodes"] == ["day", "price", "sold"]


def test_blocks_without_a_class_or_a_label_add_nothing(run):
    Path("gaps.csv").write_text("a,b,c\nx,1.5,\n,,p\ny,2.5,q\nx,,\n,0.5,q\nx,3.5,p\n")
    whole = learn(run, "--class-node c --cross-validate 2", "gaps.csv")
    parquet_by_row("gaps.parquet", **pd.read_csv("gaps.csv", dtype=str, keep_default_na=False).to_dict("list"))
    assert learn(run, "--class-node c --cross-validate 2", "gaps.parquet") == whole


def test_a_class_of_numbers_can_be_binned(run):
    result = learn(run, "--class-node heat --bins heat=37.5 age=40, --cross-validate 3")
    assert result["bins"] == {"age": [40], "heat": [37.5]}
    assert len(result["cross_validation"]["folds"]) == 3


def test_long_work_shows_progress_on_stderr_alone(run, monkeypatch):
    Path("long.csv").write_text(spread(Path("ward.csv").read_text()))
    monkeypatch.setattr(progress, "DELAY", math.inf)
    quiet = run("learn long.csv -o model.json")
    monkeypatch.setattr(progress, "DELAY", 0)
    long = run("learn long.csv -o model.json")
    assert (quiet.err, long.out) == ("", quiet.out)
    assert "Learning" in long.err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("absent.csv", "absent.csv: No such file"),
        ("ward.csv --class-node il", "--class-node names 'il'.*Did you mean 'ill'"),
        ("ward.csv --class-node ill --drop ill", "different things of 'ill'"),
        ("ward.csv --class-node heat", "fractional.*--bins heat=3"),
        ("ward.csv --class-node notes", "blank"),
        ("ward.csv --structure tan", "--class-node"),
        ("ward.csv --cross-validate", "--class-node"),
        ("ward.csv --class-node ill --cross-validate 0", "2 folds"),
        ("ward.csv --class-node ill --cross-validate 150", "fewer folds"),
        ("ward.csv --alpha nan", "--alpha"),
        ("ward.csv --bins 1", "--bins takes"),
        ("ward.csv --bins age=9,3", "--bins takes"),
        ("ward.csv --bins cough=3", "Line 2 .* column 'cough'"),
        ("ward.csv --decimal x", "--decimal must be"),
        ("ward.csv --drop age heat cough ward ill", "No column"),
        ("ward.csv -o model.csv", "must end in"),
        ("ward.csv -o absent/model.json", "no folder absent"),
        ("dirty.csv", "Line 202 .*'unknown' in column 'age'.*--missing unknown.*--drop age or --labels age"),
        ("empty.csv", "no rows"),
        ("same.csv --class-node b --cross-validate", "only one class"),
        ("same.csv --class-node b --structure chow-liu --cross-validate", "only one class"),
        ("ward.csv --sample-weight cough", "Line 2 .* column 'cough'"),
        ("ward.csv --sample-weight age --drop age", "different things of 'age'"),
    ],
)
def test_a_mistake_gives_one_line_and_keeps_the_old_model(run, command, message):
    Path("dirty.csv").write_text(Path("ward.csv").read_text() + "200,x,unknown,37,wet,1,,no\n")
    Path("same.csv").write_text("a,b\n" + "x,yes\ny,yes\n" * 9)
    Path("empty.csv").write_text("a,b\n")
    Path("model.json").write_text("old")
    out, err = run(f"learn -o model.json {command}", status=2)
    assert (out, err.count("\n")) == ("", 1)
    assert re.search(message, err)
    assert Path("model.json").read_text() == "old"


@pytest.mark.parametrize("name", ["car", "house-votes-84"])
@pytest.mark.parametrize("structure", ["naive", "tan"])
def test_published_accuracies(run, reference, expected, name, structure):
    known = expected["uci"][name]
    flags = f"--class-node {known['target']} --structure {structure} --objective joint --cross-validate"
    result = learn(run, flags, shlex.quote(str(reference / "uci" / f"{name}.csv")))
    assert result["cross_validation"]["accuracy"] == pytest.approx(known[f"cv_{structure}"], abs=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "target"), [("car", "class"), ("house-votes-84", "Class"), ("titanic", "Survived")])
def test_every_way_of_saving_gives_the_same_model_and_predictions(run, reference, name, target):
    def outcome(path):
        printed = run(f"learn {path} --class-node {target} --objective joint -o model.json").out
        model = re.sub(r',?\s*"decimal": ","', "", Path("model.json").read_text())
        return printed, model, run(f"predict model.json {path} --target {target}").out

    Path("clean.csv").write_bytes((reference / "uci" / f"{name}.csv").read_bytes())
    rows = list(csv.reader(io.StringIO(Path("clean.csv").read_text())))
    clean = outcome("clean.csv")
    assert clean[2].count("\n") == len(rows)
    assert [way for way in WAYS if outcome(save(rows, way, Path())) != clean] == []


def test_row_numbers_are_left_out_though_some_rows_were_deleted(run):
    numbers = [number for number in range(100) if number % 7]
    Path("kept.csv").write_text("no,square,odd\n" + "".join(f"{n},{n * n},{n % 2}\n" for n in numbers))
    result = learn(run, data="kept.csv")
    assert (result["left_out"], list(result["bins"])) == ({"no": "like an ID"}, ["square"])


def test_windows_text_draws_one_warning_that_names_the_flag(run):
    Path("towns.csv").write_bytes("town,ok\nМосква,yes\nТверь,no\n".encode("cp1251"))
    assert re.fullmatch(r".*'Ìîñêâà'.*--encoding cp1251.*\n", run("learn towns.csv -o model.json").err)
    assert run("learn towns.csv -o model.json --encoding cp1251").err == ""
    assert pg.load("model.json").get_cpds("town").state_names["town"] == ["Москва", "Тверь"]


def test_labels_that_spell_one_number_stay_apart(run):
    Path("builds.csv").write_text("version,ok\n1.1,yes\n1.10,no\n")
    assert run("learn builds.csv --labels version --class-node ok --alpha 0 -o m.json").err == ""
    assert pg.load("m.json").get_cpds("version").state_names["version"] == ["1.1", "1.10"]
    assert [line.split(",")[2] for line in run("predict m.json builds.csv --target ok").out.split()[1:]] == [
        "yes",
        "no",
    ]


def test_a_column_filled_only_where_the_class_is_blank_is_left_out(run):
    rows = ["cough,tbg,rare,ill", "dry,7.5,,", "dry,,1.5,no", *["wet,,,yes", "dry,,,no"] * 10]
    Path("thyroid.csv").write_text("\n".join(rows))
    output, _ = run("learn thyroid.csv --class-node ill --cross-validate -o model.json")
    assert "tbg (empty in the rows that count)" in output and "100.0% in 5 folds" in output
    assert list(pg.load("model.json")) == ["cough", "rare", "ill"]


@pytest.mark.slow
@pytest.mark.parametrize("structure", ["tan", "naive"])
@pytest.mark.parametrize(
    ("objective", "flags", "bins"),
    [
        ("conditional", "--bins auto", "auto"),
        ("conditional", "--bins AGE=5 auto", {"age": 5, "heat": "auto"}),
        ("joint", "--bins 3 heat=auto", {"age": 3, "heat": "auto"}),
    ],
)
def test_the_objective_and_auto_bins_are_the_learner_s(run, structure, objective, flags, bins):
    result = learn(run, f"--class-node ill --structure {structure} --objective {objective} {flags} --cross-validate 2")
    data = pg.read_table("ward.csv")[result["nodes"]]
    learner = pg.learn_tan if structure == "tan" else pg.learn_naive_bayes
    assert_same_model(pg.load("model.json"), learner(data, "ill", objective=objective, bins=bins))
    assert result["objective"] == objective and result["cross_validation"]["accuracy"] > 0.75


@pytest.mark.parametrize("flags", ["", "--class-node ill --structure chow-liu", "--class-node ill --alpha 0"])
def test_what_the_conditional_objective_cannot_fit_is_refused(run, flags):
    assert "--objective conditional" in run(f"learn ward.csv -o model.json --objective conditional {flags}", 2).err


def write_loans(path, seed, rows=400, **more):
    """A table as it comes: units, markers, mixed letter case, dates and rare labels."""
    generator = np.random.default_rng(seed)
    bad = generator.random(rows) < 0.3
    columns = {
        "rate": [f"{rate:.2f}%" for rate in generator.normal(10 + 3 * bad, 2)],
        "amount": [f"${amount:,}" for amount in generator.integers(1000, 30000, rows)],
        "owner": np.where(
            bad ^ (generator.random(rows) < 0.3), "no", generator.choice(["Yes", "Yes", "YES", "NA"], rows)
        ),
        "town": [f"town {town}" for town in generator.geometric(0.1, rows)],
        "day": [f"{day} Jan {2020 + seed}" for day in generator.integers(1, 29, rows)],
        "late": generator.poisson(0.5 + bad),
        "bad": np.where(bad, "bad", "good"),
    }
    pd.DataFrame(columns | more).to_csv(path, index=False)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_learn_and_predict_give_the_classifiers_answers(run):
    write_loans("loans.csv", 0)
    write_loans("new.csv", 1, rows=60, town=["town 1", "Leeds", "NA", "?"] * 15, owner=["yes", "*", "rents"] * 20)
    printed = run("learn loans.csv --class-node bad -o model.json").out
    for line in ["day (dates)", "owner ('NA')", "owner ('YES' as 'Yes')", "rare labels), as 'other'", "rate (%)"]:
        assert line in printed
    assert "town 30" not in printed + Path("model.json").read_text() and "town 30" in Path("loans.csv").read_text()
    found = pd.read_csv(io.StringIO(run("predict model.json new.csv --target bad").out))
    old, new = pg.read_table("loans.csv"), pg.read_table("new.csv").drop(columns="bad")
    classifier = pg.BayesNetClassifier().fit(old.drop(columns="bad"), old["bad"])
    np.testing.assert_allclose(found[["P(bad)", "P(good)"]], classifier.predict_proba(new), atol=1e-9)
    assert found["amount"][0].startswith("$")
    as_written = (
        pd.read_csv("new.csv", keep_default_na=False).drop(columns=["bad", "day"]).replace({"NA": "", "*": "NA"})
    )
    chances = pg.decision_surface(pg.load("model.json"), "bad").predict_proba(as_written)
    np.testing.assert_allclose(chances["bad"], found["P(bad)"], atol=1e-9)


@pytest.mark.filterwarnings("ignore:Left out", "ignore:Labels that training never saw")
def test_held_out_scores_are_scikit_learns_and_are_noted(run):
    write_loans("loans.csv", 0)
    scores = learn(run, "--class-node bad --objective joint --cross-validate 3", "loans.csv")["cross_validation"]
    X = pg.read_table("loans.csv")
    peer, y = pg.BayesNetClassifier(objective="joint"), X.pop("bad")
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    recall = recall_score(y, cross_val_predict(peer, X, y, cv=folds), average=None)
    expected = {
        "accuracy": cross_val_score(peer, X, y, cv=folds).mean(),
        "log_loss": -cross_val_score(peer, X, y, cv=folds, scoring="neg_log_loss").mean(),
        "auc": cross_val_score(peer, X, y, cv=folds, scoring="roc_auc").mean(),
        "baseline": (y == "good").mean(),
        "recall of bad": recall[0],
        "recall of good": recall[1],
    }
    assert pg.load("model.json").graph["held_out"] == pytest.approx(expected)
    assert (scores["auc"], scores["recall"]["bad"]) == pytest.approx((expected["auc"], recall[0]))


@pytest.mark.parametrize(("name", "flags"), [("NumCases", ""), ("n", "--sample-weight n")])
def test_a_column_of_counts_stands_for_its_rows(run, name, flags):
    counts = pd.DataFrame({"a": list("xxyy*"), "b": list("pqpqp"), name: [30, 2, 5, 20, 0]})
    counts.to_csv("counts.csv", index_label="IDnum")
    assert learn(run, flags, "counts.csv")["sample_weight"] == name
    assert_same_model(pg.load("model.json"), pg.learn_chow_liu(counts.loc[counts.index.repeat(counts.pop(name))]))


def test_predict_reads_markers_units_and_the_decimal_mark_by_the_notes(run):
    Path("old.csv").write_text("pay;rich\n" + "900,5 €;no\n1,5 €;no\n2.000,5 €;yes\n3.000,5 €;yes\n-1;no\n" * 9)
    run("learn old.csv --class-node rich --missing -1 -o model.json")
    Path("new.csv").write_text("pay;x\n2.500;a\n-1;b\n;c\n")
    chances = [row["P(yes)"] for row in json.loads(run("predict model.json new.csv --target rich --json").out)]
    assert chances[0] > 0.8 > chances[1] == chances[2]
    Path("new.csv").write_text("pay\n$2500\n")
    assert "learnt from '€'" in run("predict model.json new.csv --target rich", status=2).err
