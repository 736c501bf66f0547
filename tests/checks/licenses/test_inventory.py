"""Reading and editing the table, in the forms that spreadsheets save."""

import csv
import io
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.checks.licenses.editor import InventoryEditor
from guards.checks.licenses.inventory import Inventory
from guards.errors import Unreadable

CLEAN = 'Component,Origin,License,Copyright\nant,u,MIT,"Zoë, Bo"\ncat,u,Zlib,Cy\n'
FORMS = {
    "clean": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "semicolons": lambda text: text.replace(",", ";").replace("; ", ", ").encode(),
    "tabs": lambda text: text.replace(",", "\t").replace("\t ", ", ").encode(),
    "title": lambda text: ('"Our licenses, 5\nsep=,\n,,,\n' + text).encode(),
    "header in capitals": lambda text: text.replace("Component,", " COMPONENT ,").encode(),
    "blank rows and notes": lambda text: text.replace("cat", '\n,,,\n# 5" wide\ncat').encode(),
    "footer": lambda text: (text + "\nChecked by legal, in May\n").encode(),
    "header twice": lambda text: text.replace("cat", "Component,Origin,License,\ncat").encode(),
    "stray spaces": lambda text: text.replace("ant,u,MIT,", " ant\xa0,u, MIT , ").encode(),
    "a tab before a quote": lambda text: text.replace(',"Zo', ',\t"Zo').encode(),
    "a comment like a header": lambda text: ("# Name, License\n" + text).encode(),
    "a header in a comment": lambda text: ("# " + text).encode(),
    "an indented comment": lambda text: text.replace("cat", "  # a, b, c, d, e\ncat").encode(),
    "a ruled line": lambda text: text.replace("ant", "---,---,:--,===\nant").encode(),
    "newline in a cell": lambda text: text.replace(", Bo", ",\r\nBo").encode(),
}


def read(data, encoding="utf-8", **headers):
    data = data if isinstance(data, bytes) else data.encode()
    return Inventory("list.csv", data, headers, encoding)


def cells(inventory, *roles):
    return [tuple(inventory.cell(row, role) for role in roles) for row in inventory.rows]


def with_rows(data, *names, encoding="utf-8", authors="Åsa"):
    editor = InventoryEditor(read(data, encoding))
    for name in names:
        editor.add({"name": name, "license": "ISC", "repository": "u", "authors": authors})
    return editor.result()


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_each_form_reads_as_the_clean_file_and_keeps_its_form(form):
    assert cells(read(form(CLEAN)), "name", "license", "authors") == [
        ("ant", "MIT", "Zoë, Bo"),
        ("cat", "Zlib", "Cy"),
    ]
    grown = CLEAN.replace("cat,", "bee,u,ISC,Åsa\ncat,") + "dog,u,ISC,Åsa\n"
    assert with_rows(form(CLEAN), "dog", "bee") == form(grown)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('name,license\na,MIT\nb,"MIT\nc,MIT\n', 3, "never closed"),
        ('name,license,x\nb,MIT,"x\nc,MIT,"y"\n', 2, "never closed"),
        ("name,license\na,MIT, GPL-3.0\n", 2, "3 cells but the header has 2"),
        ("name,license\na,MIT\n,Zlib\n", 3, "a license but no name"),
        ("name,license\na;MIT\n", 2, "separated by ';'"),
        ("Name,Crate,License\n", 1, "both `Name` and `Crate`"),
        ("title\nname,version\n", 2, "no license column"),
        ("a,MIT\nb,MIT\n", 1, "is a header"),
        ("name,license\n<<<<<<< HEAD\n", 2, "merge conflict"),
        ("PK\x03\x04\x14\0", 1, "save it as CSV"),
        ("name,license\n\0", 2, "NUL"),
        ("name,license\n".encode("utf-16-le"), 1, "set `encoding`"),
        ("name,license\n".encode("utf-16") + b"\xe9", 1, "does not go on as UTF-16"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(text, line, cause):
    with pytest.raises(Unreadable) as caught:
        read(text)
    assert cause in caught.value.cause
    assert caught.value.line == line


def test_a_configured_header_settles_a_tie_and_must_be_there():
    assert cells(read("Name,Crate,License\nx,k,MIT\n", name="crate"), "name") == [("k",)]
    with pytest.raises(Unreadable, match="no `Release`"):
        read(CLEAN, version="Release")


def test_the_layout_of_a_file():
    assert read(CLEAN.encode("utf-16")).layout == "component"
    assert read("Package Name,Version,License (SPDX)\n").layout == "packagename"
    assert read("license\tname\n").layout is None


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "a m-z"),
        ("b Z", "a b m-z Z"),
        ("Z b", "Z a b m-z"),
        ("z y c b", "z y m-z c b a"),
        ("c z b y", "c z b y a m-z"),
        ("b ma m-b mc n", "a b ma m-b mc m-z n"),
        ("b c x d e f g h n o p q", "a b c x d e f g h m-z n o p q"),
    ],
)
def test_new_rows_follow_the_order_of_the_file(before, after):
    text = "name,license\n" + "".join(f"{name},MIT\n" for name in before.split())
    assert cells(read(with_rows(text, "m-z", "a")), "name") == [(name,) for name in after.split()]


def test_new_rows_follow_an_order_by_license():
    text = "name,license\nx,0BSD\nb,ISC\nz,ISC\na,MIT\n"
    assert with_rows(text, "c").decode() == text.replace("z,", "c,ISC\nz,")


def test_an_update_keeps_the_other_cells_as_written():
    inventory = read('name,version,license,source\r\n k ,"1.0.0", MIT \r\nj,1,MIT')
    editor = InventoryEditor(inventory)
    editor.update(inventory.rows[0], {"version": "1.1.0", "license": "MIT", "source": "s"})
    editor.remove(inventory.rows[1])
    assert editor.result() == b'name,version,license,source\r\n k ,"1.1.0", MIT ,s'


def test_quotes_round_every_cell_are_kept_up():
    assert with_rows('"name","license"\n"a","MIT"\n', "b").endswith(b'\n"b","ISC"\n')


def test_what_a_legacy_encoding_lacks_becomes_a_question_mark():
    editor = InventoryEditor(read(CLEAN.encode("cp1252") + b"cow,u,MIT,\x81\n", "windows-1252"))
    editor.add({"name": "dog", "authors": "李 €"})
    assert editor.result().endswith(b"\x81\ndog,,,? \x80\n")


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16le", "utf-16be"])
def test_new_rows_take_the_configured_encoding(encoding):
    grown = with_rows(CLEAN.encode(encoding), "dog", encoding=encoding)
    assert grown == (CLEAN + "dog,u,ISC,Åsa\n").encode(encoding)


def test_a_byte_order_mark_outranks_the_configured_encoding():
    grown = with_rows(CLEAN.encode("utf-8-sig"), "dog", encoding="windows-1252")
    assert grown == (CLEAN + "dog,u,ISC,Åsa\n").encode("utf-8-sig")


def test_windows_1252_opens_and_keeps_its_bytes_with_no_config():
    data = 'Dépendance,License,Authors\nant\xa0,MIT,\xa0"Zoë, Bo"\n'.encode("cp1252")
    editor = InventoryEditor(inventory := read(data, name="DÉPENDANCE"))
    assert cells(inventory, "name", "license") == [("ant", "MIT")]
    editor.update(inventory.rows[0], {"license": "ISC"})
    editor.add({"name": "bee", "license": "ISC", "authors": "Al"})
    assert editor.result() == data.replace(b"MIT", b"ISC") + b"bee,ISC,Al\n"


@pytest.mark.parametrize(
    ("data", "line"), [(CLEAN.encode("cp1252"), 2), (CLEAN.encode() + b"cow,u,MIT,It\x92s\n", 4)]
)
def test_an_accent_is_not_written_where_the_encoding_is_in_doubt(data, line):
    with pytest.raises(Unreadable, match=r'`Åsa` can.t be added.*"windows-1252"') as caught:
        with_rows(data, "dog")
    assert caught.value.line == line


AWKWARD = st.text(' ,;\t|"\r\n#=+-@aé\u2028', max_size=12)


@given(st.lists(AWKWARD, max_size=4), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read(texts, delimiter):
    buffer = io.StringIO()
    rows = [("k", text, "MIT") for text in texts]
    csv.writer(buffer, delimiter=delimiter).writerows([("name", "description", "license"), *rows])
    expected = [("k", " ".join(text.split()), "MIT") for text in texts]
    assert cells(read(buffer.getvalue()), "name", "description", "license") == expected


@given(AWKWARD)
def test_what_is_written_is_one_cell_and_no_formula(text):
    editor = InventoryEditor(read("description,name,license\n"))
    editor.add({"name": "k", "license": "MIT", "description": text})
    _, (description, *rest) = csv.reader(io.StringIO(editor.result().decode()))
    assert rest == ["k", "MIT"]
    assert description.removeprefix("'") == " ".join(text.split())
    assert not description.startswith(("=", "+", "-", "@"))
    assert len(read(editor.result()).rows) == 1


@given(st.sampled_from([b"", b"name,license\n"]), st.binary(max_size=30) | AWKWARD.map(str.encode))
def test_any_bytes_are_refused_or_survive_an_edit(head, tail):
    with suppress(Unreadable):
        before = cells(read(head + tail), "name", "license")
        assert with_rows(head + tail) == head + tail
        try:
            after = cells(read(with_rows(head + tail, "new")), "name", "license")
        except Unreadable as fault:
            pytest.fail(str(fault))
        assert sorted(after) == sorted([*before, ("new", "ISC")])
