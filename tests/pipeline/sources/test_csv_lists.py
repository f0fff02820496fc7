"""Lists as spreadsheets save them."""

from pathlib import Path

import pytest

from lookalike.core.errors import SourceError
from support.listings import listed, rows

CLEAN = """\
path,label,year,price,sold,taken,code
pictures/a.png,007,2019,1.5,true,2024-05-31,01
pictures/é.png,NA,,-20,false,2024-01-02 10:30,2
"""
EXPECTED = [
    (
        "a.png",
        "007",
        {"year": 2019, "price": 1.5, "sold": True, "taken": "2024-05-31T00:00:00Z", "code": "01"},
    ),
    ("é.png", "NA", {"price": -20.0, "sold": False, "taken": "2024-01-02T10:30:00Z", "code": "2"}),
]
SAME = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace("1.5", "1,5"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "blank rows": CLEAN.replace("\n", "\n,,,,,,\n\n"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "title": "Image,,,,,,\nExported today, by me\n\n" + CLEAN,
    "quotes": "\n".join(
        ",".join(f'"{cell}"' for cell in line.split(",")) for line in CLEAN.splitlines()
    ),
    "other names": CLEAN.replace("path,label", "File Name,CLASS"),
    "missing number": CLEAN.replace("NA,,", "NA,NA,"),
    "Windows paths": CLEAN.replace("/", "\\"),
    "macOS accents": CLEAN.replace("é", "e\u0301"),
}


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "pictures").mkdir()
    for name in ("a.png", "é.png", "b, c.png"):
        (tmp_path / "pictures" / name).touch()

    def save(text, name="list.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_result(saved, form, caplog):
    assert rows(saved(SAME[form])) == EXPECTED
    assert not caplog.text


def test_bare_paths_need_no_header(saved):
    found = rows(saved("./pictures/a.png\npictures/b, c.png\n", "list.txt"))
    assert found == [("a.png", None, {}), ("b, c.png", None, {})]


@pytest.mark.parametrize(
    ("clean", "typed", "column"),
    [("2024-05-31", "01/02/2024", "taken"), ("1.5", '"1,234"', "price"), ("1.5", "$1.50", "price")],
)
def test_a_figure_that_would_be_a_guess_stays_text_and_is_named(
    saved, caplog, clean, typed, column
):
    assert rows(saved(CLEAN.replace(clean, typed)))[0][2][column] == typed.strip('"')
    assert f"{column!r}" in caplog.text and "on line 2" in caplog.text


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        (CLEAN, "utf-16", "save it as CSV UTF-8"),
        (CLEAN, "cp1252", "save it as CSV UTF-8"),
        ("\n\n", "utf-8", "the list is empty"),
        (CLEAN.replace("007", '"007'), "utf-8", "line 2 is not valid CSV"),
        (CLEAN.replace("year", "label"), "utf-8", "two of its columns are named 'label'"),
        (CLEAN.replace("path", "photo"), "utf-8", "its columns are 'photo', 'label', 'year'"),
        ("pictures/a.png,cat,2024\n", "utf-8", "line 1 has more than a path and a label"),
    ],
)
def test_a_list_that_cannot_be_read_names_the_cause(saved, text, encoding, cause):
    with pytest.raises(SourceError, match=cause):
        listed(saved(text, encoding=encoding))


def test_an_unquoted_comma_fails_its_row_alone(saved):
    found = listed(saved("path,label\npictures/b, c.png,x\npictures/a.png,y\n"))
    assert [each.label for each in found.rows] == ["y"]
    assert [Path(each.uri).name for each in found.failures] == ["list.csv#line=2"]


def test_a_late_value_decides_the_kind_of_the_whole_column(saved):
    found = listed(saved("path,size\n" + "pictures/a.png,1\n" * 5000 + "pictures/a.png,2.5\n"))
    assert found.fields == {"size": "number"}
    assert repr(found.rows[0].metadata) == "{'size': 1.0}"
