"""Which types fit, and how names are resolved."""

import pytest

from tests.checks.ffi_signatures.in_memory import block, verdict

RENAMING = '[package]\nname = "a"\n[dependencies.short]\npackage = "b-sys"\npath = "../b"'


def passing(rust, native, rust_more="", native_more="", others=None):
    sources = {
        "a/src/lib.rs": f"{rust_more}\n" + block(f"fn f(x: {rust});"),
        "a/f.cu": f'{native_more}\nextern "C" void f({native}) {{}}',
    }
    return verdict(sources | (others or {}))


@pytest.mark.parametrize(
    ("rust", "native", "expected"),
    [
        ("usize", "size_t const x", "ok"),
        ("usize", "std::size_t x", "ok"),
        ("usize", "uint32_t x", "type"),
        ("u32", "size_t x", "type"),
        ("::std::os::raw::c_long", "int x", "type"),
        ("libc::size_t", "long unsigned int x", "ok"),
        ("u32", "unsigned", "ok"),
        ("u32", "unsigned x = 1 << 3", "ok"),
        ("i32", "unsigned x", "suspect"),
        ("u8", "char x", "ok"),
        ("u8", "bool x", "ok"),
        ("bool", "int x", "type"),
        ("u32", "float x", "type"),
        ("f32", "double x", "type"),
        ("u32", "void *x", "type"),
        ("*mut u8", "double x", "type"),
        ("*mut u8", "uintptr_t x", "ok"),
        ("i64", "float *x", "ok"),
        ("*mut f32", "const float *__restrict__ const x", "ok"),
        ("*mut c_void", "int ***x", "ok"),
        ("*mut *mut u8", "void *x", "ok"),
        ("*const u8", "const char x[]", "ok"),
        ("*const u8", "uint32_t *x", "suspect"),
        ("*const i32", "uint32_t *x", "suspect"),
        ("*const u32", "float *x", "suspect"),
        ("*const *const u32", "uint32_t *x", "suspect"),
        ("*const u32", "uint32_t *x[]", "suspect"),
        ("*const u64", "float **x", "ok"),
        ("*const Unknown", "float **x", "ok"),
        ("*const [u32; 1 << 3]", "uint32_t (*x)[COUNT]", "ok"),
        ("&'static mut u32", "uint32_t &x", "ok"),
        ("Option<NonNull<u16>>", "uint32_t *x", "suspect"),
        ('Option<unsafe extern "C" fn(a: u8, b: u8) -> u8>', "int (*x)(int, int)", "ok"),
        ("fn()", "int x", "type"),
        ("*mut c_void", "cudaStream_t x", "ok"),
        ("u32", "cudaStream_t x", "type"),
        ("u32", "CUdeviceptr x", "type"),
        ("u32", "cudaError_t x", "ok"),
        ("u8", "enum colour x", "type"),
        ("u64", "IN uint32_t x", "type"),
        ("u64", "[[maybe_unused]] int x __attribute__((unused))", "type"),
        ("u64", "struct pair x", "undecided"),
        ("Pair<u8, u8>", "Pair<char, char> x", "undecided"),
        ("u8", "mystery_t x", "undecided"),
        ("Option<u32>", "char x", "undecided"),
        ("&[u8]", "const uint8_t *x", "type"),
        ("&str", "const char *x", "type"),
        ("Option<&std::ffi::CStr>", "const char *x", "type"),
        ("*const dyn Any", "void *x", "type"),
        ("&str", "struct slice x", "undecided"),
        ("*const &str", "void *x", "ok"),
        ("[u8; 32]", "const uint8_t x[32]", "type"),
        ("[Opaque; 2]", "void *x", "type"),
        ("[u8; 4]", "double x", "type"),
        ("[u8; 4]", "uint32_t x", "suspect"),
        ("[u8; 4]", "struct four x", "undecided"),
        ("&[u8; 4]", "uint8_t x[4]", "ok"),
    ],
)
def test_an_argument(rust, native, expected):
    assert passing(rust, native) == expected


@pytest.mark.parametrize(
    ("rust", "native", "expected"),
    [
        ("", "void f()", "ok"),
        ("-> ()", "void f(void)", "ok"),
        ("-> c_void", "void f()", "ok"),
        ("-> !", "int f()", "ok"),
        ("", "int f()", "return"),
        ("-> i32", "void f()", "return"),
        ("", "void *f()", "return"),
        ("-> i32", "size_t f()", "return"),
        ("-> u32", "int f()", "suspect"),
        ("-> *const c_char", "const char *\nf()", "ok"),
        ("-> i32", "auto f() noexcept -> double", "return"),
        ("-> i64", "API int CALL f()", "return"),
        ("-> i64", 'DEPRECATED("old") int f()', "return"),
        ("-> i32", "__global__ void __launch_bounds__(256, (2)) f()", "return"),
        ('-> Option<extern "C" fn(i32) -> i32>', "int (*f(void))(int)", "ok"),
        ("-> i32", "int (*f(void))(int)", "return"),
        ("-> fn()", "void (*const f(int n))(void)", "arity"),
        ("-> *mut [u8; 4]", "char (*f())[4]", "ok"),
        ("", "Status f()", "undecided"),
        ("", "API(int) f()", "undecided"),
    ],
)
def test_a_returned_value(rust, native, expected):
    sources = {"a.rs": block(f"fn f() {rust};"), "f.cu": f'extern "C" {native} {{}}'}
    assert verdict(sources) == expected


@pytest.mark.parametrize(
    ("definitions", "expected"),
    [
        ("typedef uint32_t id;", "type"),
        ("typedef uint64_t id;", "ok"),
        ("typedef uint32_t base; using id = const base;", "type"),
        ("typedef struct { int a; } thing, *id;", "ok"),
        ("typedef struct { int a; } id;", "undecided"),
        ("typedef enum { A, B } id;", "type"),
        ("enum class id : uint64_t { A };", "ok"),
        ("enum id { A };", "type"),
        ("enum __attribute__((packed)) id { A };", "undecided"),
        ("enum id { A } __attribute__((packed));", "undecided"),
        ("typedef enum { A } __attribute__((__packed__)) id;", "undecided"),
        ("typedef int id __attribute__((vector_size(8)));", "undecided"),
        ("typedef int id __attribute__((__mode__(__DI__)));", "undecided"),
        ("typedef int id __attribute__((deprecated));", "type"),
        ("typedef char id[3];", "ok"),
        ("typedef void (*id)(int);", "ok"),
        ("#define id float // narrow", "type"),
        ("namespace inner { using id = int; }", "type"),
        ("struct Outer { typedef int id; };", "undecided"),
        ("// typedef int id;", "undecided"),
        ("#ifdef WIDE\ntypedef long id;\n#else\ntypedef int id;\n#endif", "undecided"),
        ("namespace a { using id = int; } namespace b { struct id { long v; }; }", "undecided"),
        ("typedef id other; typedef other id;", "undecided"),
    ],
)
def test_native_aliases(definitions, expected):
    assert passing("u64", "id x", others={"include/id.h": definitions}) == expected


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("API BOOL", "return"),
        ("API BOOL *", "ok"),
        ("BOOL CALL", "return"),
        ("API X_T", "undecided"),
    ],
)
def test_a_result_in_capitals_among_macros(result, expected):
    native = f"#define API __attribute__((used))\ntypedef int BOOL;\n{result} f(void) {{}}"
    assert verdict({"f.c": native, "f.rs": block("fn f() -> i64;")}) == expected


def test_a_files_own_typedef_wins_over_a_namesake():
    others = {"b/id.h": "typedef int id;"}
    assert passing("u64", "id x", native_more="typedef size_t id;", others=others) == "ok"


def test_a_typedef_that_cannot_be_parsed_takes_only_its_own_name():
    others = {"hooks.h": "typedef void (HOOK_API *hook)(cudaStream_t stream, int n);"}
    assert passing("u32", "cudaStream_t x", others=others) == "type"


@pytest.mark.parametrize(
    ("own", "others", "expected"),
    [
        ("type Id = u32;", {}, "type"),
        ("type Id = Wide; type Wide = core::ffi::c_ulong;", {}, "ok"),
        ("use core::ffi::{c_char, c_int as Id};", {}, "type"),
        ("#[repr(u8)] pub enum Id { A = 1, B }", {}, "type"),
        ("#[repr(u8)] enum Id { A(u32) }", {}, "undecided"),
        ("#[repr(C)] struct Id(u8);", {}, "undecided"),
        ("#[cfg(a)] type Id = u32; #[cfg(not(a))] type Id = u64;", {}, "undecided"),
        ("impl Key for [u8; 4] { type Id = u32; }", {}, "undecided"),
        ("type Id = Id;", {}, "undecided"),
        ("use crate::ids::Id;", {"a/src/ids.rs": "pub type Id = u32;"}, "type"),
        ("use ids::*;", {"a/src/ids.rs": "type Id = u64;", "b/lib.rs": "type Id = u8;"}, "ok"),
        ("use b_sys::Id;", {"b/lib.rs": "pub type Id = u32;"}, "type"),
        ("use b_sys::Id;", {"b/lib.rs": "type Id = u8;", "b/x.rs": "struct Id;"}, "undecided"),
        ("use ids::*; mod disk { type Id = u64; }", {"a/src/ids.rs": "pub type Id = u8;"}, "type"),
        ("use ids::*; mod m { pub type Id = u8; }", {"a/src/ids.rs": "pub type Id = u64;"}, "ok"),
        ("use ids::*; fn g() { type Id = u8; }", {"a/src/ids.rs": "pub type Id = u64;"}, "ok"),
        ("type Id = u64; mod m { use core::ffi::c_int as Id; }", {}, "ok"),
        ("mod a { pub type Id = u8; } mod b { pub type Id = u64; } use b::Id;", {}, "ok"),
        ("mod a { type W = u8; pub type Id = W; } type W = u64; use self::a::Id;", {}, "type"),
        ("cfg_if! { if #[cfg(unix)] { type Id = u8; } }", {}, "type"),
        ("use crate::ids::Id;", {"a/src/ids.rs": "pub use core::ffi::c_int as Id;"}, "type"),
        ("use b_sys::*;", {"b/lib.rs": "pub use std::ffi::{c_int, c_ulong as Id};"}, "ok"),
        ("use b_sys::Id;", {"b/lib.rs": "type W = u8; pub use self::W as Id;"}, "type"),
        ("use ids::Id;", {"a/src/ids.rs": "pub use crate::other::Id as Id;"}, "undecided"),
        ("use short::Id;", {"a/Cargo.toml": RENAMING, "b/lib.rs": "pub type Id = u32;"}, "type"),
        ("m! { impl Key for u8 { type Id = u32; } }", {}, "undecided"),
        ("/* a /* b */ type Id = u8; */ type Id = u64;", {}, "ok"),
        ("use elsewhere::*;", {"a/src/disk.rs": "type Id = u8;"}, "undecided"),
        ("use elsewhere::Id;", {"b/lib.rs": "pub type Id = u32;"}, "undecided"),
    ],
)
def test_rust_aliases(own, others, expected):
    crates = {"a/Cargo.toml": "", "b/Cargo.toml": '[package]\nname = "b-sys"'}
    assert passing("Id", "uint64_t x", rust_more=own, others=crates | others) == expected


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ("", "type"),
        ("use std::char;", "type"),
        ("use elsewhere::*;", "undecided"),
        ("use crate::ctypes::char;", "ok"),
        ("use crate::ctypes::*;", "ok"),
        ("use core::ffi::c_char as char;", "ok"),
        ("type char = i8;", "ok"),
        ("use elsewhere::char;", "undecided"),
    ],
)
def test_an_import_may_hide_a_primitive(own, expected):
    others = {"a/src/ctypes.rs": "pub use std::os::raw::c_char as char;"}
    assert passing("char", "char x", rust_more=own, others=others) == expected


@pytest.mark.parametrize(
    ("inside", "expected"),
    [("use super::*;", "type"), ("use super::Id;", "type"), ("use super::*; type Id = u64;", "ok")],
)
def test_an_alias_as_an_inline_module_sees_it(inside, expected):
    rust = f"type Id = u8; mod ffi {{ {inside} {block('fn f(x: Id);')} }}"
    assert verdict({"a.rs": rust, "f.c": "void f(uint64_t x) {}"}) == expected
