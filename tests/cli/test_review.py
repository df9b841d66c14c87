import numpy as np
import pandas as pd
import pytest

import pgm_geometry as pg
from tests.cli.commands import run
from tests.influence.oracles import diagram

LUNG = ["--target", "lung", "--observed", "asia", "smoke", "xray", "dysp"]


def test_the_smaller_model_is_printed_and_saved(capsys, tmp_path):
    text = run(capsys, "audit", "asia", *LUNG, "--simplify", "-o", tmp_path / "small.json")
    assert "Kept 4 of 8 arcs" in text and "either → xray" in text and "bronc →" not in text
    assert pg.load(tmp_path / "small.json").observed == ("smoke", "xray", "dysp")
    result = run(capsys, "audit", "asia", *LUNG, "--simplify", "-o", tmp_path / "small.bif", "--json")["simplify"]
    left = {(arc["parent"], arc["child"]) for arc in result["arcs"] if not arc["cut"]}
    assert left == set(pg.load(tmp_path / "small.bif").edges)


def test_simplifying_never_replaces_the_model(capsys, tmp_path):
    pg.save(pg.example("asia"), path := tmp_path / "asia.json")
    assert "would replace the input" in run(capsys, "audit", path, *LUNG, "--simplify", "-o", path, status=2)
    assert "go with --simplify" in run(capsys, "audit", path, *LUNG, "-o", tmp_path / "other.json", status=2)
    assert len(pg.load(path).edges) == 8


def test_inspect_gives_the_risks_and_the_value_of_information(capsys):
    text = run(capsys, "inspect", "oil", "--target", "test")
    assert "-80 20% -10 41% 40 21% 190 18%" in text and "oil test 32.5 oil drill 32.5" in text
    result = run(capsys, "inspect", "oil", "--target", "test", "--json")
    assert result["risk_profile"][0] == {"utility": -80, "probability": pytest.approx(0.2)}
    assert result["value_of_information"][0] == {"decision": "test", "variable": "oil", "value": 32.5}


def test_many_totals_are_summed_up_and_what_is_too_large_is_named(capsys, tmp_path, monkeypatch):
    utilities = {"u": (["c", "d"], [[total, -1] for total in range(1, 65)])}
    pg.save(diagram({"c": ([], [1 / 64] * 64)}, {"d": ([], 2)}, utilities), path := tmp_path / "die.json")
    monkeypatch.setattr("pgm_geometry.limits.LISTING_WORK", 1000)
    text = run(capsys, "inspect", path)
    assert "has 64 totals" in text and "more 1 1.56% 4 6.25% 16 25% 32 50% 48 75% 61 95.3% 64 100%" in text
    assert "No value of information is shown. Solving the diagram" in text


def test_a_long_policy_starts_with_the_situations_that_can_be_reached(capsys, tmp_path):
    chances = {"c": ([], [0] * 38 + [0.5, 0.5])}
    model = diagram(chances, {"d": (["c"], 2)}, {"u": (["c", "d"], [[0, state % 2 - 0.5] for state in range(40)])})
    pg.save(model, path := tmp_path / "long.json")
    policy = run(capsys, "inspect", path).split("Policy:")[1]
    assert "39" in policy.split("impossible")[0] and "8 more rows" in policy


@pytest.mark.slow
def test_a_multinet_gets_a_page_and_a_classifier_is_not_blamed_for_its_tables(capsys, tmp_path):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.choice(["x", "y"], (200, 3)), columns=["a", "b", "c"])
    data.to_csv(rows := tmp_path / "rows.csv", index=False)
    for structure in ("multinet", "tan"):
        pg.save(pg.BayesNetClassifier(structure).fit(data[["a", "b"]], data["c"]), tmp_path / f"{structure}.json")
    run(capsys, "report", tmp_path / "multinet.json", "--data", rows, "-o", tmp_path / "page.html")
    assert "On 200 real cases it is right" in (tmp_path / "page.html").read_text("utf-8")
    result = run(capsys, "audit", tmp_path / "tan.json", "--data", rows, "--json")
    assert result["conflicts"] is None and result["performance"]["rows"] == 200


def test_an_updated_network_is_still_checked_against_rows(capsys, tmp_path):
    pg.example("asia").simulate(200, seed=0, show_progress=False).to_csv(rows := tmp_path / "rows.csv", index=False)
    run(capsys, "fit", "asia", rows, "-o", tmp_path / "updated.json")
    result = run(capsys, "audit", tmp_path / "updated.json", *LUNG, "--data", rows, "--json")
    assert len(result["conflicts"]["nodes"]) == 8
