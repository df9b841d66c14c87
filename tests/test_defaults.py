"""Inputs on which it is easy to give a wrong answer in silence, with no option passed."""

import json
import os
import pickle
import sqlite3
import subprocess
import sys
import warnings
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pgmpy.factors.discrete import DiscreteFactor

import pgm_geometry as pg
from pgm_geometry.cli.main import main
from tests import oracles

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning:tests")

FORGETFUL = """net { HR_Desc = "A player who forgets the card"; }
node Card { states = ("red" "black"); }
node Pause { states = ("short" "long"); }
decision Peek { states = ("glance" "stare"); }
decision Guess { states = ("red" "black"); }
utility Prize {}
potential (Card) { data = (0.5 0.5); }
potential (Peek | Card) {}
potential (Pause | Peek) { data = ((0.5 0.5) (0.5 0.5)); }
potential (Guess | Pause) {}
potential (Prize | Card Guess) { data = ((100 0) (0 100)); }
"""


@pytest.fixture
def forgetful(tmp_path):
    (tmp_path / "forgetful.net").write_text(FORGETFUL)
    return pg.load(tmp_path / "forgetful.net")


def test_state_i_of_a_noisy_max_parent_uses_the_row_that_its_strength_names(tmp_path):
    (tmp_path / "m.xdsl").write_text("""<smile><nodes>
    <cpt id="p"><state id="a"/><state id="b"/><state id="c"/><probabilities>0.2 0.3 0.5</probabilities></cpt>
    <noisymax id="y"><state id="yes"/><state id="no"/><parents>p</parents><strengths>2 0 1</strengths>
    <parameters>0.9 0.1 0.5 0.5 0 1 0 1</parameters></noisymax></nodes></smile>""")
    assert pg.load(tmp_path / "m.xdsl").get_cpds("y").values[0].tolist() == [0, 0.9, 0.5]


def test_decisions_in_a_file_from_hugin_know_only_what_is_drawn(forgetful, tmp_path, capsys):
    assert pg.solve(forgetful).expected_utility == 50
    assert pg.solve(forgetful, no_forgetting=True).expected_utility == 100
    assert pg.solve(forgetful, order=["Peek", "Guess"]).expected_utility == 100
    assert pg.value_of_information(forgetful, "Card", "Guess") == 50
    assert pg.decision_surface(forgetful, "Guess").observed == ("Pause",)
    assert pg.solve(pickle.loads(pickle.dumps(forgetful))).expected_utility == 50
    for flags, worth in (([], 50), (["--no-forgetting"], 100)):
        main(["inspect", str(tmp_path / "forgetful.net"), "--target", "Guess", *flags])
        assert f"diagram: {worth}\n" in capsys.readouterr().out


@pytest.mark.parametrize("extension", ["json", "net", "xdsl", "bifxml"])
@pytest.mark.parametrize(("remembers", "worth"), [(False, 50), (True, 100)])
def test_a_saved_diagram_keeps_its_worth(forgetful, tmp_path, extension, remembers, worth):
    parts = {name: getattr(forgetful, name) for name in ("decisions", "observes", "utilities")}
    pg.save(pg.InfluenceDiagram(forgetful.cpds, no_forgetting=remembers, **parts), tmp_path / f"d.{extension}")
    loaded = pg.load(tmp_path / f"d.{extension}")
    assert pg.solve(loaded).expected_utility == worth
    if extension == "net":  # This is how Hugin solves it.
        assert pg.solve(loaded, no_forgetting=False).expected_utility == worth


def test_a_net_file_without_hugins_attributes_remembers(tmp_path):
    (tmp_path / "d.net").write_text(FORGETFUL.replace('HR_Desc = "A', 'label = "HR_Desc = A'))
    assert pg.solve(pg.load(tmp_path / "d.net")).expected_utility == 100


def test_a_diagram_from_pyagrum_is_worth_what_pyagrum_says(forgetful, tmp_path):
    gum = pytest.importorskip("pyagrum")
    pg.save(forgetful, tmp_path / "d.bifxml")
    diagram = gum.loadID(str(tmp_path / "d.bifxml"))
    assert pg.solve(diagram).expected_utility == 50
    assert pg.solve(diagram, no_forgetting=True).expected_utility == 100


CASE_TAKERS = [
    lambda surface, case: surface(case),
    pg.explain.weights_of_evidence,
    pg.explain.same_decision_probability,
    pg.explain.next_findings,
    pg.explain.sufficient_reason,
    pg.explain.fewest_changes,
    pg.explain.sensitivity,
    pg.plot.tornado,
    pg.plot.contributions,
    lambda surface, case: pg.plot.surface(surface, case=case),
]


@pytest.mark.parametrize("ask", CASE_TAKERS)
def test_a_finding_that_is_not_observed_is_refused(ask):
    surface = pg.decision_surface(pg.example("asia"), "lung", observed=["smoke", "dysp"])
    with pytest.raises(pg.DataError, match="'xray' is not an observed variable"):
        ask(surface, {"smoke": "yes", "dysp": "yes", "xray": "yes"})


def test_the_target_blanks_and_other_columns_are_ignored():
    surface = pg.decision_surface(pg.example("asia"), "lung", observed=["smoke"])
    assert surface({"smoke": "yes", "lung": "no", "xray": None, "id": 7}).probabilities["yes"] == pytest.approx(0.1)
    assert surface.predict_proba(pd.DataFrame({"smoke": ["yes"], "xray": "yes"}))["yes"][0] == pytest.approx(0.1)


def test_a_row_that_contradicts_the_evidence_is_impossible(tmp_path, capsys):
    surface = pg.decision_surface(pg.example("asia"), "lung", observed=["xray"], evidence={"smoke": "yes"})
    rows = pd.DataFrame({"smoke": ["yes", "no", None], "xray": "yes"})
    with pytest.warns(pg.ImpossibleEvidenceWarning, match="1 of 3 rows"):
        np.testing.assert_allclose(surface.predict_proba(rows)["yes"], [0.645991, np.nan, 0.645991], atol=1e-6)
    with pytest.warns(pg.ImpossibleEvidenceWarning):
        assert surface({"smoke": "no", "xray": "yes"}).decision is None
    assert surface({"smoke": "yes", "xray": "yes"}) == surface({"xray": "yes"})
    for ask in CASE_TAKERS[1:]:
        with pytest.raises(pg.DataError, match="smoke=no contradicts"):
            ask(surface, {"smoke": "no", "xray": "yes"})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        main(["predict", "asia", str(tmp_path / "rows.csv"), "--target", "lung", "--evidence", "smoke=yes"])
    assert capsys.readouterr().out.splitlines()[2] == "no,yes,,,"


def test_a_mistyped_name_is_an_error_with_the_near_match():
    surface = pg.decision_surface(pg.example("asia"), "lung", observed=["smoke", "xray"])
    case, r = {"smoke": "yes", "x_ray": "yes"}, surface.polynomial("yes")
    data = pd.DataFrame({"smoke": ["yes", "no"], "xray": ["yes", "no"]})
    for call in (
        lambda: surface(case),
        lambda: surface.predict(pd.DataFrame([case])),
        lambda: pg.log_likelihood(pg.example("asia"), pd.DataFrame([case])),
        lambda: r.condition(case),
        lambda: r.terms(reference=case),
        lambda: pg.plot.surface(r, case=case),
        lambda: pg.learn_chow_liu(data, state_names={"x_ray": ["yes", "no"]}),
        lambda: pg.learn_chow_liu(data, bins={"x_ray": 2}),
    ):
        with pytest.raises(pg.DataError, match="Did you mean 'xray'"):
            call()


def test_a_name_with_another_number_is_no_typo():
    r = pg.log_polynomial(oracles.network({"week1": ((), [0.5, 0.5])}))
    assert r.condition({"week2": 0}).variables == ("week1",)


def test_impute_keeps_asias_row_possible():
    row = pd.DataFrame({"xray": ["yes"], "tub": None, "lung": None, "either": None})
    assert pg.impute(pg.example("asia"), row).iloc[0].tolist() == ["yes", "no", "yes", "yes"]


@given(st.integers(0, 10**6))
def test_impute_keeps_every_possible_row_possible(seed):
    model = oracles.random_network(seed, states=(2, 4), zeros=0.5)
    rows = oracles.sample(model, 20, seed).astype(object)
    filled = pg.impute(model, rows.mask(np.random.default_rng(seed).random(rows.shape) < 0.7))
    assert filled.notna().all(axis=None)
    assert np.isfinite(pg.log_likelihood(model, filled)).all()


@pytest.mark.parametrize("state", ["2024-03-04", pd.Timestamp("2024-03-04"), pd.Timestamp("2024-03-04").date()])
@pytest.mark.parametrize(
    "label",
    ["2024-03-04T00:00:00", "2024-03-04 00:00:00.000", "2024-03-04T00:00", np.datetime64("2024-03-04", "ns")],
)
def test_a_day_matches_in_any_iso_spelling(state, label):
    model = pg.learn_naive_bayes(pd.DataFrame({"day": [state, "other"], "y": ["a", "b"]}), "y", alpha=0)
    surface = pg.decision_surface(model, "y")
    assert surface({"day": label}).probabilities["a"] == 1
    assert surface.predict_proba(pd.DataFrame({"day": [label] * 9}))["a"].tolist() == [1] * 9
    with pytest.raises(pg.DataError):
        surface({"day": "2024-03-04T00:00:10"})


def test_a_name_that_a_spreadsheet_would_run_is_found_in_our_own_file(tmp_path):
    data = pd.DataFrame({"+ve test": ["+", "-"], "y": ["a", "b"]})
    pg.save(pg.learn_naive_bayes(data, "y", alpha=0), tmp_path / "m.json")
    data[["+ve test"]].to_csv(tmp_path / "0.csv", index=False)
    for turn in (0, 1):
        files = [str(tmp_path / name) for name in ("m.json", f"{turn}.csv", f"{turn + 1}.csv")]
        assert main(["predict", *files[:2], "--target", "y", "-o", files[2]]) == 0
    again = pg.read_table(tmp_path / "2.csv")
    assert again.columns[0] == "+ve test"
    assert again["decision 2"].tolist() == ["a", "b"]


@pytest.mark.parametrize("estimator", [pg.BayesNetClassifier(), pg.TreeMixture(2)])
def test_a_refit_that_fails_leaves_the_old_fit_whole(estimator, monkeypatch):
    old = pd.DataFrame({"a": ["x", "y"] * 20, "b": ["u", "u", "v", "v"] * 10})
    before = estimator.fit(old, old["a"] == "x").predict_proba(old)

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(np, "log", interrupt)
        estimator.fit(old.set_axis(["c", "d"], axis=1), old["b"])
    assert estimator.feature_names_in_.tolist() == ["a", "b"]
    np.testing.assert_array_equal(estimator.predict_proba(old), before)


@pytest.mark.slow
@given(st.integers(0, 100))
def test_an_unseen_label_scores_no_higher_than_any_seen_one(seed):
    data = pd.DataFrame(np.random.default_rng(seed).choice(list("aaabbc"), (40, 3)), columns=list("xyz"))
    mixture = pg.TreeMixture(2, max_iter=2).fit(data)
    rows = pd.DataFrame([(x, y, z) for x in ("new", *set(data.x)) for y in ("new", "a") for z in (None, "a")])
    scores = mixture.score_samples(rows.set_axis(list("xyz"), axis=1)).reshape(-1, 2, 2)
    assert np.isfinite(scores).all()
    assert (scores[0] <= scores[1:].min(axis=0) + 1e-12).all()
    assert (scores[:, 0] <= scores[:, 1] + 1e-12).all()
    assert scores[1, 1, 0] == pytest.approx(pg.log_likelihood(mixture, rows[6:7].set_axis(list("xyz"), axis=1)).item())


def test_zeros_and_ones_are_false_and_true():
    assert pg.dichotomy.Dichotomy([True, False]) == pg.dichotomy.Dichotomy([1, 0]) == pg.dichotomy.Dichotomy([1, -1])
    assert pg.dichotomy.sign_degree(pg.dichotomy.Dichotomy([[0, 1], [1, 0]])) == 2
    xor = pg.dichotomy.Dichotomy.from_function(lambda case: case["a"] ^ case["b"], {"a": [0, 1], "b": [0, 1]})
    assert pg.dichotomy.sign_degree(xor) == 2
    assert pg.dichotomy.Dichotomy([[0, 1], [1, -1]]).signs[0, 0] == 0


def test_a_diagram_cannot_seem_to_be_edited_in_place():
    oil = pg.example("oil")
    for table in (oil.utilities["cost"], oil.cpds[0]):
        with pytest.raises(ValueError, match="read-only"):
            table.values[0] = -50
    for part, key in ((oil.utilities, "cost"), (oil.observes, "drill"), (oil.cpds, 0)):
        with pytest.raises(TypeError, match="read-only"):
            part[key] = DiscreteFactor(["test"], [2], [-50, 0])


def test_sensitivity_takes_tiny_probabilities():
    model = oracles.network({"y": ((), [1e-50, 1]), "x": (("y",), [[0.5, 0.5], [1e-50, 1]])})
    states = oracles.states_of(model)
    table = pg.explain.sensitivity(pg.decision_surface(model, "y"), {"x": states["x"][0]})
    assert table["derivative"].abs().max() == pytest.approx(2 / 9 * 1e50)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_child_that_is_forked_while_another_thread_predicts_does_not_hang():
    script = """
import os, signal, threading, time, pandas as pd, pgm_geometry as pg
model, rows = pg.example("asia"), pd.DataFrame({"smoke": ["yes", None], "xray": "no"})
def predict():
    pg.decision_surface(model, "lung").predict(rows)
def forever():
    while True:
        predict()
predict()
threading.Thread(target=forever, daemon=True).start()
for _ in range(40):
    time.sleep(0.001)
    child = os.fork()
    if not child:
        signal.alarm(60)
        predict()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", script], check=True)


def test_a_classifier_scores_its_class_as_it_learnt_it():
    X = pd.DataFrame({"sky": ["grey", "blue"] * 20})
    with pytest.warns(UserWarning, match="Merged"):
        classifier = pg.BayesNetClassifier().fit(X, ["Rain", "dry", "rain", "dry"] * 10)
    assert classifier.score(X, ["Rain", "dry", "rain", "DRY"] * 10) == 1
    assert classifier.score(X[:4], ["rain", None, "snow", "rain"]) == pytest.approx(1 / 3)
    assert classifier.score(X[:4], ["rain", None, "snow", "rain"], sample_weight=[6, 9, 1, 1]) == 0.75


def test_a_marker_that_training_never_saw_is_a_blank_and_not_a_rare_label_by_every_route(tmp_path):
    towns = [*(f"town {i}" for i in range(25) for _ in range(12)), *(f"hamlet {i}" for i in range(60))]
    pd.DataFrame({"town": towns, "y": ["no"] * 300 + ["yes"] * 60}).to_csv(tmp_path / "old.csv", index=False)
    new = pd.DataFrame({"id": range(5), "town": [None, "NA", "NULL", "#N/A", "another hamlet"]})
    new.to_csv(tmp_path / "new.csv", index=False)
    model, out = str(tmp_path / "model.json"), str(tmp_path / "out.csv")
    assert main(["learn", str(tmp_path / "old.csv"), "--class-node", "y", "-o", model]) == 0
    assert main(["predict", model, str(tmp_path / "new.csv"), "--target", "y", "-o", out]) == 0
    surface, module = pg.decision_surface(pg.load(model), "y"), {}
    exec(pg.export.to_python(surface), module)
    with closing(sqlite3.connect(":memory:")) as database:
        new.to_sql("new", database, index=False)
        by_sql = pd.read_sql(pg.export.to_sql(surface, "new"), database).sort_values("id")["decision"]
    by_python = [module["decide"]({"town": town}) for town in new["town"]]
    for decisions in (pd.read_csv(out)["decision"], surface.predict(new), by_sql, by_python):
        assert list(decisions) == ["no", "no", "no", "no", "yes"]


def test_every_command_counts_a_row_as_often_as_numcases_says(tmp_path, capsys):
    counts = pd.DataFrame({"smoke": ["yes", "yes", "no", "no"], "bronc": ["yes", "no"] * 2, "NumCases": [9, 1, 2, 8]})
    counts.to_csv(tmp_path / "counts.csv", index=False)
    counts.loc[counts.index.repeat(counts.pop("NumCases"))].to_csv(tmp_path / "rows.csv", index=False)
    results = []
    for path in (str(tmp_path / "counts.csv"), str(tmp_path / "rows.csv")):
        assert main(["audit", "asia", "--target", "bronc", "--observed", "smoke", "--data", path, "--json"]) == 0
        performance = json.loads(capsys.readouterr().out)["performance"]
        assert (performance["rows"], performance["accuracy"]) == (20, 0.85)
        assert main(["fit", "asia", path, "-o", str(tmp_path / "new.json"), "--json"]) == 0
        results.append(json.loads(capsys.readouterr().out)["changes"])
    assert results[0] == pytest.approx(results[1])


def test_groups_are_one_wherever_their_labels_are():
    rows = pd.DataFrame({"smoke": "yes", "lung": "no", "ward": ["East", "east", "East", "west", "NA", None]})
    groups = pg.audit.performance(pg.decision_surface(pg.example("asia"), "lung"), data=rows, by="ward").groups
    assert groups["rows"].tolist() == [3, 3, 2, 2, 1, 1] and groups.index[0][0] == "East"


def test_conflicts_do_not_clear_a_table_that_no_cell_bears_on():
    found = pg.audit.conflicts(pg.example("asia"), pd.DataFrame({"bronc": ["yes", "no"] * 9, "xray": None}))
    assert set(found.nodes.index[found.nodes["tested"]]) == {"smoke", "bronc"} and "bear on only 2." in repr(found)


def test_a_list_of_numbers_is_not_guessed_to_be_states_or_likelihoods():
    with pytest.raises(pg.DataError, match="states or their likelihoods"):
        pg.posteriors(pg.example("asia"), {}, evidence={"xray": [1.0, 0.0]})


def test_a_classifier_stands_for_its_model_and_its_results_say_which_class_they_favour():
    generator = np.random.default_rng(0)
    data = pd.DataFrame({"hours": generator.integers(10, 60, 400), "town": generator.choice(["a", "b"], 400)})
    data["rich"] = data["hours"] + generator.normal(0, 10, 400) > 40
    classifier = pg.BayesNetClassifier(monotonic_cst={"hours": 1}).fit(data[["hours", "town"]], data["rich"])
    rows = data.head(9).assign(town=None)
    for function in (pg.impute, pg.discretize, pg.log_likelihood):
        assert function(classifier, rows).equals(function(classifier.model_, rows))
    directions = pg.explain.monotonicity(classifier)
    assert directions["hours"] == "decreasing" and "support for False over True" in repr(directions)
    assert "positive for False over True" in repr(classifier.surface_.polynomial())
