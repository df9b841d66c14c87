import math

import numpy as np
import pandas as pd
import pytest
from scipy import special

import pgm_geometry as pg
from pgm_geometry.surface.cases import completed
from pgm_geometry.surface.decision_surface import rule_of
from tests.explain.surfaces import KINDS, decided_cases, tan
from tests.influence.oracles import diagram, naive_bayes
from tests.oracles import bundled, joint_with_target, leaves, network, random_table, sample


@pytest.mark.parametrize(("name", "target", "least"), [("alarm", "HYPOVOLEMIA", 0.99), ("hepar2", "PBC", 0.97)])
def test_a_linear_fit_agrees_as_often_as_it_says(name, target, least):
    model = bundled(name)
    surface = pg.decision_surface(model, target, observed=leaves(model))
    fit, data = pg.explain.approximate(surface, surface.options[0]), sample(model, 20_000)[leaves(model)]
    agreement = ((fit.polynomial.evaluate(data) >= 0) == (surface.predict(data) == surface.options[0])).mean()
    assert fit.polynomial.degree == 1
    assert agreement >= least and fit.agreement == pytest.approx(agreement, abs=0.005)


def test_a_polynomial_of_low_degree_is_kept():
    surface = pg.decision_surface(pg.example("asia"), "lung")
    fit = pg.explain.approximate(surface, "no", degree=2)
    assert fit.agreement == 1 and fit.polynomial.isclose(surface.polynomial("no"))


def test_a_fit_recovers_a_polynomial_that_could_not_be_written():
    model = tan(4, classes=3, states=2)
    fit = pg.explain.approximate(pg.decision_surface(model, "c", max_cells=1), 2, 0, degree=2)
    data = sample(model, 50)
    exact = pg.decision_polynomial(model, "c", 2, 0).evaluate(data)
    np.testing.assert_allclose(fit.polynomial.evaluate(data), exact, atol=0.01)


def test_no_plane_fits_xor():
    assert 0.2 < pg.explain.approximate(pg.decision_surface(pg.example("xor"), "D"), "X").agreement < 0.76


def test_a_diagram_too_large_to_write():
    surface = pg.decision_surface(diagram(*naive_bayes(30)), "d")
    assert surface.cells > 2**30 and pg.explain.approximate(surface, 0).agreement > 0.98


def test_a_forcing_finding_stays_forcing():
    rng = np.random.default_rng(0)
    tables = {"c": ([], [0.5, 0.5]), "sign": (["c"], [[0.7, 0.3], [1, 0]]), "a": (["c"], random_table(rng, (2, 2)))}
    model = network(tables | {"b": (["c", "a"], random_table(rng, (2, 2, 2)))})
    polynomial = pg.explain.approximate(pg.decision_surface(model, "c", max_cells=1), 0).polynomial
    assert polynomial({"sign": 1, "a": 0, "b": 0}) == math.inf
    assert polynomial.terms().coefficient.abs().max() < 10


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", [2, 5])
def test_only_forced_cases_are_shown_as_forced(kind, seed):
    surface, states = kind(seed)
    exact = surface.polynomial(*surface.options[:2])
    fit = pg.explain.approximate(surface, *surface.options[:2])
    assert fit.polynomial.degree <= 1
    for case, _ in decided_cases(surface, states, surface.observed):
        if math.isinf(value := fit.polynomial(case)):
            assert exact(case) == value or math.isnan(exact(case))


def test_the_seed_fixes_the_fit():
    surface = pg.decision_surface(tan(30, states=2), "c")
    first, same, other = (pg.explain.approximate(surface, 0, random_state=seed).polynomial for seed in (1, 1, 2))
    assert first.isclose(same) and not first.isclose(other)


def test_refusals():
    surface = pg.decision_surface(tan(60), "c", max_cells=1)
    with pytest.raises(pg.TooLargeError, match="7,201 terms"):
        pg.explain.approximate(surface, 0, degree=2)
    with pytest.raises(ValueError, match="degree must be a whole number"):
        pg.explain.approximate(surface, 0, degree=1.5)


def test_n_samples_sets_the_size_of_the_sample():
    model = bundled("hepar2")
    fit = pg.explain.approximate(pg.decision_surface(model, "PBC", observed=leaves(model)), "present", n_samples=1000)
    assert 0.9 < fit.agreement < 1 and round(1000 * fit.agreement, 9).is_integer()


@pytest.mark.slow
def test_cases_too_slow_for_any_sample_are_refused():
    model = bundled("link")
    surface = pg.decision_surface(model, "N56_d_m", observed=leaves(model))
    with pytest.raises(pg.TooLargeError, match=r"operations; the limit is .* observe the hidden nodes"):
        pg.explain.approximate(surface, *surface.options[:2])


def test_recall_shows_what_the_agreement_hides():
    model = bundled("hepar2")
    surface = pg.decision_surface(model, "Steatosis", observed=leaves(model))
    fit, fresh = pg.explain.approximate(surface, "absent"), sample(model, 30_000, seed=4)
    decisions = surface.predict(fresh)
    agrees = (fit.polynomial.evaluate(fresh) > 0) == (decisions == "absent")
    assert list(fit.recall) == ["absent", "present"] and fit.recall["present"] < 0.85 < 0.97 < fit.agreement
    assert fit.recall == pytest.approx(agrees.groupby(decisions).mean().to_dict(), abs=0.05)


def clinic():
    """A surface of degree 4 with 16 cases, the cases, and the probability and r of each."""
    model, observed = pg.example("asia"), ["asia", "smoke", "xray", "dysp"]
    cases = pd.MultiIndex.from_product([["yes", "no"]] * 4, names=observed).to_frame(index=False)
    joint = np.array([joint_with_target(model, "lung", case) for case in cases.to_dict("records")])
    return pg.decision_surface(model, "lung", observed=observed), cases, joint.sum(1), np.log(joint[:, 0] / joint[:, 1])


def test_the_fit_is_that_of_least_squares():
    surface, cases, shares, r = clinic()
    design = np.column_stack([np.ones(16), cases == "yes"])
    best = design @ np.linalg.lstsq(design * np.sqrt(shares)[:, None], r * np.sqrt(shares), rcond=None)[0]
    fit = pg.explain.approximate(surface, "yes")
    np.testing.assert_allclose(fit.polynomial.evaluate(cases), best, atol=1e-4)
    assert fit.explained == pytest.approx(1 - shares @ (r - best) ** 2 / (shares @ (r - shares @ r) ** 2))
    assert "of r's variance" in repr(fit)


def test_an_extra_term_finds_an_interaction_of_high_degree():
    logits = np.indices([2] * 6).sum(axis=0) * 0.3 - 1
    logits[1, :, 1, :, 1, :] += 4
    roots = {f"x{i}": ([], [0.6, 0.4]) for i in range(6)}
    model = network(roots | {"c": (list(roots), np.stack([special.expit(logits), special.expit(-logits)], -1))})
    fit = pg.explain.approximate(pg.decision_surface(model, "c"), 0, extra_terms=1)
    (extra,) = fit.polynomial.terms().query("degree > 1").itertuples()
    assert extra.term == (("x0", 1), ("x2", 1), ("x4", 1)) and extra.coefficient == pytest.approx(4, abs=1e-3)
    assert fit.explained == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "target", "least"), [("alarm", "HYPOVOLEMIA", 0.999), ("win95pts", "PrtMem", 0.998)])
def test_twenty_extra_terms_give_good_probabilities(name, target, least):
    model = bundled(name)
    surface, data = pg.decision_surface(model, target, observed=leaves(model)), sample(model, 5000)[leaves(model)]
    fit = pg.explain.approximate(surface, extra_terms=20)
    errors = special.expit(fit.polynomial.evaluate(data)) - surface.predict_proba(data).iloc[:, 0]
    assert fit.explained > least and errors.abs().mean() < 0.005
    assert (fit.polynomial.terms().degree > 1).sum() == 20


def test_a_fit_to_data_follows_its_rows_and_still_knows_the_others():
    surface, cases, _, r = clinic()
    ill = (cases.xray == "yes") & (cases.asia == "no") & (cases.smoke == "yes")
    fit, own = (pg.explain.approximate(surface, data=data) for data in (pd.concat([cases[ill]] * 50), None))
    errors, own_errors = ((each.polynomial.evaluate(cases) - r).abs() for each in (fit, own))
    assert errors[ill].max() < 0.02 < 0.2 < own_errors[ill].max()
    assert errors[cases.asia == "no"].max() < 1


def test_blanks_are_drawn_from_the_model_given_the_rest_of_the_row():
    surface, cases, shares, _ = clinic()
    rows = {"asia": np.ones(20_000, int), "smoke": np.full(20_000, -1), "xray": np.zeros(20_000, int)}
    drawn = completed(rule_of(surface), rows | {"dysp": rows["smoke"]}, 20_000, np.random.default_rng(0)).columns
    wanted = shares[(cases.asia == "no") & (cases.xray == "yes")]
    assert np.bincount(2 * drawn["smoke"] + drawn["dysp"]) / 20_000 == pytest.approx(wanted / wanted.sum(), abs=0.01)
    assert pg.explain.approximate(surface, data=pd.concat([cases] * 9).assign(smoke=None)).explained > 0.9


def test_refusals_of_data_and_extra_terms():
    surface, cases, _, _ = clinic()
    with pytest.raises(pg.DataError, match="at least two rows"):
        pg.explain.approximate(surface, data=cases[:1])
    with pytest.raises(ValueError, match="extra_terms must be a whole number"):
        pg.explain.approximate(surface, extra_terms=-1)
    with pytest.raises(pg.TooLargeError, match="extra_terms"):
        pg.explain.approximate(surface, extra_terms=10**6)
