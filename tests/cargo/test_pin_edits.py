"""A repin changes the pin and nothing else, in every way of writing a dependency."""

import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st

from guards.cargo.manifest import Manifest
from guards.cargo.pin import PIN_KEYS, read_pin
from guards.cargo.pin_edits import pin_edits, removal_edits
from tests.support.in_process import toml_file

HEAD = '[package]\nname = "ex"\n'
URL = "https://example.com/k"
RELEASE, TAG, PATH = {"version": "0.8"}, {"git": URL, "tag": "v2"}, {"path": "../k"}


def edited(text, edits_of):
    document = toml_file(text, "ex/Cargo.toml")
    declaration = next(d for d in Manifest(document).declarations if d.crate == "k")
    return document.file.edited(edits_of(declaration)).decode()


def repinned(text, fields):
    return edited(text, lambda declaration: pin_edits(declaration, read_pin(fields, "ex")))


@pytest.mark.parametrize(
    ("before", "fields", "after"),
    [
        (
            'k = { version = "0.7" } # other 0.7 needs this',
            RELEASE,
            'k = { version = "0.8" } # other 0.7 needs this',
        ),
        ("k   = '0.7'", RELEASE, "k   = '0.8'"),
        ('k   = "0.7"', TAG, f'k   = {{ git = "{URL}", tag = "v2" }}'),
        ('k = { path = "x" }', RELEASE, 'k = "0.8"'),
        ('k = {optional=true,path="x"}', TAG, f'k = {{optional=true,git="{URL}", tag="v2"}}'),
        (
            f'k = {{ git = "{URL}", optional = true, rev = "a" }}',
            PATH,
            'k = { path = "../k", optional = true }',
        ),
        (
            'k.path = "x" # here\nk.optional = true',
            TAG,
            f'k.git = "{URL}" # here\nk.tag = "v2"\nk.optional = true',
        ),
        (
            f'[dependencies.k]\ngit      = "{URL}"\nbranch   = "b" # why\noptional = true',
            RELEASE,
            '[dependencies.k]\nversion  = "0.8"\n# why\noptional = true',
        ),
        (f'k = {{\n  git = "{URL}",\n  rev = "a",\n}}', RELEASE, 'k = {\n  version = "0.8",\n}'),
    ],
)
def test_only_the_pin_changes(before, fields, after):
    start = HEAD + "[dependencies]\n"
    assert repinned(start + before, fields) == start + after


def test_tables_keep_their_order():
    text = HEAD + '[[bin]]\nname = "a"\n\n[dependencies]\nk = "0.7"\n\n[[bin]]\nname = "b"\n'
    assert repinned(text, RELEASE) == text.replace("0.7", "0.8")


PINS = st.sampled_from(
    [
        RELEASE,
        TAG,
        PATH,
        {"git": URL},
        {"git": URL, "rev": "a", "version": "1"},
        {"version": "1", "registry": "r"},
        {"path": "p", "version": "1"},
    ]
)


@st.composite
def manifests(draw, table):
    fields = draw(PINS) | draw(
        st.sampled_from([{}, {"features": ["a"]}, {"features": [], "package": "k"}])
    )
    pairs = [
        f"{key}{draw(st.sampled_from([' = ', '=', '   = ']))}{fields[key]!r}"
        for key in draw(st.permutations(list(fields)))
    ]
    comment = draw(st.sampled_from(["", " # kept, {k}"]))
    lines = f"{comment}\n"
    body = draw(
        st.sampled_from(
            [
                f"[{table}]\nk = {{ {', '.join(pairs)} }}{comment}",
                f"[{table}]\nk = {{\n  {f',{lines}  '.join(pairs)}{draw(st.sampled_from(['', ',']))}{lines}}}",
                f"[{table}]\nk = {{ {f'{lines}, '.join(pairs)} }}",
                f"[{table}.k]\n{lines.join(pairs)}{comment}",
                f"[{table}]\n" + lines.join(f"k.{pair}" for pair in pairs),
                f"{table} = {{ j = '1', {', '.join(f'k.{pair}' for pair in pairs)} }}",
                f"{table} = {{ k = {{ {', '.join(pairs)} }}, j = '1' }}",
            ]
        )
    )
    text = (
        body + "\n" + HEAD
        if not body.startswith("[")
        else HEAD + body + draw(st.sampled_from(["", "\n"]))
    )
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


@given(manifests("dependencies"), PINS)
def test_any_spelling_takes_any_pin(text, fields):
    result = repinned(text, fields)
    expected, actual = tomli.loads(text), tomli.loads(result)
    old, new = expected["dependencies"].pop("k"), actual["dependencies"].pop("k")
    others = {key: value for key, value in old.items() if key not in PIN_KEYS}
    assert ({"version": new} if isinstance(new, str) else new) == others | fields
    assert actual == expected
    assert result.count("# kept") == text.count("# kept")
    assert result.count("\r\n") == (result.count("\n") if "\r" in text else 0)


@given(manifests("patch.crates-io"))
def test_any_spelling_of_a_patch_can_be_removed(text):
    result = tomli.loads(edited(text, removal_edits))
    assert result.get("patch", {}).get("crates-io", {}) == ({"j": "1"} if "j = " in text else {})
    assert result["package"] == {"name": "ex"}


@pytest.mark.parametrize(
    ("key", "text", "spelled"),
    [
        ("tag", "v2.0.1", "2.0.1"),
        ("tag", "sha2-v0.10.8-rc.1", "0.10.8-rc.1"),
        ("tag", "v1.2.3.4", None),
        ("tag", "2024.01.15", None),
        ("tag", "v01.2.3", None),
        ("version", "^0.3", "0.3"),
        ("version", ">= 1.2.3-rc.1, <2", "1.2.3-rc.1"),
        ("version", ">1.2.3", None),
        ("version", "1.x", None),
    ],
)
def test_the_version_that_a_pin_spells(key, text, spelled):
    source = {"git": "https://example.com/k"} if key == "tag" else {}
    assert read_pin({key: text, **source}, "").spelled_version == spelled
