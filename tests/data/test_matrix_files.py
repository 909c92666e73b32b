import csv
import gzip
import io
from pathlib import Path

import pytest

from redfirst.errors import UserError
from redfirst.formats import tables
from redfirst.formats.faults import KnownFault, read_faults
from redfirst.formats.matrix import read_matrix

NUMBERS = "0 1 2\n1 2\n\n7\n"
TABLE = "test,element\na,f\na,g\nb,g\nc,\n"


def content(path):
    matrix = read_matrix(Path(path))
    return {t: {matrix.elements[e] for e in found} for t, found in zip(matrix.tests, matrix.sets, strict=True)}


@pytest.mark.parametrize(
    "text",
    [
        NUMBERS,
        gzip.compress(NUMBERS.encode(), mtime=0),
        "\ufeff" + NUMBERS.replace("\n", "\r\n"),
        NUMBERS.replace("\n", "\r"),
        NUMBERS.replace(" ", "\t").rstrip(),
        NUMBERS.replace(" ", ", "),
        " 2  1 0 0 \n01;2\n  \n7",
    ],
)
def test_spellings_of_numbers(redfirst, text):
    assert content(redfirst.write("m", text)) == {"0": {"0", "1", "2"}, "1": {"1", "2"}, "2": set(), "3": {"7"}}


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        gzip.compress(TABLE.encode(), mtime=0),
        "\ufeff" + TABLE.replace("\n", "\r\n\r\n"),
        "sep=;\n" + TABLE.replace(",", ";"),
        "Coverage, by test\n\n" + TABLE.replace(",", "\t"),
        TABLE.replace(",", " , ").replace("test", "Test Name").replace("element", "FUNCTION"),
        'hits,"element","test"\n1,f,a\n1,g,b\n,,\n2,g,a\n0,,c\n',
        "test,f,g\na,1,x\nb,0,3\nc,,\n",
        TABLE + TABLE,
        "test,f,g\na,1.0,1.0e+03\nb,0.0,3.00\nc,NaN,\n",
        "test;f;g\na;1E+00;1,5E+03\nb;0E+00;3\nc;;\n",
        "test;f;g\na;1,0;1,0\nb;0,0;3,0\nc;-;NA\n",
        f"Here it is:\n```csv\n{TABLE}```\n",
        "~~~\n| test | f | g |\n|:--|:-:|---|\n| a | x | x |\n| b | | x |\n| c | | |\n~~~\n",
        "| test | element |\n|---|---|\n| a | f |\n| a | g |\n| b | g |\n| c | |\n",
        "test,f,g\na,1,1\nb,0,3\nc,0,0\nTotal,1,4\n",
        "test,f,g,All\na,1,1,2\nb,0,3,3\nc,0,0,0\nAll,1,4,5\n",
        "test,Count,f,g\na,2,x,x\nb,1,,x\nc,0,,\nGrand total:,,1,2\n",
    ],
)
def test_spellings_of_a_table(redfirst, text):
    assert content(redfirst.write("m", text)) == {"a": {"f", "g"}, "b": {"g"}, "c": set()}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2\n3 x\n", "line 2: 'x' is not an element number"),
        ("1\n\n-4\n", "line 3: '-4' is not an element number"),
        ("1.5\n", "line 1: '1.5' is not"),
        ("4294967296\n", "line 1: '4294967296' is above the limit"),
        pytest.param("9" * 5000, "is above the limit", id="endless number"),
        ("a,f\nb,g\n", "header `test,element`"),
        (TABLE + ",f\n", "line 6: the test's name is missing"),
        (TABLE + "d\n", "line 6: a cell is missing"),
        (TABLE + "d,f(x,y)\n", "line 6: 3 cells under 2 columns"),
        (TABLE + '"d,f\ne,f\n', "line 6: bad quoting"),
        ("test,file,function\na,b,c\n", "line 1: several columns"),
        (TABLE.encode() + b"caf\xe9,f\n", "line 6: this is not UTF-8"),
        (gzip.compress(NUMBERS.encode(), mtime=0)[:-6], "gzip data is damaged"),
        ("test,f,g\na,1,0\nMean,0.5,0\n", "line 3: '0.5' under 'f' is not a whole count"),
        ("", "no test that covers anything"),
    ],
)
def test_a_malformed_matrix_is_refused_and_changes_nothing(redfirst, text, message):
    redfirst("import", "matrix", redfirst.write("good", NUMBERS))
    assert message in redfirst.refused("import", "matrix", redfirst.write("bad", text))


@pytest.mark.parametrize(
    ("text", "tests", "said"),
    [
        ("test,f,g\na,1,1\nb,0,1\nSum,1,2\n", "ab", "line 4: left out 'Sum'"),
        ("test,f,g\na,1,1\ntotal,0,1\n", ["a", "total"], "line 3: took 'total' for a test"),
        ("test,f,g\na,1,1\nb,0,1\nSumme,1,2\n", ["a", "b", "Summe"], "line 4: took 'Summe' for a test, though"),
        ("test,f,total\na,1,1\nb,0,0\n", "ab", "took the column 'total' for an element"),
        ("test,f,g,total\na,1,1,2\n", "a", "left out the column 'total'"),
        ("test,element\na,f\nTotal,1\n", ["a", "Total"], "line 3: took 'Total' for a test"),
        ("test,f,g\na,1,1\nMade on Monday\n", ["a", "Made on Monday"], "no coverage: 'Made on Monday'"),
    ],
)
def test_totals_and_footers_are_never_read_in_silence(redfirst, text, tests, said):
    assert said in redfirst("import", "matrix", redfirst.write("m", text)) + redfirst.notices
    assert list(content("m")) == list(tests)


def test_a_function_may_be_called_total(redfirst):
    redfirst("import", "matrix", redfirst.write("m", "test,tax,total\na,1,1\nb,1,0\n"))
    assert (content("m"), redfirst.notices) == ({"a": {"tax", "total"}, "b": {"tax"}}, "")


def test_a_missing_file_and_an_endless_line_are_refused(redfirst, monkeypatch):
    assert "cannot read absent" in redfirst.refused("import", "matrix", "absent")
    monkeypatch.setattr(tables, "MAX_LINE", 50)
    assert "line 1: the line is longer" in redfirst.refused("import", "matrix", redfirst.write("m", "1 " * 50))


@pytest.mark.parametrize("text", [NUMBERS + "\n", "5 4294967295\n5\n", TABLE])
def test_export_gives_back_the_file(redfirst, text):
    redfirst("import", "matrix", redfirst.write("m", text))
    assert redfirst("export") == text
    redfirst("export", "matrix", "out.gz")
    assert gzip.decompress(Path("out.gz").read_bytes()).decode() == text


def test_awkward_names_survive_csv_and_run_no_formula(awkward, awkward_names):
    awkward("export", "out.csv")
    assert content("out.csv") == {name: set(awkward_names[: at + 1]) for at, name in enumerate(awkward_names)}
    rows = list(csv.reader(io.StringIO(Path("out.csv").read_bytes().decode(), newline="")))
    assert {len(row) for row in rows} == {2}
    assert not any(cell.startswith("=") for row in rows for cell in row)


def test_names_travel_beside_a_numbered_matrix(redfirst):
    redfirst("import", "matrix", redfirst.write("m", TABLE))
    redfirst("export", "out.txt", "--names", "names.txt")
    redfirst("import", "matrix", "out.txt", "--names", "names.txt", "--store", "other.db")
    assert redfirst.json("hierarchy", "--store", "other.db") == redfirst.json("hierarchy")
    short = redfirst.write("short", "a\n")
    assert "names 1 tests, but the matrix has 3" in redfirst.refused("import", "matrix", "out.txt", "--names", short)
    assert "is the store itself" in redfirst.refused("export", str(redfirst.store))


def test_a_second_matrix_replaces_or_adds(redfirst):
    redfirst("import", "matrix", redfirst.write("m", TABLE))
    redfirst("import", "matrix", redfirst.write("n", "test,element\nb,h\nd,f\n"), "--add")
    redfirst("export", "out")
    assert content("out") == {"a": {"f", "g"}, "b": {"g", "h"}, "c": set(), "d": {"f"}}
    assert "dropped the earlier records of 2 tests" in redfirst("import", "matrix", "n")
    assert redfirst("export") == "test,element\nb,h\nd,f\n"


@pytest.mark.parametrize(
    "text",
    ["version\tfault\ttests\nv1\tx\t0 2\nv1\ty\t\n", "Faults\r\nFault;Version;Tests\r\nx;v1;a, c\r\n\r\ny;v1\r\n"],
)
def test_faults(redfirst, text):
    faults = read_faults(Path(redfirst.write("f", text)), ["a", "b", "c"])
    assert faults == [KnownFault("v1", "x", {0, 2}), KnownFault("v1", "y", set())]


def test_a_fault_of_an_unknown_test_is_refused(redfirst):
    with pytest.raises(UserError, match="line 2: no test '3'"):
        read_faults(Path(redfirst.write("f", "version\tfault\ttests\nv1\tx\t3\n")), ["0", "1", "2"])
