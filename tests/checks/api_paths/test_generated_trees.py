"""Generated imports, judged after the fix by tree-sitter and by rustc."""

import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guards.finding import Edit
from tests.checks.api_paths.support import CONFIG, CRATES, fixed, sites

# Each item as it was known, and where it is now. A last `*` is a glob.
ITEMS = {
    "gpu::Context": "gpu::Context",
    "gpu::Config1D": "gpu::Config1D",
    "gpu::simt::Grid": "gpu::simt::Grid",
    "gpu::Config": "gpu::simt::Config",
    "gpu::memory": "gpu::simt::memory",
    "gpu::memory::*": "gpu::simt::memory::*",
    "gpu::memory::Buffer": "gpu::simt::memory::Buffer",
    "gpu::memory::Pool": "alloc_rt::Pool",
    "gpu::memory::Peer": "gpu::peer::Peer",
    "gpu::Stream": "gpu::Queue",
    "gpu::Event": "sync_rt::Signal",
    "gpu::graph": "gpu::graph::v1",
    "gpu::graph::Node": "gpu::graph::v1::Node",
    "gpu::graph::v1::Edge": "gpu::graph::v1::Edge",
    "gpu::legacy::io": "gpu::fs",
    "gpu::legacy::io::File": "gpu::fs::File",
    "gpu::First": "gpu::simt::Third",
    "gpu::Kind": "gpu::r#type::Kind",
    "old_rt::Task": "new_rt::Task",
    "alloc_rt::gpu::Stream": "alloc_rt::gpu::Stream",
}
GAPS = ["", "", " ", " ", "\n    "]
COMMENTS = [" /* Config, } */ ", " // memory };\n"]


def generate(chance):
    """A statement, and the (new path, name) of all that it imports."""
    gaps = GAPS + COMMENTS * (chance.random() < 0.3)
    leaves, names = [], set()
    for old in chance.sample(sorted(ITEMS), chance.randint(1, 7)):
        name = old.rpartition("::")[2]
        is_aliased = name != "*" and (name in names or chance.random() < 0.2)
        leaves.append((old.split("::"), f"Alias{len(leaves)}" if is_aliased else name, ITEMS[old]))
        names.add(name)

    def member(leaf, depth):
        path, name, _ = leaf
        written = f"::{chance.choice(gaps[:2] * 4 + gaps)}".join(path[depth:]) or "self"
        return written if name == path[-1] else f"{written} as {name}"

    def members(leaves, depth):
        by_head = {}
        for leaf in leaves:
            by_head.setdefault(tuple(leaf[0][depth : depth + 1]), []).append(leaf)
        for head, below in by_head.items():
            can_group = head and head[0].islower()
            if can_group and chance.random() < 0.8:
                yield f"{head[0]}::{joined(list(members(below, depth + 1)))}"
            else:
                yield from (member(leaf, depth) for leaf in below)

    def joined(parts):
        if len(parts) == 1 and not parts[0].startswith("self") and chance.random() < 0.7:
            return parts[0]
        inside = ",".join(chance.choice(gaps) + part for part in parts)
        return "{" + inside + chance.choice(["", ","]) + chance.choice(gaps) + "}"

    opening = chance.choice(
        ["use ", "use ", "pub use ", "pub(crate) use ::", "#[cfg(all())]\nuse "]
    )
    statement = f"{opening}{joined(list(members(leaves, 0)))};"
    return statement, sorted((new, name) for _, name, new in leaves)


def imports(source):
    tree_sitter = pytest.importorskip("tree_sitter")
    rust = tree_sitter.Language(pytest.importorskip("tree_sitter_rust").language())
    # The grammar has no `use ::{...}`.
    source = re.sub(r"/\*.*?\*/|//.*", " ", source).replace("use ::", "use ")
    root = tree_sitter.Parser(rust).parse(source.encode()).root_node
    assert not root.has_error, source

    def words(node):
        return re.findall(r"[\w#*]+", node.text.decode())

    def flatten(node, prefix):
        field = node.child_by_field_name
        if node.type == "use_list":
            return [leaf for child in node.named_children for leaf in flatten(child, prefix)]
        if node.type == "scoped_use_list":
            return flatten(field("list"), prefix + words(field("path")))
        is_aliased = node.type == "use_as_clause"
        path = [w for w in prefix + words(field("path") if is_aliased else node) if w != "self"]
        return [("::".join(path), words(field("alias"))[0] if is_aliased else path[-1])]

    statements = (node for node in root.children if node.type == "use_declaration")
    return sorted(
        leaf for s in statements for leaf in flatten(s.child_by_field_name("argument"), [])
    )


@given(st.randoms(), st.sampled_from(["", "/// ", "//! # ", "> ", "    # "]), st.booleans())
def test_a_fixed_tree_imports_the_moved_items_under_their_old_names(chance, leader, is_crlf):
    statement, wanted = generate(chance)
    newline = "\r\n" if is_crlf else "\n"
    text = fixed("".join(leader + line + newline for line in statement.split("\n")))
    assert sites(text) == []
    lines = text.removesuffix(newline).split(newline)
    assert all(line.startswith(leader) and "\n" not in line for line in lines)
    source = "\n".join(line.removeprefix(leader) for line in lines)
    assert imports(source) == wanted
    assert [source.count(c.strip()) for c in COMMENTS] == [
        statement.count(c.strip()) for c in COMMENTS
    ]
    assert source.count("#[cfg") in (0, source.count("use "))


@given(st.randoms())
def test_a_fixed_format_string_is_still_one(chance):
    statement, wanted = generate(chance)
    escaped = statement.replace("{", "{{").replace("}", "}}").replace("\n", "\\n")
    text = fixed(f'format!("{escaped}")')
    assert sites(text) == []
    assert "\n" not in text
    assert imports(text.split('"')[1].replace("\\n", "\n").format()) == wanted


TOKENS = "use pub gpu old_rt memory Config Event graph Pool self as :: :: :: { { } } , , ; * ... $"
PIECES = [*TOKENS.split(), " ", " ", "\n", "\\n", "//", "/*", "*/", '"', "#", "use gpu::{", "::<T>"]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_is_read_and_fixing_twice_equals_fixing_once(text):
    once = fixed(text)
    assert not any(isinstance(site.outcome, Edit) for site in sites(once))


def test_fixed_sources_compile_against_the_new_layout(repo, needs, tmp_path):
    rustc = [needs("rustc"), "--edition=2021", "--crate-type=lib", "--emit=metadata", "-Awarnings"]
    rustc += ["--out-dir", tmp_path]
    externs = []
    for name, source in CRATES.items():
        (tmp_path / f"{name}.rs").write_text(source)
        assert repo.run(*rustc, tmp_path / f"{name}.rs").status == 0
        externs += ["--extern", f"{name}={tmp_path / f'lib{name}.rmeta'}"]

    modules = ["#[cfg(any())]\nuse gpu::{Absent, Event};\nstruct Event;"]
    modules += ["extern crate old_rt;\nfn f(_: old_rt::Task) -> ::gpu::Stream { gpu::Stream {} }"]
    for seed in range(300):
        statement, wanted = generate(random.Random(seed))
        lines = [statement]
        for number, (new, name) in enumerate(wanted):
            inside = "::Inside" if new.rpartition("::")[2].islower() else ""
            if name != "*":
                lines.append(f"fn f{number}(x: {name}{inside}) -> ::{new}{inside} {{ x }}")
        modules.append("\n".join(lines))
    repo.write("lib.rs", "".join(f"mod m{n} {{\n{m}\n}}\n" for n, m in enumerate(modules)).encode())
    repo.write("guards.toml", CONFIG)
    assert "unresolved import" in repo.run(*rustc, *externs, "lib.rs").stderr

    result = repo.guards("--fix")
    assert result.status == 0, result
    compiled = repo.run(*rustc, *externs, "lib.rs")
    assert compiled.status == 0, compiled
