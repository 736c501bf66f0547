"""Paths whose first name is given a meaning by a `mod` or an import."""

import pytest

from tests.checks.api_paths.support import CONFIG, CRATES, fixed, read, side, sites

# `«old|new»` is what the fix changes. Each is a library that compiles once it is fixed.
SOURCES = r"""
pub mod gpu { pub struct Config; }
pub fn f(_: gpu::Config, _: ::gpu::«|simt::»Config) {}
mod inner { use gpu::«|simt::»Config; }
mod tests { use super::*; fn f(_: gpu::Config) {} }
---
use gpu::Config;
const BRACES: (char, &str, &str) = ('}', "\"}", r#""}"#); /* } */
mod r#gpu { pub struct Config; }
---
mod other { pub struct Config; }
use other as gpu;
fn f(_: gpu::Config) {}
---
mod other { pub mod gpu { pub struct Config; } pub mod b { pub struct Stream; } }
fn f() { let _: gpu::Config; use other::{gpu}; }
fn g() { use other::gpu::{self}; { let _: gpu::Config; } }
fn h() { use other::{gpu as _, b as gpu}; let _: gpu::Stream; }
fn i(_: gpu::«|simt::»Config) {}
---
mod own { extern crate alloc_rt as old_rt; fn f(_: old_rt::Pool) {} }
fn f(_: «old_rt|new_rt»::Task) {}
---
fn f() { enum gpu { Config } let _ = gpu::Config; }
// Not `mod gpu;`, nor `use other as gpu;`.
const TEXT: &str = "mod gpu; use other as gpu;";
fn g(_: gpu::«|simt::»Config) {}
---
use gpu;
fn f(_: gpu::«|simt::»Config) {}
---
use gpu as g;
use g::{«|simt::»Config, «Stream|Queue as Stream»};
fn f(_: g::«|simt::»memory::Buffer, _: «g::Event|sync_rt::Signal», _: g::graph::v1::Edge) {}
fn h() { mod cpu { pub struct Config; } use cpu as g; let _: g::Config; }
mod own { mod g { pub struct Config; } fn f(_: g::Config) {} }
---
extern crate gpu as g;
fn f(_: g::«First|simt::Third») {}
---
use gpu::{self as g, «|simt::»memory};
fn f(_: memory::Buffer, _: «memory|gpu::peer»::Peer, _: g::«|simt::»Config) {}
---
mod gpu { pub struct Config; }
use gpu as g;
fn f(_: g::Config) {}
---
#[cfg(any())] use gpu as g;
#[cfg(all())] use cpu as g;
mod cpu { pub struct Config; }
fn f(_: g::Config) {}
---
mod gpu {}
/// Not [`gpu::Config`].
/// ```
/// use gpu::«|simt::»Config;
/// ```
fn f() {}
""".strip().split("\n---\n")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("case", SOURCES)
def test_only_what_means_the_crate_is_rewritten(case, newline):
    before, after = (f"{side(case, index)}\n".replace("\n", newline) for index in (0, 1))
    assert fixed(before) == after
    assert sites(after) == []


def test_rustc_agrees_on_what_the_names_mean(repo, needs, tmp_path):
    rustc = [needs("rustc"), "--edition=2021", "--crate-type=lib", "--emit=metadata", "-Awarnings"]
    externs = []
    for name, source in CRATES.items():
        repo.write(f"{name}.rs", source)
        assert repo.run(*rustc, f"{name}.rs").status == 0
        externs += ["--extern", f"{name}=lib{name}.rmeta"]
    modules = (f"mod m{n} {{\n{fixed(side(case, 0))}\n}}\n" for n, case in enumerate(SOURCES))
    repo.write("lib.rs", "".join(modules).encode())
    compiled = repo.run(*rustc, *externs, "lib.rs")
    assert compiled.status == 0, compiled


def test_a_hidden_path_is_undecided():
    found = read("mod gpu;\nfn f(_: gpu::Config) {}")
    assert [*found.undecided.values()] == [
        "`gpu::Config` is left alone: line 1 gives `gpu` another meaning"
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_each_fence_is_a_program_of_its_own(newline):
    text = (
        "```rust\n/// ```\n/// f();\n/// ```\n# mod gpu {}\nlet c: gpu::Config;\n```\n"
        "gpu::Config\n> ~~~\n> gpu::Config\n> ~~~\n"
    )
    text = text.replace("\n", newline)
    lines = [text.count(newline, 0, site.offset) + 1 for site in read(text, path="a.md").sites]
    assert lines == [8, 10]


def test_a_macro_named_as_its_crate_hides_nothing():
    text = "use gpu::gpu; extern crate self as gpu; gpu::Config"
    assert fixed(text) == text.replace("Config", "simt::Config")


@pytest.mark.parametrize("own", ["mod new_rt;", "use other as new_rt;"])
def test_a_new_path_is_not_written_where_its_crate_is_hidden(own):
    [site] = sites(f"{own} fn f(_: old_rt::Task) {{}}")
    assert site.outcome == "the file gives `new_rt` another meaning"


def test_a_rule_that_starts_at_a_type_follows_its_imports():
    moved = {"Ptx::load": "Ptx::open"}
    for text in ("mod a; use a::Ptx; Ptx::load();", "use a::Ptx as P; P::load();"):
        assert fixed(text, moved) == text.replace("load", "open")
    assert sites("use a::Image as Ptx; Ptx::load();", moved) == []


def test_a_path_behind_an_alias_is_reported_under_its_rule():
    text = "use gpu::Module; Module::from_text(); other::Module::from_text();"
    [site] = sites(text, {}, {"gpu::Module::from_text": "no"})
    assert (site.rule.old, site.offset) == (("gpu", "Module", "from_text"), 17)


def test_a_name_that_another_file_may_declare_is_reported_and_left(repo):
    repo.write("guards.toml", CONFIG)
    for folder in "abc":
        repo.package(folder)
    repo.write("a/src/lib.rs", "pub mod gpu;\nmod glob;\nmod plain;")
    repo.write("b/src/lib.rs", "extern crate cpu as gpu;")
    repo.write("c/src/lib.rs", "extern crate self as gpu; // mod gpu;")
    for path in ("a/src/glob.rs", "c/src/glob.rs"):
        repo.write(path, "use crate::*;\nfn f(_: gpu::Config) {}")
    for path in ("a/src/plain.rs", "b/src/plain.rs"):
        repo.write(path, "fn f(_: gpu::Config) {}\nmod tests { use super::*; use gpu::Kind; }")
    before = repo.snapshot()
    result = repo.check("api-paths", "--fix")
    assert repo.changed_since(before) == ["a/src/plain.rs", "c/src/glob.rs"]
    assert [row[2] for row in result.summary] == [
        ["a/src/glob.rs", "b/src/plain.rs"],
        ["b/src/plain.rs"],
    ]
    assert "`gpu` may mean the one that a/src/lib.rs declares" in result.findings[0]["help"]
