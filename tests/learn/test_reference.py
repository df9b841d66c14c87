"""Published and independently computed figures."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_score

import pgm_geometry as pg

pytestmark = pytest.mark.slow

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def read_text(reference, name):
    return pd.read_csv(reference / "uci" / f"{name}.csv", dtype="category", keep_default_na=False)


def parameters(model):
    return sum(cpd.values.size - cpd.values[0].size for cpd in model.cpds)


@pytest.mark.parametrize("name", ["nltcs", "plants", "baudio", "dna"])
def test_density(reference, expected, name):
    train, test = (
        pd.read_csv(reference / "density" / f"{name}.{part}.data.gz", header=None) for part in ("train", "test")
    )
    binary = dict.fromkeys(train, (0, 1))
    exact, smooth = (pg.learn_chow_liu(train, alpha=alpha, state_names=binary) for alpha in (0, 1))
    nats = pg.mutual_information(train)
    assert expected["density"][name] == pytest.approx(
        {
            "tree_total_mi": sum(nats[a][b] for a, b in exact.edges),
            "train_ll_alpha_0": pg.log_likelihood(exact, train).mean(),
            "test_ll_alpha_1": pg.log_likelihood(smooth, test).mean(),
        },
        rel=1e-9,
    )


@pytest.mark.parametrize("name", ["car", "house-votes-84", "mushroom", "splice", "tic-tac-toe", "monks-1"])
def test_uci(reference, expected, name):
    data, figures = read_text(reference, name), dict(expected["uci"][name])
    target = figures.pop("target")
    model, nats = pg.learn_tan(data, target, alpha=0), pg.mutual_information(data, given=target)
    found = {
        "tan_total_cmi": sum(nats[a][b] for a, b in model.edges if a != target),
        "tan_ll_alpha_0": pg.log_likelihood(model, data).sum(),
    }
    for structure in ("naive", "tan"):
        scores = cross_val_score(
            pg.BayesNetClassifier(structure, objective="joint", bins=5),
            data.drop(columns=target),
            data[target],
            cv=FOLDS,
        )
        found[f"cv_{structure}"] = scores.mean()
    assert found == pytest.approx(figures, rel=1e-9)


def test_bnclassify(reference, expected):
    car, published = read_text(reference, "car"), dict(expected["bnclassify"])
    votes = pd.read_csv(reference / "uci" / "house-votes-84.csv", na_values="?")
    naive, forest = pg.learn_naive_bayes(car, "class", alpha=0), pg.learn_tan(car, "class", score="aic", alpha=0.01)
    posteriors = pg.decision_surface(forest, "class").predict_proba(car[:6])[["unacc", "acc", "good", "vgood"]]
    np.testing.assert_allclose(posteriors, published.pop("car_aic_forest_posteriors_first6"), rtol=1e-6)
    found = {
        "car_nb_loglik_mle": pg.log_likelihood(naive, car).sum(),
        "car_nb_df": parameters(naive),
        "car_cmi_buying_maint": pg.mutual_information(car, given="class").buying.maint,
        "voting_cmi_water_crime_available_cases": pg.mutual_information(votes, given="Class").crime[
            "water-project-cost-sharing"
        ],
        "car_aic_forest_feature_arcs": len(forest.edges) - 6,
        "car_aic_forest_df": parameters(forest),
        "car_aic_forest_loglik_smooth_001": pg.log_likelihood(forest, car).sum(),
        "car_bic_forest_feature_arcs": len(pg.learn_tan(car, "class", score="bic").edges) - 6,
    }
    assert found == pytest.approx(published, rel=1e-6)


def test_titanic_as_saved_names_every_unusable_column(reference):
    data = pd.read_csv(reference / "uci" / "titanic.csv")
    with pytest.warns(UserWarning, match=r"Left out: 'PassengerId' .*'Name' .*'Ticket' .*'Cabin' "):
        assert len(pg.learn_tan(data, "Survived")) == 8


@pytest.mark.parametrize("structure", ["naive", "tan", "multinet"])
@pytest.mark.parametrize(
    ("name", "target", "dropped"),
    [("titanic", "Survived", ["PassengerId", "Name", "Ticket", "Cabin"]), ("pima", "class", [])],
)
def test_raw_files_cross_validate_well_above_the_majority(reference, structure, name, target, dropped):
    data = pd.read_csv(reference / "uci" / f"{name}.csv").drop(columns=dropped)
    scores = cross_val_score(pg.BayesNetClassifier(structure), data.drop(columns=target), data[target], cv=FOLDS)
    assert scores.mean() > data[target].value_counts(normalize=True).max() + 0.05
