"""The four bases, against the paper's formulas and against a term-by-term evaluator."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgm_geometry as pg
from tests.oracles import all_cases, network, random_network, random_table, states_of

BASES = ["indicator", "K", "simplex", "ordinal"]


def add_up(terms, basis, case, states):
    """F and Z at a case, from the listed terms alone."""
    finite = forcing = 0
    for term, coefficient, count in zip(terms["term"], terms["coefficient"], terms["forcing"], strict=True):
        if basis == "ordinal":
            value = math.prod((list(states[v]).index(case[v]) + 1) ** power for v, power in term)
        else:
            value = all(case[v] == state for v, state in term)
        finite, forcing = finite + coefficient * value, forcing + count * value
    return float(finite), float(forcing)


def logs_and_zeros(model, case):
    entries = [cpd.values[tuple(cpd.state_names[v].index(case[v]) for v in cpd.variables)] for cpd in model.cpds]
    return sum(math.log(p) for p in entries if p), sum(p == 0 for p in entries)


def weights(polynomial, basis="indicator", **options):
    terms = polynomial.terms(basis, **options)
    return dict(zip(terms["term"], terms["coefficient"], strict=True))


def naive_bayes(sizes, classes=2, seed=0):
    rng = np.random.default_rng(seed)
    tables = {f"O{j}": (["C"], random_table(rng, (classes, size))) for j, size in enumerate(sizes)}
    prior = random_table(rng, (classes,))
    return network({"C": ([], prior), **tables}), prior, [table for _, table in tables.values()]


@pytest.mark.parametrize("basis", BASES)
@given(seed=st.integers(0, 10**6))
def test_terms_add_up_to_the_log_joint(basis, seed):
    model, rng = random_network(seed, nodes=4, most_parents=2), np.random.default_rng(seed)
    states = states_of(model)
    terms = pg.log_polynomial(model).terms(basis, reference={v: rng.choice(own) for v, own in states.items()})
    assert terms["term"].is_unique
    assert terms["degree"].tolist() == sorted(map(len, terms["term"]))
    assert ((terms["coefficient"] != 0) | (terms["forcing"] != 0)).all()
    for case in rng.choice(all_cases(states), 8):
        finite, zeros = logs_and_zeros(model, case)
        assert add_up(terms, basis, case, states) == pytest.approx((finite, -zeros), abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("basis", BASES)
@given(seed=st.integers(0, 10**6))
def test_terms_add_up_to_a_decision_polynomial_with_hidden_nodes(basis, seed):
    model = random_network(seed, states=(2, 4), zeros=0.1)
    r = pg.decision_polynomial(model, "v1", "s1", "s0", observed=["v2", "v3", "v4"])
    terms = r.terms(basis)
    for case in all_cases(r.state_names)[::5]:
        finite, forcing = add_up(terms, basis, case, r.state_names)
        if math.isinf(value := r(case)):
            assert forcing * np.sign(value) > 0.5
        elif not math.isnan(value):
            assert (finite, forcing) == pytest.approx((value, 0), abs=1e-9)


def test_theorem_1():
    model, prior, tables = naive_bayes([2] * 4, classes=3)
    w0 = [math.log(prior[i] * math.prod(table[i, 0] for table in tables)) for i in range(3)]
    w = [[math.log(table[i, 1] / table[i, 0]) for table in tables] for i in range(3)]
    for i in range(3):
        truth = {(): w0[i]} | {((f"O{j}", 1),): w[i][j] for j in range(4)}
        assert weights(pg.log_polynomial(model).condition({"C": i})) == pytest.approx(truth)
    for a, b in itertools.permutations(range(3), 2):
        truth = {(): w0[a] - w0[b]} | {((f"O{j}", 1),): w[a][j] - w[b][j] for j in range(4)}
        assert weights(pg.decision_polynomial(model, "C", a, b)) == pytest.approx(truth)


def test_section_4_powers_of_one_code_at_a_time():
    model, _, tables = naive_bayes([3, 5])
    found = weights(pg.decision_polynomial(model, "C", 0), "ordinal")
    assert all(isinstance(weight, Fraction) for weight in found.values())
    assert len(found) == 1 + 2 + 4
    for j, table in enumerate(tables):
        size = table.shape[1]
        fitted = np.polynomial.polynomial.polyfit(range(1, size + 1), np.log(table[0] / table[1]), size - 1)
        assert [float(found[((f"O{j}", power),)]) for power in range(1, size)] == pytest.approx(fitted[1:])


def test_section_4_a_hyperplane_on_the_simplex():
    model, _, tables = naive_bayes([3, 5])
    found = weights(pg.decision_polynomial(model, "C", 0), "simplex")
    assert len(found) == 1 + 3 + 5
    for j, table in enumerate(tables):
        ratios = np.log(table[0] / table[1])
        assert [found[((f"O{j}", s),)] for s in range(len(ratios))] == pytest.approx(ratios - ratios.mean())


def test_simplex_weights_sum_to_zero_along_each_variable():
    sums = {}
    for term, weight in weights(pg.log_polynomial(random_network(3, states=(2, 4))), "simplex").items():
        for place, (variable, _) in enumerate(term):
            key = (variable, term[:place] + term[place + 1 :])
            sums[key] = sums.get(key, 0) + weight
    assert len(sums) > 20
    assert list(sums.values()) == pytest.approx([0] * len(sums), abs=1e-12)


@pytest.mark.parametrize("shape", [(2, 2, 2), (3, 2, 4)])
def test_equation_4(shape):
    rng = np.random.default_rng(1)
    table = random_table(rng, shape)
    roots = {name: ([], random_table(rng, (size,))) for name, size in zip("ab", shape, strict=False)}
    cpd = network({**roots, "y": ("ab", table)}).get_cpds("y")
    truth = {(("y", y), ("a", a), ("b", b)): math.log(table[a, b, y] / table[0, 0, 0]) for a, b, y in np.ndindex(shape)}
    del truth[("y", 0), ("a", 0), ("b", 0)]
    assert weights(pg.log_polynomial(cpd), "K") == pytest.approx({(): math.log(table[0, 0, 0]), **truth})


def test_ordinal_basis_is_exact_at_twenty_states():
    r = pg.decision_polynomial(naive_bayes([20])[0], "C", 0)
    terms = r.terms("ordinal")
    for case in all_cases(r.state_names):
        assert add_up(terms, "ordinal", case, r.state_names)[0] == pytest.approx(r(case), abs=1e-13)


def test_a_rule_that_is_linear_in_the_code_has_no_higher_powers():
    binomial = [[math.comb(3, k) * p**k * (1 - p) ** (3 - k) for k in range(4)] for p in (0.3, 0.6)]
    r = pg.decision_polynomial(network({"C": ([], [0.5, 0.5]), "n": (["C"], binomial)}), "C", 1)
    assert list(weights(r, "ordinal")) == [(), (("n", 1),)]


@pytest.mark.parametrize("basis", BASES)
def test_sources_name_the_tables_behind_a_term(basis):
    terms = pg.decision_polynomial(pg.example("asia"), "bronc", "yes").terms(basis)
    for term, sources in zip(terms["term"][1:], terms["sources"][1:], strict=True):
        assert sources == (("bronc",) if term[0][0] == "smoke" else ("dysp",))
    assert terms["sources"][0] == ("bronc", "dysp")


def test_sources_include_the_tables_of_hidden_nodes():
    terms = pg.decision_polynomial(pg.example("asia"), "lung", "yes", observed=["xray"]).terms()
    assert set(terms["sources"][1]) == {"asia", "tub", "either", "xray"}


def test_an_unknown_basis_or_reference_state_is_named():
    r = pg.decision_polynomial(pg.example("asia"), "lung", "yes")
    with pytest.raises(ValueError, match="Did you mean 'K'"):
        r.terms("k")
    with pytest.raises(pg.DataError, match="'never' is not a state of 'smoke'"):
        r.terms(reference={"smoke": "never"})


@pytest.mark.parametrize("basis", ["simplex", "ordinal"])
def test_a_basis_that_would_be_too_large_is_refused(basis):
    roots = {i: ([], [0.5, 0.5]) for i in range(16)}
    p = pg.log_polynomial(network({**roots, "y": (range(16), np.full([2] * 17, 0.5))}))
    with pytest.raises(pg.TooLargeError, match="Use the indicator or K basis"):
        p.terms(basis)
