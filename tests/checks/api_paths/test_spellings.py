import pytest

from guards.errors import Unreadable
from tests.checks.api_paths.support import fixed, side, sites

# `«old|new»` is what the fix changes.
FIXES = r"""
let c = gpu::«|simt::»Config::new(::gpu::«|simt::»memory::free);
---
使用gpu::«|simt::»Config来 and **gpu::«|simt::»Config**, [a](struct@gpu::«|simt::»Config).
---
fn f(c:::gpu::«|simt::»Config) ->::gpu::«|simt::»Config {} impl::gpu::«|simt::»Config {}
---
_gpu::«|simt::»Config_ and __gpu::«|simt::»memory::free__, not _gpu::Config or my_gpu::Config_
---
gpu::«|simt::»memory::free\_all, not gpu::memory\_pool
---
quote! { :: gpu :: «|simt::»Config }
---
see ::gpu::«|simt::»Config ::gpu::«|simt::»memory and 0..gpu::«|simt::»Config::MAX
---
Example::

    gpu::«|simt::»Config
---
use gpu::{«|simt::»Config as C, Context, «|simt::»memory::{self, free}};
---
use {::gpu::«|simt::»Config, std::fmt};
---
use gpu::«|simt::»memory::{self, *};
---
use gpu::/* a /* b */ } */«|simt::»Config;
---
use gpu::{ // Config, }; and gpu::«|simt::»memory
    // Config,
    «|simt::»Config, /* memory, */
};
---
/// use gpu::{
///     Context, // Config
/// #   «|simt::»Config,
/// };
---
> > //! use gpu::{
> > //!     «|simt::»memory,
> > //! };
---
/**
 * use gpu::{
 *     «|simt::»Config,
 * };
 */
---
/// gpu::{Context,
fn f(Context, memory) {}
use gpu::«|simt::»Config;
---
"fn a() {}\nuse gpu::{{\n\tContext, // c\n\t«|simt::»Config,\n}};\ngpu::«|simt::»memory::{name}()"
---
"use gpu::{\n\
     «|simt::»Config,\n\
 };"
---
["use gpu::{",
 "    «|simt::»Config,",
 "};"]
---
"use gpu::{{«|simt::»memory}};"
---
`use gpu::{..., «|simt::»Config, …}` or gpu::{#(#more),*, $x, «|simt::»memory}
---
use gpu::{Context «|simt::»Config};
---
use gpu::{Context, «|simt::»Config,
```
memory, and more }
---
use gpu::«Stream|Queue as Stream»; gpu::«Stream|Queue»::new();
---
You can use gpu::«Stream|Queue»; or use gpu::{«Stream|Queue», Context}.
---
#[cfg(a)] pub(crate) use gpu::{«Stream|Queue as Stream», «Stream|Queue» as _};
---
use gpu::«legacy::io|fs»::{self«| as io», File};
---
use gpu::«First|simt::Third as First»;
---
use r#gpu::«|r#type::»Kind;
---
use gpu::graph«|::v1 as graph»; use gpu::graph::«|v1::»{Node, Edge};
---
use gpu::graph::{v1, «|v1::»Node};
---
use gpu::«memory::|»{«|simt::memory::»free, «|peer::»Peer};
---
use gpu::{Context, «memory::{free, Peer}|simt::memory::free, peer::Peer»};
---
"use gpu::{{Context, «memory::{{free, Peer}}|simt::memory::free, peer::Peer»}};"
---
use «gpu::memory|alloc_rt»::{Pool};
---
    pub use gpu::{«Event, |»Context, «|simt::»Config«, memory::Pool|»};«|
    pub use sync_rt::Signal as Event;
    pub use alloc_rt::Pool;»
---
/// use gpu::{
///     Context,«
///     Event,|»
///     Device,
/// };«|
/// use sync_rt::Signal as Event;»
---
#[cfg(unix)] // only there
// why
use «gpu::|»{«|gpu::»Context, «Event|sync_rt::Signal as Event»};
---
"use «gpu::|»{{«self|gpu», «Event|sync_rt::Signal as Event», «|gpu::»*}};"
---
use gpu::{Event, «|simt::»Config, ...};
---
use «old_rt|new_rt»::{a, b}; «old_rt|new_rt»::f(); extern crate «old_rt|new_rt as old_rt»;
---
gpu::«|simt::»Config::<Vec<u8>>::new()
""".strip().split("\n---\n")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("case", FIXES)
def test_each_spelling_is_fixed_in_place(case, newline):
    before, after = (f"{side(case, index)}\n".replace("\n", newline) for index in (0, 1))
    assert fixed(before) == after


@pytest.mark.parametrize(
    "text",
    [
        "gpu::simt::Config gpu::Config1D gpu::Configé gpu::memory_pool my_gpu::Config égpu::Config",
        "gpu::graph::v1::Node; use gpu::graph::{v1, v1::Edge};",
        "other::gpu::Config crate::gpu::Config $crate::gpu::Config other :: gpu :: Config",
        "use other::{gpu::Config, a::{gpu::memory}}; or other::{b, gpu::Config}",
        "use other::{a, // b;\n gpu::Config};",
        "use other\n    ::gpu::Config; other::\n    gpu::Config; use {self::gpu::Config};",
        "<T as Tr>::gpu::Config {krate}::gpu::Config $gpu::Config #gpu::Config",
        "use gpu::{Context as Config, peer::{memory}}; gpu::\n\nConfig",
        "let old_rt = x.old_rt::<u8>(); // we use old_rt; it is old_rt",
    ],
)
def test_what_only_looks_stale_is_right(text):
    assert sites(text) == []


@pytest.mark.parametrize(
    ("text", "moved", "reason"),
    [
        ("use a::{B, ...};", {"a::B": "c::B"}, "not written out in full"),
        ("use a::{B, C", {"a::B": "c::B"}, "not written out in full"),
        ('"use a::{{B, {more}}};"', {"a::B": "c::B"}, "not written out in full"),
        ('format!("a::{item}")', {"a::item": "a::b::item"}, "placeholder"),
        ("use $crate::B;", {"crate::B": "c::B"}, "`$crate`"),
        ("::a::B", {"a::B": "crate::B"}, "leading `::`"),
        ("extern crate a;", {"a": "b::a"}, "can't name a module"),
        ("use a::{self};", {"a": "a::v1"}, "would hide the crate"),
        ("a::B::<u8>::new()", {"a::B::new": "a::make"}, "generic arguments"),
        ("a::Old::new()", {"Old::new": "New::new"}, "which module"),
    ],
)
def test_an_unsafe_move_is_reported_with_its_reason(text, moved, reason):
    [site] = sites(text, moved)
    assert reason in site.outcome


def test_a_rule_that_starts_at_a_type_follows_any_module():
    text = "Ptx::load(); a::b::Ptx::<T>::load(); MyPtx::load(); Ptx::load_all()"
    assert fixed(text, {"Ptx::load": "Ptx::open"}) == text.replace("load(", "open(", 2)


def test_a_path_that_moves_to_itself_stays_behind():
    moved = {"a::m": "a::n", "a::m::Stay": "a::m::Stay"}
    assert fixed("use a::m::{Go, Stay};", moved) == "use a::{n::Go, m::Stay};"


MARKED = """
gpu::Config // guards: allow api-paths
gpu::Config STALE
// guards: allow api-paths (the old way)
#[allow(deprecated)]
use gpu::{
    Config,
};
use gpu::{
    memory, /* guards: allow api-paths */
    Config, // STALE
};
<!-- guards: allow api-paths -->

````rust
gpu::Config
```

gpu::Config
````
gpu::Config STALE
> <!-- guards: allow api-paths -->
> | gpu::Config |
> | gpu::memory |
>
> gpu::Config STALE `<!-- guards: allow api-paths begin -->`
<!-- guards: allow api-paths --> gpu::Config
gpu::Config STALE
<!-- guards: allow api-paths begin -->
gpu::Config

gpu::Config
<!-- guards: allow api-paths end -->
gpu::Config STALE
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_marker_covers_its_line_or_what_follows_it(newline):
    text = MARKED.replace("\n", newline)
    stale = [number for number, line in enumerate(text.split(newline)) if "STALE" in line]
    assert [text.count(newline, 0, site.offset) for site in sites(text)] == stale
    assert fixed(text).count("simt") == len(stale)


@pytest.mark.parametrize("text", ["gpu::" + "{" * 5000, "gpu::" + "a::" * 5000])
def test_there_is_a_limit_to_nesting(text):
    with pytest.raises(Unreadable, match="more than 100"):
        sites(text)
