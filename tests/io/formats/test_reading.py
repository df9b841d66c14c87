"""Files as tools and people save them."""

import gzip
import re
import subprocess
import sys

import pytest

from pgm_geometry.models.diagram import Diagram
from tests.io.formats.samples import (
    BIF,
    DIAGRAM,
    DIAGRAMS,
    DNE,
    NESTED_BIF,
    NET,
    NETWORK,
    NETWORKS,
    XDSL,
    XDSL_DIAGRAM,
    XMLBIF,
    XMLBIF_DIAGRAM,
    changed,
    summary,
)

ROWS = BIF[BIF.index("(sand, yes)") : BIF.rindex("}")]
CROP_SLOWEST = "0.6 0.1 1 0.3 0.45 0.25 0.4 0.9 0 0.7 0.55 0.75"
HEADER = '<?xml version="1.0" encoding="UTF-8"?>'
OLD_XMLBIF = re.sub(
    r"0\.6 0\.4[^<]*",
    CROP_SLOWEST,
    changed(XMLBIF, "OUTCOME", "VALUE", "DEFINITION", "PROBABILITY", "</NAME>", "</NAME><TYPE>discrete</TYPE>"),
)
DIALECTS = {
    "bif on one line": BIF.replace("\n", ""),
    "bif with comments": "// a\n/* variable b {\n*/" + changed(BIF, "}\n", "} // c }\n", "0.3,", "0.3 /* ; */,"),
    "bif with quotes": re.sub(r"\b(rain|soil|crop|yes|no|sand|loam|clay)\b", r'"\1"', BIF),
    "bif without commas": changed(BIF, ",", "", " |", ""),
    "bif with a whole table": changed(BIF, ROWS, f"table {CROP_SLOWEST};"),
    "bif with a default": changed(BIF, "(sand, yes)", "default"),
    "bif with properties": changed(
        BIF, "{\n", '{\n property see = http://example.org/a;\n property "a; b }" ;\n property c = (1, 2);\n'
    ),
    "bif with another case": changed(BIF, "( crop | soil", "( CROP | Soil", "variable", "VARIABLE"),
    "bif named like a keyword": changed(BIF, "farm", "probability_variable"),
    "bif with tables first": BIF[BIF.index("probability") :] + BIF[: BIF.index("probability")],
    "bif inside its network block": changed(NESTED_BIF, "farm {", "farm {\n version 1; property a = {b};"),
    "bif with free text": changed(
        BIF,
        "variable soil",
        "A variable for the \"ground; it's 5%\nvariable types follow\nvariable soil",
        "probability ( rain",
        "== The probability tables (one each) ==\nprobability ( rain",
    )
    + "The end.",
    "xmlbif 0.2": changed(OLD_XMLBIF, HEADER, '<?XML VERSION="1.0"?>'),
    "xmlbif 0.2 with entries": changed(
        OLD_XMLBIF,
        "<TABLE>0.2 0.8</TABLE>",
        "<DEFAULT><TABLE>0.2 0.8</TABLE></DEFAULT>",
        f"<TABLE>{CROP_SLOWEST}</TABLE>",
        re.sub(r"\((\w+), (\w+)\)(.*);", r"<ENTRY><VALUE>\1</VALUE><VALUE>\2</VALUE><TABLE>\3</TABLE></ENTRY>", ROWS),
    ),
    "xmlbif in lower case": XMLBIF.lower(),
    "xmlbif with a namespace": changed(XMLBIF, "<BIF", '<BIF xmlns="http://example.org/bif"'),
    "xmlbif with a prefix": re.sub(r"<(/?)([A-Z])", r"<\1b:\2", XMLBIF),
    "xmlbif with a doctype": changed(XMLBIF, "<BIF", '<!DOCTYPE BIF SYSTEM "absent.dtd" [<!ELEMENT BIF ANY>]><BIF'),
    "xmlbif with comments": "\n<!-- -- &a; -->" + changed(XMLBIF, "1.0 0.0", "1.0 <!-- 3 --> 0.0"),
    "xmlbif with padding": changed(XMLBIF, "rain", "\n  rain\n", "clay", "<![CDATA[cl]]>&#97;y"),
    "xmlbif with a repeat": re.sub(r"(<DEFINITION><FOR>rain.*\n)", r"\1\1", XMLBIF),
    "xdsl that claims UTF-16": changed(XDSL, "UTF-8", "utf-16"),
    "net as a class": "class farm {\n inputs = ();\n" + NET.partition("\n")[2] + "} % class farm",
    "net with bare states": changed(NET, '("yes" "no")', "(yes no )", "node soil", "discrete node soil"),
    "net with escapes": changed(NET, "100% wet", r"a \"5%\" \\"),
    "net with a path": changed(NET, "node_size = (80 40)", 'folder = "C:\\nets\\"'),
    "net with an empty model": changed(NET, "{ data", "{ model_nodes = (); model_data = (); data"),
    "net with data beside expressions": changed(NET, "(rain) {", "(rain) { model_data = (Distribution (1, 4));"),
    "dne with flat tables": re.sub(r"(?<=\d)\)+,(\s*)\(+", r",\1", DNE),
    "dne without each row's last number": re.sub(r", [\d.]+\)", ")", DNE),
    "dne with titles for states": changed(DNE, "states = (yes, no)", 'statetitles = ("yes ", "n\\\n\t\to")'),
    "dne with block comments": changed(DNE, "node soil", "/* node a { }; */ node soil"),
}
SAVINGS = {
    "plain": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "no last line break": lambda text: text.rstrip().encode(),
    "padded": lambda text: ("\n" + text.replace("\n", " \t\n\n")).encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a BOM": lambda text: text.encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_each_format_gives_the_same_models(read, saving):
    for texts, model in (NETWORKS, NETWORK), (DIAGRAMS, DIAGRAM):
        for text in texts.values():
            assert summary(read(SAVINGS[saving](text))) == summary(model)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects(read, dialect):
    assert summary(read(DIALECTS[dialect])) == summary(NETWORK)


def test_the_content_outranks_the_extension(read):
    assert summary(read(XMLBIF, "bif")) == summary(read(XDSL, "xml")) == summary(NETWORK)


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("ISO-8859-1", "blé"), ("windows-1251", "глина"), ("Shift_JIS", "粘土"), ("GBK", "黏土"), ("EUC-KR", "점토")],
)
@pytest.mark.parametrize("text", [XMLBIF, XDSL], ids=["xmlbif", "xdsl"])
def test_declared_encodings(read, text, encoding, word):
    model = read(changed(text, "UTF-8", encoding, "clay", word).encode(encoding))
    assert model.state_names["soil"] == ("sand", "loam", word)


@pytest.mark.parametrize(
    ("declared", "encoding", "word"),
    [
        ("ISO-8859-1", "cp1252", "5€"),
        ("GB2312", "gbk", "镕"),
        ("Shift_JIS", "cp932", "①"),
        ("windows-31j", "cp932", "①"),
        ("windows-874", "cp874", "ดิน"),
        ("x-windows-950", "cp950", "粘土"),
        ("x-MacRoman", "mac_roman", "blé"),
        ("ANSI", "utf-8", "blé"),
        ("unicode", "utf-8", "粘土"),
    ],
)
def test_encodings_as_windows_and_java_declare_them(read, declared, encoding, word):
    model = read(changed(XDSL, "UTF-8", declared, "clay", word).encode(encoding))
    assert word in model.state_names["soil"]


@pytest.mark.filterwarnings("ignore:.*read as Windows-1252")
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("extension", ["bif", "xmlbif", "xdsl", "net"])
def test_undeclared_encodings(read, extension, encoding):
    model = read(changed(NETWORKS[extension], "clay", "5 € blé").encode(encoding))
    assert model.state_names["soil"][2] == "5 € blé"


@pytest.mark.parametrize("name", ["soil type", "Rain", "मिट्टी", "table", "property", "a.b-c", "pH (top)"])
def test_bif_names_without_quotes(read, name):
    model = read(changed(BIF, "soil", name, "clay", name) + "// end")
    assert model.parents["crop"] == (name, "rain")
    assert model.state_names[name] == ("sand", "loam", name)
    assert model.nodes["crop"].table[2, 1].tolist() == [0.25, 0.75]


@pytest.mark.parametrize(
    ("attributes", "states"),
    [
        ('subtype = number; states = ("" "" ""); state_values = (0 2.5 7);', ("0", "2.5", "7")),
        ("subtype = interval; state_values = (0 1 5 infinity);", ("0 - 1", "1 - 5", "5 - infinity")),
        ('subtype = number; states = ("a" "b" "c"); state_values = (0 1 2);', ("a", "b", "c")),
    ],
)
def test_net_numbered_states(read, attributes, states):
    assert read(changed(NET, 'states = ("sand" "loam" "clay");', attributes)).state_names["soil"] == states


def test_xdsl_deterministic_nodes(read):
    node = """<deterministic id="mud"><state id="dry"/><state id="damp"/><state id="deep"/>
    <parents>rain soil</parents><resultingstates>dry damp deep dry dry damp</resultingstates></deterministic>"""
    table = read(changed(XDSL, "</nodes>", node + "</nodes>")).nodes["mud"].table
    assert table.tolist() == [[[1, 0, 0], [0, 1, 0], [0, 0, 1]], [[1, 0, 0], [1, 0, 0], [0, 1, 0]]]


def test_xdsl_weights_nest_and_other_utilities_add(read):
    more = """<utility id="fee"><utilities>-1</utilities></utility>
    <utility id="grant"><utilities>7</utilities></utility>
    <mau id="all"><parents>total fee gain</parents><weights>4 3 1</weights></mau></nodes>"""
    utilities = read(changed(XDSL_DIAGRAM, "</nodes>", more)).utilities
    tables = {name: utility.table.tolist() for name, utility in utilities.items()}
    assert tables == {"gain": [[54, 0, 12], [-24, 0, 15]], "fee": -3, "grant": 7}


def test_a_utility_without_a_decision_is_kept(read):
    model = read(changed(XDSL, "</nodes>", '<utility id="fee"><utilities>-1</utilities></utility></nodes>'))
    assert isinstance(model, Diagram) and list(model.utilities) == ["fee"]


def test_an_xmlbif_decision_needs_no_definition(read):
    model = read(changed(XMLBIF_DIAGRAM, "<DEFINITION><FOR>act</FOR><GIVEN>rain</GIVEN></DEFINITION>", ""))
    assert model.decisions["act"].parents == ()


@pytest.mark.parametrize("extension", NETWORKS)
@pytest.mark.parametrize(
    ("row", "warning", "table"),
    [
        ("20 80", "'rain' sum to 100, and were read as percentages", [0.2, 0.8]),
        ("0 0", "'rain' hold only zeros or are marked as impossible, and were made uniform", [0.5, 0.5]),
        ("1 -1.1920929E-7", "'rain' include negative numbers within 1e-6 of 0", [1, 0]),
        ("0.198 0.792", "'rain' miss a sum of 1", [0.2, 0.8]),
    ],
)
def test_rows_that_are_mended_with_a_warning(read, extension, row, warning, table):
    with pytest.warns(UserWarning, match=warning):
        model = read(re.sub(r"0\.2,? 0\.8", row, NETWORKS[extension]))
    assert model.nodes["rain"].table.tolist() == pytest.approx(table)


@pytest.mark.slow
def test_reading_does_not_import_pgmpy(tmp_path):
    (tmp_path / "farm.bif").write_text(BIF)
    code = "import sys, pgm_geometry.io.storage as s; s.read_model(sys.argv[1]); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code, tmp_path / "farm.bif"], capture_output=True, check=True)
    assert b"numpy" in run.stdout.split() and b"pgmpy" not in run.stdout.split()


def test_rows_that_were_never_filled_in_hugin_are_uniform(read):
    text = """node a { states = ("x"); } node b { states = ("y" "n"); } node c { states = ("y" "n"); }
    potential (a) { data = (1); } potential (b) { data = (1 1); } potential (c | b) { data = ((1 0) (1 1)); }"""
    with pytest.warns(UserWarning, match="Rows of 'b', 'c' hold only ones"):
        model = read(text)
    assert [node.table.tolist() for node in model.nodes.values()] == [[1], [0.5, 0.5], [[1, 0], [0.5, 0.5]]]


def test_the_one_dash_comments_of_pyagrum_2(read):
    saved = XMLBIF.replace("<OUTCOME>", "<!- kept for compatibility->\n<OUTCOME>", 1)
    assert saved != XMLBIF
    assert summary(read(saved)) == summary(read(XMLBIF))


def test_net_rows_of_counts_are_scaled_as_in_hugin(read):
    with pytest.warns(UserWarning, match="Rows of 'rain', 'crop' do not sum to 1. They were read as counts or weights"):
        model = read(changed(NET, "0.2 0.8", "10 40", "0.6 0.4", "0.375 0.25", "0.25 0.75", "1 3"))
    assert summary(model) == summary(NETWORK)


def test_round_off_below_zero_in_json(read):
    node = '{"name": "a", "type": "chance", "states": [0, 1], "parents": [], "table": [1, -1e-6]}'
    with pytest.warns(UserWarning, match="within 1e-6 of 0"):
        model = read(f'{{"format": "pgm_geometry", "version": 1, "kind": "network", "nodes": [{node}]}}')
    assert model.nodes["a"].table.tolist() == [1, 0]
