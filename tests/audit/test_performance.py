import pickle

import numpy as np
import pytest

import pgm_geometry as pg
from pgm_geometry.labels.notes import NO_NOTES
from pgm_geometry.models.network import with_notes
from pgm_geometry.surface.decision_surface import arguments_of
from tests.audit.oracles import NETWORKS, WORLDS, given_leaves, lv_surface, network_world
from tests.explain.surfaces import jury, tan
from tests.oracles import bundled, network


def as_if_built_by_hand(surface):
    model, target, options = arguments_of(surface)
    return pg.decision_surface(with_notes(model, NO_NOTES), target, **options)


def confusion_of(world):
    confusion = np.zeros((len(world.options),) * 2)
    for case, probability in world.cases():
        confusion[:, world.decide(case)] += probability * world.values(case)
    return confusion


def importance_of(world):
    table = {variable: np.zeros(2) for variable in world.surface.observed}
    for case, probability in world.cases():
        full, values = world.decide(case), world.values(case)
        for variable in table:
            blank = world.decide({other: state for other, state in case.items() if other != variable})
            table[variable] += probability * np.array([blank != full, values[full] - values[blank]])
    return table


@pytest.mark.parametrize(("make", "seed"), NETWORKS)
def test_the_confusion_matrix_and_the_roc_curve_equal_brute_force(make, seed):
    world = make(seed)
    result, confusion = pg.audit.performance(as_if_built_by_hand(world.surface)), confusion_of(world)
    assert result.confusion.to_numpy() == pytest.approx(confusion)
    assert (result.accuracy, result.error) == (pytest.approx(np.trace(confusion)), 0)
    assert tuple(result.confusion.index) == tuple(result.confusion.columns) == world.options
    weights, own = np.array([(probability, world.values(case)[0]) for case, probability in world.cases()]).T
    if not own.any() or own.min() == 1:
        with pytest.raises(pg.ModelError, match="no ROC curve"):
            result.roc(world.options[0])
        return
    curve = result.roc(world.options[0])
    assert len(curve) == 1 + len(np.unique(own.round(11)))
    for threshold, sensitivity, specificity in curve.itertuples(index=False):
        called = own >= threshold - 1e-12
        assert sensitivity == pytest.approx(weights @ (own * called) / (weights @ own))
        assert specificity == pytest.approx(weights @ ((1 - own) * ~called) / (weights @ (1 - own)))


@pytest.mark.parametrize(("make", "seed"), WORLDS)
def test_importance_equals_brute_force(make, seed):
    world = make(seed)
    table = pg.audit.importance(world.surface)
    assert len(table) == len(world.surface.observed) and table["change"].is_monotonic_decreasing
    for variable, expected in importance_of(world).items():
        assert table.loc[variable].tolist() == pytest.approx([*expected, 0], abs=1e-12)


@pytest.mark.parametrize(("make", "seed"), WORLDS[::2])
def test_samples_fall_within_their_errors(make, seed, sampled):
    world = make(seed)
    table = pg.audit.importance(world.surface, random_state=seed)
    for variable, expected in importance_of(world).items():
        change, loss, error = table.loc[variable]
        assert [change, loss] == pytest.approx(expected, abs=4 * error + 1e-12)
    if (make, seed) in NETWORKS:
        result = pg.audit.performance(as_if_built_by_hand(world.surface), random_state=seed)
        assert 0 < result.error < 0.02
        assert result.confusion.to_numpy() == pytest.approx(confusion_of(world), abs=4 * result.error)


def test_the_error_is_the_spread_over_seeds(sampled):
    surface = pg.decision_surface(tan(4), "c")
    results = [pg.audit.performance(surface, random_state=seed) for seed in range(40)]
    spread = np.std([result.confusion.to_numpy() for result in results], axis=0).max()
    assert spread == pytest.approx(results[0].error, rel=0.3)
    assert pg.audit.performance(surface, random_state=3).accuracy == results[3].accuracy


def test_a_sample_finds_the_sensitivity_of_a_very_rare_state(sampled):
    tables = {"ill": ([], [1e-7, 1 - 1e-7]), "test": (["ill"], [[0.7, 0.3], [1e-9, 1 - 1e-9]])}
    confusion = pg.audit.performance(pg.decision_surface(network(tables), "ill")).confusion
    assert confusion.loc[0, 0] == pytest.approx(0.7e-7, rel=0.15)


def test_left_ventricular_failure():
    confusion = pg.audit.performance(lv_surface()).confusion
    rates = np.diag(confusion) / confusion.sum(axis=1)
    assert rates.tolist() == pytest.approx([0.87157, 0.99918], abs=5e-6)


@pytest.mark.slow
def test_a_finding_that_moves_the_score_may_never_change_the_decision():
    surface = given_leaves("alarm", "HYPOVOLEMIA")
    table = pg.audit.importance(surface)
    assert "PAP" in surface.variables and table.loc["PAP"].tolist() == [0, 0, 0]
    assert table.index[0] == "PCWP"


def test_only_the_markov_blanket_and_its_stand_ins_are_listed():
    table = pg.audit.importance(pg.decision_surface(bundled("alarm"), "LVFAILURE"))
    assert len(table) == 36 and not table["error"].any()
    assert set(table.index[table["change"] > 0]) == {"HISTORY", "LVEDVOLUME", "STROKEVOLUME", "HYPOVOLEMIA"}


def test_many_variables_share_plans():
    chances = [[0.51, 0.49], [0.49, 0.51]]
    tables = {"c": ([], [0.5, 0.5]), **{f"x{i}": (["c"], chances) for i in range(70)}}
    table = pg.audit.importance(
        pg.decision_surface(network(tables | {"x33": (["c"], [[0.9, 0.1], [0.1, 0.9]])}), "c"), n_samples=5000
    )
    assert table.index[0] == "x33" and table["change"].iloc[0] > 0.4 and not table["change"].iloc[1:].any()
    assert (table["error"] > 0).all()  # A sample does not prove that the others never matter.


def test_a_result_survives_pickling():
    result = pg.audit.performance(network_world(1).surface)
    again = pickle.loads(pickle.dumps(result))
    assert again.roc("s0").equals(result.roc("s0")) and again.accuracy == result.accuracy


def test_bad_input(monkeypatch):
    with pytest.raises(pg.ModelError, match="'drill' is a decision, so it has no true state"):
        pg.audit.performance(pg.decision_surface(pg.example("oil"), "drill"))
    with pytest.raises(TypeError, match="Expected a DecisionSurface"):
        pg.audit.importance(pg.example("asia"))
    with pytest.raises(pg.ModelError, match="Did you mean 'TRUE'"):
        pg.audit.performance(lv_surface()).roc("TRU")
    monkeypatch.setattr("pgm_geometry.limits.QUESTION_WORK", 0)
    with pytest.raises(pg.TooLargeError, match="cases that this question needs"):
        pg.audit.performance(pg.decision_surface(jury(40), "c"))
