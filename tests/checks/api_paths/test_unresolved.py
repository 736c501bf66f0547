"""Paths judged by the crate's source. Where rustc can tell, it is the judge."""

import pytest

from tests.support.cargo import posix_only

FILES = {
    "lib.rs": """
        mod inner {
            pub struct Queue;
            impl Queue { pub fn new() -> Self { Queue } }
            pub enum Mode { Fast }
            pub(crate) struct Hidden;
        }
        pub use inner::*;
        pub use inner::{Mode::*, Queue as Stream};
        use simt::Config;
        pub mod simt;
        #[path = "other/place.rs"]
        pub mod placed;
        pub mod ring_a { pub use crate::ring_b::*; pub struct A; }
        pub mod ring_b { pub use crate::ring_a::*; pub struct B; }
        /* /* nested */ pub struct Commented; */
        macro_rules! gated { ($($item:item)*) => { $($item)* } }
        gated! { pub mod net; }
        pub use base::{self as engine, Part};
        extern "C" { pub fn native(); }
        include!("made.rs");
        """,
    "simt.rs": "pub struct Config { pub grid: u32 }\npub mod deep;\n",
    "simt/deep/mod.rs": "#[macro_export]\nmacro_rules! launch { () => {} }\npub fn r#move() {}\n",
    "other/place.rs": "pub trait Run { fn go(); }\nimpl crate::Queue { pub fn far() {} }\n",
    "net.rs": "pub struct Socket;\n",
    "made.rs": "pub const LIMIT: u8 = 1;\n",
}
IMPORTS = [
    "Queue",
    "Stream",
    "Mode::Fast",
    "Fast",
    "Mode::Slow",
    "Hidden",
    "inner::Queue",
    "Config",
    "simt::Config",
    "simt::Gone",
    "simt::deep::r#move",
    "launch",
    "simt::deep::launch",
    "placed::Run",
    "other::place",
    "ring_a::B",
    "ring_b::A",
    "ring_a::Absent",
    "Commented",
    "net::Socket",
    "net::Plug",
    "engine::Part",
    "engine::Spare",
    "Part",
    "native",
    "LIMIT",
    "LIMITS",
]
CALLS = ["Queue::new", "Queue::far", "Stream::far", "Queue::absent"]


@pytest.fixture
def gpu(repo):
    repo.workspace("base")
    repo.write("base/src/lib.rs", "pub struct Part;\n")
    repo.workspace("gpu", 'base = { path = "../base" }')
    for name, text in FILES.items():
        repo.write(f"gpu/src/{name}", text)
    repo.write("guards.toml", "[[api-paths]]\n")
    return repo


def judged(repo):
    result = repo.check("api-paths")
    found = [(f["subject"], f["severity"]) for f in result.findings]
    return found, [each["line"] for each in result.json["undecided"]]


def test_it_agrees_with_rustc(gpu, needs):
    needs("cargo")
    lines = [f"fn f() {{ use gpu::{path}; }}" for path in IMPORTS]
    lines += [f"fn f() {{ gpu::{path}(); }}" for path in CALLS]
    gpu.write("README.md", "".join(f"```rust\n{line}\n```\n" for line in lines))
    for number, line in enumerate(lines):
        gpu.write(f"gpu/examples/e{number}.rs", f"{line}\nfn main() {{}}\n")
    built = gpu.cargo("gpu", "check", "--examples", "--keep-going", "--target-dir", "../../target")
    refused = [n for n in range(len(lines)) if f'(example "e{n}") due to' in built.stderr]
    found = gpu.check("api-paths")
    ours = sorted(at["line"] // 3 for finding in found.findings for at in finding["locations"])
    assert (ours, found.json["undecided"]) == (refused, [])
    assert 10 < len(refused) < len(lines) - 10


@pytest.mark.parametrize(
    "text",
    [
        "The private `gpu::inner::Hidden`, and the field `gpu::simt::Config::grid`.",
        "```c++\ngpu::Gone x;\n```",
        "```rust,compile_fail\nuse gpu::Gone;\n```",
        "<!-- gpu::Gone -->",
        "`gpu::atomic_*`, `gpu::load_{f32,f64}` and `gpu::…`",
        'In `my-gpu::Gone`, the log target "gpu::gone", and `other::gpu::Gone`.',
        "`RUST_LOG=info,gpu::gone=trace`, and `gpu::vec<n>`",
        "```rust\nuse other::{\n    device as gpu,\n};\nuse gpu::Gone;\n```",
        "## Upgrading\n\n`gpu::Gone`",
        "```rust\nmod gpu {}\nuse gpu::Gone;\n```",
        "## Migrating from 0.1\n\n`gpu::Gone`",
        "`gpu::Gone` <!-- guards: allow api-paths -->",
    ],
)
def test_what_is_no_fault(gpu, text):
    gpu.write("README.md", text + "\n")
    assert judged(gpu) == ([], [])


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("README.md", "Use **gpu::Gone**."),
        ("README.md", "It returns `gpu::Gone<f32>`."),
        ("README.md", "```rust\nlet a = gpu::Gone{ n: 1 };\n```"),
        ("README.md", "Crates such as gpu, serde and log have `gpu::Gone`."),
        ("README.md", "## Running database migrations\n\n`gpu::Gone`"),
        ("db_migrations/README.md", "`gpu::Gone`"),
    ],
)
def test_ordinary_prose_does_not_hide_a_path(gpu, path, text):
    gpu.write(path, text + "\n")
    assert judged(gpu) == ([("gpu::Gone", "error")], [])


def test_only_a_name_that_stands_for_any_is_a_placeholder(gpu):
    gpu.write("README.md", "`gpu::function_name`\n`gpu::host_name`, `gpu::progress_bar`\n")
    assert judged(gpu) == ([("gpu::host_name", "error"), ("gpu::progress_bar", "error")], [1])


def test_a_derive_macro_may_be_declared_under_cfg_attr(gpu):
    gpu.write("gpu/src/lib.rs", "#[cfg_attr(unix, proc_macro_derive(Kernel))]\npub fn derive() {}")
    gpu.write("README.md", "`gpu::Kernel`, `gpu::derive`\n")
    assert judged(gpu) == ([("gpu::derive", "error")], [])


@pytest.mark.parametrize(
    "source",
    [
        'include!(concat!(env!("OUT_DIR"), "/made.rs"));',
        "other::make!(anything);",
        "macro_rules! make { ($n:ident) => { pub struct $n; } }\nmake!(ThingBuilder);",
        "pub use outside::*;",
        "#[derive(Builder)]\npub struct Thing;",
        "#[contract]\npub struct Other;",
        "pub mod absent;\npub use absent::*;",
        "pub struct {{ name }};",
    ],
)
def test_what_a_macro_or_a_build_step_may_make_is_undecided(gpu, source):
    gpu.write("gpu/src/net.rs", source)
    gpu.write("README.md", "`gpu::net::ThingBuilder`\n`gpu::simt::Gone`\n")
    assert judged(gpu) == ([("gpu::simt::Gone", "error")], [1])


def test_docs_and_templates_are_errors_and_doc_comments_warnings(gpu):
    gpu.write("book/page.md", "\ufeffé\r\n`gpu::A1`\r\n".encode())
    gpu.write("templates/main.rs.liquid", "use gpu::{A2, Queue};\n")
    gpu.write("gpu/src/net.rs", "/// See [`gpu::A3`].\n// gpu::A4\npub fn f() { gpu::A5; }\n")
    gpu.write("CHANGELOG.md", "`gpu::A6`\n")
    expected = [("gpu::A1", "error"), ("gpu::A2", "error"), ("gpu::A3", "warning")]
    assert judged(gpu) == (expected, [])


def test_a_namesake_is_a_hint_and_no_fix(gpu):
    gpu.write("README.md", "`gpu::Config`\n")
    (finding,) = gpu.check("api-paths", "--fix").findings
    assert ("`gpu::simt::Config`" in finding["help"], finding["fixable"]) == (True, False)
    assert gpu.read("README.md") == "`gpu::Config`\n"


def test_an_entry_with_rules_resolves_only_if_asked(gpu):
    gpu.write("README.md", "`gpu::Config`, `gpu::Gone`\n")
    entry = '[[api-paths]]\nmoved = { "gpu::Config" = "gpu::simt::Config" }\n'
    for more, codes in (("", ["moved"]), ("resolve = true", ["moved", "unresolved"])):
        gpu.write("guards.toml", entry + more)
        assert [c for c, *_ in gpu.check("api-paths").summary] == [f"api-paths/{c}" for c in codes]


def test_init_proposes_it_where_the_docs_name_a_path(gpu):
    (gpu.root / "guards.toml").unlink()
    gpu.write("README.md", "`gpu::Gone`\n")
    gpu.guards("init")
    assert judged(gpu) == ([("gpu::Gone", "error")], [])
    # The table that `guards moves` prints may be pasted below it.
    gpu.write("guards.toml", gpu.read("guards.toml") + '[api-paths.moved]\n"gpu::A" = "gpu::B"\n')
    assert judged(gpu) == ([("gpu::Gone", "error")], [])


@posix_only
def test_a_dependency_is_read_at_its_locked_version(repo, registry, pin, advisory_db, tmp_path):
    registry.publish("gpu-core", "1.0.0", code="pub struct Old;")
    registry.publish("gpu-core", "1.1.0", code="pub struct New;")
    pin("a", {"gpu-core": "1"}, "gpu-core 1.0.0")
    repo.write("README.md", "`gpu_core::Old`, `gpu_core::New`\n")
    repo.write("guards.toml", '[[api-paths]]\ncrates = ["gpu-*"]\n')
    assert repo.check("api-paths").summary == [
        ("api-paths/no-source", "gpu-core", ["README.md"] * 2)
    ]
    # A fetch is safe on a stranger's pull request.
    repo.write("wrapper", f'#!/bin/sh\ntouch {tmp_path}/ran\nexec "$@"\n')
    (repo.root / "wrapper").chmod(0o755)
    repo.write(".cargo/config.toml", '[build]\nrustc-wrapper = "./wrapper"\n')
    assert (repo.guards("fetch", "--if-configured").status, (tmp_path / "ran").exists()) == (
        0,
        False,
    )
    assert repo.check("api-paths", env={"CARGO": "absent"}).summary == [
        ("api-paths/unresolved", "gpu_core::New", ["README.md"])
    ]
