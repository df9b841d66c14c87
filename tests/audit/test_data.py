"""Audits on a user's rows, against scikit-learn, pandas and enumeration."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import pgm_geometry as pg
from tests.learn.enumeration import expected_counts, half_filled
from tests.oracles import bundled, joint, random_network, sample, states_of

FINDINGS = ["asia", "smoke", "xray", "dysp"]


@pytest.fixture(scope="module")
def rows():
    data = half_filled(pg.example("asia"), 600, 0.2).astype(object)
    return data.assign(ward=np.random.default_rng(1).choice(["a", "b", None], len(data))).set_axis(data.index * 2)


@pytest.fixture(scope="module")
def surface():
    return pg.decision_surface(pg.example("asia"), "bronc", observed=FINDINGS, weights={"yes": 1.5})


def test_the_scores_equal_scikit_learns(surface, rows):
    result = pickle.loads(pickle.dumps(pg.audit.performance(surface, data=rows)))
    known = rows.dropna(subset="bronc")
    truth, decided, chance = known["bronc"], surface.predict(known), surface.predict_proba(known)["yes"]
    accuracy = metrics.accuracy_score(truth, decided)
    assert (result.rows, result.accuracy) == (len(known), pytest.approx(accuracy))
    assert result.error == pytest.approx((accuracy * (1 - accuracy) / len(known)) ** 0.5)
    assert np.allclose(
        result.confusion, metrics.confusion_matrix(truth, decided, labels=["yes", "no"], normalize="all")
    )
    assert result.log_loss == pytest.approx(metrics.log_loss(truth == "yes", chance))
    curve = result.roc("yes")
    area = metrics.auc(1 - curve["specificity"], curve["sensitivity"])
    assert area == pytest.approx(metrics.roc_auc_score(truth == "yes", chance.round(12)))
    assert np.allclose(
        result.calibration("yes")[["observed", "predicted"]].T, calibration_curve(truth == "yes", chance, n_bins=10)
    )
    assert f"of {len(known)} rows" in repr(result) and "If the model is true" not in repr(result)


def test_groups_equal_pandas(surface, rows):
    groups = pg.audit.performance(surface, data=rows, by="ward").groups
    known = rows.dropna(subset="bronc").assign(flag=surface.predict(rows) == "yes")
    assert groups["rows"].sum() == 2 * len(known)
    for ward in "ab":
        own, row = known[known["ward"] == ward], groups.loc[(ward, "yes")]
        ill, well = (own["flag"][own["bronc"] == state] for state in ("yes", "no"))
        assert row[["flagged", "sensitivity", "false_positive_rate"]].tolist() == pytest.approx(
            [own["flag"].mean(), ill.mean(), well.mean()]
        )
        assert row["sensitivity_error"] == pytest.approx(ill.std(ddof=0) / len(ill) ** 0.5)


def test_outcomes_may_be_states_or_groups():
    model = random_network(3, states=(3, 3), zeros=0)
    data = sample(model, 200).astype(object)
    surface = pg.decision_surface(model, "v0", groups={"low": ["s2", "s0"], "high": ["s1"]})
    named = data.assign(v0=data["v0"].map({"s0": "low", "s2": "low", "s1": "high"}))
    accuracy = (surface.predict(data) == named["v0"]).mean()
    assert [pg.audit.performance(surface, data=own).accuracy for own in (data, named)] == [accuracy] * 2


def test_a_learnt_model_needs_rows(surface, rows):
    noise = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (60, 8))).add_prefix("x")
    learnt = pg.decision_surface(pg.learn_tan(noise, "x0"), "x0")
    with pytest.raises(pg.ModelError, match="learnt from 60 rows"):
        pg.audit.performance(learnt)
    assert len(pg.audit.importance(learnt)) == 7
    with pytest.raises(pg.DataError, match="true state of 'bronc'"):
        pg.audit.performance(surface, data=rows.drop(columns="bronc"))
    with pytest.raises(pg.ModelError, match="Did you mean 'ward'"):
        pg.audit.performance(surface, data=rows, by="wards")
    with pytest.raises(ValueError, match="give some rows"):
        pg.audit.performance(surface, by="smoke")
    with pytest.raises(pg.ModelError, match="every model is calibrated"):
        pg.audit.performance(surface).calibration("yes")


def test_importance_is_what_blanking_a_column_does(rows):
    surface, known = pg.decision_surface(pg.example("asia"), "lung"), rows["lung"].notna()
    table, before = pg.audit.importance(surface, data=rows), surface.predict(rows)
    for variable in surface.observed:
        after = surface.predict(rows.assign(**{variable: None}))
        loss = (before == rows["lung"])[known].mean() - (after == rows["lung"])[known].mean()
        assert table.loc[variable, ["change", "loss"]].tolist() == pytest.approx([(before != after).mean(), loss])
    assert table.loc["xray", "change"] > 0  # It matters only where 'either' is blank.


def test_compare_reads_rows_by_each_models_own_bins_and_findings():
    generator = np.random.default_rng(0)
    data = pd.DataFrame({"x": generator.normal(size=300), "z": generator.integers(0, 2, 300)})
    data["y"] = data["x"] + data["z"] + generator.normal(size=300) > 0.5
    old = pg.decision_surface(pg.learn_naive_bayes(data[["x", "y"]], "y", bins=2), "y")
    new = pg.decision_surface(pg.learn_naive_bayes(data, "y", bins=5), "y")
    result, differs = pg.audit.compare(old, new, data=data), old.predict(data) != new.predict(data)
    assert result.disagreement == pytest.approx(differs.mean()) != 0
    assert result.examples.index.tolist() == data.index[differs][:10].tolist()
    assert result.examples["new"].tolist() == new.predict(result.examples[["x", "z"]]).tolist()
    assert pg.audit.compare(old, old, data=data).examples.empty


@pytest.mark.parametrize("seed", range(6))
def test_conflicts_equal_enumeration(seed):
    model = random_network(seed, states=(1, 3))
    data, table, states = half_filled(model, 40, 0.3), joint(model), states_of(model)
    found = pickle.loads(pickle.dumps(pg.audit.conflicts(model, data)))

    def log(case):
        return np.log(table[tuple(own.index(case[v]) if v in case else slice(None) for v, own in states.items())].sum())

    cases = [row.dropna().to_dict() for _, row in data.iterrows()]
    assert np.allclose(found.rows, [sum(log({v: s}) for v, s in case.items()) - log(case) for case in cases])
    for node, counts in expected_counts(model, data).items():
        seen, expected = counts > 0, counts.sum(axis=0) * model.get_cpds(node).values
        statistic = 2 * counts[seen] @ np.log(counts[seen] / expected[seen])
        assert found.nodes.loc[node, "G"] == pytest.approx(statistic, abs=1e-8)


def test_an_altered_table_comes_first():
    data, altered = half_filled(bundled("alarm"), 2000, 0.4), bundled("alarm").copy()
    assert "contradict none" in repr(pg.audit.conflicts(altered, data))
    altered.get_cpds("CVP").values[:, 1] = [0.15, 0.8, 0.05]
    worst = pg.audit.conflicts(altered, data).nodes.iloc[0]
    assert (worst.name, worst["given"]) == ("CVP", {"LVEDVOLUME": "NORMAL"})


def test_an_impossible_row_is_blamed_on_the_zero_that_it_meets():
    data = pd.DataFrame({"tub": ["no", "yes"], "either": ["no", "no"]})
    found = pg.audit.conflicts(pg.example("asia"), data)
    assert np.isinf(found.rows).tolist() == [False, True]
    assert found.nodes.index[np.isinf(found.nodes["G"])].tolist() == ["either"] == found.nodes.index[:1].tolist()
    assert "1 of the rows impossible" in repr(found)


def test_rows_are_not_said_to_contradict_tables_that_were_tuned_to_decide():
    data = pg.example("asia").simulate(400, seed=0, show_progress=False).astype(str)
    features = data.drop(columns="bronc")
    tuned, counted = (pg.BayesNetClassifier(objective=own).fit(features, data["bronc"]) for own in ("auto", "joint"))
    assert "tuned to decide bronc" in repr(pg.audit.conflicts(tuned, data))
    assert "tuned to decide bronc" in repr(pg.audit.conflicts(tuned.model_, data))
    assert "contradict none" in repr(pg.audit.conflicts(counted, data))
    assert "contradict none" in repr(pg.audit.conflicts(pg.fit(tuned, data, experience=1), data))
