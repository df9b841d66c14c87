import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import pgm_geometry as pg
from pgm_geometry.surface.decision_surface import rule_of
from tests import oracles
from tests.learn.plain import assert_same_model, noisy_frame

each_structure = pytest.mark.parametrize("structure", ["naive", "tan", "multinet"])


def counted(structure="tan", **options):
    return pg.BayesNetClassifier(structure, objective="joint", bins=5, **options)


@pytest.fixture
def raw():
    generator = np.random.default_rng(0)
    y = pd.Series(generator.choice(["sick", "well"], 120), name="health", index=[5] * 120)
    sick = (y == "sick").to_numpy()
    X = pd.DataFrame(
        {
            "cough": np.where(generator.random(120) < 0.2 + 0.6 * sick, "often", "never"),
            "heat": generator.normal(37 + 2 * sick, 0.6),
            "ward": pd.Categorical(generator.choice(["east", "west"], 120)),
        }
    )
    return X.mask(generator.random(X.shape) < 0.1).set_axis(y.index), y


def words(rows=200, columns=12):
    generator = np.random.default_rng(0)
    y = generator.integers(3, size=rows)
    counts = generator.poisson(generator.random((3, columns))[y])
    counts[:, 3] += counts[:, 1]
    return counts, y


@pytest.mark.slow
@each_structure
def test_scikit_learn_s_own_checks(structure):
    results = check_estimator(pg.BayesNetClassifier(structure), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50
    check_dataframe_column_names_consistency("BayesNetClassifier", pg.BayesNetClassifier(structure))


def test_raw_frames_in_a_pipeline_a_search_and_cross_validation(raw):
    X, y = raw
    grid = {"bayesnetclassifier__structure": ["naive", "tan", "multinet"], "bayesnetclassifier__bins": [2, 4]}
    search = GridSearchCV(make_pipeline(pg.BayesNetClassifier()), grid, cv=2, error_score="raise").fit(X, y)
    assert search.cv_results_["mean_test_score"].min() > 0.75
    probabilities = cross_val_predict(pg.BayesNetClassifier(), X, y, cv=3, method="predict_proba")
    assert ((probabilities[:, 0] > 0.5) == (y == "sick")).mean() > 0.8


def test_the_model_is_the_learner_s(raw):
    X, y = raw
    data = X.assign(health=y.to_numpy())
    fitted = counted(alpha=0.5, edge_score="aic").fit(X, y)
    assert_same_model(fitted.model_, pg.learn_tan(data, "health", bins=5, alpha=0.5, score="aic"))
    assert_same_model(counted("naive").fit(X, y).model_, pg.learn_naive_bayes(data, "health", bins=5))


@each_structure
def test_unseen_labels_are_blanks_and_the_surface_agrees(structure, raw):
    X, y = raw
    fitted = pickle.loads(pickle.dumps(pg.BayesNetClassifier(structure).fit(X, y)))
    with pytest.warns(UserWarning, match="120 in 'cough' .'wheeze'"):
        recoded = fitted.predict_proba(X.assign(cough="wheeze"))
    np.testing.assert_allclose(recoded, fitted.predict_proba(X.assign(cough=None)))
    np.testing.assert_allclose(fitted.predict_proba(X), fitted.surface_.predict_proba(X))
    assert fitted.predict(X).tolist() == fitted.surface_.predict(X).tolist()
    assert fitted.surface_.target == "health" and hasattr(fitted, "model_") == (structure != "multinet")


def test_a_multinet_is_a_tree_for_each_class():
    X = noisy_frame(4, 300, most_states=3)
    y = np.random.default_rng(0).integers(3, size=300)
    names = {name: sorted(set(X[name])) for name in X}
    trees = [pg.learn_chow_liu(X[y == label], state_names=names) for label in range(3)]
    assert len({frozenset(tree.edges) for tree in trees}) > 1
    prior = (np.bincount(y) + 1) / 303
    joint = np.array([share * oracles.joint(tree) for share, tree in zip(prior, trees, strict=True)])
    fitted, cases = pg.BayesNetClassifier("multinet").fit(X, y), pd.DataFrame(oracles.all_cases(names))
    flat = joint.reshape(3, -1)
    np.testing.assert_allclose(fitted.predict_proba(cases), (flat / flat.sum(axis=0)).T)
    np.testing.assert_allclose(fitted.surface_.polynomial(2, 0).evaluate(cases), np.log(flat[2] / flat[0]), atol=1e-12)
    assert fitted.surface_.degree == fitted.surface_.degree_bound == 2
    summed = np.broadcast_to(joint.sum(axis=(1, 3), keepdims=True), joint.shape).reshape(3, -1)
    np.testing.assert_allclose(fitted.predict_proba(cases.assign(a=None, c=None)), (summed / summed.sum(axis=0)).T)
    drawn = rule_of(fitted.surface_).distribution({}).sample(list(X), 20_000, np.random.default_rng(0))
    cells = np.ravel_multi_index([drawn[name] for name in X], joint.shape[1:])
    np.testing.assert_allclose(np.bincount(cells, minlength=len(cases)) / 20_000, flat.sum(axis=0), atol=0.01)


@pytest.mark.filterwarnings("ignore::pgm_geometry.ImpossibleEvidenceWarning")
@each_structure
@pytest.mark.parametrize("alpha", [0, 1])
def test_sparse_counts_are_presences(structure, alpha):
    (counts, y), weights = words(), np.arange(100) % 4
    matrix, dense = sparse.csr_matrix(counts), (counts > 0).astype(int)
    expected = counted(structure, alpha=alpha).fit(dense[:100], y[:100], weights).predict_proba(dense)
    fitted = counted(structure, alpha=alpha, sparse="presence").fit(matrix[:100], y[:100], weights)
    for given_as in (matrix, matrix.tocoo(), counts):
        np.testing.assert_allclose(fitted.predict_proba(given_as), expected, atol=1e-12)
    assert (matrix.toarray() == counts).all()


@pytest.mark.parametrize("weights", [None, 1.0 + np.arange(200) % 4])
def test_a_sparse_matrix_has_the_same_counts_in_blocks_of_rows(weights, monkeypatch):
    matrix, y = words()
    whole = counted("tan", sparse="presence").fit(sparse.csr_array(matrix), y, weights)
    monkeypatch.setattr("pgm_geometry.learn.counting.presence._DENSE_CELLS", 500)
    in_blocks = counted("tan", sparse="presence").fit(sparse.csr_array(matrix), y, weights)
    assert_same_model(in_blocks.model_, whole.model_, 0)


def assert_decides_as_its_surface(fitted, cases, wrap):
    """Every method of the classifier agrees with its surface on the cases. Returns the decisions."""
    X = wrap(cases)
    decisions = fitted.predict(X).tolist()
    assert decisions == fitted.surface_.predict(pd.DataFrame(cases)).tolist()
    assert decisions == fitted.classes_[fitted.predict_proba(X).argmax(axis=1)].tolist()
    assert decisions == fitted.classes_[fitted.predict_log_proba(X).argmax(axis=1)].tolist()
    return decisions


@pytest.mark.slow
@each_structure
@pytest.mark.parametrize("wrap", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("alpha", "rows", "columns"), [(0, 1, 2), (1, 8, 6)])
def test_near_ties_are_decided_as_the_surface_decides_them(structure, wrap, alpha, rows, columns):
    cases = np.random.default_rng(0).integers(2, size=(rows, columns))
    X, y = wrap(np.vstack([cases, cases])), np.repeat(["a", "b"], rows)

    def decisions_at(gap):
        fitted = counted(structure, alpha=alpha).fit(X, y, np.repeat([1, 1 + gap], rows))
        return set(assert_decides_as_its_surface(fitted, cases, wrap))

    gaps = [-1e-9, -5e-14, 0, 5e-14, *np.geomspace(1e-15, 1e-9, 13)]
    decisions = [decisions_at(gap) for gap in gaps]
    assert decisions[2] == {"a"} and "b" in decisions[-1]
    # Close in on the gap at which a decision turns, where a single rounding settles it.
    tied, decided = 0, 1e-9
    while decided - tied > 2**-53:
        gap = (tied + decided) / 2
        tied, decided = (tied, gap) if "b" in decisions_at(gap) else (gap, decided)
    assert 1e-15 < decided < 1e-11


@each_structure
@pytest.mark.parametrize("wrap", [np.array, sparse.csr_array])
def test_tied_classes_get_equal_probabilities(structure, wrap):
    fitted = pg.BayesNetClassifier(structure, alpha=0).fit(wrap([[1], [1], [1]]), ["a", "b", "c"], [0.1, 0.3, 0.1 * 3])
    _, second, third = fitted.predict_proba(wrap([[1]]))[0]
    assert second == third == pytest.approx(3 / 7)
    assert assert_decides_as_its_surface(fitted, np.array([[1]]), wrap) == ["b"]


def test_naive_bayes_on_a_wide_vocabulary_is_bernoulli_naive_bayes():
    matrix = sparse.random(300, 5000, density=0.01, format="csr", random_state=0)
    y = np.arange(300) % 2
    np.testing.assert_allclose(
        counted("naive", sparse="presence").fit(matrix, y).predict_log_proba(matrix),
        BernoulliNB().fit(matrix, y).predict_log_proba(matrix),
        atol=1e-8,
    )
    with pytest.raises(pg.TooLargeError, match="naive Bayes"):
        pg.BayesNetClassifier(sparse="presence").fit(sparse.hstack([matrix, matrix]), y)


def test_text_pipeline():
    pipeline = make_pipeline(CountVectorizer(), pg.BayesNetClassifier("naive"))
    pipeline.fit(["win cash", "win now", "team lunch", "lunch now"], ["spam", "spam", "ham", "ham"])
    assert pipeline.predict(["cash cash zebra", "lunch"]).tolist() == ["spam", "ham"]


@pytest.mark.parametrize(
    "y",
    [["b", np.nan, "a"], pd.Series([True, None, False]), pd.Series([2, None, 1], dtype="Int64"), [2, None, 1]],
)
@pytest.mark.parametrize("wrap", [np.array, sparse.csr_array])
def test_rows_without_a_class_are_dropped(y, wrap):
    with pytest.warns(UserWarning, match="1 row was dropped"):
        fitted = pg.BayesNetClassifier().fit(wrap([[1], [1], [0]]), y)
    assert fitted.classes_.tolist() == [y[2], y[0]] and fitted.score([[1], [0]], [y[0], y[2]]) == 1


@pytest.mark.parametrize("y", [pd.qcut(pd.Series([1, 2]), 2), pd.Series([(0, 1), (2, 3)]), pd.Series([1, "a"])])
def test_a_class_is_any_label(y):
    assert pg.BayesNetClassifier().fit([[0], [1]], y).predict([[0], [1]]).tolist() == y.tolist()


def test_a_feature_may_share_the_name_of_the_class_and_rows_may_be_lists():
    X = pd.DataFrame({"class": ["first", "third"]})
    assert pg.BayesNetClassifier().fit(X, [1, 0]).surface_.target == "class_"
    fitted = pg.BayesNetClassifier(bins=2).fit([["a", 0.5], ["a", 7.5]], [0, 1])
    assert fitted.predict([["a", -3.0], ["new", 9.9]]).tolist() == [0, 1]


def test_a_row_impossible_in_every_class_gets_the_prior():
    fitted = pg.BayesNetClassifier("naive", alpha=0).fit([[0, 0], [1, 1], [1, 1]], ["a", "b", "b"])
    with pytest.warns(pg.ImpossibleEvidenceWarning, match="1 of 2 rows"):
        np.testing.assert_allclose(fitted.predict_proba([[0, 0], [0, 1]]), [[1, 0], [1 / 3, 2 / 3]])


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (pd.DataFrame({"a": []}), [], "no rows"),
        (pd.DataFrame([[0, 1]], columns=["a", "a"]), [0], "duplicate"),
        (pd.DataFrame({"a": [[0]]}), [0], "'a' holds cells such as lists"),
        (pd.DataFrame({"a": [None]}), [0], "blank in column 'a'"),
        (pd.DataFrame({"a": [0]}), [0, 1], "y has 2"),
        (pd.DataFrame({"a": [0]}), [None], "blank in column 'class'"),
    ],
)
def test_bad_data_is_named(X, y, message):
    with pytest.raises(pg.DataError, match=message):
        pg.BayesNetClassifier().fit(X, y)


@pytest.mark.parametrize("choice", [2, [1]])
def test_bins_cannot_name_the_class(choice):
    data = noisy_frame(0)
    with pytest.raises(pg.DataError, match="bins names the class 'a'"):
        pg.BayesNetClassifier(bins={"a": choice}).fit(data.drop(columns="a"), data["a"])
