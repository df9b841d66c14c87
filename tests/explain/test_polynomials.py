"""contributions, interactions and monotonicity, against their definitions on the whole table of values."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest

import pgm_geometry as pg
from pgm_geometry.polynomial.polynomial import notes_of
from tests.dichotomy.rules import polynomial as polynomial_from_tables
from tests.explain.surfaces import KINDS, tan
from tests.oracles import all_cases, network, sample


def polynomial_of(kind, seed):
    surface, _ = kind(seed)
    if len(surface.options) == 1:
        return polynomial_of(kind, seed + 1000)
    return surface.polynomial(*surface.options[:2])


def every_case(polynomial):
    cases = all_cases(polynomial.state_names)
    return pd.DataFrame(cases, index=range(len(cases)))


def whole_parts(polynomial):
    """F and Z, with an axis for each variable, added up from the terms."""
    states = polynomial.state_names
    parts = np.zeros((2, *map(len, states.values())))
    for row in polynomial.terms().itertuples():
        held = dict(row.term)
        cell = tuple(own.index(held[v]) if v in held else slice(None) for v, own in states.items())
        parts[(0, *cell)] += row.coefficient
        parts[(1, *cell)] += row.forcing
    return parts


def shapley_values(table, case, background, weights):
    count = table.ndim
    worth = {
        members: (table[tuple(np.where(members, case, background).T)] * weights).sum() / weights.sum()
        for members in itertools.product((0, 1), repeat=count)
    }
    return [
        sum(
            (worth[(*members[:i], 1, *members[i + 1 :])] - value) / (count * math.comb(count - 1, sum(members)))
            for members, value in worth.items()
            if not members[i]
        )
        for i in range(count)
    ]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(9))
def test_contributions_are_shapley_values(kind, seed):
    polynomial, rng = polynomial_of(kind, seed), np.random.default_rng(seed)
    count = len(every_case(polynomial))
    rows, others = rng.integers(count, size=3), rng.integers(count, size=7)
    check_contributions(polynomial, rows, None)
    check_contributions(polynomial, rows, others)


@pytest.mark.parametrize("seed", range(4))
def test_contributions_of_many_rows_against_many(seed):
    # So many pairs of a row and a background row are worked through coalition by coalition.
    rng = np.random.default_rng(seed)
    values = rng.normal(size=rng.permutation([1, 2, 3, 4, 5]))
    values.flat[rng.permutation(120)[:9]] = [np.inf, -np.inf, np.nan] * 3
    polynomial = polynomial_from_tables({"abcde": values})
    check_contributions(polynomial, rng.integers(120, size=130 if seed % 2 else 50), rng.integers(120, size=60))


def check_contributions(polynomial, rows, others):
    """Compare with the definition. The rows and the background are positions among all the cases."""
    cases, parts = every_case(polynomial), whole_parts(polynomial)
    codes = np.array(list(np.ndindex(parts.shape[1:])), dtype=int)
    background, chosen = (None, codes) if others is None else (cases.iloc[others], codes[others])
    weights, notes = np.ones(len(chosen)), notes_of(polynomial)
    for variable in polynomial.variables if others is None else ():
        weights *= [notes[variable].frequencies[state] for state in cases[variable]]
    result = pg.explain.contributions(polynomial, cases.iloc[rows], background=background)
    assert result.values.index.tolist() == rows.tolist()
    for shares, base, table in zip(
        (result.values, result.forcing), (result.base, result.forcing_base), parts, strict=True
    ):
        assert base == pytest.approx((table[tuple(chosen.T)] * weights).sum() / weights.sum(), abs=1e-10)
        for row, own in zip(rows, shares.to_numpy(), strict=True):
            if math.isnan(polynomial(cases.iloc[row])):
                assert np.isnan(own).all()
            else:
                np.testing.assert_allclose(own, shapley_values(table, codes[row], chosen, weights), atol=1e-10)


def test_a_common_state_gets_little_blame_by_default():
    model = network({"c": ([], [0.9, 0.1]), "x": (["c"], [[0.999, 0.001], [0.5, 0.5]])})
    effect, rare = math.log(0.999 / 0.001), 0.9 * 0.001 + 0.1 * 0.5
    shares = pg.explain.contributions(pg.decision_surface(model, "c"), {"x": 0})
    assert shares.values.loc[0, "x"] == pytest.approx(rare * effect)


def test_one_case_prints_its_largest_share_first_and_names_the_option():
    surface = pg.decision_surface(pg.example("asia"), "lung", observed=["smoke", "xray"])
    for explain in (pg.explain.contributions, pg.explain.weights_of_evidence):
        text = repr(explain(surface, {"smoke": "yes", "xray": "yes"}))
        assert text.index("xray") < text.index("smoke") and " yes" in text.splitlines()[0]


def test_a_polynomial_without_frequencies_weighs_all_states_alike():
    shares = pg.explain.contributions(polynomial_from_tables({"a": np.array([0.0, 1, 5])}), {"a": 2})
    assert (shares.base, shares.values.loc[0, "a"]) == pytest.approx((2, 3))


@pytest.mark.slow
def test_contributions_of_a_thousand_features_add_up():
    model = tan(1000, states=2)
    polynomial, data = pg.decision_polynomial(model, "c", 0), sample(model, 20)
    result = pg.explain.contributions(polynomial, data, background=data)
    np.testing.assert_allclose(result.values.sum(axis=1) + result.base, polynomial.evaluate(data), atol=1e-9)


def test_a_forced_case_shows_in_forcing_and_not_as_a_big_number():
    polynomial = pg.decision_polynomial(pg.example("asia"), "lung", "yes")
    case = {"smoke": "yes", "tub": "no", "either": "yes"}
    result = pickle.loads(pickle.dumps(pg.explain.contributions(polynomial, case, background=case | {"tub": "yes"})))
    assert result.forcing.iloc[0].to_dict() == {"tub": 1, "smoke": 0, "either": 0}
    assert result.forcing_base == 0 and not result.values.to_numpy().any()


def test_contributions_of_no_rows_and_of_bad_ones():
    polynomial = pg.decision_polynomial(pg.example("asia"), "smoke", "yes")
    cases = every_case(polynomial)
    assert pg.explain.contributions(polynomial, cases[:0], background=cases).values.shape == (0, 2)
    with pytest.raises(pg.DataError, match="no state for 'bronc'"):
        pg.explain.contributions(polynomial, {"lung": "yes"})
    with pytest.raises(pg.DataError, match=r"In the background: .* no column for 'bronc'"):
        pg.explain.contributions(polynomial, cases, background=cases[["lung"]])
    with pytest.raises(pg.DataError, match="background has no rows"):
        pg.explain.contributions(polynomial, cases, background=cases[:0])
    with pytest.raises(TypeError, match="Expected a Polynomial"):
        pg.explain.contributions(pg.example("asia"), cases)


def test_contributions_that_would_take_too_long():
    rng = np.random.default_rng(0)
    polynomial = polynomial_from_tables({tuple(range(18)): rng.normal(size=(2,) * 18)})
    cases = pd.DataFrame(rng.integers(2, size=(200, 18)))
    with pytest.raises(pg.TooLargeError, match="fewer background rows"):
        pg.explain.contributions(polynomial, cases, background=cases)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(10))
def test_interactions_are_doubly_centred_tables(kind, seed):
    polynomial = polynomial_of(kind, seed)
    graph, parts, variables = pg.explain.interactions(polynomial), whole_parts(polynomial), polynomial.variables
    assert list(graph) == list(variables)
    for group in [*itertools.combinations(variables, 1), *itertools.combinations(variables, 2)]:
        centred = parts
        for variable in group:
            centred = centred - centred.mean(axis=1 + variables.index(variable), keepdims=True)
        strengths = np.sqrt((centred.reshape(2, -1) ** 2).mean(axis=1))
        if len(group) == 2 and strengths.max() < 1e-12:
            assert not graph.has_edge(*group)
            continue
        found = graph.edges[group] if len(group) == 2 else graph.nodes[group[0]]
        assert [found["weight"], found["forcing"]] == pytest.approx(strengths, abs=1e-10)
        terms = [term for term in polynomial.terms().term if dict(term).keys() >= set(group)]
        assert found["degree"] == max(map(len, terms), default=0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(10))
def test_monotonicity_compares_every_two_cases(kind, seed):
    polynomial = polynomial_of(kind, seed)
    shape = tuple(map(len, polynomial.state_names.values()))
    values = polynomial.evaluate(every_case(polynomial)).to_numpy().reshape(shape)
    expected = {}
    for axis, variable in enumerate(polynomial.variables):
        pairs = list(itertools.combinations(np.moveaxis(values, axis, 0), 2))
        rises = any(np.any(later > earlier + 1e-11) for earlier, later in pairs)
        falls = any(np.any(later < earlier - 1e-11) for earlier, later in pairs)
        expected[variable] = [["constant", "decreasing"], ["increasing", "mixed"]][rises][falls]
    assert pg.explain.monotonicity(polynomial).to_dict() == expected


def test_monotonicity_looks_past_an_impossible_state():
    model = network({"c": ([], [0.5, 0.5]), "x": (["c"], [[0.2, 0, 0.8], [0.6, 0, 0.4]])})
    assert pg.explain.monotonicity(pg.decision_polynomial(model, "c", 0))["x"] == "increasing"
