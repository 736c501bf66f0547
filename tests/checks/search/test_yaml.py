from functools import reduce

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from guards.checks.search.node import DottedKey
from guards.checks.search.yaml_nodes import yaml_nodes
from guards.errors import Unreadable
from guards.repo.text import TextFile

WORDS = st.text("aé😀1.:'\"#", min_size=1, max_size=4)
DOCUMENTS = st.recursive(
    WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)
ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 30}]\n" for n in range(9))


def nodes(text, key=None):
    return yaml_nodes(TextFile("a.yml", text.encode()), key and DottedKey(key))


@given(DOCUMENTS, st.booleans(), st.sampled_from(["\n", "\r\n"]))
def test_every_span_holds_the_value_at_its_key(document, is_flow, newline):
    text = yaml.dump([document], default_flow_style=is_flow, allow_unicode=True, line_break=newline)
    for node in nodes(text):
        value = reduce(lambda data, step: data[step], node.key, [document])
        assert node.value == (value if isinstance(value, str) else None)
        assert node.value is None or yaml.safe_load(text[node.start : node.end]) == value


def test_keys_stay_text_and_merges_are_followed():
    text = "base: &b {v: 1, w: 2}\non: {<<: [*b], v: 1.10, x: ~}\n"
    found = {node.key[1]: (node.value, node.is_alias) for node in nodes(text, "on.*")}
    assert found == {"v": ("1.10", False), "w": ("2", True), "x": (None, False)}


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ("a: 1\n\tb: 2", "tab character", 2),
        ("a:\n\tb: 2", "indent with spaces", 2),
        ("a:\xa01\nb: 2", "line 1 has a no-break space", 2),
        ("```yaml\na: 1", "Markdown fence", 1),
        ("a: 1\na: 2", "the key `a` is given twice", 2),
        ("a: 1\nb: *c", "no anchor", 2),
        ("a: &a [*a]", "no anchor", 1),
        ("a: 1\nb: \0", "U.0000", 2),
        ("a: 1\n<<<<<<< HEAD\nb: 1\n", "merge conflict marker", 2),
        ("[" * 500, "nested more than 100 deep", 1),
    ],
)
def test_an_error_has_its_cause_and_line(text, cause, line):
    with pytest.raises(Unreadable, match=cause) as caught:
        nodes(text)
    assert caught.value.line == line


def test_aliases_that_multiply_are_refused(monkeypatch):
    monkeypatch.setattr("guards.checks.search.yaml_nodes._MAX_ALIASED", 1000)
    with pytest.raises(Unreadable, match="aliases stand for more than"):
        nodes(ALIASES, "a9" + ".*" * 10)
