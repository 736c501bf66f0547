import json
from functools import reduce

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.checks.search.json_nodes import json_nodes
from guards.checks.search.node import DottedKey
from guards.errors import Unreadable
from guards.repo.text import TextFile

DOCUMENTS = st.recursive(
    st.text() | st.integers() | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def scalars(text):
    return [n for n in json_nodes(TextFile("a.json", text.encode())) if n.value is not None]


def leaves(value):
    if isinstance(value, dict | list):
        return sum(map(leaves, value.values() if isinstance(value, dict) else value))
    return value is not None


@given(DOCUMENTS, st.sampled_from([",", ", /* ] */ ", ', // "x\r\n']), st.booleans())
def test_every_span_holds_the_value_at_its_key(document, comma, only_ascii):
    text = json.dumps(document, separators=(comma, " : "), ensure_ascii=only_ascii)
    found = scalars(text)
    assert len(found) == leaves(document)
    for scalar in found:
        value = reduce(lambda data, step: data[step], scalar.key, document)
        assert json.loads(text[scalar.start : scalar.end]) == value
        assert scalar.value == (value if isinstance(value, str) else json.dumps(value))


@given(st.text('{}[]",:\\/*u1-e. \n', max_size=12))
def test_only_invalid_json_is_refused(text):
    try:
        scalars(text)
    except Unreadable:
        with pytest.raises(json.JSONDecodeError):
            json.loads(text)


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("", "expected a value, found the end of the file", 1),
        ('{\n<<<<<<< HEAD\n"a": 1}', "merge conflict marker", 2),
        ('{"a":\n"b}', "never closed", 2),
        ('["\\q"]', "bad escape", 1),
        ("{}\n{}", "expected the end of the file", 2),
        ("[" * 5000, "nested more than 100 deep", 1),
    ],
)
def test_a_fault_has_its_cause_and_line(text, cause, line):
    with pytest.raises(Unreadable, match=cause) as caught:
        scalars(text)
    assert caught.value.line == line


@given(st.lists(st.text(st.characters(exclude_characters='"')), min_size=1, max_size=4))
def test_quoted_parts_name_exactly_their_path(parts):
    key = DottedKey(".".join(f'"{part}"' for part in parts))
    assert key.names(tuple(parts))
    assert not key.names((*parts[:-1], parts[-1] + "x"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": NaN}', "found `NaN`"),
        ('{"a": -Infinity}', "found `-Infinity`"),
        ("```json\n{}\n```", "found a Markdown fence"),
        ('{"a":\xa01}', "found an invisible character, U\\+00A0"),
        ("{\0}\0", "NUL byte, as a binary file or UTF-16"),
    ],
)
def test_invalid_json_has_its_cause_named(text, cause):
    with pytest.raises(Unreadable, match=cause):
        scalars(text)


def test_a_json_comment_ends_at_a_carriage_return():
    assert [node.value for node in scalars('{\r// pin\r"a": "1.8"\r}')] == ["1.8"]
