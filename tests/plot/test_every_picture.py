import copy
import itertools
import pickle
import sys

import pytest

import pgm_geometry as pg
from tests.oracles import network, sample
from tests.plot.samples import AWKWARD, tan, texts

pytest.importorskip("matplotlib")

from matplotlib.text import Text
from mpl_toolkits.mplot3d.proj3d import proj_transform

from pgm_geometry.plot.style import fallback_fonts, number, short, short_names

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::UserWarning")]


def draw(kind, model, target="class", ax=None, **options):
    if kind == "network":
        return pg.plot.network(model, target, ax=ax, **options)
    surface, row = pg.decision_surface(model, target, **options), sample(model, 1)
    case = dict(row.iloc[0].head(3).drop(target))
    arguments = {"contributions": [row], "roc": [surface.options[0]], "tornado": [case]}.get(kind, [])
    if kind == "calibration":
        arguments = [surface.options[0], sample(model, 50)]
    return getattr(pg.plot, kind)(surface, *arguments, ax=ax)


def extent(text):
    """A text in three dimensions is projected only while it is drawn."""
    if hasattr(text, "get_position_3d"):
        text = copy.copy(text)
        text.set_position(proj_transform(*text.get_position_3d(), text.axes.M)[:2])
    return Text.get_window_extent(text)


def written(ax):
    """Draw the figure, and return each text that is shown with the box that it takes."""
    ax.figure.draw_without_rendering()
    shown = [*ax.texts, ax.title, *([*ax.get_yticklabels(), ax.xaxis.label] if ax.axison else [])]
    shown += ax.get_legend().get_texts() if ax.get_legend() else []
    return [(text.get_text(), extent(text)) for text in shown if text.get_text()]


def check_legible(ax):
    boxes, page = written(ax), ax.figure.bbox.padded(1)
    assert [text for text, box in boxes if not (page.contains(*box.min) and page.contains(*box.max))] == []
    # A text that starts with blank lines continues the one before it, from the same place.
    shrunk = [(text, box.padded(-1.5)) for text, box in boxes if not text.startswith("\n")]
    assert [(a, b) for (a, one), (b, other) in itertools.combinations(shrunk, 2) if one.overlaps(other)] == []


@pytest.mark.parametrize("kind", pg.plot.__all__)
def test_long_names_and_many_variables_stay_on_the_page_and_apart(kind):
    count = 12 if kind == "nomogram" else 50
    ax = draw(kind, tan([f"Concentration of marker {i} in the first sample of blood" for i in range(count)]))
    check_legible(ax)


@pytest.mark.parametrize("count", [2, 3])
def test_long_names_on_the_square_and_the_cube_stay_on_the_page_and_apart(count):
    names = [f"Concentration of marker {i} in the first sample" for i in range(count)]
    check_legible(draw("surface", tan(names, states=("below the usual range", "above the usual range"))))


@pytest.mark.parametrize("kind", pg.plot.__all__)
def test_awkward_names_are_drawn_as_written_on_the_axes_given(kind, pyplot):
    _, ax = pyplot.subplots(figsize=(10, 7))
    settings = dict(pyplot.rcParams)
    assert draw(kind, tan(AWKWARD, options=("_$a^$", "$b"), states=("$_$", "$^{")), ax=ax) is ax
    assert any("$" in text for text, _ in written(ax))  # Read as mathematics, these names would not draw at all.
    assert (len(pyplot.get_fignums()), dict(pyplot.rcParams)) == (1, settings)


@pytest.mark.parametrize("count", [2, 3])
def test_awkward_names_on_the_square_and_the_cube(count):
    ax = draw("surface", tan(AWKWARD[:count], options=("_$a^$", "$b"), states=("$_$", "$^{")))
    assert r"_\$a^\$ (+)" in dict(written(pickle.loads(pickle.dumps(ax))))


@pytest.mark.parametrize(
    ("prior", "words"),
    [
        ([0.2, 0.8], ["−1.39", "always −1.39", "No finding matters", "−1.39", "100%"]),
        ([0.5, 0.5], ["tie", "always 0", "No finding matters", "a tie", "no weight"]),
        ([1.0, 0.0], ["forced", "forced to 0", "No finding matters", "forced", "100%"]),
    ],
)
def test_degree_zero(prior, words):
    model = network({"class": ([], prior), "other": ([], [0.5, 0.5])})
    for kind, word in zip(["surface", "nomogram", "interactions", "contributions", "spectrum"], words, strict=True):
        assert word in " ".join(" ".join(texts(draw(kind, model))).split())


def test_a_flat_picture_refuses_solid_axes(asia, pyplot):
    with pytest.raises(ValueError, match="cannot go on 3d axes"):
        pg.plot.network(asia, ax=pyplot.figure().add_subplot(projection="3d"))


def test_without_matplotlib_the_error_names_the_extra(asia, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"pgm-geometry\[plot\]"):
        pg.plot.network(asia)


def test_shortened_names_stay_distinct_and_keep_their_numbers_whole():
    names = [f"{'a' * 40} {middle} {'b' * 40}" for middle in ("left", "right")]
    assert len(set(short_names(names).values())) == 2
    assert short("marker number 12 of 3", 20) == "marker number… of 3"


def test_a_letter_that_the_font_lacks_is_taken_from_another():
    assert fallback_fonts("plain température") == []
    assert fallback_fonts("\N{MATHEMATICAL FRAKTUR CAPITAL A}")  # matplotlib ships fonts that have it.


def test_numbers():
    assert [number(x) for x in (0, -1.234, 12345.6, 0.00123, -3e12)] == ["0", "−1.23", "+12,346", "+0.0012", "−3e+12"]


def everything_written(ax):
    ax.figure.draw_without_rendering()
    return " ".join(" ".join(text.get_text() for text in ax.figure.findobj(Text)).split())


@pytest.mark.parametrize("kind", ["surface", "nomogram", "interactions", "contributions", "effects"])
def test_a_picture_shows_captions_and_says_what_a_positive_number_means(kind):
    model = tan(["v1", "v2"], options=("o1", "o2"), states=("s1", "s2"))
    model.nodes["class"].update(caption="Illness", state_captions={"o1": "Flu", "o2": "Cold"})
    for variable, caption in {"v1": "Fever", "v2": "Cough"}.items():
        model.nodes[variable].update(caption=caption, state_captions={"s1": "Mild", "s2": "Mild"})
    words = everything_written(draw(kind, model))
    assert all(word in words for word in ("Illness", "Fever", "Cough", "log odds"))
    assert "positive favours Flu" in words or "Flu over Cold" in words
    assert not any(name in words for name in ("class", "o1", "o2", "v1", "v2"))
    assert kind == "interactions" or "Mild ('s" in words  # States that share a caption are told apart.


def test_a_polynomial_knows_what_it_compares_and_in_what_unit():
    drill = pg.decision_surface(pg.example("oil"), "drill")
    assert pg.plot.nomogram(-drill.polynomial("yes")).get_xlabel() == "expected utility; positive favours no"
