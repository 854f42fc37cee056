"""No row below the header can be taken for it, or be quoted in a refusal."""

import pytest

from hushfit.exceptions import InputError

pytestmark = pytest.mark.filterwarnings("error")

ROWS = ["", "1", "1,2", "secret;y;z;w", "secret,y,z,w", 'a";y;secret', "yy,secret,a,b"]
ROWS += ['1,";y;secret;a;b",0', '1,2,"\n3,4,5\n"']
WRAPPED = [f"q{k} a" for k in range(60)]


@pytest.mark.parametrize(
    ("top", "expect", "outcome"),
    [
        ("salary", [], ("salary",)),
        (",salary", [], ("salary",)),
        (",0,1", [], ("0", "1")),
        ("\n\na,b", [], ("a", "b")),
        ("Survey of 2024\na,b", [], "--header-row"),
        ("Survey,,\na,b,c", [], "--header-row"),
        ("monthly pay", [], "--header-row"),
        ("# a,b", [], "--header-row"),
        ("first name, age", [], "--header-row"),
        ("NA,NA", [], "--column-names"),
        ("Name:,y", ["y"], "--header-row"),
        ("Survey of 2024\n# a\nx,y", ["y"], ("x", "y")),
        ('"Survey\nx,y', ["y"], ("x", "y")),
        ('x,"a;",y', ["y"], ("x", "a;", "y")),
        ('x,"pay, in\nUSD",y', ["y"], ("x", "pay, in USD", "y")),
        ('"pay\nnet, USD",y', ["y"], ("pay net, USD", "y")),
        ('x,"a\nb",y,"c\nd"', ["y"], ("x", "a b", "y", "c d")),
        ("y" + "".join(f',"q{k}\na"' for k in range(60)), ["y"], ("y", *WRAPPED)),
        ('y,"pay, in\nUSD",a,b', ["y"], ("y", "pay, in USD", "a", "b")),
        ('y, "pay, in\nUSD", a, b', ["y"], "each name on one line"),
        ('y,"pay,in\nUSD",a,b', ["y"], "each name on one line"),
        ('y,"pay,in\n",a', ["y"], "each name on one line"),
        ('"pay\nnet, USD",a', [], "each name on one line"),
        ("salary", ["salry"], "did you mean 'salary'"),
        ("salary", ["secrets"], "check the spelling"),
    ],
)
def test_the_top_of_the_file_alone_settles_the_header(saved, top, expect, outcome):
    outcomes = set()
    for row in ROWS:
        try:
            outcomes.add(saved(f"{top}\n{row}\n", expect=expect).names)
        except InputError as refusal:
            outcomes.add(str(refusal))
    (found,) = outcomes
    assert outcome in found if isinstance(outcome, str) else found == outcome


def test_the_option_settles_a_line_that_may_be_a_name_or_a_title(saved):
    assert saved("monthly pay\n1\n", header_row=1).names == ("monthly pay",)
    assert saved("Clinic export\na,b\n", header_row=2).names == ("a", "b")


def test_a_first_line_that_is_a_list_does_not_make_json_lines_a_document(saved, rows_of):
    table = saved('[{"y": 0}]\n{"y": 1}\n{"y": 2}\n', "t.json", expect=["y"])
    assert rows_of(table)[1:] == [["1"], ["2"]]
    for document in ('[\n{"y": 1},\n{"y": 2}\n]', '{\n "y": 1\n}\n{\n "y": 2\n}'):
        with pytest.raises(InputError, match="one JSON document"):
            saved(document, "t.json")


@pytest.mark.parametrize("content", [b"", b"1,2\n", b"\x1f\x8b,2\n"])
def test_without_a_header_the_name_alone_says_that_a_file_is_packed(saved, rows_of, content):
    with pytest.raises(InputError, match="rename it"):
        saved(content, "t.csv.gz", column_names=("x", "y"))
    assert len(rows_of(saved(content, "t.csv", column_names=("x", "y")))) == content.count(b"\n")


@pytest.mark.parametrize("encoding", ["iso-2022-jp", "utf-7", "unicode_escape"])
def test_an_encoding_in_which_a_cell_can_reach_other_rows_is_refused(saved, encoding):
    with pytest.raises(InputError, match="convert the file to UTF-8"):
        saved("x,y\n", encoding=encoding)


def test_a_json_line_with_two_byte_order_marks_reads_alike_in_any_place(saved, rows_of):
    line = b"\xef\xbb\xbf" * 2 + b'{"y": 1, "name": "Jos\xe9"}\n'
    first = rows_of(saved(line, "t.jsonl", column_names=("y",)))
    later = rows_of(saved(b'{"y": 0}\n' + line, "t.jsonl", column_names=("y",)))
    assert first == later[1:] == [["1"]]
