"""Which functions are found, and which of them a declaration is held to."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.checks.ffi_signatures.in_memory import block, report, verdict

TAKES_ONE = block("fn f(a: i32);")
TAKES_TWO = 'extern "C" void f(int a, int b) {}'


@pytest.mark.parametrize(
    ("rust", "expected"),
    [
        ('unsafe extern "C" { pub safe fn f(a: i32); }', "arity"),
        ("extern { pub(crate) unsafe fn r#f(a: i32,); }", "arity"),
        ('fn g() { extern "C-unwind" /* why */ { static N: [u8; 2]; fn f(a: i32); } }', "arity"),
        (block('#[link_name = "f"] fn renamed(a: i32);'), "arity"),
        (block(r'#[link_name = "\u{1}f"] fn renamed(a: i32);'), "arity"),
        (block("fn f(a: i32, b: i32, ...);"), "arity"),
        (block('safe fn e(); #[link_name = "f"] safe fn g(a: i32);'), "arity"),
        ("cfg_if! { if #[cfg(unix)] { unsafe " + TAKES_ONE + "} }", "arity"),
        ("cfg_if! { if #[cfg(a)] { #[cfg(windows)] " + TAKES_ONE + "} }", "no-match"),
        ("/* a /* b */ " + TAKES_ONE + "*/", "no-match"),
        (block("/// One; {\nfn f(a: i32, /* c: u8, /* , */ */ r#in: i32);"), "ok"),
        ('const Q: char = \'"\'; const R: &str = r#""{\\"#;' + TAKES_ONE, "arity"),
        ('#[cfg(target_os = "linux")]\n' + TAKES_ONE, "arity"),
        ("// #[cfg(windows)]\n" + TAKES_ONE, "arity"),
        (block("fn f(b: i32, a: i32);"), "suspect"),
        (block("fn f(x: i32, a: i32);"), "ok"),
        (block("fn f(a: i32, b: i32, #[cfg(unix)] c: i32);"), "undecided"),
        ("macro_rules! m { () => { " + block("fn f($($a: i32),*);") + "} }", "undecided"),
        (block("fn f(a: i32, b: i32); fn $name(); more! { x }"), "undecided"),
        (block("fn f(a: i32, b: i32); fn unpaired();"), "undecided"),
        (block('#[link_name = "g"] fn f(a: i32);'), "no-match"),
        (block('#[cfg_attr(a, link_name = "g")] fn f(a: i32);'), "no-match"),
        ("#[cfg(windows)]\n" + TAKES_ONE, "no-match"),
        ("#[wasm_bindgen]\n" + TAKES_ONE, "no-match"),
        ('extern "Rust" { fn f(a: i32); }', "no-match"),
        ("/* " + TAKES_ONE + "*/", "no-match"),
        ('const S: &str = r#"' + TAKES_ONE + '"#;', "no-match"),
    ],
)
def test_rust_declarations(rust, expected):
    assert verdict({"a.rs": rust, "f.cu": TAKES_TWO}) == expected


@pytest.mark.parametrize(
    ("name", "native", "expected"),
    [
        ("f.c", "void f(int a, int b) {}", "arity"),
        ("f.h", "extern void f(int, int);", "arity"),
        ("f.cc", 'namespace a::b { extern "C" { void f(int a, int b) {} } }', "arity"),
        ("f.hpp", '#ifdef __cplusplus\nextern "C" {\n#endif\nvoid f(int, int);\n}', "arity"),
        ("f.cu", '#ifdef __cplusplus\nextern "C"\n#endif\nvoid f(int, int) {}', "arity"),
        ("f.cu", '#define C extern "C"\n#define ffi C\nffi void f(int, int) {}', "arity"),
        ("f.hpp", "__BEGIN_DECLS\nvoid f(int, int);\n__END_DECLS", "arity"),
        ("f.c", 'void g(int, int) __asm__("f");', "arity"),
        ("f.c", "REGISTER(thing)\nvoid f(int a, int b) NONNULL(1);", "arity"),
        ("f.cu", "void g() { k<<<1, 2>>>('{', \"{\", 1'000); } // {\n" + TAKES_TWO, "arity"),
        ("f.cu", 'auto s = R"x(" { )" )x";\n#define OPEN \\\n {\n' + TAKES_TWO, "arity"),
        ("f.cu", "#if A\nvoid g(int) {\n#else\nvoid g() {\n#endif\n}\n" + TAKES_TWO, "arity"),
        ("f.c", "#if 0\nvoid f(int a) { it's\n#else\nvoid f(int a, int b) {}\n#endif", "arity"),
        ("f.c", "void f(int a, ...) {}", "arity"),
        ("f.c", "void f() {}", "arity"),
        ("f.c", "#include <a.h>\r// old line ends\rvoid f(int a, int b) {}", "arity"),
        ("f.c", "void f(int a /* , int b */ // , int c\n) {}", "ok"),
        ("f.c", "void f();", "undecided"),
        ("f.c", "void f(int a,\n#if B\nint b,\n#endif\nint c) {}", "undecided"),
        ("f.c", "void f(int a, MORE_ARGUMENTS) {}", "undecided"),
        ("f.c", "void f(int a, SLICE(b)) {}", "undecided"),
        ("f.c", "static void f(int a, int b) {}", "no-match"),
        ("f.c", "int x = f(1, 2); void g() { f(1, 2); }", "no-match"),
        ("f.c", "#define MAKE() void f(int a, int b) {}\nMAKE()", "arity"),
        ("f.cpp", "void f(int a, int b) {}", "no-match"),
        ("f.cpp", 'extern "C" { struct S { void f(int, int); }; }', "no-match"),
        ("f.cpp", 'extern "C" { extern "C++" void f(int, int); }', "no-match"),
        ("f.h", "namespace n { void f(int a, int b); }", "no-match"),
    ],
)
def test_native_functions(name, native, expected):
    assert verdict({"a.rs": TAKES_ONE, name: native}) == expected


FILL = "#define FILL(NAME, ...) \\\n  void NAME(__VA_ARGS__) {}\n"


@pytest.mark.parametrize(
    ("name", "native"),
    [
        ("f.c", FILL + "FILL(e, void)\nFILL(f, PARAMETERS)\nvoid g(void) {}"),
        ("f.cu", FILL + 'extern "C" { FILL(f, PARAMETERS) }'),
        ("f.c", FILL + "FILL(f, PARAMETERS)\ntypedef struct { int a; } s;"),
        ("f.c", FILL + "#define BOTH(A, B) FILL(A, void) FILL(B, PARAMETERS)\nBOTH(e, f);"),
        ("f.c", "#define NAME(a, b) a##b\nvoid NAME(f, )(PARAMETERS) {}"),
        ("f.cu", '#define HEAD(N) extern "C" void N(PARAMETERS)\nHEAD(f) { run(); }'),
    ],
)
def test_a_function_that_a_c_macro_makes(name, native):
    assert verdict({"a.rs": TAKES_ONE, name: native.replace("PARAMETERS", "int a")}) == "ok"
    assert verdict({"a.rs": TAKES_ONE, name: native.replace("PARAMETERS", "int, int")}) == "arity"


def test_a_function_from_a_macro_in_a_header_is_shown_at_the_call():
    sources = {"a.rs": TAKES_ONE, "m.h": FILL, "f.c": "FILL(e, void)\nFILL(f, long a)"}
    [finding] = report(sources).findings
    assert [at[:2] for at in finding.locations] == [("a.rs", 1), ("f.c", 2)]


def test_a_macro_does_not_take_the_linkage_of_the_next_function():
    native = FILL + 'FILL(f, int a, int b)\nextern "C" void g() {}'
    assert verdict({"a.rs": TAKES_ONE, "f.cu": native}) == "no-match"


def test_a_definition_is_preferred_to_a_prototype():
    assert verdict({"a.rs": TAKES_ONE, "f.h": "void f(int);", "f.cu": TAKES_TWO}) == "arity"
    assert verdict({"a.rs": TAKES_ONE, "f.h": "void f(long);", "f.c": "void f(int a) {}"}) == "ok"


def test_one_fitting_candidate_is_enough():
    assert verdict({"a.rs": TAKES_ONE, "a.cu": TAKES_TWO, "b.c": "void f(int a) {}"}) == "ok"


def test_of_candidates_that_all_misfit_the_nearest_is_shown():
    sources = {"b/src/a.rs": TAKES_ONE, "a/f.cu": TAKES_TWO, "b/f.cu": TAKES_TWO}
    [finding] = report(sources).findings
    assert [at.path for at in finding.locations] == ["b/f.cu", "b/src/a.rs"]


@pytest.mark.parametrize(
    ("rust", "reason"),
    [
        (
            "native! {\n/// Doc\npub fn g(n: u8); }",
            "`g` is not compared: it is declared through a macro",
        ),
        ('link!("g.so" "C" fn g(n: u8));', "`g` is not compared: it is declared through a macro"),
        *(
            (call, "`g` is not compared: it is declared through a macro")
            for call in (
                'link!(extern "C" fn g(n: u8));',
                'sys::link!["g", since = 2, pub unsafe extern "C" fn g(n: [u8; 2]) -> u8];',
                'load! { Lib, "g" { const N: u8 = 1; fn own() {} fn g(n: u8) } }',
                "library!(Lib, functions: fn g(u8) -> u8, fn own() {});",
            )
        ),
        ('m! { trait T { fn g(); } extern "Rust" { fn g(); } }', None),
        ('m!("fn g();"); trait T { fn g(); }', None),
        (block("more!();"), "a macro makes the functions of this `extern` block"),
        (
            "quote! {" + block("fn #g(n: u8);") + "}",
            "a macro makes the functions of this `extern` block",
        ),
        ('extern "win64" { fn g(); }', "`g` is not compared: its ABI is `win64`"),
        (
            "#[cfg(windows)]" + block("fn g();"),
            "`g` is not compared: it is not built for 64-bit Linux",
        ),
        (block("fn h();"), "`h` has no twin with C linkage in the native files that were read"),
        (block("fn g(n: u8);"), "`g` takes `n` as a struct by value in C, `struct s n`"),
        (block("fn g(#[cfg(a)] n: u8);"), "`g` has arguments that its Rust source does not show"),
        ("tests! { fn g() {} }", None),
        ("delegate! { fn g(&mut self); }", None),
        ("delegate! { fn len(&self) -> usize; }", None),
    ],
)
def test_what_is_undecided_is_listed_with_its_reason(rust, reason):
    result = report(
        {"a.rs": TAKES_ONE, "b.rs": rust, "f.c": "void f(int a) {} void g(struct s n) {}"}
    )
    listed = [(path, why) for path, _, why in result.undecided["ffi-signatures"]]
    assert listed == ([("b.rs", reason)] if reason else [])
    assert result.counts["ffi-signatures"]["undecided"] == len(listed)


def test_one_mistranslated_type_is_one_cause():
    rust = block("fn f() -> bool; fn g() -> bool; fn h() -> f32;")
    findings = report({"a.rs": rust, "f.c": "int f(void); int g(void); int h(void);"}).findings
    assert [finding.cause for finding in findings] == [
        *["functions return an 8-bit integer in Rust, but a 32-bit integer in C"] * 2,
        "functions return a 32-bit float in Rust, but a 32-bit integer in C",
    ]


def test_main_may_have_any_signature():
    rust = block("fn main(n: i32, v: *const *const u8) -> i32; fn f();")
    assert verdict({"a.rs": rust, "a.c": "int main() {} void f() {}"}) == "undecided"


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"),
    [
        ("b.rs", '\nextern "C" {\nfn f(a: i32);', 2, "block is never closed"),
        ("b.rs", TAKES_ONE + "/* /* */", 2, "comment is never closed"),
        ("b.rs", TAKES_ONE + 'const S: &str = "a;', 2, "string is never closed"),
        ("b.rs", block("\nfn f(a: i32;"), 2, "declaration cannot be parsed"),
        ("b.rs", block("\nfn f(int a);"), 2, "declaration cannot be parsed"),
        ("b.rs", block("\nfn f() -> u8 fn g();"), 2, "declaration cannot be parsed"),
        ("b.c", f"void f(int {'(' * 65}a{')' * 65}) {{}}", 1, "deeper than 64"),
        ("b.rs", TAKES_ONE + "<<<<<<< ours\n", 2, "merge conflict"),
        ("b.cu", "<<<<<<< ours\n", 1, "merge conflict"),
        ("b.cu", "int a;\n/* open", 2, "comment is never closed"),
        ("b.cu", "void g() {\n" + TAKES_TWO, 2, "`{` above this line is never closed"),
    ],
)
def test_a_broken_file_is_named_and_the_rest_is_checked(name, text, line, cause):
    broken, other = report({"a.rs": TAKES_ONE, "f.cu": TAKES_TWO, name: text}).findings
    assert (broken.code, other.code) == ("files/unreadable", "ffi-signatures/arity")
    assert broken.locations[0][:2] == (name, line)
    assert cause in broken.message


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("latin-1"),
        lambda text: text.rstrip().encode(),
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(save):
    sources = {
        "é b/a.rs": '// é\nextern "C" {\n/* é */ fn f(a: i32);\n}\n',
        "é b/f.c": "#define OPEN \\\n{\n#if 0\n{\n#endif\n/* é */ void f(\n  long a) {}\n",
    }
    [finding] = report({path: save(text) for path, text in sources.items()}).findings
    assert [at[:4] for at in finding.locations] == [
        ("é b/a.rs", 3, 12, "a: i32"),
        ("é b/f.c", 6, 14, "long a"),
    ]


PIECES = [
    *"{}()[]<>;,:*&=#'\"\\\n /!$é\0",
    *("/*", "*/", "//", 'extern "C"', 'R"(', 'r#"', "->", "...", "::", "\n#if 0\n", "\n#else\n"),
    *("fn f(", "void f(", "typedef ", "using ", "type ", "enum ", "struct ", "use ", "\n#define "),
    *("T", "T ", "a: ", "int ", "u8", "Option<", "namespace ", "API ", "unsigned ", "*mut "),
]
noise = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@given(noise, noise, noise, noise)
def test_no_text_crashes_or_hides_a_mismatch_in_other_files(before, inside, ahead, within):
    sources = {
        "a.rs": block("fn g(a: u8);"),
        "a.c": "void g(double a) {}",
        "b.rs": before + "\n" + block(f"fn f(t: T, a: {inside});"),
        "b.cu": f'{ahead};\nextern "C" T f(T t, {within}) {{}}',
    }
    found = {(finding.code, finding.subject) for finding in report(sources).findings}
    assert ("ffi-signatures/type", "g") in found


TWINS = [("u8", "unsigned char"), ("f64", "double"), ("*mut i32", "int *"), ("usize", "size_t")]


@given(
    st.lists(st.sampled_from(TWINS), min_size=1, max_size=12),
    st.sampled_from([" ", "\n", "\t/* , ) */ ", " // , {\r\n"]),
    st.booleans(),
)
def test_a_signature_fits_its_translation_until_it_loses_an_argument(twins, gap, loses):
    ours = [f"p{index}:{gap}{rust}" for index, (rust, _) in enumerate(twins)][loses:]
    theirs = [f"{native}{gap}p{index}" for index, (_, native) in enumerate(twins)]
    sources = {
        "a.rs": block(f"fn{gap}f({f',{gap}'.join(ours)}){gap};"),
        "a.cu": f'extern{gap}"C"{gap}void{gap}f{gap}({f",{gap}".join(theirs)}){gap}{{}}',
    }
    assert verdict(sources) == ("arity" if loses else "ok")
