import csv
import datetime
import gzip
import io
import os
import threading
import warnings
from contextlib import nullcontext
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import pgm_geometry as pg
from pgm_geometry import limits
from pgm_geometry.io.tables.delimited import BLOCK_CHARACTERS
from pgm_geometry.io.tables.options import TableOptions
from pgm_geometry.io.tables.table import open_table
from tests.io.tables.savings import WAYS, delimited, save, spread, workbook

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [
    ["town", "murmur", "agent", "weight", "visits", "insured", "note"],
    ["Zürich", "None", "007", "3.5", "1", "true", 'said "no", twice'],
    ["Köln", "Soft", "012", "", "", "FALSE", "a;b"],
    ["Besançon", "", "100", "-1200.25", "12", "True", "5 €"],
]
CLEAN = pd.DataFrame(
    {
        "town": ["Zürich", "Köln", "Besançon"],
        "murmur": ["None", "Soft", np.nan],
        "agent": ["007", "012", "100"],
        "weight": [3.5, np.nan, -1200.25],
        "visits": pd.array([1, None, 12], dtype="Int64"),
        "insured": [True, False, True],
        "note": ['said "no", twice', "a;b", "5 €"],
    }
)


def read(content, **options):
    return pg.read_table(io.BytesIO(content.encode() if isinstance(content, str) else content), **options)


def cells(content, **options):
    frame = read(content, **options)
    return {name: [None if pd.isna(cell) else cell for cell in frame[name].tolist()] for name in frame}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_saving_gives_the_clean_table(way, tmp_path):
    with pytest.warns(UserWarning, match="Windows-1252") if "1252" in way else nullcontext():
        assert_frame_equal(pg.read_table(save(ROWS, way, tmp_path)), CLEAN)


@pytest.mark.parametrize("way", ["everything.csv.gz", "bom.csv", "typed.xlsx", "typed.parquet"])
def test_a_file_too_large_to_cache_is_read_again_from_its_start(way, tmp_path):
    with open_table(save(ROWS, way, tmp_path), TableOptions(), cache_bytes=0) as table:
        for _ in range(2):
            assert [block.columns[0].labels for block in table.blocks()] == [CLEAN["town"].tolist()]


@pytest.mark.parametrize("name", ["car", "house-votes-84", "titanic", "pima"])
def test_published_tables_agree_with_pandas(name, reference):
    path = reference / "uci" / f"{name}.csv"
    expected = pd.read_csv(path, keep_default_na=False, na_values=[""])
    assert_frame_equal(pg.read_table(path, missing=[]), expected.replace(r"^\s+|\s+$", "", regex=True))


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("1|2.0|3e2|+4|−5|６", [1, 2, 300, 4, -5, 6]),
        ("1|007", ["1", "007"]),
        ("1|None", ["1", "None"]),
        ("1|-", ["1", "-"]),
        ("1|10²", ["1", "10²"]),
        ("1|1_000", ["1", "1_000"]),
        ("1|9007199254740993", ["1", "9007199254740993"]),
        ("1|NA|?|n/a|#DIV/0!|NaN|NULL", [1, *[None] * 6]),
        ("true|NA", [True, None]),
        ("1|-inf", [1.0, -np.inf]),
        ("13.99%|7 %|0", [13.99, 7.0, 0.0]),
        ("$16,100|-$5|($20)|*", [16100, -5, -20, None]),
        ("1.234,50 €|2 €", [1234.5, 2.0]),
        ("yes|NA|*|None", ["yes", None, None, "None"]),
        ("(1.5)|2.50-|3", [-1.5, -2.5, 3.0]),
        ("10-|20-", ["10-", "20-"]),
        ("St Ives|St\u00a0Ives", ["St Ives"] * 2),
        ("inf|INF2", ["inf", "INF2"]),
        ("1,234.5|1,000,000|7", [1234.5, 1e6, 7.0]),
        ("1.234,5|2.000|7", [1234.5, 2000.0, 7.0]),
        ("1\u202f234,5|0,125", [1234.5, 0.125]),
        ("1.234|2.345", [1.234, 2.345]),
        ("e\u0301|\u00a0é\u200b|é\0", ["é"] * 3),
    ],
)
def test_kinds_of_column(written, values):
    found = cells("x\ty\n" + "".join(f"{cell}\ta\n" for cell in written.split("|")))["x"]
    assert found == values
    assert list(map(type, found)) == list(map(type, values))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("other", ["x", "0.5"])
@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("$1,200|$900", [1200, 900]),
        ("$1,200|$4,200", [1200, 4200]),
        ("1.200 €|4.200 €", [1200, 4200]),
        ("€1.200|€900", [1200, 900]),
        ("$3.459|$3.5", [3.459, 3.5]),
    ],
)
def test_whole_amounts_of_money_keep_their_thousands_in_any_file(written, values, other, separator):
    assert cells(delimited([("a", "b"), *((cell, other) for cell in written.split("|"))], separator))["a"] == values


def test_a_price_of_three_decimals_is_read_by_where_its_sign_stands():
    assert cells("a,b\n$3.459,x\n$3.129,y\n")["a"] == [3.459, 3.129]
    assert cells("a;b\n1,459 €;x\n1,129 €;y\n")["a"] == [1.459, 1.129]


def test_commas_in_another_column_never_change_a_number_in_silence():
    with pytest.warns(UserWarning) as caught:
        found = cells('a,b,c\n"$4,200","4,200","1,2"\n')
    assert found["a"] == [4200] and any("'4,200' in column 'b'" in str(each.message) for each in caught)


def test_na_among_two_letter_codes_is_kept_and_reported():
    content = "country,age\nFR,NA\nNA,3\n"
    with pytest.warns(UserWarning, match=r"'NA' .*line 3.*'country'.*missing=\['NA'\]"):
        assert cells(content) == {"country": ["FR", "NA"], "age": [None, 3]}
    assert cells(content, missing="NA") == {"country": ["FR", None], "age": [None, 3]}
    assert cells(content, missing=[]) == {"country": ["FR", "NA"], "age": ["NA", "3"]}


def test_a_number_called_missing_matches_however_it_is_written():
    assert cells("a,b\n-999.0,x\n2,-999\n", missing=[-999]) == {"a": [None, 2], "b": ["x", None]}


@pytest.mark.parametrize("separator", ";\t")
def test_a_number_called_missing_is_read_with_the_files_own_mark(separator):
    commas = "a;b\n-999,0;1,5\n9.999;2\n1.000;3\n".replace(";", separator)
    assert cells(commas, missing=[-999, 9999, 1])["a"] == [None, None, 1000]
    assert cells("a;b\n-999.0;1.5\n2;2\n".replace(";", separator), missing=[-999])["a"] == [None, 2]


def test_an_ambiguous_decimal_mark_is_settled_by_other_columns_or_asked_for():
    assert cells("a;b\n1.234;0,5\n")["a"] == [1234]
    assert cells("a;b\n1.234;0.5\n")["a"] == [1.234]
    assert cells("a;b\n1,234;x\n")["a"] == [1.234]
    with pytest.raises(pg.DataError, match=r"Line 3 .*'1\.234'.* 1\.234 with decimal='\.' and 1234 with"):
        read("a;b\n7;x\n1.234;x\n")
    assert cells("a;b\n1.234;x\n", decimal=",")["a"] == [1234]
    with pytest.warns(UserWarning, match="It was read as 52000"):
        assert cells('a,b\n"52,000",x\n')["a"] == [52000]
    with pytest.warns(UserWarning, match="decimal comma"):
        assert cells('a,b\n"1,2",x\n')["a"] == [1.2]
    with pytest.warns(UserWarning, match="one decimal mark"):
        assert cells('a,b\n"1,2",0.5\n')["a"] == ["1,2"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\n", {"a": [], "b": []}),
        ("a\nx y\nz\n", {"a": ["x y", "z"]}),
        ("a\n1,5\n2,5\n", {"a": [1.5, 2.5]}),
        ("a\n1\nNA\n2,5\n,5\n", {"a": [1, None, 2.5, 0.5]}),
        ("a,\tb\nx,\ty\n", {"a": ["x"], "b": ["y"]}),
        ("a\t;b\nx\t;y\n", {"a": ["x"], "b": ["y"]}),
        ("a\n1.5\n2\n", {"a": [1.5, 2]}),
        (",a\n0,x\n1,y\n", {"column 1": [0, 1], "a": ["x", "y"]}),
        ("0,1\n0,1.0\n1,0\n", {"0": [0, 1], "1": [1, 0]}),
        ("a,b,\nx,y\n", {"a": ["x"], "b": ["y"]}),
        ("a,b\n,\nx,y\n , \n,\n", {"a": ["x"], "b": ["y"]}),
        ("a,b\nx,y,,\n", {"a": ["x"], "b": ["y"]}),
        ("a,b\nx;y,z\nu;v,w\n", {"a": ["x;y", "u;v"], "b": ["z", "w"]}),
        ("size, cm;mass, kg\n1,5;2,5\n", {"size, cm": [1.5], "mass, kg": [2.5]}),
        ("Ships, 1912\na;b\nx, y;z\nu, v;w\n", {"a": ["x, y", "u, v"], "b": ["z", "w"]}),
        ("Ships, 1912\n\na,b\nx,y\n", {"a": ["x"], "b": ["y"]}),
        ("a, b\n\nx, y\nu, v\n", {"a": ["x", "u"], "b": ["y", "v"]}),
        ("a, b\n\nx,1\nu,2\n", {"a": ["x", "u"], "b": [1, 2]}),
        ("Title\na,b\nx,y\n", {"a": ["x"], "b": ["y"]}),
        ("Source:,us,\n,,\na,b,c\nx,y,z\n", {"a": ["x"], "b": ["y"], "c": ["z"]}),
        (",,\n,a,b\n,x,y\n", {"a": ["x"], "b": ["y"]}),
        ("a,b,c\nx,,\n,y,\n", {"a": ["x", None], "b": [None, "y"], "c": [None, None]}),
        ('"a\r\nb",c\r\n"x\r\n\r\ny" ,5" disk\r\n', {"a\nb": ["x\n\ny"], "c": ['5" disk']}),
        ("a,b\nAl,1\nBo,2\nAnn Lee,\n", {"a": ["Al", "Bo", "Ann Lee"], "b": [1, 2, None]}),
        (
            "a,b\nit was so good,1\nok,2\nit was so bad,\n",
            {"a": ["it was so good", "ok", "it was so bad"], "b": [1, 2, None]},
        ),
        ("land,2019,2020\nx,1,2\ny,3,4\n", {"land": ["x", "y"], "2019": [1, 3], "2020": [2, 4]}),
        ("a,b\nx,1\ny,2\ntotal,7\n", {"a": ["x", "y", "total"], "b": [1, 2, 7]}),
        ("a,b\nAl,1\nBo,2\nMax,7\n", {"a": ["Al", "Bo", "Max"], "b": [1, 2, 7]}),
        ("a,b\ntotal,1\ny,2\ntotal,3\n", {"a": ["total", "y", "total"], "b": [1, 2, 3]}),
    ],
)
def test_layouts(content, expected):
    assert cells(content) == expected


PETS = "name,kind,age\nRex,dog,3\nTom,cat,5\nBo,dog,2\nKit,cat,9\n"


@pytest.mark.parametrize(
    "title", ["Pets, 2024\n", "Pets, May 3, 2024\n\n", "Exported,today,\nBy,us,\n,,\n", "Who,,When\n"]
)
def test_a_title_of_several_cells_is_known_by_the_names_below_it(title):
    assert cells(title + PETS) == cells(PETS)


@pytest.mark.parametrize("title", ["Pets,May 3,2024\n\n", "Pets,Leeds,May 3,2024\n\n", "# By Ann, Al, Jo\n"])
def test_a_title_as_wide_as_the_table_is_passed_over_with_a_warning(title):
    with pytest.warns(UserWarning, match="taken as the header .'name', 'kind', 'age'"):
        assert cells(title + PETS) == cells(PETS, header_line=1)


def test_a_title_above_one_column_is_passed_over_with_a_warning():
    with pytest.warns(UserWarning, match="Line 3 .* taken as the header"):
        assert cells("Weights\n\nkg\n1\n2\n") == {"kg": [1, 2]}


@pytest.mark.parametrize("gaps", [1, 9])
def test_a_blank_row_below_the_header_does_not_make_it_a_title(gaps):
    assert cells(PETS.replace("\n", "\n\n", gaps)) == cells(PETS)


@pytest.mark.parametrize(
    "content",
    [
        "Ann,31,F\nBob,45,M\nCy,27,M\n",
        "x,1\ny,2\nx,3\n",
        "Ann,2024-01-31\nBob,2024-02-01\n",
        "Ann,F,Leeds\nBob,M,York\nCy,F,Hull\n",
        "Ann,true\nBob,false\n",
        "Ann,NA\nBob,45\n",
        "Ann,1987,1988\nBob,1990,2001\n",
        "Ann,0,1\nBob,3,2\n",
        "1,2,3\n4,5,6\n",
        "0,1\n0,0\n1,1\n",
        "5\n7\n",
    ],
)
def test_a_file_without_a_header_is_refused_until_the_user_says_so(content):
    with pytest.raises(pg.DataError, match=r"looks like a row of data.*header_line=0.*header_line=1"):
        read(content)
    assert len(read(content, header_line=0)) == len(read(content, header_line=1)) + 1 == content.count("\n")


@pytest.mark.parametrize(
    "content",
    [
        "name,town\nAnn,Leeds\nBob,York\n",
        "name,age,2024\nAnn,31,5\nBob,45,7\n",
        "age,smoker\n31,smoker\n45,never\n",
        "town,married\n" + "Leeds,married\nYork,single\n" * 20,
        "name,Fever,Cough\nAnn,Fever,\nBob,,Cough\n",
        "sample,400,410,420,430\na,0.1,0.2,0.3,0.4\nb,0.5,0.6,0.7,0.8\n",
        ",0,1,2\n0,0,1,1\n1,1,0,0\n",
        "Na,kind\n" + "13.5,float\n12.5,lamp\n" * 20,
    ],
)
def test_names_that_are_a_little_like_their_cells_are_still_the_header(content):
    assert len(read(content)) == content.count("\n") - 1


@pytest.mark.parametrize("name", ["car", "house-votes-84", "titanic", "pima", "mushroom", "monks-1", "tic-tac-toe"])
def test_published_tables_without_their_header_are_refused(name, reference):
    with pytest.raises(pg.DataError, match="header_line=0"):
        read((reference / "uci" / f"{name}.csv").read_bytes().partition(b"\n")[2])


def test_options_override_what_is_found():
    assert cells("x,x\ny,z\n", header_line=0) == {"column 1": ["x", "y"], "column 2": ["x", "z"]}
    assert cells("p;q\na,b\nx,y\n", header_line=2) == {"a": ["x"], "b": ["y"]}
    assert cells(" a  b\n x  y \n", separator=" ") == {"a": ["x"], "b": ["y"]}
    assert cells("город,b\nМосква,1\n".encode("cp1251"), encoding="cp1251")["город"] == ["Москва"]


@pytest.mark.parametrize(
    ("content", "message", "rows"),
    [
        ("a,b\nSt. Ives.,1\nno,1\nSt.  Ives,1\n", r"'St. Ives.' \(line 2\) and 'St.  Ives' \(line 4\)", 3),
        ("a,b\nx,1\ny,2\nTotal,3\n", "Line 4 .* totals", 2),
        ("a,b\nx,1\ny,2\nTotal,3\nAverage,1.5\n", "Line 4 to line 5 .* totals", 2),
        ("a,b\nx,1\ny,2\nMean,1.5\nSD,0.7\n", "Line 4 to line 5 .* means", 2),
        ("a,b\nAl,1\nBo,2\nMax,7\nTotal,10\n", "Line 5 of .* totals", 3),
        (PETS + "(4 rows)\n", "Line 6 .* note", 4),
        ("a,b,c\n,10^9/L,1/min\nx,<5,2\ny,6,3\n", "Line 2 .* units", 2),
        ("a,b,c\nyyyy-mm-dd,mg/L,mg/L\n2024-01-02,5,2\n2024-01-03,6,3\n", "Line 2 .* units", 2),
        ("a,b\nx,1\na,b\ny,2\n", "Line 3 .* repeats the header", 2),
        ("a,b,\nx,y,z\n", "Column 3 .* no name", 1),
        ("Who,,What,\na,b,c,d\nw,x,y,z\n", "Line 2 .* taken as the header", 1),
        ("Pets, by, kind\n" + PETS, "Line 2 .* names or units.*header_line=2", 5),
        ("a,b\nkg,m\n1,2\n3,4\n", "Line 2 .* units .'kg', 'm'., and was left out", 2),
        (PETS.replace("age\n", "age\n,,(years)\n"), "Line 2 .* units", 4),
        (PETS + ",,\nCounted in May,,\n", "Line 7 .* note .'Counted in May'., and was left out", 4),
        (PETS + "Source: our vet,,\n", "Line 6 .* note", 4),
        (PETS + "Source: our vet, Leeds\nAges are whole years\n", "Line 6 to line 7 .* note", 4),
        ("n,kind\n1,dog\n2,cat\nEND\n", "Line 4 .* note", 2),
        ('a\tb\nw\t0\n"v\t1\nx\t2\n5"\t3\n', "Lines 3 to 5 .* quotes join them", 2),
        ("a,b\nx,$1\ny,€2\n", r"'b' .* mixes '\$', '€'", 2),
        ("a b\nx y\nz w\n", "one column.*separator=' '", 2),
        ("a,b\nx,kg\n" + "x,1\n" * 30, "Line 2 .*'kg' in column 'b'", 31),
        ("a,b\n" + "".join(f"x,{i} kg\n" for i in range(30)), r"Line 2 .*'0 kg'.*plain numbers", 30),
    ],
)
def test_ambiguities_are_reported(content, message, rows):
    with pytest.warns(UserWarning, match=message):
        assert len(read(content)) == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n ,\n", "is empty"),
        ("a,b\nx,y\n\nx,y,z\n", "Line 4 .* 3 cells .* header has 2"),
        ('a,b,c\n"x\ny",1,2\nx,y\n', "Line 4 .* 2 cells .* header has 3"),
        ("a,b\nx\ny\nx,y\nx,y\nx,y\n", "Line 2 .* 1 cell "),
        ("a,b,c\nx,y\nx,y,z,w\n", "Line 2 .* 2 cells"),
        ("a,b\nx;1,y,z\nx;2,y\nx;3,y\n", "Line 2 .* 3 cells"),
        ('a,b\nx,"y\nx,z\n', "Line 2 .* quote"),
        ('a,b\nx,y\nx,"z', "Line 3 .* quote"),
        ('a,b\nx,"y\nx,"z"\nx,w\n', "Line 2 .* quote"),
        ('a\tb\nw\t0\n"\t1\nx\t2\n"\t3\n', "Lines 3 to 5 .* ditto marks"),
        ('a,b\n0,w\n1,"\n2,"\n3,x\n', "Lines 3 to 4 .* ditto marks"),
        (PETS + "Ann Lee\n", "Line 6 .* 1 cell"),
        ("a, a \nx,y\n", "Columns 1, 2 .* named 'a'"),
        ("a,b\nx,y\n".encode("utf-16")[:-1], "not utf-16.*encoding="),
        ('a,b,c\n"x,y",z\n', "Line 2 .* 2 cells"),
        (gzip.compress(b"a,b\n" * 99, mtime=0)[:-9], "cut short"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
        (b"\xd0\xcf\x11\xe0", r"\.xls"),
        (b"PK\x03\x04 and no more", "damaged"),
        ('{\n "version": 1\n}', "JSON"),
    ],
)
def test_faults_are_refused_with_their_line_and_cause(content, message):
    with pytest.raises(pg.DataError, match=message):
        read(content)


@pytest.mark.parametrize("options", [{"decimal": ";"}, {"separator": "ab"}, {"encoding": "hex"}, {"header_line": -1}])
def test_wrong_options_are_named(options):
    with pytest.raises(pg.DataError, match=f"{next(iter(options))} must be"):
        read("a,b\n", **options)


def test_an_endless_line_is_refused():
    with pytest.raises(pg.TooLargeError, match="line of over"):
        read(b"x" * (limits.LINE_CHARACTERS + 1))


def test_too_many_columns_are_refused():
    with pytest.raises(pg.TooLargeError, match=r"has 100,001 columns; the limit is 100,000\.$"):
        read("a," * limits.TABLE_COLUMNS + "a\n", separator=",")


def test_a_late_windows_letter_decides_the_encoding():
    with pytest.warns(UserWarning, match="Windows-1252, which gives 'é'"):
        assert read(b"a,b\n" + b"x,y\n" * 300_000 + b"\xe9,y\n")["a"].iloc[-1] == "é"


def test_windows_text_is_read_with_one_warning_or_with_none_if_it_is_named():
    words = ["Zürich", "“é”…", *["Köln"] * 20]
    content = "\n".join(["a", *words]).encode("cp1252")
    with pytest.warns(UserWarning, match="'Zürich'.*encoding=") as caught:
        assert cells(content)["a"] == words
    assert len(caught) == 1
    assert cells(content, encoding="cp1252")["a"] == words


@pytest.mark.parametrize(
    ("word", "encoding", "garbled"), [("Москва", "cp1251", "Ìîñêâà"), ("café", "mac_roman", "cafŽ")]
)
def test_another_code_page_is_shown_as_read_and_can_be_named(word, encoding, garbled):
    content = f"a,b\nx,y\n{word},z\n".encode(encoding)
    with pytest.warns(UserWarning, match=f"'{garbled}'.*encoding='{encoding}'"):
        read(content)
    assert cells(content, encoding=encoding)["a"] == ["x", word]


def test_damaged_utf8_draws_the_warning_or_is_refused_by_line_if_it_is_named():
    content = "a,b\nZürich,y\n".encode() + b"K\xf6ln,z\n"
    with pytest.warns(UserWarning, match="not UTF-8.*'ZÃ¼rich'"):
        read(content)
    with pytest.raises(pg.DataError, match=r"Line 3 .*not utf-8"):
        read(content, encoding="utf-8")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_pipes_and_text_streams(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[delimited(ROWS).encode()])
    writer.start()
    assert_frame_equal(pg.read_table(tmp_path / "pipe"), CLEAN)
    writer.join()
    assert_frame_equal(pg.read_table(io.StringIO(delimited(ROWS))), CLEAN)


def test_workbooks_give_what_the_sheet_shows():
    rows = [["day", "ok", "size"], [datetime.datetime(2024, 1, 31), True, 1.234], [None, 1, "2,5"]]
    book = workbook(Notes=[["Read me"], ["first"]], Data=rows)
    assert cells(book) == {"day": ["2024-01-31", None], "ok": ["True", "1"], "size": [1.234, 2.5]}
    assert cells(book, sheet="notes") == {"Read me": ["first"]}
    with pytest.raises(pg.DataError, match="Did you mean 'Data'"):
        read(book, sheet="Date")
    with pytest.warns(UserWarning, match="sheet='B'"):
        read(workbook(A=ROWS, B=ROWS))
    with pytest.raises(pg.DataError, match="formulas without results, as in cell B2"):
        read(workbook(A=[["a", "b"], [1, "=A2"]]))
    assert cells(workbook(A=[["a"], [1]], B=[["=A!A2"]]), sheet="A") == {"a": [1]}


def test_a_code_that_a_sheet_pads_with_zeros_keeps_them(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active["B2"], book.active["B3"] = "agent", 7
    book.active["B3"].number_format = "000"
    book.save(tmp_path / "codes.xlsx")
    assert pg.read_table(tmp_path / "codes.xlsx").to_dict("list") == {"agent": ["007"]}


def test_parquet_keeps_declared_order_blank_rows_and_stored_decimals():
    pytest.importorskip("pyarrow")
    sizes = pd.Categorical(["low", None, "high"], ["low", "mid", "high"])
    columns = {"size": sizes, "x": np.float32([0.1, "nan", 2]), "price": [Decimal("1.5"), None, Decimal(2)]}
    content = pd.DataFrame(columns, index=[5, 3, 9]).to_parquet()
    assert cells(content) == {"size": ["low", None, "high"], "x": [0.1, None, 2], "price": [1.5, None, 2]}
    assert read(content)["size"].cat.categories.tolist() == ["low", "mid", "high"]
    with pytest.raises(pg.DataError, match="incomplete Parquet"):
        read(content[:-20])


def test_parquet_keeps_the_ids_that_pandas_had_as_its_index():
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"a": ["x", "y", "z"]}, index=pd.RangeIndex(10, 40, 10, name="id"))
    assert cells(frame.to_parquet(row_group_size=2)) == {"a": ["x", "y", "z"], "id": [10, 20, 30]}
    with pytest.warns(UserWarning, match="no name"):
        assert cells(frame.set_axis(["p", "q", "r"]).to_parquet())["column 2"] == ["p", "q", "r"]


def test_a_sheets_escaped_line_ends_are_line_ends():
    assert cells(workbook(A=[["a"], ["yes_x000D_"], ["x_x000D_\ny"]])) == {"a": ["yes", "x\ny"]}


def outcome(content, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            frame = read(content, **options)
        except pg.DataError as error:
            return str(error)
    return frame.to_csv(), frame.dtypes.tolist(), [str(warning.message) for warning in caught]


AWKWARD = ["1", "2.5", "1,5", "1.234", "007", "NA", "", " ", "true", "a", "A", "x\ny", '"', "Total"]


@settings(max_examples=30, deadline=None)
@given(st.lists(st.lists(st.sampled_from(AWKWARD), min_size=2, max_size=2), max_size=6), st.integers(1, 30))
def test_where_a_block_ends_never_matters(rows, offset):
    def content(spaces):
        """The rows, below 64 blank rows that take ``spaces`` characters in all."""
        widths = np.diff(np.linspace(0, spaces, 65).astype(int))
        return "p;q\n" + "".join(";".ljust(width - 1) + "\n" for width in widths) + delimited(rows, ";")

    options = {"separator": ";", "header_line": 1}
    assert outcome(content(BLOCK_CHARACTERS - offset), **options) == outcome(content(640), **options)


@pytest.mark.parametrize("offset", range(1, 10))
def test_a_quoted_cell_may_span_the_end_of_a_block(offset):
    filler = ("x,y".ljust(2**16 - 1) + "\n") * (BLOCK_CHARACTERS // 2**16)
    content = "a,b\n" + filler[: -offset - 1] + '\n"p\nq\nr",s\nt,?\n'
    with pytest.warns(UserWarning, match="first on line 69"):
        assert read(content, separator=",").tail(2).to_numpy().tolist() == [["p\nq\nr", "s"], ["t", "?"]]


LABELS = st.text("ab ,;|\t\"'\né#\\", max_size=5).map(lambda text: f"<{text}>")


@given(st.lists(st.tuples(LABELS, LABELS, LABELS), min_size=1), st.sampled_from(",;\t"), st.booleans())
def test_any_labels_come_back(rows, separator, quote_all):
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(differ only|names or units|quotes join)")
        frame = read(delimited([("p", "q", "r"), *rows], separator, quoting=quoting))
    assert list(frame.itertuples(index=False, name=None)) == rows


@given(st.lists(st.tuples(*[st.text("ab é語🙂", max_size=10)] * 3), min_size=1))
def test_quoting_every_cell_changes_nothing(rows):
    rows = [("p", "q", "r"), *rows]
    assert outcome(delimited(rows)) == outcome(delimited(rows, quoting=csv.QUOTE_ALL))


RAW_CELLS = ["007", "1e3", "TRUE", "None", "", " x", '"a,b"', ' "a" ', '"a""b"', '"a"b', '5" disk', "#", "\\", "\ufeff"]


@given(st.lists(st.lists(st.sampled_from(RAW_CELLS), min_size=1, max_size=3), min_size=1, max_size=4))
def test_pandas_and_the_csv_module_agree(rows):
    content = "p,q\n" + "".join(",".join(row) + "\n" for row in rows)
    # A blank line is no row, but it sends its block to the csv module.
    assert outcome(content, separator=",") == outcome(content + "\n", separator=",")


@pytest.mark.parametrize("size", [7, 8, 9, 16, 40])
def test_a_long_label_below_many_short_ones_is_whole(size):
    labels = ["a", "b"] * 150 + ["x" * (size - 2) + "é", "x" * (size - 2) + "è"]
    assert cells("p,q\n" + "".join(f"{label},1\n" for label in labels))["p"] == labels


def test_a_long_column_of_repeated_codes_stays_text():
    assert set(read("a,b\n" + "007,1e3x\n012,x\n" * 5000)["a"]) == {"007", "012"}


@given(st.lists(st.floats(allow_nan=False, min_value=-1e14, max_value=1e14), max_size=50))
def test_floats_keep_every_digit(numbers):
    numbers = [0.5, *numbers]
    assert cells("a,b\n" + "".join(f"{number!r},x\n" for number in numbers))["a"] == numbers


@pytest.mark.parametrize(("late", "last"), [("1 234.5", 1234.5), ("NA", None), ("007", "007"), ('"1\n2"', "1\n2")])
def test_one_cell_after_many_plain_numbers_is_read_by_the_same_rules(late, last):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*reads as labels")
        found = cells("a,b\n" + "".join(f"{i}.5,x\n" for i in range(100)) + f"{late},x\n")["a"]
    assert (found[0], found[-1]) == ("0.5" if isinstance(last, str) else 0.5, last)


@given(st.text('a1,;\t"\n\r .\0', max_size=30))
def test_any_text_gives_a_table_or_a_data_error(content):
    assert isinstance(outcome(content), str | tuple)


@pytest.mark.parametrize("cache_bytes", [0, 2**20])
def test_a_kind_that_shows_late_holds_for_every_block(cache_bytes):
    content = io.BytesIO(spread("a,b,c\n" + "1,1,1\n" * 99 + "007,2.5,\n").encode())
    with open_table(content, TableOptions(separator=","), cache_bytes=cache_bytes) as opened:
        blocks = list(opened.blocks())
        first = [column.values(blocks[0].columns[column.position]) for column in opened.columns]
    assert len(blocks) > 2
    assert [str(array.dtype) for array in first] == ["category", "float64", "Int64"]
    assert np.concatenate([block.lines for block in blocks]).tolist() == list(range(2, 102))


def test_a_file_padded_with_nul_bytes_reads_like_a_clean_one(tmp_path):
    path = tmp_path / "padded.csv"
    path.write_bytes("size,town\n1,Köln\n2,Graz\n".encode().ljust(512, b"\0"))
    assert pg.read_table(path).to_dict("list") == {"size": [1, 2], "town": ["Köln", "Graz"]}


@pytest.mark.parametrize("mark", ".,")
def test_many_different_numbers_are_read_as_python_reads_them(mark):
    generator = np.random.default_rng(0)
    numbers = (generator.normal(size=2000) * 10.0 ** generator.integers(-320, 308, 2000)).tolist()
    texts = [*map(repr, numbers), *map(repr, generator.normal(size=2000).tolist()), "+1.5", "1E5", ".5", "-0", "1e-999"]
    found = cells("a;b\n" + "".join(f"{text.replace('.', mark)};x\n" for text in texts))["a"]
    assert found == list(map(float, texts))


def test_rows_keep_their_order_and_lines_over_regular_and_irregular_blocks(monkeypatch):
    monkeypatch.setattr("pgm_geometry.io.tables.delimited.BLOCK_CHARACTERS", 40)
    monkeypatch.setattr("pgm_geometry.io.tables.delimited.threads_for", lambda work: 3)
    rows = [(number, "long\n" * (number % 40) + "end" if number % 13 == 0 else "short") for number in range(300)]
    content = delimited([("a", "b"), *rows])
    assert list(read(content).itertuples(index=False, name=None)) == rows
    with pytest.raises(pg.DataError, match=f"Line {content.count(chr(10)) + 1} .* 3 cells"):
        read(content + "1,2,3\n" + "4,short\n" * 20)


def test_blocks_stay_small_though_each_ends_inside_a_cell(monkeypatch):
    monkeypatch.setattr("pgm_geometry.io.tables.delimited.BLOCK_CHARACTERS", 1000)
    content = delimited([("a", "b"), *((number, "word\n" * 60 + "end") for number in range(100))])
    with open_table(io.BytesIO(content.encode()), TableOptions(), cache_bytes=0) as table:
        sizes = [len(block.lines) for block in table.blocks()]
    assert sum(sizes) == 100 and max(sizes) <= 5
