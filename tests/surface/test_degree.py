"""The degree after cancellation, against the paper, published figures and exact arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pgm_geometry as pg
from tests.oracles import BUNDLED, bundled, leaves, network, random_table


@pytest.mark.parametrize("parents", [0, 1, 2, 3])
def test_section_5_1_one_more_than_the_observation_parents(parents):
    rng = np.random.default_rng(parents)
    families = {i: ["C", *range(max(0, i - parents), i)] for i in range(6)}
    tables = {i: (own, random_table(rng, [2] * (len(own) + 1))) for i, own in families.items()}
    surface = pg.decision_surface(network({"C": ([], [0.4, 0.6]), **tables}), "C")
    assert surface.degree == surface.degree_bound == parents + 1


def test_a_dependence_that_is_the_same_in_each_class_cancels():
    odds = np.outer([0.3, 2.0], [1.0, 7.0])
    b = np.stack([1 / (1 + odds), odds / (1 + odds)], axis=-1)
    tables = {"C": ([], [0.5, 0.5]), "a": (["C"], [[0.2, 0.8], [0.6, 0.4]]), "b": (["C", "a"], b)}
    surface = pg.decision_surface(network(tables | {"idle": (["C"], [[0.1, 0.9], [0.1, 0.9]])}), "C")
    assert (surface.degree, surface.degree_bound) == (1, 2)
    assert surface.variables == surface.polynomial(0).variables == ("a", "b")


def test_a_tiny_interaction_is_kept():
    b = [[[0.5, 0.5], [0.5, 0.5]], [[0.5, 0.5], [0.5 + 1e-12, 0.5 - 1e-12]]]
    assert pg.decision_surface(network({"C": ([], [0.5, 0.5]), "a": ([], [0.5, 0.5]), "b": ("Ca", b)}), "C").degree == 2


@pytest.mark.parametrize("name", ["asia", "alarm", "child", "insurance"])
def test_published_degrees(name, expected):
    for target, figures in expected["degrees"][name].items():
        surface = pg.decision_surface(bundled(name), target)
        pairs = [surface.polynomial(*pair) for pair in itertools.combinations(surface.options, 2)]
        finite, forcing = max(r.finite_degree for r in pairs), max(r.forcing_degree for r in pairs)
        assert {"bound": surface.degree_bound, "finite": finite, "forcing": forcing} == figures, target
        assert surface.degree == max(finite, forcing), target


def test_win95pts_is_simpler_than_its_graph():
    surface = pg.decision_surface(bundled("win95pts"), "NetPrint")
    assert (surface.degree_bound, surface.degree) == (7, 4)


def test_hiding_nodes_raises_the_degree():
    assert pg.decision_surface(pg.example("asia"), "lung", observed=["asia", "smoke", "xray", "dysp"]).degree == 4
    alarm = bundled("alarm")
    assert pg.decision_polynomial(alarm, "HYPOVOLEMIA", "TRUE", observed=leaves(alarm)).degree == 11


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(path.name.split(".")[0] for path in BUNDLED.glob("*.bif.gz")))
def test_each_bundled_network_has_a_formula(name):
    model = bundled(name)
    surface = pg.decision_surface(model, max(model.nodes, key=model.degree))
    assert 1 <= surface.degree <= surface.degree_bound
    assert surface.polynomial(*surface.options[:2]).degree <= surface.degree


def exact_terms(tables, observed):
    """The sets of observed variables with a non-zero coefficient, for binary nodes with rational tables."""
    totals = {}
    for row in itertools.product((0, 1), repeat=len(tables)):
        case = dict(zip(tables, row, strict=True))
        key = (case["C"], frozenset(v for v in observed if case[v]))
        product = math.prod(
            table[tuple(case[v] for v in [*parents, node])] for node, (parents, table) in tables.items()
        )
        totals[key] = totals.get(key, 0) + product
    subsets = [frozenset(s) for size in range(len(observed) + 1) for s in itertools.combinations(observed, size)]
    odds = {ones: totals[1, ones] / totals[0, ones] for ones in subsets}
    return {s for s in subsets if math.prod(odds[t] ** (-1) ** len(s - t) for t in subsets if t <= s) != 1}


@given(st.integers(0, 10**6))
def test_round_off_is_told_from_real_terms_after_summing_out(seed):
    # So few distinct probabilities make exact cancellations common, and tenths are inexact as floats.
    rng, names, tables = np.random.default_rng(seed), ["C", "h", "a", "g", "b", "k", "c", "d"], {}
    for place, name in enumerate(names):
        parents = [names[i] for i in rng.permutation(place)[: rng.integers(1, 4)]]
        ones = np.array([Fraction(3, 10), Fraction(7, 10), Fraction(3, 10), Fraction(1, 10)])[
            rng.integers(0, 4, [2] * len(parents))
        ]
        tables[name] = (parents, np.stack([1 - ones, ones], axis=-1))
    r = pg.decision_polynomial(network(tables), "C", 1, observed=list("abcd"))
    terms = r.terms(reference=dict.fromkeys(r.variables, 0))["term"]
    assert {frozenset(v for v, _ in term) for term in terms} == exact_terms(tables, "abcd")
