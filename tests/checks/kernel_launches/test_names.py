"""How a kernel's name and handle are followed, and when a name is surely wrong."""

from difflib import get_close_matches

import pytest

from guards.native import kernels as native_kernels
from tests.checks.kernel_launches.launches import LAUNCH, host, loading, report, verdict

LOAD = "fn load(m: &CudaModule, name: &str) -> Result<CudaFunction> { m.load_function(name) }"
HOLDER = "struct Kernels { one: CudaFunction, other: CudaFunction }"
MAKER = """impl Kernels { fn new(m: &CudaModule) -> Self {
    let get = |name: &str| m.load_function(name).unwrap();
    Self { one: get("NAME"), other: get("fill") } } }"""

WAYS = {
    "literal": (loading("NAME"), ""),
    "constant": ("let f = module.load_function(K)?;", 'const K: &str = "NAME";'),
    "local constant": ('const K: &str = "NAME"; let f = module.load_function(K)?;', ""),
    "array": ("let f = module.load_function(K[1])?;", 'const K: [&str; 2] = ["fill", "NAME"];'),
    "shadowed": ('let k = "fill"; let k = "NAME"; let f = module.load_function(k)?;', ""),
    "reassigned": ('let mut k = "fill"; k = "NAME"; let f = module.load_function(k)?;', ""),
    "format": ('let k = "NAME"; let f = module.load_function(&format!("{k}{}", ""))?;', ""),
    "concat": ('let f = module.load_function(concat!("NAME", ""))?;', ""),
    "pushed": ('let mut k = String::new(); k.push_str("NAME"); let f = module.load_function(&k)?;', ""),
    "match": ('let (k, _) = match t { A => ("NAME", 1), _ => bail!("no") }; let f = module.load_function(k)?;', ""),
    "helper": ('let f = load(module, "NAME")?;', LOAD),
    "helper of a helper": ('let f = outer(module, ("m", "NAME"));', LOAD + "fn outer(m: &CudaModule, (_, k): (&str, &str)) -> CudaFunction { load(m, k).unwrap() }"),
    "helper with a flag": ("let f = pick(module, true);", 'fn pick(m: &M, half: bool) -> CudaFunction { if half { m.load_function("NAME")? } else { m.load_function("fill")? } }'),
    "cache": ('let f = dev.cached_kernel("NAME");', "impl Dev { fn cached_kernel(&self, k: &str) -> CudaFunction { if let Some(f) = self.map.get(k) { return f.clone(); } self.module.load_function(k).unwrap() } }"),
    "field": ("let k = Kernels::new(module); let f = &k.one;", HOLDER + MAKER),
    "field of any value": ("let f = &elsewhere().one;", HOLDER + MAKER),
    "destructured": ("let Kernels { one: f, .. } = Kernels::new(module);", HOLDER + MAKER),
    "map": ('let f = state.map.get("NAME").unwrap();', 'fn init(m: &CudaModule) { for k in ["fill", "NAME"] { let f = m.load_function(k)?; map.insert(k, f); } }'),
    "macro": ('let f = get!(module, "NAME");', "macro_rules! get { ($m:expr, $k:literal) => { $m.load_function($k)? }; }"),
    "item macro": ("let f = handle(module);", 'macro_rules! getter { ($f:ident, $k:expr) => { fn $f(m: &CudaModule) -> CudaFunction { m.load_function($k).unwrap() } }; } getter!(handle, "NAME");'),
    "associated constant": ("let f = module.load_function(<T as Op>::K)?;", 'impl Op for f32 { const K: &str = "NAME"; } impl Other for f32 { const K: &str = "other"; }'),
    "method": ("let f = module.load_function(Scale::new().name())?;", 'struct Scale { n: u8 } impl Scale { fn new() -> Self { Self { n: 1 } } fn name(&self) -> &str { "NAME" } }'),
    "one for each device": ('let all: Vec<_> = (0..n).map(|_| module.load_function("NAME").unwrap()).collect(); let f = &all[i];', ""),
    "collected map": ('let m: HashMap<_, _> = ["fill", "NAME"].iter().map(|k| (*k, module.load_function(k).unwrap())).collect(); let f = &m["NAME"];', ""),
    "variant": ("let f = module.load_function(Op::Scale.name())?;", 'enum Op { Scale, Fill } impl Op { fn name(&self) -> &str { match self { Self::Scale => "NAME", Op::Fill => "fill" } } }'),
    "once": ('let f = CELL.get_or_init(|| module.load_function("NAME").unwrap());', ""),
}  # fmt: skip


@pytest.mark.parametrize("way", WAYS)
def test_a_name_is_followed(way):
    body, items = WAYS[way]
    rust = host(body + LAUNCH, items)
    assert verdict(rust.replace("NAME", "scale_f32")) == "ok"
    assert verdict(rust.replace("NAME", "scale_f23")) == "unknown-kernel scale_f23"
    assert verdict(rust.replace("NAME", "scale_f32").replace(".arg(&n)", "")) == "arity scale_f32"


@pytest.mark.parametrize("ignoring_poison", ["unwrap()", "unwrap_or_else(std::sync::PoisonError::into_inner)", "unwrap_or_else(|e| e.into_inner())"])  # fmt: skip
def test_a_module_is_known_behind_a_cache(ignoring_poison):
    cache = """fn cached(ctx: &Arc<CudaContext>, name: &'static str) -> Arc<CudaModule> {
        let mut known = CACHE.get_or_init(|| Mutex::new(HashMap::new())).lock().UNWRAP;
        if let Some(found) = known.get(name) { return found.clone(); }
        ctx.load_module(Ptx::from_file(format!("{}/{}.ptx", env!("DIR"), name))).unwrap() }"""
    rust = host('let module = cached(ctx, "k");' + loading("blur") + LAUNCH, cache)
    assert verdict(rust.replace("UNWRAP", ignoring_poison)) == "unknown-kernel blur"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ('if a { "fill" } else { "scale_f32" }', "ok"),
        ('match t { A => "scale_f32", B => "scale_f64" }', "unknown-kernel scale_f64"),
        ('match t { A => "scale_f32", B => "" }', "undecided"),
        ('&format!("scale_{}", match t { A => "f32", B => "f64" })', "ok"),
        ('&format!("scale_{}", T::NAME)', "ok"),
        ('&format!("scael_{}", T::NAME)', "unknown-kernel scael_*"),
        ('&format!("{}_{}", op(), T::NAME)', "undecided"),
        ('&format!("{}ill", op())', "undecided"),
        ('if a { "fill" } else { chosen() }', "undecided"),
        ("other_crate::NAME", "undecided"),
        ('"_Z5scalePfi"', "undecided"),
    ],
)
def test_where_several_kernels_may_be_meant(name, expected):
    assert verdict(host(f"let f = module.load_function({name})?;" + LAUNCH)) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('compile_ptx(include_str!("k.cu"))?', "unknown-kernel blur"),
        ('include_str!(concat!(env!("OUT_DIR"), "/k.ptx")).into()', "unknown-kernel blur"),
        ('include_str!(concat!(env!("OUT_DIR"), "/made.ptx")).into()', "undecided"),
        ('Ptx::from_file("/opt/kernels/k.ptx")', "undecided"),
        ("Ptx::from_file(path)", "undecided"),
        ("compile_ptx(std::fs::read_to_string(path)?)?", "undecided"),
        ("their_kernels::PTX.into()", "undecided"),
        ("compile_ptx(generate(graph))?", "undecided"),
        ('compile_ptx(format!(r#"extern "C" __global__ void {k}(int *a, int n) {{}}"#))?', "ok"),
    ],
)
def test_a_name_is_wrong_only_if_its_module_is_known(source, expected):
    body = f"let module = ctx.load_module({source})?;" + loading("blur") + LAUNCH
    assert verdict(host(body)) == expected


def test_a_namesake_says_nothing_of_a_module_from_outside():
    body = "let module = ctx.load_module(theirs::PTX.into())?;" + loading("fill") + LAUNCH
    assert verdict(host(body)) == "undecided"


def test_a_module_is_held_to_its_own_source():
    own = 'const SRC: &str = r#"extern "C" __global__ void fill(int *a, int n) {}"#;'
    load = "let module = ctx.load_module(compile_ptx(SRC)?)?;"
    assert verdict(host(load + loading("fill") + LAUNCH, own)) == "ok"
    assert verdict(host(load + loading("scale_f32") + LAUNCH, own)) == "unknown-kernel scale_f32"


@pytest.mark.parametrize(
    "body",
    [
        'assert!(module.load_function("scale_f64").is_err());',
        'let result = module.load_function("scale_f64"); assert!(result.is_err());',
        'module.load_function("scale_f64").or_else(|_| module.load_function("scale_f32"));',
    ],
)
def test_a_load_that_is_expected_to_fail_is_no_fault(body):
    assert verdict(host(body)) == "undecided"


@pytest.mark.parametrize(
    ("body", "items"),
    [
        ('let k = if a { "scale_f32" } else { "none" }; if k == "none" { return; }', ""),
        ("let k = <T as Op>::K;", 'trait Op { const K: &str = "unset"; } impl Op for f32 { const K: &str = "scale_f32"; }'),
        ('let k: Name = "scale".into(); let k = k.to_string();', "enum Name { Scale }"),
    ],
)  # fmt: skip
def test_text_that_is_never_loaded_is_no_fault(body, items):
    rust = host(body + "let f = module.load_function(k)?;" + LAUNCH, items)
    assert verdict(rust) in ("ok", "undecided")


def test_a_name_that_a_condition_guards_needs_only_one_form():
    helper = """fn load(m: &CudaModule, k: &str, t: T) -> CudaFunction {
        if t.is_wide() { return m.load_function(&format!("{k}_f64")); }
        m.load_function(&format!("{k}_f32")) }"""
    assert verdict(host('let f = load(module, "scale", t);' + LAUNCH, helper)) == "ok"


def test_other_libraries_have_methods_of_these_names():
    body = 'instance.get_func(&mut store, "kernel"); rocket.launch(); map.get("scale_f64");'
    helper = "impl K { fn get(&self, k: &str) -> CudaFunction { self.m.load_function(k) } }"
    assert verdict(host(body, helper)) == "undecided"


def test_a_helper_is_told_from_its_namesake_by_its_path():
    helper = (
        f"pub fn go(module: &CudaModule, k: &str) {{ let f = module.load_function(k)?; {LAUNCH} }}"
    )
    others = {
        "src/cuda/ops.rs": helper,
        "src/wgpu/ops.rs": "pub fn go(module: &Shaders, k: &str) {}",
        "src/wgpu/mod.rs": 'use crate::wgpu::ops::go; fn kernel(m: &Shaders) { go(m, "scale_f64"); }',
    }
    rust = host('crate::cuda::ops::go(module, "scale_f32");', "mod cuda; mod wgpu;")
    assert verdict(rust, others) == "ok"


@pytest.mark.parametrize(
    ("holder", "launch"),
    [
        ("Stream", "Stream::new().launch_builder(&f)"),
        ("Kernel", "Kernel { f }.launch_builder(stream)"),
    ],
)
def test_a_wrapper_may_have_the_name_of_the_drivers_method(holder, launch):
    items = {
        "Stream": """struct Stream { s: S } impl Stream { fn new() -> Self { Self { s } }
            fn launch_builder(&self, f: &CudaFunction) -> Guarded { guard(self.s.launch_builder(f)) } }""",
        "Kernel": """struct Kernel { f: CudaFunction } impl Kernel {
            fn launch_builder(&self, s: &CudaStream) -> LaunchArgs { s.launch_builder(&self.f) } }""",
    }
    body = f"{loading('fill')} let mut b = {launch}; b.arg(&a); b.launch(cfg);"
    assert verdict(host(body, items[holder])) == "arity fill"


def test_an_unknown_name_is_compared_with_a_few_of_many_kernels(monkeypatch):
    sizes = []

    def counting(word, names, *limits):
        sizes.append(len(names))
        return get_close_matches(word, names, *limits)

    monkeypatch.setattr(native_kernels, "get_close_matches", counting)
    cuda = "".join(f'extern "C" __global__ void scale_{n}_f32(float *a) {{}}\n' for n in range(500))
    loads = "".join(map(loading, ["scale_123_f16", "scael_321_f32", "csale_77_f32"]))
    findings = report({"k.cu": cuda, "lib.rs": host(loads)}).findings
    assert {finding.subject: finding.message.split("`")[-2] for finding in findings} == {
        "scale_123_f16": "scale_123_f32",
        "scael_321_f32": "scale_321_f32",
        "csale_77_f32": "scale_77_f32",
    }
    assert 0 < max(sizes) <= 16


def test_a_typo_at_the_start_of_a_made_name_is_found_among_many_kernels():
    names = ["upsample_f32", *(f"op{n}_f32" for n in range(300)), *(f"to{n}" for n in range(30))]
    cuda = "".join(f'extern "C" __global__ void {name}(float *a) {{}}\n' for name in names)
    load = 'let f = module.load_function(&format!("gpsample_{}", T::NAME))?;'
    findings = report({"k.cu": cuda, "lib.rs": host(load)}).findings
    assert [finding.subject for finding in findings] == ["gpsample_*"]
