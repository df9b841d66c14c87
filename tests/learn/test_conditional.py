"""Fitting TAN and naive Bayes for the decision."""

import itertools
import pickle
import tracemalloc
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special
from scipy.spatial.distance import pdist
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import pgm_geometry as pg
from pgm_geometry.learn.conditional.common_terms import fit_common_terms
from pgm_geometry.learn.conditional.fit import log_joint
from pgm_geometry.learn.conditional.folds import FoldedRows
from pgm_geometry.learn.conditional.logistic import Regression
from pgm_geometry.learn.conditional.penalties import Penalties
from pgm_geometry.learn.conditional.terms import Terms, Variable
from pgm_geometry.learn.trees import ROOT
from tests import oracles
from tests.learn.plain import assert_same_model, noisy_frame
from tests.learn.test_classifier import words

each_structure = pytest.mark.parametrize("structure", ["naive", "tan"])


def conditional(structure="tan", **options):
    return pg.BayesNetClassifier(structure, **{"objective": "conditional", "bins": "auto", **options})


def patients(rows, seed=0):
    """Three noisy copies of one measurement, which counting takes for separate evidence, and two labels."""
    generator = np.random.default_rng(seed)
    level = generator.normal(size=rows)
    X = pd.DataFrame({name: level + generator.normal(0, 0.4, rows) for name in "abc"})
    X["ward"], X["visits"] = generator.choice(list("uvw"), rows), generator.integers(4, size=rows)
    risk = special.expit(2 * level + (X["ward"] == "u") - 0.3 * X["visits"])
    return X, pd.Series(generator.random(rows) < risk, name="ill")


@pytest.mark.parametrize("has_edge", [False, True])
@pytest.mark.parametrize("class_count", [2, 3])
def test_the_scores_are_those_of_a_logistic_regression(has_edge, class_count):
    generator = np.random.default_rng(0)
    count, label = generator.integers(4, size=500), generator.integers(3, size=500)
    y = (count + (label == 0) + (generator.random(500) < 0.2)) % class_count
    variables = [Variable(np.bincount(count), True, 4), Variable(np.bincount(label), False, 3)]
    terms = Terms(variables, [ROOT, 0 if has_edge else ROOT])
    sample = FoldedRows.of(sparse.csr_array(np.column_stack([count, label])), y, None, variables)
    regression = Regression([terms], sample.weights[None], sample, class_count)
    constant, tables = terms.tables(Penalties(1, -1).fit(regression, 1e-12) @ regression.contrasts)
    scores = constant[:, None] + tables[0][:, 0, count] + tables[1][:, count * has_edge, label]

    steps, indicators = count[:, None] > np.arange(3), np.eye(3)[label]
    steps, indicators = steps - steps.mean(axis=0), indicators - indicators.mean(axis=0)
    products = (steps[:, :, None] * indicators[:, None]).reshape(500, -1) * has_edge
    features = np.hstack([np.full((500, 1), 10), steps / 3**0.5, indicators / 3**0.5, products * 3**0.5])
    # With two classes scikit-learn penalises the difference of their scores, which is twice as much.
    peer = LogisticRegression(C=2 if class_count == 2 else 1, fit_intercept=False, solver="newton-cg", tol=1e-8)
    np.testing.assert_allclose(special.softmax(scores.T, 1), peer.fit(features, y).predict_proba(features), atol=1e-4)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 4), st.integers(1, 3), st.sampled_from([0.5, 3]))
def test_the_network_has_the_given_scores_and_the_pooled_marginals(seed, width, class_count, spread):
    generator = np.random.default_rng(seed)
    sizes = generator.integers(1, 4, width)
    parents = [int(generator.integers(ROOT, column)) for column in range(width)]
    groups = [np.arange(1 if parent == ROOT else sizes[parent]) % generator.integers(1, 4) for parent in parents]
    heights = [own.max() + 1 for own in groups]
    constant = generator.normal(size=class_count)
    scores = [generator.normal(0, spread, (class_count, *shape)) for shape in zip(heights, sizes, strict=True)]
    pooled = [generator.dirichlet(np.full(size, 3), height) for height, size in zip(heights, sizes, strict=True)]
    given = constant, scores, parents, groups, pooled
    cases = np.indices(sizes).reshape(width, -1)
    cells = [(0 * own if parent == ROOT else cases[parent], own) for parent, own in zip(parents, cases, strict=True)]

    def entries(arrays):
        return np.array([array[..., above, own] for array, (above, own) in zip(arrays, cells, strict=True)])

    scores, pooled = ([a[..., own, :] for a, own in zip(arrays, groups, strict=True)] for arrays in (scores, pooled))
    with mock.patch("pgm_geometry.learn.conditional.common_terms._PRIOR_WEIGHT", 0):
        shares = fit_common_terms(*given, np.ones(class_count))[0]  # Then the classes and the features agree.
    prior, tables = fit_common_terms(*given, shares)
    joint = prior[:, None] * entries(tables).prod(axis=0)
    wanted = special.log_softmax(constant[:, None] + entries(scores).sum(axis=0), axis=0)
    np.testing.assert_allclose(np.log(joint / joint.sum(axis=0)), wanted, atol=1e-11)
    for (above, own), group, table in zip(cells, groups, tables, strict=True):
        np.testing.assert_array_equal(table, table[:, group])  # Each group's number is that of its first state.
        found, target = (
            np.bincount(3 * group[above] + own, p) for p in (joint.sum(axis=0), entries(pooled).prod(axis=0))
        )
        np.testing.assert_allclose(found, target, atol=1e-4)


@each_structure
@pytest.mark.parametrize(("blank_in_training", "blank_in_test"), [(0, 0), (0, 0.3), (0.3, 0.3)])
def test_it_predicts_better_than_counting(structure, blank_in_training, blank_in_test):
    (X, y), (new, truth), generator = patients(600), patients(3000, 1), np.random.default_rng(2)
    X, new = (
        X.mask(generator.random(X.shape) < blank_in_training),
        new.mask(generator.random(new.shape) < blank_in_test),
    )
    fitted, counted = (
        conditional(structure).fit(X, y),
        pg.BayesNetClassifier(structure, objective="joint", bins=5).fit(X, y),
    )
    assert log_loss(truth, fitted.predict_proba(new)) < log_loss(truth, counted.predict_proba(new)) - 0.005


def test_the_result_is_a_plain_network(tmp_path):
    X, y = patients(300)
    X = X[["a", "b", "ward"]].mask(np.random.default_rng(0).random((300, 3)) < 0.2)
    fitted = pickle.loads(pickle.dumps(conditional().fit(X, y)))
    model = pg.learn_tan(X.assign(ill=y), "ill", objective="conditional", bins="auto")
    assert model.check_model()
    assert_same_model(fitted.model_, model)
    assert_same_model(
        conditional("naive").fit(X, y).model_,
        pg.learn_naive_bayes(X.assign(ill=y), "ill", objective="conditional", bins="auto"),
    )
    pg.save(model, tmp_path / "model.json")
    surface = pg.decision_surface(pg.load(tmp_path / "model.json"), "ill")
    np.testing.assert_allclose(surface.predict_proba(X), fitted.predict_proba(X), atol=1e-12)
    given_ward = oracles.joint_with_target(model, "ill", {"ward": "u"})
    np.testing.assert_allclose(
        fitted.predict_proba(X[:1].assign(a=None, b=None, ward="u"))[0], given_ward / given_ward.sum()
    )
    assert given_ward[True] / given_ward.sum() == pytest.approx(y[X["ward"] == "u"].mean(), abs=0.08)


def test_the_tree_obeys_its_constraints_and_declared_states_are_kept():
    X, y = patients(200)
    model = pg.learn_tan(
        X.assign(ill=y),
        "ill",
        objective="conditional",
        bins=3,
        root_node="ward",
        required_edges=[("ward", "a")],
        state_names={"ward": list("zuvw"), "ill": [False, True, "unsure"]},
        alpha=1e-300,
    )
    assert ("ward", "a") in model.edges and model.get_parents("ward") == ["ill"]
    probabilities = pg.decision_surface(model, "ill").predict_proba(X.assign(ward="z"))
    assert probabilities.to_numpy().min() > 0 and probabilities["unsure"].mean() < 0.02


def test_whole_weights_are_repeats_in_any_order_and_other_weights_have_no_scale():
    (X, y), repeats = patients(150), np.arange(150) % 4
    rows = np.random.default_rng(0).permutation(np.repeat(X.index, repeats))
    weighted = conditional().fit(X, y, repeats).predict_proba(X)
    np.testing.assert_allclose(conditional().fit(X.loc[rows], y[rows]).predict_proba(X), weighted, atol=1e-12)
    small, large = (conditional(bins=6).fit(X, y, scale * (repeats + 0.5)).predict_proba(X) for scale in (1e-3, 777))
    np.testing.assert_allclose(small, large, atol=1e-4)


@each_structure
def test_weights_that_add_up_to_one_give_the_bins_and_tables_of_equal_rows(structure):
    X, y = patients(150)
    X["ward"] = X["ward"].where(X.index < 30, "u")
    plain, weighted = (conditional(structure).fit(X, y, weights).model_ for weights in (None, np.full(150, 1 / 150)))
    assert_same_model(weighted, plain, 1e-3)


def test_a_few_distinct_rows_with_large_counts_give_their_own_shares():
    X, y = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (2, 1)), np.repeat([0, 1], 4)
    fitted = conditional().fit(X, y, [900, 200, 300, 600, 100, 800, 700, 400])
    np.testing.assert_allclose(fitted.predict_proba(X[:4])[:, 1], [0.1, 0.8, 0.7, 0.4], atol=0.02)


@pytest.mark.parametrize("copies", ["twice", "five", "bagged", "oversampled"])
def test_copies_of_a_row_do_not_leak_across_folds(copies):
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.choice(list("uvwx"), (2300, 12)))
    y = (X[0] == "u") + generator.normal(0, 0.8, 2300) > 0.5
    repeats = {"twice": 2, "five": 5, "bagged": generator.poisson(2, 300), "oversampled": 1 + y[:300]}[copies]
    rows = np.repeat(np.arange(300), repeats)
    plain, copied = (conditional().fit(X.loc[own], y[own]).predict_proba(X[300:]) for own in (range(300), rows))
    assert log_loss(y[300:], copied) < log_loss(y[300:], plain) + (0.07 if copies == "oversampled" else 0.03)


def test_a_table_of_counts_without_exceptions_learns_its_interaction():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert conditional().fit(X, y, [50, 20, 30, 40]).predict_proba(X)[range(4), y].min() > 0.9


def test_a_rule_without_exceptions_is_not_too_sure_of_rows_with_blanks():
    X = pd.DataFrame(itertools.product([0, 1], repeat=9))
    y = X.sum(axis=1) > 4
    fitted = conditional().fit(X, y)
    probabilities = fitted.predict_proba(X.mask(np.random.default_rng(0).random(X.shape) < 0.3))
    is_sure = probabilities.max(axis=1) > 0.99
    assert fitted.score(X, y) == 1 and np.sum((probabilities.argmax(axis=1) != y) & is_sure) < 0.05 * len(X)
    assert log_loss(y, probabilities) < np.log(2)


@pytest.mark.parametrize("score", ["ll", "bic"])
def test_calibration_sums_out_blanks_as_the_classifier_does(score):
    X = noisy_frame(4, 300, most_states=3)
    fitted = conditional(objective="joint", edge_score=score).fit(X, np.arange(300) % 3)
    blanked = X.mask(np.random.default_rng(0).random(X.shape) < 0.4)
    codes = np.array([pd.Categorical(blanked[name], sorted(set(X[name]))).codes for name in X])
    found = special.softmax(log_joint(fitted._fitted.model, codes), axis=0)
    np.testing.assert_allclose(found.T, fitted.predict_proba(blanked))


def test_an_interaction_is_joined_though_other_pairs_share_more_information():
    generator = np.random.default_rng(0)
    a, b, noise = generator.integers(2, size=(3, 3000))
    # Each of the two is tied to a third far more closely than the class ties them to each other.
    X = pd.DataFrame({"a": a, "b": b, "both": np.where(generator.random(3000) < 0.5, 2 + a, 4 + b), "noise": noise})
    y = generator.random(3000) < np.where(a == b, 0.75, 0.25)
    counted, fitted = (conditional(objective=own).fit(X, y).model_.to_undirected() for own in ("joint", "auto"))
    assert fitted.has_edge("a", "b") and not counted.has_edge("a", "b")


@pytest.mark.slow
def test_memory_stays_within_ten_times_the_input():
    X = np.random.default_rng(0).normal(size=(20_000, 50))
    y = (X[:, :5] + X[:, 5:10]).argmax(axis=1)
    conditional().fit(X[:500], y[:500])  # What loading takes is not the fit's.
    tracemalloc.start()
    try:
        conditional().fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 10 * X.nbytes
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("score", ["ll", "bic"])
def test_a_table_that_is_fitted_in_parts_gives_the_same_model(score, monkeypatch):
    data = noisy_frame(1, 400, 5, most_states=3, blanks=0.1).assign(y=np.arange(400) % 3)
    data["y"] = data["y"].where(data["a"] != data["a"].dropna().iloc[0], 0)
    whole = pg.learn_tan(data, "y", objective="conditional", score=score)
    for name, cells in [("terms._CHUNK_CELLS", 1500), ("logistic._RUN_CELLS", 3000), ("edges._PART_CELLS", 1)]:
        monkeypatch.setattr(f"pgm_geometry.learn.conditional.{name}", cells)
    assert_same_model(pg.learn_tan(data, "y", objective="conditional", score=score), whole, 1e-6)
    with_class, given_class = pg.mutual_information(data), pg.mutual_information(data, given="y")
    for parent, child, weight in whole.edges(data="weight"):
        assert weight == pytest.approx((with_class if parent == "y" else given_class).loc[parent, child])


def test_a_few_rows_are_learnt_from_but_give_no_certainty():
    assert 0.5 < conditional().fit([["a"], ["b"]], [0, 1]).predict_proba([["a"]])[0, 0] < 0.8
    days = "SHHW SHHS OHHW RMHW RCNW RCNS OCNS SMHW SCNW RMNW SMNS OMHS OHNW RMHS"  # Quinlan's weather.
    X, y = [list(day) for day in days.split()], list("nnyyynynyyyyyn")
    assert conditional().fit(X, y).score(X, y) >= 11 / 14


@pytest.mark.slow
def test_edges_that_fit_only_by_chance_get_no_weight():
    generator = np.random.default_rng(0)
    X = generator.integers(2, size=(2300, 100))
    y = X[:, 0] + X[:, 1] + generator.normal(0, 0.7, 2300) > 1
    tan, naive = (conditional(structure).fit(X[:300], y[:300]) for structure in ("tan", "naive"))
    assert log_loss(y[300:], tan.predict_proba(X[300:])) < log_loss(y[300:], naive.predict_proba(X[300:])) + 0.01


@pytest.mark.parametrize("size", [1, 2, 3, 9])
def test_the_basis_of_labels_is_a_rotation_of_their_indicators(size):
    counts = np.arange(1.0, size + 1)
    values, mean_squares = Variable(counts, False).basis
    np.testing.assert_allclose(pdist(values[:-1]), 2**0.5)
    np.testing.assert_allclose(np.average(values[:-1], axis=0, weights=counts), values[-1], atol=1e-12)
    np.testing.assert_allclose(np.average(values[:-1] ** 2, axis=0, weights=counts), mean_squares)


def test_many_labels_interact():
    generator = np.random.default_rng(0)
    codes = np.minimum(generator.geometric(0.12, size=(4000, 2)), 40)
    X, y = pd.DataFrame(codes).astype(str), codes.sum(axis=1) % 2
    assert X.nunique().min() > 32 and conditional().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) > 0.85


@each_structure
def test_sparse_words_are_fitted_as_their_presences(structure):
    (counts, y), weights = words(), np.arange(200) % 3
    matrix, dense = sparse.csr_array(counts), (counts > 0).astype(int)
    found = conditional(structure, sparse="presence").fit(matrix, y, weights).predict_proba(matrix)
    np.testing.assert_allclose(found, conditional(structure).fit(dense, y, weights).predict_proba(dense), atol=1e-9)


@each_structure
@pytest.mark.parametrize(
    "data", [{"y": [0, 1]}, {"x": [1, 1], "y": [0, 1]}, {"x": [1, 1], "z": [0.5, None], "y": [0, 1]}]
)
def test_the_smallest_tables(structure, data):
    learner = pg.learn_tan if structure == "tan" else pg.learn_naive_bayes
    prior = learner(pd.DataFrame(data), "y", objective="conditional", bins="auto").get_cpds("y").values
    assert prior.tolist() == pytest.approx([1 / len(prior)] * len(prior))


def test_what_it_cannot_take_is_refused_by_name():
    X, y = patients(20)
    data = X[["ward"]].assign(ill=y)
    with pytest.raises(pg.DataError, match="cannot take a stream"):
        pg.learn_tan(iter([data]), "ill", objective="conditional")
    with pytest.raises(ValueError, match="cannot fit a multinet"):
        conditional("multinet").fit(X, y)
    with pytest.raises(ValueError, match="alpha above 0"):
        conditional(alpha=0).fit(X, y)
    with pytest.raises(ValueError, match="objective must be"):
        pg.learn_naive_bayes(data, "ill", objective="discriminative")


def test_a_row_without_findings_gets_about_the_frequencies_of_the_classes():
    features = pd.DataFrame(np.random.default_rng(0).integers(3, size=(1500, 5)).astype(str), columns=list("abcde"))
    good = (features != "0").sum(axis=1)
    is_top = (features == "2").sum(axis=1) >= 4
    y = pd.Series(np.select([is_top, good == 5, good == 4], ["top", "fine", "fair"], "poor"))
    prior = pg.BayesNetClassifier().fit(features, y).surface_({}).probabilities
    assert prior == pytest.approx(y.value_counts(normalize=True).to_dict(), abs=0.01)


def test_an_additive_truth_seldom_gets_interactions():
    def degree(seed):
        generator = np.random.default_rng(seed)
        codes = generator.integers(3, size=(300, 4))
        y = generator.random(300) < special.expit((codes - 1) @ [1, -1, 0.5, 0.5])
        return pg.BayesNetClassifier().fit(pd.DataFrame(codes.astype(str)), y).surface_.degree

    assert sum(degree(seed) > 1 for seed in range(12)) <= 4
