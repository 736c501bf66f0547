"""Runs `kernel-launches` in this process, on files that are only in memory."""

from guards.checks.registry import CONFIG_SHAPE
from guards.checks.run import build_model, choose_guards, run_guards
from guards.config.config import Config
from tests.checks.ffi_signatures.in_memory import MemoryTree

KERNELS = """
extern "C" __global__ void scale_f32(float *data, int n) {}
extern "C" __global__ void scale_f16(half *data, int n) {}
extern "C" __global__ void fill(float *data, float value, size_t n) {}
"""
# It fits `scale_f32` and `scale_f16`, and not `fill`.
LAUNCH = "unsafe { stream.launch_builder(&f).arg(&data).arg(&n).launch(cfg) }?;"


def report(contents):
    config = Config(CONFIG_SHAPE, data=b"[[kernel-launches]]")
    model = build_model(MemoryTree(contents), config)
    return run_guards(model, config, choose_guards(config, ["kernel-launches"]))


def verdict(rust, others=None):
    """Each finding's code and subject, else `undecided` or `ok`."""
    result = report({"src/lib.rs": rust, "src/k.cu": KERNELS} | (others or {}))
    found = ", ".join(f"{f.code.partition('/')[2]} {f.subject}" for f in result.findings)
    return found or ("undecided" if result.undecided["kernel-launches"] else "ok")


def host(body, items=""):
    return f"{items}\nfn run(module: &Arc<CudaModule>, stream: &CudaStream) {{\n{body}\n}}\n"


def loading(name):
    return f'let f = module.load_function("{name}")?;'
