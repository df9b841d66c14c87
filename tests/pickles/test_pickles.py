"""Pickles of earlier releases still give their answers, and today's pickles name nothing private."""

import copy
import io
import json
import pickle
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import joblib
import pytest
from packaging.version import Version

import pgm_geometry as pg
from tests.pickles.values import answers, values, ward

FOLDER = Path(__file__).with_name("first_release")
FOLDERS = [FOLDER, FOLDER.with_name("description_1"), FOLDER.with_name("description_2")]
ANSWERS_IN = {folder: json.loads((folder / "answers.json").read_text()) for folder in FOLDERS}
LIBRARIES = [each for answers in ANSWERS_IN.values() for each in answers.pop("libraries").items()]
ANSWERS = ANSWERS_IN[FOLDERS[1]]
FILES = sorted(path for folder in FOLDERS for path in folder.iterdir() if path.suffix != ".json")

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
with_recent_libraries = pytest.mark.skipif(
    any(Version(version(name)) < Version(made_with) for name, made_with in LIBRARIES),
    reason="a library cannot read the pickles of its own later versions",
)


def sizes_in_order(text):
    """The lines of a text, with each term of a formula cut down to the size of its coefficient."""
    return [re.sub(r"^[+−] ([\d.e-]+)·.*", r"\1", line) for line in text.splitlines()]


def assert_same(found, wanted, tolerance=1e-12):
    if isinstance(wanted, dict):
        assert list(found) == list(wanted)
        assert_same(list(found.values()), list(wanted.values()), tolerance)
    elif isinstance(wanted, list) and wanted[:1] == ["component"]:  # A mixture's term lists its sources in any order.
        assert sorted(found) == sorted(wanted)
    elif isinstance(wanted, list):
        for pair in zip(found, wanted, strict=True):
            assert_same(*pair, tolerance)
    elif isinstance(wanted, float):
        assert found == pytest.approx(wanted, rel=tolerance, abs=tolerance)
    elif isinstance(wanted, str):  # Round-off decides the order of a formula's terms that are equal in size.
        assert sorted(found.splitlines()) == sorted(wanted.splitlines())
        assert sizes_in_order(found) == sizes_in_order(wanted)
    else:
        assert found == wanted


@pytest.fixture(scope="module", autouse=True)
def _edges_of_earlier_releases():
    """They cut each bin at its highest value, which the stored answers spell out."""
    with mock.patch("pgm_geometry.learn.counting.bins._shortest_between", lambda low, *_: low):
        yield


@pytest.fixture(scope="module")
def fresh():
    return values()


@with_recent_libraries
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_pickle_of_an_earlier_release_gives_its_answers(path):
    name = path.name.partition(".")[0]
    assert_same(answers(name, joblib.load(path)), ANSWERS_IN[path.parent][name])


# The fit of an approximation depends on the optimiser's version, and the conditional fit's method has changed.
@pytest.mark.parametrize("name", [name for name in ANSWERS if name not in ("approximation", "conditional_classifier")])
def test_a_value_made_today_gives_the_same_answers(name, fresh):
    assert_same(answers(name, fresh[name]), ANSWERS[name], 1e-9)


class Recorder(pickle.Unpickler):
    def find_class(self, module, name):
        self.named = {*getattr(self, "named", ()), (module, name)}
        return super().find_class(module, name)


@pytest.mark.parametrize("name", ANSWERS_IN[FOLDERS[-1]])
def test_a_pickle_holds_only_a_description(name, fresh):
    unused = pickle.dumps(fresh[name])
    wanted = answers(name, fresh[name])
    reader = Recorder(io.BytesIO(pickle.dumps(fresh[name])))
    assert_same(answers(name, reader.load()), wanted)
    assert {each for each in reader.named if each[0].startswith("pgm_geometry")} == {("pgm_geometry.pickling", "new")}
    assert len(pickle.dumps(fresh[name])) <= 1.05 * len(unused)
    assert_same(answers(name, copy.deepcopy(fresh[name])), wanted)


@with_recent_libraries
def test_an_approximation_of_the_first_release_has_an_empty_recall():
    assert joblib.load(FOLDER / "approximation.pickle").recall == {}


@with_recent_libraries
def test_an_old_pickle_loads_before_the_package_is_imported():
    script = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).expected_utility)"
    command = [sys.executable, "-c", script, FOLDER / "solution.used.pickle"]
    assert subprocess.run(command, check=True, capture_output=True, text=True).stdout == "22.5\n"


@pytest.mark.parametrize(
    ("module", "name", "function"),
    [
        ("frames.reading", "read_table", pg.read_table),
        ("surface.solution", "solve", pg.solve),
        ("adapters.storage", "load", pg.load),
        ("explain.changes", "fewest_changes", pg.explain.fewest_changes),
        ("dichotomy.harmonics", "spectrum", pg.dichotomy.spectrum),
        ("audit.decision_list", "rules", pg.audit.rules),
        ("explain.surrogate", "approximate", pg.explain.approximate),
        ("learn.information", "mutual_information", pg.mutual_information),
        ("learn.learners", "learn_tan", pg.learn_tan),
    ],
)
def test_a_public_function_pickled_by_its_old_place_is_found(module, name, function):
    assert pickle.loads(f"cpgm_geometry.{module}\n{name}\n.".encode()) is function


class Cautious(pg.BayesNetClassifier):
    pass


def test_a_subclass_and_added_attributes_are_kept():
    classifier = Cautious("naive").fit(*ward())
    classifier.note = "ward 3"
    loaded = pickle.loads(pickle.dumps(classifier))
    assert (type(loaded), loaded.note) == (Cautious, "ward 3")
    assert loaded.predict(ward()[0]).tolist() == classifier.predict(ward()[0]).tolist()


def test_a_pickle_from_a_later_release_is_refused_by_version(fresh):
    saved = pickle.dumps(fresh["polynomial"], protocol=0)
    later = re.sub(rb"(description_version\np\d+\n)I\d+\n", rb"\1I99\n", saved)
    with pytest.raises(pg.ModelError, match=r"later release.*version 99"):
        pickle.loads(later)
