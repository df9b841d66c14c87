import pandas as pd
import pytest

import pgm_geometry as pg
from pgm_geometry.cli.main import main
from tests.audit.oracles import LV_FINDINGS
from tests.cli.commands import run
from tests.explain.surfaces import tan
from tests.oracles import bundled, network

LUNG = ["--target", "lung", "--observed", "asia", "smoke", "xray"]


def test_an_audit_as_json(capsys, tmp_path):
    pg.save(bundled("alarm"), path := tmp_path / "alarm.json")
    flags = ["--max-rules", 2, "--option", "TRUE", "--orders", "HISTORY=FALSE,TRUE", "CVP=LOW,NORMAL,HIGH", "--json"]
    result = run(capsys, "audit", path, "--target", "LVFAILURE", "--observed", *LV_FINDINGS, *flags)
    rates = [result["performance"][name]["TRUE"] for name in ("sensitivity", "specificity")]
    assert rates == pytest.approx([0.87157, 0.99918], abs=5e-6)
    first, last = result["rules"]["table"]
    assert (first["conditions"]["HISTORY"], first["decision"], last["conditions"]) == (["TRUE"], "TRUE", {})
    assert next(iter(result["importance"])) == "HISTORY"
    assert result["violations"]["HISTORY"] == {"drop": 0, "flips": False, "case": None, "to": None, "proven": True}
    assert result["violations"]["CVP"]["flips"] is True


def test_an_audit_in_words(capsys):
    text = run(capsys, "audit", "asia", *LUNG, "--option", "YES", "--orders", "xray=no,yes", "asia=no,yes")
    assert text.startswith("if smoke=yes and xray=yes then lung=yes")
    assert "right in 96.7% of complete cases (exact)" in text and "never changes the decision: asia." in text
    assert "xray follows its order in every case. asia goes against its order" in text
    assert "from no to yes, given smoke=yes, xray=yes. A step up never loses the decision." in text


def test_an_infinite_drop_is_put_in_words(capsys):
    flags = ["--target", "lung", "--observed", "either", "tub", "--option", "yes", "--orders", "tub=no,yes"]
    assert "lowers the log odds of yes without bound" in run(capsys, "audit", "asia", *flags)


def test_a_sampled_audit_never_says_never(capsys, sampled):
    text = run(capsys, "audit", "asia", *LUNG, "--max-cells", 2, "--option", "yes", "--orders", "xray=no,yes")
    assert "never" not in text and "every" not in text and "(exact)" not in text
    assert "changed no decision in the sample: asia." in text and text.count("sampled") == 3


def test_a_diagram_has_no_performance(capsys):
    assert run(capsys, "audit", "oil", "--target", "drill", "--json")["performance"] is None
    assert "utility lost result 41% 12.5" in run(capsys, "audit", "oil", "--target", "drill")


def test_bins_in_an_order_and_many_options(capsys, tmp_path):
    bins = [pd.Interval(0.0, 1.5), pd.Interval(1.5, 3.0)]
    pg.save(network({"c": ([], [0.5, 0.5]), "x": (["c"], [[0.8, 0.2], [0.3, 0.7]])}, {"x": bins}), tmp_path / "a.json")
    flags = ["--target", "c", "--option", 1, "--orders", "x=(0.0, 1.5],(1.5, 3.0]"]
    assert "x follows its order" in run(capsys, "audit", tmp_path / "a.json", *flags)
    pg.save(tan(2, classes=11), tmp_path / "b.json")
    assert "3 rarer decisions are left out" in run(capsys, "audit", tmp_path / "b.json", "--target", "c")


def test_a_comparison(capsys, tmp_path):
    edited = pg.example("asia")
    edited.get_cpds("lung").values[:, 0] = [0.04, 0.96]
    pg.save(edited, path := tmp_path / "edited.bif")
    flags = ["--target", "lung", "--observed", "smoke", "xray"]
    result = run(capsys, "compare", "asia", path, *flags, "--json")
    share = pytest.approx(0.0759, abs=1e-4)
    assert (result["disagreement"], result["error"], result["confusion"]["yes"]["no"]) == (share, 0, share)
    assert result["examples"] == [
        {"case": {"smoke": "yes", "xray": "yes"}, "old": "yes", "new": "no", "probability": share}
    ]
    text = run(capsys, "compare", "asia", path, *flags)
    assert "differently in 7.59%" in text and "yes becomes no (probability 0.0759): smoke=yes, xray=yes" in text
    assert "alike in every complete case" in run(capsys, "compare", "asia", "asia", *flags)
    assert "differently in 7.59%" in run(capsys, "compare", "asia", "asia", *flags, "--new-observed")


def test_a_case_that_the_new_model_rules_out(capsys, tmp_path):
    for name, chance in (("old", 0.2), ("new", 0)):
        pg.save(network({"c": ([], [0.7, 0.3]), "x": ([], [chance, 1 - chance])}), tmp_path / f"{name}.json")
    text = run(capsys, "compare", tmp_path / "old.json", tmp_path / "new.json", "--target", "c")
    assert "0 becomes (impossible) (probability 0.2): x=0" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["audit", "asia", *LUNG, "--orders", "xray=no,yes"], "--option and --orders go together"),
        (["audit", "asia", *LUNG, "--option", "yes", "--orders", "xray=no"], "misses 'yes'"),
        (["audit", "asia", *LUNG, "--max-rules", "0"], "at least 1"),
        (["compare", "asia", "--target", "lung"], "NEW"),
        (["compare", "asia", "nowhere.bif", "--target", "lung"], "nowhere.bif"),
    ],
)
def test_a_mistake_gives_one_line(capsys, arguments, message):
    error = run(capsys, *arguments, status=2)
    assert message in error and error.count("\n") == 1


def test_data_is_read_by_the_models_notes_as_predict_reads_it(tmp_path, capsys):
    model = pg.learn_naive_bayes(pd.DataFrame({"pay": [500.5, 9000], "y": ["a", "b"]}), "y", bins={"pay": [1000]})
    model.nodes["pay"]["unit"] = "$"
    pg.save(model, path := tmp_path / "model.json")
    (rows := tmp_path / "rows.csv").write_text("pay,y\n€600,a\n€7000,b\n", encoding="utf-8")
    assert main(["audit", str(path), "--target", "y", "--data", str(rows)]) == 2
    assert "was learnt from '$'" in capsys.readouterr().err
