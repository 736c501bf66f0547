"""Sources, and reading and writing locks."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.cargo.lock_reader import read_any_toml, read_as_cargo_wrote, read_lock
from guards.cargo.lock_writer import render_lock, rewrite_lock
from guards.cargo.resolution import resolution_of
from guards.cargo.source import git_source, parse_origin
from guards.errors import Unreadable
from guards.repo.text import TextFile
from tests.support.locks import CRATES_IO, entry, lock_text

GIT = f"git+https://example.com/k?tag=v1#{'a' * 40}"


def file_of(text):
    return TextFile("Cargo.lock", text.encode())


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("https://example.com/k.git/", "https://EXAMPLE.com:443/k", True),
        ("http://github.com/Org/K.git", "https://github.com/org/k", True),
        ("file:///a b/é", "file:///a%20b/%C3%A9", True),
        ("https://example.com/K", "https://example.com/k", False),
        ("ssh://git@github.com/org/k", "https://github.com/org/k", False),
    ],
)
def test_source_identity(one, other, same):
    assert (git_source(one) == git_source(other)) == same


def test_refs_are_form_decoded_and_the_commit_is_no_part_of_a_source():
    origin = parse_origin("git+https://example.com/k?branch=fix%2Fa%2Bb#abc")
    assert origin.source == git_source("https://example.com/k", "branch", "fix/a+b")
    assert origin.source != git_source("https://example.com/k")
    assert origin.spelled(3) == "git+https://example.com/k?branch=fix/a+b#abc"


@given(
    st.sampled_from(["git+", "registry+", "sparse+", ""]),
    st.text("htps:/?#=&%+@.agitbranch é", max_size=30),
)
def test_any_source_is_parsed_or_refused(kind, rest):
    for text in (kind + rest, f"{kind}https://{rest}"):
        try:
            origin = parse_origin(text)
        except ValueError:
            continue
        assert parse_origin(origin.spelled()) == origin


def test_one_release_from_two_sources_is_two_packages_with_an_edge_to_each():
    edges = [f"k 1.0.0 ({CRATES_IO})", "k 1.0.0 (git+https://example.com/k?tag=v1)"]
    text = lock_text(
        entry("a", "0.1.0", None, edges), entry("k", "1.0.0"), entry("k", "1.0.0", GIT)
    )
    lock = read_lock(file_of(text))
    assert lock.dependencies(lock.packages[0]) == list(lock.packages[1:])
    assert render_lock(resolution_of(lock), 4) == text


@pytest.mark.parametrize(
    ("needs", "local", "targets"),
    [
        ("k", "a", {"k 1.0.0"}),
        # A [patch] leads to a path package, and without it the edge dangles.
        ("a", "a", {"a 0.1.0"}),
        ("a", "b", {None}),
        # A path package of the same name makes the edge ambiguous.
        ("k", "k", {None}),
    ],
)
def test_locks_with_the_same_third_party_entries_each_follow_their_own_edges(needs, local, targets):
    shared = entry("j", "1.0.0", needs=[needs]), entry("k", "1.0.0")
    other, lock = (
        read_lock(file_of(lock_text(entry(name, "0.1.0", None), *shared))) for name in ("z", local)
    )
    assert other.third_party_targets
    assert {p and f"{p.name} {p.version}" for p in lock.third_party_targets} == targets
    assert [len(other.named("k")), len(lock.named("k"))] == [1, 1 + (local == "k")]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "the lock is empty"),
        ("# only\n", 1, "lists no package"),
        ("version = '4'\n", 1, "lock format `'4'` is not known: `version` is the number"),
        ("version = 5\n", 1, "lock format `5` is not known"),
        ("version = 4\n<<<<<<< ours\n", 2, "merge conflict marker"),
        (lock_text(entry("k", "1.0")), 5, "`1.0` is not a version"),
        (lock_text(entry("k", "1.0.0", "svn+x")), 6, "not a registry, sparse or git source"),
        (lock_text(entry("k", "1.0.0"), entry("k", "1.0.0")), 9, "listed twice"),
        ('version = 4\n[[package]]\nname = "k"\n', 2, "needs a string as its `version`"),
        ("package = 3", 1, "must be a list of tables"),
        ("a = " + "[" * 5000 + "]" * 5000, 1, "nested more than 100 deep"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_lock_gets_its_line_and_cause(text, line, cause):
    with pytest.raises(Unreadable) as caught:
        read_lock(file_of(text))
    assert (caught.value.line, cause in caught.value.cause) == (line, True), caught.value


NAMES = st.sampled_from(["a", "b", "c-d", "e_f"])
ENTRIES = st.builds(
    entry,
    NAMES,
    st.sampled_from(["1.0.0", "1.1.0", "0.2.1-rc.1+x", "2.0.0"]),
    st.sampled_from([None, CRATES_IO, GIT]),
    st.lists(NAMES | st.just("a 1.0.0") | st.just(f"b 2.0.0 ({CRATES_IO})"), max_size=3),
)
SCRAPS = st.sampled_from(
    [
        "",
        "\n",
        "\r",
        "\r\n",
        " ",
        "#",
        "# c\n",
        '"',
        "'",
        "\\",
        ",",
        "]",
        "\x00",
        "é",
        "\n[[package]]\n",
        "\n[metadata]\n",
        'x = """',
        "version = 3\n",
        'replace = "a"\n',
    ]
)


@st.composite
def lock_texts(draw):
    text = draw(st.sampled_from(["", "# head\n"])) + lock_text(
        *draw(st.lists(ENTRIES, min_size=1, max_size=4))
    )
    text = draw(
        st.sampled_from([text, text.replace("version = 4\n", ""), text.replace("\n", "\r\n")])
    )
    for _ in range(draw(st.integers(0, 2))):
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(SCRAPS) + text[at + draw(st.integers(0, 3)) :]
    return text


def content(lock):
    fields = ("name", "version", "source")
    return lock.format, [
        (p.slot, p.version, p.origin, p.checksum, p.edges, [lock.location(p, f) for f in fields])
        for p in lock.packages
    ]


@given(lock_texts())
def test_the_quick_reader_agrees_with_the_parser_or_stands_back(text):
    quick = read_as_cargo_wrote(file_of(text))
    try:
        full = read_any_toml(file_of(text))
    except Unreadable:
        assert quick is None
    else:
        assert quick is None or content(quick) == content(full)


@given(lock_texts())
def test_a_rewritten_lock_reads_back_the_same(text):
    file = file_of(text)
    try:
        lock = read_lock(file)
    except Unreadable:
        return
    again = read_lock(TextFile("Cargo.lock", rewrite_lock(file, lock, resolution_of(lock))))
    assert resolution_of(again).nodes.keys() == resolution_of(lock).nodes.keys()
    assert [n.version for n in resolution_of(again).nodes.values()] == [
        resolution_of(lock).nodes[slot].version for slot in resolution_of(again).nodes
    ]


def test_cargos_own_lock_is_read_quickly_and_written_to_the_byte(repo, registry, upstream):
    registry.publish("k", "0.1.0 0.9.0 0.10.0")
    remote = upstream({"k": ""})
    remote.repository.git("branch", "feat/x")
    repo.package("local", name="k")
    lines = [
        'k = "0.1"',
        'nine = { package = "k", version = "0.9" }',
        'ten = { package = "k", version = "0.10" }',
    ]
    lines += ['here = { package = "k", path = "../local" }']
    lines += [
        f"{key} = {remote.pin('branch', b)[:-1]}, package = 'k' }}"
        for key, b in {"x": "feat/x", "y": "main"}.items()
    ]
    repo.workspace("ex", "\n".join(lines))
    repo.lock("ex")
    file = file_of(repo.read("ex/Cargo.lock"))
    lock = read_as_cargo_wrote(file)
    assert rewrite_lock(file, lock, resolution_of(lock)).decode() == file.text
    for old_format in (1, 2, 3):
        repo.write("ex/Cargo.lock", render_lock(resolution_of(lock), old_format))
        assert read_lock(file_of(repo.read("ex/Cargo.lock"))).format == old_format
        assert repo.cargo_accepts("ex")
