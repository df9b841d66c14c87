import json
import math
import os
import subprocess
import sys

import pytest

import pgm_geometry as pg
from pgm_geometry.cli.main import COMMANDS, main
from tests.oracles import BUNDLED, bundled, leaves, network

LUNG = "−4.59512 + 2.397895·[smoke=yes] + M·(−1 + [tub=yes] + 2·[either=yes] − 2·[tub=yes][either=yes])"


@pytest.fixture
def inspect(capsys):
    def run(*arguments, status=0):
        assert main(["inspect", *map(str, arguments)]) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in arguments else out

    return run


@pytest.mark.parametrize("model", ["asia", BUNDLED / "asia.bif.gz"])
def test_the_formula_degree_and_variables(inspect, model):
    out = inspect(model, "--target", "lung")
    for part in (LUNG, "2 (the graph's bound is 2)", "tub, smoke, either (3 of 7", "Sign degree: 1"):
        assert part in out


@pytest.mark.parametrize("basis", ["indicator", "K", "simplex", "ordinal"])
def test_json_holds_every_term(inspect, basis):
    flags = ["--observed", "xray", "smoke", "--evidence", "dysp=yes", "--prefer", "no", "--basis", basis]
    result = inspect("asia", "--target", "lung", *flags, "--json")
    r = pg.decision_polynomial(pg.example("asia"), "lung", "no", observed=["xray", "smoke"], evidence={"dysp": "yes"})
    (found,) = result["polynomials"]
    assert (result["degree"], found["prefer"], found["over"]) == (r.degree, "no", "yes")
    kind = str if basis == "ordinal" else float
    assert [term["coefficient"] for term in found["terms"]] == [*map(kind, r.terms(basis)["coefficient"])]
    assert "r = " in inspect("asia", "--target", "lung", *flags)


def test_names_are_matched_by_text_and_may_hold_an_equals_sign(inspect, tmp_path):
    tables = {0: ([], [0.2, 0.3, 0.5]), "a=b": ([0], [[0.5, 0.5], [0.1, 0.9], [0.3, 0.7]])}
    pg.save(network(tables, {"a=b": ["<=50K", ">50K"]}), path := tmp_path / "model.json")
    result = inspect(path, "--target", "0", "--evidence", "a=b=<=50K", "--over", "1", "--json")
    found = {p["prefer"]: p["terms"][0]["coefficient"] for p in result["polynomials"]}
    assert found == pytest.approx({0: math.log(0.1 / 0.03), 2: math.log(0.15 / 0.03)})


@pytest.mark.slow
def test_too_large_says_what_is_known_and_what_to_do(inspect):
    arguments = [BUNDLED / "hepar2.bif.gz", "--target", "PBC", "--leaves"]
    result = inspect(*arguments, "--json")
    low, high = result["degree_range"]
    assert (result["too_large"], result["degree"], result["polynomials"], high) == (True, None, [], 38) and low >= 18
    assert result["observed"] == leaves(bundled("hepar2"))
    out = " ".join(inspect(*arguments).split())
    for part in (f"Degree: from {low} to 38", "41 of 41 observed", "7.5e13 cells", "--evidence"):
        assert part in out
    (found,) = result["low_degrees"]
    assert 0.98 < found["explained"][0] < found["explained"][1] < 1
    assert found["exact_terms"]["degree"] == 2 and 0.97 < found["exact_terms"]["agreement"] < 1
    for part in (
        "Explained: 99% of r's variance by a fit",
        "r ≈",
        "exact terms up to degree 2",
        "same option as r in 98",
    ):
        assert part in out


def test_a_degree_that_is_proven_without_a_formula(inspect):
    arguments = ["asia", "--target", "lung", "--observed", "smoke", "xray", "dysp", "--max-cells", 4]
    result = inspect(*arguments, "--json")
    assert (result["too_large"], result["degree"], result["degree_range"]) == (True, 3, [3, 3])
    assert "3 (the graph's bound is 3)" in inspect(*arguments)


@pytest.mark.parametrize(
    ("flags", "observed"),
    [
        (["--target", "lung"], ["xray", "dysp"]),
        (["--target", "XRAY"], ["dysp"]),
        (["--target", "lung", "--observed", "smoke", "dysp"], ["smoke", "dysp", "xray"]),
        (["--target", "lung", "--evidence", "xray=no"], ["dysp"]),
    ],
)
def test_leaves_are_observed_as_well_as_those_named(inspect, flags, observed):
    assert inspect("asia", "--leaves", *flags, "--json")["observed"] == observed


def test_groups_and_weights_with_states_that_hold_commas(inspect, tmp_path):
    states = ["(0, 1]", "(1, 2]", "a=b", "c"]
    pg.save(network({"t": ([], [0.1, 0.2, 0.3, 0.4])}, {"t": states}), path := tmp_path / "model.json")
    flags = ["--target", "t", "--groups", "low=(0, 1],(1, 2]", "high=c", "low=a=b", "--weights", "high=3"]
    result = inspect(path, *flags, "--json")
    assert result["options"] == ["low", "high"]
    assert result["polynomials"][0]["terms"][0]["coefficient"] == pytest.approx(math.log(0.6 / (3 * 0.4)))
    assert "+ log(weight of low / weight of high)" in inspect(path, *flags)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["asia", "--target", "lung", "--groups", "yes"], "NAME=STATE,STATE"),
        (["asia", "--target", "lung", "--groups", "ill=yes"], "No group holds 'no'"),
        (["asia", "--target", "lung", "--groups", "ill=yess,no"], "Did you mean 'yes'"),
        (["asia", "--target", "lung", "--weights", "yes=much"], "STATE=NUMBER"),
        (["asia", "--target", "lung", "--weights", "yes=0"], "above 0"),
        (["oil", "--target", "drill", "--leaves"], "only to networks"),
        (["oil", "--target", "drill", "--weights", "yes=2"], "only to networks"),
    ],
)
def test_a_mistake_in_the_flags_for_networks(inspect, flags, message):
    assert message in inspect(*flags, status=2)


def test_a_diagram_also_gets_its_policy(inspect):
    out = " ".join(inspect("xor").split())
    assert "−1 + 2·[O1=1] + 2·[O2=1] − 4·[O1=1][O2=1]" in out
    assert "Expected utility of the diagram: 1 " in out
    assert "O1 O2 decision EU(X) EU(not-X) 0 0 not-X 0 1 0 1 X 1 0" in out
    result = inspect("oil", "--target", "drill", "--json")
    assert result["expected_utility"] == 22.5
    assert result["policy"][0]["situation"] == [["test", "yes"], ["result", "closed"]]
    assert result["policy"][0]["utilities"] == pytest.approx([77.5, -10])
    assert sum(row["possible"] for row in result["policy"]) == 4
    assert inspect("oil", "--target", "test", "--json")["policy"][0]["situation"] == []


def test_both_semantics_of_a_diagram(inspect, reference):
    path = reference / "diagrams" / "pigs.bifxml"
    target = next(iter(pg.load(path).decisions))
    found = [inspect(path, "--target", target, *flags, "--json")["expected_utility"] for flags in ([], ["--limid"])]
    assert found == pytest.approx([729.225, 726.8121])


def test_a_saved_polynomial(inspect, tmp_path):
    pg.save(pg.decision_polynomial(pg.example("asia"), "lung", "yes"), path := tmp_path / "r.json")
    assert LUNG in inspect(path)
    assert inspect(path, "--evidence", "tub=yes", "--json")["degree"] == 1
    assert "holds a polynomial" in inspect(path, "--target", "lung", status=2)
    assert "Did you mean 'tub'" in inspect(path, "--evidence", "tubs=yes", status=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("asia", "with --target. Valid: 'asia', 'tub'"),
        ("asia --target lungs", "Did you mean 'lung'"),
        ("asai --target lung", "Did you mean 'asia'"),
        ("absent.bif --target lung", "absent.bif"),
        ("asia --target lung --evidence smoke", "VARIABLE=STATE"),
        ("asia --target lung --evidence smoke=yes smoke=no", "twice"),
        ("asia --target lung --evidence tub=yes either=no", "impossible"),
        ("asia --target lung --prefer maybe", "'maybe'"),
        ("asia --target lung --basis fourier", "--basis"),
        ("asia --target lung --limid", "diagram"),
        ("oil", "'test', 'drill'"),
    ],
)
def test_a_mistake_is_one_line(inspect, arguments, message):
    (line,) = inspect(*arguments.split(), status=2).splitlines()
    assert line.startswith("pgm-geometry: error: ")
    assert message in line


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], check=True, stderr=subprocess.PIPE, **options)


@pytest.mark.slow
def test_help_and_version_import_nothing_heavy():
    calls = [["--help"], ["--version"], *([command, "--help"] for command in COMMANDS)]
    script = f"""
import sys
from pgm_geometry.cli.main import main
assert not any(map(main, {calls}))
assert not {{"pgmpy", "sklearn", "matplotlib", "numba"}} & set(sys.modules)
"""
    out = python("-c", script, stdout=subprocess.PIPE).stdout.decode()
    assert out.count("example:") == len(COMMANDS) + 1
    assert f"pgm-geometry {pg.__version__}" in out


@pytest.mark.slow
def test_a_pipe_gets_utf_8_and_may_close_early():
    command = ["-m", "pgm_geometry", "inspect", "asia", "--target", "lung"]
    assert (
        LUNG in python(*command, stdout=subprocess.PIPE, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout.decode()
    )
    reader, writer = os.pipe()
    os.close(reader)
    assert python(*command, stdout=writer).stderr == b""
    os.close(writer)


def test_a_formula_says_when_it_covers_impossible_cases(inspect):
    assert "no value in impossible cases" in inspect("oil", "--target", "drill")
    assert "no value in impossible cases" not in inspect("xor")
