import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgm_geometry as pg
from pgm_geometry.polynomial.polynomial import notes_of, origin_of
from pgm_geometry.surface import population
from pgm_geometry.surface.decision_surface import rule_of
from tests.explain.surfaces import tan
from tests.oracles import bundled, joint, joint_with_target, leaves, network, random_network, sample

FINDINGS = ["smoke", "xray", "dysp"]


def lung(**options):
    return pg.decision_polynomial(pg.example("asia"), "lung", "yes", **{"observed": FINDINGS, **options})


def test_a_coefficient_is_the_log_odds_ratio_of_a_departure():
    r, healthy = lung(), dict.fromkeys(FINDINGS, "no")
    assert r.reference == healthy and "Reference case: smoke=no, xray=no, dysp=no" in str(r)
    for term in r.terms().query("degree == 1").itertuples():
        there, here = (joint_with_target(pg.example("asia"), "lung", healthy | dict(each)) for each in (term.term, ()))
        assert term.coefficient == pytest.approx(np.log(there.yes / there.no * here.no / here.yes))
    assert r.terms(reference={"smoke": "yes"}).term[1:3].tolist() == [(("smoke", "no"),), (("xray", "yes"),)]


@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_the_reference_and_the_frequencies_are_those_of_enumeration(seed):
    model = random_network(seed, nodes=6, states=(2, 3), zeros=0.3)
    table, evidence = joint(model), {"v5": sample(model, 1, seed).v5[0]}
    surface = pg.decision_surface(model, "v1", observed=["v0", "v3", "v4"], evidence=evidence)
    likeliest = int(joint_with_target(model, "v1", evidence, table).argmax())
    found = population.population_of(rule_of(surface), (likeliest, int(likeliest == 0)))
    for variable, own in notes_of(surface.polynomial("s0", "s1")).nodes.items():
        shares = joint_with_target(model, variable, evidence, table)
        assert own.frequencies == pytest.approx((shares / shares.sum()).to_dict())
    chosen = dict(evidence)
    for variable in sorted(found.reference, key=lambda v: -round(max(found.frequencies[v].values()), 9)):
        chosen[variable] = joint_with_target(model, variable, chosen, table).idxmax()
    if joint_with_target(model, "v1", chosen, table).iloc[likeliest]:
        assert found.reference | evidence == chosen


def test_a_reference_that_rules_out_both_options_gives_way_to_theirs():
    model = network({"c": ([], [0.8, 0.15, 0.05]), "x": (["c"], [[1, 0, 0], [0, 0.3, 0.7], [0, 0.6, 0.4]])})
    surface = pg.decision_surface(model, "c")
    assert [surface.polynomial(*pair).reference["x"] for pair in [(0, 1), (1, 2), (2, 1)]] == [0, 2, 2]
    assert notes_of(surface.polynomial(1, 2))["x"].frequencies[0] == pytest.approx(0.8)


@pytest.mark.parametrize("exact_variables", [0, 256])
def test_the_reference_is_possible_where_the_commonest_states_are_not(exact_variables, monkeypatch):
    monkeypatch.setattr(population, "_EXACT_VARIABLES", exact_variables)
    just_one = {f"x{i}": (["h"], np.eye(2)[np.eye(3, dtype=int)[i]]) for i in range(3)}
    model = network({"c": ([], [0.5, 0.5]), "h": (["c"], [[0.4, 0.3, 0.3], [0.45, 0.35, 0.2]]), **just_one})
    assert pg.decision_polynomial(model, "c", 0, observed=list(just_one)).reference == {"x0": 1, "x1": 0, "x2": 0}


def test_a_wide_network_takes_its_commonest_states():
    model = tan(300, states=2)
    shares = sample(model, 4000).astype(int).mean()
    reference = pd.Series(pg.decision_polynomial(model, "c", 0).reference)
    clear = shares[reference.index][(shares - 0.5).abs() > 0.06]
    assert len(clear) > 50 and (reference[clear.index] == clear.round()).all()


def test_terms_name_the_hidden_node_behind_an_interaction():
    hidden = {tuple(variable for variable, _ in row.term): row.hidden for row in lung().terms().itertuples()}
    assert (hidden["xray", "dysp"], hidden["smoke", "dysp"], hidden["xray",]) == (("either",), ("bronc",), ())
    assert not pg.decision_polynomial(pg.example("asia"), "bronc", "yes").terms().hidden.any()


def test_a_long_formula_says_what_share_of_the_variance_it_prints():
    model = bundled("child")
    r = pg.decision_polynomial(model, "Disease", "PFC", "TGA", observed=leaves(model))
    data, printed = sample(model, 10_000), 0
    for sign, size, term in re.findall(r"^([+−]) ([\d.e-]+)·\[(.*)\]$", str(r), re.M):
        holds = np.all([data[v] == state for v, _, state in (each.partition("=") for each in term.split("]["))], 0)
        printed += float(size) * holds * (1 if sign == "+" else -1)
    values = r.evaluate(data)
    stated = int(re.search(r"(\d+)% of this formula's variance", str(r))[1]) / 100
    assert 1 - (values - printed).var() / values.var() == pytest.approx(stated, abs=0.01) and stated > 0.95


def test_the_origin_follows_conditioning_and_arithmetic():
    r = lung()
    assert (origin_of(r).options, origin_of(r).scale) == (("yes", "no"), "odds")
    assert origin_of(1 - r).options == ("no", "yes") and origin_of(2 * r).scale == ""
    assert r.condition({"xray": "yes"}).reference == {"smoke": "no", "dysp": "no"}
    other = pg.decision_polynomial(pg.example("asia"), "tub", "no", observed=["asia", "smoke", "dysp"])
    assert (r + other).reference == r.reference | {"asia": "no"} and origin_of(r + other).options == ()
    assert notes_of(r + other)["asia"].frequencies == pytest.approx({"yes": 0.01, "no": 0.99})


def reloaded(polynomial, folder):
    pg.save(polynomial, folder / "r.json")
    return [pg.load(folder / "r.json"), pickle.loads(pickle.dumps(polynomial))]


def test_a_polynomial_reads_cases_by_its_models_notes(tmp_path):
    model = network({"c": ([], [0.5, 0.5]), "age": (["c"], [[0.2, 0.8], [0.6, 0.4]])}, {"age": ["young", "old"]})
    model.nodes["age"].update(caption="Age", ranges={"young": pd.Interval(0, 40), "old": pd.Interval(40, 120)})
    r = pg.decision_polynomial(model, "c", 0)
    for each in [r, r + 0, *reloaded(r, tmp_path)]:
        assert each({"age": 63}) == pytest.approx(np.log(2)) and notes_of(each).name("age") == "Age"


@pytest.mark.slow
def test_files_and_pickles_keep_the_origin(tmp_path):
    model = bundled("child")
    r = pg.decision_polynomial(model, "Disease", "TGA", "PFC", observed=leaves(model))
    for loaded in reloaded(r, tmp_path):
        assert (str(loaded), notes_of(loaded), origin_of(loaded).options) == (str(r), notes_of(r), ("TGA", "PFC"))
        pd.testing.assert_frame_equal(loaded.terms(), r.terms())


def test_a_file_without_an_origin_keeps_the_first_states(tmp_path):
    pg.save(lung(), path := tmp_path / "r.json")
    document = {key: json.loads(path.read_text())[key] for key in ("format", "version", "kind", "variables", "addends")}
    for variable in document["variables"]:
        del variable["reference"]
    path.write_text(json.dumps(document))
    assert pg.load(path).reference == dict.fromkeys(FINDINGS, "yes") and "Reference" not in str(pg.load(path))


@pytest.mark.parametrize(
    "fault",
    [
        {"sample": [0, 1, 2]},
        {"sample": [0, 1]},
        {"options": ["yes"]},
        {"scale": "bits"},
        {"variables": [{"name": v, "states": ["yes", "no"], "reference": "maybe"} for v in FINDINGS]},
    ],
)
def test_a_faulty_origin_in_a_file_is_named(fault, tmp_path):
    pg.save(lung(), path := tmp_path / "r.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | fault))
    with pytest.raises(pg.ModelError, match=r"'(sample|options|scale|reference)' must be"):
        pg.load(path)
