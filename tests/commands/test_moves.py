import tomllib

import pytest

from tests.support.locks import versions

CONFIG = "/// Blocks in the grid.\npub struct Config {\n    pub grid: u32,\n}\n"
MEMORY = "pub mod memory {\n    /// Gives the buffer back.\n    pub fn free(_at: usize) {}\n}\n"
TIMER = "/// Counts cycles.\npub struct Timer;\n"
OLD = CONFIG + MEMORY + TIMER + "pub fn dropped() {}\n"
NEW = (
    "/// The shape of a tile.\npub struct Config(pub [usize; 3]);\n"
    f"pub mod simt {{\n{CONFIG}{MEMORY}}}\n"
    "pub mod time {\n/// Tells the time of day.\npub struct Timer(pub u64);\n}\n"
)
CODE = "use gpu::{Config, memory};\npub fn go(c: Config) { memory::free(c.grid as usize) }\n"
PAGE = "`gpu::Config`, `gpu::memory::free`, `gpu::Timer`, `gpu::dropped`\n"
MOVED_PAGE = PAGE.replace("::Config", "::simt::Config").replace("::memory", "::simt::memory")


@pytest.fixture
def user(repo, registry, pin):
    registry.publish("gpu", "1.0.0", code=OLD)
    registry.publish("gpu", "2.0.0", code=NEW)
    pin("a", {"gpu": "1"}, "gpu 1.0.0")
    repo.write("a/src/lib.rs", CODE)
    repo.write("README.md", PAGE)
    repo.write("CHANGELOG.md", PAGE)
    repo.commit()
    return repo


def builds(repo, folder):
    return repo.cargo(folder, "check", "--locked", "--target-dir", "../../target").status == 0


def test_it_prints_a_table_for_the_config(user):
    assert "no path in use has moved" in user.guards("moves").stdout
    assert "next: `guards moves --fix`" in user.guards("repin", "gpu", "--version", "2").stdout
    user.commit()
    printed = user.guards("moves", "g*", "--since", "HEAD~").stdout
    assert tomllib.loads(printed)["api-paths"]["moved"] == {
        "gpu::Config": "gpu::simt::Config",
        "gpu::memory": "gpu::simt::memory",
    }
    assert "# may have moved: gpu::Timer → gpu::time::Timer" in printed
    assert "# gone: gpu::dropped (README.md:1)" in printed


def test_the_fix_rewrites_only_what_is_certain_and_only_once(user):
    user.guards("repin", "gpu", "--version", "2")
    result = user.guards("moves", "--fix", "--format", "json")
    assert (result.status, len(result.json["warnings"]), builds(user, "a")) == (0, 2, True)
    assert (user.read("README.md"), user.read("CHANGELOG.md")) == (MOVED_PAGE, PAGE)
    # This line is new, and so it means the new item of that name.
    user.write("README.md", MOVED_PAGE + "A tile is a `gpu::Config`.\n")
    before = user.snapshot()
    user.guards("moves", "--fix")
    assert user.changed_since(before) == []


def test_where_the_old_release_is_still_in_use_nothing_changes(user, pin):
    pin("b", {"gpu": "1"}, "gpu 1.0.0")
    for path in ("a/README.md", "b/README.md"):
        user.write(path, PAGE)
    user.write("b/src/lib.rs", CODE)
    user.commit()
    user.guards("upgrade", "--in", "a", "--no-build")
    before = user.snapshot()
    user.guards("moves", "--fix")
    assert user.changed_since(before) == ["a/README.md", "a/src/lib.rs"]


def test_a_renamed_dependency_is_followed_under_its_name(user):
    user.edit("a/Cargo.toml", 'gpu = "1"', 'g = { package = "gpu", version = "1" }')
    user.write("a/src/lib.rs", CODE.replace("gpu", "g"))
    user.commit()
    user.guards("repin", "gpu", "--version", "2")
    assert (user.guards("moves", "--fix").status, builds(user, "a")) == (0, True)


@pytest.mark.parametrize("has_lock", [True, False])
def test_upgrade_keeps_the_rewrite_that_makes_it_build(user, has_lock):
    if not has_lock:
        user.git("rm", "-q", "a/Cargo.lock")
    assert user.guards("upgrade").status == 0
    assert ('gpu = "2"' in user.read("a/Cargo.toml"), user.read("README.md")) == (True, MOVED_PAGE)


def test_upgrade_takes_the_rewrite_back_if_it_still_does_not_build(user):
    user.write("a/src/lib.rs", CODE + "pub use gpu::dropped;\n")
    before = user.snapshot()
    result = user.guards("upgrade")
    assert (user.changed_since(before), versions(user, "a")) == ([], {"gpu": "1.0.0"})
    assert "unresolved import `gpu::dropped`" in result.stderr


def in_tree(repo, old, new, page):
    repo.workspace("gpu")
    repo.write("gpu/src/lib.rs", old)
    repo.write("README.md", page)
    repo.commit()
    repo.write("gpu/src/lib.rs", new)


def test_an_edited_in_tree_crate_is_compared_with_its_last_commit(repo):
    in_tree(repo, OLD, NEW, PAGE)
    assert "next: `guards moves --fix`" in repo.guards("set-version", "minor", "gpu").stdout
    assert (repo.guards("moves", "--fix").status, repo.read("README.md")) == (0, MOVED_PAGE)


TAKE = "/// Takes bytes.\n/// It stops at the end.\npub fn take() {\n    let _n = 1;\n}\n"
WRAPPER = TAKE.replace("let _n = 1", "crate::take()")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        # The old function has become a wrapper, and still works.
        (f"pub mod a {{\n{TAKE}}}", f"{TAKE}pub mod a {{\n{WRAPPER}}}"),
        # Its twin was there before, and is no new home.
        (
            f"pub mod a {{\n{TAKE}}}\npub mod b {{\n{TAKE}}}",
            f"pub mod a {{}}\npub mod b {{\n{TAKE}}}",
        ),
        # Two are equally like it.
        (f"pub mod a {{\n{TAKE}}}", f"pub mod b {{\n{TAKE}}}\npub mod c {{\n{TAKE}}}"),
        (f"pub mod a {{\n{TAKE}}}", f"pub mod __private {{\n{TAKE}}}"),
        (f"pub mod a {{\n{TAKE}}}", f"#[cfg(test)]\npub mod b {{\n{TAKE}}}"),
        # Its value has changed, and the old one is kept under another path.
        (
            "pub mod a {\npub const take: u8 = 1;\n}",
            "pub mod a {\npub const take: u8 = 2;\n}\npub mod old {\npub const take: u8 = 1;\n}",
        ),
        # Only its first line is like that of the new function.
        ("pub mod a {\npub fn take() -> u8 {\n1\n}}", "pub mod b {\npub fn take() -> u8 {\n2\n}}"),
    ],
)
def test_a_doubtful_move_is_never_written(repo, old, new):
    in_tree(repo, old, new, "`gpu::a::take`\n")
    assert (repo.guards("moves", "--fix").status, repo.read("README.md")) == (0, "`gpu::a::take`\n")


@pytest.mark.parametrize("gate", ["cfg(test)", 'cfg(feature = "x")', "doc(hidden)"])
def test_the_new_path_is_one_that_every_user_has(repo, gate):
    shortcut = f"#[{gate}]\npub mod extra {{ pub use crate::simt::grid::Config; }}\n"
    in_tree(
        repo, CONFIG, f"pub mod simt {{ pub mod grid {{\n{CONFIG}}} }}\n{shortcut}", "`gpu::Config`"
    )
    repo.guards("moves", "--fix")
    assert repo.read("README.md") == "`gpu::simt::grid::Config`"


def test_a_macro_stays_when_the_function_of_its_name_moves(repo):
    macro = "#[macro_export]\nmacro_rules! take { () => {} }\n"
    in_tree(repo, TAKE + macro, f"pub mod a {{\n{TAKE}}}\n{macro}", "`gpu::take!()`")
    assert "# may have moved: gpu::take → gpu::a::take" in repo.guards("moves").stdout
    assert (repo.guards("moves", "--fix").status, repo.read("README.md")) == (0, "`gpu::take!()`")


def test_a_module_that_keeps_an_item_has_not_moved(repo):
    body, key = "".join(f"pub fn f{n}() {{}}\n" for n in range(20)), "pub struct Key;\n"
    page = "```rust\nuse gpu::sign;\nlet _: sign::Key;\ngpu::sign::f1();\n```\n"
    new = f"pub mod sign {{\n{key}}}\npub mod ring {{ pub mod sign {{\n{body}}} }}"
    in_tree(repo, f"pub mod sign {{\n{key}{body}}}", new, page)
    repo.guards("moves", "--fix")
    assert repo.read("README.md") == page.replace("gpu::sign::f1", "gpu::ring::sign::f1")


def test_history_is_told_by_what_a_page_is_about(repo):
    past = "## Migrating from 0.1\n\n`gpu::Config` is now `gpu::simt::Config`.\n"
    in_tree(repo, OLD, OLD, past)
    paths = ["src/migrations.rs", "src/v1/mod.rs", "db_migrations/README.md"]
    for path in paths:
        repo.write(path, "// gpu::memory::free\n")
    repo.write("gpu/src/lib.rs", NEW)
    before = repo.snapshot()
    repo.guards("moves", "--fix")
    assert repo.changed_since(before) == sorted(paths)


def test_what_cannot_be_rewritten_or_told_is_still_listed(repo):
    page = "```rust\nuse gpu::*;\nlet _: Timer;\ngpu::dropped();\n```\n"
    in_tree(repo, OLD, f"other::make!();\npub mod time {{\n{TIMER}}}", page)
    printed = repo.guards("moves").stdout
    assert tomllib.loads(printed)["api-paths"]["moved"] == {"gpu::Timer": "gpu::time::Timer"}
    assert "# may be gone: gpu::dropped (README.md:4)" in printed
    assert (repo.guards("moves", "--fix").status, repo.read("README.md")) == (1, page)
