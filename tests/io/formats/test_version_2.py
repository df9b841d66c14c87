"""Surfaces, estimators and Gaussian networks. The files in version_2 stand for users' files: never change them."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone

import pgm_geometry as pg
from pgm_geometry import limits
from pgm_geometry.surface.decision_surface import rule_of
from tests import oracles
from tests.io.formats.samples import NETWORK, VERSION_2, changed
from tests.io.formats.test_faults import mutated

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TEXTS = {path.stem: path.read_text("utf-8") for path in sorted(VERSION_2.glob("*.json"))}


@pytest.fixture(scope="module")
def kept(folder):
    """Saves and loads a value, and checks that the copy would be saved as the same file."""

    def kept(value):
        pg.save(value, folder / "first.json")
        loaded = pg.load(folder / "first.json")
        pg.save(loaded, folder / "second.json")
        assert type(loaded) is type(value)
        assert (folder / "first.json").read_bytes() == (folder / "second.json").read_bytes()
        return loaded

    return kept


@pytest.fixture(scope="module")
def patients():
    rng = np.random.default_rng(0)
    ill = rng.random(200) < 0.4
    columns = {
        "fever": (37 + ill + rng.normal(size=200)).astype(np.float32),
        "unused": np.nan,
        "visits": rng.binomial(3, 0.2 + 0.4 * ill),
        "ward": pd.Categorical(rng.choice([1, 2, 4], 200)),
        "cough": rng.choice(np.array(["dry", "wet", None]), 200),
    }
    return pd.DataFrame(columns), pd.Series(np.where(ill, "ill", "well"), name="state")


def assert_same(first, second):
    """Everything that pickle would keep is equal."""
    np.testing.assert_equal(first.__getstate__(), second.__getstate__())


def test_a_version_2_surface():
    surface = pg.load(VERSION_2 / "surface.json")
    light, heavy = 0.5 * 0.9, 0.3 * 0.7 + 0.2 * 0.75
    assert surface({"crop": "poor"}).probabilities["light"] == pytest.approx(light / (light + heavy))
    assert surface.polynomial("light")({"crop": "good"}) == pytest.approx(np.log(3 * 0.05 / (0.09 + 0.05)))
    assert pg.load(VERSION_2 / "decision.json")({}).utilities == pytest.approx({"sow": -1.4, "wait": 0, "sell": 2.4})


def test_a_version_2_classifier():
    classifier = pg.load(VERSION_2 / "classifier.json")
    rows = pd.DataFrame({"wind": [9.0], "blank": ["x"], "ward": [3]})
    odds = 0.375 * 0.75 * 0.75 / (0.625 / 3 / 3)
    assert classifier.predict_proba(rows)[0, 1] == pytest.approx(odds / (1 + odds))
    assert classifier.predict(rows).dtype == np.int8 and classifier.bins == {"wind": [5.0]}
    odds = 0.375 * 0.75 * 0.5 / (0.625 / 6 * 0.5)
    words = sparse.csr_array([[7, 0]])
    assert pg.load(VERSION_2 / "multinet.json").predict_proba(words)[0, 0] == pytest.approx(odds / (1 + odds))


def test_a_version_2_mixture_and_gaussian_tree():
    mixture = pg.load(VERSION_2 / "mixture.json")
    chance = 0.5 * 0.5 * (0.9584782 * 0.9358335 + 0.0415218 * 0.0641665)
    assert mixture.score(pd.DataFrame({"a": [0], "b": [0], "c": [0]})) == pytest.approx(np.log(chance))
    assert (mixture.n_trees, mixture.n_iter_, mixture.converged_) == (2, 17, True)
    mean, covariance = pg.load(VERSION_2 / "gaussian.json").to_joint_gaussian()
    assert mean.tolist() == [1, 3] and covariance.tolist() == [[1, 2], [2, 5]]


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.floats(1e-300, 1e300) | st.floats(0.1, 10), st.booleans())
def test_a_networks_surface_is_kept_with_its_options(kept, seed, weight, is_grouped):
    model = oracles.random_network(seed, nodes=6, states=(3, 3))
    groups = {("rare", 1): ["s2", "s0"], False: "s1"} if is_grouped else None
    options = {"observed": ["v4", "v1"], "evidence": {"v3": "s2"}, "weights": {False if is_grouped else "s1": weight}}
    try:
        surface = pg.decision_surface(model, "v2", groups=groups, max_cells=10**9, **options)
    except pg.DataError:  # The evidence is impossible.
        return
    assert_same(kept(surface), surface)


def test_a_surface_with_hidden_nodes_and_blanks(kept):
    model = oracles.bundled("hepar2")
    surface = pg.decision_surface(model, "PBC", observed=oracles.leaves(model))
    rows = oracles.sample(model, 30)[list(surface.observed)]
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.3)
    assert kept(surface).predict_proba(rows).equals(surface.predict_proba(rows))


def test_a_diagrams_surfaces_are_kept(kept):
    oil = pg.example("oil")
    first, last = oil.decisions
    known = pg.decision_surface(oil, last).observed
    evidence = {first: rule_of(pg.decision_surface(oil, first)).options[0]}
    for target, options in [
        (first, {}),
        (last, {}),
        (last, {"no_forgetting": False}),
        (last, {"observed": known[::-1]}),
        (last, {"observed": []}),
        (last, {"evidence": evidence, "max_cells": 99}),
        (last, {"scale": "log"}),
    ]:
        surface = pg.decision_surface(oil, target, **options)
        assert_same(kept(surface), surface)


@pytest.mark.parametrize("structure", ["naive", "tan", "multinet"])
def test_a_classifier_of_frames_is_kept(kept, patients, structure):
    X, y = patients
    classifier = pg.BayesNetClassifier(structure, alpha=0.5, bins={"fever": (36.6, np.inf)}).fit(X, y)
    loaded = kept(classifier)
    assert_same(loaded, classifier)
    new = X.assign(visits=X.visits + 2, ward=3)
    assert np.array_equal(loaded.predict_proba(new), classifier.predict_proba(new))
    assert np.array_equal(clone(loaded).fit(X, y).predict_proba(X), classifier.predict_proba(X))
    assert_same(kept(classifier.surface_), classifier.surface_)


@pytest.mark.parametrize("structure", ["naive", "tan"])
def test_a_classifier_fitted_for_the_decision_is_kept(kept, patients, structure):
    classifier = pg.BayesNetClassifier(structure, bins="auto", objective="conditional").fit(*patients)
    assert_same(kept(classifier), classifier)


@pytest.mark.parametrize("structure", ["naive", "tan", "multinet"])
@pytest.mark.parametrize("reading", ["presence", "values"])
def test_a_classifier_of_sparse_matrices_is_kept(kept, structure, reading):
    rng = np.random.default_rng(0)
    X, y = sparse.csr_array(rng.poisson(0.5, (60, 5))), rng.integers(3, size=60)
    classifier = pg.BayesNetClassifier(structure, sparse=reading).fit(X, y)
    loaded = kept(classifier)
    assert_same(loaded, classifier)
    assert np.array_equal(loaded.predict_proba(X), classifier.predict_proba(X))


@pytest.mark.parametrize(
    "classes",
    [
        np.array([7, 1], np.uint8),
        np.array([True, False]),
        np.array([2, 1], np.float32),
        pd.to_datetime(["2024-02-29", "2020-01-01"]),
        pd.Index([(1, 2), (3, 4)], tupleize_cols=False),
        pd.interval_range(0, 2),
    ],
    ids=lambda classes: str(classes.dtype),
)
def test_classes_keep_their_type(kept, classes):
    classifier = pg.BayesNetClassifier().fit([[0], [1]], pd.Series(classes))
    predicted = kept(classifier).predict([[0], [1]])
    assert predicted.dtype == classifier.classes_.dtype and pd.Series(predicted).tolist() == list(classes)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [3, None, np.random.RandomState(3)], ids=["number", "none", "generator"])
def test_a_mixture_is_kept(kept, patients, seed):
    X = patients[0].drop(columns="unused")
    mixture = pg.TreeMixture(2, bins=3, max_iter=5, random_state=seed).fit(X)
    loaded = kept(mixture)
    assert np.array_equal(loaded.score_samples(X), mixture.score_samples(X))
    assert seed is None or loaded.sample(9)[0].equals(mixture.sample(9)[0])
    assert_same(loaded.set_params(random_state=0), mixture.set_params(random_state=0))
    for target, options in ("cough", {"evidence": {"visits": 1}}), ("component", {"groups": {"a": [1], "b": [0]}}):
        surface = pg.decision_surface(mixture, target, **options)
        assert_same(kept(surface), surface)


def test_a_generator_that_no_file_holds_is_named(kept, patients):
    mixture = pg.TreeMixture(2, bins=3, max_iter=2, random_state=np.random.default_rng(0))
    with pytest.raises(pg.ModelError, match="cannot hold this random_state"):
        kept(mixture.fit(patients[0].drop(columns="unused")))
    assert kept(mixture.set_params(random_state=0)).weights_ == pytest.approx(mixture.weights_)


def test_a_gaussian_tree_is_kept_exactly(kept):
    walk = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 20)).cumsum(axis=1)).assign(constant=1)
    tree = pg.learn_gaussian_chow_liu(walk)
    loaded = kept(tree)
    assert list(loaded.edges(data=True)) == list(tree.edges(data=True))
    np.testing.assert_equal(*([vars(cpd) for cpd in model.cpds] for model in (loaded, tree)))


def test_what_cannot_be_kept_is_refused(tmp_path, patients):
    class Own(pg.BayesNetClassifier):
        pass

    for value, name, message in [
        (pg.BayesNetClassifier(), "a.json", "BayesNetClassifier is not fitted"),
        (pg.TreeMixture(), "a.json", "TreeMixture is not fitted"),
        (Own().fit(*patients), "a.json", "Own would load as a plain BayesNetClassifier"),
        (pg.decision_surface(NETWORK, "soil"), "a.bif", "DecisionSurface can be saved only as .json"),
    ]:
        with pytest.raises(pg.ModelError, match=message):
            pg.save(value, tmp_path / name)
    assert not list(tmp_path.iterdir())


FAULTS = {
    '\'kind\' must be "network" or "diagram" or "polynomial"': ("surface", '"version": 2', '"version": 1'),
    "the field 'observd' is not known. Did you mean 'observed'?": ("surface", "observed", "observd"),
    "The target 'sol' is not in the model": ("surface", '"target": "soil"', '"target": "sol"'),
    "'maybe' is not a state of 'rain'": ("surface", '"state": "no"', '"state": "maybe"'),
    "No group holds 'clay'": ("surface", '["loam", "clay"]}', '["loam"]}'),
    "In 'weights', 'light' is given twice": ("surface", '"heavy", "weight"', '"light", "weight"'),
    "The weight of 'light' is -3.0": ("surface", "3.0", "-3.0"),
    "'max_cells' must be a whole number": ("surface", "1000", "1e3"),
    "order lists 'act', 'act'": ("decision", '"order": ["act"]', '"order": ["act", "act"]'),
    "the field 'code' is not known": ("classifier", '"alpha"', '"code"'),
    "In the parameter 'bins', {'pickle': 'a'} is not a label": ("multinet", '"bins": 5', '"bins": {"pickle": "a"}'),
    "'columns' must be distinct names that include": ("classifier", '"wind", "blank", "ward"', '"ward", "wind"'),
    "'categorical' must be names of": ("classifier", '["ward"]', '["blank"]'),
    "'class_type' must be \"object\" or": ("classifier", "int8", "V999999999"),
    "'class_type' must be a type that holds the classes": ("multinet", '"object"', '"bool"'),
    "'named_columns' must be false": ("multinet", '"named_columns": false', '"named_columns": true'),
    'With "presence", the features must be': ("classifier", '"presence": false', '"presence": true'),
    "and then the class": ("classifier", '"name": "bus",', '"name": "bus", "latent": true,'),
    "'class' has 1 states, but there are 2 trees": ("multinet", '["a", "b"]', '["a"]', "0.375, 0.625", "1"),
    "The probabilities of 'component' sum to 1.4": ("mixture", "[0.5, 0.5]", "[0.5, 0.9]"),
    "In the parameter 'random_state'": ("mixture", 'state": 0', f'state": {{"mt19937": {[1] * 624 + [625]}}}'),
    "The variance of 'x' is -1.0": ("gaussian", 'ce": 1.0', 'ce": -1.0'),
    "cycle through 'y'": ("gaussian", '["x"]', '["y"]'),
}


@pytest.mark.parametrize("message", FAULTS)
def test_the_error_names_the_fault(read, message):
    name, *pairs = FAULTS[message]
    with pytest.raises(pg.ModelError, match=re.escape(message)):
        read(changed(TEXTS[name], *pairs))


def test_the_limit_on_cells_covers_all_the_trees_together(read, monkeypatch):
    monkeypatch.setattr(limits, "FILE_CELLS", 21)
    with pytest.raises(pg.ModelError, match="tables together is 3"):
        read(TEXTS["mixture"])


def test_a_files_max_cells_does_not_lift_the_limit_on_loading(tmp_path, monkeypatch):
    # Evidence on a child of each pair of 12 roots joins them all in one table.
    roots = {f"r{i}": ([], np.array([0.5, 0.5])) for i in range(12)}
    pairs = {f"{a}{b}": ([a, b], np.tile([[[1, 0], [0.5, 0.5]]], (2, 1, 1))) for a in roots for b in roots if a < b}
    model = oracles.network(roots | pairs, {name: ["a", "b"] for name in roots | pairs})
    surface = pg.decision_surface(model, "r0", evidence=dict.fromkeys(pairs, "b"), max_cells=2**36)
    pg.save(surface, tmp_path / "a.json")
    monkeypatch.setattr(limits, "FILE_CELLS", 1000)
    monkeypatch.setattr(limits, "ROW_CELLS", 1000)
    with pytest.warns(UserWarning, match="loads with max_cells=1,000"):
        assert rule_of(pg.load(tmp_path / "a.json")).max_cells == 1000


def assert_works(value):
    if isinstance(value, pg.DecisionSurface):
        assert value({}).decision in value.options
    elif hasattr(value, "predict_proba"):
        columns = getattr(value, "feature_names_in_", range(value.n_features_in_))
        assert value.predict_proba(pd.DataFrame(0, [0], columns)).sum() == pytest.approx(1)
    else:
        assert all(node.variance >= 0 for node in value.nodes)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", TEXTS)
@settings(max_examples=8)
@given(st.randoms(use_true_random=True))
def test_a_mutated_file_gives_a_working_value_or_a_model_error(read, name, rng):
    for _ in range(25):
        try:
            value = read(mutated(TEXTS[name], rng), "json")
        except pg.ModelError:
            continue
        assert_works(value)
