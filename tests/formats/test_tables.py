import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fairtrial.formats.tables import Table, write_table
from fairtrial.model import InputError


@pytest.fixture
def table(tmp_path):
    def make(content, expect=()):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Table(path, expect)

    return make


SAME_TABLE = {
    "clean": "id,label\n007,a\n8,b\n",
    "bom and crlf": "\ufeffid,label\r\n007,a\r\n8,b",
    "old mac": "id,label\r007,a\r8,b\r",
    "semicolons": "id;label\n007;a\n8;b\n",
    "tabs": "id\tlabel\n007\ta\n8\tb\n",
    "spaces": 'id , label \n007, "a"\n8, b\n',
    "empty rows": "\nid,label\n007,a\n   \n,\n8,b\n\n,\n",
    "trailing separator": "id,label,\n007,a,\n8,b,\n",
    "title": "My data,\n,\nid,label\n007,a\n8,b\n",
    "separator hint": "sep=;\nid;label\n007;a\n8;b\n",
}


@pytest.mark.parametrize("expect", [(), ("ID",)])
@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_file_reads_the_same_however_it_was_saved(table, form, expect):
    read = table(SAME_TABLE[form], expect)
    assert (read.header, list(read)) == (["id", "label"], [["007", "a"], ["8", "b"]])


def test_export_details_above_a_known_header_are_passed_over(table):
    read = table("Exported,2024-01-02\nBy,Ann\n\nid,label\n1,a\n", ["id"])
    assert list(read.numbered()) == [(5, ["1", "a"])]


def test_a_known_name_among_the_data_is_not_taken_for_the_header(table):
    assert table("word,kind\nid,noun\n", ["id"]).header == ["word", "kind"]


def test_one_column_may_hold_other_separators(table):
    assert list(table("input\na; b\nc; d\n", ["input"])) == [["a; b"], ["c; d"]]


def test_columns_are_found_in_any_letter_case(table):
    read = table("Numeric Label,ID,id\n1,2,3\n")
    assert [read.find("label", "numeric_label"), read.find("id"), read.find("x")] == [0, 2, None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t.csv: is empty"),
        ("a,b,a\n1,2,3\n", "t.csv:1: the header has 2 columns called 'a'"),
        ('a,b\n"x\ny",2\n1,2,3\n', "t.csv:4: the row has 3 cells, and the header has 2"),
        ('a,b\n1,2\n"open,2\n3,4\n', "t.csv:3: the row cannot be read"),
        (b"a,b\n\xe9,2\n", "t.csv: is not UTF-8 text"),
    ],
)
def test_errors_name_the_file_and_the_line(table, content, message):
    with pytest.raises(InputError, match=message):
        list(table(content))


def numbers(read):
    return read.numbers(*read.columns(1), 1)


def test_a_decimal_comma_is_read_where_it_can_mean_nothing_else(table):
    assert numbers(table("id;y\na;12,5\nb;1,250\nc;3\n")) == [12.5, 1.25, 3]


@pytest.mark.parametrize("cell", ["1,250.5", "1.250,5", "1\u00a0250,5", "1'250.5"])
def test_thousands_may_be_parted(table, cell):
    assert numbers(table(f"id;y\na;{cell}\nb;3\n")) == [1250.5, 3]


@pytest.mark.parametrize("cell", ["1,250", "1,2,3", "nan", "inf", "", "12 kg"])
def test_a_doubtful_number_is_refused_at_its_line(table, cell):
    with pytest.raises(InputError, match=r"t\.csv:4: y is"):
        numbers(table(f"id;y\na;1\n\nb;{cell}\n"))


CELL = st.text(st.characters(codec="utf-8", exclude_characters="\r"), min_size=1).filter(
    lambda text: text == text.strip()
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.lists(CELL, min_size=2, max_size=2), max_size=5))
def test_what_is_written_is_read_back(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(path, ["id", "text"], rows)
    assert list(Table(path, ["id"])) == rows
