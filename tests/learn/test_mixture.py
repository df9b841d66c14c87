import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import pgm_geometry as pg
from pgm_geometry import limits
from pgm_geometry.models.multinet import Multinet, multinet_of
from tests.learn.mixtures import as_network, random_mixture
from tests.learn.plain import assert_same_model, links, noisy_frame
from tests.oracles import all_cases, joint_with_target, states_of

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

CHAINS = ["abcdef", "caebfd"]


def two_chains(rows, seed=0):
    """Rows from two chains, in which every column is uniform, and the chain that made each row."""
    rng, frames = np.random.default_rng(seed), []
    for chain in CHAINS:
        steps = rng.integers(4, size=(rows // 2, 6)) * (rng.random((rows // 2, 6)) < [1, *[0.25] * 5])
        frames.append(pd.DataFrame(steps.cumsum(axis=1) % 4, columns=list(chain)))
    return pd.concat(frames, ignore_index=True), np.repeat([0, 1], rows // 2)


@pytest.fixture(scope="module")
def chains():
    data, components = two_chains(2000)
    return data, components, pg.TreeMixture(2).fit(data)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.3]))
def test_scores_and_components_by_enumeration(seed, zeros):
    mixture = random_mixture(seed, features=3, zeros=zeros)
    model = as_network(mixture)
    cases = all_cases({name: [*states, None] for name, states in states_of(mixture.trees_[0]).items()})
    frame = pd.DataFrame(cases)
    findings = [{name: state for name, state in case.items() if state is not None} for case in cases]
    expected = np.array([joint_with_target(model, "component", case) for case in findings])
    totals = expected.sum(axis=1)
    np.testing.assert_allclose(np.exp(mixture.score_samples(frame)), totals, atol=1e-12)
    np.testing.assert_allclose(np.exp(pg.log_likelihood(mixture, frame)), totals, atol=1e-12)
    possible = totals > 0
    np.testing.assert_allclose(mixture.predict_proba(frame[possible]), expected[possible] / totals[possible, None])
    if not possible.all():
        with pytest.warns(pg.ImpossibleEvidenceWarning, match="impossible under every tree"):
            np.testing.assert_array_equal(mixture.predict_proba(frame[~possible])[0], mixture.weights_)


@pytest.mark.slow
@pytest.mark.parametrize("blanks", [0, 0.2])
def test_em_finds_trees_that_differ_only_in_their_edges(blanks):
    data, _ = two_chains(4000)
    mixture = pg.TreeMixture(2).fit(data.mask(np.random.default_rng(0).random(data.shape) < blanks))
    found = {frozenset(links(tree.edges)) for tree in mixture.trees_}
    assert found == {frozenset(links(pairwise(chain))) for chain in CHAINS}
    np.testing.assert_allclose(mixture.weights_, 0.5, atol=0.05)
    assert mixture.converged_ and mixture.n_iter_ < mixture.max_iter


@pytest.mark.slow
def test_em_finds_clusters_of_similar_rows():
    rng = np.random.default_rng(0)
    components = rng.choice(3, 900, p=[0.6, 0.3, 0.1])
    data = pd.DataFrame(rng.random((900, 30)) < rng.choice([0.15, 0.85], (3, 30))[components])
    mixture = pg.TreeMixture(3).fit(data)
    assert adjusted_rand_score(components, mixture.predict(data)) > 0.95


def test_without_smoothing_the_result_is_a_fixed_point_of_em(chains):
    data = chains[0]
    mixture = pg.TreeMixture(2, alpha=0).fit(data)
    shares = mixture.predict_proba(data)
    np.testing.assert_allclose(shares.mean(axis=0), mixture.weights_, atol=0.003)
    for tree, own in zip(mixture.trees_, shares.T, strict=True):
        refitted = pg.learn_chow_liu(data, sample_weight=own, alpha=0)
        for cpd in tree.cpds:
            np.testing.assert_allclose(cpd.values, refitted.get_cpds(cpd.variable).values, atol=0.003)


@pytest.mark.parametrize("alpha", [0, 1, 2.5])
def test_one_tree_is_the_chow_liu_tree(alpha):
    data, weights = noisy_frame(3, 200, blanks=0.1), np.random.default_rng(0).random(200)
    (tree,) = pg.TreeMixture(1, alpha=alpha).fit(data, sample_weight=weights).trees_
    assert_same_model(tree, pg.learn_chow_liu(data, alpha=alpha, sample_weight=weights), 1e-9)


@pytest.mark.slow
def test_weights_repeat_rows_in_any_order():
    data, weights = noisy_frame(1, 80, blanks=0.1), np.random.default_rng(0).integers(4, size=80)
    repeated = data.loc[data.index.repeat(weights)].sample(frac=1, random_state=0)
    weighted, plain = pg.TreeMixture(2).fit(data, sample_weight=weights), pg.TreeMixture(2).fit(repeated)
    for own, other in zip(weighted.trees_, plain.trees_, strict=True):
        assert_same_model(own, other)
    assert weighted.score(data, sample_weight=weights) == pytest.approx(plain.score(repeated))


@pytest.mark.slow
@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"a": ["x"]}),
        pd.DataFrame({"a": [1, 1, 2], "Component": [None, "u", "v"], "t": [True, None, None]}),
        noisy_frame(0, 12, blanks=0.5),
    ],
)
def test_more_trees_than_rows_still_make_a_distribution(data, alpha):
    mixture = pg.TreeMixture(4, alpha=alpha, max_iter=2).fit(data)
    cases = pd.DataFrame(all_cases(states_of(mixture.trees_[0])))
    assert np.exp(mixture.score_samples(cases)).sum() == pytest.approx(1)
    assert len(mixture.trees_) == 4 and list(mixture.sample(2)[0]) == list(data)


def test_samples_have_the_mixtures_distribution():
    mixture = random_mixture(2, states=(2, 3))
    rows, components = mixture.sample(20_000)
    assert pg.kl_divergence(rows, mixture) < 0.005
    assert pg.kl_divergence(rows[components == 1], mixture.trees_[1]) < 0.02
    np.testing.assert_allclose(np.bincount(components) / 20_000, mixture.weights_, atol=0.015)
    pd.testing.assert_frame_equal(rows, mixture.sample(20_000)[0])


def test_a_generator_seeds_the_fit_and_moves_on_between_samples():
    data = noisy_frame(1, 80)
    first, second = (pg.TreeMixture(2, max_iter=2, random_state=np.random.default_rng(5)).fit(data) for _ in range(2))
    np.testing.assert_array_equal(first.score_samples(data), second.score_samples(data))
    assert not first.sample(50)[0].equals(first.sample(50)[0])


def test_an_array_is_read_by_position_and_a_frame_by_name():
    data = pd.DataFrame({1: [0, 0, 0, 1], 0: [0, 1, 1, 1]})
    mixture = pg.TreeMixture(1, alpha=0).fit(data)
    expected = np.log([0.25, 0.5, 0.5, 0.25])
    for rows in (data, data[[0, 1]], data.to_numpy(), data.to_numpy().tolist()):
        np.testing.assert_allclose(mixture.score_samples(rows), expected)
        assert mixture.score(rows, sample_weight=[3, 1, 0, 0]) == pytest.approx((3 * expected[0] + expected[1]) / 4)


def test_numbers_are_binned_and_samples_can_be_scored():
    data = pd.DataFrame({"size": np.linspace(0, 1, 60), "kind": ["a"] * 30 + ["b"] * 30})
    with pytest.raises(pg.DataError, match=r"Fractional numbers.*'size'"):
        pg.TreeMixture(2).fit(data)
    mixture = pg.TreeMixture(2, bins=2, max_iter=3).fit(data)
    assert mixture.score(data) > mixture.score(data.assign(size=1 - data["size"])) + 2
    assert mixture.score(mixture.sample(50)[0]) > -1.2


def test_log_likelihood_refuses_a_new_label_or_sums_it_out(chains):
    data, _, mixture = chains
    scores = pg.log_likelihood(mixture, data.head(3).assign(a=9), unknown="missing")
    np.testing.assert_allclose(scores, pg.log_likelihood(mixture, data.head(3).drop(columns="a")))
    with pytest.raises(pg.DataError, match="Column 'a' holds 9"):
        pg.log_likelihood(mixture, data.assign(a=9))


def test_a_search_chooses_the_number_of_trees(chains):
    data = chains[0].sample(frac=1, random_state=0)
    assert GridSearchCV(pg.TreeMixture(), {"n_trees": [1, 2]}, cv=2, refit=False).fit(data).best_params_["n_trees"] == 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_scikit_learn_s_own_checks():
    results = check_estimator(pg.TreeMixture(2, bins=3, max_iter=1), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 35


def test_a_mixture_is_rebuilt_from_a_pickle(chains):
    data, _, mixture = chains
    pickled = pickle.dumps(mixture)
    assert b"pgm_geometry.learn" not in pickled and b"pgm_geometry.models" not in pickled
    rebuilt = pickle.loads(pickled)
    np.testing.assert_array_equal(rebuilt.score_samples(data), mixture.score_samples(data))
    assert list(rebuilt.trees_[0].edges(data=True)) == list(mixture.trees_[0].edges(data=True))
    assert rebuilt.get_params() == mixture.get_params()


def test_trees_that_do_not_fit_together_are_refused():
    model, other = (multinet_of(random_mixture(0, features=features)) for features in (3, 4))
    with pytest.raises(pg.ModelError, match="3 states, but there are 2 trees"):
        Multinet.checked(model.class_node, model.trees[:2])
    with pytest.raises(pg.ModelError, match="Trees 0 and 2 differ"):
        Multinet.checked(model.class_node, [*model.trees[:2], other.trees[0]])


def test_bad_arguments_are_refused(chains, monkeypatch):
    data = chains[0]
    for name, value in [("n_trees", 0), ("n_trees", 2.5), ("max_iter", 0), ("alpha", -1)]:
        with pytest.raises(ValueError, match=f"{name} must be"):
            pg.TreeMixture(**{name: value}).fit(data)
    with pytest.raises(NotFittedError):
        pg.decision_surface(pg.TreeMixture(), "a")
    with pytest.raises(pg.DataError, match="not in a stream"):
        pg.TreeMixture().fit(iter([data]))
    with pytest.raises(pg.TooLargeError, match="Use fewer trees"):
        pg.TreeMixture(limits.MIXTURE_CELLS).fit(data)
