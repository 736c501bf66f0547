"""How the arguments of a launch are counted, and which of them have a plain type."""

import pytest

from tests.checks.kernel_launches.launches import host, loading, verdict

START = "let mut b = stream.launch_builder(&f);"
END = "unsafe { b.launch(cfg) }?;"
PUSH = "macro_rules! push { ($b:ident, $($a:expr),*) => { $( let a = $a; $b.arg(&a); )* }; }"
RECURSIVE = """macro_rules! go {
    ($s:expr, $f:expr, $($a:expr),* $(,)?) => {{ let mut b = $s.launch_builder(&$f); go!(@ b, $($a,)*) }};
    (@ $b:ident, $a:expr, $($rest:expr,)*) => {{ $b.arg($a); go!(@ $b, $($rest,)*) }};
    (@ $b:ident,) => { unsafe { $b.launch(cfg) } }; }"""
ADD = "fn add(b: &mut LaunchArgs, v: &V) { match v { V::A(x) => b.arg(x), _ => b.arg(&0u64) }; }"
RAW = "&mut {} as *mut _ as *mut c_void"

FORMS = {
    "statements": (START + "b.arg(&data); MORE" + END, "b.arg(&n);", ""),
    "chain on a variable": (START + "b.arg(&data)MORE;" + END, ".arg(&n)", ""),
    "reference": (START + "let r = &mut b; r.arg(&data); MORE" + END, "r.arg(&n);", ""),
    "branches": (START + "if a { b.arg(&data); } else { b.arg(&0u64); } MORE" + END, "b.arg(&n);", ""),
    "counted loop": (START + "for x in [&data, MORE] { b.arg(x); }" + END, "&n", ""),
    "range": (START + "for i in 0..MORE1 { b.arg(&a[i]); }" + END, "=", ""),
    "range to a constant": (START + "MORE for i in 1..RANK { b.arg(&a[i]); }" + END, "b.arg(&n);", "const RANK: usize = 2;"),
    "array of a constant length": ("let a: [u32; RANK] = shape();" + START + "for x in a.iter() { b.arg(x); } MORE" + END, "b.arg(&n);", "const RANK: usize = 1;"),
    "nested comment": (START + "push!(b, data /* /* was: */ , old // */\n MORE);" + END, ", n", PUSH),
    "nested generics": (START + "push!(b, get::<Vec<u8>>() MORE);" + END, ", n", PUSH),
    "macro": (START + "push!(b, data MORE);" + END, ", n", PUSH),
    "renamed macro": (START + "p!(b, data MORE);" + END, ", n", "use crate::push as p;" + PUSH),
    "recursive macro": ("let b = 1u8; go!(stream, f, &data, MORE);", "&n", RECURSIVE),
    "helper that pushes": (START + "add(&mut b, v); MORE" + END, "b.arg(&n);", ADD),
    "helper that launches": ("go(stream, &f);", "b.arg(&n);", f"fn go(stream: &S, f: &CudaFunction) {{ {START} b.arg(&data); MORE {END} }}"),
    "closure for the arguments": ("go(&f, |b| { b.arg(&data); MORE });", "b.arg(&n);", f"fn go(f: &CudaFunction, push: impl Fn(&mut LaunchArgs)) {{ {START} push(&mut b); {END} }}"),
    "in a thread": ("spawn(move || {" + START + "b.arg(&data); MORE" + END + "});", "b.arg(&n);", ""),
    "tuple": ("unsafe { f.clone().launch(cfg, (&mut data, MORE)) }?;", "n", ""),
    "named tuple": ("let p = (&data, MORE); unsafe { f.launch_on_stream(&s, cfg, p) }?;", "n", ""),
    "raw array": (f'let mut a = [{RAW.format("p")}, MORE]; s.launch_kernel(module, "scale_f32", &c, &mut a);', RAW.format("n"), ""),
    "raw vector": ('let mut a = vec![p]; MORE s.launch_kernel(module, "scale_f32", &c, &mut a);', "a.push(n);", ""),
}  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
def test_arguments_are_counted(form):
    body, more, items = FORMS[form]
    rust = host(loading("scale_f32") + body, items)
    assert verdict(rust.replace("MORE", more)) == "ok"
    assert verdict(rust.replace("MORE", "")) == "arity scale_f32"


@pytest.mark.parametrize(
    ("pushes", "expected"),
    [
        ("b.arg(&data); if a { b.arg(&n); }", "ok"),
        ('b.arg(&data).arg(&n); #[cfg(feature = "x")] b.arg(&m);', "ok"),
        ("b.arg(&data); // b.arg(&m);\n b.arg(&n);", "ok"),
        ('b.arg(&data).arg(&n); Command::new("x").arg("y");', "ok"),
        ("b.arg(&data).arg(&n); if a { b.arg(&m); return; }", "ok"),
        ("let r = match o { Some(x) => b.arg(x), None => b.arg(&0u64) }; r.arg(&n);", "ok"),
        ("b.arg(&data).record_kernel_launch(flags).arg(&n);", "ok"),
        ("'a: { b.arg(&data); if x { break 'a; } b.arg(&m).arg(&o); } b.arg(&n);", "undecided"),
        ("let r = if a { &mut b } else { other }; r.arg(&data).arg(&n);", "undecided"),
        ("if a { b.arg(&data); }", "arity scale_f32"),
        ("b.arg(&data).arg(&n).arg(&m);", "arity scale_f32"),
        ("for x in inputs { b.arg(x); }", "undecided"),
        ("for i in 0..rank { b.arg(x); }", "undecided"),
        ("for i in 0..1000 { b.arg(x); }", "undecided"),
        ("for i in 0..3 { if skip(i) { continue; } b.arg(x); }", "undecided"),
        ("while more() { b.arg(x); }", "undecided"),
        ("for x in [a, c, d] { if skip(x) { continue; } b.arg(x); }", "undecided"),
        ("inputs.iter().for_each(|x| { b.arg(x); });", "undecided"),
        ("theirs::push_all(&mut b);", "undecided"),
        ("their_macro!(b, data, n);", "undecided"),
        ("b.their_extension(data, n);", "undecided"),
        ("let mut w = Wrapper { b: &mut b }; w.push(x);", "undecided"),
    ],
)
def test_a_count_is_wrong_only_if_it_is_sure(pushes, expected):
    assert verdict(host(loading("scale_f32") + START + pushes + END)) == expected


@pytest.mark.parametrize(
    ("before", "argument", "is_wrong"),
    [
        ("", "&(len as i32)", False),
        ("", "&(len as u32)", False),
        ("", "&(len as u64)", True),
        ("", "&7", False),
        ("", "&7usize", True),
        ("", "&0x1f32", False),
        ("", "&1.0", True),
        ("", "&1f32", True),
        ("let n = 7;", "&n", False),
        ("let n = data.len();", "&n", False),
        ("let n: usize = data.len();", "&n", True),
        ("let n = len as i64; let m = n;", "&m", True),
        ("let n = len as i64; let n = n as i32;", "&n", False),
        ("let n = len as i64; let (n, _) = pair();", "&n", False),
        ("let n = u64::from(len);", "&n", True),
        ("let n: &CudaSlice<f32> = get();", "n", True),
        ("let n: Count = get();", "&n", False),
    ],
)
def test_a_type_counts_where_it_is_plain(before, argument, is_wrong):
    body = f"{loading('scale_f32')} {before} {START} b.arg(&data).arg({argument}); {END}"
    assert verdict(host(body)) == ("type scale_f32" if is_wrong else "ok")


@pytest.mark.parametrize(
    ("launch", "expected"),
    [
        ("f.launch(cfg, (0u64, n))", "type scale_f32"),
        ("f.launch(cfg, (0u64, n as i32))", "ok"),
        ("f.launch(cfg, (0u32, n as i32))", "type scale_f32"),
        ('s.launch_kernel(m, "scale_f32", &c, &mut [p, addr_of!(n) as *mut _])', "type scale_f32"),
        ('s.launch_kernel(m, "scale_f32", &c, &mut [p, n as *mut c_void])', "ok"),
    ],
)
def test_a_parameters_annotation_counts(launch, expected):
    assert (
        verdict(f"fn run(module: &M, n: usize) {{ {loading('scale_f32')} {launch}; }}") == expected
    )


def test_a_const_generic_is_not_the_constant_of_its_name():
    body = loading("scale_f32") + START + "for i in 0..N { b.arg(x); }" + END
    assert (
        verdict(f"const N: usize = 5; fn run<const N: usize>(module: &M) {{ {body} }}")
        == "undecided"
    )


def test_the_older_api_loads_names_by_the_list():
    body = """dev.load_ptx(compile_ptx(include_str!("k.cu"))?, "m", &["scale_f32", "SECOND"])?;
        let f = dev.get_func("m", "scale_f32").unwrap(); unsafe { f.launch(cfg, (a, b)) }"""
    assert verdict(host(body.replace("SECOND", "fill"))) == "ok"
    assert verdict(host(body.replace("SECOND", "blur"))) == "unknown-kernel blur"


@pytest.mark.parametrize(("flag", "expected"), [("1u32", "ok"), ("1f32", "type sort")])
def test_a_flag_may_be_any_integer(flag, expected):
    kernel = {"s.cu": 'extern "C" __global__ void sort(bool descending) {}'}
    assert verdict(host(f"{loading('sort')} f.launch(cfg, ({flag},));"), kernel) == expected
