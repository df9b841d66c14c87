import copy
import itertools
import math

import numpy as np
import pytest

import pgm_geometry as pg
from pgm_geometry.explain.sensitivity import flipping_entries
from tests.audit.oracles import diagram_world, given_leaves, mixture_world, multinet_world, network_world
from tests.influence.oracles import Joint, diagram
from tests.oracles import bundled, joint, random_table, sample


def moved(row, state, value):
    """A row with one entry set, and the others in proportion or else in equal shares."""
    others = np.delete(row, state)
    shares = others / others.sum() if others.any() else np.full(len(others), 1 / len(others))
    return np.insert(shares * (1 - value), state, value)


def entries_of(world):
    """For each entry of the model: its labels, its value, and a function from a new value to the changed world."""
    is_diagram = hasattr(world, "utility")
    model = world.model
    cpds, utilities = list(model.cpds), dict(model.utilities) if is_diagram else {}
    tables = [(cpd.variable, cpd, True) for cpd in cpds if cpd.values.shape[0] > 1]
    for name, factor, is_cpt in [*tables, *((name, factor, False) for name, factor in utilities.items())]:
        for cell in np.ndindex(factor.values.shape):
            labels = [(v, world.states[v][code]) for v, code in zip(factor.variables, cell, strict=True)]

            def changed(value, factor=factor, cell=cell, is_cpt=is_cpt):
                original, other = factor.values, copy.copy(world)
                factor.values = original.astype(float)
                if is_cpt:
                    factor.values[(slice(None), *cell[1:])] = moved(original[(slice(None), *cell[1:])], cell[0], value)
                else:
                    factor.values[cell] = value
                if is_diagram:
                    parts = {"state_names": model.state_names, "observes": {}, "cpds": cpds, "utilities": utilities}
                    whole = Joint(type("Parts", (), parts))
                    other.table, other.utility = whole.chance, whole.chance * whole.utility
                else:
                    other.table = joint(model)
                factor.values = original
                return other

            key = (name, labels[0][1], frozenset(labels[1:])) if is_cpt else (name, None, frozenset(labels))
            yield key, factor.values[cell], changed


@pytest.mark.parametrize(
    ("make", "seed"), [*((network_world, seed) for seed in range(18)), *((diagram_world, seed) for seed in range(8))]
)
def test_every_entry_equals_changing_the_model(make, seed):
    world = make(seed)
    case = world.some_case(seed)
    decision, values = world.decide(case), world.values(case)
    table = pg.explain.sensitivity(world.surface, case)
    rows = {(row.node, row.state, frozenset(row.given)): row for row in table.itertuples()}
    assert len(rows) == len(table)
    for key, value, changed in entries_of(world):
        row = rows.pop(key, None)
        if row is None:
            assert changed(0.37).values(case) == pytest.approx(values, abs=1e-12)
            continue
        assert changed(0.37).values(case) != pytest.approx(values, abs=1e-13)
        step = 1e-7 if value < 0.5 else -1e-7
        slope = (changed(value + step).values(case)[decision] - values[decision]) / step
        assert (row.value, row.derivative) == (pytest.approx(value), pytest.approx(slope, rel=1e-3, abs=1e-5))
        ends = (-math.inf, math.inf) if row.state is None else (0, 1)
        for bound, end, outward in zip((row.low, row.high), ends, (-1e-6, 1e-6), strict=True):
            if row.low < row.high:
                assert changed(np.clip(bound - outward, -1e4, 1e4)).decide(case) == decision
            if bound != end:
                assert changed(bound + outward).decide(case) != decision
    assert rows == {}


@pytest.mark.parametrize(("make", "seed"), [(multinet_world, 0), (mixture_world, 0), (mixture_world, 1)])
def test_an_entry_of_one_of_several_trees_is_given_its_class_or_component(make, seed):
    world = make(seed)
    case, selector = {"x": 0, "y": 1}, next(iter(world.states))
    decision, table = world.decide(case), pg.explain.sensitivity(world.surface, case)
    grid = dict(zip(world.states, np.indices(world.table.shape), strict=True))
    assert {row.given[0][0] if row.given else row.node for row in table.itertuples()} == {selector}
    for row in table.itertuples():
        in_row = np.all([grid[parent] == state for parent, state in row.given], axis=0)
        changed = copy.copy(world)
        for bound in {row.low, row.high} - {0, 1}:
            ratios = np.where(grid[row.node] == row.state, bound / row.value, (1 - bound) / (1 - row.value))
            changed.table = world.table * np.where(in_row, ratios, 1)
            scores = changed.values(case) * world.weights
            assert sorted(scores)[-2] == pytest.approx(scores[decision])
    assert len(flipping_entries(table)) > 1


@pytest.mark.parametrize(
    ("target", "case", "now", "wanted", "flips"),
    [
        (
            "tampering",
            {"report": "T", "smoke": "F"},
            0.500797,
            0.65,
            {("tampering", ()): 0.036405, ("report", (("leaving", "F"),)): 0.004705},
        ),
        (
            "fire",
            {"smoke": "T", "report": "F"},
            0.246337,
            0.5,
            {
                ("fire", ()): 0.029977,
                ("tampering", ()): 0.801449,
                ("smoke", (("fire", "F"),)): 0.003269,
                ("leaving", (("alarm", "F"),)): 0.923136,
                ("report", (("leaving", "F"),)): 0.776456,
            },
        ),
    ],
)
def test_the_fire_alarm(reference, target, case, now, wanted, flips):
    surface = pg.decision_surface(pg.load(reference / "audit/fire.bif"), target, weights={"F": wanted / (1 - wanted)})
    assert surface(case).probabilities["T"] == pytest.approx(now, abs=1e-6)
    table = flipping_entries(pg.explain.sensitivity(surface, case))
    assert set(table["state"]) == {"T"}
    assert {(r.node, r.given): r.low or r.high for r in table.itertuples()} == pytest.approx(flips, abs=1e-6)


@pytest.mark.parametrize(("name", "target"), [("hepar2", "PBC"), ("pathfinder", "Fault")])
def test_the_nearest_flip_of_a_large_network_is_a_tie(name, target):
    surface, model = given_leaves(name, target), copy.deepcopy(bundled(name))
    case = dict(sample(model, 1, seed=1).iloc[0][list(surface.observed[:12])])
    table = flipping_entries(pg.explain.sensitivity(surface, case))
    odds = lambda p: np.log(p / (1 - p))  # noqa: E731
    with np.errstate(divide="ignore", invalid="ignore"):
        distances = np.fmin(odds(table["value"]) - odds(table["low"]), odds(table["high"]) - odds(table["value"]))
    assert (np.diff(distances[np.isfinite(distances)]) > -1e-5).all()
    node, state, given, _, _, low, high = table.iloc[0]
    cpd = model.get_cpds(node)
    row = (slice(None), *(cpd.state_names[parent].index(own) for parent, own in given))
    cpd.values[row] = moved(cpd.values[row], cpd.state_names[node].index(state), low or high)
    *_, second, best = sorted(pg.decision_surface(model, target)(case).probabilities.values())
    assert second == pytest.approx(best, rel=1e-5)


def test_earlier_decisions():
    oil = pg.example("oil")
    surface = pg.decision_surface(oil, "drill")
    untested = pg.explain.sensitivity(surface, {"test": "no"})
    dry = untested[(untested["node"] == "oil") & (untested["state"] == "dry")].iloc[0]
    assert (dry["derivative"], dry["high"]) == pytest.approx((-180, 110 / 180))


def test_the_first_decision_of_the_oil_wildcatter():
    table = pg.explain.sensitivity(pg.decision_surface(pg.example("oil"), "test"), {})
    dry = table[(table["node"] == "oil") & (table["state"] == "dry")].iloc[0]
    assert (dry["low"], dry["high"]) == pytest.approx((0.457627, 0.696429), abs=1e-6)
    cost = table[table["given"] == (("test", "yes"),)].iloc[0]
    assert (cost["value"], cost["derivative"], cost["low"], cost["high"]) == (-10, pytest.approx(1), -12.5, math.inf)


def test_soft_evidence_is_no_number_of_the_diagram():
    evidence = {"oil": {"dry": 1, "wet": 0.9, "soaking": 0.9}}
    table = pg.explain.sensitivity(pg.decision_surface(pg.example("oil"), "test", evidence=evidence), {})
    assert set(table["node"]) == {"oil", "result", "cost", "reward"}
    # The finding raises the odds of a dry well by 1 / 0.9, and leaves those of the other two as they are.
    assert table["low"][0] / (1 - table["low"][0]) == pytest.approx(0.9 * 0.457627 / 0.542373, rel=1e-5)


def test_too_large_a_search_is_refused_unless_the_decision_is_the_last(monkeypatch):
    monkeypatch.setattr("pgm_geometry.limits.LISTING_WORK", 1000)
    with pytest.raises(pg.TooLargeError, match="Solving the diagram afresh"):
        pg.explain.sensitivity(pg.decision_surface(pg.example("oil"), "test"), {})
    with pytest.warns(UserWarning, match="does not set 'test'"):
        assert len(pg.explain.sensitivity(pg.decision_surface(pg.example("oil"), "drill"), {"result": "open"}))


def test_a_flip_that_a_later_decision_undoes_is_found():
    # Waiting is worth max(p, 1 - p), and so loses to a sure 0.51 only while p is between 0.49 and 0.51.
    utilities = {"u": (["first", "guess", "c"], [np.eye(2), np.full((2, 2), 0.51)])}
    model = diagram({"c": ([], [0.1, 0.9])}, {"first": ([], 2), "guess": (["first"], 2)}, utilities)
    table = pg.explain.sensitivity(pg.decision_surface(model, "first"), {})
    assert table.loc[:1, ["low", "high"]].values.tolist() == [[0, 0.49], [0.51, 1]]


def staged_parts(seed):
    """Two or three decisions in a row, each seeing a sign of a state that the decisions before it may change."""
    rng = np.random.default_rng(seed)
    chance, decisions, utilities = {"h0": ([], random_table(rng, [2]))}, {}, {}
    for i in range(2 + seed % 2):
        chance[f"o{i}"] = [f"h{i}"], random_table(rng, [2, 2], 0.1)
        chance[f"h{i + 1}"] = [f"h{i}", f"d{i}"], random_table(rng, [2, 2, 2], 0.1)
        decisions[f"d{i}"] = [f"o{i}"], 2
        utilities[f"u{i}"] = [f"d{i}", f"h{i + 1}"], rng.normal([0, 2], 0.15, (2, 2))
    return chance, decisions, utilities


@pytest.mark.slow
@pytest.mark.parametrize("remembers", [True, False])
@pytest.mark.parametrize("seed", range(6))
def test_every_decision_equals_solving_the_changed_diagram(seed, remembers):
    chance, decisions, utilities = staged_parts(seed if remembers else 2 * seed)
    model, order = diagram(chance, decisions, utilities), list(decisions) if remembers else None
    target = f"d{seed // 2 % 2}"
    case = {f"o{target[1]}": int(chance[f"o{target[1]}"][1].sum(axis=0).argmax())}

    def values(row=None, value=None):
        tables = {name: table for name, (_, table) in (chance | utilities).items()}
        if row is not None:
            table, cell = tables[row.node].copy(), tuple(state for _, state in row.given)
            table[cell] = value if row.state is None else moved(table[cell], row.state, value)
            tables[row.node] = table
        whole = Joint(model, order)
        whole.chance = math.prod(whole.spread(tables[v], [*chance[v][0], v]) for v in chance)
        whole.utility = sum(whole.spread(tables[u], utilities[u][0]) for u in utilities)
        if remembers:
            policies = whole.backward_induction(order)
        else:
            every = [[whole.as_policy(d, seen, c) for c in np.ndindex(2, 2)] for d, (seen, _) in decisions.items()]
            policies = dict(zip(decisions, max(itertools.product(*every), key=whole.value), strict=True))
        return whole.expected(target, case, [policies[name] for name in decisions if name != target])

    surface = pg.decision_surface(model, target, no_forgetting=remembers, order=order)
    decision, table = values().argmax(), pg.explain.sensitivity(surface, case)
    assert len(flipping_entries(table))
    for row in table.itertuples():
        step = 1e-7 if row.value < 0.5 else -1e-7
        slope = (values(row, row.value + step) - values())[decision] / step
        assert row.derivative == pytest.approx(slope, rel=1e-3, abs=1e-5)
        for value in np.linspace(max(row.low, -50) + 1e-6, min(row.high, 50) - 1e-6, 4):
            assert values(row, value).argmax() == decision
        ends = (-math.inf, math.inf) if row.state is None else (0, 1)
        for bound, end, outward in zip((row.low, row.high), ends, (-1e-6, 1e-6), strict=True):
            assert bound == end or values(row, bound + outward).argmax() != decision


def test_an_impossible_case_is_refused():
    with pytest.raises(pg.DataError, match="tub=yes, either=no is impossible"):
        pg.explain.sensitivity(pg.decision_surface(pg.example("asia"), "lung"), {"tub": "yes", "either": "no"})
