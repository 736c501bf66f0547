"""Which kernels are seen, and what happens to source that is odd or broken."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.checks.kernel_launches.launches import KERNELS, LAUNCH, host, loading, report, verdict

HOST = host(loading("blur_f32") + LAUNCH)
HEAD = 'extern "C" __global__ void'
BUILT = 'PtxKernel::new("blur_f32").param(PtxType::U64, "a")'

SOURCES = {
    "plain": ("b.cu", f"{HEAD} blur_f32(const float *__restrict__ a MORE) {{}}", ", int n"),
    "attributes": ("b.cu", f"{HEAD} __launch_bounds__(N, 2) __maxnreg__(9) blur_f32(int *a MORE) {{}}", ", int n"),
    "block": ("b.cu", 'extern "C" { __global__ void blur_f32(Pair<int, int> a MORE) {} }', ", int n"),
    "comments": ("b.cu", f"// {HEAD} blur_f32();\n{HEAD} blur_f32(int *a /* , b */ MORE) {{}}", ", int n"),
    "dead branch": ("b.cu", f"#if 0\n{HEAD} blur_f32(int *a, int n);\n#endif\n{HEAD} blur_f32(int *a MORE);", ", int n"),
    "pasted": ("b.cu", f"#define OP(T, S) \\\n {HEAD} blur_ ## S(T *a MORE) {{ }}\nOP(float, f32)", ", int n"),
    "nested": ("b.cu", f"#define CAT(a, b) a##b\n#define OP(N, ...) {HEAD} CAT(N, _f32)(__VA_ARGS__) {{}}\n#define ALL(N) OP(N, int *a MORE)\nALL(blur)", ", int n"),
    "list of types": ("b.cu", f"#define EACH(X) X(f16) X(f32)\n#define OP(S) {HEAD} blur_##S(int *a MORE) {{}}\nEACH(OP)", ", int n"),
    "prefix macro": ("b.cu", f"#define KERNEL {HEAD}\n#define ARGS int *a MORE\nKERNEL blur_f32(ARGS) {{}}", ", int n"),
    "ptx": ("b.ptx", ".visible .entry blur_f32(\n.param .u64 .ptr .align 4 a // x, y\nMORE)\n{}", ", .param .b32 n"),
    "raw string": ("b.rs", f'const S: &str = r#"{HEAD} blur_f32(int *a MORE) {{}}"#;', ", int n"),
    "string": ("b.rs", r'const S: &str = "extern \"C\" __global__ void\nblur_f32(int *a MORE) {}";', ", int n"),
    "template": ("b.rs", f'fn s() {{ format!(r#"{HEAD} blur_{{t}}({{t}} *a MORE) {{{{}}}}"#) }}', ", int n"),
    "ptx string": ("b.rs", 'const S: &str = ".entry blur_f32(.param .u64 a MORE) {}"; fn t() { s.contains(".entry blur_f32"); }', ", .param .u32 n"),
    "built": ("b.rs", f"fn k() {{ {BUILT} MORE .shared_memory(4).build(|ctx| {{}}) }}", '.param(PtxType::U32, "n")'),
    "built in steps": ("b.rs", f"fn k() {{ let mut k = {BUILT}; if a {{ k = k MORE; }} k.build(|c| {{}}) }}", '.param(PtxType::U32, "n")'),
}  # fmt: skip


@pytest.mark.parametrize("kind", SOURCES)
def test_a_kernel_is_seen(kind):
    path, text, more = SOURCES[kind]
    assert verdict(HOST, {path: text.replace("MORE", more)}) == "ok"
    assert verdict(HOST, {path: text.replace("MORE", "")}).startswith("arity blur_")


@pytest.mark.parametrize(
    ("cuda", "expected"),
    [
        (f"{HEAD} blur_f32(int *a\n#if B\n, int b\n#endif\n) {{}}", "undecided"),
        (f"{HEAD} blur_f32(THEIR_ARGUMENTS) {{}}", "undecided"),
        ('#include "theirs.cuh"\nDEFINE_KERNELS(blur)', "undecided"),
        (f"#if A\n{HEAD} blur_f32(int *a);\n#else\n{HEAD} blur_f32(int *a, int n);\n#endif", "ok"),
        ("__global__ void blur_f32(int *a, int n) {}", "unknown-kernel blur_f32"),
        ("__device__ void blur_f32(int *a, int n) {}", "unknown-kernel blur_f32"),
        (f"#define OP(S) {HEAD} blur_##S(int *a, int n) {{}}\nOP(f16)", "unknown-kernel blur_f32"),
    ],
)
def test_what_a_source_leaves_open(cuda, expected):
    assert verdict(HOST, {"b.cu": cuda}) == expected


def test_linkage_may_be_given_where_a_source_is_put_together():
    body = r"""let source = format!("extern \"C\" {{ {BODY} }}");
        let module = ctx.load_module(compile_ptx(source)?)?;"""
    items = 'const BODY: &str = "__global__ void blur(int *a, int n) {}";'
    assert verdict(host(body + loading("blur") + LAUNCH, items)) == "ok"


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("b.cu", f"typedef long len_t;\n{HEAD} blur_f32(int *a, len_t n) {{}}", "type blur_f32"),
        ("b.cu", f"{HEAD} blur_f32(int *a, their_t n) {{}}", "ok"),
        ("b.ptx", ".entry blur_f32(.param .b64 a, .param .b32 n)", "ok"),
        ("b.ptx", ".entry blur_f32(.param .b64 a, .param .b64 n)", "type blur_f32"),
        ("b.ptx", ".entry blur_f32(.param .u64 a, .param .align 4 .b8 n[4])", "ok"),
    ],
)
def test_the_types_of_parameters(path, text, expected):
    assert verdict(HOST.replace("&n", "&1f32"), {path: text}) == expected


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        ("b.cu", "\n<<<<<<< ours\n", "merge conflict"),
        ("b.ptx", "/* open", "comment is never closed"),
        ("b.rs", "fn f() { f.launch(a, (b,));\n<<<<<<< ours\n}", "merge conflict"),
        ("b.rs", 'fn f() { f.launch(a, (b,));\n"open }', "string is never closed"),
        ("b.cu", f"#define A0 {HEAD} k();\n" + "".join(f"#define A{n + 1} A{n}\n" for n in range(50)) + "A50", "expand past 40 levels"),
    ],
)  # fmt: skip
def test_a_broken_file_is_named_and_the_rest_is_checked(path, text, cause):
    sources = {"a.rs": host(loading("fill") + LAUNCH), "k.cu": KERNELS, path: text}
    broken, other = report(sources).findings
    assert (broken.code, broken.subject, other.subject) == ("files/unreadable", path, "fill")
    assert cause in broken.message


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("let = ;" + LAUNCH, "`run` has syntax that cannot be parsed"),
        ("let x = " + "(" * 3000 + "f.launch(a, b)" + ")" * 3000 + ";" + LAUNCH, "nests too deep"),
        ("keep(stream.launch_builder(&f));", "cannot follow the code around this `launch_builder`"),
        (
            "let mut a = vec![p];"
            + "a.extend(a.clone());" * 40
            + 's.launch_kernel(m, "fill", &c, &mut a);',
            "over 200,000 steps",
        ),
        ("let f = theirs();" + LAUNCH, "the kernel comes from `theirs(..)`"),
    ],
    ids=range(5),
)
def test_no_launch_passes_in_silence(body, reason):
    result = report({"a.rs": host(body), "k.cu": KERNELS})
    [(path, line, why)] = result.undecided["kernel-launches"]
    assert (path, line, result.findings) == ("a.rs", 3, [])
    assert reason in why


@pytest.mark.parametrize(
    ("launch", "style"),
    [
        ("cust::launch!(shift<<<1, 64, 0, stream>>>(out));", "<<<...>>>"),
        ("cuda_launch! { kernel: shift, args: [out] };", "cuda_launch!"),
        ("sys::cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, s, args, null());", "cuLaunchKernel"),
        ("check!(cudaLaunchKernel(f, grid, block, args, 0, s));", "cudaLaunchKernel"),
        ("result::launch_kernel(f, grid, block, 0, s, &mut args);", "launch_kernel"),
        ("stream.launch(&f, grid, block, 0, &args);", "launch"),
        ("graph.launch(); relaunch(a); // launch!(f<<<1, 1>>>())", None),
        ("own::launch(a, b);", None),
        ("let launch = pick(); launch(a, b, c, d);", None),
        ("use theirs::launch; launch(a, b, c, d);", "launch"),
        ("cudnn::ConvForward { conv }.launch(algo, (alpha, beta), x, y);", None),
        ("fn cuLaunchKernel(f: F) { bound::cuLaunchKernel(f) }", None),
    ],
)
def test_a_launch_in_a_style_that_is_not_read_is_undecided(launch, style):
    sources = {"a.rs": HOST, "b.rs": host(launch), "own.rs": "fn launch(a: u8, b: u8) {}"}
    result = report(sources | {"k.cu": f"{HEAD} blur_f32(int *a, int n) {{}}"})
    listed = [("b.rs", 3, f"launches by `{style}` are not read")] if style else []
    assert (result.undecided["kernel-launches"], result.findings) == (listed, [])
    assert result.counts["kernel-launches"]["sites"] == 1 + len(listed)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_way_a_file_is_saved_changes_nothing(encoding):
    sources = {
        "é b/a.rs": "// é\n" + host(loading("blur_f32") + "\n/* é */ " + LAUNCH),
        "é b/k.cu": f"#define OP(S) \\\n {HEAD} blur_##S(int *a) {{}}\n/* é */ OP(f32)",
    }
    saved = {path: text.replace("\n", "\r\n").encode(encoding) for path, text in sources.items()}
    [finding] = report(saved).findings
    assert [at[:3] for at in finding.locations] == [("é b/a.rs", 5, 63), ("é b/k.cu", 3, 9)]


PIECES = [
    *"{}()[];,.&=|!?é", "let mut b = ", "let f = ", "b", "f", '"fill"', "if a ", " else ", "match x ",
    " => ", "for x in ", "return ", "stream.launch_builder(&f)", ".arg(&n)", ".launch(cfg)", "m!",
    "m.load_function(", "format!(", "vec![", "fn g()", "g()", "macro_rules! m {", "$($a:tt)*", "S { f }",
    "PtxKernel::new(", "include_str!(", "\n#define M(a) ", "M(", "__global__ ", "##", ".entry ",
]  # fmt: skip
noise = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@given(noise, noise)
def test_no_text_crashes_or_hides_a_fault_in_other_files(rust, cuda):
    sources = {
        "a.rs": host(loading("fill") + LAUNCH),
        "k.cu": KERNELS,
        "b.rs": host(rust),
        "b.cu": cuda,
    }
    found = {(finding.code, finding.subject) for finding in report(sources).findings}
    assert ("kernel-launches/arity", "fill") in found


def test_a_caller_that_cannot_be_parsed_is_listed():
    helper = f"fn go_on(module: &M, k: &str) {{ let f = module.load_function(k)?; {LAUNCH} }}"
    rust = f'{helper}\nfn a() {{ go_on(m, "scale_f32"); }}\nfn b() {{ let = ; go_on(m, "fill"); }}'
    result = report({"a.rs": rust, "k.cu": KERNELS})
    assert result.undecided["kernel-launches"] == [
        ("a.rs", 3, "`b` has syntax that cannot be parsed")
    ]
