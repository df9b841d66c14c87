"""Files that must be refused, and what the refusal says."""

import gzip
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pgm_geometry as pg
from pgm_geometry import limits
from pgm_geometry.models.network import Network
from tests.io.formats.samples import (
    BIF,
    DIAGRAMS,
    DNE,
    DNE_DIAGRAM,
    NESTED_BIF,
    NET,
    NET_DIAGRAM,
    NETWORKS,
    NOISY_MAX,
    VERSION_1,
    XDSL,
    XDSL_DIAGRAM,
    XMLBIF,
    XMLBIF_DIAGRAM,
    changed,
)

VALID = {
    **NETWORKS,
    "nested.bif": NESTED_BIF,
    "noisy.xdsl": NOISY_MAX,
    **{f"diagram.{extension}": text for extension, text in DIAGRAMS.items()},
    **{path.name: path.read_text("utf-8") for path in sorted(VERSION_1.glob("*.json"))},
}


def with_xdsl_node(node):
    return changed(XDSL_DIAGRAM, "</nodes>", node + "</nodes>")


FAULTS = {
    "Line 16: the table of 'soil' holds 'O.3'": changed(BIF, "0.5, 0.3", "0.5, O.3"),
    "Line 16: the table of 'soil' holds 'nan'": changed(BIF, "0.5, 0.3", "0.5, nan"),
    "Line 15: the table of 'soil' has 2 numbers, but the states call for 3": changed(BIF, "0.5, 0.3", "0.8"),
    "Line 18: 'crop' has no row for soil=loam, rain=no": changed(BIF, "(loam, no) 0.3, 0.7;", ""),
    "Line 23: 'crop' has a second row for 'sand', 'no'": changed(BIF, "(loam, no)", "(sand, no)"),
    "Line 23: 'lome' is not a state of 'soil'": changed(BIF, "(loam, no)", "(lome, no)"),
    "Line 23: a row of 'crop' must name one state for each": changed(BIF, "(loam, no)", "(loam)"),
    "Line 23: a row of 'crop' has 3 numbers": changed(BIF, "0.3, 0.7", "0.3, 0.7, 0"),
    "Line 18: no node named 'rein' is declared. Did you mean 'rain'?": changed(BIF, ", rain", ", rein"),
    "Line 7: 'soil' declares 4 states but lists 3": changed(BIF, "[ 3 ]", "[ 4 ]"),
    "Line 7: 'soil' is continuous": changed(BIF, "discrete [ 3 ] { sand, loam, clay }", "continuous"),
    "Line 6: 'rain' was already declared on line 3": changed(BIF, "variable soil", "variable rain"),
    "Line 26: 'rain' was defined otherwise on line 12": BIF + "probability (rain) { table 1, 0; }",
    "Line 26: a comment is never closed": BIF + "/* oops",
    "Line 9: 'crop' has no table": BIF[: BIF.index("probability ( crop")],
    "'crop' given soil=loam, rain=no sum to 1.1": changed(BIF, "0.3, 0.7", "0.4, 0.7"),
    "cycle through": changed(BIF, "( rain ) {\n  table", "( rain | crop ) {\n default"),
    "Line 12: the table of 'crop' holds '0.2x'": changed(XMLBIF, "0.25", "0.2x"),
    "Line 7: the XML is malformed inside the <for> of line 7": changed(XMLBIF, "rain</FOR>", "rain</FRO>"),
    "Line 7: expected <given> or <table> for 'act'": changed(XMLBIF_DIAGRAM, "GIVEN", "PARENT"),
    "Line 6: expected <variable> or <definition>": changed(XMLBIF_DIAGRAM, "DEFINITION", "DEFINITON"),
    "Line 4: 'rain' has the type 'gaussian'": changed(XMLBIF, "nature", "gaussian"),
    "<bif> has a second <network>": changed(XMLBIF, "</BIF>", "<NETWORK/></BIF>"),
    "'act' depends on the utility 'gain'": changed(XMLBIF_DIAGRAM, "act</FOR><GIVEN>rain", "act</FOR><GIVEN>gain"),
    "declares the encoding 'klingon'": changed(XMLBIF, "UTF-8", "klingon"),
    "declares the encoding 'zlib'": changed(XMLBIF, "UTF-8", "zlib"),
    "Line 2: XML entities ('<!ENTITY')": changed(XMLBIF, "<BIF", '<!DOCTYPE BIF [<!ENTITY a "b">]><BIF'),
    "Line 4: XML entities ('&a;')": changed(XDSL, "<smile", '<!DOCTYPE smile SYSTEM "a.dtd"><smile', "yes", "&a;"),
    "'x' is a noisy-adder node, which is not supported. In GeNIe": with_xdsl_node('<noisyadder id="x"/>'),
    "Line 3: the noisy-MAX node 'drip' has 8 parameters, but the states call for 9": changed(NOISY_MAX, " 0.9<", "<"),
    "'drip' has the parameters 0.6, -0.1, 0.5 in one row": changed(NOISY_MAX, "0.5 0.3 0.2", "0.6 -0.1 0.5"),
    "Line 3: the strengths of 'drip' must number": changed(NOISY_MAX, "1 0</s", "1 1</s"),
    "the strengths of 'drip' must number each": changed(NOISY_MAX, "1 0</s", "1 0 2</s"),
    "'x' is an equation node": with_xdsl_node('<equation id="x"/>'),
    "'x' is a <novel> node": with_xdsl_node('<novel id="x"/>'),
    "'x' is a non-additive utility": with_xdsl_node('<maux id="x"><expression>gain*gain</expression></maux>'),
    "'y' is a non-additive utility": with_xdsl_node('<mau id="y"><expression>gain*gain</expression></mau>'),
    "weights of 'x' depend on 'rain'": with_xdsl_node('<mau id="x"><parents>gain rain</parents></mau>'),
    "'total' needs one weight for each": changed(XDSL_DIAGRAM, "0.5", "0.5 0.5"),
    "cycle through 'total'": changed(XDSL_DIAGRAM, "<parents>gain", "<parents>total"),
    "'soil' is a dynamic node": changed(XDSL, 'id="soil"', 'id="soil" dynamic="plate"'),
    "'crop' is a dynamic node": changed(XDSL, "</nodes>", '</nodes><dynamic><cpt id="crop"/></dynamic>'),
    "Line 10: the table of 'crop' holds '0.2x'": changed(NET, "0.25", "0.2x"),
    "the table of 'rain' is given by expressions": changed(
        NET, "data = (0.2 0.8);", "model_nodes = (); model_data = (if (1 == 1, true, false));"
    ),
    "Line 3: 'soil' is continuous": changed(NET, "node soil", "continuous node soil"),
    "'field' is an instance": NET + "instance field : Field (a = rain; b = crop) { }",
    "Line 5: the brackets in the table of 'rain'": changed(NET, "(0.2 0.8)", "((0.2 0.8)"),
    "Line 2: expected ';' to end 'label'": changed(NET, '}"; states', '}" states'),
    "Line 5: 'rain' has no table": changed(NET, "data = (0.2 0.8);", ""),
    "Line 2: the decision 'act' has no potential": changed(NET_DIAGRAM, "potential (act | rain) { }", ""),
    "4 numbers, but the states call for 2. If it has decimal commas": changed(NET, "0.2 0.8", "0,2 0,8"),
    "Line 4: a state of 'crop' lacks its closing quote": changed(NET, '"poor"', '"poor'),
    "'states' in the node 'act' (begun on line 2)": changed(NET_DIAGRAM, '"sell"', '"sell'),
    "the table of 'soil' is given by expressions": changed(
        NET, "data = (0.5 0.3 0.2)", "model_data = (a); data = (1 1 1)"
    ),
    "'rain' include a negative number: -1.0, 4.0": changed(NET, "0.2 0.8", "-1 4"),
    "'rain' include a negative number: -2e-06": changed(BIF, "0.2, 0.8", "-2e-6, 1"),
    "Line 7: expected 'network', 'variable' or 'probability', but found 'varaible soil'": changed(
        BIF, "variable soil", "Next:\nvaraible soil"
    ),
    "expected '}' to close the network block of line 1": changed(BIF, "farm {\n}", "farm {"),
    "Line 26: expected 'network', 'variable' or 'probability', but found '}'": BIF + "}",
    "Line 9: the table of 'crop' holds '0.2x'": changed(DNE, "0.25", "0.2x"),
    "Line 5: 'soil' has no table": changed(DNE, "probs = (0.5, 0.3, 0.2);", ""),
    "Line 5: 'soil' has an equation but no table": changed(DNE, "probs = (0.5, 0.3, 0.2)", 'equation = "p (soil) = 1"'),
    "Line 4: 'gain' has no table": changed(DNE_DIAGRAM, "functable = (9", "levels = (9"),
    "Line 5: 'soil' has empty entries": changed(DNE, "0.5, 0.3, 0.2", "@undef, @undef, @undef"),
    "Line 6: 'crop' has a disconnected link from 'rain', so this net is a fragment": changed(
        DNE, "node rain { kind = NATURE", "param rain { kind = DISCONNECTED"
    ),
    "Line 6: 'crop' has the constant 'note' as a parent": changed(DNE, "(soil, rain)", "(soil, note)"),
    "Line 6: 'crop' has a link with a time delay": changed(DNE, "(soil, rain);", "(soil, rain); delays = ((0), (1));"),
    "Line 5: 'soil (ground)' inherits from a class": changed(DNE, "node soil", "node soil (ground)"),
    "Line 3: 'act' is of kind 'ADVERSARY'": changed(DNE_DIAGRAM, "DECISION", "ADVERSARY"),
    "Line 11: 'note' is continuous": changed(DNE, "CONSTANT", "NATURE"),
    "Line 5: 'soil' has no names for its states": changed(DNE, "states = (sand, loam, clay)", "numstates = 3"),
    "Line 5: expected ';' to end 'discrete' in 'soil'": changed(DNE, "TRUE;", "TRUE"),
    "Line 5: 'soil' gives its probs twice": changed(DNE, "discrete = TRUE", "probs = (1, 0, 0)"),
    "'crop' has 6 numbers, but the states call for 12": re.sub(r", \(0\.3, 0\.7[^;]*", "))", DNE),
    "Line 3: 'sel' is not a state of 'act'. Did you mean 'sell'?": changed(
        DNE_DIAGRAM, "DECISION", "NATURE", "(sow, sell)", "(sow, sel)"
    ),
    "Line 6: expected 'node', but found 'stray'": changed(DNE, "node crop", "stray node crop"),
    "expected one word before '=', but found 'x parents'": changed(DNE_DIAGRAM, "parents", "x parents"),
    "expected nothing after the net": DNE + DNE,
    "It is empty": " \n",
    "It is not a model in JSON, BIF": "rain,soil\nyes,sand\n",
    "It is not a model": "<html><body>Not found</body></html>",
    "compressed data is cut short": gzip.compress(BIF.encode())[:-9],
    "of model.txt is not utf-16 text. Check that it is whole": BIF.encode("utf-16")[:-1],
}


@pytest.mark.parametrize("message", FAULTS)
def test_the_error_names_the_fault(read, message):
    with pytest.raises(pg.ModelError, match=r"Cannot load .*model\.txt\. .*" + re.escape(message)):
        read(FAULTS[message])


def test_a_mistyped_percentage_is_the_row_that_is_named(read):
    text = re.sub(r"0\.6 0\.4[^<]*", "60 40 10 90 100 0 30 30 45 55 25 75", XDSL)
    with pytest.raises(pg.ModelError, match="soil=loam, rain=no"):
        read(text)


def test_a_missing_file_is_the_usual_error(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.bif"):
        pg.load(tmp_path / "absent.bif")


@pytest.mark.parametrize("name", VALID)
def test_a_file_cut_anywhere_is_refused(read, name):
    text = VALID[name].rstrip()
    ends = {match.end() for match in re.finditer("[>;}\n]", text)} | set(range(1, len(text), 11))
    for end in ends - {len(text)}:
        with pytest.raises(pg.ModelError, match=r"Line \d+|no nodes"):
            read(text[:end], name)


def star(parents):
    """A BIF file of a few lines a parent, whose last table has two cells for each case of them."""
    names = [f"p{i}" for i in range(parents)]
    text = "".join(f"variable {name} {{ type discrete [2] {{a, b}}; }}" for name in [*names, "hub"])
    text += "".join(f"probability ({name}) {{ table 1, 0; }}" for name in names)
    return text + f"probability (hub | {', '.join(names)}) {{ default 1, 0; }}"


def netica_star(parents):
    names = [f"p{i}" for i in range(parents)]
    text = "".join(f"node {name} {{ states = (a, b); probs = (1, 0); }};" for name in names)
    return f"bnet star {{ {text} node hub {{ states = (a, b); parents = ({', '.join(names)}); probs = (1, 0); }}; }};"


def noisy_star(parents):
    names, states = [f"p{i}" for i in range(parents)], '<state id="a"/><state id="b"/>'
    text = "".join(f'<cpt id="{name}">{states}<probabilities>1 0</probabilities></cpt>' for name in names)
    hub = f"<parents>{' '.join(names)}</parents><parameters>{'0 1 ' * (2 * parents + 1)}</parameters>"
    return f'<smile><nodes>{text}<noisymax id="hub">{states}{hub}</noisymax></nodes></smile>'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (star(30), "'hub' has 2.1e9 cells"),
        (star(70), "'hub' is over 71 variables"),
        (netica_star(30), "'hub' has 2.1e9 cells"),
        (noisy_star(30), "'hub' has 2.1e9 cells"),
        ("bnet a {" + "b c {" * 10**5, "nested past the limit"),
        ("<BIF>" + "<a>" * 10**5, "nested past the limit"),
        ('{"a":' + "[" * 10**5, "nested past the limit"),
        ('{"a":' + "1" * 10**4 + "}", "too many digits|not a saved model"),
    ],
    ids=["cells", "parents", "Netica cells", "noisy-MAX cells", "Netica", "XML", "JSON", "digits"],
)
def test_limits(read, text, message):
    with pytest.raises(pg.ModelError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("limit", "value", "content", "message"),
    [
        ("FILE_BYTES", 2**20, b" " * 2**21, "1 MiB unpacked"),
        ("FILE_BYTES", 2**20, gzip.compress(b" " * 2**21), "1 MiB unpacked"),
        ("FILE_ELEMENTS", 20, XMLBIF, "limit of 20 elements"),
        ("FILE_CELLS", 16, BIF, "'crop' has 12 cells; what is left of the limit .* together is 11"),
    ],
    ids=["plain", "gzip", "elements", "cells together"],
)
def test_limits_once_lowered(read, monkeypatch, limit, value, content, message):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(pg.ModelError, match=message):
        read(content)


INSERTS = [*'{}()[]<>;,|"=%/\\&-. \n\0é', "", "/*", "1e999", "-1", "0", "null", "true", "[]", "{}", "9" * 400]


def mutated(text, rng):
    pieces = re.findall(r"<[^<>]*>|\"[^\"]*\"|[\w.]+|\s+|." if rng.random() < 0.7 else r"\w+|\W", text)
    if rng.random() < 0.2:
        pieces = text.splitlines(keepends=True)
    for _ in range(rng.choice([1, 1, 2, 3])):
        i, j = rng.randrange(len(pieces)), rng.randrange(len(pieces))
        pieces[i] = rng.choice(["", pieces[j], pieces[i] * 2, rng.choice(INSERTS), pieces[i] + rng.choice(INSERTS)])
    content = bytearray("".join(pieces).encode())
    if content and rng.random() < 0.1:
        content[rng.randrange(len(content))] = rng.randrange(256)
    return bytes(content)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("name", VALID)
@settings(max_examples=12)
@given(st.randoms(use_true_random=True))
def test_a_mutated_file_gives_a_valid_model_or_a_model_error(read, name, rng):
    for _ in range(25):
        try:
            model = read(mutated(VALID[name], rng), name)
        except pg.ModelError:
            continue
        if isinstance(model, pg.Polynomial):
            assert 0 <= model.degree <= len(model.variables)
            continue
        for node in model.nodes.values():
            assert node.table.shape == tuple(len(model.state_names[axis]) for axis in node.family)
            assert node.table.min() >= 0 and np.allclose(node.table.sum(axis=-1), 1)
        assert isinstance(model, Network) or all(np.isfinite(u.table).all() for u in model.utilities.values())


@pytest.mark.parametrize("before", ["network n {", "variable a { type discrete [1] { x };"])
def test_a_property_without_its_semicolon_is_the_line_that_is_named(read, before):
    with pytest.raises(pg.ModelError, match="Line 2: the property has no ';'"):
        read(before + "\n property p = 1\n}\nvariable b { type discrete [1] { x }; }\nprobability (b) { table 1; }")


OTHER_FORMATS = {
    "neta": (b"\x89\x00\x01\xff" * 9 + b"\x00", "Netica's binary format.*save it as .dne"),
    "dsl": ("net Pump\n{\n node load { TYPE = CPT; };\n};", "GeNIe's old DSL format.*save it as .xdsl"),
    "dsc": ('belief network "a"\nnode load { type : discrete [ 1 ] = { "lo" }; }', "DSC format.*read.dsc"),
    "pgmx": ('<?xml version="1.0"?>\n<ProbModelXML formatVersion="0.2.0"><ProbNet/></ProbModelXML>', "OpenMarkov"),
    "uai": ("BAYES\n1\n2\n1\n1 0\n2\n0.5 0.5\n", "UAI.*Enter its tables"),
    "cmpx": ('{"model": {"settings": {}, "networks": []}}', "agena.ai.*Enter its tables"),
    "xml": ('<x:XMLBIF xmlns:x="a">\n<x:header/><x:network><x:variables/></x:network></x:XMLBIF>', "UnBBayes.*.net"),
}


@pytest.mark.parametrize("extension", OTHER_FORMATS)
def test_a_format_that_is_not_read_is_named_with_a_way_out(read, extension):
    content, message = OTHER_FORMATS[extension]
    for name in [extension] if isinstance(content, bytes) else [extension, "txt"]:
        with pytest.raises(pg.ModelError, match=message):
            read(content, name)
    assert list(read(BIF, extension).nodes) == ["rain", "soil", "crop"]
