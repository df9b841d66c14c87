"""Tables as they come, against the same tables tidied by hand."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgm_geometry as pg
from pgm_geometry.learn.dates import is_date
from tests.learn.plain import assert_same_model, chunks, states

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def table(x):
    return pd.DataFrame({"x": x}).assign(z=lambda frame: frame.index % 3, y=lambda frame: frame.index % 2)


@pytest.mark.parametrize(
    ("written", "meant", "message"),
    [
        ("Yes yes YES yes no", "yes yes yes yes no", "Merged: 'YES' with 'yes' in 'x'"),
        ("ill NA well *", "ill _ well _", r"blank: '\*', 'NA' in 'x'"),
        ("AA Aa aa NULL", "AA Aa aa _", "blank: 'NULL'"),
    ],
)
@pytest.mark.parametrize("role", ["feature", "class"])
def test_spellings_and_markers(written, meant, message, role):
    target = "x" if role == "class" else "y"
    with pytest.warns(UserWarning) as caught:
        found = pg.learn_tan(table(written.split() * 3), target)
        expected = pg.learn_tan(table([None if cell == "_" else cell for cell in meant.split()] * 3), target)
    assert_same_model(found, expected)
    with pytest.raises(UserWarning, match=message):
        raise caught[0].message


@pytest.mark.parametrize("labels", ["AA Aa aa", "FR NA US", "* ** ***", "K Na Ca", "? no yes"])
def test_labels_that_only_look_alike_or_blank_are_kept(labels):
    assert states(pg.learn_tan(table(labels.split() * 2), "y"), "x") == sorted(labels.split())


@pytest.mark.parametrize("labels", [["NA", "Yes", "no", "yes"], [f"2024-01-{day:02}" for day in range(1, 31)]])
def test_categoricals_and_state_names_are_taken_as_given(labels):
    assert states(pg.learn_tan(table(pd.Categorical(labels)), "y"), "x") == labels
    assert states(pg.learn_tan(table(labels), "y", state_names={"x": labels}), "x") == labels


def test_rare_labels_among_many_are_other_and_leave_no_trace(tmp_path):
    names = [f"person {i}" for i in range(30)] * 4
    model = pg.learn_tan(table(["Leeds"] * 11 + ["York"] * 9 + ["Other"] * 10 + names), "y")
    assert_same_model(model, pg.learn_tan(table(["Leeds"] * 11 + ["other"] * 139), "y"))
    pg.save(model, tmp_path / "model.json")
    assert "person" not in (tmp_path / "model.json").read_text()
    surface = pg.decision_surface(pg.load(tmp_path / "model.json"), "y")
    chances = surface.predict_proba(pd.DataFrame({"x": ["other", "Hull", "person 3", "Leeds"], "z": 0}))[1]
    assert chances[0] == chances[1] == chances[2] != chances[3]


@pytest.mark.parametrize(
    "spell",
    [
        lambda number: f"{number}%",
        lambda number: f"{number} %".replace(".", ","),
        lambda number: f"${number:,.2f}",
        lambda number: f"{number:,.0f} €".replace(",", "."),
        lambda number: f"€{number:,.0f}",
        lambda number: f"€{number:,.0f}".replace(",", "."),
        lambda number: f"(${-number:,.0f})" if number < 0 else f"${number:,.0f}",
    ],
)
@pytest.mark.parametrize("options", [{}, {"bins": {"x": [1000]}}, {"bins": {"x": 3}}, {"root_node": "x"}])
@pytest.mark.parametrize("step", [1, 100], ids=["many", "few"])
def test_amounts_in_a_frame_are_learnt_and_decided_as_numbers(spell, options, step):
    numbers = table([None, -5, *np.random.default_rng(0).integers(900, 1200, 198) // step * float(step)])
    text = numbers.assign(x=numbers["x"].map(spell, na_action="ignore").fillna("NA"))
    with pytest.warns(UserWarning, match="Read as numbers: 'x'"):
        found = pg.learn_tan(text, "y", **options)
    expected = pg.learn_tan(numbers, "y", **options)
    assert_same_model(found, expected)
    ours, theirs = pg.decision_surface(found, "y"), pg.decision_surface(expected, "y")
    pd.testing.assert_frame_equal(ours.predict_proba(text), theirs.predict_proba(numbers))


@pytest.mark.parametrize(("spelling", "later"), [("{} €", ["1.200 €", "12,50 €"]), ("{},5", ["1.200,5", "12,5"])])
def test_later_rows_are_read_with_the_mark_that_goes_with_the_training_rows(spelling, later):
    data = pd.DataFrame({"x": map(spelling.format, range(100, 800, 7)), "y": np.arange(100) > 50})
    with pytest.warns(UserWarning, match="Read as numbers: 'x'"):
        surface = pg.decision_surface(pg.learn_naive_bayes(data, "y"), "y")
    assert surface.predict(pd.DataFrame({"x": later})).tolist() == [True, False]


def test_the_commonest_labels_are_kept_up_to_the_limit():
    tails = np.repeat([f"N{i}" for i in range(1500)], [12] * 900 + [11] * 600)
    assert set(states(pg.learn_naive_bayes(table(tails), "y"), "x")) == {*tails[: 12 * 900], "other"}


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([f"person {i}" for i in range(30)] * 4, "like an ID"),
        (range(1, 61), "like an ID"),
        ([f"{'$€'[i % 2]}{i},100" for i in range(1, 61)], "numbers written as text"),
        ([None, " ", "NA"] * 2, "empty"),
        (pd.to_timedelta(list(range(15)) * 20, unit="D"), "durations"),
        (["1.1.23", "2.1.23", "13.1.23"] * 20, "dates"),
        (pd.date_range("2024-01-01", periods=12).repeat(20), "dates"),
        ([20240130, 20240131, 20240201] * 20, "dates"),
        ([20240101, 20240102, 20240103] * 20, "dates"),
    ],
)
def test_columns_that_are_left_out_are_named(cells, reason):
    data = table(cells)
    with pytest.warns(UserWarning, match=rf"Left out: 'x' \({reason}\)"):
        assert_same_model(pg.learn_tan(data, "y", bins=5), pg.learn_tan(data.drop(columns="x"), "y"))


@pytest.mark.parametrize(("rows", "weights"), [(4, [1, 20] * 60), (1, range(10, 40))], ids=["by class", "of a survey"])
def test_weights_do_not_make_names_common(rows, weights):
    data = table([f"person {i}" for i in range(30)] * rows)
    with pytest.warns(UserWarning, match="like an ID"):
        assert "x" not in pg.learn_tan(data, "y", sample_weight=weights)


def test_a_column_is_kept_if_it_is_asked_for_and_one_must_be_left():
    data = table(["2024-01-01", "2024-01-02", "2024-01-03"] * 2)
    assert "x" in pg.learn_chow_liu(data, root_node="x") and "x" in pg.learn_chow_liu(data, required_edges=[("x", "y")])
    assert len(states(pg.learn_tan(table(range(60)), "y", bins={"x": 3}), "x")) == 3
    with pytest.raises(pg.DataError, match=r"No column is left .* 'x' \(dates\)"):
        pg.learn_tan(data[["x", "y"]], "y")


SPELLINGS = "%Y-%m-%d|%d/%m/%Y|%m/%d/%y|%d.%m.%Y|%d.%m.%y|%Y%m%d|%d %b %Y|%B %d, %Y|%d-%b-%y|%b-%Y|%b-%y|%d%b%Y|%Y-%m"
SPELLINGS += "|%A, %d %B %Y|%Y-%m-%dT%H:%M:%SZ|%m/%d/%Y %I:%M %p|%Y年%m月%d日|%d. März %Y|%Y/%m/%d %H:%M|%b %d"
SPELLINGS += "|%d%b%Y:%H:%M:%S|%d/%m/%Y - %H:%M|%H:%M %d/%m/%Y|%m/%d|%d/%m|%Y%m%d%H%M%S|%Y_%m_%d"


@given(st.datetimes(pd.Timestamp("1900"), pd.Timestamp("2099")))
def test_a_date_is_known_in_any_spelling(moment):
    assert [form for form in SPELLINGS.split("|") if not is_date(moment.strftime(form))] == []


@pytest.mark.parametrize("label", ["10-19", "May", "1.2.3", "2024", "Monday", "250.10", "N12345", "10.0.0.1", "Mark 2"])
def test_other_labels_are_no_dates(label):
    assert not is_date(label)


def test_a_spreadsheets_serial_days_are_dates_only_by_their_name():
    data = table([45292, 45300, 45400] * 2)
    with pytest.warns(UserWarning, match=r"'OrderDate' \(dates\)"):
        assert "x" in pg.learn_tan(data.assign(OrderDate=data["x"]), "y")


def test_numbers_are_binned_by_default_and_beside_a_dict():
    generator = np.random.default_rng(0)
    data = table(generator.integers(18, 80, 500)).assign(pay=generator.normal(size=500))
    default, named = pg.learn_tan(data, "y"), pg.learn_tan(data, "y", bins={"pay": [0]})
    assert states(named, "x") == states(default, "x") and len(states(default, "x")) == 5 == len(states(default, "pay"))


def test_a_class_with_one_state_is_refused():
    with pytest.raises(pg.DataError, match="only one class, 'yes'"):
        pg.learn_tan(pd.DataFrame({"x": [0, 1], "y": "yes"}), "y")


@settings(max_examples=8, deadline=None)
@given(st.integers(0, 999), st.integers(7, 90))
def test_frames_in_any_order_give_the_model_of_the_whole(seed, rows):
    generator = np.random.default_rng(seed)
    data = table([f"{generator.choice(['t', 'T'])}{n}" for n in generator.geometric(0.1, 200)])
    data = data.assign(shop_id=generator.geometric(0.1, 200), y=generator.choice(["a", "A", "b", "NA"], 200))
    with pytest.warns(UserWarning):
        assert_same_model(pg.learn_tan(list(chunks(data[::-1], rows)), "y"), pg.learn_tan(data, "y"))


def test_an_iterator_is_read_once_and_says_what_that_cost():
    data = table([*range(18, 80)] * 3).assign(z=["Yes", "yes", "no"] * 62)
    with pytest.warns(UserWarning, match="read only once, so each label of 'x', 'z' became a state"):
        assert len(states(pg.learn_tan(chunks(data, 50), "y"), "x")) == 62
    pg.learn_tan(chunks(data, 50), "y", bins={"x": [40]}, state_names={"z": ["Yes", "no"]})


@pytest.mark.parametrize("spelt", [object, str])
@pytest.mark.parametrize("marker", ["?", "NA", " "])
def test_measurements_with_a_marker_among_them_are_numbers(marker, spelt):
    dose = pd.Series(np.random.default_rng(0).normal(size=200).round(3)).mask(np.arange(200) % 10 == 0)
    text, y = dose.astype(object).fillna(marker).astype(spelt).to_frame("dose"), dose > 0
    expected = pg.BayesNetClassifier(objective="joint").fit(dose.to_frame("dose"), y)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fitted = pg.BayesNetClassifier(objective="joint").fit(text, y)
    np.testing.assert_array_equal(fitted.predict_proba(text), expected.predict_proba(dose.to_frame("dose")))


def test_numbers_as_text_are_never_binned_or_pooled_in_silence():
    amounts = [0.5] * 20 + list(np.arange(80) / 8 + 1)
    data = pd.DataFrame({"plain": map(str, amounts), "rate": [f"{each}%" for each in amounts], "y": [0, 1] * 50})
    data["mixed"] = data["rate"].replace("1.0%", "$1")
    with pytest.warns(UserWarning, match="Read as numbers: 'plain', 'rate'. Pooled .* amounts: 'mixed'.*one unit"):
        pg.learn_naive_bayes(data, "y")


def test_whole_floats_that_are_named_like_an_id_are_pooled_and_not_binned():
    data = pd.DataFrame({"shop_id": [1.0] * 20 + list(range(2, 41)) + [np.nan], "y": [0, 1] * 30})
    assert pg.learn_naive_bayes(data, "y").states["shop_id"] == [1, "other"]


def test_amounts_in_one_frame_never_blank_the_numbers_in_another():
    with pytest.raises(pg.DataError, match=r"'\$5' .* not a number"):
        pg.learn_tan([table(["$5", "$7"]), table([1.5, 7.5])], "y", bins={"x": [3]})
