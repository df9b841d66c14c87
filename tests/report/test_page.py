import base64
import html
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pgm_geometry as pg
from pgm_geometry.cli.main import main
from tests.oracles import bundled, leaves, network, random_table, sample
from tests.plot.samples import tan

pytestmark = pytest.mark.slow

pytest.importorskip("matplotlib")

OTHER_DISEASES = ["PFC", "Fallot", "PAIVS", "TAPVD", "Lung"]


def words(path):
    body = path.read_text(encoding="utf-8").split("<body>")[1].split("<script")[0]
    return html.unescape(re.sub("<[^>]*>", "", body)).replace("\xa0", " ")


def pictures(path):
    sources = re.findall('base64,([^"]*)', path.read_text(encoding="utf-8"))
    return [base64.b64decode(source).decode() for source in sources]


@pytest.mark.parametrize(
    ("target", "options", "sentences"),
    [
        (
            "lung",
            {},
            [
                "The findings that matter most are either (2.53%) and tub (1.02%).",
                "The rule is exactly this",
                "If tub=no and either=yes",
                "It has not been checked on real cases. If the model is true, it expects to be right in 99.94% of",
                "Every other node of the model counts as a finding here.",
                "a polynomial of degree 2",
                "The table of either makes tub and either interact.",
                "Zeros in the table of either rule out an option",
                "Zeros in the table of either make some combinations of findings impossible.",
                "asia, bronc, xray and dysp add nothing",
                "2.397895·[smoke=yes]",
                "Reference case: tub=no, smoke=no, either=no",
            ],
        ),
        ("smoke", {}, ["The rule is a checklist.", "The points come from the tables of smoke, lung and bronc."]),
        (
            "lung",
            {"observed": ["xray", "dysp"]},
            ["make xray and dysp interact.", "are not observed, which joins these tables"],
        ),
        (
            "lung",
            {"observed": [], "evidence": {"smoke": "no"}},
            ["It always chooses no", "The score is constant.", "Throughout, smoke = no."],
        ),
        (
            "smoke",
            {"weights": {"no": 3}},
            ["A missed no counts as 3 false alarms", "the cost-adjusted odds of yes to no", "allow more mistakes"],
        ),
        (
            "lung",
            {"observed": ["smoke", "xray", "dysp"], "max_cells": 8},
            [
                "too large to write out",
                "of degree 3.",
                "its exact terms up to degree 2",
                "tie 3 findings together",
                "need 16 numbers, and the limit is 8.",
            ],
        ),
    ],
)
def test_the_rule_in_plain_words(write, target, options, sentences):
    text = words(write(pg.example("asia"), target, **options))
    assert [sentence for sentence in sentences if sentence not in text] == []


def test_the_decision_is_described_before_the_score(write):
    text = words(write(bundled("alarm"), "LVFAILURE", observed=["HISTORY", "CVP", "PCWP", "BP", "HRBP"]))
    assert "A checklist could make the same decisions." in text
    assert (
        "It expects to find 87.2% of the cases that are truly TRUE and 99.92% of the cases that are truly FALSE" in text
    )
    assert (
        text.index("matter most")
        < text.index("expects to be right in")
        < text.index("True state")
        < text.index("degree")
    )
    assert "No checklist makes the same decisions." in words(write(pg.example("xor"), "D"))


def test_a_diagram_shows_every_policy_and_each_options_worth(write):
    text = words(write(pg.example("oil"), "drill"))
    for row in (
        "worth 22.5.",
        "remembers the earlier ones",
        "−8020%−1041%4021%19018%",
        "oiltest32.5",
        "Alwaysyes22.520",
        "result = closedyes77.5−10",
        "result = diffuseno−40.49−10",
    ):
        assert row in text
    assert "resultclosed → open → diffusetowards no" in text and "→ untested" not in text


def test_sensitive_numbers_are_those_of_a_typical_case(write):
    """With x = 0, the odds of c = 0 are 0.7·0.9 to 0.3·0.2, so they are even at a prior of 2/11."""
    text = words(write(network({"c": ([], [0.7, 0.3]), "x": (["c"], [[0.9, 0.1], [0.2, 0.8]])}), "c"))
    assert "A typical case decided 0x = 0." in text and "The probability of c = 00.7below 0.1818" in text


@pytest.mark.filterwarnings("error")
def test_a_decision_that_is_forgotten_is_said_to_adapt(write):
    text = words(write(pg.example("oil"), "drill", observed=["result"], no_forgetting=False))
    assert "Other decisions that it does not give adapt to the number" in text


def test_bins_are_in_words_in_the_pictures_and_the_formula(write):
    path = write(tan(["a"], states=pd.interval_range(99.0, 135.0, 2)), "class", pictures=True)
    _, surface, nomogram = pictures(path)[-3:]
    assert "(117, 135]" in surface and "(99, 117]" in nomogram and "a=over 117 up to 135" in words(path)
    assert "117.0" not in re.sub("<[^>]*>", "", surface + nomogram) + words(path)


def test_the_surface_is_drawn_over_the_findings_that_matter_most(write):
    """Each of the rare findings can force the decision, but hardly ever does."""
    rare = {f"rare{i}": (["c"], [[1, 0], [0.9999, 0.0001]]) for i in range(4)}
    model = network({"c": ([], [0.6, 0.4]), **rare, "common": (["c"], [[0.9, 0.1], [0.2, 0.8]])})
    [surface] = [each for each in pictures(write(model, "c", pictures=True)) if "The decision on c" in each]
    assert ">common<" in surface


def test_a_nomogram_is_drawn_only_if_it_can_be_used(write):
    child = bundled("child")
    path = write(child, "Disease", observed=leaves(child), groups={"TGA": "TGA", "other": OTHER_DISEASES})
    assert "Scoring a case by hand" not in words(path) and "findings act together" in words(path)
    assert "TGA stands for TGA; other stands for PFC, Fallot, PAIVS, TAPVD or Lung." in words(path)
    assert re.search(r"<summary>\d+ nodes</summary>", path.read_text(encoding="utf-8"))
    assert "Scoring a case by hand" in words(write(pg.example("asia"), "smoke"))


def test_a_formula_too_long_for_a_page_gives_its_lowest_terms(write):
    """Each of the five tables would fit on a page alone, and is well within max_cells."""
    rng = np.random.default_rng(0)
    causes = {f"x{i}": ([], random_table(rng, (8,))) for i in range(5)}
    effects = {f"y{i}": (["c", *causes], random_table(rng, (2, *[8] * 5, 2))) for i in range(5)}
    text = words(write(network({"c": ([], [0.5, 0.5]), **causes, **effects}), "c"))
    assert "Only a part of the formula." in text
    assert "The exact formula has more than the 262,144 numbers that a page holds." in text


def test_a_picture_that_is_too_large_gives_way_to_the_reason(write):
    text = words(write(tan(["a"], states=range(1025)), "class"))
    assert "The decision surface is not drawn. A picture over 'a' would have 1,025 cells" in text


@pytest.mark.parametrize("count", [3, 7])
def test_the_lowest_terms_cope_with_options_that_are_always_ruled_out(write, count):
    prior, signal = [0, 0, *[1 / (count - 2)] * (count - 2)], [[0.9, 0.1], *[[0.2, 0.8]] * (count - 1)]
    signal[-1] = [0.7, 0.3]
    model = network({"c": ([], prior), "x": (["c"], signal)})
    assert "decision in 100% of" in words(write(model, "c", max_cells=2))


@pytest.mark.parametrize(("alarms", "never"), [(1e-5, False), (1e-3, True)])
def test_an_option_that_no_findings_lead_to_is_named(write, alarms, never):
    model = network({"c": ([], [0.9999, 0.0001]), "x": (["c"], [[1 - alarms, alarms], [0.5, 0.5]])})
    assert ("It always chooses 0, whatever the findings are." in words(write(model, "c"))) == never


def test_a_long_table_of_terms_says_that_it_is_cut(write):
    path = write(tan(["a", "b"], states=range(25)), "class")
    assert "The 500 largest of 625 terms" in words(path)
    assert path.read_text(encoding="utf-8").split('class="terms"')[1].split("</table>")[0].count("<tr>") == 501


@pytest.mark.parametrize(("count", "shown"), [(3, 3), (6, 5)])
def test_several_options_get_several_formulas(write, count, shown):
    assert write(tan(["a"], range(count)), "class").read_text(encoding="utf-8").count('class="comparison"') == shown


def test_real_cases_are_scored_and_name_the_table_that_they_contradict_but_are_not_in_the_page(write):
    truth = pg.example("asia")
    truth.get_cpds("bronc").values[:] = [[0.2, 0.7], [0.8, 0.3]]
    data = sample(truth, 1000)[["smoke", "dysp", "bronc"]].assign(patient="a secret name")
    options = {"observed": ["smoke", "dysp"]}
    right = (pg.decision_surface(pg.example("asia"), "bronc", **options).predict(data) == data["bronc"]).mean()
    path = write(pg.example("asia"), "bronc", data=data, **options)
    assert f"On 1,000 real cases it is right in {100 * right:.3g}%" in words(path) and "expects" not in words(path)
    assert (
        "contradict 1 of the 8 tables beyond chance, but they bear on only 7."
        "Most at odds, worst table firstIn the modelIn the casesThe probability of bronc" in words(path)
    )
    assert "A calibration curve" in path.read_text("utf-8") and "secret" not in path.read_text("utf-8")


@pytest.mark.parametrize("structure", ["naive", "multinet"])
def test_a_learnt_model_claims_no_accuracy_that_was_not_measured(write, structure):
    rng = np.random.default_rng(0)
    ages = pd.DataFrame({"age": rng.uniform(20, 80, 200), "coin": rng.choice(["heads", "tails"], 200)})
    classifier = pg.BayesNetClassifier(structure, bins=4).fit(ages, ages["age"] + rng.normal(0, 9, 200) > 50)
    text = words(write(classifier, None))
    assert "It was learnt from 200 rows, and has no scores on held-out rows." in text and "be right in" not in text
    assert "A scorecard" in text and "Which way each finding points" not in text
    if structure == "naive":
        model = classifier.model_
        model.graph["held_out"] = {"accuracy": 0.8, "auc": 0.9}
        assert "was right in 80% of held-out ones. Its AUC is 0.900." in words(write(model, classifier.surface_.target))
        target = classifier.surface_.target
        for other, options in [("coin", {}), (target, {"observed": ["coin"]}), (target, {"weights": {True: 9}})]:
            text = words(write(model, other, **options))
            assert "this rule has no scores on held-out rows" in text and "80% of held-out" not in text


def test_situations_that_the_best_strategy_never_leads_to_are_folded_away(write):
    shown, folded = write(pg.example("oil"), "drill").read_text("utf-8").split('<details class="folded">')
    assert "untested" not in shown.split('id="policy"')[1] and "1 situation that the best strategy never" in folded


def test_the_arcs_that_matter_are_named(write):
    text = words(write(pg.example("asia"), "lung", observed=["smoke", "xray"]))
    assert "of the model's 8 arcs" in text and "lung → either" in text and "bronc → dysp" not in text


def test_a_failure_keeps_the_old_file(tmp_path):
    (path := tmp_path / "old.html").write_text("old")
    with pytest.raises(pg.ModelError, match="nothing to decide"):
        pg.write_report(network({"a": ([], [1.0])}), "a", path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_pyplot_and_the_users_settings_are_left_alone(write, tmp_path):
    """In a fresh process, with another style and hash seed, the page comes out the same."""
    script = (
        "import sys, matplotlib, pgm_geometry as pg\n"
        "from pgm_geometry.io.storage import read_model\n"
        "matplotlib.rcParams.update({'backend': 'pdf', 'text.color': 'red', 'text.usetex': True})\n"
        "before = dict(matplotlib.rcParams)\n"
        "pg.write_report(read_model('model.json'), 'smoke', 'other.html')\n"
        "assert dict(matplotlib.rcParams) == before and 'matplotlib.pyplot' not in sys.modules\n"
    )
    pg.save(pg.example("asia"), tmp_path / "model.json")
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "other.html").read_bytes() == write(pg.example("asia"), "smoke", pictures=True).read_bytes()


def test_the_command_passes_its_flags_on(tmp_path, capsys):
    path = tmp_path / "lung.html"
    assert main(["report", "asia", "--target", "lung", "--observed", "--evidence", "smoke=no", "-o", str(path)]) == 0
    assert capsys.readouterr().out == f"Wrote {path}\n"
    assert "r = −4.59512" in words(path)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("asia --target lungs -o a.html", "Did you mean 'lung'"),
        ("asia -o a.html", "--target"),
        ("asia --target lung", "-o/--output"),
        ("asia --target lung -o a.pdf", "End its name in .html"),
        ("asia --target lung -o nowhere/a.html", "no folder"),
    ],
)
def test_the_commands_mistakes_get_one_line(tmp_path, monkeypatch, capsys, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    assert main(["report", *arguments.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert complaint in line
    assert not list(tmp_path.iterdir())
